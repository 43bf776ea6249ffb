/* One build of the primitives. The including file defines VECTOR_BYTES, PANEL (the vectors
 * across a register tile), REAL_BITS, TABLE and, unless it is the baseline, TARGET,
 * VECTOR_MAX and VECTOR_FMA. */
#include "vector.h"

#include "functions.h"
#include "row.h"
#include "scan.h"
#include "tile.h"

const simd_table TABLE = {
    .itemsize = sizeof(real),
    .vector_lanes = LANES,
    .panel_lanes = PANEL * LANES,
    .strip_lanes = STRIP * LANES,
    .tile = tile,
    .tile_sum = tile_sum,
    .stored_sum = stored_sum,
    .picked_sum = picked_sum,
    .row_dot = row_dot,
    .row_add = row_add,
    .shift_and_max = shift_and_max,
    .max_gain = max_gain,
};
