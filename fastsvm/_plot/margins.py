"""Decision values by class: a view of a classifier that shows its decision, whatever the number of features."""

from typing import Any

import numpy as np

from fastsvm._model.pairs import signs_by_pair
from fastsvm._model.rules import OneVsOne
from fastsvm._plot import style
from fastsvm._plot.rows import Shown, class_names
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Floats, scatter

MOST_CLASSES = 30
BINS = 40
BATCH_VALUES = 1 << 22


def draw(ax: Any, model: Predictor, shown: Shown) -> Any:
    """A band for each class, which is thick where its rows are dense."""
    names, values = class_names(model), _values(model, shown)
    is_wrong = model.predict(shown.X) != model.labels[shown.y]
    counts = np.bincount(shown.y, minlength=len(names))
    bands = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(counts))])
    limits, ticks = style.span(np.r_[values, -1, 1], BINS + 1), []
    for height, (label, colour) in enumerate(zip(bands, style.colours(len(names))[bands], strict=True)):
        own = values[is_own := shown.y == label]
        density = np.convolve(np.histogram(own, limits)[0], [1, 2, 1], "same")
        spread = 0.8 * np.interp(own, (limits[1:] + limits[:-1]) / 2, density / density.max())
        ax.scatter(own, height + spread * (scatter(len(own)) - 0.5), color=colour, **style.dots(len(values)))
        right = f"{shown.sizes[label]:,} rows, {1 - is_wrong[is_own].mean():.0%} right" if len(shown.sizes) else ""
        ticks.append(("\n" if len(bands) <= 8 else ": ").join(filter(None, [names[label], right])))
    ax.set_yticks(range(len(bands)), ticks, parse_math=False, fontsize="small" if len(bands) <= 15 else "x-small")
    ax.set(xlim=limits[[0, -1]], ylim=(len(bands) - 0.4, -0.6))
    notes = [f"the {MOST_CLASSES} largest classes" * bool(np.count_nonzero(counts) > MOST_CLASSES), shown.note]
    notes.append(f"{shown.is_support.mean():.0%} of the rows shown are support vectors" * bool(shown.is_support.any()))
    across = "decision value" if len(names) == 2 else "decision value for the row's class, against its closest rival"
    return style.finish(ax, across, "", _draw_sides(ax, model, limits), ["Decision values by class", *notes])


def _values(model: Predictor, shown: Shown) -> Floats:
    if len(model.labels) <= 2:
        return model.decision_function(shown.X) if len(model.labels) == 2 else np.ones(len(shown.y))
    step = max(1, BATCH_VALUES // len(model.function.intercepts))
    return np.concatenate(
        [_leads(model, shown.X[at : at + step], shown.y[at : at + step]) for at in range(0, len(shown.y), step)]
    )


def _leads(model: Predictor, X: Any, labels: Any) -> Floats:
    """Above 0, a row's own class beats every other."""
    if isinstance(model.rule, OneVsOne):
        values = model.with_rule(model.rule._replace(shape="ovo")).decision_function(X)
        signs = signs_by_pair(labels, len(model.labels))
        return np.asarray(np.where(signs != 0, signs * values, np.inf).min(axis=1))
    values, is_own = model.decision_function(X), labels[:, None] == np.arange(len(model.labels))
    return np.asarray((values[is_own] - np.where(is_own, -np.inf, values).max(axis=1)).clip(-1e3, 1e3))


def _draw_sides(ax: Any, model: Predictor, limits: Floats) -> style.Entries:
    entries: style.Entries = [(ax.axvline(0, color=style.INK, linewidth=1), "boundary")]
    if model.classes is not None:
        margins = [ax.axvline(x, color=style.INK, linewidth=0.7, linestyle="dashed") for x in (-1, 1)]
        entries.append((margins[0], "margin"))
    if len(model.labels) == 2:
        sides = zip(limits[[0, -1]], style.colours(2), class_names(model), strict=True)
        return entries + [(ax.axvspan(0, end, color=c, alpha=0.1, lw=0), f"predicted {name}") for end, c, name in sides]
    return [*entries, (ax.axvspan(limits[0], 0, color="0.5", alpha=0.12, lw=0), "loses to a rival")]
