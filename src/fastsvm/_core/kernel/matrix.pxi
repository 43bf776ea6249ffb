"""The caller's rows as a kernel sees them: (x - centre) * scale, read in place.

Takes nothing from its siblings.
"""

cdef enum:
    PREFETCHED_BYTES = 2048  # of a row


cdef struct Measuring:
    void* matrix
    double* scratch  # (threads, scratch_length)
    double* norms
    Py_ssize_t* nonzeros


cdef class Matrix:
    """Knows each row's squared norm and count of non-zeros. A subclass says how to read a row."""

    cdef readonly Py_ssize_t rows, features
    cdef readonly double[::1] norms  # (rows,): sums of squares or, if it `is_absolute`, of sizes
    cdef readonly Py_ssize_t[::1] nonzeros  # (rows,)
    cdef readonly Py_ssize_t total_nonzeros, most_nonzeros
    cdef readonly double largest_norm
    cdef Py_ssize_t longest  # the most numbers that `read_sparse` or `read_any` writes
    cdef const double[::1] centre  # (features,)
    cdef double scale
    cdef bint is_absolute
    cdef Buffer scratch

    cdef void read(self, Py_ssize_t row, double* out) noexcept nogil:
        """Write the row's `features` values."""

    cdef void expect(self, Py_ssize_t row) noexcept nogil:
        """A hint that the row will be read soon."""

    cdef Py_ssize_t read_sparse(self, Py_ssize_t row, double* out, int32_t* columns) noexcept nogil:
        """Write the row's non-zeros in order, and return their count."""
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t k
        self.read(row, out)
        for k in range(self.features):  # without a branch on each value
            out[kept] = out[k]
            columns[kept] = <int32_t>k
            kept += out[k] != 0
        return kept

    cdef Py_ssize_t read_any(self, Py_ssize_t row, double* out) noexcept nogil:
        """Write the row's values, with or without its zeros, and return their count."""
        self.read(row, out)
        return self.features

    cdef int prepare(self, Team team) except -1:
        """Make room for the norms and counts, and measure the rows."""
        self.norms = np.empty(self.rows)
        self.nonzeros = np.empty(self.rows, np.intp)
        self.scratch = Buffer()
        with nogil:
            self.measure(team)
        return 0

    cdef int measure(self, Team team) except -1 nogil:
        cdef Measuring job = Measuring(<void*>self, NULL, &self.norms[0], &self.nonzeros[0])
        cdef Py_ssize_t row
        job.scratch = <double*>self.scratch.reserve(team.size * scratch_length(self) * sizeof(double))
        team.run(measure_row, &job, self.rows, 10 + self.longest)
        self.total_nonzeros = self.most_nonzeros = 0
        self.largest_norm = 0
        for row in range(self.rows):
            self.total_nonzeros += self.nonzeros[row]
            self.most_nonzeros = max(self.most_nonzeros, self.nonzeros[row])
            self.largest_norm = max(self.largest_norm, self.norms[row] if self.norms[row] < INFINITY else INFINITY)
        return 0


cdef inline Py_ssize_t scratch_length(Matrix matrix) noexcept nogil:
    """Float64s for one thread: a row, its columns, and a gap that keeps threads off each other's cache lines."""
    return 2 * matrix.longest + 32


