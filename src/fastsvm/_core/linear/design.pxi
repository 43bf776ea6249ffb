"""The design matrix of a linear model: dense or CSR, float32 or float64, read in place."""

cdef enum:
    ROWS_PER_POLL = 1024


cdef struct DesignProduct:
    MatrixView X
    const Py_ssize_t* rows
    const double* W  # (features, width)
    Py_ssize_t width
    double* out  # (rows, width)


cdef const char* address_of(array) except NULL:
    return <const char*><Py_ssize_t>array.__array_interface__["data"][0]


@cython.final
cdef class Design:
    """`values` is a matrix whose rows are contiguous, or else CSR's data, with int32 columns and intp starts."""

    def __init__(self, values, columns, starts, Py_ssize_t features, double constant, str isa):
        self.owners, self.features = (values, columns, starts), features
        self.rows = len(values) if columns is None else len(starts) - 1
        self.mean_length = features if columns is None else starts[self.rows] / float(self.rows)
        cdef bint is_single = values.itemsize == 4
        cdef const simd_ops* ops = find_isa(isa).float32 if is_single else find_isa(isa).float64
        self.X = MatrixView(address_of(values), NULL, NULL, features, values.strides[0], is_single, constant, ops)
        if columns is not None:
            self.X.columns = <const int32_t*>address_of(columns)
            self.X.starts = <const Py_ssize_t*>address_of(starts)

    @property
    def constant(self):
        return self.X.constant

    def squared_norms(self):
        """Of each row, with its constant. Computed once."""
        cdef double[::1] out
        cdef Py_ssize_t row
        if self.norms is None:
            out = norms = np.empty(self.rows)
            with nogil:
                for row in range(self.rows):
                    out[row] = squared_norm(&self.X, view_row(&self.X, row)) + self.X.constant ** 2
            self.norms = norms
        return self.norms

    def times(self, const Py_ssize_t[::1] rows, const double[:, ::1] W, const double[::1] intercepts, Team team):
        """X[rows] @ W + intercepts, without the constant. A row's result does not depend on the others."""
        result = np.empty((rows.shape[0], W.shape[1]))
        result[:] = intercepts
        cdef double[::1] out = result.reshape(-1)
        cdef DesignProduct job = DesignProduct(self.X, indices_at(rows), &W[0, 0], W.shape[1], doubles_at(out))
        with nogil:
            team.run(multiply_row, &job, rows.shape[0], 4 + self.mean_length * (1 + W.shape[1]) / 4)
        return result

    def transposed_times(self, const Py_ssize_t[::1] rows, const double[:, ::1] factors, Team team):
        """X[rows]' @ factors, with the constant."""
        result = np.zeros((self.features + 1, factors.shape[1]))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t k
        with nogil:
            for k in range(rows.shape[0]):
                prefetch_row(&self.X, view_row(&self.X, rows[min(k + 2, rows.shape[0] - 1)]))
                add_outer(&self.X, view_row(&self.X, rows[k]), &factors[k, 0], factors.shape[1], &out[0, 0])
                if k % ROWS_PER_POLL == 0:
                    team.poll()
        return result

    def add_gram(self, equations, rows, weights, H):
        """H += X[rows]' diag(weights) X[rows], in its upper triangle."""
        equations.add_gram(self, rows, weights, H)

    def column_squares(self, const Py_ssize_t[::1] rows, const double[::1] weights):
        """The diagonal of X[rows]' diag(weights) X[rows]."""
        result = np.zeros(self.features + 1)
        cdef double[::1] out = result
        cdef Py_ssize_t r, k
        cdef RowView view
        with nogil:
            for r in range(rows.shape[0]):
                view = view_row(&self.X, rows[r])
                for k in range(view.length):
                    out[column_at(view, k)] += weights[r] * value_at(&self.X, view, k) ** 2
                out[self.features] += weights[r] * self.X.constant ** 2
        return result


cdef void multiply_row(void* context, Py_ssize_t k, Py_ssize_t _member) noexcept nogil:
    cdef DesignProduct* job = <DesignProduct*>context
    add_dots(&job.X, view_row(&job.X, job.rows[k]), job.W, job.width, job.width, job.out + k * job.width)


def squeeze(const floating[:, :] X, Py_ssize_t room):
    """CSR's three arrays, or None if X has more than `room` non-zeros."""
    values = np.empty(room + X.shape[1], np.float32 if floating is float else np.float64)
    columns, starts = np.empty(len(values), np.int32), np.zeros(X.shape[0] + 1, np.intp)
    cdef floating[::1] value = values
    cdef int32_t[::1] column = columns
    cdef Py_ssize_t[::1] start = starts
    cdef Py_ssize_t row, k, kept = 0
    cdef floating x
    with nogil:
        for row in range(X.shape[0]):
            for k in range(X.shape[1]):  # without a branch on each value
                x = X[row, k]
                value[kept], column[kept] = x, <int32_t>k
                kept += x != 0
            start[row + 1] = kept
            if kept > room:
                break
    return None if kept > room else (values[:kept], columns[:kept], starts)
