"""Kernel values that somebody else computes: a precomputed matrix, or blocks from a function.

Takes Source, Span and span from source.pxi.
"""

cdef enum:
    BLOCK_ROWS = 10 * SIMD_RUN  # a function is asked for no more than this many rows,
    BLOCK_TARGETS = 2048  # by this many targets
    ITEM_TARGETS = 256
    ITEM_ROWS = 16
    STREAM = 2048  # neighbouring values of a row, which the hardware reads ahead
    SPARSEST_STREAM = 8  # values for each target: most cache lines would be read anyway


cdef struct BlockView:  # K(r, t) is at data + rows.at[r] * row_stride + columns.at[t] * column_stride
    const char* data
    Py_ssize_t row_stride, column_stride  # bytes
    bint is_single
    Span rows, columns


cdef struct BlockJob:
    BlockView view
    const double* weights  # (rows,), or NULL for a copy
    double* out  # (columns,) sums, or a copy of (rows, stride)
    Py_ssize_t stride
    const simd_ops* ops  # of the values' precision


cdef BlockView view_block(values, Span rows, Span columns) except *:
    """A view of `values`, an aligned float32 or float64 matrix, which must outlive it."""
    cdef Py_ssize_t address = values.__array_interface__["data"][0]
    return BlockView(<const char*>address, values.strides[0], values.strides[1], values.itemsize == 4, rows, columns)


cdef inline double entry(const BlockView* view, Py_ssize_t r, Py_ssize_t t) noexcept nogil:
    cdef const char* at = view.data + view.rows.at[r] * view.row_stride + view.columns.at[t] * view.column_stride
    return (<const float*>at)[0] if view.is_single else (<const double*>at)[0]


cdef class PrecomputedSource(Source):
    """A precomputed kernel matrix, read in place. It serves float64 only.

    With `places`, those are where the rows lie in the matrix, across and down.
    """

    cdef object values
    cdef BlockView whole
    cdef Py_ssize_t visited  # values read so far
    cdef const Py_ssize_t[::1] places
    cdef Buffer placed, sums

    def __init__(self, values, const double[::1] error_coefficients, str isa, Team team,
                 const Py_ssize_t[::1] places=None):
        self.places = places
        self.placed = Buffer()
        self.sums = Buffer()
        self.values = values
        self.whole = view_block(values, Span(NULL, 0, False), Span(NULL, 0, False))
        self.error_coefficients = error_coefficients
        self.isa = find_isa(isa)
        self.team = team
        self.nanoseconds = 1
        self.has_quick_rows = True

    cdef Py_ssize_t evaluations(self) noexcept nogil:
        return self.visited

    cdef double diagonal(self, Py_ssize_t row) noexcept nogil:
        cdef BlockView view = self.whole
        if not self.has_quick_rows:
            return 0
        if self.places is not None:
            row = self.places[row]
        view.rows = view.columns = Span(&row, 1, False)
        return entry(&view, 0, 0)

    cdef int open(self, Span rows, Span targets, BlockView* view) except -1 nogil:
        """Point the view at one block."""
        view[0] = self.whole
        view.rows = rows
        view.columns = targets
        if self.places is None:
            return 0
        cdef Py_ssize_t* at = <Py_ssize_t*>self.placed.reserve((rows.count + targets.count) * sizeof(Py_ssize_t))
        cdef Py_ssize_t k
        for k in range(rows.count):
            at[k] = self.places[rows.at[k]]
        for k in range(targets.count):
            at[rows.count + k] = self.places[targets.at[k]]
        view.rows.at = at
        view.columns.at = at + rows.count
        return 0

    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t r
        if not precise:
            with gil:
                raise ValueError("A precomputed kernel's blocks are float64.")
        for r in range(rows.count):
            memset(<double*>out + r * stride + targets.count, 0, (stride - targets.count) * sizeof(double))
        return self.visit(copy_values, rows, NULL, targets, <double*>out, stride)

    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil:
        cdef Py_ssize_t width = self.error_coefficients.shape[0]
        cdef bint is_contiguous = self.whole.column_stride == (4 if self.whole.is_single else 8)
        if self.has_quick_rows and is_contiguous and SPARSEST_STREAM * targets.count > width:
            return self.stream(rows, weights, targets, out, width)
        memset(out, 0, targets.count * sizeof(double))
        return self.visit(add_values, rows, weights, targets, out, 0)

    cdef int stream(self, Span rows, const double* weights, Span targets, double* out,
                    Py_ssize_t width) except -1 nogil:
        """Sum whole rows, and pick the targets from that."""
        cdef BlockJob job
        cdef Py_ssize_t t
        self.open(rows, targets, &job.view)
        job.weights = weights
        job.out = <double*>self.sums.reserve(width * sizeof(double))
        job.stride = width
        job.ops = self.ops(not job.view.is_single)
        self.team.run(add_rows, &job, pieces(width, STREAM), rows.count * min(width, <Py_ssize_t>STREAM) / 2.0)
        for t in range(targets.count):
            out[t] = job.out[job.view.columns.at[t]]
        self.visited += rows.count * targets.count
        return 0

    cdef int visit(self, ItemFunction per_item, Span rows, const double* weights, Span targets, double* out,
                   Py_ssize_t stride) except -1 nogil:
        """Run `per_item` over each block in turn: by targets for a weighted sum, and by rows for a copy."""
        cdef BlockJob job
        cdef Py_ssize_t down, across, r, t, items
        for down in range(pieces(rows.count, BLOCK_ROWS)):
            for across in range(pieces(targets.count, BLOCK_TARGETS)):
                r = down * BLOCK_ROWS
                t = across * BLOCK_TARGETS
                self.open(part_of(rows, r, BLOCK_ROWS), part_of(targets, t, BLOCK_TARGETS), &job.view)
                job.weights = weights + r if weights else NULL
                job.out = out + r * stride + t
                job.stride = stride
                if weights:
                    items = pieces(job.view.columns.count, ITEM_TARGETS)
                else:
                    items = pieces(job.view.rows.count, ITEM_ROWS)
                self.team.run(per_item, &job, items, 2.0 * job.view.rows.count * job.view.columns.count / items)
        self.visited += rows.count * targets.count
        return 0


