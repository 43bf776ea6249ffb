"""Dual coordinate descent, for problems with many features.

It takes all of hinge_loss.pxi, and Hinges from hinges.pxi.
"""

cdef enum:
    AHEAD = 6  # the starts of rows are prefetched this far ahead,
    NEAR_AHEAD = 3  # and their other values this far
    MOST_PREFETCHED_BYTES = 4096
    VISITS_PER_POLL = 1024
    CACHED_WEIGHTS = 1 << 15  # so few need no prefetching


cdef double CAUTION = 0.1  # a row that is set aside too soon comes back at the next check


cdef struct ActiveRow:  # all that a visit needs, in one cache line
    RowView view
    Py_ssize_t index  # among the Hinges' rows
    double dual
    double force  # sign * cost
    double target
    double reach  # 1 / curvature


@cython.final
@cython.internal
cdef class DualDescent:
    """Maximises the dual one variable at a time, in random order, keeping w = X' duals.

    Hsieh et al. 2008, "A dual coordinate descent method for large-scale linear SVM". A row is set
    aside when it is held at a kink by more than a tenth of the largest violation of the last pass. For a free
    intercept, the constant's weight is the multiplier of an augmented Lagrangian on sum(duals) = 0.
    """

    cdef Buffer memory
    cdef ActiveRow* entries  # (count,), in `memory`
    cdef Py_ssize_t count
    cdef double worst  # a row that is held more firmly than this is set aside
    cdef double imbalance  # the sum of the dual variables
    cdef uint64_t random_state

    def __init__(self, uint64_t seed):
        self.memory = Buffer()
        self.worst = INFINITY
        self.random_state = seed

    cdef double run(self, Hinges hinges, double* w, double goal, double most_passes) except -1 nogil:
        """Work until the gap seems to be `goal`. The residuals must be current. Returns the passes' worth of visits."""
        cdef Py_ssize_t visits = 0
        cdef double gap = INFINITY
        cdef ActiveRow* entry
        self.enlist(hinges)
        hinges.equations.team.poll()
        while gap > goal and self.count > 0 and visits < most_passes * hinges.count:
            visits += self.count + hinges.count // 1000
            self.shuffle()
            gap = self.sweep(hinges, w)
        for entry in self.entries[:self.count]:
            hinges.duals[entry.index] = entry.dual
        return visits / <double>hinges.count

    cdef int enlist(self, Hinges hinges) except -1 nogil:
        cdef const double* norms = hinges.products.design.squared_norms()
        cdef Py_ssize_t k, row
        cdef double dual, force, curvature
        cdef RowView view
        self.entries = <ActiveRow*>self.memory.reserve(hinges.count * sizeof(ActiveRow))
        self.count = 0
        self.imbalance = 0
        for k in range(hinges.count):
            row = hinges.rows[k]
            dual = hinges.duals[k]
            force = hinges.signs[k] * hinges.costs[k]
            self.imbalance += force * dual
            if hold(&hinges.shape, dual, hinges.residuals[k]) <= self.worst:
                view = view_row(&hinges.products.design.X, row)
                curvature = max(fabs(force) * norms[row] + hinges.shape.softness, 1e-200)
                self.entries[self.count] = ActiveRow(view, k, dual, force, hinges.targets[k], 1 / curvature)
                self.count += 1
        return 0

    cdef void shuffle(self) noexcept nogil:
        cdef Py_ssize_t k, other
        for k in range(1, self.count):
            other = <Py_ssize_t>(next_uniform(&self.random_state) * (k + 1))
            self.entries[k], self.entries[other] = self.entries[other], self.entries[k]

    cdef double sweep(self, Hinges hinges, double* w) except -1 nogil:
        """Visit each active row once. Returns the sum of their gaps, each as it was at the visit."""
        cdef MatrixView X = hinges.products.design.X
        cdef HingeLoss shape = hinges.shape
        cdef ActiveRow entry
        cdef double gap = 0
        cdef double worst = 0
        cdef double r, u
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t k
        for k in range(self.count):
            if k % VISITS_PER_POLL == VISITS_PER_POLL - 1:
                hinges.equations.team.poll()
            prefetch_row(&X, self.entries[min(k + AHEAD, self.count - 1)].view)
            prefetch_rest(&X, self.entries[min(k + NEAR_AHEAD, self.count - 1)].view)
            if X.features > CACHED_WEIGHTS:
                prefetch_weights(self.entries[min(k + 2, self.count - 1)].view, w)
            entry = self.entries[k]
            r = entry.target - (1 if entry.force > 0 else -1) * dot(&X, entry.view, w)
            if hold(&shape, entry.dual, r) > self.worst:
                hinges.duals[entry.index] = entry.dual
                continue
            gap += fabs(entry.force) * (loss_at(&shape, r) + conjugate_at(&shape, entry.dual) - entry.dual * r)
            u = settle(&shape, entry.dual + (r - shape.softness * entry.dual) * entry.reach,
                       shape.epsilon * entry.reach)
            if u != entry.dual:
                add(&X, entry.view, entry.force * (u - entry.dual), w)
                self.imbalance += entry.force * (u - entry.dual)
                worst = max(worst, fabs(u - entry.dual) / entry.reach)
                entry.dual = u
            self.entries[kept] = entry
            kept += 1
        self.count = kept
        self.worst = worst * CAUTION
        if hinges.has_free_bias:
            w[X.features] += X.constant * self.imbalance
            gap += fabs(self.imbalance)
        return gap if gap > 0 else 0


cdef inline void prefetch_rest(const MatrixView* X, RowView view) noexcept nogil:
    """Fetch more of a row than `prefetch_row` does. The hardware is too slow to notice one of a few KB."""
    cdef Py_ssize_t size = min(view.length * X.ops.itemsize, <Py_ssize_t>MOST_PREFETCHED_BYTES)
    prefetch_bytes(view.values + ROW_START_BYTES, size - ROW_START_BYTES)


cdef inline void prefetch_weights(RowView view, const double* w) noexcept nogil:
    cdef Py_ssize_t k
    if view.columns:
        for k in range(view.length):
            prefetch(w + view.columns[k])


cdef inline double hold(const HingeLoss* shape, double u, double r) noexcept nogil:
    """How firmly the residual holds u at a kink. Not positive if it does not."""
    if u == 0:
        return shape.epsilon - (fabs(r) if shape.lowest < 0 else r)
    return u * r - shape.epsilon if fabs(u) == shape.highest else 0
