"""The kernel regressors."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from fastsvm._estimators.roles import Regressor
from fastsvm._estimators.svm.base import KernelSVM, Training
from fastsvm._files import PathLike
from fastsvm._kernels.given import KernelFunction
from fastsvm._runtime.arrays import Floats
from fastsvm._solve import dual
from fastsvm._solve.settings import Callback
from fastsvm._validation.arrays import as_target_columns, as_targets
from fastsvm._validation.parameters import POSITIVE, Constraint
from fastsvm._validation.weights import as_costs, as_weights

if TYPE_CHECKING:
    from fastsvm._solve.dual.formulations import Problem
    from fastsvm._solve.dual.solution import Plan


class SVR(Regressor, KernelSVM):
    """Epsilon-support vector regression, with scikit-learn's parameters, attributes and optimum.

    It minimises |w|^2 / 2 + sum of C_i max(0, |y_i - f(x_i)| - epsilon), where f(x) = w.phi(x) + b, phi is the
    kernel's feature map, and C_i is C times the row's weight.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import SVR
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1).tolist()
    [1.0, -1.0]
    """

    _takes_columns = True
    C: float
    epsilon: float
    n_outputs_: int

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
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _pose(
        self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None
    ) -> tuple[Training, Plan]:
        targets = as_target_columns(y, training.rows)
        if targets is None:
            return super()._pose(training, y, sample_weight, repeats)
        costs = as_costs(self.C, as_weights(sample_weight, training.rows, repeats))
        pose = partial(dual.formulations.regression, costs=costs, epsilon=float(self.epsilon))
        plan = dual.solution.Plan.of(dual.formulations.ColumnProblems(targets, pose))
        return training._replace(fitted=training.fitted | {"n_outputs_": targets.shape[1]}), plan

    def _formulate(self, y: Any, weights: Floats) -> Problem:
        return dual.formulations.regression(as_targets(y, len(weights)), as_costs(self.C, weights), float(self.epsilon))


class NuSVR(Regressor, KernelSVM):
    """Nu-support vector regression: SVR that chooses epsilon itself.

    It minimises |w|^2 / 2 + sum of C_i (nu epsilon + max(0, |y_i - f(x_i)| - epsilon)), over epsilon as well as
    w and b. C must be finite.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import NuSVR
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = NuSVR(nu=0.3, C=10).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1).tolist()
    [1.0, -1.0]
    """

    _constraints: ClassVar[dict[str, Constraint]] = KernelSVM._constraints | {"C": POSITIVE}
    C: float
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
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _formulate(self, y: Any, weights: Floats) -> Problem:
        return dual.formulations.nu_regression(as_targets(y, len(weights)), as_costs(self.C, weights), float(self.nu))
