"""The outer loop: nested working sets in float32, then proof in float64.

`descend` improves one active set. If enough of its variables can no longer violate, it shrinks: the
rest become an active set of their own, and only their net change is applied to those left out.
Otherwise it solves a working set by SMO. `refine` alternates that with certification.
"""

cdef enum:
    HISTORY_LENGTH = 128

cdef enum Status:
    RUNNING, CONVERGED, MAX_ITER, BUDGET, MAX_TIME, CALLBACK, STALLED, UNBOUNDED, VANISHED, OVERFLOW, NO_MARGIN

cdef struct Routes:  # how many rounds took each
    Py_ssize_t nested, lazy, whole_block, working_set, float64, pivoting

cdef struct Result:
    Certificate proof
    Status status
    Py_ssize_t steps, evaluations
    double seconds
    double raised_nu  # as in Outcome

STATUS_NAMES = ("running", "converged", "max_iter", "budget", "max_time", "callback", "stalled", "unbounded",
                "vanished", "overflow", "no_margin")


cpdef inline Py_ssize_t work_budget(Py_ssize_t variables) noexcept nogil:
    """In SMO steps."""
    return BUDGET_STEPS + BUDGET_PER_VARIABLE * variables


cdef inline bint is_beyond_reach(const KktSummary* kkt) noexcept nogil:
    """Are the free variables too many for any working set?"""
    return kkt.free > FREE_BEYOND_REACH * LARGEST_WORKING_SET


