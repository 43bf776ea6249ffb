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
    cdef Py_ssize_t k
    for k in range((<BitMatrix>bits).plain.read_sparse(row, x, columns)):
        (<BitMatrix>bits).words[row, columns[k] >> 6] |= <uint64_t>1 << (columns[k] & 63)
        if x[k] != 1:
            atomic_swap(&(<BitMatrix>bits).has_others, 1)
