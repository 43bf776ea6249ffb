"""One row against a model, with the roles swapped: the support vectors fill the lanes.

From kernel/, it needs Matrix (matrix.pxi), Rows and PackedRows (packing.pxi), and sort_into_segments (expansion.pxi).
"""


@cython.final
cdef class Query:
    """Room for one row and its kernel values, which serves one thread at a time.

    `view` views `row`, an array of one row that each call overwrites.
    """

    cdef readonly Matrix view
    cdef object row
    cdef Rows rows
    cdef PackedRows packed
    cdef Team team
    cdef double[::1] kernel_row  # (support vectors,), and a strip's padding

    def __init__(self, Rows vectors, Matrix view, row):
        self.view = view
        self.row = row
        self.rows = Rows(vectors.formula, view)
        self.packed = PackedRows()
        self.team = Team(1)
        self.kernel_row = np.empty(vectors.matrix.rows + vectors.formula.isa.float64.strip_lanes)

    cdef int pack(self, const simd_ops* ops) except -1 nogil:
        cdef Py_ssize_t only_row = 0
        self.view.measure(self.team)
        return self.rows.pack(ops, Span(&only_row, 1, False), self.packed, self.team)


@cython.final
cdef class SingleRowPredictor:
    """Evaluates one row at a time, with the bits of a float64 Expansion. It never changes, so threads may share it."""

    cdef const simd_ops* ops
    cdef Buffer strips  # the support vectors
    cdef Py_ssize_t count  # of support vectors
    cdef Py_ssize_t strip_bytes
    cdef const double[::1] weights, intercepts
    cdef const ptrdiff_t[::1] places  # by weight: its support vector
    cdef const Py_ssize_t[::1] segment_starts, segment_columns  # as in Expansion

    def __init__(self, Rows vectors, rows, columns, weights, intercepts):
        self.ops = vectors.formula.isa.float64
        self.strips = Buffer()
        self.count = vectors.matrix.rows
        self.strip_bytes = vectors.strip_bytes(self.ops)
        self.pack(vectors)

        order, starts, _ = sort_into_segments(rows, columns, pieces(self.count, SIMD_RUN))
        self.places = rows[order]
        self.weights = weights[order]
        self.intercepts = np.array(intercepts)
        self.segment_starts = starts
        self.segment_columns = columns[order[starts[:len(starts) - 1]]]

    def values(self, X, Query query not None):
        """The decision values of the one row in X, as (1, columns)."""
        result = np.zeros((1, self.intercepts.shape[0]))
        cdef double[:, ::1] out = result
        query.row[...] = X
        with nogil:
            query.pack(self.ops)
            self.fill_kernel_row(query)
            self.add_weighted_sums(&query.kernel_row[0], &out[0, 0])
        return result

    cdef int pack(self, Rows vectors) except -1:
        cdef const Py_ssize_t[::1] everything = np.arange(self.count)
        cdef Py_ssize_t strips = pieces(self.count, self.ops.strip_lanes)
        cdef char* memory = <char*>self.strips.reserve(strips * self.strip_bytes + vectors.scratch_bytes())
        cdef char* scratch = memory + strips * self.strip_bytes
        cdef simd_strip strip
        cdef Py_ssize_t index
        for index in range(strips):
            strip = self.strip(index)
            vectors.pack_strip(self.ops, &everything[index * self.ops.strip_lanes], &strip, scratch, NULL)
        return 0

    cdef simd_strip strip(self, Py_ssize_t index) noexcept nogil:
        cdef double* halves = <double*>(<char*>self.strips.data + index * self.strip_bytes)
        cdef Py_ssize_t lanes = self.ops.strip_lanes
        return simd_strip(halves + lanes, halves, NULL, min(lanes, self.count - index * lanes))

    cdef void fill_kernel_row(self, Query query) noexcept nogil:
        """Compute the kernel values between the query and the support vectors."""
        cdef simd_strip strip
        cdef Py_ssize_t index
        for index in range(pieces(self.count, self.ops.strip_lanes)):
            strip = self.strip(index)
            self.ops.tile(&query.rows.formula.kernel, &query.packed.rows, 0, 1, &strip,
                          &query.kernel_row[index * self.ops.strip_lanes], 0)

    cdef void add_weighted_sums(self, const double* kernel_row, double* out) noexcept nogil:
        """Add each column's weighted kernel values, in an Expansion's order, and then its intercept."""
        cdef Py_ssize_t segment, start, count, column
        for segment in range(self.segment_columns.shape[0]):
            start = self.segment_starts[segment]
            count = self.segment_starts[segment + 1] - start
            column = self.segment_columns[segment]
            out[column] += self.ops.picked_sum(kernel_row, &self.places[start], count, &self.weights[start])
        for column in range(self.intercepts.shape[0]):
            out[column] += self.intercepts[column]
