"""The linear kernel's shortcut: a weighted sum of kernel rows is one product with w.

Takes Source and Span from source.pxi, and Rows from packing.pxi.
"""


cdef struct CollapsedProduct:
    void* rows  # Rows
    const simd_ops* ops
    MatrixView X  # only its width and precision
    Span targets
    const double* w
    double* out
    char* scratch
    Py_ssize_t scratch_bytes


@cython.final
cdef class CollapsedSource(Source):
    """A linear kernel's source, whose `apply` costs (rows + targets) x features. Blocks come from the tiles."""

    cdef Source tiles
    cdef Rows rows
    cdef double[::1] w  # (features + 1,)
    cdef Buffer scratch

    def __init__(self, Source tiles, Rows rows):
        self.tiles = tiles
        self.rows = rows
        self.w = np.zeros(rows.matrix.features + 1)
        self.scratch = Buffer()
        self.take_after(tiles)
        self.nanoseconds = min(tiles.nanoseconds, 1.0)  # a round needs few values, so it is never costly
        self.is_collapsed = True

    cdef Py_ssize_t evaluations(self) noexcept nogil:
        return self.tiles.evaluations()

    cdef int aim(self, bint precise, Span targets) except -1 nogil:
        return self.tiles.aim(precise, targets)

    cdef int row(self, Py_ssize_t row, void* out) except -1 nogil:
        return self.tiles.row(row, out)

    cdef double diagonal(self, Py_ssize_t row) noexcept nogil:
        return self.tiles.diagonal(row)

    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil:
        return self.tiles.block(precise, rows, targets, out, stride)

    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil:
        """Add the weighted rows up into w, and multiply each target by it."""
        cdef MatrixView X = MatrixView(NULL, NULL, NULL, self.w.shape[0] - 1, 0, not precise, 0, self.ops(precise),
                                       self.isa.float64)
        cdef CollapsedProduct job = CollapsedProduct(<void*>self.rows, X.ops, X, targets, &self.w[0], out, NULL,
                                                     round_up(self.rows.scratch_bytes(), 128))
        cdef Py_ssize_t k
        job.scratch = <char*>self.scratch.reserve(self.team.size * job.scratch_bytes)
        self.w[:] = 0
        for k in range(rows.count):
            add(&X, fetch(&job, rows.at[k], 0), weights[k], &self.w[0])
        return self.team.run(multiply_row, &job, targets.count, 10 + self.rows.sizes.mean_length)


cdef inline RowView fetch(const CollapsedProduct* job, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
    return (<Rows>job.rows).fetch(job.ops, index, job.scratch + member * job.scratch_bytes)


cdef void multiply_row(void* context, Py_ssize_t k, Py_ssize_t member) noexcept nogil:
    cdef CollapsedProduct* job = <CollapsedProduct*>context
    job.out[k] = dot(&job.X, fetch(job, job.targets.at[k], member), job.w)
