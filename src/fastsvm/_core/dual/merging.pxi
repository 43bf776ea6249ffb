"""Solving repeated rows as one.

Copies of a row have the same kernel values, so they can all use their original's. If their variables also have the
same p and group, the problem depends only on their sum, whose box is the sum of their boxes. They have that merged
variable's gradient, and none of them may move in a direction in which it may not. So however its value is shared out,
their violation is at most the merged problem's.

It takes Variable, VARIABLE and first_of from problem.pxi.
"""


cdef struct MergeKey:  # of one variable, among those of one original row
    Py_ssize_t group
    double linear
    Py_ssize_t place  # among the given variables


cdef inline bint is_same_kind(const MergeKey* one, const MergeKey* other) noexcept nogil:
    return one.group == other.group and one.linear == other.linear


cdef inline int compare_keys(const void* first, const void* second) noexcept nogil:
    """The order in which a pair of classes is posed, so that its keys need no sorting."""
    cdef const MergeKey* one = <MergeKey*>first
    cdef const MergeKey* other = <MergeKey*>second
    if one.group != other.group:
        return -1 if one.group < other.group else 1
    if one.linear != other.linear:
        return -1 if one.linear > other.linear else 1
    return -1 if one.place < other.place else 1


cdef void sort_keys(MergeKey* keys, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(1, count):
        if compare_keys(&keys[k - 1], &keys[k]) > 0:
            qsort(keys, count, sizeof(MergeKey), compare_keys)
            return


@cython.final
@cython.internal
cdef class Merger:
    """Makes a smaller problem of some variables by `merge`, and takes its solution back by `spread`."""

    cdef const Py_ssize_t[::1] originals  # (rows,): the row that each one is a copy of, or itself
    cdef Variable* given  # (given_count,)
    cdef Py_ssize_t given_count
    cdef Variable* variables  # (count,): the merged ones
    cdef Py_ssize_t count
    cdef double* earlier  # (count,): the values that their gradient is right for, or NULL
    cdef MergeKey* keys  # (given_count,), with each merged variable's together
    cdef Py_ssize_t* starts  # (count + 1,): each merged variable's first key
    cdef Py_ssize_t[::1] first_copy  # (rows,): the first variable of each original row; -1 between merges
    cdef Buffer memory

    def __init__(self, const Py_ssize_t[::1] originals not None):
        self.originals = originals
        self.first_copy = np.full(len(originals), -1, np.intp)
        self.memory = Buffer()

    cdef int merge(self, Variable* given, Py_ssize_t count, const double* earlier) except -1 nogil:
        cdef Py_ssize_t each = sizeof(Variable) + sizeof(MergeKey) + 2 * sizeof(Py_ssize_t) + sizeof(double)
        cdef Py_ssize_t k
        self.given = given
        self.given_count = count
        self.variables = <Variable*>self.memory.reserve((count + 1) * each)
        self.keys = <MergeKey*>(self.variables + count)
        self.starts = <Py_ssize_t*>(self.keys + count)
        cdef Py_ssize_t* next_copy = self.starts + count + 1
        self.earlier = <double*>(next_copy + count) if earlier else NULL
        self.link_copies(next_copy)
        self.sort_by_kind(next_copy)
        for k in range(self.count):
            self.add_up(k, earlier)
        return 0

    cdef inline Py_ssize_t original_of(self, Py_ssize_t place) noexcept nogil:
        return self.originals[self.given[place].row]

    cdef void link_copies(self, Py_ssize_t* next_copy) noexcept nogil:
        """Chain each original row's variables, from its `first_copy` to -1."""
        cdef Py_ssize_t place
        for place in range(self.given_count - 1, -1, -1):
            next_copy[place] = self.first_copy[self.original_of(place)]
            self.first_copy[self.original_of(place)] = place

    cdef void sort_by_kind(self, const Py_ssize_t* next_copy) noexcept nogil:
        """Lay out the keys row by row, as the rows first come, and find where each merged variable starts."""
        cdef Py_ssize_t stop = 0
        cdef Py_ssize_t place, start, k
        self.count = 0
        for place in range(self.given_count):
            start = stop
            stop += self.take_chain(self.original_of(place), next_copy, self.keys + start)
            sort_keys(self.keys + start, stop - start)
            for k in range(start, stop):
                self.starts[self.count] = k
                self.count += k == start or not is_same_kind(&self.keys[k - 1], &self.keys[k])
        self.starts[self.count] = self.given_count

    cdef Py_ssize_t take_chain(self, Py_ssize_t row, const Py_ssize_t* next_copy, MergeKey* keys) noexcept nogil:
        """Write the keys of a row's chain, which is then empty. Returns their count."""
        cdef Py_ssize_t place = self.first_copy[row]
        cdef Py_ssize_t count = 0
        self.first_copy[row] = -1
        while place >= 0:
            keys[count] = MergeKey(self.given[place].group, self.given[place].linear, place)
            count += 1
            place = next_copy[place]
        return count

    cdef void add_up(self, Py_ssize_t index, const double* earlier) noexcept nogil:
        """Make one merged variable. The sums round alike, so if all its parts are at a bound, it is too."""
        cdef Variable* merged = &self.variables[index]
        cdef const MergeKey* first = &self.keys[self.starts[index]]
        cdef const MergeKey* key
        merged[0] = self.given[first.place]
        merged.row = self.original_of(first.place)
        merged.lower = merged.upper = merged.value = 0
        if earlier:
            self.earlier[index] = 0
        for key in self.keys[self.starts[index]:self.starts[index + 1]]:
            merged.lower += self.given[key.place].lower
            merged.upper += self.given[key.place].upper
            merged.value += self.given[key.place].value
            if earlier:
                self.earlier[index] += earlier[key.place]

    cdef void spread(self) noexcept nogil:
        """Give the merged variables' state to their parts."""
        cdef Py_ssize_t k
        for k in range(self.count):
            self.share_out(k, self.variables[k].value, self.given)

    cdef object spread_values(self, const double[::1] values):
        """What the given variables' values would be, if these were the merged ones'."""
        parts = np.empty(self.given_count, VARIABLE)
        cdef Variable* first = first_of(parts)
        cdef Py_ssize_t k
        for k in range(self.count):
            self.share_out(k, values[k], first)
        return parts["value"].copy()

    cdef void share_out(self, Py_ssize_t index, double value, Variable* out) noexcept nogil:
        """Fill one part's box after another, which leaves few support vectors. Every box holds zero."""
        cdef const Variable* merged = &self.variables[index]
        cdef const MergeKey* key
        cdef Variable part
        cdef double left = value
        if value != 0 and value in (merged.lower, merged.upper):  # rounding must not leave the last part short
            left = copysign(INFINITY, value)
        for key in self.keys[self.starts[index]:self.starts[index + 1]]:
            part = self.given[key.place]
            part.value = min(max(left, part.lower), part.upper)
            part.gradient = merged.gradient
            part.error = merged.error
            out[key.place] = part
            left -= part.value
