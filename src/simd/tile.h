/* The register tile: dot products, the epilogue, then a store or a weighted sum.
 *
 * Each target has a lane to itself, and its arithmetic does not depend on which lane that is
 * or on what the others hold. `width` (in vectors) and `summing` are compile-time constants.
 */

/* Where kernel values go: to `out` or, if the tile is `summing`, into weighted sums. */
typedef struct {
    real *out;
    ptrdiff_t stride;
    const real *weights;
    vec sums[STRIP]; /* of this lap */
    vec laps[STRIP]; /* of those before it */
} sink;

INLINE int ends_lap(ptrdiff_t term) { return (size_t)term % SIMD_LAP == SIMD_LAP - 1; }

/* End a lap: move its sums to those of the laps before it. */
INLINE void carry(vec *laps, vec *sums, int width) {
    UNROLL for (int v = 0; v < width; v++) {
        laps[v] += sums[v];
        sums[v] = splat(0);
    }
}

/* t^degree in place, by squaring, from the degree's second highest bit down. */
INLINE void raise_to(vec *t, int width, int degree) {
    vec base[STRIP];
    UNROLL for (int v = 0; v < width; v++) base[v] = t[v];
    if (degree == 0) {
        UNROLL for (int v = 0; v < width; v++) t[v] = splat(1);
        return;
    }
    for (int bit = 30 - __builtin_clz((unsigned)degree); bit >= 0; bit--) {
        UNROLL for (int v = 0; v < width; v++) t[v] *= t[v];
        if ((degree >> bit) & 1) {
            UNROLL for (int v = 0; v < width; v++) t[v] *= base[v];
        }
    }
}

INLINE void emit(sink *to, int summing, ptrdiff_t r, int v, vec value) {
    if (summing)
        to->sums[v] = multiply_add(splat(to->weights[r]), value, to->sums[v]);
    else
        store(to->out + r * to->stride + v * LANES, value);
}

/* Turn the dot products of the tile's row r into kernel values. */
INLINE void finish(const simd_kernel *kernel, const vec *dots, real half, const real *halves,
                   int width, sink *to, int summing, ptrdiff_t r) {
    vec t[STRIP];
    const int count = width < TOGETHER ? width : TOGETHER;
    if (__builtin_expect(kernel->epilogue >= SIMD_RATIO, 0)) {
        UNROLL for (int v = 0; v < width; v++) {
            vec other = load(halves + v * LANES);
            emit(to, summing, r, v,
                 kernel->epilogue == SIMD_RATIO ? over(dots[v], other + half - dots[v]) : dots[v] * (other * half));
        }
        return;
    }
    UNROLL for (int v = 0; v < width; v++) t[v] = dots[v] + (load(halves + v * LANES) + half);
    if (kernel->epilogue == SIMD_EXP2) {
        UNROLL for (int at = 0; at < width; at += count) {
            vectors_exp2(t + at, count);
            EACH emit(to, summing, r, at + v, t[at + v]);
        }
    } else if (kernel->epilogue == SIMD_TANH) {
        UNROLL for (int at = 0; at < width; at += count) {
            vectors_tanh(t + at, count);
            EACH emit(to, summing, r, at + v, t[at + v]);
        }
    } else {
        if (kernel->epilogue == SIMD_POWER) raise_to(t, width, kernel->degree);
        UNROLL for (int v = 0; v < width; v++) emit(to, summing, r, v, t[v]);
    }
}

/* dots[r][at + v] gains the products of features [start, stop); start == 0 overwrites it. */
INLINE void panel_dots(const real *const *x, const real *panel, ptrdiff_t start, ptrdiff_t stop,
                       int distance, vec dots[GROUP][STRIP], int at) {
    vec sum[GROUP][PANEL];
    UNROLL for (int r = 0; r < GROUP; r++) {
        UNROLL for (int v = 0; v < PANEL; v++) sum[r][v] = splat(0);
    }
    _Pragma("GCC unroll 2") for (ptrdiff_t k = start; k < stop; k++) {
        vec z[PANEL];
        UNROLL for (int v = 0; v < PANEL; v++) z[v] = load(panel + (k * PANEL + v) * LANES);
        UNROLL for (int r = 0; r < GROUP; r++) {
            vec value = splat(x[r][k]);
            UNROLL for (int v = 0; v < PANEL; v++)
                sum[r][v] = distance ? multiply_add(value - z[v], value - z[v], sum[r][v])
                                     : multiply_add(value, z[v], sum[r][v]);
        }
    }
    UNROLL for (int r = 0; r < GROUP; r++) {
        UNROLL for (int v = 0; v < PANEL; v++)
            dots[r][at + v] = start ? dots[r][at + v] + sum[r][v] : sum[r][v];
    }
}

