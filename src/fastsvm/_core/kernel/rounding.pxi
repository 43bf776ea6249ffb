"""A tighter bound on what the grid form's rounding does to a sum of RBF values, f(z) = sum over x of w K(x, z).

Write K = c(x) c(z) exp(t), with c = 2^half and t = ln 2 x.z. If a source x loses s and a target z loses l, then t is
off by d = ln 2 (s.z + (x - s).l), and to first order f is off by the sum of w K d. Split K into c(x) c(z) and the rest.

The first part is linear in z and l, and its terms cancel as f's own do. With S the sum of w c(x) s, and A that of
w c(x) (x - s), it is at most

    ln 2 c(z) (|S| |z| + |A| |l|).

The rest is at most the sum of m |exp(t) - 1| |d|, where m = |w| c(x) c(z). With r = exp(t) - 1 - t, we have
|exp(t) - 1| <= sqrt(2 r) + r. So if R is the sum of m r, and D that of m d^2, Cauchy and Schwarz bound it by

    sqrt(2 R D) + R max |d|.

R is the reach (bound.pxd) less two terms that are linear in z. It is small where rows are nearly orthogonal, as
embeddings are. D is small because z cannot lie along every s at once: the sum of m (s.z)^2 is at most c(z) |z|^2 times
the largest eigenvalue of the sum of |w| c(x) s s', and that is at most the total of its diagonal blocks' largest
eigenvalues, which Gershgorin's discs bound. The same goes for l and the x - s.

Takes Rows and ROW_BYTES from packing.pxi, TileSource from tiles.pxi, Span from source.pxd, and
FLUSHED_VALUE from bound.pxd.
"""

cdef double LN_2 = 0.6931471805599453
cdef double MOST_SHIFT = 0.1  # of t. Beyond it, the terms of second order could exceed their allowance.
cdef double LOSS_ROUNDING = 1.01  # |l| is itself measured in float32
cdef double SPARE = 1e-9  # of the sum of m, for float64's own rounding

cdef enum:
    TERM_LOTS = 16  # are summed apart, and then in order, so that the number of threads changes no bit
    MOMENT_ROWS = 8  # terms that join the moments together, since those are too many for the first-level cache
    SUMS_PER_FEATURE = 3 + 2 * SIMD_MOMENTS


cdef struct TermSums:  # over some of the terms
    double mass  # of |w|
    double scaled_mass  # of |w| c(x)
    double most_loss  # the largest |s|^2
    double most_norm  # the largest |x|^2
    double* lost  # (features,): S
    double* kept  # (features,): A
    double* centre  # (features,): the sum of |w| c(x) x
    double* lost_moments  # (features, SIMD_MOMENTS): the diagonal blocks of the sum of |w| c(x) s s'
    double* kept_moments  # the same for x - s


cdef struct TermPass:
    void* rows  # Rows
    Span terms
    const double* weights
    TermSums* lots
    char* scratch


cdef struct TargetPass:
    void* bound  # RoundingBound
    void* rows  # Rows
    Span targets
    const double* reaches
    double* errors
    char* scratch


