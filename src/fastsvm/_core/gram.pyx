"""Newton's linear algebra on the float64 tile: X'WX, and a Cholesky solve. Only upper triangles are used."""

import numpy as np

cimport cython
from libc.math cimport sqrt
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy, memset

from fastsvm._core.design cimport Design, Layout, Line, add, line_of, value_at
from fastsvm._core.memory cimport Buffer
from fastsvm._core.simd cimport (
    SIMD_DENSE,
    SIMD_IDENTITY,
    SIMD_RUN,
    find_isa,
    pieces,
    round_up,
    simd_kernel,
    simd_rows,
    simd_strip,
    simd_table,
)
from fastsvm._core.team cimport Team

cdef enum:
    CHUNK = 256  # rows in one update
    PIVOTS = 32  # are eliminated between updates

cdef double LEAST_PIVOT = 1e-14  # as a share of its diagonal entry


cdef struct Update:  # H += A' diag(weights) A, where A is `depth` by `size`
    const simd_table* table
    double* H
    const double* A
    Py_ssize_t size, depth, stride
    simd_rows columns
    double* workspace


@cython.final
cdef class Algebra:
    """For one thread to call."""

    cdef const simd_table* table
    cdef readonly Team team
    cdef Buffer chunk, columns, workspace

    def __init__(self, str isa, Team team):
        self.table, self.team = find_isa(isa).float64, team
        self.chunk, self.columns, self.workspace = Buffer(), Buffer(), Buffer()

    def add_gram(self, Design design, const Py_ssize_t[::1] rows, const double[::1] weights, double[:, ::1] H):
        """H += X[rows]' diag(weights) X[rows], constant included."""
        cdef Py_ssize_t size = design.features + 1, part, first, count, k
        cdef double* A = <double*>self.chunk.reserve(CHUNK * size * sizeof(double))
        cdef bint is_thin = design.layout.columns != NULL and 20 * design.mean_length ** 2 < size * (size + 100)
        with nogil:
            for part in range(pieces(rows.shape[0], CHUNK)):
                self.team.poll()
                first = part * CHUNK
                count = min(<Py_ssize_t>CHUNK, rows.shape[0] - first)
                if is_thin:
                    for k in range(first, first + count):
                        add_sparse_square(&design.layout, line_of(&design.layout, rows[k]), weights[k], &H[0, 0])
                    continue
                memset(A, 0, count * size * sizeof(double))
                for k in range(count):
                    add(&design.layout, line_of(&design.layout, rows[first + k]), 1, A + k * size)
                self.update(&H[0, 0], A, &weights[first], size, count, size)

    def solve(self, double[:, ::1] H, const double[::1] b):
        """x with Hx = b. H becomes U, where U'U = H; a pivot that rounding has swallowed is raised."""
        solution = np.array(b)
        cdef double[::1] x = solution, least = np.maximum(LEAST_PIVOT * np.abs(np.diagonal(H)), 1e-300)
        cdef double[PIVOTS] minus_ones
        cdef Py_ssize_t size = H.shape[0], block, first, stop
        with nogil:
            for first in range(PIVOTS):
                minus_ones[first] = -1
            for block in range(pieces(size, PIVOTS)):
                first, stop = block * PIVOTS, min((block + 1) * PIVOTS, size)
                eliminate(&H[0, 0], size, first, stop, &least[0])
                if stop < size:
                    self.update(&H[stop, stop], &H[first, stop], minus_ones, size - stop, stop - first, size)
            substitute(&H[0, 0], size, &x[0])
        return solution

    cdef int update(self, double* H, const double* A, const double* weights, Py_ssize_t size, Py_ssize_t depth,
                    Py_ssize_t stride) except -1 nogil:
        """The columns of A, weighted, are the tile's sources, and unweighted its targets."""
        cdef Py_ssize_t j, k, lanes = self.table.strip_lanes, padded = round_up(size, lanes)
        cdef double* zeros = <double*>self.columns.reserve((padded + size * (1 + depth)) * sizeof(double))
        cdef ptrdiff_t* starts = <ptrdiff_t*>(zeros + padded)
        cdef double* values = <double*>(starts + size)
        cdef Update job = Update(self.table, H, A, size, depth, stride, simd_rows(values, zeros, NULL, starts), NULL)
        memset(zeros, 0, padded * sizeof(double))
        for j in range(size):
            starts[j] = j * depth
            for k in range(depth):
                values[j * depth + k] = weights[k] * A[k * stride + j]
        job.workspace = <double*>self.workspace.reserve(self.team.size * (CHUNK + SIMD_RUN) * lanes * sizeof(double))
        return self.team.run(update_strip, &job, pieces(size, lanes), size * depth / 2.0)


