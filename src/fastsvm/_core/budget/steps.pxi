"""Adam's steps (Kingma and Ba 2015, "Adam: a method for stochastic optimization") on the loss + penalty |f|^2 / 2.

A number moves along the running mean of its gradient, divided by that gradient's running root mean square, so it
moves by at most about its *reach*. A vector counts as one number, so that its step keeps the gradient's direction.
The weights step in their span's coordinates. To first order the projection keeps |f|, so the penalty moves no vector.

It takes BatchGradient from batch_gradient.pxi, and Span from span.pxi.
"""

cdef double MEAN_DECAY = 0.9
cdef double SQUARE_DECAY = 0.99
cdef double LEAST_SQUARE = 1e-60  # keeps 0 / 0 at 0


@cython.final
cdef class Adam:
    """Moves the Z and A that a gradient and a span share. It updates the running mean squares in place too."""

    cdef BatchGradient gradient
    cdef Span span
    cdef double penalty, vector_reach, value_reach
    cdef double[:, ::1] vector_means, weight_means, weight_squares  # in the shapes of Z, A and A
    cdef double[::1] vector_squares  # (vectors,)
    cdef double[::1] reaches  # (vectors + 1,): of the coordinates, and of the intercept
    cdef double rate  # of this step, with Adam's correction for the means' start at zero
    cdef Py_ssize_t own_steps  # the running means start afresh with each object

    def __init__(self, BatchGradient gradient, Span span, double penalty, double vector_reach, double value_reach,
                 double[::1] vector_squares, double[:, ::1] weight_squares):
        """`value_reach` is about how far a step of the weights may move the decision values."""
        self.gradient = gradient
        self.span = span
        self.penalty = penalty
        self.vector_reach = vector_reach
        self.value_reach = value_reach
        self.vector_means = np.zeros_like(span.Z)
        self.vector_squares = vector_squares
        self.weight_means = np.zeros_like(span.A)
        self.weight_squares = weight_squares
        self.reaches = np.zeros(span.packed.vectors + 1)

    def run(self, Py_ssize_t done, const double[::1] rates):
        """Take a step for each of the `rates`, after `done` earlier ones. Returns the mean of their batches' losses."""
        cdef double total = 0
        cdef Py_ssize_t k, step
        with nogil:
            for k in range(rates.shape[0]):
                step = done + k + 1
                self.own_steps += 1
                self.rate = rates[k] * sqrt(1 - pow(SQUARE_DECAY, step)) / (1 - pow(MEAN_DECAY, self.own_steps))
                total += self.gradient.measure(step)
                self.take_step()
        return total / rates.shape[0]

    cdef int take_step(self) except -1 nogil:
        cdef Packed* packed = &self.span.packed
        cdef Py_ssize_t lanes = packed.ops.panel_lanes
        self.set_reaches()
        self.span.team.run(step_column, <void*>self, packed.columns, packed.vectors ** 2 / 3.0)
        self.span.add_up()  # its packed weights are still those of the gradient
        self.span.team.run(step_panel, <void*>self, packed.width // lanes, lanes * packed.features)
        self.span.follow()
        return self.span.team.poll()

    cdef void set_reaches(self) noexcept nogil:
        """A coordinate whose function has the mean square s needs Newton steps of about sqrt(s) / (s + penalty)."""
        cdef Py_ssize_t count = self.span.packed.vectors
        cdef double each = self.value_reach / sqrt(count + 1)
        cdef double square
        cdef Py_ssize_t j
        for j in range(count):
            square = self.span.mean_square(j)
            self.reaches[j] = each * sqrt(square) / (square + self.penalty)
        self.reaches[count] = each

    cdef void move_weights(self, Py_ssize_t column) noexcept nogil:
        cdef Py_ssize_t count = self.span.packed.vectors
        cdef double* slopes = &self.gradient.by_weights[column, 0]
        cdef double* u = &self.span.coordinates[column, 0]
        cdef Py_ssize_t j
        self.span.take_gradient(column, slopes)
        for j in range(count):
            u[j] -= self.step_of(column, j, slopes[j] + self.penalty * u[j])
        self.span.set_weights(column)
        self.span.A[column, count] -= self.step_of(column, count, slopes[count])

    cdef inline double step_of(self, Py_ssize_t column, Py_ssize_t j, double slope) noexcept nogil:
        cdef double* mean = &self.weight_means[column, j]
        cdef double* square = &self.weight_squares[column, j]
        mean[0] += (1 - MEAN_DECAY) * (slope - mean[0])
        square[0] += (1 - SQUARE_DECAY) * (slope * slope - square[0])
        return self.rate * self.reaches[j] * mean[0] / sqrt(square[0] + LEAST_SQUARE)

    cdef void move_vectors(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef double[SIMD_MOST_LANES] sizes  # the squared lengths of the gradients, and then the steps' factors
        cdef double* squares = &self.vector_squares[first]
        cdef double* means
        cdef double slope
        cdef Py_ssize_t k, j
        memset(sizes, 0, sizeof(sizes))
        for k in range(self.span.packed.features):
            means = &self.vector_means[k, first]
            for j in range(count):
                slope = self.gradient.by_vectors[k, first + j] + self.span.by_vectors[k, first + j]
                means[j] += (1 - MEAN_DECAY) * (slope - means[j])
                sizes[j] += slope * slope
        for j in range(count):
            squares[j] += (1 - SQUARE_DECAY) * (sizes[j] - squares[j])
            sizes[j] = self.rate * self.vector_reach / sqrt(squares[j] + LEAST_SQUARE)
        for k in range(self.span.packed.features):
            means = &self.vector_means[k, first]
            for j in range(count):
                self.span.Z[k, first + j] -= sizes[j] * means[j]


cdef void step_panel(void* context, Py_ssize_t panel, Py_ssize_t _member) noexcept nogil:
    cdef Packed* packed = &(<Adam>context).span.packed
    cdef Py_ssize_t first = panel * packed.ops.panel_lanes
    (<Adam>context).move_vectors(first, min(packed.ops.panel_lanes, packed.vectors - first))


cdef void step_column(void* context, Py_ssize_t column, Py_ssize_t _member) noexcept nogil:
    (<Adam>context).move_weights(column)
