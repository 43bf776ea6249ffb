"""The passes that find whether rows lie on a grid, and what the grid form's rounding takes off them."""


cdef struct GridPass:
    void* rows  # Rows
    const simd_ops* ops
    const simd_grid* grid
    char* scratch
    void* out


cdef int pass_over(Rows rows, ItemFunction per_row, void* out, Team team) except -1:
    cdef Buffer scratch = Buffer()
    cdef GridPass job = GridPass(<void*>rows, rows.formula.isa.float32, &rows.formula.grid, NULL, out)
    with nogil:
        job.scratch = <char*>scratch.reserve(team.size * ROW_BYTES * rows.room)
        team.run(per_row, &job, rows.matrix.rows, 10 + rows.mean_length / 2)
    return 0


cdef inline char* scratch_for(const GridPass* job, Py_ssize_t member) noexcept nogil:
    return job.scratch + member * ROW_BYTES * (<Rows>job.rows).room


cdef inline RowView fetch_for(const GridPass* job, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    return (<Rows>job.rows).fetch(job.ops, row, scratch_for(job, member))


def column_sizes(Rows rows, Team team):
    """For each column of dense rows, its least size above zero, or infinity, and its largest."""
    sizes = np.zeros((team.size, 2, rows.room + 32), np.float32)  # threads stay off each other's cache lines
    sizes[:, 0] = np.inf
    cdef float[:, :, ::1] out = sizes
    pass_over(rows, widen_sizes, &out[0, 0, 0], team)
    return sizes[:, 0, :rows.matrix.features].min(axis=0), sizes[:, 1, :rows.matrix.features].max(axis=0)


cdef void widen_sizes(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef GridPass* job = <GridPass*>context
    cdef Py_ssize_t room = (<Rows>job.rows).room + 32
    cdef RowView x = fetch_for(job, row, member)
    cdef float* least = <float*>job.out + 2 * member * room
    job.ops.widen_sizes(x.values, x.length, least, least + room)


def grid_misses(Rows rows, bint as_sources, Team team, bint keeps=False):
    """For each row, the squared length of what it loses as the tile's source, or as its target.
    `keeps`: they will be targets many times, so their words are worth keeping."""
    cdef double[::1] out = (misses := np.empty(rows.matrix.rows))
    if keeps:
        rows.rounded = np.empty((len(misses), rows.formula.strip_depth(rows.formula.isa.float32)), np.float32)
        rows.has_rounded = True
    pass_over(rows, round_source if as_sources else round_target, &out[0], team)
    return misses


cdef void round_source(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef GridPass* job = <GridPass*>context
    cdef RowView x = fetch_for(job, row, member)
    (<double*>job.out)[row] = job.ops.round_source(job.grid, x.values, x.length, scratch_for(job, member))


cdef void round_target(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef GridPass* job = <GridPass*>context
    cdef RowView x = fetch_for(job, row, member)
    cdef void* words = scratch_for(job, member)
    if (<Rows>job.rows).has_rounded:
        words = &(<Rows>job.rows).rounded[row, 0]
    (<double*>job.out)[row] = job.ops.round_target(job.grid, x.values, x.length, words)
