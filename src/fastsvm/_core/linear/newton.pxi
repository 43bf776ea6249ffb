"""Semismooth Newton inside an augmented Lagrangian, for the L2 penalty, after any passes of coordinate descent.

With its kinks rounded off, the objective is piecewise quadratic, and Newton's method with an exact
line search ends in a few steps, whatever the features' scales. Each outer step moves the rounding
to the new dual point and sharpens it (Li, Sun and Toh 2018, "A highly efficient semismooth Newton
augmented Lagrangian method for solving Lasso problems"). Squared losses need no outer steps.

But on separable rows with a large C, exact steps pass only a few kinks each. They then go on with a gentle
rounding, which stiffens like a path over C, and only as fast as the steps keep up.

It takes LossTerm and its structs from term.pxi, all of stopping.pxi, and BestWeights from best.pxi.
"""

cdef double GROWTH = 3
cdef double SOLVED = 0.05  # an outer step waits until Newton's decrement is this small beside the rounding's gap
cdef double WHOLE_STEP = 0.9  # and for a step so long: a shorter one has not found the band yet
cdef Py_ssize_t EASY_STAGE = 3  # steps between outer ones. After more, the rounding moves but is not sharpened.
cdef double STIFFEST = 1e10  # times the usual stiffness
cdef double SHORT_STEP = 0.25  # of a whole one
cdef double STEEP = 1e-3  # a loss is steep if its gentle stiffness is less
cdef double EASE = 200  # times the gentle stiffness, for a gentle rounding
cdef Py_ssize_t MOST_SHORT_STEPS = 3
cdef Py_ssize_t EARLY_STEPS = 30  # after more, a gentle rounding would undo too much
cdef Py_ssize_t FEW_SUPPORT = 2  # rows for each weight: with no more, they are nearly separable
cdef double TRIAL_SHARE = 5  # coordinate descent gets at least one in so many of its passes
cdef double STRETCH_SLACK = 1e-12  # keeps the margins above 1 despite rounding
cdef double CG_REDUCTION = 1e-3
cdef Py_ssize_t CG_STEPS = 1000
cdef double WIDE_GAP = 0.5
cdef Py_ssize_t LINE_STEPS = 100
cdef Py_ssize_t PASSES_PER_CHECK = 10
cdef Py_ssize_t MOST_IDLE_STEPS = 12


cdef struct Milestone:  # of coordinate descent
    double distance, passes


def minimise(LossTerm term, double[::1] w, Stopping stopping, *, double passes, double smooth_passes, double pivoting,
             double stiffness, double unit, bint factorises, double cg_patience, double cg_budget, bint may_ease,
             detour):
    """Improve w in place: by `passes` of coordinate descent, `pivoting` nanoseconds of the active-set method, and
    Newton's method, each if it is still needed.

    Returns the *detour* from the best w to where the methods stopped, or None if they stopped at it. A later solve goes
    on from there if it is given that `detour`. From the best w, it might only take the same steps again.

    `smooth_passes` take the place of `passes` where Newton's method is likely to be quick.
    `stiffness` is that of the first rounding, and `unit` the size of a residual at w = 0.
    `factorises`: Newton's steps come from a Cholesky factor, and not from conjugate gradients.
    `cg_patience`: they also do once one step has taken so many of those, or all the steps `cg_budget`. 0 means never.
    `may_ease`: a steep loss gets a gentle rounding, after coordinate descent or once those steps crawl.
    """
    cdef Newton newton = Newton(term, unit, factorises, cg_patience, cg_budget, may_ease)
    cdef BestWeights best = BestWeights(term.size)
    cdef Objectives found
    cdef bint begins_elsewhere = passes != 0 or detour is not None  # but w may yet be the best
    if begins_elsewhere and best.tells_rows_apart(&w[0]):
        with nogil:
            prove_objectives(term, &w[0], &found)
            best.note(&w[0], 1, found.primal)
    if detour is not None:
        np.asarray(w)[:] += detour
    with nogil:
        if passes:
            descend_and_check(term, &w[0], passes, smooth_passes, stopping, best)
        if stopping.ending == RUNNING and pivoting and stopping.max_iter > 2:
            term.pivot(&w[0], pivoting)
            stopping.iterations += 1
            stopping.methods |= BY_PIVOTS
            descend_and_check(term, &w[0], 0, 0, stopping, best)
        if stopping.ending == RUNNING:
            newton.run(&w[0], stiffness, passes > 0, stopping, best)
    if not best.beats_the_end(stopping):
        return None
    last = np.array(w)
    with nogil:
        best.restore(&w[0])
        is_proven_over(term, &w[0], stopping)  # the dual point stays
    return last - w


