"""Computing kernel rows for plain SMO a few at a time, since a lone long row takes nearly as long as six.

The row that a step needs comes with those of the worst violators that may move the same way. Which rows those are
changes no bit of the solution. A larger batch reads the strips less often, but more of its rows are never needed. So
batches grow for as long as few rows have been wasted.

It takes Candidate, Heap and push from selection.pxi, and its numbers from thresholds.pxi.
"""


cdef struct BatchAccount:  # of rows, in one solve
    Py_ssize_t computed, used


cdef struct Slots:  # one group of SMO's
    const simd_ops* ops
    const simd_variables* scanned
    const Py_ssize_t* rows  # of the data, by slot
    Py_ssize_t start, stop


cdef int fill_batch(BatchAccount* account, RowCache cache, Slots slots, Py_ssize_t needed) except -1 nogil:
    """Put the row of the slot that is needed into the cache, with the likeliest others that it lacks."""
    cdef Candidate[LARGEST_BATCH] entries
    cdef Py_ssize_t[LARGEST_BATCH] rows
    cdef Heap heap = Heap(&entries[0], 0, batch_size(account, slots.ops), -INFINITY)
    cdef Py_ssize_t k
    push(&heap, Candidate(INFINITY, needed))
    push_violators(&heap, cache, slots, needed)
    qsort(entries, heap.count, sizeof(Candidate), compare_indices)  # a source is quickest on whole runs of a class
    for k in range(heap.count):
        rows[k] = slots.rows[entries[k].index]
    account.computed += heap.count
    return cache.fill(slots.ops.itemsize == 8, Span(&rows[0], heap.count, False))


cdef inline bint is_crawling(const BatchAccount* account, Py_ssize_t steps) noexcept nogil:
    """Do the steps keep to a few rows? A working set of those is quicker to scan, and may pivot."""
    return steps > LAZY_STEPS + STEPS_PER_USED_ROW * account.used


cdef Py_ssize_t batch_size(const BatchAccount* account, const simd_ops* ops) noexcept nogil:
    """Wider vectors make products cheaper, but not reading. So they start larger, and bear more waste."""
    cdef Py_ssize_t width = max(ops.vector_lanes * ops.itemsize // 32, 1)
    cdef double spare = width * BEARABLE_WASTE * account.used - (account.computed - account.used)
    cdef Py_ssize_t groups = width + <Py_ssize_t>(max(spare, 0.0) / SMALLEST_BATCH)
    return min(groups * SMALLEST_BATCH, <Py_ssize_t>LARGEST_BATCH)


cdef void push_violators(Heap* heap, RowCache cache, Slots slots, Py_ssize_t needed) noexcept nogil:
    cdef bint is_rising = get_real(slots.ops, slots.scanned.rise_mask, needed) == 0
    cdef const void* mask = slots.scanned.rise_mask if is_rising else slots.scanned.fall_mask
    cdef double sign = 1 if is_rising else -1
    cdef double merit
    cdef Py_ssize_t slot
    for slot in range(slots.start, slots.stop):
        merit = sign * get_real(slots.ops, slots.scanned.gradient, slot) + get_real(slots.ops, mask, slot)
        if merit > heap.threshold and slot != needed and not cache.holds(slots.rows[slot]):
            push(heap, Candidate(merit, slot))


cdef int compare_indices(const void* one, const void* other) noexcept nogil:
    return -1 if (<Candidate*>one).index < (<Candidate*>other).index else 1
