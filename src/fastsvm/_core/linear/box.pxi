"""The dual as a quadratic program in b = sign * cost * u, for the active-set method.

Few rows in many dimensions are separable. With a large C, Newton's method then passes only a few kinks in each step,
and coordinate descent crawls, while this needs about one pivot for each support vector.

It takes Totals from term.pxi, HingeLoss from hinge_loss.pxi, and Hinges from hinges.pxi.
"""

cdef double EXACT = 1e-10  # of the largest target: a violation that no sensible C makes visible in the gap


@cython.final
@cython.internal
cdef class BoxDual:
    cdef Hinges term
    cdef Pivoting pivoting
    cdef Buffer vectors, gram  # `gram` has the rows of X X' that have been needed
    cdef double** rows  # (count,): each in `gram`, or NULL
    cdef double* spread  # (size,): zeros, but for a moment a row of X
    cdef Py_ssize_t filled

    def __init__(self, Hinges term):
        self.term = term
        self.vectors = Buffer()
        self.gram = Buffer()
        self.pivoting = Pivoting(term.equations.isa, term.equations.team)
        self.gram.reserve(term.count ** 2 * sizeof(double))

    cdef int solve(self, double* w, double nanoseconds) except -1:
        cdef Hinges term = self.term
        cdef Py_ssize_t k
        cdef double largest = 0
        cdef double u
        cdef Quadratic q
        with nogil:
            self.pose(w, &q)
            for k in range(term.count):
                largest = max(largest, fabs(term.targets[k]))
            self.pivoting.run(q, EXACT * largest, Effort(nanoseconds, PY_SSIZE_T_MAX, term.count + 1))
            for k in range(term.count):
                u = q.values[k] / (term.signs[k] * term.costs[k])
                term.duals[k] = min(max(u, term.shape.lowest), term.shape.highest)
        if term.has_free_bias:
            w[term.size - 1] = self.pivoting.biases[0] / term.products.constant
        return 0

    cdef int pose(self, double* w, Quadratic* q) except -1 nogil:
        """Pose the program at the last proven point, which is feasible. w becomes its weights, without any free
        intercept."""
        cdef Py_ssize_t count = self.term.count
        cdef Py_ssize_t size = self.term.size
        cdef Py_ssize_t k
        cdef double* lowers = <double*>self.vectors.reserve((6 * count + size) * sizeof(double))
        cdef double* uppers = lowers + count
        cdef double* ridge = lowers + 2 * count
        cdef const double* norms = self.term.products.design.squared_norms()
        cdef HingeLoss shape = self.term.shape
        cdef Totals totals
        cdef double force
        q[0] = Quadratic(self.term.equations.ops, gram_row, <void*>self, count, count, self.term.has_free_bias, 0,
                         lowers, uppers, ridge, lowers + 3 * count, lowers + 4 * count)
        self.rows = <double**>(lowers + 5 * count)
        self.spread = lowers + 6 * count
        memset(self.rows, 0, (count + size) * sizeof(double))
        self.term.prove(&totals)
        memcpy(w, &self.term.pull[0], size * sizeof(double))
        self.term.set_point(w)
        for k in range(count):
            force = self.term.signs[k] * self.term.costs[k]
            lowers[k] = min(force * shape.lowest, force * shape.highest)
            uppers[k] = max(force * shape.lowest, force * shape.highest)
            ridge[k] = shape.softness / self.term.costs[k]
            q.values[k] = force * self.term.proven[k]
            q.gradient[k] = self.term.signs[k] * self.term.residuals[k] - ridge[k] * q.values[k]
            q.largest = max(q.largest, norms[self.term.rows[k]])
        return 0

    cdef const double* row(self, Py_ssize_t k) except NULL nogil:
        """A row of X X'. With a free intercept the b sum to zero, so the constant feature may as well stay in."""
        cdef const MatrixView* X = &self.term.products.design.X
        cdef RowView view = view_row(X, self.term.rows[k])
        if self.rows[k] == NULL:
            self.rows[k] = <double*>self.gram.data + self.filled * self.term.count
            self.filled += 1
            add(X, view, 1, self.spread)
            self.term.products.times(self.term.rows, self.term.count, self.spread, self.rows[k])
            add(X, view, -1, self.spread)
            self.pivoting.left.nanoseconds -= self.term.count * (4 + self.term.products.design.mean_length / 4)
        return self.rows[k]


cdef const void* gram_row(void* dual, Py_ssize_t k) except NULL nogil:
    return (<BoxDual>dual).row(k)
