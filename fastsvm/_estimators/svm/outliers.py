"""Novelty detection."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastsvm import _model
from fastsvm._core.runtime import Team
from fastsvm._estimators.roles import Detector
from fastsvm._estimators.svm.base import KernelSVM, Training
from fastsvm._kernels import resolve_kernel
from fastsvm._kernels.base import BoundKernel, Kernel
from fastsvm._kernels.given import BoundFunction, KernelFunction, Precomputed
from fastsvm._runtime.arrays import Floats, all_finite
from fastsvm._runtime.errors import overflow_error
from fastsvm._runtime.files import PathLike
from fastsvm._solve import dual
from fastsvm._solve.settings import Callback
from fastsvm._validation.arrays import require_square
from fastsvm._validation.fields import Fields
from fastsvm._validation.weights import as_costs, as_weights

if TYPE_CHECKING:
    from fastsvm._core.dual import Solutions
    from fastsvm._model.expansion import KernelExpansion
    from fastsvm._solve.dual.formulations import Problem
    from fastsvm._solve.dual.solution import Plan


class KernelDetector(Detector, KernelSVM):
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


class OneClassSVM(KernelDetector):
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

    def _formulate(self, y: Any, weights: Floats) -> Problem:
        return dual.formulations.one_class(as_costs(1, weights), float(self.nu))


class SVDD(KernelDetector):
    """Support vector data description: the smallest sphere in feature space that holds most of the data.

    It minimises R^2 + the weighted mean of max(0, |phi(x_i) - a|^2 - R^2) / nu, over the centre a and the radius R.
    `decision_function` is R^2 - |phi(x) - a|^2, times half the sum of `dual_coef_`. On that scale it equals
    OneClassSVM's wherever K(x, x) is constant, as for the RBF kernel. A precomputed kernel must be of that kind.
    Where all K(x, x) are below 1, `tol` is multiplied by the largest.

    Examples
    --------
    >>> from fastsvm import SVDD
    >>> model = SVDD(kernel="linear", nu=0.01).fit([[-3, 0], [3, 0], [0, 1], [0, -1]])
    >>> round(model.radius_, 3), model.predict([[0, 2.9], [0, 3.1]]).tolist()
    (3.0, [1, -1])
    """

    radius_: float

    def _pose(
        self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None
    ) -> tuple[Training, Plan]:
        kernel = resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, training.X)
        weights = as_costs(1, as_weights(sample_weight, training.rows, repeats))
        diagonal = kernel.diagonal(training.X) if _has_own_term(kernel) else np.zeros(training.rows)
        if not all_finite(diagonal):
            raise overflow_error("The kernel's values are not finite: they overflow float64.")
        if isinstance(kernel, Precomputed) and not np.allclose(
            own := require_square(training.X).diagonal(), own[0], 1e-6, 0
        ):
            raise ValueError(
                "SVDD needs K(x, x) for each new row, which a precomputed kernel gives only if its diagonal is "
                "constant. Normalise the matrix, or pass the kernel as a function."
            )
        # Gradients are of the kernel's size, so on small rows the start would be within tol.
        tol = training.settings.tol * min(1.0, float(np.abs(diagonal).max()) or 1.0)
        training = training._replace(settings=training.settings._replace(tol=tol))
        return training, dual.solution.Plan.of([dual.formulations.sphere(weights, float(self.nu), diagonal)])

    def _keep_model(self, training: Training, bound: BoundKernel, solutions: Solutions) -> None:
        """f(x) = T (R^2 - K(x, x) + 2 a.phi(x) - |a|^2) / 2 gives R, where T is the sum of the coefficients."""
        dual.assembly.usable_reports(solutions, training.settings.max_iter)
        rows, (weights,), _ = solutions.support()
        if isinstance(bound, BoundFunction) and not bound.is_pairwise_on(rows):
            raise ValueError("SVDD needs a kernel function whose value for two rows does not depend on the others.")
        with Team(training.settings.threads) as team:
            centre = (bound.source(team).within_array(rows, weights) * weights).sum() / weights.sum() ** 2
        own = 0 if _has_own_term(bound.kernel) else 1 if bound.kernel.is_local else training.X[0, 0]
        square = own + 2 * solutions.outcomes["intercept"][0] / weights.sum() + centre
        training.fitted["radius_"] = math.sqrt(max(square, 0))
        super()._keep_model(training, bound, solutions)

    def _read_function(self, fields: Fields) -> KernelExpansion:
        function = super()._read_function(fields)
        fields.require(isinstance(fields["radius_"], float) and not function.is_whole_batch, "radius_ is malformed")
        return _model.sphere.Sphere(*function) if _has_own_term(function.kernel) else function


def _has_own_term(kernel: Kernel) -> bool:
    """Where K(x, x) is constant, the intercept takes it in."""
    return not (kernel.is_local or isinstance(kernel, Precomputed))
