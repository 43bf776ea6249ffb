"""What solved problems yield: f(x) = sum of weights K(rows, x) + intercept, and a report."""

cdef double CLEAR_OF_ROUNDING = 100  # times the resolution
cdef Py_ssize_t HISTORY_ENTRIES = 1 << 14  # for all of a fit's problems, though each keeps its last


cdef struct Outcome:  # Python's OUTCOME dtype has the same fields
    Py_ssize_t iterations, kernel_evaluations
    double violation, gap, primal_objective, dual_objective, seconds
    double intercept
    double margin  # 2 / |w| in feature space
    double slope, offset  # of the sigmoid, or NaN
    double raised_nu  # where the nu that was asked for has no margin, else 0; infinite if none has
    short status, history_length
    int folds_converged


OUTCOME = np.dtype(
    [(name, np.intp) for name in ("iterations", "kernel_evaluations")]
    + [(name, np.float64) for name in ("violation", "gap", "primal_objective", "dual_objective", "seconds")]
    + [(name, np.float64) for name in ("intercept", "margin", "slope", "offset", "raised_nu")]
    + [("status", np.short), ("history_length", np.short), ("folds_converged", np.intc)])


cdef struct Line:  # f = (sum of b K + intercept) / scale
    double intercept, scale


cdef Line find_line(const Certificate* proof, const Form* form, const Variable* variables,
                    Py_ssize_t count) noexcept nogil:
    """A free variable's gradient is its group's bias. With two groups, the boundary is midway."""
    cdef double first = proof.biases[0], second = proof.biases[1], mass = 0
    cdef double intercept = form.shift + (first if form.groups == 1 else (first + second) / 2)
    cdef const Variable* v
    if form.keeps_boundary:  # f = intercept - gradient, so only rows at their upper bound can then be negative
        for v in variables[:count]:
            intercept = max(intercept, v.gradient - unless(may_rise(v)))
        return Line(intercept + CLEAR_OF_ROUNDING * proof.resolution + DBL_MIN, 1)
    if not form.is_rescaled or second > first:
        return Line(intercept, (second - first) / 2 if form.is_rescaled else 1)
    for v in variables[:count]:
        mass += fabs(v.value)
    # The fit stopped before r was positive. The alphas' mean of y f has the right sign and size.
    return Line(intercept, proof.quadratic / mass if proof.quadratic > 0 < mass else 1)


cdef Outcome find_outcome(const Result* result, const Form* form, Line line, bint is_convex) noexcept nogil:
    cdef const Certificate* proof = &result.proof
    cdef double half_norm = proof.quadratic / 2, violation = proof.violation / min(1.0, line.scale)
    cdef double dual = proof.linear - half_norm, primal = half_norm if form.is_cone else half_norm + proof.penalty
    cdef double margin = 2 * line.scale / sqrt(proof.quadratic) if proof.quadratic > 0 else INFINITY
    if form.is_cone and form.has_margin:  # no slack exceeds the violation, so w / (1 - violation) is feasible
        primal = half_norm / (1 - violation) ** 2 if violation < 1 else INFINITY
    if not (is_convex and proof.quadratic >= -proof.resolution * proof.support):
        primal = margin = NAN
    return Outcome(result.steps, result.evaluations, violation, relative_gap(primal, dual), primal, dual,
                   result.seconds, line.intercept / line.scale, margin, NAN, NAN, result.raised_nu,
                   result.status if isfinite(half_norm) else OVERFLOW, 0, True)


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
    cdef double* history  # (problems, history_room, 4)
    cdef Py_ssize_t* order  # (rows,), by class
    cdef Py_ssize_t* column_of  # (rows,)
    cdef Py_ssize_t* starts  # (classes + 1,), in `order`

    def __init__(self, Py_ssize_t problems, Py_ssize_t rows, const Py_ssize_t[::1] labels=None, Py_ssize_t classes=0):
        cdef Py_ssize_t k
        self.outcomes, self.classes, self.rows, self.memory = np.zeros(problems, OUTCOME), classes, rows, Buffer()
        cdef unsigned char[::1] outcome_bytes = self.outcomes.view(np.uint8)
        self.outcome = <Outcome*>&outcome_bytes[0]
        self.coefficient = self.coefficients = np.zeros((classes - 1 if classes else problems, rows))
        self.history_room = min(max(HISTORY_ENTRIES // problems, 1), HISTORY_LENGTH + 1)
        self.history = <double*>self.memory.reserve(8 * (4 * problems * self.history_room + 2 * rows + classes + 2))
        self.order = <Py_ssize_t*>(self.history + 4 * problems * self.history_room)
        self.column_of, self.starts = self.order + rows, self.order + 2 * rows
        if classes:
            sort_by_class(indices_at(labels), NULL, rows, classes, self.order, self.starts)
        for k in range(rows):
            self.order[k] = self.order[k] if classes else k
            self.column_of[self.order[k]] = k

    def put(self, Py_ssize_t problem, const Py_ssize_t[::1] rows, const double[::1] weights, Outcome outcome,
            const double[:, ::1] history):
        self.keep_terms(problem, indices_at(rows), doubles_at(weights), rows.shape[0], 1)
        self.keep_report(problem, outcome, &history[0, 0] if history.shape[0] else NULL, history.shape[0])

    def support(self):
        """The rows that have a weight, their coefficients, and with `classes` how many each class has."""
        cdef Py_ssize_t slot, k, own
        cdef unsigned char[::1] is_used = (used := np.zeros(self.rows, np.uint8))
        cdef Py_ssize_t[::1] row = (rows := np.empty(self.rows, np.intp))
        cdef int[::1] count = (counts := np.zeros(self.classes, np.intc))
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
        """One after another: an array of (entries, 4)."""
        cdef Py_ssize_t k, total = 0, problems = len(self.outcomes)
        for k in range(problems):
            total += self.outcome[k].history_length
        cdef double[:, ::1] entry = (entries := np.empty((total, 4)))
        for k in range(problems - 1, -1, -1):
            total -= self.outcome[k].history_length
            if self.outcome[k].history_length:
                memcpy(&entry[total, 0], self.history + 4 * k * self.history_room, 32 * self.outcome[k].history_length)
        return entries

    cdef void keep_terms(self, Py_ssize_t problem, const Py_ssize_t* rows, const double* weights, Py_ssize_t count,
                         double scale) noexcept nogil:
        cdef Sides sides = sides_of(problem, self.classes) if self.classes > 2 else Sides(problem, problem + 1)
        cdef Py_ssize_t k
        for k in range(count):
            self.coefficient[sides.negative - 1 if weights[k] > 0 else sides.positive, self.column_of[rows[k]]] = (
                weights[k] / scale)

    cdef void keep_report(self, Py_ssize_t problem, Outcome outcome, const double* history,
                          Py_ssize_t length) noexcept nogil:
        """A history that has no room is thinned evenly, back from its last entry."""
        cdef Py_ssize_t k, every = max(pieces(length, self.history_room), 1), kept = pieces(length, every)
        self.outcome[problem] = outcome
        self.outcome[problem].history_length = kept
        for k in range(kept):
            memcpy(self.history + 4 * (problem * self.history_room + k),
                   history + 4 * (length - 1 - (kept - 1 - k) * every), 32)
