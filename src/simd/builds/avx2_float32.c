#ifdef __x86_64__
#define TARGET "avx2,fma"
#define VECTOR_MAX _mm256_max_ps
#define VECTOR_FMA _mm256_fmadd_ps
#define VECTOR_BYTES 32
#define PANEL 2
#define REAL_BITS 32
#define TABLE simd_avx2_float32
#include "../table.h"
#endif