cdef Objectives objectives(LossTerm term, const double* w, const Totals* totals) noexcept nogil:
    cdef double dual = totals.gain - totals.softening - term.penalised(&term.pull[0], &term.pull[0]) / 2
    return Objectives(term.penalised(w, w) / 2 + totals.loss, dual, totals.support)


cdef int prove_objectives(LossTerm term, const double* w, Objectives* found) except -1 nogil:
    cdef Totals totals
    term.set_point(w)
    term.prove(&totals)
    found[0] = objectives(term, w, &totals)
    return 0


cdef bint is_proven_over(LossTerm term, const double* w, Stopping stopping) except -1 nogil:
    cdef Objectives found
    prove_objectives(term, w, &found)
    return stopping.is_over(found)


cdef double find_stretch(LossTerm term, const double* w, Objectives* found) noexcept nogil:
    """A factor on w that leaves no loss and lowers the primal objective, which it updates; or else 1.

    If w separates the rows, dividing it by its least margin m leaves |w|^2 / (2 m^2). At a large C that is near the
    optimum long before w's own objective is, in which each margin's shortfall counts C times.
    """
    cdef double margin = term.least_margin()
    if not 0 < margin < 1:
        return 1
    cdef double stretch = (1 + STRETCH_SLACK) / margin
    cdef double primal = stretch ** 2 * term.penalised(w, w) / 2
    if not primal < found.primal:
        return 1
    found.primal = primal
    return stretch


cdef bint is_over_stretched(LossTerm term, double* w, double stretch, Stopping stopping) except -1 nogil:
    """`is_over`, by a proof at w times `stretch`. Only if so does w keep that factor."""
    cdef Totals totals
    scale_point(term, w, stretch)
    term.prove(&totals)
    if stopping.is_over(objectives(term, w, &totals)):
        return True
    scale_point(term, w, 1 / stretch)
    return False


cdef int scale_point(LossTerm term, double* w, double factor) except -1 nogil:
    cdef Py_ssize_t k
    for k in range(term.size):
        w[k] *= factor
    return term.set_point(w)


cdef bint owes_a_step(LossTerm term, const double* w, double least_pull, Stopping stopping) noexcept nogil:
    """Is w still the start of all zeros, though the rows pull on it? With a small enough C that is within tol. But
    unlike the optimum, it tells no rows apart."""
    cdef bint is_pulled = False
    cdef Py_ssize_t k
    if stopping.iterations or stopping.ending != RUNNING:
        return False
    for k in range(term.size):
        if w[k] != 0:
            return False
        is_pulled |= fabs(term.pull[k]) > least_pull
    return is_pulled


cdef inline bint needs_rounding(LossTerm term, Py_ssize_t support) noexcept nogil:
    """Would Newton's exact steps be slow? A squared loss makes them so only if the rows are nearly separable."""
    return term.has_kinks or support < FEW_SUPPORT * term.size


