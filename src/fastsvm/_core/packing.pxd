cimport cython
from libc.stdint cimport int32_t

from fastsvm._core.line cimport Line
from fastsvm._core.matrix cimport Matrix
from fastsvm._core.memory cimport Buffer
from fastsvm._core.postings cimport Posting, Postings
from fastsvm._core.simd cimport simd_isa, simd_kernel, simd_rows, simd_strip, simd_table
from fastsvm._core.source cimport Span
from fastsvm._core.team cimport Team


@cython.final
cdef class Formula:
    cdef const simd_isa* isa
    cdef simd_kernel kernel
    cdef double half_constant, half_per_norm
    cdef Py_ssize_t lines  # in a strip
    cdef const int32_t[::1] line_of  # for the indexed form: by column, counted from 1, and 0 if it is rare


@cython.final
cdef class PackedRows:
    cdef const simd_table* table
    cdef simd_rows rows
    cdef Py_ssize_t count
    cdef Buffer memory
    cdef Postings postings


@cython.final
cdef class Rows:
    cdef Formula formula
    cdef Matrix matrix
    cdef PackedRows kept
    cdef bint is_sparse
    cdef double mean_length
    cdef Py_ssize_t room, most_rare

    cdef PackedRows pack_all(self, const simd_table* table, Team team, bint is_whole)
    cdef int copy(self, const simd_table* table, Span rows, PackedRows into, Team team) except -1 nogil
    cdef int pack(self, const simd_table* table, Span rows, PackedRows into, Team team) except -1 nogil
    cdef Py_ssize_t strip_bytes(self, const simd_table* table) noexcept nogil
    cdef bint has_compact_strips(self) noexcept nogil
    cdef Py_ssize_t scratch_bytes(self) noexcept nogil
    cdef Py_ssize_t pack_strip(self, const simd_table* table, const Py_ssize_t* rows, const simd_strip* strip,
                               char* scratch, Posting* rare) noexcept nogil
    cdef Py_ssize_t length(self, Py_ssize_t row) noexcept nogil
    cdef double half(self, Py_ssize_t row) noexcept nogil
    cdef Line fetch(self, const simd_table* table, Py_ssize_t row, char* scratch) noexcept nogil
    cdef void transpose_rows(self, const simd_table* table, const Py_ssize_t* rows, const simd_strip* strip,
                             char* scratch) noexcept nogil
    cdef Py_ssize_t scatter_rows(self, const simd_table* table, const Py_ssize_t* rows, const simd_strip* strip,
                                 char* scratch, Posting* rare) noexcept nogil
    cdef Posting* rare_entries(self, char* scratch) noexcept nogil
