"""Rows laid out for the tile: sources one after another, targets transposed into strips."""

import numpy as np

cimport cython
from cython cimport floating
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy, memset

from fastsvm._core.simd cimport (
    SIMD_DENSE,
    SIMD_DISTANCE,
    SIMD_EXP2,
    SIMD_IDENTITY,
    SIMD_INDEXED,
    SIMD_POWER,
    SIMD_SPARSE,
    SIMD_TANH,
    find_isa,
    get_real,
    real_at,
    round_up,
    set_real,
)

cdef enum:
    ROWS_AT_ONCE = 4  # are transposed together
    ROW_BYTES = 16  # of scratch for each value of a row: a float64, a float32 and a column

cdef dict FUNCTIONS = {"linear": SIMD_IDENTITY, "poly": SIMD_POWER, "rbf": SIMD_EXP2, "sigmoid": SIMD_TANH}
cdef dict FORMS = {"dense": SIMD_DENSE, "sparse": SIMD_SPARSE, "indexed": SIMD_INDEXED, "distance": SIMD_DISTANCE}


@cython.final
cdef class Formula:
    """K(x, z) = function(x.z + half(x) + half(z)) on one instruction set; see simd.h.

    `common` lists the columns that the indexed form keeps in its strips.
    """

    def __init__(self, str isa, str name, str form, Py_ssize_t features, int degree, double coef0, double gain,
                 common):
        self.isa = find_isa(isa)
        self.kernel = simd_kernel(FUNCTIONS[name], FORMS[form], degree, gain, features)
        self.half_constant = coef0 / 2 if name in ("poly", "sigmoid") else 0
        self.half_per_norm = -0.5 if name == "rbf" and form != "distance" else 0
        self.lines = len(common) if form == "indexed" else features
        if form == "indexed":
            self.line_of = line_of = np.zeros(features, np.int32)
            line_of[common] = 1 + np.arange(len(common))


@cython.final
cdef class PackedRows:
    """Source rows in one precision."""

    def __cinit__(self):
        self.memory, self.postings = Buffer(), Postings()


cdef struct Packing:
    void* owner
    const simd_table* table
    const Py_ssize_t* rows
    simd_rows out
    char* scratch
    Py_ssize_t scratch_bytes