cdef int descend_and_check(LossTerm term, double* w, double passes, double smooth_passes, Stopping stopping,
                           BestWeights best) except -1 nogil:
    """Coordinate descent on ever fewer rows, with a check of all of them each time that it thinks it is done.

    It goes on for as long as its recent pace would reach tol within `passes` more, or `smooth_passes` where Newton's
    method is likely to be quick.
    """
    cdef Totals totals
    cdef Objectives found
    cdef double began = stopping.iterations
    cdef double distance = INFINITY  # the logarithm of the least gap so far, over tol
    cdef Milestone older = Milestone(INFINITY, 0)  # the pace is measured from here,
    cdef Milestone newer = older  # and from here once the passes have doubled again
    cdef double goal, spent, made, stretch, patience
    cdef bint is_steep = passes > smooth_passes and not term.has_kinks and term.gentle_stiffness() < STEEP
    cdef bint is_on_pace, is_over
    term.prove(&totals)
    memcpy(w, &term.pull[0], (term.size - term.has_free_bias) * sizeof(double))
    while True:
        prove_objectives(term, w, &found)
        stretch = find_stretch(term, w, &found)
        spent = stopping.iterations - began
        if stopping.wants_stop(found):
            is_over = stopping.is_over(found) if stretch == 1 else is_over_stretched(term, w, stretch, stopping)
            if is_over:
                return 0
        best.note(w, stretch, found.primal)
        if not passes or stopping.iterations >= stopping.max_iter / 2:
            return 0
        if stopping.dual > 0:
            distance = min(distance, log((stopping.primal / stopping.dual - 1) / stopping.tol))
        if older.distance == INFINITY:
            older = newer = Milestone(distance, spent)
        elif spent >= 2 * newer.passes:
            older = newer
            newer = Milestone(distance, spent)
        patience = passes if is_steep or needs_rounding(term, found.support) else smooth_passes
        is_on_pace = distance * (spent - older.passes) <= patience * (older.distance - distance)
        if spent >= patience / TRIAL_SHARE and not is_on_pace:
            return 0
        goal = max(stopping.tol / 2, stopping.gap / 100) * (stopping.dual or stopping.primal / 100)
        made = term.descend(w, goal, min(passes, PASSES_PER_CHECK, stopping.max_iter / 2))
        stopping.iterations += max(made, 0.5)
        stopping.methods |= BY_COORDINATES


