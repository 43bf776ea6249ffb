"""Kernel rows kept for reuse, where computing a value costs much more than reading it.

Takes Source and Span from source.pxi, and Picking and pick_rows from picking.pxi. cache.pxd has the fields.
"""

cdef double READ_NANOSECONDS = 0.25  # for one cached value
cdef double FAR_READ_NANOSECONDS = 1  # from main memory, which the cores share: a cheaper value is computed afresh
cdef double LINE_NANOSECONDS = 10  # for a cache line from there that the hardware could not foresee
cdef double THRIFTY_BYTES = 2.0 ** 30  # more fresh memory than this is touched only for rows that will be read often
cdef double NEARLY_ALL = 0.75  # of the cached columns: the rest of such a block's rows is worth computing too
cdef enum:
    FEWEST_SLOTS = 1024  # a smaller cache would seldom hold a row until its next use


@cython.final
cdef class RowCache(Source):
    """A cache of kernel rows. It gives the very bits of its inner source, so its size never changes a model.

    The cache covers one set of rows: the first repeated targets of which enough kernel rows fit
    the limit. The subsets that the solver nests inside that set are served too. A kernel row is
    computed, and its memory touched, when it is first given a weight. A full cache drops its oldest.
    """

    def __init__(self, Source inner, double limit):
        self.limit = limit
        self.values = Buffer()
        self.columns = Buffer()
        self.missing = Buffer()
        self.offsets = Buffer()
        self.weights = Buffer()
        self.sums = Buffer()
        self.spare = Buffer()
        self.point_at(inner)

    def point_at(self, Source inner):
        """Serve another source, in the same memory."""
        self.column_of, self.slot_of = np.full((2, inner.error_coefficients.shape[0]), -1, np.intp)
        self.inner = inner
        self.held = NULL
        self.width = 0
        self.take_after(inner)

    cdef Py_ssize_t evaluations(self) noexcept nogil:
        return self.inner.evaluations()

    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil:
        """Pick the values of the rows that are held, and compute the others'."""
        cdef const simd_ops* ops = self.ops(precise)
        if ops != self.held or not self.repays_picking(targets.count) or not self.covers(targets):
            return self.inner.block(precise, rows, targets, out, stride)
        if targets.count > NEARLY_ALL * self.width:
            self.expect(precise, rows, Span(targets.at, targets.count, True))
        self.missing.reserve(rows.count * sizeof(Py_ssize_t))
        cdef Span missing = self.find_missing(rows)
        cdef char* fresh = <char*>self.spare.reserve(missing.count * stride * ops.itemsize)
        cdef Py_ssize_t* columns = <Py_ssize_t*>self.offsets.reserve(targets.count * sizeof(Py_ssize_t))
        cdef char** lines = <char**>self.sums.reserve(rows.count * sizeof(char*))
        cdef Picking job = Picking(ops, lines, columns, targets.count, stride, out, stride)
        cdef Py_ssize_t r, t, slot
        self.inner.block(precise, missing, targets, fresh, stride)
        for t in range(targets.count):
            columns[t] = self.column_of[targets.at[t]]
        for r in range(rows.count):
            slot = self.slot_of[rows.at[r]]
            if slot >= 0:
                lines[r] = real_at(ops, self.values.data, slot * self.stride)
            else:
                lines[r] = NULL
                memcpy(real_at(ops, out, r * stride), fresh, stride * ops.itemsize)
                fresh += stride * ops.itemsize
        return pick_rows(&job, rows.count, self.team)

    cdef bint repays_picking(self, Py_ssize_t columns) noexcept nogil:
        """Are so many values of a kernel row sooner read than computed? Few of them each need a cache line."""
        cdef double lines = min(<double>columns, self.width * self.held.itemsize / 64.0)
        cdef bint is_in_integers = self.is_rounded and self.held.itemsize == 4
        cdef double computing = columns * self.nanoseconds * (0.5 if is_in_integers else 1)
        return self.is_costly() and lines * LINE_NANOSECONDS < computing

    cdef int hold(self, bint precise, Span targets) except -1 nogil:
        """Cover a few targets whatever the limit is, so that none of their rows is ever dropped."""
        cdef const simd_ops* ops = self.ops(precise)
        cdef bint has_every_slot = self.capacity == targets.count and not self.has_wrapped
        if not (has_every_slot and self.has_columns(ops, targets)):
            self.cover(ops, targets, INFINITY)
        return 0

    cdef bint has_columns(self, const simd_ops* ops, Span targets) noexcept nogil:
        """Does it cover just these targets, in this order and precision?"""
        if ops != self.held or self.width != targets.count:
            return False
        return memcmp(self.covered, targets.at, targets.count * sizeof(Py_ssize_t)) == 0

    cdef bint holds(self, Py_ssize_t row) noexcept nogil:
        return self.slot_of[row] >= 0

    cdef void* kernel_row(self, Py_ssize_t row) except NULL nogil:
        """A row's values for the targets that are held. If it is new, the source must be aimed at them."""
        if self.slot_of[row] < 0:
            self.inner.row(row, real_at(self.held, self.values.data, self.filled * self.stride))
            self.slot_of[row] = self.filled
            self.filled += 1
        return real_at(self.held, self.values.data, self.slot_of[row] * self.stride)

    cdef int aim(self, bint precise, Span targets) except -1 nogil:
        return self.inner.aim(precise, targets)

    cdef int row(self, Py_ssize_t row, void* out) except -1 nogil:
        return self.inner.row(row, out)

    cdef double diagonal(self, Py_ssize_t row) noexcept nogil:
        return self.inner.diagonal(row)

    cdef int expect(self, bint precise, Span rows, Span targets) except -1 nogil:
        """Compute these kernel rows in one go, if that pays. Returns whether they are now held.

        Each fill reads all the targets, which for long rows takes longer than the products.
        """
        if self.is_collapsed:
            return False
        if not (self.serves(self.ops(precise), targets) and rows.count <= self.usable and self.covers(rows)):
            return False
        self.missing.reserve(rows.count * sizeof(Py_ssize_t))
        if not targets.repeated and self.find_missing(rows).count * self.width > rows.count * targets.count:
            return False
        self.fill(precise, rows)
        return True

    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil:
        cdef const simd_ops* ops = self.ops(precise)
        if not self.expect(precise, rows, targets):
            return self.inner.apply(precise, rows, weights, targets, out)
        cdef ptrdiff_t* offsets = <ptrdiff_t*>self.offsets.reserve(rows.count * sizeof(ptrdiff_t))
        cdef void* converted = self.weights.reserve(rows.count * ops.itemsize)
        cdef double* sums = <double*>self.sums.reserve(self.stride * sizeof(double))
        cdef Py_ssize_t per_item = SIMD_STREAMED * ops.strip_lanes
        cdef Py_ssize_t k
        for k in range(rows.count):
            offsets[k] = self.slot_of[rows.at[k]] * self.stride
            set_real(ops, converted, k, weights[k])
        self.terms = rows.count
        memset(sums, 0, self.stride * sizeof(double))
        self.team.run(sum_strips, <void*>self, pieces(self.width, per_item), rows.count * per_item * READ_NANOSECONDS)
        for k in range(targets.count):
            out[k] = sums[self.column_of[targets.at[k]]]
        return 0

    cdef int apply_within(self, Span rows, const double* weights, double* out) except -1 nogil:
        return self.inner.apply_within(rows, weights, out)

    cdef int bound_rounding(self, Span rows, const double* weights, Span targets, const double* reaches,
                            double* errors) except -1 nogil:
        return self.inner.bound_rounding(rows, weights, targets, reaches, errors)

    cdef bint serves(self, const simd_ops* ops, Span targets) except -1 nogil:
        """Should the cache serve these targets? It starts to cover them, if that is needed and pays."""
        cdef bint is_costly = self.is_costly()
        cdef bint repays_reading = is_costly or 2 * targets.count > self.width  # a kernel row is read whole
        if ops == self.held and repays_reading and self.covers(targets):
            return True
        if self.is_pinned and self.held != NULL and self.covers(targets):
            return False
        cdef double room = self.limit if self.is_lavish else min(self.limit, THRIFTY_BYTES)
        cdef bint fits = <double>targets.count * targets.count * ops.itemsize <= room
        cdef bint is_slower_than_reading = self.nanoseconds >= FAR_READ_NANOSECONDS
        cdef bint repays_keeping = is_costly or (self.is_eager and fits and is_slower_than_reading)
        if not (targets.repeated and repays_keeping):
            return False
        return self.cover(ops, targets, self.limit)

    cdef bint covers(self, Span rows) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(rows.count):
            if self.column_of[rows.at[k]] < 0:
                return False
        return True

    cdef int cover(self, const simd_ops* ops, Span rows, double limit) except -1 nogil:
        """Forget everything and cover these rows, if they fit."""
        cdef Py_ssize_t stride = round_up(rows.count, ops.strip_lanes)
        cdef Py_ssize_t k
        cdef Py_ssize_t capacity = <Py_ssize_t>min(<double>rows.count, limit / (stride * ops.itemsize))
        if capacity < min(rows.count, <Py_ssize_t>FEWEST_SLOTS):
            return False
        for k in range(self.width):
            self.column_of[self.covered[k]] = self.slot_of[self.covered[k]] = -1
        self.held = NULL  # until there is known to be memory
        self.width = 0
        self.covered = <Py_ssize_t*>self.columns.reserve(rows.count * sizeof(Py_ssize_t))
        self.values.reserve(capacity * stride * ops.itemsize)
        self.held = ops
        self.width = rows.count
        self.stride = stride
        self.filled = 0
        self.capacity = capacity
        self.usable = min(capacity, max(<Py_ssize_t>(THRIFTY_BYTES / (stride * ops.itemsize)), 2 * FEWEST_SLOTS))
        self.has_wrapped = False
        for k in range(rows.count):
            self.covered[k] = rows.at[k]
            self.column_of[rows.at[k]] = k
        return True

    cdef Span find_missing(self, Span rows) noexcept nogil:
        """Those of the rows that have no slot. They go to `missing`, which must have room for all."""
        cdef Py_ssize_t* missing = <Py_ssize_t*>self.missing.data
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t k
        for k in range(rows.count):
            missing[count] = rows.at[k]
            count += self.slot_of[rows.at[k]] < 0
        return Span(missing, count, False)

    cdef int fill(self, bint precise, Span rows) except -1 nogil:
        """Compute the kernel rows that these distinct rows lack."""
        self.missing.reserve(rows.count * sizeof(Py_ssize_t))
        cdef Span missing = self.find_missing(rows)
        cdef Py_ssize_t k
        if self.is_lavish:
            self.usable = self.capacity
        if missing.count and (self.has_wrapped or self.filled + missing.count > self.usable):
            self.make_room(rows.count)
            missing = self.find_missing(rows)
        self.inner.block(precise, missing, Span(self.covered, self.width, True),
                         real_at(self.held, self.values.data, self.filled * self.stride), self.stride)
        for k in range(missing.count):
            self.slot_of[missing.at[k]] = self.filled + k
        self.filled += missing.count
        return 0

    cdef void make_room(self, Py_ssize_t count) noexcept nogil:
        """Empty the next few slots, which form a ring."""
        cdef Py_ssize_t row
        if self.filled + count > self.usable:
            self.filled = 0
            self.has_wrapped = True
        for row in self.covered[:self.width]:
            if self.filled <= self.slot_of[row] < self.filled + count:
                self.slot_of[row] = -1


