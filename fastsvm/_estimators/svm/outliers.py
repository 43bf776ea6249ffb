"""Novelty detection."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from fastsvm._estimators.roles import Detector
from fastsvm._estimators.svm.base import KernelSVM
from fastsvm._kernels.given import KernelFunction
from fastsvm._runtime.arrays import Floats
from fastsvm._runtime.files import PathLike
from fastsvm._solve import dual
from fastsvm._solve.settings import Callback
from fastsvm._validation.weights import as_costs

if TYPE_CHECKING:
    from fastsvm._solve.dual.formulations import Problem


class OneClassSVM(Detector, KernelSVM):
    """Finds a region that holds most of the data, with scikit-learn's parameters, attributes and optimum.

    Up to a scale, it minimises |w|^2 / 2 - offset + the weighted mean of max(0, offset - w.phi(x_i)) / nu,
    where phi is the kernel's feature map. Rows with w.phi(x) above the offset are inliers.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import OneClassSVM
    >>> X = np.random.RandomState(0).normal(size=(200, 2))
    >>> OneClassSVM(nu=0.1, gamma=0.1).fit(X).predict([[0, 0], [6, 6]]).tolist()
    [1, -1]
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
        """Train on the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or for a precomputed kernel their dense square matrix of kernel values.
        y : None
            Not used, since there are no labels. Pipelines pass it.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's cost. A negative one counts as 0, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        return super().fit(X, y, sample_weight)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `predict` on the same rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or for a precomputed kernel their dense square matrix of kernel values.
        y : None
            Not used, since there are no labels. Pipelines pass it.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's cost. A negative one counts as 0, with a warning.

        Returns
        -------
        ndarray of shape (n_samples,)
            1 for an inlier, and -1 for an outlier.
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def _formulate(self, y: Any, weights: Floats) -> Problem:
        return dual.formulations.one_class(as_costs(1, weights), float(self.nu))
