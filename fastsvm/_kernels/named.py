"""The named kernels that the tile computes, and LIBSVM's four among them. domain.py has the others."""

from __future__ import annotations

import math
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from fastsvm._core.kernel import Epilogue
from fastsvm._core.runtime import Team
from fastsvm._kernels.base import KERNELS, Expression, Needs, Operate
from fastsvm._kernels.gamma import resolve_gamma, typical_square
from fastsvm._kernels.recipe import INPUT_ROUNDINGS, SAFE_HALF, SUM_ROUNDINGS, TileRecipe
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, to_csr
from fastsvm._validation.arrays import as_matrix, require_not_negative, row_chunks

if TYPE_CHECKING:
    from fastsvm._kernels.tiles import BoundTiles

UFUNCS: dict[str, Any] = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
UFUNCS |= {"Max": np.maximum, "Abs": np.abs, "Tanh": np.tanh, "Exp": np.exp}


def apply_in_numpy(operator: str, *operands: Any) -> Any:
    """An Expression's `apply`, on arrays."""
    return UFUNCS[operator](*operands)


def squared_lengths(X: Data) -> Floats:
    """Each row's squared length, in float64. Its bits depend neither on the other rows nor on the layout."""
    if is_sparse(X):
        squares = to_csr((np.square(X.data, dtype=np.float64), X.indices, X.indptr), shape=X.shape)
        return np.asarray(squares.sum(axis=1)).ravel()
    return np.concatenate([np.square(chunk, dtype=np.float64, order="C").sum(axis=1) for _, chunk in row_chunks(X)])


class TiledKernel(TileRecipe):
    """A kernel that the tile computes. To its recipe it adds checking rows, binding to them, searches and exports."""

    @classmethod
    def check_rows(cls, X: Any, name: str = "X") -> Data:
        matrix = as_matrix(X, name)
        if not cls.takes_negatives:
            kernel_name = next(key for key, kind in KERNELS.items() if kind is cls)
            require_not_negative(matrix, name, kernel_name)
        return matrix

    @classmethod
    def for_rows(cls, name: Any, gamma: float | str, degree: int, coef0: float, X: Any) -> Self:
        gamma = resolve_gamma(gamma, X, is_used="gamma" in cls.parameters)
        return cls(str(name), gamma, int(degree), float(coef0))

    def bind(self, X: Data, team: Team, *, centred: bool = False, centre: Floats | None = None) -> BoundTiles:
        """The kernel on these rows.

        Centring changes a linear kernel, so there it must be asked for. `centre` defaults to the median row.
        """
        from fastsvm._kernels.bind import bind  # importing an estimator does not load the forms

        return bind(self, X, team, centred, centre)

    def bind_for_training(self, X: Data, team: Team, needs: Needs) -> BoundTiles:
        from fastsvm._kernels.bind import bind_for_training

        return bind_for_training(self, X, team, needs)

    @classmethod
    def search_ranges(cls, X: Data) -> dict[str, tuple[float, float]]:
        """Gamma's range is around the value that makes the epilogue's argument about 1."""
        unit = 1 / typical_square(X, centred=cls.is_stationary)
        largest = 16 * unit if cls.is_stationary else unit
        return super().search_ranges(X) | {"gamma": (unit / 16, largest)}

    @staticmethod
    def own_term(apply: Operate, x: Any) -> Any:
        """One feature's part in the sum that `express_own` takes."""
        return apply("Mul", x, x)

    def express_own(self, apply: Operate, square: Any) -> Any:
        """K(x, x), from |x|^2."""
        with_itself = SimpleNamespace(apply=apply, dot=partial(apply, "Mul", square))
        return self.express(cast(Expression, with_itself))

    def of_products(self, dots: Floats) -> Any:
        """The kernel's values from dot products, if it is a function of x.z alone."""
        return self.express_own(apply_in_numpy, dots)

    def diagonal(self, X: Data) -> Floats:
        """K(x, x) for each row, if the kernel is not local."""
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

    epilogue = Epilogue.IDENTITY
    is_linear = True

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
    epilogue = Epilogue.EXP2
    slope = math.log(2)
    is_local = True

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
    epilogue = Epilogue.TANH
    is_definite = False

    def express(self, formula: Expression) -> Any:
        return formula.apply("Tanh", formula.apply("Add", formula.dot(self.gamma), float(self.constant)))
