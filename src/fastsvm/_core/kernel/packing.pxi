"""Rows laid out for the tile: sources one after another, targets transposed into strips."""

cdef enum:
    ROW_BYTES = 16  # of scratch for each value of a row: a float64, a float32 and a column


@cython.final
cdef class PackedRows:
    """Source rows in one precision."""

    cdef const simd_ops* ops
    cdef simd_rows rows  # points into `memory`
    cdef Py_ssize_t count
    cdef Buffer memory
    cdef Postings postings  # the rare features, in the indexed form
    cdef PackedRows base  # holds the values of a view

    def __cinit__(self):
        self.memory, self.postings = Buffer(), Postings()

    def some(self, const Py_ssize_t[::1] places):
        """A view of these rows, which must not be in the indexed form."""
        cdef PackedRows view = PackedRows()
        cdef Py_ssize_t k, count = places.shape[0]
        view.ops, view.rows, view.count, view.base = self.ops, self.rows, count, self
        view.rows.starts = <ptrdiff_t*>view.memory.reserve(count * (2 * sizeof(ptrdiff_t) + self.ops.itemsize))
        view.rows.stops, view.rows.halves = view.rows.starts + count, view.rows.starts + 2 * count
        for k in range(count):
            view.rows.starts[k], view.rows.stops[k] = self.rows.starts[places[k]], self.rows.stops[places[k]]
            set_real(self.ops, view.rows.halves, k, get_real(self.ops, self.rows.halves, places[k]))
        return view


cdef struct Packing:
    void* owner
    const simd_ops* ops
    const Py_ssize_t* rows
    simd_rows out
    char* scratch
    Py_ssize_t scratch_bytes  # for each thread


