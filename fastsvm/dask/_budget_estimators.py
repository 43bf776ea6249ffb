"""BudgetSVC and BudgetSVR on a cluster."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from fastsvm._estimators import budget
from fastsvm._estimators.roles import Regressor
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._solve.budget.function import is_too_sparse
from fastsvm._solve.budget.goals import Classes, Targets
from fastsvm._solve.budget.schedule import warn_if_cut_short
from fastsvm._solve.linear.classes import positive_classes
from fastsvm._solve.settings import Callback, Settings
from fastsvm._validation.arrays import as_targets
from fastsvm._validation.parameters import Constraint
from fastsvm.dask._base import DaskClassifier, DaskModel, worker_costs
from fastsvm.dask._budget import MakeGoal, fit_remotely
from fastsvm.dask._summary import DataSummary, kernel_for, summarise_data
from fastsvm.dask._workers import WorkerData, Workers


class DaskBudgetModel(DaskModel):
    """A Dask estimator whose vectors move."""

    _constraints: ClassVar[dict[str, Constraint]] = budget.BUDGET_CONSTRAINTS
    C: float

    def _descend(
        self, model: Any, workers: Workers, summary: DataSummary, make_goal: MakeGoal, columns: int, settings: Settings
    ) -> dict[str, Any]:
        """The attributes that classifiers and regressors share."""
        if all(workers.call(_is_too_sparse, needs_state=False)):
            raise ValueError(f"{budget.TOO_SPARSE} Use the exact estimators or LinearSVC.")
        kernel = kernel_for(model, workers, summary)
        rows, features, *_ = summary.moments
        fitted = fit_remotely(workers, kernel, make_goal, columns, rows, int(model.n_vectors), model._seed(), settings)
        warn_if_cut_short(fitted.report)
        return budget.attributes_of(fitted) | {"n_features_in_": features}


def _is_too_sparse(data: WorkerData) -> bool:
    return is_too_sparse(data.X)


class BudgetSVC(DaskBudgetModel, DaskClassifier):
    """`fastsvm.BudgetSVC` on a Dask cluster.

    The workers swap rows once, so that each has a fair sample. Each then takes many steps between round trips.
    `predict` and `decision_function` of a Dask collection give a lazy Dask array.

    Examples
    --------
    >>> import dask.array as da
    >>> import numpy as np
    >>> from fastsvm.dask import BudgetSVC
    >>> X = da.from_array(np.random.RandomState(0).normal(size=(400, 2)), chunks=(100, 2))
    >>> model = BudgetSVC(n_vectors=4).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> model.to_local().predict([[1, 1], [1, -1]]).tolist()
    [True, False]
    """

    _local = budget.BudgetSVC

    def __init__(
        self,
        *,
        n_vectors: int = 256,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: Any = None,
        random_state: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _train(self, model: Any, workers: Workers, settings: Settings, fitted: dict[str, Any]) -> None:
        summary = summarise_data(workers, is_classifier=True)
        classes = summary.classes
        class_weights = self._class_weights(summary, summary.signed_totals)
        is_absent = (summary.totals * class_weights == 0)[positive_classes(len(classes))]
        make_goal = partial(_classes, classes, class_weights, self.C)
        fitted = fitted | self._descend(model, workers, summary, make_goal, len(is_absent), settings)
        model._adopt(fitted | budget.class_attributes(classes, fitted["intercept_"], is_absent))


def _classes(classes: Array, class_weights: Floats, C: float, y: Array, weights: Floats) -> Classes:
    labels = np.searchsorted(classes, y)
    return Classes(labels, len(classes), worker_costs(C, weights * class_weights[labels]))


class BudgetSVR(DaskBudgetModel, Regressor):
    """`fastsvm.BudgetSVR` on a Dask cluster.

    The workers swap rows once, so that each has a fair sample. Each then takes many steps between round trips.
    `predict` of a Dask collection gives a lazy Dask array.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastsvm.dask import BudgetSVR
    >>> X = da.linspace(0, 6, 200, chunks=50)[:, None]
    >>> model = BudgetSVR(n_vectors=4, C=10, epsilon=0.01).fit(X, da.sin(X[:, 0]))
    >>> model.predict([[1.57], [4.71]]).round(1).tolist()
    [1.0, -1.0]
    """

    _local = budget.BudgetSVR
    epsilon: float

    def __init__(
        self,
        *,
        n_vectors: int = 256,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        random_state: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _train(self, model: Any, workers: Workers, settings: Settings, fitted: dict[str, Any]) -> None:
        summary = summarise_data(workers, is_classifier=False)
        make_goal = partial(_targets, self.C, float(self.epsilon))
        model._adopt(fitted | self._descend(model, workers, summary, make_goal, 1, settings))


def _targets(C: float, epsilon: float, y: Array, weights: Floats) -> Targets:
    return Targets(as_targets(y, len(y)), worker_costs(C, weights), epsilon)
