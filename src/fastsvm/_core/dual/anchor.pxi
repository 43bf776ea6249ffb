"""Cheaper certificates for a source whose float32 values come from 16-bit integers.

Their worst-case errors, added up round by round, would leave almost every gradient in doubt. And their real errors
can fail a first certificate, so that a short second pass is usual. So each certificate leaves an *anchor*: the values,
with their gradients and errors. The first anchor is at zero. A gradient in doubt is then the anchor's, less one sum
over the change since: in integers, with the tight bound of kernel/rounding.pxi, and if that fails, in float64.

It takes Variable, Extremes and find_extremes from problem.pxi, Sums and sum_at from kernel_sum.pxi, LocalShard from
shard.pxi, and its numbers from thresholds.pxi.
"""


cdef struct Anchored:  # a variable as it was
    double value, gradient, error


@cython.final
@cython.internal
cdef class Anchor:
    """Its methods expect the shard's terms to be the support vectors, and leave them so."""

    cdef bint is_set
    cdef Anchored* variables  # (the shard's count,), in `memory`
    cdef Buffer memory

    def __cinit__(self):
        self.memory = Buffer()

    cdef int drop(self, LocalShard shard) except -1 nogil:
        """Anchor the variables where they are."""
        cdef Py_ssize_t k
        cdef const Variable* v
        for k in range(shard.count):
            v = &shard.variables[k]
            self.variables[k] = Anchored(v.value, v.gradient, v.error)
        self.is_set = True
        return 0

    cdef int start(self, LocalShard shard, const Extremes* sure, double tol, double trusted) except -1 nogil:
        """Anchor the variables at zero, and settle what integers can from there."""
        cdef Py_ssize_t k
        self.variables = <Anchored*>self.memory.reserve(shard.count * sizeof(Anchored))
        for k in range(shard.count):
            self.variables[k] = Anchored(0, shard.variables[k].linear, 0)
        return self.sum_in_integers(shard, shard.settle(sure, tol, trusted))

    cdef double catch_up(self, LocalShard shard, Extremes* sure, double tol, double trusted) except -1 nogil:
        """Settle what the change since the anchor can, and narrow the extremes. Returns the largest correction."""
        self.sum_in_integers(shard, shard.settle(sure, tol, trusted))
        sure[0] = find_extremes(shard.variables, shard.count, True)
        cdef double drift = self.sum_in_float64(shard, shard.settle(sure, tol, trusted))
        sure[0] = find_extremes(shard.variables, shard.count, True)
        return drift

    cdef int take_change(self, LocalShard shard) except -1 nogil:
        cdef Py_ssize_t k
        shard.terms.clear(shard.count)
        for k in range(shard.count):
            shard.terms.add(shard.variables[k].row, shard.variables[k].value - self.variables[k].value)
        return 0

    cdef int sum_in_integers(self, LocalShard shard, const char* is_settled) except -1 nogil:
        cdef Span targets = shard.targets(is_settled, False)
        cdef double* reaches = <double*>shard.distances.reserve(2 * targets.count * sizeof(double))
        cdef double* errors = reaches + targets.count
        cdef Py_ssize_t k
        cdef Sums sums
        self.take_change(shard)
        if min(targets.count, shard.terms.count) >= FEWEST_MIRRORED:
            shard.terms.evaluate(shard.source, False, targets, &sums)
            for k in range(targets.count):
                reaches[k] = sums.values[k] - sums.negatives[k]
            self.take_change(shard)
            shard.source.bound_rounding(Span(shard.terms.rows, shard.terms.count, False), shard.terms.weights, targets,
                                        reaches, errors)
            self.take_tighter(shard, &sums, errors)
        return shard.take_support()

    cdef void take_tighter(self, LocalShard shard, const Sums* sums, const double* errors) noexcept nogil:
        """Set the targets' gradients from their sums, wherever that makes the error less."""
        cdef const Py_ssize_t* slots = <Py_ssize_t*>shard.slots.data
        cdef Py_ssize_t k
        cdef Variable* v
        for k in range(shard.count):
            v = &shard.variables[k]
            if slots[k] >= 0 and self.variables[k].error + errors[slots[k]] < v.error:
                v.gradient = self.variables[k].gradient - sum_at(sums, slots[k])
                v.error = self.variables[k].error + errors[slots[k]] + 2.0 ** -53 * fabs(v.gradient)

    cdef double sum_in_float64(self, LocalShard shard, char* skip) except -1 nogil:
        """Make exact the unsettled gradients that were exact at the anchor, unless the change has nearly as many terms
        as a sum from scratch. Returns the largest correction."""
        cdef const Py_ssize_t* slots = <Py_ssize_t*>shard.slots.data
        cdef Py_ssize_t support = shard.terms.count
        cdef double drift = 0
        cdef Py_ssize_t k
        cdef Sums sums
        for k in range(shard.count):
            skip[k] |= self.variables[k].error != 0
        cdef Span targets = shard.targets(skip, False)
        self.take_change(shard)
        if targets.count and 0 < shard.terms.count < support - targets.count // 2:
            shard.terms.evaluate(shard.source, True, targets, &sums)
            for k in range(shard.count):
                if slots[k] >= 0:
                    drift = max(drift, correct(&shard.variables[k], self.variables[k].gradient - sums.values[slots[k]]))
        shard.take_support()
        return drift
