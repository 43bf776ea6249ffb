"""Rows laid out for the tile: sources one after another, targets transposed into strips."""

cimport cython
from cython cimport floating
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastsvm._core.simd cimport (
    SIMD_DENSE,
    SIMD_DISTANCE,
    SIMD_EXP2,
    SIMD_IDENTITY,
    SIMD_POWER,
    SIMD_SPARSE,
    SIMD_TANH,
    find_isa,
    real_at,
    set_real,
)

cdef dict FUNCTIONS = {"linear": SIMD_IDENTITY, "poly": SIMD_POWER, "rbf": SIMD_EXP2, "sigmoid": SIMD_TANH}
cdef dict FORMS = {"dense": SIMD_DENSE, "sparse": SIMD_SPARSE, "distance": SIMD_DISTANCE}


@cython.final
cdef class Formula:
    """K(x, z) = function(x.z + half(x) + half(z)) on one instruction set; see simd.h."""

    def __init__(self, str isa, str name, str form, Py_ssize_t features, int degree, double coef0, double gain):
        self.isa = find_isa(isa)
        self.kernel = simd_kernel(FUNCTIONS[name], FORMS[form], degree, gain, features)
        self.half_constant = coef0 / 2 if name in ("poly", "sigmoid") else 0
        self.half_per_norm = -0.5 if name == "rbf" and form != "distance" else 0

    cdef double half(self, Matrix matrix, Py_ssize_t row) noexcept nogil:
        return self.half_per_norm * matrix.norms[row] if self.half_per_norm else self.half_constant

    cdef Py_ssize_t strip_bytes(self, const simd_table* table) noexcept nogil:
        return (1 + self.kernel.features) * table.strip_lanes * table.itemsize

    cdef simd_strip strip_at(self, const simd_table* table, char* memory, Py_ssize_t live) noexcept nogil:
        return simd_strip(real_at(table, memory, table.strip_lanes), memory, live)

    cdef void pack_strip(self, const simd_table* table, Matrix matrix, const Py_ssize_t* rows,
                         const simd_strip* strip, double* scratch) noexcept nogil:
        cdef Py_ssize_t features = matrix.features, group, lane, k
        cdef Py_ssize_t width = table.strip_lanes if self.kernel.form == SIMD_SPARSE else table.panel_lanes
        cdef Py_ssize_t lanes = table.panel_lanes if strip.live <= table.panel_lanes else table.strip_lanes
        cdef char* corner
        for group in range(lanes // ROWS_AT_ONCE):
            lane = group * ROWS_AT_ONCE
            for k in range(ROWS_AT_ONCE):
                if lane + k < strip.live:
                    matrix.read(rows[lane + k], scratch + k * features)
                    set_real(table, strip.halves, lane + k, self.half(matrix, rows[lane + k]))
                else:
                    memset(scratch + k * features, 0, features * sizeof(double))
                    set_real(table, strip.halves, lane + k, 0)
            corner = real_at(table, strip.values, lane // width * width * features + lane % width)
            if table.itemsize == 4:
                transpose(scratch, features, <float*>corner, width)
            else:
                transpose(scratch, features, <double*>corner, width)


cdef inline void transpose(const double* rows, Py_ssize_t features, floating* out, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k, lane
    for k in range(features):
        for lane in range(ROWS_AT_ONCE):
            out[k * width + lane] = <floating>rows[lane * features + k]


cdef struct Packing:
    void* packed
    void* matrix
    const Py_ssize_t* rows
    bint sparse
    double* scratch
    Py_ssize_t scratch_length


@cython.final
cdef class PackedRows:
    """Source rows in one precision."""

    def __cinit__(self):
        self.memory = Buffer()

    cdef int pack(self, Formula formula, const simd_table* table, Matrix matrix, Span rows, Team team) except -1 nogil:
        cdef bint sparse = formula.kernel.form == SIMD_SPARSE
        cdef Packing job = Packing(<void*>self, <void*>matrix, rows.at, sparse, NULL, matrix.features + 16)
        cdef Py_ssize_t r, scratch = team.size * job.scratch_length
        cdef Py_ssize_t room = rows.count * (matrix.most_nonzeros if sparse else matrix.features)
        self.table, self.count = table, rows.count
        job.scratch = <double*>self.memory.reserve(
            8 * (scratch + rows.count + 1) + table.itemsize * (rows.count + room) + (4 * room if sparse else 0))
        self.rows.starts = <ptrdiff_t*>(job.scratch + scratch)
        self.rows.halves = self.rows.starts + rows.count + 1
        self.rows.values = real_at(table, self.rows.halves, rows.count)
        self.rows.columns = <int32_t*>real_at(table, self.rows.values, room)
        self.rows.starts[0] = 0
        for r in range(rows.count):
            self.rows.starts[r + 1] = self.rows.starts[r] + (matrix.nonzeros[rows.at[r]] if sparse else matrix.features)
            set_real(table, self.rows.halves, r, formula.half(matrix, rows.at[r]))
        return team.run(pack_row, &job, rows.count, 20 + matrix.features)


cdef void pack_row(void* context, Py_ssize_t r, Py_ssize_t member) noexcept nogil:
    cdef Packing* job = <Packing*>context
    cdef const simd_table* table = (<PackedRows>job.packed).table
    cdef simd_rows* rows = &(<PackedRows>job.packed).rows
    cdef double* x = job.scratch + member * job.scratch_length
    cdef Py_ssize_t k, start = rows.starts[r], length = rows.starts[r + 1] - start
    (<Matrix>job.matrix).read(job.rows[r], x)
    if job.sparse:
        squeeze(x, (<Matrix>job.matrix).features, rows.columns + start, length)
    for k in range(length):
        set_real(table, rows.values, start + k, x[k])


cdef inline void squeeze(double* x, Py_ssize_t features, int32_t* columns, Py_ssize_t nonzeros) noexcept nogil:
    """Move the non-zeros to the front, without a branch on each value."""
    cdef Py_ssize_t k = 0, kept = 0
    cdef double value
    while kept < nonzeros and k < features:
        value = x[k]
        x[kept], columns[kept] = value, <int32_t>k
        kept += value != 0
        k += 1
    for k in range(kept, nonzeros):  # only if another thread has written to the caller's array
        x[k], columns[k] = 0, 0
