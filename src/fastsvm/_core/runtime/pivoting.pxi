"""An active-set method, for quadratic programs on which steps of one or two variables crawl.

A *basis* B of free variables is kept at its optimum, where each group's members have the same gradient. A
violator j moves, and B follows along the direction d that keeps it so:

    H d + A'm = -h,   A d = -a,   where H = K_BB + rho A'A,   h = K_Bj + rho A'a.

A and a mark the groups. The term in rho changes no solution, and makes H positive definite. With H = U'U,
u = U^-T h and E = U^-T A', this is E'E m = a - E'u and d = -U^-1 (u + E m), and the curvature along the way is
K_jj + rho - u'u + |E m|^2. The move ends when j reaches a bound, or has B's gradient and joins B. A member that
reaches a bound first leaves. The conditioning of K does not matter, and B is never larger than its rank allows
(Scheinberg 2006, "An efficient implementation of an active set method for SVMs").

It takes Buffer from memory.pxi, and Cholesky from cholesky.pxi.
"""

cdef double ENTERING_SHARE = 0.3  # of the worst violation. All such get a turn between updates of the gradient.
cdef double LEAST_PIVOT_ROUNDINGS = 8
cdef double SAFE_PIVOT = 1e3  # times the rounding: the first basis is not chosen with care, so it takes no smaller one
cdef double FULLEST_BASIS = 0.9  # of its room: a fuller one would soon run out


