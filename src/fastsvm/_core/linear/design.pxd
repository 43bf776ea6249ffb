@cython.final
cdef class Design:
    cdef MatrixView X
    cdef readonly Py_ssize_t rows, features
    cdef readonly double mean_length  # stored values in a row
    cdef object owners  # the arrays that X points into
    cdef object norms  # (rows,), squared, or None until they are needed