/* One row's dot products, with the bits that a group gives. Padding it to a group would take six times as many. */
INLINE void lone_dots(const real *x, const real *values, ptrdiff_t features, int width, vec *dots) {
    for (ptrdiff_t start = 0; start < features; start += SIMD_DEPTH) {
        ptrdiff_t stop = features - start < SIMD_DEPTH ? features : start + SIMD_DEPTH;
        vec sum[STRIP];
        UNROLL for (int v = 0; v < width; v++) sum[v] = splat(0);
        for (ptrdiff_t k = start; k < stop; k++) {
            UNROLL for (int v = 0; v < width; v++) {
                const real *z = values + ((v / PANEL * features + k) * PANEL + v % PANEL) * LANES;
                sum[v] = multiply_add(splat(x[k]), load(z), sum[v]);
            }
        }
        UNROLL for (int v = 0; v < width; v++) dots[v] = start ? dots[v] + sum[v] : sum[v];
    }
}

/* A group's sums in the dense or distance form. Not inlined, so that its accumulators have all the registers. */
PRIMITIVE __attribute__((noinline)) void group_dots(const simd_kernel *kernel, const real *const *x,
                                                    const real *values, int width,
                                                    vec dots[GROUP][STRIP]) {
    ptrdiff_t features = kernel->features;
    const char *ahead = (const char *)(x[GROUP - 1] + features);
    if (kernel->term != SIMD_PRODUCT) group_terms(kernel, x, values, width, dots);
    for (int at = 0; at < width && kernel->term == SIMD_PRODUCT; at += PANEL) {
        const real *panel = values + at * LANES * features;
        for (ptrdiff_t start = 0; start < features; start += SIMD_DEPTH) {
            ptrdiff_t stop = features - start < SIMD_DEPTH ? features : start + SIMD_DEPTH;
            if (features > SIMD_DEPTH) ahead = read_ahead(ahead, stop - start);
            if (kernel->form == SIMD_DISTANCE)
                panel_dots(x, panel, start, stop, 1, dots, at);
            else
                panel_dots(x, panel, start, stop, 0, dots, at);
        }
    }
    if (kernel->form == SIMD_DISTANCE)
        for (int r = 0; r < GROUP; r++)
            for (int v = 0; v < width; v++) dots[r][v] *= (real)kernel->gain;
}

/* Ask for the cache lines that these rows' values will go to. They arrive while long products are being taken. */
INLINE void expect_stores(const sink *to, ptrdiff_t first, ptrdiff_t count, int width) {
    for (ptrdiff_t r = first; r < first + count; r++) {
        const char *line = (const char *)(to->out + r * to->stride);
        UNROLL for (int byte = 0; byte < width * VECTOR_BYTES; byte += 64) __builtin_prefetch(line + byte, 1);
    }
}

/* The tile of the forms that take GROUP source rows at a time: dense, distance, grid and bits. */
INLINE void dense_tile(const simd_kernel *kernel, const simd_rows *rows, ptrdiff_t first,
                       ptrdiff_t count, const simd_strip *strip, int width, sink *to, int summing) {
    const real *values = rows->values, *halves = rows->halves;
    for (ptrdiff_t done = 0; done < count; done += GROUP) {
        ptrdiff_t live = count - done < GROUP ? count - done : GROUP;
        const real *x[GROUP];
        vec dots[GROUP][STRIP];
        for (int r = 0; r < GROUP; r++) /* a short group is padded with its first row */
            x[r] = values + rows->starts[first + done + (r < live ? r : 0)];
        if (!summing && kernel->features > SIMD_DEPTH) expect_stores(to, done, live, width);
#ifdef GRIDS
        if (kernel->form == SIMD_GRID)
            grid_dots(kernel->features, x, strip->values, width, dots);
        else
#endif
        if (kernel->form == SIMD_BITS)
            group_counts(kernel, x, strip->values, width, dots);
        else if (live == 1 && kernel->form != SIMD_DISTANCE && kernel->term == SIMD_PRODUCT)
            lone_dots(x[0], strip->values, kernel->features, width, dots[0]);
        else
            group_dots(kernel, x, strip->values, width, dots);
        for (ptrdiff_t r = done; r < done + live; r++)
            finish(kernel, dots[r - done], halves[first + r], strip->halves, width, to, summing, r);
        if (summing && ends_lap(done + live - 1)) carry(to->laps, to->sums, width);
    }
}

