"""The outer loop: nested working sets in float32, then proof in float64.

`descend` improves one level. If enough of its variables can no longer violate, the rest are
compacted into a level of their own, and only their net change is applied to those left out.
Otherwise it solves a working set by SMO. `refine` alternates that with certification.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, isfinite, sqrt

from fastsvm._core.cache cimport RowCache
from fastsvm._core.dual cimport Variable
from fastsvm._core.platform cimport monotonic_seconds
from fastsvm._core.polish cimport polish
from fastsvm._core.shard cimport LARGEST_WORKING_SET, Certificate, LocalShard, Shard, Survey
from fastsvm._core.simd cimport unit_roundoff
from fastsvm._core.smo cimport Outcome, Quota, Smo

cdef enum:
    SMALLEST_WORKING_SET = 64
    HISTORY_LENGTH = 128
    FLOAT32_PASSES = 8
    FRUITLESS_PASSES = 3
    MOST_CRAWLS = 20  # stints of SMO that fall short, before float32 is given up

cdef double COMPACT_BELOW = 0.7  # the share of a level that is still active
cdef double BLOCK_REDUCTION = 0.2, LEVEL_REDUCTION = 0.03  # of the violation, before going back up
cdef double WHOLE_REDUCTION = 1e-4  # as far as a block's float32 gradient can be trusted
cdef double REPEATS = 2  # a level whose kernel matrix could have been computed this often is worth caching
cdef double THINNEST_MARGIN = 1e-4  # with this much rounding, the classes' hulls touch as far as float64 can tell
cdef double TRUSTED = 100  # times tol: the real error within such a bound is a small part of tol
cdef double VANISHING = 100  # times the rounding

cdef enum Status:
    RUNNING, CONVERGED, MAX_ITER, BUDGET, MAX_TIME, CALLBACK, STALLED, UNBOUNDED, VANISHED, OVERFLOW

cdef struct Routes:  # how many rounds took each
    Py_ssize_t nested, lazy, whole_block, working_set, float64, newton

cdef tuple STATUS_NAMES = ("running", "converged", "max_iter", "budget", "max_time", "callback", "stalled",
                           "unbounded", "vanished", "overflow")


@cython.final
cdef class Solver:
    """Solves problems on one source, one after another, reusing its memory.

    Once the time is up or an observer has asked to stop, each further problem gets one round.
    """

    cdef RowCache source
    cdef Smo smo
    cdef LocalShard root, part
    cdef double tol, goal, deadline, began
    cdef bint shrinking, starts_precise, precise, is_cone, is_rescaled, is_trusting, is_reused, was_stopped
    cdef Py_ssize_t max_steps, budget, pause_at
    cdef object observer
    cdef Status status
    cdef Routes routes
    cdef Py_ssize_t steps, rounds, support, crawls, depth, evaluated
    cdef double objective, noise, resolution
    cdef double spent  # kernel values, counted as if there were no cache
    cdef double[:, ::1] history
    cdef Py_ssize_t recorded, record_every, observed

    def __init__(self, RowCache source, *, double tol, bint precise, bint shrinking, Py_ssize_t max_steps,
                 double seconds, bint is_reused=False):
        """`is_reused`: several problems in a row will have the same rows."""
        self.source, self.smo = source, Smo(source)
        self.root, self.part = LocalShard(source), LocalShard(source)
        self.tol, self.starts_precise, self.shrinking, self.max_steps = tol, precise, shrinking, max_steps
        self.deadline, self.is_reused = monotonic_seconds() + seconds, is_reused
        self.history = np.empty((HISTORY_LENGTH + 1, 4))

    def solve(self, variables, observer=None, *, bint is_cone=False, bint is_rescaled=False,
              const double[::1] earlier=None, bint is_trusting=False):
        """Optimise an array of Variable in place, or a Shard. Returns the certificate, the status and some counts.

        Between rounds, `observer(steps, violation, objective, support)` may return True to stop.
        `is_cone`: the box is open-ended, as for a hard margin.
        `is_rescaled`: the solution will be divided by r, half the distance between the offsets.
        `earlier`: the values that the variables' gradient is right for. Without them it is computed.
        `is_trusting`: the solution is only a means to an end, so a gradient with a small error bound is
        not checked. With `earlier`, it is a variation of the last problem, and keeps its precision.
        """
        cdef Certificate proof
        cdef Shard shard = variables if isinstance(variables, Shard) else self.root
        cdef bint is_resumed = earlier is not None
        if shard is self.root:
            self.root.load(variables.view(np.uint8))
        self.is_cone, self.is_rescaled, self.is_trusting, self.observer = is_cone, is_rescaled, is_trusting, observer
        self.precise = self.starts_precise or (self.precise and is_resumed and is_trusting)
        self.reset(shard.count)
        with nogil:
            if is_resumed:
                self.root.resume(self.precise, &earlier[0])
            elif not shard.is_remote:
                self.root.start(self.precise)
            self.refine(shard, 2000 + shard.count, &proof)
            self.record(proof.violation)
        return dict(
            proof, status=STATUS_NAMES[<int>self.status], steps=self.steps, seconds=monotonic_seconds() - self.began,
            evaluations=self.source.evaluations() - self.evaluated, history=np.array(self.history[:self.recorded]),
            routes=self.routes)

    def latest_values(self):
        """For an observer. The array's own values, which its gradient is right for, lag behind the nested levels'."""
        cdef LocalShard level = self.root
        cdef const Variable* v
        values, places = np.empty(level.count), np.arange(level.count)
        for depth in range(self.depth + 1):
            if depth:
                level = self.part if depth == 1 else level.spare
                places = places[np.asarray(<Py_ssize_t[:level.count]>level.origins.data)]
            values[places] = [v.value for v in level.variables[:level.count]]
        return values

    cdef void reset(self, Py_ssize_t variables) noexcept:
        self.status, self.began, self.evaluated = RUNNING, monotonic_seconds(), self.source.evaluations()
        self.steps = self.rounds = self.crawls = self.support = self.recorded = self.observed = self.depth = 0
        self.source.is_eager = self.is_reused
        self.objective = self.spent = self.resolution = 0
        self.record_every, self.goal, self.routes = 1, self.tol, Routes(0, 0, 0, 0, 0, 0)
        self.budget = 20_000_000 + 2000 * variables

    cdef int refine(self, Shard shard, Py_ssize_t epoch, Certificate* proof) except -1 nogil:
        cdef double best = INFINITY, last = INFINITY
        cdef Py_ssize_t passes = 0, fruitless = 0
        while True:
            self.noise, self.pause_at = 0, self.steps + epoch if self.is_cone else self.budget
            self.descend(shard, self.part, 0.95 * self.goal)
            shard.certify(self.goal, TRUSTED * self.goal if self.is_trusting and not self.precise else 0, proof)
            self.judge(proof)
            if self.status != RUNNING:
                return 0
            passes += 1
            if not self.precise:
                self.precise = passes == FLOAT32_PASSES or proof.drift > min(last, max(1.0, proof.scale)) / 4
            elif self.steps < self.pause_at:
                fruitless = 0 if proof.violation < best / 2 else fruitless + 1
                best = min(best, proof.violation)
            if fruitless == FRUITLESS_PASSES:
                self.status = STALLED
                return 0
            # The best multiple of a point in a cone. Where the classes' hulls meet, this grows the
            # point geometrically, while SMO alone would creep towards infinity.
            if self.is_cone and proof.linear > 1.25 * proof.quadratic > 0:
                shard.stretch(min(proof.linear / proof.quadratic, 1e3))
                best = INFINITY
            last = proof.violation

    cdef void judge(self, const Certificate* proof) noexcept nogil:
        self.objective, self.support = proof.linear - proof.quadratic / 2, proof.support
        self.resolution = proof.resolution
        cdef double r = (proof.offsets[1] - proof.offsets[0]) / 2 if self.is_rescaled else 1
        # Until r stands clear of the violation, even its sign is unknown.
        self.goal = self.tol * min(1.0, r) if r > proof.violation or not self.is_rescaled else proof.violation / 100
        if r > 0 and proof.violation + proof.resolution <= self.tol * min(1.0, r):
            self.status = CONVERGED
        elif self.is_rescaled and max(r, proof.violation) <= VANISHING * proof.resolution:
            self.status = VANISHED
        elif self.is_cone and self.steps and (proof.resolution > THINNEST_MARGIN * proof.scale
                                              or proof.quadratic <= 0):
            self.status = UNBOUNDED
        elif not isfinite(proof.violation):
            self.status = OVERFLOW

    cdef int descend(self, Shard level, LocalShard part, double target) except -1 nogil:
        cdef Survey survey
        cdef Py_ssize_t size, before
        while True:
            level.candidates(&survey)
            if not max(target, self.noise_floor()) < survey.violation < INFINITY or self.must_stop(survey.violation):
                return 0
            self.source.is_eager = self.is_reused or self.spent > REPEATS * survey.variables * survey.variables
            before, size = self.steps, self.working_set_size(&survey)
            if level.is_remote or (size < survey.variables and self.should_compact(&survey)):
                level.gather(0, part)
                part.ensure_spare()
                self.routes.nested += 1
                self.depth += 1
                self.descend(part, part.spare, max(target, LEVEL_REDUCTION * survey.violation))
                self.depth -= 1
            else:
                level.gather(size, part)
                if self.is_lazy():
                    self.solve_lazily(part, survey.violation, target)
                else:
                    self.solve_block(part, &survey, target)
            level.update(self.precise, part)
            if self.steps == before:
                return 0

    cdef bint should_compact(self, const Survey* survey) noexcept nogil:
        return self.shrinking and survey.active <= COMPACT_BELOW * survey.variables

    cdef Py_ssize_t working_set_size(self, const Survey* survey) noexcept nogil:
        """Room for the free variables twice over, and enough to repay a pass over the level."""
        cdef bint is_costly = self.source.is_costly()  # then every row that moves in vain is a waste
        cdef Py_ssize_t wanted = max((2 - is_costly) * survey.free, survey.variables // 25)
        cdef bint is_mostly_free = survey.variables <= min(16 * survey.free, <Py_ssize_t>LARGEST_WORKING_SET)
        if self.is_lazy() or (is_mostly_free and not is_costly):  # each round would recompute the free rows
            return survey.variables
        if 2 * survey.free > 3 * LARGEST_WORKING_SET and not self.source.is_eager:  # no set can hold them
            return LARGEST_WORKING_SET // 2
        return min(max(wanted // SMALLEST_WORKING_SET, 1) * SMALLEST_WORKING_SET, <Py_ssize_t>LARGEST_WORKING_SET)

    cdef bint is_lazy(self) noexcept nogil:
        """A small problem starts as plain SMO, which computes only the lines that it needs."""
        return self.source.has_quick_lines and self.rounds == 0 < self.root.count <= LARGEST_WORKING_SET

    cdef double noise_floor(self) noexcept nogil:
        """About the rounding that is in the gradient. Chasing less is futile."""
        cdef double share = 1 / 16.0 if self.precise else 1 / 32.0
        return max(self.resolution / 2, share * unit_roundoff(self.source.table(self.precise)) * sqrt(self.noise))

    cdef int solve_block(self, LocalShard block, const Survey* survey, double target) except -1 nogil:
        """A round costs a block and a pass over the level, so it does not stop after a few outliers."""
        cdef bint is_whole = block.count == survey.variables
        cdef Quota quota
        cdef Outcome outcome = Outcome(0, 0, 0, 0, 0, 0)
        cdef Py_ssize_t stint = 10 * max(block.count, <Py_ssize_t>SMALLEST_WORKING_SET)
        cdef Py_ssize_t most = self.steps_allowed(10 * stint if is_whole else stint)
        cdef bint is_small = block.count <= LARGEST_WORKING_SET
        quota.target = max(0.9 * target, (WHOLE_REDUCTION if is_whole else BLOCK_REDUCTION / 10) * survey.violation)
        quota.enough = max(quota.target, (0 if is_whole else BLOCK_REDUCTION) * survey.violation)
        quota.fewest_steps, quota.most_steps, quota.deadline = block.count // 8, min(stint, most), self.deadline
        self.routes.whole_block += is_whole
        self.routes.working_set += not is_whole
        self.smo.load(self.precise, block.variables, block.count, False)
        while self.smo.solve(quota, &outcome):
            self.crawls += is_small
            if self.precise and is_small and self.steps + outcome.steps != self.max_steps:
                polish(self.smo, stint, &outcome)
                self.routes.newton += 1
            if outcome.steps == most:
                break
            quota.most_steps = min(outcome.steps + stint, most)
        self.smo.write_back(&outcome)
        self.precise |= self.crawls >= MOST_CRAWLS  # so that blocks can be polished
        self.spent += block.count ** 2 + outcome.moved * survey.variables
        self.count_round(Outcome(0, 0, 0, 0, 0, 0), outcome, outcome.moved > 0)
        return 0

    cdef int solve_lazily(self, LocalShard whole, double violation, double target) except -1 nogil:
        """The problem is never left, so a round is a halving of the violation."""
        cdef double last = max(0.9 * target, WHOLE_REDUCTION * violation)
        cdef Quota quota = Quota(0, 0, self.deadline, 0, self.steps_allowed(3 * whole.count + 200))
        cdef Outcome before, outcome = Outcome(0, 0, 0, violation, 0, 0)
        self.routes.lazy += 1
        self.smo.load(self.precise, whole.variables, whole.count, True)
        while True:
            before, quota.enough = outcome, max(last, outcome.violation / 2)
            self.smo.solve(quota, &outcome)
            self.count_round(before, outcome, True)
            if not last < outcome.violation <= quota.enough or self.must_stop(outcome.violation):
                break
        self.smo.write_back(&outcome)
        self.noise += outcome.noise
        return 0

    cdef Py_ssize_t steps_allowed(self, Py_ssize_t wanted) noexcept nogil:
        return min(wanted, self.max_steps - self.steps) if self.max_steps >= 0 else wanted

    cdef void count_round(self, Outcome before, Outcome after, bint has_moved) noexcept nogil:
        self.rounds += 1
        self.routes.float64 += self.precise
        self.steps += (after.steps - before.steps) * has_moved
        self.objective += after.gain - before.gain
        self.support += after.new_support - before.new_support
        self.noise += after.noise

    cdef int must_stop(self, double violation) except -1 nogil:
        self.source.team.poll()
        if self.status == RUNNING:
            if self.observed <= self.rounds:
                self.observe(violation)
            if self.steps == self.max_steps:
                self.status = MAX_ITER
            elif self.steps >= self.budget:
                self.status = BUDGET
            elif self.rounds and self.was_stopped:
                self.status = CALLBACK
            elif self.rounds and monotonic_seconds() > self.deadline:
                self.status = MAX_TIME
        return self.status != RUNNING or self.steps >= self.pause_at

    cdef int observe(self, double violation) except -1 nogil:
        cdef Py_ssize_t k, column
        self.observed = self.rounds + 1
        if self.recorded == HISTORY_LENGTH:  # keep every other entry
            self.recorded, self.record_every = HISTORY_LENGTH // 2, 2 * self.record_every
            for k in range(self.recorded):
                for column in range(4):
                    self.history[k, column] = self.history[2 * k, column]
        if self.rounds >= self.recorded * self.record_every:
            self.record(violation)
        if self.observer is not None and self.rounds and not self.was_stopped:
            with gil:
                self.was_stopped = self.observer(self.steps, violation, self.objective, self.support)
        return 0

    cdef void record(self, double violation) noexcept nogil:
        cdef double* entry = &self.history[self.recorded, 0]
        entry[0], entry[1], entry[2], entry[3] = self.steps, monotonic_seconds() - self.began, violation, self.objective
        self.recorded += 1