cdef void measure_row(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef Measuring* job = <Measuring*>context
    cdef double* x = job.scratch + member * scratch_length(<Matrix>job.matrix)
    cdef Py_ssize_t length = (<Matrix>job.matrix).read_any(row, x)
    cdef int32_t nonzeros = 0
    cdef Py_ssize_t k
    for k in range(length):
        nonzeros += x[k] != 0
    x[length] = x[length + 1] = x[length + 2] = 0  # pads the row to whole fours
    job.nonzeros[row] = nonzeros
    if (<Matrix>job.matrix).is_absolute:  # spelled out, so that each is vectorised
        job.norms[row] = norm_by_fours(x, length, True)
    else:
        job.norms[row] = norm_by_fours(x, length, False)


cdef inline double norm_by_fours(const double* x, Py_ssize_t length, bint is_absolute) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t k, lane
    for k in range(0, length, 4):  # four independent sums, which the compiler can vectorise
        for lane in range(4):
            sums[lane] += fabs(x[k + lane]) if is_absolute else x[k + lane] * x[k + lane]
    return sums[0] + sums[1] + sums[2] + sums[3]


@cython.final
cdef class DenseMatrix(Matrix):
    """An aligned float32 or float64 array with any strides. Without a team its rows are not measured."""

    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    cdef bint is_single

    def __init__(self, X, const double[::1] centre, double scale, Team team, bint is_absolute=False):
        self.rows, self.features = X.shape
        self.is_absolute = is_absolute
        self.longest = self.features
        self.centre = centre
        self.scale = scale
        self.is_single = X.itemsize == 4
        if self.is_single:
            self.singles = X
        else:
            self.doubles = X
        if team is not None:
            self.prepare(team)

    cdef void read(self, Py_ssize_t row, double* out) noexcept nogil:
        if self.is_single:
            shift_and_scale(self, &self.singles[row, 0], self.singles.strides[1], out)
        else:
            shift_and_scale(self, &self.doubles[row, 0], self.doubles.strides[1], out)

    cdef void expect(self, Py_ssize_t row) noexcept nogil:
        if self.is_single and self.singles.strides[1] == sizeof(float):
            prefetch_start(&self.singles[row, 0], self.features * sizeof(float))
        elif not self.is_single and self.doubles.strides[1] == sizeof(double):
            prefetch_start(&self.doubles[row, 0], self.features * sizeof(double))


cdef inline void prefetch_start(const void* row, Py_ssize_t size) noexcept nogil:
    prefetch_bytes(row, min(size, <Py_ssize_t>PREFETCHED_BYTES))


cdef inline void shift_and_scale(DenseMatrix matrix, const floating* x, Py_ssize_t stride, double* out) noexcept nogil:
    cdef const double* centre = &matrix.centre[0]
    cdef double scale = matrix.scale
    cdef Py_ssize_t step = stride // <Py_ssize_t>sizeof(floating)
    cdef Py_ssize_t k
    if step == 1:  # spelled out so that it is vectorised
        for k in range(matrix.features):
            out[k] = (x[k] - centre[k]) * scale
    else:
        for k in range(matrix.features):
            out[k] = (x[k * step] - centre[k]) * scale


@cython.final
cdef class CsrMatrix(Matrix):
    """A valid CSR matrix with sorted, distinct indices. `shifted` lists the non-zeros of the centre."""

    cdef const unsigned char[::1] data, indices  # as bytes
    cdef const Py_ssize_t[::1] starts, shifted
    cdef bint is_single  # the data are float32
    cdef bint is_narrow  # the indices are int32

    def __init__(self, X, const double[::1] centre, const Py_ssize_t[::1] shifted, double scale, Team team not None,
                 bint is_absolute=False):
        self.rows, self.features = X.shape
        self.is_absolute = is_absolute
        self.centre = centre
        self.shifted = shifted
        self.scale = scale
        self.data = X.data.view(np.uint8)
        self.is_single = X.data.itemsize == 4
        self.indices = X.indices.view(np.uint8)
        self.is_narrow = X.indices.itemsize == 4
        self.starts = X.indptr.astype(np.intp)
        self.longest = np.diff(X.indptr).max() + len(shifted) + 1
        self.prepare(team)

    cdef inline double value(self, Py_ssize_t at) noexcept nogil:
        return (<const float*>&self.data[0])[at] if self.is_single else (<const double*>&self.data[0])[at]

    cdef inline Py_ssize_t column(self, Py_ssize_t at) noexcept nogil:
        return (<const int32_t*>&self.indices[0])[at] if self.is_narrow else (<const int64_t*>&self.indices[0])[at]

    cdef void read(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef Py_ssize_t k
        memset(out, 0, self.features * sizeof(double))
        for k in range(self.shifted.shape[0]):
            out[self.shifted[k]] = -self.centre[self.shifted[k]] * self.scale
        for k in range(self.starts[row], self.starts[row + 1]):
            out[self.column(k)] = (self.value(k) - self.centre[self.column(k)]) * self.scale

    cdef Py_ssize_t read_sparse(self, Py_ssize_t row, double* out, int32_t* columns) noexcept nogil:
        """Write the shifted row's non-zeros, by merging its own columns with the centre's."""
        cdef Py_ssize_t at = self.starts[row]
        cdef Py_ssize_t stop = self.starts[row + 1]
        cdef Py_ssize_t shift = 0
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t own, other
        cdef double value
        while at < stop or shift < self.shifted.shape[0]:
            own = self.column(at) if at < stop else self.features
            other = self.shifted[shift] if shift < self.shifted.shape[0] else self.features
            value = (self.value(at) if own <= other else 0) - (self.centre[other] if other <= own else 0)
            at += own <= other
            shift += other <= own
            out[kept] = value * self.scale
            columns[kept] = <int32_t>min(own, other)
            kept += out[kept] != 0
        return kept

    cdef Py_ssize_t read_any(self, Py_ssize_t row, double* out) noexcept nogil:
        return self.read_sparse(row, out, <int32_t*>(out + self.longest))
