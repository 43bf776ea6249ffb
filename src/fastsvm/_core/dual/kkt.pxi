"""The KKT statistics of some variables: how far they are from optimal, and the bias that they imply.

A team shares the pass by chunks. Their size is fixed, and their sums are joined in order, so the
number of threads changes no bit.

From problem.pxi it takes Variable, Extremes, GROUPS and the functions on them.
"""

cdef enum:
    CHUNK = 4096  # variables
    CHUNK_NANOSECONDS = 8000


cdef struct KktStatistics:
    Extremes extremes
    Py_ssize_t active, support  # counts of variables
    Py_ssize_t free[GROUPS]
    double total  # of the gradient, which shows whether all of it is finite
    double free_total[GROUPS]  # of the free variables' gradient


cdef struct KktSummary:  # what the outer loop needs of them
    double violation
    Py_ssize_t variables, active, free  # counts


cdef struct KktPass:
    const Variable* variables  # (count,)
    Py_ssize_t count
    KktStatistics* chunks
    KktStatistics* whole


cdef inline Py_ssize_t chunk_end(Py_ssize_t chunk, Py_ssize_t count) noexcept nogil:
    return min(count, (chunk + 1) * CHUNK)


cdef inline KktStatistics no_statistics() noexcept nogil:
    cdef KktStatistics empty
    memset(&empty, 0, sizeof(KktStatistics))
    empty.extremes = find_extremes(NULL, 0, False)
    return empty


cdef inline void join_extremes(Extremes* whole, const Extremes* part) noexcept nogil:
    cdef Py_ssize_t group
    for group in range(GROUPS):
        whole.top[group] = max(whole.top[group], part.top[group])
        whole.bottom[group] = min(whole.bottom[group], part.bottom[group])


cdef inline void join_sums(KktStatistics* whole, const KktStatistics* part) noexcept nogil:
    cdef Py_ssize_t group
    whole.active += part.active
    whole.support += part.support
    whole.total += part.total
    for group in range(GROUPS):
        whole.free[group] += part.free[group]
        whole.free_total[group] += part.free_total[group]


cdef int find_statistics(const Variable* variables, Py_ssize_t count, Team team, Buffer room,
                         KktStatistics* whole) except -1 nogil:
    cdef Py_ssize_t chunks = pieces(count, CHUNK)
    cdef KktPass job = KktPass(variables, count, <KktStatistics*>room.reserve(chunks * sizeof(KktStatistics)), whole)
    cdef KktStatistics* part
    whole[0] = no_statistics()
    team.run(find_chunk_extremes, &job, chunks, CHUNK_NANOSECONDS)
    for part in job.chunks[:chunks]:
        join_extremes(&whole.extremes, &part.extremes)
    team.run(count_chunk, &job, chunks, CHUNK_NANOSECONDS)
    for part in job.chunks[:chunks]:
        join_sums(whole, part)
    return 0


cdef inline void find_chunk_extremes(void* context, Py_ssize_t chunk, Py_ssize_t _member) noexcept nogil:
    cdef KktPass* job = <KktPass*>context
    cdef Py_ssize_t first = chunk * CHUNK
    job.chunks[chunk].extremes = find_extremes(job.variables + first, chunk_end(chunk, job.count) - first, False)


cdef inline void count_chunk(void* context, Py_ssize_t chunk, Py_ssize_t _member) noexcept nogil:
    cdef KktPass* job = <KktPass*>context
    cdef const Variable* v
    cdef Py_ssize_t active = 0
    cdef Py_ssize_t support = 0
    cdef double total = 0
    cdef Py_ssize_t[GROUPS] free = [0, 0]
    cdef double[GROUPS] free_total = [0, 0]
    for v in job.variables[chunk * CHUNK:chunk_end(chunk, job.count)]:
        active += is_active(v, &job.whole.extremes)
        support += v.value != 0
        total += v.gradient
        if is_free(v):
            free[v.group] += 1
            free_total[v.group] += v.gradient
    cdef KktStatistics* part = &job.chunks[chunk]
    part.active = active
    part.support = support
    part.total = total
    part.free = free
    part.free_total = free_total


cdef inline double find_violation(const KktStatistics* statistics) noexcept nogil:
    return violation(&statistics.extremes) if isfinite(statistics.total) else INFINITY


cdef inline double find_bias(const KktStatistics* statistics, Py_ssize_t group) noexcept nogil:
    """A group's multiplier: the mean gradient of its free variables, or else the middle of its extremes."""
    cdef double top = statistics.extremes.top[group]
    cdef double bottom = statistics.extremes.bottom[group]
    if not isfinite(top):
        return bottom if isfinite(bottom) else 0
    if not isfinite(bottom):
        return top
    if statistics.free[group] == 0:
        return (top + bottom) / 2
    return min(max(statistics.free_total[group] / statistics.free[group], bottom), top)
