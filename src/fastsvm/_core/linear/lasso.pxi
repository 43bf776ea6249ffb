"""The L1 penalty with the squared hinge: proximal Newton.

    primal   |w|_1 + sum of cost max(0, 1 - y w.x)^2
    dual     gain - softening,   subject to  |pull| <= 1 in every entry

Shrinking the loss's gradient until it meets that constraint gives a dual point. Each step minimises the model
|x|_1 - pull'd + d'Hd / 2, where d = x - w: by coordinate descent, or by the active-set method where the weights in
play are few. A free intercept is in neither the norm nor the constraint.

It takes Design from design.pxi, Totals from term.pxi, Hinges from hinges.pxi, EXACT from box.pxi, all of stopping.pxi,
BestWeights from best.pxi, BandColumns from band.pxi, all of anderson.pxi, and owes_a_step and MOST_IDLE_STEPS from
newton.pxi.
"""

cdef Py_ssize_t SWEEPS = 100  # of coordinate descent, at most, on one model
cdef Py_ssize_t STIFF_SWEEPS = 5  # the same, where the active-set method is going to finish it
cdef Py_ssize_t EASY_STEPS = 25  # a stage that needs more has every model finished by the active-set method
cdef Py_ssize_t ORTHANTS = 3  # the most choices of signs that it tries on one model
cdef Py_ssize_t PIVOTS_PER_WEIGHT = 10  # in one orthant
cdef Py_ssize_t FEW_PIVOTED = 400  # weights in play: so few are always worth the active-set method
cdef Py_ssize_t MOST_PIVOTED = 2048  # up to so many are, once coordinate descent has spent what it would cost
cdef double FLAT = 1e-10  # is added to the curvature, which an empty band lacks
cdef double PATH_START = 100  # the pull at zero that calls for a path
cdef double TALL = 10  # rows for each weight: so many are seldom separable, so a Hessian first tries without a path
cdef double FEW_IN_BAND = 2  # rows for each weight
cdef double OVERSHOT = 0.9  # rows for each weight that is not zero: an optimum has at least about one
cdef double HIGHEST_PENALTY = 1e8  # at which a path starts, which bounds its length
cdef double PATH_FACTOR = 2  # the penalty's least fall from one stage to the next
cdef double HASTE = 1.5  # that fall grows by this after a stage that took one step on the Hessian
cdef double STAGE_PULL = 1.5  # times the penalty: a stage is solved once no pull is larger
cdef Py_ssize_t MOST_STAGE_STEPS = 12
cdef double CLOSE_PULL = 1.05  # the same two, for a stage that must be solved closely
cdef Py_ssize_t MOST_CLOSE_STEPS = 25
cdef Py_ssize_t PATH_STEPS = 100  # a fit with fewer left does not go back to take the path


def minimise_l1(Hinges term, Design columns, double[::1] w, Stopping stopping, *, bint may_follow_path, bint may_pivot):
    """Improve w in place. `columns` is the transposed design, with the constant. Without it, the Hessian is formed.

    `may_follow_path`: with a large C, the penalty starts high and falls in stages.
    `may_pivot`: with `columns`, the active-set method finishes a model that has few weights in play.
    """
    cdef ProximalNewton newton = ProximalNewton(term, columns, may_pivot)
    with nogil:
        newton.run(&w[0], may_follow_path, stopping)


