"""Choosing a working set: free variables from the last one, then violators from each side.

After Joachims 1999, "Making large-scale SVM learning practical", and Serafini and Zanni 2005,
"On the working set selection in gradient projection-based decomposition techniques".

The worst violators resemble each other (they are one cluster of outliers), so a set of them
overshoots, and the next set undoes it. So clear violators are drawn at random, in a fixed
sequence. The maximal violating pair always gets in, which is what convergence needs.
The more of the support vectors are free, the less they resemble each other, and the larger a
violation must be to count as clear.

With more free variables than a set holds, what converges slowest is the balance between rows that are nearly
alike, and a random set seldom has them all. So there most of a set is the *neighbourhood* of the worst violator,
as in the overlapping Schwarz method, and the random violators are its coarse grid.

It takes Variable, Extremes and the functions on them from problem.pxi, KktStatistics and find_bias from kkt.pxi, and
its numbers from thresholds.pxi.
"""


cdef struct Candidate:
    double score
    Py_ssize_t index


cdef struct Heap:  # the highest scores seen, with the lowest of them first
    Candidate* entries
    Py_ssize_t count, size
    double threshold  # what a score must beat to enter


cdef struct Draw:
    const Variable* variables
    Py_ssize_t count
    const char* taken  # (count,): flags for those that are in the set already
    const KktStatistics* statistics
    double clear  # the share of a group's violation from which all have the same chance
    Heap* heaps  # each group's rising side, then its falling one
    uint64_t random_state  # before the draw
    uint64_t next_state  # after it


