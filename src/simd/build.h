/* One build of the primitives. The including file defines REAL_BITS, the name OPS and, unless it is the
 * baseline, one of tuning.h's instruction sets. */
#include "vector.h"

#include "functions.h"
#include "gradient.h"
#include "row.h"
#include "scan.h"
#include "terms.h"
#ifdef SPLITS
#include "split.h"
#endif
#if REAL_BITS == 32 && defined(ADD_PAIR_PRODUCTS)
#define GRIDS
#include "grid.h"
#endif
#include "tile.h"
#include "transpose.h"

const simd_ops OPS = {
    .itemsize = sizeof(real),
    .vector_lanes = LANES,
    .panel_lanes = PANEL * LANES,
    .strip_lanes = STRIP * LANES,
    .transpose = transpose,
    .tile = tile,
    .tile_sum = tile_sum,
#ifdef SPLITS
    .split_strip = split_strip,
#endif
#ifdef GRIDS
    .round_source = round_source,
    .round_target = round_target,
    .widen_sizes = widen_sizes,
    .add_moments = add_moments,
#endif
    .stored_sum = stored_sum,
    .streamed_sum = streamed_sum,
    .picked_sum = picked_sum,
    .row_dot = row_dot,
    .row_dots = row_dots,
    .row_add = row_add,
    .rows_times = rows_times,
    .product = product,
    .scatter = scatter,
    .signed_sums = signed_sums,
    .chain = chain,
    .truncate = truncate_weights,
    .vote = vote,
    .row_squares = row_squares,
    .shift_and_max = shift_and_max,
    .max_gain = max_gain,
};
