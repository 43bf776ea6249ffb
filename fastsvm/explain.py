"""Exact Shapley values of a model's decision function.

A feature that is absent takes its value from a row of the background, and the values are averaged over those rows.
"""

from contextlib import closing
from typing import Any

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.base import model_of
from fastsvm._estimators.intake import as_features
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._model.sphere import Ball
from fastsvm._predict import shapley
from fastsvm._predict.predictor import Predictor
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import overflow_error
from fastsvm._sklearn.pipelines import as_one_model
from fastsvm._solve.progress import Bar
from fastsvm._validation.parameters import check_parameter

__all__ = ["shapley_values"]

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
    function = fitted.function
    _require_exact_kernel(function.kernel)
    X = _rows_to_explain(fitted, X)
    background = _rows_to_explain(fitted, background)
    if X.shape[1] != background.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features and background has {background.shape[1]}. Give them the same.")
    if X.shape[0] * X.shape[1] * len(function.intercepts) > _MOST_VALUES:
        raise ValueError(f"The result would have over {_MOST_VALUES:,} numbers. Explain fewer rows at a time.")
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        if isinstance(function, KernelExpansion) and function.kernel.is_local:
            threads = thread_count(model.n_jobs if n_jobs is None else n_jobs)
            values = _of_products(function, X, background, threads, verbose)
        elif isinstance(function, Ball):
            values = shapley.of_ball(function, X, background)
        else:
            normals = model._underlying()._planner(function).normals
            values = shapley.of_normals(normals, X, background)
    if not np.isfinite(values).all():
        raise overflow_error("The Shapley values overflow float64.")
    has_one_output = values.shape[2] <= 1 and not fitted.has_columns
    return values[:, :, 0] if has_one_output else values


def _require_exact_kernel(kernel: Any) -> None:
    if not (kernel.is_linear or kernel.is_local):
        name = "a kernel function" if callable(kernel.name) else f"the {kernel.name!r} kernel"
        raise ValueError(
            f"shapley_values is exact only for the linear, 'rbf', 'laplacian' and 'chi2' kernels, not for {name}. "
            "shap.KernelExplainer(model.decision_function, background) estimates the values of any model."
        )


def _rows_to_explain(model: Model, X: Any) -> Data:
    model, X = as_features(model, X)
    _require_sums(model, X)
    return prepare_rows(model, X).astype(np.float64, copy=False)


def _require_sums(model: Model, X: Any) -> None:
    """Raise unless the model gives out its function's sums as they are, since those are what the values explain."""
    rule = model.rule
    if isinstance(rule, OneVsOne) and len(rule.classes) > 2 and rule.shape != "ovo":
        raise ValueError(
            "This model's decision_function counts votes for each class, which have no exact Shapley values. To "
            'explain its pairs of classes, first call model.set_params(decision_function_shape="ovo"). For a column '
            "for each class, fit on a matrix with a column of 0 and 1 for each, or use LinearSVC or NystroemSVC."
        )
    if isinstance(rule, Regression) and rule.ranks is not None:
        unsorted = model._replace(rule=rule._replace(ranks=None))
        if not np.array_equal(Predictor(model).predict(X), Predictor(unsorted).predict(X)):
            raise ValueError(
                "The quantiles' curves cross at some of these rows, so their sorted predictions have no exact Shapley "
                "values. Explain a QuantileSVR of one quantile."
            )


def _of_products(function: KernelExpansion, X: Data, background: Data, threads: int, verbose: bool) -> Floats:
    """The Shapley values of a kernel that is a product over the features."""
    if not len(function.support):
        return np.zeros((*X.shape, len(function.intercepts)))
    games = shapley.ProductGames(function, X, background)
    with Team(threads) as team:
        if not verbose:
            return games.values(team, lambda part, share: None)
        with closing(Bar(len(games.parts), "explain")) as bar:
            return games.values(team, lambda part, share: bar.show(part, share, "", is_named=False))
