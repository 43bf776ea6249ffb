#define VECTOR_BYTES 16
#define PANEL 2
#define REAL_BITS 32
#define TABLE simd_baseline_float32
#include "../table.h"
