/* The vector primitives against scalar double arithmetic, without Python: `make arm-check`. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "simd.h"

enum { ROWS = SIMD_LAP + 7, FEATURES = 131, LANES = 128, VARIABLES = 64 };

static const simd_ops *ops;
static int checks, failures;

static double get(const void *values, ptrdiff_t at) {
    return ops->itemsize == 4 ? ((const float *)values)[at] : ((const double *)values)[at];
}

static void set(void *values, ptrdiff_t at, double value) {
    if (ops->itemsize == 4)
        ((float *)values)[at] = (float)value;
    else
        ((double *)values)[at] = value;
}

static void fill(void *values, ptrdiff_t count, double low, double high) {
    for (ptrdiff_t k = 0; k < count; k++) set(values, k, low + (high - low) * rand() / RAND_MAX);
}

static void expect(const char *what, double found, double wanted, double roundoffs) {
    checks++;
    if (fabs(found - wanted) <= roundoffs * (ops->itemsize == 4 ? 0x1p-24 : 0x1p-53)) return;
    if (failures++ < 10) printf("%s in %td bytes: %.17g, not %.17g\n", what, ops->itemsize, found, wanted);
}

static double x[ROWS * FEATURES], z[FEATURES * LANES], x_halves[ROWS], z_halves[LANES], partial[ROWS * LANES];

static double kernel_value(const simd_kernel *kernel, ptrdiff_t r, ptrdiff_t lane) {
    int is_sparse = kernel->form == SIMD_SPARSE || kernel->form == SIMD_INDEXED;
    ptrdiff_t width = is_sparse ? ops->strip_lanes : ops->panel_lanes;
    double t = kernel->form == SIMD_INDEXED ? get(partial, r * width + lane) : 0;
    for (ptrdiff_t k = 0; k < FEATURES; k++) {
        double a = get(x, r * FEATURES + k), b = get(z, (lane / width * FEATURES + k) * width + lane % width);
        double terms[] = {a * b, fmin(a, b), a * b / (a + b)};
        double distances[] = {(a - b) * (a - b), fabs(a - b), (a - b) * (a - b) / (a + b)};
        t += kernel->form == SIMD_DISTANCE ? kernel->gain * distances[kernel->term] : terms[kernel->term];
    }
    double dot = t, own = get(x_halves, r), other = get(z_halves, lane);
    t += own + other;
    double values[] = {t, pow(t, kernel->degree), exp2(t), tanh(t), dot / (own + other - dot), dot * own * other};
    return values[kernel->epilogue];
}

static void check_tiles(simd_kernel kernel, ptrdiff_t live) {
    static double out[ROWS * LANES], weights[ROWS];
    static int32_t columns[ROWS * FEATURES];
    ptrdiff_t starts[ROWS + 1] = {0}, offsets[ROWS];
    double fused[LANES] = {0}, stored[LANES] = {0};
    for (ptrdiff_t k = 0; k < ROWS * FEATURES; k++) columns[k] = k % FEATURES;
    for (ptrdiff_t r = 0; r < ROWS; r++) starts[r + 1] = (r + 1) * FEATURES, offsets[r] = r * LANES;
    fill(x, ROWS * FEATURES, -0.15, 0.15), fill(z, FEATURES * LANES, -0.15, 0.15), fill(weights, ROWS, -1, 1);
    fill(x_halves, ROWS, -0.7, 0), fill(z_halves, LANES, -0.7, 0), fill(partial, ROWS * LANES, -0.1, 0.1);
    if (kernel.term != SIMD_PRODUCT) fill(x, ROWS * FEATURES, 1e-4, 0.01), fill(z, FEATURES * LANES, 1e-4, 0.01);
    if (kernel.epilogue == SIMD_RATIO) fill(x_halves, ROWS, 2, 3), fill(z_halves, LANES, 2, 3);
    simd_rows rows = {x, x_halves, columns, starts, starts + 1};
    simd_strip strip = {z, z_halves, partial, live};
    ops->tile(&kernel, &rows, 0, ROWS, &strip, out, LANES);
    ops->tile_sum(&kernel, &rows, 0, ROWS, &strip, weights, fused);
    ops->stored_sum(out, offsets, ROWS, live, weights, stored);
    for (ptrdiff_t lane = 0; lane < live; lane++) {
        double sum = 0;
        for (ptrdiff_t r = 0; r < ROWS; r++) {
            expect("tile", get(out, r * LANES + lane), kernel_value(&kernel, r, lane), 300);
            sum += get(weights, r) * get(out, r * LANES + lane);
        }
        expect("tile_sum", fused[lane], sum, 300);
        expect("stored_sum", stored[lane], fused[lane], 0);
        expect("picked_sum", ops->picked_sum((char *)out + lane * ops->itemsize, offsets, ROWS, weights), fused[lane], 0);
    }
}

static void check_rows(void) {
    double w[FEATURES], before[FEATURES], dot = 0;
    fill(x, FEATURES, -1, 1);
    for (ptrdiff_t k = 0; k < FEATURES; k++) w[k] = before[k] = cos(k), dot += get(x, k) * w[k];
    expect("row_dot", ops->row_dot(x, w, FEATURES), dot, 300);
    double scaled[SIMD_DOTS][FEATURES], dots[SIMD_DOTS];
    const double *others[SIMD_DOTS];
    for (int c = 0; c < SIMD_DOTS; c++) {
        for (ptrdiff_t k = 0; k < FEATURES; k++) scaled[c][k] = w[k] / (c + 1);
        others[c] = scaled[c];
    }
    ops->row_dots(x, others, FEATURES, dots);
    for (int c = 0; c < SIMD_DOTS; c++) expect("row_dots", dots[c], dot / (c + 1), 300);
    ops->row_add(x, 0.3, w, FEATURES);
    for (ptrdiff_t k = 0; k < FEATURES; k++) expect("row_add", w[k], before[k] + 0.3 * get(x, k), 4);
}

/* The three products of a gradient, with the rows of x as the left factor's columns. */
static void check_gradients(void) {
    static double product[FEATURES * LANES], signs[FEATURES * LANES], scattered[FEATURES * LANES];
    static int32_t columns[ROWS * FEATURES];
    ptrdiff_t starts[ROWS], stops[ROWS], width = LANES - ops->panel_lanes;
    fill(x, ROWS * FEATURES, -1, 1), fill(partial, ROWS * LANES, -1, 1), fill(z, FEATURES * LANES, -1, 1);
    for (ptrdiff_t k = 0; k < FEATURES * LANES; k++) set(signs, k, get(z, k)), set(scattered, k, 0);
    for (ptrdiff_t k = 0; k < ROWS * FEATURES; k++) columns[k] = k % FEATURES;
    for (ptrdiff_t r = 0; r < ROWS; r++) starts[r] = r * FEATURES, stops[r] = starts[r] + FEATURES - 1;
    simd_factor left = {x, 1, FEATURES};
    simd_rows rows = {x, NULL, columns, starts, stops};
    ops->product(&left, FEATURES, ROWS, partial, width, LANES, product);
    ops->signed_sums(&left, FEATURES, ROWS, partial, width, LANES, signs);
    ops->scatter(&rows, ROWS, partial, width, LANES, scattered);
    for (ptrdiff_t at = 0; at < FEATURES * LANES; at++) {
        if (at % LANES >= width) continue;
        double sum = 0, signed_sum = 0;
        for (ptrdiff_t r = 0; r < ROWS; r++) {
            double value = get(x, r * FEATURES + at / LANES), weight = get(partial, r * LANES + at % LANES);
            sum += value * weight;
            signed_sum += ((value > get(z, at)) - (value < get(z, at))) * weight;
        }
        expect("product", get(product, at), sum, 300);
        expect("scatter", get(scattered, at), sum, 300);
        expect("signed_sums", get(signs, at), signed_sum, 300);
    }
}

