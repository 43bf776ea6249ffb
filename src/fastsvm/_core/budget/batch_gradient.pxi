"""The gradient of the loss, as one batch of the rows estimates it.

It takes RowLoss from losses.pxi, Batches from batches.pxi, and all of packing.pxi and gradient.pxi.
"""

cdef enum:
    FEW_COLUMNS = 4  # would fill too little of a panel


@cython.final
cdef class BatchGradient(Gradient):
    """The gradient of `factor` times the sum of the rows' losses. Rows are placed as they are drawn.

    With `skips_zeros`, a kernel that would take the dense form takes the sparse one.
    """

    cdef Design rows
    cdef const double[::1] centre
    cdef double scale, factor
    cdef RowLoss loss
    cdef Batches batches
    cdef Py_ssize_t step

    def __init__(self, recipe, double[:, ::1] Z, double[:, ::1] A, Design rows, const double[::1] centre, RowLoss loss,
                 double factor, Batches batches, str isa, bint precise, bint skips_zeros, Team team):
        if not rows.features == centre.shape[0] == Z.shape[0]:
            raise ValueError("The rows do not match the vectors.")
        self.rows = rows
        self.centre = centre
        self.scale = recipe.scale
        self.loss = loss
        self.factor = factor
        self.batches = batches
        self.prepare(recipe, find_isa(isa).float64 if precise else find_isa(isa).float32, Z, A, batches.size, team)
        if skips_zeros and self.packed.kernel.form == SIMD_DENSE:
            self.packed.kernel.form = SIMD_SPARSE

    def at(self, Py_ssize_t step):
        """The loss as that step's batch estimates it, and its gradient by Z and by A."""
        cdef double loss
        with nogil:
            loss = self.measure(step)
        return loss, np.array(self.by_vectors), np.array(self.by_weights)

    cdef double measure(self, Py_ssize_t step) except? -1 nogil:
        """Set the gradient from this step's batch, and return the loss."""
        self.step = step
        pack(&self.packed, self.team)
        self.add_up()
        return self.join_tail(self.packed.columns)

    cdef Py_ssize_t load_part(self, Py_ssize_t part, Scratch* own, double* tail) noexcept nogil:
        cdef Py_ssize_t first = part * PART_ROWS
        cdef Py_ssize_t count = min(<Py_ssize_t>PART_ROWS, self.batches.size - first)
        cdef Draw[PART_ROWS] draws
        cdef Py_ssize_t kept = 0
        cdef Py_ssize_t r
        for r in range(count):
            draws[r] = self.batches.draw(self.step, first + r)
            prefetch_row(&self.rows.X, view_row(&self.rows.X, draws[r].row))
            self.loss.fetch(draws[r].row)
        for r in range(count):
            self.load_row(draws[r].row, own, r)
        self.expand(own, count)
        for r in range(count):
            self.read_values(own, r)
            if self.take_slopes(draws[r], own.values, tail):
                self.keep_row(own, r, kept)
                kept += 1
        return kept

    cdef void load_row(self, Py_ssize_t row, Scratch* own, Py_ssize_t r) noexcept nogil:
        cdef const simd_ops* ops = self.packed.ops
        cdef char* x = real_at(ops, own.x, self.starts[r])
        cdef int32_t* features = own.features + self.starts[r] if self.packed.kernel.form == SIMD_SPARSE else NULL
        cdef Py_ssize_t length
        if ops.itemsize == 4:
            length = place_row(&self.rows.X, row, &self.centre[0], self.scale, <float*>x, features)
        else:
            length = place_row(&self.rows.X, row, &self.centre[0], self.scale, <double*>x, features)
        own.stops[r] = self.starts[r] + length
        set_real(ops, own.halves, r, half_of(&self.packed, ops.row_squares(x, length)))

    cdef void expand(self, Scratch* own, Py_ssize_t count) noexcept nogil:
        """Compute the rows' kernel values and, if the columns are many, their weighted sums in place of G."""
        cdef Packed* packed = &self.packed
        cdef simd_rows rows = self.rows_in(own)
        cdef simd_factor K = simd_factor(own.K, packed.stride, 1)
        cdef Py_ssize_t width = packed.column_width
        kernel_values(packed, &packed.kernel, &rows, count, own.K)
        if packed.columns > FEW_COLUMNS:
            packed.ops.product(&K, count, packed.vectors, packed.by_vector, width, width, own.G)

    cdef void read_values(self, Scratch* own, Py_ssize_t r) noexcept nogil:
        """Set `own.values` to a row's decision values."""
        cdef Packed* packed = &self.packed
        cdef const char* K = real_at(packed.ops, own.K, r * packed.stride)
        cdef Py_ssize_t c
        for c in range(packed.columns):
            if packed.columns > FEW_COLUMNS:
                own.values[c] = get_real(packed.ops, own.G, r * packed.column_width + c)
            else:
                own.values[c] = packed.ops.row_dot(K, &self.A[c, 0], packed.vectors)
            own.values[c] += self.A[c, packed.vectors]

    cdef bint take_slopes(self, Draw draw, double* values, double* tail) noexcept nogil:
        """Turn a row's values into its slopes, and add its share to the tail. Is any slope other than zero?"""
        cdef Py_ssize_t columns = self.packed.columns
        cdef double share = self.factor * draw.share
        cdef bint has_slope = False
        cdef Py_ssize_t c
        tail[columns] += share * self.loss.to_slopes(draw.row, columns, values)
        for c in range(columns):
            values[c] *= share
            tail[c] += values[c]
            has_slope |= values[c] != 0
        return has_slope

    cdef void keep_row(self, Scratch* own, Py_ssize_t r, Py_ssize_t place) noexcept nogil:
        """Move a row up to that place, with its slopes."""
        cdef Packed* packed = &self.packed
        cdef Py_ssize_t c
        for c in range(packed.columns):
            set_real(packed.ops, own.G, place * packed.column_width + c, own.values[c])
        if r == place:
            return
        cdef Py_ssize_t length = own.stops[r] - self.starts[r]
        own.stops[place] = self.starts[place] + length
        copy_line(packed.ops, own.x, packed.features + 1, r, place)
        copy_line(packed.ops, own.K, packed.stride, r, place)
        copy_line(packed.ops, own.halves, 1, r, place)
        if packed.kernel.form == SIMD_SPARSE:
            memcpy(own.features + self.starts[place], own.features + self.starts[r], (length + 1) * sizeof(int32_t))