cdef void update_strip(void* context, Py_ssize_t item, Py_ssize_t member) noexcept nogil:
    cdef Update* job = <Update*>context
    cdef Py_ssize_t lanes = job.table.strip_lanes, width = job.table.panel_lanes
    cdef Py_ssize_t left = (pieces(job.size, lanes) - 1 - item) * lanes  # the tallest strip goes first
    cdef double* out = job.workspace + member * (CHUNK + SIMD_RUN) * lanes
    cdef double* values = out + SIMD_RUN * lanes
    cdef simd_strip strip = simd_strip(values, job.columns.halves, NULL, min(lanes, job.size - left))
    cdef simd_kernel kernel = simd_kernel(SIMD_IDENTITY, SIMD_DENSE, 1, 0, job.depth)
    cdef Py_ssize_t panel, k, run, top, count, lane, live = strip.live
    cdef double* into
    if strip.live < lanes:
        memset(values, 0, job.depth * lanes * sizeof(double))
    for panel in range(pieces(strip.live, width)):
        for k in range(job.depth):
            memcpy(values + (panel * job.depth + k) * width, job.A + k * job.stride + left + panel * width,
                   min(width, strip.live - panel * width) * sizeof(double))
    for run in range(pieces(left + strip.live, SIMD_RUN)):
        top = run * SIMD_RUN
        count = min(<Py_ssize_t>SIMD_RUN, left + strip.live - top)
        job.table.tile(&kernel, &job.columns, top, count, &strip, out, lanes)
        for k in range(count):
            into = job.H + (top + k) * job.stride + left
            for lane in range(max(0, top + k - left), live):
                into[lane] += out[k * lanes + lane]


cdef inline void add_sparse_square(const Layout* X, Line line, double weight, double* H) noexcept nogil:
    cdef Py_ssize_t k, size = X.features + 1, itemsize = 4 if X.is_single else 8
    for k in range(line.length):
        add(X, Line(line.values + k * itemsize, line.columns + k, line.length - k), weight * value_at(X, line, k),
            H + line.columns[k] * size)
    H[size * size - 1] += weight * X.bias * X.bias


cdef void eliminate(double* H, Py_ssize_t size, Py_ssize_t first, Py_ssize_t stop, const double* least) noexcept nogil:
    """Turn rows [first, stop) into rows of U."""
    cdef double* pivot
    cdef double* row
    cdef double factor
    cdef Py_ssize_t i, j, k
    for i in range(first, stop):
        pivot = H + i * size
        # Rounding makes a dependent row's entries meaningless, so it is cut loose and damped.
        factor = 1 / sqrt(pivot[i]) if pivot[i] > least[i] else 0
        for k in range(i, size):
            pivot[k] *= factor
        if factor == 0:
            pivot[i] = sqrt(100 * least[i])
        for j in range(i + 1, stop):
            row, factor = H + j * size, pivot[j]
            for k in range(j, size):
                row[k] -= factor * pivot[k]


cdef void substitute(const double* U, Py_ssize_t size, double* x) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double total
    for i in range(size):
        x[i] = total = x[i] / U[i * size + i]
        for k in range(i + 1, size):
            x[k] -= total * U[i * size + k]
    for i in range(size - 1, -1, -1):
        total = x[i]
        for k in range(i + 1, size):
            total -= U[i * size + k] * x[k]
        x[i] = total / U[i * size + i]
