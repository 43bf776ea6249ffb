"""The rows of a linear problem: their residuals, dual variables and sums. hinge_loss.pxi has the losses.

A kink is rounded off by the augmented Lagrangian: u = settle(stiffness * r + anchor). The *band*
is the rows whose u is strictly between its kinks. Only they have curvature. This class holds the
rows for the linear solvers, which see nothing as long as the data.
"""


@cython.final
cdef class Hinges:
    cdef object design  # a Design, or any object with its products
    cdef Team team
    cdef HingeLoss shape
    cdef readonly double stiffness  # the augmented Lagrangian's penalty parameter
    cdef const Py_ssize_t[::1] rows  # of the design. Every array here but `pull` has one entry for each.
    cdef const double[::1] signs, targets, costs
    cdef double[::1] residuals, duals, anchors  # r; u; u at the last outer step
    cdef unsigned char[::1] in_band
    cdef object pull  # (features + 1,): X' times the dual variables
    cdef Py_ssize_t[::1] pulling  # scratch: the rows that are to be added to `pull`,
    cdef double[::1] pulls  # and their factors
    cdef double[::1] changes  # in sign * f, along the line search's direction
    cdef Py_ssize_t[::1] bent  # its first `bent_count` list the rows that pass a kink on the way
    cdef Py_ssize_t bent_count
    cdef double straight_slope, straight_curvature  # the other rows' share of the derivatives

    def __init__(self, design, rows, signs, targets, costs, double epsilon, bint is_two_sided,
                 bint is_squared, Team team):
        cdef double highest = INFINITY if is_squared else 1
        self.design, self.team = design, team
        self.rows, self.signs, self.targets, self.costs = rows, signs, targets, costs
        self.shape = HingeLoss(-highest if is_two_sided else 0, highest, epsilon, 0.5 if is_squared else 0)
        self.residuals, self.stiffness = np.array(targets), 2
        self.anchors, self.duals, self.pulls = np.zeros((3, len(rows)))
        (self.bent, self.pulling), self.in_band = np.empty((2, len(rows)), np.intp), np.zeros(len(rows), np.uint8)
        self.pull = np.zeros(design.features + 1)

    @property
    def dual(self):
        """u for each row. After writing to it, call `certify`."""
        return np.asarray(self.duals)

    @property
    def band(self):
        return np.asarray(self.in_band).view(bool)

    def place(self, w):
        """Compute the residuals from scratch."""
        cdef Py_ssize_t k
        self.residuals = self.multiply(w)
        with nogil:
            for k in range(self.rows.shape[0]):
                self.residuals[k] = self.targets[k] - self.signs[k] * self.residuals[k]

    def anchor(self, double stiffness):
        """The augmented Lagrangian's outer step. Not for the squared losses, which have no kink."""
        self.anchors[:] = self.duals
        self.stiffness = stiffness

    def evaluate(self):
        """Bring the dual variables and the band up to date with the residuals, and return the totals."""
        cdef HingeLoss shape = self.shape
        cdef double u, v, dead = self.stiffness * shape.epsilon
        cdef Py_ssize_t k, count = 0
        with nogil:
            for k in range(self.rows.shape[0]):
                v = self.stiffness * self.residuals[k] + self.anchors[k]
                u = settle(&shape, v, dead)
                self.in_band[k] = (shape.lowest < u) & (u < shape.highest) & (fabs(v) >= dead)
                self.pulling[count] = self.rows[k]
                self.pulls[count] = self.signs[k] * self.costs[k] * (u - self.duals[k])
                count += u != self.duals[k]
                self.duals[k] = u
        self.pull = self.pull + self.gathered(count)
        return self.totals()

    def certify(self):
        """The totals, with X' times the dual variables computed from scratch."""
        cdef Py_ssize_t k, count = 0
        with nogil:
            for k in range(self.rows.shape[0]):
                self.pulling[count], self.pulls[count] = self.rows[k], self.signs[k] * self.costs[k] * self.duals[k]
                count += self.duals[k] != 0
        self.pull = self.gathered(count)
        return self.totals()

    cdef dict totals(self):
        """The loss is the primal's. The dual has gain - softening - |pull|^2 / 2."""
        cdef HingeLoss shape = self.shape
        cdef double u, loss = 0, gain = 0, squares = 0
        cdef Py_ssize_t k, support = 0
        with nogil:
            for k in range(self.rows.shape[0]):
                u = self.duals[k]
                loss += self.costs[k] * loss_at(&shape, self.residuals[k])
                gain += self.costs[k] * (u * self.targets[k] - shape.epsilon * fabs(u))
                squares += self.costs[k] * u * u
                support += u != 0
        return dict(pull=self.pull, loss=loss, gain=gain, softening=shape.softness * squares / 2,
                    support=support)

    def aim(self, direction):
        """Prepare a line search over steps in [0, 1]. Rows that pass no kink are summed once."""
        cdef HingeLoss shape = self.shape
        cdef double start, stop, first, force, slope = 0, curvature = 0, dead = self.stiffness * shape.epsilon
        cdef Py_ssize_t k, bent = 0
        cdef bint is_bent
        self.changes = self.multiply(direction)
        with nogil:
            for k in range(self.rows.shape[0]):
                self.changes[k] *= self.signs[k]
                start = self.stiffness * self.residuals[k] + self.anchors[k]
                stop = start - self.stiffness * self.changes[k]
                is_bent = self.piece(start) != self.piece(stop)
                self.bent[bent] = k
                bent += is_bent
                first, force = settle(&shape, start, dead), (1 - is_bent) * self.costs[k] * self.changes[k]
                slope -= force * first
                curvature += force * (first - settle(&shape, stop, dead))
        self.bent_count, self.straight_slope, self.straight_curvature = bent, slope, curvature

    def slope(self, double step):
        """The first and second derivative of the rounded loss along the line."""
        cdef double slope = self.straight_slope + step * self.straight_curvature, curvature = self.straight_curvature
        cdef double u, v, z, dead = self.stiffness * self.shape.epsilon
        cdef Py_ssize_t at, k
        with nogil:
            for at in range(self.bent_count):
                k = self.bent[at]
                z = self.changes[k]
                v = self.stiffness * (self.residuals[k] - step * z) + self.anchors[k]
                u = settle(&self.shape, v, dead)
                slope -= self.costs[k] * u * z
                curvature += (((self.shape.lowest < u) & (u < self.shape.highest) & (fabs(v) >= dead))
                              * self.stiffness * self.costs[k] * z * z)
        return slope, curvature

    def move(self, double step):
        cdef Py_ssize_t k
        with nogil:
            for k in range(self.rows.shape[0]):
                self.residuals[k] -= step * self.changes[k]

    cdef double[::1] multiply(self, w):
        constant = self.design.constant * w[self.design.features:]
        return self.design.times(self.rows, w[:, None], constant, self.team).reshape(-1)

    cdef object gathered(self, Py_ssize_t count):
        """X' times the first `pulls`."""
        pulls = np.asarray(self.pulls)[:count, None]
        return self.design.transposed_times(self.pulling[:count], pulls, self.team).reshape(-1)

    cdef int piece(self, double v) noexcept nogil:
        """How many of the kinks of `settle` lie below v."""
        cdef double dead = self.stiffness * self.shape.epsilon
        cdef int inner = (v > dead) + (v > -dead) if dead else 0
        return inner + (v > self.shape.lowest - dead) + (v > self.shape.highest + dead)
