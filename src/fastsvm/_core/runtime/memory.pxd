@cython.final
cdef class Buffer:
    cdef void* data
    cdef Py_ssize_t capacity  # bytes

    cdef void* reserve(self, Py_ssize_t size) except NULL nogil


# An empty array has no element 0 to take the address of.
cdef inline double* doubles_at(const double[::1] values) noexcept nogil:
    return <double*>&values[0] if values.shape[0] else NULL


cdef inline const Py_ssize_t* indices_at(const Py_ssize_t[::1] values) noexcept nogil:
    return &values[0] if values.shape[0] else NULL
