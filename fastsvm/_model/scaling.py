"""Scaling each feature: the rules, which a refit applies again, and the numbers that they give for some rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fastsvm._kernels import kernel_class
from fastsvm._kernels.gamma import mean_row
from fastsvm._runtime.arrays import Array, Data, Floats, column_ranges, is_sparse, to_csr, to_dense
from fastsvm._validation.arrays import row_chunks
from fastsvm._validation.fields import Fields

LEAST_SPREAD = 1e-300  # below it, a feature counts as constant
MOST_SHIFTED = 0.25  # the share of a sparse matrix's columns that may get an offset, and leave it sparse


class Scaling(NamedTuple):
    """x * factors + offsets."""

    factors: Floats
    offsets: Floats

    def apply(self, X: Data) -> Data:
        """The scaled rows. Sparse ones stay so, unless many of their columns get an offset."""
        with np.errstate(over="ignore", invalid="ignore"):
            if not is_sparse(X) or np.count_nonzero(self.offsets) > MOST_SHIFTED * len(self.offsets):
                return to_dense(X) * self.factors + self.offsets
            scaled = to_csr((X.data * self.factors[X.indices], X.indices, X.indptr), shape=X.shape)
            if not self.offsets.any():
                return scaled
            return scaled + to_csr(np.ones((X.shape[0], 1))) @ to_csr(self.offsets[None])

    def then(self, later: Scaling) -> Scaling:
        """The one scaling that does this one and then the later."""
        return Scaling(self.factors * later.factors, self.offsets * later.factors + later.offsets)


class Summary(NamedTuple):
    """Each feature's statistics. Those of a matrix's parts can be joined (Chan, Golub and LeVeque 1983)."""

    rows: int
    values: int  # how many are stored
    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, X: Data) -> Summary:
        low, high = (bound.astype(np.float64) for bound in column_ranges(X))
        mean = mean_row(X)
        return cls(X.shape[0], X.size, low, high, mean, _deviations(X, mean, high / 2 - low / 2))

    @classmethod
    def of_parts(cls, parts: Iterable[Data]) -> Summary:
        return reduce(cls.joined, map(cls.of, parts))

    def joined(self, other: Summary) -> Summary:
        rows = self.rows + other.rows
        share = other.rows / rows
        apart = other.mean - self.mean
        within = np.hypot(np.sqrt(1 - share) * self.deviation, np.sqrt(share) * other.deviation)
        return Summary(
            rows,
            self.values + other.values,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.mean + share * apart,
            np.hypot(within, np.sqrt(share * (1 - share)) * apart),
        )


def _deviations(X: Data, mean: Floats, size: Floats) -> Floats:
    """Each feature's standard deviation. It is summed in units of `size`, so that no square overflows or underflows."""
    unit = np.where(size > LEAST_SPREAD, size, 1.0)
    with np.errstate(all="ignore"):
        if is_sparse(X):
            columns = X.indices
            zeros = X.shape[0] - np.bincount(columns, minlength=len(mean))
            stored = np.bincount(columns, np.square((X.data - mean[columns]) / unit[columns]), len(mean))
            squares: Any = stored + np.where(zeros > 0, zeros * np.square(mean / unit), 0)
        else:
            squares = sum(np.square((chunk - mean) / unit).sum(axis=0) for _, chunk in row_chunks(X))
    return np.asarray(unit * np.sqrt(squares / X.shape[0]))


