"""A kernel as the tile computes it.

Takes FormTraits and find_form from forms.pxi.
"""

cpdef enum Epilogue:  # what the tile applies to a dot product
    IDENTITY = SIMD_IDENTITY
    POWER = SIMD_POWER
    EXP2 = SIMD_EXP2
    TANH = SIMD_TANH
    RATIO = SIMD_RATIO
    NORMALISED = SIMD_NORMALISED

cpdef enum Term:  # what it sums over the features
    PRODUCT = SIMD_PRODUCT
    OVERLAP = SIMD_OVERLAP
    HARMONIC = SIMD_HARMONIC


@cython.final
cdef class Formula:
    """K(x, z) = epilogue(x.z + half(x) + half(z)), in one form and on one instruction set; see simd.h.

    half(x) is half_per_norm |x|^2 or, where that factor is 0, `half_constant`. Normalised, it is 1 / |x|.

    The keywords each serve one form. `common` lists the columns that the indexed form keeps in its strips. `grid` is
    the four arrays of a simd_grid, as rows, and its unit. `float_errors` gives a row's error coefficient there, apart
    from its integers, as a constant and a factor on its norm. `counts_bits` is as in simd_kernel.
    """

    cdef const simd_isa* isa
    cdef const FormTraits* form
    cdef simd_kernel kernel
    cdef double half_constant, half_per_norm
    cdef Py_ssize_t strip_features  # how many a strip holds, where a word of bits counts as one
    cdef const int32_t[::1] place_of  # (features,), if indexed: a column's place in a strip, from 1, or 0 if it is rare
    cdef simd_grid grid  # points into `factors`
    cdef const float[:, ::1] factors
    cdef double error_constant, error_per_norm

    def __init__(self, str isa, Epilogue epilogue, Term term, str form, Py_ssize_t features, int degree,
                 double half_constant, double half_per_norm, double gain, *, common=None, grid=None,
                 float_errors=(0, 0), bint counts_bits=False):
        self.isa = find_isa(isa)
        self.form = find_form(form)
        self.kernel = simd_kernel(<simd_epilogue>epilogue, self.form.tile, degree, gain, features, <simd_term>term,
                                  counts_bits)
        self.half_constant = half_constant
        self.half_per_norm = half_per_norm
        self.strip_features = features // self.form.features_per_word
        if self.form.has_index:
            self.place_columns(common)
        if grid is not None:
            self.take_grid(grid[0], grid[1])
            self.error_constant, self.error_per_norm = float_errors

    cdef int place_columns(self, common) except -1:
        place_of = np.zeros(self.kernel.features, np.int32)
        place_of[common] = 1 + np.arange(len(common))
        self.place_of = place_of
        self.strip_features = len(common)
        return 0

    cdef int take_grid(self, const float[:, ::1] factors, float unit) except -1:
        if self.isa.float32.round_source == NULL or self.kernel.features <= SIMD_DEPTH:
            raise ValueError("The grid form needs long rows, and an instruction set that has it.")
        self.factors = factors
        self.grid = simd_grid(&factors[0, 0], &factors[1, 0], &factors[2, 0], &factors[3, 0], unit)
        return 0

    cdef Py_ssize_t strip_depth(self, const simd_ops* ops) noexcept nogil:
        """The numbers that a strip holds for each lane."""
        return self.form.strip_depth(self, ops)

    cdef double round(self, RowView x, bint is_target, void* words) noexcept nogil:
        """A float32 row to the grid form's words. Returns the squared length of what it loses."""
        if is_target:
            return self.isa.float32.round_target(&self.grid, x.values, x.length, words)
        return self.isa.float32.round_source(&self.grid, x.values, x.length, words)
