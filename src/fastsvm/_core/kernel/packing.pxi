"""Rows laid out for the tile: sources one after another, targets transposed into strips.

Takes Formula from formula.pxi, FormTraits and RowSizes from forms.pxi, Matrix and prefetch_start from matrix.pxi, Span
from source.pxd, and Posting, Postings and sort_by_hash from postings.pxi.
"""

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
        self.memory = Buffer()
        self.postings = Postings()

    def some(self, const Py_ssize_t[::1] places):
        """A view of these rows, which must not be in the indexed form."""
        cdef PackedRows view = PackedRows()
        cdef Py_ssize_t count = places.shape[0]
        cdef Py_ssize_t k
        view.ops = self.ops
        view.rows = self.rows
        view.count = count
        view.base = self
        view.rows.starts = <ptrdiff_t*>view.memory.reserve(count * (2 * sizeof(ptrdiff_t) + self.ops.itemsize))
        view.rows.stops = view.rows.starts + count
        view.rows.halves = view.rows.stops + count
        for k in range(count):
            view.rows.starts[k] = self.rows.starts[places[k]]
            view.rows.stops[k] = self.rows.stops[places[k]]
            set_real(self.ops, view.rows.halves, k, get_real(self.ops, self.rows.halves, places[k]))
        return view


cdef struct Packing:
    void* owner  # Rows
    const simd_ops* ops
    Span rows
    simd_rows out
    char* scratch
    Py_ssize_t scratch_bytes  # for each thread


