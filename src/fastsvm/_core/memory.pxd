cimport cython


@cython.final
cdef class Buffer:
    cdef void* data
    cdef Py_ssize_t capacity

    cdef void* reserve(self, Py_ssize_t size) except NULL nogil
