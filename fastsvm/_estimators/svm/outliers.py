"""Novelty detection."""

from __future__ import annotations

from typing import Any, Self

from fastsvm._estimators.roles import Detector
from fastsvm._estimators.svm.base import KernelSVM
from fastsvm._kernels.given import KernelFunction
from fastsvm._runtime.arrays import Floats
from fastsvm._runtime.files import PathLike
from fastsvm._solve.dual import formulations
from fastsvm._solve.progress import Callback
from fastsvm._validation.weights import as_costs


class OneClassSVM(Detector, KernelSVM):
    """Finds a region that holds most of the data, with scikit-learn's parameters, attributes and optimum.

    At most a share nu of the weight lies outside it, and at least that share is on support vectors.
    docs/api.md describes the parameters.
    """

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
        return super().fit(X, y, sample_weight)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `predict` on the same rows."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def _formulate(self, y: Any, weights: Floats) -> formulations.Problem:
        return formulations.one_class(as_costs(1, weights), float(self.nu))
