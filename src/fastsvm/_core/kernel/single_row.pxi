"""One row against a small model, with the roles swapped: the support vectors fill the lanes."""


@cython.final
cdef class SingleRowPredictor:
    """Gives the bits of a float64 Expansion. It holds the GIL, so threads may share it.

    `query` views `row`, an array of one row that `values` overwrites.
    """

    cdef Rows query
    cdef object row
    cdef Team team
    cdef const simd_ops* ops
    cdef PackedRows packed
    cdef Buffer strips
    cdef Py_ssize_t count, strip_bytes  # support vectors; the size of one strip of them
    cdef double[::1] kernel_row  # (count,), and a strip's padding
    cdef const double[::1] weights, intercepts
    cdef const ptrdiff_t[::1] places  # by weight: its support vector
    cdef const Py_ssize_t[::1] segment_starts, segment_columns  # as in Expansion

    def __init__(self, Rows vectors, Matrix query, row, rows, columns, weights, intercepts):
        self.query, self.row, self.team = Rows(vectors.formula, query), row, Team(1)
        self.ops, self.packed, self.strips = vectors.formula.isa.float64, PackedRows(), Buffer()
        self.count, self.strip_bytes = vectors.matrix.rows, vectors.strip_bytes(self.ops)
        self.kernel_row = np.empty(self.count + self.ops.strip_lanes)
        order, starts, _ = sort_into_segments(rows, columns, pieces(self.count, SIMD_RUN))
        self.places, self.weights, self.intercepts = rows[order], weights[order], np.array(intercepts)
        self.segment_starts, self.segment_columns = starts, columns[order[starts[:len(starts) - 1]]]
        self.pack(vectors)

    cdef int pack(self, Rows vectors) except -1:
        cdef const Py_ssize_t[::1] everything = np.arange(self.count)
        cdef Py_ssize_t index, strips = pieces(self.count, self.ops.strip_lanes)
        cdef char* memory = <char*>self.strips.reserve(strips * self.strip_bytes + vectors.scratch_bytes())
        cdef simd_strip strip
        for index in range(strips):
            strip = self.strip(index)
            vectors.pack_strip(self.ops, &everything[index * self.ops.strip_lanes], &strip,
                               memory + strips * self.strip_bytes, NULL)
        return 0

    cdef simd_strip strip(self, Py_ssize_t index) noexcept:
        cdef double* halves = <double*>(<char*>self.strips.data + index * self.strip_bytes)
        cdef Py_ssize_t lanes = self.ops.strip_lanes
        return simd_strip(halves + lanes, halves, NULL, min(lanes, self.count - index * lanes))

    def values(self, X):
        """An array of (1, columns)."""
        result = np.zeros((1, self.intercepts.shape[0]))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t k, start, only = 0
        cdef simd_strip strip
        self.row[...] = X
        self.query.matrix.measure(self.team)
        self.query.pack(self.ops, Span(&only, 1, False), self.packed, self.team)
        for k in range(pieces(self.count, self.ops.strip_lanes)):
            strip = self.strip(k)
            self.ops.tile(&self.query.formula.kernel, &self.packed.rows, 0, 1, &strip,
                          &self.kernel_row[k * self.ops.strip_lanes], 0)
        for k in range(self.segment_columns.shape[0]):
            start = self.segment_starts[k]
            out[0, self.segment_columns[k]] += self.ops.picked_sum(
                &self.kernel_row[0], &self.places[start], self.segment_starts[k + 1] - start, &self.weights[start])
        for k in range(out.shape[1]):
            out[0, k] += self.intercepts[k]
        return result
