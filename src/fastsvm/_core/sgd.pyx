"""Stochastic gradient descent."""

import numpy as np

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, copysign, exp, fabs, isfinite, isnan, log1p, pow, sqrt
from libc.stdint cimport uint64_t

from fastsvm._core.linear cimport Design
from fastsvm._core.runtime cimport (
    SHORTEST_VECTORISED, Buffer, MatrixView, RowView, Team, add_dots, bare_dot, column_at, indices_at, is_blank,
    next_uniform, pieces, positive_part, prefetch, prefetch_row, shuffle, value_at, view_row,
)

include "sgd/losses.pxi"
include "sgd/steps.pxi"
include "sgd/plateau.pxi"
include "sgd/linear_steps.pxi"
include "sgd/kernel_steps.pxi"
include "sgd/order.pxi"
