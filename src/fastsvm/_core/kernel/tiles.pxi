"""Kernel rows from the register tile: a block of values, or weighted sums of them.

Takes Source and Span from source.pxi, Rows and PackedRows from packing.pxi, FormTraits from forms.pxi, Posting and SLAB
from postings.pxi, Expansion, BAND and convert from expansion.pxi,
RoundingBound from rounding.pxi, and all of sweeps.pxi.
"""

cdef enum:
    BATCH_VALUES = 1 << 20  # source rows are packed about this many numbers at a time
    MIRRORED_ROWS = 32 * SIMD_RUN  # at a time. Each strip keeps a sum for each of them.
    QUICK_FEATURES = 128  # with more, a small problem's strips fall out of the second-level cache


@cython.final
cdef class TileSource(Source):
    """The kernel between the rows of `sources` and those of `targets`. For one thread to call."""

    cdef Rows sources, targets
    cdef const FormTraits* form
    cdef simd_kernel kernel
    cdef PackedRows packed  # the batch of source rows at hand
    cdef Buffer weights  # that batch's, in its precision
    cdef Buffer workspace, mirror  # as in Sweep
    cdef Buffer kept_strips, kept_rare, rare_places  # the strips of repeated targets, as in Sweep
    cdef Buffer kept_rows  # which targets those are
    cdef Buffer aimed_strips  # the targets of `row`, and then room for one source row
    cdef bint has_aimed_strips
    cdef RoundingBound rounding  # if it `is_rounded`
    cdef const simd_ops* kept_ops  # the kept strips' precision, or NULL if there are none
    cdef Py_ssize_t kept_count  # targets in the kept strips
    cdef Py_ssize_t computed  # kernel values so far

    def __init__(self, Rows sources, Rows targets, const double[::1] error_coefficients, Team team):
        self.sources = sources
        self.targets = targets
        self.kernel = sources.formula.kernel
        self.isa = sources.formula.isa
        self.error_coefficients = error_coefficients
        self.team = team
        self.form = sources.form
        self.packed = PackedRows()
        self.is_local = self.kernel.epilogue == SIMD_EXP2 and not self.form.has_index  # two sweeps cost double
        self.is_indexed = self.form.has_index
        self.is_rounded = self.form.tile == SIMD_GRID
        self.rounding = RoundingBound.__new__(RoundingBound) if self.is_rounded else None
        self.weights = Buffer()
        self.workspace = Buffer()
        self.kept_strips = Buffer()
        self.kept_rows = Buffer()
        self.kept_rare = Buffer()
        self.rare_places = Buffer()
        self.mirror = Buffer()
        self.aimed_strips = Buffer()
        cdef double per_term = self.form.product_cost * term_cost(self.kernel.term)
        self.nanoseconds = (20 + per_term * sources.sizes.mean_length) / 5 / self.isa.float32.vector_lanes
        self.has_quick_rows = not self.form.has_index and sources.formula.strip_features <= QUICK_FEATURES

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
        sweep.per_strip = store_strip
        sweep.stride = stride
        while first < rows.count:
            self.pack_batch(sweep.ops, rows, first)
            sweep.out = real_at(sweep.ops, out, first * stride)
            self.run(&sweep)
            first += self.packed.count
        return 0

    cdef int aim(self, bint precise, Span targets) except -1 nogil:
        """Pack the targets once, if their strips will stay in the cache."""
        cdef Sweep sweep = self.plan(self.packed, self.ops(precise), targets, NULL)
        cdef Py_ssize_t strips = pieces(targets.count, sweep.ops.strip_lanes)
        Source.aim(self, precise, targets)
        self.has_aimed_strips = self.has_quick_rows
        if not self.has_aimed_strips:
            return 0
        sweep.per_strip = leave_strip
        sweep.nanoseconds = self.targets.strip_bytes(sweep.ops) / 8.0
        sweep.kept = <char*>self.aimed_strips.reserve(
            strips * self.targets.strip_bytes(sweep.ops) + self.sources.scratch_bytes())
        self.packed.count = 0
        sweep.targets.repeated = False
        return self.run(&sweep)

    cdef int row(self, Py_ssize_t row, void* out) except -1 nogil:
        if not self.has_aimed_strips:
            return Source.row(self, row, out)
        cdef const simd_ops* ops = self.ops(self.is_aimed_precisely)
        cdef Py_ssize_t lanes = ops.strip_lanes
        cdef Py_ssize_t strips = pieces(self.aimed.count, lanes)
        cdef Py_ssize_t k
        cdef Py_ssize_t strip_bytes = self.targets.strip_bytes(ops)
        cdef char* scratch = <char*>self.aimed_strips.data + strips * strip_bytes
        cdef RowView view = self.form.read_row(self.sources, ops, row, False, scratch)
        cdef ptrdiff_t start = 0
        cdef ptrdiff_t stop = view.length
        cdef double half = 0
        cdef simd_rows rows = simd_rows(<void*>view.values, &half, <int32_t*>view.columns, &start, &stop)
        cdef simd_strip strip = simd_strip(NULL, NULL, NULL, 0)
        set_real(ops, &half, 0, self.sources.half(row))
        for k in range(strips):
            strip.halves = <char*>self.aimed_strips.data + k * strip_bytes
            strip.values = real_at(ops, strip.halves, lanes)
            strip.live = min(lanes, self.aimed.count - k * lanes)
            ops.tile(&self.kernel, &rows, 0, 1, &strip, real_at(ops, out, k * lanes), 0)
        self.computed += self.aimed.count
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
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t lanes = sweep.ops.strip_lanes
        cdef Py_ssize_t count, strip, r
        cdef Py_ssize_t most = round_up(min(<Py_ssize_t>MIRRORED_ROWS, self.batch_rows()), lanes)
        sweep.per_strip = mirror_strip
        sweep.mirror = <double*>self.mirror.reserve(pieces(rows.count, lanes) * most * sizeof(double))
        memset(out, 0, rows.count * sizeof(double))
        while first < rows.count:
            count = min(most, rows.count - first)
            self.sources.pack(sweep.ops, Span(rows.at + first, count, False), self.packed, self.team)
            sweep.targets = Span(rows.at + first, rows.count - first, False)
            sweep.weights = weights + first
            sweep.out = out + first
            self.run(&sweep)
            for strip in range(pieces(sweep.targets.count, lanes)):
                for r in range(min(count, strip * lanes)):
                    out[first + r] += sweep.mirror[strip * count + r]
            self.computed -= count * max(count - lanes, 0) // 2
            first += count
        return 0

    cdef int bound_rounding(self, Span rows, const double* weights, Span targets, const double* reaches,
                            double* errors) except -1 nogil:
        self.rounding.take_terms(self.sources, rows, weights, self.team)
        return self.rounding.find_errors(self, targets, reaches, errors)

    def expand(self, Expansion expansion, const Py_ssize_t[::1] targets):
        """`apply` with several columns of weights: an array of (targets, columns)."""
        sums = np.zeros((targets.shape[0], expansion.columns))
        cdef double[:, ::1] out = sums
        cdef Span span = Span(&targets[0], targets.shape[0], False)
        cdef Sweep sweep = self.plan(expansion.packed, expansion.packed.ops, span, &out[0, 0])
        sweep.expansion = <void*>expansion
        sweep.columns = expansion.columns
        sweep.per_strip = expand_bands if expansion.columns > BAND else expand_strip
        sweep.nanoseconds = 4 * expansion.offsets.shape[0] + 100 * expansion.columns
        with nogil:
            self.run(&sweep)
        return sums

    cdef Sweep plan(self, PackedRows packed, const simd_ops* ops, Span targets, void* out) noexcept nogil:
        """A sweep that still lacks its `per_strip`."""
        cdef Sweep sweep
        memset(&sweep, 0, sizeof(Sweep))
        sweep.form = self.form
        sweep.kernel = &self.kernel
        sweep.source = <void*>self
        sweep.packed = <void*>packed
        sweep.ops = ops
        sweep.targets = targets
        sweep.out = out
        sweep.columns = 1
        return sweep

    cdef Py_ssize_t batch_rows(self) noexcept nogil:
        """Whole runs, so that batching does not change the order of the sums."""
        return round_up(pieces(BATCH_VALUES, 1 + <Py_ssize_t>self.sources.sizes.mean_length), SIMD_RUN)

    cdef int pack_batch(self, const simd_ops* ops, Span rows, Py_ssize_t first) except -1 nogil:
        cdef Span batch = Span(rows.at + first, min(self.batch_rows(), rows.count - first), False)
        return self.sources.pack(ops, batch, self.packed, self.team)

    cdef int run(self, Sweep* sweep) except -1 nogil:
        """Share the targets' strips among the team."""
        cdef const simd_ops* ops = sweep.ops
        cdef Py_ssize_t rows = (<PackedRows>sweep.packed).count
        cdef Py_ssize_t strips = pieces(sweep.targets.count, ops.strip_lanes)
        cdef bint keeps = sweep.targets.repeated and self.targets.sizes.has_small_strips
        sweep.workspace_bytes = self.workspace_bytes(sweep)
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

    cdef Py_ssize_t workspace_bytes(self, const Sweep* sweep) noexcept nogil:
        """For one thread: a strip, its kernel values, any partial products, a band's sums, and scratch for packing."""
        cdef const simd_ops* ops = sweep.ops
        cdef Py_ssize_t value_bytes = (held_rows(sweep) + self.partial_rows()) * ops.strip_lanes * ops.itemsize
        cdef Py_ssize_t sum_bytes = band_width(sweep, 0) * ops.strip_lanes * sizeof(double)
        return round_up(self.targets.strip_bytes(ops) + value_bytes + sum_bytes + self.targets.scratch_bytes(), 128)

    cdef Py_ssize_t partial_rows(self) noexcept nogil:
        return SLAB if self.form.has_index else 0

    cdef int keep(self, Sweep* sweep, Py_ssize_t strips) except -1 nogil:
        """Have the sweep use the kept strips, and repack them unless they hold its targets."""
        cdef Py_ssize_t size = sweep.targets.count * sizeof(Py_ssize_t)
        sweep.is_packed = (self.kept_ops == sweep.ops and self.kept_count == sweep.targets.count
                           and memcmp(self.kept_rows.data, sweep.targets.at, size) == 0)
        if not sweep.is_packed:
            self.kept_ops = NULL
            self.kept_count = sweep.targets.count
            memcpy(self.kept_rows.reserve(size), sweep.targets.at, size)
        sweep.kept = <char*>self.kept_strips.reserve(strips * self.targets.strip_bytes(sweep.ops))
        if self.form.has_index:
            sweep.rare_places = <Py_ssize_t*>self.rare_places.reserve(2 * strips * sizeof(Py_ssize_t))
            sweep.kept_rare = <Posting*>(self.kept_rare.data if sweep.is_packed else self.place_rare(sweep))
        return 0

    cdef void* place_rare(self, Sweep* sweep) except NULL nogil:
        """Give each kept strip room for all its non-zeros, since any might be rare."""
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t lanes = sweep.ops.strip_lanes
        cdef Py_ssize_t k
        for k in range(sweep.targets.count):
            if k % lanes == 0:
                sweep.rare_places[2 * (k // lanes)] = total
            total += self.targets.length(sweep.targets.at[k])
        return self.kept_rare.reserve(total * sizeof(Posting))

    cdef Workspace open_strip(self, Sweep* sweep, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
        """Lay out a thread's workspace, and pack the strip unless it was kept."""
        cdef const simd_ops* ops = sweep.ops
        cdef Py_ssize_t lanes = ops.strip_lanes
        cdef Py_ssize_t strip_bytes = self.targets.strip_bytes(ops)
        cdef char* own = sweep.workspace + member * sweep.workspace_bytes
        cdef Workspace space
        space.strip.halves = sweep.kept + index * strip_bytes if sweep.kept != NULL else own
        space.strip.values = real_at(ops, space.strip.halves, lanes)
        space.strip.partial = NULL
        space.strip.live = min(lanes, sweep.targets.count - index * lanes)
        space.values = own + strip_bytes
        space.member = member
        space.partials = real_at(ops, space.values, held_rows(sweep) * lanes)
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
    """Turn a float64 strip of dot products into kernel values, in place.

    The indexed tile does that, since it starts from given dot products and an empty row adds nothing to them.
    """
    cdef ptrdiff_t nowhere = 0
    cdef simd_rows empty = simd_rows(NULL, &half, NULL, &nowhere, &nowhere)
    cdef simd_strip strip = simd_strip(NULL, halves, dots, live)
    kernel.form = SIMD_INDEXED
    ops.tile(&kernel, &empty, 0, 1, &strip, dots, 0)


cdef inline double term_cost(simd_term term) noexcept nogil:
    """Relative to a product's."""
    if term == SIMD_PRODUCT:
        return 1
    return 2 if term == SIMD_OVERLAP else 8
