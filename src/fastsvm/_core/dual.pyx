"""The solver of the one dual problem that every kernel estimator poses."""

import numpy as np

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN, copysign, exp, fabs, hypot, isfinite, log, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memmove, memset

from fastsvm._core.kernel cimport FLUSHED_VALUE, ErrorBound, RowCache, Source, Span, local_error, plain_error
from fastsvm._core.runtime cimport (
    Buffer, Effort, Pivoting, Quadratic, Team, doubles_at, factor_cost, get_real, indices_at, monotonic_seconds,
    next_uniform, pcg, pcg_permute, pcg_seeded, pieces, pivot_cost, real_at, relative_gap, round_up, set_real,
    simd_best, simd_ops, simd_variables, unit_roundoff,
)

include "dual/problem.pxi"
include "dual/thresholds.pxi"
include "dual/kkt.pxi"
include "dual/kernel_sum.pxi"
include "dual/selection.pxi"
include "dual/shard.pxi"
include "dual/anchor.pxi"
include "dual/merging.pxi"
include "dual/batches.pxi"
include "dual/smo.pxi"
include "dual/history.pxi"
include "dual/result.pxi"
include "dual/solver.pxi"
include "dual/remote.pxi"
include "dual/variables.pxi"
include "dual/filling.pxi"
include "dual/pairs.pxi"
include "dual/solutions.pxi"
include "dual/platt.pxi"
include "dual/trainer.pxi"
