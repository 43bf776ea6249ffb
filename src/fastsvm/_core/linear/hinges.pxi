"""One class against the rest, or a regression: the rows' residuals, dual variables and sums.

hinge_loss.pxi has the losses. A kink is rounded off by the augmented Lagrangian: u = settle(stiffness * r + anchor).
The *band* is the rows whose u is strictly between its kinks. Only they have curvature.
"""


cdef struct SideSums:  # the sizes of the sums of the positive and of the negative dual variables
    double above, below


cdef class Hinges(LossTerm):
    cdef Products products
    cdef HingeLoss shape
    cdef double stiffness  # the augmented Lagrangian's penalty parameter
    cdef object owners
    cdef Buffer memory, gram
    cdef Py_ssize_t count  # of rows. Each pointer below has an entry for each.
    cdef const Py_ssize_t* rows  # of the design
    cdef const double* signs
    cdef const double* targets
    cdef const double* costs
    cdef double* residuals
    cdef double* duals  # u
    cdef double* anchors  # u at the last outer step
    cdef double* proven  # u at the last proof
    cdef double* changes  # in sign * f, along the line search's direction
    cdef double* factors  # scratch, for the rows in
    cdef Py_ssize_t* listed
    cdef Py_ssize_t* bent  # its first `bent_count` list the rows that pass a kink on the way
    cdef char* in_band
    cdef char* in_gram
    cdef Py_ssize_t bent_count, curved_count  # `listed` has the band's rows, unless `curved_count` is -1
    cdef Derivatives straight  # the other rows' share, at step 0
    cdef bint pull_is_proven  # so it belongs to `proven`, and not to `duals`
    cdef DualDescent descent

    def __init__(self, design, const Py_ssize_t[::1] rows, const double[::1] signs, const double[::1] targets,
                 const double[::1] costs, double epsilon, bint is_two_sided, bint is_squared, bint has_free_bias,
                 NormalEquations equations, uint64_t seed=0):
        cdef double highest = INFINITY if is_squared else 1
        LossTerm.__init__(self, design.features + 1, has_free_bias, not is_squared, equations)
        self.products, self.owners = Products(design, equations), (rows, signs, targets, costs)
        self.rows, self.signs, self.count = indices_at(rows), doubles_at(signs), rows.shape[0]
        self.targets, self.costs, self.stiffness, self.curved_count = doubles_at(targets), doubles_at(costs), 2, -1
        self.shape = HingeLoss(-highest if is_two_sided else 0, highest, epsilon, 0.5 if is_squared else 0)
        self.memory, self.gram, self.descent = Buffer(), Buffer(), DualDescent(seed)
        self.allocate(self.count)

    cdef int allocate(self, Py_ssize_t count) except -1:
        cdef double* memory = <double*>self.memory.reserve(count * (8 * sizeof(double) + 2))
        self.in_band, self.in_gram = <char*>(memory + 8 * count), <char*>(memory + 8 * count) + count
        self.duals, self.anchors, self.proven = memory, memory + count, memory + 2 * count
        self.residuals, self.changes, self.factors = memory + 3 * count, memory + 4 * count, memory + 5 * count
        self.listed, self.bent = <Py_ssize_t*>(memory + 6 * count), <Py_ssize_t*>(memory + 7 * count)
        memset(memory, 0, 4 * count * sizeof(double))
        memset(self.in_band, 0, 2 * count)
        return 0

    def start_at(self, const double[::1] duals):
        """u for the first rows. It is clipped to its range."""
        cdef Py_ssize_t k
        for k in range(duals.shape[0]):
            self.duals[k] = min(max(duals[k], self.shape.lowest), self.shape.highest)
        with nogil:
            self.gather(self.duals)

    def proof(self):
        """The u that was last certified."""
        return doubles(self.proven, self.count).copy()

    cdef int set_point(self, const double* w) except -1 nogil:
        cdef Py_ssize_t k
        self.products.times(self.rows, self.count, w, self.residuals)
        for k in range(self.count):
            self.residuals[k] = self.targets[k] - self.signs[k] * self.residuals[k]
        return 0

    cdef int set_anchor(self, double stiffness) except -1 nogil:
        cdef double give = 1 / (1 + stiffness * self.shape.softness)
        cdef Py_ssize_t k
        for k in range(self.count):
            self.anchors[k] = give * self.duals[k]
        self.stiffness = give * stiffness
        return 0

    cdef int follow(self, Totals* totals) except -1 nogil:
        cdef HingeLoss shape = self.shape
        cdef double u, v, stiffness = self.stiffness, dead = stiffness * shape.epsilon
        cdef Py_ssize_t k, count = 0
        if self.pull_is_proven:
            self.gather(self.duals)
        for k in range(self.count):
            v = stiffness * self.residuals[k] + self.anchors[k]
            u = settle(&shape, v, dead)
            self.listed[count], self.factors[count] = self.rows[k], self.signs[k] * self.costs[k] * (u - self.duals[k])
            count += u != self.duals[k]
            self.duals[k] = u
            self.in_band[k] = (shape.lowest < u) & (u < shape.highest) & (fabs(v) >= dead)
        self.curved_count, totals[0] = -1, self.sum_up(self.duals)
        return self.products.add_rows(self.listed, count, self.factors, &self.pull[0])

    cdef int prove(self, Totals* totals) except -1 nogil:
        return self.prove_level(self.find_sides(), totals)

    cdef SideSums find_sides(self) noexcept nogil:
        cdef SideSums sides = SideSums(0, 0)
        cdef Py_ssize_t k
        for k in range(self.count if self.has_free_bias else 0):
            sides.above += max(self.signs[k] * self.costs[k] * self.duals[k], 0.0)
            sides.below -= min(self.signs[k] * self.costs[k] * self.duals[k], 0.0)
        return sides

    cdef int prove_level(self, SideSums sides, Totals* totals) except -1 nogil:
        """For a free intercept, the heavier side shrinks until the two are level. That keeps it in its box."""
        cdef double least = min(sides.above, sides.below)
        cdef double[2] shares = [least / (sides.below or 1), least / (sides.above or 1)]
        cdef Py_ssize_t k
        memcpy(self.proven, self.duals, self.count * sizeof(double))
        for k in range(self.count if self.has_free_bias else 0):
            self.proven[k] *= shares[self.signs[k] * self.duals[k] > 0]
        self.gather(self.proven)
        self.pull_is_proven, totals[0] = self.has_free_bias, self.sum_up(self.proven)
        return 0

    cdef int gather(self, const double* duals) except -1 nogil:
        """The pull of these, from scratch."""
        cdef Py_ssize_t k, count = 0
        for k in range(self.count):
            self.listed[count], self.factors[count] = self.rows[k], self.signs[k] * self.costs[k] * duals[k]
            count += duals[k] != 0
        self.curved_count, self.pull_is_proven = -1, False
        memset(&self.pull[0], 0, self.size * sizeof(double))
        return self.products.add_rows(self.listed, count, self.factors, &self.pull[0])

    cdef Totals sum_up(self, const double* duals) noexcept nogil:
        cdef HingeLoss shape = self.shape
        cdef double u, loss = 0, gain = 0, squares = 0
        cdef Py_ssize_t k, support = 0
        for k in range(self.count):
            u = duals[k]
            loss += self.costs[k] * loss_at(&shape, self.residuals[k])
            gain += self.costs[k] * (u * self.targets[k] - shape.epsilon * fabs(u))
            squares += self.costs[k] * u * u
            support += u != 0
        return Totals(loss, gain, shape.softness * squares / 2, support)

    cdef int set_direction(self, const double* direction) except -1 nogil:
        """Rows that pass no kink are summed once."""
        cdef HingeLoss shape = self.shape
        cdef double start, stop, first, force, slope = 0, curvature = 0, stiffness = self.stiffness
        cdef double dead = stiffness * shape.epsilon
        cdef Py_ssize_t k, bent = 0
        cdef bint is_bent
        self.products.times(self.rows, self.count, direction, self.changes)
        for k in range(self.count):
            self.changes[k] *= self.signs[k]
            start = stiffness * self.residuals[k] + self.anchors[k]
            stop = start - stiffness * self.changes[k]
            is_bent = piece(&shape, start, dead) != piece(&shape, stop, dead)
            self.bent[bent] = k
            bent += is_bent
            first, force = settle(&shape, start, dead), (1 - is_bent) * self.costs[k] * self.changes[k]
            slope -= force * first
            curvature += force * (first - settle(&shape, stop, dead))
        self.bent_count, self.straight = bent, Derivatives(slope, curvature)
        return 0

    cdef int differentiate(self, double step, Derivatives* found) except -1 nogil:
        cdef double slope = self.straight.slope + step * self.straight.curvature, curvature = self.straight.curvature
        cdef double u, v, z, dead = self.stiffness * self.shape.epsilon
        cdef Py_ssize_t k
        for k in self.bent[:self.bent_count]:
            z = self.changes[k]
            v = self.stiffness * (self.residuals[k] - step * z) + self.anchors[k]
            u = settle(&self.shape, v, dead)
            slope -= self.costs[k] * u * z
            curvature += (((self.shape.lowest < u) & (u < self.shape.highest) & (fabs(v) >= dead))
                          * self.stiffness * self.costs[k] * z * z)
        found[0] = Derivatives(slope, curvature)
        return 0

    cdef int advance(self, double step) except -1 nogil:
        self.equations.ops.row_add(self.changes, -step, self.residuals, self.count)
        return 0

    cdef int find_hessian(self, double* H) except -1 nogil:
        """Its sum is kept from step to step, with the rows that have joined or left the band."""
        cdef Py_ssize_t k, members = 0, changed = 0, cells = self.size * self.size
        for k in range(self.count):
            members += self.in_band[k]
            changed += self.in_band[k] != self.in_gram[k]
        if self.gram.data == NULL or 2 * changed > members:
            memset(self.gram.reserve(cells * sizeof(double)), 0, cells * sizeof(double))
            memset(self.in_gram, 0, self.count)
        changed, self.curved_count = 0, -1
        for k in range(self.count):
            self.listed[changed], self.factors[changed] = self.rows[k], (2 * self.in_band[k] - 1) * self.costs[k]
            changed += self.in_band[k] != self.in_gram[k]
        memcpy(self.in_gram, self.in_band, self.count)
        self.products.add_gram(self.listed, changed, self.factors, <double*>self.gram.data)
        for k in range(cells):
            H[k] = self.stiffness * (<double*>self.gram.data)[k]
        return 0

    cdef Py_ssize_t list_curved(self) noexcept nogil:
        """The band's rows, with the loss's second derivative in each as its factor."""
        cdef Py_ssize_t k, count = 0
        if self.curved_count < 0:
            for k in range(self.count):
                self.listed[count], self.factors[count] = self.rows[k], self.stiffness * self.costs[k]
                count += self.in_band[k]
            self.curved_count = count
        return self.curved_count

    cdef int find_diagonal(self, double* diagonal) except -1 nogil:
        return self.products.column_squares(self.listed, self.list_curved(), self.factors, diagonal)

    cdef int find_image(self, const double* v, double* image) except -1 nogil:
        cdef Py_ssize_t k, count = self.list_curved()
        self.products.times(self.listed, count, v, self.changes)
        for k in range(count):
            self.changes[k] *= self.factors[k]
        memset(image, 0, self.size * sizeof(double))
        return self.products.add_rows(self.listed, count, self.changes, image)

    cdef double gentle_stiffness(self) noexcept nogil:
        cdef Py_ssize_t k, at, count = min(self.count, 32) if self.products.design is not None else 0
        cdef double total = 0
        cdef RowView view
        for k in range(count):
            at = k * self.count // count
            view = view_row(&self.products.design.X, self.rows[at])
            total += self.costs[at] * (self.products.design.X.ops.row_squares(view.values, view.length)
                                       + self.products.constant ** 2)
        return count / total if total else 0

    cdef void forget(self) noexcept nogil:
        memset(self.duals, 0, self.count * sizeof(double))
        memset(&self.pull[0], 0, self.size * sizeof(double))

    cdef double descend(self, double* w, double goal, double most_passes) except -1 nogil:
        return self.descent.run(self, w, goal, most_passes)

    cdef int pivot(self, double* w, double nanoseconds) except -1 nogil:
        with gil:
            return BoxDual(self).solve(w, nanoseconds)


cdef inline int piece(const HingeLoss* shape, double v, double dead) noexcept nogil:
    """How many of the kinks of `settle` lie below v."""
    cdef int inner = (v > dead) + (v > -dead) if dead else 0
    return inner + (v > shape.lowest - dead) + (v > shape.highest + dead)
