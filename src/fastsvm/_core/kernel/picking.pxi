"""Copying some columns of stored kernel rows into a block. It needs no sibling."""

cdef double PICK_NANOSECONDS = 2  # for one value, which may have a cache line to itself


cdef struct Picking:
    const simd_ops* ops
    char** lines  # by row of the block: its stored kernel row, or NULL to leave that row alone
    const Py_ssize_t* columns  # (count,), or NULL for the first ones
    Py_ssize_t count
    Py_ssize_t padded  # the values from `count` up to here become zero
    void* out
    Py_ssize_t stride


cdef int pick_rows(Picking* job, Py_ssize_t rows, Team team) except -1 nogil:
    return team.run(pick_row, job, rows, job.count * (PICK_NANOSECONDS if job.columns else PICK_NANOSECONDS / 8))


cdef void pick_row(void* context, Py_ssize_t r, Py_ssize_t _member) noexcept nogil:
    cdef const Picking* job = <Picking*>context
    cdef char* out = real_at(job.ops, job.out, r * job.stride)
    if job.lines[r] == NULL:
        return
    if job.columns == NULL:
        memcpy(out, job.lines[r], job.count * job.ops.itemsize)
    elif job.ops.itemsize == 8:
        pick(<double*>job.lines[r], job.columns, job.count, <double*>out)
    else:
        pick(<float*>job.lines[r], job.columns, job.count, <float*>out)
    memset(real_at(job.ops, out, job.count), 0, (job.padded - job.count) * job.ops.itemsize)


cdef inline void pick(const floating* values, const Py_ssize_t* columns, Py_ssize_t count,
                      floating* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        prefetch(values + columns[k])
    for k in range(count):
        out[k] = values[columns[k]]
