"""The exact linear solvers."""

import numpy as np

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from cython cimport floating
from libc.math cimport INFINITY, ceil, copysign, fabs, isfinite, isnan, log, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from fastsvm._core.runtime cimport (
    ROW_START_BYTES, SIMD_OVERREAD, SIMD_RUN, UPDATE_ROWS, Buffer, Cholesky, Effort, MatrixView, Pivoting, Quadratic,
    RowView, Team, add, add_dots, add_outer, atomic_read, atomic_swap, bare_dot, column_at, dot, doubles_at, find_isa,
    indices_at, is_blank, monotonic_seconds, next_uniform, pieces, positive_part, prefetch, prefetch_bytes,
    prefetch_row, relative_gap, shuffle, simd_ops, value_at, view_row,
)

include "linear/design.pxi"
include "linear/normal_equations.pxi"
include "linear/term.pxi"
include "linear/products.pxi"
include "linear/hinge_loss.pxi"
include "linear/hinges.pxi"
include "linear/box.pxi"
include "linear/worker.pxi"
include "linear/coordinates.pxi"
include "linear/simplex.pxi"
include "linear/stopping.pxi"
include "linear/best.pxi"
include "linear/newton.pxi"
include "linear/band.pxi"
include "linear/anderson.pxi"
include "linear/lasso.pxi"
