/* All that differs between instruction sets.
 *
 * VECTOR_BYTES   the width of a register
 * GROUP, PANEL   the register tile, as source rows by vectors of targets. Its accumulators, one panel of targets and
 *                a source value should fill the registers. GROUP divides SIMD_RUN, and PANEL SIMD_STRIP_VECTORS.
 * TARGET         what the compiler may use beyond the baseline; dispatch.c asks the CPU for the same
 * VECTOR_MAX, VECTOR_FMA   single instructions, where the portable forms in vector.h do not compile to them
 * WIDE_FMA       the float64 one, whatever the build's precision
 */
#if defined(AVX512) /* 32 registers */
#include <immintrin.h>
enum { VECTOR_BYTES = 64, GROUP = 6, PANEL = 4 };
#define TARGET "avx512f,avx512dq,avx512vl,fma"
#define VECTOR_MAX BY_PRECISION(_mm512_max_ps, _mm512_max_pd)
#define VECTOR_FMA BY_PRECISION(_mm512_fmadd_ps, _mm512_fmadd_pd)
#define WIDE_FMA _mm512_fmadd_pd

#elif defined(AVX2) /* 16 registers */
#include <immintrin.h>
enum { VECTOR_BYTES = 32, GROUP = 6, PANEL = 2 };
#define TARGET "avx2,fma"
#define VECTOR_MAX BY_PRECISION(_mm256_max_ps, _mm256_max_pd)
#define VECTOR_FMA BY_PRECISION(_mm256_fmadd_ps, _mm256_fmadd_pd)
#define WIDE_FMA _mm256_fmadd_pd

#elif defined(__aarch64__) /* the baseline there: NEON */
#include <arm_neon.h>
enum { VECTOR_BYTES = 16, GROUP = 6, PANEL = 2 };
#define VECTOR_FMA(a, b, c) BY_PRECISION(vfmaq_f32, vfmaq_f64)(c, a, b)
#define WIDE_FMA(a, b, c) vfmaq_f64(c, a, b)

#else /* the baseline elsewhere, such as SSE2 */
enum { VECTOR_BYTES = 16, GROUP = 6, PANEL = 2 };
#endif
