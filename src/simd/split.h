/* Dot products of long float32 rows on Intel's matrix unit (AMX), which multiplies bfloat16 numbers.
 *
 * A value is split into a high and a low bfloat16, whose sum is within 2^-17 of it. The four products of two values'
 * parts are exact, and are summed in float32 (Henry, Tang and Heinecke 2019, "Leveraging the bfloat16 artificial
 * intelligence datatype for higher-precision computations").
 *
 * A block is SIMD_BLOCK features. The unit wants them in pairs, so a word holds one part of features k and k + 16.
 */
enum { HALF_BLOCK = SIMD_BLOCK / 2, PIECE_BLOCKS = SIMD_DEPTH / SIMD_BLOCK, MATRIX_ROWS = 16 };

#define MATRIX_PRIMITIVE static __attribute__((target(TARGET ",amx-tile,amx-bf16")))
#define ORDER_MEMORY() __asm__ volatile("" ::: "memory") /* gcc does not know that the unit reads or writes any */

typedef struct {
    vec high[SIMD_RUN], low[SIMD_RUN];
} source_block;

INLINE bits nearest_bfloat16(vec v) { return ((bits)v + 0x8000) & 0xffff0000; }

/* Write the high parts of two vectors as one vector of words, and their low parts as another. */
INLINE void split(vec first, vec second, void *high, void *low) {
    bits first_high = nearest_bfloat16(first);
    bits second_high = nearest_bfloat16(second);
    store(high, (vec)((first_high >> 16) | second_high));
    vec first_low = first - (vec)first_high;
    vec second_low = second - (vec)second_high;
    store(low, (vec)((((bits)first_low + 0x8000) >> 16) | nearest_bfloat16(second_low)));
}

PRIMITIVE void split_strip(const simd_strip *strip, ptrdiff_t features) {
    ptrdiff_t blocks = count_blocks(features);
    ptrdiff_t padded = blocks * SIMD_BLOCK;
    for (int v = 0; v < (is_narrow(strip->live) ? PANEL : STRIP); v++) {
        real *panel = (real *)strip->values + v * padded * LANES;
        memset(panel + features * LANES, 0, (padded - features) * sizeof(vec));
        for (ptrdiff_t block = 0; block < blocks; block++) {
            for (int k = 0; k < HALF_BLOCK; k++) {
                real *first = panel + (block * SIMD_BLOCK + k) * LANES;
                real *second = first + HALF_BLOCK * LANES;
                split(load(first), load(second), first, second);
            }
        }
    }
}

/* Split a source's `left` remaining features into row r of a piece. */
INLINE void split_row(const real *x, ptrdiff_t left, source_block *piece, ptrdiff_t r) {
    for (int block = 0; block < PIECE_BLOCKS && left > 0; block++, left -= SIMD_BLOCK, x += SIMD_BLOCK) {
        uint32_t live = left < SIMD_BLOCK ? (1u << left) - 1 : ~0u;
        split(_mm512_maskz_loadu_ps(live, x), _mm512_maskz_loadu_ps(live >> HALF_BLOCK, x + HALF_BLOCK),
              &piece[block].high[r], &piece[block].low[r]);
        __builtin_prefetch(x + SIMD_DEPTH, 0, 2);
        __builtin_prefetch(x + SIMD_DEPTH + HALF_BLOCK, 0, 2);
    }
}

/* The unit's registers 0 to 2 hold sums, 3 and 4 the targets' parts, and 5 to 7 one part of the sources. */
#define FOR_MATRICES(STEP)                      \
    STEP(0, 5);                                 \
    if (count > MATRIX_ROWS) { STEP(1, 6); }    \
    if (count > 2 * MATRIX_ROWS) { STEP(2, 7); }
#define CLEAR(sum, source) _tile_zero(sum)
#define LOAD_HIGH(sum, source) _tile_loadd(source, piece[block].high + sum * MATRIX_ROWS, sizeof(vec))
#define LOAD_LOW(sum, source) _tile_loadd(source, piece[block].low + sum * MATRIX_ROWS, sizeof(vec))
#define TIMES_HIGH(sum, source) _tile_dpbf16ps(sum, source, 3)
#define TIMES_LOW(sum, source) _tile_dpbf16ps(sum, source, 4)
#define STORE(sum, source) _tile_stored(sum, sums + sum * MATRIX_ROWS, sizeof(vec))

MATRIX_PRIMITIVE void piece_dots(const source_block *piece, ptrdiff_t count, ptrdiff_t blocks, const real *z, vec *sums) {
    ORDER_MEMORY();
    FOR_MATRICES(CLEAR)
    for (ptrdiff_t block = 0; block < blocks; block++, z += SIMD_BLOCK * LANES) {
        _tile_stream_loadd(3, z, sizeof(vec));
        FOR_MATRICES(LOAD_LOW)
        FOR_MATRICES(TIMES_HIGH)
        _tile_stream_loadd(4, z + HALF_BLOCK * LANES, sizeof(vec));
        FOR_MATRICES(TIMES_LOW)
        FOR_MATRICES(LOAD_HIGH)
        FOR_MATRICES(TIMES_HIGH)
        FOR_MATRICES(TIMES_LOW)
    }
    FOR_MATRICES(STORE)
    ORDER_MEMORY();
}

/* dots[r][v] for count <= SIMD_RUN rows. What the unit makes of the rows past them is never read. */
MATRIX_PRIMITIVE __attribute__((noinline)) void split_dots(const simd_rows *rows, ptrdiff_t first, ptrdiff_t count,
                                                           ptrdiff_t features, const real *values, int width,
                                                           vec dots[SIMD_RUN][STRIP]) {
    static const struct {
        uint8_t palette, unused[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    source_block piece[PIECE_BLOCKS];
    vec sums[SIMD_RUN];
    _tile_loadconfig(&shapes);
    for (ptrdiff_t start = 0; start < features; start += SIMD_DEPTH) {
        ptrdiff_t left = features - start;
        ptrdiff_t blocks = left < SIMD_DEPTH ? count_blocks(left) : PIECE_BLOCKS;
        for (ptrdiff_t r = 0; r < count; r++)
            split_row((const real *)rows->values + rows->starts[first + r] + start, left, piece, r);
        for (int v = 0; v < width; v++) {
            piece_dots(piece, count, blocks, values + (v * count_blocks(features) * SIMD_BLOCK + start) * LANES, sums);
            for (ptrdiff_t r = 0; r < count; r++) dots[r][v] = start ? dots[r][v] + sums[r] : sums[r];
        }
    }
    _tile_release(); /* or else the kernel would save the registers at each switch of threads */
}
