"""Rows of zeros and ones, 64 to a word.

Takes Matrix and scratch_length from matrix.pxi.
"""


@cython.final
cdef class BitMatrix(Matrix):
    """Another matrix's rows, for the bits form. It is of no use unless it `is_binary`."""

    cdef uint64_t[:, ::1] words
    cdef Matrix plain
    cdef Py_ssize_t has_others  # some value is neither 0 nor 1

    def __init__(self, Matrix plain not None, Team team not None):
        self.plain = plain
        self.rows = plain.rows
        self.features = round_up(plain.features, 64)
        self.norms = plain.norms
        self.nonzeros = plain.nonzeros
        self.largest_norm = plain.largest_norm
        self.total_nonzeros = plain.total_nonzeros
        self.most_nonzeros = plain.most_nonzeros
        self.words = np.zeros((self.rows, self.features // 64), np.uint64)
        self.scratch = Buffer()
        self.scratch.reserve(team.size * scratch_length(plain) * sizeof(double))
        with nogil:
            team.run(set_bits, <void*>self, self.rows, 10 + plain.longest)

    @property
    def is_binary(self):
        return not self.has_others

    cdef void set_row(self, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
        cdef double* x = <double*>self.scratch.data + member * scratch_length(self.plain)
        cdef int32_t* columns = <int32_t*>(x + self.plain.longest)
        cdef uint64_t* words = &self.words[row, 0]
        cdef Py_ssize_t count, ones
        if self.plain.longest < self.plain.features:
            count = self.plain.read_sparse(row, x, columns)
            ones = scatter_ones(x, columns, count, words)
        else:
            self.plain.read(row, x)
            ones = gather_ones(x, self.plain.features, words)
        if ones != self.nonzeros[row]:
            atomic_swap(&self.has_others, 1)


cdef void set_bits(void* bits, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    (<BitMatrix>bits).set_row(row, member)


cdef inline Py_ssize_t scatter_ones(const double* x, const int32_t* columns, Py_ssize_t count,
                                    uint64_t* words) noexcept nogil:
    """Set a bit for each 1 of a sparse row, and return their count."""
    cdef Py_ssize_t ones = 0
    cdef Py_ssize_t k
    for k in range(count):
        words[columns[k] >> 6] |= <uint64_t>(x[k] == 1) << (columns[k] & 63)
        ones += x[k] == 1
    return ones


cdef inline Py_ssize_t gather_ones(const double* x, Py_ssize_t features, uint64_t* words) noexcept nogil:
    """Set a bit for each 1 of a dense row, and return their count. Comparing bits keeps it in the integer unit."""
    cdef uint64_t one = 0x3ff0000000000000ULL
    cdef uint64_t word, value
    cdef Py_ssize_t ones = 0
    cdef Py_ssize_t first, k
    for first in range(0, features, 64):
        word = 0
        for k in range(min(features, first + 64) - 1, first - 1, -1):
            memcpy(&value, x + k, 8)
            word = 2 * word + (value == one)
            ones += value == one
        words[first >> 6] = word
    return ones
