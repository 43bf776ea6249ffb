@cython.final
cdef class RowCache(Source):
    cdef Source inner
    cdef double limit  # bytes
    cdef const simd_ops* held  # the precision of the values
    cdef Py_ssize_t[::1] column_of, slot_of  # (rows,): a row's place in `values`, across and down; -1 if it has none
    cdef Py_ssize_t* covered  # (width,): the targets that each kernel row has values for
    cdef Py_ssize_t width, stride, filled, capacity
    cdef Py_ssize_t usable  # the slots that the ring has so far
    cdef Buffer values  # (capacity, stride), in which the next kernel row goes to slot `filled`
    cdef bint has_wrapped  # so the slots from there on may be in use too
    cdef Buffer columns, missing, offsets, weights, sums, spare
    cdef Py_ssize_t terms  # in the sum that the team is working on
    cdef bint is_eager  # the solver expects to need the same values many times, so even cheap ones are kept
    cdef bint is_lavish  # the solver expects most rows to move again and again, so they may take all of `limit`
    cdef bint is_pinned  # later problems will need these rows, so no subset of them takes their place

    cdef bint repays_picking(self, Py_ssize_t columns) noexcept nogil
    cdef int hold(self, bint precise, Span targets) except -1 nogil
    cdef bint has_columns(self, const simd_ops* ops, Span targets) noexcept nogil
    cdef bint holds(self, Py_ssize_t row) noexcept nogil
    cdef void* kernel_row(self, Py_ssize_t row) except NULL nogil
    cdef bint serves(self, const simd_ops* ops, Span targets) except -1 nogil
    cdef bint covers(self, Span rows) noexcept nogil
    cdef int cover(self, const simd_ops* ops, Span rows, double limit) except -1 nogil
    cdef Span find_missing(self, Span rows) noexcept nogil
    cdef int fill(self, bint precise, Span rows) except -1 nogil
    cdef void make_room(self, Py_ssize_t count) noexcept nogil
