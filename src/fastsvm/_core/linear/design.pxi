"""The design matrix of a linear model: dense or CSR, float32 or float64, read in place. It needs no sibling."""

cdef enum:
    ROWS_PER_POLL = 1024
    FEWEST_ADDED = 24  # columns, for a sparse row to add whole rows of W
    MOST_PREFETCHED = 64  # numbers of a row of W: the hardware follows a longer one by itself
    CACHED_PRODUCT = 1 << 19  # numbers of W. In a larger one, a sparse row's values each wait for memory.
    PRODUCT_DEPTH = 256  # features of W that stay in the cache while a run of rows meets them


cdef struct DesignProduct:
    MatrixView X
    const Py_ssize_t* rows  # (count,), or NULL for 0, 1, 2, ...
    const double* W  # (features, width)
    const double* intercepts  # (width,)
    Py_ssize_t count, width
    double* out  # (rows, width)


cdef const char* address_of(array) except NULL:
    return <const char*><Py_ssize_t>array.__array_interface__["data"][0]


@cython.final
cdef class Design:
    """`values` is a matrix whose rows are contiguous, or else CSR's data, with int32 columns and intp starts."""

    def __init__(self, values, columns, starts, Py_ssize_t features, double constant, str isa):
        self.owners = (values, columns, starts)
        self.features = features
        self.rows = len(values) if columns is None else len(starts) - 1
        self.mean_length = features if columns is None else starts[self.rows] / float(self.rows)
        cdef bint is_single = values.itemsize == 4
        cdef const simd_ops* ops = find_isa(isa).float32 if is_single else find_isa(isa).float64
        self.X = MatrixView(address_of(values), NULL, NULL, features, values.strides[0], is_single, constant, ops,
                            find_isa(isa).float64)
        if columns is not None:
            self.X.columns = <const int32_t*>address_of(columns)
            self.X.starts = <const Py_ssize_t*>address_of(starts)

    @property
    def constant(self):
        return self.X.constant

    @property
    def form(self):
        return "dense" if self.X.columns == NULL else "sparse"

    cdef const double* squared_norms(self) except NULL nogil:
        """Each row's squared norm, with its constant. If threads share a design, the first to finish keeps them."""
        if not atomic_read(&self.has_norms):
            with gil:
                self.keep_norms(np.empty(self.rows))
        return &self.norms[0]

    cdef int keep_norms(self, double[::1] norms) except -1:
        cdef Py_ssize_t row
        cdef RowView view
        with nogil:
            for row in range(self.rows):
                view = view_row(&self.X, row)
                norms[row] = self.X.ops.row_squares(view.values, view.length) + self.X.constant ** 2
        if not self.has_norms:
            self.norms = norms
            atomic_swap(&self.has_norms, True)
        return 0

    def times(self, const Py_ssize_t[::1] rows, const double[:, ::1] W, const double[::1] intercepts, Team team):
        """X[rows] @ W + intercepts, without the constant. A row's result does not depend on the others.
        None stands for all the rows."""
        cdef Py_ssize_t count = self.rows if rows is None else rows.shape[0]
        result = np.empty((count, W.shape[1]))
        cdef double[:, ::1] out = result
        cdef DesignProduct job = DesignProduct(self.X, NULL, &W[0, 0], &intercepts[0], count, W.shape[1], NULL)
        if count:
            job.out = &out[0, 0]
        if rows is not None:
            job.rows = indices_at(rows)
        with nogil:
            multiply(&job, self.mean_length, team)
        return result

    def transposed_times(self, const Py_ssize_t[::1] rows, const double[:, ::1] factors, Team team):
        """X[rows]' @ factors, with the constant."""
        result = np.zeros((self.features + 1, factors.shape[1]))
        cdef double[:, ::1] out = result
        if rows.shape[0]:
            with nogil:
                add_transposed(&self.X, &rows[0], rows.shape[0], &factors[0, 0], factors.shape[1], &out[0, 0], team)
        return result


cdef int add_transposed(const MatrixView* X, const Py_ssize_t* rows, Py_ssize_t count, const double* factors,
                        Py_ssize_t width, double* out, Team team) except -1 nogil:
    cdef Py_ssize_t k
    for k in range(count):
        prefetch_row(X, view_row(X, rows[min(k + 2, count - 1)]))
        add_outer(X, view_row(X, rows[k]), factors + k * width, width, out)
        if k % ROWS_PER_POLL == ROWS_PER_POLL - 1:
            team.poll()
    return 0


cdef inline void add_column_squares(const MatrixView* X, RowView view, double weight, double* out,
                                    Py_ssize_t stride) noexcept nogil:
    """A row's part of the diagonal of X' diag(weights) X."""
    cdef Py_ssize_t k
    for k in range(view.length):
        out[column_at(view, k) * stride] += weight * value_at(X, view, k) ** 2
    out[X.features * stride] += weight * X.constant ** 2


