cimport cython
from cpython.pythread cimport PyThread_type_lock

ctypedef void (*Task)(void* context, Py_ssize_t item, Py_ssize_t member) noexcept nogil


cdef struct Bed:
    PyThread_type_lock lock
    Py_ssize_t asleep


@cython.final
cdef class Team:
    cdef readonly Py_ssize_t size
    cdef list threads
    cdef Bed* beds
    cdef bint started
    cdef double next_poll
    cdef Py_ssize_t cancelled, closed
    cdef Py_ssize_t claimed, issued, finished
    cdef Task task
    cdef void* context
    cdef Py_ssize_t first_ticket, items, items_per_ticket

    cdef int run(self, Task task, void* context, Py_ssize_t items, double nanoseconds_each) except -1 nogil
    cdef int poll(self) except -1 nogil
    cdef int start(self) except -1
    cdef int lead(self) except -1 nogil
    cdef bint work(self, Py_ssize_t member) noexcept nogil
    cdef bint is_needed(self, Py_ssize_t member) noexcept nogil
    cdef void rest(self, Py_ssize_t member) noexcept nogil
    cdef void wake(self, Py_ssize_t member) noexcept nogil
