cimport cython
from libc.stdint cimport int32_t

from fastsvm._core.memory cimport Buffer
from fastsvm._core.simd cimport SIMD_RUN, simd_rows, simd_table

cdef enum:
    SLAB = 16 * SIMD_RUN  # source rows whose partial dot products are held at once


cdef struct Posting:
    int32_t column
    int32_t at  # a source row within its slab, or a lane of a strip
    double value


@cython.final
cdef class Postings:
    cdef Buffer entries, starts
    cdef Py_ssize_t rows, bits

    cdef int take(self, const simd_table* table, simd_rows* rows, Py_ssize_t count,
                  const int32_t* lines) except -1 nogil
    cdef Py_ssize_t bucket(self, Py_ssize_t slab, int32_t column) noexcept nogil
    cdef void multiply(self, const simd_table* table, Py_ssize_t slab, const Posting* targets, Py_ssize_t count,
                       void* dots) noexcept nogil
