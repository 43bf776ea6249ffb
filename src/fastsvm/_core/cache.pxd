cimport cython

from fastsvm._core.memory cimport Buffer
from fastsvm._core.simd cimport simd_table
from fastsvm._core.source cimport Source, Span


@cython.final
cdef class RowCache(Source):
    cdef Source inner
    cdef double limit
    cdef const simd_table* held  # the precision of the values
    cdef Py_ssize_t[::1] column_of, line_of  # by row number; -1 if it has none
    cdef Py_ssize_t* covered
    cdef Py_ssize_t width, stride, lines, capacity
    cdef Buffer values, columns, missing, offsets, weights, sums, spare
    cdef Py_ssize_t terms
    cdef bint is_eager  # the solver expects to need the same values many times, so even cheap ones are kept

    cdef int hold(self, bint precise, Span targets) except -1 nogil
    cdef void* line(self, Py_ssize_t row) except NULL nogil
    cdef bint serves(self, const simd_table* table, Span targets) except -1 nogil
    cdef bint covers(self, Span rows) noexcept nogil
    cdef int cover(self, const simd_table* table, Span rows, double limit) except -1 nogil
    cdef Span find_missing(self, Span rows) noexcept nogil
    cdef int fill(self, bint precise, Span rows) except -1 nogil
