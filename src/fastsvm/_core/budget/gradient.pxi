"""The gradient of a sum over rows, by an expansion's weights and vectors.

With f_c(x) = sum_j A[c, j] k(z_j, x) + b_c, and G[i, c] the slope of row i's term by f_c:

    by A[c, j]:  sum_i G[i, c] k(z_j, x_i)
    by z_j:      sum_i (G A)[i, j] dk(z_j, x_i) / dz_j

dk / dz is the epilogue's slope times x - z for the RBF kernel, the signs of that for the Laplacian, and x for the rest.
The rows are cut into parts of a fixed size, whose sums are added in order, so the threads change no bit.

It takes all of packing.pxi.
"""

cdef enum:
    PART_ROWS = 132  # a multiple of every tile's group of rows


cdef struct Scratch:  # one thread's, for one part
    char* K  # (PART_ROWS, stride)
    char* pulls  # (PART_ROWS, stride): G A, times the epilogue's slope
    char* G  # (PART_ROWS, column_width)
    char* x  # (PART_ROWS, features + 1): placed rows, each with a 1 after it
    char* halves  # (PART_ROWS,)
    double* values  # (columns,): one row's
    ptrdiff_t* stops  # (PART_ROWS,): in the sparse form, where each row's 1 is
    int32_t* features  # (PART_ROWS, features + 1): in the sparse form, those of the values in x


cdef struct Sums:  # one part's
    char* by_vectors  # (features + 1, stride): the sums of the pulls times each feature, and of the pulls alone
    char* by_weights  # (columns, stride)
    double* by_intercepts  # (columns + 1,), with the part's objective last


