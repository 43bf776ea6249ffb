"""The table of forms: how each lays rows out for its tile. fastsvm/_kernels/forms/ says when each is used.

Takes Formula from formula.pxi, Rows from packing.pxi, Matrix from matrix.pxi, BitMatrix from bits.pxi, and Posting
from postings.pxi.
"""

cdef enum:
    MOST_FORMS = 16


cdef struct RowSizes:  # of one matrix in one form
    double mean_length  # values in a packed row, or as many products as take its time
    Py_ssize_t room  # values of scratch that the longest row needs
    Py_ssize_t most_rare  # postings that one strip can have
    bint has_small_strips  # all the rows' strips would take no more than a few times the rows' own memory


cdef struct FormTraits:
    simd_form tile
    RowSizes (*measure)(Formula, Matrix) noexcept nogil
    # The numbers that a strip holds for each lane.
    Py_ssize_t (*strip_depth)(Formula, const simd_ops*) noexcept nogil
    # One row as the tile reads it: as a source or, if the flag is set, as a target. It may lie in the scratch.
    RowView (*read_row)(Rows, const simd_ops*, Py_ssize_t, bint, char*) noexcept nogil
    # Put these rows' values in a strip's lanes, given scratch. Returns the count of rare entries, which go last.
    Py_ssize_t (*fill_strip)(Rows, const simd_ops*, const Py_ssize_t*, const simd_strip*, char*,
                             Posting*) noexcept nogil
    double product_cost  # relative to the dense form's. Integers count as floats, so the cache still keeps them.
    Py_ssize_t features_per_word
    bint skips_zeros  # a packed source is its non-zeros, with their columns
    bint has_index  # the rare features' products come from postings.pxi
    bint packs_words  # a packed source is as long as a strip is deep
    bint has_plain_float64  # a float64 value starts from the dot product of two packed rows
    bint needs_prefetch  # the tile reads a strip in an order that the hardware cannot foresee


cdef FormTraits[MOST_FORMS] FORMS
cdef dict FORM_PLACES = {}  # by name


cdef FormTraits* add_form(str name, simd_form tile) except NULL:
    """A new entry, which packs like the dense form until it is changed."""
    cdef Py_ssize_t place = len(FORM_PLACES)
    if place == MOST_FORMS:
        raise IndexError("The table of forms is full.")
    FORM_PLACES[name] = place
    cdef FormTraits* form = &FORMS[place]
    form.tile = tile
    form.measure = measure_dense
    form.strip_depth = depth_in_values
    form.read_row = read_values
    form.fill_strip = transpose_into_panels
    form.product_cost = 1
    form.features_per_word = 1
    return form


cdef int add_forms() except -1:
    cdef FormTraits* form = add_form("dense", SIMD_DENSE)
    form.has_plain_float64 = True

    form = add_form("sparse", SIMD_SPARSE)
    form.measure = measure_sparse
    form.fill_strip = scatter_into_lanes
    form.product_cost = 1.4
    form.skips_zeros = True
    form.needs_prefetch = True

    form = add_form("indexed", SIMD_INDEXED)
    form.measure = measure_indexed
    form.fill_strip = scatter_into_lanes
    form.product_cost = 1.4
    form.skips_zeros = True
    form.has_index = True

    form = add_form("distance", SIMD_DISTANCE)
    form.measure = measure_distance

    form = add_form("split", SIMD_SPLIT)
    form.strip_depth = depth_in_parts
    form.fill_strip = transpose_and_split
    form.has_plain_float64 = True

    for name in ("grid", "rounded"):
        form = add_form(name, SIMD_GRID)
        form.strip_depth = depth_on_grid
        form.read_row = read_on_grid
        form.packs_words = True

    form = add_form("bits", SIMD_BITS)
    form.measure = measure_bits
    form.strip_depth = depth_in_bits
    form.read_row = read_bits
    form.features_per_word = 32
    form.packs_words = True
    return 0


add_forms()


cdef const FormTraits* find_form(str name) except NULL:
    return &FORMS[<Py_ssize_t>FORM_PLACES[name]]


def form_names():
    """The names in the table."""
    return list(FORM_PLACES)


# The dense and distance forms

cdef RowSizes measure_dense(Formula _formula, Matrix matrix) noexcept nogil:
    return RowSizes(mean_length=matrix.features, room=round_up(matrix.features, 16), most_rare=0, has_small_strips=True)


cdef RowSizes measure_distance(Formula formula, Matrix matrix) noexcept nogil:
    """The rows may be sparse, and far smaller than their strips."""
    cdef RowSizes sizes = measure_dense(formula, matrix)
    sizes.has_small_strips = formula.strip_features <= 8 * matrix.longest + 1024
    return sizes


