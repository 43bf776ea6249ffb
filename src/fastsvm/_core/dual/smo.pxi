"""Sequential minimal optimisation of one working set, on its block of the kernel matrix.

A step moves b_i up and b_j down by t. With d = g_i - g_j and the curvature
a = K_ii + K_jj - 2 K_ij, it gains d t - a t^2 / 2, so t = d / a, clipped to the box. i has the
largest gradient that may rise, and j the largest gain d^2 / a (Fan, Chen and Lin 2005, "Working
set selection using second order information for training support vector machines"). A block that
needs many steps is ill-conditioned, and there, as in successive over-relaxation, t is lengthened.
Once those steps have cost as much as an active-set method seems likely to, that takes over.

The values stay float64. The gradient here is a scratch copy in the block's precision, centred
and divided by the starting violation, so that float32 spends its digits where they matter.

It takes Variable, Extremes and the functions on them from problem.pxi, all of batches.pxi, and its numbers from
thresholds.pxi.
"""

cdef Py_ssize_t STEPS_PER_POLL = 1024


cdef enum RowSupply:  # where a working set's kernel rows come from
    OWN_BLOCK  # computed at once, by the team
    OWN_ROWS  # computed when a step first needs each
    ALL_CACHED  # the row cache, which then serves the gradient too
    AS_NEEDED  # the row cache, when a step first needs each
    IN_BATCHES  # the same, with the rows that seem likeliest to be needed next


cdef struct SmoLimits:  # stop at `target`, or at `enough` once `fewest_steps` are done
    double target, enough  # violations
    double deadline  # seconds, on the monotonic clock
    Py_ssize_t fewest_steps, most_steps
    Py_ssize_t most_pivots  # the active-set method may go on until the steps are so many
    double patience  # it takes over once SMO has spent this share of what it is expected to cost


cdef struct SmoResult:
    Py_ssize_t steps
    Py_ssize_t moved  # variables that changed
    Py_ssize_t new_support  # the change in the count of those that are not zero
    double violation  # when the steps ended
    double gain  # in the dual objective
    double noise  # the sum of (change * error coefficient)^2
    Py_ssize_t pivots  # those of the steps that were the active-set method's


cdef SmoResult NO_STEPS = SmoResult(0, 0, 0, 0, 0, 0, 0)


