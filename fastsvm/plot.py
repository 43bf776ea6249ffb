"""Pictures of models, with matplotlib. Each function draws on `ax`, or on a new Axes, and returns it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm import losses as _losses
from fastsvm._estimators.base import model_of
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.projection import project
from fastsvm._model.rules import Regression
from fastsvm._runtime.arrays import Array, Data, Floats, to_dense
from fastsvm._runtime.columns import only_columns, used_columns
from fastsvm._runtime.optional import optional
from fastsvm._validation.arrays import as_matrix, as_targets, as_vector
from fastsvm._validation.labels import warn_of_unknown_labels
from fastsvm._validation.names import feature_names
from fastsvm._validation.parameters import check_parameter, whole

__all__ = ["convergence", "decision_boundary", "loss_curves", "search_heatmap"]

_MOST_POINTS, _MOST_VALUES, _MOST_LEGEND_ENTRIES = 3000, 1 << 26, 20
_MOST_LABELLED_COLUMNS = 10
_RINGS = {"s": 70, "facecolors": "none", "edgecolors": "0.15", "linewidths": 0.6, "zorder": 3}


class _Plane(NamedTuple):
    points: Floats  # the rows, in the plane
    model: Model  # that predicts there
    origin: Floats  # in that model's features, of which the first two run along the plane
    labels: list[str]
    title: str = ""

    def on_grid(self, method: Callable[[Array], Array], across: Array, up: Array) -> Array:
        lines = (self.origin + np.c_[a, b] @ np.eye(2, len(self.origin)) for a, b in zip(across, up, strict=True))
        return np.array(list(map(method, lines)))


def decision_boundary(model: Any, X: Any, y: Any = None, *, ax: Any = None, resolution: int = 200) -> Any:
    """Draw decision regions, with the boundary, the margins and ringed support vectors; or a regressor's tube.

    Above two features, the rows are projected on their first two principal components, and the regions are
    those in that plane. A regressor with several features is drawn as target against prediction. At most 3,000
    rows are shown.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, fitted, and without a precomputed kernel or a kernel function.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to show, which also set the limits. They need not be the training rows.
    y : array-like of shape (n_samples,), optional
        Their labels or targets. A regressor needs them. A classifier's rows are otherwise coloured by
        prediction, as a one-class model's always are.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    resolution : int, default=200
        The points along each side of the grid that the model is evaluated on, from 2 to 2000.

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
    fitted, estimator = model_of(model, "decision_boundary"), model._underlying()
    check_parameter("decision_boundary", "resolution", resolution, whole("from 2 to 2000", lambda n: 2 <= n <= 2000))
    if not isinstance(fitted.function.kernel, TiledKernel):
        raise ValueError("decision_boundary needs a model of features, not a precomputed kernel or a kernel function.")
    names, X = _names(fitted.preprocessing, X), as_matrix(X)
    fitted = fitted._replace(preprocessing=fitted.preprocessing._replace(names=None))  # X is now an array
    step = -(-X.shape[0] // min(_MOST_POINTS, max(1, _MOST_VALUES * X.shape[0] // max(X.size, 1))))
    y, X = None if y is None else as_vector(y, X.shape[0])[::step], X[::step].astype(np.float64)
    is_support = _is_support(fitted.rows(X), getattr(estimator, "support_vectors_", None))
    if isinstance(fitted.rule, Regression):
        epsilon = None if fitted.preprocessing.is_imported else getattr(estimator, "epsilon", None)
        return _draw_tube(_axes(ax), fitted, X, as_targets(y, X.shape[0]), is_support, names, resolution, epsilon)
    y = fitted.predict(X) if y is None or fitted.classes is None else y
    return _draw_regions(_axes(ax), fitted, X, y, is_support, names, resolution)


def _axes(ax: Any) -> Any:
    return optional("matplotlib.pyplot", "plot").subplots(layout="constrained")[1] if ax is None else ax


def _names(preprocessing: Preprocessing, X: Any) -> list[str]:
    if preprocessing.table:
        return preprocessing.table.feature_names
    names = feature_names(X) if preprocessing.names is None else preprocessing.names
    return [f"feature {k + 1}" for k in range(min(2, preprocessing.features))] if names is None else list(names)


def _is_support(rows: Data, vectors: Data | None) -> Array:
    """By value, since the rows need not be the training data, and to the digits that LIBSVM's files keep."""
    if vectors is None:
        return np.zeros(rows.shape[0], bool)
    used = used_columns(rows, vectors)
    rows, vectors = only_columns(rows, used), only_columns(vectors, used)
    direction = np.random.default_rng(0).uniform(1, 2, len(used))
    marks, known = rows @ direction, np.sort(np.append(vectors @ direction, np.inf))
    slack = 1e-7 * (abs(rows) @ direction)
    return np.asarray(known[np.searchsorted(known, marks - slack)] <= marks + slack)


def _plane(model: Model, X: Data, names: list[str]) -> _Plane:
    """A projection is of the rows as the model sees them, after any stored scaling."""
    if X.shape[1] <= 2:
        return _Plane(to_dense(X) @ np.eye(X.shape[1], 2), model, np.zeros(X.shape[1]), [*names, ""][:2])
    points, shares, twin, origin = project(model, X)
    labels = [f"principal component {k + 1} ({shares[k]:.0%} of the variance)" for k in range(2)]
    return _Plane(points, twin, origin, labels, f"Projection of {X.shape[1]} features; regions in that plane")


def _span(values: Floats, resolution: int) -> Floats:
    margin = 0.08 * np.ptp(values) or 1.0
    return np.linspace(values.min() - margin, values.max() + margin, resolution)


def _draw_regions(
    ax: Any, model: Model, X: Data, y: Array, is_support: Array, names: list[str], resolution: int
) -> Any:
    labels = np.array([-1, 1]) if model.classes is None else model.classes
    plane, classes = _plane(model, X, names), labels.tolist()
    points, colours = plane.points, _colours(len(classes))
    across, up = np.meshgrid(_span(points[:, 0], resolution), _span(points[:, 1], resolution))
    predicted = plane.on_grid(plane.model.predict, across, up)
    regions = np.searchsorted(np.array(classes, object), predicted.astype(object))
    extent = across.min(), across.max(), up.min(), up.max()
    ax.imshow(colours[regions], extent=extent, origin="lower", aspect="auto", alpha=0.2)
    heights = plane.on_grid(plane.model.decision_function, across, up) if len(classes) == 2 else regions
    entries = _draw_boundaries(ax, across, up, heights, model)
    warn_of_unknown_labels(labels, set(y.tolist()))
    for label, colour in zip(classes, colours, strict=True):
        dots = ax.scatter(*points[y == label].T, s=14, color=colour, linewidths=0, zorder=2)
        entries.append((dots, _class_name(model, label)))
    if is_support.any():
        entries.append((ax.scatter(*points[is_support].T, **_RINGS), "support vector"))
    return _finish(ax, plane.labels[0], plane.labels[1], entries, plane.title)


def _class_name(model: Model, label: Any) -> str:
    if model.classes is None:
        return "inlier" if label > 0 else "outlier"
    return f"{label:g}" if isinstance(label, float) else str(label)


def _colours(count: int) -> Floats:
    maps = optional("matplotlib", "plot").colormaps
    colours = maps["tab10"](np.arange(count)) if count <= 10 else maps["turbo"](np.linspace(0, 1, count))
    return np.asarray(colours[:, :3])


def _draw_boundaries(ax: Any, across: Array, up: Array, values: Array, model: Model) -> list[tuple[Any, str]]:
    """`values` are decision values, or the regions' numbers."""
    if values.dtype.kind == "i":
        lines = [(1.0 * (values == region), [0.5], "solid") for region in np.unique(values)]
    else:
        lines = [(values, [0.0], "solid"), (values, [] if model.classes is None else [-1.0, 1.0], "dashed")]
    styles = {}
    for heights, levels, style in lines:
        if crossed := [level for level in levels if heights.min() < level < heights.max()]:
            ax.contour(across, up, heights, crossed, colors="0.15", linestyles=style, linewidths=1)
            styles[style] = "boundary" if style == "solid" else "margin"
    return [(ax.plot([], [], color="0.15", linestyle=style, linewidth=1)[0], name) for style, name in styles.items()]


def _draw_tube(
    ax: Any, model: Model, X: Data, y: Floats, is_support: Array, names: list[str], resolution: int, epsilon: Any
) -> Any:
    predicted, is_flat = model.predict(X), X.shape[1] == 1
    positions = to_dense(X)[:, 0] if is_flat else predicted
    line = _span(positions, resolution)
    centre = model.predict(line[:, None]) if is_flat else line
    # NuSVR chooses its own epsilon, and no support vector lies inside its tube.
    is_known = epsilon is not None
    epsilon = epsilon if is_known else np.abs(y - predicted)[is_support].min() if is_support.any() else 0.0
    entries = [
        (ax.plot(line, centre, color="C1")[0], "prediction"),
        (
            ax.fill_between(line, centre - epsilon, centre + epsilon, color="C1", alpha=0.2, linewidth=0),
            f"tube (\u00b1{epsilon:.3g})",
        ),
        (ax.scatter(positions, y, s=14, color="C0", linewidths=0, zorder=2), "row"),
    ]
    if not (is_known or is_support.any()):
        del entries[1]  # its width is unknown, and was drawn as zero
    if is_support.any():
        entries.append((ax.scatter(positions[is_support], y[is_support], **_RINGS), "support vector"))
    title = "" if is_flat else f"Projection of {X.shape[1]} features on the prediction"
    target = table.target if (table := model.preprocessing.table) else ""
    return _finish(ax, names[0] if is_flat else "prediction", target or "target", entries, title)


def _finish(ax: Any, across: str, up: str, entries: list[tuple[Any, str]], title: str = "") -> Any:
    """Names and labels are the user's text, so a dollar sign is not maths."""
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    ax.set_title(title, fontsize="medium")
    if 0 < len(entries) <= _MOST_LEGEND_ENTRIES:
        legend = ax.legend(
            [handle for handle, _ in entries],
            ["."] * len(entries),
            fontsize="small",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
        )
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=label, parse_math=False)
    return ax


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
    if unknown := [name for name in names or [] if name not in _losses.__all__]:
        raise ValueError(f"There is no loss called {unknown[0]!r}. Choose from {_losses.__all__}.")
    ax, margins, entries = _axes(ax), np.linspace(-2.5, 2.5, 1001), []
    for k, name in enumerate(names or _losses.__all__):
        style = {"color": "0.15", "linestyle": ":"} if name == "zero_one" else {"linestyle": "--" if k % 2 else "-"}
        entries.append((ax.plot(margins, getattr(_losses, name)(margins), **style)[0], name.replace("_", " ")))
    ax.set_ylim(-0.1, 3.5)
    return _finish(ax, "margin, y f(x)", "loss", entries)


def convergence(model: Any, *, ax: Any = None) -> Any:
    """Draw each problem's KKT violation or duality gap against the iterations; for SGD, the objective by epoch.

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
    model = model._underlying()
    if getattr(model, "loss_curve_", None):
        (ax := _axes(ax)).plot(1 + np.arange(len(model.loss_curve_)), model.loss_curve_, marker=".")
        ax.set_yscale("log" if min(model.loss_curve_) > 0 else "linear")
        return _finish(ax, "epoch", "objective", [])
    if not all(len(report.history) for report in model.report_):
        raise ValueError("This model has no record of its training: it is LIBSVM's or LIBLINEAR's, or has one class.")
    ax, is_kernel = _axes(ax), hasattr(model, "support_")
    for report in model.report_:
        values = np.maximum(report.history["violation"], model.tol / 100)
        ax.semilogy(report.history["iterations"], values, marker=".", alpha=0.5 if len(model.report_) > 3 else 1)
    entries = [(ax.axhline(model.tol, color="0.15", linestyle="dashed", linewidth=1), "tol")]
    return _finish(
        ax, "pair updates" if is_kernel else "iterations", "violation" if is_kernel else "duality gap", entries
    )


def search_heatmap(search: Any, *, ax: Any = None) -> Any:
    """Draw the mean scores of a search by C and gamma, with the best one boxed.

    Each cell shows its best epsilon. A score from a subsample, by a candidate that halving dropped, is in
    brackets.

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
    search._require_fitted()
    if (results := getattr(search, "cv_results_", None)) is None:
        raise TypeError(f"search_heatmap takes an SVCCV or SVRCV, not {type(search).__name__}.")
    down = next((name for name in ("gamma", "epsilon") if f"param_{name}" in results), "")
    Cs, columns = np.unique(results["param_C"], return_inverse=True)
    values, rows = np.unique(results.get(f"param_{down}", 0 * columns), return_inverse=True)
    shown = np.empty((len(values), len(Cs)), np.intp)
    for candidate in np.argsort(results["rank_test_score"], kind="stable")[::-1]:
        shown[rows[candidate], columns[candidate]] = candidate
    ax, scores = _axes(ax), results["mean_test_score"][shown]
    finite = scores[np.isfinite(scores)] if np.isfinite(scores).any() else np.zeros(1)
    image = ax.imshow(scores, origin="lower", aspect="auto", vmin=np.quantile(finite, 0.25))  # failures hide the rest
    ax.figure.colorbar(image, ax=ax, extend="min", label="mean test score")
    _annotate_cells(ax, image, scores, results.get("n_resources", 0 * columns)[shown])
    corner = columns[search.best_index_] - 0.5, rows[search.best_index_] - 0.5
    ax.add_patch(optional("matplotlib.patches", "plot").Rectangle(corner, 1, 1, fill=False, color="C3", linewidth=2))
    ax.set_xticks(range(len(Cs)), [f"{C:.3g}" for C in Cs])
    ax.set_yticks(range(len(values)), [f"{value:.3g}" if down else "" for value in values])
    return _finish(ax, "C", down, [])


def _annotate_cells(ax: Any, image: Any, scores: Floats, sizes: Array) -> None:
    for (row, column), score in np.ndenumerate(scores) if scores.shape[1] <= _MOST_LABELLED_COLUMNS else ():
        text = f"{score:.4g}" if sizes[row, column] == sizes.max() else f"({score:.4g})"
        colour = "white" if image.norm(score) < 0.6 else "black"
        ax.text(column, row, text, ha="center", va="center", fontsize="small", color=colour)
