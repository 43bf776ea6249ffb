# Dense or CSR rows in float32 or float64, read in place, and their products with float64 weights.

cdef enum:
    SHORTEST_VECTORISED = 16  # a shorter row does not repay the call, and the sum across a vector
    ROW_START_BYTES = 320


cdef struct RowView:
    const char* values  # (length,)
    const int32_t* columns  # (length,), or NULL if the row is dense
    Py_ssize_t length


cdef struct MatrixView:
    const char* values
    const int32_t* columns  # NULL if the rows are dense
    const Py_ssize_t* starts  # (rows + 1,): CSR's row pointers
    Py_ssize_t features
    Py_ssize_t stride  # bytes between dense rows
    bint is_single  # float32
    double constant  # follows each row as one more feature, so weights have features + 1 entries
    const simd_ops* ops  # of the values' precision
    const simd_ops* wide  # float64


cdef inline RowView view_row(const MatrixView* X, Py_ssize_t row) noexcept nogil:
    if X.columns == NULL:
        return RowView(X.values + row * X.stride, NULL, X.features)
    cdef Py_ssize_t start = X.starts[row]
    return RowView(X.values + start * (4 if X.is_single else 8), X.columns + start, X.starts[row + 1] - start)


cdef inline double value_at(const MatrixView* X, RowView view, Py_ssize_t k) noexcept nogil:
    return (<const float*>view.values)[k] if X.is_single else (<const double*>view.values)[k]


cdef inline Py_ssize_t column_at(RowView view, Py_ssize_t k) noexcept nogil:
    return view.columns[k] if view.columns else k


cdef inline void prefetch_row(const MatrixView* X, RowView view) noexcept nogil:
    """Fetch the start of a row into the cache."""
    cdef Py_ssize_t size = min(view.length * (4 if X.is_single else 8), <Py_ssize_t>ROW_START_BYTES)
    prefetch_bytes(view.values, size)
    prefetch(view.values + size - 1)
    if view.columns:
        prefetch(view.columns)
        prefetch(view.columns + 15)


cdef inline double sparse_dot(const floating* x, RowView view, const double* w) noexcept nogil:
    cdef double even = 0, odd = 0  # two chains of additions
    cdef Py_ssize_t k
    for k in range(0, view.length - 1, 2):
        even += x[k] * w[view.columns[k]]
        odd += x[k + 1] * w[view.columns[k + 1]]
    if view.length % 2:
        return even + odd + x[view.length - 1] * w[view.columns[view.length - 1]]
    return even + odd


cdef inline double short_dot(const floating* x, Py_ssize_t length, const double* w) noexcept nogil:
    cdef double even = 0
    cdef double odd = 0
    cdef Py_ssize_t k
    for k in range(0, length - 1, 2):
        even += x[k] * w[k]
        odd += x[k + 1] * w[k + 1]
    if length % 2:
        return even + odd + x[length - 1] * w[length - 1]
    return even + odd


cdef inline double bare_dot(const MatrixView* X, RowView view, const double* w) noexcept nogil:
    """row . w, without the constant."""
    if view.columns == NULL and view.length >= SHORTEST_VECTORISED:
        return X.ops.row_dot(view.values, w, view.length)
    if view.columns == NULL:
        if X.is_single:
            return short_dot(<const float*>view.values, view.length, w)
        return short_dot(<const double*>view.values, view.length, w)
    if X.is_single:
        return sparse_dot(<const float*>view.values, view, w)
    return sparse_dot(<const double*>view.values, view, w)


cdef inline double dot(const MatrixView* X, RowView view, const double* w) noexcept nogil:
    return bare_dot(X, view, w) + X.constant * w[X.features]


cdef inline void sparse_add(const floating* x, RowView view, double factor, double* w) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(view.length):
        w[view.columns[k]] += factor * x[k]


cdef inline void add(const MatrixView* X, RowView view, double factor, double* w) noexcept nogil:
    """w += factor * row."""
    cdef Py_ssize_t k
    if view.columns == NULL and 2 * view.length < SHORTEST_VECTORISED:
        for k in range(view.length):
            w[k] += factor * value_at(X, view, k)
    elif view.columns == NULL:
        X.ops.row_add(view.values, factor, w, view.length)
    elif X.is_single:
        sparse_add(<const float*>view.values, view, factor, w)
    else:
        sparse_add(<const double*>view.values, view, factor, w)
    w[X.features] += factor * X.constant


cdef inline void add_some_dots(const MatrixView* X, RowView view, const double* W, Py_ssize_t stride, double* out,
                               Py_ssize_t count, Py_ssize_t skip) noexcept nogil:
    """`add_dots` for `count` columns, of which the first `skip` are thrown away. `count` is a constant, so that the
    sums stay in registers."""
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef const double* w
    cdef double x
    cdef Py_ssize_t k, c
    for k in range(view.length):
        x = value_at(X, view, k)
        w = W + column_at(view, k) * stride
        for c in range(0, count, 2):
            add_scaled_pair(sums + c, x, w + c)
    for c in range(count):
        if c >= skip:
            out[c] += sums[c]


cdef inline void add_dots(const MatrixView* X, RowView view, const double* W, Py_ssize_t width, Py_ssize_t stride,
                          double* out) noexcept nogil:
    """out += row @ W, without the constant. W has `width` numbers for each feature, and features are `stride` apart."""
    cdef Py_ssize_t done = 0
    cdef Py_ssize_t k, first
    if stride == 1:
        out[0] += bare_dot(X, view, W)
    elif width == 1:
        for k in range(view.length):
            out[0] += value_at(X, view, k) * W[column_at(view, k) * stride]
    while width > 1 and done < width:  # the last few columns overlap those before them
        first = min(done, width - (8 if width >= 8 else 2))
        if width >= 8:
            add_some_dots(X, view, W + first, stride, out + first, 8, done - first)
        else:
            add_some_dots(X, view, W + first, stride, out + first, 2, done - first)
        done = first + (8 if width >= 8 else 2)


cdef inline void add_outer(const MatrixView* X, RowView view, const double* factors, Py_ssize_t width,
                           double* W) noexcept nogil:
    """W += row' factors, constant included. Most factors are expected to be zero."""
    cdef Py_ssize_t k, c
    if width == 1:
        add(X, view, factors[0], W)
        return
    for c in range(width):
        if factors[c] != 0:
            for k in range(view.length):
                W[column_at(view, k) * width + c] += factors[c] * value_at(X, view, k)
            W[X.features * width + c] += factors[c] * X.constant
