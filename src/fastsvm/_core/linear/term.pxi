"""The rows of a linear problem, as its solvers see them.

    primal   |w|^2 / 2 + sum of the rows' losses
    dual     gain - softening - |pull|^2 / 2,   where pull = X' (the dual variables)

w ends with the constant feature's weight. A free intercept leaves that out of the norm, and in
return needs the last entry of pull to be zero.

It takes Design from design.pxi, and NormalEquations from normal_equations.pxi.
"""


cdef struct Totals:
    double loss, gain, softening
    Py_ssize_t support


cdef struct Derivatives:
    double slope, curvature


cdef inline object doubles(const double* values, Py_ssize_t count):
    """A view, for Python code that does not keep it."""
    return np.asarray(<double[:count]><double*>values) if count else np.zeros(0)


cdef inline object indices(const Py_ssize_t* values, Py_ssize_t count):
    return np.asarray(<Py_ssize_t[:count]><Py_ssize_t*>values) if count else np.zeros(0, np.intp)


cdef double gentle_stiffness_of(Design design, const Py_ssize_t* rows, const double* costs, Py_ssize_t count,
                                bint has_free_bias) noexcept nogil:
    """One over the mean of cost |x|^2, in a sample of the rows. The constant counts only if its weight is in the
    norm."""
    cdef double constant = 0 if has_free_bias else design.X.constant
    cdef Py_ssize_t sampled = min(count, 32)
    cdef double total = 0
    cdef Py_ssize_t k, at
    cdef RowView view
    for k in range(sampled):
        at = k * count // sampled
        view = view_row(&design.X, rows[at])
        total += costs[at] * (design.X.ops.row_squares(view.values, view.length) + constant ** 2)
    return sampled / total if total else 0


cdef class LossTerm:
    """The sum of the rows' losses, with its dual point. Nothing that crosses this seam is as long as the data.

    A subclass in Cython overrides the native methods. One in Python has methods of the names that they call here.
    """

    cdef readonly Py_ssize_t size  # of w
    cdef readonly bint has_free_bias, has_kinks
    cdef NormalEquations equations
    cdef double[::1] pull

    def __init__(self, Py_ssize_t size, bint has_free_bias, bint has_kinks, NormalEquations equations):
        self.size = size
        self.has_free_bias = has_free_bias
        self.has_kinks = has_kinks
        self.equations = equations
        self.pull = np.zeros(size)

    @property
    def steepness(self):
        """The mean of cost |x|^2, in a sample of the rows."""
        cdef double gentle = self.gentle_stiffness()
        return 1 / gentle if gentle else INFINITY

    cdef double inner(self, const double* a, const double* b) noexcept nogil:
        return self.equations.ops.row_dot(a, b, self.size)

    cdef double penalised(self, const double* a, const double* b) noexcept nogil:
        """The dot product over the weights that are in the norm."""
        return self.equations.ops.row_dot(a, b, self.size - self.has_free_bias)

    cdef int set_point(self, const double* w) except -1 nogil:
        """Compute the residuals from scratch."""
        with gil:
            self.place(doubles(w, self.size))
        return 0

    cdef int set_anchor(self, double stiffness) except -1 nogil:
        """Round the kinks off afresh, about the current dual point."""
        with gil:
            self.anchor(stiffness)
        return 0

    cdef int follow(self, Totals* totals) except -1 nogil:
        """Move the dual point to the rounded loss's gradient."""
        with gil:
            return self.take_totals(self.evaluate(), totals)

    cdef int prove(self, Totals* totals) except -1 nogil:
        """Find the totals and the pull from scratch, at an exactly feasible dual point."""
        with gil:
            return self.take_totals(self.certify(), totals)

    cdef int set_direction(self, const double* direction) except -1 nogil:
        """Prepare a line search over steps in [0, 1]."""
        with gil:
            self.aim(doubles(direction, self.size))
        return 0

    cdef int differentiate(self, double step, Derivatives* found) except -1 nogil:
        """Find the rounded loss's derivatives along the direction, at that step."""
        with gil:
            found.slope, found.curvature = self.slope(step)
        return 0

    cdef int advance(self, double step) except -1 nogil:
        with gil:
            self.move(step)
        return 0

    cdef int find_hessian(self, double* H) except -1 nogil:
        """The rounded loss's Hessian. Only the upper triangle counts."""
        with gil:
            doubles(H, self.size * self.size)[:] = self.hessian().ravel()
        return 0

    cdef int find_diagonal(self, double* diagonal) except -1 nogil:
        with gil:
            doubles(diagonal, self.size)[:] = self.hessian_diagonal()
        return 0

    cdef int find_image(self, const double* v, double* image) except -1 nogil:
        """The Hessian times v."""
        with gil:
            doubles(image, self.size)[:] = self.hessian_times(doubles(v, self.size))
        return 0

    cdef double gentle_stiffness(self) noexcept nogil:
        """A stiffness at which a row's curvature is about the norm's, or 0 if the term cannot `forget`."""
        return 0

    cdef double least_margin(self) noexcept nogil:
        """A classifier's least margin at the current point, where 1 has no loss. It is 0 if the term cannot tell."""
        return 0

    cdef void forget(self) noexcept nogil:
        """Put the dual point back at zero."""

    cdef double descend(self, double* w, double goal, double most_passes) except -1 nogil:
        """Dual coordinate descent, in place, until the gap seems to be `goal`. Returns the passes made."""
        with gil:
            raise NotImplementedError

    cdef int pivot(self, double* w, double nanoseconds) except -1 nogil:
        """Move the dual point, and any free intercept, by an active-set method. There must be no tube."""
        with gil:
            raise NotImplementedError

    cdef int take_totals(self, found, Totals* totals) except -1:
        np.asarray(self.pull)[:], totals.loss, totals.gain, totals.softening, totals.support = found
        return 0
