/* The sums of the kernels that are no function of x.z, and of rows of bits. simd.h has their terms. */
#define LEAST_DENOMINATOR BY_PRECISION(1e-30f, 1e-300)

INLINE vec magnitude(vec v) { return (vec)((bits)v & (~(word)0 >> 1)); }

INLINE vec over(vec numerator, vec denominator) { return numerator / larger(denominator, splat(LEAST_DENOMINATOR)); }

/* sum + the term of x and z, with the same bits if they swap. A dense overlap is of values that are not negative. */
INLINE vec add_term(vec sum, vec x, vec z, simd_term term, simd_form form) {
    if (form == SIMD_DISTANCE) return sum + (term == SIMD_OVERLAP ? magnitude(x - z) : over((x - z) * (x - z), x + z));
    if (term == SIMD_HARMONIC) return sum + over(x * z, x + z);
    if (form == SIMD_DENSE) return sum + smaller(x, z);
    /* The overlap of any signs is the size of z, clamped between 0 and x. */
    return sum + magnitude(smaller(larger(z, smaller(x, splat(0))), larger(x, splat(0))));
}

/* dots[r][at + v] gains the terms of features [start, stop); start == 0 overwrites it. */
INLINE void panel_terms(const real *const *x, const real *panel, ptrdiff_t start, ptrdiff_t stop, simd_term term,
                        simd_form form, vec dots[GROUP][STRIP], int at) {
    for (int first = 0; first < GROUP; first += GROUP / 2) { /* half a group leaves registers for the terms */
        vec sum[GROUP / 2][PANEL] = {{{0}}};
        for (ptrdiff_t k = start; k < stop; k++) {
            UNROLL for (int r = 0; r < GROUP / 2; r++) {
                UNROLL for (int v = 0; v < PANEL; v++)
                    sum[r][v] = add_term(sum[r][v], splat(x[first + r][k]), load(panel + (k * PANEL + v) * LANES), term, form);
            }
        }
        UNROLL for (int r = 0; r < GROUP / 2; r++) {
            UNROLL for (int v = 0; v < PANEL; v++)
                dots[first + r][at + v] = start ? dots[first + r][at + v] + sum[r][v] : sum[r][v];
        }
    }
}

PRIMITIVE __attribute__((noinline)) void group_terms(const simd_kernel *kernel, const real *const *x, const real *values,
                                                     int width, vec dots[GROUP][STRIP]) {
    ptrdiff_t features = kernel->features;
    for (int at = 0; at < width; at += PANEL) {
        const real *panel = values + at * LANES * features;
        for (ptrdiff_t start = 0; start < features; start += SIMD_DEPTH) {
            ptrdiff_t stop = features - start < SIMD_DEPTH ? features : start + SIMD_DEPTH;
            if (kernel->form == SIMD_DENSE)
                panel_terms(x, panel, start, stop, SIMD_OVERLAP, SIMD_DENSE, dots, at);
            else if (kernel->term == SIMD_OVERLAP)
                panel_terms(x, panel, start, stop, SIMD_OVERLAP, SIMD_DISTANCE, dots, at);
            else
                panel_terms(x, panel, start, stop, SIMD_HARMONIC, SIMD_DISTANCE, dots, at);
        }
    }
}

INLINE void sparse_terms(const simd_rows *rows, ptrdiff_t row, const real *panel, simd_term term, int width, vec *dots) {
    vec sum[STRIP];
    UNROLL for (int v = 0; v < width; v++) sum[v] = dots[v];
    for (ptrdiff_t k = rows->starts[row]; k < rows->stops[row]; k++) {
        const real *z = panel + (ptrdiff_t)rows->columns[k] * STRIP * LANES;
        vec x = splat(((const real *)rows->values)[k]);
        UNROLL for (int v = 0; v < width; v++) sum[v] = add_term(sum[v], x, load(z + v * LANES), term, SIMD_SPARSE);
    }
    UNROLL for (int v = 0; v < width; v++) dots[v] = sum[v];
}

