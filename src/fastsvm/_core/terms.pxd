cimport cython

from fastsvm._core.memory cimport Buffer
from fastsvm._core.source cimport Source, Span


cdef struct Sums:  # one for each target
    const double* values
    const double* errors


@cython.final
cdef class Terms:
    cdef Py_ssize_t* rows
    cdef double* weights
    cdef Py_ssize_t count
    cdef Buffer storage, negatives, sums

    cdef int clear(self, Py_ssize_t room) except -1 nogil
    cdef void add(self, Py_ssize_t row, double weight) noexcept nogil
    cdef int evaluate(self, Source source, bint precise, Span targets, const double* roughness,
                      Sums* out) except -1 nogil
    cdef int apply_by_sign(self, Source source, Span targets, double* values, double* reaches) except -1 nogil
