"""What the error bound needs to know of a model's weights.

The bound itself is the solver's. src/fastsvm/_core/kernel/bound.pxd states it, and defines mass, usual and excess.
"""

import numpy as np

from fastsvm._core.kernel import Expansion, PackedRows, join_signed_sums, plain_errors
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF
from fastsvm._model.weights import Weights
from fastsvm._runtime.arrays import Floats, Indices


class PlainBound:
    """One bound for all of a row's float32 values, which is known before they are computed.

    `coefficients` are the error coefficients of the support vectors.
    """

    def __init__(self, weights: Weights, coefficients: Floats) -> None:
        sizes = np.abs(weights.values)
        with np.errstate(all="ignore"):
            self.mass = np.bincount(weights.columns, sizes).max()
            self.usual = np.bincount(weights.columns, sizes * coefficients[weights.rows]).max() / self.mass

    def errors(self, coefficients: Floats) -> Floats:
        """The bound for each target, given the targets' error coefficients."""
        return plain_errors(FLOAT32_ROUNDOFF, self.mass, self.usual, coefficients)

    @property
    def usual_error(self) -> float:
        """The bound for a target that is like the support vectors."""
        return float(self.errors(np.array([self.usual]))[0])


class SignedSums:
    """Weights with the positive and the negative ones in columns of their own, which gives each value its own bound.

    `coefficients` has the error coefficient of each weight's support vector. For a local kernel the bound is weighted
    by the kernel values.
    """

    def __init__(self, weights: Weights, coefficients: Floats, columns: int, is_local: bool) -> None:
        self.is_local = is_local
        sizes = np.abs(weights.values)
        self.masses = _by_column(weights.columns, sizes, columns)
        error_masses = _by_column(weights.columns, sizes * coefficients, columns)
        self.usual = error_masses / np.where(self.masses > 0, self.masses, 1)
        excesses = sizes * np.maximum(coefficients - self.usual[weights.columns], 0)
        self.excess = _by_column(weights.columns, excesses, columns)

        self.terms = weights._replace(columns=np.where(weights.values < 0, weights.columns + columns, weights.columns))
        self.width = 2 * columns

    def expansion(self, packed: PackedRows) -> Expansion:
        return Expansion(packed, *self.terms, self.width)

    def reaches(self, sums: Floats, column: int) -> Floats:
        """Each target's sum of |w| K in one column, from the expansion's sums."""
        return np.asarray(sums[:, column] - sums[:, self.width // 2 + column])

    def join(self, sums: Floats, coefficients: Floats, roundoff: float) -> tuple[Floats, Floats]:
        """The values and the bounds on their errors, from the expansion's sums and the targets' error coefficients."""
        return join_signed_sums(sums, roundoff, self.masses, self.usual, self.excess, coefficients, self.is_local)


def _by_column(columns: Indices, terms: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(columns, terms, count), np.float64)  # without any terms, numpy gives integers
