"""An expansion as the tile reads it. It needs no sibling.

Rows and vectors are *placed*: less a centre, and times a scale, so that the kernel has the form in simd.h.
"""


cdef struct Packed:
    const simd_ops* ops
    simd_kernel kernel
    double half_constant, half_per_norm  # as in kernel/formula.pxi
    bint is_radial  # the RBF kernel
    Py_ssize_t features, vectors, columns
    Py_ssize_t width, stride  # the vectors, rounded up to panels and to strips
    Py_ssize_t column_width  # the columns, rounded up to panels
    const double* Z  # (features, vectors)
    const double* A  # (columns, vectors + 1), with the intercepts last
    char* strips  # (stride / lanes, features + 1, lanes): the halves, and then the panels
    char* by_feature  # (features, stride): Z
    char* by_column  # (columns, stride): the weights
    char* by_vector  # (vectors, column_width): the weights


cdef int describe(Packed* packed, recipe, const simd_ops* ops, double[:, ::1] Z, double[:, ::1] A) except -1:
    """Point a Packed at Z and A, with the kernel of that TileRecipe."""
    cdef simd_term term = <simd_term><int>recipe.term
    if A.shape[1] != Z.shape[1] + 1:
        raise ValueError("The weights do not match the vectors.")
    packed.ops = ops
    packed.features = Z.shape[0]
    packed.vectors = Z.shape[1]
    packed.columns = A.shape[0]
    packed.Z = &Z[0, 0]
    packed.A = &A[0, 0]
    packed.kernel = simd_kernel(<simd_epilogue><int>recipe.epilogue, SIMD_DENSE, recipe.power, recipe.gain,
                                packed.features, term, False)
    packed.is_radial = recipe.is_stationary and term == SIMD_PRODUCT
    if term == SIMD_OVERLAP:
        packed.kernel.form = SIMD_DISTANCE
    elif packed.is_radial and ops.itemsize == 8:  # the rows may be so long that their norms would cancel
        packed.kernel.form = SIMD_DISTANCE
        packed.kernel.gain = -0.5
    else:
        packed.half_constant, packed.half_per_norm = recipe.halves
    return 0


cdef int lay_out(Packed* packed, Buffer buffer) except -1:
    """Give a Packed its widths and its arrays, whose padding stays zero."""
    cdef const simd_ops* ops = packed.ops
    packed.width = round_up(packed.vectors, ops.panel_lanes)
    packed.stride = round_up(packed.vectors, ops.strip_lanes)
    packed.column_width = round_up(packed.columns, ops.panel_lanes)
    cdef Py_ssize_t numbers = (2 * packed.features + 1 + packed.columns + packed.column_width) * packed.stride
    packed.strips = zeroed(buffer, numbers * ops.itemsize)
    packed.by_feature = real_at(ops, packed.strips, (packed.features + 1) * packed.stride)
    packed.by_column = real_at(ops, packed.by_feature, packed.features * packed.stride)
    packed.by_vector = real_at(ops, packed.by_column, packed.columns * packed.stride)
    return 0


cdef char* zeroed(Buffer buffer, Py_ssize_t size) except NULL:
    return <char*>memset(buffer.reserve(size), 0, size)


cdef int pack(Packed* packed, Team team) except -1 nogil:
    """Bring a Packed up to date with its Z and A."""
    cdef Py_ssize_t lanes = packed.ops.panel_lanes
    return team.run(pack_panel, packed, packed.width // lanes, lanes * (packed.features + packed.columns) / 2.0)


cdef void kernel_values(const Packed* packed, const simd_kernel* kernel, const simd_rows* rows, Py_ssize_t count,
                        char* out) noexcept nogil:
    """The kernel from so many rows to all the vectors, with `stride` numbers for each row."""
    cdef simd_strip strip
    cdef Py_ssize_t index, first
    for index in range(packed.stride // packed.ops.strip_lanes):
        first = index * packed.ops.strip_lanes
        strip = strip_at(packed, first)
        packed.ops.tile(kernel, rows, 0, count, &strip, real_at(packed.ops, out, first), packed.stride)


cdef inline simd_strip strip_at(const Packed* packed, Py_ssize_t first) noexcept nogil:
    """The strip that starts with this vector."""
    cdef Py_ssize_t lanes = packed.ops.strip_lanes
    cdef char* halves = real_at(packed.ops, packed.strips, first * (packed.features + 1))
    return simd_strip(real_at(packed.ops, halves, lanes), halves, NULL, min(lanes, packed.vectors - first))


cdef inline double half_of(const Packed* packed, double norm) noexcept nogil:
    return packed.half_per_norm * norm if packed.half_per_norm else packed.half_constant


cdef void pack_panel(void* context, Py_ssize_t panel, Py_ssize_t _member) noexcept nogil:
    """Pack one panel's vectors, and their weights."""
    cdef const Packed* packed = <Packed*>context
    if packed.ops.itemsize == 4:
        pack_panel_as(packed, panel, <float*>NULL)
    else:
        pack_panel_as(packed, panel, <double*>NULL)


cdef void pack_panel_as(const Packed* packed, Py_ssize_t panel, floating* _kind) noexcept nogil:
    cdef Py_ssize_t lanes = packed.ops.panel_lanes
    cdef Py_ssize_t first = panel * lanes
    cdef Py_ssize_t live = min(lanes, packed.vectors - first)
    cdef Py_ssize_t in_strip = first % packed.ops.strip_lanes
    cdef simd_strip strip = strip_at(packed, first - in_strip)
    cdef bint is_one_panel = packed.kernel.form == SIMD_SPARSE
    cdef floating* values = <floating*>strip.values + in_strip * (1 if is_one_panel else packed.features)
    cdef Py_ssize_t apart = packed.ops.strip_lanes if is_one_panel else lanes  # between features
    cdef double[SIMD_MOST_LANES] norms
    cdef const double* source
    cdef Py_ssize_t k, j, c
    memset(norms, 0, sizeof(norms))
    for k in range(packed.features):
        source = packed.Z + k * packed.vectors + first
        for j in range(live):
            values[k * apart + j] = <floating>source[j]
            norms[j] += source[j] * source[j]
        if packed.kernel.term == SIMD_OVERLAP:
            memcpy(<floating*>packed.by_feature + k * packed.stride + first, values + k * apart,
                   live * sizeof(floating))
    for j in range(live):
        (<floating*>strip.halves)[in_strip + j] = <floating>half_of(packed, norms[j])
    for c in range(packed.columns):
        source = packed.A + c * (packed.vectors + 1)
        for j in range(first, first + live):
            (<floating*>packed.by_column)[c * packed.stride + j] = <floating>source[j]
            (<floating*>packed.by_vector)[j * packed.column_width + c] = <floating>source[j]
