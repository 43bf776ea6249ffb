"""pcg.h, for Python. It needs no sibling."""


@cython.final
cdef class Seeds:
    """What numpy's default_rng([first, second]) would give."""

    cdef pcg generator

    def __init__(self, uint64_t first, uint64_t second=0):
        self.generator = pcg_seeded(first, second)

    def draw(self, Py_ssize_t count):
        """integers(2**63, size=count), unsigned."""
        seeds = np.empty(count, np.uint64)
        cdef uint64_t[::1] seed = seeds
        cdef Py_ssize_t k
        for k in range(count):
            seed[k] = pcg_next(&self.generator) >> 1
        return seeds

    def permutation(self, Py_ssize_t count):
        items = np.empty(count, np.intp)
        cdef Py_ssize_t[::1] item = items
        pcg_permute(&self.generator, <ptrdiff_t*>indices_at(item), count)
        return items
