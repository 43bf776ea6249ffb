"""Where rows are long, one matrix is made beforehand, and each fold is fitted on a part of it.

A fit certifies its optimum on the numbers that it is given, and those are off by rounding: by at most e in each
kernel value. For dual coefficients b, a gradient is then off by at most e |b|, and the dual objective by e |b|^2 / 2,
in the 1-norm. A fold's model counts only if it is within `tol` with that added.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.runtime import DEPTH, Team
from fastsvm._estimators.linear.svm import LinearSVC, LinearSVR
from fastsvm._estimators.svm.classifiers import NuSVC
from fastsvm._estimators.svm.quantiles import QuantileSVR
from fastsvm._kernels import kernel_class, make_kernel, resolve_kernel
from fastsvm._kernels.named import TiledKernel
from fastsvm._planning import routes
from fastsvm._planning.costs import shape_of
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.workers import interruptibly
from fastsvm._selection.gammas import fold_gammas
from fastsvm._selection.refits import Part, Shared
from fastsvm._solve.linear.design import short_rows
from fastsvm._solve.settings import cache_bytes
from fastsvm._validation.labels import distinct_labels
from fastsvm._validation.weights import weigh_classes

ROUNDOFF = 2.0**-53
LEAST_VALUE = 1e-200  # of a local kernel, below which the tile may have flushed it to zero
LARGEST_VALUE = 1e100  # above it, a fit on the shared numbers might overflow where a plain one does not
HOPELESS_ERROR = 1e-6  # of a typical row's squared distance from the span of those before it


def shared_by_folds(estimator: Any, X: Data, fits: int) -> Shared | None:
    """The matrix that repays its making over so many fits of this estimator, if there is one."""
    shape = shape_of(X)
    if not routes.repays_fold_matrix(shape, fits, cache_bytes(getattr(estimator, "cache_size", "auto"))):
        return None
    threads = thread_count(estimator.n_jobs)
    if isinstance(estimator, LinearSVC | LinearSVR):
        if routes.shortens_fold_rows(shape) and _takes_short_rows(estimator):
            return ShortRows.of(X, threads)
        return None
    if isinstance(estimator, QuantileSVR):  # its tol has another unit
        return None
    if estimator.kernel == "precomputed":
        return None
    if estimator.kernel == "linear" and routes.has_shortcut(shape, shape.rows):
        return None
    return KernelValues.of(estimator, X, threads)


def _takes_short_rows(estimator: Any) -> bool:
    """Does this linear model see only dot products, have one optimum, and leave the duals that `is_proved` needs?

    Where the intercept is not penalised a whole range of them can be optimal, and only a plain fit tells its choice.
    """
    if getattr(estimator, "penalty", "l2") != "l2" or getattr(estimator, "multi_class", "ovr") != "ovr":
        return False
    return bool(estimator.penalize_intercept or not estimator.fit_intercept)


def kernel_of(estimator: Any, X: Data) -> TiledKernel | None:
    """The estimator's kernel on all the rows.

    It is None if gamma is out of range there, or if a fit could end in another optimum by another path.
    """
    try:
        kernel: TiledKernel = resolve_kernel(estimator.kernel, estimator.gamma, estimator.degree, estimator.coef0, X)
    except ValueError:
        return None
    return kernel if kernel.is_definite else None


def whole_matrix(kernel: TiledKernel, X: Data, threads: int, may_shift: bool) -> tuple[Floats, float] | None:
    """The kernel matrix, and the bound e on its errors. None if the values are too large."""
    with Team(threads) as team:
        try:
            bound = kernel.bind(X, team, centred=may_shift)
        except ValueError:
            return None
        K = bound.whole_matrix(np.arange(X.shape[0]), team)
    longer_sums = 1 + bound.shape.length / DEPTH  # the coefficients are for a tile's, which go DEPTH at a time
    error = 2 * ROUNDOFF * longer_sums * float(bound.error_coefficients.max())
    is_in_range = (np.abs([error, K.min(), K.max()]) < LARGEST_VALUE).all()
    return (K, error) if is_in_range else None


def follows_rows(estimator: Any) -> bool:
    """Has each fold a gamma of its own?"""
    return "gamma" in kernel_class(estimator.kernel).parameters and estimator.gamma == "scale"


class KernelValues:
    """The kernel matrix. Where each fold has its own gamma, it is what that fold's kernel is a function of."""

    def __init__(
        self, kernel: TiledKernel, matrix: Floats, error: float, gamma_of: Callable[[Indices], float] | None
    ) -> None:
        self.kernel = kernel
        self.matrix = matrix
        self.error = error
        self.gamma_of = gamma_of

    @classmethod
    def of(cls, estimator: Any, X: Data, threads: int) -> "KernelValues | None":
        kernel = kernel_of(estimator, X)
        if kernel is None:
            return None
        gamma_of = fold_gammas(kernel, X).of if follows_rows(estimator) else None
        if gamma_of and not kernel.is_local:  # each fold's kernel is a function of the dot products
            found = whole_matrix(make_kernel("linear"), X, threads, may_shift=False)
        else:
            found = whole_matrix(kernel, X, threads, may_shift=True)
        if found is None:
            return None
        matrix, error = found
        if gamma_of and kernel.is_local:  # each fold's kernel is a power of this one
            matrix = np.log(matrix.clip(min=LEAST_VALUE))
        return cls(kernel, matrix, error, gamma_of)

    def part(self, train: Indices, test: Indices) -> Part | None:
        values = self.matrix[np.concatenate([train, test])][:, train]
        error = self.error
        if self.gamma_of:
            with np.errstate(all="ignore"):
                values, error = self._with_gamma(self.gamma_of(train), values)
        if not error < ROUNDOFF * LARGEST_VALUE:  # or is NaN
            return None
        return Part(values[: len(train)], values[len(train) :], {"kernel": "precomputed"}, error)

    def _with_gamma(self, gamma: float, values: Floats) -> tuple[Floats, float]:
        """The kernel values that these entries of the matrix give at that gamma, and the bound on their errors."""
        if self.kernel.is_local:
            ratio = np.float64(gamma) / self.kernel.gamma
            return np.exp(ratio * values), float((1 + ratio) * self.error + LEAST_VALUE**ratio)
        kernel = self.kernel._replace(gamma=gamma)
        largest_base = abs(kernel.constant) + gamma * self.matrix.diagonal().max()
        slope = kernel.power * largest_base ** (kernel.power - 1)
        return kernel.of_products(values), float(slope * (gamma * self.error + 4 * ROUNDOFF * largest_base))

    def is_proved(self, model: Any, y: Array, error: float) -> bool:
        mass = np.abs(to_dense(model.dual_coef_)).sum()  # of all the problems, which is at least that of each
        if isinstance(model, NuSVC):  # they were divided by r, but its violation is only if r < 1
            _, labels = distinct_labels(y)
            mass = max(mass, model.nu * model.class_weight_[labels].sum())
        violation = max(report.violation for report in model.report_)
        return bool(violation + 2 * error * mass <= model.tol)


