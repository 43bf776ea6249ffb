"""Kernel expansions whose vectors move: their losses, their gradient, and the steps that descend it."""

import numpy as np

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, M_LN2, fabs, floor, pow, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from fastsvm._core.linear cimport Design
from fastsvm._core.runtime cimport (
    SIMD_DENSE, SIMD_DISTANCE, SIMD_EXP2, SIMD_MOST_LANES, SIMD_OVERLAP, SIMD_POWER, SIMD_PRODUCT, SIMD_RUN,
    SIMD_SPARSE, Buffer, Cholesky, MatrixView, RowView, Team, find_isa, get_real, next_uniform, pieces, prefetch,
    prefetch_row, real_at, round_up, set_real, simd_epilogue, simd_factor, simd_kernel, simd_ops, simd_rows, simd_strip,
    simd_term, value_at, view_row,
)

include "budget/losses.pxi"
include "budget/batches.pxi"
include "budget/packing.pxi"
include "budget/gradient.pxi"
include "budget/batch_gradient.pxi"
include "budget/span.pxi"
include "budget/steps.pxi"
