#ifdef __x86_64__
#define TARGET "avx512f,avx512dq,avx512vl,fma"
#define VECTOR_MAX _mm512_max_ps
#define VECTOR_FMA _mm512_fmadd_ps
#define VECTOR_BYTES 64
#define PANEL 4
#define REAL_BITS 32
#define TABLE simd_avx512_float32
#include "../table.h"
#endif