@cython.final
cdef class RoundingBound:
    """The bound for one sum, whose terms are rows in the grid form. Threads may share it."""

    cdef Buffer memory
    cdef TermSums sums
    cdef double lost_length, kept_length  # |S| and |A|
    cdef double lost_radius, kept_radius  # the roots of the bounds on the two eigenvalues

    def __cinit__(self):
        self.memory = Buffer()

    def __init__(self, Rows sources, const Py_ssize_t[::1] rows, const double[::1] weights, Team team):
        if sources.form.tile != SIMD_GRID:
            raise ValueError("Only rows in integers have a rounding bound.")
        with nogil:
            self.take_terms(sources, span(rows, False), doubles_at(weights), team)

    def errors(self, TileSource tiles, const Py_ssize_t[::1] targets, const double[::1] reaches):
        """The bound at those of the tiles' targets, given each one's reach as the tile computed it."""
        errors = np.empty(targets.shape[0])
        cdef double[::1] out = errors
        with nogil:
            self.find_errors(tiles, span(targets, False), doubles_at(reaches), doubles_at(out))
        return errors

    cdef int take_terms(self, Rows sources, Span terms, const double* weights, Team team) except -1 nogil:
        cdef Py_ssize_t features = round_up(sources.matrix.features, SIMD_MOMENTS)
        cdef Py_ssize_t sum_bytes = TERM_LOTS * SUMS_PER_FEATURE * features * sizeof(double)
        cdef char* memory = <char*>self.memory.reserve(sum_bytes + team.size * lot_bytes(sources))
        cdef TermSums[TERM_LOTS] lots
        cdef TermPass job = TermPass(<void*>sources, terms, weights, &lots[0], memory + sum_bytes)
        cdef double* at
        cdef Py_ssize_t lot
        memset(memory, 0, sum_bytes)
        for lot in range(TERM_LOTS):
            at = <double*>memory + lot * SUMS_PER_FEATURE * features
            lots[lot] = TermSums(0, 0, 0, 0, at, at + features, at + 2 * features, at + 3 * features,
                                 at + (3 + SIMD_MOMENTS) * features)
        team.run(sum_lot, &job, TERM_LOTS, 5.0 * terms.count * features / TERM_LOTS)
        self.sums = lots[0]
        for lot in range(1, TERM_LOTS):
            join_lot(&self.sums, &lots[lot], features)
        self.lost_length = sqrt(sources.formula.isa.float64.row_squares(self.sums.lost, features))
        self.kept_length = sqrt(sources.formula.isa.float64.row_squares(self.sums.kept, features))
        self.lost_radius = sqrt(eigenvalue_bound(self.sums.lost_moments, features))
        self.kept_radius = sqrt(eigenvalue_bound(self.sums.kept_moments, features))
        return 0

    cdef int find_errors(self, TileSource tiles, Span targets, const double* reaches, double* errors) except -1 nogil:
        cdef char* scratch = <char*>tiles.workspace.reserve(tiles.team.size * rounding_bytes(tiles.targets))
        cdef TargetPass job = TargetPass(<void*>self, <void*>tiles.targets, targets, reaches, errors, scratch)
        return tiles.team.run(bound_target, &job, targets.count, 2.0 * tiles.targets.matrix.features)

    cdef double error_at(self, Rows rows, Py_ssize_t row, double reach, char* scratch) noexcept nogil:
        """It is infinite where the first order is no guide."""
        cdef const TermSums* sums = &self.sums
        cdef double norm = rows.matrix.norms[row]
        cdef double length = sqrt(norm)
        cdef double loss = sqrt(round_row(rows, row, True, scratch))
        cdef double source_loss = sqrt(sums.most_loss)
        cdef double shift = LN_2 * (source_loss * length + (sqrt(sums.most_norm) + source_loss) * loss)  # max |d|
        cdef double floats = 2.0 ** -24 * (2 * rows.formula.error_constant
                                           + rows.formula.error_per_norm * (norm + sums.most_norm))
        if not shift + floats < MOST_SHIFT:
            return INFINITY
        cdef double own = exp(LN_2 * rows.half(row))  # c(z)
        cdef double most_reach = reach * (1 + 2 * (shift + floats)) + FLUSHED_VALUE * sums.mass
        cdef double level = own * sums.scaled_mass  # the sum of m
        cdef double slope = own * LN_2 * rows.formula.isa.float64.row_dot(scratch, sums.centre, rows.matrix.features)
        cdef double rest = max(most_reach - level - slope, 0.0) + SPARE * level  # R
        cdef double linear = LN_2 * own * (self.lost_length * length + self.kept_length * loss)
        cdef double spread = LN_2 * sqrt(own) * (self.lost_radius * length + self.kept_radius * loss)  # the root of D
        cdef double curved = sqrt(2 * rest) * spread + rest * shift
        cdef double others = most_reach * (floats * (1 + 2 * shift) + shift * shift) + FLUSHED_VALUE * sums.mass
        return LOSS_ROUNDING * (linear + curved) + others


cdef inline Py_ssize_t rounding_bytes(Rows rows) noexcept nogil:
    """One thread's scratch: room to fetch a row, and then room for its words."""
    return 2 * ROW_BYTES * rows.sizes.room


cdef inline Py_ssize_t lot_bytes(Rows rows) noexcept nogil:
    """One thread's scratch for its lots: that, and then a few terms' s and x - s. Their room has whole blocks."""
    return rounding_bytes(rows) + 2 * MOMENT_ROWS * rows.sizes.room * sizeof(double)


