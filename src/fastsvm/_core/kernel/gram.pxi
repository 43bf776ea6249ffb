"""A whole kernel matrix in float64, for half its price: the upper triangle is computed, and mirrored.

Takes Rows and PackedRows from packing.pxi, TileSource and apply_epilogue from tiles.pxi, Sweep, Workspace and prime
from sweeps.pxi, and Span and span from source.pxi.
"""

cdef enum:
    MIRROR_ROWS = 32
    FEW_ROWS = 112  # would not repay their transposition into a strip


cdef struct Mirroring:
    const simd_ops* ops
    const simd_kernel* epilogue
    double* K  # (rows, stride)
    double* halves  # (stride,)
    Py_ssize_t rows, stride


@cython.final
cdef class Gram:
    """`add` the kernel of some rows with themselves, and `finish`.

    Long rows would fall out of the cache, so they may come as their dot products over a few features at a time.
    """

    cdef object array
    cdef double[:, ::1] K
    cdef Rows rows
    cdef const Py_ssize_t[::1] order  # of the rows in the matrix
    cdef Team team
    # These two serve every part, since fresh pages are expensive.
    cdef PackedRows packed
    cdef Buffer workspace

    def __init__(self, Rows rows, const Py_ssize_t[::1] order, Team team):
        cdef Py_ssize_t count = rows.matrix.rows
        cdef Py_ssize_t lanes = rows.formula.isa.float64.strip_lanes
        self.array = np.zeros((count, round_up(count, lanes) + 8))  # padded, so that no column keeps to one cache set
        self.K = self.array
        self.rows = rows
        self.order = order
        self.team = team
        self.packed = PackedRows()
        self.workspace = Buffer()

    def add(self, TileSource tiles):
        """Add these tiles' values to the upper triangle."""
        cdef Span rows = span(self.order, False)
        tiles.packed = self.packed
        tiles.workspace = self.workspace
        cdef Sweep sweep = tiles.plan(tiles.packed, tiles.ops(True), rows, &self.K[0, 0])
        sweep.per_strip = add_upper_strip
        sweep.stride = self.K.shape[1]
        cdef bint is_dot_product = tiles.kernel.form == SIMD_DENSE and tiles.kernel.epilogue == SIMD_IDENTITY
        with nogil:
            tiles.sources.pack(sweep.ops, rows, tiles.packed, self.team)
            if rows.count <= FEW_ROWS and is_dot_product:
                add_upper_dots(&sweep)
            else:
                tiles.run(&sweep)

    def finish(self, bint needs_epilogue):
        """The square matrix. `needs_epilogue`: what was added is dot products, and not yet kernel values."""
        cdef Py_ssize_t count = self.K.shape[0]
        cdef Py_ssize_t row
        cdef double[::1] halves = np.zeros(self.K.shape[1])
        cdef simd_kernel kernel = self.rows.formula.kernel
        cdef Mirroring job = Mirroring(self.rows.formula.isa.float64, &kernel, &self.K[0, 0], &halves[0], count,
                                       self.K.shape[1])
        with nogil:
            for row in range(count):
                halves[row] = self.rows.half(self.order[row])
            if needs_epilogue:
                self.team.run(finish_row, &job, count, count / 2.0)
            self.team.run(mirror_rows, &job, pieces(count, MIRROR_ROWS), MIRROR_ROWS * count / 2.0)
        return self.array[:, :count]


cdef void add_upper_strip(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    """Add a strip's columns to the matrix, down to the diagonal."""
    cdef Py_ssize_t lanes = sweep.ops.strip_lanes
    cdef Py_ssize_t rows = index * lanes + space.strip.live
    cdef Py_ssize_t run, first, count, r
    for run in range(pieces(rows, SIMD_RUN)):
        first = run * SIMD_RUN
        count = min(<Py_ssize_t>SIMD_RUN, rows - first)
        if not prime(sweep, space, first):
            return
        sweep.ops.tile(sweep.kernel, &(<PackedRows>sweep.packed).rows, first, count, &space.strip, space.values, lanes)
        for r in range(count):
            sweep.ops.row_add(<double*>space.values + r * lanes, 1,
                              <double*>sweep.out + (first + r) * sweep.stride + index * lanes, space.strip.live)


cdef void add_upper_dots(const Sweep* sweep) noexcept nogil:
    """Add a few rows' dot products to the upper triangle. A group of them stays in the cache while the rest pass."""
    cdef double* K = <double*>sweep.out
    cdef simd_rows rows = (<PackedRows>sweep.packed).rows
    cdef const double* values = <double*>rows.values
    cdef const double* halves = <double*>rows.halves
    cdef const double* group[SIMD_DOTS]
    cdef double products[SIMD_DOTS]
    cdef Py_ssize_t index, first, stop, r, t
    for index in range(pieces(sweep.targets.count, SIMD_DOTS)):
        first = index * SIMD_DOTS
        stop = min(first + SIMD_DOTS, sweep.targets.count)
        for t in range(SIMD_DOTS):  # spare places repeat the last row
            group[t] = values + rows.starts[min(first + t, stop - 1)]
        for r in range(stop):
            sweep.ops.row_dots(values + rows.starts[r], group, sweep.kernel.features, products)
            for t in range(max(r, first), stop):
                K[r * sweep.stride + t] += halves[r] + halves[t] + products[t - first]


cdef void finish_row(void* context, Py_ssize_t row, Py_ssize_t _member) noexcept nogil:
    cdef Mirroring* job = <Mirroring*>context
    cdef Py_ssize_t lanes = job.ops.strip_lanes
    cdef Py_ssize_t index
    for index in range(row // lanes, pieces(job.rows, lanes)):
        apply_epilogue(job.ops, job.epilogue[0], job.halves[row], job.halves + index * lanes,
                       job.K + row * job.stride + index * lanes, lanes)


cdef void mirror_rows(void* context, Py_ssize_t item, Py_ssize_t _member) noexcept nogil:
    cdef Mirroring job = (<Mirroring*>context)[0]
    cdef Py_ssize_t first = item * MIRROR_ROWS
    cdef Py_ssize_t stop = min(first + MIRROR_ROWS, job.rows)
    cdef Py_ssize_t row, column
    for column in range(stop):
        for row in range(max(first, column + 1), stop):
            job.K[row * job.stride + column] = job.K[column * job.stride + row]
