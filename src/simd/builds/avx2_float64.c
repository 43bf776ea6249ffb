#ifdef __x86_64__
#define TARGET "avx2,fma"
#define VECTOR_MAX _mm256_max_pd
#define VECTOR_FMA _mm256_fmadd_pd
#define VECTOR_BYTES 32
#define PANEL 2
#define REAL_BITS 64
#define TABLE simd_avx2_float64
#include "../table.h"
#endif
