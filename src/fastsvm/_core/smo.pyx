"""Sequential minimal optimisation of one working set, on its block of the kernel matrix.

A step moves b_i up and b_j down by t. With d = g_i - g_j and the curvature
a = K_ii + K_jj - 2 K_ij, it gains d t - a t^2 / 2, so t = d / a, clipped to the box. i has the
largest gradient that may rise, and j the largest gain d^2 / a (Fan, Chen and Lin 2005, "Working
set selection using second order information for training support vector machines"). A block that
needs many steps is ill-conditioned, and there, as in successive over-relaxation, t is lengthened.

The values stay float64. The gradient here is a scratch copy in the block's precision, centred
and divided by the starting violation, so that float32 spends its digits where they matter.
"""

cimport cython
from libc.math cimport INFINITY, fabs

from fastsvm._core.dual cimport Extremes, find_extremes, unless, violation
from fastsvm._core.platform cimport monotonic_seconds
from fastsvm._core.simd cimport get_real, real_at, round_up, set_real, unit_roundoff
from fastsvm._core.source cimport Span

cdef Py_ssize_t STEPS_PER_POLL = 1024
cdef double OVERSHOOT = 1.35
cdef double DIVERGED = 1e12  # times the starting violation; an indefinite kernel can do that


@cython.final
cdef class Smo:
    """Variables sit in slots, group after group, each group padded to whole vectors."""

    def __init__(self, RowCache source):
        self.source, self.gram, self.vectors = source, Buffer(), Buffer()

    cdef int load(self, bint precise, Variable* variables, Py_ssize_t count, bint is_lazy) except -1 nogil:
        """`is_lazy`: take each line from the cache when a step first needs it, instead of computing the block."""
        self.table, self.variables, self.count = self.source.table(precise), variables, count
        self.arrange()
        self.share_lines()
        cdef Span lines = Span(self.distinct, self.line_count, False), columns = Span(self.rows, self.slots, False)
        cdef Py_ssize_t k
        if is_lazy:
            self.source.hold(precise, columns)
        else:
            self.gram.reserve(self.line_count * self.stride * self.table.itemsize)
            self.source.block(precise, lines, columns, self.gram.data, self.stride)
        for k in range(self.line_count):
            self.line_at[k] = NULL if is_lazy else real_at(self.table, self.gram.data, k * self.stride)
        self.prepare()
        return 0

    cdef bint solve(self, Quota quota, Outcome* outcome) except -1 nogil:
        """Improve the loaded variables' values, adding to `outcome`. Returns whether the steps ran out."""
        cdef Py_ssize_t i = 0, j = 0
        cdef double goal
        while outcome.steps < quota.most_steps:
            goal = quota.target if outcome.steps < quota.fewest_steps else quota.enough
            outcome.violation = self.scale * self.select(&i, &j)
            if not goal < outcome.violation < DIVERGED * self.scale:
                break
            self.fetch(j)
            if not self.step(i, j, OVERSHOOT if 2 * outcome.steps > self.count + 64 else 1, outcome):
                break
            if outcome.steps % STEPS_PER_POLL == 0:
                self.source.team.poll()
                if monotonic_seconds() > quota.deadline:
                    break
        return outcome.steps >= quota.most_steps

    cdef int arrange(self) except -1 nogil:
        cdef Py_ssize_t k, group, lanes = self.table.vector_lanes, slot = 0
        cdef Py_ssize_t room = round_up(self.count + GROUPS * lanes, 16)
        cdef double* memory = <double*>self.vectors.reserve(12 * room * sizeof(double))
        self.lanes = simd_variables(memory, memory + room, memory + 2 * room, memory + 3 * room)
        self.values, self.lowers, self.uppers = memory + 4 * room, memory + 5 * room, memory + 6 * room
        self.rows, self.members = <Py_ssize_t*>(memory + 7 * room), <Py_ssize_t*>(memory + 8 * room)
        self.lines, self.distinct = <Py_ssize_t*>(memory + 9 * room), <Py_ssize_t*>(memory + 10 * room)
        self.line_at = <void**>(memory + 11 * room)
        for group in range(GROUPS):
            self.bounds[group] = slot
            for k in range(self.count):
                if self.variables[k].group == group:
                    self.members[slot], self.rows[slot] = k, self.variables[k].row
                    slot += 1
            while slot % lanes:
                self.members[slot], self.rows[slot] = -1, self.rows[slot - 1]
                slot += 1
        self.bounds[GROUPS] = self.slots = slot
        self.stride = round_up(slot, self.table.strip_lanes)
        return 0

    cdef void share_lines(self) noexcept nogil:
        """The variables of one row share a line of the block."""
        cdef Py_ssize_t k
        self.line_count = 0
        for k in range(self.count):
            if k == 0 or self.variables[k].row != self.variables[k - 1].row:
                self.distinct[self.line_count] = self.variables[k].row
                self.line_count += 1
            self.lines[k] = self.line_count - 1

    cdef void prepare(self) noexcept nogil:
        cdef Extremes extremes = find_extremes(self.variables, self.count, False)
        cdef const Variable* v
        cdef double diagonal, largest = 0, gradient
        cdef Py_ssize_t slot
        self.scale = violation(&extremes)
        for slot in range(self.slots):
            # The diagonal comes from the block, so that duplicate rows have exactly no curvature.
            diagonal = (get_real(self.table, self.row(slot), slot) if self.row(slot)
                        else self.source.diagonal(self.rows[slot]))
            largest = max(largest, fabs(diagonal))
            set_real(self.table, self.lanes.diagonal, slot, diagonal)
            self.lowers[slot] = self.uppers[slot] = gradient = 0
            if self.members[slot] < 0:
                self.set_value(slot, 0)
            else:
                v = &self.variables[self.members[slot]]
                self.lowers[slot], self.uppers[slot] = v.lower, v.upper
                self.set_value(slot, v.value)
                gradient = (v.gradient - middle(&extremes, v.group)) / self.scale
            set_real(self.table, self.lanes.gradient, slot, min(max(gradient, -DIVERGED), DIVERGED))
        self.least_curvature = 4 * unit_roundoff(self.table) * (largest if largest > 1e-280 else 1)
        self.shift(0, 0, 0)

    cdef void* row(self, Py_ssize_t slot) noexcept nogil:
        return self.line_at[self.lines[max(self.members[slot], 0)]]

    cdef int fetch(self, Py_ssize_t slot) except -1 nogil:
        if self.row(slot) == NULL:
            self.line_at[self.lines[self.members[slot]]] = self.source.line(self.rows[slot])
        set_real(self.table, self.lanes.diagonal, slot, get_real(self.table, self.row(slot), slot))
        return 0

    cdef void set_value(self, Py_ssize_t slot, double value) noexcept nogil:
        self.values[slot] = value
        set_real(self.table, self.lanes.rise_mask, slot, -unless(value < self.uppers[slot]))
        set_real(self.table, self.lanes.fall_mask, slot, -unless(value > self.lowers[slot]))

    cdef void shift(self, Py_ssize_t i, Py_ssize_t j, double step) noexcept nogil:
        """The first pass: follow a step with the gradient, and find each group's next i."""
        cdef Py_ssize_t group
        for group in range(GROUPS):
            self.tops[group].index = -1
            if self.bounds[group] < self.bounds[group + 1]:
                self.tops[group] = self.table.shift_and_max(
                    &self.lanes, self.bounds[group], self.bounds[group + 1],
                    self.row(i) if step else self.lanes.diagonal, self.row(j) if step else self.lanes.diagonal,
                    step / self.scale)

    cdef double select(self, Py_ssize_t* i, Py_ssize_t* j) except -1 nogil:
        """The second pass: find the pair with the best gain. Returns the scaled violation."""
        cdef Py_ssize_t group, top
        cdef simd_best partner
        cdef double gap = 0, widest = 0, best = 0
        for group in range(GROUPS):
            top = self.tops[group].index
            if top >= 0:
                self.fetch(top)
                partner = self.table.max_gain(&self.lanes, self.bounds[group], self.bounds[group + 1],
                                              top, self.row(top), self.least_curvature, &gap)
                widest = max(widest, gap)
                if partner.value > best:
                    best, i[0], j[0] = partner.value, top, partner.index
        return widest if best > 0 else 0

    cdef bint step(self, Py_ssize_t i, Py_ssize_t j, double stretch, Outcome* outcome) noexcept nogil:
        """Take `stretch` times the best step along the pair. False if it is too small to register."""
        cdef const simd_table* table = self.table
        cdef const void* gradient = self.lanes.gradient
        cdef double slope = self.scale * (get_real(table, gradient, i) - get_real(table, gradient, j))
        cdef double curvature = (get_real(table, self.lanes.diagonal, i) + get_real(table, self.lanes.diagonal, j)
                                 - 2 * get_real(table, self.row(i), j))
        cdef double rise = self.uppers[i] - self.values[i], fall = self.values[j] - self.lowers[j]
        cdef double step = min(stretch * slope / max(curvature, self.least_curvature), rise, fall)
        # A bound that is reached is set exactly, whatever the sum would round to.
        cdef double value_i = self.uppers[i] if step == rise else min(self.values[i] + step, self.uppers[i])
        cdef double value_j = self.lowers[j] if step == fall else max(self.values[j] - step, self.lowers[j])
        if not step < INFINITY or (step < min(rise, fall) and (value_i == self.values[i] or value_j == self.values[j])):
            return False
        outcome.steps += 1
        outcome.gain += step * (slope - curvature * step / 2)
        outcome.new_support += (value_i != 0) + (value_j != 0) - (self.values[i] != 0) - (self.values[j] != 0)
        self.set_value(i, value_i)
        self.set_value(j, value_j)
        self.shift(i, j, step)
        return True

    cdef void write_back(self, Outcome* outcome) noexcept nogil:
        cdef Variable* v
        cdef Py_ssize_t slot
        for slot in range(self.slots):
            if self.members[slot] >= 0:
                v = &self.variables[self.members[slot]]
                outcome.moved += self.values[slot] != v.value
                outcome.noise += ((self.values[slot] - v.value) * self.source.roughness[v.row]) ** 2
                v.value = self.values[slot]


cdef inline double middle(const Extremes* extremes, Py_ssize_t group) noexcept nogil:
    cdef double top = extremes.top[group], bottom = extremes.bottom[group]
    return (top + bottom) / 2 if top - bottom > -INFINITY else 0