#ifdef SPLITS
/* The split form's tile, which takes a run of source rows at a time. */
INLINE void split_tile(const simd_kernel *kernel, const simd_rows *rows, ptrdiff_t first,
                       ptrdiff_t count, const simd_strip *strip, int width, sink *to, int summing) {
    const real *halves = rows->halves;
    for (ptrdiff_t done = 0; done < count; done += SIMD_RUN) {
        ptrdiff_t live = count - done < SIMD_RUN ? count - done : SIMD_RUN;
        vec dots[SIMD_RUN][STRIP];
        split_dots(rows, first + done, live, kernel->features, strip->values, width, dots);
        for (ptrdiff_t r = done; r < done + live; r++) {
            finish(kernel, dots[r - done], halves[first + r], strip->halves, width, to, summing, r);
            if (summing && ends_lap(r)) carry(to->laps, to->sums, width);
        }
    }
}
#endif

/* The tile of the sparse and indexed forms, which takes one source row at a time. Its flags are constants. */
INLINE void sparse_tile(const simd_kernel *kernel, const simd_rows *rows, ptrdiff_t first,
                        ptrdiff_t count, const simd_strip *strip, int width, sink *to, int summing,
                        int indexed, int is_product) {
    const real *values = rows->values, *halves = rows->halves;
    const real *panel = strip->values;
    for (ptrdiff_t done = 0, stop; done < count; done = stop) {
        stop = summing && done + SIMD_LAP < count ? done + SIMD_LAP : count;
        for (ptrdiff_t r = done; r < stop; r++) {
            vec dots[STRIP];
            UNROLL for (int v = 0; v < width; v++)
                dots[v] = indexed ? load((real *)strip->partial + (r * STRIP + v) * LANES) : splat(0);
            if (!is_product) row_terms(kernel->term, rows, first + r, panel, width, dots);
            for (ptrdiff_t k = rows->starts[first + r]; is_product && k < rows->stops[first + r]; k++) {
                const real *z = panel + (ptrdiff_t)rows->columns[k] * STRIP * LANES;
                UNROLL for (int v = 0; v < width; v++)
                    dots[v] = multiply_add(splat(values[k]), load(z + v * LANES), dots[v]);
            }
            finish(kernel, dots, halves[first + r], strip->halves, width, to, summing, r);
        }
        if (summing) carry(to->laps, to->sums, width);
    }
}

/* End a run: add its last lap, and move the total into the float64 sums. */
INLINE void add_in_float64(double *sums, vec *laps, vec *partial, int width) {
    carry(laps, partial, width);
    for (int v = 0; v < width; v++)
        for (int lane = 0; lane < LANES; lane++) sums[v * LANES + lane] += laps[v][lane];
}

/* Each form's tile. It branches, where a table of pointers would keep the constants from being compiled in. */
INLINE void any_tile(const simd_kernel *kernel, const simd_rows *rows, ptrdiff_t first,
                     ptrdiff_t count, const simd_strip *strip, int width, sink *to, int summing) {
    if (kernel->term != SIMD_PRODUCT && (kernel->form == SIMD_SPARSE || kernel->form == SIMD_INDEXED))
        sparse_tile(kernel, rows, first, count, strip, width, to, summing, kernel->form == SIMD_INDEXED, 0);
    else if (kernel->form == SIMD_SPARSE)
        sparse_tile(kernel, rows, first, count, strip, width, to, summing, 0, 1);
    else if (kernel->form == SIMD_INDEXED)
        sparse_tile(kernel, rows, first, count, strip, width, to, summing, 1, 1);
#ifdef SPLITS
    else if (kernel->form == SIMD_SPLIT)
        split_tile(kernel, rows, first, count, strip, width, to, summing);
#endif
    else
        dense_tile(kernel, rows, first, count, strip, width, to, summing);
}

