"""Kernel rows from the register tile: a block of values, or weighted sums of them."""

cdef enum:
    BATCH_VALUES = 1 << 20  # source rows are packed about this many numbers at a time
    MIRRORED_ROWS = 32 * SIMD_RUN  # at a time. Each strip keeps a sum for each of them.
    FEW_TARGETS = 16  # fill too little of a strip to repay their transposition
    QUICK_FEATURES = 128  # with more, a small problem's strips fall out of the second-level cache


cdef struct Workspace:  # one thread's share
    simd_strip strip
    void* values  # (SIMD_RUN, strip lanes): one run's kernel values
    double* sums  # (a band's columns, strip lanes)
    void* partials  # for an indexed strip: a slab's dot products over the rare features
    Posting* rare  # (rare_count,): the strip's own rare entries
    Py_ssize_t rare_count
    Py_ssize_t member  # of the team


cdef struct Sweep:  # one pass of packed source rows over the strips of some targets
    void (*per_strip)(const Sweep*, Workspace*, Py_ssize_t) noexcept nogil
    const simd_kernel* kernel
    void* source  # a TileSource
    void* packed  # PackedRows
    void* expansion  # an Expansion, or NULL
    const simd_ops* ops
    Span targets
    const void* weights
    double* mirror  # (strips, source rows), for a mirrored sum
    void* out
    Py_ssize_t stride, columns  # of `out`, in numbers: for a block; for an expansion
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


