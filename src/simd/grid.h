/* Dot products of long float32 rows in 16-bit integers, which take half the instructions.
 *
 * The sources are rounded to a grid, on which pixels and counts already lie: x[k] = a[k] step[k], with whole numbers a.
 * Then x.z is unit a.v, with v[k] = z[k] step[k] / unit. Each piece of v is multiplied by a gain and rounded, and its
 * products are summed exactly. The gain is the largest that cannot overflow. It is whole, so if all the steps are alike,
 * a target on the grid loses nothing.
 *
 * A word holds features k and k + 16 of a block. A target's words are followed by each piece's unit / gain.
 */
typedef int32_t sum32 __attribute__((vector_size(VECTOR_BYTES)));

enum { PIECE_VECTORS = SIMD_DEPTH / LANES, HALF_VECTORS = SIMD_BLOCK / 2 / LANES };

INLINE ptrdiff_t count_words(ptrdiff_t features) { return count_blocks(features) * SIMD_BLOCK / 2; }

/* piece = row * factors, on [start, start + SIMD_DEPTH), with zeros past the row's end. */
INLINE void read_piece(const real *row, const real *factors, ptrdiff_t start, ptrdiff_t features, vec *piece) {
    real padded[SIMD_DEPTH];
    const real *x = row + start;
    for (int line = 0; line < SIMD_DEPTH; line += 16) __builtin_prefetch(x + 2 * SIMD_DEPTH + line);
    if (features - start < SIMD_DEPTH) {
        memset(padded, 0, sizeof padded);
        memcpy(padded, x, (features - start) * sizeof(real));
        x = padded;
    }
    UNROLL for (int v = 0; v < PIECE_VECTORS; v++) piece[v] = load(x + v * LANES) * load(factors + start + v * LANES);
}

/* Round a piece, and write the words of its `left` remaining features. It is left with what rounding took off it. */
INLINE void write_words(vec *piece, ptrdiff_t left, real *words) {
    const real rounder = 3 << 22; /* leaves a whole number in the low bits */
    vec whole[PIECE_VECTORS];
    UNROLL for (int v = 0; v < PIECE_VECTORS; v++) {
        whole[v] = piece[v] + rounder;
        piece[v] -= whole[v] - rounder;
    }
    UNROLL for (int v = 0; v < PIECE_VECTORS / 2; v++) {
        const vec *first = whole + v / HALF_VECTORS * HALF_VECTORS + v;
        if (v * LANES < count_words(left))
            store(words + v * LANES, (vec)(((bits)first[0] & 0xffff) | ((bits)first[HALF_VECTORS] << 16)));
    }
}

PRIMITIVE void widen_sizes(const void *row, ptrdiff_t features, float *restrict least, float *restrict most) {
    for (ptrdiff_t k = 0; k < features; k++) {
        float size = __builtin_fabsf(((const float *)row)[k]);
        float above_zero = size > 0 ? size : __builtin_inff();
        least[k] = above_zero < least[k] ? above_zero : least[k];
        most[k] = size > most[k] ? size : most[k];
    }
}

PRIMITIVE double round_source(const simd_grid *grid, const void *row, ptrdiff_t features, void *out) {
    vec piece[PIECE_VECTORS];
    vec squares = splat(0);
    for (ptrdiff_t start = 0; start < features; start += SIMD_DEPTH) {
        read_piece(row, grid->per_step, start, features, piece);
        write_words(piece, features - start, (real *)out + start / 2);
        UNROLL for (int v = 0; v < PIECE_VECTORS; v++) {
            vec miss = piece[v] * load(grid->step_per_unit + start + v * LANES) * grid->unit;
            squares += miss * miss;
        }
    }
    return ACROSS_SUM(squares);
}

/* The largest factor for a target's piece at which each value fits 16 bits, and its sum with any source 32.
 * That sum is bounded feature by feature, or by the two lengths, whichever is less. */
INLINE real find_gain(const vec *piece, const real *most_steps, real longest) {
    vec top = splat(0x1p-8f);
    vec reach = splat(0);
    vec squares = splat(0);
    UNROLL for (int v = 0; v < PIECE_VECTORS; v++) {
        top = larger(magnitude(piece[v]), top);
        reach += magnitude(piece[v]) * load(most_steps + v * LANES);
        squares += piece[v] * piece[v];
    }
    real by_features = ACROSS_SUM(reach);
    real by_lengths = longest * __builtin_sqrtf(ACROSS_SUM(squares));
    real most_sum = 1 + (by_lengths < by_features ? by_lengths : by_features);
    real by_word = 32766 / largest(top);
    real by_sum = 2.14e9f / most_sum; /* rounding adds under 2^21 to a sum */
    real gain = by_word < by_sum ? by_word : by_sum;
    return gain > 1 ? __builtin_floorf(gain) : gain;
}

