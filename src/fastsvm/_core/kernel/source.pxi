"""The one interface through which the solver sees a kernel.

Takes nothing from its siblings. source.pxd has the fields, and Span.
"""

cdef double COSTLY_NANOSECONDS = 2.5  # about what it takes to keep a value in fresh memory


cdef class Source:
    """Kernel values between numbered rows, in float32 or (`precise`) float64.

    With the error coefficients e, one term of `apply` is off by at most
    |weight| * (e[row] + e[target]) * the unit roundoff, and by K times that if the source `is_local`.
    """

    cdef void take_after(self, Source inner) noexcept:
        """Adopt the traits of a source whose values this one passes on."""
        self.isa = inner.isa
        self.team = inner.team
        self.error_coefficients = inner.error_coefficients
        self.nanoseconds = inner.nanoseconds
        self.is_local = inner.is_local
        self.is_indexed = inner.is_indexed
        self.is_rounded = inner.is_rounded
        self.has_quick_rows = inner.has_quick_rows
        self.is_collapsed = inner.is_collapsed

    cdef const simd_ops* ops(self, bint precise) noexcept nogil:
        return self.isa.float64 if precise else self.isa.float32

    cdef bint is_costly(self) noexcept nogil:
        """Is a value worth keeping, at the price of fresh memory?"""
        return self.nanoseconds >= COSTLY_NANOSECONDS

    cdef Py_ssize_t evaluations(self) noexcept nogil:
        """How many kernel values have been computed so far."""
        return 0

    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil:
        """out[r * stride + t] = K(rows[r], targets[t]). The stride is a whole number of strips."""
        with gil:
            raise NotImplementedError

    cdef int aim(self, bint precise, Span targets) except -1 nogil:
        """Get ready for many calls of `row`, which may come between other calls. The span must outlast them."""
        self.aimed = targets
        self.is_aimed_precisely = precise
        return 0

    cdef int row(self, Py_ssize_t row, void* out) except -1 nogil:
        """One row of a block, with the same bits."""
        cdef Py_ssize_t stride = round_up(self.aimed.count, self.ops(self.is_aimed_precisely).strip_lanes)
        return self.block(self.is_aimed_precisely, Span(&row, 1, False), self.aimed, out, stride)

    cdef double diagonal(self, Py_ssize_t row) noexcept nogil:
        """About K(row, row). Only the tiles and a source that `has_quick_rows` know."""
        return 0

    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil:
        """out[t] = sum over r of weights[r] K(rows[r], targets[t]). The rows are distinct."""
        with gil:
            raise NotImplementedError

    cdef int expect(self, bint precise, Span rows, Span targets) except -1 nogil:
        """A hint that these rows will be applied, in more than one call."""
        return 0

    cdef int apply_within(self, Span rows, const double* weights, double* out) except -1 nogil:
        """`apply` in float64, with the rows as their own targets."""
        return self.apply(True, rows, weights, rows, out)

    cdef int bound_rounding(self, Span rows, const double* weights, Span targets, const double* reaches,
                            double* errors) except -1 nogil:
        """For a source that `is_rounded`: the bound of rounding.pxi on each target's float32 sum, given its reach."""
        with gil:
            raise NotImplementedError

    def within_array(self, const Py_ssize_t[::1] rows, const double[::1] weights):
        """`apply_within`, for Python."""
        sums = np.empty(rows.shape[0])
        cdef double[::1] out = sums
        with nogil:
            self.apply_within(span(rows, False), doubles_at(weights), doubles_at(out))
        return sums

    def block_array(self, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] targets, bint precise,
                    bint repeated=False):
        """`block`, for Python."""
        cdef Py_ssize_t stride = round_up(targets.shape[0], self.ops(precise).strip_lanes)
        values = np.empty((rows.shape[0], stride), np.float64 if precise else np.float32)
        cdef unsigned char[:, ::1] out = values.view(np.uint8)
        with nogil:
            self.block(precise, span(rows, False), span(targets, repeated), &out[0, 0], stride)
        return values[:, :targets.shape[0]]

    def rows_array(self, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] targets, bint precise):
        """`aim` and `row`, for Python."""
        cdef Py_ssize_t stride = round_up(targets.shape[0], self.ops(precise).strip_lanes)
        cdef Py_ssize_t r
        values = np.empty((rows.shape[0], stride), np.float64 if precise else np.float32)
        cdef unsigned char[:, ::1] out = values.view(np.uint8)
        with nogil:
            self.aim(precise, span(targets, False))
            for r in range(rows.shape[0]):
                self.row(rows[r], &out[r, 0])
        return values[:, :targets.shape[0]]

    def apply_array(self, const Py_ssize_t[::1] rows, const double[::1] weights, const Py_ssize_t[::1] targets,
                    bint precise, bint repeated=False):
        """`apply`, for Python."""
        sums = np.empty(targets.shape[0])
        cdef double[::1] out = sums
        with nogil:
            self.apply(precise, span(rows, False), doubles_at(weights), span(targets, repeated), doubles_at(out))
        return sums


cdef inline Span span(const Py_ssize_t[::1] rows, bint repeated) noexcept nogil:
    return Span(indices_at(rows), rows.shape[0], repeated)
