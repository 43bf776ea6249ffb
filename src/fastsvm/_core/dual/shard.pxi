"""Shards: the owners of the variables and their gradient.

It takes Variable, Extremes and the functions on them from problem.pxi, the statistics and chunks from kkt.pxi,
KernelSum and Sums from kernel_sum.pxi, WorkingSet from selection.pxi, Anchor from anchor.pxi, and its numbers from
thresholds.pxi.
"""


cdef struct Certificate:
    double violation
    double drift  # the largest error that was found in a gradient
    double resolution  # about the rounding in a float64 gradient: no smaller violation can be shown
    double biases[GROUPS]  # the multipliers of the equality constraints
    double linear  # p'b
    double quadratic  # b'Kb
    double penalty  # what the primal objective adds to b'Kb / 2
    double scale  # the largest |p|
    Py_ssize_t support  # variables that are not zero


cdef struct Subtraction:
    Variable* variables
    Py_ssize_t count
    const Py_ssize_t* slots  # (count,): each variable's place in `sums`, or -1
    const double* error_coefficients  # by row
    Sums sums


cdef class Shard:
    """All that the outer loop knows of the data. It never sees a vector as long as the problem."""

    cdef Py_ssize_t count  # of variables
    cdef bint is_remote

    cdef int candidates(self, KktSummary* kkt) except -1 nogil:
        """Look over the variables for those that violate, or still might."""
        with gil:
            raise NotImplementedError

    cdef int gather(self, Py_ssize_t size, LocalShard part) except -1 nogil:
        """Copy a working set of at most `size` candidates to `part`, or all the active ones for size 0."""
        with gil:
            raise NotImplementedError

    cdef int update(self, bint precise, LocalShard part) except -1 nogil:
        """Take back the gathered variables, and apply their net change to the gradient."""
        with gil:
            raise NotImplementedError

    cdef int certify(self, bint precise, double tol, double trusted, Certificate* certificate) except -1 nogil:
        """Find the violation that a float64 computation from scratch would give. Errors up to `trusted` are ignored."""
        with gil:
            raise NotImplementedError

    cdef int stretch(self, double factor) except -1 nogil:
        """Multiply every variable by `factor`. Only a hard margin needs it."""
        with gil:
            raise NotImplementedError


