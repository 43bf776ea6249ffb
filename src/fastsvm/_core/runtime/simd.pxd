# src/simd/simd.h documents these.


cdef extern from "simd.h" nogil:
    enum:
        SIMD_DOTS
        SIMD_RUN
        SIMD_STREAMED
        SIMD_LAP
        SIMD_DEPTH
        SIMD_BLOCK
        SIMD_MOMENTS
        SIMD_MOST_LANES
        SIMD_OVERREAD

    ctypedef enum simd_epilogue:
        SIMD_IDENTITY
        SIMD_POWER
        SIMD_EXP2
        SIMD_TANH
        SIMD_RATIO
        SIMD_NORMALISED

    ctypedef enum simd_term:
        SIMD_PRODUCT
        SIMD_OVERLAP
        SIMD_HARMONIC

    ctypedef enum simd_form:
        SIMD_DENSE
        SIMD_SPARSE
        SIMD_INDEXED
        SIMD_DISTANCE
        SIMD_SPLIT
        SIMD_GRID
        SIMD_BITS

    ctypedef struct simd_kernel:
        simd_epilogue epilogue
        simd_form form
        int degree
        double gain
        ptrdiff_t features
        simd_term term
        bint counts_bits

    ctypedef struct simd_grid:
        const float* per_step
        const float* step_per_unit
        const float* most_steps
        const float* longest
        float unit

    ctypedef struct simd_rows:
        void* values
        void* halves
        int32_t* columns
        ptrdiff_t* starts
        ptrdiff_t* stops

    ctypedef struct simd_strip:
        void* values
        void* halves
        void* partial
        ptrdiff_t live

    ctypedef struct simd_factor:
        const void* values
        ptrdiff_t per_row, per_depth

    ctypedef struct simd_variables:
        void* gradient
        void* diagonal
        void* rise_mask
        void* fall_mask

    ctypedef struct simd_best:
        double value
        ptrdiff_t index

    ctypedef struct simd_ops:
        ptrdiff_t itemsize, vector_lanes, panel_lanes, strip_lanes
        void (*transpose)(const void**, ptrdiff_t, void*, ptrdiff_t) noexcept nogil
        void (*tile)(const simd_kernel*, const simd_rows*, ptrdiff_t, ptrdiff_t,
                     const simd_strip*, void*, ptrdiff_t) noexcept nogil
        void (*tile_sum)(const simd_kernel*, const simd_rows*, ptrdiff_t, ptrdiff_t,
                         const simd_strip*, const void*, double*) noexcept nogil
        void (*split_strip)(const simd_strip*, ptrdiff_t) noexcept nogil
        double (*round_source)(const simd_grid*, const void*, ptrdiff_t, void*) noexcept nogil
        double (*round_target)(const simd_grid*, const void*, ptrdiff_t, void*) noexcept nogil
        void (*widen_sizes)(const void*, ptrdiff_t, float*, float*) noexcept nogil
        void (*add_moments)(const double* rows, ptrdiff_t stride, const double* weights, ptrdiff_t count,
                            ptrdiff_t features, double* moments) noexcept nogil
        void (*stored_sum)(const void*, const ptrdiff_t*, ptrdiff_t, ptrdiff_t,
                           const void*, double*) noexcept nogil
        void (*streamed_sum)(const void*, const ptrdiff_t*, ptrdiff_t, ptrdiff_t,
                             const void*, double*) noexcept nogil
        double (*picked_sum)(const void*, const ptrdiff_t*, ptrdiff_t, const void*) noexcept nogil
        double (*row_dot)(const void*, const double*, ptrdiff_t) noexcept nogil
        void (*row_dots)(const void*, const double**, ptrdiff_t, double*) noexcept nogil
        void (*row_add)(const void*, double, double*, ptrdiff_t) noexcept nogil
        void (*rows_times)(const void**, ptrdiff_t, ptrdiff_t, const double*, ptrdiff_t, double*) noexcept nogil
        void (*product)(const simd_factor*, ptrdiff_t, ptrdiff_t, const void*, ptrdiff_t, ptrdiff_t,
                        void*) noexcept nogil
        void (*scatter)(const simd_rows*, ptrdiff_t, const void*, ptrdiff_t, ptrdiff_t, void*) noexcept nogil
        void (*signed_sums)(const simd_factor*, ptrdiff_t, ptrdiff_t, const void*, ptrdiff_t, ptrdiff_t,
                            void*) noexcept nogil
        void (*chain)(simd_epilogue, const void*, ptrdiff_t, void*) noexcept nogil
        void (*truncate)(double*, double*, ptrdiff_t, double, double, double*) noexcept nogil
        void (*vote)(const double*, ptrdiff_t, double*, double*, ptrdiff_t) noexcept nogil
        double (*row_squares)(const void*, ptrdiff_t) noexcept nogil
        simd_best (*shift_and_max)(const simd_variables*, ptrdiff_t, ptrdiff_t,
                                   const void*, const void*, double) noexcept nogil
        simd_best (*max_gain)(const simd_variables*, ptrdiff_t, ptrdiff_t, ptrdiff_t,
                              const void*, double, double*) noexcept nogil

    ctypedef struct simd_isa:
        const char* name
        const simd_ops* float32
        const simd_ops* float64


cdef const simd_isa* find_isa(str name) except NULL


cdef inline double get_real(const simd_ops* ops, const void* values, Py_ssize_t at) noexcept nogil:
    return (<const float*>values)[at] if ops.itemsize == 4 else (<const double*>values)[at]


cdef inline void set_real(const simd_ops* ops, void* values, Py_ssize_t at, double value) noexcept nogil:
    if ops.itemsize == 4:
        (<float*>values)[at] = <float>value
    else:
        (<double*>values)[at] = value


cdef inline char* real_at(const simd_ops* ops, const void* values, Py_ssize_t at) noexcept nogil:
    return <char*>values + at * ops.itemsize


cdef inline double unit_roundoff(const simd_ops* ops) noexcept nogil:
    return 2.0 ** -24 if ops.itemsize == 4 else 2.0 ** -53


cdef inline Py_ssize_t pieces(Py_ssize_t total, Py_ssize_t each) noexcept nogil:
    return (total + each - 1) // each


cdef inline Py_ssize_t round_up(Py_ssize_t total, Py_ssize_t multiple) noexcept nogil:
    return pieces(total, multiple) * multiple
