#include "simd.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef SIMD_MATRIX_UNIT
#include <sys/syscall.h>
#include <unistd.h>
#endif

extern const simd_ops simd_baseline_float32, simd_baseline_float64;
extern const simd_ops simd_avx2_float32, simd_avx2_float64;
extern const simd_ops simd_avx512_float32, simd_avx512_float64;

#ifdef __x86_64__
enum { AMX, VNNI, AVX512, AVX2, BASELINE }; /* places in ISAS */
#endif

/* The instruction sets, fastest first. Each needs all that the next one needs. */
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
/* Ask as in Linux's Documentation/arch/x86/xstate.rst. It refuses if a signal stack is too small for the registers. */
int simd_claim_matrix_unit(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}
#else
int simd_claim_matrix_unit(void) { return 0; }
#endif

#ifdef __x86_64__
static int has_all(unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; }

/* An instruction set needs the CPU's flags, and a system that saves its registers. __builtin_cpu_supports would ask
 * the same, but needs a library that only some compilers link. */
static int fastest_supported(void) {
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6, AMX_BF16_AND_TILE = (1 << 22) | (1 << 24) };
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d)) return BASELINE;
    if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return BASELINE;
    if (!has_all(saved, SAVES_YMM) || !has_all(b, bit_AVX2)) return BASELINE;
    if (!has_all(saved, SAVES_ZMM) || !has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL)) return AVX2;
    if (!has_all(c, bit_AVX512VNNI)) return AVX512;
#ifdef SIMD_MATRIX_UNIT
    if (has_all(d, AMX_BF16_AND_TILE)) return AMX;
#endif
    return VNNI;
}

int simd_has_vector_popcount(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && has_all(c, bit_AVX512VPOPCNTDQ);
}
#else
#define fastest_supported() 0

int simd_has_vector_popcount(void) { return 0; }
#endif

const simd_isa *simd_supported(void) { return ISAS + fastest_supported(); }
