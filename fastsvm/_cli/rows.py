"""Training rows, and the fills that --impute learns from any part of them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastsvm._model.table import Schema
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


def with_fills_from(rows: Rows, table: Schema) -> Schema:
    """The schema with those rows' medians and commonest categories. A column that they lack keeps its fill."""
    columns = []
    for place, (column, block) in enumerate(table.blocks):
        end = block.stop - 1 if column.marks_gaps else block.stop
        values = rows.X[:, block.start : end]
        if table.imputes:
            values = values[~rows.gaps[:, place]]
        if values.shape[0]:
            column = column._replace(fill=_usual_value(values, column.categories))
        columns.append(column)
    return table._replace(columns=columns)


def refilled(rows: Rows, read_with: Schema, wanted: Schema) -> Data:
    """X, with another schema's fills in its gaps."""
    gaps = to_csr(rows.gaps, dtype=np.float64)
    old = gaps @ _encoded_fills(read_with)
    new = gaps @ _encoded_fills(wanted)
    if is_sparse(rows.X):
        return (rows.X - old + new).sorted_indices()
    return rows.X - to_dense(old) + to_dense(new)


def _usual_value(values: Data, categories: tuple[str, ...]) -> float | str:
    """A column's median or commonest category. Of equally common ones it is the first met, as in the table's reader."""
    if not categories:
        halves = to_dense(values) / 2  # so that the mean of the middle two cannot overflow
        return float(2 * np.median(halves))
    codes = values.nonzero()[1]
    counts = np.bincount(codes)
    return categories[int(codes[counts[codes].argmax()])]


def _encoded_fills(table: Schema) -> Data:
    """A row of features for each column, which is what a gap in that column becomes."""
    places = []
    values = []
    for column, block in table.blocks:
        if column.categories:
            places.append(block.start + column.categories.index(str(column.fill)))
            values.append(1.0)
        else:
            places.append(block.start)
            values.append(float(column.fill))
    return to_csr((values, (range(len(places)), places)), shape=(len(places), table.features))