/* Adds a source row's terms to `dots`. */
PRIMITIVE __attribute__((noinline)) void row_terms(simd_term term, const simd_rows *rows, ptrdiff_t row, const real *panel,
                                                   int width, vec *dots) {
    if (term == SIMD_OVERLAP && width == STRIP)
        sparse_terms(rows, row, panel, SIMD_OVERLAP, STRIP, dots);
    else if (term == SIMD_OVERLAP)
        sparse_terms(rows, row, panel, SIMD_OVERLAP, PANEL, dots);
    else if (width == STRIP)
        sparse_terms(rows, row, panel, SIMD_HARMONIC, STRIP, dots);
    else
        sparse_terms(rows, row, panel, SIMD_HARMONIC, PANEL, dots);
}

/* Without an instruction for it, bits are counted in pairs, in fours and in bytes (Warren, "Hacker's Delight", 5-1). */
INLINE bits count_in_bytes(bits v) {
    const word all = ~(word)0;
    const word low_of_two = all / 3;    /* 0x5555... */
    const word low_of_four = all / 5;   /* 0x3333... */
    const word low_of_eight = all / 17; /* 0x0f0f... */
    v -= (v >> 1) & low_of_two;
    v = (v & low_of_four) + ((v >> 2) & low_of_four);
    return (v + (v >> 4)) & low_of_eight;
}

INLINE bits add_up_bytes(bits v) {
    const word low_bytes = ~(word)0 / 257; /* 0x00ff00ff... */
    v = (v & low_bytes) + ((v >> 8) & low_bytes);
    UNROLL for (int shift = 16; shift < REAL_BITS; shift *= 2) v += v >> shift;
    return v & 0xffff;
}

enum { WORDS_PER_BYTE = 31 }; /* so many words' counts fit in one byte */

/* dots[r][at + v] gains the count of common bits in the words [start, stop); start == 0 overwrites it. */
INLINE void panel_counts(const real *const *x, const real *panel, ptrdiff_t start, ptrdiff_t stop, int is_native,
                         vec dots[GROUP][STRIP], int at) {
    bits sum[GROUP][PANEL] = {{{0}}};
    for (ptrdiff_t k = start; k < stop; k++) {
        UNROLL for (int r = 0; r < GROUP; r++) {
            word own;
            memcpy(&own, x[r] + k, sizeof own);
            UNROLL for (int v = 0; v < PANEL; v++) {
                bits both = own & (bits)load(panel + (k * PANEL + v) * LANES);
#ifdef COUNT_BITS
                if (is_native) COUNT_BITS(both);
#endif
                sum[r][v] += is_native ? both : count_in_bytes(both);
            }
        }
    }
    const vec whole = splat((word)1 << FRACTION_BITS); /* a small count in its low bits adds that much to it */
    UNROLL for (int r = 0; r < GROUP; r++) {
        UNROLL for (int v = 0; v < PANEL; v++) {
            vec count = (vec)((bits)whole | (is_native ? sum[r][v] : add_up_bytes(sum[r][v]))) - whole;
            dots[r][at + v] = start ? dots[r][at + v] + count : count;
        }
    }
}

PRIMITIVE __attribute__((noinline)) void group_counts(const simd_kernel *kernel, const real *const *x,
                                                      const real *values, int width, vec dots[GROUP][STRIP]) {
    ptrdiff_t words = kernel->features / REAL_BITS;
    for (int at = 0; at < width; at += PANEL) {
        const real *panel = values + at * LANES * words;
#ifdef COUNT_BITS
        if (kernel->counts_bits) {
            panel_counts(x, panel, 0, words, 1, dots, at);
            continue;
        }
#endif
        for (ptrdiff_t start = 0; start < words; start += WORDS_PER_BYTE)
            panel_counts(x, panel, start, words - start < WORDS_PER_BYTE ? words : start + WORDS_PER_BYTE, 0, dots, at);
    }
}
