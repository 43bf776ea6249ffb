#include "simd.h"

extern const simd_ops simd_baseline_float32, simd_baseline_float64;
extern const simd_ops simd_avx2_float32, simd_avx2_float64;
extern const simd_ops simd_avx512_float32, simd_avx512_float64;

/* Each needs all that the next one needs. */
static const simd_isa ISAS[] = {
#ifdef __x86_64__
    {"avx512", &simd_avx512_float32, &simd_avx512_float64},
    {"avx2", &simd_avx2_float32, &simd_avx2_float64},
#endif
    {"baseline", &simd_baseline_float32, &simd_baseline_float64},
};

static int fastest_supported(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 2;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl"))
        return 1;
#endif
    return 0;
}

const simd_isa *simd_supported(int rank) {
    int index = fastest_supported() + rank;
    return index < (int)(sizeof ISAS / sizeof *ISAS) ? &ISAS[index] : NULL;
}