@cython.final
@cython.internal
cdef class Smo:
    """Solves one working set at a time: `load`, `solve`, `write_back`.

    Variables sit in slots, group after group, each group padded to whole vectors.
    """

    cdef const simd_ops* ops
    cdef RowCache source
    cdef Variable* variables  # (count,)
    cdef Py_ssize_t count, slots
    cdef RowSupply supply
    cdef Py_ssize_t bounds[GROUPS + 1]  # each group's first slot
    cdef simd_variables scanned  # (slots,) each, in the block's precision
    cdef simd_best tops[GROUPS]  # each group's next i
    cdef double scale  # the starting violation, which is the scratch gradient's unit
    cdef double largest  # on the diagonal
    cdef double least_curvature  # that a step may assume
    cdef Pivoting pivoting
    cdef bint may_pivot
    cdef Py_ssize_t next_review  # the steps after which it may take over
    cdef double credit  # the nanoseconds that SMO has spent on this problem, less a share of the pivots'
    cdef Py_ssize_t expected_basis
    cdef bint was_blunted  # the block's rounding stopped it
    cdef Py_ssize_t* rows  # (slots,): of the data
    cdef Py_ssize_t* members  # (slots,): a slot's variable, or -1 for padding
    cdef double* values  # (slots,), as are the box's ends
    cdef double* lowers
    cdef double* uppers
    cdef double* wide_gradient  # the active-set method's copy
    cdef Py_ssize_t* distinct  # (row_count,): the rows of the data, once each
    cdef Py_ssize_t* place_of  # (count,): a variable's place among those
    cdef void** kernel_rows  # (row_count,): each has `stride` numbers, or is NULL until it is needed
    cdef Py_ssize_t row_count, stride
    cdef Buffer gram, vectors
    cdef BatchAccount batches
    cdef char* next_row  # in `gram`
    cdef bint has_rough_diagonal  # until a step needs a row, whether or not that has been computed: the bits must agree

    def __init__(self, RowCache source):
        self.source = source
        self.gram = Buffer()
        self.vectors = Buffer()
        self.pivoting = Pivoting(source.isa.name.decode(), source.team)

    cdef int load(self, bint precise, Variable* variables, Py_ssize_t count, RowSupply supply) except -1 nogil:
        self.ops = self.source.ops(precise)
        self.variables = variables
        self.count = count
        self.supply = supply
        self.has_rough_diagonal = supply == IN_BATCHES or (supply != ALL_CACHED and self.source.has_quick_rows)
        self.next_review = PLAIN_STEPS + count // 2
        self.was_blunted = False
        self.allocate()
        self.arrange()
        self.share_rows()
        self.supply_rows(precise)
        self.prepare()
        return 0

    cdef int supply_rows(self, bint precise) except -1 nogil:
        """Compute the kernel rows, or get ready to compute each when a step needs it."""
        cdef Span rows = Span(self.distinct, self.row_count, False)
        cdef Span columns = Span(self.rows, self.slots, False)
        cdef Py_ssize_t k
        if self.supply == IN_BATCHES:
            memset(self.kernel_rows, 0, self.row_count * sizeof(void*))
            self.batches = BatchAccount(0, 0)
            while self.members[columns.count - 1] < 0:  # so that the columns are the problem's own rows
                columns.count -= 1
            return self.source.hold(precise, columns)
        if self.supply in (OWN_BLOCK, OWN_ROWS):
            self.next_row = <char*>self.gram.reserve(self.row_count * self.stride * self.ops.itemsize)
        else:
            self.source.hold(precise, columns)
        if self.supply == OWN_BLOCK:
            self.source.block(precise, rows, columns, self.gram.data, self.stride)
            for k in range(self.row_count):
                self.kernel_rows[k] = real_at(self.ops, self.gram.data, k * self.stride)
        elif self.supply == ALL_CACHED:
            self.source.fill(precise, rows)
            for k in range(self.row_count):
                self.kernel_rows[k] = self.source.kernel_row(rows.at[k])
        else:
            self.source.aim(precise, columns)
            for k in range(self.row_count):
                self.kernel_rows[k] = NULL
        return 0

    cdef bint solve(self, SmoLimits limits, SmoResult* result) except -1 nogil:
        """Improve the loaded variables' values, adding to `result`. Returns whether the steps ran out."""
        cdef Py_ssize_t i = 0
        cdef Py_ssize_t j = 0
        cdef double goal
        cdef bint may_pivot = self.may_pivot and self.supply != IN_BATCHES  # it needs many rows at once
        while result.steps < limits.most_steps:
            goal = limits.target if result.steps < limits.fewest_steps else limits.enough
            result.violation = self.scale * self.select(&i, &j)
            if not goal < result.violation < DIVERGED * self.scale:
                break
            if self.supply == IN_BATCHES and is_crawling(&self.batches, result.steps):
                break
            if result.steps >= self.next_review and may_pivot and self.review(limits, result):
                result.violation = self.scale * self.select(&i, &j)
                if self.was_blunted and self.ops.itemsize == 4:
                    break
                continue
            self.fetch(j)
            if not self.step(i, j, self.relaxation(result.steps), result):
                break
            if result.steps % STEPS_PER_POLL == 0:
                self.source.team.poll()
                if monotonic_seconds() > limits.deadline:
                    break
        return result.steps >= limits.most_steps

    cdef double relaxation(self, Py_ssize_t steps) noexcept nogil:
        if steps <= PLAIN_STEPS:
            return 1
        return OVER_RELAXATION if steps > PLAIN_STEPS + self.count // 2 else EARLY_RELAXATION

    cdef void forget_effort(self) noexcept nogil:
        """Start a new problem's account of what SMO has spent."""
        self.credit = 0
        self.expected_basis = FIRST_BASIS

    cdef bint review(self, SmoLimits limits, SmoResult* result) except -1 nogil:
        """Pivot, if that is due, and return whether it was. A basis that outgrows its room shows that the rank
        is higher than was hoped, so the next try must wait until it is worth more."""
        cdef Py_ssize_t free = 0
        cdef Py_ssize_t slot
        for slot in range(self.slots):
            free += (self.lowers[slot] < self.values[slot]) & (self.values[slot] < self.uppers[slot])
        cdef Py_ssize_t basis = min(free, 2 * self.expected_basis)
        cdef double cost = factor_cost(basis) + (FIRST_BASIS + free / 8.0) * (pivot_cost(basis) + self.slots)
        cdef bint is_due = self.credit > limits.patience * cost
        cdef Effort effort = Effort(PIVOTING_EFFORT * self.credit, limits.most_pivots - result.steps,
                                    2 * self.expected_basis)
        if is_due:
            self.pivot(limits.target, effort, result)
            self.credit = max(self.pivoting.left.nanoseconds, 0.0) / PIVOTING_EFFORT
            self.expected_basis = max(self.expected_basis, self.pivoting.size)
        self.next_review = result.steps + PLAIN_STEPS + self.count // 2
        return is_due

    cdef int pivot(self, double goal, Effort effort, SmoResult* result) except -1 nogil:
        cdef double* gradient = self.wide_gradient
        cdef Py_ssize_t slot
        for slot in range(self.slots):
            gradient[slot] = self.scale * get_real(self.ops, self.scanned.gradient, slot)
            result.new_support -= self.values[slot] != 0
        self.pivoting.run(Quadratic(self.ops, fetch_row, <void*>self, self.slots, self.bounds[1], True, self.largest,
                                    self.lowers, self.uppers, NULL, self.values, gradient), goal, effort)
        for slot in range(self.slots):
            set_real(self.ops, self.scanned.gradient, slot, min(max(gradient[slot] / self.scale, -DIVERGED), DIVERGED))
            self.set_value(slot, self.values[slot])
            result.new_support += self.values[slot] != 0
        self.shift(0, 0, 0)
        result.steps += self.pivoting.steps
        result.pivots += self.pivoting.steps
        result.gain += self.pivoting.gain
        self.was_blunted |= self.pivoting.was_blunted
        return 0

    cdef int allocate(self) except -1 nogil:
        cdef Py_ssize_t room = round_up(self.count + GROUPS * self.ops.vector_lanes, 16)
        cdef double* memory = <double*>self.vectors.reserve(13 * room * sizeof(double))
        self.scanned = simd_variables(memory, memory + room, memory + 2 * room, memory + 3 * room)
        self.values = memory + 4 * room
        self.lowers = memory + 5 * room
        self.uppers = memory + 6 * room
        self.rows = <Py_ssize_t*>(memory + 7 * room)
        self.members = <Py_ssize_t*>(memory + 8 * room)
        self.place_of = <Py_ssize_t*>(memory + 9 * room)
        self.distinct = <Py_ssize_t*>(memory + 10 * room)
        self.kernel_rows = <void**>(memory + 11 * room)
        self.wide_gradient = memory + 12 * room
        return 0

    cdef int arrange(self) except -1 nogil:
        """Give each variable a slot."""
        cdef Py_ssize_t lanes = self.ops.vector_lanes
        cdef Py_ssize_t slot = 0
        cdef Py_ssize_t k, group
        for group in range(GROUPS):
            self.bounds[group] = slot
            for k in range(self.count):
                if self.variables[k].group == group:
                    self.members[slot] = k
                    self.rows[slot] = self.variables[k].row
                    slot += 1
            while slot % lanes:
                self.members[slot] = -1
                self.rows[slot] = self.rows[slot - 1]
                slot += 1
        self.bounds[GROUPS] = self.slots = slot
        self.stride = round_up(slot, self.ops.strip_lanes)
        return 0

    cdef void share_rows(self) noexcept nogil:
        """The variables of one row share a row of the block."""
        cdef Py_ssize_t k
        self.row_count = 0
        for k in range(self.count):
            if k == 0 or self.variables[k].row != self.variables[k - 1].row:
                self.distinct[self.row_count] = self.variables[k].row
                self.row_count += 1
            self.place_of[k] = self.row_count - 1

    cdef void prepare(self) noexcept nogil:
        """Fill the slots with the diagonal, the box, the values and the scratch gradient."""
        cdef Extremes extremes = find_extremes(self.variables, self.count, False)
        cdef const Variable* v
        cdef double largest = 0
        cdef double diagonal, gradient
        cdef Py_ssize_t slot
        self.scale = violation(&extremes)
        for slot in range(self.slots):
            if self.has_rough_diagonal:
                diagonal = self.source.diagonal(self.rows[slot])
            else:
                diagonal = get_real(self.ops, self.row(slot), slot)
            largest = max(largest, fabs(diagonal))
            set_real(self.ops, self.scanned.diagonal, slot, diagonal)
            self.lowers[slot] = self.uppers[slot] = gradient = 0
            if self.members[slot] < 0:
                self.set_value(slot, 0)
            else:
                v = &self.variables[self.members[slot]]
                self.lowers[slot] = v.lower
                self.uppers[slot] = v.upper
                self.set_value(slot, v.value)
                gradient = (v.gradient - middle(&extremes, v.group)) / self.scale
            set_real(self.ops, self.scanned.gradient, slot, min(max(gradient, -DIVERGED), DIVERGED))
        self.largest = largest if largest > 1e-280 else 1
        self.least_curvature = 4 * unit_roundoff(self.ops) * self.largest
        self.shift(0, 0, 0)

    cdef void* row(self, Py_ssize_t slot) noexcept nogil:
        return self.kernel_rows[self.place_of[max(self.members[slot], 0)]]

    cdef int fetch(self, Py_ssize_t slot) except -1 nogil:
        """Make sure of a slot's kernel row. Its diagonal is taken from there, so that duplicate rows have exactly no
        curvature."""
        cdef Py_ssize_t place = self.place_of[max(self.members[slot], 0)]
        if self.kernel_rows[place] == NULL:
            self.kernel_rows[place] = self.new_row(slot, self.distinct[place])
        set_real(self.ops, self.scanned.diagonal, slot, get_real(self.ops, self.kernel_rows[place], slot))
        return 0

    cdef void* new_row(self, Py_ssize_t slot, Py_ssize_t row) except NULL nogil:
        """The kernel row of a slot that no step has needed yet."""
        cdef char* values = self.next_row
        if self.supply == OWN_ROWS:
            self.source.row(row, values)
            self.next_row = values + self.stride * self.ops.itemsize
            return values
        if self.supply == IN_BATCHES:
            self.batches.used += 1
            if not self.source.holds(row):
                self.fetch_batch(slot)
        return self.source.kernel_row(row)

    cdef int fetch_batch(self, Py_ssize_t slot) except -1 nogil:
        cdef Py_ssize_t group = slot >= self.bounds[1]
        cdef Slots peers = Slots(self.ops, &self.scanned, self.rows, self.bounds[group], self.bounds[group + 1])
        return fill_batch(&self.batches, self.source, peers, slot)

    cdef void set_value(self, Py_ssize_t slot, double value) noexcept nogil:
        self.values[slot] = value
        set_real(self.ops, self.scanned.rise_mask, slot, -unless(value < self.uppers[slot]))
        set_real(self.ops, self.scanned.fall_mask, slot, -unless(value > self.lowers[slot]))

    cdef void shift(self, Py_ssize_t i, Py_ssize_t j, double step) noexcept nogil:
        """The first pass: follow a step with the gradient, and find each group's next i."""
        cdef void* row_i = self.scanned.diagonal  # without a step, any finite numbers will do
        cdef void* row_j = self.scanned.diagonal
        cdef Py_ssize_t group
        if step:
            row_i = self.row(i)
            row_j = self.row(j)
        for group in range(GROUPS):
            self.tops[group].index = -1
            if self.bounds[group] < self.bounds[group + 1]:
                self.tops[group] = self.ops.shift_and_max(&self.scanned, self.bounds[group], self.bounds[group + 1],
                                                          row_i, row_j, step / self.scale)

    cdef double select(self, Py_ssize_t* i, Py_ssize_t* j) except -1 nogil:
        """The second pass: find the pair with the best gain. Returns the scaled violation."""
        cdef Py_ssize_t group, top
        cdef simd_best partner
        cdef double gap = 0
        cdef double widest = 0
        cdef double best = 0
        for group in range(GROUPS):
            top = self.tops[group].index
            if top >= 0:
                self.fetch(top)
                partner = self.ops.max_gain(&self.scanned, self.bounds[group], self.bounds[group + 1],
                                            top, self.row(top), self.least_curvature, &gap)
                widest = max(widest, gap)
                if partner.value > best:
                    best = partner.value
                    i[0] = top
                    j[0] = partner.index
        return widest if best > 0 else 0

    cdef bint step(self, Py_ssize_t i, Py_ssize_t j, double relaxation, SmoResult* result) noexcept nogil:
        """Take `relaxation` times the best step along the pair. False if it is too small to register."""
        cdef const simd_ops* ops = self.ops
        cdef const void* gradient = self.scanned.gradient
        cdef double slope = self.scale * (get_real(ops, gradient, i) - get_real(ops, gradient, j))
        cdef double curvature = (get_real(ops, self.scanned.diagonal, i) + get_real(ops, self.scanned.diagonal, j)
                                 - 2 * get_real(ops, self.row(i), j))
        cdef double rise = self.uppers[i] - self.values[i]
        cdef double fall = self.values[j] - self.lowers[j]
        cdef double step = min(relaxation * slope / max(curvature, self.least_curvature), rise, fall)
        # A bound that is reached is set exactly, whatever the sum would round to.
        cdef double value_i = self.uppers[i] if step == rise else min(self.values[i] + step, self.uppers[i])
        cdef double value_j = self.lowers[j] if step == fall else max(self.values[j] - step, self.lowers[j])
        cdef bint is_rounded_away = value_i == self.values[i] or value_j == self.values[j]
        if not step < INFINITY or (step < min(rise, fall) and is_rounded_away):
            return False
        result.steps += 1
        self.credit += STEP_NANOSECONDS + self.slots * ops.itemsize / SCAN_BYTES
        result.gain += step * (slope - curvature * step / 2)
        result.new_support += (value_i != 0) + (value_j != 0) - (self.values[i] != 0) - (self.values[j] != 0)
        self.set_value(i, value_i)
        self.set_value(j, value_j)
        self.shift(i, j, step)
        return True

    cdef void write_back(self, SmoResult* result) noexcept nogil:
        cdef Variable* v
        cdef Py_ssize_t slot
        for slot in range(self.slots):
            if self.members[slot] >= 0:
                v = &self.variables[self.members[slot]]
                result.moved += self.values[slot] != v.value
                result.noise += ((self.values[slot] - v.value) * self.source.error_coefficients[v.row]) ** 2
                v.value = self.values[slot]


cdef const void* fetch_row(void* smo, Py_ssize_t slot) except NULL nogil:
    (<Smo>smo).fetch(slot)
    return (<Smo>smo).row(slot)


cdef inline double middle(const Extremes* extremes, Py_ssize_t group) noexcept nogil:
    cdef double top = extremes.top[group]
    cdef double bottom = extremes.bottom[group]
    return (top + bottom) / 2 if top - bottom > -INFINITY else 0
