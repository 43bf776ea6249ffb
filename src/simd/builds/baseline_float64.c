#define REAL_BITS 64
#define OPS simd_baseline_float64
#include "../build.h"
