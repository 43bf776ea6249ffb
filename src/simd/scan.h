/* The two vector passes of an SMO step. A scan that finds nothing gives its index as -1. */

/* Each lane's largest value, and where it saw it. Positions are reals, which are exact at any
 * working set's size and let `larger` do the bookkeeping. */
typedef struct {
    vec value, at, next;
} leader;

INLINE leader start_at(ptrdiff_t start, real floor) {
    static const real ramp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (leader){splat(floor), splat(0), load(ramp) + (real)start};
}

INLINE void challenge(leader *best, vec value) {
    best->at = larger(best->at, where((bits)(value > best->value), best->next));
    best->value = larger(value, best->value);
    best->next += (real)LANES;
}

INLINE real largest(vec v) {
#ifdef ACROSS_MAX
    return ACROSS_MAX(v);
#else
    real top[LANES];
    store(top, v);
    UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLL for (int k = 0; k < half; k++) top[k] = top[k + half] > top[k] ? top[k + half] : top[k];
    }
    return top[0];
#endif
}

INLINE simd_best winner(leader best, real floor) {
    real top = largest(best.value);
    real at = largest(where((bits)(best.value == top), best.at));
    return (simd_best){top, top > floor ? (ptrdiff_t)at : -1};
}

/* a / b, to 14 bits at least, which is plenty for ranking gains. */
INLINE vec rough_quotient(vec a, vec b) {
#ifdef VECTOR_RECIPROCAL
    return a * VECTOR_RECIPROCAL(b);
#else
    return a / b;
#endif
}

PRIMITIVE simd_best shift_and_max(const simd_variables *variables, ptrdiff_t start, ptrdiff_t stop,
                                  const void *row_i, const void *row_j, double step) {
    real *gradient = variables->gradient;
    const real *mask = variables->rise_mask;
    const real *k_i = row_i, *k_j = row_j;
    const real none = -__builtin_inff();
    leader best = start_at(start, none);
    for (ptrdiff_t k = start; k < stop; k += LANES) {
        vec shifted = load(gradient + k) - (real)step * (load(k_i + k) - load(k_j + k));
        store(gradient + k, shifted);
        challenge(&best, shifted + load(mask + k));
    }
    return winner(best, none);
}

PRIMITIVE simd_best max_gain(const simd_variables *variables, ptrdiff_t start, ptrdiff_t stop,
                             ptrdiff_t i, const void *row_i, double least, double *gap) {
    const real *gradient = variables->gradient;
    const real *diagonal = variables->diagonal;
    const real *mask = variables->fall_mask;
    const real *k_i = row_i;
    leader best = start_at(start, 0);
    vec widest = splat(0);
    for (ptrdiff_t k = start; k < stop; k += LANES) {
        vec d = gradient[i] - load(gradient + k) + load(mask + k);
        vec curvature = load(diagonal + k) + diagonal[i] - 2 * load(k_i + k);
        d = larger(d, splat(0));
        widest = larger(d, widest);
        challenge(&best, rough_quotient(d * d, larger(curvature, splat((real)least))));
    }
    *gap = largest(widest);
    return winner(best, 0);
}