@cython.final
cdef class Rows:
    """A matrix in the form that a formula wants. Threads may share it."""

    cdef Formula formula
    cdef const FormTraits* form  # the formula's
    cdef Matrix matrix
    cdef RowSizes sizes
    cdef PackedRows kept  # a copy, or None
    cdef float[:, :, ::1] words  # (2, rows, a strip's depth): the grid form's copy, as sources and as targets
    cdef bint has_words

    def __init__(self, Formula formula not None, Matrix matrix not None):
        self.formula = formula
        self.form = formula.form
        self.matrix = matrix
        self.sizes = self.form.measure(formula, matrix)

    def with_copy(self, Team team, bint precise=False):
        """The same rows, holding a copy that is much quicker to pack from than the caller's array."""
        cdef Rows rows = Rows(self.formula, self.matrix)
        rows.kept = self.pack_all(self.ops(precise), team, True)
        return rows

    def packed(self, bint precise, Team team):
        """All the rows, as the tile's sources."""
        return self.pack_all(self.ops(precise), team, False)

    cdef const simd_ops* ops(self, bint precise) noexcept nogil:
        return self.formula.isa.float64 if precise else self.formula.isa.float32

    cdef PackedRows pack_all(self, const simd_ops* ops, Team team, bint is_whole):
        """`is_whole`: the rare features stay in their rows, and no index is made."""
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
        if self.form.has_index:
            into.postings.take(ops, &into.rows, into.count, &self.formula.place_of[0])
        return 0

    cdef int copy(self, const simd_ops* ops, Span rows, PackedRows into, Team team) except -1 nogil:
        """One buffer holds the threads' scratch, and then the rows' starts, halves, values and any columns."""
        cdef Packing job = Packing(<void*>self, ops, rows, into.rows, NULL, ROW_BYTES * self.sizes.room)
        cdef Py_ssize_t words = self.formula.strip_depth(ops) if self.form.packs_words else 0
        cdef Py_ssize_t values = 0
        cdef Py_ssize_t r
        for r in range(rows.count):
            values += words or self.length(rows.at[r])
        cdef Py_ssize_t scratch_bytes = team.size * job.scratch_bytes
        cdef Py_ssize_t start_bytes = (rows.count + 1) * sizeof(ptrdiff_t)
        cdef Py_ssize_t number_bytes = (rows.count + values) * ops.itemsize
        cdef Py_ssize_t column_bytes = values * sizeof(int32_t) if self.form.skips_zeros else 0
        job.scratch = <char*>into.memory.reserve(scratch_bytes + start_bytes + number_bytes + column_bytes)
        job.out.starts = <ptrdiff_t*>(job.scratch + scratch_bytes)
        job.out.stops = job.out.starts + 1
        job.out.halves = job.out.stops + rows.count
        job.out.values = real_at(ops, job.out.halves, rows.count)
        job.out.columns = <int32_t*>real_at(ops, job.out.values, values)
        job.out.starts[0] = 0
        for r in range(rows.count):
            job.out.starts[r + 1] = job.out.starts[r] + (words or self.length(rows.at[r]))
        into.ops = ops
        into.rows = job.out
        into.count = rows.count
        return team.run(pack_row, &job, rows.count, 10 + self.sizes.mean_length)

    cdef Py_ssize_t strip_bytes(self, const simd_ops* ops) noexcept nogil:
        """Of one strip: each lane's half, and then its values."""
        return (1 + self.formula.strip_depth(ops)) * ops.strip_lanes * ops.itemsize

    cdef Py_ssize_t scratch_bytes(self) noexcept nogil:
        """What `pack_strip` needs."""
        cdef Py_ssize_t rows_at_once = 1 if self.form.skips_zeros else self.formula.isa.float32.vector_lanes
        return rows_at_once * ROW_BYTES * self.sizes.room + 2 * self.sizes.most_rare * sizeof(Posting)

    cdef Py_ssize_t pack_strip(self, const simd_ops* ops, const Py_ssize_t* rows, const simd_strip* strip,
                               char* scratch, Posting* rare) noexcept nogil:
        """Make some rows ready to be the tile's targets. Any rare entries go to `rare`. Returns their count."""
        cdef Py_ssize_t lane
        for lane in range(ops.strip_lanes):
            set_real(ops, strip.halves, lane, self.half(rows[lane]) if lane < strip.live else 0)
        return self.form.fill_strip(self, ops, rows, strip, scratch, rare)

    cdef Py_ssize_t length(self, Py_ssize_t row) noexcept nogil:
        """How many values `fetch` gives."""
        return self.matrix.nonzeros[row] if self.form.skips_zeros else self.matrix.features

    cdef double half(self, Py_ssize_t row) noexcept nogil:
        cdef double per_norm = self.formula.half_per_norm
        if self.formula.kernel.epilogue == SIMD_NORMALISED:
            return 1 / sqrt(self.matrix.norms[row]) if self.matrix.norms[row] > 0 else 0
        return per_norm * self.matrix.norms[row] if per_norm else self.formula.half_constant

    cdef RowView fetch(self, const simd_ops* ops, Py_ssize_t row, char* scratch) noexcept nogil:
        """A row's plain values in this precision: from the copy, or else read into the scratch."""
        cdef Py_ssize_t length = self.length(row)
        cdef Py_ssize_t k, start, found
        cdef int32_t* columns = NULL
        if self.kept is not None and self.kept.ops == ops:
            start = self.kept.rows.starts[row]
            if self.form.skips_zeros:
                columns = self.kept.rows.columns + start
            return RowView(real_at(ops, self.kept.rows.values, start), columns, length)
        cdef double* doubles = <double*>scratch
        cdef float* singles = <float*>(doubles + self.sizes.room)
        if self.form.skips_zeros:
            columns = <int32_t*>(singles + self.sizes.room)
            found = self.matrix.read_sparse(row, doubles, columns)
            for k in range(found, length):  # only if another thread has written to the caller's array
                doubles[k] = 0
                columns[k] = 0
        else:
            self.matrix.read(row, doubles)
        if ops.itemsize == 8:
            return RowView(<char*>doubles, columns, length)
        for k in range(length):
            singles[k] = <float>doubles[k]
        return RowView(<char*>singles, columns, length)

    cdef void expect(self, const simd_ops* ops, Py_ssize_t row, bint is_target) noexcept nogil:
        """A hint that the form will soon read this row."""
        if self.has_words and ops.round_source != NULL:
            prefetch_start(&self.words[is_target, row, 0], self.words.shape[2] * sizeof(float))
        elif self.kept is not None and self.kept.ops == ops:
            prefetch_start(self.fetch(ops, row, NULL).values, self.length(row) * ops.itemsize)
        else:
            self.matrix.expect(row)

    cdef void transpose_rows(self, const simd_ops* ops, const Py_ssize_t* rows, const simd_strip* strip,
                             char* scratch, Py_ssize_t length, Py_ssize_t width) noexcept nogil:
        """Put each row's `length` numbers in its lane, in panels of `width` lanes. Spare lanes repeat other rows."""
        cdef Py_ssize_t depth = self.formula.strip_depth(ops)
        cdef Py_ssize_t lanes = ops.panel_lanes if strip.live <= ops.panel_lanes else ops.strip_lanes
        cdef Py_ssize_t row_bytes = ROW_BYTES * self.sizes.room
        cdef Py_ssize_t vector, lane, k, panel_start
        cdef const void* x[SIMD_MOST_LANES]
        x[0] = NULL
        for vector in range(lanes // ops.vector_lanes):
            lane = vector * ops.vector_lanes
            for k in range(ops.vector_lanes):
                if lane + k + 1 < strip.live:
                    self.expect(ops, rows[lane + k + 1], True)
                if lane + k < strip.live:
                    x[k] = self.form.read_row(self, ops, rows[lane + k], True, scratch + k * row_bytes).values
                elif k > 0:
                    x[k] = x[k - 1]
            panel_start = lane // width * width * depth
            ops.transpose(x, length, real_at(ops, strip.values, panel_start + lane % width), width)

    cdef Py_ssize_t scatter_rows(self, const simd_ops* ops, const Py_ssize_t* rows, const simd_strip* strip,
                                 char* scratch, Posting* rare) noexcept nogil:
        """Put each row's non-zeros in its lane, or in `rare` if the strip has no place for them. Returns that count."""
        cdef const int32_t* place_of = &self.formula.place_of[0] if self.form.has_index else NULL
        cdef Posting* unsorted = self.rare_entries(scratch) + self.sizes.most_rare
        cdef Py_ssize_t lanes = ops.strip_lanes
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t lane, k, place
        cdef RowView row
        memset(strip.values, 0, self.formula.strip_features * lanes * ops.itemsize)
        for lane in range(strip.live):
            row = self.fetch(ops, rows[lane], scratch)
            for k in range(row.length):
                place = place_of[row.columns[k]] - 1 if place_of else row.columns[k]
                if place >= 0:
                    set_real(ops, strip.values, place * lanes + lane, get_real(ops, row.values, k))
                else:
                    unsorted[count] = Posting(row.columns[k], lane, get_real(ops, row.values, k))
                    count += 1
        if count:
            sort_by_hash(unsorted, count, rare)
        return count

    cdef Posting* rare_entries(self, char* scratch) noexcept nogil:
        """Where the scratch has room for one strip's."""
        return <Posting*>(scratch + ROW_BYTES * self.sizes.room)


cdef void pack_row(void* context, Py_ssize_t r, Py_ssize_t member) noexcept nogil:
    cdef Packing* job = <Packing*>context
    cdef const FormTraits* form = (<Rows>job.owner).form
    cdef char* scratch = job.scratch + member * job.scratch_bytes
    if r + 1 < job.rows.count:
        (<Rows>job.owner).expect(job.ops, job.rows.at[r + 1], False)
    cdef RowView row = form.read_row(<Rows>job.owner, job.ops, job.rows.at[r], False, scratch)
    set_real(job.ops, job.out.halves, r, (<Rows>job.owner).half(job.rows.at[r]))
    memcpy(real_at(job.ops, job.out.values, job.out.starts[r]), row.values, row.length * job.ops.itemsize)
    if form.skips_zeros:
        memcpy(job.out.columns + job.out.starts[r], row.columns, row.length * sizeof(int32_t))
