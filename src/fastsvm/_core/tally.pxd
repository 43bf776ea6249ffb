# One look over a shard's variables, which a team shares by chunks. Their size is fixed, and their
# sums are joined in order, so the number of threads changes no bit.

from libc.math cimport isfinite

from fastsvm._core.dual cimport GROUPS, Extremes, Variable, find_extremes, is_active, is_free
from fastsvm._core.memory cimport Buffer
from fastsvm._core.simd cimport pieces
from fastsvm._core.team cimport Team

cdef enum:
    CHUNK = 4096  # variables
    CHUNK_NANOSECONDS = 8000


cdef struct Tally:
    Extremes extremes
    Py_ssize_t active, support
    Py_ssize_t free[GROUPS]
    double total  # of the gradient
    double free_total[GROUPS]


cdef struct Tallying:
    const Variable* variables
    Py_ssize_t count
    Tally* chunks
    Tally* whole


cdef inline Py_ssize_t chunk_end(Py_ssize_t chunk, Py_ssize_t count) noexcept nogil:
    return min(count, (chunk + 1) * CHUNK)


cdef inline int take_tally(const Variable* variables, Py_ssize_t count, Team team, Buffer room,
                           Tally* whole) except -1 nogil:
    cdef Py_ssize_t group, chunks = pieces(count, CHUNK)
    cdef Tallying job = Tallying(variables, count, <Tally*>room.reserve(chunks * sizeof(Tally)), whole)
    cdef Tally* part
    whole.extremes = find_extremes(variables, 0, False)
    team.run(find_chunk_extremes, &job, chunks, CHUNK_NANOSECONDS)
    for group in range(GROUPS):
        for part in job.chunks[:chunks]:
            whole.extremes.top[group] = max(whole.extremes.top[group], part.extremes.top[group])
            whole.extremes.bottom[group] = min(whole.extremes.bottom[group], part.extremes.bottom[group])
    team.run(count_chunk, &job, chunks, CHUNK_NANOSECONDS)
    whole.total = whole.free_total[0] = whole.free_total[1] = 0
    whole.active = whole.support = whole.free[0] = whole.free[1] = 0
    for part in job.chunks[:chunks]:
        whole.active += part.active
        whole.support += part.support
        whole.total += part.total
        for group in range(GROUPS):
            whole.free[group] += part.free[group]
            whole.free_total[group] += part.free_total[group]
    return 0


cdef inline void find_chunk_extremes(void* context, Py_ssize_t chunk, Py_ssize_t _member) noexcept nogil:
    cdef Tallying* job = <Tallying*>context
    cdef Py_ssize_t first = chunk * CHUNK
    job.chunks[chunk].extremes = find_extremes(job.variables + first, chunk_end(chunk, job.count) - first, False)


cdef inline void count_chunk(void* context, Py_ssize_t chunk, Py_ssize_t _member) noexcept nogil:
    cdef Tallying* job = <Tallying*>context
    cdef const Variable* v
    cdef Py_ssize_t active = 0, support = 0
    cdef double total = 0
    cdef Py_ssize_t[GROUPS] free = [0, 0]
    cdef double[GROUPS] free_total = [0, 0]
    for v in job.variables[chunk * CHUNK:chunk_end(chunk, job.count)]:
        active += is_active(v, &job.whole.extremes)
        support += v.value != 0
        total += v.gradient
        free[0] += is_free(v) & (v.group == 0)
        free[1] += is_free(v) & (v.group == 1)
        free_total[0] += (is_free(v) & (v.group == 0)) * v.gradient
        free_total[1] += (is_free(v) & (v.group == 1)) * v.gradient
    cdef Tally* part = &job.chunks[chunk]
    part.active, part.support, part.total = active, support, total
    part.free, part.free_total = free, free_total


cdef inline double find_offset(const Tally* tally, Py_ssize_t group) noexcept nogil:
    """A group's multiplier: the mean gradient of its free variables, or else the middle of its extremes."""
    cdef double top = tally.extremes.top[group], bottom = tally.extremes.bottom[group]
    if not (isfinite(top) and isfinite(bottom)):
        return top if isfinite(top) else bottom if isfinite(bottom) else 0
    if tally.free[group] == 0:
        return (top + bottom) / 2
    return min(max(tally.free_total[group] / tally.free[group], bottom), top)