@cython.final
cdef class Solver:
    """Solves problems on one source, one after another, reusing its memory.

    Once the time is up or an observer has asked to stop, each further problem gets one round.
    """

    cdef RowCache source
    cdef Smo smo
    cdef LocalShard root, part  # all the variables; those gathered from them
    cdef double tol, goal  # the violation that was asked for; the one to reach before the next certificate
    cdef double deadline, began  # seconds, on the monotonic clock
    cdef bint starts_precise, precise, wants_float64  # kernel values are float64: from the start; now; after this round
    cdef bint shrinking, is_cone, is_rescaled, is_trusting, is_reused, is_tiny, was_stopped
    cdef bint is_coupled  # a round has taken more steps than it moved variables, so near ones must move together
    cdef Py_ssize_t max_steps, budget, pause_at  # steps: the caller's limit, or -1; our own; this pass's
    cdef Py_ssize_t tiny
    cdef object observer
    cdef Status status
    cdef Result result  # of the last problem
    cdef Routes routes
    cdef Py_ssize_t steps, rounds, support, slow_solves
    cdef Py_ssize_t depth  # of the nested active sets
    cdef Py_ssize_t evaluated  # the source's count of kernel values when this problem began
    cdef double objective, noise, resolution  # as in SmoResult and Certificate
    cdef double moved_share  # of the last working set
    cdef double spent  # kernel values, counted as if there were no cache
    cdef double[:, ::1] history  # (recorded, 4): steps, seconds, violation, objective
    cdef Py_ssize_t recorded, record_every, observed  # entries; rounds between them; the next round to observe

    def __init__(self, RowCache source, *, double tol, bint precise, bint shrinking, Py_ssize_t max_steps,
                 double seconds, bint is_reused=False, Py_ssize_t tiny=0):
        """`is_reused`: several problems in a row will have the same rows.
        `tiny`: up to so many variables, one float64 block serves the steps, the gradient and the proof.
        """
        self.tiny = min(tiny, LARGEST_WORKING_SET)
        self.source, self.smo = source, Smo(source)
        self.root, self.part = LocalShard(source), LocalShard(source)
        self.tol, self.starts_precise, self.shrinking, self.max_steps = tol, precise, shrinking, max_steps
        self.deadline, self.is_reused = monotonic_seconds() + seconds, is_reused
        self.history = np.empty((HISTORY_LENGTH + 1, 4))

    def solve(self, variables, observer=None, *, bint is_cone=False, bint is_rescaled=False,
              const double[::1] earlier=None, bint is_trusting=False, Py_ssize_t budget=-1):
        """Optimise an array of Variable in place, or a Shard. Returns the certificate, the status and some counts.

        Between rounds, `observer(steps, violation, objective, support)` may return True to stop.
        `is_cone`: the box is open-ended, as for a hard margin.
        `is_rescaled`: the solution will be divided by r, half the distance between the biases.
        `earlier`: the values that the variables' gradient is right for. Without them it is computed.
        `is_trusting`: the solution is only a means to an end, so a gradient with a small error bound is
        not checked. With `earlier`, it is a variation of the last problem, and keeps its precision.
        `budget`: the most steps, if that is fewer than the work budget.
        """
        cdef Shard shard = variables if isinstance(variables, Shard) else self.root
        cdef const double* values = NULL if earlier is None else doubles_at(earlier)
        if shard is self.root:
            self.root.load(variables.view(np.uint8))
        self.observer = observer
        with nogil:
            self.optimise(shard, is_cone, is_rescaled, values, is_trusting, budget)
        return self.describe_result()

    cdef int optimise(self, Shard shard, bint is_cone, bint is_rescaled, const double* earlier, bint is_trusting,
                      Py_ssize_t budget) except -1 nogil:
        cdef Certificate proof
        self.is_cone, self.is_rescaled, self.is_trusting = is_cone, is_rescaled, is_trusting
        self.is_tiny = shard is self.root and shard.count <= self.tiny
        self.precise = self.starts_precise or self.is_tiny or (self.precise and earlier != NULL and is_trusting)
        self.reset()
        self.budget = work_budget(shard.count) if budget < 0 else min(budget, work_budget(shard.count))
        if earlier:
            self.root.resume(self.precise, earlier)
        elif not shard.is_remote:
            self.root.start(self.precise)
        self.refine(shard, CONE_STEPS + shard.count, &proof)
        self.record(proof.violation, monotonic_seconds())
        self.result = Result(proof, self.status, self.steps, self.source.evaluations() - self.evaluated,
                             self.history[self.recorded - 1, 1], 0)
        return 0

    cdef dict describe_result(self):
        cdef double[:, ::1] entries = (history := np.empty((self.recorded, 4)))
        entries[:] = self.history[:self.recorded]
        return dict(self.result.proof, status=STATUS_NAMES[<int>self.result.status], steps=self.result.steps,
                    seconds=self.result.seconds, evaluations=self.result.evaluations, history=history,
                    routes=self.routes)

    cdef int take_result(self, dict result) except -1:
        """The reverse of `describe_result`."""
        cdef double[:, ::1] entries = result["history"]
        self.result = Result(result, <Status><int>STATUS_NAMES.index(result["status"]), result["steps"],
                             result["evaluations"], result["seconds"], result.get("nu", 0))
        self.recorded = entries.shape[0]
        self.history[:self.recorded] = entries
        return 0

    def latest_values(self):
        """For an observer. The array's own values, which its gradient is right for, lag behind the active sets'."""
        cdef LocalShard active_set = self.root
        cdef const Variable* v
        values, places = np.empty(active_set.count), np.arange(active_set.count)
        for depth in range(self.depth + 1):
            if depth:
                active_set = self.part if depth == 1 else active_set.spare
                places = places[np.asarray(<Py_ssize_t[:active_set.count]>active_set.origins.data)]
            values[places] = [v.value for v in active_set.variables[:active_set.count]]
        return values

    cdef void reset(self) noexcept nogil:
        self.status, self.began, self.evaluated = RUNNING, monotonic_seconds(), self.source.evaluations()
        self.steps = self.rounds = self.slow_solves = self.support = self.recorded = self.observed = self.depth = 0
        self.source.is_eager, self.wants_float64 = self.is_reused, False
        self.objective = self.spent = self.resolution = 0
        self.is_coupled, self.moved_share = False, 0.5
        self.smo.forget_effort()
        self.record_every, self.goal, self.routes = 1, self.tol, Routes(0, 0, 0, 0, 0, 0)

    cdef int refine(self, Shard shard, Py_ssize_t epoch, Certificate* proof) except -1 nogil:
        cdef double best = INFINITY, last = INFINITY
        cdef Py_ssize_t passes = 0, fruitless = 0
        while True:
            self.noise, self.pause_at = 0, self.steps + epoch if self.is_cone else self.budget
            self.descend(shard, self.part, GOAL_MARGIN * self.goal)
            shard.certify(self.goal, TRUSTED * self.goal if self.is_trusting and not self.precise else 0, proof)
            self.judge(proof)
            if self.status != RUNNING:
                return 0
            passes += 1
            if not self.precise:
                self.precise = passes == FLOAT32_PASSES or proof.drift > MOST_DRIFT * min(last, max(1.0, proof.scale))
            elif self.steps < self.pause_at:
                fruitless = 0 if proof.violation < best / 2 else fruitless + 1
                best = min(best, proof.violation)
            if fruitless == FRUITLESS_PASSES:
                self.status = STALLED
                return 0
            # The best multiple of a point in a cone. Where the classes' hulls meet, this grows the
            # point geometrically, while SMO alone would creep towards infinity.
            if self.is_cone and proof.linear > LEAST_STRETCH * proof.quadratic > 0:
                shard.stretch(min(proof.linear / proof.quadratic, MOST_STRETCH))
                best = INFINITY
            last = proof.violation

    cdef void judge(self, const Certificate* proof) noexcept nogil:
        self.objective, self.support = proof.linear - proof.quadratic / 2, proof.support
        self.resolution = proof.resolution
        cdef double r = (proof.biases[1] - proof.biases[0]) / 2 if self.is_rescaled else 1
        # Until r stands clear of the violation, even its sign is unknown.
        cdef bint is_signed = r > proof.violation or not self.is_rescaled
        self.goal = self.tol * min(1.0, r) if is_signed else proof.violation / UNSIGNED_DIVISOR
        if r > 0 and proof.violation + proof.resolution <= self.tol * min(1.0, r):
            self.status = CONVERGED
        elif self.is_rescaled and max(r, proof.violation) <= VANISHING * proof.resolution:
            self.status = VANISHED
        elif self.is_cone and self.steps and (proof.resolution > THINNEST_MARGIN * proof.scale
                                              or proof.quadratic <= 0):
            self.status = UNBOUNDED
        elif not isfinite(proof.violation):
            self.status = OVERFLOW

    cdef int descend(self, Shard active_set, LocalShard part, double target) except -1 nogil:
        cdef KktSummary kkt
        cdef Py_ssize_t size, before
        cdef double reduction = OFFERED_REDUCTION if active_set.is_remote else SHRUNK_REDUCTION
        while True:
            active_set.candidates(&kkt)
            if not max(target, self.noise_floor()) < kkt.violation < INFINITY or self.must_stop(kkt.violation):
                return 0
            self.source.is_eager = self.is_reused or self.spent > REPEATS * kkt.variables * kkt.variables
            self.source.is_pinned = self.is_reused and not self.precise
            before, size = self.steps, self.working_set_size(&kkt)
            if active_set.is_remote or (size < kkt.variables and self.should_shrink(&kkt)):
                active_set.gather(0, part)
                part.ensure_spare()
                self.routes.nested += 1
                self.depth += 1
                self.descend(part, part.spare, max(target, reduction * kkt.violation))
                self.depth -= 1
            else:
                part.is_neighbourhood, part.is_precise = self.is_coupled and kkt.free > size, self.precise
                part.is_fresh = self.wants_fresh(&kkt)
                active_set.gather(size, part)
                if self.is_lazy():
                    self.solve_lazily(part, kkt.violation, target)
                else:
                    self.solve_block(part, &kkt, target)
            self.precise |= self.wants_float64
            active_set.update(self.precise, part)
            if self.steps == before:
                return 0

    cdef bint should_shrink(self, const KktSummary* kkt) noexcept nogil:
        return self.shrinking and kkt.active <= SHRINK_BELOW * kkt.variables

    cdef Py_ssize_t working_set_size(self, const KktSummary* kkt) noexcept nogil:
        """Room for the free variables twice over, and enough to repay a pass over the active set."""
        cdef bint is_costly = self.source.is_costly()  # then every row that moves in vain is a waste
        cdef Py_ssize_t wanted = max((2 - is_costly) * kkt.free, kkt.variables // VARIABLES_PER_MEMBER)
        cdef Py_ssize_t per_free = VARIABLES_PER_COSTLY_FREE if is_costly else VARIABLES_PER_FREE
        if self.is_lazy() or kkt.variables <= min(per_free * kkt.free, LARGEST_WORKING_SET):
            return kkt.variables
        if self.wants_fresh(kkt):
            return FRESH_WORKING_SET
        if (self.is_coupled or is_costly) and is_beyond_reach(kkt):
            return LARGEST_WORKING_SET // 2
        return min(max(wanted // SMALLEST_WORKING_SET, 1) * SMALLEST_WORKING_SET, LARGEST_WORKING_SET)

    cdef bint wants_fresh(self, const KktSummary* kkt) noexcept nogil:
        """With text a variable seldom moves in two rounds running, so its row would be wasted."""
        return is_beyond_reach(kkt) and not (self.is_coupled or self.source.has_quick_rows or self.source.is_costly())

    cdef bint is_lazy(self) noexcept nogil:
        """A small problem starts as plain SMO on cached kernel rows: those that it needs or, if it is tiny, all."""
        cdef bint is_quick = self.source.has_quick_rows or self.is_tiny
        return is_quick and self.rounds == 0 < self.root.count <= LARGEST_WORKING_SET

    cdef double noise_floor(self) noexcept nogil:
        """About the rounding that is in the gradient. Chasing less is futile."""
        cdef double share = FLOAT64_NOISE if self.precise else FLOAT32_NOISE
        return max(self.resolution / 2, share * unit_roundoff(self.source.ops(self.precise)) * sqrt(self.noise))

    cdef int solve_block(self, LocalShard block, const KktSummary* kkt, double target) except -1 nogil:
        """A round costs a block and a pass over the active set, so it does not stop after a few outliers."""
        cdef bint is_whole = block.count == kkt.variables
        cdef SmoLimits limits
        cdef SmoResult result = NO_STEPS
        cdef Py_ssize_t most = STEPS_PER_VARIABLE * max(block.count, SMALLEST_WORKING_SET)
        cdef double reduction = WHOLE_REDUCTION if is_whole else FIRST_STEPS_REDUCTION
        cdef double margin = NEAR_MARGIN if block.is_neighbourhood else TARGET_MARGIN
        cdef double enough = NEAR_REDUCTION if block.is_neighbourhood else BLOCK_REDUCTION
        limits.target = max(margin * target, reduction * kkt.violation)
        limits.enough = max(limits.target, (0 if is_whole else enough) * kkt.violation)
        limits.fewest_steps = block.count // VARIABLES_PER_FIRST_STEP
        limits.most_steps, limits.deadline = self.steps_allowed(most * (WHOLE_EFFORT if is_whole else 1)), self.deadline
        limits.most_pivots = self.steps_allowed(self.budget)
        self.routes.whole_block += is_whole
        self.routes.working_set += not is_whole
        self.smo.load(self.precise, block.variables, block.count, self.row_supply())
        self.slow_solves += self.smo.solve(limits, &result)
        self.smo.write_back(&result)
        self.moved_share = <double>result.moved / block.count
        self.is_coupled |= result.steps > result.moved + PLAIN_STEPS
        self.spent += block.count ** 2 + result.moved * kkt.variables
        self.count_round(NO_STEPS, result, result.moved > 0)
        return 0

    cdef RowSupply row_supply(self) noexcept nogil:
        """One thread computes the rows that move sooner than a small team does them all. The bits are the same."""
        cdef bint is_few = self.moved_share * self.source.team.size < ROWS_PER_BLOCK
        return OWN_ROWS if is_few and self.source.has_quick_rows and not self.source.is_costly() else OWN_BLOCK

    cdef int solve_lazily(self, LocalShard whole, double violation, double target) except -1 nogil:
        """The problem is never left, so a round is a halving of the violation."""
        cdef double last = max(TARGET_MARGIN * target, WHOLE_REDUCTION * violation)
        cdef Py_ssize_t most = self.steps_allowed(LAZY_STEPS + LAZY_STEPS_PER_VARIABLE * whole.count)
        cdef SmoLimits limits = SmoLimits(0, 0, self.deadline, 0, most, self.steps_allowed(self.budget))
        cdef SmoResult before, result = SmoResult(0, 0, 0, violation, 0, 0, 0)
        self.routes.lazy += 1
        self.smo.load(self.precise, whole.variables, whole.count, ALL_CACHED if self.is_tiny else AS_NEEDED)
        while True:
            before, limits.enough = result, max(last, result.violation / 2)
            self.smo.solve(limits, &result)
            self.count_round(before, result, True)
            if not last < result.violation <= limits.enough or self.must_stop(result.violation):
                break
        self.smo.write_back(&result)
        self.noise += result.noise
        return 0

    cdef Py_ssize_t steps_allowed(self, Py_ssize_t wanted) noexcept nogil:
        return min(wanted, (min(self.max_steps, self.budget) if self.max_steps >= 0 else self.budget) - self.steps)

    cdef void count_round(self, SmoResult before, SmoResult after, bint has_moved) noexcept nogil:
        self.rounds += 1
        self.routes.float64 += self.precise
        self.routes.pivoting += after.pivots > before.pivots
        self.wants_float64 |= self.smo.was_blunted or self.slow_solves >= MOST_SLOW_SOLVES
        self.steps += (after.steps - before.steps) * has_moved
        self.objective += after.gain - before.gain
        self.support += after.new_support - before.new_support
        self.noise += after.noise

    cdef int must_stop(self, double violation) except -1 nogil:
        cdef double now = monotonic_seconds()
        self.source.team.poll_at(now)
        if self.status == RUNNING:
            if self.observed <= self.rounds:
                self.observe(violation, now)
            if self.steps == self.max_steps:
                self.status = MAX_ITER
            elif self.steps >= self.budget:
                self.status = BUDGET
            elif self.rounds and self.was_stopped:
                self.status = CALLBACK
            elif self.rounds and now > self.deadline:
                self.status = MAX_TIME
        return self.status != RUNNING or self.steps >= self.pause_at

    cdef int observe(self, double violation, double now) except -1 nogil:
        cdef Py_ssize_t k, column
        self.observed = self.rounds + 1
        if self.recorded == HISTORY_LENGTH:  # keep every other entry
            self.recorded, self.record_every = HISTORY_LENGTH // 2, 2 * self.record_every
            for k in range(self.recorded):
                for column in range(4):
                    self.history[k, column] = self.history[2 * k, column]
        if self.rounds >= self.recorded * self.record_every:
            self.record(violation, now)
        if self.observer is not None and self.rounds and not self.was_stopped:
            with gil:
                self.was_stopped = self.observer(self.steps, violation, self.objective, self.support)
        return 0

    cdef void record(self, double violation, double now) noexcept nogil:
        cdef double* entry = &self.history[self.recorded, 0]
        entry[0], entry[1], entry[2], entry[3] = self.steps, now - self.began, violation, self.objective
        self.recorded += 1
