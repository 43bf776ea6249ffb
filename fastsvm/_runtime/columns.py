"""Hashed features have a billion columns and use a few. Working on only those makes cost follow the values."""

from __future__ import annotations

import numpy as np

from fastsvm._runtime.arrays import Data, Floats, Indices, distinct, is_sparse, to_csr

FEW_COLUMNS = 1 << 16  # no more than this are never worth narrowing for their own sake
FEW_EAGER_COLUMNS = 1 << 12  # nor these, even for many passes over the weights
EMPTIEST = 8  # columns for each value
LONGEST_TABLE = 64  # entries for each value: a longer table of places takes more time than a search


def used_columns(*matrices: Data) -> Indices:
    """The columns that any of the matrices uses, sorted, and always with column 0. A dense one uses all its own."""
    columns = [X.indices if is_sparse(X) else np.arange(X.shape[1]) for X in matrices]
    return np.unique(np.concatenate([[0], *columns]))


def only_columns(X: Data, used: Indices) -> Data:
    """X[:, used], where those include all that X uses. Any beyond its width are zero."""
    if not is_sparse(X):
        missing = len(used) - X.shape[1]
        return np.pad(X, ((0, 0), (0, missing))) if missing else X
    return to_csr((X.data, np.searchsorted(used, X.indices), X.indptr), shape=(X.shape[0], len(used)))


class UsedColumns:
    """The columns that a matrix uses, if it is wide and nearly empty. Otherwise, nothing is changed."""

    def __init__(self, X: Data | None = None, share: float = 0.0) -> None:
        """Choose X's columns. A `share` also narrows a matrix that uses less than that share of them.

        That pays where many passes will be made over the weights.
        """
        self.used: Indices | None = None
        self.width = 0  # before narrowing
        if X is not None and is_sparse(X):
            self.used = _columns_to_keep(X, share)
            if self.used is not None:
                self.width = X.shape[1]

    @classmethod
    def given(cls, used: Indices, width: int) -> UsedColumns:
        """The columns of sparse rows that are not all in one place."""
        columns = cls()
        if len(used) < width:
            columns.used = used
            columns.width = width
        return columns

    def narrowed(self, X: Data, is_absolute: bool = False) -> Data:
        """X in the used columns, and a last one that stands for all the others.

        The last holds each row's length in those, so that distances are kept. With `is_absolute`, that length is the
        sum of the values' sizes, and not Euclid's.
        """
        if self.used is None:
            return X
        if not is_sparse(X):
            X = to_csr(X)
        last = len(self.used)
        shape = (X.shape[0], last + 1)
        places = _places(X.indices, self.used, self.width)
        is_other = np.append(self.used, -1).take(places) != X.indices
        if not is_other.any():
            return to_csr((X.data, places, X.indptr), shape=shape)
        row_of_entry = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        lengths = np.zeros(X.shape[0])
        combine = np.add if is_absolute else np.hypot
        combine.at(lengths, row_of_entry[is_other], np.abs(X.data[is_other]))
        rows_with_others = np.flatnonzero(lengths)
        is_kept = ~is_other
        values = np.concatenate([X.data[is_kept], lengths[rows_with_others]])
        rows = np.concatenate([row_of_entry[is_kept], rows_with_others])
        columns = np.concatenate([places[is_kept], np.full(len(rows_with_others), last)])
        return _by_row(values, rows, columns, shape)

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


def _by_row(values: Floats, rows: Indices, columns: Indices, shape: tuple[int, int]) -> Data:
    """These entries as a matrix, in their order within each row. scipy's own way takes longer than a prediction."""
    order = rows.argsort(kind="stable")
    starts = np.searchsorted(rows[order], np.arange(shape[0] + 1))
    return to_csr((values[order], columns[order], starts), shape=shape)


def _columns_to_keep(X: Data, share: float) -> Indices | None:
    """The columns that a sparse matrix uses, or None if narrowing it would not pay."""
    width = X.shape[1]
    if width > max(FEW_COLUMNS, EMPTIEST * X.nnz):
        return distinct(X.indices)
    if not share or width <= FEW_EAGER_COLUMNS:
        return None
    is_used = np.zeros(width, bool)
    is_used[X.indices.astype(np.intp, copy=False)] = True  # numpy takes twice as long over narrower indices
    count = np.count_nonzero(is_used)
    return is_used.nonzero()[0] if 0 < count < share * width else None


def _places(columns: Indices, used: Indices, width: int) -> Indices:
    """Each column's place among the used ones. That of one which is not used is arbitrary."""
    is_table_too_long = width > LONGEST_TABLE * len(columns)
    if is_table_too_long or columns.max(initial=0) >= width:
        return np.searchsorted(used, columns)
    place_of = np.zeros(width, columns.dtype)
    place_of[used] = np.arange(len(used))
    return place_of.take(columns)
