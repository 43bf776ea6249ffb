"""The functions that some vectors span, in float64.

Let M = K(Z, Z) + D = U'U, where D is a slight damping. Then a column's weights a have the coordinates u = U a, in
which the function's squared norm is |u|^2, however alike the vectors are.

When the vectors move, the function is projected onto their new span: M a = f(Z) + D a, with the old f and a on the
right. That keeps what can be kept and never lengthens it, so large weights that cancel go on cancelling. The gradient
by the vectors must then allow for the projection. It gains that of the rows Z with the slopes -M^-1 g, where g is the
gradient by the weights. This is variable projection (Golub and Pereyra 1973), a step at a time.

An indefinite kernel has no norm. Its D has a constant in every entry, which the intercept makes up for, and its
damping rises until M is safely definite.

It takes all of packing.pxi and gradient.pxi.
"""

cdef double DAMPING_RISE = 4
cdef double MOST_DAMPING = 1e6  # more than any matrix of finite values needs


@cython.final
cdef class Span(Gradient):
    """Follows Z, and keeps A in step with it. As a Gradient, it gives what the projection adds."""

    cdef double damping  # as a share of `size`
    cdef double size  # of a kernel value
    cdef bint is_definite
    cdef Cholesky cholesky
    cdef double[:, ::1] x  # (vectors, features + 1): the vectors as rows, each with a 1 after it
    cdef double[::1] halves, least_pivots  # (vectors,)
    cdef double[:, ::1] K  # (vectors, stride)
    cdef double[:, ::1] U  # (vectors, vectors)
    cdef double[:, ::1] coordinates  # (columns, stride): u, or for a moment the function's values at Z
    cdef double[:, ::1] slopes  # (columns, vectors): of the rows Z

    def __init__(self, recipe, double[:, ::1] Z, double[:, ::1] A, double size, double damping, str isa, Team team):
        cdef Py_ssize_t count = Z.shape[1]
        self.prepare(recipe, find_isa(isa).float64, Z, A, count, team)
        self.size = size
        self.damping = damping
        self.is_definite = recipe.is_definite
        self.cholesky = Cholesky(isa, team)
        self.x = np.ones((count, Z.shape[0] + 1))
        self.halves = np.zeros(count)
        self.least_pivots = np.zeros(count)
        self.K = np.zeros((count, self.packed.stride))
        self.U = np.zeros((count, count))
        self.coordinates = np.zeros((A.shape[0], self.packed.stride))
        self.slopes = np.zeros((A.shape[0], count))
        with nogil:
            self.take_rows()
            self.follow()

    def moved(self):
        """Project the function, after a change to Z."""
        with nogil:
            self.follow()

    def interpolate(self, const double[:, :] values):
        """Make the function, less its intercepts, the shortest that has about these values at the vectors."""
        cdef Py_ssize_t count = self.packed.vectors
        np.asarray(self.coordinates)[:, :count] = values
        np.asarray(self.A)[:, :count] = 0
        with nogil:
            self.solve_columns()

    def squared_norms(self):
        return np.square(np.asarray(self.coordinates)[:, :self.packed.vectors]).sum(axis=1)

    cdef int follow(self) except -1 nogil:
        cdef Packed* packed = &self.packed
        cdef simd_factor weights = simd_factor(packed.A, packed.vectors + 1, 1)
        pack(packed, self.team)
        self.compute_kernel()  # from the old vectors to the new
        packed.ops.product(&weights, packed.columns, packed.vectors, &self.K[0, 0], packed.width, packed.stride,
                           &self.coordinates[0, 0])
        self.take_rows()
        self.compute_kernel()
        while not self.factorise():
            self.damping *= DAMPING_RISE
            if self.damping > MOST_DAMPING:
                with gil:
                    raise FloatingPointError("The kernel's values are not finite.")
        return self.solve_columns()

    cdef void take_rows(self) noexcept nogil:
        cdef Packed* packed = &self.packed
        cdef Py_ssize_t j, k
        for j in range(packed.vectors):
            for k in range(packed.features):
                self.x[j, k] = self.Z[k, j]
            self.halves[j] = half_of(packed, packed.ops.row_squares(&self.x[j, 0], packed.features))

    cdef int compute_kernel(self) except -1 nogil:
        cdef double value_cost = (20 + self.packed.features) / 30.0
        return self.team.run(compute_rows, <void*>self, pieces(self.packed.vectors, SIMD_RUN),
                             SIMD_RUN * self.packed.width * value_cost)

    cdef inline double constant(self) noexcept nogil:
        """What D has in every entry."""
        return 0 if self.is_definite else self.size

    cdef inline double damping_of(self, Py_ssize_t j) noexcept nogil:
        return self.damping * max(self.size, fabs(self.K[j, j]))

    cdef int factorise(self) except -1 nogil:
        """Try to set U. A definite kernel's pivots are all above their damping, so a try fails at half of that."""
        cdef Py_ssize_t count = self.packed.vectors
        cdef double constant = self.constant()
        cdef Py_ssize_t i, j
        for i in range(count):
            for j in range(i, count):
                self.U[i, j] = self.K[i, j] + constant
            self.U[i, i] += self.damping_of(i)
            self.least_pivots[i] = self.damping_of(i) / 2
        self.cholesky.factorise(&self.U[0, 0], count, count, &self.least_pivots[0])
        for i in range(count):
            if not 0 < self.U[i, i] < INFINITY:
                return False
        return True

    cdef int solve_columns(self) except -1 nogil:
        self.team.run(solve_column, <void*>self, self.packed.columns, self.packed.vectors ** 2 / 4.0)
        return pack(&self.packed, self.team)

    cdef void solve(self, Py_ssize_t column) noexcept nogil:
        """From a column's values at the vectors, to its coordinates and its weights."""
        cdef double* u = &self.coordinates[column, 0]
        cdef const double* a = &self.A[column, 0]
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.packed.vectors):
            total += a[j]
        for j in range(self.packed.vectors):
            u[j] += self.damping_of(j) * a[j] + self.constant() * total
        self.whiten(u)
        self.set_weights(column)

    cdef void set_weights(self, Py_ssize_t column) noexcept nogil:
        """Set a column's weights from its coordinates."""
        memcpy(&self.A[column, 0], &self.coordinates[column, 0], self.packed.vectors * sizeof(double))
        self.unwhiten(&self.A[column, 0])

    cdef void take_gradient(self, Py_ssize_t column, double* gradient) noexcept nogil:
        """Turn a column's gradient by the weights into that by the coordinates, and set the slopes of the rows Z."""
        cdef double* slopes = &self.slopes[column, 0]
        cdef Py_ssize_t j
        self.whiten(gradient)
        for j in range(self.packed.vectors):
            slopes[j] = -gradient[j]
        self.unwhiten(slopes)

    cdef Py_ssize_t load_part(self, Py_ssize_t part, Scratch* own, double* tail) noexcept nogil:
        cdef Packed* packed = &self.packed
        cdef Py_ssize_t first = part * PART_ROWS
        cdef Py_ssize_t count = min(<Py_ssize_t>PART_ROWS, packed.vectors - first)
        cdef Py_ssize_t r, c
        memcpy(own.x, &self.x[first, 0], count * (packed.features + 1) * sizeof(double))
        memcpy(own.halves, &self.halves[first], count * sizeof(double))
        memcpy(own.K, &self.K[first, 0], count * packed.stride * sizeof(double))
        for r in range(count):
            for c in range(packed.columns):
                (<double*>own.G)[r * packed.column_width + c] = self.slopes[c, first + r]
        return count

    cdef void whiten(self, double* x) noexcept nogil:
        """Multiply by the inverse of U'."""
        cdef Py_ssize_t size = self.packed.vectors
        cdef const double* U = &self.U[0, 0]
        cdef Py_ssize_t i
        for i in range(size):
            x[i] /= U[i * size + i]
            self.packed.ops.row_add(U + i * size + i + 1, -x[i], x + i + 1, size - i - 1)

    cdef void unwhiten(self, double* x) noexcept nogil:
        """Multiply by the inverse of U."""
        cdef Py_ssize_t size = self.packed.vectors
        cdef const double* U = &self.U[0, 0]
        cdef Py_ssize_t i
        for i in range(size - 1, -1, -1):
            x[i] = (x[i] - self.packed.ops.row_dot(U + i * size + i + 1, x + i + 1, size - i - 1)) / U[i * size + i]

    cdef double mean_square(self, Py_ssize_t j) noexcept nogil:
        """The mean square, over the vectors, of the function that one coordinate stands for."""
        return self.packed.ops.row_squares(&self.U[j, j], self.packed.vectors - j) / self.packed.vectors


cdef void compute_rows(void* context, Py_ssize_t run, Py_ssize_t _member) noexcept nogil:
    cdef Packed* packed = &(<Span>context).packed
    cdef Py_ssize_t first = run * SIMD_RUN
    cdef simd_rows rows = simd_rows(&(<Span>context).x[first, 0], &(<Span>context).halves[first], NULL,
                                    &(<Span>context).starts[0], NULL)
    cdef Py_ssize_t count = min(<Py_ssize_t>SIMD_RUN, packed.vectors - first)
    kernel_values(packed, &packed.kernel, &rows, count, <char*>&(<Span>context).K[first, 0])


cdef void solve_column(void* context, Py_ssize_t column, Py_ssize_t _member) noexcept nogil:
    (<Span>context).solve(column)
