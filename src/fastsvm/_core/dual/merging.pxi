"""Solving repeated rows as one.

Copies of a row have the same kernel values, so they can all use their original's. If their variables also have the
same p and group, the problem depends only on their sum, whose box is the sum of their boxes. They have that merged
variable's gradient, and none of them may move in a direction in which it may not. So however its value is shared out,
their violation is at most the merged problem's.

It takes Variable, VARIABLE and first_of from problem.pxi.
"""


cdef struct MergeKey:  # variables merge if all but their places are equal
    Py_ssize_t row, group
    double linear
    Py_ssize_t place


cdef inline int compare_kinds(const MergeKey* one, const MergeKey* other) noexcept nogil:
    if one.row != other.row:
        return -1 if one.row < other.row else 1
    if one.group != other.group:
        return -1 if one.group < other.group else 1
    return (one.linear > other.linear) - (one.linear < other.linear)


cdef int compare_keys(const void* one, const void* other) noexcept nogil:
    cdef int order = compare_kinds(<MergeKey*>one, <MergeKey*>other)
    return order or (-1 if (<MergeKey*>one).place < (<MergeKey*>other).place else 1)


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
    cdef MergeKey* keys  # (given_count,), sorted
    cdef Py_ssize_t* starts  # (count + 1,): each merged variable's first key
    cdef Buffer memory

    def __init__(self, const Py_ssize_t[::1] originals not None):
        self.originals = originals
        self.memory = Buffer()

    cdef int merge(self, Variable* given, Py_ssize_t count, const double* earlier) except -1 nogil:
        cdef Py_ssize_t each = sizeof(Variable) + sizeof(MergeKey) + sizeof(Py_ssize_t) + sizeof(double)
        cdef Py_ssize_t k
        self.given = given
        self.given_count = count
        self.variables = <Variable*>self.memory.reserve((count + 1) * each)
        self.keys = <MergeKey*>(self.variables + count)
        self.starts = <Py_ssize_t*>(self.keys + count)
        self.earlier = <double*>(self.starts + count + 1) if earlier else NULL
        self.sort_by_kind()
        for k in range(self.count):
            self.add_up(k, earlier)
        return 0

    cdef void sort_by_kind(self) noexcept nogil:
        cdef const Variable* v
        cdef Py_ssize_t k
        for k in range(self.given_count):
            v = &self.given[k]
            self.keys[k] = MergeKey(self.originals[v.row], v.group, v.linear, k)
        qsort(self.keys, self.given_count, sizeof(MergeKey), compare_keys)
        self.count = 0
        for k in range(self.given_count):
            self.starts[self.count] = k
            self.count += k == 0 or compare_kinds(&self.keys[k - 1], &self.keys[k]) != 0
        self.starts[self.count] = self.given_count

    cdef void add_up(self, Py_ssize_t index, const double* earlier) noexcept nogil:
        """Make one merged variable. The sums round alike, so if all its parts are at a bound, it is too."""
        cdef Variable* merged = &self.variables[index]
        cdef const MergeKey* first = &self.keys[self.starts[index]]
        cdef const MergeKey* key
        merged[0] = self.given[first.place]
        merged.row = first.row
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
        """Fill one part's box after another, which leaves the fewest support vectors. Every box holds zero."""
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
