"""The shard seam across processes: the driver's end, and a worker's."""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from fastsvm._core.dual cimport Extremes, find_extremes, is_active
from fastsvm._core.selection cimport WorkingSet
from fastsvm._core.shard cimport Certificate, LocalShard, Shard, Survey
from fastsvm._core.source cimport Source
from fastsvm._core.tally cimport Tally


@cython.final
cdef class RemoteShard(Shard):
    """Hands each call to `shards`, a Python object with methods of the same names."""

    cdef object shards

    def __init__(self, shards, Py_ssize_t count):
        self.shards, self.count, self.is_remote = shards, count, True

    cdef int candidates(self, Survey* survey) except -1 nogil:
        with gil:
            survey[0] = self.shards.candidates()
        return 0

    cdef int gather(self, Py_ssize_t size, LocalShard part) except -1 nogil:
        with gil:
            part.load(self.shards.gather().view(np.uint8))
        return 0

    cdef int update(self, bint precise, LocalShard part) except -1 nogil:
        with gil:
            self.shards.update(precise)  # the gathered array was solved in place
        return 0

    cdef int certify(self, double tol, double trusted, Certificate* certificate) except -1 nogil:
        with gil:
            certificate[0] = self.shards.certify(tol)
        return 0

    cdef int stretch(self, double factor) except -1 nogil:
        with gil:
            self.shards.stretch(factor)
        return 0


@cython.final
cdef class Outpost:
    """A worker's variables. Extremes and offsets are the whole problem's, and other shards' rows come
    as a `bridge`: a source from those rows to this shard's."""

    cdef LocalShard shard
    cdef WorkingSet working_set
    cdef Py_ssize_t largest

    def __init__(self, Source source, variables, Py_ssize_t largest):
        self.shard, self.working_set, self.largest = LocalShard(source), WorkingSet(), largest
        self.shard.load(variables.view(np.uint8))
        self.working_set.clear(self.shard.count, largest)

    def standing(self):
        """What the driver needs of the first group, to find the whole problem's extremes and offset."""
        cdef Extremes sure = find_extremes(self.shard.variables, self.shard.count, True)
        cdef Survey survey
        self.shard.candidates(&survey)
        cdef Tally* seen = &self.shard.tally
        return (seen.extremes.top[0], seen.extremes.bottom[0], sure.top[0], sure.bottom[0],
                seen.total, seen.free_total[0], seen.free[0])

    def offer(self, tuple ends, Py_ssize_t size, double free_share):
        """Flags for the last standing's active variables if there are at most `size`, or else for a working set."""
        cdef unsigned char[::1] flags = np.empty(self.shard.count, np.uint8)
        cdef Tally tally = self.shard.tally
        cdef Py_ssize_t k, active = 0
        tally.extremes = of_one_group(ends)
        with nogil:
            for k in range(self.shard.count):
                flags[k] = is_active(&self.shard.variables[k], &tally.extremes)
                active += flags[k]
            if active > size:
                self.working_set.choose(self.shard.variables, self.shard.count, &tally, min(size, self.largest),
                                        free_share, self.shard.source.team)
                memcpy(&flags[0], self.working_set.marks.data, self.shard.count)
        return np.asarray(flags)

    def subtract(self, Source bridge, const double[::1] weights, bint precise):
        self.take(weights)
        with nogil:
            self.shard.subtract(bridge, precise, NULL, False)

    def refresh(self, Source bridge, const double[::1] weights, tuple sure_ends, double tol):
        """Given all the support vectors. Returns the largest correction."""
        cdef Extremes sure = of_one_group(sure_ends)
        cdef double drift
        self.take(weights)
        with nogil:
            drift = self.shard.refresh(bridge, &sure, tol, 0)
        return drift

    def stretch(self, double factor):
        self.shard.stretch(factor)

    def summarise(self, double offset):
        """This shard's share of the certificate."""
        cdef Certificate certificate = self.shard.summarise(offset, 0)
        return certificate

    cdef int take(self, const double[::1] weights) except -1:
        cdef Py_ssize_t row
        self.shard.terms.clear(weights.shape[0])
        for row in range(weights.shape[0]):
            self.shard.terms.add(row, weights[row])
        return 0


cdef Extremes of_one_group(tuple ends) except *:
    """From its top and bottom."""
    cdef Extremes extremes
    extremes.top[0], extremes.bottom[0] = ends
    extremes.top[1], extremes.bottom[1] = -INFINITY, INFINITY
    return extremes
