"""The kernels that the tile computes, as epilogue(x.z + half(x) + half(z)) on scaled rows."""

import math
from functools import partial
from types import SimpleNamespace
from typing import Any, ClassVar, Self, cast

import numpy as np

from fastsvm._core.kernel import Epilogue, Term
from fastsvm._core.runtime import LAP, RUN, Team
from fastsvm._kernels.base import KERNELS, Expression, Kernel, Needs, Operate
from fastsvm._kernels.gamma import resolve_gamma, typical_square
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, to_csr
from fastsvm._runtime.columns import UsedColumns
from fastsvm._validation.arrays import as_matrix, require_not_negative, row_chunks

SUM_ROUNDINGS = LAP + RUN // LAP + 12  # of the epilogue, the weight and a run's sum, all relative to |K|
INPUT_ROUNDINGS = 8  # of a dot product, beyond its depth
SAFE_HALF = 0.55
UFUNCS: dict[str, Any] = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
UFUNCS |= {"Max": np.maximum, "Abs": np.abs, "Tanh": np.tanh, "Exp": np.exp}


def apply_in_numpy(operator: str, *operands: Any) -> Any:
    return UFUNCS[operator](*operands)


def squared_lengths(X: Data) -> Floats:
    """Each row's, in float64. Its bits depend neither on the other rows nor on the layout."""
    if is_sparse(X):
        squares = to_csr((np.square(X.data, dtype=np.float64), X.indices, X.indptr), shape=X.shape)
        return np.asarray(squares.sum(axis=1)).ravel()
    return np.concatenate([np.square(chunk, dtype=np.float64, order="C").sum(axis=1) for _, chunk in row_chunks(X)])


class TiledKernel(Kernel):
    """The defaults suit a kernel with |K| <= 1. `norms` are the scaled rows' squared lengths."""

    epilogue: ClassVar[Epilogue]
    slope: ClassVar[float] = 1.0  # bounds the epilogue's
    is_stationary: ClassVar[bool] = False  # a function of x - z, so rows are centred for free
    term: ClassVar[Term] = Term.PRODUCT  # with any other, `norms` are sums of sizes
    takes_negatives: ClassVar[bool] = True
    is_scale_free: ClassVar[bool] = False  # small rows are as far apart as large ones

    @classmethod
    def check_rows(cls, X: Any, name: str = "X") -> Data:
        matrix = as_matrix(X, name)
        if not cls.takes_negatives:
            require_not_negative(matrix, name, next(name for name, kind in KERNELS.items() if kind is cls))
        return matrix

    @classmethod
    def for_rows(cls, name: Any, gamma: float | str, degree: int, coef0: float, X: Any) -> Self:
        return cls(str(name), resolve_gamma(gamma, X, "gamma" in cls.parameters), int(degree), float(coef0))

    @property
    def is_definite(self) -> bool:
        """Is every matrix of it positive semi-definite?"""
        return True

    @property
    def scale(self) -> float:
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
        """half(x) as a constant, or else as a factor on the norm."""
        return self.constant / 2, -0.5 if self.is_stationary else 0.0

    @property
    def gain(self) -> float:
        """A local kernel is epilogue(gain times the distance). A squared distance is of rows that are not scaled."""
        return 0.0

    def bind(self, X: Data, team: Team, *, centred: bool = False, centre: Floats | None = None) -> BoundTiles:
        """Centring changes a linear kernel, so there it must be asked for. `centre` defaults to the median row."""
        is_centred = self.is_stationary or (self.is_linear and centred)
        return BoundTiles(self, X, team, is_centred, UsedColumns(X if centre is None else None), centre)

    def bind_for_training(self, X: Data, team: Team, needs: Needs) -> BoundTiles:
        is_centred = self.is_stationary or (self.is_linear and needs.may_shift)
        return BoundTiles(self, X, team, is_centred, UsedColumns(X), needs.centre).for_training(team, needs)

    def magnitudes(self, norms: Any) -> Any:
        """m for each row, or for all, such that |K(x, z)| <= (m(x) + m(z)) / 2. It rises with the norm. For a definite
        kernel it is the diagonal."""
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
        """The bound above is of first order, so it holds only while u times this is small."""
        return self.power * (depth + INPUT_ROUNDINGS)

    @classmethod
    def search_ranges(cls, X: Data) -> dict[str, tuple[float, float]]:
        """Gamma makes the epilogue's argument about 1."""
        unit = 1 / typical_square(X, centred=cls.is_stationary)
        return super().search_ranges(X) | {"gamma": (unit / 16, 16 * unit if cls.is_stationary else unit)}

    @staticmethod
    def own_term(apply: Operate, x: Any) -> Any:
        """One feature's part in the sum that `express_own` takes."""
        return apply("Mul", x, x)

    def express_own(self, apply: Operate, square: Any) -> Any:
        """K(x, x), from |x|^2."""
        return self.express(cast(Expression, SimpleNamespace(apply=apply, dot=partial(apply, "Mul", square))))

    def of_products(self, dots: Floats) -> Any:
        """For a kernel that is a function of x.z."""
        return self.express_own(apply_in_numpy, dots)

    def diagonal(self, X: Data) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.express_own(apply_in_numpy, squared_lengths(X)))


