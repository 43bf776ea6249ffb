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
    """The mean and spread of all the cells of X. They add up over its parts (Chan, Golub and LeVeque 1983)."""

    rows: int
    features: int
    mean: float
    squares: float  # about the mean

    @classmethod
    def of(cls, X: Data) -> Moments:
        """Measure X without a copy. Each chunk is summed row by row, so that the layout of X changes no bit."""
        rows, features = X.shape
        cells = rows * features
        stored = X.data if is_sparse(X) else X
        zeros = cells - stored.size  # that a sparse matrix leaves out
        chunks = [chunk for _, chunk in row_chunks(stored)]
        with np.errstate(all="ignore"):
            sums = [np.add.reduce(np.ascontiguousarray(chunk), None, np.float64) for chunk in chunks]
            mean = np.float64(sum(sums)) / cells
            squares = zeros * mean**2 if zeros > 0 else np.float64(0)
            squares += sum([_sum_squares(np.subtract(chunk, mean, dtype=np.float64, order="C")) for chunk in chunks])
            may_be_constant = squares <= 1e-24 * cells * mean**2
            if may_be_constant and X.min() == X.max():
                return cls(rows, features, float(X.min()), 0.0)
        return cls(rows, features, float(mean), max(float(squares), math.ulp(0)))

    def joined(self, other: Moments) -> Moments:
        """The moments of both parts' rows together."""
        rows = self.rows + other.rows
        apart = other.mean - self.mean
        between = apart * apart * self.features * self.rows * other.rows / rows
        mean = self.mean + apart * other.rows / rows
        return Moments(rows, self.features, mean, self.squares + other.squares + between)

    def inverse_spread(self) -> float:
        """1 / (features * X.var())."""
        return self.rows / self.squares if self.squares else 1.0


def _sum_squares(scratch: Floats) -> Any:
    return np.add.reduce(np.square(scratch, scratch), None)


def resolve_gamma(gamma: float | str, X: Data | Moments, is_used: bool) -> float:
    """Gamma as a number. One that the kernel does not use is no reason to refuse X."""
    if gamma == "auto":
        return 1 / (X.features if isinstance(X, Moments) else int(X.shape[1]))
    if gamma != "scale":
        return float(gamma)
    moments = X if isinstance(X, Moments) else Moments.of(X)
    scaled = moments.inverse_spread()
    if is_used:
        return require_usable(scaled)
    return scaled if 0 < scaled < math.inf else 1.0


def require_usable(gamma: float) -> float:
    if not 0 < gamma < math.inf:
        raise overflow_error('The variance of X is too large or small for gamma="scale" to fit in a float64.')
    return gamma


def mean_row(X: Data) -> Floats:
    """The columns' means. A constant column's is its value exactly, however large that is."""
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
        square = _sparse_square(sample, centred) if is_sparse(sample) else _dense_square(sample, centred)
    if not square < 1e290 or 0 < square < 1e-290:
        raise overflow_error("The values are too large or small for a grid to be derived from them.")
    return float(square) or 1.0


def _dense_square(sample: Floats, centred: bool) -> Any:
    if centred:
        return (sample - sample[0]).var(axis=0).sum()  # without the offset, a constant column's is exactly 0
    return np.square(sample).mean(axis=0).sum()


def _sparse_square(sample: Data, centred: bool) -> Any:
    square = np.square(sample.data).sum() / sample.shape[0]
    if not centred:
        return square
    spread = square - np.square(sample.mean(axis=0)).sum()
    is_only_rounding = np.isfinite(spread) and spread <= 1e-12 * square
    return 0.0 if is_only_rounding else spread