@cython.final
cdef class TileSource(Source):
    """The kernel between the rows of `sources` and those of `targets`. For one thread to call."""

    cdef Rows sources, targets
    cdef simd_kernel kernel
    cdef PackedRows packed
    cdef Buffer weights, workspace, kept_strips, kept_rows, kept_rare, rare_places, mirror, aimed_strips
    cdef bint has_aimed_strips
    cdef const simd_ops* kept_ops  # the kept strips' precision, or NULL if there are none
    cdef Py_ssize_t kept_count, computed  # targets in the kept strips; kernel values so far

    def __init__(self, Rows sources, Rows targets, const double[::1] error_coefficients, Team team):
        self.sources, self.targets, self.kernel = sources, targets, sources.formula.kernel
        self.isa, self.error_coefficients, self.team = sources.formula.isa, error_coefficients, team
        self.packed = PackedRows()
        self.is_local = self.kernel.epilogue == SIMD_EXP2 and self.kernel.form != SIMD_INDEXED  # two sweeps cost double
        self.weights, self.workspace, self.kept_strips, self.kept_rows = Buffer(), Buffer(), Buffer(), Buffer()
        self.kept_rare, self.rare_places, self.mirror, self.aimed_strips = Buffer(), Buffer(), Buffer(), Buffer()
        cdef double per_term = 1.4 if sources.is_sparse else 0.5 if self.kernel.form == SIMD_GRID else 1
        per_term *= 1 if self.kernel.term == SIMD_PRODUCT else 2 if self.kernel.term == SIMD_OVERLAP else 8
        self.nanoseconds = (20 + per_term * sources.mean_length) / 5 / self.isa.float32.vector_lanes
        self.has_quick_rows = self.kernel.form != SIMD_INDEXED and sources.formula.strip_features <= QUICK_FEATURES

    cdef Py_ssize_t evaluations(self) noexcept nogil:
        return self.computed

    cdef double diagonal(self, Py_ssize_t row) noexcept nogil:
        cdef double argument = self.sources.matrix.norms[row] + 2 * self.sources.half(row)
        if self.kernel.epilogue == SIMD_EXP2:
            return 1
        if self.kernel.epilogue in (SIMD_RATIO, SIMD_NORMALISED):
            return self.sources.matrix.norms[row] > 0
        if self.kernel.epilogue == SIMD_TANH:
            return tanh(argument)
        return argument ** self.kernel.degree if self.kernel.epilogue == SIMD_POWER else argument

    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil:
        cdef Sweep sweep = self.plan(self.packed, self.ops(precise), targets, out)
        cdef Py_ssize_t first = 0
        if self.is_narrow(precise, targets):
            return self.narrow_block(rows, targets, <double*>out, stride)
        sweep.per_strip, sweep.stride = store_strip, stride
        while first < rows.count:
            self.pack_batch(sweep.ops, rows, first)
            sweep.out = real_at(sweep.ops, out, first * stride)
            self.run(&sweep)
            first += self.packed.count
        return 0

    cdef int aim(self, bint precise, Span targets) except -1 nogil:
        """After the strips comes room for one source row."""
        cdef Sweep sweep = self.plan(self.packed, self.ops(precise), targets, NULL)
        cdef Py_ssize_t strips = pieces(targets.count, sweep.ops.strip_lanes)
        Source.aim(self, precise, targets)
        self.has_aimed_strips = self.has_quick_rows and not self.is_narrow(precise, targets)  # which has other bits
        if not self.has_aimed_strips:
            return 0
        sweep.per_strip, sweep.nanoseconds = leave_strip, self.targets.strip_bytes(sweep.ops) / 8.0
        sweep.kept = <char*>self.aimed_strips.reserve(
            strips * self.targets.strip_bytes(sweep.ops) + self.sources.scratch_bytes())
        self.packed.count, sweep.targets.repeated = 0, False
        return self.run(&sweep)

    cdef int row(self, Py_ssize_t row, void* out) except -1 nogil:
        if not self.has_aimed_strips:
            return Source.row(self, row, out)
        cdef const simd_ops* ops = self.ops(self.is_aimed_precisely)
        cdef Py_ssize_t k, lanes = ops.strip_lanes, strips = pieces(self.aimed.count, lanes)
        cdef Py_ssize_t strip_bytes = self.targets.strip_bytes(ops)
        cdef RowView view = self.sources.fetch(ops, row, <char*>self.aimed_strips.data + strips * strip_bytes)
        cdef ptrdiff_t start = 0, stop = view.length
        cdef double half = 0
        cdef simd_rows rows = simd_rows(<void*>view.values, &half, <int32_t*>view.columns, &start, &stop)
        cdef simd_strip strip = simd_strip(NULL, NULL, NULL, 0)
        set_real(ops, &half, 0, self.sources.half(row))
        for k in range(strips):
            strip.halves = <char*>self.aimed_strips.data + k * strip_bytes
            strip.values, strip.live = real_at(ops, strip.halves, lanes), min(lanes, self.aimed.count - k * lanes)
            ops.tile(&self.kernel, &rows, 0, 1, &strip, real_at(ops, out, k * lanes), 0)
        self.computed += self.aimed.count
        return 0

    cdef bint is_narrow(self, bint precise, Span targets) noexcept nogil:
        if not precise or targets.count > FEW_TARGETS or self.sources is not self.targets or self.sources.kept is None:
            return False
        return (self.kernel.form in (SIMD_DENSE, SIMD_SPLIT) and self.kernel.term == SIMD_PRODUCT
                and self.sources.kept.ops == self.isa.float64)

    cdef int narrow_block(self, Span rows, Span targets, double* out, Py_ssize_t stride) except -1 nogil:
        """By dot products of the rows where they lie."""
        cdef const simd_ops* ops = self.isa.float64
        cdef simd_rows kept = self.sources.kept.rows
        cdef double[SIMD_MOST_LANES] halves
        cdef Py_ssize_t r, t
        memset(halves, 0, ops.strip_lanes * sizeof(double))
        for t in range(targets.count):
            halves[t] = self.sources.half(targets.at[t])
        for r in range(rows.count):
            memset(out, 0, ops.strip_lanes * sizeof(double))
            for t in range(targets.count):
                out[t] = out[t - 1] if t and targets.at[t] == targets.at[t - 1] else ops.row_dot(
                    <double*>kept.values + kept.starts[rows.at[r]], <double*>kept.values + kept.starts[targets.at[t]],
                    self.kernel.features)
            apply_epilogue(ops, self.kernel, self.sources.half(rows.at[r]), halves, out, targets.count)
            out += stride
        self.computed += rows.count * targets.count
        return 0

    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil:
        cdef Sweep sweep = self.plan(self.packed, self.ops(precise), targets, out)
        cdef Py_ssize_t first = 0
        sweep.per_strip = sum_strip
        memset(out, 0, targets.count * sizeof(double))
        while first < rows.count:
            self.pack_batch(sweep.ops, rows, first)
            sweep.weights = convert(sweep.ops, weights + first, self.packed.count, self.weights)
            self.run(&sweep)
            first += self.packed.count
        return 0

    cdef int apply_within(self, Span rows, const double* weights, double* out) except -1 nogil:
        """The matrix is symmetric, so a row meets only its own strip and the later ones, for two sums each."""
        cdef Sweep sweep = self.plan(self.packed, self.isa.float64, rows, out)
        cdef Py_ssize_t first = 0, count, strip, r, lanes = sweep.ops.strip_lanes
        cdef Py_ssize_t most = round_up(min(<Py_ssize_t>MIRRORED_ROWS, self.batch_rows()), lanes)
        sweep.per_strip = mirror_strip
        sweep.mirror = <double*>self.mirror.reserve(pieces(rows.count, lanes) * most * sizeof(double))
        memset(out, 0, rows.count * sizeof(double))
        while first < rows.count:
            count = min(most, rows.count - first)
            self.sources.pack(sweep.ops, Span(rows.at + first, count, False), self.packed, self.team)
            sweep.targets = Span(rows.at + first, rows.count - first, False)
            sweep.weights, sweep.out = weights + first, out + first
            self.run(&sweep)
            for strip in range(pieces(sweep.targets.count, lanes)):
                for r in range(min(count, strip * lanes)):
                    out[first + r] += sweep.mirror[strip * count + r]
            self.computed -= count * max(count - lanes, 0) // 2
            first += count
        return 0

    def expand(self, Expansion expansion, const Py_ssize_t[::1] targets):
        """`apply` with several columns of weights: an array of (targets, columns)."""
        sums = np.zeros((targets.shape[0], expansion.columns))
        cdef double[:, ::1] out = sums
        cdef Span span = Span(&targets[0], targets.shape[0], False)
        cdef Sweep sweep = self.plan(expansion.packed, expansion.packed.ops, span, &out[0, 0])
        sweep.expansion, sweep.columns = <void*>expansion, expansion.columns
        sweep.per_strip = expand_strip
        sweep.nanoseconds = 4 * expansion.offsets.shape[0] + 100 * expansion.columns
        with nogil:
            self.run(&sweep)
        return sums

    cdef Sweep plan(self, PackedRows packed, const simd_ops* ops, Span targets, void* out) noexcept nogil:
        cdef Sweep sweep
        memset(&sweep, 0, sizeof(Sweep))
        sweep.kernel, sweep.source, sweep.packed = &self.kernel, <void*>self, <void*>packed
        sweep.ops, sweep.targets, sweep.out, sweep.columns = ops, targets, out, 1
        return sweep

    cdef Py_ssize_t batch_rows(self) noexcept nogil:
        """Whole runs, so that batching does not change the order of the sums."""
        return round_up(pieces(BATCH_VALUES, 1 + <Py_ssize_t>self.sources.mean_length), SIMD_RUN)

    cdef int pack_batch(self, const simd_ops* ops, Span rows, Py_ssize_t first) except -1 nogil:
        cdef Span batch = Span(rows.at + first, min(self.batch_rows(), rows.count - first), False)
        return self.sources.pack(ops, batch, self.packed, self.team)

    cdef int run(self, Sweep* sweep) except -1 nogil:
        cdef const simd_ops* ops = sweep.ops
        cdef Py_ssize_t rows = (<PackedRows>sweep.packed).count
        cdef Py_ssize_t strips = pieces(sweep.targets.count, ops.strip_lanes)
        cdef bint keeps = sweep.targets.repeated and self.targets.has_small_strips()
        sweep.workspace_bytes = round_up(
            self.targets.strip_bytes(ops) + self.targets.scratch_bytes()
            + ops.strip_lanes * ((SIMD_RUN + self.partial_rows()) * ops.itemsize + 8 * band_width(sweep, 0)), 128)
        sweep.workspace = <char*>self.workspace.reserve(self.team.size * sweep.workspace_bytes)
        if keeps:
            self.keep(sweep, strips)
        cdef double nanoseconds_each = sweep.nanoseconds + rows * self.nanoseconds * self.isa.float32.strip_lanes
        sweep.is_long = nanoseconds_each > LONG_ITEM_NANOSECONDS
        self.team.run(do_strip, sweep, strips, nanoseconds_each)
        if keeps:
            self.kept_ops = ops
        self.computed += rows * sweep.targets.count
        return 0

    cdef Py_ssize_t partial_rows(self) noexcept nogil:
        return SLAB if self.kernel.form == SIMD_INDEXED else 0

    cdef int keep(self, Sweep* sweep, Py_ssize_t strips) except -1 nogil:
        """Have the sweep use the kept strips, and repack them unless they hold its targets."""
        cdef Py_ssize_t size = sweep.targets.count * sizeof(Py_ssize_t)
        sweep.is_packed = (self.kept_ops == sweep.ops and self.kept_count == sweep.targets.count
                           and memcmp(self.kept_rows.data, sweep.targets.at, size) == 0)
        if not sweep.is_packed:
            self.kept_ops, self.kept_count = NULL, sweep.targets.count
            memcpy(self.kept_rows.reserve(size), sweep.targets.at, size)
        sweep.kept = <char*>self.kept_strips.reserve(strips * self.targets.strip_bytes(sweep.ops))
        if self.kernel.form == SIMD_INDEXED:
            sweep.rare_places = <Py_ssize_t*>self.rare_places.reserve(2 * strips * sizeof(Py_ssize_t))
            sweep.kept_rare = <Posting*>(self.kept_rare.data if sweep.is_packed else self.place_rare(sweep))
        return 0

    cdef void* place_rare(self, Sweep* sweep) except NULL nogil:
        cdef Py_ssize_t k, total = 0, lanes = sweep.ops.strip_lanes
        for k in range(sweep.targets.count):
            if k % lanes == 0:
                sweep.rare_places[2 * (k // lanes)] = total
            total += self.targets.length(sweep.targets.at[k])
        return self.kept_rare.reserve(total * sizeof(Posting))

    cdef Workspace open_strip(self, Sweep* sweep, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
        cdef const simd_ops* ops = sweep.ops
        cdef Py_ssize_t lanes = ops.strip_lanes, strip_bytes = self.targets.strip_bytes(ops)
        cdef char* own = sweep.workspace + member * sweep.workspace_bytes
        cdef Workspace space
        space.strip.halves = sweep.kept + index * strip_bytes if sweep.kept != NULL else own
        space.strip.values, space.strip.partial = real_at(ops, space.strip.halves, lanes), NULL
        space.strip.live = min(lanes, sweep.targets.count - index * lanes)
        space.values, space.member = own + strip_bytes, member
        space.partials = real_at(ops, space.values, SIMD_RUN * lanes)
        space.sums = <double*>real_at(ops, space.partials, self.partial_rows() * lanes)
        cdef char* scratch = <char*>(space.sums + band_width(sweep, 0) * lanes)
        cdef Py_ssize_t* place = sweep.rare_places + 2 * index if sweep.kept_rare else NULL
        space.rare = sweep.kept_rare + place[0] if place else self.targets.rare_entries(scratch)
        space.rare_count = place[1] if place and sweep.is_packed else 0
        if not sweep.is_packed:
            space.rare_count = self.targets.pack_strip(ops, sweep.targets.at + index * lanes, &space.strip, scratch,
                                                       space.rare)
        if place:
            place[1] = space.rare_count
        return space


cdef void apply_epilogue(const simd_ops* ops, simd_kernel kernel, double half, double* halves, double* dots,
                         Py_ssize_t live) noexcept nogil:
    """In place, on a float64 strip. The indexed form starts from given dot products, and an empty row adds nothing."""
    cdef ptrdiff_t nowhere = 0
    cdef simd_rows empty = simd_rows(NULL, &half, NULL, &nowhere, &nowhere)
    cdef simd_strip strip = simd_strip(NULL, halves, dots, live)
    kernel.form = SIMD_INDEXED
    ops.tile(&kernel, &empty, 0, 1, &strip, dots, 0)


cdef void do_strip(void* context, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef Workspace space = (<TileSource>sweep.source).open_strip(sweep, index, member)
    cdef Py_ssize_t line
    if sweep.is_packed and sweep.kernel.form == SIMD_SPARSE:  # it reads in an order that the hardware cannot foresee
        for line in range((<TileSource>sweep.source).targets.strip_bytes(sweep.ops) // 64):
            prefetch(<char*>space.strip.halves + 64 * line)
    sweep.per_strip(sweep, &space, index)


cdef inline bint prime(const Sweep* sweep, Workspace* space, Py_ssize_t first) noexcept nogil:
    """Make the strip ready for the source rows from `first` on, which must be visited in order.

    False if the job was interrupted, and the strip is to be left.
    """
    if sweep.is_long and (<TileSource>sweep.source).team.must_abandon(space.member):
        return False
    if sweep.kernel.form == SIMD_INDEXED and first % SLAB == 0:
        (<PackedRows>sweep.packed).postings.multiply(
            sweep.ops, sweep.kernel.term, first // SLAB, space.rare, space.rare_count, space.partials)
    if sweep.kernel.form == SIMD_INDEXED:
        space.strip.partial = real_at(sweep.ops, space.partials, first % SLAB * sweep.ops.strip_lanes)
    return True


cdef void leave_strip(const Sweep* _sweep, Workspace* _space, Py_ssize_t _index) noexcept nogil:
    """It was only to be packed."""


cdef void store_strip(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    store_values(sweep, space, real_at(sweep.ops, sweep.out, index * sweep.ops.strip_lanes), sweep.stride)


cdef void store_values(const Sweep* sweep, Workspace* space, void* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t part, first, rows = (<PackedRows>sweep.packed).count
    cdef Py_ssize_t step = <Py_ssize_t>SIMD_RUN if sweep.is_long else <Py_ssize_t>SLAB
    for part in range(pieces(rows, step)):
        first = part * step
        if not prime(sweep, space, first):
            return
        sweep.ops.tile(sweep.kernel, &(<PackedRows>sweep.packed).rows, first, min(step, rows - first),
                       &space.strip, real_at(sweep.ops, out, first * stride), stride)


cdef void sum_strip(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t run, first, rows = (<PackedRows>sweep.packed).count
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
    """The source rows are the first targets. Those that come later than the strip's own are left to their strips."""
    cdef const simd_ops* ops = sweep.ops
    cdef Py_ssize_t run, first, count, r, rows = (<PackedRows>sweep.packed).count, lanes = ops.strip_lanes
    cdef Py_ssize_t own = index * lanes, needed = min(rows, own + lanes)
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
    cdef Py_ssize_t band, run, lane, column, lanes = sweep.ops.strip_lanes
    cdef Py_ssize_t runs = pieces((<PackedRows>sweep.packed).count, SIMD_RUN)
    cdef double* out = <double*>sweep.out + index * lanes * sweep.columns
    for band in range(pieces(sweep.columns, BAND)):
        memset(space.sums, 0, band_width(sweep, band) * lanes * sizeof(double))
        for run in range(runs):
            if not prime(sweep, space, run * SIMD_RUN):
                return
            weigh_run(<Expansion>sweep.expansion, sweep.kernel, run * SIMD_RUN, band * runs + run, space)
        for lane in range(space.strip.live):
            for column in range(band_width(sweep, band)):
                out[lane * sweep.columns + band * BAND + column] = space.sums[column * lanes + lane]


cdef inline void weigh_run(Expansion expansion, const simd_kernel* kernel, Py_ssize_t first, Py_ssize_t run,
                           Workspace* space) noexcept nogil:
    """A run's kernel values are computed once, and serve every column that weights them."""
    cdef const simd_ops* ops = expansion.packed.ops
    cdef Py_ssize_t segment = expansion.run_starts[run], stop = expansion.run_starts[run + 1]
    cdef Py_ssize_t start = expansion.segment_starts[segment]
    cdef Py_ssize_t count = min(<Py_ssize_t>SIMD_RUN, expansion.packed.count - first)
    if segment + 1 == stop and expansion.segment_starts[stop] - start == count:  # one column has them all
        ops.tile_sum(kernel, &expansion.packed.rows, first, count, &space.strip,
                     real_at(ops, expansion.weights.data, start),
                     space.sums + expansion.segment_columns[segment] * ops.strip_lanes)
        return
    if segment < stop:
        ops.tile(kernel, &expansion.packed.rows, first, count, &space.strip, space.values, ops.strip_lanes)
    for segment in range(expansion.run_starts[run], stop):
        start = expansion.segment_starts[segment]
        ops.stored_sum(space.values, &expansion.offsets[start], expansion.segment_starts[segment + 1] - start,
                       space.strip.live, real_at(ops, expansion.weights.data, start),
                       space.sums + expansion.segment_columns[segment] * ops.strip_lanes)