@cython.final
cdef class Rows:
    """A matrix in the form that a formula wants. Threads may share it."""

    cdef Formula formula
    cdef Matrix matrix
    cdef PackedRows kept  # a copy, or None
    cdef float[:, :, ::1] words  # (2, rows, a strip's depth): the grid form's copy, as sources and as targets
    cdef bint is_sparse, has_words
    cdef double mean_length  # values in a packed row
    cdef Py_ssize_t room  # values that the longest row needs
    cdef Py_ssize_t most_rare  # postings that one strip can have

    def __init__(self, Formula formula, Matrix matrix):
        self.formula, self.matrix = formula, matrix
        self.is_sparse = formula.kernel.form == SIMD_SPARSE or formula.kernel.form == SIMD_INDEXED
        self.mean_length = <double>matrix.total_nonzeros / matrix.rows if self.is_sparse else matrix.features
        self.room = round_up(matrix.longest if self.is_sparse else matrix.features, 16)
        if formula.kernel.form == SIMD_BITS:  # a word takes a few products' time, and needs no scratch
            self.mean_length, self.room = formula.strip_features * (1 if formula.kernel.counts_bits else 6), 0
        if formula.kernel.form == SIMD_INDEXED:
            # A working set may hold one row many times over.
            self.most_rare = formula.isa.float32.strip_lanes * matrix.most_nonzeros

    def keep(self, Team team, bint precise=False):
        """Hold a copy, which is much quicker to pack from than the caller's array."""
        if precise or not self.has_words:
            self.kept = self.pack_all(self.formula.isa.float64 if precise else self.formula.isa.float32, team, True)

    def packed(self, bint precise, Team team):
        """All of them, as the tile's sources."""
        return self.pack_all(self.formula.isa.float64 if precise else self.formula.isa.float32, team, False)

    cdef PackedRows pack_all(self, const simd_ops* ops, Team team, bint is_whole):
        cdef const Py_ssize_t[::1] everything = np.arange(self.matrix.rows)
        cdef Span rows = Span(&everything[0], self.matrix.rows, False)
        cdef PackedRows packed = PackedRows()
        with nogil:
            if is_whole:
                self.copy(ops, rows, packed, team)
            else:
                self.pack(ops, rows, packed, team)
        return packed

    cdef int pack(self, const simd_ops* ops, Span rows, PackedRows into, Team team) except -1 nogil:
        """Make some rows ready to be the tile's sources."""
        self.copy(ops, rows, into, team)
        if self.formula.kernel.form == SIMD_INDEXED:
            into.postings.take(ops, &into.rows, into.count, &self.formula.place_of[0])
        return 0

    cdef int copy(self, const simd_ops* ops, Span rows, PackedRows into, Team team) except -1 nogil:
        cdef Packing job = Packing(<void*>self, ops, rows.at, into.rows, NULL, ROW_BYTES * self.room)
        cdef Py_ssize_t r, total = 0, scratch = team.size * job.scratch_bytes
        cdef bint rounds = self.formula.rounds(ops)
        cdef Py_ssize_t words = self.formula.strip_depth(ops) if rounds or self.formula.kernel.form == SIMD_BITS else 0
        for r in range(rows.count):
            total += words or self.length(rows.at[r])
        job.scratch = <char*>into.memory.reserve(
            scratch + 8 * (rows.count + 1) + ops.itemsize * (rows.count + total) + 4 * self.is_sparse * total)
        job.out.starts = <ptrdiff_t*>(job.scratch + scratch)
        job.out.halves = job.out.starts + rows.count + 1
        job.out.values = real_at(ops, job.out.halves, rows.count)
        job.out.columns = <int32_t*>real_at(ops, job.out.values, total)
        job.out.starts[0], job.out.stops = 0, job.out.starts + 1
        for r in range(rows.count):
            job.out.starts[r + 1] = job.out.starts[r] + (words or self.length(rows.at[r]))
        into.ops, into.rows, into.count = ops, job.out, rows.count
        return team.run(pack_words if rounds else pack_row, &job, rows.count, 10 + self.mean_length)

    cdef Py_ssize_t strip_bytes(self, const simd_ops* ops) noexcept nogil:
        return (1 + self.formula.strip_depth(ops)) * ops.strip_lanes * ops.itemsize

    cdef bint has_small_strips(self) noexcept nogil:
        """Would all the rows' strips take no more than a few times the rows' own memory?"""
        if self.formula.kernel.form == SIMD_DISTANCE:  # which may be of sparse rows
            return self.formula.strip_features <= 8 * self.matrix.longest + 1024
        return self.formula.kernel.form != SIMD_INDEXED or self.formula.strip_features <= 4 * self.mean_length + 64

    cdef Py_ssize_t scratch_bytes(self) noexcept nogil:
        cdef Py_ssize_t rows_at_once = 1 if self.is_sparse else self.formula.isa.float32.vector_lanes
        return rows_at_once * ROW_BYTES * self.room + 2 * self.most_rare * sizeof(Posting)

    cdef Py_ssize_t pack_strip(self, const simd_ops* ops, const Py_ssize_t* rows, const simd_strip* strip,
                               char* scratch, Posting* rare) noexcept nogil:
        """An indexed strip's rare entries go to `rare`. Returns their count."""
        cdef Py_ssize_t lane
        for lane in range(ops.strip_lanes):
            set_real(ops, strip.halves, lane, self.half(rows[lane]) if lane < strip.live else 0)
        if self.is_sparse:
            return self.scatter_rows(ops, rows, strip, scratch, rare)
        self.transpose_rows(ops, rows, strip, scratch)
        return 0

    cdef Py_ssize_t length(self, Py_ssize_t row) noexcept nogil:
        return self.matrix.nonzeros[row] if self.is_sparse else self.matrix.features

    cdef double half(self, Py_ssize_t row) noexcept nogil:
        cdef double per_norm = self.formula.half_per_norm
        if self.formula.kernel.epilogue == SIMD_NORMALISED:
            return 1 / sqrt(self.matrix.norms[row]) if self.matrix.norms[row] > 0 else 0
        return per_norm * self.matrix.norms[row] if per_norm else self.formula.half_constant

    cdef RowView fetch(self, const simd_ops* ops, Py_ssize_t row, char* scratch) noexcept nogil:
        cdef Py_ssize_t k, found, length = self.length(row)
        cdef int32_t* columns = NULL
        if self.formula.kernel.form == SIMD_BITS:
            return RowView(<char*>&(<BitMatrix>self.matrix).words[row, 0], NULL, self.formula.strip_depth(ops))
        if self.kept is not None and self.kept.ops == ops:
            k = self.kept.rows.starts[row]
            if self.is_sparse:
                columns = self.kept.rows.columns + k
            return RowView(real_at(ops, self.kept.rows.values, k), columns, length)
        cdef double* doubles = <double*>scratch
        cdef float* singles = <float*>(doubles + self.room)
        if self.is_sparse:
            columns = <int32_t*>(singles + self.room)
            found = self.matrix.read_sparse(row, doubles, columns)
            for k in range(found, length):  # only if another thread has written to the caller's array
                doubles[k], columns[k] = 0, 0
        else:
            self.matrix.read(row, doubles)
        if ops.itemsize == 8:
            return RowView(<char*>doubles, columns, length)
        for k in range(length):
            singles[k] = <float>doubles[k]
        return RowView(<char*>singles, columns, length)

    cdef const void* fetch_words(self, Py_ssize_t row, bint is_target, char* scratch) noexcept nogil:
        if self.has_words:
            return &self.words[is_target, row, 0]
        # `fetch` leaves its result past the start of the scratch.
        self.formula.round(self.fetch(self.formula.isa.float32, row, scratch), is_target, scratch)
        return scratch

    cdef void transpose_rows(self, const simd_ops* ops, const Py_ssize_t* rows, const simd_strip* strip,
                             char* scratch) noexcept nogil:
        """Spare lanes repeat other rows."""
        cdef bint splits = self.formula.kernel.form == SIMD_SPLIT and ops.split_strip != NULL
        cdef bint rounds = self.formula.rounds(ops)
        cdef Py_ssize_t depth = self.formula.strip_depth(ops), group, lane, k
        cdef Py_ssize_t features = self.matrix.features if splits else depth
        cdef Py_ssize_t width = ops.vector_lanes if splits else ops.panel_lanes
        cdef const void* x[SIMD_MOST_LANES]
        x[0] = NULL
        for group in range((ops.panel_lanes if strip.live <= ops.panel_lanes else ops.strip_lanes) // ops.vector_lanes):
            lane = group * ops.vector_lanes
            for k in range(ops.vector_lanes):
                if lane + k < strip.live and rounds:
                    x[k] = self.fetch_words(rows[lane + k], True, scratch + k * ROW_BYTES * self.room)
                elif lane + k < strip.live:
                    x[k] = self.fetch(ops, rows[lane + k], scratch + k * ROW_BYTES * self.room).values
                elif k > 0:
                    x[k] = x[k - 1]
            ops.transpose(x, features, real_at(ops, strip.values, lane // width * width * depth + lane % width), width)
        if splits:
            ops.split_strip(strip, features)

    cdef Py_ssize_t scatter_rows(self, const simd_ops* ops, const Py_ssize_t* rows, const simd_strip* strip,
                                 char* scratch, Posting* rare) noexcept nogil:
        cdef const int32_t* place_of = &self.formula.place_of[0] if self.formula.kernel.form == SIMD_INDEXED else NULL
        cdef Py_ssize_t lane, k, place, count = 0, lanes = ops.strip_lanes
        cdef Posting* found = self.rare_entries(scratch) + self.most_rare
        cdef RowView row
        memset(strip.values, 0, self.formula.strip_features * lanes * ops.itemsize)
        for lane in range(strip.live):
            row = self.fetch(ops, rows[lane], scratch)
            for k in range(row.length):
                place = place_of[row.columns[k]] - 1 if place_of else row.columns[k]
                if place >= 0:
                    set_real(ops, strip.values, place * lanes + lane, get_real(ops, row.values, k))
                else:
                    found[count] = Posting(row.columns[k], lane, get_real(ops, row.values, k))
                    count += 1
        if count:
            sort_by_hash(found, count, rare)
        return count

    cdef Posting* rare_entries(self, char* scratch) noexcept nogil:
        return <Posting*>(scratch + ROW_BYTES * self.room)


cdef void pack_row(void* context, Py_ssize_t r, Py_ssize_t member) noexcept nogil:
    cdef Packing* job = <Packing*>context
    cdef RowView row = (<Rows>job.owner).fetch(job.ops, job.rows[r], job.scratch + member * job.scratch_bytes)
    set_real(job.ops, job.out.halves, r, (<Rows>job.owner).half(job.rows[r]))
    memcpy(real_at(job.ops, job.out.values, job.out.starts[r]), row.values, row.length * job.ops.itemsize)
    if (<Rows>job.owner).is_sparse:
        memcpy(job.out.columns + job.out.starts[r], row.columns, row.length * sizeof(int32_t))


cdef void pack_words(void* context, Py_ssize_t r, Py_ssize_t member) noexcept nogil:
    cdef Packing* job = <Packing*>context
    cdef const void* words = (<Rows>job.owner).fetch_words(job.rows[r], False, job.scratch + member * job.scratch_bytes)
    set_real(job.ops, job.out.halves, r, (<Rows>job.owner).half(job.rows[r]))
    memcpy(<float*>job.out.values + job.out.starts[r], words, (job.out.stops[r] - job.out.starts[r]) * sizeof(float))
