"""A weighted sum of kernel rows, and a bound on its rounding.

With unit roundoff u and error coefficients e, a term is off by at most |w| (e(x) + e(z)) u. Where a source
`is_local`, that is also multiplied by K(x, z), which lies in [0, 1]. The positive and the negative
terms are then summed apart, and their difference, the *reach*, is the sum of |w| K for nothing.
For any c, the error is at most u (reach (c + e(z)) + sum of |w| max(0, e(x) - c)).
"""

cdef double REACH_ROUNDING = 1.125, FLUSHED = 2.0 ** -59  # the reach is itself rounded, and tiny values are dropped


cdef struct Sums:  # joining the parts, and bounding their rounding, are left to the pass that uses them
    double* values  # (targets,): of all the terms, or of the positive ones
    double* negatives  # (targets,), or NULL
    double* excesses  # (targets,), or NULL: `excess`, with each term multiplied by K
    double unit, mass, usual, excess  # u, the sum of |w|, c, and the sum of |w| max(0, e(x) - c)


cdef inline double sum_at(const Sums* sums, Py_ssize_t target) noexcept nogil:
    return sums.values[target] + sums.negatives[target] if sums.negatives else sums.values[target]


cdef inline double error_at(const Sums* sums, Py_ssize_t target, double coefficient) noexcept nogil:
    cdef double plain = sums.mass * (sums.usual + coefficient), reach, excess
    if sums.negatives == NULL:
        return sums.unit * plain
    reach = REACH_ROUNDING * (sums.values[target] - sums.negatives[target])
    excess = min(sums.excess, REACH_ROUNDING * sums.excesses[target]) if sums.excesses else sums.excess
    return sums.unit * min(plain, reach * (sums.usual + coefficient) + excess) + FLUSHED * sums.mass


@cython.final
@cython.internal
cdef class KernelSum:
    cdef Py_ssize_t* rows  # (count,)
    cdef double* weights  # (count,)
    cdef Py_ssize_t count
    cdef Buffer storage, negatives, sums

    def __cinit__(self):
        self.storage, self.negatives, self.sums = Buffer(), Buffer(), Buffer()

    cdef int clear(self, Py_ssize_t room) except -1 nogil:
        self.weights = <double*>self.storage.reserve(room * (sizeof(double) + sizeof(Py_ssize_t)))
        self.rows, self.count = <Py_ssize_t*>(self.weights + room), 0
        return 0

    cdef void add(self, Py_ssize_t row, double weight) noexcept nogil:
        """A row that comes twice running is merged."""
        if self.count > 0 and self.rows[self.count - 1] == row:
            self.count -= 1
            weight += self.weights[self.count]
        self.rows[self.count], self.weights[self.count] = row, weight
        self.count += weight != 0

    cdef int take(self, const Variable* variables, Py_ssize_t count) except -1 nogil:
        """The rows that have a weight. A row's two variables are added up."""
        cdef const Variable* v
        self.clear(count)
        for v in variables[:count]:
            self.add(v.row, v.value)
        return 0

    cdef tuple as_arrays(self):
        cdef Py_ssize_t[::1] row = (rows := np.empty(self.count, np.intp))
        cdef double[::1] weight = (weights := np.empty(self.count))
        cdef Py_ssize_t k
        for k in range(self.count):
            row[k], weight[k] = self.rows[k], self.weights[k]
        return rows, weights

    cdef int evaluate(self, Source source, bint precise, Span targets, Sums* out) except -1 nogil:
        cdef double* values = <double*>self.sums.reserve(3 * targets.count * sizeof(double))
        cdef double mass = 0, error_mass = 0
        cdef Py_ssize_t k
        for k in range(self.count):
            mass += fabs(self.weights[k])
            error_mass += fabs(self.weights[k]) * source.error_coefficients[self.rows[k]]
        out[0] = Sums(values, NULL, NULL, unit_roundoff(source.ops(precise)), mass, error_mass / mass if mass else 0, 0)
        if precise or not source.is_local or self.count < FEWEST_TO_SPLIT:
            return source.apply(precise, Span(self.rows, self.count, False), self.weights, targets, values)
        for k in range(self.count):
            out.excess += fabs(self.weights[k]) * max(0.0, source.error_coefficients[self.rows[k]] - out.usual)
        out.negatives = values + targets.count
        return self.apply_by_sign(source, targets, out)

    cdef int weigh_excess(self, Source source, Span targets, Sums* out) except -1 nogil:
        """For the terms that `out` was evaluated from, which this uses up."""
        cdef const double* coefficients = &source.error_coefficients[0]
        cdef Py_ssize_t k, count = self.count
        self.count = 0
        for k in range(count):
            self.add(self.rows[k], fabs(self.weights[k]) * max(0.0, coefficients[self.rows[k]] - out.usual))
        out.excesses = out.values + 2 * targets.count
        return source.apply(False, Span(self.rows, self.count, False), self.weights, targets, out.excesses)

    cdef int apply_by_sign(self, Source source, Span targets, const Sums* out) except -1 nogil:
        """This uses the terms up."""
        cdef double* weights = <double*>self.negatives.reserve(self.count * (sizeof(double) + sizeof(Py_ssize_t)))
        cdef Py_ssize_t* rows = <Py_ssize_t*>(weights + self.count)
        cdef Py_ssize_t k, above = 0, below = 0
        source.expect(False, Span(self.rows, self.count, False), targets)
        for k in range(self.count):
            self.rows[above] = rows[below] = self.rows[k]
            self.weights[above] = weights[below] = self.weights[k]
            above += weights[below] > 0
            below = k + 1 - above
        source.apply(False, Span(self.rows, above, False), self.weights, targets, out.values)
        source.apply(False, Span(rows, below, False), weights, targets, out.negatives)
        self.count = 0
        return 0
