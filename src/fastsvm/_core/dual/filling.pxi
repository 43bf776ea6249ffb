"""Making a point feasible: moving as few variables as will give each group its total.

A checkpoint's fingerprint covers the starting point, so the order of these sums is part of its format.

From problem.pxi it takes Variable, first_of and is_free.
"""

cdef double SUM_ROUNDING = 4e-16


def fill_groups(variables, totals):
    """Give each group its total, in place, and return the variables. The free ones move first, then the rest."""
    cdef Buffer scratch = Buffer()
    for group, total in enumerate(totals):
        fill_group(first_of(variables), len(variables), group, total, scratch)
    return variables


cdef int fill_group(Variable* variables, Py_ssize_t count, Py_ssize_t group, double total,
                    Buffer scratch) except -1 nogil:
    cdef double* numbers = <double*>scratch.reserve(count * (sizeof(double) + 2 * sizeof(Py_ssize_t)))
    cdef Py_ssize_t* members = <Py_ssize_t*>(numbers + count)
    cdef Py_ssize_t size = 0
    cdef Py_ssize_t k
    for k in range(count):
        members[size] = k
        numbers[size] = variables[k].value
        size += variables[k].group == group
    cdef double distance = total - pairwise_sum(numbers, size)
    if distance:
        queue_evenly(variables, members, size, members + count)
        advance(variables, members + count, size, distance, numbers)
    return 0


cdef void queue_evenly(const Variable* variables, const Py_ssize_t* members, Py_ssize_t count,
                       Py_ssize_t* queue) noexcept nogil:
    """Queue the free members, then the rest, each by the fractional part of their place times the golden ratio.

    That picks rows evenly, even from sorted or periodic data. By the three-distance theorem the next
    place in that order is `ahead` on, `back` back, or both, where those are Fibonacci numbers.
    """
    cdef Py_ssize_t ahead = 1
    cdef Py_ssize_t back = 1
    cdef Py_ssize_t queued = 0
    cdef Py_ssize_t place, _
    cdef int wants_free
    while ahead + back < count:
        if ahead <= back:
            ahead += back
        else:
            back += ahead
    for wants_free in range(1, -1, -1):
        place = 0
        for _ in range(count):
            if is_free(&variables[members[place]]) == wants_free:
                queue[queued] = members[place]
                queued += 1
            if place + ahead < count:
                place += ahead
            elif place >= back:
                place -= back
            else:
                place += ahead - back


cdef void advance(Variable* variables, const Py_ssize_t* queue, Py_ssize_t count, double distance,
                  double* rooms) noexcept nogil:
    """Take values to their bound, one after another, until they have covered the distance."""
    cdef double covered = 0
    cdef double wanted = fabs(distance)
    cdef double bound
    cdef Variable* v
    cdef Py_ssize_t k
    for k in range(count):
        v = &variables[queue[k]]
        bound = v.upper if distance > 0 else v.lower
        rooms[k] = min(fabs(bound - v.value), 2 * wanted)  # finite, though the bound may not be
        covered += rooms[k]
        if covered > wanted * (1 + SUM_ROUNDING):
            covered = pairwise_sum(rooms, k)
            if wanted - covered > SUM_ROUNDING * wanted:
                v.value = bound if wanted - covered >= rooms[k] else v.value + copysign(wanted - covered, distance)
            return
        v.value = bound


cdef double pairwise_sum(const double* terms, Py_ssize_t count) noexcept nogil:
    """Sum by halves down to 128 terms, and those in eight lanes. The error grows only as log(count)."""
    cdef Py_ssize_t half = count // 16 * 8
    cdef Py_ssize_t whole = count // 8 * 8
    cdef Py_ssize_t k
    cdef double[8] lanes = [0, 0, 0, 0, 0, 0, 0, 0]
    if count > 128:
        return pairwise_sum(terms, half) + pairwise_sum(terms + half, count - half)
    for k in range(whole):
        lanes[k % 8] += terms[k]
    cdef double total = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])
    total += (lanes[4] + lanes[5]) + (lanes[6] + lanes[7])
    for k in range(whole, count):
        total += terms[k]
    return total
