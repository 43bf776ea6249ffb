cdef struct Span:  # some row numbers
    const Py_ssize_t* at  # (count,)
    Py_ssize_t count
    bint repeated  # a hint: the same rows will be the targets of many calls


cdef class Source:
    cdef const simd_isa* isa
    cdef Team team
    cdef const double[::1] error_coefficients  # (rows,), in units of roundoff
    cdef double nanoseconds  # about what one float32 value costs: from the data's shape, never from a clock
    cdef bint is_local  # K lies in [0, 1], and a value's error is relative to it
    cdef bint is_rounded  # float32 values come from 16-bit integers, and `bound_rounding` can bound their sums
    cdef bint is_indexed  # the rows are like text, with mostly rare features
    cdef bint has_quick_rows  # a block of one row is no burden
    cdef bint is_collapsed  # `apply` does not add up kernel values, so no cache could give its bits
    cdef Span aimed  # the targets of `row`
    cdef bint is_aimed_precisely

    cdef void take_after(self, Source inner) noexcept
    cdef const simd_ops* ops(self, bint precise) noexcept nogil
    cdef bint is_costly(self) noexcept nogil
    cdef Py_ssize_t evaluations(self) noexcept nogil
    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil
    cdef int aim(self, bint precise, Span targets) except -1 nogil
    cdef int row(self, Py_ssize_t row, void* out) except -1 nogil
    cdef double diagonal(self, Py_ssize_t row) noexcept nogil
    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil
    cdef int apply_within(self, Span rows, const double* weights, double* out) except -1 nogil
    cdef int expect(self, bint precise, Span rows, Span targets) except -1 nogil
    cdef int bound_rounding(self, Span rows, const double* weights, Span targets, const double* reaches,
                            double* errors) except -1 nogil
