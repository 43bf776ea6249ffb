"""A weighted sum of kernel rows, with the bound on its rounding that kernel/bound.pxd states.

Needs Variable from problem.pxi, and FEWEST_TO_SPLIT from thresholds.pxi.
"""


cdef struct Sums:  # joining the parts, and bounding their rounding, are left to the pass that uses them
    double* values  # (targets,): of all the terms, or of the positive ones
    double* negatives  # (targets,), or NULL
    ErrorBound bound


cdef inline double sum_at(const Sums* sums, Py_ssize_t target) noexcept nogil:
    if sums.negatives == NULL:
        return sums.values[target]
    return sums.values[target] + sums.negatives[target]


cdef inline double error_at(const Sums* sums, Py_ssize_t target, double coefficient) noexcept nogil:
    """A bound on the error of `sum_at`, for a target with this error coefficient."""
    cdef double plain = plain_error(&sums.bound, coefficient)
    if sums.negatives == NULL:
        return plain
    cdef double reach = sums.values[target] - sums.negatives[target]
    return min(plain + FLUSHED_VALUE * sums.bound.mass, local_error(&sums.bound, coefficient, reach))


@cython.final
@cython.internal
cdef class KernelSum:
    """The terms of a sum: some rows, each with a weight that is not zero."""

    cdef Py_ssize_t* rows  # (count,)
    cdef double* weights  # (count,)
    cdef Py_ssize_t count
    cdef Buffer storage  # of `rows` and `weights`
    cdef Buffer negatives  # the negative terms, while they are summed apart
    cdef Buffer sums  # what `evaluate` gives

    def __cinit__(self):
        self.storage = Buffer()
        self.negatives = Buffer()
        self.sums = Buffer()

    cdef int clear(self, Py_ssize_t room) except -1 nogil:
        """Drop the terms, and make room for so many."""
        self.weights = <double*>self.storage.reserve(room * (sizeof(double) + sizeof(Py_ssize_t)))
        self.rows = <Py_ssize_t*>(self.weights + room)
        self.count = 0
        return 0

    cdef void add(self, Py_ssize_t row, double weight) noexcept nogil:
        """Add a term. A row that comes twice running is merged."""
        if self.count > 0 and self.rows[self.count - 1] == row:
            self.count -= 1
            weight += self.weights[self.count]
        self.rows[self.count] = row
        self.weights[self.count] = weight
        self.count += weight != 0  # without a branch, which could not be predicted

    cdef int take(self, const Variable* variables, Py_ssize_t count) except -1 nogil:
        """Make these variables the terms. A row's two variables are added up."""
        cdef const Variable* v
        self.clear(count)
        for v in variables[:count]:
            self.add(v.row, v.value)
        return 0

    cdef tuple as_arrays(self):
        """Copies of the rows and the weights."""
        rows = np.empty(self.count, np.intp)
        weights = np.empty(self.count)
        cdef Py_ssize_t[::1] row = rows
        cdef double[::1] weight = weights
        cdef Py_ssize_t k
        for k in range(self.count):
            row[k] = self.rows[k]
            weight[k] = self.weights[k]
        return rows, weights

    cdef int evaluate(self, Source source, bint precise, Span targets, Sums* out) except -1 nogil:
        """The sum at each target. It may use the terms up, and `out` lasts until the next call."""
        cdef double* values = <double*>self.sums.reserve(2 * targets.count * sizeof(double))
        cdef Py_ssize_t k
        out.values = values
        out.negatives = NULL
        out.bound = self.plain_bound(source, precise)
        if precise or not source.is_local or self.count < FEWEST_TO_SPLIT:
            return source.apply(precise, Span(self.rows, self.count, False), self.weights, targets, values)
        for k in range(self.count):
            out.bound.excess += self.excess_of(k, source, out.bound.usual)
        out.negatives = values + targets.count
        return self.apply_by_sign(source, targets, out)

    cdef ErrorBound plain_bound(self, Source source, bint precise) noexcept nogil:
        """The terms' bound, but for its excess."""
        cdef double mass = 0
        cdef double error_mass = 0
        cdef Py_ssize_t k
        for k in range(self.count):
            mass += fabs(self.weights[k])
            error_mass += fabs(self.weights[k]) * source.error_coefficients[self.rows[k]]
        return ErrorBound(unit_roundoff(source.ops(precise)), mass, error_mass / mass if mass else 0, 0)

    cdef inline double excess_of(self, Py_ssize_t term, Source source, double usual) noexcept nogil:
        return fabs(self.weights[term]) * max(0.0, source.error_coefficients[self.rows[term]] - usual)

    cdef int apply_by_sign(self, Source source, Span targets, const Sums* out) except -1 nogil:
        """Sum the positive and the negative terms apart, in float32. This uses the terms up."""
        cdef double* weights = <double*>self.negatives.reserve(self.count * (sizeof(double) + sizeof(Py_ssize_t)))
        cdef Py_ssize_t* rows = <Py_ssize_t*>(weights + self.count)
        cdef Py_ssize_t positives = 0
        cdef Py_ssize_t negatives = 0
        cdef Py_ssize_t k
        source.expect(False, Span(self.rows, self.count, False), targets)
        for k in range(self.count):  # a term goes to both lists, and one keeps it: its sign could not be predicted
            self.rows[positives] = rows[negatives] = self.rows[k]
            self.weights[positives] = weights[negatives] = self.weights[k]
            positives += weights[negatives] > 0
            negatives = k + 1 - positives
        source.apply(False, Span(self.rows, positives, False), self.weights, targets, out.values)
        source.apply(False, Span(rows, negatives, False), weights, targets, out.negatives)
        self.count = 0
        return 0