cdef inline Span part_of(Span rows, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    return Span(rows.at + first, min(most, rows.count - first), False)


cdef inline void read_row(const BlockView* view, Py_ssize_t r, const Py_ssize_t* columns, Py_ssize_t count,
                          double* out) noexcept nogil:
    """Copy some of a row's values. The hardware cannot foresee the jump to the next row, so that is asked for now."""
    cdef const char* row = view.data + view.rows.at[r] * view.row_stride
    cdef const char* later = view.data + view.rows.at[min(r + 1, view.rows.count - 1)] * view.row_stride
    cdef Py_ssize_t stride = view.column_stride
    cdef Py_ssize_t t
    cdef bint is_single = view.is_single
    cdef const char* at
    for t in range(count):
        prefetch(later + columns[t] * stride)
        at = row + columns[t] * stride
        out[t] = (<const float*>at)[0] if is_single else (<const double*>at)[0]


cdef void copy_values(void* context, Py_ssize_t item, Py_ssize_t _member) noexcept nogil:
    cdef BlockJob job = (<BlockJob*>context)[0]
    cdef Py_ssize_t r
    for r in range(item * ITEM_ROWS, min((item + 1) * ITEM_ROWS, job.view.rows.count)):
        read_row(&job.view, r, job.view.columns.at, job.view.columns.count, job.out + r * job.stride)


cdef void add_rows(void* context, Py_ssize_t item, Py_ssize_t _member) noexcept nogil:
    """Sum the weighted rows over one stretch of neighbouring columns, run by run."""
    cdef BlockJob job = (<BlockJob*>context)[0]
    cdef Py_ssize_t first = item * STREAM
    cdef Py_ssize_t count = min(<Py_ssize_t>STREAM, job.stride - first)
    cdef Py_ssize_t run, r
    cdef const char* corner = real_at(job.ops, job.view.data, first)
    cdef double[STREAM] sums
    memset(job.out + first, 0, count * sizeof(double))
    for run in range(pieces(job.view.rows.count, SIMD_RUN)):
        memset(sums, 0, count * sizeof(double))
        for r in range(run * SIMD_RUN, min((run + 1) * SIMD_RUN, job.view.rows.count)):
            job.ops.row_add(corner + job.view.rows.at[r] * job.view.row_stride, job.weights[r], sums, count)
        for r in range(count):
            job.out[first + r] += sums[r]


cdef void add_values(void* context, Py_ssize_t item, Py_ssize_t _member) noexcept nogil:
    """Sum the weighted rows for a few targets. It goes run by run, so that a cache in front has the same precision."""
    cdef BlockJob job = (<BlockJob*>context)[0]
    cdef Py_ssize_t first = item * ITEM_TARGETS
    cdef Py_ssize_t run, r, t
    cdef Py_ssize_t count = min(<Py_ssize_t>ITEM_TARGETS, job.view.columns.count - first)
    cdef double[ITEM_TARGETS] sums, values
    for run in range(pieces(job.view.rows.count, SIMD_RUN)):
        memset(sums, 0, count * sizeof(double))
        for r in range(run * SIMD_RUN, min((run + 1) * SIMD_RUN, job.view.rows.count)):
            read_row(&job.view, r, job.view.columns.at + first, count, values)
            for t in range(count):
                sums[t] += job.weights[r] * values[t]
        for t in range(count):
            job.out[first + t] += sums[t]


@cython.final
cdef class FunctionSource(PrecomputedSource):
    """Asks `function(rows, targets)` for each block, on the team leader's thread."""

    cdef object function
    cdef const Py_ssize_t[::1] in_order

    def __init__(self, function, const double[::1] error_coefficients, str isa, Team team):
        PrecomputedSource.__init__(self, np.empty((1, 1)), error_coefficients, isa, team)
        self.function = function
        self.in_order = np.arange(BLOCK_TARGETS)
        self.nanoseconds = 50
        self.has_quick_rows = False

    cdef int open(self, Span rows, Span targets, BlockView* view) except -1 nogil:
        with gil:
            self.values = self.function(as_array(rows), as_array(targets))
            view[0] = view_block(self.values, Span(&self.in_order[0], rows.count, False),
                                 Span(&self.in_order[0], targets.count, False))
        return 0


cdef as_array(Span rows):
    return np.array(<Py_ssize_t[:rows.count]><Py_ssize_t*>rows.at)


cdef struct Weighing:
    BlockView view  # its columns are the places of the weights
    const Py_ssize_t* columns  # (weights,), of `out`
    const double* weights
    double* out  # (rows, width)
    Py_ssize_t width


def weigh(values, const Py_ssize_t[::1] places, const Py_ssize_t[::1] columns, const double[::1] weights,
          double[:, ::1] out, Team team):
    """out[t, columns[k]] += weights[k] values[t, places[k]], in an order that no batch changes."""
    cdef const Py_ssize_t[::1] rows = np.arange(len(values))
    cdef Weighing job = Weighing(view_block(values, span(rows, False), span(places, False)), &columns[0], &weights[0],
                                 &out[0, 0], out.shape[1])
    with nogil:
        team.run(weigh_row, &job, rows.shape[0], 2 * weights.shape[0])


cdef void weigh_row(void* context, Py_ssize_t row, Py_ssize_t _member) noexcept nogil:
    cdef Weighing job = (<Weighing*>context)[0]
    cdef double total = 0
    cdef Py_ssize_t k
    if job.width == 1:  # the sum stays in a register
        for k in range(job.view.columns.count):
            total += job.weights[k] * entry(&job.view, row, k)
        job.out[row] += total
    else:
        for k in range(job.view.columns.count):
            job.out[row * job.width + job.columns[k]] += job.weights[k] * entry(&job.view, row, k)
