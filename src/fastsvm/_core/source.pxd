from fastsvm._core.simd cimport simd_isa, simd_table
from fastsvm._core.team cimport Team


cdef struct Span:
    const Py_ssize_t* at
    Py_ssize_t count
    bint repeated  # a hint: the same rows will be the targets of many calls


cdef class Source:
    cdef const simd_isa* isa
    cdef Team team
    cdef const double[::1] roughness
    cdef double nanoseconds
    cdef bint is_local, has_quick_lines

    cdef const simd_table* table(self, bint precise) noexcept nogil
    cdef bint is_costly(self) noexcept nogil
    cdef Py_ssize_t evaluations(self) noexcept nogil
    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil
    cdef double diagonal(self, Py_ssize_t row) noexcept nogil
    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil
