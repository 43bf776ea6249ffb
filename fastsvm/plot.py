"""Pictures of models, with matplotlib. Each function draws on `ax`, or on a new Axes, and returns it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsvm import losses as _losses
from fastsvm._estimators.base import model_of, single_model_of
from fastsvm._estimators.intake import as_features
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import Regression
from fastsvm._plot import band, margins, regions, scores, tube
from fastsvm._plot.rows import choose_rows
from fastsvm._plot.style import INK, finish
from fastsvm._runtime.arrays import Array
from fastsvm._runtime.optional import optional
from fastsvm._search.results import family_of_best
from fastsvm._sklearn.pipelines import as_one_model
from fastsvm._tables.matching import listed, plain
from fastsvm._validation.arrays import as_matrix, as_targets, as_vector
from fastsvm._validation.names import feature_names
from fastsvm._validation.parameters import check_parameter, whole

__all__ = ["convergence", "decision_boundary", "loss_curves", "search_heatmap"]


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    ax: Any = None,
    resolution: int = 200,
    columns: Sequence[str | int] | None = None,
) -> Any:
    """Draw decision regions, with the boundary, the margins and ringed support vectors; or a regressor's tube or band.

    Above two features, a classifier is drawn as its decision values by class, and above one a regressor as target
    against prediction, unless `columns` names a plane. About 3,000 rows are shown at most, and rings only while they
    are few enough not to hide the rows.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, fitted, and without a precomputed kernel or a kernel function.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to show, which also set the limits. They need not be the training rows, but only those are ever
        marked as support vectors.
    y : array-like of shape (n_samples,), optional
        Their labels or targets. A regressor needs them. A classifier's rows are otherwise coloured by
        prediction, as a one-class model's always are.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    resolution : int, default=200
        The points along each side of the grid that the model is evaluated on, from 2 to 2000.
    columns : pair of str or int, optional
        Two features, by name or by position from 1. The model is drawn in their plane, with the other features at
        their medians, and text columns at their commonest category.

    Returns
    -------
    matplotlib.axes.Axes
        The one that was drawn on.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.plot import decision_boundary
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> decision_boundary(SVC(C=10).fit(X, y), X, y).figure.savefig("boundary.png")
    """
    model = as_one_model(model)
    fitted = model_of(model, "decision_boundary")
    estimator = model._underlying()
    is_band = hasattr(estimator, "quantile_") and columns is None
    if not is_band:
        single_model_of(model, "decision_boundary")
    check_parameter("decision_boundary", "resolution", resolution, whole("from 2 to 2000", lambda n: 2 <= n <= 2000))
    if not isinstance(fitted.function.kernel, TiledKernel):
        raise ValueError("decision_boundary needs a model of features, not a precomputed kernel or a kernel function.")
    _, X = as_features(fitted, X)
    named = fitted.preprocessing
    if named.names is None:
        named = named._replace(names=feature_names(X))
    fitted = fitted._replace(preprocessing=named._replace(names=None))  # from here on it is given bare matrices
    X = as_matrix(X)
    y = _checked_y(fitted, y, X.shape[0])
    shown = choose_rows(fitted, getattr(estimator, "support_vectors_", None), X, y)
    if is_band:
        return band.draw(_axes(ax), fitted, shown, named.name_of(0), resolution, np.atleast_1d(estimator.quantile_))
    if columns is None and isinstance(fitted.rule, Regression):
        epsilon = None if named.is_imported else getattr(estimator, "epsilon", None)
        return tube.draw(_axes(ax), fitted, shown, named.name_of(0), resolution, epsilon)
    if columns is None and X.shape[1] > 2:
        return margins.draw(_axes(ax), fitted, shown)
    plane = list(range(X.shape[1])) if columns is None else _two_features(columns, named)
    names = [named.name_of(feature) for feature in plane]
    return regions.draw(_axes(ax), fitted, shown, plane, names, resolution)


def _checked_y(model: Model, y: Any, rows: int) -> Array | None:
    """The targets or labels, or None if rows are to be coloured by prediction."""
    if isinstance(model.rule, Regression):
        return as_targets(y, rows)
    if y is None or model.classes is None:
        return None
    return as_vector(y, rows)


def _axes(ax: Any) -> Any:
    if ax is None:
        _, ax = optional("matplotlib.pyplot", "plot").subplots(layout="constrained")
    return ax


def _two_features(columns: Sequence[str | int], preprocessing: Preprocessing) -> list[int]:
    found = [] if isinstance(columns, str) else [_feature(str(column), preprocessing) for column in columns]
    if len(found) != 2 or found[0] == found[1]:
        raise ValueError(f"columns must be two different features. Got {columns!r}.")
    return found


def _feature(word: str, preprocessing: Preprocessing) -> int:
    """The place of the feature that a word names: exactly, or loosely, or by its number."""
    given = preprocessing.table.feature_names if preprocessing.table else preprocessing.names
    names = [] if given is None else list(given)
    if word in names:
        return names.index(word)
    alike = [place for place, name in enumerate(names) if plain(name) == plain(word)]
    if len(alike) == 1:
        return alike[0]
    first = 0 if preprocessing.index_base == 0 else 1
    number = word.removeprefix("feature ")
    if number.isdecimal() and 0 <= int(number) - first < preprocessing.features:
        return int(number) - first
    known = listed(list(map(repr, names))) or f"numbered from {first} to {preprocessing.features - 1 + first}"
    raise ValueError(f"The model has no feature {word!r}. Its features are {known}.")


def loss_curves(names: Sequence[str] | None = None, *, ax: Any = None) -> Any:
    """Draw the losses of `fastsvm.losses` side by side, against the margin.

    Parameters
    ----------
    names : sequence of str, optional
        Which losses. The default is all of them.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The one that was drawn on.

    Examples
    --------
    >>> from fastsvm.plot import loss_curves
    >>> loss_curves(["hinge", "logistic"]).figure.savefig("losses.png")
    """
    names = names or _losses.__all__
    unknown = [name for name in names if name not in _losses.__all__]
    if unknown:
        raise ValueError(f"There is no loss called {unknown[0]!r}. Choose from {_losses.__all__}.")
    ax = _axes(ax)
    values = np.linspace(-2.5, 2.5, 1001)
    entries = []
    for place, name in enumerate(names):
        style = {"linestyle": "--" if place % 2 else "-"}
        if name == "zero_one":
            style = {"color": INK, "linestyle": ":"}
        (curve,) = ax.plot(values, getattr(_losses, name)(values), **style)
        entries.append((curve, name.replace("_", " ")))
    ax.set_ylim(-0.1, 3.5)
    return finish(ax, "margin, y f(x)", "loss", entries)


def convergence(model: Any, *, ax: Any = None) -> Any:
    """Draw each problem's KKT violation or duality gap against the iterations, or else the objective as it fell.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, fitted. A model from a LIBSVM or LIBLINEAR file has no history to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The one that was drawn on.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.plot import convergence
    >>> convergence(SVC().fit([[0], [1], [2], [3]], [0, 1, 0, 1])).get_xlabel()
    'pair updates'
    """
    model = as_one_model(model)._underlying()
    if getattr(model, "loss_curve_", None):
        return _draw_objective(_axes(ax), model.loss_curve_, "round" if hasattr(model, "n_vectors") else "epoch")
    if not all(len(report.history) for report in model.report_):
        raise ValueError("This model has no record of its training: it is LIBSVM's or LIBLINEAR's, or has one class.")
    ax = _axes(ax)
    for report in model.report_:
        values = np.maximum(report.history["violation"], model.tol / 100)
        ax.semilogy(report.history["iterations"], values, marker=".", alpha=0.5 if len(model.report_) > 3 else 1)
    entries = [(ax.axhline(model.tol, color=INK, linestyle="dashed", linewidth=1), "tol")]
    if hasattr(model, "support_"):
        return finish(ax, "pair updates", "violation", entries)
    return finish(ax, "iterations", "duality gap", entries)


def _draw_objective(ax: Any, curve: list[float], unit: str) -> Any:
    ax.plot(1 + np.arange(len(curve)), curve, marker=".")
    ax.set_yscale("log" if min(curve) > 0 else "linear")
    return finish(ax, unit, "objective", [])


def search_heatmap(search: Any, *, ax: Any = None) -> Any:
    """Draw the mean scores of a search by C and gamma, with the best one boxed.

    Each cell shows its best epsilon. A score from a subsample, by a candidate that halving dropped, is in
    brackets on grey. Of several kernels, the best one's scores are drawn.

    Parameters
    ----------
    search : SVCCV or SVRCV
        Fitted. If its kernel has no gamma, an SVRCV is drawn by C and epsilon.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The one that was drawn on.

    Examples
    --------
    >>> from fastsvm import SVCCV
    >>> from fastsvm.plot import search_heatmap
    >>> search = SVCCV(Cs=3, gammas=3).fit([[x] for x in range(20)], [0] * 10 + [1] * 10)
    >>> search_heatmap(search).figure.savefig("search.png")
    """
    if hasattr(search, "steps"):  # a Pipeline that ends with it
        search = search[-1]
    search._require_fitted()
    results = getattr(search, "cv_results_", None)
    if results is None:
        raise TypeError(f"search_heatmap takes an SVCCV or SVRCV, not {type(search).__name__}.")
    return scores.draw(_axes(ax), results, family_of_best(results))
