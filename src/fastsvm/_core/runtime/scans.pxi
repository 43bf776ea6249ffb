"""Passes over the caller's arrays that numpy would make with temporary copies, or with more overhead than work.

It takes FASTEST from simd.pxi, and Buffer from memory.pxi.
"""

ctypedef fused index:
    int32_t
    int64_t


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
