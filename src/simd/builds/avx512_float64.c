#ifdef __x86_64__
#define TARGET "avx512f,avx512dq,avx512vl,fma"
#define VECTOR_MAX _mm512_max_pd
#define VECTOR_FMA _mm512_fmadd_pd
#define VECTOR_BYTES 64
#define PANEL 4
#define REAL_BITS 64
#define TABLE simd_avx512_float64
#include "../table.h"
#endif
