"""The Dask estimators. Each has its local namesake's attributes, and predicts through one."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.linear import svm as linear
from fastsvm._estimators.linear.exact import class_attributes, keep
from fastsvm._estimators.protocol import defaults_of
from fastsvm._estimators.roles import Classifier, Regressor
from fastsvm._estimators.svm import classifiers, regressors
from fastsvm._estimators.svm.base import Training
from fastsvm._kernels import TILED_KERNEL
from fastsvm._model.pairs import pair_sides
from fastsvm._runtime.arrays import Array, Floats, to_csr
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.optional import optional
from fastsvm._solve.dual.assembly import index_type
from fastsvm._solve.dual.formulations import Problem, classification, regression
from fastsvm._solve.linear.classes import LinearSolution, one_against_rest
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.progress import Monitor
from fastsvm._solve.report import warn_unless_converged
from fastsvm._solve.settings import Callback, Settings
from fastsvm._validation.arrays import as_matrix, as_targets
from fastsvm._validation.labels import locate_labels
from fastsvm._validation.names import describe_names, feature_names, require_same_names
from fastsvm._validation.parameters import CONSTRAINTS, Constraint
from fastsvm._validation.weights import as_costs, weigh_classes, weigh_rows
from fastsvm.dask._cluster import Cluster, Result, allow_large_graphs, connect
from fastsvm.dask._data import compute_inputs, distribute, join_slices, require_matrix
from fastsvm.dask._graph import is_collection, is_frame
from fastsvm.dask._kernel import Formulation, solve_remotely
from fastsvm.dask._linear import minimise
from fastsvm.dask._summary import DataSummary, kernel_for, summarise_data
from fastsvm.dask._workers import Workers


class DaskModel(Estimator):
    _local: ClassVar[Any]
    n_jobs: int | None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__ == __name__:
            cls.__module__ = "fastsvm.dask"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the current Client's cluster or, without one, on a cluster in this process.

        Parameters
        ----------
        X : Dask array or frame, or in memory, of shape (n_samples, n_features)
            The training rows. An array's chunks may be sparse.
        y : Dask array or series, or in memory, of shape (n_samples,)
            Labels for a classifier, or numbers for a regressor. They are in the order of X's rows, and need
            not be partitioned as X is. If that order is in doubt, there is a ValueError.
        sample_weight : Dask array or series, or in memory, of shape (n_samples,), optional
            A factor on each row's cost.

        Returns
        -------
        self
            This estimator.
        """
        model, settings = self._unfitted_local(), self._begin()

        def train(cluster: Cluster) -> Workers:
            with distribute(cluster, X, y, sample_weight, self.n_jobs) as workers:
                cluster.warn()
                self._train(model, workers, settings, describe_names(X))
            return workers

        workers = self._run(train, X, y, sample_weight)
        own = defaults_of(self._local).keys() | {"_cached"}
        self._adopt({name: value for name, value in vars(model).items() if name not in own})
        self._cached["traffic"] = workers.traffic
        return self

    def to_local(self) -> Any:
        """The same model as the local estimator of this name, which needs no Dask.

        Returns
        -------
        fastsvm.SVC, fastsvm.SVR or fastsvm.LinearSVC
            Fitted, and with all its methods. It shares its arrays with this one.
        """
        self._require_fitted()
        model = self._unfitted_local()
        fitted = {name: value for name, value in vars(self).items() if name not in defaults_of(type(self))}
        vars(model).update(fitted, _cached={})
        return model

    def _underlying(self) -> Any:
        return self.to_local()

    def _unfitted_local(self) -> Any:
        return self._local(**{name: getattr(self, name) for name in defaults_of(self._local) if name in vars(self)})

    def _run(self, job: Callable[[Cluster], Result], *inputs: Any) -> Result:
        with connect(self.n_jobs, list(filter(is_collection, inputs))) as cluster:
            return cluster.run(job)

    def _train(self, model: Any, workers: Workers, settings: Settings, fitted: dict[str, Any]) -> None:
        raise NotImplementedError

    def _call_model(self, method: str, X: Any) -> Any:
        """A lazy Dask array for a Dask array or frame, and otherwise a numpy array."""
        if not is_collection(X):
            return getattr(self.to_local(), method)(X)
        from fastsvm.dask._predictions import predict_lazily

        model = self._for_partitions(require_matrix(X))
        width = len(X.columns) if is_frame(X) else X.shape[1]
        if math.isnan(width):
            width = model.n_features_in_
        empty = _apply(np.zeros((0, width)), model, method)  # also checks the width
        return predict_lazily(partial(_apply, model=model, method=method), X, empty)

    def _for_partitions(self, X: Any) -> Any:
        """The model that a task predicts with. The columns' names are checked here, once."""
        model = self.to_local()
        require_same_names(type(self).__name__, vars(model).pop("feature_names_in_", None), feature_names(X))
        model.n_jobs, model.callback = self.n_jobs or 1, None
        return model

    def _to_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Any, Any]:
        if not any(map(is_collection, (X, y, sample_weight))):
            return super()._to_score(X, y, sample_weight)
        model = self._for_partitions(X)

        def collect(cluster: Cluster) -> tuple[Array, Any, Any]:
            with compute_inputs(cluster, X, y, sample_weight) as inputs:
                with allow_large_graphs():
                    shared = cluster.client.compute(optional("dask", "dask").delayed(model, pure=False, traverse=False))
                predicted = cluster.client.map(_apply, inputs["X"].futures, model=shared, method="predict", pure=False)
                inputs["X"] = inputs["X"]._replace(futures=predicted)
                slices = {name: each.slices(0, each.bounds[-1]) for name, each in inputs.items()}
                values = {name: join_slices(each) for name, each in cluster.gather(slices, "the predictions").items()}
            return values["X"], values["y"], values.get("sample_weight", sample_weight)

        return self._run(collect, X, y, sample_weight)

    def _check_model(self) -> Any:
        return self.to_local()._check_model()


