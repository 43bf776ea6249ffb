"""Kernel values: their sources for the solver, and the predictions that are made from them."""

import numpy as np

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, exp, fabs, sqrt, tanh
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from fastsvm._core.runtime cimport (
    LONG_ITEM_NANOSECONDS, SIMD_BITS, SIMD_BLOCK, SIMD_DENSE, SIMD_DEPTH, SIMD_DISTANCE, SIMD_DOTS, SIMD_EXP2,
    SIMD_GRID, SIMD_HARMONIC, SIMD_IDENTITY, SIMD_INDEXED, SIMD_MOMENTS, SIMD_MOST_LANES, SIMD_NORMALISED, SIMD_OVERLAP,
    SIMD_POWER, SIMD_PRODUCT, SIMD_RATIO, SIMD_RUN, SIMD_SPARSE, SIMD_SPLIT, SIMD_STREAMED, SIMD_TANH, Buffer,
    ItemFunction, MatrixView, RowView, Team, add, atomic_read, atomic_replace, atomic_swap, dot, doubles_at, find_isa,
    get_real, indices_at, lowest_bit, pieces, prefetch, prefetch_bytes, real_at, round_up, set_real, simd_epilogue,
    simd_form, simd_grid, simd_isa, simd_kernel, simd_ops, simd_rows, simd_strip, simd_term,
)

include "kernel/source.pxi"
include "kernel/matrix.pxi"
include "kernel/copies.pxi"
include "kernel/bits.pxi"
include "kernel/postings.pxi"
include "kernel/forms.pxi"
include "kernel/formula.pxi"
include "kernel/packing.pxi"
include "kernel/grid.pxi"
include "kernel/rounding.pxi"
include "kernel/expansion.pxi"
include "kernel/sweeps.pxi"
include "kernel/tiles.pxi"
include "kernel/gram.pxi"
include "kernel/picking.pxi"
include "kernel/cache.pxi"
include "kernel/class_blocks.pxi"
include "kernel/collapsed.pxi"
include "kernel/precomputed.pxi"

include "predict/bound.pxi"
include "predict/single_row.pxi"
include "predict/layout.pxi"
include "predict/votes.pxi"
include "predict/normals.pxi"
include "predict/tally.pxi"
include "predict/coupling.pxi"
include "predict/shapley.pxi"
