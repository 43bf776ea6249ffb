"""scikit-learn's rule for when to stop, for each of some problems: after `patience` epochs in a row that fail to beat
the best score by tol. An adaptive rate is first cut fivefold, again and again.

It needs no sibling.
"""

cdef double SLOWEST_RATE = 1e-6


cdef struct Progress:
    double best, rate, objective
    Py_ssize_t misses, epochs
    bint is_running


@cython.final
cdef class Plateau:
    """Each problem's progress towards that stop. Threads may share it, for different problems."""

    cdef Buffer memory
    cdef Progress* progress  # (problems,)
    cdef readonly Py_ssize_t problems
    cdef Py_ssize_t patience
    cdef double tol

    def __init__(self, Py_ssize_t problems, double tol, Py_ssize_t patience, double adaptive_rate):
        """`adaptive_rate` is the first learning rate, or 0 if the rate does not adapt."""
        cdef Py_ssize_t k
        self.problems = problems
        self.tol = tol
        self.patience = patience
        self.memory = Buffer()
        self.progress = <Progress*>self.memory.reserve(problems * sizeof(Progress))
        for k in range(problems):
            self.progress[k] = Progress(INFINITY, adaptive_rate, 0, 0, 0, True)

    def states(self):
        """Each problem's count of epochs, its last mean objective, and whether it is still running."""
        return [(each.epochs, each.objective, each.is_running) for each in self.progress[:self.problems]]

    def rate(self, Py_ssize_t problem):
        return self.progress[problem].rate

    cpdef bint note(self, Py_ssize_t problem, double objective, double loss) noexcept nogil:
        """Take an epoch's mean objective, and the loss to judge it by. Returns whether the problem stops now."""
        cdef Progress* own = &self.progress[problem]
        if not own.is_running:
            return False
        own.objective = objective
        own.epochs += 1
        own.misses = own.misses + 1 if loss > own.best - self.tol else 0
        if loss < own.best:
            own.best = loss
        if own.misses >= self.patience and own.rate > SLOWEST_RATE:
            own.rate = own.rate / 5
            own.misses = 0
        own.is_running = own.misses < self.patience
        return not own.is_running
