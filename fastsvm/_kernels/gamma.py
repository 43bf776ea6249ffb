"""The size of the data, which is what gamma is measured against."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Data, Floats, column_ranges, is_sparse, sample_rows
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.errors import overflow_error
from fastsvm._validation.arrays import row_chunks

TYPICAL_SAMPLE = 4096


class Moments(NamedTuple):
    """Of all the cells of X. They add up over its parts (Chan, Golub and LeVeque 1983)."""

    rows: int
    features: int
    mean: float
    squares: float  # about the mean

    @classmethod
    def of(cls, X: Data) -> Moments:
        """Without a copy of X. Each chunk is summed row by row, so that the layout of X changes no bit."""
        stored, cells = X.data if is_sparse(X) else X, X.shape[0] * X.shape[1]
        chunks = [chunk for _, chunk in row_chunks(stored)]
        with np.errstate(all="ignore"):
            sums = [np.add.reduce(np.ascontiguousarray(chunk), None, np.float64) for chunk in chunks]
            mean = np.float64(sum(sums)) / cells
            squares = (cells - stored.size) * mean**2 if cells > stored.size else np.float64(0)
            squares += sum([_sum_squares(np.subtract(chunk, mean, dtype=np.float64, order="C")) for chunk in chunks])
            if squares <= 1e-24 * cells * mean**2 and X.min() == X.max():
                return cls(X.shape[0], X.shape[1], float(X.min()), 0.0)
        return cls(X.shape[0], X.shape[1], float(mean), max(float(squares), math.ulp(0)))

    def joined(self, other: Moments) -> Moments:
        rows, apart = self.rows + other.rows, other.mean - self.mean
        between = apart * apart * self.features * self.rows * other.rows / rows
        return Moments(
            rows, self.features, self.mean + apart * other.rows / rows, self.squares + other.squares + between
        )

    def inverse_spread(self) -> float:
        """1 / (features * X.var())."""
        return self.rows / self.squares if self.squares else 1.0


def _sum_squares(scratch: Floats) -> Any:
    return np.add.reduce(np.square(scratch, scratch), None)


def resolve_gamma(gamma: float | str, X: Data | Moments, is_used: bool) -> float:
    if gamma == "auto":
        return 1 / (X.features if isinstance(X, Moments) else int(X.shape[1]))
    if gamma != "scale":
        return float(gamma)
    scaled = (X if isinstance(X, Moments) else Moments.of(X)).inverse_spread()
    return require_usable(scaled) if is_used or 0 < scaled < math.inf else 1.0


def require_usable(gamma: float) -> float:
    if not 0 < gamma < math.inf:
        raise overflow_error('The variance of X is too large or small for gamma="scale" to fit in a float64.')
    return gamma


def mean_row(X: Data) -> Floats:
    """A constant column's mean is its value exactly, however large that is."""
    with np.errstate(over="ignore", invalid="ignore"):
        if is_sparse(X):
            means = np.bincount(X.indices, X.data, X.shape[1]) / X.shape[0]
            return np.asarray(means.clip(*column_ranges(X)))
        first = X[0].astype(np.float64)
        sums = sum(np.subtract(chunk, first, order="C").sum(axis=0) for _, chunk in row_chunks(X))
        return np.asarray(first + sums / len(X))


def total_distance(X: Data, row: Floats, term: Callable[[Any, Floats], Floats]) -> float:
    """The sum over the rows of X of their distance to one row. `term(x, z)` is one feature's part in a distance."""
    with np.errstate(all="ignore"):
        if not is_sparse(X):
            return float(sum(term(np.ascontiguousarray(chunk), row).sum() for _, chunk in row_chunks(X)))
        zeros = X.shape[0] - np.bincount(X.indices, minlength=X.shape[1])
        parts = zip(row_chunks(X.data), row_chunks(X.indices), strict=True)
        stored = sum(term(values, row[columns]).sum() for (_, values), (_, columns) in parts)
        return float(stored + (zeros * term(0.0, row)).sum())


def typical_square(X: Data, centred: bool = True) -> float:
    """The mean squared length of a sample of the rows, or 1 if that is zero."""
    sample = sample_rows(X, TYPICAL_SAMPLE).astype(np.float64)
    sample = UsedColumns(sample).narrowed(sample)
    with np.errstate(all="ignore"):
        if is_sparse(sample):
            square = np.square(sample.data).sum() / sample.shape[0]
            spread = square - np.square(sample.mean(axis=0)).sum()
            square = spread * (spread > 1e-12 * square) if centred else square
        else:
            square = ((sample - sample[0]).var(axis=0) if centred else np.square(sample).mean(axis=0)).sum()
    if not square < 1e290 or 0 < square < 1e-290:
        raise overflow_error("The values are too large or small for a grid to be derived from them.")
    return float(square) or 1.0