@cython.final
cdef class Pivoting(Cholesky):
    def __cinit__(self):
        self.memory = Buffer()

    cdef int run(self, Quadratic q, double goal, Effort allowed) except -1 nogil:
        """Improve the values and their gradient in place, until no two violations add up to more than `goal`."""
        cdef double worst
        self.q = q
        self.left = allowed
        self.tie = q.largest if q.keeps_sums else 0
        self.steps = 0
        self.gain = 0
        self.was_blunted = False
        self.rounding = LEAST_PIVOT_ROUNDINGS * unit_roundoff(q.ops) * q.largest
        self.allocate()
        if not self.found_basis():
            return 0
        self.settle()
        while self.has_strength() and not self.was_blunted:
            worst = self.price()
            if not goal / 2 < worst < INFINITY:
                break
            self.sweep(ENTERING_SHARE * worst)
        return 0

    cdef int allocate(self) except -1 nogil:
        cdef Py_ssize_t count = self.q.count
        cdef Py_ssize_t capacity = min(count, self.left.basis)
        self.stride = round_up(capacity + 2, 8) | 8  # no column keeps to one cache set
        self.factor = <double*>self.memory.reserve(8 * (capacity * self.stride + 7 * count))
        self.column = self.factor + capacity * self.stride
        self.direction = self.column + count
        self.excess = self.column + 2 * count
        self.changes = self.column + 3 * count
        self.basis = <Py_ssize_t*>(self.column + 4 * count)
        self.moving = self.basis + count
        self.moving_rows = <const void**>(self.basis + 2 * count)
        self.size = self.members[0] = self.members[1] = 0
        memset(self.changes, 0, count * sizeof(double))
        return 0

    cdef bint found_basis(self) except -1 nogil:
        """Make a basis of the free variables, by one blocked factorisation. False if they nearly fill its room."""
        cdef Py_ssize_t a, b, j, group
        cdef const void* row
        for j in range(self.q.count):
            if self.q.lowers[j] < self.q.values[j] < self.q.uppers[j] and self.size < self.left.basis:
                self.basis[self.size] = j
                self.column[self.size] = SAFE_PIVOT * self.rounding
                self.size += 1
        for a in range(self.size):
            row = self.q.row(self.q.owner, self.basis[a])
            for b in range(a, self.size):
                self.factor[a * self.stride + b] = self.entry(self.basis[a], row, self.basis[b])
        self.left.nanoseconds -= factor_cost(self.size)
        self.factorise(self.factor, self.size, self.stride, self.column)
        self.drop_dependents()
        if self.size > FULLEST_BASIS * self.left.basis and self.left.basis <= self.q.count:
            return False
        for group in range(2):
            self.project_members(group)
        return True

    cdef void project_members(self, Py_ssize_t group) noexcept nogil:
        """Count the group's members in the basis, and solve for their indicator. Each row of the factor ends with its
        entry for either group."""
        cdef Py_ssize_t place = self.stride - 2 + group
        cdef Py_ssize_t a
        cdef bint is_member
        for a in range(self.size):
            is_member = (self.basis[a] >= self.q.split) == group
            self.column[a] = 1 if is_member else 0
            self.members[group] += is_member
        self.solve_forward(self.column)
        for a in range(self.size):
            self.factor[a * self.stride + place] = self.column[a]

    cdef void drop_dependents(self) noexcept nogil:
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t a, b
        for a in range(self.size):
            if self.factor[a * self.stride + a] > 0:  # a dependent one was left without a pivot
                self.moving[kept] = a
                kept += 1
        if kept == self.size:
            return
        for a in range(kept):
            self.basis[a] = self.basis[self.moving[a]]
            for b in range(a, kept):
                self.factor[a * self.stride + b] = self.factor[self.moving[a] * self.stride + self.moving[b]]
        self.size = kept

    cdef int settle(self) except -1 nogil:
        """Bring the basis to its optimum by Newton steps: with -g_B for h, and 0 for a."""
        cdef Py_ssize_t blocker = 0
        cdef Py_ssize_t k
        cdef double[2] pulls
        cdef double step, slope
        cdef double remaining = 1  # of each member's distance from its group's bias
        self.price()
        self.enlist_basis()
        for k in self.basis[:self.size]:
            self.excess[k] = self.q.gradient[k] - self.biases[k >= self.q.split]
        while self.size and blocker >= 0 and self.has_strength():
            for k in range(self.size):
                self.column[k] = -remaining * self.excess[self.basis[k]]
            self.solve_forward(self.column)
            self.aim(-1, pulls)
            step = 1
            slope = 0
            blocker = self.find_blocker(1, &step)
            for k in range(self.size):
                slope += remaining * self.excess[self.basis[k]] * self.direction[k]
            if not (0 <= step <= 1 and 0 < slope < INFINITY):
                break
            self.gain += step * (1 - step / 2) * slope
            remaining *= 1 - step
            self.follow(step, blocker, pulls)
        self.update_gradient()
        return 0

    cdef bint has_strength(self) noexcept nogil:
        return self.left.nanoseconds > 0 and self.steps < self.left.steps and self.size < self.left.basis

    cdef void find_biases(self) noexcept nogil:
        """Each group's is the mean gradient of its members, or without any, the middle of its extremes."""
        cdef const Quadratic* q = &self.q
        cdef Py_ssize_t k
        self.biases[0] = self.biases[1] = 0
        if not q.keeps_sums:
            return
        for k in self.basis[:self.size]:
            self.biases[k >= q.split] += q.gradient[k] / self.members[k >= q.split]
        if not self.members[0]:
            self.biases[0] = middle_gradient(q, 0, q.split)
        if not self.members[1]:
            self.biases[1] = middle_gradient(q, q.split, q.count)

    cdef double price(self) noexcept nogil:
        """Find each variable's violation, and return the worst."""
        cdef Quadratic q = self.q
        cdef Py_ssize_t k
        cdef double worst = 0
        self.find_biases()
        for k in range(q.count):
            self.excess[k] = violation_of(&q, k, q.gradient[k] - self.biases[k >= q.split])
        for k in self.basis[:self.size]:
            self.excess[k] = 0
        for k in range(q.count):
            worst = max(worst, self.excess[k])
        return worst

    cdef int sweep(self, double threshold) except -1 nogil:
        """Each violator enters, unless those before it have cured it."""
        cdef Quadratic q = self.q
        cdef Py_ssize_t j, k
        cdef double gradient
        self.enlist_basis()
        for j in range(q.count):
            if self.excess[j] >= threshold and self.has_strength():
                gradient = q.gradient[j]
                for k in range(self.moving_count):
                    gradient -= self.changes[self.moving[k]] * get_real(q.ops, self.moving_rows[k], j)
                self.left.nanoseconds -= self.moving_count
                if violation_of(&q, j, gradient - self.biases[j >= q.split]) >= threshold:
                    self.enter(j, gradient)
        self.update_gradient()
        return 0

    cdef void update_gradient(self) noexcept nogil:
        cdef Quadratic q = self.q
        cdef Py_ssize_t j, k
        for k in range(self.moving_count):
            j = self.moving[k]
            q.ops.row_add(self.moving_rows[k], -self.changes[j], q.gradient, q.count)
            if q.ridge:
                q.gradient[j] -= q.ridge[j] * self.changes[j]
            self.changes[j] = 0
        self.left.nanoseconds -= q.count * (3 + self.moving_count / 6.0)

    cdef int enlist_basis(self) except -1 nogil:
        cdef Py_ssize_t k
        self.team.poll()
        self.moving_count = 0
        for k in self.basis[:self.size]:
            self.enlist(k)
        return 0

    cdef int enlist(self, Py_ssize_t j) except -1 nogil:
        self.moving[self.moving_count] = j
        self.moving_rows[self.moving_count] = self.q.row(self.q.owner, j)
        self.moving_count += 1
        return 0

    cdef int enter(self, Py_ssize_t j, double gradient) except -1 nogil:
        """Move violator j, with the basis following, until it reaches a bound or joins the basis."""
        self.enlist(j)
        cdef const void* row = self.moving_rows[self.moving_count - 1]
        cdef Py_ssize_t group = j >= self.q.split
        cdef Py_ssize_t blocker
        cdef double slope = fabs(gradient - self.biases[group])
        cdef double sign = 1 if gradient > self.biases[group] else -1
        cdef double pivot, curvature, least, step, room
        cdef double[2] pulls
        while self.steps < self.left.steps:
            pivot = self.project(j, row)
            if self.q.keeps_sums and not self.members[group]:  # alone, it cannot move
                self.biases[group] += sign * slope
                self.append(j, max(pivot, self.rounding))
                return 0
            curvature = pivot + self.aim(group, pulls)
            least = self.rounding * (1 + self.ops.row_squares(self.direction, self.size))
            room = self.q.uppers[j] - self.q.values[j] if sign > 0 else self.q.values[j] - self.q.lowers[j]
            step = min(slope / max(curvature, least), room)
            blocker = self.find_blocker(sign, &step)
            if not 0 <= step < INFINITY:
                self.left.steps = self.steps
                return 0
            self.move(j, sign * step, step == room)
            self.follow(sign * step, blocker, pulls)
            self.gain += step * (slope - curvature * step / 2)
            slope = max(slope - step * curvature, 0.0)
            if blocker < 0:
                self.was_blunted |= step < room and curvature <= least
                if step < room and curvature > least and pivot > 0:
                    self.append(j, pivot)
                return 0
        return 0

    cdef double entry(self, Py_ssize_t j, const void* row, Py_ssize_t k) noexcept nogil:
        """H[j, k], given row j of K."""
        cdef double ridge = self.q.ridge[j] if j == k and self.q.ridge else 0
        cdef bint shares_group = (j >= self.q.split) == (k >= self.q.split)
        return get_real(self.q.ops, row, k) + ridge + self.tie * shares_group

    cdef double project(self, Py_ssize_t j, const void* row) noexcept nogil:
        """Find u, and return the square of the pivot that j would have in U."""
        cdef Py_ssize_t k
        for k in range(self.size):
            self.column[k] = self.entry(j, row, self.basis[k])
        self.solve_forward(self.column)
        return self.entry(j, row, j) - self.ops.row_squares(self.column, self.size)

    cdef void solve_forward(self, double* x) noexcept nogil:
        """x becomes U^-T x."""
        cdef const double* U = self.factor
        cdef Py_ssize_t k
        for k in range(self.size):
            x[k] /= U[k]
            self.ops.row_add(U + k + 1, -x[k], x + k + 1, self.size - k - 1)
            U += self.stride

    cdef double aim(self, Py_ssize_t group, double* pulls) noexcept nogil:
        """Find m and d for a violator in this group, or for none. Returns |E m|^2."""
        cdef double* d = self.direction
        cdef const double* U
        # E'E is [[first, both], [both, second]]. A group without members gets a 1, so that it can be inverted.
        cdef double first = self.members[0] == 0
        cdef double both = 0
        cdef double second = self.members[1] == 0
        cdef double added = 0
        cdef double image
        cdef double[2] wanted = [group == 0, group == 1]
        cdef Py_ssize_t last = self.stride - 2
        cdef Py_ssize_t k
        pulls[0] = pulls[1] = 0
        if self.q.keeps_sums:
            for k in range(self.size):
                U = self.factor + k * self.stride + last
                first += U[0] * U[0]
                both += U[0] * U[1]
                second += U[1] * U[1]
                wanted[0] -= U[0] * self.column[k]
                wanted[1] -= U[1] * self.column[k]
            pulls[1] = (wanted[1] - both / first * wanted[0]) / (second - both / first * both)
            pulls[0] = (wanted[0] - both * pulls[1]) / first
        for k in range(self.size - 1, -1, -1):
            U = self.factor + k * self.stride
            image = U[last] * pulls[0] + U[last + 1] * pulls[1]
            added += image * image
            d[k] = -(self.column[k] + image + self.ops.row_dot(U + k + 1, d + k + 1, self.size - k - 1)) / U[k]
        if self.q.keeps_sums:
            for k in range(2):
                balance(d, self.basis, self.size, self.q.split, k, -1 if k == group else 0)
        return added

    cdef Py_ssize_t find_blocker(self, double sign, double* step) noexcept nogil:
        """Shorten the step to the first member's bound. Returns its place in the basis, or -1."""
        cdef Py_ssize_t blocker = -1
        cdef Py_ssize_t place, k
        cdef double d, room
        for place in range(self.size):
            k = self.basis[place]
            d = sign * self.direction[place]
            room = self.q.uppers[k] - self.q.values[k] if d > 0 else self.q.values[k] - self.q.lowers[k]
            if not step[0] * fabs(d) <= room:  # a NaN spoils the step
                step[0] = room / fabs(d)
                blocker = place
        return blocker

    cdef void follow(self, double step, Py_ssize_t blocker, const double* pulls) noexcept nogil:
        """Move the basis along d."""
        cdef Py_ssize_t k
        for k in range(self.size):
            self.move(self.basis[k], step * self.direction[k], k == blocker)
        self.biases[0] += step * pulls[0]
        self.biases[1] += step * pulls[1]
        self.steps += 1
        self.left.nanoseconds -= pivot_cost(self.size)
        if blocker >= 0:
            self.remove(blocker)

    cdef void move(self, Py_ssize_t k, double change, bint is_blocked) noexcept nogil:
        """Change variable k. A bound that is reached is set exactly, whatever the sum would round to."""
        if is_blocked and change:
            change = copysign(INFINITY, change)
        cdef double value = min(max(self.q.values[k] + change, self.q.lowers[k]), self.q.uppers[k])
        self.changes[k] += value - self.q.values[k]
        self.q.values[k] = value

    cdef void append(self, Py_ssize_t j, double pivot) noexcept nogil:
        cdef double* row = self.factor + self.size * self.stride
        cdef double[2] marks = [j < self.q.split, j >= self.q.split]
        cdef Py_ssize_t last = self.stride - 2
        cdef Py_ssize_t k, group
        for k in range(self.size):
            self.factor[k * self.stride + self.size] = self.column[k]
            for group in range(2):
                marks[group] -= self.column[k] * self.factor[k * self.stride + last + group]
        row[self.size] = sqrt(pivot)
        row[last] = marks[0] / row[self.size]
        row[last + 1] = marks[1] / row[self.size]
        self.basis[self.size] = j
        self.size += 1
        self.members[j >= self.q.split] += 1

    cdef void remove(self, Py_ssize_t place) noexcept nogil:
        """Take a member out of the basis: drop its column of U, and make U triangular again by Givens rotations."""
        cdef Py_ssize_t group = self.basis[place] >= self.q.split
        cdef Py_ssize_t last = self.stride - 2
        cdef Py_ssize_t k, start
        cdef double* row
        cdef double length, cosine, sine
        self.members[group] -= 1
        self.size -= 1
        memmove(self.basis + place, self.basis + place + 1, (self.size - place) * sizeof(Py_ssize_t))
        for k in range(self.size + 1):
            row = self.factor + k * self.stride
            start = max(place, k - 1)
            memmove(row + start, row + start + 1, (self.size - start) * sizeof(double))
        for k in range(place, self.size):
            row = self.factor + k * self.stride
            length = sqrt(row[k] ** 2 + row[self.stride + k] ** 2)
            cosine = row[k] / length
            sine = row[self.stride + k] / length
            rotate(row + k, row + self.stride + k, self.size - k, cosine, sine)
            rotate(row + last, row + self.stride + last, 2, cosine, sine)
        if not self.members[group]:
            for k in range(self.size):
                self.factor[k * self.stride + last + group] = 0


