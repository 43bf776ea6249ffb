"""Exact Shapley values of a model's decision function.

A column that is absent takes its value from a row of the background, and the values are averaged over those rows.
"""

from typing import Any

import numpy as np

from fastsvm._estimators.base import model_of
from fastsvm._estimators.intake import as_features
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._model.table import Schema
from fastsvm._predict import shapley
from fastsvm._predict.predictor import Predictor
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.arrays import Array, Data, Indices, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._sklearn.pipelines import as_one_model, is_wrapper
from fastsvm._solve.progress import showing_share
from fastsvm._tables.in_memory import is_raw, places_of_columns
from fastsvm._validation.parameters import check_parameter

__all__ = ["shapley_values"]

_MOST_VALUES = 1 << 31


def shapley_values(model: Any, X: Any, background: Any, *, n_jobs: int | None = None, verbose: bool = False) -> Array:
    """Each column's exact share in each row's decision value (a regressor's prediction), less the background's mean.

    A model that knows its table gives one value for each of the table's own columns, however many features a text
    column became. They are in the order of X's columns, and one that the model does not read gets 0.

    The kernel must be linear, `"rbf"`, `"laplacian"` or `"chi2"`. For the last three, the time grows as rows x
    background rows x support vectors x columns^2. Votes do not add up, so a one-vs-one classifier of more than two
    classes must have `decision_function_shape="ovo"`, and the outputs are then its pairs' values.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, fitted.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to explain, as `predict` takes them.
    background : array-like or sparse matrix of shape (n_background, n_features)
        The rows that stand in for absent columns, such as 100 of the training rows. It may also be the weighted
        rows that `shap.kmeans` returns.
    n_jobs : int, optional
        Threads. The default is the model's.
    verbose : bool, default=False
        Draw a progress bar on stderr.

    Returns
    -------
    ndarray of shape (n_samples, n_columns) or (n_samples, n_columns, n_outputs)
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
    if type(background).__module__.startswith("shap.maskers") and hasattr(background, "data"):
        raise TypeError("background is one of shap's maskers. Pass the rows that it was made from.")
    is_pipeline = is_wrapper(model)
    model = as_one_model(model)
    fitted = model_of(model, "shapley_values")
    if is_pipeline:
        _require_raw(fitted.preprocessing, X, background.data if _is_summary(background) else background)
    check_parameter("shapley_values", "n_jobs", n_jobs)
    shapley.require_exact_kernel(fitted.function.kernel, "shapley_values")
    rows = _rows_to_explain(fitted, X)
    references = _background_of(fitted, background)
    if rows.shape[1] != references.rows.shape[1]:
        widths = f"X has {rows.shape[1]} features and background has {references.rows.shape[1]}"
        raise ValueError(f"{widths}. Give them the same.")
    if rows.shape[0] * rows.shape[1] * len(fitted.function.intercepts) > _MOST_VALUES:
        raise ValueError(f"The result would have over {_MOST_VALUES:,} numbers. Explain fewer rows at a time.")
    table = fitted.preprocessing.table
    planner = model._underlying()._planner(fitted.function)
    threads = thread_count(model.n_jobs if n_jobs is None else n_jobs)
    starts, places, width = _players_of(X, table) if table else (np.arange(rows.shape[1]), None, 0)
    with showing_share("explain", bool(verbose)) as show_progress:
        values = shapley.values_of(planner, rows, references, starts, threads, show_progress)
    if places is not None:
        by_player = values
        values = np.zeros((len(by_player), width, by_player.shape[2]))
        values[:, places] = by_player
    has_one_output = values.shape[2] <= 1 and not fitted.has_columns
    return values[:, :, 0] if has_one_output else values


def _players_of(X: Any, table: Schema) -> tuple[Indices, Indices, int]:
    """Each player's first feature and its place among X's columns, and their count. A column of lists is one player."""
    places, width = places_of_columns(X, table)
    is_first = np.diff(places, prepend=-1) != 0
    return np.array(table.starts)[is_first], np.array(places)[is_first], width


def _require_raw(steps: Preprocessing, *inputs: Any) -> None:
    """A pipeline's own features are scaled, and the model that it folds into would scale them again."""
    table = steps.table
    if not (table and steps.scaling and table.features != table.width):
        return
    if any(not is_raw(rows, table) for rows in inputs):
        raise ValueError(
            "A pipeline takes the table's own columns, and these rows are encoded. Pass raw rows, such as "
            "frame.sample(100) for the background."
        )


def _is_summary(background: Any) -> bool:
    """Is it shap's, with `data`, `group_names` and `weights`? A frame may have columns of those names."""
    has_parts = all(hasattr(background, name) for name in ("data", "group_names", "weights"))
    return has_parts and not hasattr(background, "shape")


def _background_of(model: Model, background: Any) -> shapley.Background:
    if not _is_summary(background):
        return shapley.Background.of(_rows_to_explain(model, background))
    if _has_own_names(background.group_names, model.preprocessing):
        records = [dict(zip(background.group_names, row, strict=True)) for row in to_dense(background.data).tolist()]
        rows = _rows_to_explain(model, records)
    else:
        rows = _rows_to_explain(model.without_names(), background.data)
    weights = np.asarray(background.weights, np.float64)
    if weights.shape != rows.shape[:1] or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("The background needs a finite weight for each row: none negative, and not all 0.")
    return shapley.Background.of(rows, weights)


def _has_own_names(names: Any, steps: Preprocessing) -> bool:
    """Are a summary's columns to be found by name? shap numbers those of an array, and features keep their places."""
    names = [] if names is None else list(map(str, names))
    if names == list(map(str, range(len(names)))):
        return False
    if steps.table:
        return not (steps.table.adds_features and names == steps.table.feature_names)
    return steps.names is not None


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
