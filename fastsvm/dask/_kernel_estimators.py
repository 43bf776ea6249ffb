"""SVC and SVR on a cluster."""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fastsvm._estimators.roles import Regressor
from fastsvm._estimators.svm import classifiers, regressors
from fastsvm._estimators.svm.base import Training
from fastsvm._kernels import TILED_KERNEL
from fastsvm._model.pairs import pair_sides
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._solve.dual.assembly import index_type
from fastsvm._solve.dual.formulations import Problem, classification, regression
from fastsvm._solve.report import warn_unless_converged
from fastsvm._solve.settings import Callback, Settings
from fastsvm._validation.arrays import as_targets
from fastsvm._validation.labels import locate_labels
from fastsvm._validation.parameters import CONSTRAINTS, Constraint
from fastsvm._validation.weights import as_costs
from fastsvm.dask._base import DaskClassifier, DaskModel, worker_costs
from fastsvm.dask._kernel import solve_remotely
from fastsvm.dask._kernel_worker import Formulation
from fastsvm.dask._summary import DataSummary, kernel_for, summarise_data
from fastsvm.dask._workers import Workers


class DaskKernelModel(DaskModel):
    """A Dask estimator that solves the dual problem of a kernel SVM."""

    _constraints: ClassVar[dict[str, Constraint]] = CONSTRAINTS | {"kernel": TILED_KERNEL}

    @property
    def coef_(self) -> Any:
        """The weight of each feature, for the linear kernel."""
        return self.to_local().coef_

    def _solve(
        self,
        model: Any,
        workers: Workers,
        summary: DataSummary,
        formulations: list[Formulation],
        kind: Problem,
        training: Training,
    ) -> None:
        """Solve each formulation, and give `model` the result. `kind` is a problem like them, of any rows."""
        kernel = kernel_for(model, workers, summary)
        solved, support, bound = solve_remotely(workers, summary, kernel, formulations, kind, training.settings)
        training.fitted["n_features_in_"] = summary.moments.features
        training.fitted["shape_fit_"] = (summary.moments.rows, summary.moments.features)

        # The local estimator concludes as if the support vectors had been all of its rows.
        if "classes_" in training.fitted:
            training = training._replace(labels=locate_labels(support.y, len(support.y), summary.classes))
        solutions = training._replace(rows=len(support.rows)).empty_solutions(len(solved))
        for index, solution in enumerate(solved):
            positions = np.searchsorted(support.rows, solution.rows)
            solutions.put(index, positions, solution.weights, solution.outcome, solution.history)
        model._keep_model(training._replace(X=support.X), bound, solutions)

        # Back to the whole data's rows and columns.
        model.support_ = support.rows[model.support_].astype(index_type(training.rows))
        model.support_vectors_ = summary.columns.widened(model.support_vectors_)
        if model._basis is not None:
            model._basis = summary.columns.widened(model._basis)
        warn_unless_converged(model.report_, training.settings.tol)


class SVC(DaskKernelModel, DaskClassifier):
    """`fastsvm.SVC` on a Dask cluster, with the same optimum.

    The rows stay on the workers. `predict` and `decision_function` of a Dask collection give a lazy Dask array,
    and `score` brings the predictions and labels into memory.

    Examples
    --------
    >>> import dask.array as da
    >>> import numpy as np
    >>> from fastsvm.dask import SVC
    >>> X = da.from_array(np.random.RandomState(0).normal(size=(400, 2)), chunks=(100, 2))
    >>> model = SVC(C=10).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> model.predict(X).compute().shape
    (400,)
    >>> model.to_local().predict([[1, 1], [1, -1]]).tolist()
    [True, False]
    """

    _local = classifiers.SVC
    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _train(self, model: Any, workers: Workers, settings: Settings, fitted: dict[str, Any]) -> None:
        summary = summarise_data(workers, is_classifier=True, most_classes=classifiers.MOST_CLASSES)
        classes = summary.classes
        class_weights = self._class_weights(summary, summary.counts)
        as_costs(self.C, summary.totals * class_weights)  # for its checks, which no worker can make alone
        pair_problem = partial(_pair_problem, classes, class_weights, self.C)
        pairs = zip(*pair_sides(len(classes)), strict=True)
        formulations: list[Formulation] = [partial(pair_problem, pair) for pair in pairs]
        kind = pair_problem((1, 0), y=classes[:0], weights=np.zeros(0))
        fitted = fitted | {"classes_": classes, "class_weight_": class_weights}
        training = Training(None, summary.moments.rows, settings, fitted)
        self._solve(model, workers, summary, formulations, kind, training)


def _pair_problem(
    classes: Array, class_weights: Floats, C: float, pair: tuple[int, int], y: Array, weights: Floats
) -> Problem:
    """One worker's share of the problem that separates a pair of classes."""
    labels = np.searchsorted(classes, y)
    costs = worker_costs(C, weights * class_weights[labels])
    positive_label, negative_label = pair
    has_cost = costs > 0
    positive = np.flatnonzero((labels == positive_label) & has_cost)
    negative = np.flatnonzero((labels == negative_label) & has_cost)
    return classification(positive, negative, costs, math.isinf(C))


class SVR(DaskKernelModel, Regressor):
    """`fastsvm.SVR` on a Dask cluster, with the same optimum.

    The rows stay on the workers. `predict` of a Dask collection gives a lazy Dask array, and `score` brings the
    predictions and targets into memory.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastsvm.dask import SVR
    >>> X = da.linspace(0, 6, 200, chunks=50)[:, None]
    >>> model = SVR(C=10, epsilon=0.01).fit(X, da.sin(X[:, 0]))
    >>> model.predict([[1.57], [4.71]]).round(1).tolist()
    [1.0, -1.0]
    """

    _local = regressors.SVR
    C: float
    epsilon: float

    def __init__(
        self,
        *,
        kernel: str = "rbf",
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
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _train(self, model: Any, workers: Workers, settings: Settings, fitted: dict[str, Any]) -> None:
        summary = summarise_data(workers, is_classifier=False)
        typical_target = float(summary.classes[0])
        formulation = partial(_regression_problem, self.C, float(self.epsilon), typical_target)
        kind = formulation(summary.classes, summary.totals)
        training = Training(None, summary.moments.rows, settings, fitted)
        self._solve(model, workers, summary, [formulation], kind, training)


def _regression_problem(C: float, epsilon: float, shift: float, y: Array, weights: Floats) -> Problem:
    """One worker's share of the regression problem."""
    return regression(as_targets(y, len(y)), worker_costs(C, weights), epsilon, shift)
