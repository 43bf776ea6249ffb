/* The vector primitives: one simd_ops for each instruction set and precision.
 *
 * Every `void *` points at numbers of that precision. Nothing here allocates,
 * keeps state or needs aligned memory.
 */
#ifndef FASTSVM_SIMD_H
#define FASTSVM_SIMD_H

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && defined(__linux__) && (__GNUC__ >= 11 || __clang_major__ >= 12)
#define SIMD_MATRIX_UNIT /* the compiler knows AMX, and the system can be asked for it */
#endif

enum {
    SIMD_STRIP_VECTORS = 8, /* a strip has one target row in each lane of this many vectors */
    SIMD_MOST_LANES = 128,  /* in any strip */
    SIMD_OVERREAD = 7,      /* a vector of doubles, less one */
    SIMD_DOTS = 4,          /* the products that row_dots takes at once */
    SIMD_RUN = 48,          /* a weighted sum moves to float64 after this many terms */
    SIMD_LAP = 24,          /* a run is summed in pieces of this many terms, which bounds its rounding better */
    SIMD_STREAMED = 24,     /* the most strips in a streamed sum */
    SIMD_DEPTH = 128,       /* a dense dot product is summed in pieces of this many features */
    SIMD_BLOCK = 32,        /* the split and grid forms pad their features to a multiple of this */
    SIMD_MOMENTS = 8,       /* the features in a diagonal block of second moments */
};

/* K(x, z) = epilogue(x.z + half(x) + half(z)), on rows that the caller has scaled. The last two differ. */
typedef enum {
    SIMD_IDENTITY,
    SIMD_POWER,
    SIMD_EXP2,
    SIMD_TANH,
    SIMD_RATIO,      /* x.z / (half(x) + half(z) - x.z), or 0 for 0 / 0 */
    SIMD_NORMALISED, /* x.z half(x) half(z) */
} simd_epilogue;

/* What x.z sums over the features, and what the distance form sums in its place. Each is 0 where x or z is. */
typedef enum {
    SIMD_PRODUCT,  /* x z; (x - z)^2 */
    SIMD_OVERLAP,  /* the smaller of |x| and |z| if their signs agree; |x - z| */
    SIMD_HARMONIC, /* x z / (x + z); (x - z)^2 / (x + z). It has no dense form. */
} simd_term;

/* How the tile takes x.z. src/fastsvm/_core/kernel/forms.pxi has how each form packs its rows. */
typedef enum {
    SIMD_DENSE,    /* x.z over every feature */
    SIMD_SPARSE,   /* x.z over the source row's non-zeros */
    SIMD_INDEXED,  /* x.z over the source row's common non-zeros, added to the strip's `partial` */
    SIMD_DISTANCE, /* gain * |x - z|^2 in place of x.z: slower, but nothing cancels */
    SIMD_SPLIT,    /* dense, but on the matrix unit where the ops have `split_strip` */
    SIMD_GRID,     /* dense, but in 16-bit integers where the ops have `round_source` */
    SIMD_BITS,     /* dense, with a feature in each bit of a row's numbers. The features are a multiple of 64. */
} simd_form;

typedef struct {
    simd_epilogue epilogue;
    simd_form form;
    int degree;  /* of SIMD_POWER */
    double gain; /* of SIMD_DISTANCE */
    ptrdiff_t features;
    simd_term term;
    int counts_bits; /* the CPU has the instruction, as simd_has_vector_popcount says */
} simd_kernel;

/* The grid form's factors by feature, padded with zeros to a multiple of SIMD_DEPTH. grid.h has the maths. */
typedef struct {
    const float *per_step, *step_per_unit;
    const float *most_steps; /* of any source's value */
    const float *longest;    /* at each piece's start: the greatest length of a source's piece, in steps */
    float unit;              /* the finest step, squared */
} simd_grid;

/* Source rows. Row r is values[starts[r] : stops[r]]; the dense forms need no `columns` or `stops`. */
typedef struct {
    void *values;
    void *halves; /* half(x), by row */
    int32_t *columns;
    ptrdiff_t *starts, *stops;
} simd_rows;

/* Target rows, as values[panel][feature][lane]. A sparse or indexed strip is a single panel, and a split one's
 * panels are one vector wide.
 * partial[r][lane] starts an indexed dot product with the tile's row r.
 * With at most `panel_lanes` live lanes, only that many are read and written. */
typedef struct {
    void *values;
    void *halves; /* half(z), by lane */
    void *partial;
    ptrdiff_t live;
} simd_strip;

/* A product's left factor, whose entry (r, k) is values[r * per_row + k * per_depth]. So it may lie transposed. */
typedef struct {
    const void *values;
    ptrdiff_t per_row, per_depth;
} simd_factor;

/* SMO's variables, padded to whole vectors. A mask is 0 where the move is open, else -inf. */
typedef struct {
    void *gradient;
    void *diagonal;
    void *rise_mask;
    void *fall_mask;
} simd_variables;

typedef struct {
    double value;
    ptrdiff_t index;
} simd_best;

