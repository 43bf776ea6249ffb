"""Sums over one-vs-one's coefficients where they lie, in LIBSVM's layout, which fastsvm/_model/pairs.py describes."""

cdef enum:
    FEATURES_AT_ONCE = 2048
    PICKED_LANES = 3  # so few rows are summed one by one


cdef struct Layout:
    const double* coefficients  # (classes - 1, support)
    const Py_ssize_t* starts  # (classes + 1,): each class's first support vector
    Py_ssize_t classes, support


cdef inline Py_ssize_t pair_of(Py_ssize_t first, Py_ssize_t second, Py_ssize_t classes) noexcept nogil:
    return first * (2 * classes - first - 3) // 2 + second - 1


cdef inline const double* coefficients_of(const Layout* layout, Py_ssize_t own, Py_ssize_t other) noexcept nogil:
    return layout.coefficients + (other - (other > own)) * layout.support + layout.starts[own]


cdef struct Collapsing:
    Layout layout
    const simd_ops* ops
    const double* vectors  # (support, features)
    const double* centre  # (features,)
    double* normals  # (pairs, features)
    double* scratch  # (threads, FEATURES_AT_ONCE)
    Py_ssize_t features


def collapse(const double[:, ::1] vectors, const double[::1] centre, const double[:, ::1] coefficients,
             const Py_ssize_t[::1] starts, str isa, Team team):
    """For each pair, the weighted sum of the centred vectors. Not by BLAS, whose rounding depends on its threads."""
    cdef Py_ssize_t classes = starts.shape[0] - 1, features = vectors.shape[1]
    cdef double[:, ::1] out = (normals := np.zeros((classes * (classes - 1) // 2, features)))
    cdef double[::1] scratch = np.empty(team.size * FEATURES_AT_ONCE)
    if vectors.shape[0] == 0:
        return normals
    cdef Collapsing job = Collapsing(Layout(&coefficients[0, 0], &starts[0], classes, vectors.shape[0]),
                                     find_isa(isa).float64, &vectors[0, 0], &centre[0], &out[0, 0], &scratch[0], features)
    with nogil:
        team.run(collapse_features, &job, pieces(features, FEATURES_AT_ONCE),
                 0.3 * classes * vectors.shape[0] * FEATURES_AT_ONCE)
    return normals


cdef void collapse_features(void* context, Py_ssize_t item, Py_ssize_t member) noexcept nogil:
    cdef Collapsing job = (<Collapsing*>context)[0]
    cdef Py_ssize_t own, other, vector, k, pair, first = item * FEATURES_AT_ONCE
    cdef Py_ssize_t count = min(<Py_ssize_t>FEATURES_AT_ONCE, job.features - first)
    cdef double* x = job.scratch + member * FEATURES_AT_ONCE
    cdef double weight
    for own in range(job.layout.classes):
        for vector in range(job.layout.starts[own], job.layout.starts[own + 1]):
            for k in range(count):
                x[k] = job.vectors[vector * job.features + first + k] - job.centre[first + k]
            for other in range(job.layout.classes):
                weight = coefficients_of(&job.layout, own, other)[vector - job.layout.starts[own]] if other != own else 0
                if weight != 0:
                    pair = pair_of(min(own, other), max(own, other), job.layout.classes)
                    job.ops.row_add(x, weight, job.normals + pair * job.features + first, count)


cdef struct Tallying:
    Layout layout
    const simd_ops* ops
    const double* intercepts  # (pairs,)
    const ptrdiff_t* offsets  # (support,): where each vector's values start among a strip's
    BlockView given  # kernel values, from the rows to the support vectors, unless a tile computes them
    double* out  # (rows, 2, classes)
    double* scratch  # (threads, support + 2 classes, strip lanes)
    Py_ssize_t rows


@cython.final
cdef class Tally:
    """Each row's votes for each class, and the sum of that class's values, in float64. The pairs' own values are
    never stored, nor are the coefficients copied. Threads may share one."""

    cdef Tallying plan
    cdef object owners
    cdef PackedRows packed

    def __init__(self, const double[:, ::1] coefficients, const Py_ssize_t[::1] starts, const double[::1] intercepts,
                 str isa, Rows vectors=None):
        cdef const simd_ops* ops = find_isa(isa).float64
        cdef const ptrdiff_t[::1] offsets = np.arange(coefficients.shape[1]) * ops.strip_lanes
        self.owners = coefficients, starts, intercepts, offsets
        self.plan.layout = Layout(&coefficients[0, 0], &starts[0], starts.shape[0] - 1, coefficients.shape[1])
        self.plan.ops, self.plan.intercepts, self.plan.offsets = ops, &intercepts[0], &offsets[0]
        self.packed = None if vectors is None else vectors.pack_all(ops, Team(1), False)

    def of_tiles(self, TileSource tiles, const Py_ssize_t[::1] targets):
        cdef Tallying job
        cdef Sweep sweep = tiles.plan(self.packed, self.plan.ops, span(targets, False), &job)
        sums, _scratch = self.prepare(&job, targets.shape[0], tiles.team)
        sweep.per_strip, sweep.nanoseconds = tally_computed, tally_nanoseconds(&job)
        with nogil:
            tiles.run(&sweep)
        return sums

    def of_values(self, values, const Py_ssize_t[::1] places, Team team):
        """`values` has a row of kernel values for each row, with the support vectors' at `places`."""
        cdef Tallying job
        cdef const Py_ssize_t[::1] rows = np.arange(len(values))
        sums, _scratch = self.prepare(&job, len(values), team)
        job.given = view_block(values, span(rows, False), span(places, False))
        with nogil:
            team.run(tally_given, &job, pieces(job.rows, job.ops.strip_lanes), tally_nanoseconds(&job))
        return sums

    cdef tuple prepare(self, Tallying* job, Py_ssize_t rows, Team team):
        cdef double[:, :, ::1] out = (sums := np.empty((rows, 2, self.plan.layout.classes)))
        cdef Buffer scratch = Buffer()
        job[0] = self.plan
        job.out, job.rows = &out[0, 0, 0], rows
        job.scratch = <double*>scratch.reserve(team.size * scratch_per_member(job) * sizeof(double))
        return sums, scratch


cdef inline Py_ssize_t scratch_per_member(const Tallying* job) noexcept nogil:
    return (job.layout.support + 2 * job.layout.classes) * job.ops.strip_lanes


cdef inline double tally_nanoseconds(const Tallying* job) noexcept nogil:
    """For one strip."""
    return 4.0 * job.layout.classes * (job.layout.support + 4 * job.layout.classes)


cdef void tally_computed(const Sweep* sweep, Workspace* space, Py_ssize_t index) noexcept nogil:
    cdef const Tallying* job = <Tallying*>sweep.out
    cdef double* K = job.scratch + space.member * scratch_per_member(job)
    store_values(sweep, space, K, job.ops.strip_lanes)
    tally_strip(job, K, index)


cdef void tally_given(void* context, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
    cdef Tallying job = (<Tallying*>context)[0]
    cdef double* K = job.scratch + member * scratch_per_member(&job)
    cdef Py_ssize_t vector, lane, lanes = job.ops.strip_lanes, live = min(lanes, job.rows - index * lanes)
    for vector in range(job.layout.support):
        for lane in range(live if live <= PICKED_LANES else lanes):
            K[vector * lanes + lane] = entry(&job.given, index * lanes + lane, vector) if lane < live else 0
    tally_strip(&job, K, index)


cdef void tally_strip(const Tallying* job, double* K, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t first, second, lane, pair = 0, classes = job.layout.classes, lanes = job.ops.strip_lanes
    cdef Py_ssize_t live = min(lanes, job.rows - index * lanes)
    cdef double* votes = K + job.layout.support * lanes  # (classes, lanes), and then the totals
    cdef double[SIMD_MOST_LANES] values
    memset(values, 0, sizeof(values))
    memset(votes, 0, 2 * classes * lanes * sizeof(double))
    for first in range(classes):
        for second in range(first + 1, classes):
            for lane in range(live):
                values[lane] = job.intercepts[pair]
            add_class(job, K, first, second, live, values)
            add_class(job, K, second, first, live, values)
            job.ops.vote(values, live, votes + first * lanes, votes + second * lanes, classes * lanes)
            pair += 1
    for lane in range(live):
        for first in range(classes):
            job.out[2 * (index * lanes + lane) * classes + first] = votes[first * lanes + lane]
            job.out[(2 * (index * lanes + lane) + 1) * classes + first] = votes[(classes + first) * lanes + lane]


cdef inline void add_class(const Tallying* job, const double* K, Py_ssize_t own, Py_ssize_t other, Py_ssize_t live,
                           double* values) noexcept nogil:
    cdef Py_ssize_t lane, start = job.layout.starts[own], count = job.layout.starts[own + 1] - start
    cdef const double* weights = coefficients_of(&job.layout, own, other)
    if live > PICKED_LANES:
        job.ops.stored_sum(K, job.offsets + start, count, live, weights, values)
    for lane in range(live if live <= PICKED_LANES else 0):
        values[lane] += job.ops.picked_sum(K + lane, job.offsets + start, count, weights)


def collapse_sparse(const double[::1] values, const Py_ssize_t[::1] columns, const Py_ssize_t[::1] row_starts,
                    Py_ssize_t features, const double[:, ::1] coefficients, const Py_ssize_t[::1] starts):
    """`collapse` for CSR's arrays, without a centre. Returns CSR's arrays, with each row's columns in order."""
    cdef Py_ssize_t first, second, pair = 0, classes = starts.shape[0] - 1
    cdef Layout layout = Layout(&coefficients[0, 0], &starts[0], classes, coefficients.shape[1])
    room = min((classes - 1) * values.shape[0], classes * (classes - 1) // 2 * features)
    cdef double[::1] value = (out_values := np.empty(room + 1)), sums = np.zeros(features)
    cdef Py_ssize_t[::1] column = (out_columns := np.empty(room + 1, np.intp))
    cdef Py_ssize_t[::1] start = (out_starts := np.zeros(classes * (classes - 1) // 2 + 1, np.intp))
    cdef uint64_t[::1] touched = np.zeros(pieces(features, 64), np.uint64)
    cdef Accumulator total = Accumulator(&values[0], &columns[0], &row_starts[0], &sums[0], &touched[0])
    with nogil:
        for first in range(classes):
            for second in range(first + 1, classes):
                add_vectors(&total, &layout, first, second)
                add_vectors(&total, &layout, second, first)
                start[pair + 1] = start[pair] + drain(&total, touched.shape[0], &value[start[pair]], &column[start[pair]])
                pair += 1
    return out_values[:start[pair]].copy(), out_columns[:start[pair]], out_starts


cdef struct Accumulator:
    const double* values  # CSR's arrays
    const Py_ssize_t* columns
    const Py_ssize_t* starts
    double* sums  # (features,)
    uint64_t* touched  # a bit for each feature


cdef void add_vectors(const Accumulator* total, const Layout* layout, Py_ssize_t own, Py_ssize_t other) noexcept nogil:
    cdef Py_ssize_t vector, k
    cdef double weight
    for vector in range(layout.starts[own], layout.starts[own + 1]):
        weight = coefficients_of(layout, own, other)[vector - layout.starts[own]]
        for k in range(total.starts[vector], total.starts[vector + 1] if weight else 0):
            total.sums[total.columns[k]] += weight * total.values[k]
            total.touched[total.columns[k] >> 6] |= <uint64_t>1 << (total.columns[k] & 63)


cdef Py_ssize_t drain(const Accumulator* total, Py_ssize_t words, double* values, Py_ssize_t* columns) noexcept nogil:
    """Move out the sums that are not zero, and return their count."""
    cdef Py_ssize_t word, column, count = 0
    for word in range(words):
        while total.touched[word]:
            column = 64 * word + lowest_bit(total.touched[word])
            total.touched[word] &= total.touched[word] - 1
            values[count], columns[count], total.sums[column] = total.sums[column], column, 0
            count += values[count] != 0
    return count
