"""An inverted index of the source rows' rare features, for text and the like.

A common feature has a place in each strip, and costs a few vector operations for each source row that
has it. Most of a rare feature's lanes would be zeros, so its products are found one by one here.

Takes nothing from its siblings.
"""

cdef enum:
    SLAB = 16 * SIMD_RUN  # source rows whose partial dot products are held at once
    MATCHES_AT_ONCE = 256  # are looked up before any is multiplied
    SORTED_BITS = 9  # of the hash, by which a strip's entries are sorted
    AT_ONCE = 4  # of a bucket's entries are tried without a branch


cdef struct Posting:
    int32_t column
    int32_t at  # a source row within its slab, or a lane of a strip
    double value


cdef struct Match:  # a target's entry, and a bucket that may hold its column
    const Posting* target
    Py_ssize_t start, stop


@cython.final
@cython.internal
cdef class Postings:
    """Each slab's entries, sorted into buckets by a hash of their column."""

    cdef Buffer entries  # of Posting
    cdef Buffer starts  # where each bucket starts among the entries
    cdef Py_ssize_t rows
    cdef Py_ssize_t bits  # a slab has 2^bits buckets

    def __cinit__(self):
        self.entries = Buffer()
        self.starts = Buffer()

    cdef int take(self, const simd_ops* ops, simd_rows* rows, Py_ssize_t count,
                  const int32_t* places) except -1 nogil:
        """Move the rare features out of `rows`. The rest get their place, `places[column] - 1`, as their column."""
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t rare = 0
        cdef Py_ssize_t slabs = pieces(count, SLAB)
        cdef Py_ssize_t r, k, start
        self.rows = count
        self.bits = 1
        for k in range(rows.starts[count]):
            rare += places[rows.columns[k]] == 0
        while (slabs << self.bits) < rare:
            self.bits += 1
        cdef Py_ssize_t buckets = slabs << self.bits
        cdef Py_ssize_t* ends = <Py_ssize_t*>self.starts.reserve((buckets + 2) * sizeof(Py_ssize_t)) + 1
        cdef Posting* entries = <Posting*>self.entries.reserve((rare + AT_ONCE) * sizeof(Posting))
        memset(entries + rare, 0, AT_ONCE * sizeof(Posting))
        memset(ends - 1, 0, (buckets + 2) * sizeof(Py_ssize_t))
        # A counting sort. Filling a bucket moves its start on to its end, which is the next one's start.
        for r in range(count):
            for k in range(rows.starts[r], rows.starts[r + 1]):
                ends[self.bucket(r // SLAB, rows.columns[k]) + 1] += places[rows.columns[k]] == 0
        for k in range(buckets):
            ends[k + 1] += ends[k]
        for r in range(count):
            start = rows.starts[r]
            rows.starts[r] = kept
            for k in range(start, rows.starts[r + 1]):
                if places[rows.columns[k]]:
                    set_real(ops, rows.values, kept, get_real(ops, rows.values, k))
                    rows.columns[kept] = places[rows.columns[k]] - 1
                    kept += 1
                else:
                    append(entries, &ends[self.bucket(r // SLAB, rows.columns[k])],
                           Posting(rows.columns[k], r % SLAB, get_real(ops, rows.values, k)))
        rows.starts[count] = kept
        return 0

    cdef Py_ssize_t bucket(self, Py_ssize_t slab, int32_t column) noexcept nogil:
        return (slab << self.bits) | hash_of(column, self.bits)

    cdef void multiply(self, const simd_ops* ops, simd_term term, Py_ssize_t slab, const Posting* targets,
                       Py_ssize_t count, void* dots) noexcept nogil:
        """dots[row, lane] = the product of a slab's row with a strip's lane, over their rare features."""
        memset(dots, 0, min(<Py_ssize_t>SLAB, self.rows - slab * SLAB) * ops.strip_lanes * ops.itemsize)
        if ops.itemsize == 4:
            accumulate(self, term, slab, targets, count, <float*>dots, ops.strip_lanes)
        else:
            accumulate(self, term, slab, targets, count, <double*>dots, ops.strip_lanes)


cdef inline Py_ssize_t hash_of(int32_t column, Py_ssize_t bits) noexcept nogil:
    """Fibonacci hashing: the top bits of the column times 2^64 over the golden ratio."""
    return <Py_ssize_t>((<uint64_t>column * 0x9E3779B97F4A7C15ULL) >> (64 - bits))


cdef void sort_by_hash(const Posting* entries, Py_ssize_t count, Posting* out) noexcept nogil:
    """Sort stably by the hash's top bits. A strip then reads each slab's buckets in order, which hardware foresees."""
    cdef Py_ssize_t[(1 << SORTED_BITS) + 1] ends
    cdef Py_ssize_t k
    memset(ends, 0, sizeof(ends))
    for k in range(count):
        ends[hash_of(entries[k].column, SORTED_BITS) + 1] += 1
    for k in range(1 << SORTED_BITS):
        ends[k + 1] += ends[k]
    for k in range(count):
        append(out, &ends[hash_of(entries[k].column, SORTED_BITS)], entries[k])


cdef inline void append(Posting* entries, Py_ssize_t* end, Posting entry) noexcept nogil:
    entries[end[0]] = entry
    end[0] += 1


cdef inline void accumulate(Postings index, simd_term term, Py_ssize_t slab, const Posting* targets, Py_ssize_t count,
                            floating* dots, Py_ssize_t lanes) noexcept nogil:
    """Add to `dots` the term of each pair of entries, from the slab and the targets, that share a column."""
    cdef const Posting* entries = <Posting*>index.entries.data
    cdef const Py_ssize_t* starts = <Py_ssize_t*>index.starts.data
    cdef Match[MATCHES_AT_ONCE] matches
    cdef Match match
    cdef Py_ssize_t batch, k, bucket, found
    for batch in range(pieces(count, MATCHES_AT_ONCE)):
        found = 0
        for k in range(batch * MATCHES_AT_ONCE, min(count, (batch + 1) * MATCHES_AT_ONCE)):
            bucket = index.bucket(slab, targets[k].column)  # no branch here, so that the cache misses overlap
            matches[found] = Match(targets + k, starts[bucket], starts[bucket + 1])
            prefetch(entries + starts[bucket])
            found += starts[bucket] < starts[bucket + 1]
        for match in matches[:found]:
            if term == SIMD_PRODUCT:
                add_products(entries, match, dots, lanes)
            else:
                add_terms(entries, match, term, dots, lanes)


cdef inline void add_terms(const Posting* entries, Match match, simd_term term, floating* dots,
                           Py_ssize_t lanes) noexcept nogil:
    """Add one target entry's overlaps or harmonic terms with a bucket."""
    cdef const Posting* source
    cdef double z = match.target.value
    cdef double x, value
    for source in entries[match.start:match.stop]:
        x = source.value
        if source.column == match.target.column and (x > 0) == (z > 0):
            value = min(fabs(x), fabs(z)) if term == SIMD_OVERLAP else x * z / max(x + z, 1e-300)
            dots[source.at * lanes + match.target.at] += <floating>value


cdef inline void add_products(const Posting* entries, Match match, floating* dots, Py_ssize_t lanes) noexcept nogil:
    """Add one target entry's products with a bucket.

    Most buckets are short, and a branch on their length would be mispredicted. So entries are tried a few at a time,
    and the products of those that do not match go to waste.
    """
    cdef Posting target = match.target[0]
    cdef const Posting* source
    cdef floating[AT_ONCE] waste = [0, 0, 0, 0]
    cdef floating* places[2]
    cdef Py_ssize_t k, is_match
    while True:
        for k in range(AT_ONCE):
            source = entries + match.start + k
            places[0] = &waste[k]
            places[1] = dots + source.at * lanes + target.at
            is_match = (source.column == target.column) & (match.start + k < match.stop)
            places[is_match][0] += <floating>source.value * <floating>target.value
        match.start += AT_ONCE
        if match.start >= match.stop:
            return
