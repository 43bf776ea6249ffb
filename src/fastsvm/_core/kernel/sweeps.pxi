"""A sweep of source rows over the targets' strips, and what it can do with each strip.

Takes TileSource from tiles.pxi, PackedRows from packing.pxi, FormTraits from forms.pxi, Posting and SLAB from
postings.pxi, Expansion and BAND from expansion.pxi, and Span from source.pxd.
"""


cdef struct Workspace:  # one thread's share
    simd_strip strip
    void* values  # (`held_rows`, strip lanes): kernel values
    double* sums  # (a band's columns, strip lanes)
    void* partials  # for an indexed strip: a slab's dot products over the rare features
    Posting* rare  # (rare_count,): the strip's own rare entries
    Py_ssize_t rare_count
    Py_ssize_t member  # of the team


cdef struct Sweep:  # one pass of packed source rows over the strips of some targets
    void (*per_strip)(const Sweep*, Workspace*, Py_ssize_t) noexcept nogil
    const simd_kernel* kernel
    const FormTraits* form
    void* source  # a TileSource
    void* packed  # PackedRows
    void* expansion  # an Expansion, or NULL
    const simd_ops* ops
    Span targets
    const void* weights
    double* mirror  # (strips, source rows), for a mirrored sum
    void* out
    Py_ssize_t stride  # of a block's `out`, in numbers
    Py_ssize_t columns  # of an expansion's `out`
    double nanoseconds  # what `per_strip` takes beyond the kernel values
    char* kept  # where the strips stay between calls, or NULL
    Py_ssize_t* rare_places  # for each kept strip: where its rare entries start, and their count
    Posting* kept_rare
    bint is_long  # one strip takes so long that it must look out for Ctrl-C
    bint is_packed  # the kept strips hold these targets already
    char* workspace
    Py_ssize_t workspace_bytes  # for each thread


cdef inline Py_ssize_t band_width(const Sweep* sweep, Py_ssize_t band) noexcept nogil:
    return min(<Py_ssize_t>BAND, sweep.columns - band * BAND)


cdef inline Py_ssize_t held_rows(const Sweep* sweep) noexcept nogil:
    """The source rows whose kernel values a thread holds: one run's, or all if several bands will need them."""
    return round_up((<PackedRows>sweep.packed).count, SIMD_RUN) if sweep.columns > BAND else SIMD_RUN


cdef inline bint is_abandoned(const Sweep* sweep, const Workspace* space) noexcept nogil:
    return sweep.is_long and (<TileSource>sweep.source).team.must_abandon(space.member)


