cdef class Matrix:
    cdef readonly Py_ssize_t rows, features
    cdef readonly const double[::1] norms
    cdef readonly Py_ssize_t total_nonzeros, most_nonzeros
    cdef const Py_ssize_t[::1] nonzeros

    cdef void read(self, Py_ssize_t row, double* out) noexcept nogil
    cdef int measure(self, team) except -1
