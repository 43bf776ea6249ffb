"""A model in the plane of two features, with any others at their usual values."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm._model.metrics import codes_of
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import Regression
from fastsvm._plot import style
from fastsvm._plot.rows import Shown, class_names
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, median_row, to_csr, to_dense

FEW_LEVELS = 15


class _Plane(NamedTuple):
    across: Floats  # a grid
    up: Floats
    axes: list[int]  # the features along it: two, or the only one
    rest: Data  # one row, with zeros for those

    def apply(self, method: Callable[[Data], Array]) -> Array:
        return np.array(
            [method(self._rows(np.c_[a, b][:, : len(self.axes)])) for a, b in zip(self.across, self.up, strict=True)]
        )

    def _rows(self, points: Floats) -> Data:
        rows = self.rest[np.zeros(len(points), np.intp)]
        if is_sparse(rows):
            cells = np.repeat(np.arange(len(points)), len(self.axes)), np.tile(self.axes, len(points))
            return rows + to_csr((points.ravel(), cells), shape=rows.shape)
        rows[:, self.axes] = points
        return rows


def draw(ax: Any, model: Predictor, shown: Shown, axes: list[int], names: Sequence[str], resolution: int) -> Any:
    points = to_dense(shown.X[:, axes]) @ np.eye(len(axes), 2)
    across, up = np.meshgrid(style.span(points[:, 0], resolution), style.span(points[:, 1], resolution))
    if not model.function.kernel.takes_negatives:
        across, up = np.meshgrid(*(np.linspace(max(each.min(), 0), each.max(), resolution) for each in (across, up)))
    points, jittered = _jittered(points)
    plane = _Plane(across, up, axes, _usual_row(shown.X, model.preprocessing, axes))
    entries = (_draw_surface if isinstance(model.rule, Regression) else _draw_classes)(ax, model, plane, points, shown)
    rings, crowd = style.ring_support(ax, points, shown.is_support)
    columns = model.preprocessing.table.columns if model.preprocessing.table else []
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=False):
        if any(column.name == name and column.kind == "date" for column in columns):
            axis.axis_date()  # matplotlib counts days from 1970 too
    ax.tick_params(axis="x", labelrotation=30 * ax.xaxis.have_units())
    others = "The model with the other features at their usual values" * (shown.X.shape[1] > 2)
    labels = [*map(style.name_of, names), ""]
    return style.finish(ax, labels[0], labels[1], entries + rings, [others, shown.note, jittered, crowd])


def _jittered(points: Floats) -> tuple[Floats, str]:
    """Many rows on a few values would hide each other."""
    levels = [np.unique(column) for column in points.T]
    gaps = [np.diff(each).min() if 1 < len(each) <= FEW_LEVELS < len(points) / 25 else 0 for each in levels]
    shifts = np.random.default_rng(0).uniform(-0.3, 0.3, points.shape) * np.array(gaps)
    return points + shifts, "rows are moved a little, to set them apart" * any(map(bool, gaps))


def _usual_row(X: Data, preprocessing: Preprocessing, axes: list[int]) -> Data:
    """Medians, and each text column's commonest category."""
    usual = median_row(X)
    for column, block in preprocessing.table.blocks if preprocessing.table else ():
        if column.categories:
            usual[block] = 0
            usual[block.start + column.categories.index(str(column.fill))] = 1
    usual[axes] = 0
    return to_csr(usual[None]) if is_sparse(X) else usual[None]


def _shade(ax: Any, plane: _Plane, colours: Array, **options: Any) -> Any:
    extent = plane.across.min(), plane.across.max(), plane.up.min(), plane.up.max()
    return ax.imshow(colours, extent=extent, origin="lower", aspect="auto", **options)


def _draw_surface(ax: Any, model: Predictor, plane: _Plane, points: Floats, shown: Shown) -> style.Entries:
    scale = {"vmin": shown.y.min(), "vmax": shown.y.max()}
    _shade(ax, plane, plane.apply(model.predict), alpha=0.45, **scale)
    rows = ax.scatter(*points.T, c=shown.y, **scale, **style.dots(len(points)) | {"alpha": 1})
    ax.figure.colorbar(rows, ax=ax, label="target (rows) and prediction (plane)")
    return []


def _draw_classes(ax: Any, model: Predictor, plane: _Plane, points: Floats, shown: Shown) -> style.Entries:
    names, colours = class_names(model), style.colours(len(model.labels))
    regions = codes_of(plane.apply(model.predict).ravel(), model.labels.tolist()).reshape(plane.up.shape)
    _shade(ax, plane, colours[regions], alpha=0.2)
    entries = _draw_boundaries(ax, plane, plane.apply(model.decision_function) if len(names) == 2 else regions, model)
    commonest_first = np.argsort(-np.bincount(shown.y, minlength=len(names)), kind="stable")
    drawn = {
        k: ax.scatter(*points[shown.y == k].T, color=colours[k], **style.dots(len(points))) for k in commonest_first
    }
    return entries + [(drawn[k], name) for k, name in enumerate(names)]


def _draw_boundaries(ax: Any, plane: _Plane, values: Array, model: Predictor) -> style.Entries:
    """`values` are decision values, or the regions' numbers."""
    if values.dtype.kind == "i":
        lines = [(1.0 * (values == region), [0.5], "solid") for region in np.unique(values)]
    else:
        lines = [(values, [0.0], "solid"), (values, [] if model.classes is None else [-1.0, 1.0], "dashed")]
    drawn = {}
    for heights, levels, line in lines:
        if crossed := [level for level in levels if heights.min() < level < heights.max()]:
            ax.contour(
                plane.across, plane.up, heights, crossed, colors=style.INK, linestyles=line, linewidths=1, zorder=4
            )
            drawn[line] = "boundary" if line == "solid" else "margin"
    return [(ax.plot([], [], color=style.INK, linestyle=line, linewidth=1)[0], name) for line, name in drawn.items()]
