# The random generator. Its whole state is one number, so every fit can repeat its sequence.


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    """Uniform in [0, 1), from Knuth's MMIX generator."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return <Py_ssize_t>(state[0] >> 11) * 2.0 ** -53


cdef inline void shuffle(Py_ssize_t* items, Py_ssize_t count, uint64_t* state) noexcept nogil:
    cdef Py_ssize_t k, other
    for k in range(1, count):
        other = <Py_ssize_t>(next_uniform(state) * (k + 1))
        items[k], items[other] = items[other], items[k]


cdef extern from "runtime/pcg.h" nogil:
    ctypedef struct pcg:
        pass

    pcg pcg_seeded(uint64_t first, uint64_t second)
    uint64_t pcg_next(pcg* generator)
    void pcg_permute(pcg* generator, ptrdiff_t* items, ptrdiff_t count)