cdef Py_ssize_t depth_in_values(Formula formula, const simd_ops* _ops) noexcept nogil:
    return formula.strip_features


cdef RowView read_values(Rows rows, const simd_ops* ops, Py_ssize_t row, bint _is_target, char* scratch) noexcept nogil:
    return rows.fetch(ops, row, scratch)


cdef Py_ssize_t transpose_into_panels(Rows rows, const simd_ops* ops, const Py_ssize_t* targets,
                                      const simd_strip* strip, char* scratch, Posting* _rare) noexcept nogil:
    rows.transpose_rows(ops, targets, strip, scratch, rows.formula.strip_depth(ops), ops.panel_lanes)
    return 0


# The sparse and indexed forms

cdef RowSizes measure_sparse(Formula _formula, Matrix matrix) noexcept nogil:
    cdef double mean_length = <double>matrix.total_nonzeros / matrix.rows
    return RowSizes(mean_length=mean_length, room=round_up(matrix.longest, 16), most_rare=0, has_small_strips=True)


cdef RowSizes measure_indexed(Formula formula, Matrix matrix) noexcept nogil:
    cdef RowSizes sizes = measure_sparse(formula, matrix)
    sizes.most_rare = formula.isa.float32.strip_lanes * matrix.most_nonzeros  # one row may fill every lane
    sizes.has_small_strips = formula.strip_features <= 4 * sizes.mean_length + 64
    return sizes


cdef Py_ssize_t scatter_into_lanes(Rows rows, const simd_ops* ops, const Py_ssize_t* targets,
                                   const simd_strip* strip, char* scratch, Posting* rare) noexcept nogil:
    return rows.scatter_rows(ops, targets, strip, scratch, rare)


# The split form, which is the dense one where the ops lack the matrix unit

cdef Py_ssize_t depth_in_parts(Formula formula, const simd_ops* ops) noexcept nogil:
    if ops.split_strip == NULL:
        return formula.strip_features
    return round_up(formula.strip_features, SIMD_BLOCK)


cdef Py_ssize_t transpose_and_split(Rows rows, const simd_ops* ops, const Py_ssize_t* targets,
                                    const simd_strip* strip, char* scratch, Posting* rare) noexcept nogil:
    if ops.split_strip == NULL:
        return transpose_into_panels(rows, ops, targets, strip, scratch, rare)
    rows.transpose_rows(ops, targets, strip, scratch, rows.matrix.features, ops.vector_lanes)
    ops.split_strip(strip, rows.matrix.features)
    return 0


# The grid form, which is the dense one where the ops lack integers

cdef Py_ssize_t depth_on_grid(Formula formula, const simd_ops* ops) noexcept nogil:
    """A word for every two features, and then each piece's gain."""
    if ops.round_source == NULL:
        return formula.strip_features
    return round_up(formula.strip_features, SIMD_BLOCK) // 2 + pieces(formula.strip_features, SIMD_DEPTH)


cdef RowView read_on_grid(Rows rows, const simd_ops* ops, Py_ssize_t row, bint is_target, char* scratch) noexcept nogil:
    if ops.round_source == NULL:
        return rows.fetch(ops, row, scratch)
    cdef Py_ssize_t depth = depth_on_grid(rows.formula, ops)
    if rows.has_words:
        return RowView(<char*>&rows.words[is_target, row, 0], NULL, depth)
    # `fetch` leaves a float32 row past the start of the scratch, so the words do not overwrite it.
    rows.formula.round(rows.fetch(ops, row, scratch), is_target, scratch)
    return RowView(scratch, NULL, depth)


# The bits form

cdef RowSizes measure_bits(Formula formula, Matrix _matrix) noexcept nogil:
    """The words are read where they lie, so they need no scratch."""
    cdef Py_ssize_t products_per_word = 1 if formula.kernel.counts_bits else 6
    return RowSizes(mean_length=formula.strip_features * products_per_word, room=0, most_rare=0, has_small_strips=True)


cdef Py_ssize_t depth_in_bits(Formula formula, const simd_ops* ops) noexcept nogil:
    return formula.kernel.features // (8 * ops.itemsize)


cdef RowView read_bits(Rows rows, const simd_ops* ops, Py_ssize_t row, bint _is_target, char* _scratch) noexcept nogil:
    return RowView(<char*>&(<BitMatrix>rows.matrix).words[row, 0], NULL, depth_in_bits(rows.formula, ops))
