/* The vector type of one build. */
#include <string.h>

#include "simd.h"
#include "tuning.h"

#ifdef TARGET
#define PRIMITIVE static __attribute__((target(TARGET)))
#else
#define PRIMITIVE static
#endif
#define INLINE PRIMITIVE inline __attribute__((always_inline))

#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

#if REAL_BITS == 32
typedef float real;
typedef uint32_t word;
#define BY_PRECISION(float32, float64) float32
#else
typedef double real;
typedef uint64_t word;
#define BY_PRECISION(float32, float64) float64
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef word bits __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES = VECTOR_BYTES / sizeof(real), STRIP = SIMD_STRIP_VECTORS };

INLINE int is_narrow(ptrdiff_t live) { return live <= PANEL * LANES; }

INLINE ptrdiff_t count_blocks(ptrdiff_t features) { return (features + SIMD_BLOCK - 1) / SIMD_BLOCK; }

INLINE vec load(const real *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(real *to, vec v) { memcpy(to, &v, sizeof v); }

INLINE vec splat(real x) { return x - (vec){0}; }

INLINE vec where(bits mask, vec v) { return (vec)(mask & (bits)v); }

/* a > b ? a : b. gcc does not find the single instruction in the portable form. */
INLINE vec larger(vec a, vec b) {
#ifdef VECTOR_MAX
    return VECTOR_MAX(a, b);
#else
    bits first = (bits)(a > b);
    return (vec)((first & (bits)a) | (~first & (bits)b));
#endif
}

INLINE vec smaller(vec a, vec b) {
#ifdef VECTOR_MIN
    return VECTOR_MIN(a, b);
#else
    bits first = (bits)(a < b);
    return (vec)((first & (bits)a) | (~first & (bits)b));
#endif
}

/* a * b + c. Spelled out for sums that must agree bit for bit: a compiler fuses only where it
 * thinks that it pays. */
INLINE vec multiply_add(vec a, vec b, vec c) {
#ifdef VECTOR_FMA
    return VECTOR_FMA(a, b, c);
#else
    return a * b + c;
#endif
}

/* Ask for the next group of source rows, which usually follows this one, a share for each piece of each panel. The
 * hardware is slow to follow six rows at once. Returns where the next share starts. */
INLINE const char *read_ahead(const char *start, ptrdiff_t numbers) {
    const char *stop = start + numbers * (ptrdiff_t)sizeof(real) * GROUP * PANEL / STRIP;
    for (const char *line = start; line < stop; line += 64) __builtin_prefetch(line, 0, 2);
    return stop;
}
