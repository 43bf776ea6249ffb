"""Targets, and the quantiles that were predicted for them."""

from typing import Any

import numpy as np

from fastsvm._metrics.regression import Banded, is_in_band
from fastsvm._model.model import Model
from fastsvm._plot import style
from fastsvm._plot.rows import Shown
from fastsvm._plot.tube import line_along, target_name
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Floats, to_dense


def draw(ax: Any, model: Model, shown: Shown, name: str, resolution: int, quantiles: Floats) -> Any:
    """Draw the band against the one feature, which is called `name`, or else row by row."""
    predictor = Predictor(model)
    rows = Banded(shown.y, predictor.predict(shown.X).reshape(len(shown.y), -1), quantiles)
    if shown.X.shape[1] > 1:
        return draw_by_rank(ax, rows, target_name(model), shown.note)
    positions = to_dense(shown.X)[:, 0]
    line = line_along(positions, resolution, model)
    curves = predictor.predict(line[:, None]).reshape(len(line), -1)
    entries: style.Entries = []
    if len(quantiles) > 1:
        band = ax.fill_between(line, curves.min(axis=1), curves.max(axis=1), color="C1", alpha=0.2, linewidth=0)
        entries.append((band, _band_name(quantiles)))
    drawn = ax.plot(line, curves, color="C1", linewidth=1.2, zorder=4)
    entries.append((drawn[0], f"quantile{'s' * (len(quantiles) > 1)} {', '.join(f'{q:g}' for q in quantiles)}"))
    entries += _draw_targets(ax, positions, rows)
    return style.finish(ax, style.name_of(name), target_name(model), entries, [_title(rows), shown.note])


def draw_by_rank(ax: Any, rows: Banded, target: str, note: str, corner: str = "") -> Any:
    """Draw each row's band and target, with the rows in the order of their bands' middles."""
    order = np.argsort(rows.predicted.mean(axis=1), kind="stable")
    rows = rows._replace(truth=rows.truth[order], predicted=rows.predicted[order])
    positions = np.arange(len(order), dtype=np.float64)
    if len(rows.quantiles) > 1:
        edges = rows.predicted.min(axis=1), rows.predicted.max(axis=1)
        band = ax.fill_between(positions, *edges, step="mid", color="C1", alpha=0.35, linewidth=0)
        entries = [(band, _band_name(rows.quantiles))]
    else:
        (curve,) = ax.plot(positions, rows.predicted, color="C1", zorder=4)
        entries = [(curve, f"quantile {rows.quantiles[0]:g}")]
    entries += _draw_targets(ax, positions, rows)
    return style.finish(ax, "rows, in the order of their predictions", target, entries, [_title(rows), note], corner)


def _draw_targets(ax: Any, positions: Floats, rows: Banded) -> style.Entries:
    dots = style.dots(len(positions))
    if len(rows.quantiles) == 1:
        return [(ax.scatter(positions, rows.truth, color="C0", **dots), "row")]
    is_inside = is_in_band(rows.truth, rows.predicted)
    sides = (("inside", is_inside, "C0"), ("outside", ~is_inside, "C3"))
    return [(ax.scatter(positions[own], rows.truth[own], color=colour, **dots), name) for name, own, colour in sides]


def _band_name(quantiles: Floats) -> str:
    return f"{100 * np.ptp(quantiles):.4g}% band"


def _title(rows: Banded) -> str:
    if len(rows.quantiles) == 1:
        return f"{rows.shares_below[0]:.0%} of the rows shown lie below the quantile"
    return f"The {_band_name(rows.quantiles)} holds {rows.figures()['coverage']:.0%} of the rows shown"
