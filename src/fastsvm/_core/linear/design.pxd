@cython.final
cdef class Design:
    cdef MatrixView X
    cdef readonly Py_ssize_t rows, features
    cdef readonly double mean_length  # stored values in a row
    cdef object owners  # the arrays that X points into
    cdef double[::1] norms  # (rows,), squared, once they are needed
    cdef Py_ssize_t has_norms  # an atomic flag

    cdef const double* squared_norms(self) except NULL nogil
    cdef int keep_norms(self, double[::1] norms) except -1