class PowerKernel(TiledKernel):
    """(gamma x.z + constant)^power, whose errors are all relative to its magnitude."""

    epilogue = Epilogue.POWER

    @property
    def is_definite(self) -> bool:
        return self.constant >= 0 or self.power <= 1

    def magnitudes(self, norms: Any) -> Any:
        return norms if self.is_linear else (abs(self.constant) + norms) ** self.power

    def error_coefficients(self, norms: Floats, depth: int | Array) -> Floats:
        growth = 1 + self.amplification(norms, depth) / SUM_ROUNDINGS
        return np.asarray(SAFE_HALF * SUM_ROUNDINGS * growth * self.magnitudes(norms))

    def express(self, formula: Expression) -> Any:
        base = formula.apply("Add", formula.dot(self.gamma), float(self.constant))
        return formula.apply("Pow", base, float(self.power))


class Linear(PowerKernel, name="linear", libsvm_name="linear"):
    """x.z"""

    epilogue, is_linear = Epilogue.IDENTITY, True

    @classmethod
    def search_ranges(cls, X: Data) -> dict[str, tuple[float, float]]:
        """With no gamma, C makes up for the rows' scale."""
        unit = 1 / typical_square(X)
        return {"C": (0.1 * unit, 1000 * unit)}

    def express(self, formula: Expression) -> Any:
        return formula.dot(1.0)


class Polynomial(PowerKernel, name="poly", libsvm_name="polynomial"):
    """(gamma x.z + coef0)^degree"""

    parameters = ("degree", "gamma", "coef0")


class Exponential(TiledKernel):
    """exp(-gamma times a distance)"""

    parameters = ("gamma",)
    epilogue, slope, is_local = Epilogue.EXP2, math.log(2), True

    def amplification(self, norms: Floats, depth: int | Array) -> Floats:
        return (depth + INPUT_ROUNDINGS) * norms


class RBF(Exponential, name="rbf", libsvm_name="rbf"):
    """exp(-gamma |x - z|^2), as 2^(x.z - |x|^2 / 2 - |z|^2 / 2) on rows scaled by sqrt(2 gamma / ln 2)."""

    is_stationary = True

    @property
    def gain(self) -> float:
        return -self.gamma / math.log(2)

    @property
    def scale(self) -> float:
        return math.sqrt(-2 * self.gain)

    def express(self, formula: Expression) -> Any:
        return formula.apply("Exp", formula.squared_distance(-self.gamma))


class Sigmoid(TiledKernel, name="sigmoid", libsvm_name="sigmoid"):
    """tanh(gamma x.z + coef0)"""

    parameters = ("gamma", "coef0")
    epilogue, is_definite = Epilogue.TANH, False

    def express(self, formula: Expression) -> Any:
        return formula.apply("Tanh", formula.apply("Add", formula.dot(self.gamma), float(self.constant)))
