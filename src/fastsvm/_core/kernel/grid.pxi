"""The passes that find whether rows lie on a grid, and what the grid form's rounding takes off them.

Takes Rows and ROW_BYTES from packing.pxi.
"""

cdef enum:
    SIZES_APART = 32  # numbers, so that threads stay off each other's cache lines


cdef struct GridPass:
    void* rows  # Rows
    char* scratch
    void* out


cdef int pass_over(Rows rows, ItemFunction per_row, void* out, Team team) except -1:
    cdef Buffer scratch = Buffer()
    scratch.reserve(team.size * ROW_BYTES * rows.sizes.room)
    cdef GridPass job = GridPass(<void*>rows, <char*>scratch.data, out)
    with nogil:
        team.run(per_row, &job, rows.matrix.rows, 10 + rows.sizes.mean_length)
    return 0


cdef inline char* scratch_for(const GridPass* job, Py_ssize_t member) noexcept nogil:
    return job.scratch + member * ROW_BYTES * (<Rows>job.rows).sizes.room


def column_sizes(Rows rows, Team team):
    """For each column of rows in the dense form: its least size above zero, or infinity, and its largest. Then the
    greatest squared length of each piece of SIMD_DEPTH columns."""
    cdef Py_ssize_t features = rows.matrix.features
    sizes = np.zeros((team.size, 3, rows.sizes.room + SIZES_APART), np.float32)
    sizes[:, 0] = np.inf
    cdef float[:, :, ::1] out = sizes
    pass_over(rows, widen_sizes, &out[0, 0, 0], team)
    least = sizes[:, 0, :features].min(axis=0)
    largest = sizes[:, 1, :features].max(axis=0)
    squares = sizes[:, 2, :pieces(features, SIMD_DEPTH)].max(axis=0)
    return least, largest, squares


cdef void widen_sizes(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef GridPass* job = <GridPass*>context
    cdef const simd_ops* ops = (<Rows>job.rows).formula.isa.float32
    cdef RowView x = (<Rows>job.rows).fetch(ops, row, scratch_for(job, member))
    cdef Py_ssize_t room = (<Rows>job.rows).sizes.room + SIZES_APART
    cdef float* least = <float*>job.out + 3 * member * room
    cdef float* squares = least + 2 * room
    cdef Py_ssize_t piece, start, length
    ops.widen_sizes(x.values, x.length, least, least + room)
    for piece in range(pieces(x.length, SIMD_DEPTH)):
        start = piece * SIMD_DEPTH
        length = min(<Py_ssize_t>SIMD_DEPTH, x.length - start)
        squares[piece] = max(squares[piece], <float>ops.row_squares(real_at(ops, x.values, start), length))


def grid_losses(Rows rows, Team team, bint keeps):
    """For each row in the grid form, the squared length of what it loses: as a source, and as a target.

    `keeps`: the rows will serve many times, so they are left holding their words.
    """
    losses = np.empty((rows.matrix.rows, 2))
    cdef double[:, ::1] out = losses
    if keeps:
        rows.words = np.zeros((2, len(losses), rows.formula.strip_depth(rows.formula.isa.float32)), np.float32)
        rows.has_words = True
    pass_over(rows, round_both_ways, &out[0, 0], team)
    return losses.T


cdef void round_both_ways(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef GridPass* job = <GridPass*>context
    cdef const simd_ops* ops = (<Rows>job.rows).formula.isa.float32
    cdef char* scratch = scratch_for(job, member)
    cdef RowView x = (<Rows>job.rows).fetch(ops, row, scratch)
    cdef void* words = scratch
    cdef int is_target
    for is_target in range(2):
        if (<Rows>job.rows).has_words:
            words = &(<Rows>job.rows).words[is_target, row, 0]
        (<double*>job.out)[2 * row + is_target] = (<Rows>job.rows).formula.round(x, is_target, words)
