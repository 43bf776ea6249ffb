#define VECTOR_BYTES 16
#define PANEL 2
#define REAL_BITS 64
#define TABLE simd_baseline_float64
#include "../table.h"
