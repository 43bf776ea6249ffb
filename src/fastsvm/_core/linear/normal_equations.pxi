"""The linear system of a Newton step, X'WX d = b. Only upper triangles are used.

From design.pxi it takes Design.
"""


@cython.final
cdef class NormalEquations(Cholesky):
    cdef Buffer chunk  # (UPDATE_ROWS, features + 1): dense copies of rows

    def __cinit__(self):
        self.chunk = Buffer()

    def add_gram(self, Design design, const Py_ssize_t[::1] rows, const double[::1] weights, double[:, ::1] H):
        """H += X[rows]' diag(weights) X[rows], constant included."""
        with nogil:
            self.add_squares(design, indices_at(rows), rows.shape[0], doubles_at(weights), &H[0, 0])

    cdef int add_squares(self, Design design, const Py_ssize_t* rows, Py_ssize_t total, const double* weights,
                         double* H) except -1 nogil:
        cdef Py_ssize_t size = design.features + 1
        cdef Py_ssize_t part, first, count, k
        cdef double* A = <double*>self.chunk.reserve(min(total, <Py_ssize_t>UPDATE_ROWS) * size * sizeof(double))
        cdef bint is_thin = design.X.columns != NULL and 20 * design.mean_length ** 2 < size * (size + 100)
        for part in range(pieces(total, UPDATE_ROWS)):
            self.team.poll()
            first = part * UPDATE_ROWS
            count = min(<Py_ssize_t>UPDATE_ROWS, total - first)
            if is_thin:
                for k in range(first, first + count):
                    add_sparse_square(&design.X, view_row(&design.X, rows[k]), weights[k], H)
                continue
            memset(A, 0, count * size * sizeof(double))
            for k in range(count):
                add(&design.X, view_row(&design.X, rows[first + k]), 1, A + k * size)
            self.update(H, A, weights + first, size, count, size)
        return 0


cdef inline void add_sparse_square(const MatrixView* X, RowView view, double weight, double* H) noexcept nogil:
    cdef Py_ssize_t size = X.features + 1
    cdef Py_ssize_t itemsize = 4 if X.is_single else 8
    cdef Py_ssize_t k
    cdef RowView rest  # of the row, from its k-th value on
    for k in range(view.length):
        rest = RowView(view.values + k * itemsize, view.columns + k, view.length - k)
        add(X, rest, weight * value_at(X, view, k), H + view.columns[k] * size)
    H[size * size - 1] += weight * X.constant * X.constant
