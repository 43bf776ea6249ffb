@cython.final
cdef class Buffer:
    cdef void* data
    cdef Py_ssize_t capacity  # bytes

    cdef void* reserve(self, Py_ssize_t size) except NULL nogil


cdef inline void prefetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    """Fetch these bytes into the cache. The hardware cannot foresee a jump, but it follows a long run once begun."""
    cdef Py_ssize_t k
    for k in range(0, size, 64):
        prefetch(<const char*>start + k)


# An empty array has no element 0 to take the address of.
cdef inline double* doubles_at(const double[::1] values) noexcept nogil:
    return <double*>&values[0] if values.shape[0] else NULL


cdef inline const Py_ssize_t* indices_at(const Py_ssize_t[::1] values) noexcept nogil:
    return &values[0] if values.shape[0] else NULL
