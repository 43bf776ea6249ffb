/* exp2 and tanh, to a few units in the last place.
 *
 * With t = n + f, n whole and |f| <= 1/2, 2^t = 2^n (1 + f q(f)). The coefficients of q
 * minimise the largest relative error of 2^f: 9.2e-8 in float32 and 3.4e-18 in float64.
 */
#if REAL_BITS == 32
static const real Q[] = {0.6931469775556357f, 0.2402224205732537f, 0.05550733805731397f,
                         0.009671513926006823f, 0.0013264708407152094f};
enum { FRACTION_BITS = 23, LEAST_EXPONENT = -60 };
#else
static const real Q[] = {0.6931471805599453,     0.2402265069591013,     0.055504108664820084,
                         0.009618129107594117,   0.001333355814677466,   0.00015403530457114105,
                         1.5252733493103734e-05, 1.3215435281521162e-06, 1.0178199577272856e-07,
                         7.073783357050337e-09,  4.434771018664381e-10};
enum { FRACTION_BITS = 52, LEAST_EXPONENT = -900 };
#endif

enum { Q_DEGREE = sizeof Q / sizeof *Q - 1 };

typedef struct {
    bits n; /* in the exponent's field, so that adding it multiplies by 2^n */
    vec f, q;
} reduced;

INLINE reduced reduce(vec t) {
    const real rounder = (real)((word)3 << (FRACTION_BITS - 1)); /* leaves n in the low bits */
    vec rounded = t + rounder;
    reduced r = {(bits)rounded << FRACTION_BITS, t - (rounded - rounder), splat(Q[Q_DEGREE])};
    UNROLL for (int k = Q_DEGREE - 1; k >= 0; k--) r.q = r.q * r.f + Q[k];
    return r;
}

/* For t below about 1. Tiny results are zero, so that no later product is a slow denormal. */
INLINE vec vector_exp2(vec t) {
    reduced r = reduce(t);
    bits result = (bits)(r.q * r.f + 1) + r.n;
    return where(~(bits)(t < (real)LEAST_EXPONENT), (vec)result);
}

/* tanh |t| = -e / (e + 2) with e = exp(-2 |t|) - 1, which keeps its precision near zero. */
INLINE vec vector_tanh(vec t) {
    const word sign = (word)1 << (REAL_BITS - 1);
    vec exponent = (vec)((bits)t | sign) * (real)2.8853900817779268; /* 2 / ln 2 */
    reduced r = reduce(larger(splat(-60), exponent));
    vec power = (vec)((bits)splat(1) + r.n);
    vec e = power * (r.q * r.f) + (power - 1);
    return (vec)(((bits)(e / (e + 2)) & ~sign) | ((bits)t & sign));
}
