from libc.stdint cimport int32_t


cdef struct Line:  # one row, in float32 or float64
    const char* values
    const int32_t* columns  # NULL if it is dense
    Py_ssize_t length
