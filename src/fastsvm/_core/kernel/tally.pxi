"""The pairs' values among many classes, or their votes, which are counted as the values are computed."""

cdef enum:
    PICKED_LANES = 3  # so few rows are summed one by one


cdef struct Tallying:
    Layout layout
    const simd_ops* ops
    const double* intercepts  # (pairs,)
    const ptrdiff_t* offsets  # (support,): where each vector's values start among a strip's
    BlockView given  # kernel values, from the rows to the support vectors, unless a tile computes them
    bint counts_votes
    double* out  # (rows, 2, classes) for votes, and else (rows, pairs)
    double* scratch  # (threads, support + 2 classes, strip lanes)
    Py_ssize_t rows


@cython.final
cdef class Tally:
    """Each row's votes for each class and the sum of that class's values, or else the pairs' own values.

    Both come from the same float64 sums, so they agree even where a value is only rounding error. The coefficients are
    not copied. Threads may share one.
    """

    cdef Tallying plan
    cdef object owners
    cdef PackedRows packed

    def __init__(self, const double[:, ::1] coefficients, const Py_ssize_t[::1] starts, const double[::1] intercepts,
                 str isa, bint counts_votes, Rows vectors=None):
        cdef const simd_ops* ops = find_isa(isa).float64
        cdef const ptrdiff_t[::1] offsets = np.arange(coefficients.shape[1]) * ops.strip_lanes
        self.owners = coefficients, starts, intercepts, offsets
        self.plan.layout = Layout(&coefficients[0, 0], &starts[0], starts.shape[0] - 1, coefficients.shape[1])
        self.plan.ops, self.plan.intercepts, self.plan.offsets = ops, &intercepts[0], &offsets[0]
        self.plan.counts_votes = counts_votes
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
        cdef Py_ssize_t classes = self.plan.layout.classes
        if self.plan.counts_votes:
            sums = np.empty((rows, 2, classes))
        else:
            sums = np.empty((rows, classes * (classes - 1) // 2))
        cdef double[::1] out = sums.reshape(-1)
        cdef Buffer scratch = Buffer()
        job[0] = self.plan
        job.out, job.rows = &out[0], rows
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
    cdef Py_ssize_t pairs = classes * (classes - 1) // 2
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
            if job.counts_votes:
                job.ops.vote(values, live, votes + first * lanes, votes + second * lanes, classes * lanes)
            else:
                for lane in range(live):
                    job.out[(index * lanes + lane) * pairs + pair] = values[lane]
            pair += 1
    if not job.counts_votes:
        return
    for lane in range(live):
        for first in range(classes):
            job.out[2 * (index * lanes + lane) * classes + first] = votes[first * lanes + lane]
            job.out[(2 * (index * lanes + lane) + 1) * classes + first] = votes[(classes + first) * lanes + lane]


cdef inline void add_class(const Tallying* job, const double* K, Py_ssize_t own, Py_ssize_t other, Py_ssize_t live,
                           double* values) noexcept nogil:
    cdef Py_ssize_t lane, start = job.layout.starts[own], count = job.layout.starts[own + 1] - start
    cdef const double* weights = coefficients_against(&job.layout, own, other) + start
    if live > PICKED_LANES:
        job.ops.stored_sum(K, job.offsets + start, count, live, weights, values)
    for lane in range(live if live <= PICKED_LANES else 0):
        values[lane] += job.ops.picked_sum(K + lane, job.offsets + start, count, weights)