def _apply(X: Any, model: Any, method: str) -> Array:
    """For a partition with no rows, one of zeros gives the result's type and shape."""
    return np.asarray(getattr(model, method)(as_matrix(X) if X.shape[0] else to_csr((1, X.shape[1])))[: X.shape[0]])


class DaskClassifier(DaskModel, Classifier):
    class_weight: Any

    def _class_weights(self, summary: DataSummary, counts: Floats) -> Floats:
        each = np.arange(len(summary.classes))
        weights = weigh_classes(self.class_weight, summary.classes, each, counts)
        weigh_rows(summary.totals, weights, each)
        return weights


class DaskKernelModel(DaskModel):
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
        """The local estimator concludes as if the support vectors had been all of its rows."""
        kernel = kernel_for(model, workers, summary)
        each, support, bound = solve_remotely(workers, summary, kernel, formulations, kind, training.settings)
        if "classes_" in training.fitted:
            training = training._replace(labels=locate_labels(support.y, len(support.y), summary.classes))
        training.fitted.update(n_features_in_=summary.moments.features, shape_fit_=summary.moments[:2])
        solutions = training._replace(rows=len(support.rows)).empty_solutions(len(each))
        for index, solution in enumerate(each):
            solutions.put(index, np.searchsorted(support.rows, solution.rows), *solution[1:])
        model._keep_model(training._replace(X=support.X), bound, solutions)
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
        summary = summarise_data(workers, True, classifiers.MOST_CLASSES)
        weights, count = self._class_weights(summary, summary.counts), len(summary.classes)
        as_costs(self.C, summary.totals * weights)
        pairs = zip(*pair_sides(count), strict=True)
        formulations: list[Formulation] = [partial(_pair, summary.classes, weights, self.C, pair) for pair in pairs]
        kind = _pair(summary.classes, weights, self.C, (1, 0), summary.classes[:0], weights[:0])
        fitted = fitted | {"classes_": summary.classes, "class_weight_": weights}
        self._solve(model, workers, summary, formulations, kind, Training(None, summary.moments.rows, settings, fitted))


def _costs(C: float, weights: Floats) -> Floats:
    return as_costs(C, weights) if weights.any() else weights


def _pair(classes: Array, class_weights: Floats, C: float, pair: tuple[int, int], y: Array, weights: Floats) -> Problem:
    labels = np.searchsorted(classes, y)
    costs = _costs(C, weights * class_weights[labels])
    positive, negative = (np.flatnonzero((labels == label) & (costs > 0)) for label in pair)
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
        summary = summarise_data(workers, False)
        formulation = partial(_regression, self.C, float(self.epsilon), float(summary.classes[0]))
        training = Training(None, summary.moments.rows, settings, fitted)
        self._solve(model, workers, summary, [formulation], formulation(summary.classes, summary.totals), training)


def _regression(C: float, epsilon: float, shift: float, y: Array, weights: Floats) -> Problem:
    return regression(as_targets(y, len(y)), _costs(C, weights), epsilon, shift)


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
        summary, (constant, has_free_bias) = summarise_data(workers, True), model._constant()
        weights, features = self._class_weights(summary, summary.signed_totals), summary.moments.features
        positives, solutions = np.arange(len(weights) == 2, len(weights)), []
        problem = partial(_against_rest, summary.classes, weights, self.C, self.loss != "hinge", has_free_bias)
        with (
            Team(thread_count(self.n_jobs)) as team,
            Monitor(len(positives), settings.tol, settings.callback, settings.verbose) as monitor,
        ):
            for index, positive in enumerate(positives.tolist()):
                stopping = StoppingRule(settings, monitor.observer(index))
                w = minimise(workers, partial(problem, positive), constant, features, stopping, team)
                solutions.append(LinearSolution(w[:, None], None, stopping.report(), []))
                monitor.finish(index, stopping.gap, stopping.support)
        fitted = fitted | model._hyperplanes(np.hstack([solution.W for solution in solutions]), np.zeros(features))
        fitted |= class_attributes(fitted["intercept_"], (summary.totals * weights == 0)[positives], solutions)
        keep(model, fitted | {"classes_": summary.classes, "n_features_in_": features}, solutions)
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
    labels = np.searchsorted(classes, y)
    own_costs = _costs(C, weights * class_weights[labels])
    negative_costs = own_costs if len(classes) == 2 else _costs(C, weights)
    return one_against_rest(labels == positive, own_costs, negative_costs, is_squared, has_free_bias)