@cython.final
cdef class LocalShard(Shard):
    """Variables in this process: a whole problem, or a part gathered from another shard."""

    cdef Source source
    cdef Variable* variables  # (count,): in the array `owner`, or for a part in `storage`
    cdef object owner
    cdef Buffer storage
    cdef Buffer origins  # (count,): where a part's variables are in the shard that they came from
    cdef bint is_tracked  # a part's gradient is kept up to date while it is solved: an active set's, no working set's
    cdef LocalShard spare  # what parts of this one are gathered into
    cdef KktStatistics statistics  # as of the last call of `candidates`
    cdef WorkingSet working_set
    cdef KernelSum terms
    cdef Anchor anchor
    cdef bint is_neighbourhood  # a part is to be gathered around one violator
    cdef bint is_precise  # its nearness is to come from float64 values
    cdef bint is_fresh  # a part is to be gathered without the last one's free members
    cdef bint may_mirror  # a proof may use the symmetry of the free variables' block
    cdef Buffer flags, slots, distances  # (count,) each
    cdef Buffer chunk_statistics  # (chunks,)
    cdef Buffer target_rows  # (target_count,)
    cdef Py_ssize_t target_count
    cdef bint targets_are_all  # `target_rows` and `slots` skip no variable

    def __init__(self, Source source):
        self.source = source
        self.working_set = WorkingSet()
        self.terms = KernelSum()
        self.anchor = Anchor()
        self.storage = Buffer()
        self.origins = Buffer()
        self.flags = Buffer()
        self.distances = Buffer()
        self.chunk_statistics = Buffer()
        self.target_rows = Buffer()
        self.slots = Buffer()

    def load(self, unsigned char[::1] variables):
        """Work in place on the bytes of an array of Variable."""
        self.owner = variables
        self.adopt(<Variable*>&variables[0] if len(variables) else NULL, variables.shape[0] // sizeof(Variable))

    def select(self, Py_ssize_t size):
        """The positions of the next working set, for Python."""
        cdef KktSummary kkt
        self.ensure_spare()
        self.candidates(&kkt)
        self.gather(min(size, LARGEST_WORKING_SET), self.spare)
        return np.array(<Py_ssize_t[:self.spare.count]>self.spare.origins.data)

    cdef int adopt(self, Variable* variables, Py_ssize_t count) except -1 nogil:
        self.variables = variables
        self.count = count
        self.targets_are_all = self.anchor.is_set = False
        self.flags.reserve(count)
        self.target_rows.reserve((count + 1) * sizeof(Py_ssize_t))
        self.slots.reserve(count * sizeof(Py_ssize_t))
        return self.working_set.clear(count, LARGEST_WORKING_SET)

    cdef int ensure_spare(self) except -1 nogil:
        if self.spare is None:
            with gil:
                self.spare = LocalShard(self.source)
        return 0

    cdef int start(self, bint precise) except -1 nogil:
        """Compute the gradient at the starting point."""
        cdef Py_ssize_t k
        for k in range(self.count):
            self.variables[k].gradient = self.variables[k].linear
            self.variables[k].error = 0
        self.take_support()
        return self.subtract(self.source, precise, NULL, False)

    cdef int resume(self, bint precise, const double* earlier) except -1 nogil:
        """Bring up to date a gradient that is right for the `earlier` values."""
        cdef Py_ssize_t k
        self.terms.clear(self.count)
        for k in range(self.count):
            self.terms.add(self.variables[k].row, self.variables[k].value - earlier[k])
        return self.subtract(self.source, precise, NULL, True)

    cdef int stretch(self, double factor) except -1 nogil:
        cdef Variable* v
        for v in self.variables[:self.count]:
            v.value *= factor
            v.gradient = v.linear - factor * (v.linear - v.gradient)
            v.error = INFINITY  # the products were rounded
        return 0

    cdef int candidates(self, KktSummary* kkt) except -1 nogil:
        find_statistics(self.variables, self.count, self.source.team, self.chunk_statistics, &self.statistics)
        cdef Py_ssize_t free = self.statistics.free[0] + self.statistics.free[1]
        kkt[0] = KktSummary(find_violation(&self.statistics), self.count, self.statistics.active, free)
        return 0

    cdef int gather(self, Py_ssize_t size, LocalShard part) except -1 nogil:
        cdef char* is_chosen = <char*>self.flags.data
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t k
        part.is_tracked = size == 0
        if 0 < size < self.count:
            self.choose_working_set(size, part)
            return self.copy_to(part, <char*>self.working_set.marks.data, self.working_set.count)
        for k in range(self.count):
            is_chosen[k] = size > 0 or is_active(&self.variables[k], &self.statistics.extremes)
            count += is_chosen[k]
        return self.copy_to(part, is_chosen, count)

    cdef int choose_working_set(self, Py_ssize_t size, LocalShard part) except -1 nogil:
        cdef Py_ssize_t free = self.statistics.free[0] + self.statistics.free[1]
        cdef double free_share = <double>free / max(self.statistics.support, 1)
        cdef Py_ssize_t kept
        if part.is_neighbourhood:
            kept = self.working_set.keep_nearest(self.nearness(part.is_precise), self.count, NEAR_SHARE * size)
        else:
            kept = self.working_set.keep_free(self.variables, 0 if part.is_fresh else size // 2)
        return self.working_set.choose(self.variables, self.count, &self.statistics, size, kept, free_share,
                                       self.source.team)

    cdef int copy_to(self, LocalShard part, const char* is_chosen, Py_ssize_t count) except -1 nogil:
        """Make the `count` chosen variables the part's, and note where each came from."""
        cdef Py_ssize_t* origins = <Py_ssize_t*>part.origins.reserve((count + 1) * sizeof(Py_ssize_t))
        cdef Py_ssize_t found = 0
        cdef Py_ssize_t k
        part.adopt(<Variable*>part.storage.reserve(count * sizeof(Variable)), count)
        for k in range(self.count):  # without a branch, so it may write one past the last
            origins[found] = k
            found += is_chosen[k]
        for k in range(found):
            part.variables[k] = self.variables[origins[k]]
        return 0

    cdef const double* nearness(self, bint precise) except NULL nogil:
        """Each variable's nearness to the worst violator x: 2 K(x, z) - K(z, z), which falls with the distance in
        feature space. One that is held firmly at a bound gets minus infinity."""
        cdef double* near = <double*>self.distances.reserve(2 * self.count * sizeof(double))
        cdef const Py_ssize_t* slots = <Py_ssize_t*>self.slots.data
        cdef double[GROUPS] biases = [find_bias(&self.statistics, 0), find_bias(&self.statistics, 1)]
        cdef double one = 1
        cdef double slack
        cdef Py_ssize_t worst = 0
        cdef Py_ssize_t k
        for k in range(self.count):
            near[k] = excess_over(&self.variables[k], biases[self.variables[k].group])
            worst = k if near[k] > near[worst] else worst
        self.source.apply(precise, Span(&self.variables[worst].row, 1, False), &one, self.targets(NULL, True),
                          near + self.count)
        slack = NEAR_SLACK * near[worst]
        for k in range(self.count):
            near[k] = (2 * near[self.count + slots[k]] - self.source.diagonal(self.variables[k].row)
                       - unless(near[k] > -slack))
        return near

    cdef int update(self, bint precise, LocalShard part) except -1 nogil:
        cdef const Py_ssize_t* origins = <Py_ssize_t*>part.origins.data
        cdef Variable* v
        cdef Py_ssize_t k
        self.terms.clear(part.count)
        for k in range(part.count):
            v = &self.variables[origins[k]]
            self.terms.add(v.row, part.variables[k].value - v.value)
            v[0] = part.variables[k]
        if part.is_tracked:  # `flags` still marks the part, whose gradient is already right
            return self.subtract(self.source, precise, <char*>self.flags.data, False)
        return self.subtract(self.source, precise, NULL, True)

    cdef int certify(self, bint precise, double tol, double trusted, Certificate* certificate) except -1 nogil:
        cdef Extremes sure = find_extremes(self.variables, self.count, True)
        cdef KktSummary kkt
        cdef double drift = 0
        self.take_support()
        cdef bint is_large = self.terms.count >= FEWEST_MIRRORED
        cdef bint is_rounded = is_large and self.source.is_rounded and not precise
        if is_rounded and self.anchor.is_set:
            drift = self.anchor.catch_up(self, &sure, tol, trusted)
        if is_large:
            drift = max(drift, self.narrow_doubts(&sure, tol, trusted))
        if is_rounded and not self.anchor.is_set:
            self.anchor.start(self, &sure, tol, trusted)
        drift = max(drift, self.refresh(self.source, &sure, tol, trusted))
        if is_rounded:
            self.anchor.drop(self)
        self.candidates(&kkt)
        certificate[0] = self.summarise(find_bias(&self.statistics, 0), find_bias(&self.statistics, 1))
        certificate.violation = kkt.violation
        certificate.drift = drift
        return 0

    cdef int take_support(self) except -1 nogil:
        return self.terms.take(self.variables, self.count)

    cdef Span targets(self, const char* skip, bint repeated) noexcept nogil:
        """The distinct rows of the variables that are not skipped. `slots` has each variable's place there, or -1."""
        cdef Py_ssize_t* rows = <Py_ssize_t*>self.target_rows.data
        cdef Py_ssize_t* slots = <Py_ssize_t*>self.slots.data
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t last = -1
        cdef Py_ssize_t k
        if skip != NULL or not self.targets_are_all:
            for k in range(self.count):
                slots[k] = -1
                if skip == NULL or not skip[k]:
                    count += self.variables[k].row != last
                    last = self.variables[k].row
                    rows[count - 1] = last
                    slots[k] = count - 1
            self.target_count = count
            self.targets_are_all = skip == NULL
        return Span(rows, self.target_count, repeated)

    cdef int subtract(self, Source source, bint precise, const char* skip, bint repeated) except -1 nogil:
        """Take the terms, whose rows are the source's, off the gradient of the variables that are not skipped."""
        if self.terms.count == 0:
            return 0
        cdef Sums sums
        self.terms.evaluate(source, precise, self.targets(skip, repeated), &sums)
        cdef Subtraction job = Subtraction(self.variables, self.count, <Py_ssize_t*>self.slots.data,
                                           &self.source.error_coefficients[0], sums)
        return source.team.run(subtract_chunk, &job, pieces(self.count, CHUNK), CHUNK_NANOSECONDS)

    cdef char* settle(self, const Extremes* sure, double tol, double trusted) noexcept nogil:
        """Flag the variables whose gradient cannot be extreme. The terms must be the support vectors."""
        cdef double bearable = PESSIMISM * tol if self.terms.count > FEW_SUPPORT_VECTORS else 0
        cdef char* is_settled = <char*>self.flags.data
        cdef Py_ssize_t k
        cdef const Variable* v
        for k in range(self.count):  # phrased so that a NaN is never settled
            v = &self.variables[k]
            is_settled[k] = v.error <= trusted or (
                (not may_rise(v) or v.gradient + v.error < sure.top[v.group])
                and (not may_fall(v) or v.gradient - v.error > sure.bottom[v.group])
                and (v.value == 0 or v.error < bearable))
        return is_settled

    cdef double refresh(self, Source source, const Extremes* sure, double tol, double trusted) except -1 nogil:
        """Compute from scratch, in float64, each gradient that is not settled, and return the largest correction."""
        cdef Span targets = self.targets(self.settle(sure, tol, trusted), False)
        cdef Sums sums
        if targets.count == 0:
            return 0
        self.terms.evaluate(source, True, targets, &sums)
        return self.correct_all(sums.values)

    cdef double correct_all(self, const double* sums) noexcept nogil:
        """Set the targets' gradients from their exact sums, and return the largest correction."""
        cdef const Py_ssize_t* slots = <Py_ssize_t*>self.slots.data
        cdef double drift = 0
        cdef Py_ssize_t k
        for k in range(self.count):
            if slots[k] >= 0:
                drift = max(drift, correct(&self.variables[k], self.variables[k].linear - sums[slots[k]]))
        return drift

    cdef double narrow_doubts(self, Extremes* sure, double tol, double trusted) except -1 nogil:
        """Leave `refresh` less to do. The free variables need it anyway, so they go first, and then the extremes
        are exact. Returns their largest correction."""
        cdef char* skip = self.settle(sure, tol, trusted)
        cdef double drift = 0
        cdef Py_ssize_t k
        for k in range(self.count):
            skip[k] |= not is_free(&self.variables[k])
        cdef Span targets = self.targets(skip, False)
        if self.may_mirror and targets.count >= FEWEST_MIRRORED:
            drift = self.correct_all(self.symmetric_sums(targets))
            sure[0] = find_extremes(self.variables, self.count, True)
            self.take_support()
        return drift

    cdef const double* symmetric_sums(self, Span targets) except NULL nogil:
        """Kb in float64 at targets that are support vectors, from half of their block. This uses up the terms."""
        cdef const Py_ssize_t* slots = <Py_ssize_t*>self.slots.data
        cdef double* weights = <double*>self.distances.reserve(2 * targets.count * sizeof(double))
        cdef double* totals = weights + targets.count
        cdef Py_ssize_t k
        cdef Sums sums
        memset(weights, 0, targets.count * sizeof(double))
        self.terms.clear(self.count)
        for k in range(self.count):
            if slots[k] >= 0:
                weights[slots[k]] += self.variables[k].value
            else:
                self.terms.add(self.variables[k].row, self.variables[k].value)
        self.source.apply_within(targets, weights, totals)
        self.terms.evaluate(self.source, True, targets, &sums)
        for k in range(targets.count):
            totals[k] += sums.values[k]
        return totals

    cdef Certificate summarise(self, double first_bias, double second_bias) noexcept nogil:
        """The certificate at these biases, but for its violation and drift."""
        cdef Certificate c
        cdef const Variable* v
        cdef double spread = 0
        cdef double largest = 0
        memset(&c, 0, sizeof(Certificate))
        c.biases[0] = first_bias
        c.biases[1] = second_bias
        for v in self.variables[:self.count]:
            c.linear += v.value * v.linear
            c.quadratic += v.value * (v.linear - v.gradient)
            c.penalty += v.value * c.biases[v.group] + slack_cost(v, c.biases[v.group])
            c.support += v.value != 0
            c.scale = max(c.scale, fabs(v.linear))
            if v.value != 0:
                spread = lengthened(spread, fabs(v.value) * self.source.error_coefficients[v.row])
                largest = max(largest, fabs(v.linear), fabs(v.gradient))
        c.resolution = 2.0 ** -53 * (spread / 4 + 4 * largest)
        return c


cdef inline double correct(Variable* v, double exact_gradient) noexcept nogil:
    """Give the variable its exact gradient, and return how far off it was."""
    cdef double drift = fabs(exact_gradient - v.gradient) if isfinite(v.gradient) else INFINITY
    v.gradient = exact_gradient
    v.error = 0
    return drift


cdef inline double slack_cost(const Variable* v, double bias) noexcept nogil:
    """The variable's loss in the primal: its gradient's excess over the bias, times the bound on that side."""
    cdef double excess = v.gradient - bias
    if excess == 0:  # the bound may be infinite
        return 0
    return excess * (v.upper if excess > 0 else v.lower)


cdef inline double lengthened(double length, double side) noexcept nogil:
    """The hypotenuse. `hypot` is slow, and is needed only where a square would leave the range."""
    if 1e-150 < max(length, side) < 1e150:
        return sqrt(length * length + side * side)
    return hypot(length, side)


cdef void subtract_chunk(void* context, Py_ssize_t chunk, Py_ssize_t _member) noexcept nogil:
    cdef Subtraction* job = <Subtraction*>context
    cdef Variable* v
    cdef Py_ssize_t k
    for k in range(chunk * CHUNK, chunk_end(chunk, job.count)):
        if job.slots[k] >= 0:
            v = &job.variables[k]
            v.gradient -= sum_at(&job.sums, job.slots[k])
            v.error += error_at(&job.sums, job.slots[k], job.error_coefficients[v.row]) + 2.0 ** -53 * fabs(v.gradient)
