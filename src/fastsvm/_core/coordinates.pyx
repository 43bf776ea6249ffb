"""Coordinate descent, for problems with many features."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t

from fastsvm._core.design cimport Design, Layout, Line, add, column_at, dot, line_of, prefetch_line, value_at
from fastsvm._core.hinges cimport Hinges, Shape, conjugate_at, loss_at, settle
from fastsvm._core.lottery cimport next_lot
from fastsvm._core.memory cimport Buffer
from fastsvm._core.platform cimport prefetch
from fastsvm._core.team cimport Team

cdef enum:
    AHEAD = 6  # rows are prefetched this far ahead
    VISITS_PER_POLL = 1024


cdef double CAUTION = 0.1  # a row that is set aside too soon comes back at the next check


cdef struct Entry:  # all that a visit needs, in one cache line
    Line line
    Py_ssize_t index
    double dual, force, target, curvature  # force is sign * cost


@cython.final
cdef class DualDescent:
    """Maximises the dual one variable at a time, in random order, keeping w = X' duals.

    Hsieh et al. 2008, "A dual coordinate descent method for large-scale linear SVM". A row is set
    aside when it is held at a kink by more than a tenth of the largest violation of the last pass. For a free
    intercept, the constant's weight is the multiplier of an augmented Lagrangian on sum(duals) = 0.
    """

    cdef Hinges hinges
    cdef Design design
    cdef const double[::1] norms
    cdef bint is_free
    cdef Buffer memory
    cdef Entry* entries
    cdef Py_ssize_t count
    cdef double worst, imbalance
    cdef uint64_t lottery

    def __init__(self, Hinges hinges, bint is_free, uint64_t seed):
        self.design = hinges.design
        self.hinges, self.norms, self.is_free = hinges, hinges.design.squared_norms(), is_free
        self.memory, self.worst, self.lottery = Buffer(), INFINITY, seed
        self.entries = <Entry*>self.memory.reserve(hinges.rows.shape[0] * sizeof(Entry))

    def run(self, double[::1] w, double goal, double most_passes):
        """Work until the gap seems to be `goal`. The residuals must be current. Returns the passes' worth of visits."""
        cdef Py_ssize_t visits = 0, rows = self.hinges.rows.shape[0]
        cdef double gap = INFINITY
        cdef Entry* entry
        with nogil:
            self.enlist()
            while gap > goal and self.count > 0 and visits < most_passes * rows:
                visits += self.count + rows // 1000
                self.shuffle()
                gap = self.sweep(&w[0])
            for entry in self.entries[:self.count]:
                self.hinges.duals[entry.index] = entry.dual
        return visits / <double>rows

    cdef void enlist(self) noexcept nogil:
        cdef const Shape* shape = &self.hinges.shape
        cdef Py_ssize_t k, row
        cdef double dual, force
        self.count, self.imbalance = 0, 0
        for k in range(self.hinges.rows.shape[0]):
            dual, force = self.hinges.duals[k], self.hinges.signs[k] * self.hinges.costs[k]
            self.imbalance += force * dual
            if hold(shape, dual, self.hinges.residuals[k]) <= self.worst:
                row = self.hinges.rows[k]
                self.entries[self.count] = Entry(
                    line_of(&self.design.layout, row), k, dual, force, self.hinges.targets[k],
                    max(fabs(force) * self.norms[row] + shape.softness, 1e-200))
                self.count += 1

    cdef void shuffle(self) noexcept nogil:
        cdef Py_ssize_t k, other
        for k in range(1, self.count):
            other = <Py_ssize_t>(next_lot(&self.lottery) * (k + 1))
            self.entries[k], self.entries[other] = self.entries[other], self.entries[k]

    cdef double sweep(self, double* w) except -1 nogil:
        """Returns the sum of the rows' gaps, each as it was when visited."""
        cdef Layout X = self.design.layout
        cdef Shape shape = self.hinges.shape
        cdef Entry entry
        cdef double r, u, gap = 0, worst = 0
        cdef Py_ssize_t k, kept = 0
        for k in range(self.count):
            if k % VISITS_PER_POLL == 0:
                self.hinges.team.poll()
            prefetch_line(&X, self.entries[min(k + AHEAD, self.count - 1)].line)
            prefetch_weights(self.entries[min(k + 2, self.count - 1)].line, w)
            entry = self.entries[k]
            r = entry.target - (1 if entry.force > 0 else -1) * dot(&X, entry.line, w)
            if hold(&shape, entry.dual, r) > self.worst:
                self.hinges.duals[entry.index] = entry.dual
                continue
            gap += fabs(entry.force) * (loss_at(&shape, r) + conjugate_at(&shape, entry.dual) - entry.dual * r)
            u = settle(&shape, entry.dual + (r - shape.softness * entry.dual) / entry.curvature,
                       shape.epsilon / entry.curvature)
            if u != entry.dual:
                add(&X, entry.line, entry.force * (u - entry.dual), w)
                self.imbalance += entry.force * (u - entry.dual)
                worst, entry.dual = max(worst, fabs(u - entry.dual) * entry.curvature), u
            self.entries[kept] = entry
            kept += 1
        self.count, self.worst = kept, worst * CAUTION
        if self.is_free:
            w[X.features] += X.bias * self.imbalance
            gap += fabs(self.imbalance)
        return gap if gap > 0 else 0


