"""The kernel regressors."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._estimators.base import Regressor
from fastsvm._estimators.svm.base import KernelModel, Training, is_float32
from fastsvm._kernels.given import KernelFunction
from fastsvm._model.predictors import is_near_zero
from fastsvm._runtime.arrays import Floats
from fastsvm._runtime.files import PathLike
from fastsvm._solve.dual import formulations
from fastsvm._solve.dual.solution import Job
from fastsvm._solve.progress import Callback
from fastsvm._validation.arrays import as_targets
from fastsvm._validation.parameters import CONSTRAINTS, POSITIVE, Constraint
from fastsvm._validation.weights import as_costs, as_weights


class KernelRegressor(Regressor, KernelModel):
    C: float
    n_iter_: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. `sample_weight` multiplies each row's cost."""
        return self._train(X, y, sample_weight)

    def predict(self, X: Any) -> Floats:
        """f(x) for each row, as float64, computed at the precision of X."""
        X = self._as_query(X)
        return self._evaluate(X, is_near_zero if is_float32(X) else None, np.ravel)

    def _pose(self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None) -> Training:
        costs = as_costs(self.C, as_weights(sample_weight, training.rows, repeats))
        return training._replace(jobs=[Job(self._formulate(as_targets(y, training.rows), costs))])

    def _formulate(self, y: Floats, costs: Floats) -> formulations.Problem:
        raise NotImplementedError


class SVR(KernelRegressor):
    """Epsilon-support vector regression, with scikit-learn's parameters, attributes and optimum.

    It minimises |w|^2 / 2 + sum of C_i max(0, |y_i - w.phi(x_i) - b| - epsilon), where C_i is C
    times the row's weight. docs/api.md describes the parameters.
    """

    epsilon: float

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 1024,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _formulate(self, y: Floats, costs: Floats) -> formulations.Problem:
        return formulations.regression(y, costs, float(self.epsilon))


class NuSVR(KernelRegressor):
    """Nu-support vector regression: SVR that chooses epsilon itself.

    At most a share nu of the weight is outside the tube, and at least that share is on support vectors.
    """

    _constraints: ClassVar[dict[str, Constraint]] = CONSTRAINTS | {"C": POSITIVE}
    nu: float

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        C: float = 1.0,
        shrinking: bool = True,
        cache_size: float = 1024,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _formulate(self, y: Floats, costs: Floats) -> formulations.Problem:
        return formulations.nu_regression(y, costs, float(self.nu))
