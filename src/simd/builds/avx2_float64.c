#ifdef __x86_64__
#define AVX2
#define REAL_BITS 64
#define OPS simd_avx2_float64
#include "../build.h"
#endif