cpdef inline double fetching_nanoseconds(Py_ssize_t features, Py_ssize_t width) noexcept nogil:
    """What a sparse row's value waits for its row of W."""
    return 5 + width / 2.0 if features * width > CACHED_PRODUCT else 0


cdef int multiply(DesignProduct* job, double mean_length, Team team) except -1 nogil:
    """out = X[rows] @ W + intercepts."""
    cdef bint is_tiled = job.X.columns == NULL and job.width > 1
    cdef double per_value = 0.25 + job.width / (32.0 if is_tiled else 4.0)
    if job.X.columns != NULL:
        per_value += fetching_nanoseconds(job.X.features, job.width)
    return team.run(multiply_dense_run if is_tiled else multiply_run, job, pieces(job.count, SIMD_RUN),
                    SIMD_RUN * (4 + mean_length * per_value))


cdef inline RowView start_row(const DesignProduct* job, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(job.width):
        job.out[k * job.width + c] = job.intercepts[c]
    return view_row(&job.X, job.rows[k] if job.rows else k)


cdef void multiply_run(void* context, Py_ssize_t run, Py_ssize_t _member) noexcept nogil:
    cdef DesignProduct job = (<DesignProduct*>context)[0]
    cdef Py_ssize_t k
    for k in range(run * SIMD_RUN, min((run + 1) * SIMD_RUN, job.count)):
        if job.width == 1:
            job.out[k] = job.intercepts[0] + bare_dot(&job.X, view_row(&job.X, job.rows[k] if job.rows else k), job.W)
        else:
            add_products(&job.X, start_row(&job, k), job.W, job.width, job.out + k * job.width)


cdef void multiply_dense_run(void* context, Py_ssize_t run, Py_ssize_t _member) noexcept nogil:
    cdef DesignProduct job = (<DesignProduct*>context)[0]
    cdef Py_ssize_t count = min(<Py_ssize_t>SIMD_RUN, job.count - run * SIMD_RUN)
    cdef Py_ssize_t r
    cdef const void* rows[SIMD_RUN]
    for r in range(count):
        rows[r] = start_row(&job, run * SIMD_RUN + r).values
    add_dense_products(&job.X, rows, count, job.W, job.width, job.out + run * SIMD_RUN * job.width)


cdef void add_dense_products(const MatrixView* X, const void** rows, Py_ssize_t count, const double* W,
                             Py_ssize_t width, double* out) noexcept nogil:
    """out += rows @ W, on the tile, which uses `rows` up. The last few features are left to `add_dots`, which reads
    nothing past W."""
    cdef Py_ssize_t depth = max(X.features - pieces(SIMD_OVERREAD, width), 0)
    cdef Py_ssize_t r, part, size
    for part in range(pieces(depth, PRODUCT_DEPTH)):
        size = min(<Py_ssize_t>PRODUCT_DEPTH, depth - part * PRODUCT_DEPTH)
        X.ops.rows_times(rows, count, size, W + part * PRODUCT_DEPTH * width, width, out)
        for r in range(count):
            rows[r] = <const char*>rows[r] + size * X.ops.itemsize
    for r in range(count):
        add_dots(X, RowView(<const char*>rows[r], NULL, X.features - depth), W + depth * width, width, width,
                 out + r * width)


cdef inline void add_products(const MatrixView* X, RowView view, const double* W, Py_ssize_t width,
                              double* out) noexcept nogil:
    """out += row @ W, without the constant."""
    cdef const void* row = view.values
    cdef Py_ssize_t k, c
    if width == 1 or (view.columns and width < FEWEST_ADDED):
        add_dots(X, view, W, width, width, out)
    elif view.columns:
        for k in range(view.length):  # all at once, so that the cache misses overlap
            for c in range(0, min(width + 7, <Py_ssize_t>MOST_PREFETCHED), 8):
                prefetch(W + view.columns[k] * width + min(c, width - 1))
        for k in range(view.length):
            X.wide.row_add(W + view.columns[k] * width, value_at(X, view, k), out, width)
    else:
        add_dense_products(X, &row, 1, W, width, out)


def squeeze(const floating[:, :] X, Py_ssize_t room):
    """CSR's three arrays, or None if X has more than `room` non-zeros."""
    values = np.empty(room + X.shape[1], np.float32 if floating is float else np.float64)
    columns = np.empty(len(values), np.int32)
    starts = np.zeros(X.shape[0] + 1, np.intp)
    cdef floating[::1] value = values
    cdef int32_t[::1] column = columns
    cdef Py_ssize_t[::1] start = starts
    cdef Py_ssize_t kept = 0
    cdef Py_ssize_t row, k
    cdef floating x
    with nogil:
        for row in range(X.shape[0]):
            for k in range(X.shape[1]):  # without a branch on each value
                x = X[row, k]
                value[kept] = x
                column[kept] = <int32_t>k
                kept += x != 0
            start[row + 1] = kept
            if kept > room:
                break
    return None if kept > room else (values[:kept], columns[:kept], starts)
