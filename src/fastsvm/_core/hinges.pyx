"""The rows of a linear problem: their residuals, dual variables and sums. hinges.pxd has the losses.

A kink is rounded off by the augmented Lagrangian: u = settle(stiffness * r + anchor). The *band*
is the rows whose u is strictly between its kinks. Only they have curvature. This class is the
shard of the linear solvers, which see nothing as long as the data.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY

from fastsvm._core.design cimport Layout, add, dot, line_of


cdef struct Product:
    Layout X
    const Py_ssize_t* rows
    const double* signs
    const double* w
    double* out


cdef void multiply_row(void* context, Py_ssize_t k, Py_ssize_t _member) noexcept nogil:
    cdef Product* job = <Product*>context
    job.out[k] = job.signs[k] * dot(&job.X, line_of(&job.X, job.rows[k]), job.w)


@cython.final
cdef class Hinges:
    def __init__(self, Design design, rows, signs, targets, costs, double epsilon, bint is_two_sided,
                 bint is_squared, Team team):
        cdef double highest = INFINITY if is_squared else 1
        self.design, self.team = design, team
        self.rows, self.signs, self.targets, self.costs = rows, signs, targets, costs
        self.shape = Shape(-highest if is_two_sided else 0, highest, epsilon, 0.5 if is_squared else 0)
        self.residuals, self.stiffness = np.array(targets), 2
        self.anchors, self.duals, self.changes = np.zeros((3, len(rows)))
        self.bent, self.in_band = np.empty(len(rows), np.intp), np.zeros(len(rows), np.uint8)
        self.pull = np.zeros(design.features + 1)

    @property
    def dual(self):
        """u for each row. After writing to it, call `certify`."""
        return np.asarray(self.duals)

    @property
    def band(self):
        return np.asarray(self.in_band).view(bool)

    def place(self, const double[::1] w):
        """Compute the residuals from scratch."""
        cdef Py_ssize_t k
        with nogil:
            self.multiply(&w[0], &self.residuals[0])
            for k in range(self.rows.shape[0]):
                self.residuals[k] = self.targets[k] - self.residuals[k]

    def anchor(self, double stiffness):
        """The augmented Lagrangian's outer step. Not for the squared losses, which have no kink."""
        self.anchors[:] = self.duals
        self.stiffness = stiffness

    def evaluate(self):
        """Bring the dual variables and the band up to date with the residuals, and return the totals."""
        cdef const Layout* X = &self.design.layout
        cdef Shape shape = self.shape
        cdef double u, v, dead = self.stiffness * shape.epsilon
        cdef Py_ssize_t k
        with nogil:
            for k in range(self.rows.shape[0]):
                v = self.stiffness * self.residuals[k] + self.anchors[k]
                u = settle(&shape, v, dead)
                self.in_band[k] = (shape.lowest < u) & (u < shape.highest) & (fabs(v) >= dead)
                if u != self.duals[k]:
                    add(X, line_of(X, self.rows[k]), self.signs[k] * self.costs[k] * (u - self.duals[k]), &self.pull[0])
                    self.duals[k] = u
        return self.totals()

    def certify(self):
        """The totals, with X' times the dual variables computed from scratch."""
        cdef const Layout* X = &self.design.layout
        cdef Py_ssize_t k
        with nogil:
            self.pull[:] = 0
            for k in range(self.rows.shape[0]):
                if self.duals[k] != 0:
                    add(X, line_of(X, self.rows[k]), self.signs[k] * self.costs[k] * self.duals[k], &self.pull[0])
        return self.totals()

    cdef dict totals(self):
        """The loss is the primal's. The dual has gain - softening - |pull|^2 / 2."""
        cdef Shape shape = self.shape
        cdef double u, loss = 0, gain = 0, squares = 0
        cdef Py_ssize_t k, support = 0
        with nogil:
            for k in range(self.rows.shape[0]):
                u = self.duals[k]
                loss += self.costs[k] * loss_at(&shape, self.residuals[k])
                gain += self.costs[k] * (u * self.targets[k] - shape.epsilon * fabs(u))
                squares += self.costs[k] * u * u
                support += u != 0
        return dict(pull=np.array(self.pull), loss=loss, gain=gain, softening=shape.softness * squares / 2,
                    support=support)

    def aim(self, const double[::1] direction):
        """Prepare a line search over steps in [0, 1]. Rows that pass no kink are summed once."""
        cdef Shape shape = self.shape
        cdef double start, stop, first, force, slope = 0, curvature = 0, dead = self.stiffness * shape.epsilon
        cdef Py_ssize_t k, bent = 0
        cdef bint is_bent
        with nogil:
            self.multiply(&direction[0], &self.changes[0])
            for k in range(self.rows.shape[0]):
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

    cdef int multiply(self, const double* w, double* out) except -1 nogil:
        cdef Product job = Product(self.design.layout, &self.rows[0], &self.signs[0], w, out)
        return self.team.run(multiply_row, &job, self.rows.shape[0], 4 + self.design.mean_length / 2)

    cdef int piece(self, double v) noexcept nogil:
        """How many of the kinks of `settle` lie below v."""
        cdef double dead = self.stiffness * self.shape.epsilon
        cdef int inner = (v > dead) + (v > -dead) if dead else 0
        return inner + (v > self.shape.lowest - dead) + (v > self.shape.highest + dead)
