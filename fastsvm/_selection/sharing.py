"""Where rows are long, one matrix is made beforehand, and each fold is fitted on a part of it.

A fit certifies its optimum on the numbers that it is given, and those are off by rounding: by at most e in each
kernel value. For dual coefficients b, a gradient is then off by at most e |b|, and the dual objective by e |b|^2 / 2,
in the 1-norm. A fold's model counts only if it is within `tol` with that added.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

import fastsvm
from fastsvm._core.runtime import DEPTH, Team
from fastsvm._kernels import kernel_class, make_kernel, resolve_kernel
from fastsvm._kernels.named import TiledKernel
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.workers import interruptibly
from fastsvm._selection.gammas import fold_gammas
from fastsvm._validation.labels import distinct_labels
from fastsvm._validation.weights import weigh_classes

ROUNDOFF = 2.0**-53
LEAST_VALUE = 1e-200  # of a local kernel, below which the tile may have flushed it to zero
LARGEST_VALUE = 1e100  # above it, a fit on the shared numbers might overflow where a plain one does not
HOPELESS_ERROR = 1e-6  # of a typical eigenvalue


class Part(NamedTuple):
    """One fold's share."""

    train: Floats
    test: Floats
    changes: dict[str, Any]  # to the estimator's parameters
    error: float  # e


class Shared(Protocol):
    def part(self, train: Indices, test: Indices) -> Part | None: ...

    def is_proved(self, model: Any, y: Array, error: float) -> bool: ...


def shared_by_folds(estimator: Any, X: Data, fits: int) -> Shared | None:
    shape = routes.shape_of(X)
    if not routes.repays_fold_matrix(shape, fits, 2**20 * getattr(estimator, "cache_size", 1024)):
        return None
    threads = thread_count(estimator.n_jobs)
    if isinstance(estimator, fastsvm.LinearSVC | fastsvm.LinearSVR):
        return ShortRows.of(X, threads) if _takes_short_rows(estimator) and shape.length > 2 * shape.rows else None
    if estimator.kernel == "precomputed" or isinstance(estimator, fastsvm.QuantileSVR):  # its tol has another unit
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
    """None if gamma is out of range on all the rows, or if a fit could end in another optimum by another path."""
    try:
        kernel: TiledKernel = resolve_kernel(estimator.kernel, estimator.gamma, estimator.degree, estimator.coef0, X)
    except ValueError:
        return None
    return kernel if kernel.is_definite else None


def whole_matrix(kernel: TiledKernel, X: Data, threads: int, may_shift: bool) -> tuple[Floats, float] | None:
    """With the bound e on its errors. None if the values are too large."""
    with Team(threads) as team:
        try:
            bound = kernel.bind(X, team, centred=may_shift)
        except ValueError:
            return None
        K = bound.whole_matrix(np.arange(X.shape[0]), team)
    longer_sums = 1 + bound.shape.length / DEPTH  # the coefficients are for a tile's, which go DEPTH at a time
    error = 2 * ROUNDOFF * longer_sums * float(bound.error_coefficients.max())
    return (K, error) if (np.abs([error, K.min(), K.max()]) < LARGEST_VALUE).all() else None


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
        if (kernel := kernel_of(estimator, X)) is None:
            return None
        gamma_of = fold_gammas(kernel, X).of if follows_rows(estimator) else None
        keeps_products = gamma_of is not None and not kernel.is_local
        found = whole_matrix(make_kernel("linear") if keeps_products else kernel, X, threads, not keeps_products)
        if found is None:
            return None
        matrix, error = found
        if gamma_of and kernel.is_local:
            matrix = np.log(matrix.clip(min=LEAST_VALUE))
        return cls(kernel, matrix, error, gamma_of)

    def part(self, train: Indices, test: Indices) -> Part | None:
        values, error = self.matrix[np.concatenate([train, test])][:, train], self.error
        if self.gamma_of:
            with np.errstate(all="ignore"):
                values, error = self._with_gamma(self.gamma_of(train), values)
        if not error < ROUNDOFF * LARGEST_VALUE:  # or is NaN
            return None
        return Part(values[: len(train)], values[len(train) :], {"kernel": "precomputed"}, error)

    def _with_gamma(self, gamma: float, values: Floats) -> tuple[Floats, float]:
        if self.kernel.is_local:
            ratio = np.float64(gamma) / self.kernel.gamma
            return np.exp(ratio * values), float((1 + ratio) * self.error + LEAST_VALUE**ratio)
        kernel = self.kernel._replace(gamma=gamma)
        largest_base = abs(kernel.constant) + gamma * self.matrix.diagonal().max()
        slope = kernel.power * largest_base ** (kernel.power - 1)
        return kernel.of_products(values), float(slope * (gamma * self.error + 4 * ROUNDOFF * largest_base))

    def is_proved(self, model: Any, y: Array, error: float) -> bool:
        mass = np.abs(to_dense(model.dual_coef_)).sum()  # of all the problems, which is at least that of each
        if isinstance(model, fastsvm.NuSVC):  # they were divided by r, but its violation is only if r < 1
            mass = max(mass, model.nu * model.class_weight_[distinct_labels(y)[1]].sum())
        return bool(max(report.violation for report in model.report_) + 2 * error * mass <= model.tol)


class ShortRows(NamedTuple):
    """Rows with the same dot products as X, which are all that a linear model with the L2 penalty sees."""

    rows: Floats
    error: float

    @classmethod
    def of(cls, X: Data, threads: int) -> "ShortRows | None":
        if (found := whole_matrix(make_kernel("linear"), X, threads, False)) is None:
            return None
        gram, error = found
        values, vectors = interruptibly(np.linalg.eigh, gram)
        rows = np.ascontiguousarray(vectors * np.sqrt(values.clip(min=0)))
        error += float(np.abs(interruptibly(lambda rows: rows @ rows.T, rows) - gram).max())
        return cls(rows, error) if error < HOPELESS_ERROR * np.median(values) else None

    def part(self, train: Indices, test: Indices) -> Part:
        return Part(self.rows[train], self.rows[test], {}, self.error)

    def is_proved(self, model: Any, y: Array, error: float) -> bool:
        """The dual objective moves, and so does the optimum that it is compared with."""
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
    return float(model.C * max(1, weigh_classes(model.class_weight, *distinct_labels(y)).max()))
