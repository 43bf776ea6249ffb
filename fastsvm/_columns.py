"""The columns that sparse matrices use, so that a width of 2^30 costs nothing."""

from __future__ import annotations

import numpy as np

from fastsvm._types import Data, Indices, is_sparse, to_csr


def used_columns(*matrices: Data) -> Indices:
    """Sorted, and never none. A dense matrix uses all of its own."""
    return np.unique(np.concatenate([[0], *(X.indices if is_sparse(X) else np.arange(X.shape[1]) for X in matrices)]))


def only_columns(X: Data, used: Indices) -> Data:
    """X[:, used], where those include all that X uses. Any beyond its width are zero."""
    if not is_sparse(X):
        return X if X.shape[1] == len(used) else np.pad(X, ((0, 0), (0, len(used) - X.shape[1])))
    return to_csr((X.data, np.searchsorted(used, X.indices), X.indptr), shape=(X.shape[0], len(used)))
