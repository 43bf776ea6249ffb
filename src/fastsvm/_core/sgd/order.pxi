"""The order of an epoch. It needs no sibling."""

cdef enum:
    BLOCK = 16
    WINDOW = 8192


def shuffled(const Py_ssize_t[::1] rows, uint64_t seed):
    cdef Buffer memory = Buffer()
    result = np.empty(rows.shape[0], np.intp)
    cdef Py_ssize_t[::1] order = result
    cdef const Py_ssize_t* found
    cdef Py_ssize_t k
    with nogil:
        found = shuffle_blocks(indices_at(rows), rows.shape[0], seed, memory)
        for k in range(rows.shape[0]):
            order[k] = found[k]
    return result


cdef const Py_ssize_t* shuffle_blocks(const Py_ssize_t* rows, Py_ssize_t count, uint64_t seed,
                                      Buffer memory) except NULL nogil:
    """Random blocks of neighbouring rows fill one window after another, and each window is shuffled.

    A window mixes 512 places in the data, which is plenty even if it is sorted, and few enough
    pages that reading a row does not begin with a walk of the page tables. The blocks' edges move
    from epoch to epoch. Up to one window, this is a plain shuffle.
    """
    cdef Py_ssize_t shift = <Py_ssize_t>(next_uniform(&seed) * BLOCK)
    cdef Py_ssize_t block_count = count // BLOCK + 2
    cdef Py_ssize_t block, k
    cdef Py_ssize_t* order = <Py_ssize_t*>memory.reserve((count + block_count) * sizeof(Py_ssize_t))
    cdef Py_ssize_t* blocks = order + count
    cdef Py_ssize_t done = 0
    for k in range(block_count):
        blocks[k] = k
    shuffle(blocks, block_count, &seed)
    for block in blocks[:block_count]:
        for k in range(max(0, block * BLOCK - shift), min(count, (block + 1) * BLOCK - shift)):
            order[done] = rows[k]
            done += 1
    for k in range((count + WINDOW - 1) // WINDOW):
        shuffle(order + k * WINDOW, min(<Py_ssize_t>WINDOW, count - k * WINDOW), &seed)
    return order
