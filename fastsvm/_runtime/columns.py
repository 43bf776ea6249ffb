"""Hashed features have a billion columns and use a few. Working on only those makes cost follow the values."""

from __future__ import annotations

from typing import cast

import numpy as np

from fastsvm._runtime.arrays import Data, Floats, Indices, is_sparse, to_csr

FEW_COLUMNS, FEW_EAGER_COLUMNS = 1 << 16, 1 << 12
EMPTIEST = 8  # columns for each value


def used_columns(*matrices: Data) -> Indices:
    """Sorted, and never none. A dense matrix uses all of its own."""
    return np.unique(np.concatenate([[0], *(X.indices if is_sparse(X) else np.arange(X.shape[1]) for X in matrices)]))


def only_columns(X: Data, used: Indices) -> Data:
    """X[:, used], where those include all that X uses. Any beyond its width are zero."""
    if not is_sparse(X):
        return X if X.shape[1] == len(used) else np.pad(X, ((0, 0), (0, len(used) - X.shape[1])))
    return to_csr((X.data, np.searchsorted(used, X.indices), X.indptr), shape=(X.shape[0], len(used)))


class UsedColumns:
    """The columns that a matrix uses, if it is wide and nearly empty. Otherwise, nothing is changed."""

    def __init__(self, X: Data | None = None, share: float = 0.0) -> None:
        """Where many passes will be made over weights, it pays to drop columns if at most some `share` are used."""
        self.used, self.width = None, 0
        if is_sparse(X) and X is not None and X.shape[1] > max(FEW_COLUMNS, EMPTIEST * X.nnz):
            self.used, self.width = np.unique(X.indices), X.shape[1]
        elif share and is_sparse(X) and X is not None and X.shape[1] > FEW_EAGER_COLUMNS:
            (is_used := np.zeros(X.shape[1], bool))[X.indices] = True
            if 0 < np.count_nonzero(is_used) < share * X.shape[1]:
                self.used, self.width = is_used.nonzero()[0], X.shape[1]

    @classmethod
    def given(cls, used: Indices, width: int) -> UsedColumns:
        """For sparse rows that are not all in one place."""
        columns = cls()
        if len(used) < width:
            columns.used, columns.width = used, width
        return columns

    def narrowed(self, X: Data, is_absolute: bool = False) -> Data:
        """One last column stands for all the others. It holds each row's length in those, so distances are kept.
        `is_absolute`: a length is a sum of sizes."""
        if self.used is None:
            return X
        X, last = X if is_sparse(X) else to_csr(X), len(self.used)
        places = self._places(X.indices)
        is_other = np.append(self.used, -1)[places] != X.indices
        if not is_other.any():
            return to_csr((X.data, places, X.indptr), shape=(X.shape[0], last + 1))
        rows, rest = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)), np.zeros(X.shape[0])
        (np.add if is_absolute else np.hypot).at(rest, rows[is_other], np.abs(X.data[is_other]))
        others, kept = np.flatnonzero(rest), ~is_other
        cells = np.r_[rows[kept], others], np.r_[places[kept], np.full(len(others), last)]
        return to_csr((np.r_[X.data[kept], rest[others]], cells), shape=(X.shape[0], last + 1))

    def _places(self, columns: Indices) -> Indices:
        """Of those that are used. The others' are arbitrary."""
        used = cast(Indices, self.used)
        if self.width > EMPTIEST * len(columns) or columns.max(initial=0) >= self.width:
            return np.searchsorted(used, columns)
        (place_of := np.zeros(self.width, columns.dtype))[used] = np.arange(len(used))
        return place_of.take(columns)

    def widened(self, W: Data) -> Data:
        """Rows of weights for the narrowed columns, as weights for all. Sparse ones stay sparse."""
        if self.used is None:
            return W
        if is_sparse(W):
            return to_csr((W.data, self.used[W.indices], W.indptr), shape=(W.shape[0], self.width))
        wide = np.zeros((self.width, len(W))).T
        wide[:, self.used] = W[:, :-1]
        return wide

    def chosen(self, W: Floats) -> Floats:
        """The reverse of `widened`."""
        return W if self.used is None else np.c_[W[:, self.used], np.zeros(len(W))]
