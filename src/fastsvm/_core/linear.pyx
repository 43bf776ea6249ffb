"""The exact linear solvers' passes over the rows."""

import numpy as np

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from fastsvm._core.runtime cimport (
    UPDATE_ROWS, Buffer, Cholesky, MatrixView, RowView, Team, add, add_dots, add_outer, column_at, dot, doubles_at,
    find_isa, indices_at, next_uniform, pieces, prefetch, prefetch_row, simd_ops, squared_norm, value_at, view_row,
)

include "linear/design.pxi"
include "linear/normal_equations.pxi"
include "linear/hinge_loss.pxi"
include "linear/hinges.pxi"
include "linear/coordinates.pxi"
include "linear/lasso.pxi"
include "linear/simplex.pxi"
