"""A model for each fold. Where rows are long, it is fitted on a part of one matrix that is made beforehand."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.runtime import Team
from fastsvm._kernels import kernel_class, make_kernel
from fastsvm._kernels.gamma import Moments, resolve_gamma
from fastsvm._kernels.named import TiledKernel
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, is_sparse
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.workers import interruptibly
from fastsvm._validation.arrays import row_chunks

LEAST_VALUE = 1e-200  # of a local kernel, below which the tile may have flushed it to zero


class RowMoments:
    """Each row's, from which any fold's gamma follows without a pass over its cells."""

    def __init__(self, X: Data) -> None:
        self.features = X.shape[1]
        if is_sparse(X):
            X = X.astype(np.float64, copy=False)
            self.means, lengths = np.asarray(X.sum(axis=1)).ravel() / self.features, np.diff(X.indptr)
            owners = np.repeat(np.arange(len(lengths)), lengths)
            stored = np.bincount(owners, np.square(X.data - self.means[owners]), len(lengths))
            self.squares = stored + (self.features - lengths) * np.square(self.means)
        else:
            self.means = X.mean(axis=1, dtype=np.float64)
            self.squares = self.features * np.concatenate([part.var(1, np.float64) for _, part in row_chunks(X)])

    def of(self, rows: Indices) -> Moments:
        means = self.means[rows]
        squares = self.squares[rows].sum() + self.features * len(rows) * means.var()
        return Moments(len(rows), self.features, float(means.mean()), float(squares))

    def without_each(self) -> Floats:
        """gamma="scale" for all the rows but one. It is NaN where that row has nearly all the variance."""
        whole, rows = self.of(np.arange(len(self.means))), len(self.means)
        left = whole.squares - self.squares - self.features * rows / (rows - 1) * np.square(self.means - whole.mean)
        return np.asarray((rows - 1) / np.where(left > 1e-6 * whole.squares, left, np.nan))


def whole_matrix(kernel: TiledKernel, X: Data, threads: int, may_shift: bool) -> Floats:
    with Team(threads) as team:
        bound = kernel.bind(X, team, centred=may_shift)
        return bound.whole_matrix(np.arange(X.shape[0]), team)


class Folds:
    """`fit` gives a fold's model, and its held-out rows in the form that the model takes. Threads may share it."""

    def __init__(self, estimator: Any, X: Data, fits: int) -> None:
        self.kind, self.parameters, self.X = type(estimator), estimator.get_params(deep=False), X
        self.values: Callable[[Indices, Indices], Floats] | None = None  # the kernel's, of some rows with a fold's
        shape, threads = routes.shape_of(X), thread_count(estimator.n_jobs)
        if not routes.repays_fold_matrix(shape, fits, 2**20 * self.parameters.get("cache_size", 1024)):
            return
        if self.kind in (fastsvm.LinearSVC, fastsvm.LinearSVR):
            if self.parameters.get("penalty") != "l1" and shape.length > 2 * shape.rows:
                self.X = _shorter_rows(X, threads)
        elif estimator.kernel != "precomputed" and not (
            estimator.kernel == "linear" and routes.has_shortcut(shape, shape.rows)
        ):
            self.values = _shared_values(estimator, X, threads)

    def fit(self, y: Array, train: Indices, test: Indices, **changes: Any) -> tuple[Any, Data]:
        train, test = (np.arange(len(y))[rows] for rows in (train, test))  # a splitter may give masks
        if self.values is None:
            is_square = self.parameters.get("kernel") == "precomputed"
            own, held = (self.X[np.ix_(rows, train)] if is_square else self.X[rows] for rows in (train, test))
        else:
            own, held = np.split(self.values(np.concatenate([train, test]), train), [len(train)])
            changes |= {"kernel": "precomputed"}
        return self.kind(**self.parameters | changes).fit(own, y[train]), held


def _shorter_rows(X: Data, threads: int) -> Floats:
    """With the same dot products, which are all that the L2 penalty sees."""
    values, vectors = interruptibly(np.linalg.eigh, whole_matrix(make_kernel("linear"), X, threads, False))
    return np.ascontiguousarray(vectors * np.sqrt(values.clip(min=0)))


def _shared_values(estimator: Any, X: Data, threads: int) -> Callable[[Indices, Indices], Floats] | None:
    """With gamma="scale", each fold has the gamma of its own rows. Its kernel is then a function of the whole's."""
    kind: Any = kernel_class(estimator.kernel)
    kernel = kind.for_rows(estimator.kernel, 1.0, estimator.degree, estimator.coef0, X)
    if "gamma" not in kind.parameters or estimator.gamma != "scale":
        kernel = (
            kernel._replace(gamma=resolve_gamma(estimator.gamma, X, True)) if "gamma" in kind.parameters else kernel
        )
        K = whole_matrix(kernel, X, threads, True)
        return lambda rows, train: K[rows][:, train]
    moments = RowMoments(X)
    usual = resolve_gamma("scale", moments.of(np.arange(X.shape[0])), True)
    if not kind.is_local:
        dots = whole_matrix(make_kernel("linear"), X, threads, False)

        def of_dots(rows: Indices, train: Indices) -> Floats:
            own = kernel._replace(gamma=resolve_gamma("scale", moments.of(train), True))
            return np.asarray(own.of_products(dots[rows][:, train]))

        return of_dots
    if (K := whole_matrix(kernel._replace(gamma=usual), X, threads, False)).min() < LEAST_VALUE:
        return None
    distances = np.log(K, out=K)

    def of_distances(rows: Indices, train: Indices) -> Floats:
        ratio = resolve_gamma("scale", moments.of(train), True) / usual
        if not 1 / 16 < ratio < 16:  # the matrix has too few digits for this fold
            raise FloatingPointError("A fold's variance is far from the whole's.")
        return np.asarray(np.exp(ratio * distances[rows][:, train]))

    return of_distances
