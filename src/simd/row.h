/* A dense row, in the build's precision, against float64 weights. */
enum { WIDE_LANES = VECTOR_BYTES / sizeof(double), CHAINS = 4 };

typedef double wide __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(double)), may_alias));
typedef int64_t mask __attribute__((vector_size(VECTOR_BYTES)));
typedef real narrow __attribute__((vector_size(WIDE_LANES * sizeof(real)), aligned(sizeof(real)), may_alias));

INLINE wide widen(const real *x) { return __builtin_convertvector(*(const narrow *)x, wide); }

/* sum + x * w. It is spelled out, so that the compiler cannot fuse it in one place and not in another. */
INLINE wide wide_multiply_add(double x, wide w, wide sum) {
#if defined(WIDE_FMA)
    return (wide)WIDE_FMA(x - (wide){0}, w, sum);
#else
    return sum + x * w;
#endif
}

/* The sum of the lanes. It goes by halves, since a chain of additions would take longer than a short row's products. */
INLINE double sum_across(wide v) {
    double part[WIDE_LANES];
    *(wide *)part = v;
    UNROLL for (int half = WIDE_LANES / 2; half > 0; half /= 2) {
        UNROLL for (int k = 0; k < half; k++) part[k] += part[k + half];
    }
    return part[0];
}

PRIMITIVE double row_dot(const void *row, const double *w, ptrdiff_t length) {
    const real *x = row;
    wide sums[CHAINS] = {{0}};
    double total = 0;
    ptrdiff_t k = 0;
    for (; k + CHAINS * WIDE_LANES <= length; k += CHAINS * WIDE_LANES) {
        UNROLL for (int c = 0; c < CHAINS; c++)
            sums[c] += widen(x + k + c * WIDE_LANES) * *(const wide *)(w + k + c * WIDE_LANES);
    }
    for (; k + WIDE_LANES <= length; k += WIDE_LANES) sums[0] += widen(x + k) * *(const wide *)(w + k);
    sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; k < length; k++) total += x[k] * w[k];
    return sum_across(sums[0]) + total;
}

PRIMITIVE void row_dots(const void *row, const double *const w[SIMD_DOTS], ptrdiff_t length, double out[SIMD_DOTS]) {
    const real *x = row;
    wide sums[SIMD_DOTS] = {{0}};
    ptrdiff_t k = 0;
    for (; k + WIDE_LANES <= length; k += WIDE_LANES) {
        UNROLL for (int c = 0; c < SIMD_DOTS; c++) sums[c] += widen(x + k) * *(const wide *)(w[c] + k);
    }
    UNROLL for (int c = 0; c < SIMD_DOTS; c++) out[c] = sum_across(sums[c]);
    for (; k < length; k++) {
        for (int c = 0; c < SIMD_DOTS; c++) out[c] += x[k] * w[c][k];
    }
}

PRIMITIVE void row_add(const void *row, double factor, double *w, ptrdiff_t length) {
    const real *x = row;
    ptrdiff_t k = 0;
    for (; k + WIDE_LANES <= length; k += WIDE_LANES) *(wide *)(w + k) += factor * widen(x + k);
    for (; k < length; k++) w[k] += factor * x[k];
}

PRIMITIVE double row_squares(const void *row, ptrdiff_t length) {
    const real *x = row;
    wide sums[CHAINS] = {{0}};
    double total = 0;
    ptrdiff_t k = 0;
    for (; k + CHAINS * WIDE_LANES <= length; k += CHAINS * WIDE_LANES) {
        UNROLL for (int c = 0; c < CHAINS; c++) sums[c] += widen(x + k + c * WIDE_LANES) * widen(x + k + c * WIDE_LANES);
    }
    for (; k + WIDE_LANES <= length; k += WIDE_LANES) sums[0] += widen(x + k) * widen(x + k);
    sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; k < length; k++) total += (double)x[k] * x[k];
    return sum_across(sums[0]) + total;
}

