#ifdef __x86_64__
#define AVX2
#define REAL_BITS 32
#define OPS simd_avx2_float32
#include "../build.h"
#endif
