"""Classification: one problem for each pair of classes, posed on demand. In both forms b = y alpha.

C-SVC (Cortes and Vapnik 1995): p = y, 0 <= alpha <= cost, and sum(b) = 0.
nu-SVC (Schoelkopf et al. 2000, "New support vector algorithms"): p = 0, 0 <= alpha <= cost, and each class's
alphas sum to nu / 2 of the total cost.

It takes Variable, Form and first_of from problem.pxi, and fill_group and pairwise_sum from filling.pxi.
"""


cdef struct Sides:  # a pair's classes
    Py_ssize_t positive, negative


cdef inline Sides sides_of(Py_ssize_t pair, Py_ssize_t classes) noexcept nogil:
    """Pairs run (0, 1), (0, 2), ..., and the first class is the positive one, unless there are only two."""
    cdef Py_ssize_t later = classes * (classes - 1) // 2 - 1 - pair
    cdef Py_ssize_t from_end = <Py_ssize_t>((sqrt(8.0 * later + 1) - 1) / 2)
    if classes == 2:
        return Sides(1, 0)
    return Sides(classes - 2 - from_end, classes - 1 - (later - from_end * (from_end + 1) // 2))


cdef void sort_by_class(const Py_ssize_t* labels, const Py_ssize_t* rows, Py_ssize_t count, Py_ssize_t classes,
                        Py_ssize_t* order, Py_ssize_t* starts) noexcept nogil:
    """A stable sort of the rows, or if those are NULL of 0, 1, 2, ... `starts` has classes + 2 entries."""
    cdef Py_ssize_t k, row
    memset(starts, 0, (classes + 2) * sizeof(Py_ssize_t))
    for k in range(count):
        starts[labels[k] + 2] += 1
    for k in range(classes):
        starts[k + 2] += starts[k + 1]
    for k in range(count):
        row = rows[k] if rows else k
        order[starts[labels[row] + 1]] = row
        starts[labels[row] + 1] += 1


@cython.final
cdef class Pairs:
    """C-SVC's problems or, with a `nu`, nu-SVC's. Threads may share it."""

    cdef readonly Py_ssize_t classes
    cdef readonly Py_ssize_t count  # of problems
    cdef readonly Py_ssize_t largest  # the most variables that one has
    cdef const double[::1] costs  # (rows,)
    cdef double nu
    cdef readonly bint is_hard  # some cost is infinite
    cdef Buffer memory
    cdef Py_ssize_t* members  # the rows that have a cost, by class. A class with none keeps a row, which cannot move.
    cdef Py_ssize_t* starts  # (classes + 1,), in `members`
    cdef double* totals  # (classes,), of the costs

    def __init__(self, const Py_ssize_t[::1] labels, Py_ssize_t classes, const double[::1] costs, double nu=0):
        cdef Py_ssize_t rows = labels.shape[0]
        self.classes = classes
        self.count = classes * (classes - 1) // 2
        self.costs = costs
        self.nu = nu
        self.memory = Buffer()
        self.totals = <double*>self.memory.reserve((classes + rows) * 16 + 2 * sizeof(Py_ssize_t))
        self.members = <Py_ssize_t*>(self.totals + classes + rows)
        self.starts = self.members + rows
        sort_by_class(indices_at(labels), NULL, rows, classes, self.members, self.starts)
        self.keep_costly(self.totals + classes)

    cdef void keep_costly(self, double* kept_costs) noexcept:
        """Drop the members that have no cost, and find each class's total. `kept_costs` is scratch."""
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t most = 0  # members in any class so far
        cdef Py_ssize_t own, row, start, stop, first
        for own in range(self.classes):
            start = self.starts[own]
            stop = self.starts[own + 1]
            first = kept
            for row in self.members[start:stop]:
                if self.costs[row] > 0 or kept == first:
                    self.members[kept] = row
                    kept_costs[kept] = self.costs[row]
                kept += self.costs[row] > 0
            if kept == first and start < stop:  # no member has a cost, so the last one stays
                kept += 1
            self.starts[own] = first
            self.totals[own] = pairwise_sum(kept_costs + first, kept - first)
            self.is_hard |= self.totals[own] == INFINITY
            self.largest = max(self.largest, most + kept - first)
            most = max(most, kept - first)
        self.starts[self.classes] = kept

    def sizes(self):
        """Each problem's count of variables."""
        sizes = np.empty(self.count, np.intp)
        cdef Py_ssize_t[::1] size = sizes
        cdef Py_ssize_t pair
        for pair in range(self.count):
            size[pair] = self.size(pair)
        return sizes

    def members_by_class(self):
        """The rows that have variables, by class, and where each class begins among them."""
        starts = np.array([start for start in self.starts[:self.classes + 1]], np.intp)
        members = np.array(<Py_ssize_t[:starts[self.classes]]>self.members)
        return members, starts

    def variables(self, Py_ssize_t pair):
        """A pair's variables, at a feasible point."""
        variables = np.empty(self.size(pair), VARIABLE)
        self.pose(pair, first_of(variables), Buffer())
        return variables

    cpdef Py_ssize_t size(self, Py_ssize_t pair) noexcept nogil:
        cdef Sides sides = sides_of(pair, self.classes)
        return (self.starts[sides.positive + 1] - self.starts[sides.positive]
                + self.starts[sides.negative + 1] - self.starts[sides.negative])

    cpdef Form form(self, Py_ssize_t pair) noexcept nogil:
        """The kind of a pair's problem. In nu-SVC a class without weight just loses, as it does in C-SVC."""
        cdef Sides sides = sides_of(pair, self.classes)
        cdef bint is_nu = self.nu > 0 and min(self.totals[sides.positive], self.totals[sides.negative]) > 0
        return Form(groups=1 + is_nu, shift=0, has_margin=True, is_cone=self.is_hard, is_rescaled=is_nu,
                    keeps_boundary=False)

    cdef int pose(self, Py_ssize_t pair, Variable* variables, Buffer scratch) except -1 nogil:
        cdef Sides sides = sides_of(pair, self.classes)
        cdef bint is_nu = self.form(pair).is_rescaled
        cdef Py_ssize_t negative_group = 1 if is_nu else 0
        cdef Py_ssize_t margin = 0 if is_nu else 1  # the size of p
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t row
        for row in self.members[self.starts[sides.positive]:self.starts[sides.positive + 1]]:
            variables[count] = Variable(row, 0, margin, 0, self.costs[row], 0, 0, 0)
            count += 1
        for row in self.members[self.starts[sides.negative]:self.starts[sides.negative + 1]]:
            variables[count] = Variable(row, negative_group, -margin, -self.costs[row], 0, 0, 0, 0)
            count += 1
        cdef double above = self.totals[sides.positive]
        cdef double below = self.totals[sides.negative]
        cdef double half = min(self.nu * (above + below) / 2, above, below)
        if is_nu:
            fill_group(variables, count, 0, half, scratch)
            fill_group(variables, count, 1, -half, scratch)
        return 0
