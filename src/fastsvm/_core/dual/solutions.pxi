"""What solved problems yield: f(x) = sum of weights K(rows, x) + intercept, and a report.

It takes Variable and Form from problem.pxi, Certificate from shard.pxi, HistoryEntry from history.pxi, Result from
result.pxi, and Sides, sides_of and sort_by_class from pairs.pxi.
"""

cdef double CLEAR_OF_ROUNDING = 100  # times the resolution
cdef Py_ssize_t HISTORY_ENTRIES = 1 << 14  # for all of a fit's problems, though each keeps its last


cdef struct Outcome:  # Python's OUTCOME dtype has the same fields
    Py_ssize_t iterations, kernel_evaluations
    double violation, gap, primal_objective, dual_objective, seconds
    double intercept
    double margin  # 2 / |w| in feature space
    double slope, offset  # of the sigmoid, or NaN
    double raised_nu  # where the nu that was asked for has no margin, else 0; infinite if none has
    short status, history_length, folds_converged
    short detours  # the flags of result.pxi


OUTCOME = np.dtype(
    [(name, np.intp) for name in ("iterations", "kernel_evaluations")]
    + [(name, np.float64) for name in ("violation", "gap", "primal_objective", "dual_objective", "seconds")]
    + [(name, np.float64) for name in ("intercept", "margin", "slope", "offset", "raised_nu")]
    + [(name, np.short) for name in ("status", "history_length", "folds_converged", "detours")])


cdef struct Line:  # f = (sum of b K + intercept) / scale
    double intercept, scale


cdef Line find_line(const Certificate* proof, const Form* form, const Variable* variables,
                    Py_ssize_t count) noexcept nogil:
    """The intercept and the scale. A free variable's gradient is its group's bias, and with two groups the boundary
    is midway between theirs."""
    cdef double first = proof.biases[0]
    cdef double second = proof.biases[1]
    cdef double intercept = form.shift + (first if form.groups == 1 else (first + second) / 2)
    cdef double mass = 0
    cdef const Variable* v
    if form.keeps_boundary:  # f = intercept - gradient, so only rows at their upper bound can then be negative
        for v in variables[:count]:
            intercept = max(intercept, v.gradient - unless(may_rise(v)))
        return Line(intercept + CLEAR_OF_ROUNDING * proof.resolution + DBL_MIN, 1)
    if not form.is_rescaled:
        return Line(intercept, 1)
    if second > first:
        return Line(intercept, (second - first) / 2)
    # The fit stopped before r was positive. The alphas' mean of y f has the right sign and size.
    for v in variables[:count]:
        mass += fabs(v.value)
    if proof.quadratic > 0 and mass > 0:
        return Line(intercept, proof.quadratic / mass)
    return Line(intercept, 1)


cdef Outcome find_outcome(const Result* result, const Form* form, Line line, bint is_convex) noexcept nogil:
    cdef const Certificate* proof = &result.proof
    cdef double half_norm = proof.quadratic / 2
    cdef double violation = proof.violation / min(1.0, line.scale)
    cdef double dual = proof.linear - half_norm
    cdef double primal = half_norm if form.is_cone else half_norm + proof.penalty
    cdef double margin = 2 * line.scale / sqrt(proof.quadratic) if proof.quadratic > 0 else INFINITY
    if form.is_cone and form.has_margin:  # no slack exceeds the violation, so w / (1 - violation) is feasible
        primal = half_norm / (1 - violation) ** 2 if violation < 1 else INFINITY
    if not (is_convex and proof.quadratic >= -proof.resolution * proof.support):
        primal = margin = NAN
    cdef Status status = result.status if isfinite(half_norm) else OVERFLOW
    return Outcome(iterations=result.steps, kernel_evaluations=result.evaluations, violation=violation,
                   gap=relative_gap(primal, dual), primal_objective=primal, dual_objective=dual, seconds=result.seconds,
                   intercept=line.intercept / line.scale, margin=margin, slope=NAN, offset=NAN,
                   raised_nu=result.raised_nu, status=status, history_length=0, folds_converged=True,
                   detours=result.detours)


