"""LinearSVC on a cluster."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from fastsvm._estimators.linear import svm as linear
from fastsvm._estimators.linear.exact import class_attributes, keep
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.config import thread_count
from fastsvm._solve.linear.classes import one_against_rest
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.report import warn_unless_converged
from fastsvm._solve.settings import Callback, Settings
from fastsvm._validation.parameters import Constraint
from fastsvm.dask._base import DaskClassifier, worker_costs
from fastsvm.dask._linear import solve_remotely
from fastsvm.dask._summary import summarise_data
from fastsvm.dask._workers import Workers


class LinearSVC(DaskClassifier):
    """`fastsvm.LinearSVC` on a Dask cluster, with the L2 penalty and each class against the rest.

    The rows stay on the workers, and the optimum is the same. `predict` and `decision_function` of a Dask
    collection give a lazy Dask array, and `score` brings the predictions and labels into memory.

    Examples
    --------
    >>> import dask.array as da
    >>> import numpy as np
    >>> from fastsvm.dask import LinearSVC
    >>> X = da.from_array(np.random.RandomState(0).normal(size=(400, 2)), chunks=(100, 2))
    >>> model = LinearSVC().fit(X, X[:, 0] > X[:, 1])
    >>> model.predict([[1, -1], [-1, 1]]).tolist()
    [True, False]
    """

    _local = linear.LinearSVC
    _constraints: ClassVar[dict[str, Constraint]] = linear.LinearSVC._constraints
    C: float
    loss: str

    def __init__(
        self,
        *,
        loss: str = "squared_hinge",
        tol: float = 1e-4,
        C: float = 1.0,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        penalize_intercept: bool = True,
        class_weight: Any = None,
        verbose: bool | int = 0,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def _is_fitted(self) -> bool:  # type: ignore[override]
        """Setting `coef_` and its companions by hand makes a model."""
        return vars(self).get("coef_") is not None

    def _train(self, model: Any, workers: Workers, settings: Settings, fitted: dict[str, Any]) -> None:
        summary = summarise_data(workers, is_classifier=True)
        classes = summary.classes
        features = summary.moments.features
        constant, has_free_bias = model._constant()
        class_weights = self._class_weights(summary, summary.signed_totals)
        positives = [1] if len(classes) == 2 else list(range(len(classes)))
        is_squared = self.loss != "hinge"
        problem = partial(_against_rest, classes, class_weights, self.C, is_squared, has_free_bias)
        formulations = [partial(problem, positive) for positive in positives]
        solutions = solve_remotely(workers, formulations, constant, features, settings, thread_count(self.n_jobs))

        W = np.hstack([solution.W for solution in solutions])
        is_absent = summary.totals * class_weights == 0
        fitted = fitted | model._hyperplanes(W, np.zeros(features))
        fitted |= class_attributes(fitted["intercept_"], is_absent[positives], solutions)
        fitted |= {"classes_": classes, "n_features_in_": features}
        keep(model, fitted, solutions)
        warn_unless_converged(model.report_, settings.tol)


def _against_rest(
    classes: Array,
    class_weights: Floats,
    C: float,
    is_squared: bool,
    has_free_bias: bool,
    positive: int,
    y: Array,
    weights: Floats,
) -> BinaryProblem:
    """One worker's share of the problem that separates a class from the rest.

    Among more than two classes, the class weights act only on the positive side.
    """
    labels = np.searchsorted(classes, y)
    own_costs = worker_costs(C, weights * class_weights[labels])
    negative_costs = own_costs if len(classes) == 2 else worker_costs(C, weights)
    return one_against_rest(labels == positive, own_costs, negative_costs, is_squared, has_free_bias)