@cython.final
@cython.internal
cdef class ProximalNewton:
    cdef Hinges term
    cdef Design columns
    cdef bint may_pivot
    cdef Py_ssize_t size  # the weights
    cdef Py_ssize_t penalised  # those in the norm
    cdef Buffer vectors, matrices, hessian
    cdef Pivoting pivoting
    cdef BandColumns band  # if there are `columns`
    cdef Anderson anderson
    cdef BestWeights best
    cdef double penalty  # what the norm is multiplied by, until the path has come down to 1
    cdef double fall  # the factor by which it last fell
    cdef Py_ssize_t stage_steps  # since then
    cdef double* x  # (size,), as are the next four
    cdef double* direction
    cdef double* curvatures
    cdef double* force  # the model's smooth part's descent
    cdef Py_ssize_t* live
    cdef Py_ssize_t count  # of the live weights in the Hessian
    cdef bint is_stiff  # coordinate descent is too slow, and the live weights are few
    cdef double spent  # by coordinate descent, in values visited
    cdef uint64_t random_state

    def __init__(self, Hinges term, Design columns, bint may_pivot):
        self.term = term
        self.columns = columns
        self.may_pivot = may_pivot
        self.size = term.size
        self.penalised = term.size - term.has_free_bias
        self.vectors = Buffer()
        self.matrices = Buffer()
        self.hessian = Buffer()
        self.pivoting = Pivoting(term.equations.isa, term.equations.team)
        self.band = None if columns is None else BandColumns(columns)
        self.anderson = Anderson()
        self.best = BestWeights(self.size)
        self.penalty = 1
        self.fall = PATH_FACTOR
        self.x = <double*>self.vectors.reserve(5 * self.size * sizeof(double))
        self.direction = self.x + self.size
        self.curvatures = self.x + 2 * self.size
        self.force = self.x + 3 * self.size
        self.live = <Py_ssize_t*>(self.x + 4 * self.size)

    cdef int run(self, double* w, bint may_follow_path, Stopping stopping) except -1 nogil:
        cdef Totals totals, proven
        cdef Objectives found
        cdef Py_ssize_t idle = 0  # steps in a row that have gained nothing
        cdef double best_gap
        cdef bint wants_stop, has_fallen
        self.term.set_point(w)
        self.term.follow(&totals)
        if self.is_worse_than_zero(w, totals.loss):  # such a warm start would only forgo the path
            self.go_to_zero(w, &totals)
        cdef bint is_steep = may_follow_path and self.norm(w) == 0 and self.largest_pull() > PATH_START
        cdef bint path_waits = is_steep and self.columns is None and self.term.count > TALL * self.size
        if is_steep and not path_waits:
            self.begin_path()
        while True:
            self.best.note(w, 1, self.norm(w) + totals.loss)
            path_waits &= stopping.iterations + PATH_STEPS <= stopping.max_iter
            if path_waits and self.is_crawling(w, totals.support):
                path_waits = False
                self.go_to_zero(w, &totals)
                self.begin_path()
            best_gap = stopping.best_gap
            found = self.objectives(w, &totals)
            if self.term.has_free_bias:
                found.dual -= fabs(w[self.size - 1] * self.term.pull[self.size - 1])
            wants_stop = stopping.wants_stop(found) and not owes_a_step(self.term, w, 1 + 1e-9, stopping)
            if idle >= MOST_IDLE_STEPS and stopping.ending == RUNNING:
                stopping.ending = STALLED
                wants_stop = True
            if wants_stop:
                self.term.prove(&proven)
                if stopping.is_over(self.objectives(w, &proven)):
                    return self.end_at_best(w, stopping)
                self.term.follow(&totals)
            has_fallen = self.take_step(w, self.stage_steps > EASY_STEPS, &totals)
            if has_fallen or stopping.gap < 0.9 * best_gap or self.penalty > 1:
                idle = 0
            else:
                idle += 1
            self.follow_path(w, totals.support)
            stopping.iterations += 1
            stopping.methods |= BY_PROXIMAL_NEWTON

    cdef bint take_step(self, double* w, bint is_late, Totals* totals) except -1 nogil:
        """Minimise the model at w, and move towards that minimum. Returns whether the objective fell."""
        memcpy(self.x, w, self.size * sizeof(double))
        if self.columns is None:
            self.solve_on_hessian()
        else:
            self.descend(w, is_late)
        cdef double before = self.penalty * self.norm(w) + totals.loss
        return self.backtrack(w, before, totals) < (1 - 1e-15) * before

    cdef inline double penalty_on(self, Py_ssize_t weight) noexcept nogil:
        return self.penalty if weight < self.penalised else 0

    cdef Objectives objectives(self, const double* w, const Totals* totals) noexcept nogil:
        cdef double largest = self.largest_pull()
        cdef double dual = (totals.gain - totals.softening / largest) / largest
        return Objectives(self.norm(w) + totals.loss, dual, totals.support)

    cdef double norm(self, const double* w) noexcept nogil:
        cdef double total = 0
        cdef double weight
        for weight in w[:self.penalised]:
            total += fabs(weight)
        return total

    cdef double largest_pull(self) noexcept nogil:
        """The largest pull on a penalised weight, or 1 if that is more."""
        cdef double largest = 1
        cdef Py_ssize_t k
        for k in range(self.penalised):
            largest = max(largest, fabs(self.term.pull[k]))
        return largest

    cdef bint is_crawling(self, const double* w, Py_ssize_t support) noexcept nogil:
        """Have the easy steps left so few rows in the band that they are nearly separable? That shows sooner if w is
        overshot."""
        if self.stage_steps >= EASY_STEPS:
            return self.stage_steps == EASY_STEPS and support < FEW_IN_BAND * self.size
        return self.is_overshot(w, support)

    cdef bint is_overshot(self, const double* w, Py_ssize_t support) noexcept nogil:
        """Are the band's rows too few to determine the weights that are not zero?"""
        cdef Py_ssize_t nonzeros = 0
        cdef double weight
        for weight in w[:self.size]:
            nonzeros += weight != 0
        return support < OVERSHOT * nonzeros

    cdef bint is_worse_than_zero(self, const double* w, double loss) noexcept nogil:
        cdef double norm = self.norm(w)
        cdef double loss_at_zero = 0
        cdef Py_ssize_t k
        if not norm > 0:
            return False
        for k in range(self.term.count):
            loss_at_zero += self.term.costs[k]
        return not norm + loss < loss_at_zero

    cdef int go_to_zero(self, double* w, Totals* totals) except -1 nogil:
        memset(w, 0, self.size * sizeof(double))
        self.stage_steps = 0
        self.term.set_point(w)
        return self.term.follow(totals)

    cdef int end_at_best(self, double* w, Stopping stopping) except -1 nogil:
        cdef Totals proven
        if not self.best.beats_the_end(stopping):
            return 0
        self.best.restore(w)
        self.term.set_point(w)
        self.term.follow(&proven)
        self.term.prove(&proven)
        return stopping.note(self.objectives(w, &proven))

    cdef void begin_path(self) noexcept nogil:
        """Start from a higher penalty, for a large C. Otherwise the first model would let in every weight, and most
        would be slow to leave again. On separable rows, each step would also bring back only a few of the many rows
        that the first ones drove out of the band."""
        self.is_stiff = self.columns is not None and self.may_pivot and self.term.count < FEW_PIVOTED
        self.penalty = min(self.largest_pull() / (PATH_FACTOR if self.is_stiff else PATH_START), HIGHEST_PENALTY)

    cdef void follow_path(self, const double* w, Py_ssize_t support) noexcept nogil:
        """After a step, lower the penalty if its stage is nearly solved. A path that outran w would be no help.
        Coordinate descent sheds spare weights only while the penalty is high, so an overshot w must come closer."""
        cdef bint is_easy
        self.stage_steps += 1
        if self.penalty == 1:
            return
        cdef bint is_close = self.columns is not None and self.is_overshot(w, support)
        cdef double pull = CLOSE_PULL if is_close else STAGE_PULL
        cdef Py_ssize_t most_steps = MOST_CLOSE_STEPS if is_close else MOST_STAGE_STEPS
        if self.largest_pull() < pull * self.penalty or self.stage_steps >= most_steps:
            is_easy = self.stage_steps == 1 and self.columns is None
            self.fall = HASTE * self.fall if is_easy else PATH_FACTOR
            self.penalty = max(self.penalty / self.fall, 1.0)
            self.stage_steps = 0

    cdef double backtrack(self, double* w, double primal, Totals* totals) except? -1 nogil:
        """Move w towards x, and return the objective there. The whole step is tried first, because only it keeps the
        model's exact zeros."""
        cdef double step = 1
        cdef double reached
        cdef Py_ssize_t k
        for k in range(self.size):
            self.direction[k] = self.x[k] - w[k]
        self.term.set_direction(self.direction)
        self.term.advance(step)
        while True:
            self.term.follow(totals)
            reached = self.penalty * self.norm(self.x) + totals.loss
            if reached <= (1 + 1e-14) * primal or step < 1e-12:
                memcpy(w, self.x, self.size * sizeof(double))
                return reached
            step /= 2
            self.term.advance(-step)
            for k in range(self.size):
                self.x[k] = w[k] + step * self.direction[k]

    cdef int descend(self, const double* w, bint is_late) except -1 nogil:
        """Minimise the model by coordinates, until none violates by more than a share of the worst at the start (Yuan,
        Ho and Lin 2012, "An improved GLMNET")."""
        cdef double worst = 0
        cdef Py_ssize_t count = self.enlist(&worst)
        cdef Py_ssize_t band = self.band.A.features
        cdef double* image = <double*>self.matrices.reserve((band + 1) * sizeof(double))  # A (x - w)
        memset(image, 0, (band + 1) * sizeof(double))
        self.anderson.clear(count, count + band)
        for _ in range(STIFF_SWEEPS if self.is_stiff else SWEEPS):
            if self.anderson.count == 0:
                shuffle(self.live, count, &self.random_state)
                self.remember(count, image)
            if not self.sweep(count, image) > worst / 20:
                return self.solve_on_live_hessian(count, image) if is_late or self.is_stiff else 0
            self.remember(count, image)
            if self.anderson.count > REMEMBERED:
                self.leap(w, count, image)
        return self.solve_on_live_hessian(count, image)

    cdef Py_ssize_t enlist(self, double* worst) except -1 nogil:
        """List the live weights, take their columns, and find the worst violation. Returns their count. Weights that
        are zero, and far from joining, wait for the next step."""
        cdef double pull, penalty, violation
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t j
        for j in range(self.size):
            pull = self.term.pull[j]
            penalty = self.penalty_on(j)
            if self.x[j] != 0 or fabs(pull) > 0.9 * penalty:
                violation = fabs(pull - copysign(penalty, self.x[j])) if self.x[j] else fabs(pull) - penalty
                worst[0] = max(worst[0], violation)
                self.live[count] = j
                count += 1
        self.band.take(self.term, self.live, count)
        for j in self.live[:count]:
            self.curvatures[j] = 1e-12 + self.band.squares(j)
        return count

    cdef double sweep(self, Py_ssize_t count, double* image) except -1 nogil:
        """Move each live weight once, and return the worst violation."""
        cdef const MatrixView* A = &self.band.A
        cdef double worst = 0
        cdef double target, dead, change
        cdef Py_ssize_t j
        cdef RowView view
        self.term.equations.team.poll()
        for j in self.live[:count]:
            view = self.band.views[j]
            self.spent += view.length
            dead = self.penalty_on(j) / self.curvatures[j]
            target = self.x[j] + (self.term.pull[j] - dot(A, view, image)) / self.curvatures[j]
            change = target - min(max(target, -dead), dead) - self.x[j]
            if change != 0:
                self.x[j] += change
                worst = max(worst, fabs(change) * self.curvatures[j])
                add(A, view, change, image)
        return worst

    cdef void remember(self, Py_ssize_t count, const double* image) noexcept nogil:
        cdef double* iterate = self.anderson.add_iterate()
        cdef Py_ssize_t a
        for a in range(count):
            iterate[a] = self.x[self.live[a]]
        memcpy(iterate + count, image, self.band.A.features * sizeof(double))

    cdef int leap(self, const double* w, Py_ssize_t count, double* image) except -1 nogil:
        """Move to the extrapolated point, if the model is lower there."""
        cdef const double* latest = self.anderson.iterates + REMEMBERED * self.anderson.length
        cdef const double* guess = self.anderson.extrapolate(self.term.equations)
        cdef Py_ssize_t a
        if self.model_at(guess, w, count) < self.model_at(latest, w, count):
            for a in range(count):
                self.x[self.live[a]] = guess[a]
            memcpy(image, guess + count, self.band.A.features * sizeof(double))
        return 0

    cdef double model_at(self, const double* iterate, const double* w, Py_ssize_t count) noexcept nogil:
        cdef double total = self.band.A.ops.row_squares(iterate + count, self.band.A.features) / 2
        cdef Py_ssize_t a, j
        for a in range(count):
            j = self.live[a]
            total += self.penalty_on(j) * (fabs(iterate[a]) - fabs(w[j])) - self.term.pull[j] * (iterate[a] - w[j])
        return total

    cdef int solve_on_hessian(self) except -1 nogil:
        cdef Py_ssize_t j
        self.term.find_hessian(self.reserve_hessian(self.size))
        for j in range(self.size):
            self.live[j] = j
            self.force[j] = self.term.pull[j]
        return self.search_orthants(self.size)

    cdef int solve_on_live_hessian(self, Py_ssize_t count, double* image) except -1 nogil:
        """Finish the model by the active-set method, if coordinate descent has left few weights in play."""
        cdef const MatrixView* A = &self.band.A
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t a, b
        for a in self.live[:count]:
            self.live[kept] = a
            self.force[a] = self.term.pull[a] - dot(A, self.band.views[a], image)
            kept += self.x[a] != 0 or fabs(self.force[a]) > 0.9 * self.penalty_on(a)
        self.is_stiff = self.may_pivot and self.repays_pivots(kept)
        if not self.is_stiff:
            return 0
        cdef double* H = self.reserve_hessian(kept)
        for a in range(kept):
            memset(image, 0, A.features * sizeof(double))
            add(A, self.band.views[self.live[a]], 1, image)
            for b in range(a, kept):
                H[a * kept + b] = dot(A, self.band.views[self.live[b]], image)
        return self.search_orthants(kept)

    cdef bint repays_pivots(self, Py_ssize_t count) noexcept nogil:
        """Is the active-set method worth its Hessian and its factors, for the first so many live weights?"""
        cdef double cost = <double>count ** 3 / 10
        cdef Py_ssize_t weight
        for weight in self.live[:count]:
            cost += self.band.views[weight].length * (count / 2.0)
        return count <= FEW_PIVOTED or (count <= MOST_PIVOTED and self.spent > cost)

    cdef double* reserve_hessian(self, Py_ssize_t count) except NULL nogil:
        self.count = count
        return <double*>self.hessian.reserve((6 + count) * count * sizeof(double))

    cdef int search_orthants(self, Py_ssize_t count) except -1 nogil:
        """Minimise the model over the live weights. Once their signs are fixed it is a quadratic in a box, and no
        scaling slows its solution."""
        if count == 0:
            return 0
        cdef double* lowers = <double*>self.hessian.data + count * count
        cdef double* uppers = lowers + count
        cdef double* tilts = lowers + 2 * count
        cdef double* scales = lowers + 3 * count
        cdef Quadratic q = Quadratic(self.pivoting.ops, hessian_row, <void*>self, count, count, False, 1, lowers,
                                     uppers, NULL, lowers + 4 * count, lowers + 5 * count)
        cdef double goal = INFINITY
        cdef double sign
        cdef Py_ssize_t a
        equilibrate(<double*>self.hessian.data, count, scales)
        for a in range(count):
            q.values[a] = self.x[self.live[a]] / scales[a]
            q.gradient[a] = self.force[self.live[a]] * scales[a]
            tilts[a] = 0
            goal = min(goal, EXACT * scales[a])
        for _ in range(ORTHANTS):
            for a in range(count):
                q.gradient[a] += tilts[a]
                sign = copysign(self.live[a] < self.penalised, q.values[a] or q.gradient[a])
                lowers[a] = 0 if sign > 0 else -INFINITY
                uppers[a] = 0 if sign < 0 else INFINITY
                tilts[a] = sign * self.penalty * scales[a]
                q.gradient[a] -= tilts[a]
            self.pivoting.run(q, goal, Effort(INFINITY, PIVOTS_PER_WEIGHT * count, count + 1))
            if self.pivoting.steps <= 1:
                break
        for a in range(count):
            self.x[self.live[a]] = q.values[a] * scales[a]
        return 0


cdef void equilibrate(double* H, Py_ssize_t size, double* scales) noexcept nogil:
    """Scale H to a diagonal of 1, and fill in its lower triangle."""
    cdef Py_ssize_t j, k
    for j in range(size):
        scales[j] = 1 / sqrt(max(H[j * size + j], 0.0) + FLAT)
        H[j * size + j] = 1 + FLAT
        for k in range(j):
            H[j * size + k] = H[k * size + j] = H[k * size + j] * scales[j] * scales[k]


cdef const void* hessian_row(void* newton, Py_ssize_t a) except NULL nogil:
    return <double*>(<ProximalNewton>newton).hessian.data + a * (<ProximalNewton>newton).count
