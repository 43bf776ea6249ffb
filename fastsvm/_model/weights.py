"""An expansion's coefficients, without their zeros."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, Floats, Indices


class Weights(NamedTuple):
    """A sparse matrix with a row for each support vector and a column for each problem, sorted by row."""

    rows: Indices
    columns: Indices
    values: Floats

    def by_column(self, count: int) -> list[tuple[Indices, Floats]]:
        """Each column's rows and values."""
        order = np.argsort(self.columns, kind="stable")
        ends = np.cumsum(np.bincount(self.columns, minlength=count))
        return [(self.rows[part], self.values[part]) for part in np.split(order, ends[:-1])]

    def some(self, chosen: Array) -> Weights:
        """The entries that a mask or an index chooses."""
        return Weights(self.rows[chosen], self.columns[chosen], self.values[chosen])
