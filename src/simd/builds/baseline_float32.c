#define REAL_BITS 32
#define OPS simd_baseline_float32
#include "../build.h"
