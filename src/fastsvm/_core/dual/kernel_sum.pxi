"""A weighted sum of kernel rows, and a bound on its rounding.

With unit roundoff u and error coefficients e, a term is off by at most |w| (e(x) + e(z)) u. Where a source
`is_local`, that is also multiplied by K(x, z), which lies in [0, 1]. The positive and the negative
terms are then summed apart, and their difference, the *reach*, is the sum of |w| K for nothing.
For any c, the error is at most u (reach (c + e(z)) + sum of |w| max(0, e(x) - c)).
"""

cdef double REACH_ROUNDING = 1.125, FLUSHED = 2.0 ** -59  # the reach is itself rounded, and tiny values are dropped


cdef struct Sums:
    const double* values  # (targets,)
    const double* errors  # (targets,): a bound on each value's rounding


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

    cdef int evaluate(self, Source source, bint precise, Span targets, const double* error_coefficients,
                      Sums* out) except -1 nogil:
        """`error_coefficients` are the targets', by row."""
        cdef double* values = <double*>self.sums.reserve(2 * targets.count * sizeof(double))
        cdef double* errors = values + targets.count
        cdef double unit = unit_roundoff(source.ops(precise)), mass = 0, error_mass = 0, excess = 0, usual, plain, e
        cdef Py_ssize_t k
        for k in range(self.count):
            mass += fabs(self.weights[k])
            error_mass += fabs(self.weights[k]) * source.error_coefficients[self.rows[k]]
        out[0] = Sums(values, errors)
        if precise or not source.is_local or self.count < FEWEST_TO_SPLIT:
            source.apply(precise, Span(self.rows, self.count, False), self.weights, targets, values)
            for k in range(targets.count):
                errors[k] = unit * (mass * error_coefficients[targets.at[k]] + error_mass)
            return 0
        usual = error_mass / mass
        for k in range(self.count):
            excess += fabs(self.weights[k]) * max(0.0, source.error_coefficients[self.rows[k]] - usual)
        self.apply_by_sign(source, targets, values, errors)
        for k in range(targets.count):
            e = error_coefficients[targets.at[k]]
            plain = mass * e + error_mass
            errors[k] = unit * min(plain, REACH_ROUNDING * errors[k] * (usual + e) + excess) + FLUSHED * mass
        return 0

    cdef int apply_by_sign(self, Source source, Span targets, double* values, double* reaches) except -1 nogil:
        """This uses the terms up."""
        cdef double* weights = <double*>self.negatives.reserve(self.count * (sizeof(double) + sizeof(Py_ssize_t)))
        cdef Py_ssize_t* rows = <Py_ssize_t*>(weights + self.count)
        cdef Py_ssize_t k, above = 0, below = 0
        for k in range(self.count):
            self.rows[above] = rows[below] = self.rows[k]
            self.weights[above] = weights[below] = self.weights[k]
            above += weights[below] > 0
            below = k + 1 - above
        source.apply(False, Span(self.rows, above, False), self.weights, targets, values)
        source.apply(False, Span(rows, below, False), weights, targets, reaches)
        for k in range(targets.count):
            values[k], reaches[k] = values[k] + reaches[k], values[k] - reaches[k]
        self.count = 0
        return 0