cdef inline void prefetch_weights(Line line, const double* w) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(line.length if line.columns else 0):
        prefetch(w + line.columns[k])


cdef inline double hold(const Shape* shape, double u, double r) noexcept nogil:
    """How firmly the residual holds u at a kink. Not positive if it does not."""
    if u == 0:
        return shape.epsilon - (fabs(r) if shape.lowest < 0 else r)
    return u * r - shape.epsilon if fabs(u) == shape.highest else 0


def lasso(Design columns, const double[::1] weights, const double[::1] pull, const double[::1] penalties,
          double[::1] w, double goal, Py_ssize_t most_sweeps, Team team):
    """Minimise sum of penalties |w| - pull'd + |A d|^2 / 2 in place, where d is the change in w.

    The rows of `columns` are the columns of A, and `weights` weigh the norm. Stops when no
    coordinate violates by more than `goal` (Yuan, Ho and Lin 2012, "An improved GLMNET").
    """
    cdef const Layout* X = &columns.layout
    cdef Buffer memory = Buffer()
    cdef double* image = <double*>memory.reserve((X.features + 1 + 2 * columns.rows) * sizeof(double))  # weights * A d
    cdef double* curvatures = image + X.features + 1
    cdef Py_ssize_t* active = <Py_ssize_t*>(curvatures + columns.rows)
    cdef Py_ssize_t j, k, at, count = 0
    cdef double worst = INFINITY, target, change
    cdef uint64_t lottery = 0
    cdef Line line
    with nogil:
        for k in range(X.features + 1):
            image[k] = 0
        for j in range(columns.rows):
            if w[j] != 0 or fabs(pull[j]) > 0.9 * penalties[j]:  # the rest wait for the next Newton step
                line, curvatures[j], active[count] = line_of(X, j), 1e-12, j
                for k in range(line.length):
                    curvatures[j] += weights[column_at(line, k)] * value_at(X, line, k) ** 2
                count += 1
        while worst > goal and most_sweeps > 0:
            worst, most_sweeps = 0, most_sweeps - 1
            for at in range(count):
                if at % VISITS_PER_POLL == 0:
                    team.poll()
                k = at + <Py_ssize_t>(next_lot(&lottery) * (count - at))
                j, active[k] = active[k], active[at]
                active[at], line = j, line_of(X, j)
                target = w[j] + (pull[j] - dot(X, line, image)) / curvatures[j]
                change = target - min(max(target, -penalties[j] / curvatures[j]), penalties[j] / curvatures[j]) - w[j]
                if change != 0:
                    w[j] += change
                    worst = max(worst, fabs(change) * curvatures[j])
                    for k in range(line.length):
                        image[column_at(line, k)] += change * weights[column_at(line, k)] * value_at(X, line, k)
