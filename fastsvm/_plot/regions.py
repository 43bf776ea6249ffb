"""A model in the plane of two features, with any others at their usual values."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm._metrics.classes import codes_of
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import Regression
from fastsvm._plot import style
from fastsvm._plot.rows import Shown, class_names
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, median_row, to_csr, to_dense

FEW_LEVELS = 15
MANY_ROWS = 25 * FEW_LEVELS


class _Plane(NamedTuple):
    """A grid of points, each of which stands for a whole row."""

    across: Floats  # (resolution, resolution): each point's first feature
    up: Floats  # its second
    axes: list[int]  # the features along it: two, or the only one
    rest: Data  # one row, with zeros for those

    def apply(self, method: Callable[[Data], Array]) -> Array:
        """A method's result at each point, computed one line of the grid at a time."""
        results = []
        for across, up in zip(self.across, self.up, strict=True):
            points = np.c_[across, up][:, : len(self.axes)]
            results.append(method(self._rows(points)))
        return np.array(results)

    def _rows(self, points: Floats) -> Data:
        rows = self.rest[np.zeros(len(points), np.intp)]
        if is_sparse(rows):
            point_of_cell = np.repeat(np.arange(len(points)), len(self.axes))
            column_of_cell = np.tile(self.axes, len(points))
            return rows + to_csr((points.ravel(), (point_of_cell, column_of_cell)), shape=rows.shape)
        rows[:, self.axes] = points
        return rows


def draw(ax: Any, model: Model, shown: Shown, axes: list[int], names: Sequence[str], resolution: int) -> Any:
    """Draw the rows over the model's predictions, in the plane of the features at `axes`, which have those `names`."""
    points = to_dense(shown.X[:, axes]) @ np.eye(len(axes), 2)  # a single feature gets a second, of zeros
    takes_negatives = model.function.kernel.takes_negatives
    across, up = np.meshgrid(*(_side(column, resolution, takes_negatives) for column in points.T))
    plane = _Plane(across, up, axes, _usual_row(shown.X, model.preprocessing, axes))
    points, jitter_note = _jittered(points)
    if isinstance(model.rule, Regression):
        entries = _draw_surface(ax, model, plane, points, shown)
    else:
        entries = _draw_classes(ax, model, plane, points, shown)
    rings, rings_note = style.ring_support(ax, points, shown.is_support)
    _show_dates(ax, model.preprocessing, names)
    title = "The model with the other features at their usual values" if shown.X.shape[1] > 2 else ""
    second_name = style.name_of(names[1]) if len(names) > 1 else ""
    notes = [title, shown.note, jitter_note, rings_note]
    return style.finish(ax, style.name_of(names[0]), second_name, entries + rings, notes)


def _side(values: Floats, resolution: int, takes_negatives: bool) -> Floats:
    """The grid's points along one feature, within the kernel's domain."""
    side = style.span(values, resolution)
    return side if takes_negatives else np.linspace(max(side.min(), 0), side.max(), resolution)


def _show_dates(ax: Any, preprocessing: Preprocessing, names: Sequence[str]) -> None:
    columns = preprocessing.table.columns if preprocessing.table else []
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=False):
        if any(column.name == name and column.kind == "date" for column in columns):
            axis.axis_date()  # matplotlib counts days from 1970 too
    ax.tick_params(axis="x", labelrotation=30 if ax.xaxis.have_units() else 0)


def _jittered(points: Floats) -> tuple[Floats, str]:
    """The points, moved a little if many share a few values and would hide each other, and a note if so."""
    gaps = np.array([_crowded_gap(column) for column in points.T])
    shifts = np.random.default_rng(0).uniform(-0.3, 0.3, points.shape) * gaps
    note = "rows are moved a little, to set them apart" if gaps.any() else ""
    return points + shifts, note


def _crowded_gap(values: Floats) -> float:
    """The least distance between the values, if many rows share a few. Otherwise 0."""
    levels = np.unique(values)
    is_crowded = 1 < len(levels) <= FEW_LEVELS and len(values) > MANY_ROWS
    return float(np.diff(levels).min()) if is_crowded else 0.0


def _usual_row(X: Data, preprocessing: Preprocessing, axes: list[int]) -> Data:
    """A row of the medians and each text column's commonest category, with zeros at `axes`."""
    usual = median_row(X)
    blocks = preprocessing.table.blocks if preprocessing.table else []
    for column, block in blocks:
        if column.categories:
            usual[block] = 0
            usual[block.start + column.categories.index(str(column.fill))] = 1
    usual[axes] = 0
    return to_csr(usual[None]) if is_sparse(X) else usual[None]


def _shade(ax: Any, plane: _Plane, colours: Array, **options: Any) -> Any:
    extent = plane.across.min(), plane.across.max(), plane.up.min(), plane.up.max()
    return ax.imshow(colours, extent=extent, origin="lower", aspect="auto", **options)


def _draw_surface(ax: Any, model: Model, plane: _Plane, points: Floats, shown: Shown) -> style.Entries:
    scale = {"vmin": shown.y.min(), "vmax": shown.y.max()}
    _shade(ax, plane, plane.apply(Predictor(model).predict), alpha=0.45, **scale)
    opaque_dots = style.dots(len(points)) | {"alpha": 1}
    rows = ax.scatter(*points.T, c=shown.y, **scale, **opaque_dots)
    ax.figure.colorbar(rows, ax=ax, label="target (rows) and prediction (plane)")
    return []


def _draw_classes(ax: Any, model: Model, plane: _Plane, points: Floats, shown: Shown) -> style.Entries:
    names = class_names(model)
    colours = style.colours(len(model.labels))
    predictions = plane.apply(Predictor(model).predict)
    regions = codes_of(predictions.ravel(), model.labels.tolist()).reshape(plane.up.shape)
    _shade(ax, plane, colours[regions], alpha=0.2)
    entries = _draw_contours(ax, plane, _contours(model, plane, regions))
    commonest_first = np.argsort(-np.bincount(shown.y, minlength=len(names)), kind="stable")
    dots = style.dots(len(points))
    drawn = {k: ax.scatter(*points[shown.y == k].T, color=colours[k], **dots) for k in commonest_first}
    return entries + [(drawn[k], name) for k, name in enumerate(names)]


class _Contour(NamedTuple):
    heights: Array  # at the grid's points
    levels: list[float]
    name: str  # "boundary" or "margin"


def _contours(model: Model, plane: _Plane, regions: Array) -> list[_Contour]:
    """For two classes, the decision function's boundary and margins. For more, each region's outline."""
    if len(model.labels) != 2:
        return [_Contour((regions == region).astype(float), [0.5], "boundary") for region in np.unique(regions)]
    values = plane.apply(Predictor(model).decision_function)
    boundary = _Contour(values, [model.boundary], "boundary")
    return [boundary] if model.classes is None else [boundary, _Contour(values, [-1.0, 1.0], "margin")]


def _draw_contours(ax: Any, plane: _Plane, contours: list[_Contour]) -> style.Entries:
    """Draw those that are in view, and give the legend one entry for each of their names."""
    drawn = {}
    for heights, levels, name in contours:
        crossed = [level for level in levels if heights.min() < level < heights.max()]
        if crossed:
            line = "solid" if name == "boundary" else "dashed"
            ax.contour(
                plane.across, plane.up, heights, crossed, colors=style.INK, linestyles=line, linewidths=1, zorder=4
            )
            drawn[name] = line
    return [(ax.plot([], [], color=style.INK, linestyle=line, linewidth=1)[0], name) for name, line in drawn.items()]
