"""Decision values by class: a view of a classifier that shows its decision, whatever the number of features."""

from typing import Any

import numpy as np

from fastsvm._model.model import Model
from fastsvm._model.pairs import signs_by_pair
from fastsvm._model.rules import OneVsOne
from fastsvm._plot import style
from fastsvm._plot.rows import Shown, class_names
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Floats, scatter

MOST_CLASSES = 30
BINS = 40
BATCH_VALUES = 1 << 22


def draw(ax: Any, model: Model, shown: Shown) -> Any:
    """Draw a band of dots for each class, which is thick where its rows are dense."""
    names = class_names(model)
    colours = style.colours(len(names))
    values = _values(model, shown)
    is_wrong = Predictor(model).predict(shown.X) != model.labels[shown.y]
    counts = np.bincount(shown.y, minlength=len(names))
    present = int(np.count_nonzero(counts))
    largest_first = np.argsort(-counts, kind="stable")
    bands = np.sort(largest_first[: min(MOST_CLASSES, present)])
    edges = style.span(np.r_[values, -1, 1], BINS + 1)
    separator = "\n" if len(bands) <= 8 else ": "
    ticks = []
    for height, label in enumerate(bands):
        is_own = shown.y == label
        own = values[is_own]
        ax.scatter(own, height + swarm_offsets(own, edges), color=colours[label], **style.dots(len(values)))
        words = [names[label]]
        if len(shown.sizes):
            words.append(f"{shown.sizes[label]:,} rows, {1 - is_wrong[is_own].mean():.0%} right")
        ticks.append(separator.join(filter(None, words)))
    ax.set_yticks(range(len(bands)), ticks, parse_math=False, fontsize="small" if len(bands) <= 15 else "x-small")
    ax.set(xlim=edges[[0, -1]], ylim=(len(bands) - 0.4, -0.6))
    across = "decision value" if len(names) == 2 else "decision value for the row's class, against its closest rival"
    return style.finish(ax, across, "", _draw_sides(ax, model, edges), _title_lines(shown, present))


def swarm_offsets(values: Floats, edges: Floats) -> Floats:
    """How far each dot lies from the middle of its band: further, where the values are dense."""
    counts, _ = np.histogram(values, edges)
    density = np.convolve(counts, [1, 2, 1], "same")
    middles = (edges[1:] + edges[:-1]) / 2
    thickness = 0.8 * np.interp(values, middles, density / density.max())
    return np.asarray(thickness * (scatter(len(values)) - 0.5))


def _title_lines(shown: Shown, classes: int) -> list[str]:
    lines = ["Decision values by class"]
    if classes > MOST_CLASSES:
        lines.append(f"the {MOST_CLASSES} largest classes")
    lines.append(shown.note)
    if shown.is_support.any():
        lines.append(style.support_note(shown.is_support))
    return lines


def _values(model: Model, shown: Shown) -> Floats:
    """Each row's place along its band."""
    if len(model.labels) < 2:
        return np.ones(len(shown.y))
    if len(model.labels) == 2:
        return Predictor(model).decision_function(shown.X)
    if isinstance(model.rule, OneVsOne):
        model = model._replace(rule=model.rule._replace(shape="ovo"))
    predictor = Predictor(model)
    step = max(1, BATCH_VALUES // len(model.function.intercepts))
    batches = [slice(start, start + step) for start in range(0, len(shown.y), step)]
    return np.concatenate([_leads(predictor, shown.X[batch], shown.y[batch]) for batch in batches])


def _leads(predictor: Predictor, X: Any, labels: Any) -> Floats:
    """How far each row's own class is ahead of its closest rival. Above 0, it beats every other."""
    model = predictor.model
    values = predictor.decision_function(X)
    if isinstance(model.rule, OneVsOne):
        signs = signs_by_pair(labels, len(model.labels))
        return np.asarray(np.where(signs != 0, signs * values, np.inf).min(axis=1))
    is_own = labels[:, None] == np.arange(len(model.labels))
    best_rivals = np.where(is_own, -np.inf, values).max(axis=1)
    return np.asarray((values[is_own] - best_rivals).clip(-1e3, 1e3))


def _draw_sides(ax: Any, model: Model, edges: Floats) -> style.Entries:
    """Draw the boundary and the margins, and shade what is predicted on each side."""
    boundary = np.clip(model.boundary, edges[0], edges[-1])
    entries: style.Entries = [(ax.axvline(boundary, color=style.INK, linewidth=1), "boundary")]
    if model.classes is not None:
        margins = [ax.axvline(x, color=style.INK, linewidth=0.7, linestyle="dashed") for x in (-1, 1)]
        entries.append((margins[0], "margin"))
    if len(model.labels) != 2:
        losing_side = ax.axvspan(edges[0], 0, color="0.5", alpha=0.12, lw=0)
        return [*entries, (losing_side, "loses to a rival")]
    at_ends = model.labeller.labels(edges[[0, -1], None]).tolist()
    for end, label in zip(edges[[0, -1]], at_ends, strict=True):
        place = model.labels.tolist().index(label)
        side = ax.axvspan(boundary, end, color=style.colours(2)[place], alpha=0.1, lw=0)
        entries.append((side, f"predicted {class_names(model)[place]}"))
    return entries
