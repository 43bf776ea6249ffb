"""The losses of a row's decision values. It needs no sibling.

Each is made of hinges, max(0, r), whose corner is rounded: over `width`, the slope rises evenly from 0 to 1.
"""


cdef inline double hinge_slope(double r, double width) noexcept nogil:
    return min(max(r / width + 0.5, 0.0), 1.0)


cdef inline double rounded_hinge(double r, double slope, double width) noexcept nogil:
    return r if slope == 1 else slope * slope * width / 2


cdef class RowLoss:
    cdef double width

    cdef void fetch(self, Py_ssize_t row) noexcept nogil:
        """Begin to bring what is known of a row into the cache."""

    cdef double to_slopes(self, Py_ssize_t row, Py_ssize_t columns, double* values) noexcept nogil:
        """The row's loss, times its costs. Its decision values are replaced by the slopes of that."""
        return 0


@cython.final
cdef class MarginLoss(RowLoss):
    """The hinge of 1 - y f. Column c has the class `first + c` on its positive side, where a row has its own cost."""

    cdef const Py_ssize_t[:] labels
    cdef const double[:] own_costs, other_costs
    cdef Py_ssize_t first

    def __init__(self, const Py_ssize_t[:] labels, Py_ssize_t first, const double[:] own_costs,
                 const double[:] other_costs, double width):
        self.labels = labels
        self.first = first
        self.own_costs = own_costs
        self.other_costs = other_costs
        self.width = width

    cdef void fetch(self, Py_ssize_t row) noexcept nogil:
        prefetch(&self.labels[row])
        prefetch(&self.own_costs[row])
        prefetch(&self.other_costs[row])

    cdef double to_slopes(self, Py_ssize_t row, Py_ssize_t columns, double* values) noexcept nogil:
        cdef Py_ssize_t own = self.labels[row] - self.first
        cdef double loss = 0
        cdef double sign, cost, shortfall, slope
        cdef Py_ssize_t c
        for c in range(columns):
            sign = 1 if c == own else -1
            cost = self.own_costs[row] if c == own else self.other_costs[row]
            shortfall = 1 - sign * values[c]
            slope = hinge_slope(shortfall, self.width)
            loss += cost * rounded_hinge(shortfall, slope, self.width)
            values[c] = -sign * cost * slope
        return loss


@cython.final
cdef class TubeLoss(RowLoss):
    """The hinges of e - epsilon and of -e - epsilon, for e = f - target. Without an epsilon, their sum is a square for
    as long as |e| is within half the width. `targets` and `costs` have a row for each row."""

    cdef const double[:, :] targets, costs
    cdef double epsilon

    def __init__(self, const double[:, :] targets, const double[:, :] costs, double epsilon, double width):
        self.targets = targets
        self.costs = costs
        self.epsilon = epsilon
        self.width = width

    cdef void fetch(self, Py_ssize_t row) noexcept nogil:
        prefetch(&self.targets[row, 0])
        prefetch(&self.costs[row, 0])

    cdef double to_slopes(self, Py_ssize_t row, Py_ssize_t columns, double* values) noexcept nogil:
        cdef double loss = 0
        cdef double error, above, below
        cdef Py_ssize_t c
        for c in range(columns):
            error = values[c] - self.targets[row, c]
            above = hinge_slope(error - self.epsilon, self.width)
            below = hinge_slope(-error - self.epsilon, self.width)
            loss += self.costs[row, c] * rounded_hinge(error - self.epsilon, above, self.width)
            loss += self.costs[row, c] * rounded_hinge(-error - self.epsilon, below, self.width)
            values[c] = self.costs[row, c] * (above - below)
        return loss
