"""Which rows a step sees. It needs no sibling.

The rows are laid end to end, each as long as its priority, and cut into as many equal strata as a batch has places.
Each place draws from its own stratum, at an offset that turns by the golden ratio from step to step. So sorted data
gives balanced batches, the rows come up about evenly, and any thread can find any draw.
"""

cdef double GOLDEN_RATIO = 0.6180339887498949


cdef struct Draw:
    Py_ssize_t row
    double share  # the rows that it stands for


@cython.final
cdef class Batches:
    """Batches of `size` draws from so many rows, or all the rows if they are no more.

    `ends` is the running sum of the rows' priorities, or None if those are equal.
    """

    cdef readonly Py_ssize_t size
    cdef Py_ssize_t rows
    cdef const double[::1] ends
    cdef bint is_even
    cdef double[::1] offsets  # (size,)

    def __init__(self, Py_ssize_t rows, Py_ssize_t size, const double[::1] ends, uint64_t seed):
        cdef Py_ssize_t place
        self.rows = rows
        self.size = min(size, rows)
        self.ends = ends
        self.is_even = ends is None
        self.offsets = np.empty(self.size)
        for place in range(self.size):
            self.offsets[place] = next_uniform(&seed)

    def of_step(self, Py_ssize_t step):
        """A step's rows, and their shares."""
        cdef Py_ssize_t[::1] rows = np.empty(self.size, np.intp)
        cdef double[::1] shares = np.empty(self.size)
        cdef Py_ssize_t place
        cdef Draw drawn
        for place in range(self.size):
            drawn = self.draw(step, place)
            rows[place] = drawn.row
            shares[place] = drawn.share
        return np.asarray(rows), np.asarray(shares)

    cdef Draw draw(self, Py_ssize_t step, Py_ssize_t place) noexcept nogil:
        if self.size == self.rows:
            return Draw(place, 1)
        cdef double turns = self.offsets[place] + step * GOLDEN_RATIO
        cdef double position = (place + turns - floor(turns)) / self.size
        if self.is_even:
            return Draw(min(<Py_ssize_t>(position * self.rows), self.rows - 1), <double>self.rows / self.size)
        cdef double total = self.ends[self.rows - 1]
        cdef Py_ssize_t row = self.row_at(position * total)
        cdef double priority = self.ends[row] - (self.ends[row - 1] if row else 0)
        return Draw(row, total / priority / self.size if priority else 0)

    cdef Py_ssize_t row_at(self, double position) noexcept nogil:
        """The first row that ends after this position, or else the last."""
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t count = self.rows
        cdef Py_ssize_t half
        while count > 1:
            half = count // 2
            first += half * (self.ends[first + half - 1] <= position)
            count -= half
        return first
