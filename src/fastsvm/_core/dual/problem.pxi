"""The one dual problem, in signed variables b, each of which belongs to a row of the data:

    maximise  p'b - b'Kb / 2    subject to  lower <= b <= upper,  sum(b) fixed in each group.

Its gradient is g = p - Kb. A point is optimal when, within each group, no variable that may
rise has a larger gradient than one that may fall. The largest such difference is the
violation (Keerthi et al. 2001, "Improvements to Platt's SMO algorithm for SVM classifier design").

It needs no sibling.
"""

cdef enum:
    GROUPS = 2


# Variables that share a row are adjacent. Python's VARIABLE dtype has the same fields.
cdef struct Variable:
    Py_ssize_t row  # of the data
    Py_ssize_t group  # its equality constraint: 0 or 1
    double linear  # p
    double lower
    double upper
    double value  # b
    double gradient  # p - Kb
    double error  # a bound on the rounding error in `gradient`


VARIABLE = np.dtype([(name, np.intp) for name in ("row", "group")]
                    + [(name, np.float64) for name in ("linear", "lower", "upper", "value", "gradient", "error")])


cdef struct Form:  # what kind of problem it is. Python's Problem explains the fields.
    Py_ssize_t groups
    double shift
    bint has_margin, is_cone, is_rescaled, keeps_boundary


cdef Variable* first_of(variables) except? NULL:
    """The address of an array of VARIABLE. Its bytes are much quicker to view than its fields."""
    cdef unsigned char[::1] view = variables.view(np.uint8)
    return <Variable*>&view[0] if view.shape[0] else NULL


cdef struct Extremes:  # of the gradient, by group
    double top[GROUPS]  # among the variables that may rise
    double bottom[GROUPS]  # among those that may fall


cdef inline bint may_rise(const Variable* v) noexcept nogil:
    return v.value < v.upper


cdef inline bint may_fall(const Variable* v) noexcept nogil:
    return v.value > v.lower


cdef inline bint is_free(const Variable* v) noexcept nogil:
    return may_rise(v) & may_fall(v)


cdef inline double unless(bint is_open) noexcept nogil:
    """0 or infinity, by look-up: a branch on a variable's state is mispredicted half the time."""
    cdef double[2] penalty = [INFINITY, 0]
    return penalty[is_open]


cdef inline Extremes find_extremes(const Variable* variables, Py_ssize_t count, bint within_errors) noexcept nogil:
    """Each group's extremes of the gradient. With `within_errors`, the least extreme that the true ones can be."""
    cdef Extremes found
    cdef const Variable* v
    cdef double top, bottom, slack
    cdef Py_ssize_t k, group
    cdef Py_ssize_t last_group = 0  # that has a variable, which the first group's pass finds out
    for group in range(GROUPS):
        top = -INFINITY
        bottom = INFINITY
        if group <= last_group:
            for k in range(count):
                v = &variables[k]
                last_group |= v.group
                slack = v.error if within_errors else 0
                top = max(top, v.gradient - slack - unless(may_rise(v) & (v.group == group)))
                bottom = min(bottom, v.gradient + slack + unless(may_fall(v) & (v.group == group)))
        found.top[group] = top
        found.bottom[group] = bottom
    return found


cdef inline double violation(const Extremes* extremes) noexcept nogil:
    return max(0.0, extremes.top[0] - extremes.bottom[0], extremes.top[1] - extremes.bottom[1])


cdef inline bint is_active(const Variable* v, const Extremes* extremes) noexcept nogil:
    """False for a variable at a bound that is in no violating pair."""
    return ((may_rise(v) & (v.gradient >= extremes.bottom[v.group]))
            | (may_fall(v) & (v.gradient <= extremes.top[v.group])))


cdef inline double excess_over(const Variable* v, double bias) noexcept nogil:
    """How far its gradient is from the bias, in a direction in which it may move."""
    return max(v.gradient - bias - unless(may_rise(v)), bias - v.gradient - unless(may_fall(v)))
