"""The caller's rows as a kernel sees them: (x - centre) * scale, read in place."""

import numpy as np

cimport cython
from cython cimport floating

from fastsvm._core.memory cimport Buffer
from fastsvm._core.team cimport Team


cdef struct Measuring:
    void* matrix
    double* scratch
    double* norms
    Py_ssize_t* nonzeros


cdef class Matrix:
    """Knows each row's squared norm and count of non-zeros. A subclass says how to read a row."""

    cdef void read(self, Py_ssize_t row, double* out) noexcept nogil:
        """Write the row's `features` values."""

    cdef int measure(self, team) except -1:
        cdef Team threads = team
        cdef double[::1] norms = np.empty(self.rows)
        cdef Py_ssize_t[::1] nonzeros = np.empty(self.rows, np.intp)
        cdef Buffer scratch = Buffer()
        cdef Measuring job = Measuring(<void*>self, NULL, &norms[0], &nonzeros[0])
        cdef Py_ssize_t row
        with nogil:
            job.scratch = <double*>scratch.reserve(threads.size * scratch_length(self.features) * sizeof(double))
            threads.run(measure_row, &job, self.rows, 10 + self.features)
            for row in range(self.rows):
                self.total_nonzeros += nonzeros[row]
                self.most_nonzeros = max(self.most_nonzeros, nonzeros[row])
        self.norms, self.nonzeros = norms, nonzeros
        return 0


cdef inline Py_ssize_t scratch_length(Py_ssize_t features) noexcept nogil:
    return features + 32  # threads stay off each other's cache lines


cdef void measure_row(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef Measuring* job = <Measuring*>context
    cdef Py_ssize_t k, lane, features = (<Matrix>job.matrix).features
    cdef double* x = job.scratch + member * scratch_length(features)
    cdef double[4] squares = [0, 0, 0, 0]
    cdef double[4] counts = [0, 0, 0, 0]
    (<Matrix>job.matrix).read(row, x)
    x[features] = x[features + 1] = x[features + 2] = 0
    for k in range(0, features, 4):  # four independent sums, which the compiler can vectorise
        for lane in range(4):
            squares[lane] += x[k + lane] * x[k + lane]
            counts[lane] += 1.0 if x[k + lane] != 0 else 0.0
    job.norms[row] = squares[0] + squares[1] + squares[2] + squares[3]
    job.nonzeros[row] = <Py_ssize_t>(counts[0] + counts[1] + counts[2] + counts[3])


@cython.final
cdef class DenseMatrix(Matrix):
    """An aligned float32 or float64 array with any strides."""

    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    cdef bint is_single
    cdef const double[::1] centre
    cdef double scale

    def __init__(self, X, const double[::1] centre, double scale, Team team not None):
        self.rows, self.features = X.shape
        self.centre, self.scale = centre, scale
        self.is_single = X.itemsize == 4
        if self.is_single:
            self.singles = X
        else:
            self.doubles = X
        self.measure(team)

    cdef void read(self, Py_ssize_t row, double* out) noexcept nogil:
        if self.is_single:
            shift_and_scale(self, &self.singles[row, 0], self.singles.strides[1], out)
        else:
            shift_and_scale(self, &self.doubles[row, 0], self.doubles.strides[1], out)


cdef inline void shift_and_scale(DenseMatrix matrix, const floating* x, Py_ssize_t stride, double* out) noexcept nogil:
    cdef const double* centre = &matrix.centre[0]
    cdef double scale = matrix.scale
    cdef Py_ssize_t k, step = stride // <Py_ssize_t>sizeof(floating)
    if step == 1:  # spelled out so that it is vectorised
        for k in range(matrix.features):
            out[k] = (x[k] - centre[k]) * scale
    else:
        for k in range(matrix.features):
            out[k] = (x[k * step] - centre[k]) * scale
