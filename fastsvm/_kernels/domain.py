"""The kernels of chemistry, histograms and spectra. They are as in `sklearn.metrics.pairwise`, and RDKit."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._core.kernel import Epilogue, Term
from fastsvm._kernels.base import Expression, Operate
from fastsvm._kernels.named import INPUT_ROUNDINGS, SAFE_HALF, SUM_ROUNDINGS, Exponential, TiledKernel
from fastsvm._runtime.arrays import Array, Data, Floats, sample_rows

TINY = 1e-300  # keeps 0 / 0 at 0
DISTANCE_SAMPLE = 128


class _OfSums(Exponential):
    """exp(-gamma D), with D = |x| + |z| - `parts` times the sum of the term, in the 1-norm."""

    parts: ClassVar[int]

    @property
    def scale(self) -> float:
        return self.parts * self.gamma / math.log(2)

    @property
    def gain(self) -> float:
        """The distance form has scaled rows too."""
        return -1 / self.parts

    @property
    def halves(self) -> tuple[float, float]:
        return 0.0, self.gain

    @classmethod
    def search_ranges(cls, X: Data) -> dict[str, tuple[float, float]]:
        """|x - z| lies between D and 2 D for the chi-squared distance of unlike rows."""
        sample = sample_rows(X, DISTANCE_SAMPLE).astype(np.float64)
        apart = abs(sample - sample[np.roll(np.arange(sample.shape[0]), 1 + sample.shape[0] // 3)]).sum()
        unit = sample.shape[0] / apart if 1e-290 < apart < 1e290 else 1.0
        return {"C": (0.1, 1000), "gamma": (unit * cls.parts / 32, 8 * cls.parts * unit)}


class Laplacian(_OfSums, name="laplacian"):
    """exp(-gamma sum of |x - z|)"""

    term, parts, is_stationary = Term.OVERLAP, 2, True

    def express(self, formula: Expression) -> Any:
        distance = formula.summed(lambda apply, x, z: apply("Abs", apply("Sub", x, z)))
        return formula.apply("Exp", formula.apply("Mul", distance, -self.gamma))


class ChiSquared(_OfSums, name="chi2"):
    """exp(-gamma sum of (x - z)^2 / (x + z))"""

    term, parts, takes_negatives = Term.HARMONIC, 4, False

    def express(self, formula: Expression) -> Any:
        def term(apply: Operate, x: Any, z: Any) -> Any:
            return _ratio(apply, apply("Mul", apart := apply("Sub", x, z), apart), apply("Add", x, z))

        return formula.apply("Exp", formula.apply("Mul", formula.summed(term), -self.gamma))


class _Similarity(TiledKernel):
    """1 for a row with itself, whatever its size, and 0 wherever a row is all zeros."""

    is_scale_free = True

    @classmethod
    def for_rows(cls, name: Any, gamma: float | str, degree: int, coef0: float, X: Any) -> Self:
        return cls(str(name))

    @property
    def halves(self) -> tuple[float, float]:
        return 0.0, 1.0

    def error_coefficients(self, norms: Floats, depth: int | Array) -> Floats:
        """The denominator is at least |x| |z|, or the sum of the overlap, and it has the numerator's error too."""
        return np.broadcast_to(SAFE_HALF * (2.0 * (depth + INPUT_ROUNDINGS) + SUM_ROUNDINGS), norms.shape).copy()

    @classmethod
    def search_ranges(cls, X: Data) -> dict[str, tuple[float, float]]:
        return {"C": (0.1, 1000)}

    def express_own(self, apply: Operate, square: Any) -> Any:
        return _ratio(apply, square, square)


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
        apply, dot = formula.apply, formula.dot(1.0)
        return _ratio(apply, dot, apply("Sub", apply("Add", *formula.squared_lengths()), dot))


class MinMax(_Similarity, name="minmax"):
    """sum of min(x, z) / sum of max(x, z)"""

    epilogue, term, takes_negatives = Epilogue.RATIO, Term.OVERLAP, False

    def express(self, formula: Expression) -> Any:
        least = formula.summed(lambda apply, x, z: apply("Min", x, z))
        return _ratio(formula.apply, least, formula.summed(lambda apply, x, z: apply("Max", x, z)))


def _ratio(apply: Operate, numerator: Any, denominator: Any) -> Any:
    return apply("Div", numerator, apply("Max", denominator, TINY))
