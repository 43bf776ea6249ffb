"""Rows of zeros and ones, 64 to a word."""


@cython.final
cdef class BitMatrix(Matrix):
    """Another matrix's rows, for the bits form. It is of no use unless it `is_binary`."""

    cdef uint64_t[:, ::1] words
    cdef Matrix plain
    cdef Py_ssize_t has_others  # values than 0 and 1

    def __init__(self, Matrix plain not None, Team team not None):
        self.plain, self.rows, self.features = plain, plain.rows, round_up(plain.features, 64)
        self.norms, self.nonzeros, self.largest_norm = plain.norms, plain.nonzeros, plain.largest_norm
        self.total_nonzeros, self.most_nonzeros = plain.total_nonzeros, plain.most_nonzeros
        self.words, self.scratch = np.zeros((self.rows, self.features // 64), np.uint64), Buffer()
        self.scratch.reserve(team.size * scratch_length(plain) * sizeof(double))
        with nogil:
            team.run(set_bits, <void*>self, self.rows, 10 + plain.longest)

    @property
    def is_binary(self):
        return not self.has_others


cdef void set_bits(void* bits, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef double* x = <double*>(<BitMatrix>bits).scratch.data + member * scratch_length((<BitMatrix>bits).plain)
    cdef int32_t* columns = <int32_t*>(x + (<BitMatrix>bits).plain.longest)
    cdef uint64_t* words = &(<BitMatrix>bits).words[row, 0]
    cdef Py_ssize_t k, ones = 0, features = (<BitMatrix>bits).plain.features
    if (<BitMatrix>bits).plain.longest < features:
        for k in range((<BitMatrix>bits).plain.read_sparse(row, x, columns)):
            words[columns[k] >> 6] |= <uint64_t>(x[k] == 1) << (columns[k] & 63)
            ones += x[k] == 1
    else:
        (<BitMatrix>bits).plain.read(row, x)
        ones = gather_ones(x, features, words)
    if ones != (<BitMatrix>bits).nonzeros[row]:
        atomic_swap(&(<BitMatrix>bits).has_others, 1)


cdef inline Py_ssize_t gather_ones(const double* x, Py_ssize_t features, uint64_t* words) noexcept nogil:
    """Returns their count. Comparing the numbers' bits keeps the loop in the integer unit."""
    cdef uint64_t word, value, one = 0x3ff0000000000000ULL
    cdef Py_ssize_t first, k, ones = 0
    for first in range(0, features, 64):
        word = 0
        for k in range(min(features, first + 64) - 1, first - 1, -1):
            memcpy(&value, x + k, 8)
            word, ones = 2 * word + (value == one), ones + (value == one)
        words[first >> 6] = word
    return ones
