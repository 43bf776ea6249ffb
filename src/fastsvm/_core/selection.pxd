cimport cython
from libc.stdint cimport uint64_t

from fastsvm._core.dual cimport Variable
from fastsvm._core.memory cimport Buffer
from fastsvm._core.tally cimport Tally
from fastsvm._core.team cimport Team


@cython.final
cdef class WorkingSet:
    cdef Buffer members, heaps, marks
    cdef Py_ssize_t count
    cdef uint64_t lottery

    cdef int clear(self, Py_ssize_t variables, Py_ssize_t largest) except -1 nogil
    cdef int choose(self, const Variable* variables, Py_ssize_t count, const Tally* tally, Py_ssize_t size,
                    double free_share, Team team) except -1 nogil
    cdef Py_ssize_t keep_free(self, const Variable* variables, Py_ssize_t most) noexcept nogil
