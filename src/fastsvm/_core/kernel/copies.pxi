"""Finding the rows that repeat an earlier one. Takes Matrix from matrix.pxi."""

cdef uint64_t HASH_FACTOR = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio


cdef struct SparseRow:
    double* values
    int32_t* columns
    Py_ssize_t length


cdef struct CopySearch:
    void* matrix
    char* scratch  # two rows for each thread
    uint64_t* hashes  # (rows,)
    Py_ssize_t* originals  # (rows,)


def find_originals(Matrix matrix, Team team):
    """For each row, an earlier one with the same values, or else itself. That is the first such, unless two hashes
    collide."""
    cdef Buffer scratch = Buffer()
    scratch.reserve(2 * team.size * row_room(matrix))
    cdef uint64_t[::1] hashes = np.empty(matrix.rows, np.uint64)
    cdef CopySearch job = CopySearch(<void*>matrix, <char*>scratch.data, &hashes[0], NULL)
    with nogil:
        team.run(hash_row, &job, matrix.rows, 10 + 2 * matrix.longest)
    originals = first_with_hash(hashes)
    cdef Py_ssize_t[::1] found = originals
    job.originals = &found[0]
    with nogil:
        team.run(confirm_copy, &job, matrix.rows, 10 + matrix.longest)
    return originals


cdef object first_with_hash(const uint64_t[::1] hashes):
    """For each row, the first one with its hash, from a table with open addressing."""
    firsts = np.empty(len(hashes), np.intp)
    cdef Py_ssize_t[::1] first = firsts
    cdef Py_ssize_t[::1] table = np.full(2 * len(hashes), -1, np.intp)
    cdef Py_ssize_t row, slot
    for row in range(hashes.shape[0]):
        slot = hashes[row] % <uint64_t>table.shape[0]
        while table[slot] >= 0 and hashes[table[slot]] != hashes[row]:
            slot = (slot + 1) % table.shape[0]
        if table[slot] < 0:
            table[slot] = row
        first[row] = table[slot]
    return firsts


cdef inline Py_ssize_t row_room(Matrix matrix) noexcept nogil:
    """The bytes for one row's values and columns."""
    return round_up((matrix.longest + 1) * (sizeof(double) + sizeof(int32_t)), 128)


cdef SparseRow read_into(const CopySearch* job, Py_ssize_t row, Py_ssize_t room) noexcept nogil:
    cdef SparseRow x
    x.values = <double*>(job.scratch + room * row_room(<Matrix>job.matrix))
    x.columns = <int32_t*>(x.values + (<Matrix>job.matrix).longest + 1)
    x.length = (<Matrix>job.matrix).read_sparse(row, x.values, x.columns)
    return x


cdef void hash_row(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    cdef CopySearch* job = <CopySearch*>context
    cdef SparseRow x = read_into(job, row, 2 * member)
    cdef uint64_t total = 0
    cdef uint64_t word = 0
    cdef Py_ssize_t k
    for k in range(x.length):
        memcpy(&word, &x.values[k], sizeof(word))
        total += mixed(mixed(word) + <uint64_t>x.columns[k])
    job.hashes[row] = total


cdef inline uint64_t mixed(uint64_t word) noexcept nogil:
    word = (word ^ (word >> 32)) * HASH_FACTOR
    return word ^ (word >> 29)


cdef void confirm_copy(void* context, Py_ssize_t row, Py_ssize_t member) noexcept nogil:
    """Make a row its own original, if only its hash is another's."""
    cdef CopySearch* job = <CopySearch*>context
    if job.originals[row] == row:
        return
    cdef SparseRow copy = read_into(job, row, 2 * member)
    cdef SparseRow original = read_into(job, job.originals[row], 2 * member + 1)
    cdef bint is_copy = (copy.length == original.length
                         and memcmp(copy.values, original.values, copy.length * sizeof(double)) == 0
                         and memcmp(copy.columns, original.columns, copy.length * sizeof(int32_t)) == 0)
    if not is_copy:
        job.originals[row] = row
