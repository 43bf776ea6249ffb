"""Stochastic gradient descent."""

import numpy as np

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, exp, fabs, isfinite, log1p, pow
from libc.stdint cimport uint64_t

from fastsvm._core.linear cimport Design
from fastsvm._core.runtime cimport (
    Buffer, MatrixView, RowView, Team, add_dots, column_at, indices_at, next_uniform, prefetch, prefetch_row, shuffle,
    squared_norm, value_at, view_row,
)

include "sgd/losses.pxi"
include "sgd/steps.pxi"
include "sgd/plateau.pxi"
include "sgd/linear_steps.pxi"
include "sgd/kernel_steps.pxi"
include "sgd/order.pxi"
