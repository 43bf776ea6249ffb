"""The L1 penalty with the squared hinge: proximal Newton.

    primal   |w|_1 + sum of cost max(0, 1 - y w.x)^2
    dual     gain - softening,   subject to  |pull| <= 1 in every entry

Shrinking the loss's gradient until it meets that constraint gives a dual point. Each step minimises the model
|x|_1 - pull'd + d'Hd / 2, where d = x - w. A free intercept is in neither the norm nor the constraint.
"""

cdef Py_ssize_t SWEEPS = 100


def minimise_l1(Hinges term, Design columns, double[::1] w, Stopping stopping):
    """Improve w in place. `columns` is the transposed design, with the constant. Without it, the Hessian is formed."""
    cdef ProximalNewton newton = ProximalNewton(term, columns)
    with nogil:
        newton.run(&w[0], stopping)


@cython.final
@cython.internal
cdef class ProximalNewton:
    cdef Hinges term
    cdef Design columns
    cdef Py_ssize_t size, penalised  # the weights; those in the norm
    cdef Buffer vectors, matrices
    cdef double* x  # (size,), as are the next four
    cdef double* direction
    cdef double* numbers  # the columns' curvatures, or the weights' signs
    cdef double* force  # the model's smooth part's descent
    cdef Py_ssize_t* live
    cdef uint64_t random_state

    def __init__(self, Hinges term, Design columns):
        self.term, self.columns, self.size, self.penalised = term, columns, term.size, term.size - term.has_free_bias
        self.vectors, self.matrices = Buffer(), Buffer()
        self.x = <double*>self.vectors.reserve(5 * self.size * sizeof(double))
        self.direction, self.numbers, self.force = self.x + self.size, self.x + 2 * self.size, self.x + 3 * self.size
        self.live = <Py_ssize_t*>(self.x + 4 * self.size)

    cdef int run(self, double* w, Stopping stopping) except -1 nogil:
        cdef Totals totals, proven
        cdef Objectives found
        cdef Py_ssize_t idle = 0
        cdef double best
        cdef bint wants_stop
        self.term.set_point(w)
        self.term.follow(&totals)
        while True:
            best, found = stopping.best_gap, self.objectives(w, &totals)
            found.dual -= fabs(w[self.size - 1] * self.term.pull[self.size - 1]) if self.term.has_free_bias else 0
            wants_stop = stopping.wants_stop(found)
            if idle >= MOST_IDLE_STEPS and stopping.ending == RUNNING:
                stopping.ending, wants_stop = STALLED, True
            if wants_stop:
                self.term.prove(&proven)
                if stopping.is_over(self.objectives(w, &proven)):
                    return 0
                self.term.follow(&totals)
            memcpy(self.x, w, self.size * sizeof(double))
            if self.columns is None:
                self.search_signs()
            else:
                self.descend()
            if self.backtrack(w, found.primal, &totals) < (1 - 1e-15) * found.primal or stopping.gap < 0.9 * best:
                idle = -1
            idle, stopping.iterations = idle + 1, stopping.iterations + 1

    cdef Objectives objectives(self, const double* w, const Totals* totals) noexcept nogil:
        cdef double norm = 0, largest = 1
        cdef Py_ssize_t k
        for k in range(self.penalised):
            norm, largest = norm + fabs(w[k]), max(largest, fabs(self.term.pull[k]))
        return Objectives(norm + totals.loss, (totals.gain - totals.softening / largest) / largest, totals.support)

    cdef double backtrack(self, double* w, double primal, Totals* totals) except? -1 nogil:
        """Towards x. The whole step is tried first, because only it keeps the model's exact zeros."""
        cdef double step = 1, reached
        cdef Py_ssize_t k
        for k in range(self.size):
            self.direction[k] = self.x[k] - w[k]
        self.term.set_direction(self.direction)
        self.term.advance(step)
        while True:
            self.term.follow(totals)
            reached = self.objectives(self.x, totals).primal
            if reached <= (1 + 1e-14) * primal or step < 1e-12:
                memcpy(w, self.x, self.size * sizeof(double))
                return reached
            step /= 2
            self.term.advance(-step)
            for k in range(self.size):
                self.x[k] = w[k] + step * self.direction[k]

    cdef int descend(self) except -1 nogil:
        """By coordinates, until none violates by more than a share of the worst at the start (Yuan, Ho and Lin 2012,
        "An improved GLMNET"). Weights that are zero, and far from joining, wait for the next Newton step."""
        cdef const MatrixView* X = &self.columns.X
        cdef double* weights = <double*>self.matrices.reserve(2 * (X.features + 1) * sizeof(double))
        cdef double pull, penalty, worst = 0
        cdef Py_ssize_t j, k, count = 0
        cdef RowView view
        memset(weights, 0, 2 * (X.features + 1) * sizeof(double))
        for k in range(self.term.list_curved()):
            weights[self.term.listed[k]] = self.term.factors[k]
        for j in range(self.size):
            pull, penalty = self.term.pull[j], j < self.penalised
            if self.x[j] != 0 or fabs(pull) > 0.9 * penalty:
                worst = max(worst, fabs(pull - copysign(penalty, self.x[j])) if self.x[j] else fabs(pull) - penalty)
                view, self.numbers[j], self.live[count] = view_row(X, j), 1e-12, j
                for k in range(view.length):
                    self.numbers[j] += weights[column_at(view, k)] * value_at(X, view, k) ** 2
                count += 1
        for _ in range(SWEEPS):
            if not self.sweep(count, weights, weights + X.features + 1) > worst / 20:
                break
        return 0

    cdef double sweep(self, Py_ssize_t count, const double* weights, double* image) except -1 nogil:
        """Returns the worst violation. `image` is the weights times the change in the rows' values."""
        cdef const MatrixView* X = &self.columns.X
        cdef double target, dead, change, worst = 0
        cdef Py_ssize_t j, k
        cdef RowView view
        self.term.equations.team.poll()
        shuffle(self.live, count, &self.random_state)
        for j in self.live[:count]:
            view, dead = view_row(X, j), (j < self.penalised) / self.numbers[j]
            target = self.x[j] + (self.term.pull[j] - dot(X, view, image)) / self.numbers[j]
            change = target - min(max(target, -dead), dead) - self.x[j]
            if change != 0:
                self.x[j] += change
                worst = max(worst, fabs(change) * self.numbers[j])
                for k in range(view.length):
                    image[column_at(view, k)] += change * weights[column_at(view, k)] * value_at(X, view, k)
        return worst

    cdef int search_signs(self) except -1 nogil:
        """By linear solves, which no scaling slows (after Lee et al. 2006, "Efficient sparse coding algorithms").
        Guess the signs, solve, and go as far as the signs hold."""
        cdef Py_ssize_t j, k, size = self.size
        cdef double* H = <double*>self.matrices.reserve(2 * size * size * sizeof(double))
        cdef bint is_solved = True
        self.term.find_hessian(H)
        for j in range(size):
            for k in range(j):
                H[j * size + k] = H[k * size + j]
            H[j * size + j] = (1 + 1e-10) * max(H[j * size + j], 0.0) + 1e-10
            self.numbers[j], self.force[j] = (self.x[j] > 0) - (self.x[j] < 0), self.term.pull[j]
        for k in range(SWEEPS):
            if is_solved and not self.admit(H) and k:
                break
            is_solved = self.solve_for_signs(H, H + size * size)
        return 0

    cdef bint admit(self, const double* H) noexcept nogil:
        """Give signs to the zeros that violate most. Returns whether there were any."""
        cdef double* excess = self.direction
        cdef double most = 0
        cdef Py_ssize_t j
        for j in range(self.size):
            excess[j] = fabs(self.force[j]) - (j < self.penalised) if self.numbers[j] == 0 else 0
            excess[j] = excess[j] / sqrt(H[j * self.size + j]) if excess[j] > 1e-12 else 0
            most = max(most, excess[j])
        for j in range(self.size):
            if excess[j] >= most / 4 > 0:
                self.numbers[j] = copysign(1, self.force[j])
        return most > 0

    cdef bint solve_for_signs(self, const double* H, double* part) except -1 nogil:
        """Returns whether they all held."""
        cdef double* change = self.direction
        cdef double step = 1
        cdef Py_ssize_t a, b, j, count = 0
        for j in range(self.size):
            self.live[count] = j
            count += self.numbers[j] != 0
        for a in range(count):
            j = self.live[a]
            change[a] = self.force[j] - (j < self.penalised) * self.numbers[j]
            for b in range(a, count):
                part[a * count + b] = H[j * self.size + self.live[b]]
        self.term.equations.team.poll()
        self.term.equations.solve_in_place(part, count, change)
        for a in range(count):
            step = min(step, self.reach(self.live[a], change[a]))
        for a in range(count):
            j = self.live[a]
            self.term.equations.ops.row_add(H + j * self.size, -step * change[a], self.force, self.size)
            if self.reach(j, change[a]) <= step:
                self.x[j] = self.numbers[j] = 0
            else:
                self.x[j] += step * change[a]
        return step == 1

    cdef double reach(self, Py_ssize_t j, double change) noexcept nogil:
        """The step at which a weight's sign gives way."""
        return -self.x[j] / change if j < self.penalised and self.numbers[j] * change < 0 else INFINITY