PRIMITIVE void truncate_weights(double *w, double *taken, ptrdiff_t length, double owed, double scale, double norms[2]) {
    const mask sign_bit = (mask){0} + INT64_MIN;
    const double unscale = 1 / scale;
    wide squares = {0};
    wide sizes = {0};
    for (ptrdiff_t k = 0; k < length; k += WIDE_LANES) {
        wide old = *(wide *)(w + k);
        wide had = *(wide *)(taken + k);
        mask sign = (mask)old & sign_bit;
        wide size = (wide)((mask)old ^ sign) - (owed + (wide)((mask)had ^ sign)) * unscale;
        mask is_kept = ~(mask)(size <= 0) & (mask)(old != 0);
        wide moved = (wide)(((mask)size ^ sign) & is_kept);
        *(wide *)(w + k) = moved;
        *(wide *)(taken + k) = had + scale * (moved - old);
        squares += moved * moved;
        sizes += (wide)((mask)size & is_kept);
    }
    norms[0] = sum_across(squares);
    norms[1] = sum_across(sizes);
}

PRIMITIVE void vote(const double *values, ptrdiff_t count, double *first, double *second, ptrdiff_t apart) {
    const wide ones = (wide){0} + 1;
    for (ptrdiff_t k = 0; k < count; k += WIDE_LANES) {
        wide value = *(const wide *)(values + k);
        wide won = (wide)((mask)(value > 0) & (mask)ones);
        *(wide *)(first + k) += won;
        *(wide *)(second + k) += ones - won;
        *(wide *)(first + apart + k) += value;
        *(wide *)(second + apart + k) -= value;
    }
}

/* The register tile of rows_times: `height` rows by `across` vectors, both compile-time constants. */
INLINE void group_times(const void *const *rows, int height, ptrdiff_t depth, const double *W, ptrdiff_t width,
                        int across, ptrdiff_t live, double *out) {
    wide sum[GROUP][PANEL];
    UNROLL for (int r = 0; r < height; r++) {
        UNROLL for (int v = 0; v < across; v++) sum[r][v] = (wide){0};
    }
    for (ptrdiff_t k = 0; k < depth; k++) {
        UNROLL for (int r = 0; r < height; r++) {
            double x = ((const real *)rows[r])[k];
            UNROLL for (int v = 0; v < across; v++)
                sum[r][v] = wide_multiply_add(x, *(const wide *)(W + k * width + v * WIDE_LANES), sum[r][v]);
        }
    }
    UNROLL for (int r = 0; r < height; r++) {
        UNROLL for (int v = 0; v < across - 1; v++) *(wide *)(out + r * width + v * WIDE_LANES) += sum[r][v];
        wide last = sum[r][across - 1];
        for (ptrdiff_t c = (across - 1) * WIDE_LANES; c < live; c++) out[r * width + c] += last[c % WIDE_LANES];
    }
}

INLINE void panel_times(const void *const *rows, ptrdiff_t count, ptrdiff_t depth, const double *W, ptrdiff_t width,
                        int across, ptrdiff_t live, double *out) {
    ptrdiff_t r = 0;
    for (; r + GROUP <= count; r += GROUP) group_times(rows + r, GROUP, depth, W, width, across, live, out + r * width);
    for (; r + 3 <= count; r += 3) group_times(rows + r, 3, depth, W, width, across, live, out + r * width);
    for (; r + 2 <= count; r += 2) group_times(rows + r, 2, depth, W, width, across, live, out + r * width);
    for (; r < count; r++) group_times(rows + r, 1, depth, W, width, across, live, out + r * width);
}

PRIMITIVE void rows_times(const void *const *rows, ptrdiff_t count, ptrdiff_t depth, const double *W, ptrdiff_t width,
                          double *out) {
    for (ptrdiff_t c = 0, live; c < width; c += live) {
        int left = (int)((width - c + WIDE_LANES - 1) / WIDE_LANES); /* vectors */
        int across = left >= PANEL ? PANEL : left > 1 ? 2 : 1;
        live = width - c < across * WIDE_LANES ? width - c : across * WIDE_LANES;
        if (across == PANEL)
            panel_times(rows, count, depth, W + c, width, PANEL, live, out + c);
        else if (across == 2)
            panel_times(rows, count, depth, W + c, width, 2, live, out + c);
        else
            panel_times(rows, count, depth, W + c, width, 1, live, out + c);
    }
}