cdef inline double violation_of(const Quadratic* q, Py_ssize_t k, double slope) noexcept nogil:
    return max(slope * (q.values[k] < q.uppers[k]), -slope * (q.values[k] > q.lowers[k]))


cdef double middle_gradient(const Quadratic* q, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Midway between the largest gradient that may rise and the least that may fall. If one of them is missing it is
    the other, which nothing then violates."""
    cdef double top = -INFINITY
    cdef double bottom = INFINITY
    cdef Py_ssize_t k
    for k in range(start, stop):
        top = max(top, q.gradient[k] if q.values[k] < q.uppers[k] else -INFINITY)
        bottom = min(bottom, q.gradient[k] if q.values[k] > q.lowers[k] else INFINITY)
    if top - bottom > -INFINITY:
        return (top + bottom) / 2
    if top > -INFINITY:
        return top
    return bottom if bottom < INFINITY else 0


cdef void balance(double* d, const Py_ssize_t* basis, Py_ssize_t size, Py_ssize_t split, Py_ssize_t group,
                  double total) noexcept nogil:
    """Give a group's part of d its total, however ill-conditioned U is. Its largest entry makes up the rest."""
    cdef Py_ssize_t largest = -1
    cdef Py_ssize_t k
    for k in range(size):
        if (basis[k] >= split) == group:
            total -= d[k]
            if largest < 0 or fabs(d[k]) > fabs(d[largest]):
                largest = k
    if largest >= 0:
        d[largest] += total


cdef inline void rotate(double* x, double* y, Py_ssize_t count, double cosine, double sine) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        x[k], y[k] = cosine * x[k] + sine * y[k], cosine * y[k] - sine * x[k]
