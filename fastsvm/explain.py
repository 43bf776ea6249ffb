"""Exact Shapley values of a model's decision function.

A feature that is absent takes its value from a row of the background, and the values are averaged over those rows.

The RBF, Laplacian and chi-squared kernels are products of a factor for each feature. So one support vector and one
background row make a game whose value is a product: of a_k for each feature that is present, and b_k for each that is
not. Its multilinear extension (Owen 1972, "Multilinear extensions of games") gives feature j the value

    (a_j - b_j) times the integral over t in [0, 1] of the product of t a_k + (1 - t) b_k over k != j.

That is a polynomial of degree below d, which Gauss-Legendre quadrature with d / 2 nodes integrates exactly.
"""

from contextlib import closing, nullcontext
from functools import lru_cache
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastsvm._core.kernel import shapley_sums
from fastsvm._core.runtime import Team
from fastsvm._estimators.base import model_of
from fastsvm._estimators.intake import as_features
from fastsvm._kernels.named import apply_in_numpy
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._model.sphere import Ball
from fastsvm._runtime.arrays import Array, Data, Floats, to_csr, to_dense
from fastsvm._runtime.columns import used_columns
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import overflow_error
from fastsvm._sklearn.pipelines import as_one_model
from fastsvm._solve.progress import Bar
from fastsvm._validation.parameters import check_parameter

__all__ = ["shapley_values"]

_TOGETHER = 32  # support vectors in a block, as shapley.pxi has them
_MOST_FACTORS = 1 << 21  # that are held at once
_MOST_STEPS = 1 << 27  # in a block's call, so that the progress bar moves
_NEWTON_STEPS = 5
_MOST_VALUES = 1 << 31


def shapley_values(model: Any, X: Any, background: Any, *, n_jobs: int | None = None, verbose: bool = False) -> Array:
    """Each feature's exact share in each row's decision value (a regressor's prediction), less the background's mean.

    The kernel must be linear, `"rbf"`, `"laplacian"` or `"chi2"`. For the last three, the time grows as rows x
    background rows x support vectors x features^2. Votes do not add up, so a one-vs-one classifier of more than two
    classes must have `decision_function_shape="ovo"`, and the outputs are then its pairs' values.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, fitted.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to explain.
    background : array-like or sparse matrix of shape (n_background, n_features)
        The rows that stand in for absent features, such as 100 of the training rows.
    n_jobs : int, optional
        Threads. The default is the model's.
    verbose : bool, default=False
        Draw a progress bar on stderr.

    Returns
    -------
    ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
        A row's values add up to its output, less the background's mean output.

    Examples
    --------
    >>> from fastsvm import SVR
    >>> from fastsvm.explain import shapley_values
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1]]
    >>> model = SVR(C=100, epsilon=0).fit(X, [0, 1, 2, 5])
    >>> shapley_values(model, [[1, 1]], [[0, 0]]).round(2).tolist()
    [[2.0, 3.0]]
    """
    model = as_one_model(model)
    fitted = model_of(model, "shapley_values")
    check_parameter("shapley_values", "n_jobs", n_jobs)
    function, kernel = fitted.function, fitted.function.kernel
    if not (kernel.is_linear or kernel.is_local):
        name = "a kernel function" if callable(kernel.name) else f"the {kernel.name!r} kernel"
        raise ValueError(
            f"shapley_values is exact only for the linear, 'rbf', 'laplacian' and 'chi2' kernels, not for {name}. "
            "shap.KernelExplainer(model.decision_function, background) estimates the values of any model."
        )
    X = _rows_to_explain(fitted, X)
    background = _rows_to_explain(fitted, background)
    if X.shape[1] != background.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features and background has {background.shape[1]}. Give them the same.")
    if X.shape[0] * X.shape[1] * len(function.intercepts) > _MOST_VALUES:
        raise ValueError(f"The result would have over {_MOST_VALUES:,} numbers. Explain fewer rows at a time.")
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        if isinstance(function, KernelExpansion) and kernel.is_local:
            with Team(thread_count(model.n_jobs if n_jobs is None else n_jobs)) as team:
                values = _of_products(function, X, background, team, verbose)
        else:
            values = _of_sums(function, X, background)
    if not np.isfinite(values).all():
        raise overflow_error("The Shapley values overflow float64.")
    return values if values.shape[2] > 1 or fitted.has_columns else values[:, :, 0]


def _rows_to_explain(model: Model, X: Any) -> Data:
    model, X = as_features(model, X)
    _require_sums(model, X)
    return model.rows(X).astype(np.float64, copy=False)


def _require_sums(model: Model, X: Any) -> None:
    """The values explain the function's sums, so those must be what the model gives out."""
    rule = model.rule
    if isinstance(rule, OneVsOne) and len(rule.classes) > 2 and rule.shape != "ovo":
        raise ValueError(
            "This model's decision_function counts votes for each class, which have no exact Shapley values. To "
            'explain its pairs of classes, first call model.set_params(decision_function_shape="ovo"). For a column '
            "for each class, fit on a matrix with a column of 0 and 1 for each, or use LinearSVC or NystroemSVC."
        )
    if isinstance(rule, Regression) and rule.ranks is not None:
        unsorted = model._replace(rule=rule._replace(ranks=None))
        if not np.array_equal(model.predict(X), unsorted.predict(X)):
            raise ValueError(
                "The quantiles' curves cross at some of these rows, so their sorted predictions have no exact Shapley "
                "values. Explain a QuantileSVR of one quantile."
            )


