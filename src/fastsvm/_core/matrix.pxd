from libc.stdint cimport int32_t

from fastsvm._core.memory cimport Buffer
from fastsvm._core.team cimport Team


cdef class Matrix:
    cdef readonly Py_ssize_t rows, features
    cdef readonly double[::1] norms
    cdef readonly Py_ssize_t[::1] nonzeros
    cdef readonly Py_ssize_t total_nonzeros, most_nonzeros
    cdef Py_ssize_t longest
    cdef const double[::1] centre
    cdef double scale
    cdef Buffer scratch

    cdef void read(self, Py_ssize_t row, double* out) noexcept nogil
    cdef Py_ssize_t read_sparse(self, Py_ssize_t row, double* out, int32_t* columns) noexcept nogil
    cdef Py_ssize_t read_any(self, Py_ssize_t row, double* out) noexcept nogil
    cdef int survey(self, Team team) except -1
    cdef int measure(self, Team team) except -1 nogil
