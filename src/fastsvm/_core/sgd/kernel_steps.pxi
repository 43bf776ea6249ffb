"""Stochastic gradient descent on a kernel expansion. steps.pxi has the rule.

It takes Stepper and the functions of a step from steps.pxi, and LossValue from losses.pxi.
"""


@cython.final
cdef class BlockMean:
    """The running mean of the steps' models, through one block. Step t has a weight that grows as t^3, so the first
    wild ones fade (Shamir and Zhang 2013, "Stochastic gradient descent for non-smooth optimization").

    The new mean's alphas are `of_mean` times the old mean's, `of_alphas` times the old model's, and `additions`.
    """

    cdef readonly double of_mean, of_alphas
    cdef readonly double[:, ::1] additions  # by column and row of the block
    cdef double[::1] intercepts  # the mean's, changed in place

    def __init__(self, double[::1] intercepts, Py_ssize_t rows):
        self.of_mean = 1
        self.additions = np.zeros((intercepts.shape[0], rows))
        self.intercepts = intercepts

    cdef void take_in(self, double t, double of_alphas, double scale, double[:, ::1] added, Py_ssize_t done,
                      const double[::1] intercepts) noexcept nogil:
        cdef double share = 4 / (t + 3)
        cdef Py_ssize_t c, r
        self.of_mean *= 1 - share
        self.of_alphas += share * (of_alphas - self.of_alphas)
        for c in range(added.shape[0]):
            self.intercepts[c] += share * (intercepts[c] - self.intercepts[c])
            for r in range(done):
                self.additions[c, r] += share * (scale * added[c, r] - self.additions[c, r])


@cython.final
cdef class KernelStepper(Stepper):
    """On f = sum of alpha K(x_n, .), a step decays every alpha and adds to the batch's own
    (Kivinen, Smola and Williamson 2004, "Online learning with kernels")."""

    def run(self, const Py_ssize_t[::1] rows, double[:, ::1] values, const floating[:, :] gram, BlockMean mean):
        """Step through a block. `values` has f at its rows, by column, and `gram` their kernel matrix.

        Returns the factor on the old alphas, and the rows' additions. One batch needs no `gram`.
        """
        additions = np.zeros((self.width, rows.shape[0]))
        cdef double[:, ::1] added = additions
        cdef Py_ssize_t count = rows.shape[0]
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t stop, c, r, k
        cdef double scale = 1  # f is this times `values`, and the additions are this times `added`
        cdef double folded = 1  # the decay that has been moved out of `scale`
        cdef double rate
        with nogil:
            while first < count:
                stop = min(first + self.rule.batch_size, count)
                rate = rate_at(&self.rule, self.t)
                for c in range(self.width):
                    self.judge(&rows[first], stop - first, c, rate, scale, &values[c, first], &added[c, first])
                scale *= max(0.0, 1 - rate * self.rule.l2)
                if scale < 1e-9:
                    fold(scale, values, added, first)
                    folded *= scale
                    scale = 1
                for c in range(self.width):
                    for r in range(first, stop):
                        if added[c, r] != 0:
                            added[c, r] /= scale
                            for k in range(stop, count):
                                values[c, k] += added[c, r] * gram[r, k]
                mean.take_in(self.t, folded * scale, scale, added, stop, self.intercepts)
                first = stop
                self.t += 1
        return folded * scale, additions * scale

    cdef inline void judge(self, const Py_ssize_t* rows, Py_ssize_t count, Py_ssize_t column, double rate, double scale,
                           const double* values, double* added) noexcept nogil:
        """For one batch and column: add up the losses, find the rows' additions, and move the intercept."""
        cdef double total = 0
        cdef double f
        cdef LossValue found
        cdef Py_ssize_t r
        for r in range(count):
            self.peak = max(self.peak, fabs(scale * values[r]))
            f = scale * values[r] + self.intercepts[column]
            found = push(&self.rule, &self.targets, rows[r], column, f, rate, 0)
            self.objectives[column] += found.value
            added[r] = found.slope / count
            total += added[r]
        self.intercepts[column] += intercept_step(&self.rule, rate, total)


cdef void fold(double scale, double[:, ::1] values, double[:, ::1] added, Py_ssize_t done) noexcept nogil:
    cdef Py_ssize_t c, k
    for c in range(values.shape[0]):
        for k in range(values.shape[1]):
            values[c, k] *= scale
        for k in range(done):
            added[c, k] *= scale
