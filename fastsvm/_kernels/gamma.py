"""From an estimator's kernel parameters to a Kernel, with gamma as a number."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fastsvm._kernels.bound import Kernel
from fastsvm._runtime.arrays import Data, is_sparse, sample_rows
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.errors import overflow_error
from fastsvm._validation.arrays import row_chunks
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import NOT_NEGATIVE, Constraint, check_parameter

TYPICAL_SAMPLE = 4096


class Moments(NamedTuple):
    """Of all the cells of X. They add up over its parts (Chan, Golub and LeVeque 1983)."""

    rows: int
    features: int
    mean: float
    squares: float  # about the mean

    @classmethod
    def of(cls, X: Data) -> Moments:
        """Without a copy of X."""
        stored, cells = X.data if is_sparse(X) else X, X.shape[0] * X.shape[1]
        chunks = [chunk for _, chunk in row_chunks(stored)]
        with np.errstate(all="ignore"):
            mean = np.float64(sum(chunk.sum(dtype=np.float64) for chunk in chunks)) / cells
            squares = (cells - stored.size) * mean**2 if cells > stored.size else np.float64(0)
            squares += sum(np.square(np.subtract(chunk, mean, dtype=np.float64)).sum() for chunk in chunks)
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


def resolve_kernel(name: str, gamma: float | str, degree: int, coef0: float, X: Data | Moments) -> Kernel:
    if gamma == "auto":
        gamma = 1 / (X.features if isinstance(X, Moments) else X.shape[1])
    elif gamma == "scale":
        gamma = _scaled_gamma(name, X if isinstance(X, Moments) else Moments.of(X))
    return Kernel(str(name), float(gamma), int(degree), float(coef0))


def _scaled_gamma(name: str, moments: Moments) -> float:
    if 0 < (gamma := moments.inverse_spread()) < math.inf:
        return gamma
    if name != "linear":
        raise overflow_error('The variance of X is too large or small for gamma="scale" to fit in a float64.')
    return 1.0


def check_kernel(fields: Fields, names: Constraint) -> Any:
    """Check a saved `_kernel`, and return its name."""
    kernel = Fields(fields["_kernel"])
    check_parameter("the model", "gamma", kernel["gamma"], NOT_NEGATIVE)
    for name in ("degree", "coef0"):
        check_parameter("the model", name, kernel[name])
    fields.require(len(kernel.attributes) == len(Kernel._fields), "_kernel is malformed")
    return check_parameter("the model", "kernel", kernel["name"], names)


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
