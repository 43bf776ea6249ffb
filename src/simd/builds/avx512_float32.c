#ifdef __x86_64__
#define AVX512
#define REAL_BITS 32
#define OPS simd_avx512_float32
#include "../build.h"
#endif