cdef void push(Heap* heap, Candidate entry) noexcept nogil:
    cdef Py_ssize_t k
    if heap.count < heap.size:
        heap.entries[heap.count] = entry
        heap.count += 1
        if heap.count < heap.size:
            return
        for k in range(heap.size // 2 - 1, -1, -1):
            sink(heap, k, heap.entries[k])
    else:
        sink(heap, 0, entry)
    heap.threshold = heap.entries[0].score


cdef inline void sink(Heap* heap, Py_ssize_t at, Candidate entry) noexcept nogil:
    cdef Candidate* entries = heap.entries
    cdef Py_ssize_t child = 2 * at + 1
    while child < heap.size:
        if child + 1 < heap.size:
            child += entries[child + 1].score < entries[child].score  # the lower of the two, without a branch
        if entries[child].score >= entry.score:
            break
        entries[at] = entries[child]
        at = child
        child = 2 * child + 1
    entries[at] = entry


@cython.final
@cython.internal
cdef class WorkingSet:
    """The variables chosen for a round. A `keep_` method says which stay, and then `choose` adds the rest."""

    cdef Buffer members  # (count,): the chosen variables, newest first
    cdef Buffer marks  # (variables,): flags for them
    cdef Buffer heaps
    cdef Py_ssize_t count
    cdef uint64_t random_state

    def __cinit__(self):
        self.members = Buffer()
        self.heaps = Buffer()
        self.marks = Buffer()

    cdef int clear(self, Py_ssize_t variables, Py_ssize_t largest) except -1 nogil:
        self.count = self.random_state = 0
        self.members.reserve(largest * sizeof(Py_ssize_t))
        self.heaps.reserve(largest * sizeof(Candidate))
        memset(self.marks.reserve(variables), 0, variables)
        return 0

    cdef Py_ssize_t keep_free(self, const Variable* variables, Py_ssize_t most) noexcept nogil:
        """Keep the newest members that are free, up to `most`. Returns how many those are."""
        cdef Py_ssize_t* members = <Py_ssize_t*>self.members.data
        cdef char* marks = <char*>self.marks.data
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t k, index
        for k in range(self.count):
            index = members[k]
            members[kept] = index
            marks[index] = (kept < most) & is_free(&variables[index])
            kept += marks[index]
        return kept

    cdef Py_ssize_t keep_nearest(self, const double* nearness, Py_ssize_t count, double most) noexcept nogil:
        """Replace the members by the `most` nearest variables. Returns how many those are."""
        cdef Py_ssize_t* members = <Py_ssize_t*>self.members.data
        cdef char* marks = <char*>self.marks.data
        cdef Heap heap = Heap(<Candidate*>self.heaps.data, 0, <Py_ssize_t>most, -INFINITY)
        cdef Py_ssize_t k
        for k in members[:self.count]:
            marks[k] = False
        for k in range(count):
            if nearness[k] > heap.threshold:
                push(&heap, Candidate(nearness[k], k))
        for k in range(heap.count):
            members[k] = heap.entries[k].index
            marks[heap.entries[k].index] = True
        return heap.count

    cdef int choose(self, const Variable* variables, Py_ssize_t count, const KktStatistics* statistics, Py_ssize_t size,
                    Py_ssize_t kept, double free_share, Team team) except -1 nogil:
        """Add violators to the members that were kept."""
        cdef Py_ssize_t* members = <Py_ssize_t*>self.members.data
        cdef char* marks = <char*>self.marks.data
        cdef Py_ssize_t fresh = 0
        cdef Py_ssize_t k, side
        cdef Heap[2 * GROUPS] heaps
        cdef Py_ssize_t sides = open_heaps(heaps, <Candidate*>self.heaps.data, size - kept, &statistics.extremes)
        cdef double clear = max(LEAST_CLEAR, CLEAR_PER_FREE_SHARE * free_share)
        cdef Draw draw = Draw(variables, count, marks, statistics, clear, &heaps[0], self.random_state, 0)
        team.run(fill_heaps, &draw, 2, 2.0 * count)
        self.random_state = draw.next_state
        memmove(members + size - kept, members, kept * sizeof(Py_ssize_t))
        for k in range((size - kept) // sides):
            for side in range(2 * GROUPS):
                if k < heaps[side].count and not marks[heaps[side].entries[k].index]:
                    members[fresh] = heaps[side].entries[k].index
                    marks[members[fresh]] = True
                    fresh += 1
        memmove(members + fresh, members + size - kept, kept * sizeof(Py_ssize_t))
        self.count = fresh + kept
        return 0


cdef Py_ssize_t open_heaps(Heap* heaps, Candidate* room, Py_ssize_t size, const Extremes* extremes) noexcept nogil:
    """Share the room between the rising and falling side of each group that has a violation."""
    cdef Py_ssize_t sides = 0
    cdef Py_ssize_t group, side
    for group in range(GROUPS):
        sides += 2 * (extremes.top[group] > extremes.bottom[group])
    sides = max(sides, 2)
    for side in range(2 * GROUPS):
        heaps[side] = Heap(room, 0, 0, INFINITY)
        if extremes.top[side // 2] > extremes.bottom[side // 2]:
            heaps[side].size = size // sides
            room += size // sides
    return sides


cdef struct ViolationScale:  # for one group's gradients, signed so that more is worse
    double bias
    double clear, worst  # distances from the bias


cdef void fill_heaps(void* context, Py_ssize_t is_falling, Py_ssize_t _member) noexcept nogil:
    """One side of every group. Both sides draw the same random numbers."""
    cdef Draw* draw = <Draw*>context
    cdef Heap[GROUPS] heaps  # copies, because the other side's share their cache lines
    cdef ViolationScale[GROUPS] scales
    cdef const ViolationScale* scale
    cdef const Variable* v
    cdef double sign = -1 if is_falling else 1
    cdef double bias, top, bottom, worst, mildest, merit
    cdef uint64_t state = draw.random_state
    cdef Py_ssize_t k
    for k in range(GROUPS):
        top = draw.statistics.extremes.top[k]
        bottom = draw.statistics.extremes.bottom[k]
        bias = find_bias(draw.statistics, k)
        worst, mildest = (bottom, top) if is_falling else (top, bottom)
        scales[k] = ViolationScale(bias, draw.clear * (top - bottom), sign * (worst - bias))
        heaps[k] = draw.heaps[2 * k + is_falling]
        if top > bottom:
            heaps[k].threshold = sign * (mildest - bias)
    for k in range(draw.count):
        v = &draw.variables[k]
        scale = &scales[v.group]
        merit = score(sign * (v.gradient - scale.bias), scale.worst, scale.clear, next_uniform(&state))
        merit -= unless(may_fall(v) if is_falling else may_rise(v))
        if merit > heaps[v.group].threshold and not draw.taken[k]:
            push(&heaps[v.group], Candidate(merit, k))
    for k in range(GROUPS):
        draw.heaps[2 * k + is_falling] = heaps[k]
    if is_falling:
        draw.next_state = state


cdef inline double score(double excess, double worst, double clear, double uniform) noexcept nogil:
    """The excess if it is negative, and otherwise a random share of it, capped at `clear`."""
    return clear * (1 + uniform) if excess == worst else min(excess, min(fabs(excess), clear) * uniform)
