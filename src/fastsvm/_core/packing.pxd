cimport cython

from fastsvm._core.matrix cimport Matrix
from fastsvm._core.memory cimport Buffer
from fastsvm._core.simd cimport simd_isa, simd_kernel, simd_rows, simd_strip, simd_table
from fastsvm._core.source cimport Span
from fastsvm._core.team cimport Team

cdef enum:
    ROWS_AT_ONCE = 4  # pack_strip needs scratch for this many rows


@cython.final
cdef class Formula:
    cdef const simd_isa* isa
    cdef simd_kernel kernel
    cdef double half_constant, half_per_norm

    cdef Py_ssize_t strip_bytes(self, const simd_table* table) noexcept nogil
    cdef simd_strip strip_at(self, const simd_table* table, char* memory, Py_ssize_t live) noexcept nogil
    cdef void pack_strip(self, const simd_table* table, Matrix matrix, const Py_ssize_t* rows,
                         const simd_strip* strip, double* scratch) noexcept nogil
    cdef double half(self, Matrix matrix, Py_ssize_t row) noexcept nogil


@cython.final
cdef class PackedRows:
    cdef const simd_table* table
    cdef simd_rows rows
    cdef Py_ssize_t count
    cdef Buffer memory

    cdef int pack(self, Formula formula, const simd_table* table, Matrix matrix, Span rows, Team team) except -1 nogil