def _of_sums(function: Any, X: Data, background: Data) -> Floats:
    """Where each feature has a term of its own, its value is that term less the background's mean of it."""

    if isinstance(function, Ball):
        centre = to_dense(function.centre)
        squares = np.square(to_dense(X) - centre) - _mean_squares(background, centre)
        return np.asarray(function.own_weight * squares[:, :, None])
    normals = to_dense(function.collapsed if isinstance(function, KernelExpansion) else function.normals)
    from_mean = to_dense(X) - np.asarray(background.mean(axis=0)).ravel()
    return np.asarray(from_mean[:, :, None] * np.pad(normals, ((0, 0), (0, X.shape[1] - normals.shape[1]))).T)


def _mean_squares(rows: Data, centre: Floats) -> Floats:
    """Of each feature's distance from the centre's."""
    return np.asarray(sum(np.square(to_dense(rows[[k]]) - centre) for k in range(rows.shape[0])) / rows.shape[0])


def _of_products(function: KernelExpansion, X: Data, background: Data, team: Team, verbose: bool) -> Floats:
    values = np.zeros((*X.shape, len(function.intercepts)))
    if not len(function.support):
        return values
    used = used_columns(X, background)
    vectors, weights = _narrowed(function, used, X.shape[1])
    X, background, width = X[:, used], background[:, used], len(used)
    references = int(np.clip(_MOST_STEPS // (_TOGETHER * width**2), 1, _MOST_FACTORS // (4 * _TOGETHER * width) + 1))
    references = min(references, background.shape[0])
    step = _TOGETHER * max(4, _MOST_FACTORS // (_TOGETHER * references * width))
    parts = list(product(range(0, vectors.shape[0], step), range(0, background.shape[0], references)))
    with closing(Bar(len(parts), "explain")) if verbose else nullcontext() as bar:
        for part, (first, at) in enumerate(parts):
            blocks, others = (
                _in_blocks(to_dense(vectors[first : first + step])),
                to_dense(background[at : at + references]),
            )
            absent, own = _factors(function.kernel, others[:, :, None], blocks[:, None]), weights[first : first + step]
            for row in range(X.shape[0]):
                sums = _play(function.kernel, to_dense(X[row : row + 1])[0], others, blocks, absent, team)
                values[row, used] += own.T.dot(sums[: own.shape[0]]).T / background.shape[0]
                if bar:
                    bar.show(part, (row + 1) / X.shape[0], "", is_named=False)
    return values


def _play(kernel: Any, x: Floats, others: Floats, blocks: Floats, absent: Floats, team: Team) -> Floats:
    """By support vector and feature. A feature that has the same value in both rows is no player."""
    differs = np.ascontiguousarray(others != x)
    nodes = _gauss_legendre(int(differs.sum(axis=1).max() + 1) // 2 or 1)
    sums = shapley_sums(_factors(kernel, x[:, None], blocks), absent, differs.view(np.uint8), nodes, team)
    return sums.transpose(0, 2, 1).reshape(-1, len(x))


def _narrowed(function: KernelExpansion, used: Array, features: int) -> tuple[Data, Data]:
    """The support vectors in those columns, and their weights, with the factors of the others, where all rows are 0."""
    (rows, columns, values), vectors = function.weights, function.vectors
    if len(used) < features or vectors.shape[1] < features:
        vectors = to_csr(vectors)
        vectors = to_csr((vectors.data, vectors.indices, vectors.indptr), shape=(vectors.shape[0], features))
        factors = np.where(np.isin(vectors.indices, used), 1, _factors(function.kernel, 0.0, vectors.data))
        np.multiply.at(common := np.ones(vectors.shape[0]), vectors.tocoo().row, factors)
        vectors, values = vectors[:, used], values * common[rows]
    return vectors, to_csr((values, (rows, columns)), shape=(vectors.shape[0], len(function.intercepts)))


def _in_blocks(vectors: Floats) -> Floats:
    padded = np.pad(vectors, ((0, -len(vectors) % _TOGETHER), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, _TOGETHER, vectors.shape[1]).transpose(0, 2, 1))


def _factors(kernel: Any, x: Any, z: Floats) -> Floats:
    """The kernel's own formula, on one feature at a time."""
    formula = SimpleNamespace(
        apply=apply_in_numpy,
        squared_distance=lambda factor: factor * np.square(x - z),
        summed=lambda term: term(apply_in_numpy, x, z),
    )
    return np.ascontiguousarray(kernel.express(formula))


@lru_cache(64)
def _gauss_legendre(count: int) -> Floats:
    """Nodes and weights on [0, 1], by Newton's method from Tricomi's estimate of the roots.

    The libraries' eigenvalue method cannot be interrupted, and takes seconds for thousands of nodes.
    """
    roots = np.cos(np.pi * (np.arange(count) + 0.75) / (count + 0.5))
    for _ in range(_NEWTON_STEPS):
        values, slopes = _legendre(count, roots)
        roots -= values / slopes
    return np.array([(1 - roots) / 2, 1 / ((1 - roots**2) * slopes**2)])


def _legendre(degree: int, x: Floats) -> tuple[Floats, Floats]:
    """The polynomial's values and slopes, by Bonnet's recursion."""
    lower, values = np.ones_like(x), x
    for k in range(1, degree):
        lower, values = values, ((2 * k + 1) * x * values - k * lower) / (k + 1)
    return values, degree * (lower - x * values) / (1 - x**2)
