"""Training rows, and the fills that --impute learns from any part of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fastsvm._model.preprocessing import Column, TableLayout
from fastsvm._runtime.arrays import Array, Data, is_sparse, stack_rows, to_csr, to_dense


class Rows(NamedTuple):
    X: Data  # not scaled, and with its gaps filled as the table's reader chose
    y: Array
    gaps: Array  # by row and by the table's column. Without --impute it has no columns

    @classmethod
    def without_gaps(cls, X: Data, y: Array) -> Rows:
        return cls(X, y, np.zeros((X.shape[0], 0), bool))

    @classmethod
    def join(cls, parts: Iterable[Rows]) -> Rows:
        matrices, targets, gaps = zip(*parts, strict=True)
        return cls(stack_rows(*matrices), np.concatenate(targets), np.concatenate(gaps))

    @property
    def size(self) -> int:
        """How many numbers are stored."""
        return int(self.X.size) + len(self.y)

    def take(self, places: Array) -> Rows:
        return Rows(self.X[places], self.y[places], self.gaps[places])


def with_fills_from(rows: Rows, table: TableLayout) -> TableLayout:
    """The layout with those rows' medians and commonest categories. A column that they lack keeps its fill."""
    columns = []
    for place, (column, features) in enumerate(_features_by_column(table)):
        values = rows.X[:, features]
        if table.imputes:
            values = values[~rows.gaps[:, place]]
        learnt = column.copy()
        if values.shape[0]:
            learnt["fill"] = _usual_value(values, column["categories"])
        columns.append(learnt)
    return table._replace(columns=columns)


def refilled(rows: Rows, read_with: TableLayout, wanted: TableLayout) -> Data:
    """X, with another layout's fills in its gaps."""
    gaps = to_csr(rows.gaps, dtype=np.float64)
    old = gaps @ _encoded_fills(read_with)
    new = gaps @ _encoded_fills(wanted)
    if is_sparse(rows.X):
        return (rows.X - old + new).sorted_indices()
    return rows.X - to_dense(old) + to_dense(new)


def _usual_value(values: Data, categories: list[str] | None) -> float | str:
    """As the table's reader would choose: of equally common categories, the first that is met."""
    if not categories:
        halves = to_dense(values) / 2  # so that the mean of the middle two cannot overflow
        return float(2 * np.median(halves))
    codes = values.nonzero()[1]
    counts = np.bincount(codes)
    return categories[int(codes[counts[codes].argmax()])]


def _features_by_column(table: TableLayout) -> Iterator[tuple[Column, slice]]:
    start = 0
    for column in table.columns:
        stop = start + len(column["categories"] or [column["name"]])
        yield column, slice(start, stop)
        start = stop


def _encoded_fills(table: TableLayout) -> Data:
    """A row of features for each column, which is what a gap in that column becomes."""
    places, values = [], []
    for column, features in _features_by_column(table):
        categories = column["categories"]
        places.append(features.start + (categories.index(str(column["fill"])) if categories else 0))
        values.append(1.0 if categories else column["fill"])
    return to_csr((values, (range(len(places)), places)), shape=(len(places), len(table.feature_names)))