cdef void sum_strips(void* context, Py_ssize_t item, Py_ssize_t _member) noexcept nogil:
    """Add up a few strips of the weighted kernel rows, run by run as the tile does."""
    cdef const simd_ops* ops = (<RowCache>context).held
    cdef Py_ssize_t lanes = ops.strip_lanes
    cdef Py_ssize_t width = (<RowCache>context).width
    cdef Py_ssize_t terms = (<RowCache>context).terms
    cdef const void* values = (<RowCache>context).values.data
    cdef const void* weights = (<RowCache>context).weights.data
    cdef const ptrdiff_t* offsets = <ptrdiff_t*>(<RowCache>context).offsets.data
    cdef double* sums = <double*>(<RowCache>context).sums.data
    cdef Py_ssize_t start = item * SIMD_STREAMED * lanes
    cdef Py_ssize_t stop = min(start + SIMD_STREAMED * lanes, width)
    cdef Py_ssize_t strips = (stop - start) // lanes
    cdef Py_ssize_t rest = start + strips * lanes  # where a last, partial strip begins
    cdef Py_ssize_t run, first, count
    for run in range(pieces(terms, SIMD_RUN)):
        first = run * SIMD_RUN
        count = min(<Py_ssize_t>SIMD_RUN, terms - first)
        ops.streamed_sum(real_at(ops, values, start), offsets + first, count, strips, real_at(ops, weights, first),
                         sums + start)
        if rest < stop:
            ops.stored_sum(real_at(ops, values, rest), offsets + first, count, stop - rest,
                           real_at(ops, weights, first), sums + rest)
