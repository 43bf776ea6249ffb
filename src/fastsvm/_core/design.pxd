cimport cython
from cython cimport floating
from libc.stdint cimport int32_t

from fastsvm._core.line cimport Line
from fastsvm._core.platform cimport add_scaled_pair, prefetch
from fastsvm._core.simd cimport simd_table


# A linear model's rows, each followed by the constant `bias`. Weights have features + 1 entries.
cdef struct Layout:
    const char* values
    const int32_t* columns  # NULL if the rows are dense
    const Py_ssize_t* starts
    Py_ssize_t features, stride
    bint is_single
    double bias
    const simd_table* table  # of the values' precision


@cython.final
cdef class Design:
    cdef Layout layout
    cdef readonly Py_ssize_t rows, features
    cdef readonly double mean_length
    cdef object owners, norms


cdef inline Line line_of(const Layout* X, Py_ssize_t row) noexcept nogil:
    if X.columns == NULL:
        return Line(X.values + row * X.stride, NULL, X.features)
    cdef Py_ssize_t start = X.starts[row]
    return Line(X.values + start * (4 if X.is_single else 8), X.columns + start, X.starts[row + 1] - start)


cdef inline double value_at(const Layout* X, Line line, Py_ssize_t k) noexcept nogil:
    return (<const float*>line.values)[k] if X.is_single else (<const double*>line.values)[k]


cdef inline Py_ssize_t column_at(Line line, Py_ssize_t k) noexcept nogil:
    return line.columns[k] if line.columns else k


cdef inline void prefetch_line(const Layout* X, Line line) noexcept nogil:
    """The hardware follows a long row by itself."""
    cdef Py_ssize_t k, size = min(line.length * (4 if X.is_single else 8), 320)
    for k in range(0, size, 64):
        prefetch(line.values + k)
    prefetch(line.values + size - 1)
    if line.columns:
        prefetch(line.columns)
        prefetch(line.columns + 15)


cdef inline double sparse_dot(const floating* x, Line line, const double* w) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(line.length):
        total += x[k] * w[line.columns[k]]
    return total


cdef inline double bare_dot(const Layout* X, Line line, const double* w) noexcept nogil:
    """Without the constant."""
    if line.columns == NULL:
        return X.table.row_dot(line.values, w, line.length)
    if X.is_single:
        return sparse_dot(<const float*>line.values, line, w)
    return sparse_dot(<const double*>line.values, line, w)


cdef inline double dot(const Layout* X, Line line, const double* w) noexcept nogil:
    return bare_dot(X, line, w) + X.bias * w[X.features]


cdef inline void sparse_add(const floating* x, Line line, double factor, double* w) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(line.length):
        w[line.columns[k]] += factor * x[k]


cdef inline void add(const Layout* X, Line line, double factor, double* w) noexcept nogil:
    """w += factor * row."""
    if line.columns == NULL:
        X.table.row_add(line.values, factor, w, line.length)
    elif X.is_single:
        sparse_add(<const float*>line.values, line, factor, w)
    else:
        sparse_add(<const double*>line.values, line, factor, w)
    w[X.features] += factor * X.bias


cdef inline double squared_norm(const Layout* X, Line line) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(line.length):
        total += value_at(X, line, k) * value_at(X, line, k)
    return total


cdef inline void add_some_dots(const Layout* X, Line line, const double* W, Py_ssize_t stride, double* out,
                               Py_ssize_t count, Py_ssize_t skip) noexcept nogil:
    """`count` is a constant, so that the sums stay in registers. The first `skip` are thrown away."""
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef const double* w
    cdef double x
    cdef Py_ssize_t k, c
    for k in range(line.length):
        x, w = value_at(X, line, k), W + column_at(line, k) * stride
        for c in range(0, count, 2):
            add_scaled_pair(sums + c, x, w + c)
    for c in range(count):
        if c >= skip:
            out[c] += sums[c]


cdef inline void add_dots(const Layout* X, Line line, const double* W, Py_ssize_t width, Py_ssize_t stride,
                          double* out) noexcept nogil:
    """out += row @ W, without the constant. W has `width` numbers for each feature, and features are `stride` apart."""
    cdef Py_ssize_t k, first, done = 0
    if stride == 1:
        out[0] += bare_dot(X, line, W)
    elif width == 1:
        for k in range(line.length):
            out[0] += value_at(X, line, k) * W[column_at(line, k) * stride]
    while width > 1 and done < width:  # the last few columns overlap those before them
        first = min(done, width - (8 if width >= 8 else 2))
        if width >= 8:
            add_some_dots(X, line, W + first, stride, out + first, 8, done - first)
        else:
            add_some_dots(X, line, W + first, stride, out + first, 2, done - first)
        done = first + (8 if width >= 8 else 2)


cdef inline void add_outer(const Layout* X, Line line, const double* factors, Py_ssize_t width,
                           double* W) noexcept nogil:
    """W += row' factors, constant included. Most factors are expected to be zero."""
    cdef Py_ssize_t k, c
    if width == 1:
        add(X, line, factors[0], W)
        return
    for c in range(width):
        if factors[c] != 0:
            for k in range(line.length):
                W[column_at(line, k) * width + c] += factors[c] * value_at(X, line, k)
            W[X.features * width + c] += factors[c] * X.bias