class ShortRows(NamedTuple):
    """Rows with the same dot products as X, which are all that a linear model with the L2 penalty sees."""

    rows: Floats
    error: float

    @classmethod
    def of(cls, X: Data, threads: int) -> "ShortRows | None":
        found = whole_matrix(make_kernel("linear"), X, threads, may_shift=False)
        if found is None:
            return None
        gram, error = found
        with Team(threads) as team:
            rows = short_rows(gram.copy(), team)
        products = interruptibly(lambda rows: rows @ rows.T, rows)
        error += float(np.abs(products - gram).max())
        is_hopeful = error < HOPELESS_ERROR * np.median(np.square(rows.diagonal()))
        return cls(rows, error) if is_hopeful else None

    def part(self, train: Indices, test: Indices) -> Part:
        return Part(self.rows[train], self.rows[test], {}, self.error)

    def is_proved(self, model: Any, y: Array, error: float) -> bool:
        """Does the gap have room for twice the error? The dual objective moves, and so does the optimum."""
        duals = model._cached["duals"]  # as shares of their costs
        if any(each is None for each in duals):
            return False
        masses = [_largest_cost(model, y) * np.abs(each).sum() for each in duals]
        return all(
            error * mass**2 <= (model.tol - report.gap) * report.primal_objective
            for mass, report in zip(masses, model.report_, strict=True)
        )


def _largest_cost(model: Any, y: Array) -> float:
    if getattr(model, "class_weight", None) is None:
        return float(model.C)
    if y.ndim > 1:
        return np.inf
    class_weights = weigh_classes(model.class_weight, *distinct_labels(y))
    return float(model.C * max(1, class_weights.max()))
