ctypedef void (*ItemFunction)(void* context, Py_ssize_t item, Py_ssize_t member) noexcept nogil


cdef struct WaitState:
    PyThread_type_lock lock  # a sleeping member waits to acquire it
    Py_ssize_t asleep  # an atomic flag


cdef enum:
    LONG_ITEM_NANOSECONDS = 20_000_000  # a longer item should ask Team.must_abandon as it goes


@cython.final
cdef class Team:
    cdef readonly Py_ssize_t size  # threads, the caller's included
    cdef list threads
    cdef Team outer  # the team of the worker on whose thread this one was made, or None
    cdef object interruption  # what the leader met within an item, where it could not raise
    cdef WaitState* waits  # (size,)
    cdef bint started
    cdef double unshared  # nanoseconds of work so far
    cdef double next_poll  # seconds, on the monotonic clock
    cdef Py_ssize_t cancelled, closed, abandoned  # atomic flags
    cdef Py_ssize_t claimed, issued, finished  # atomic counts of tickets, over all jobs
    cdef ItemFunction function  # this and the rest describe the current job
    cdef void* context
    cdef Py_ssize_t first_ticket, items, items_per_ticket

    cdef int run(self, ItemFunction function, void* context, Py_ssize_t items, double nanoseconds_each) except -1 nogil
    cdef int poll(self) except -1 nogil
    cdef int poll_at(self, double now) except -1 nogil
    cdef bint is_cancelled(self) noexcept nogil
    cdef bint must_abandon(self, Py_ssize_t member) noexcept nogil
    cdef int raise_interruption(self) except -1 nogil
    cdef void await_members(self, bint are_items_long) noexcept nogil
    cdef int start(self) except -1
    cdef void lead(self) noexcept nogil
    cdef bint work(self, Py_ssize_t member) noexcept nogil
    cdef bint is_needed(self, Py_ssize_t member) noexcept nogil
    cdef void rest(self, Py_ssize_t member) noexcept nogil
    cdef void wake(self, Py_ssize_t member) noexcept nogil