@cython.final
cdef class Rows:
    """A matrix in the form that a formula wants. Threads may share it."""

    def __init__(self, Formula formula, Matrix matrix):
        self.formula, self.matrix = formula, matrix
        self.is_sparse = formula.kernel.form == SIMD_SPARSE or formula.kernel.form == SIMD_INDEXED
        self.mean_length = <double>matrix.total_nonzeros / matrix.rows if self.is_sparse else matrix.features
        self.room = round_up(matrix.longest if self.is_sparse else matrix.features, 16)
        if formula.kernel.form == SIMD_INDEXED:
            # A working set may hold one row many times over.
            self.most_rare = formula.isa.float32.strip_lanes * matrix.most_nonzeros

    def keep(self, Team team):
        """Hold a float32 copy, which is much quicker to pack from than the caller's array."""
        self.kept = self.pack_all(self.formula.isa.float32, team, True)

    cdef PackedRows pack_all(self, const simd_table* table, Team team, bint is_whole):
        cdef const Py_ssize_t[::1] everything = np.arange(self.matrix.rows)
        cdef Span rows = Span(&everything[0], self.matrix.rows, False)
        cdef PackedRows packed = PackedRows()
        with nogil:
            if is_whole:
                self.copy(table, rows, packed, team)
            else:
                self.pack(table, rows, packed, team)
        return packed

    cdef int pack(self, const simd_table* table, Span rows, PackedRows into, Team team) except -1 nogil:
        """Make some rows ready to be the tile's sources."""
        self.copy(table, rows, into, team)
        if self.formula.kernel.form == SIMD_INDEXED:
            into.postings.take(table, &into.rows, into.count, &self.formula.line_of[0])
        return 0

    cdef int copy(self, const simd_table* table, Span rows, PackedRows into, Team team) except -1 nogil:
        cdef Packing job = Packing(<void*>self, table, rows.at, into.rows, NULL, ROW_BYTES * self.room)
        cdef Py_ssize_t r, total = 0, scratch = team.size * job.scratch_bytes
        for r in range(rows.count):
            total += self.length(rows.at[r])
        job.scratch = <char*>into.memory.reserve(
            scratch + 8 * (rows.count + 1) + table.itemsize * (rows.count + total) + 4 * self.is_sparse * total)
        job.out.starts = <ptrdiff_t*>(job.scratch + scratch)
        job.out.halves = job.out.starts + rows.count + 1
        job.out.values = real_at(table, job.out.halves, rows.count)
        job.out.columns = <int32_t*>real_at(table, job.out.values, total)
        job.out.starts[0] = 0
        for r in range(rows.count):
            job.out.starts[r + 1] = job.out.starts[r] + self.length(rows.at[r])
        into.table, into.rows, into.count = table, job.out, rows.count
        return team.run(pack_row, &job, rows.count, 10 + self.mean_length)

    cdef Py_ssize_t strip_bytes(self, const simd_table* table) noexcept nogil:
        return (1 + self.formula.lines) * table.strip_lanes * table.itemsize

    cdef bint has_compact_strips(self) noexcept nogil:
        """Would all the rows' strips take no more than a few times the rows' own memory?"""
        if self.formula.kernel.form == SIMD_DISTANCE:  # which may be of sparse rows
            return self.formula.lines <= 8 * self.matrix.longest + 1024
        return self.formula.kernel.form != SIMD_INDEXED or self.formula.lines <= 4 * self.mean_length + 64

    cdef Py_ssize_t scratch_bytes(self) noexcept nogil:
        return ROWS_AT_ONCE * ROW_BYTES * self.room + self.most_rare * sizeof(Posting)

    cdef Py_ssize_t pack_strip(self, const simd_table* table, const Py_ssize_t* rows, const simd_strip* strip,
                               char* scratch, Posting* rare) noexcept nogil:
        """An indexed strip's rare entries go to `rare`. Returns their count."""
        cdef Py_ssize_t lane
        for lane in range(table.strip_lanes):
            set_real(table, strip.halves, lane, self.half(rows[lane]) if lane < strip.live else 0)
        if self.is_sparse:
            return self.scatter_rows(table, rows, strip, scratch, rare)
        self.transpose_rows(table, rows, strip, scratch)
        return 0

    cdef Py_ssize_t length(self, Py_ssize_t row) noexcept nogil:
        return self.matrix.nonzeros[row] if self.is_sparse else self.matrix.features

    cdef double half(self, Py_ssize_t row) noexcept nogil:
        cdef double per_norm = self.formula.half_per_norm
        return per_norm * self.matrix.norms[row] if per_norm else self.formula.half_constant

    cdef Line fetch(self, const simd_table* table, Py_ssize_t row, char* scratch) noexcept nogil:
        cdef Py_ssize_t k, found, length = self.length(row)
        cdef int32_t* columns = NULL
        if self.kept is not None and self.kept.table == table:
            k = self.kept.rows.starts[row]
            if self.is_sparse:
                columns = self.kept.rows.columns + k
            return Line(real_at(table, self.kept.rows.values, k), columns, length)
        cdef double* doubles = <double*>scratch
        cdef float* singles = <float*>(doubles + self.room)
        if self.is_sparse:
            columns = <int32_t*>(singles + self.room)
            found = self.matrix.read_sparse(row, doubles, columns)
            for k in range(found, length):  # only if another thread has written to the caller's array
                doubles[k], columns[k] = 0, 0
        else:
            self.matrix.read(row, doubles)
        if table.itemsize == 8:
            return Line(<char*>doubles, columns, length)
        for k in range(length):
            singles[k] = <float>doubles[k]
        return Line(<char*>singles, columns, length)

    cdef void transpose_rows(self, const simd_table* table, const Py_ssize_t* rows, const simd_strip* strip,
                             char* scratch) noexcept nogil:
        """Spare lanes repeat the last row."""
        cdef Py_ssize_t features = self.matrix.features, width = table.panel_lanes, group, lane, k
        cdef const void* x[ROWS_AT_ONCE]
        cdef char* corner
        x[0] = NULL
        for group in range((width if strip.live <= width else table.strip_lanes) // ROWS_AT_ONCE):
            lane = group * ROWS_AT_ONCE
            for k in range(ROWS_AT_ONCE):
                if lane + k < strip.live:
                    x[k] = self.fetch(table, rows[lane + k], scratch + k * ROW_BYTES * self.room).values
                elif k > 0:
                    x[k] = x[k - 1]
            corner = real_at(table, strip.values, lane // width * width * features + lane % width)
            if table.itemsize == 4:
                transpose(<const float**>x, features, <float*>corner, width)
            else:
                transpose(<const double**>x, features, <double*>corner, width)

    cdef Py_ssize_t scatter_rows(self, const simd_table* table, const Py_ssize_t* rows, const simd_strip* strip,
                                 char* scratch, Posting* rare) noexcept nogil:
        cdef const int32_t* line_of = &self.formula.line_of[0] if self.formula.kernel.form == SIMD_INDEXED else NULL
        cdef Py_ssize_t lane, k, line, count = 0, lanes = table.strip_lanes
        cdef Line row
        memset(strip.values, 0, self.formula.lines * lanes * table.itemsize)
        for lane in range(strip.live):
            row = self.fetch(table, rows[lane], scratch)
            for k in range(row.length):
                line = line_of[row.columns[k]] - 1 if line_of else row.columns[k]
                if line >= 0:
                    set_real(table, strip.values, line * lanes + lane, get_real(table, row.values, k))
                else:
                    rare[count] = Posting(row.columns[k], lane, get_real(table, row.values, k))
                    count += 1
        return count

    cdef Posting* rare_entries(self, char* scratch) noexcept nogil:
        return <Posting*>(scratch + ROWS_AT_ONCE * ROW_BYTES * self.room)


cdef inline void transpose(const floating** x, Py_ssize_t features, floating* out, Py_ssize_t width) noexcept nogil:
    cdef const floating* first = x[0]
    cdef const floating* second = x[1]
    cdef const floating* third = x[2]
    cdef const floating* fourth = x[3]
    cdef Py_ssize_t k
    for k in range(features):  # all four are read first, so that the compiler can join the stores
        out[0], out[1], out[2], out[3] = first[k], second[k], third[k], fourth[k]
        out += width


cdef void pack_row(void* context, Py_ssize_t r, Py_ssize_t member) noexcept nogil:
    cdef Packing* job = <Packing*>context
    cdef Line row = (<Rows>job.owner).fetch(job.table, job.rows[r], job.scratch + member * job.scratch_bytes)
    set_real(job.table, job.out.halves, r, (<Rows>job.owner).half(job.rows[r]))
    memcpy(real_at(job.table, job.out.values, job.out.starts[r]), row.values, row.length * job.table.itemsize)
    if (<Rows>job.owner).is_sparse:
        memcpy(job.out.columns + job.out.starts[r], row.columns, row.length * sizeof(int32_t))
