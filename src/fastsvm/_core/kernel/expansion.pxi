"""A model's support vectors and weights, arranged for the tile.

Needs PackedRows from packing.pxi.
"""

cdef enum:
    BAND = 2048  # a thread holds the sums of this many columns at a time


cdef tuple sort_into_segments(rows, columns, Py_ssize_t runs):
    """The weights' order, where each segment starts in it, and each segment's key. The rows must be in order."""
    run_keys = columns // BAND * runs + rows // SIMD_RUN
    column_keys = columns & (BAND - 1)
    run_type = np.min_scalar_type(run_keys.max(initial=0))
    order = np.lexsort((column_keys.astype(np.uint16), run_keys.astype(run_type)))  # 16-bit keys get a radix sort
    keys = (run_keys * BAND + column_keys)[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return order, np.append(starts, len(rows)), keys[starts]


@cython.final
cdef class Expansion:
    """Packed rows with a sparse matrix of weights: one kernel expansion for each column.

    The weights are sorted by band of columns, run of rows, column and row. A segment is the part of one
    column that lies in one run. Never changed, so threads may share it.
    """

    cdef PackedRows packed
    cdef Buffer weights  # in the packed rows' precision
    cdef Py_ssize_t columns
    cdef const ptrdiff_t[::1] offsets  # by weight: where its row starts among a run's kernel values
    cdef const Py_ssize_t[::1] run_starts  # (bands * runs + 1,): a run's first segment
    cdef const Py_ssize_t[::1] segment_starts  # (segments + 1,): a segment's first weight
    cdef const Py_ssize_t[::1] segment_columns  # (segments,), within the band

    def __init__(self, PackedRows packed not None, rows, columns, weights, Py_ssize_t column_count):
        cdef const simd_ops* ops = packed.ops
        self.packed = packed
        self.columns = column_count

        runs = pieces(packed.count, SIMD_RUN)
        bands = pieces(column_count, BAND)
        order, self.segment_starts, keys = sort_into_segments(rows, columns, runs)
        self.segment_columns = keys % BAND
        self.run_starts = np.searchsorted(keys, np.arange(bands * runs + 1) * BAND)
        self.offsets = rows[order] % SIMD_RUN * ops.strip_lanes

        cdef const double[::1] ordered = weights[order]
        self.weights = Buffer()
        convert(ops, &ordered[0], ordered.shape[0], self.weights)


cdef void* convert(const simd_ops* ops, const double* values, Py_ssize_t count, Buffer into) except NULL nogil:
    """Copy the values into the buffer, in the precision of `ops`."""
    cdef void* converted = into.reserve(count * ops.itemsize)
    cdef Py_ssize_t k
    for k in range(count):
        set_real(ops, converted, k, values[k])
    return converted
