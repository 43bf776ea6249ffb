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
    """With one column, the hinge of 1 - y f, where y is 1 for the second class and -1 for the first.

    With a column for each class, the sum over the other classes of the hinge of 1 - (own f - other f). That is the loss
    of one-vs-one, for pairs whose functions are such differences (Weston and Watkins 1999, "Support vector machines
    for multi-class pattern recognition").
    """

    cdef const Py_ssize_t[:] labels
    cdef const double[:] costs

    def __init__(self, const Py_ssize_t[:] labels, const double[:] costs, double width):
        self.labels = labels
        self.costs = costs
        self.width = width

    cdef void fetch(self, Py_ssize_t row) noexcept nogil:
        prefetch(&self.labels[row])
        prefetch(&self.costs[row])

    cdef double to_slopes(self, Py_ssize_t row, Py_ssize_t columns, double* values) noexcept nogil:
        if columns > 1:
            return self.of_classes(self.labels[row], self.costs[row], columns, values)
        cdef double sign = 2 * self.labels[row] - 1
        cdef double shortfall = 1 - sign * values[0]
        cdef double slope = hinge_slope(shortfall, self.width)
        values[0] = -sign * self.costs[row] * slope
        return self.costs[row] * rounded_hinge(shortfall, slope, self.width)

    cdef double of_classes(self, Py_ssize_t own, double cost, Py_ssize_t classes, double* values) noexcept nogil:
        cdef double to_beat = values[own] - 1
        cdef double loss = 0
        cdef double total = 0
        cdef double slope
        cdef Py_ssize_t c
        values[own] = -INFINITY
        for c in range(classes):
            slope = hinge_slope(values[c] - to_beat, self.width)
            loss += rounded_hinge(values[c] - to_beat, slope, self.width)
            values[c] = cost * slope
            total += values[c]
        values[own] = -total
        return cost * loss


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