cdef void do_strip(void* context, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef Workspace space = (<TileSource>sweep.source).open_strip(sweep, index, member)
    if sweep.is_packed and sweep.form.needs_prefetch:
        prefetch_bytes(space.strip.halves, (<TileSource>sweep.source).targets.strip_bytes(sweep.ops))
    sweep.per_strip(sweep, &space, index)


cdef inline bint prime(const Sweep* sweep, Workspace* space, Py_ssize_t first) noexcept nogil:
    """Make the strip ready for the source rows from `first` on, which must be visited in order.

    False if the job was interrupted, and the strip is to be left.
    """
    if is_abandoned(sweep, space):
        return False
    if not sweep.form.has_index:
        return True
    if first % SLAB == 0:
        (<PackedRows>sweep.packed).postings.multiply(
            sweep.ops, sweep.kernel.term, first // SLAB, space.rare, space.rare_count, space.partials)
    space.strip.partial = real_at(sweep.ops, space.partials, first % SLAB * sweep.ops.strip_lanes)
    return True


cdef void leave_strip(const Sweep* _sweep, Workspace* _space, Py_ssize_t _index) noexcept nogil:
    """Do nothing, in a sweep that only packs its strips."""


cdef void store_strip(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    """Write the strip's columns of a block."""
    store_values(sweep, space, real_at(sweep.ops, sweep.out, index * sweep.ops.strip_lanes), sweep.stride)


cdef void store_values(const Sweep* sweep, Workspace* space, void* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t rows = (<PackedRows>sweep.packed).count
    cdef Py_ssize_t part, first
    cdef Py_ssize_t step = <Py_ssize_t>SIMD_RUN if sweep.is_long else <Py_ssize_t>SLAB
    for part in range(pieces(rows, step)):
        first = part * step
        if not prime(sweep, space, first):
            return
        sweep.ops.tile(sweep.kernel, &(<PackedRows>sweep.packed).rows, first, min(step, rows - first),
                       &space.strip, real_at(sweep.ops, out, first * stride), stride)


cdef void sum_strip(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    """Add the source rows' weighted values to each target's sum."""
    cdef Py_ssize_t rows = (<PackedRows>sweep.packed).count
    cdef Py_ssize_t run, first
    cdef double* out = <double*>sweep.out + index * sweep.ops.strip_lanes
    memset(space.sums, 0, sweep.ops.strip_lanes * sizeof(double))
    memcpy(space.sums, out, space.strip.live * sizeof(double))
    for run in range(pieces(rows, SIMD_RUN)):
        first = run * SIMD_RUN
        if not prime(sweep, space, first):
            return
        sweep.ops.tile_sum(sweep.kernel, &(<PackedRows>sweep.packed).rows,
                           first, min(<Py_ssize_t>SIMD_RUN, rows - first), &space.strip,
                           real_at(sweep.ops, sweep.weights, first), space.sums)
    memcpy(out, space.sums, space.strip.live * sizeof(double))


cdef void mirror_strip(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    """Add each value to its target's sum, and note it for its source's sum too.

    The source rows are the first targets. Those that come later than the strip's own are left to their strips.
    """
    cdef const simd_ops* ops = sweep.ops
    cdef Py_ssize_t rows = (<PackedRows>sweep.packed).count
    cdef Py_ssize_t lanes = ops.strip_lanes
    cdef Py_ssize_t run, first, count, r
    cdef Py_ssize_t own = index * lanes
    cdef Py_ssize_t needed = min(rows, own + lanes)
    cdef const double* weights = <const double*>sweep.weights
    cdef const double* values
    for run in range(pieces(needed, SIMD_RUN)):
        first = run * SIMD_RUN
        count = min(<Py_ssize_t>SIMD_RUN, needed - first)
        if not prime(sweep, space, first):
            return
        ops.tile(sweep.kernel, &(<PackedRows>sweep.packed).rows, first, count, &space.strip, space.values, lanes)
        for r in range(first, first + count):
            values = <double*>space.values + (r - first) * lanes
            ops.row_add(values, weights[r], <double*>sweep.out + own, space.strip.live)
            sweep.mirror[index * rows + r] = ops.row_dot(values, weights + own, space.strip.live)


cdef void expand_strip(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    """Write each target's sums for the columns of an expansion that has one band of them."""
    cdef Py_ssize_t run
    memset(space.sums, 0, sweep.columns * sweep.ops.strip_lanes * sizeof(double))
    for run in range(pieces((<PackedRows>sweep.packed).count, SIMD_RUN)):
        if not prime(sweep, space, run * SIMD_RUN):
            return
        weigh_run(<Expansion>sweep.expansion, sweep.kernel, run, space)
    write_band(sweep, space, index, 0)


cdef void expand_bands(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    """Write each target's sums for an expansion with several bands of columns, which share the kernel values."""
    cdef Py_ssize_t lanes = sweep.ops.strip_lanes
    cdef Py_ssize_t runs = pieces((<PackedRows>sweep.packed).count, SIMD_RUN)
    cdef Py_ssize_t band, run
    store_values(sweep, space, space.values, lanes)
    for band in range(pieces(sweep.columns, BAND)):
        if is_abandoned(sweep, space):
            return
        memset(space.sums, 0, band_width(sweep, band) * lanes * sizeof(double))
        for run in range(runs):
            weigh_values(<Expansion>sweep.expansion, real_at(sweep.ops, space.values, run * SIMD_RUN * lanes),
                         band * runs + run, space)
        write_band(sweep, space, index, band)


cdef inline void write_band(const Sweep* sweep, const Workspace* space, Py_ssize_t index,
                            Py_ssize_t band) noexcept nogil:
    cdef Py_ssize_t lanes = sweep.ops.strip_lanes
    cdef double* out = <double*>sweep.out + index * lanes * sweep.columns + band * BAND
    cdef Py_ssize_t lane, column
    for lane in range(space.strip.live):
        for column in range(band_width(sweep, band)):
            out[lane * sweep.columns + column] = space.sums[column * lanes + lane]


cdef inline void weigh_run(Expansion expansion, const simd_kernel* kernel, Py_ssize_t run,
                           Workspace* space) noexcept nogil:
    """A run's kernel values are computed once, and serve every column that weights them."""
    cdef const simd_ops* ops = expansion.packed.ops
    cdef Py_ssize_t first = run * SIMD_RUN
    cdef Py_ssize_t segment = expansion.run_starts[run]
    cdef Py_ssize_t stop = expansion.run_starts[run + 1]
    cdef Py_ssize_t start = expansion.segment_starts[segment]
    cdef Py_ssize_t count = min(<Py_ssize_t>SIMD_RUN, expansion.packed.count - first)
    cdef bint is_one_full_column = segment + 1 == stop and expansion.segment_starts[stop] - start == count
    if is_one_full_column:
        ops.tile_sum(kernel, &expansion.packed.rows, first, count, &space.strip,
                     real_at(ops, expansion.weights.data, start),
                     space.sums + expansion.segment_columns[segment] * ops.strip_lanes)
    elif segment < stop:
        ops.tile(kernel, &expansion.packed.rows, first, count, &space.strip, space.values, ops.strip_lanes)
        weigh_values(expansion, space.values, run, space)


cdef inline void weigh_values(Expansion expansion, const void* values, Py_ssize_t run, Workspace* space) noexcept nogil:
    """Add a run's kernel values to the sums of the columns that weight them. `run` counts on from band to band."""
    cdef const simd_ops* ops = expansion.packed.ops
    cdef Py_ssize_t segment, start
    for segment in range(expansion.run_starts[run], expansion.run_starts[run + 1]):
        start = expansion.segment_starts[segment]
        ops.stored_sum(values, &expansion.offsets[start], expansion.segment_starts[segment + 1] - start,
                       space.strip.live, real_at(ops, expansion.weights.data, start),
                       space.sums + expansion.segment_columns[segment] * ops.strip_lanes)
