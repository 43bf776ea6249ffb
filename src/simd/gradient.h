/* The products by which a kernel expansion's gradient reaches its weights and its vectors. The vectors are in the
 * lanes. simd.h says what each function computes. */

/* A panel of `count` rows of a product. `count` is a constant, so that the sums stay in registers. */
INLINE void panel_product(const simd_factor *left, ptrdiff_t first, int count, ptrdiff_t depth, const real *right,
                          ptrdiff_t stride, real *out) {
    const real *x = (const real *)left->values + first * left->per_row;
    const ptrdiff_t per_row = left->per_row, per_depth = left->per_depth;
    vec sum[GROUP][PANEL];
    UNROLL for (int r = 0; r < GROUP; r++) {
        UNROLL for (int v = 0; v < PANEL; v++) sum[r][v] = splat(0);
    }
    for (ptrdiff_t k = 0; k < depth; k++) {
        vec z[PANEL];
        UNROLL for (int v = 0; v < PANEL; v++) z[v] = load(right + k * stride + v * LANES);
        UNROLL for (int r = 0; r < GROUP; r++) {
            if (r >= count) continue;
            vec value = splat(x[r * per_row + k * per_depth]);
            UNROLL for (int v = 0; v < PANEL; v++) sum[r][v] = multiply_add(value, z[v], sum[r][v]);
        }
    }
    UNROLL for (int r = 0; r < GROUP; r++) {
        if (r >= count) continue;
        UNROLL for (int v = 0; v < PANEL; v++) store(out + (first + r) * stride + v * LANES, sum[r][v]);
    }
}

PRIMITIVE void product(const simd_factor *left, ptrdiff_t count, ptrdiff_t depth, const void *right, ptrdiff_t width,
                       ptrdiff_t stride, void *out) {
    for (ptrdiff_t at = 0; at < width; at += PANEL * LANES) {
        const real *panel = (const real *)right + at;
        real *into = (real *)out + at;
        ptrdiff_t done = 0;
        for (; done + GROUP <= count; done += GROUP) panel_product(left, done, GROUP, depth, panel, stride, into);
        for (; done + 2 <= count; done += 2) panel_product(left, done, 2, depth, panel, stride, into);
        if (done < count) panel_product(left, done, 1, depth, panel, stride, into);
    }
}

/* `scatter` for a constant width, in vectors. */
INLINE void scatter_of_width(const simd_rows *rows, ptrdiff_t count, const real *right, int width, ptrdiff_t stride,
                             real *out) {
    const real *values = rows->values;
    for (ptrdiff_t r = 0; r < count; r++) {
        vec own[STRIP];
        UNROLL for (int v = 0; v < width; v++) own[v] = load(right + r * stride + v * LANES);
        for (ptrdiff_t k = rows->starts[r], stop = rows->stops[r]; k <= stop; k++) {
            real *into = out + rows->columns[k] * stride;
            vec value = splat(values[k]);
            UNROLL for (int v = 0; v < width; v++)
                store(into + v * LANES, multiply_add(value, own[v], load(into + v * LANES)));
        }
    }
}

PRIMITIVE void scatter(const simd_rows *rows, ptrdiff_t count, const void *right, ptrdiff_t width, ptrdiff_t stride,
                       void *out) {
    ptrdiff_t at = 0;
    for (; at + STRIP * LANES <= width; at += STRIP * LANES)
        scatter_of_width(rows, count, (const real *)right + at, STRIP, stride, (real *)out + at);
    for (; at < width; at += PANEL * LANES)
        scatter_of_width(rows, count, (const real *)right + at, PANEL, stride, (real *)out + at);
}

PRIMITIVE void signed_sums(const simd_factor *left, ptrdiff_t count, ptrdiff_t depth, const void *right,
                           ptrdiff_t width, ptrdiff_t stride, void *out) {
    for (ptrdiff_t at = 0; at < width; at += PANEL * LANES) {
        for (ptrdiff_t r = 0; r < count; r++) {
            const real *x = (const real *)left->values + r * left->per_row;
            real *into = (real *)out + r * stride + at;
            vec z[PANEL], above[PANEL], below[PANEL];
            UNROLL for (int v = 0; v < PANEL; v++) {
                z[v] = load(into + v * LANES);
                above[v] = below[v] = splat(0);
            }
            for (ptrdiff_t k = 0; k < depth; k++) {
                vec value = splat(x[k * left->per_depth]);
                UNROLL for (int v = 0; v < PANEL; v++) {
                    vec weight = load((const real *)right + k * stride + at + v * LANES);
                    above[v] += where((bits)(value > z[v]), weight);
                    below[v] += where((bits)(value < z[v]), weight);
                }
            }
            UNROLL for (int v = 0; v < PANEL; v++) store(into + v * LANES, above[v] - below[v]);
        }
    }
}

PRIMITIVE void chain(simd_epilogue epilogue, const void *values, ptrdiff_t length, void *pulls) {
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec value = load((const real *)values + k);
        vec slope = epilogue == SIMD_TANH ? 1 - value * value : value;
        store((real *)pulls + k, slope * load((real *)pulls + k));
    }
}