typedef struct {
    ptrdiff_t itemsize, vector_lanes, panel_lanes, strip_lanes; /* a number's bytes; numbers across each */

    /* out[k * stride + lane] = rows[lane][k], for a vector's lanes. */
    void (*transpose)(const void *const *rows, ptrdiff_t features, void *out, ptrdiff_t stride);

    /* out[r * stride + lane] = K(row first + r, target lane), for r < count. */
    void (*tile)(const simd_kernel *kernel, const simd_rows *rows, ptrdiff_t first,
                 ptrdiff_t count, const simd_strip *strip, void *out, ptrdiff_t stride);

    /* sums[lane] += sum over r < count <= SIMD_RUN of weights[r] K(row first + r, target lane). */
    void (*tile_sum)(const simd_kernel *kernel, const simd_rows *rows, ptrdiff_t first,
                     ptrdiff_t count, const simd_strip *strip, const void *weights, double *sums);

    /* In place, from values to the parts that the matrix unit multiplies. NULL in most builds. */
    void (*split_strip)(const simd_strip *strip, ptrdiff_t features);

    /* From a row's values to the grid form's words. Each returns the squared length of what the row loses.
     * `widen_sizes` takes a row into each column's least size above zero, and its largest. NULL in some builds. */
    double (*round_source)(const simd_grid *grid, const void *row, ptrdiff_t features, void *out);
    double (*round_target)(const simd_grid *grid, const void *row, ptrdiff_t features, void *out);
    void (*widen_sizes)(const void *row, ptrdiff_t features, float *least, float *most);

    /* Add each row's weight times x x' to the diagonal blocks, moments[feature][SIMD_MOMENTS], all in float64.
     * `features` is whole blocks. NULL where `round_source` is. */
    void (*add_moments)(const double *rows, ptrdiff_t stride, const double *weights, ptrdiff_t count,
                        ptrdiff_t features, double *moments);

    /* tile_sum, bit for bit, over stored kernel values: term r starts at values[offsets[r]]. */
    void (*stored_sum)(const void *values, const ptrdiff_t *offsets, ptrdiff_t count,
                       ptrdiff_t live, const void *weights, double *sums);

    /* stored_sum, bit for bit, over at most SIMD_STREAMED whole strips, whose values lie in main memory. */
    void (*streamed_sum)(const void *values, const ptrdiff_t *offsets, ptrdiff_t count,
                         ptrdiff_t strips, const void *weights, double *sums);

    /* One lane of stored_sum, bit for bit. */
    double (*picked_sum)(const void *values, const ptrdiff_t *offsets, ptrdiff_t count,
                         const void *weights);

    /* row . w, and w += factor * row. */
    double (*row_dot)(const void *row, const double *w, ptrdiff_t length);
    void (*row_add)(const void *row, double factor, double *w, ptrdiff_t length);

    /* out[c] = row . w[c]. It reads the row once for them all. */
    void (*row_dots)(const void *row, const double *const w[SIMD_DOTS], ptrdiff_t length, double out[SIMD_DOTS]);

    /* out[r][c] += sum over k < depth of rows[r][k] W[k][c], for r < count <= SIMD_RUN and c < width. Each sum
     * runs in order, so no batch changes it. W must be readable for SIMD_OVERREAD numbers past its end. */
    void (*rows_times)(const void *const *rows, ptrdiff_t count, ptrdiff_t depth, const double *W, ptrdiff_t width,
                       double *out);

    /* out[r][j] = sum over k < depth of left(r, k) right[k][j], for r < count and j < width, which is whole panels.
     * The rows of `right` and of `out` are `stride` numbers apart. */
    void (*product)(const simd_factor *left, ptrdiff_t count, ptrdiff_t depth, const void *right, ptrdiff_t width,
                    ptrdiff_t stride, void *out);

    /* out[column][j] += value * right[r][j], for each entry of each sparse row r < count, and for the one more that
     * lies at its stop. `width` and `stride` are as in `product`. */
    void (*scatter)(const simd_rows *rows, ptrdiff_t count, const void *right, ptrdiff_t width, ptrdiff_t stride,
                    void *out);

    /* `product`, with the sign of left(r, k) less the old out[r][j] in place of left(r, k). */
    void (*signed_sums)(const simd_factor *left, ptrdiff_t count, ptrdiff_t depth, const void *right, ptrdiff_t width,
                        ptrdiff_t stride, void *out);

    /* The chain rule: pulls[k] *= values[k], or for tanh 1 - values[k]^2. `length` is whole vectors. */
    void (*chain)(simd_epilogue epilogue, const void *values, ptrdiff_t length, void *pulls);

    /* Move each weight towards zero by (owed + its sign * taken) / scale, but not past it, and add scale times
     * its change to `taken`. The weights' squared norm and L1 norm go to `norms`. `length` is whole vectors. */
    void (*truncate)(double *w, double *taken, ptrdiff_t length, double owed, double scale, double norms[2]);

    /* A pair's values favour its first class where they are positive. Adds to each class's votes, and to the
     * totals of its values, which lie `apart` numbers after the votes. It works on whole vectors. */
    void (*vote)(const double *values, ptrdiff_t count, double *first, double *second, ptrdiff_t apart);

    /* row . row, in float64. It is finite only if all the values are. */
    double (*row_squares)(const void *row, ptrdiff_t length);

    /* gradient -= step * (row_i - row_j) on [start, stop); the largest one that may rise. */
    simd_best (*shift_and_max)(const simd_variables *variables, ptrdiff_t start, ptrdiff_t stop,
                               const void *row_i, const void *row_j, double step);

    /* Over those that may fall, with d = gradient[i] - gradient: the largest d goes to *gap,
     * and the result is the largest d^2 / max(curvature with i, least) that has d > 0. */
    simd_best (*max_gain)(const simd_variables *variables, ptrdiff_t start, ptrdiff_t stop,
                          ptrdiff_t i, const void *row_i, double least, double *gap);
} simd_ops;

typedef struct {
    const char *name;
    const simd_ops *float32, *float64;
} simd_isa;

/* The instruction sets that this CPU runs, fastest first, up to one that has no name. */
const simd_isa *simd_supported(void);

int simd_has_vector_popcount(void);

/* May this process compute the split form? The first call asks the system, which may refuse. */
int simd_claim_matrix_unit(void);

#endif
