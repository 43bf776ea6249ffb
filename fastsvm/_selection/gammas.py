"""What gamma="scale" comes to in each fold, from that fold's rows alone. It is not finite where a fit would refuse."""

import math
from typing import NamedTuple

import numpy as np

from fastsvm._kernels.domain import OfSums
from fastsvm._kernels.gamma import Moments
from fastsvm._kernels.named import TiledKernel
from fastsvm._runtime.arrays import Data, Floats, Indices, is_sparse
from fastsvm._validation.arrays import row_chunks

LOST_VARIANCE = 1e-12  # of the mean's square: below it, the rows' means have too few digits
LEAST_LEFT = 1e-6  # of the variance, once a row is taken out: any less would be rounding error


class FromDistances(NamedTuple):
    """Finds a fold's gamma by a pass over its rows."""

    kernel: OfSums
    X: Data

    def of(self, rows: Indices) -> float:
        try:
            return self.kernel.for_rows(self.kernel.name, "scale", 1, 0, self.X[rows]).gamma
        except ValueError:
            return math.nan

    def without_each(self) -> Floats:
        """For each row, the gamma of all the others."""
        rows = np.arange(self.X.shape[0])
        return np.array([self.of(np.delete(rows, row)) for row in rows])


class FromVariance:
    """Finds a fold's gamma from each row's mean and squared deviations, without a pass over its cells."""

    def __init__(self, X: Data) -> None:
        self.features = X.shape[1]
        if is_sparse(X):
            X = X.astype(np.float64, copy=False)
            self.means = np.asarray(X.sum(axis=1)).ravel() / self.features
            lengths = np.diff(X.indptr)
            owners = np.repeat(np.arange(len(lengths)), lengths)
            stored = np.bincount(owners, np.square(X.data - self.means[owners]), len(lengths))
            self.squares = stored + (self.features - lengths) * np.square(self.means)
        else:
            self.means = X.mean(axis=1, dtype=np.float64)
            self.squares = self.features * np.concatenate([part.var(1, np.float64) for _, part in row_chunks(X)])

    def of(self, rows: Indices) -> float:
        moments = self._moments(rows)
        return moments.inverse_spread() if moments.squares > self._lost_squares(moments) else math.nan

    def without_each(self) -> Floats:
        """For each row, the gamma of all the others. It is NaN too where that row has nearly all the variance."""
        rows = len(self.means)
        whole = self._moments(np.arange(rows))
        from_its_mean = self.features * rows / (rows - 1) * np.square(self.means - whole.mean)
        left = whole.squares - self.squares - from_its_mean
        least = max(LEAST_LEFT * whole.squares, self._lost_squares(whole))
        return np.asarray((rows - 1) / np.where(left > least, left, np.nan))

    def _moments(self, rows: Indices) -> Moments:
        means = self.means[rows]
        squares = self.squares[rows].sum() + self.features * len(rows) * means.var()
        return Moments(len(rows), self.features, float(means.mean()), float(squares))

    def _lost_squares(self, moments: Moments) -> float:
        return LOST_VARIANCE * moments.rows * moments.features * moments.mean * moments.mean


def fold_gammas(kernel: TiledKernel, X: Data) -> FromDistances | FromVariance:
    return FromDistances(kernel, X) if isinstance(kernel, OfSums) else FromVariance(X)
