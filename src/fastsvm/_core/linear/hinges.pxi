"""One class against the rest, or a regression: the rows' residuals, dual variables and sums.

hinge_loss.pxi has the losses. A kink is rounded off by the augmented Lagrangian: u = settle(stiffness * r + anchor).
The *band* is the rows whose u is strictly between its kinks. Only they have curvature.

It takes all of term.pxi, Products from products.pxi, all of hinge_loss.pxi, BoxDual from
box.pxi, and DualDescent from coordinates.pxi.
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
    cdef Py_ssize_t* listed  # scratch: some rows of the design
    cdef double* factors  # scratch: a number for each of those
    cdef Py_ssize_t* bent  # its first `bent_count` list the rows that pass a kink on the way
    cdef char* in_band
    cdef char* in_gram  # the band as it was when `gram` was last summed
    cdef Py_ssize_t bent_count
    cdef Py_ssize_t curved_count  # `listed` has the band's rows, unless `curved_count` is -1
    cdef Derivatives straight  # the other rows' share, at step 0
    cdef bint pull_is_proven  # so it belongs to `proven`, and not to `duals`
    cdef DualDescent descent

    def __init__(self, design, const Py_ssize_t[::1] rows, const double[::1] signs, const double[::1] targets,
                 const double[::1] costs, double epsilon, bint is_two_sided, bint is_squared, bint has_free_bias,
                 NormalEquations equations, uint64_t seed=0):
        cdef double highest = INFINITY if is_squared else 1
        LossTerm.__init__(self, design.features + 1, has_free_bias, not is_squared, equations)
        self.products = Products(design, equations)
        self.owners = (rows, signs, targets, costs)
        self.rows = indices_at(rows)
        self.signs = doubles_at(signs)
        self.count = rows.shape[0]
        self.targets = doubles_at(targets)
        self.costs = doubles_at(costs)
        self.stiffness = 2
        self.curved_count = -1
        self.shape = HingeLoss(-highest if is_two_sided else 0, highest, epsilon, 0.5 if is_squared else 0)
        self.memory = Buffer()
        self.gram = Buffer()
        self.descent = DualDescent(seed)
        self.allocate(self.count)

    cdef int allocate(self, Py_ssize_t count) except -1:
        cdef double* memory = <double*>self.memory.reserve(count * (8 * sizeof(double) + 2))
        self.in_band = <char*>(memory + 8 * count)
        self.in_gram = <char*>(memory + 8 * count) + count
        self.duals = memory
        self.anchors = memory + count
        self.proven = memory + 2 * count
        self.residuals = memory + 3 * count
        self.changes = memory + 4 * count
        self.factors = memory + 5 * count
        self.listed = <Py_ssize_t*>(memory + 6 * count)
        self.bent = <Py_ssize_t*>(memory + 7 * count)
        memset(memory, 0, 4 * count * sizeof(double))
        memset(self.in_band, 0, 2 * count)
        return 0

    def start_at(self, const double[::1] duals):
        """Set u for the first rows, clipped to its range."""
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
        if is_blank(w, self.size):  # where most solves start
            memcpy(self.residuals, self.targets, self.count * sizeof(double))
            return 0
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
        cdef double stiffness = self.stiffness
        cdef double dead = stiffness * shape.epsilon
        cdef double u, v
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t k
        if self.pull_is_proven:
            self.gather(self.duals)
        for k in range(self.count):
            v = stiffness * self.residuals[k] + self.anchors[k]
            u = settle(&shape, v, dead)
            self.listed[count] = self.rows[k]
            self.factors[count] = self.signs[k] * self.costs[k] * (u - self.duals[k])
            count += u != self.duals[k]
            self.duals[k] = u
            self.in_band[k] = is_curved(&shape, u, v, dead)
        self.curved_count = -1
        totals[0] = self.sum_up(self.duals)
        return self.products.add_rows(self.listed, count, self.factors, &self.pull[0])

    cdef int prove(self, Totals* totals) except -1 nogil:
        return self.prove_level(self.find_sides(), totals)

    cdef SideSums find_sides(self) noexcept nogil:
        cdef SideSums sides = SideSums(0, 0)
        cdef Py_ssize_t k
        if not self.has_free_bias:
            return sides
        for k in range(self.count):
            sides.above += max(self.signs[k] * self.costs[k] * self.duals[k], 0.0)
            sides.below -= min(self.signs[k] * self.costs[k] * self.duals[k], 0.0)
        return sides

    cdef int prove_level(self, SideSums sides, Totals* totals) except -1 nogil:
        """`prove`, given the sides' sums. For a free intercept, the heavier side shrinks until the two are level, which
        keeps it in its box."""
        cdef double least = min(sides.above, sides.below)
        cdef double[2] shares = [least / (sides.below or 1), least / (sides.above or 1)]
        cdef Py_ssize_t k
        memcpy(self.proven, self.duals, self.count * sizeof(double))
        if self.has_free_bias:
            for k in range(self.count):
                self.proven[k] *= shares[self.signs[k] * self.duals[k] > 0]
        self.gather(self.proven)
        self.pull_is_proven = self.has_free_bias
        totals[0] = self.sum_up(self.proven)
        return 0

    cdef int gather(self, const double* duals) except -1 nogil:
        """Compute the pull of these dual variables from scratch."""
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t k
        for k in range(self.count):
            self.listed[count] = self.rows[k]
            self.factors[count] = self.signs[k] * self.costs[k] * duals[k]
            count += duals[k] != 0
        self.curved_count = -1
        self.pull_is_proven = False
        memset(&self.pull[0], 0, self.size * sizeof(double))
        return self.products.add_rows(self.listed, count, self.factors, &self.pull[0])

    cdef Totals sum_up(self, const double* duals) noexcept nogil:
        cdef HingeLoss shape = self.shape
        cdef double loss = 0
        cdef double gain = 0
        cdef double squares = 0
        cdef double u
        cdef Py_ssize_t support = 0
        cdef Py_ssize_t k
        for k in range(self.count):
            u = duals[k]
            loss += self.costs[k] * loss_at(&shape, self.residuals[k])
            gain += self.costs[k] * (u * self.targets[k] - shape.epsilon * fabs(u))
            squares += self.costs[k] * u * u
            support += u != 0
        return Totals(loss, gain, shape.softness * squares / 2, support)

    cdef int set_direction(self, const double* direction) except -1 nogil:
        """Prepare a line search. The rows that pass no kink on the way are summed once, here."""
        cdef HingeLoss shape = self.shape
        cdef double slope = 0
        cdef double curvature = 0
        cdef double stiffness = self.stiffness
        cdef double start, stop, first, force
        cdef double dead = stiffness * shape.epsilon
        cdef Py_ssize_t bent = 0
        cdef Py_ssize_t k
        cdef bint is_bent
        self.products.times(self.rows, self.count, direction, self.changes)
        for k in range(self.count):
            self.changes[k] *= self.signs[k]
            start = stiffness * self.residuals[k] + self.anchors[k]
            stop = start - stiffness * self.changes[k]
            is_bent = piece(&shape, start, dead) != piece(&shape, stop, dead)
            self.bent[bent] = k
            bent += is_bent
            first = settle(&shape, start, dead)
            force = (1 - is_bent) * self.costs[k] * self.changes[k]
            slope -= force * first
            curvature += force * (first - settle(&shape, stop, dead))
        self.bent_count = bent
        self.straight = Derivatives(slope, curvature)
        return 0

    cdef int differentiate(self, double step, Derivatives* found) except -1 nogil:
        cdef double slope = self.straight.slope + step * self.straight.curvature
        cdef double curvature = self.straight.curvature
        cdef double dead = self.stiffness * self.shape.epsilon
        cdef double u, v, z
        cdef Py_ssize_t k
        for k in self.bent[:self.bent_count]:
            z = self.changes[k]
            v = self.stiffness * (self.residuals[k] - step * z) + self.anchors[k]
            u = settle(&self.shape, v, dead)
            slope -= self.costs[k] * u * z
            curvature += is_curved(&self.shape, u, v, dead) * self.stiffness * self.costs[k] * z * z  # without a branch
        found[0] = Derivatives(slope, curvature)
        return 0

    cdef int advance(self, double step) except -1 nogil:
        self.equations.ops.row_add(self.changes, -step, self.residuals, self.count)
        return 0

    cdef int find_hessian(self, double* H) except -1 nogil:
        """The band's Gram matrix, times the stiffness. It is kept, and updated by the rows that join or leave."""
        cdef Py_ssize_t members = 0
        cdef Py_ssize_t changed = 0
        cdef Py_ssize_t cells = self.size * self.size
        cdef Py_ssize_t k
        for k in range(self.count):
            members += self.in_band[k]
            changed += self.in_band[k] != self.in_gram[k]
        if self.gram.data == NULL or 2 * changed > members:
            memset(self.gram.reserve(cells * sizeof(double)), 0, cells * sizeof(double))
            memset(self.in_gram, 0, self.count)
        changed = 0
        self.curved_count = -1
        for k in range(self.count):
            self.listed[changed] = self.rows[k]
            self.factors[changed] = (2 * self.in_band[k] - 1) * self.costs[k]
            changed += self.in_band[k] != self.in_gram[k]
        memcpy(self.in_gram, self.in_band, self.count)
        self.products.add_gram(self.listed, changed, self.factors, <double*>self.gram.data)
        for k in range(cells):
            H[k] = self.stiffness * (<double*>self.gram.data)[k]
        return 0

    cdef Py_ssize_t list_curved(self) noexcept nogil:
        """The band's rows, with the loss's second derivative in each as its factor."""
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t k
        if self.curved_count < 0:
            for k in range(self.count):
                self.listed[count] = self.rows[k]
                self.factors[count] = self.stiffness * self.costs[k]
                count += self.in_band[k]
            self.curved_count = count
        return self.curved_count

    cdef int find_diagonal(self, double* diagonal) except -1 nogil:
        return self.products.column_squares(self.listed, self.list_curved(), self.factors, diagonal)

    cdef int find_image(self, const double* v, double* image) except -1 nogil:
        cdef Py_ssize_t count = self.list_curved()
        cdef Py_ssize_t k
        self.products.times(self.listed, count, v, self.changes)
        for k in range(count):
            self.changes[k] *= self.factors[k]
        memset(image, 0, self.size * sizeof(double))
        return self.products.add_rows(self.listed, count, self.changes, image)

    cdef double gentle_stiffness(self) noexcept nogil:
        """It is 0 for rows that are not stored."""
        if self.products.design is None:
            return 0
        return gentle_stiffness_of(self.products.design, self.rows, self.costs, self.count, self.has_free_bias)

    cdef double least_margin(self) noexcept nogil:
        cdef double least = INFINITY
        cdef Py_ssize_t k
        if self.shape.lowest < 0:
            return 0
        for k in range(self.count):
            least = min(least, 1 - self.residuals[k])
            if least <= 0:
                break
        return least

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


cdef inline bint is_curved(const HingeLoss* shape, double u, double v, double dead) noexcept nogil:
    """Is a row in the band, where u = settle(v)?"""
    return (shape.lowest < u) & (u < shape.highest) & (fabs(v) >= dead)