PRIMITIVE double round_target(const simd_grid *grid, const void *row, ptrdiff_t features, void *out) {
    vec piece[PIECE_VECTORS];
    vec squares = splat(0);
    for (ptrdiff_t start = 0; start < features; start += SIMD_DEPTH) {
        read_piece(row, grid->step_per_unit, start, features, piece);
        real gain = find_gain(piece, grid->most_steps + start, grid->longest[start]);
        real per_gain = 1 / gain;
        UNROLL for (int v = 0; v < PIECE_VECTORS; v++) piece[v] *= gain;
        write_words(piece, features - start, (real *)out + start / 2);
        ((real *)out)[count_words(features) + start / SIMD_DEPTH] = grid->unit * per_gain;
        UNROLL for (int v = 0; v < PIECE_VECTORS; v++) squares += (piece[v] * per_gain) * (piece[v] * per_gain);
    }
    return (double)grid->unit * ACROSS_SUM(squares);
}

PRIMITIVE void add_moments(const double *rows, ptrdiff_t stride, const double *weights, ptrdiff_t count,
                           ptrdiff_t features, double *moments) {
    typedef double wide __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(double)), may_alias));
    for (ptrdiff_t first = 0; first < features; first += SIMD_MOMENTS) {
        for (int column = 0; column < SIMD_MOMENTS; column += LANES / 2) {
            double *corner = moments + first * SIMD_MOMENTS + column;
            wide sums[SIMD_MOMENTS];
            UNROLL for (int i = 0; i < SIMD_MOMENTS; i++) sums[i] = *(wide *)(corner + i * SIMD_MOMENTS);
            for (ptrdiff_t r = 0; r < count; r++) {
                const double *x = rows + r * stride + first;
                wide weighted = *(const wide *)(x + column) * weights[r];
                UNROLL for (int i = 0; i < SIMD_MOMENTS; i++) sums[i] += weighted * x[i];
            }
            UNROLL for (int i = 0; i < SIMD_MOMENTS; i++) *(wide *)(corner + i * SIMD_MOMENTS) = sums[i];
        }
    }
}

/* The exact sums of a group's products with a panel, over the words [start, stop). */
INLINE void piece_sums(const real *const *x, const real *panel, ptrdiff_t start, ptrdiff_t stop, sum32 sum[GROUP][PANEL]) {
    UNROLL for (int r = 0; r < GROUP; r++) {
        UNROLL for (int v = 0; v < PANEL; v++) sum[r][v] = (sum32){0};
    }
    ptrdiff_t k = start; /* if the loop could be empty, gcc would keep the sums in memory */
    _Pragma("GCC unroll 2") do {
        sum32 z[PANEL];
        UNROLL for (int v = 0; v < PANEL; v++) z[v] = (sum32)load(panel + (k * PANEL + v) * LANES);
        UNROLL for (int r = 0; r < GROUP; r++) {
            int32_t pair;
            memcpy(&pair, x[r] + k, sizeof pair);
            UNROLL for (int v = 0; v < PANEL; v++) ADD_PAIR_PRODUCTS(sum[r][v], pair + (sum32){0}, z[v]);
        }
    } while (++k < stop);
}

PRIMITIVE __attribute__((noinline)) void grid_dots(ptrdiff_t features, const real *const *x, const real *values,
                                                   int width, vec dots[GROUP][STRIP]) {
    ptrdiff_t words = count_words(features);
    ptrdiff_t pieces = (features + SIMD_DEPTH - 1) / SIMD_DEPTH;
    const char *ahead = (const char *)(x[GROUP - 1] + words + pieces);
    for (int at = 0; at < width; at += PANEL) {
        const real *panel = values + at * LANES * (words + pieces);
        for (ptrdiff_t piece = 0, start = 0; piece < pieces; piece++, start += SIMD_DEPTH / 2) {
            sum32 sum[GROUP][PANEL];
            ahead = read_ahead(ahead, SIMD_DEPTH / 2);
            piece_sums(x, panel, start, piece < pieces - 1 ? start + SIMD_DEPTH / 2 : words, sum);
            UNROLL for (int v = 0; v < PANEL; v++) {
                vec scale = load(panel + ((words + piece) * PANEL + v) * LANES);
                UNROLL for (int r = 0; r < GROUP; r++)
                    dots[r][at + v] = multiply_add(__builtin_convertvector(sum[r][v], vec), scale,
                                                   piece ? dots[r][at + v] : splat(0));
            }
        }
    }
}
