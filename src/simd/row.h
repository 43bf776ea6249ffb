/* A dense row, in the build's precision, against float64 weights. */
enum { WIDE_LANES = VECTOR_BYTES / sizeof(double), CHAINS = 4 };

typedef double wide __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(double)), may_alias));
typedef real narrow __attribute__((vector_size(WIDE_LANES * sizeof(real)), aligned(sizeof(real)), may_alias));

INLINE wide widen(const real *x) { return __builtin_convertvector(*(const narrow *)x, wide); }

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
    UNROLL for (int lane = 0; lane < WIDE_LANES; lane++) total += sums[0][lane];
    for (; k < length; k++) total += x[k] * w[k];
    return total;
}

PRIMITIVE void row_add(const void *row, double factor, double *w, ptrdiff_t length) {
    const real *x = row;
    ptrdiff_t k = 0;
    for (; k + WIDE_LANES <= length; k += WIDE_LANES) *(wide *)(w + k) += factor * widen(x + k);
    for (; k < length; k++) w[k] += factor * x[k];
}
