"""Rows as the native design matrix that linear fits and predictions read."""

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._runtime.arrays import Data, is_sparse
from fastsvm._runtime.config import instruction_set


def as_design(X: Data, constant: float = 0.0) -> Design:
    """X and a constant feature. X is read in place, unless its rows are strided or its indices are 64-bit."""
    if is_sparse(X):
        columns = X.indices.astype(np.int32, copy=False)
        starts = X.indptr.astype(np.intp, copy=False)
        return Design(X.data, columns, starts, X.shape[1], constant, instruction_set())
    values = X if X.strides[1] == X.itemsize else X.copy("C")
    return Design(values, None, None, X.shape[1], constant, instruction_set())
