"""The kernels of chemistry, histograms and spectra. They are as in `sklearn.metrics.pairwise`, and RDKit."""

import math
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._core.kernel import Epilogue, Term
from fastsvm._kernels.base import Expression, Operate
from fastsvm._kernels.gamma import mean_row, require_usable, total_distance
from fastsvm._kernels.named import Exponential, TiledKernel, apply_in_numpy
from fastsvm._kernels.recipe import INPUT_ROUNDINGS, SAFE_HALF, SUM_ROUNDINGS
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse
from fastsvm._runtime.columns import UsedColumns

TINY = 1e-300  # keeps 0 / 0 at 0


class OfSums(Exponential):
    """exp(-gamma D), with D = |x| + |z| - `parts` times the sum of the term, in the 1-norm."""

    parts: ClassVar[int]

    @staticmethod
    def distance_term(apply: Operate, x: Any, z: Any) -> Any:
        """One feature's part in D."""
        raise NotImplementedError

    @classmethod
    def for_rows(cls, name: Any, gamma: float | str, degree: int, coef0: float, X: Any) -> Self:
        if gamma == "scale":
            used = UsedColumns(X).narrowed(X)
            mean_distance = cls.total_distance(used, mean_row(used)) / X.shape[0]
            gamma = cls.gamma_for(mean_distance)
        return super().for_rows(name, gamma, degree, coef0, X)

    @classmethod
    def total_distance(cls, X: Data, row: Floats) -> float:
        """The sum over the rows of X of their D from one row."""
        return total_distance(X, row, partial(cls.distance_term, apply_in_numpy))

    @staticmethod
    def gamma_for(mean_distance: float) -> float:
        """What "scale" means: one over the rows' mean D from their mean row, as it is for the RBF kernel on centred
        columns. Two rows are then about 1 to 2 apart in the exponent, whatever the data's units."""
        return require_usable(1 / mean_distance) if mean_distance else 1.0

    def express(self, formula: Expression) -> Any:
        return formula.apply("Exp", formula.apply("Mul", formula.summed(self.distance_term), -self.gamma))

    @property
    def scale(self) -> float:
        return self.parts * self.gamma / math.log(2)

    @property
    def gain(self) -> float:
        """The factor on D between scaled rows. Unlike a squared distance, D is never taken of unscaled ones."""
        return -1 / self.parts

    @property
    def halves(self) -> tuple[float, float]:
        return 0.0, self.gain

    @classmethod
    def search_ranges(cls, X: Data) -> dict[str, tuple[float, float]]:
        """Gamma's range is centred on "scale", and is as wide as the RBF kernel's."""
        centre = cls.for_rows("", "scale", 0, 0.0, X).gamma
        return {"C": (0.1, 1000), "gamma": (centre / 16, 16 * centre)}


class Laplacian(OfSums, name="laplacian"):
    """exp(-gamma sum of |x - z|)"""

    term = Term.OVERLAP
    parts = 2
    is_stationary = True

    @staticmethod
    def distance_term(apply: Operate, x: Any, z: Any) -> Any:
        return apply("Abs", apply("Sub", x, z))


class ChiSquared(OfSums, name="chi2"):
    """exp(-gamma sum of (x - z)^2 / (x + z))"""

    term = Term.HARMONIC
    parts = 4
    takes_negatives = False

    @staticmethod
    def distance_term(apply: Operate, x: Any, z: Any) -> Any:
        """The quotient is at most 1, so taking it first keeps small and large values within range."""
        apart = apply("Sub", x, z)
        return apply("Mul", apart, _ratio(apply, apart, apply("Add", x, z)))


class _Similarity(TiledKernel):
    """A kernel that is 1 for a row with itself, whatever its size, and 0 wherever a row is all zeros."""

    is_scale_free = True

    @classmethod
    def for_rows(cls, name: Any, gamma: float | str, degree: int, coef0: float, X: Any) -> Self:
        return cls(str(name))

    @property
    def halves(self) -> tuple[float, float]:
        return 0.0, 1.0

    def error_coefficients(self, norms: Floats, depth: int | Array) -> Floats:
        """The denominator is at least |x| |z|, or the sum of the overlap, and it has the numerator's error too."""
        roundings = 2.0 * (depth + INPUT_ROUNDINGS) + SUM_ROUNDINGS
        return np.broadcast_to(SAFE_HALF * roundings, norms.shape).copy()

    @classmethod
    def search_ranges(cls, X: Data) -> dict[str, tuple[float, float]]:
        return {"C": (0.1, 1000)}

    def diagonal(self, X: Data) -> Floats:
        """1 for each row that has a non-zero, else 0. It does not go by the squares, which may underflow."""
        if is_sparse(X):
            nonzeros_before = np.append(0, np.cumsum(X.data != 0))
            return np.asarray(np.diff(nonzeros_before[X.indptr]) > 0, np.float64)
        return np.asarray(X.any(axis=1), np.float64)

    @staticmethod
    def own_term(apply: Operate, x: Any) -> Any:
        """The size of x, since its square could underflow or overflow where the kernel does not."""
        return apply("Abs", x)

    def express_own(self, apply: Operate, size: Any) -> Any:
        """K(x, x), from any measure of x that is 0 only for a row of zeros."""
        return _ratio(apply, size, size)


class Cosine(_Similarity, name="cosine"):
    """x.z / (|x| |z|)"""

    epilogue = Epilogue.NORMALISED

    def express(self, formula: Expression) -> Any:
        lengths = (formula.apply("Sqrt", square) for square in formula.squared_lengths())
        return _ratio(formula.apply, formula.dot(1.0), formula.apply("Mul", *lengths))


class Tanimoto(_Similarity, name="tanimoto"):
    """x.z / (|x|^2 + |z|^2 - x.z)"""

    epilogue = Epilogue.RATIO

    def express(self, formula: Expression) -> Any:
        apply = formula.apply
        dot = formula.dot(1.0)
        return _ratio(apply, dot, apply("Sub", apply("Add", *formula.squared_lengths()), dot))


class MinMax(_Similarity, name="minmax"):
    """sum of min(x, z) / sum of max(x, z)"""

    epilogue = Epilogue.RATIO
    term = Term.OVERLAP
    takes_negatives = False

    def express(self, formula: Expression) -> Any:
        least = formula.summed(lambda apply, x, z: apply("Min", x, z))
        most = formula.summed(lambda apply, x, z: apply("Max", x, z))
        return _ratio(formula.apply, least, most)


def _ratio(apply: Operate, numerator: Any, denominator: Any) -> Any:
    return apply("Div", numerator, apply("Max", denominator, TINY))
