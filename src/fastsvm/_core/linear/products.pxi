"""What a loss term needs of its rows: from a Design directly, or from any object with the same four methods.

It takes Design and its products from design.pxi, NormalEquations from normal_equations.pxi, and doubles and indices
from term.pxi.
"""


@cython.final
@cython.internal
cdef class Products:
    cdef object features
    cdef Design design  # the same object, or None
    cdef NormalEquations equations
    cdef Py_ssize_t size  # the features and the constant
    cdef double constant

    def __init__(self, features, NormalEquations equations):
        self.features = features
        self.design = features if isinstance(features, Design) else None
        self.equations = equations
        self.size = features.features + 1
        self.constant = features.constant

    cdef int times(self, const Py_ssize_t* rows, Py_ssize_t count, const double* w, double* out) except -1 nogil:
        cdef double intercept = self.constant * w[self.size - 1]
        cdef DesignProduct job
        if self.design is not None:
            job = DesignProduct(self.design.X, rows, w, &intercept, count, 1, out)
            return multiply(&job, self.design.mean_length, self.equations.team)
        with gil:
            W = doubles(w, self.size)[:, None]
            values = self.features.times(indices(rows, count), W, np.array([intercept]), self.equations.team)
            doubles(out, count)[:] = values[:, 0]
        return 0

    cdef int add_rows(self, const Py_ssize_t* rows, Py_ssize_t count, const double* factors,
                      double* out) except -1 nogil:
        if self.design is not None:
            return add_transposed(&self.design.X, rows, count, factors, 1, out, self.equations.team)
        with gil:
            column = doubles(factors, count)[:, None]
            sums = self.features.transposed_times(indices(rows, count), column, self.equations.team)
            doubles(out, self.size)[:] += sums[:, 0]
        return 0

    cdef int add_gram(self, const Py_ssize_t* rows, Py_ssize_t count, const double* weights, double* H) except -1 nogil:
        if self.design is not None:
            return self.equations.add_squares(self.design, rows, count, weights, H)
        with gil:
            matrix = doubles(H, self.size * self.size).reshape(self.size, self.size)
            self.features.add_gram(self.equations, indices(rows, count), doubles(weights, count), matrix)
        return 0

    cdef int column_squares(self, const Py_ssize_t* rows, Py_ssize_t count, const double* weights,
                            double* out) except -1 nogil:
        cdef Py_ssize_t r
        if self.design is None:
            with gil:
                doubles(out, self.size)[:] = self.features.column_squares(indices(rows, count), doubles(weights, count))
            return 0
        memset(out, 0, self.size * sizeof(double))
        for r in range(count):
            add_column_squares(&self.design.X, view_row(&self.design.X, rows[r]), weights[r], out, 1)
        return 0
