"""What the Dask estimators share: `fit`, lazy prediction, scoring, and the way to a local model."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._estimators.base import Estimator
from fastsvm._estimators.protocol import defaults_of
from fastsvm._estimators.roles import Classifier
from fastsvm._runtime.arrays import Array, Floats, to_csr
from fastsvm._runtime.optional import optional
from fastsvm._solve.settings import Settings
from fastsvm._validation.arrays import as_matrix
from fastsvm._validation.names import describe_names, feature_names, require_same_names
from fastsvm._validation.weights import as_costs, weigh_classes, weigh_rows
from fastsvm.dask._cluster import Cluster, Result, allow_large_graphs
from fastsvm.dask._connect import connect
from fastsvm.dask._data import compute_inputs, join_slices, require_matrix
from fastsvm.dask._distribute import distribute
from fastsvm.dask._graph import is_collection, is_frame
from fastsvm.dask._summary import DataSummary
from fastsvm.dask._workers import Workers


class DaskModel(Estimator):
    """An estimator that trains on a cluster. It has its local namesake's attributes, and predicts through one."""

    _local: ClassVar[Any]  # the local estimator of the same name
    n_jobs: int | None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Give our classes the public module's name, since pickles store it and the private ones may change."""
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("fastsvm.dask._"):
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
        model = self._unfitted_local()
        settings = self._begin()

        def train(cluster: Cluster) -> Workers:
            with distribute(cluster, X, y, sample_weight, self.n_jobs) as workers:
                cluster.warn()
                self._train(model, workers, settings, describe_names(X))
            return workers

        workers = self._run(train, X, y, sample_weight)
        self._adopt(model._fitted_attributes())
        self._cached["traffic"] = workers.traffic
        return self

    def to_local(self) -> Any:
        """The same model as the local estimator of this name, which needs no Dask.

        Returns
        -------
        estimator
            Fitted, and with all its methods. It shares its arrays with this one.
        """
        self._require_fitted()
        model = self._unfitted_local()
        # `_adopt` would mark a model that was set by hand as the result of a fit, which has more attributes.
        vars(model).update(self._fitted_attributes(), _cached={})
        return model

    def _underlying(self) -> Any:
        return self.to_local()

    def _unfitted_local(self) -> Any:
        names = [name for name in defaults_of(self._local) if name in vars(self)]
        return self._local(**{name: getattr(self, name) for name in names})

    def _run(self, job: Callable[[Cluster], Result], *inputs: Any) -> Result:
        """Run `job` on the cluster that suits these inputs."""
        collections = [each for each in inputs if is_collection(each)]
        with connect(self.n_jobs, collections) as cluster:
            return cluster.run(job)

    def _train(self, model: Any, workers: Workers, settings: Settings, fitted: dict[str, Any]) -> None:
        """Fit the local `model` to the workers' rows. `fitted` has the attributes that are known already."""
        raise NotImplementedError

    def _call_model(self, method: str, X: Any) -> Any:
        """Call a method of the local model. For a Dask array or frame the result is a lazy Dask array."""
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
        fitted_names = vars(model).pop("feature_names_in_", None)
        require_same_names(type(self).__name__, fitted_names, feature_names(X))
        model.n_jobs = self.n_jobs or 1
        model.callback = None
        return model

    def _to_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Any, Any]:
        if not any(map(is_collection, (X, y, sample_weight))):
            return super()._to_score(X, y, sample_weight)
        job = partial(_predictions_and_targets, self._for_partitions(X), X, y, sample_weight)
        return self._run(job, X, y, sample_weight)

    def _check_model(self) -> Any:
        return self.to_local()._check_model()


def _predictions_and_targets(
    model: Any, X: Any, y: Any, sample_weight: Any, cluster: Cluster
) -> tuple[Array, Any, Any]:
    """The predictions for X, with y and the weights, all in memory and paired row by row."""
    with compute_inputs(cluster, X, y, sample_weight) as inputs:
        delayed_model = optional("dask", "dask").delayed(model, pure=False, traverse=False)
        with allow_large_graphs():
            shared = cluster.client.compute(delayed_model)
        predicted = cluster.client.map(_apply, inputs["X"].futures, model=shared, method="predict", pure=False)
        inputs["X"] = inputs["X"]._replace(futures=predicted)
        slices = {name: each.slices(0, each.rows) for name, each in inputs.items()}
        gathered = cluster.gather(slices, "the predictions")
        values = {name: join_slices(each) for name, each in gathered.items()}
    return values["X"], values["y"], values.get("sample_weight", sample_weight)


def _apply(X: Any, model: Any, method: str) -> Array:
    """Call a method of the model on one partition, which may have no rows."""
    predict = getattr(model, method)
    if X.shape[0]:
        return np.asarray(predict(as_matrix(X)))
    zero_row = to_csr((1, X.shape[1]))  # it gives the result's type and shape
    return np.asarray(predict(zero_row)[:0])


class DaskClassifier(DaskModel, Classifier):
    """A Dask estimator that has classes, and weights for them."""

    class_weight: Any

    def _class_weights(self, summary: DataSummary, counts: Floats) -> Floats:
        """The weight of each class. `counts` are the sizes that "balanced" evens out."""
        labels = np.arange(len(summary.classes))
        weights = weigh_classes(self.class_weight, summary.classes, labels, counts)
        weigh_rows(summary.totals, weights, labels)  # for its checks
        return weights


def worker_costs(C: float, weights: Floats) -> Floats:
    """The costs of one worker's rows. Unlike the whole data's, their weights may all be zero."""
    if not weights.any():
        return weights
    return as_costs(C, weights)
