"""How the tile computes a kernel, as epilogue(x.z + half(x) + half(z)) on scaled rows, and how far off it can be."""

import math
from typing import Any, ClassVar

import numpy as np

from fastsvm._core.kernel import Epilogue, Term
from fastsvm._core.runtime import LAP, RUN
from fastsvm._kernels.base import Kernel
from fastsvm._runtime.arrays import Array, Floats

FLOAT32_ROUNDOFF = 2.0**-24
SUM_ROUNDINGS = LAP + RUN // LAP + 12  # of the epilogue, the weight and a run's sum, all relative to |K|
INPUT_ROUNDINGS = 8  # of a dot product, beyond its depth
SAFE_HALF = 0.55  # each row's share of a bound, with a margin for the terms of second order


class TileRecipe(Kernel):
    """All that the forms know of a kernel. The defaults suit one with |K| <= 1.

    `norms` are the scaled rows' squared lengths or, if the kernel `is_absolute`, the sums of their sizes.
    """

    epilogue: ClassVar[Epilogue]
    term: ClassVar[Term] = Term.PRODUCT  # what x.z sums over the features
    slope: ClassVar[float] = 1.0  # a bound on the epilogue's
    is_stationary: ClassVar[bool] = False  # a function of x - z, so rows are centred for free
    is_scale_free: ClassVar[bool] = False  # small rows are as far apart as large ones
    is_absolute: ClassVar[bool] = False  # a row is measured by the sum of its values' sizes, and not of their squares
    takes_negatives: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.is_absolute = cls.term != Term.PRODUCT

    @property
    def is_definite(self) -> bool:
        """Is every matrix of this kernel positive semi-definite?"""
        return True

    @property
    def scale(self) -> float:
        """The factor on each row."""
        return math.sqrt(self.gamma) if "gamma" in self.parameters else 1.0

    @property
    def constant(self) -> float:
        """What is added to x.z."""
        return self.coef0 if "coef0" in self.parameters else 0.0

    @property
    def power(self) -> int:
        return self.degree if "degree" in self.parameters else 1

    @property
    def halves(self) -> tuple[float, float]:
        """half(x), as a constant and a factor on the norm. The constant counts only if the factor is 0."""
        per_norm = -0.5 if self.is_stationary else 0.0
        return self.constant / 2, per_norm

    @property
    def gain(self) -> float:
        """A local kernel is epilogue(gain times the distance). A squared distance is of rows that are not scaled."""
        return 0.0

    def magnitudes(self, norms: Any) -> Any:
        """m for each row, or one for all, such that |K(x, z)| <= (m(x) + m(z)) / 2.

        It rises with the norm. For a definite kernel it is the diagonal.
        """
        return 1.0

    def error_coefficients(self, norms: Floats, depth: int | Array) -> Floats:
        """r for each row, such that a term w K(x, z) of a sum is off by at most |w| (r(x) + r(z)) u.

        u is the unit roundoff. A dot product summed to depth n is off by (n + 2) u |x| |z| with
        the rounding of its inputs (Higham 2002, "Accuracy and stability of numerical algorithms",
        section 3.1), and |x| |z| <= (|x|^2 + |z|^2) / 2. Each row may have its own depth, if n is
        at most the smaller of the two.
        """
        fixed = SUM_ROUNDINGS * self.magnitudes(norms) + self.slope * 4 * abs(self.constant)
        return np.asarray(SAFE_HALF * self.slope * (depth + INPUT_ROUNDINGS) * norms + SAFE_HALF * fixed)

    def amplification(self, norms: Floats, depth: int | Array) -> Floats | float:
        """How many times the roundoff grows. The error coefficients are a bound only while it stays small."""
        return self.power * (depth + INPUT_ROUNDINGS)