PRIMITIVE void tile(const simd_kernel *kernel, const simd_rows *rows, ptrdiff_t first,
                    ptrdiff_t count, const simd_strip *strip, void *out, ptrdiff_t stride) {
    sink to; /* clearing its sums would slow a single row */
    to.out = out;
    to.stride = stride;
    if (is_narrow(strip->live))
        any_tile(kernel, rows, first, count, strip, PANEL, &to, 0);
    else
        any_tile(kernel, rows, first, count, strip, STRIP, &to, 0);
}

PRIMITIVE void tile_sum(const simd_kernel *kernel, const simd_rows *rows, ptrdiff_t first,
                        ptrdiff_t count, const simd_strip *strip, const void *weights,
                        double *sums) {
    sink to = {.weights = weights};
    if (is_narrow(strip->live)) {
        any_tile(kernel, rows, first, count, strip, PANEL, &to, 1);
        add_in_float64(sums, to.laps, to.sums, PANEL);
    } else {
        any_tile(kernel, rows, first, count, strip, STRIP, &to, 1);
        add_in_float64(sums, to.laps, to.sums, STRIP);
    }
}

/* stored_sum, for a constant width. */
INLINE void sum_of_width(const real *values, const ptrdiff_t *offsets, ptrdiff_t count, int width,
                         const real *weights, double *sums) {
    vec partial[STRIP], laps[STRIP];
    UNROLL for (int v = 0; v < width; v++) partial[v] = laps[v] = splat(0);
    for (ptrdiff_t r = 0; r < count; r++) {
        const real *row = values + offsets[r];
        UNROLL for (int v = 0; v < width; v++)
            partial[v] = multiply_add(splat(weights[r]), load(row + v * LANES), partial[v]);
        if (ends_lap(r)) carry(laps, partial, width);
    }
    add_in_float64(sums, laps, partial, width);
}

PRIMITIVE void stored_sum(const void *values, const ptrdiff_t *offsets, ptrdiff_t count,
                          ptrdiff_t live, const void *weights, double *sums) {
    if (is_narrow(live))
        sum_of_width(values, offsets, count, PANEL, weights, sums);
    else
        sum_of_width(values, offsets, count, STRIP, weights, sums);
}

/* A processor fetches ahead along only so many rows at once. It divides SIMD_LAP. */
enum { STREAMS = 8 };

/* Add rows [first, stop) to one strip's sums of this lap. */
INLINE void add_streams(const real *values, const ptrdiff_t *offsets, ptrdiff_t first, ptrdiff_t stop,
                        const real *weights, vec *partial) {
    vec sums[STRIP];
    UNROLL for (int v = 0; v < STRIP; v++) sums[v] = partial[v];
    for (ptrdiff_t r = first; r < stop; r++) {
        const real *row = values + offsets[r];
        UNROLL for (int v = 0; v < STRIP; v++) sums[v] = multiply_add(splat(weights[r]), load(row + v * LANES), sums[v]);
    }
    UNROLL for (int v = 0; v < STRIP; v++) partial[v] = sums[v];
}

PRIMITIVE void streamed_sum(const void *values, const ptrdiff_t *offsets, ptrdiff_t count,
                            ptrdiff_t strips, const void *weights, double *sums) {
    vec partial[SIMD_STREAMED][STRIP], laps[SIMD_STREAMED][STRIP];
    memset(partial, 0, strips * sizeof partial[0]);
    memset(laps, 0, strips * sizeof laps[0]);
    for (ptrdiff_t first = 0; first < count; first += STREAMS) {
        ptrdiff_t stop = first + STREAMS < count ? first + STREAMS : count;
        for (ptrdiff_t s = 0; s < strips; s++) {
            add_streams((const real *)values + s * STRIP * LANES, offsets, first, stop, weights, partial[s]);
            if (ends_lap(stop - 1)) carry(laps[s], partial[s], STRIP);
        }
    }
    for (ptrdiff_t s = 0; s < strips; s++) add_in_float64(sums + s * STRIP * LANES, laps[s], partial[s], STRIP);
}

PRIMITIVE double picked_sum(const void *values, const ptrdiff_t *offsets, ptrdiff_t count,
                            const void *weights) {
    vec sum = splat(0), laps = splat(0);
    for (ptrdiff_t r = 0; r < count; r++) {
        sum = multiply_add(splat(((const real *)weights)[r]),
                           splat(((const real *)values)[offsets[r]]), sum);
        if (ends_lap(r)) carry(&laps, &sum, 1);
    }
    return laps[0] + sum[0];
}
