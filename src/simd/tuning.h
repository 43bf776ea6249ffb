/* All that differs between instruction sets.
 *
 * VECTOR_BYTES   the width of a register
 * GROUP, PANEL   the register tile, as source rows by vectors of targets. Its accumulators, one panel of targets and
 *                a source value should fill the registers. GROUP divides SIMD_LAP, and PANEL SIMD_STRIP_VECTORS.
 * TOGETHER       the vectors that go through exp2 or tanh side by side
 * TARGET         what the compiler may use beyond the baseline; dispatch.c asks the CPU for the same
 * VECTOR_MAX, VECTOR_MIN, VECTOR_FMA   single instructions, where the portable forms in vector.h do not compile to them
 * ACROSS_MAX     a vector's largest lane, which compilers would find by taking the lanes out one by one
 * ACROSS_SUM     the sum of a vector's float32 lanes
 * VECTOR_FRACTION, VECTOR_SCALE, VECTOR_SCALE_FROM   t less the nearest whole number; x 2^n; that, or 0 if t < least
 * VECTOR_RECIPROCAL   an estimate, where a division would be the slowest step
 * SPLITS         the build has split.h
 * ADD_PAIR_PRODUCTS   each 32-bit sum gains the products of two 16-bit pairs. With it, a float32 build has grid.h.
 *                It is assembly because gcc would otherwise move the sums out of their registers.
 * COUNT_BITS     counts each lane's bits, in place. Only some CPUs of the instruction set have it.
 * WIDE_FMA       a * b + c in float64, whatever the build's precision
 */
#if defined(AVX512) /* 32 registers */
#include <immintrin.h>
enum { VECTOR_BYTES = 64, GROUP = 6, PANEL = 4, TOGETHER = 4 };
#define TARGET "avx512f,avx512dq,avx512vl,fma"
#define VECTOR_MAX BY_PRECISION(_mm512_max_ps, _mm512_max_pd)
#define VECTOR_MIN BY_PRECISION(_mm512_min_ps, _mm512_min_pd)
#define COUNT_BITS(v) __asm__(BY_PRECISION("vpopcntd", "vpopcntq") " %0, %0" : "+v"(v))
#define VECTOR_FMA BY_PRECISION(_mm512_fmadd_ps, _mm512_fmadd_pd)
#define WIDE_FMA _mm512_fmadd_pd
#define ACROSS_MAX BY_PRECISION(_mm512_reduce_max_ps, _mm512_reduce_max_pd)
#define ACROSS_SUM _mm512_reduce_add_ps
#define VECTOR_RECIPROCAL BY_PRECISION(_mm512_rcp14_ps, _mm512_rcp14_pd)
#define VECTOR_FRACTION(t) BY_PRECISION(_mm512_reduce_ps(t, _MM_FROUND_NO_EXC), _mm512_reduce_pd(t, _MM_FROUND_NO_EXC))
#define VECTOR_SCALE BY_PRECISION(_mm512_scalef_ps, _mm512_scalef_pd)
#define VECTOR_SCALE_FROM(x, n, t, least)                                                 \
    BY_PRECISION(_mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(t, least, _CMP_NLT_UQ), x, n), \
                 _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(t, least, _CMP_NLT_UQ), x, n))
#define ADD_PAIR_PRODUCTS(sum, a, b) __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)) /* needs VNNI */
#if REAL_BITS == 32 && defined(SIMD_MATRIX_UNIT)
#define SPLITS
#endif

#elif defined(AVX2) /* 16 registers */
#include <immintrin.h>
enum { VECTOR_BYTES = 32, GROUP = 6, PANEL = 2, TOGETHER = 2 };
#define TARGET "avx2,fma"
#define VECTOR_MAX BY_PRECISION(_mm256_max_ps, _mm256_max_pd)
#define VECTOR_MIN BY_PRECISION(_mm256_min_ps, _mm256_min_pd)
#define VECTOR_FMA BY_PRECISION(_mm256_fmadd_ps, _mm256_fmadd_pd)
#define WIDE_FMA _mm256_fmadd_pd
#define ACROSS_MAX BY_PRECISION(across_floats, across_doubles)
#define ACROSS_SUM sum_of_floats
#define ADD_PAIR_PRODUCTS(sum, a, b) \
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16((__m256i)(a), (__m256i)(b))))

static inline __attribute__((always_inline, target(TARGET))) float across_floats(__m256 v) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_max_ss(half, _mm_movehdup_ps(half))[0];
}

static inline __attribute__((always_inline, target(TARGET))) float sum_of_floats(__m256 v) {
    __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

static inline __attribute__((always_inline, target(TARGET))) double across_doubles(__m256d v) {
    __m128d half = _mm_max_pd(_mm256_castpd256_pd128(v), _mm256_extractf128_pd(v, 1));
    return _mm_max_sd(half, _mm_unpackhi_pd(half, half))[0];
}

#elif defined(__aarch64__) /* the baseline there: NEON */
#include <arm_neon.h>
enum { VECTOR_BYTES = 16, GROUP = 6, PANEL = 2, TOGETHER = 2 };
#define VECTOR_FMA(a, b, c) BY_PRECISION(vfmaq_f32, vfmaq_f64)(c, a, b)
#define WIDE_FMA(a, b, c) vfmaq_f64(c, a, b)
#define ACROSS_MAX BY_PRECISION(vmaxnmvq_f32, vmaxnmvq_f64)

#else /* the baseline elsewhere, such as SSE2 */
enum { VECTOR_BYTES = 16, GROUP = 6, PANEL = 2, TOGETHER = 2 };
#endif
