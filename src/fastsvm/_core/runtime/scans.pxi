"""Passes over the caller's arrays that numpy would make with temporary copies, or with more overhead than work.

It takes FASTEST from simd.pxi, and Buffer from memory.pxi.
"""

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    LONGEST_RANKED = 256  # the mean length of a value's row


def is_plainly_finite(array):
    """True only for a contiguous array of floats whose squares, and so its values, are all finite."""
    cdef Py_buffer view
    cdef double squares
    cdef const simd_isa* isa = FASTEST
    flags = array.flags
    kind = array.dtype
    if not (flags.forc and flags.aligned and kind.isnative and kind.char in "fd"):
        return False
    PyObject_GetBuffer(array, &view, PyBUF_ANY_CONTIGUOUS)
    cdef const simd_ops* ops = isa.float32 if view.itemsize == 4 else isa.float64
    with nogil:
        squares = ops.row_squares(view.buf, view.len // view.itemsize)
    PyBuffer_Release(&view)
    return squares < INFINITY


def rank_labels(const int64_t[:] y):
    """The distinct labels, and each row's position among them. None unless all lie from 0 to the count of rows."""
    cdef Py_ssize_t classes = 0
    cdef Py_ssize_t rows = y.shape[0]
    cdef Py_ssize_t k
    labels = np.empty(rows, np.intp)
    cdef Py_ssize_t[::1] label = labels
    cdef Buffer memory = Buffer()
    cdef Py_ssize_t* rank = <Py_ssize_t*>memory.reserve((rows + 1) * sizeof(Py_ssize_t))
    memset(rank, 0, (rows + 1) * sizeof(Py_ssize_t))
    for k in range(rows):
        label[k] = y[k]
        if not 0 <= label[k] <= rows:
            return None
        classes += not rank[label[k]]
        rank[label[k]] = True
    names = np.empty(classes, np.int64)
    cdef int64_t[::1] name = names
    for k in range(rows, -1, -1):
        if rank[k]:
            classes -= 1
            rank[k] = classes
            name[classes] = k
    for k in range(rows):
        label[k] = rank[label[k]]
    return names, labels


def is_canonical_csr(const index[::1] starts, const index[::1] columns, Py_ssize_t features):
    """Do the rows tile the columns' array, each with rising columns that are in range?"""
    cdef Py_ssize_t rows = starts.shape[0] - 1
    cdef Py_ssize_t falls = 0  # places where the columns do not rise, counted in one pass that has no branch
    cdef Py_ssize_t excused = 0  # those of them where a row starts
    cdef bint is_tiled = True
    cdef index lowest = 0
    cdef index highest = 0
    cdef Py_ssize_t row, k
    if starts[0] != 0 or starts[rows] != columns.shape[0]:
        return False
    with nogil:
        for row in range(rows):
            k = starts[row]
            if not 0 <= k <= starts[row + 1] <= columns.shape[0]:
                is_tiled = False
                break
            excused += 0 < k < starts[row + 1] and columns[k] <= columns[k - 1]
        for k in range(columns.shape[0]):
            lowest = min(lowest, columns[k])
            highest = max(highest, columns[k])
        for k in range(1, columns.shape[0]):
            falls += columns[k] <= columns[k - 1]
    return is_tiled and falls == excused and lowest == 0 and highest < features


def sort_short_rows(const index[::1] starts, const index[::1] columns, const floating[::1] values):
    """A valid CSR matrix's values and columns, with each row's columns rising. None if a row repeats a column, or if
    the rows are long. Text vectorisers leave their rows unsorted, and a sort by comparisons can take as long as a
    linear fit. Here a value's place is the count of smaller columns in its row, which needs no branch."""
    cdef Py_ssize_t rows = starts.shape[0] - 1
    cdef double comparisons = 0
    cdef Py_ssize_t row
    for row in range(rows):
        comparisons += (<double>starts[row + 1] - starts[row]) ** 2
    if comparisons > <double>LONGEST_RANKED * starts[rows]:
        return None
    sorted_values = np.empty(starts[rows], np.asarray(values).dtype)
    sorted_columns = np.empty(starts[rows], np.asarray(columns).dtype)
    cdef floating[::1] new_values = sorted_values
    cdef index[::1] new_columns = sorted_columns
    cdef bint are_distinct = True
    cdef Py_ssize_t first, length, places, place, k
    with nogil:
        for row in range(rows):
            first = starts[row]
            length = starts[row + 1] - first
            places = 0
            for k in range(first, first + length):
                place = count_below(&columns[first], length, columns[k])
                new_values[first + place] = values[k]
                new_columns[first + place] = columns[k]
                places += place
            are_distinct &= 2 * places == length * (length - 1)  # a repeat shares the lower place
    return (sorted_values, sorted_columns) if are_distinct else None


cdef inline Py_ssize_t count_below(const index* columns, Py_ssize_t length, index column) noexcept nogil:
    cdef int32_t count = 0
    cdef Py_ssize_t k
    for k in range(length):
        count += <int32_t>columns[k] < <int32_t>column  # every column fits
    return count