cdef inline void copy_line(const simd_ops* ops, char* lines, Py_ssize_t length, Py_ssize_t source,
                           Py_ssize_t target) noexcept nogil:
    memcpy(real_at(ops, lines, target * length), real_at(ops, lines, source * length), length * ops.itemsize)


cdef Py_ssize_t place_row(const MatrixView* X, Py_ssize_t row, const double* centre, double scale, floating* out,
                          int32_t* features) noexcept nogil:
    """Write a placed row and a 1 after it, and return its length. With `features`, only its non-zeros are kept."""
    cdef RowView view = view_row(X, row)
    cdef Py_ssize_t k, column
    if view.columns:
        for k in range(X.features):
            out[k] = <floating>((0 - centre[k]) * scale)
        for k in range(view.length):
            column = view.columns[k]
            out[column] = <floating>((value_at(X, view, k) - centre[column]) * scale)
    elif X.is_single:
        for k in range(view.length):
            out[k] = <floating>(((<const float*>view.values)[k] - centre[k]) * scale)
    else:
        for k in range(view.length):
            out[k] = <floating>(((<const double*>view.values)[k] - centre[k]) * scale)
    out[X.features] = 1
    return squeeze(out, X.features + 1, features) - 1 if features else X.features


cdef inline Py_ssize_t squeeze(floating* values, Py_ssize_t length, int32_t* features) noexcept nogil:
    """Move the non-zeros to the front, with their places in `features`, and count them. It does not branch."""
    cdef Py_ssize_t kept = 0
    cdef Py_ssize_t k
    cdef floating value
    for k in range(length):
        value = values[k]
        values[kept] = value
        features[kept] = <int32_t>k
        kept += value != 0
    return kept
