"""Kernel values within a class, which every pair of that class needs, and so are computed only once.

Takes Source and Span from source.pxi, Picking and pick_rows from picking.pxi, and part_of from precomputed.pxi.
"""

cdef enum:
    SHARED_ROWS = 4 * SIMD_RUN  # at a time: enough to repay reading the strips, and few enough to stay in a cache

cdef enum RowState:
    ABSENT, BEING_WRITTEN, STORED


@cython.final
cdef class ClassBlocks:
    """Room for each row's float32 values with the members of its own class. Threads may share it.

    `members` are the rows by class, and `starts` says where each class begins. Memory is touched only as it is used.
    """

    cdef const Py_ssize_t[::1] members, starts
    cdef Py_ssize_t[::1] class_of, column_of  # (rows,): -1 for a row that is no member
    cdef Py_ssize_t[::1] corners  # (classes,): where each block begins in `values`
    cdef Py_ssize_t[::1] states  # (rows,), atomic
    cdef Buffer values

    def __init__(self, const Py_ssize_t[::1] members, const Py_ssize_t[::1] starts, Py_ssize_t rows):
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t label, column
        cdef Span own
        self.members = members
        self.starts = starts
        self.class_of, self.column_of = np.full((2, rows), -1, np.intp)
        self.corners = np.empty(len(starts) - 1, np.intp)
        self.states = np.full(rows, ABSENT, np.intp)
        for label in range(len(starts) - 1):
            own = self.members_of(label)
            self.corners[label] = total
            total += own.count * own.count
            for column in range(own.count):
                self.class_of[own.at[column]] = label
                self.column_of[own.at[column]] = column
        self.values = Buffer()
        self.values.reserve(total * sizeof(float))

    cdef Span members_of(self, Py_ssize_t label) noexcept nogil:
        return Span(indices_at(self.members) + self.starts[label], self.starts[label + 1] - self.starts[label], True)

    cdef Span first_run(self, Span rows) noexcept nogil:
        """The rows up to the first one of another class."""
        cdef Py_ssize_t count = 0
        while count < rows.count and self.class_of[rows.at[count]] == self.class_of[rows.at[0]]:
            count += 1
        return Span(rows.at, count, rows.repeated)

    cdef char* line_of(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t label = self.class_of[row]
        cdef Py_ssize_t start = self.corners[label] + self.column_of[row] * self.members_of(label).count
        return <char*>self.values.data + start * sizeof(float)

    cdef char* find(self, Py_ssize_t row) noexcept nogil:
        """A member's values, or NULL if they are not stored yet."""
        return self.line_of(row) if atomic_read(&self.states[row]) == STORED else NULL

    cdef void store(self, Py_ssize_t row, const char* line) noexcept nogil:
        """Keep a member's values, unless another thread came first."""
        if atomic_replace(&self.states[row], ABSENT, BEING_WRITTEN):
            memcpy(self.line_of(row), line, self.members_of(self.class_of[row]).count * sizeof(float))
            atomic_swap(&self.states[row], STORED)


@cython.final
cdef class PairSource(Source):
    """One worker's source for pairs of classes. It gives the very bits of its inner sources.

    Those are two of a kind, one for each side of a pair, so that each can keep its side's strips. Only float32
    blocks whose targets come class by class are shared.
    """

    cdef ClassBlocks blocks
    cdef Source first, second
    cdef Buffer fresh, columns
    cdef char* lines[SHARED_ROWS]

    def __init__(self, ClassBlocks blocks not None, Source first not None, Source second not None):
        self.blocks = blocks
        self.first = first
        self.second = second
        self.fresh = Buffer()
        self.columns = Buffer()
        self.take_after(first)

    cdef int block(self, bint precise, Span rows, Span targets, void* out, Py_ssize_t stride) except -1 nogil:
        cdef Span left = self.blocks.first_run(targets)
        cdef Span right = self.blocks.first_run(Span(targets.at + left.count, targets.count - left.count,
                                                     targets.repeated))
        if precise or left.count + right.count < targets.count or not right.count:
            return self.first.block(precise, rows, targets, out, stride)
        cdef Py_ssize_t done = 0
        cdef Span batch
        cdef float* corner
        while done < rows.count:
            batch = self.blocks.first_run(part_of(rows, done, SHARED_ROWS))
            corner = <float*>out + done * stride
            self.write_side(self.first, batch, left, left.count, corner, stride)
            self.write_side(self.second, batch, right, stride - left.count, corner + left.count, stride)
            done += batch.count
        return 0

    cdef int write_side(self, Source side, Span rows, Span targets, Py_ssize_t padded, float* out,
                        Py_ssize_t stride) except -1 nogil:
        """Write the values of one class's rows with one class's targets."""
        cdef Picking job = Picking(self.ops(False), &self.lines[0], NULL, targets.count, padded, out, stride)
        cdef Py_ssize_t label = self.blocks.class_of[rows.at[0]]
        if label >= 0 and label == self.blocks.class_of[targets.at[0]]:
            self.find_own_lines(side, rows, self.blocks.members_of(label))
            job.columns = self.columns_of(targets)
        else:
            self.compute(side, rows, targets, self.lines)
        return pick_rows(&job, rows.count, self.team)

    cdef int find_own_lines(self, Source side, Span rows, Span members) except -1 nogil:
        """Point `lines` at the rows' values with their class's members. Any that are new are computed and stored."""
        cdef Py_ssize_t[SHARED_ROWS] missing
        cdef char* computed[SHARED_ROWS]
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t r
        for r in range(rows.count):
            self.lines[r] = self.blocks.find(rows.at[r])
            missing[count] = rows.at[r]
            count += self.lines[r] == NULL
        self.compute(side, Span(&missing[0], count, False), members, computed)
        for r in range(rows.count - 1, -1, -1):
            if self.lines[r] == NULL:
                count -= 1
                self.lines[r] = computed[count]
                self.blocks.store(rows.at[r], computed[count])
        return 0

    cdef int compute(self, Source side, Span rows, Span targets, char** lines) except -1 nogil:
        """Point `lines` at the rows' values with the targets, which last until the next call."""
        cdef Py_ssize_t stride = round_up(targets.count, self.ops(False).strip_lanes)
        cdef float* values = <float*>self.fresh.reserve(rows.count * stride * sizeof(float))
        cdef Py_ssize_t r
        for r in range(rows.count):
            lines[r] = <char*>(values + r * stride)
        return side.block(False, rows, targets, values, stride)

    cdef const Py_ssize_t* columns_of(self, Span targets) except? NULL nogil:
        """The targets' places in their class, or NULL if they are its first members, in order."""
        cdef Py_ssize_t* columns = <Py_ssize_t*>self.columns.reserve(targets.count * sizeof(Py_ssize_t))
        cdef bint are_first = True
        cdef Py_ssize_t t
        for t in range(targets.count):
            columns[t] = self.blocks.column_of[targets.at[t]]
            are_first &= columns[t] == t
        return NULL if are_first else columns

    # The rest is the first source's.

    cdef Py_ssize_t evaluations(self) noexcept nogil:
        return self.first.evaluations() + self.second.evaluations()

    cdef int aim(self, bint precise, Span targets) except -1 nogil:
        return self.first.aim(precise, targets)

    cdef int row(self, Py_ssize_t row, void* out) except -1 nogil:
        return self.first.row(row, out)

    cdef double diagonal(self, Py_ssize_t row) noexcept nogil:
        return self.first.diagonal(row)

    cdef int apply(self, bint precise, Span rows, const double* weights, Span targets, double* out) except -1 nogil:
        return self.first.apply(precise, rows, weights, targets, out)

    cdef int apply_within(self, Span rows, const double* weights, double* out) except -1 nogil:
        return self.first.apply_within(rows, weights, out)

    cdef int bound_rounding(self, Span rows, const double* weights, Span targets, const double* reaches,
                            double* errors) except -1 nogil:
        return self.first.bound_rounding(rows, weights, targets, reaches, errors)
