#ifdef __x86_64__
#define AVX512
#define REAL_BITS 64
#define OPS simd_avx512_float64
#include "../build.h"
#endif
