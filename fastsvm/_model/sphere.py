"""SVDD's function, where K(x, x) varies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.predictors import Recheck
from fastsvm._runtime.arrays import Array, Floats, all_finite
from fastsvm._runtime.errors import overflow_error


class Sphere(KernelExpansion):
    """An expansion, plus `own_weight` K(x, x). It is computed in float64."""

    @property
    def own_weight(self) -> float:
        return -float(self.coefficients.sum()) / 2

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        values = super().evaluate(X, n_jobs, None, np.asarray)
        with np.errstate(all="ignore"):
            values = values + self.own_weight * self.kernel.diagonal(X)[:, None]
        if not all_finite(values):
            raise overflow_error("X has values so large that the kernel overflows float64.")
        return finish(values)

    def labels(self, X: Any, n_jobs: int | None, recheck: Recheck, finish: Callable[[Floats], Array]) -> Array:
        return self.evaluate(X, n_jobs, None, finish)
