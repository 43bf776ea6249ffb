"""Kernel rows kept for reuse, where computing a value costs much more than reading it."""

import numpy as np

cimport cython
from cython cimport floating
from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcmp, memcpy, memset

from fastsvm._core.memory cimport Buffer
from fastsvm._core.simd cimport SIMD_RUN, pieces, real_at, round_up, set_real, simd_table
from fastsvm._core.source cimport Source, Span

cdef double READ_NANOSECONDS = 0.25
cdef enum:
    STRIPS_PER_ITEM = 8
    FEWEST_LINES = 1024


@cython.final
cdef class RowCache(Source):
    """Gives the very bits of its inner source, so the cache's size never changes a model.

    The cache covers one set of rows: the first repeated targets of which enough lines fit the
    limit. The subsets that the solver nests inside that set are served too. A line is computed,
    and its memory touched, when its row is first given a weight. A full cache starts afresh.
    """

    def __init__(self, Source inner, double limit):
        self.limit = limit
        self.values, self.columns, self.missing, self.offsets = Buffer(), Buffer(), Buffer(), Buffer()
        self.weights, self.sums, self.spare = Buffer(), Buffer(), Buffer()
        self.point_at(inner)

    def point_at(self, Source inner):
        """Serve another source, in the same memory."""
        self.column_of, self.line_of = np.full((2, inner.roughness.shape[0]), -1, np.intp)
        self.inner, self.isa, self.team, self.held, self.width = inner, inner.isa, inner.team, NULL, 0
        self.roughness, self.nanoseconds, self.is_local = inner.roughness, inner.nanoseconds, inner.is_local
        self.has_quick_lines = inner.has_quick_lines

    cdef Py_ssize_t evaluations(self) noexcept nogil:
        return self.inner.evaluations()

    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil:
        cdef const simd_table* table = self.table(precise)
        if table != self.held or not self.is_costly() or not self.covers(targets):
            return self.inner.block(precise, rows, targets, out, stride)
        self.missing.reserve(rows.count * sizeof(Py_ssize_t))
        cdef Span missing = self.find_missing(rows)
        cdef char* fresh = <char*>self.spare.reserve(missing.count * stride * table.itemsize)
        cdef Py_ssize_t* columns = <Py_ssize_t*>self.offsets.reserve(targets.count * sizeof(Py_ssize_t))
        cdef Py_ssize_t r, t, line
        self.inner.block(precise, missing, targets, fresh, stride)
        for t in range(targets.count):
            columns[t] = self.column_of[targets.at[t]]
        for r in range(rows.count):
            line = self.line_of[rows.at[r]]
            if line < 0:
                memcpy(real_at(table, out, r * stride), fresh, stride * table.itemsize)
                fresh += stride * table.itemsize
            elif precise:
                pick(<double*>self.values.data + line * self.stride, columns, targets.count,
                     <double*>out + r * stride, stride)
            else:
                pick(<float*>self.values.data + line * self.stride, columns, targets.count,
                     <float*>out + r * stride, stride)
        return 0

    cdef int hold(self, bint precise, Span targets) except -1 nogil:
        """Cover a few targets whatever the limit is, so that `line` can serve each of their rows."""
        cdef const simd_table* table = self.table(precise)
        if not (table == self.held and self.width == targets.count and self.capacity == targets.count
                and memcmp(self.covered, targets.at, targets.count * sizeof(Py_ssize_t)) == 0):
            self.cover(table, targets, INFINITY)
        return 0

    cdef void* line(self, Py_ssize_t row) except NULL nogil:
        if self.line_of[row] < 0:
            self.fill(self.held == self.isa.float64, Span(&row, 1, False))
        return real_at(self.held, self.values.data, self.line_of[row] * self.stride)

    cdef double diagonal(self, Py_ssize_t row) noexcept nogil:
        return self.inner.diagonal(row)

    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil:
        cdef const simd_table* table = self.table(precise)
        if not (self.serves(table, targets) and rows.count <= self.capacity and self.covers(rows)):
            return self.inner.apply(precise, rows, weights, targets, out)
        self.fill(precise, rows)
        cdef ptrdiff_t* offsets = <ptrdiff_t*>self.offsets.reserve(rows.count * sizeof(ptrdiff_t))
        cdef void* converted = self.weights.reserve(rows.count * table.itemsize)
        cdef double* sums = <double*>self.sums.reserve(self.stride * sizeof(double))
        cdef Py_ssize_t k, per_item = STRIPS_PER_ITEM * table.strip_lanes
        for k in range(rows.count):
            offsets[k] = self.line_of[rows.at[k]] * self.stride
            set_real(table, converted, k, weights[k])
        self.terms = rows.count
        memset(sums, 0, self.stride * sizeof(double))
        self.team.run(sum_strips, <void*>self, pieces(self.width, per_item), rows.count * per_item * READ_NANOSECONDS)
        for k in range(targets.count):
            out[k] = sums[self.column_of[targets.at[k]]]
        return 0

    cdef bint serves(self, const simd_table* table, Span targets) except -1 nogil:
        """A line is read whole, so it is no use for a few cheap targets."""
        cdef bint is_costly = self.is_costly()
        if table == self.held and (is_costly or 2 * targets.count > self.width) and self.covers(targets):
            return True
        cdef bint fits = <double>targets.count * targets.count * table.itemsize <= self.limit
        return targets.repeated and (is_costly or (self.is_eager and fits)) and self.cover(table, targets, self.limit)

    cdef bint covers(self, Span rows) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(rows.count):
            if self.column_of[rows.at[k]] < 0:
                return False
        return True

    cdef int cover(self, const simd_table* table, Span rows, double limit) except -1 nogil:
        """Forget everything and cover these rows, if they fit."""
        cdef Py_ssize_t k, stride = round_up(rows.count, table.strip_lanes)
        cdef Py_ssize_t capacity = <Py_ssize_t>min(<double>rows.count, limit / (stride * table.itemsize))
        if capacity < min(rows.count, <Py_ssize_t>FEWEST_LINES):
            return False
        for k in range(self.width):
            self.column_of[self.covered[k]] = self.line_of[self.covered[k]] = -1
        self.held, self.width = NULL, 0  # in case there is no memory
        self.covered = <Py_ssize_t*>self.columns.reserve(rows.count * sizeof(Py_ssize_t))
        self.values.reserve(capacity * stride * table.itemsize)
        self.held, self.width, self.stride, self.lines, self.capacity = table, rows.count, stride, 0, capacity
        for k in range(rows.count):
            self.covered[k], self.column_of[rows.at[k]] = rows.at[k], k
        return True

    cdef Span find_missing(self, Span rows) noexcept nogil:
        cdef Py_ssize_t* missing = <Py_ssize_t*>self.missing.data
        cdef Py_ssize_t k, count = 0
        for k in range(rows.count):
            missing[count] = rows.at[k]
            count += self.line_of[rows.at[k]] < 0
        return Span(missing, count, False)

    cdef int fill(self, bint precise, Span rows) except -1 nogil:
        """Compute the lines that these distinct rows lack."""
        self.missing.reserve(rows.count * sizeof(Py_ssize_t))
        cdef Span missing = self.find_missing(rows)
        cdef Py_ssize_t k
        if self.lines + missing.count > self.capacity:
            for k in range(self.width):
                self.line_of[self.covered[k]] = -1
            self.lines, missing = 0, rows
        self.inner.block(precise, missing, Span(self.covered, self.width, True),
                         real_at(self.held, self.values.data, self.lines * self.stride), self.stride)
        for k in range(missing.count):
            self.line_of[missing.at[k]] = self.lines + k
        self.lines += missing.count
        return 0


cdef inline void pick(const floating* line, const Py_ssize_t* columns, Py_ssize_t count,
                      floating* out, Py_ssize_t padded) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        out[k] = line[columns[k]]
    memset(out + count, 0, (padded - count) * sizeof(floating))


cdef void sum_strips(void* context, Py_ssize_t item, Py_ssize_t _member) noexcept nogil:
    cdef const simd_table* table = (<RowCache>context).held
    cdef Py_ssize_t lanes = table.strip_lanes, width = (<RowCache>context).width, terms = (<RowCache>context).terms
    cdef Py_ssize_t run, first, strip
    for run in range(pieces(terms, SIMD_RUN)):
        first = run * SIMD_RUN
        for strip in range(item * STRIPS_PER_ITEM, min((item + 1) * STRIPS_PER_ITEM, pieces(width, lanes))):
            table.stored_sum(real_at(table, (<RowCache>context).values.data, strip * lanes),
                             <ptrdiff_t*>(<RowCache>context).offsets.data + first,
                             min(<Py_ssize_t>SIMD_RUN, terms - first), min(lanes, width - strip * lanes),
                             real_at(table, (<RowCache>context).weights.data, first),
                             <double*>(<RowCache>context).sums.data + strip * lanes)
