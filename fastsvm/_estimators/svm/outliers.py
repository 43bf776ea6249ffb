"""Novelty detection."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastsvm import _model, _predict
from fastsvm._core.runtime import Team
from fastsvm._estimators.roles import Detector
from fastsvm._estimators.svm.base import KernelSVM, Training
from fastsvm._files import PathLike
from fastsvm._kernels.base import BoundKernel, Kernel
from fastsvm._kernels.given import BoundFunction, KernelFunction, Precomputed
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime.arrays import Floats, Indices, all_finite, median, scatter
from fastsvm._runtime.errors import overflow_error
from fastsvm._solve import dual
from fastsvm._solve.settings import Callback
from fastsvm._validation.fields import Fields
from fastsvm._validation.weights import as_costs

if TYPE_CHECKING:
    from fastsvm._core.dual import Solutions
    from fastsvm._model.expansion import KernelExpansion
    from fastsvm._solve.dual.formulations import Problem
    from fastsvm._solve.dual.solution import Plan

SPREAD_SAMPLE = 64  # rows
ROUNDING = 1e-14  # of a kernel value
LEAST_SQUARE = 1e-290  # below it, a kernel value may have lost its digits to underflow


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

    _may_shift = False  # the plane is placed against the origin


class SVDD(KernelDetector):
    """Support vector data description: the smallest sphere in feature space that holds most of the data.

    It minimises R^2 + the weighted mean of max(0, |phi(x_i) - a|^2 - R^2) / nu, over the centre a and the radius R.
    `decision_function` is R^2 - |phi(x) - a|^2, times half the sum of `dual_coef_`. On that scale it equals
    OneClassSVM's wherever K(x, x) is constant, as for the RBF kernel. A precomputed kernel must be of that kind.

    Examples
    --------
    >>> from fastsvm import SVDD
    >>> model = SVDD(kernel="linear", nu=0.01).fit([[-3, 0], [3, 0], [0, 1], [0, -1]])
    >>> round(model.radius_, 3), model.predict([[0, 2.9], [0, 3.1]]).tolist()
    (3.0, [1, -1])
    """

    radius_: float

    def _complete(self, training: Training, plan: Plan, bound: BoundKernel) -> tuple[Training, Plan]:
        problem = plan.problems[0]
        diagonal = _own_terms(bound, training.X)
        settings = training.settings._replace(unit=_scale_of(problem, bound, diagonal))
        sphere = dual.formulations.sphere(problem, diagonal)
        return training._replace(settings=settings), plan._replace(problems=[sphere])

    def _assemble(self, training: Training, bound: BoundKernel, solutions: Solutions) -> KernelExpansion:
        """The expansion, and with it `radius_`. For T, the sum of the coefficients, R follows from
        f(x) = T (R^2 - K(x, x) + 2 a.phi(x) - |a|^2) / 2."""
        rows, (weights,), _ = solutions.support()
        if isinstance(bound, BoundFunction) and not bound.is_pairwise_on(rows):
            raise ValueError("SVDD needs a kernel function whose value for two rows does not depend on the others.")
        shares = weights / weights.sum()
        with Team(training.settings.threads) as team:
            centre_square = (bound.source(team).within_array(rows, shares) * shares).sum()
        own = _constant_own_term(bound.kernel, training.X)
        radius = math.sqrt(max(own + 2 * solutions.outcomes["intercept"][0] / weights.sum() + centre_square, 0))
        expansion = super()._assemble(training, bound, solutions)
        if isinstance(bound, BoundTiles) and bound.kernel.is_linear:
            expansion = _model.sphere.Ball.from_centred(expansion, radius, bound)
            radius = expansion.radius
        training.fitted["radius_"] = radius
        return expansion

    def _read_function(self, fields: Fields) -> KernelExpansion:
        function = super()._read_function(fields)
        radius = fields["radius_"]
        fields.require(isinstance(radius, float) and not function.is_whole_batch, "radius_ is malformed")
        if function.kernel.is_linear:
            return _model.sphere.Ball.of(function, radius)
        return _model.sphere.Sphere(*function) if _has_own_term(function.kernel) else function


def _has_own_term(kernel: Kernel) -> bool:
    """Does f need K(x, x) as a term of its own? Where that is constant, the intercept takes it in."""
    return not (kernel.is_local or isinstance(kernel, Precomputed))


def _constant_own_term(kernel: Kernel, X: Any) -> Any:
    """The K(x, x) that the intercept has taken in, or 0 if it has taken none."""
    if _has_own_term(kernel):
        return 0
    return 1 if kernel.is_local else X[0, 0]


def _own_terms(bound: Any, X: Any) -> Floats:
    """K(x, x) for each row, as the solver's kernel has it, or zeros where it is constant."""
    kernel = bound.kernel
    if isinstance(kernel, Precomputed) and not np.allclose(X.diagonal(), X[0, 0], rtol=1e-6, atol=0):
        raise ValueError(
            "SVDD needs K(x, x) for each new row, which a precomputed kernel gives only if its diagonal is "
            "constant. Normalise the matrix, or pass the kernel as a function."
        )
    if not _has_own_term(kernel):
        return np.zeros(bound.rows)
    diagonal: Floats = (
        _predict.sphere.squared_distances(bound.X, bound.centre) if kernel.is_linear else kernel.diagonal(X)
    )
    if not all_finite(diagonal):
        raise overflow_error("The kernel's values are not finite: they overflow float64.")
    if np.abs(diagonal).max() < LEAST_SQUARE and isinstance(bound, BoundTiles) and bound.matrix.total_nonzeros:
        raise overflow_error("The kernel's values are so small that they underflow float64.")
    return diagonal


def _scale_of(problem: Problem, bound: BoundKernel, diagonal: Floats) -> float:
    """What `tol` is measured against. A gradient is a sum of weights times squared distances in feature space."""
    variables = problem.variables()
    weight = min(float(variables["upper"].mean()), problem.total)
    spread = _typical_squared_distance(bound, variables["row"]) or float(np.abs(diagonal).max()) or 1.0
    if not _has_own_term(bound.kernel) and 0.1 < spread <= 2:
        spread = 1.0  # the usual case keeps OneClassSVM's tolerance, and so its very values
    return weight * spread


def _typical_squared_distance(bound: BoundKernel, rows: Indices) -> float:
    """The median squared distance in feature space, which outliers do not move, over a sample's pairs that differ.
    It is 0 if none do."""
    sample = rows[np.unique((scatter(SPREAD_SAMPLE) * len(rows)).astype(np.intp))]
    K = bound.source(Team(1)).block_array(sample, sample, True)
    sizes = K.diagonal()[:, None] + K.diagonal()
    squares = np.abs(sizes - 2 * K)
    differs = squares > ROUNDING * np.abs(sizes)
    return median(squares[differs]) if differs.any() else 0.0