class Scaler(NamedTuple):
    """A rule: each feature becomes (x - centre) / spread * gain + shift.

    kind        centre                    spread
    "range"     the middle of the range   half the range
    "standard"  the mean                  the standard deviation
    "maxabs"    0                         the largest size
    "robust"    the median                the distance between two `quantiles`
    """

    kind: str
    centres: bool = True
    divides: bool = True
    gain: float = 1.0
    shift: float = 0.0
    quantiles: tuple[float, float] = (0.25, 0.75)
    only_numeric: bool = False  # it leaves a table's features of 0 and 1 as they are
    is_foreign: bool = False  # it is scikit-learn's, which gives a constant feature a spread of 1; we make it 0

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Scaler:
        scaler = cls(**stored)
        Fields(stored).require(scaler.kind in KINDS, "a scaler is malformed")
        return scaler

    def learn(self, X: Data, numeric: Sequence[int] | None, kernel: Any = "linear") -> Scaling:
        """The scaling that this rule gives for X. `numeric` has the places of a table's quantities."""
        if self.kind != "robust":
            return self.from_summary(Summary.of(X), numeric, kernel)
        low, median, high = _quantiles(X, [self.quantiles[0], 0.5, self.quantiles[1]])
        return self._scaling(median * self.centres, high - low)

    def from_summary(self, summary: Summary, numeric: Sequence[int] | None, kernel: Any = "linear") -> Scaling:
        is_scaled = np.ones(len(summary.mean), bool)
        if self.only_numeric and numeric is not None:
            is_scaled = np.isin(np.arange(len(is_scaled)), numeric)
        must_keep_zeros = keeps_zeros(kernel) or stays_sparse(int(is_scaled.sum()), summary.values / summary.rows)
        centres = self.centres and (self.is_foreign or not must_keep_zeros)
        factors, offsets = self._scaling(*self._centre_and_spread(summary, centres))
        return Scaling(np.where(is_scaled, factors, 1.0), np.where(is_scaled, offsets, 0.0))

    def _centre_and_spread(self, summary: Summary, centres: bool) -> tuple[Floats, Floats]:
        if self.kind == "standard":
            return summary.mean * centres, summary.deviation
        low = summary.low / 2  # so that the range cannot overflow
        high = summary.high / 2
        if self.kind == "range" and centres:
            if self.is_foreign:  # a constant feature goes to the bottom of the range
                high = np.where(high - low > LEAST_SPREAD, high, low + 0.5)
            return high + low, high - low
        varies = self.is_foreign | (high - low > LEAST_SPREAD)
        return np.zeros(len(low)), 2 * np.maximum(high, -low) * varies

    def _scaling(self, centre: Floats, spread: Floats) -> Scaling:
        factors = np.full(len(spread), self.gain)
        if self.divides:
            with np.errstate(all="ignore"):
                factors *= np.where(spread > LEAST_SPREAD, 1 / spread, float(self.is_foreign))
        return Scaling(factors, self.shift - centre * factors)


SVM_SCALE = Scaler("range")  # every feature to [-1, 1], as svm-scale does
STANDARD = Scaler("standard", only_numeric=True)
KINDS = ("range", "standard", "maxabs", "robust")


def learn_in_turn(scalers: Sequence[Scaler], X: Data, numeric: Sequence[int] | None, kernel: Any) -> Scaling:
    """The one scaling of several rules, which each learn from the rows that those before have scaled."""
    scaling = scalers[0].learn(X, numeric, kernel)
    for scaler in scalers[1:]:
        scaling = scaling.then(scaler.learn(scaling.apply(X), numeric, kernel))
    return scaling


def keeps_zeros(kernel: Any) -> bool:
    """Is a zero an absence to that kernel?"""
    kind = kernel_class(kernel)
    return getattr(kind, "is_scale_free", False) or not getattr(kind, "takes_negatives", True)


def stays_sparse(features: int, mean_length: float) -> bool:
    """Are the rows so wide and sparse that they must not be shifted?"""
    return features > max(1000, 10 * mean_length)


def _quantiles(X: Data, shares: list[float]) -> Array:
    """Each feature's quantiles, with a row for each share. Sparse columns are made dense a few at a time."""
    if not is_sparse(X):
        return np.asarray(np.quantile(X, shares, axis=0), np.float64)
    by_column = X.tocsc()
    step = 1 + (1 << 22) // X.shape[0]
    parts = (to_dense(by_column[:, start : start + step]) for start in range(0, X.shape[1], step))
    return np.hstack([_quantiles(part, shares) for part in parts])
