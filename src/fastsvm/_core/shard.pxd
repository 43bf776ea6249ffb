cimport cython

from fastsvm._core.dual cimport GROUPS, Extremes, Variable
from fastsvm._core.memory cimport Buffer
from fastsvm._core.selection cimport WorkingSet
from fastsvm._core.source cimport Source, Span
from fastsvm._core.tally cimport Tally
from fastsvm._core.terms cimport Terms

cdef enum:
    LARGEST_WORKING_SET = 2048


cdef struct Survey:
    double violation
    Py_ssize_t variables, active, free


cdef struct Certificate:
    double violation
    double drift  # the largest error that was found in a gradient
    double resolution  # about the rounding in a float64 gradient: no smaller violation can be shown
    double offsets[GROUPS]  # the multipliers of the equality constraints
    double linear  # p'b
    double quadratic  # b'Kb
    double penalty  # what the primal objective adds to b'Kb / 2
    double scale  # the largest |p|
    Py_ssize_t support


cdef class Shard:
    cdef Py_ssize_t count  # of variables
    cdef bint is_remote

    cdef int candidates(self, Survey* survey) except -1 nogil
    cdef int gather(self, Py_ssize_t size, LocalShard part) except -1 nogil
    cdef int update(self, bint precise, LocalShard part) except -1 nogil
    cdef int certify(self, double tol, double trusted, Certificate* certificate) except -1 nogil
    cdef int stretch(self, double factor) except -1 nogil


@cython.final
cdef class LocalShard(Shard):
    cdef Source source
    cdef Variable* variables
    cdef bint is_tracked
    cdef Tally tally
    cdef WorkingSet working_set
    cdef LocalShard spare
    cdef object owner
    cdef Terms terms
    cdef Buffer storage, origins, flags, tallies, target_rows, slots
    cdef Py_ssize_t target_count
    cdef bint targets_are_all

    cdef int ensure_spare(self) except -1 nogil
    cdef int start(self, bint precise) except -1 nogil
    cdef int resume(self, bint precise, const double* earlier) except -1 nogil
    cdef int adopt(self, Variable* variables, Py_ssize_t count) except -1 nogil
    cdef int take_support(self) except -1 nogil
    cdef Span targets(self, const char* skip, bint repeated) noexcept nogil
    cdef int subtract(self, Source source, bint precise, const char* skip, bint repeated) except -1 nogil
    cdef double refresh(self, Source source, const Extremes* sure, double tol, double trusted) except -1 nogil
    cdef Certificate summarise(self, double first_offset, double second_offset) noexcept nogil
