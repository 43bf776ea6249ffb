"""A kernel as the tile computes it."""

cpdef enum Epilogue:  # what the tile applies to a dot product
    IDENTITY = SIMD_IDENTITY
    POWER = SIMD_POWER
    EXP2 = SIMD_EXP2
    TANH = SIMD_TANH

cdef dict FORMS = {"dense": SIMD_DENSE, "sparse": SIMD_SPARSE, "indexed": SIMD_INDEXED, "distance": SIMD_DISTANCE,
                   "split": SIMD_SPLIT}


@cython.final
cdef class Formula:
    """K(x, z) = epilogue(x.z + half(x) + half(z)) on one instruction set; see simd.h.

    half(x) is half_per_norm |x|^2 or, where that factor is 0, `half_constant`. The distance form has the norms
    in gain |x - z|^2 already. `common` lists the columns that the indexed form keeps in its strips.
    """

    cdef const simd_isa* isa
    cdef simd_kernel kernel
    cdef double half_constant, half_per_norm
    cdef Py_ssize_t strip_features  # how many a strip holds
    cdef const int32_t[::1] place_of  # (features,), if indexed: a column's place in a strip, from 1, or 0 if it is rare

    def __init__(self, str isa, Epilogue epilogue, str form, Py_ssize_t features, int degree, double half_constant,
                 double half_per_norm, double gain, common):
        self.isa = find_isa(isa)
        self.kernel = simd_kernel(<simd_epilogue>epilogue, FORMS[form], degree, gain, features)
        self.half_constant, self.half_per_norm = half_constant, 0 if form == "distance" else half_per_norm
        self.strip_features = round_up(features, SIMD_SPLIT_BLOCK) if form == "split" else features
        if form == "indexed":
            self.strip_features = len(common)
            self.place_of = place_of = np.zeros(features, np.int32)
            place_of[common] = 1 + np.arange(len(common))