cdef class Gradient:
    """Adds up the gradient at Z and A, which it reads in place. A subclass gives the rows and their slopes."""

    cdef Packed packed
    cdef Team team
    cdef Py_ssize_t parts, scratch_bytes, sums_bytes
    cdef ptrdiff_t[PART_ROWS] starts  # of the rows in a Scratch
    cdef Buffer packed_memory, scratch_memory, sums_memory
    cdef double[:, ::1] Z, A
    cdef double[:, ::1] by_vectors, by_weights  # the gradient, in the shapes of Z and A

    cdef int prepare(self, recipe, const simd_ops* ops, double[:, ::1] Z, double[:, ::1] A, Py_ssize_t rows,
                     Team team) except -1:
        cdef Py_ssize_t r
        self.Z = Z
        self.A = A
        self.by_vectors = np.zeros_like(Z)
        self.by_weights = np.zeros_like(A)
        self.team = team
        self.parts = pieces(rows, PART_ROWS)
        self.packed_memory = Buffer()
        describe(&self.packed, recipe, ops, Z, A)
        lay_out(&self.packed, self.packed_memory)
        for r in range(PART_ROWS):
            self.starts[r] = r * (self.packed.features + 1)
        return self.reserve()

    cdef int reserve(self) except -1:
        cdef Packed* packed = &self.packed
        cdef Py_ssize_t each_row = packed.features + 2 + 2 * packed.stride + packed.column_width
        cdef Py_ssize_t each_lane = packed.features + 1 + packed.columns
        cdef Py_ssize_t tail = (packed.columns + 1) * sizeof(double)
        cdef Py_ssize_t indices = sizeof(ptrdiff_t) + (packed.features + 1) * sizeof(int32_t)  # of a row
        self.scratch_bytes = round_up(PART_ROWS * (each_row * packed.ops.itemsize + indices) + tail, 64)
        self.sums_bytes = round_up(each_lane * packed.stride * packed.ops.itemsize + tail, 64)
        self.scratch_memory = Buffer()
        self.sums_memory = Buffer()
        zeroed(self.scratch_memory, self.team.size * self.scratch_bytes)
        zeroed(self.sums_memory, self.parts * self.sums_bytes)
        return 0

    cdef Py_ssize_t load_part(self, Py_ssize_t part, Scratch* own, double* tail) noexcept nogil:
        """Set x, halves, K and G for the rows of this part that have a slope, and return their number.

        `tail` is the part's `by_intercepts`, at zero.
        """
        return 0

    cdef int add_up(self) except -1 nogil:
        cdef Packed* packed = &self.packed
        cdef Py_ssize_t lines = packed.features + packed.columns
        self.team.run(sum_part, <void*>self, self.parts, PART_ROWS * packed.width * (20 + lines) / 30.0)
        return self.team.run(join_line, <void*>self, lines, self.parts * packed.vectors / 4.0)

    cdef simd_rows rows_in(self, Scratch* own) noexcept nogil:
        return simd_rows(own.x, own.halves, own.features, &self.starts[0], own.stops)

    cdef Scratch scratch_of(self, Py_ssize_t member) noexcept nogil:
        cdef const simd_ops* ops = self.packed.ops
        cdef Scratch own
        own.K = <char*>self.scratch_memory.data + member * self.scratch_bytes
        own.pulls = real_at(ops, own.K, PART_ROWS * self.packed.stride)
        own.G = real_at(ops, own.pulls, PART_ROWS * self.packed.stride)
        own.x = real_at(ops, own.G, PART_ROWS * self.packed.column_width)
        own.halves = real_at(ops, own.x, PART_ROWS * (self.packed.features + 1))
        own.values = <double*>real_at(ops, own.halves, PART_ROWS)
        own.stops = <ptrdiff_t*>(own.values + self.packed.columns)
        own.features = <int32_t*>(own.stops + PART_ROWS)
        return own

    cdef Sums sums_of(self, Py_ssize_t part) noexcept nogil:
        cdef const simd_ops* ops = self.packed.ops
        cdef Sums sums
        sums.by_vectors = <char*>self.sums_memory.data + part * self.sums_bytes
        sums.by_weights = real_at(ops, sums.by_vectors, (self.packed.features + 1) * self.packed.stride)
        sums.by_intercepts = <double*>real_at(ops, sums.by_weights, self.packed.columns * self.packed.stride)
        return sums

    cdef void propagate(self, Scratch* own, Py_ssize_t count, Sums* sums) noexcept nogil:
        """From the slopes of so many rows to a part's sums."""
        cdef Packed* packed = &self.packed
        cdef const simd_ops* ops = packed.ops
        cdef simd_factor slopes = simd_factor(own.G, packed.column_width, 1)
        cdef simd_factor slopes_by_column = simd_factor(own.G, 1, packed.column_width)
        cdef simd_factor x_by_feature = simd_factor(own.x, 1, packed.features + 1)
        cdef simd_rows rows = self.rows_in(own)
        cdef simd_kernel lower_power = packed.kernel
        ops.product(&slopes_by_column, packed.columns, count, own.K, packed.width, packed.stride, sums.by_weights)
        ops.product(&slopes, count, packed.columns, packed.by_column, packed.width, packed.stride, own.pulls)
        if packed.kernel.epilogue == SIMD_POWER:
            lower_power.degree = max(packed.kernel.degree - 1, 0)
            kernel_values(packed, &lower_power, &rows, count, own.K)
        ops.chain(packed.kernel.epilogue, own.K, count * packed.stride, own.pulls)
        if packed.kernel.term == SIMD_OVERLAP:
            memcpy(sums.by_vectors, packed.by_feature, packed.features * packed.stride * ops.itemsize)
            ops.signed_sums(&x_by_feature, packed.features, count, own.pulls, packed.width, packed.stride,
                            sums.by_vectors)
        elif packed.kernel.form == SIMD_SPARSE:
            memset(sums.by_vectors, 0, (packed.features + 1) * packed.stride * ops.itemsize)
            ops.scatter(&rows, count, own.pulls, packed.width, packed.stride, sums.by_vectors)
        else:
            ops.product(&x_by_feature, packed.features + 1, count, own.pulls, packed.width, packed.stride,
                        sums.by_vectors)

    cdef void add_parts(self, Py_ssize_t line, double factor, double* total) noexcept nogil:
        """Add `factor` times one line of every part's sums, which has a number for each vector."""
        cdef Packed* packed = &self.packed
        cdef Py_ssize_t part
        for part in range(self.parts):
            packed.ops.row_add(real_at(packed.ops, self.sums_of(part).by_vectors, line * packed.stride), factor, total,
                               packed.vectors)

    cdef double join_tail(self, Py_ssize_t entry) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t part
        for part in range(self.parts):
            total += self.sums_of(part).by_intercepts[entry]
        return total

    cdef void join_weights(self, Py_ssize_t column) noexcept nogil:
        cdef double* total = &self.by_weights[column, 0]
        memset(total, 0, self.packed.vectors * sizeof(double))
        self.add_parts(self.packed.features + 1 + column, 1, total)
        total[self.packed.vectors] = self.join_tail(column)

    cdef void join_feature(self, Py_ssize_t feature) noexcept nogil:
        cdef Packed* packed = &self.packed
        cdef double* total = &self.by_vectors[feature, 0]
        cdef double slope = constant_slope(&packed.kernel)
        cdef Py_ssize_t j
        memset(total, 0, packed.vectors * sizeof(double))
        if packed.is_radial:  # the term -z of x - z
            self.add_parts(packed.features, -slope, total)
            for j in range(packed.vectors):
                total[j] *= self.Z[feature, j]
        self.add_parts(feature, slope, total)


cdef inline double constant_slope(const simd_kernel* kernel) noexcept nogil:
    """The factor of dk / dz that the pulls leave out."""
    if kernel.epilogue == SIMD_POWER:
        return kernel.degree
    if kernel.epilogue == SIMD_EXP2:
        return -kernel.gain * M_LN2 if kernel.term == SIMD_OVERLAP else M_LN2
    return 1


cdef void sum_part(void* context, Py_ssize_t part, Py_ssize_t member) noexcept nogil:
    cdef Scratch own = (<Gradient>context).scratch_of(member)
    cdef Sums sums = (<Gradient>context).sums_of(part)
    memset(sums.by_intercepts, 0, ((<Gradient>context).packed.columns + 1) * sizeof(double))
    cdef Py_ssize_t count = (<Gradient>context).load_part(part, &own, sums.by_intercepts)
    (<Gradient>context).propagate(&own, count, &sums)


cdef void join_line(void* context, Py_ssize_t line, Py_ssize_t _member) noexcept nogil:
    """Add up the parts' sums for one feature or, after the features, for one column."""
    cdef Py_ssize_t features = (<Gradient>context).packed.features
    if line < features:
        (<Gradient>context).join_feature(line)
    else:
        (<Gradient>context).join_weights(line - features)
