"""The outer loop: nested working sets in float32, then proof in float64.

`descend` improves one active set. If enough of its variables can no longer violate, it shrinks: the
rest become an active set of their own, and only their net change is applied to those left out.
Otherwise it solves a working set by SMO. `refine` alternates that with certification.

The cost model says which routes are open. The solver takes an open one when the variables reach the state that it is
made for, which only the solver can see.

It takes Variable from problem.pxi, its numbers from thresholds.pxi, KktSummary from kkt.pxi, the shards and
Certificate from shard.pxi, Merger from merging.pxi, Smo and its structs from smo.pxi, History from history.pxi, and all
of result.pxi.
"""


cdef struct OpenRoutes:  # each is the answer of the function of that name in fastsvm/_planning/routes.py
    bint starts_lazily
    bint solves_whole_blocks
    bint gathers_neighbourhoods
    bint gathers_afresh
    bint computes_own_rows
    bint caches_eagerly
    bint pivots_slow_blocks
    bint mirrors_proof


cpdef inline Py_ssize_t work_budget(Py_ssize_t variables) noexcept nogil:
    """The most SMO steps that a problem of this size may take."""
    return BUDGET_STEPS + BUDGET_PER_VARIABLE * variables


cdef inline bint is_beyond_reach(const KktSummary* kkt) noexcept nogil:
    """Are the free variables too many for any working set?"""
    return kkt.free > FREE_BEYOND_REACH * LARGEST_WORKING_SET