@cython.final
@cython.internal
cdef class Newton:
    cdef LossTerm term
    cdef bint factorises, may_ease
    cdef double cg_patience, cg_budget
    cdef Buffer vectors, hessian
    cdef double* descent  # (size,): minus the gradient
    cdef double* start  # (size,): the first w, if factors may take over
    cdef double* direction  # (size,), and then scratch
    cdef double step  # the last one's length
    cdef double decrement  # the fall that a whole one promised
    cdef double unit  # of the residuals
    cdef double stride  # a free intercept's step, where it has no curvature
    cdef bint is_rounded
    cdef Py_ssize_t steps, short_steps
    cdef Py_ssize_t cg_steps, last_cg_steps  # for all the steps, and for the last
    cdef Py_ssize_t stage_steps  # since the last outer step

    def __init__(self, LossTerm term, double unit, bint factorises, double cg_patience, double cg_budget,
                 bint may_ease):
        self.unit = unit
        self.term = term
        self.factorises = factorises
        self.cg_patience = cg_patience
        self.cg_budget = cg_budget
        self.may_ease = may_ease
        self.vectors = Buffer()
        self.hessian = Buffer()
        self.step = 1
        self.decrement = INFINITY
        self.is_rounded = term.has_kinks

    cdef int run(self, double* w, double stiffness, bint follows_descent, Stopping stopping,
                 BestWeights best) except -1 nogil:
        cdef double usual = stiffness if self.term.has_kinks else 2  # that of a squared loss itself
        cdef Py_ssize_t idle = 0  # steps in a row that have gained nothing
        cdef double primal, best_gap, rounding
        cdef Totals totals
        cdef bint wants_stop, has_gained
        self.descent = <double*>self.vectors.reserve(8 * self.term.size * sizeof(double))
        self.start = self.descent + self.term.size
        self.direction = self.start + self.term.size
        if self.cg_patience:
            memcpy(self.start, w, self.term.size * sizeof(double))
        if follows_descent and self.may_ease:
            stiffness = self.ease_after_descent(stiffness, stopping.support)
        self.term.set_point(w)
        if self.is_rounded:
            self.term.set_anchor(stiffness)
        while True:
            self.term.equations.team.poll()
            self.term.follow(&totals)
            best_gap = stopping.best_gap
            wants_stop = stopping.wants_stop(self.estimates(w, &totals))
            primal = stopping.primal
            best.note(w, 1, primal)
            # A step that a kink cut short gains little, however far off the minimum is.
            has_gained = stopping.gap < 0.9 * best_gap or not self.step * self.decrement <= 1e-15 * primal
            idle = 0 if has_gained else idle + 1
            if self.wants_exact_steps(idle, stiffness, totals.support):
                self.turn_to_factors(w, stopping.gap, &totals)
            if idle >= MOST_IDLE_STEPS and stopping.ending == RUNNING:
                stopping.ending = STALLED
                wants_stop = True
            # The part of the gap that is due to the rounding, which no Newton step can remove.
            rounding = totals.loss - (totals.gain - totals.softening - self.term.inner(w, &self.term.pull[0]))
            if wants_stop and not owes_a_step(self.term, w, 0, stopping) and is_proven_over(self.term, w, stopping):
                return 0
            if self.may_ease and self.is_crawling(stiffness, totals.support):
                stiffness = self.ease()
                self.term.forget()  # the steep loss's dual point is far too large
                self.term.set_anchor(stiffness)
                self.term.follow(&totals)
            elif self.is_rounded and rounding > stopping.tol * primal / 2 and (idle or self.is_solved(rounding)):
                if self.stage_steps <= EASY_STAGE:
                    stiffness = min(GROWTH * stiffness, STIFFEST * usual)
                if stiffness < usual:  # however long a gentle rounding takes to stiffen, that is no stall
                    idle = min(idle, 1)
                self.stage_steps = 0
                self.term.set_anchor(stiffness)
                self.term.follow(&totals)
            elif wants_stop:  # the proof has moved the dual point
                self.term.follow(&totals)
            stopping.methods |= BY_NEWTON if self.factorises else BY_CONJUGATE_GRADIENTS
            self.take_step(w)
            stopping.iterations += 1

    cdef double ease_after_descent(self, double stiffness, Py_ssize_t support) noexcept nogil:
        """The first stiffness, where coordinate descent has left a dual point with so many support vectors.

        That point is worth keeping, and a stiff rounding would soon throw it away.
        """
        if needs_rounding(self.term, support) and 0 < EASE * self.term.gentle_stiffness() < stiffness:
            return self.ease()
        return stiffness

    cdef bint is_solved(self, double rounding) noexcept nogil:
        """Is the rounded problem solved well enough for an outer step, if its rounding leaves this gap?"""
        return self.step >= WHOLE_STEP and self.decrement < SOLVED * rounding

    cdef bint wants_exact_steps(self, Py_ssize_t idle, double stiffness, Py_ssize_t support) noexcept nogil:
        """Should factors take over? Conjugate gradients may have proved slower, or their error may be what holds the
        steps back."""
        if self.factorises or not self.cg_patience:
            return False
        if idle or self.last_cg_steps > self.cg_patience or self.cg_steps > self.cg_budget:
            return True
        return not self.is_rounded and self.is_crawling(stiffness, support)

    cdef int turn_to_factors(self, double* w, double gap, Totals* totals) except -1 nogil:
        """On a steep squared loss, inexact steps leave many rows just past their kinks, where exact ones would crawl.
        So if the gap is still wide, factors begin again from the first point."""
        self.factorises = True
        if self.is_rounded or gap < WIDE_GAP:
            return 0
        self.steps = 0
        self.short_steps = 0
        memcpy(w, self.start, self.term.size * sizeof(double))
        self.term.set_point(w)
        return self.term.follow(totals)

    cdef bint is_crawling(self, double stiffness, Py_ssize_t support) noexcept nogil:
        """Have the first steps been cut short by a steep loss? Kinks do that to a few on any rows, so a loss that has
        them must also have few support vectors, and a rounding that is not gentle already."""
        if self.short_steps != MOST_SHORT_STEPS or self.steps >= EARLY_STEPS:
            return False
        cdef double gentle = self.term.gentle_stiffness()
        if self.term.has_kinks and (support >= FEW_SUPPORT * self.term.size or stiffness <= EASE * gentle):
            return False
        return 0 < gentle < STEEP

    cdef double ease(self) noexcept nogil:
        """Turn to a gentle rounding, which happens only once. Returns its stiffness."""
        self.is_rounded = True
        self.may_ease = False
        self.stage_steps = 0
        self.decrement = INFINITY
        return max(EASE * self.term.gentle_stiffness(), 1 / STIFFEST)

    cdef Objectives estimates(self, const double* w, const Totals* totals) noexcept nogil:
        cdef Objectives found = objectives(self.term, w, totals)
        if self.term.has_free_bias:
            found.dual -= fabs(w[self.term.size - 1] * self.term.pull[self.term.size - 1])
        return found

    cdef int take_step(self, double* w) except -1 nogil:
        cdef Py_ssize_t size = self.term.size
        cdef Py_ssize_t k
        for k in range(size):
            self.descent[k] = self.term.pull[k] - w[k]
        if self.term.has_free_bias:
            self.descent[size - 1] = self.term.pull[size - 1]
            self.stride = max(self.unit, fabs(w[size - 1]))  # coordinate descent may have left it far out
        if self.factorises:
            self.factorise()
        else:
            self.last_cg_steps = self.conjugate_gradients()
            self.cg_steps += self.last_cg_steps
        self.term.set_direction(self.direction)
        self.decrement = self.term.inner(self.descent, self.direction) / 2
        self.search_line(self.term.penalised(self.direction, w), self.term.penalised(self.direction, self.direction))
        self.steps += 1
        self.stage_steps += 1
        self.short_steps += self.step < SHORT_STEP
        self.term.advance(self.step)
        self.term.equations.ops.row_add(self.direction, self.step, w, size)
        return 0

    cdef double last_damping(self, double curvature) noexcept nogil:
        """What the last weight's curvature is raised by, where the norm raises the others' by 1. With an empty band
        a free intercept has no curvature, and is damped so that it takes one stride."""
        if not self.term.has_free_bias:
            return 1
        return fabs(self.descent[self.term.size - 1]) / self.stride + 1e-100 if curvature <= 0 else 0

    cdef int factorise(self) except -1 nogil:
        cdef Py_ssize_t size = self.term.size
        cdef Py_ssize_t k
        cdef double* H = <double*>self.hessian.reserve(size * size * sizeof(double))
        self.term.find_hessian(H)
        for k in range(size):
            H[k * size + k] += 1 if k < size - 1 else self.last_damping(H[k * size + k])
        memcpy(self.direction, self.descent, size * sizeof(double))
        return self.term.equations.solve_in_place(H, size, self.direction)

    cdef Py_ssize_t conjugate_gradients(self) except -1 nogil:
        """Find the direction without forming the Hessian. Returns the steps that this took."""
        cdef Py_ssize_t size = self.term.size
        cdef Py_ssize_t k
        cdef double* x = self.direction
        cdef double* scaling = x + size
        cdef double* residual = x + 2 * size
        cdef double* search = x + 3 * size
        cdef double* image = x + 4 * size
        cdef double* scaled = x + 5 * size
        self.term.find_diagonal(scaling)
        cdef double last = self.last_damping(scaling[size - 1])
        cdef double curvature, step, before
        for k in range(size):  # the full diagonal would spread the eigenvalues that are 1
            scaling[k] = 1 / ((1 if k < size - 1 else last) + scaling[k] / 100)
            x[k] = 0
            residual[k] = self.descent[k]
            search[k] = scaling[k] * self.descent[k]
        cdef double first = self.term.inner(residual, search)
        cdef double length = first
        cdef Py_ssize_t steps = 0
        while steps < CG_STEPS and length > CG_REDUCTION * first:
            steps += 1
            self.term.equations.team.poll()
            self.term.find_image(search, image)
            self.term.equations.ops.row_add(search, 1, image, size - 1)
            image[size - 1] += last * search[size - 1]
            curvature = self.term.inner(search, image)
            if not curvature > 0:
                break
            step = length / curvature
            for k in range(size):
                x[k] += step * search[k]
                residual[k] -= step * image[k]
                scaled[k] = scaling[k] * residual[k]
            before = length
            length = self.term.inner(residual, scaled)
            for k in range(size):
                search[k] = scaled[k] + length / before * search[k]
        return steps

    cdef int search_line(self, double norm_slope, double norm_curvature) except -1 nogil:
        """The root in [0, 1] of the derivative, which rises piecewise linearly: Newton's method in a bracket."""
        cdef double low = 0
        cdef double high = 1
        cdef double slope, curvature, guess
        cdef Derivatives loss
        self.step = 1
        for _ in range(LINE_STEPS):
            self.term.differentiate(self.step, &loss)
            slope = loss.slope + norm_slope + self.step * norm_curvature
            curvature = loss.curvature + norm_curvature
            if fabs(slope) <= 2e-3 * self.decrement or (self.step == 1 and slope < 0):
                break
            if slope < 0:
                low = self.step
            else:
                high = self.step
            guess = self.step - slope / curvature if curvature > 0 else low
            if low < guess < high:
                self.step = guess
            else:
                self.step = (low + high) / 2 if low else high / 8
            if high - low < 1e-6 * high:
                break
        return 0
