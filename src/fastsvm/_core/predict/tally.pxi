"""The pairs' values among many classes, or their votes, which are counted as the values are computed.

Needs Layout, count_pairs and coefficients_against from layout.pxi. From kernel/, it needs span (source.pxi), Rows and
PackedRows (packing.pxi), TileSource (tiles.pxi), Sweep, Workspace and store_values (sweeps.pxi), and BlockView,
view_block and entry (precomputed.pxi).
"""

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

    cdef Tallying common  # the fields that every call's job has
    cdef object owners  # of the memory that they point to
    cdef PackedRows packed  # the support vectors, unless their kernel values are given

    def __init__(self, const double[:, ::1] coefficients, const Py_ssize_t[::1] starts, const double[::1] intercepts,
                 str isa, bint counts_votes, Rows vectors=None):
        cdef const simd_ops* ops = find_isa(isa).float64
        cdef const ptrdiff_t[::1] offsets = np.arange(coefficients.shape[1]) * ops.strip_lanes
        self.owners = coefficients, starts, intercepts, offsets
        self.common.layout = Layout(&coefficients[0, 0], &starts[0], starts.shape[0] - 1, coefficients.shape[1])
        self.common.ops = ops
        self.common.intercepts = &intercepts[0]
        self.common.offsets = &offsets[0]
        self.common.counts_votes = counts_votes
        self.packed = None if vectors is None else vectors.pack_all(ops, Team(1), False)

    def of_tiles(self, TileSource tiles, const Py_ssize_t[::1] targets):
        """The tally of these targets, whose kernel values the tiles compute."""
        cdef Tallying job
        cdef Sweep sweep = tiles.plan(self.packed, self.common.ops, span(targets, False), &job)
        cdef Buffer scratch = Buffer()
        sums = self.prepare(&job, targets.shape[0], tiles.team, scratch)
        sweep.per_strip = tally_computed
        sweep.nanoseconds = strip_nanoseconds(&job)
        with nogil:
            tiles.run(&sweep)
        return sums

    def of_values(self, values, const Py_ssize_t[::1] places, Team team):
        """The tally of rows of given kernel values, among which the support vectors' are at `places`."""
        cdef Tallying job
        cdef const Py_ssize_t[::1] rows = np.arange(len(values))
        cdef Buffer scratch = Buffer()
        sums = self.prepare(&job, len(values), team, scratch)
        job.given = view_block(values, span(rows, False), span(places, False))
        with nogil:
            team.run(tally_given, &job, pieces(job.rows, job.ops.strip_lanes), strip_nanoseconds(&job))
        return sums

    cdef object prepare(self, Tallying* job, Py_ssize_t rows, Team team, Buffer scratch):
        """Fill in the job, and return the array that it writes to."""
        cdef Py_ssize_t classes = self.common.layout.classes
        if self.common.counts_votes:
            sums = np.empty((rows, 2, classes))
        else:
            sums = np.empty((rows, count_pairs(classes)))
        cdef double[::1] out = sums.reshape(-1)
        job[0] = self.common
        job.out = &out[0]
        job.rows = rows
        job.scratch = <double*>scratch.reserve(team.size * scratch_per_member(job) * sizeof(double))
        return sums


cdef inline Py_ssize_t scratch_per_member(const Tallying* job) noexcept nogil:
    return (job.layout.support + 2 * job.layout.classes) * job.ops.strip_lanes


cdef inline double strip_nanoseconds(const Tallying* job) noexcept nogil:
    return 4.0 * job.layout.classes * (job.layout.support + 4 * job.layout.classes)


cdef inline Py_ssize_t live_lanes(const Tallying* job, Py_ssize_t strip) noexcept nogil:
    """How many of a strip's lanes hold a row."""
    return min(<Py_ssize_t>job.ops.strip_lanes, job.rows - strip * job.ops.strip_lanes)


cdef void tally_computed(const Sweep* sweep, Workspace* space, Py_ssize_t strip) noexcept nogil:
    cdef const Tallying* job = <Tallying*>sweep.out
    cdef double* K = job.scratch + space.member * scratch_per_member(job)
    store_values(sweep, space, K, job.ops.strip_lanes)
    tally_strip(job, K, strip)


cdef void tally_given(void* context, Py_ssize_t strip, Py_ssize_t member) noexcept nogil:
    cdef Tallying job = (<Tallying*>context)[0]
    cdef double* K = job.scratch + member * scratch_per_member(&job)
    cdef Py_ssize_t lanes = job.ops.strip_lanes
    cdef Py_ssize_t live = live_lanes(&job, strip)
    cdef Py_ssize_t read = job.ops.panel_lanes if live <= job.ops.panel_lanes else lanes  # as `stored_sum` does
    cdef Py_ssize_t vector, lane
    for vector in range(job.layout.support):
        for lane in range(read):
            K[vector * lanes + lane] = entry(&job.given, strip * lanes + lane, vector) if lane < live else 0
    tally_strip(&job, K, strip)


cdef void tally_strip(const Tallying* job, double* K, Py_ssize_t strip) noexcept nogil:
    """Go through the pairs for one strip of rows. K has its kernel values, and after them room for its votes."""
    cdef Py_ssize_t classes = job.layout.classes
    cdef Py_ssize_t pairs = count_pairs(classes)
    cdef Py_ssize_t lanes = job.ops.strip_lanes
    cdef Py_ssize_t live = live_lanes(job, strip)
    cdef double* votes = K + job.layout.support * lanes  # (2, classes, lanes): the votes, and the sums of the values
    cdef double[SIMD_MOST_LANES] values
    cdef Py_ssize_t pair = 0
    cdef Py_ssize_t first, second, lane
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
                    job.out[(strip * lanes + lane) * pairs + pair] = values[lane]
            pair += 1
    if job.counts_votes:
        store_votes(job, votes, strip)


cdef inline void store_votes(const Tallying* job, const double* votes, Py_ssize_t strip) noexcept nogil:
    """Copy each lane of a strip's votes and sums to its row of the result."""
    cdef Py_ssize_t lanes = job.ops.strip_lanes
    cdef Py_ssize_t width = 2 * job.layout.classes
    cdef Py_ssize_t lane, k
    for lane in range(live_lanes(job, strip)):
        for k in range(width):
            job.out[(strip * lanes + lane) * width + k] = votes[k * lanes + lane]


cdef inline void add_class(const Tallying* job, const double* K, Py_ssize_t own, Py_ssize_t other, Py_ssize_t live,
                           double* values) noexcept nogil:
    """Add the terms of the class `own` to the values of its pair with `other`."""
    cdef Py_ssize_t start = job.layout.starts[own]
    cdef Py_ssize_t count = job.layout.starts[own + 1] - start
    cdef const double* weights = coefficients_against(&job.layout, own, other) + start
    job.ops.stored_sum(K, job.offsets + start, count, live, weights, values)
