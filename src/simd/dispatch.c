#include "simd.h"

#ifdef SIMD_MATRIX_UNIT
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

extern const simd_ops simd_baseline_float32, simd_baseline_float64;
extern const simd_ops simd_avx2_float32, simd_avx2_float64;
extern const simd_ops simd_avx512_float32, simd_avx512_float64;

/* Each needs all that the next one needs. */
static const simd_isa ISAS[] = {
#ifdef __x86_64__
    {"amx", &simd_avx512_float32, &simd_avx512_float64},
    {"vnni", &simd_avx512_float32, &simd_avx512_float64},
    {"avx512", &simd_avx512_float32, &simd_avx512_float64},
    {"avx2", &simd_avx2_float32, &simd_avx2_float64},
#endif
    {"baseline", &simd_baseline_float32, &simd_baseline_float64},
    {NULL, NULL, NULL},
};

#ifdef SIMD_MATRIX_UNIT
static int has_matrix_unit(void) {
    const unsigned wanted = 1u << 22 | 1u << 24; /* AMX-BF16 and AMX-TILE */
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d & wanted) == wanted;
}

/* Linux's Documentation/arch/x86/xstate.rst. It refuses if a signal stack has no room for the unit's registers. */
int simd_claim_matrix_unit(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}
#else
#define has_matrix_unit() 0

int simd_claim_matrix_unit(void) { return 0; }
#endif

static int fastest_supported(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 4;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl"))
        return 3;
    if (!__builtin_cpu_supports("avx512vnni")) return 2;
    if (!has_matrix_unit()) return 1;
#endif
    return 0;
}

const simd_isa *simd_supported(void) { return ISAS + fastest_supported(); }
