"""Novelty detection."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from fastsvm._estimators.svm.base import KernelModel, Training, is_float32
from fastsvm._kernels.given import KernelFunction
from fastsvm._model.predictors import is_near_zero
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.files import PathLike
from fastsvm._solve.dual import formulations
from fastsvm._solve.dual.solution import Job
from fastsvm._solve.progress import Callback
from fastsvm._validation.weights import as_costs, as_weights


class OneClassSVM(KernelModel):
    """Finds a region that holds most of the data, with scikit-learn's parameters, attributes and optimum.

    At most a share nu of the weight lies outside it, and at least that share is on support vectors.
    docs/api.md describes the parameters.
    """

    _estimator_type = "outlier_detector"
    nu: float
    n_iter_: int

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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

    @property
    def offset_(self) -> Floats:
        """`score_samples` less `decision_function`."""
        return -self.intercept_

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of X. y is there for pipelines, and is not used."""
        return self._train(X, y, sample_weight)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """`fit`, then `predict` on the same rows."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Array:
        """1 inside the region, and -1 outside it."""
        return self._evaluate(self._as_query(X), is_near_zero, lambda values: np.where(values[:, 0] > 0, 1, -1))

    def decision_function(self, X: Any) -> Floats:
        """Positive inside the region."""
        X = self._as_query(X)
        return self._evaluate(X, is_near_zero if is_float32(X) else None, np.ravel)

    def score_samples(self, X: Any) -> Floats:
        """The kernel expansion without its intercept: higher for more typical rows."""
        return self.decision_function(X) + self.offset_

    def _pose(self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None) -> Training:
        weights = as_costs(1, as_weights(sample_weight, training.rows, repeats))
        return training._replace(jobs=[Job(formulations.one_class(weights, float(self.nu)))])
