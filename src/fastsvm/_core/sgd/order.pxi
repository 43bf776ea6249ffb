"""The order of an epoch."""

cdef enum:
    BLOCK = 16
    WINDOW = 8192


def shuffled(const Py_ssize_t[::1] rows, uint64_t seed):
    """Random blocks of neighbouring rows fill one window after another, and each window is shuffled.

    A window mixes 512 places in the data, which is plenty even if it is sorted, and few enough
    pages that reading a row does not begin with a walk of the page ops. The blocks' edges move
    from epoch to epoch. Up to one window, this is a plain shuffle.
    """
    cdef Py_ssize_t count = rows.shape[0], shift = <Py_ssize_t>(next_uniform(&seed) * BLOCK), block, k, done = 0
    cdef Py_ssize_t[::1] blocks = np.arange(count // BLOCK + 2)
    result = np.empty(count, np.intp)
    cdef Py_ssize_t[::1] order = result
    with nogil:
        shuffle(&blocks[0], blocks.shape[0], &seed)
        for block in range(blocks.shape[0]):
            for k in range(max(0, blocks[block] * BLOCK - shift), min(count, (blocks[block] + 1) * BLOCK - shift)):
                order[done] = rows[k]
                done += 1
        for k in range((count + WINDOW - 1) // WINDOW):
            shuffle(&order[k * WINDOW], min(<Py_ssize_t>WINDOW, count - k * WINDOW), &seed)
    return result