static void check_transpose(void) {
    const void *rows[16];
    fill(x, ROWS * FEATURES, -1, 1);
    for (ptrdiff_t lane = 0; lane < ops->vector_lanes; lane++) rows[lane] = (char *)x + 7 * lane * ops->itemsize;
    ops->transpose(rows, FEATURES, z, ops->panel_lanes);
    for (ptrdiff_t k = 0; k < FEATURES; k++)
        for (ptrdiff_t lane = 0; lane < ops->vector_lanes; lane++)
            expect("transpose", get(z, k * ops->panel_lanes + lane), get(rows[lane], k), 0);
}

static void check_scans(void) {
    double g[VARIABLES], diagonal[VARIABLES], mask[VARIABLES], k_i[VARIABLES], k_j[VARIABLES], wanted[VARIABLES];
    double gap, best = 0, widest = 0;
    ptrdiff_t top = 1, partner = -1;
    fill(g, VARIABLES, -1, 1), fill(diagonal, VARIABLES, 1, 2), fill(k_i, VARIABLES, 0, 0.9), fill(k_j, VARIABLES, 0, 0.9);
    for (ptrdiff_t k = 0; k < VARIABLES; k++) {
        set(mask, k, k % 3 ? 0 : -INFINITY);
        wanted[k] = get(g, k) - 0.5 * (get(k_i, k) - get(k_j, k));
        if (k % 3 && wanted[k] > wanted[top]) top = k;
    }
    simd_variables variables = {g, diagonal, mask, mask};
    expect("shift_and_max", ops->shift_and_max(&variables, 0, VARIABLES, k_i, k_j, 0.5).index, top, 0);
    for (ptrdiff_t k = 0; k < VARIABLES; k++) {
        double d = wanted[top] - wanted[k], gain = d * d / (get(diagonal, k) + get(diagonal, top) - 2 * get(k_i, k));
        expect("the gradient", get(g, k), wanted[k], 4);
        if (k % 3 && gain > best) best = gain, partner = k;
        if (k % 3 && d > widest) widest = d;
    }
    expect("max_gain", ops->max_gain(&variables, 0, VARIABLES, top, k_i, 1e-6, &gap).index, partner, 0);
    expect("the gap", gap, widest, 16);
}

int main(void) {
    const simd_isa *isas = simd_supported();
    for (int k = 0; isas[k / 2].name; k++) {
        ops = k % 2 ? isas[k / 2].float64 : isas[k / 2].float32;
        for (int choice = 0; choice < 144; choice++) {
            simd_kernel kernel = {choice % 6, choice / 6 % 4, 3, -0.2, FEATURES, choice / 24 % 3, 0};
            if (kernel.term == SIMD_HARMONIC && kernel.form == SIMD_DENSE) continue;
            check_tiles(kernel, choice < 72 ? 1 : ops->strip_lanes);
            check_rows();
            check_gradients();
            check_transpose();
            check_scans();
        }
    }
    printf("%d checks, %d failures\n", checks, failures);
    return failures > 0;
}
