"""When a linear solver stops. fastsvm/_solve/linear/stopping.py makes the report. It needs no sibling."""

cdef enum:
    HISTORY_LENGTH = 128

cdef enum Ending:
    RUNNING, CONVERGED, MAX_ITER, MAX_TIME, CALLBACK, STALLED


cdef enum:  # flags for the methods, in the order in which they may follow each other
    BY_COORDINATES = 1
    BY_PIVOTS = 2
    BY_CONJUGATE_GRADIENTS = 4
    BY_NEWTON = 8
    BY_PROXIMAL_NEWTON = 16

METHODS = {
    "coordinate descent": BY_COORDINATES,
    "active-set method": BY_PIVOTS,
    "Newton-CG": BY_CONJUGATE_GRADIENTS,
    "Newton": BY_NEWTON,
    "proximal Newton": BY_PROXIMAL_NEWTON,
}


cdef struct Objectives:
    double primal, dual
    Py_ssize_t support


cdef class Stopping:
    """Follows one solve's objectives, and says when it is over.

    `observer(iterations, gap, dual, support, primal)` may return True to stop.
    A subclass has `overflow()`, which gives the error to raise when an objective is not finite.
    """

    cdef readonly double tol, primal, dual, gap
    cdef public double iterations
    cdef public double share  # the user's objective is this times the solver's
    cdef readonly Py_ssize_t support
    cdef readonly Ending ending
    cdef public int methods  # the flags of those that have taken a step
    cdef double best_gap, max_iter, began, deadline
    cdef object observer
    cdef double history[HISTORY_LENGTH + 1][4]  # iterations, seconds, gap, dual
    cdef Py_ssize_t noted  # objectives so far
    cdef Py_ssize_t recorded  # those of them that are in the history
    cdef Py_ssize_t record_every

    def __init__(self, double tol, double max_iter, double seconds, observer):
        self.tol = tol
        self.max_iter = max_iter
        self.observer = observer
        self.began = monotonic_seconds()
        self.deadline = self.began + seconds
        self.record_every = 1
        self.share = 1
        self.primal = INFINITY
        self.dual = -INFINITY
        self.gap = INFINITY
        self.best_gap = INFINITY

    def finish_history(self):
        """The history as an array. Its last entry has the proven objectives in place of the last estimates."""
        cdef Py_ssize_t count = self.recorded
        if count > 0 and (self.noted - 1) % self.record_every == 0:  # those estimates were recorded
            count -= 1
        self.record(count)
        history = np.empty((count + 1, 4))
        cdef double[:, ::1] entries = history
        memcpy(&entries[0, 0], self.history, (count + 1) * sizeof(self.history[0]))
        return history

    cdef bint wants_stop(self, Objectives found) except -1 nogil:
        """Note some objectives, which may be estimates. If this says yes, ask `is_over` with proven ones."""
        cdef Py_ssize_t iterations = <Py_ssize_t>ceil(self.iterations)
        self.note(found)
        self.best_gap = min(self.best_gap, self.gap)
        self.extend_history()
        if iterations >= self.max_iter:
            self.ending = MAX_ITER
        elif iterations and self.observer is not None and self.is_called_off(iterations, found):
            self.ending = CALLBACK
        elif iterations and monotonic_seconds() > self.deadline:
            self.ending = MAX_TIME
        return self.gap <= self.tol or self.ending != RUNNING

    cdef bint is_over(self, Objectives proven) except -1 nogil:
        self.note(proven)
        if self.gap <= self.tol:
            self.ending = CONVERGED
        return self.ending != RUNNING

    cdef bint is_called_off(self, Py_ssize_t iterations, Objectives found) except -1 with gil:
        cdef double dual = self.share * found.dual
        cdef double primal = self.share * found.primal
        return bool(self.observer(iterations, self.gap, dual, found.support, primal))

    cdef int note(self, Objectives found) except -1 nogil:
        if not isfinite(found.primal) or isnan(found.dual):
            with gil:
                raise self.overflow()
        self.primal = found.primal
        self.dual = max(found.dual, 0.0)  # 0 is dual feasible
        self.support = found.support
        self.gap = relative_gap(self.primal, self.dual)
        return 0

    cdef void extend_history(self) noexcept nogil:
        cdef Py_ssize_t k
        if self.noted % self.record_every == 0 and self.recorded == HISTORY_LENGTH:  # keep every other entry
            self.recorded = HISTORY_LENGTH // 2
            self.record_every = 2 * self.record_every
            for k in range(1, self.recorded):
                memcpy(self.history[k], self.history[2 * k], sizeof(self.history[0]))
        if self.noted % self.record_every == 0:
            self.record(self.recorded)
            self.recorded += 1
        self.noted += 1

    cdef void record(self, Py_ssize_t at) noexcept nogil:
        cdef double* entry = self.history[at]
        entry[0] = ceil(self.iterations)
        entry[1] = monotonic_seconds() - self.began
        entry[2] = self.gap
        entry[3] = self.share * self.dual
