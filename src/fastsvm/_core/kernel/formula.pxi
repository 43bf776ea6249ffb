"""A kernel as the tile computes it."""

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

cdef dict FORMS = {"dense": SIMD_DENSE, "sparse": SIMD_SPARSE, "indexed": SIMD_INDEXED, "distance": SIMD_DISTANCE,
                   "split": SIMD_SPLIT}


@cython.final
cdef class Formula:
    """K(x, z) = epilogue(x.z + half(x) + half(z)) on one instruction set; see simd.h.

    half(x) is half_per_norm |x|^2 or, where that factor is 0, `half_constant`; normalised, it is 1 / |x|.
    The distance form has the norms
    in gain |x - z|^2 already. `common` lists the columns that the indexed form keeps in its strips.
    """

    cdef const simd_isa* isa
    cdef simd_kernel kernel
    cdef double half_constant, half_per_norm
    cdef Py_ssize_t strip_features  # how many a strip holds
    cdef const int32_t[::1] place_of  # (features,), if indexed: a column's place in a strip, from 1, or 0 if it is rare
    cdef simd_grid grid  # points into `factors`
    cdef const float[:, ::1] factors

    def __init__(self, str isa, Epilogue epilogue, str form, Py_ssize_t features, int degree, double half_constant,
                 double half_per_norm, double gain, common, Term term=PRODUCT):
        self.isa = find_isa(isa)
        self.kernel = simd_kernel(<simd_epilogue>epilogue, FORMS[form], degree, gain, features, <simd_term>term, False)
        self.half_constant, self.half_per_norm = half_constant, 0 if form == "distance" else half_per_norm
        self.strip_features = round_up(features, SIMD_BLOCK) if form == "split" else features
        if form == "indexed":
            self.strip_features = len(common)
            self.place_of = place_of = np.zeros(features, np.int32)
            place_of[common] = 1 + np.arange(len(common))

    def on_grid(self, steps, sizes):
        """The same kernel in the grid form, for sources with these steps and largest sizes in their columns."""
        cdef Formula made = Formula.__new__(Formula)
        if self.isa.float32.round_source == NULL or self.kernel.features <= SIMD_DEPTH:
            raise ValueError("The grid form needs long rows, and an instruction set that has it.")
        made.isa, made.kernel, made.strip_features = self.isa, self.kernel, self.kernel.features
        made.half_constant, made.half_per_norm, made.kernel.form = self.half_constant, self.half_per_norm, SIMD_GRID
        unit, factors = np.float32(steps.min() ** 2), np.zeros((3, round_up(len(steps), SIMD_DEPTH)), np.float32)
        factors[:, :self.kernel.features] = 1 / steps, steps / unit, np.ceil(sizes / steps)
        made.factors = factors
        made.grid = simd_grid(&made.factors[0, 0], &made.factors[1, 0], &made.factors[2, 0], unit)
        return made

    def in_bits(self, Py_ssize_t features, bint counts_bits):
        """The same kernel in the bits form."""
        cdef Formula made = Formula.__new__(Formula)
        made.isa, made.kernel, made.strip_features = self.isa, self.kernel, features // 32
        made.half_constant, made.half_per_norm = self.half_constant, self.half_per_norm
        made.kernel.form, made.kernel.features, made.kernel.counts_bits = SIMD_BITS, features, counts_bits
        return made

    cdef bint rounds(self, const simd_ops* ops) noexcept nogil:
        return self.kernel.form == SIMD_GRID and ops.round_source != NULL

    cdef Py_ssize_t strip_depth(self, const simd_ops* ops) noexcept nogil:
        """The numbers that a strip holds for each lane."""
        if self.kernel.form == SIMD_BITS:
            return self.kernel.features // (8 * ops.itemsize)
        if self.rounds(ops):
            return round_up(self.strip_features, SIMD_BLOCK) // 2 + pieces(self.strip_features, SIMD_DEPTH)
        cdef bint is_dense = self.kernel.form == SIMD_SPLIT and ops.split_strip == NULL
        return self.kernel.features if is_dense else self.strip_features

    cdef double round(self, RowView x, bint is_target, void* words) noexcept nogil:
        """A float32 row to the grid form's words. Returns the squared length of what it loses."""
        cdef const simd_ops* ops = self.isa.float32
        return (ops.round_target if is_target else ops.round_source)(&self.grid, x.values, x.length, words)