@cython.final
cdef class Solutions:
    """A fit's solutions, as rows of arrays. A million pairs' objects would cost more than solving them does.

    With `classes`, the problems are their pairs, and the coefficients are in LIBSVM's layout, which
    fastsvm/_model/pairs.py describes. Otherwise each problem has a row. Threads may put different problems.
    """

    cdef readonly object outcomes  # (problems,) of OUTCOME
    cdef Outcome* outcome
    cdef Py_ssize_t classes, rows
    cdef object coefficients
    cdef double[:, ::1] coefficient  # with a column for each training row, in `order`
    cdef Py_ssize_t history_room
    cdef Buffer memory
    cdef HistoryEntry* history  # (problems, history_room)
    cdef Py_ssize_t* order  # (rows,), by class
    cdef Py_ssize_t* column_of  # (rows,)
    cdef Py_ssize_t* starts  # (classes + 1,), in `order`

    def __init__(self, Py_ssize_t problems, Py_ssize_t rows, const Py_ssize_t[::1] labels=None, Py_ssize_t classes=0):
        cdef Py_ssize_t k
        self.outcomes = np.zeros(problems, OUTCOME)
        self.classes = classes
        self.rows = rows
        self.memory = Buffer()
        cdef unsigned char[::1] outcome_bytes = self.outcomes.view(np.uint8)
        self.outcome = <Outcome*>&outcome_bytes[0]
        self.coefficients = np.zeros((classes - 1 if classes else problems, rows))
        self.coefficient = self.coefficients
        self.history_room = min(max(HISTORY_ENTRIES // problems, 1), HISTORY_LENGTH + 1)
        self.allocate(problems * self.history_room)
        if classes:
            sort_by_class(indices_at(labels), NULL, rows, classes, self.order, self.starts)
        else:
            for k in range(rows):
                self.order[k] = k
        for k in range(rows):
            self.column_of[self.order[k]] = k

    cdef int allocate(self, Py_ssize_t entries) except -1:
        cdef Py_ssize_t indices = 2 * self.rows + self.classes + 2
        self.history = <HistoryEntry*>self.memory.reserve(entries * sizeof(HistoryEntry) + indices * sizeof(Py_ssize_t))
        self.order = <Py_ssize_t*>(self.history + entries)
        self.column_of = self.order + self.rows
        self.starts = self.order + 2 * self.rows
        return 0

    def put(self, Py_ssize_t problem, const Py_ssize_t[::1] rows, const double[::1] weights, Outcome outcome,
            const double[:, ::1] history):
        self.keep_terms(problem, indices_at(rows), doubles_at(weights), rows.shape[0], 1)
        cdef const HistoryEntry* entries = <const HistoryEntry*>&history[0, 0] if history.shape[0] else NULL
        self.keep_report(problem, outcome, entries, history.shape[0])

    def support(self):
        """The rows that have a weight, their coefficients, and with `classes` how many each class has."""
        cdef Py_ssize_t slot, k, own
        used = np.zeros(self.rows, np.uint8)
        cdef unsigned char[::1] is_used = used
        rows = np.empty(self.rows, np.intp)
        cdef Py_ssize_t[::1] row = rows
        counts = np.zeros(self.classes, np.intc)
        cdef int[::1] count = counts
        for slot in range(self.coefficient.shape[0]):
            for k in range(self.rows):
                is_used[k] |= self.coefficient[slot, k] != 0
        for own in range(self.classes):
            for k in range(self.starts[own], self.starts[own + 1]):
                count[own] += is_used[k]
        for k in range(self.rows):
            row[k] = self.order[k]
        columns = used.nonzero()[0]
        coefficients = self.coefficients if len(columns) == self.rows else self.coefficients.take(columns, 1)
        return rows[columns], coefficients, counts if self.classes else None

    def histories(self):
        """All the problems' histories, one after another, in an array with a row for each entry."""
        cdef Py_ssize_t problems = len(self.outcomes)
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t done = 0
        cdef Py_ssize_t k, length
        for k in range(problems):
            total += self.outcome[k].history_length
        entries = np.empty((total, HISTORY_FIELDS))
        cdef double[:, ::1] entry = entries
        for k in range(problems):
            length = self.outcome[k].history_length
            if length:
                memcpy(&entry[done, 0], self.history + k * self.history_room, length * sizeof(HistoryEntry))
            done += length
        return entries

    cdef void keep_terms(self, Py_ssize_t problem, const Py_ssize_t* rows, const double* weights, Py_ssize_t count,
                         double scale) noexcept nogil:
        cdef Sides sides = sides_of(problem, self.classes) if self.classes > 2 else Sides(problem, problem + 1)
        cdef Py_ssize_t k, slot
        for k in range(count):
            slot = sides.negative - 1 if weights[k] > 0 else sides.positive  # that of the row's opponent
            self.coefficient[slot, self.column_of[rows[k]]] = weights[k] / scale

    cdef void keep_report(self, Py_ssize_t problem, Outcome outcome, const HistoryEntry* history,
                          Py_ssize_t length) noexcept nogil:
        """Store the outcome and the history. One that has no room is thinned evenly, back from its last entry."""
        cdef Py_ssize_t spacing = max(pieces(length, self.history_room), 1)
        cdef Py_ssize_t kept = pieces(length, spacing)
        cdef Py_ssize_t first = length - 1 - (kept - 1) * spacing
        cdef Py_ssize_t k
        self.outcome[problem] = outcome
        self.outcome[problem].history_length = kept
        for k in range(kept):
            self.history[problem * self.history_room + k] = history[first + k * spacing]