cdef double round_row(Rows rows, Py_ssize_t row, bint is_target, char* scratch) noexcept nogil:
    """Leave the row's float64 values in the scratch's first half, and its words in the second. Returns the squared
    length of what it loses."""
    cdef double* values = <double*>scratch
    cdef float* singles = <float*>(values + rows.sizes.room)
    cdef Py_ssize_t k
    rows.matrix.read(row, values)
    for k in range(rows.matrix.features):
        singles[k] = <float>values[k]
    cdef RowView x = RowView(<char*>singles, NULL, rows.matrix.features)
    return rows.formula.round(x, is_target, scratch + rounding_bytes(rows) // 2)


cdef void sum_lot(void* context, Py_ssize_t lot, Py_ssize_t member) noexcept nogil:
    cdef TermPass* job = <TermPass*>context
    cdef char* scratch = job.scratch + member * lot_bytes(<Rows>job.rows)
    cdef TermSums sums = job.lots[lot]  # a copy, because the lots share cache lines
    cdef Py_ssize_t first = lot * job.terms.count // TERM_LOTS
    cdef Py_ssize_t stop = (lot + 1) * job.terms.count // TERM_LOTS
    cdef Py_ssize_t count
    while first < stop:
        count = min(stop - first, <Py_ssize_t>MOMENT_ROWS)
        add_few_terms(&sums, <Rows>job.rows, Span(job.terms.at + first, count, False), job.weights + first, scratch)
        first += count
    job.lots[lot] = sums


cdef void add_few_terms(TermSums* sums, Rows rows, Span terms, const double* weights, char* scratch) noexcept nogil:
    cdef Py_ssize_t room = rows.sizes.room
    cdef Py_ssize_t padded = round_up(rows.matrix.features, SIMD_MOMENTS)
    cdef double* lost = <double*>(scratch + rounding_bytes(rows))
    cdef double* kept = lost + MOMENT_ROWS * room
    cdef double[MOMENT_ROWS] sizes
    cdef double scaled
    cdef Py_ssize_t r
    for r in range(terms.count):
        scaled = weights[r] * exp(LN_2 * rows.half(terms.at[r]))
        sizes[r] = fabs(scaled)
        split_row(rows, terms.at[r], scratch, lost + r * room, kept + r * room)
        add_linear_parts(sums, rows, scaled, <double*>scratch, lost + r * room, kept + r * room)
        sums.mass += fabs(weights[r])
        sums.scaled_mass += sizes[r]
        sums.most_norm = max(sums.most_norm, rows.matrix.norms[terms.at[r]])
    rows.formula.isa.float32.add_moments(lost, room, sizes, terms.count, padded, sums.lost_moments)
    rows.formula.isa.float32.add_moments(kept, room, sizes, terms.count, padded, sums.kept_moments)


cdef void split_row(Rows rows, Py_ssize_t row, char* scratch, double* lost, double* kept) noexcept nogil:
    """Leave a source's x in the scratch, and write its s and x - s, padded to whole blocks."""
    cdef const double* values = <double*>scratch
    cdef Py_ssize_t features = rows.matrix.features
    cdef Py_ssize_t k
    round_row(rows, row, False, scratch)
    read_words(&rows.formula.grid, <int32_t*>(scratch + rounding_bytes(rows) // 2), features, kept)
    for k in range(features):
        lost[k] = values[k] - kept[k]
    for k in range(features, round_up(features, SIMD_MOMENTS)):
        lost[k] = kept[k] = 0


cdef void add_linear_parts(TermSums* sums, Rows rows, double scaled, const double* values, const double* lost,
                           const double* kept) noexcept nogil:
    """Add a term with this w c(x) to the sums that are linear in it, and note its loss."""
    cdef const simd_ops* ops = rows.formula.isa.float64
    cdef Py_ssize_t features = rows.matrix.features
    ops.row_add(kept, scaled, sums.kept, features)
    ops.row_add(lost, scaled, sums.lost, features)
    ops.row_add(values, fabs(scaled), sums.centre, features)
    sums.most_loss = max(sums.most_loss, ops.row_squares(lost, features))


cdef double eigenvalue_bound(const double* moments, Py_ssize_t features) noexcept nogil:
    """The total over the blocks of each one's largest row sum of sizes, or of its trace if that is less."""
    cdef double total = 0
    cdef double widest, trace, width
    cdef const double* row
    cdef Py_ssize_t block, i, j
    for block in range(features // SIMD_MOMENTS):
        widest = trace = 0
        for i in range(SIMD_MOMENTS):
            row = moments + (block * SIMD_MOMENTS + i) * SIMD_MOMENTS
            width = 0
            for j in range(SIMD_MOMENTS):
                width += fabs(row[j])
            widest = max(widest, width)
            trace += row[i]
        total += min(widest, trace)
    return total


cdef void read_words(const simd_grid* grid, const int32_t* words, Py_ssize_t features, double* out) noexcept nogil:
    """The values that a source's words stand for. grid.h has their layout."""
    cdef Py_ssize_t half = SIMD_BLOCK // 2
    cdef Py_ssize_t block, k, first
    for block in range(pieces(features, SIMD_BLOCK)):
        first = block * SIMD_BLOCK
        for k in range(min(half, features - first)):
            out[first + k] = <short>words[block * half + k]
        for k in range(min(half, features - first - half)):
            out[first + half + k] = words[block * half + k] >> 16
    for k in range(features):
        out[k] *= <double>grid.step_per_unit[k] * grid.unit


cdef void join_lot(TermSums* whole, const TermSums* lot, Py_ssize_t features) noexcept nogil:
    cdef Py_ssize_t k
    whole.mass += lot.mass
    whole.scaled_mass += lot.scaled_mass
    whole.most_loss = max(whole.most_loss, lot.most_loss)
    whole.most_norm = max(whole.most_norm, lot.most_norm)
    for k in range(SUMS_PER_FEATURE * features):  # the arrays lie together
        whole.lost[k] += lot.lost[k]


cdef void bound_target(void* context, Py_ssize_t target, Py_ssize_t member) noexcept nogil:
    cdef TargetPass* job = <TargetPass*>context
    cdef char* scratch = job.scratch + member * rounding_bytes(<Rows>job.rows)
    job.errors[target] = (<RoundingBound>job.bound).error_at(<Rows>job.rows, job.targets.at[target],
                                                             job.reaches[target], scratch)