@cython.final
cdef class Solver:
    """Solves problems on one source, one after another, reusing its memory.

    Once the time is up or an observer has asked to stop, each further problem gets one round.
    """

    # What all its problems share.
    cdef RowCache source
    cdef Smo smo
    cdef LocalShard root  # all the variables
    cdef LocalShard part  # those gathered from them
    cdef Merger merger  # or None, if too few rows are repeated
    cdef object choose_routes
    cdef OpenRoutes routes
    cdef double tol
    cdef double deadline  # seconds, on the monotonic clock
    cdef Py_ssize_t max_steps  # the caller's limit, or -1
    cdef Py_ssize_t tiny, batched
    cdef bint starts_precise, shrinking, is_reused
    cdef bint was_stopped  # by an observer

    # The problem in hand.
    cdef object observer
    cdef bint is_cone, is_rescaled, is_trusting, is_tiny
    cdef Py_ssize_t budget  # the solver's own limit on the steps
    cdef double began  # seconds, on the monotonic clock
    cdef Py_ssize_t evaluated  # the source's count of kernel values at that time

    # Where its solve stands.
    cdef Status status
    cdef double goal  # the violation to reach before the next certificate
    cdef Py_ssize_t pause_at  # the steps at which this pass ends
    cdef bint precise  # kernel values are float64
    cdef bint wants_float64  # they will be after this round
    cdef bint is_coupled  # a round has taken more steps than it moved variables, so near ones must move together
    cdef Py_ssize_t steps, rounds, support
    cdef Py_ssize_t slow_solves  # rounds that ran out of steps
    cdef Py_ssize_t depth  # of the nested active sets
    cdef double objective
    cdef double noise  # the sum of this pass's SmoResult.noise
    cdef double resolution  # of the last certificate
    cdef double moved_share  # of the last working set
    cdef double spent  # kernel values, counted as if there were no cache
    cdef Py_ssize_t next_observed  # a round
    cdef RoundCounts counts
    cdef History history
    cdef Result result  # of the last problem

    def __init__(self, RowCache source, choose_routes, *, double tol, bint precise, bint shrinking,
                 Py_ssize_t max_steps, double seconds, bint is_reused=False, Py_ssize_t tiny=0, Py_ssize_t batched=0,
                 originals=None):
        """`choose_routes(has_quick_rows, is_costly, is_indexed)` gives the fields of OpenRoutes, for such a source.
        `is_reused`: several problems in a row will have the same rows.
        `tiny`: up to so many variables, one float64 block serves the steps, the gradient and the proof.
        `batched`: up to so many, plain SMO may compute its rows a few at a time. The source must know its diagonal.
        `originals`: the row that each one is a copy of, or itself. Copies are then solved as one.
        """
        self.source = source
        self.smo = Smo(source)
        self.root = LocalShard(source)
        self.part = LocalShard(source)
        self.merger = None if originals is None else Merger(originals)
        self.history = History()
        self.tol = tol
        self.deadline = monotonic_seconds() + seconds
        self.max_steps = max_steps
        self.tiny = min(tiny, LARGEST_WORKING_SET)
        self.batched = batched
        self.starts_precise = precise
        self.shrinking = shrinking
        self.is_reused = is_reused
        self.choose_routes = choose_routes
        self.open_routes()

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

    def latest_values(self):
        """The variables' values now, for an observer. Those in the caller's array, which its gradient is right for,
        lag behind the active sets'."""
        cdef LocalShard active_set = self.root
        cdef const Variable* v
        values = np.empty(active_set.count)
        places = np.arange(active_set.count)
        for depth in range(self.depth + 1):
            if depth:
                active_set = self.part if depth == 1 else active_set.spare
                places = places[np.asarray(<Py_ssize_t[:active_set.count]>active_set.origins.data)]
            values[places] = [v.value for v in active_set.variables[:active_set.count]]
        if self.merger is None:
            return values
        self.merger.spread()
        return self.merger.spread_values(values)

    cdef int open_routes(self) except -1 with gil:
        """Ask the cost model about the source as it is now."""
        self.routes = self.choose_routes(self.source.has_quick_rows, self.source.is_costly(), self.source.is_indexed)
        if not self.source.has_quick_rows:  # then SMO has no diagonal until it has every row
            self.routes.starts_lazily = False
            self.routes.computes_own_rows = False
        self.smo.may_pivot = self.routes.pivots_slow_blocks
        self.root.may_mirror = self.routes.mirrors_proof
        return 0

    cdef dict describe_result(self):
        return dict(self.result.proof, status=STATUS_NAMES[<int>self.result.status], steps=self.result.steps,
                    seconds=self.result.seconds, evaluations=self.result.evaluations, detours=self.result.detours,
                    history=self.history.as_array(), routes=self.counts)

    cdef int take_result(self, dict result) except -1:
        """Adopt a result in the form that `describe_result` gives, as that of the last problem."""
        cdef Status status = <Status><int>STATUS_NAMES.index(result["status"])
        self.result = Result(result, status, result["steps"], result["evaluations"], result["seconds"],
                             result.get("nu", 0), result["detours"])
        return self.history.take_array(result["history"])

    cdef int optimise(self, Shard shard, bint is_cone, bint is_rescaled, const double* earlier, bint is_trusting,
                      Py_ssize_t budget) except -1 nogil:
        """Solve one problem, and leave its `result`. `solve` explains the arguments."""
        if self.merger is None or shard is not self.root:
            return self.optimise_as_given(shard, is_cone, is_rescaled, earlier, is_trusting, budget)
        self.merger.merge(self.root.variables, self.root.count, earlier)
        self.root.adopt(self.merger.variables, self.merger.count)
        self.optimise_as_given(shard, is_cone, is_rescaled, self.merger.earlier, is_trusting, budget)
        self.merger.spread()
        self.result.detours |= MERGED
        return 0

    cdef int optimise_as_given(self, Shard shard, bint is_cone, bint is_rescaled, const double* earlier,
                               bint is_trusting, Py_ssize_t budget) except -1 nogil:
        cdef Certificate proof
        cdef bint is_variation = earlier != NULL and is_trusting
        self.is_cone = is_cone
        self.is_rescaled = is_rescaled
        self.is_trusting = is_trusting
        self.is_tiny = shard is self.root and shard.count <= self.tiny
        self.precise = self.starts_precise or self.is_tiny or (self.precise and is_variation)
        self.budget = work_budget(shard.count)
        if budget >= 0:
            self.budget = min(budget, self.budget)
        self.reset()
        if earlier:
            self.root.resume(self.precise, earlier)
        elif not shard.is_remote:
            self.root.start(self.precise)
        self.refine(shard, &proof)
        self.keep_result(proof, shard.is_remote)
        return 0

    cdef void reset(self) noexcept nogil:
        self.began = monotonic_seconds()
        self.evaluated = self.source.evaluations()
        self.status = RUNNING
        self.goal = self.tol
        self.wants_float64 = self.is_coupled = False
        self.steps = self.rounds = self.support = self.slow_solves = self.depth = self.next_observed = 0
        self.objective = self.resolution = self.spent = 0
        self.moved_share = 0.5
        memset(&self.counts, 0, sizeof(RoundCounts))
        self.history.clear()
        self.smo.forget_effort()
        self.source.is_eager = self.routes.caches_eagerly and self.is_reused

    cdef void keep_result(self, Certificate proof, bint is_remote) noexcept nogil:
        cdef double seconds = monotonic_seconds() - self.began
        cdef Py_ssize_t evaluations = self.source.evaluations() - self.evaluated
        self.history.append(HistoryEntry(self.steps, seconds, proof.violation, self.objective))
        self.result = Result(proof, self.status, self.steps, evaluations, seconds, 0, 0)
        if is_remote:
            self.result.detours |= ON_WORKERS
        if self.counts.pivoting:
            self.result.detours |= PIVOTED
        if self.counts.float64 and not self.starts_precise:
            self.result.detours |= IN_FLOAT64

    # Passes, each of which ends in a certificate.

    cdef int refine(self, Shard shard, Certificate* proof) except -1 nogil:
        """Make passes until there is a status."""
        cdef double best = INFINITY  # of the violations in float64
        cdef double last = INFINITY  # the violation of the pass before
        cdef Py_ssize_t passes = 0
        cdef Py_ssize_t fruitless = 0
        while True:
            self.make_pass(shard, proof)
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
            if self.is_cone and proof.quadratic > 0 and proof.linear > LEAST_STRETCH * proof.quadratic:
                shard.stretch(min(proof.linear / proof.quadratic, MOST_STRETCH))
                best = INFINITY
            last = proof.violation

    cdef int make_pass(self, Shard shard, Certificate* proof) except -1 nogil:
        cdef double trusted = 0
        self.noise = 0
        self.pause_at = self.budget
        if self.is_cone:
            self.pause_at = self.steps + CONE_STEPS + shard.count
        self.descend(shard, self.part, GOAL_MARGIN * self.goal)
        if self.is_trusting and not self.precise:
            trusted = TRUSTED * self.goal
        shard.certify(self.precise, self.goal, trusted, proof)
        self.judge(proof)
        return 0

    cdef void judge(self, const Certificate* proof) noexcept nogil:
        """Set the next goal, and the status if the certificate ends the solve."""
        cdef double r = (proof.biases[1] - proof.biases[0]) / 2 if self.is_rescaled else 1
        cdef double wanted = self.tol * min(1.0, r)
        # Until r stands clear of the violation, even its sign is unknown.
        cdef bint is_signed = r > proof.violation or not self.is_rescaled
        cdef double least_margin = VANISHING * proof.resolution  # a violation below this settles whether there is one
        cdef bint do_hulls_touch = proof.resolution > THINNEST_MARGIN * proof.scale or proof.quadratic <= 0
        self.objective = proof.linear - proof.quadratic / 2
        self.support = proof.support
        self.resolution = proof.resolution
        self.goal = wanted if is_signed else max(proof.violation / UNSIGNED_DIVISOR, least_margin / 2)
        if r > 0 and proof.violation + proof.resolution <= wanted:
            self.status = CONVERGED
        elif self.is_rescaled and max(r, proof.violation) <= least_margin:
            self.status = VANISHED
        elif self.is_cone and self.steps and do_hulls_touch:
            self.status = UNBOUNDED
        elif not isfinite(proof.violation):
            self.status = OVERFLOW

    # Rounds, each of which solves a part of an active set and applies its change.

    cdef int descend(self, Shard active_set, LocalShard part, double target) except -1 nogil:
        """Bring the active set's violation down to `target`, gathering each round's variables into `part`."""
        cdef KktSummary kkt
        cdef Py_ssize_t size, steps_before
        while True:
            active_set.candidates(&kkt)
            if not self.least_violation(target) < kkt.violation < INFINITY:
                return 0
            if self.must_stop(kkt.violation):
                return 0
            self.advise_cache(&kkt)
            steps_before = self.steps
            size = self.working_set_size(&kkt)
            if active_set.is_remote or (size < kkt.variables and self.should_shrink(&kkt)):
                self.solve_active_part(active_set, part, kkt.violation, target)
            else:
                self.solve_working_set(active_set, part, size, &kkt, target)
            self.precise |= self.wants_float64
            active_set.update(self.precise, part)
            if self.steps == steps_before:
                return 0

    cdef int solve_active_part(self, Shard active_set, LocalShard part, double violation,
                               double target) except -1 nogil:
        """Solve the variables that are still active, or that Dask's workers offer, as an active set of their own."""
        cdef double reduction = SHRUNK_REDUCTION
        if active_set.is_remote:
            reduction = OFFERED_REDUCTION
        elif self.source.is_costly():
            reduction = CACHED_REDUCTION
        active_set.gather(0, part)
        if active_set.is_remote:  # the source now has the rows that came with the offers
            self.open_routes()
        part.ensure_spare()
        self.counts.nested += 1
        self.depth += 1
        self.descend(part, part.spare, max(target, reduction * violation))
        self.depth -= 1
        return 0

    cdef int solve_working_set(self, Shard active_set, LocalShard part, Py_ssize_t size, const KktSummary* kkt,
                               double target) except -1 nogil:
        part.is_neighbourhood = self.routes.gathers_neighbourhoods and self.is_coupled and kkt.free > size
        part.is_fresh = self.wants_fresh(kkt)
        part.is_precise = self.precise
        self.counts.neighbourhood += part.is_neighbourhood
        self.counts.fresh += part.is_fresh
        active_set.gather(size, part)
        if self.is_lazy():
            return self.solve_lazily(part, kkt.violation, target)
        return self.solve_block(part, kkt, target)

    cdef int solve_block(self, LocalShard block, const KktSummary* kkt, double target) except -1 nogil:
        """Run SMO on a working set, with a kernel matrix of its own."""
        cdef SmoResult result = NO_STEPS
        cdef RowSupply supply = self.row_supply()
        if block.count == kkt.variables:
            self.counts.whole_block += 1
        else:
            self.counts.working_set += 1
        self.counts.own_rows += supply == OWN_ROWS
        self.smo.load(self.precise, block.variables, block.count, supply)
        if self.smo.solve(self.block_limits(block, kkt, target), &result):
            self.slow_solves += 1
        self.smo.write_back(&result)
        self.moved_share = <double>result.moved / block.count
        self.is_coupled |= result.steps > result.moved + PLAIN_STEPS
        self.spent += block.count ** 2 + result.moved * kkt.variables
        self.count_round(NO_STEPS, result, result.moved > 0)
        return 0

    cdef SmoLimits block_limits(self, LocalShard block, const KktSummary* kkt, double target) noexcept nogil:
        """How far SMO goes on a block. A round costs that block and a pass over the active set, so it does not stop
        after a few outliers."""
        cdef SmoLimits limits
        cdef Py_ssize_t most_steps = STEPS_PER_VARIABLE * max(block.count, SMALLEST_WORKING_SET)
        cdef double margin = NEAR_MARGIN if block.is_neighbourhood else TARGET_MARGIN
        cdef double reduction = BLOCK_REDUCTION
        if block.is_neighbourhood:
            reduction = NEAR_REDUCTION
        elif self.source.is_costly():
            reduction = COSTLY_REDUCTION
        if block.count == kkt.variables:
            limits.target = max(margin * target, WHOLE_REDUCTION * kkt.violation)
            limits.enough = limits.target
            limits.patience = WHOLE_PATIENCE
            most_steps *= WHOLE_EFFORT
        else:
            limits.target = max(margin * target, FIRST_STEPS_REDUCTION * kkt.violation)
            limits.enough = max(limits.target, reduction * kkt.violation)
            limits.patience = PART_PATIENCE
        limits.fewest_steps = block.count // VARIABLES_PER_FIRST_STEP
        limits.most_steps = self.steps_allowed(most_steps)
        limits.most_pivots = self.steps_allowed(self.budget)
        limits.deadline = self.deadline
        return limits

    cdef int solve_lazily(self, LocalShard whole, double violation, double target) except -1 nogil:
        """Run plain SMO on the whole problem, with rows from the cache. A round is a halving of the violation."""
        cdef double last = max(TARGET_MARGIN * target, WHOLE_REDUCTION * violation)
        cdef Py_ssize_t most_steps = self.steps_allowed(LAZY_STEPS + LAZY_STEPS_PER_VARIABLE * whole.count)
        cdef SmoLimits limits = SmoLimits(target=0, enough=0, deadline=self.deadline, fewest_steps=0,
                                          most_steps=most_steps, most_pivots=self.steps_allowed(self.budget),
                                          patience=WHOLE_PATIENCE)
        cdef SmoResult result = NO_STEPS
        cdef SmoResult before
        result.violation = violation
        self.counts.lazy += 1
        self.smo.load(self.precise, whole.variables, whole.count, self.lazy_supply())
        while True:
            before = result
            limits.enough = max(last, result.violation / 2)
            self.smo.solve(limits, &result)
            self.count_round(before, result, True)
            if not last < result.violation <= limits.enough:  # it has arrived, or its steps ran out
                break
            if self.must_stop(result.violation):
                break
        self.smo.write_back(&result)
        self.noise += result.noise
        return 0

    # Whether the time has come for a route that is open.

    cdef bint should_shrink(self, const KktSummary* kkt) noexcept nogil:
        return self.shrinking and kkt.active <= SHRINK_BELOW * kkt.variables

    cdef bint is_lazy(self) noexcept nogil:
        """Is this the first round of a small problem, which is plain SMO on cached kernel rows?"""
        return self.rounds == 0 and self.lazy_supply() != OWN_BLOCK

    cdef RowSupply lazy_supply(self) noexcept nogil:
        """Where plain SMO on the whole problem would get its rows, or OWN_BLOCK if the problem does not suit it."""
        if self.root.count == 0:
            return OWN_BLOCK
        if self.is_tiny:
            return ALL_CACHED
        if self.routes.starts_lazily and self.root.count <= LARGEST_WORKING_SET:
            return AS_NEEDED
        cdef bint has_widened = self.precise and not self.starts_precise  # `batched` allowed for smaller values
        if self.root.count > self.batched or has_widened:
            return OWN_BLOCK
        cdef bint has_own_rows = self.root.targets(NULL, True).count == self.root.count
        return IN_BATCHES if has_own_rows else OWN_BLOCK  # each variable is a column, so a shared row costs double

    cdef bint wants_fresh(self, const KktSummary* kkt) noexcept nogil:
        """Should the next working set keep no member of the last?"""
        return self.routes.gathers_afresh and is_beyond_reach(kkt) and not self.is_coupled

    cdef Py_ssize_t working_set_size(self, const KktSummary* kkt) noexcept nogil:
        """Room for the free variables twice over, and enough to repay a pass over the active set."""
        cdef bint is_costly = self.source.is_costly()  # then every row that moves in vain is a waste
        cdef bint is_mostly_free = kkt.variables <= min(2 * kkt.free, LARGEST_WORKING_SET)
        if self.is_lazy() or (self.routes.solves_whole_blocks and is_mostly_free):
            return kkt.variables
        if self.wants_fresh(kkt):
            return FRESH_WORKING_SET
        if self.is_coupled and is_beyond_reach(kkt):
            return LARGEST_WORKING_SET // 2
        if is_costly and is_beyond_reach(kkt):  # each value of its block is computed, or read from main memory
            return LARGEST_WORKING_SET // 4
        cdef Py_ssize_t for_free = kkt.free if is_costly else 2 * kkt.free
        cdef Py_ssize_t wanted = max(for_free, kkt.variables // VARIABLES_PER_MEMBER)
        return min(max(wanted // SMALLEST_WORKING_SET, 1) * SMALLEST_WORKING_SET, LARGEST_WORKING_SET)

    cdef RowSupply row_supply(self) noexcept nogil:
        """Where a block's rows come from. One thread computes the few that move sooner than a small team does them
        all. The bits are the same."""
        cdef bint are_few = self.moved_share * self.source.team.size < ROWS_PER_BLOCK
        return OWN_ROWS if self.routes.computes_own_rows and are_few else OWN_BLOCK

    cdef void advise_cache(self, const KktSummary* kkt) noexcept nogil:
        """Tell the cache whether the active set's values will be needed again."""
        cdef bint is_repeating = self.is_reused or self.spent > REPEATS * kkt.variables * kkt.variables
        self.source.is_eager = self.routes.caches_eagerly and is_repeating
        self.source.is_lavish = self.is_reused or (self.source.is_costly() and 2 * kkt.free > self.support)
        self.source.is_pinned = self.is_reused and not self.precise

    # Keeping count, and stopping.

    cdef double least_violation(self, double target) noexcept nogil:
        """Where a descent ends. If float32's noise rules out this pass's goal, the next pass will have to mend that
        noise, and can mend a little more for nothing."""
        cdef double noise = self.noise_floor()
        if noise > self.goal and not self.precise:
            noise *= MENDED_NOISE
        return max(target, noise)

    cdef double noise_floor(self) noexcept nogil:
        """About the rounding that is in the gradient. Chasing less is futile."""
        cdef double share = INTEGER_NOISE if self.source.is_rounded else FLOAT32_NOISE
        if self.precise:
            share = FLOAT64_NOISE
        return max(self.resolution / 2, share * unit_roundoff(self.source.ops(self.precise)) * sqrt(self.noise))

    cdef Py_ssize_t steps_allowed(self, Py_ssize_t wanted) noexcept nogil:
        cdef Py_ssize_t limit = self.budget
        if self.max_steps >= 0:
            limit = min(self.max_steps, limit)
        return min(wanted, limit - self.steps)

    cdef void count_round(self, SmoResult before, SmoResult after, bint has_moved) noexcept nogil:
        self.rounds += 1
        self.counts.float64 += self.precise
        self.counts.pivoting += after.pivots > before.pivots
        self.wants_float64 |= self.smo.was_blunted or self.slow_solves >= MOST_SLOW_SOLVES
        if has_moved:
            self.steps += after.steps - before.steps
        self.objective += after.gain - before.gain
        self.support += after.new_support - before.new_support
        self.noise += after.noise

    cdef int must_stop(self, double violation) except -1 nogil:
        """Is this pass over? It sets the status if the whole solve is."""
        cdef double now = monotonic_seconds()
        self.source.team.poll_at(now)
        if self.status == RUNNING:
            if self.next_observed <= self.rounds:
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
        self.next_observed = self.rounds + 1
        self.history.offer(self.rounds, HistoryEntry(self.steps, now - self.began, violation, self.objective))
        if self.observer is not None and self.rounds and not self.was_stopped:
            with gil:
                self.was_stopped = self.observer(self.steps, violation, self.objective, self.support)
        return 0
