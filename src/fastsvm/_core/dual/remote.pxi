"""The shard seam across processes: the driver's end, and a worker's.

It takes Extremes and the functions on variables from problem.pxi, the statistics from kkt.pxi, WorkingSet from
selection.pxi, and the shards and Certificate from shard.pxi.
"""


@cython.final
cdef class RemoteShard(Shard):
    """Hands each call to `shards`, a Python object with methods of the same names."""

    cdef object shards

    def __init__(self, shards, Py_ssize_t count):
        self.shards = shards
        self.count = count
        self.is_remote = True

    cdef int candidates(self, KktSummary* kkt) except -1 nogil:
        with gil:
            kkt[0] = self.shards.candidates()
        return 0

    cdef int gather(self, Py_ssize_t size, LocalShard part) except -1 nogil:
        with gil:
            part.load(self.shards.gather().view(np.uint8))
        return 0

    cdef int update(self, bint precise, LocalShard part) except -1 nogil:
        with gil:
            self.shards.update(precise)  # the gathered array was solved in place
        return 0

    cdef int certify(self, bint precise, double tol, double trusted, Certificate* certificate) except -1 nogil:
        with gil:
            certificate[0] = self.shards.certify(tol)
        return 0

    cdef int stretch(self, double factor) except -1 nogil:
        with gil:
            self.shards.stretch(factor)
        return 0


@cython.final
cdef class WorkerShard:
    """A worker's variables. Extremes and biases are the whole problem's, and other shards' rows come
    as a `source` from those rows to this shard's."""

    cdef LocalShard shard
    cdef WorkingSet working_set
    cdef Py_ssize_t largest  # variables in an offer

    def __init__(self, Source source, variables, Py_ssize_t largest):
        self.shard = LocalShard(source)
        self.working_set = WorkingSet()
        self.largest = largest
        self.shard.load(variables.view(np.uint8))
        self.working_set.clear(self.shard.count, largest)

    def statistics(self):
        """The first group's KKT statistics, as plain numbers for JoinedStatistics."""
        cdef Extremes sure = find_extremes(self.shard.variables, self.shard.count, True)
        cdef KktSummary kkt
        self.shard.candidates(&kkt)
        cdef KktStatistics* seen = &self.shard.statistics
        return (seen.extremes.top[0], seen.extremes.bottom[0], sure.top[0], sure.bottom[0],
                seen.total, seen.free_total[0], seen.free[0])

    def offer(self, tuple ends, Py_ssize_t size, double free_share):
        """Flags for the variables that are active if there are at most `size`, or else for a working set."""
        cdef unsigned char[::1] flags = np.empty(self.shard.count, np.uint8)
        cdef KktStatistics statistics = self.shard.statistics
        cdef Py_ssize_t active = 0
        cdef Py_ssize_t k, kept
        statistics.extremes = of_one_group(ends)
        with nogil:
            for k in range(self.shard.count):
                flags[k] = is_active(&self.shard.variables[k], &statistics.extremes)
                active += flags[k]
            if active > size:
                size = min(size, self.largest)
                kept = self.working_set.keep_free(self.shard.variables, size // 2)
                self.working_set.choose(self.shard.variables, self.shard.count, &statistics, size, kept, free_share,
                                        self.shard.source.team)
                memcpy(&flags[0], self.working_set.marks.data, self.shard.count)
        return np.asarray(flags)

    def subtract(self, Source source, const double[::1] weights, bint precise):
        self.take(weights)
        with nogil:
            self.shard.subtract(source, precise, NULL, False)

    def refresh(self, Source source, const double[::1] weights, tuple sure_ends, double tol):
        """Recheck the doubtful gradients in float64, from all the support vectors. Returns the largest correction."""
        cdef Extremes sure = of_one_group(sure_ends)
        cdef double drift
        self.take(weights)
        with nogil:
            drift = self.shard.refresh(source, &sure, tol, 0)
        return drift

    def stretch(self, double factor):
        self.shard.stretch(factor)

    def summarise(self, double bias):
        """This shard's share of the certificate."""
        cdef Certificate certificate = self.shard.summarise(bias, 0)
        return certificate

    cdef int take(self, const double[::1] weights) except -1:
        cdef Py_ssize_t row
        self.shard.terms.clear(weights.shape[0])
        for row in range(weights.shape[0]):
            self.shard.terms.add(row, weights[row])
        return 0


@cython.final
cdef class JoinedStatistics:
    """A whole problem's KKT statistics, from each WorkerShard's `statistics()`."""

    cdef KktStatistics whole
    cdef readonly double top, bottom  # the gradient's extremes
    cdef readonly double sure_top, sure_bottom  # the least extreme that the true ones can be
    cdef readonly Py_ssize_t free  # variables

    def __init__(self, parts):
        cdef KktStatistics part = no_statistics()
        cdef Extremes sure = part.extremes
        cdef Extremes own = part.extremes
        self.whole = part
        for numbers in parts:
            (part.extremes.top[0], part.extremes.bottom[0], own.top[0], own.bottom[0],
             part.total, part.free_total[0], part.free[0]) = numbers
            join_extremes(&self.whole.extremes, &part.extremes)
            join_extremes(&sure, &own)
            join_sums(&self.whole, &part)
        self.top = self.whole.extremes.top[0]
        self.bottom = self.whole.extremes.bottom[0]
        self.sure_top = sure.top[0]
        self.sure_bottom = sure.bottom[0]
        self.free = self.whole.free[0]

    def violation(self):
        return find_violation(&self.whole)

    def bias(self):
        return find_bias(&self.whole, 0)


cdef Extremes of_one_group(tuple ends) except *:
    """The extremes of a problem that has one group, from that group's top and bottom."""
    cdef Extremes extremes
    extremes.top[0], extremes.bottom[0] = ends
    extremes.top[1] = -INFINITY
    extremes.bottom[1] = INFINITY
    return extremes
