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

/* Each function works in place on `count` <= TOGETHER vectors, a step at a time. One vector's steps all wait for
 * each other, and a processor does not look far enough ahead to find the next vector's by itself. */
#define EACH UNROLL for (int v = 0; v < count; v++)

typedef struct {
    vec n[TOGETHER], f[TOGETHER], q[TOGETHER]; /* n in the form that `scaled` takes */
} reduced;

INLINE void reduce(const vec *t, int count, reduced *r) {
#ifdef VECTOR_SCALE
    EACH r->f[v] = VECTOR_FRACTION(t[v]);
    EACH r->n[v] = t[v] - r->f[v];
#else
    const real rounder = (real)((word)3 << (FRACTION_BITS - 1)); /* leaves n in the low bits */
    EACH r->n[v] = t[v] + rounder;
    EACH r->f[v] = t[v] - (r->n[v] - rounder);
#endif
    EACH r->q[v] = splat(Q[Q_DEGREE]);
    UNROLL for (int k = Q_DEGREE - 1; k >= 0; k--) {
        EACH r->q[v] = r->q[v] * r->f[v] + Q[k];
    }
}

/* x 2^n */
INLINE vec scaled(vec x, vec n) {
#ifdef VECTOR_SCALE
    return VECTOR_SCALE(x, n);
#else
    return (vec)((bits)x + ((bits)n << FRACTION_BITS));
#endif
}

/* 2^t, for t below about 1. Tiny results are zero, so that no later product is a slow denormal. */
INLINE void vectors_exp2(vec *t, int count) {
    reduced r;
    reduce(t, count, &r);
    EACH r.q[v] = r.q[v] * r.f[v] + 1;
#ifdef VECTOR_SCALE
    EACH t[v] = VECTOR_SCALE_FROM(r.q[v], r.n[v], t[v], splat(LEAST_EXPONENT));
#else
    EACH t[v] = where(~(bits)(t[v] < (real)LEAST_EXPONENT), scaled(r.q[v], r.n[v]));
#endif
}

/* tanh |t| = -e / (e + 2) with e = exp(-2 |t|) - 1, which keeps its precision near zero. */
INLINE void vectors_tanh(vec *t, int count) {
    const word sign = (word)1 << (REAL_BITS - 1);
    vec e[TOGETHER];
    reduced r;
    EACH e[v] = larger(splat(-60), (vec)((bits)t[v] | sign) * (real)2.8853900817779268); /* 2 / ln 2 */
    reduce(e, count, &r);
    EACH r.n[v] = scaled(splat(1), r.n[v]);
    EACH e[v] = r.n[v] * (r.q[v] * r.f[v]) + (r.n[v] - 1);
    EACH e[v] /= e[v] + 2;
    EACH t[v] = (vec)(((bits)e[v] & ~sign) | ((bits)t[v] & sign));
}
