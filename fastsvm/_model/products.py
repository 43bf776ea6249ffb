"""Rows times dense weights. Sums are in float64 and, unlike BLAS's, a row's result does not depend on its batch."""

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Data, Floats, all_finite, is_sparse
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.errors import overflow_error
from fastsvm._validation.arrays import as_matrix

COPIED_VALUES = 1 << 17  # at a time, from rows that are strided


def products(X: Data, W: Floats, intercepts: Floats, team: Team) -> Floats:
    """X @ W + intercepts."""
    rows, step = X.shape[0], max(48, COPIED_VALUES // X.shape[1])
    if is_sparse(X) or X.strides[1] == X.itemsize or rows <= step:
        return as_design(X).times(None, W, intercepts, team)
    return np.concatenate([products(X[start : start + step], W, intercepts, team) for start in range(0, rows, step)])


def require_finite_products(values: Floats, X: Data) -> Floats:
    """X was not checked, since a value that is not finite shows in its row's products."""
    if not all_finite(values):
        as_matrix(X)
        raise overflow_error(f"X has values so large that the decision function overflows {values.dtype}.")
    return values


def as_design(X: Data, constant: float = 0.0) -> Design:
    """X and a constant feature. X is read in place, unless its rows are strided or its indices are 64-bit."""
    if is_sparse(X):
        columns = X.indices.astype(np.int32, copy=False)
        return Design(X.data, columns, X.indptr.astype(np.intp, copy=False), X.shape[1], constant, instruction_set())
    return Design(X if X.strides[1] == X.itemsize else X.copy("C"), None, None, X.shape[1], constant, instruction_set())
