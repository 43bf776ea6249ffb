/* Rows into lanes. A square of LANES vectors is transposed by as many perfect shuffles as LANES has bits. */

INLINE vec interleaved(vec a, vec b, int from) {
#ifdef __clang__ /* it finds the shuffle by itself */
    vec both;
    UNROLL for (int k = 0; k < LANES; k++) both[k] = k % 2 ? b[from + k / 2] : a[from + k / 2];
    return both;
#else
    bits picks = {0};
    UNROLL for (int k = 0; k < LANES; k++) picks[k] = k % 2 * LANES + from + k / 2;
    return __builtin_shuffle(a, b, picks);
#endif
}

INLINE void transpose_square(vec *square) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vec next[LANES];
        UNROLL for (int k = 0; k < LANES; k++)
            next[k] = interleaved(square[k / 2], square[k / 2 + LANES / 2], k % 2 * LANES / 2);
        UNROLL for (int k = 0; k < LANES; k++) square[k] = next[k];
    }
}

PRIMITIVE void transpose(const void *const *rows, ptrdiff_t features, void *out, ptrdiff_t stride) {
    const real *const *x = (const real *const *)rows;
    ptrdiff_t done = 0;
    for (; done + LANES <= features; done += LANES) {
        vec square[LANES];
        UNROLL for (int k = 0; k < LANES; k++) square[k] = load(x[k] + done);
        transpose_square(square);
        UNROLL for (int k = 0; k < LANES; k++) store((real *)out + (done + k) * stride, square[k]);
    }
    for (; done < features; done++) {
        vec line;
        UNROLL for (int k = 0; k < LANES; k++) line[k] = x[k][done];
        store((real *)out + done * stride, line);
    }
}
