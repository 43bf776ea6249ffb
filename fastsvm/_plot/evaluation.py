"""The picture of `fastsvm evaluate`."""

import math
from itertools import islice
from typing import Any

import numpy as np

from fastsvm._metrics.classes import Classified
from fastsvm._metrics.curves import Counts, precision_curve, reliability_curve, roc_curve
from fastsvm._metrics.regression import Banded, Regressed, Several
from fastsvm._plot import band, style
from fastsvm._runtime.arrays import Floats, scatter

MOST_COUNTED = 12  # classes, for the matrix to show its counts
MOST_NAMED = 40  # classes along its sides
MOST_CURVES = 10
MOST_TARGETS = 4
MOST_DOTS = 3000
BASELINE = {"color": style.INK, "linestyle": "dashed", "linewidth": 1, "zorder": 4}


def draw(figure: Any, judged: Classified | Regressed | Banded | Several) -> None:
    if isinstance(judged, Classified):
        _draw_classified(figure, judged)
    elif isinstance(judged, Banded):
        _draw_band(figure, judged)
    else:
        is_single = isinstance(judged, Regressed)
        targets = {"": judged} if isinstance(judged, Regressed) else dict(zip(judged.names, judged.each, strict=True))
        rows = min(len(targets), MOST_TARGETS)
        panels = iter(_panels(figure, rows, 2))
        for name, target in islice(targets.items(), rows):
            _draw_predictions(next(panels), target, "" if is_single else f" of {style.name_of(name)}")
            _draw_errors(next(panels), target)
        if rows < len(targets):
            figure.suptitle(f"The first {rows} of {len(targets)} targets")


def _panels(figure: Any, rows: int, columns: int) -> list[Any]:
    figure.set_size_inches(5.5 * columns, 4.8 if rows == 1 else 4.3 * rows)
    return list(figure.subplots(rows, columns).flat)


def _draw_classified(figure: Any, judged: Classified) -> None:
    """Reliability has a panel only if there are probabilities."""
    matrix, roc, precision, *rest = _panels(figure, 1, 3) if judged.chances is None else _panels(figure, 2, 2)
    _draw_confusion(matrix, judged)
    drawn, whose = _classes_to_draw(judged)
    _draw_roc(roc, judged, drawn, whose)
    _draw_precision(precision, judged, drawn, whose)
    if judged.chances is not None:
        _draw_reliability(rest[0], judged, judged.chances, drawn, whose)


def _draw_confusion(ax: Any, judged: Classified) -> None:
    """The confusion matrix, shaded by each row's shares, so that a rare class counts as much as a common one."""
    matrix = judged.confusion
    shares = matrix / np.maximum(judged.sizes, 1)[:, None]
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="share of the true class")
    if len(matrix) <= MOST_COUNTED:
        for (row, column), count in np.ndenumerate(matrix):
            colour = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", fontsize="small", color=colour)
    _name_classes(ax, [style.name_of(label) for label in judged.labels])
    style.finish(ax, "predicted", "true", [], ["Confusion matrix"])


def _name_classes(ax: Any, names: list[str]) -> None:
    step = math.ceil(len(names) / MOST_NAMED)
    places = np.arange(0, len(names), step)
    ticks = names[::step]
    text = {"parse_math": False, "fontsize": "small" if len(names) < 20 else "x-small"}
    is_crowded = sum(map(len, ticks)) > 45
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(places, ticks, **text, **slant)
    ax.set_yticks(places, ticks, **text)


def _classes_to_draw(judged: Classified) -> tuple[list[int], str]:
    """The positive class, or those that are told from the rest least well. With them come words for a title."""
    known = np.flatnonzero(~np.isnan(judged.aucs))
    if not len(known) or judged.positive not in (None, *known):
        return [], "\n(a curve needs rows of the class, and of others)"
    if judged.positive is not None:
        return [judged.positive], ""
    hardest = np.sort(known[np.argsort(judged.aucs[known])][:MOST_CURVES]).tolist()
    return hardest, f" of the {MOST_CURVES} hardest classes" if len(known) > MOST_CURVES else ""


def _draw_roc(ax: Any, judged: Classified, drawn: list[int], whose: str) -> None:
    entries: style.Entries = []
    for k in drawn:
        (line,) = ax.plot(*roc_curve(judged.truth == k, np.asarray(judged.scores)[:, k]))
        entries.append((line, f"{style.name_of(judged.labels[k])} (AUC {judged.aucs[k]:.3f})"))
    (diagonal,) = ax.plot([0, 1], [0, 1], **BASELINE)
    entries.append((diagonal, "baseline (AUC 0.5)"))
    if len(drawn) == 1:
        counts = _counts_of_labels(judged, drawn[0])
        entries.append(_mark_labels(ax, 1 - counts.specificity(), counts.recall()))
    style.finish(ax, "false positive rate", "true positive rate", entries, [f"ROC{whose}"], "lower right")


def _draw_precision(ax: Any, judged: Classified, drawn: list[int], whose: str) -> None:
    entries: style.Entries = []
    for k in drawn:
        recalls, precisions = precision_curve(judged.truth == k, np.asarray(judged.scores)[:, k])
        (line,) = ax.step(np.append(0, recalls), np.append(precisions[0], precisions), where="pre")
        entries.append((line, f"{style.name_of(judged.labels[k])} (average {judged.average_precisions[k]:.3f})"))
    if len(drawn) == 1:
        share = judged.sizes[drawn[0]] / len(judged.truth)
        entries.append((ax.axhline(share, **BASELINE), f"baseline ({share:.3f})"))
        counts = _counts_of_labels(judged, drawn[0])
        if counts.true + counts.false:
            entries.append(_mark_labels(ax, counts.recall(), counts.precision()))
    ax.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
    style.finish(ax, "recall", "precision", entries, [f"Precision and recall{whose}"], "best")


def _counts_of_labels(judged: Classified, label: int) -> Counts:
    return Counts.of(judged.truth == label, judged.predicted == label)


def _mark_labels(ax: Any, across: float, up: float) -> tuple[Any, str]:
    """Mark where on a curve the model's own labels lie."""
    (dot,) = ax.plot(across, up, "o", color="C3", zorder=5)
    return dot, "the model's labels"


def _draw_reliability(ax: Any, judged: Classified, chances: Floats, drawn: list[int], whose: str) -> None:
    entries: style.Entries = []
    largest = 0.0
    for k in drawn:
        means, shares = reliability_curve(judged.truth == k, chances[:, k])
        (line,) = ax.plot(means, shares, marker="o", markersize=4)
        entries.append((line, style.name_of(judged.labels[k])))
        largest = max(largest, means.max(), shares.max())
    ends = [0, min(1, 1.1 * largest) or 1]
    (diagonal,) = ax.plot(ends, ends, **BASELINE)
    entries.append((diagonal, "reliable"))
    style.finish(ax, "predicted probability", "share that is of the class", entries, [f"Reliability{whose}"], "best")


def _draw_band(figure: Any, judged: Banded) -> None:
    left, right = _panels(figure, 1, 2)
    rows = len(judged.truth)
    is_shown = scatter(rows) < MOST_DOTS / rows
    sample = judged._replace(truth=judged.truth[is_shown], predicted=judged.predicted[is_shown])
    band.draw_by_rank(left, sample, "target", style.sample_note(len(sample.truth), rows), "upper left")
    (dots,) = right.plot(judged.quantiles, judged.shares_below, "o", zorder=5)
    (diagonal,) = right.plot([0, 1], [0, 1], **BASELINE)
    entries = [(dots, "model"), (diagonal, "reliable")]
    style.finish(right, "quantile", "share of the rows below it", entries, ["Reliability"], "lower right")


def _draw_predictions(ax: Any, judged: Regressed, whose: str) -> None:
    rows = len(judged.truth)
    is_shown = scatter(rows) < MOST_DOTS / rows
    truth = judged.truth[is_shown]
    ax.scatter(truth, judged.predicted[is_shown], **style.dots(len(truth)))
    ends = style.span(truth, 2)
    (diagonal,) = ax.plot(ends, ends, color="C1", zorder=4)
    mean = ax.axhline(judged.truth.mean(), **BASELINE)
    entries = [(diagonal, "exact"), (mean, "baseline")]
    notes = [f"Predictions{whose}", style.sample_note(len(truth), rows)]
    style.finish(ax, "target", "prediction", entries, notes, "lower right")


def _draw_errors(ax: Any, judged: Regressed) -> None:
    """Histograms of the model's errors, and of those of always predicting the mean."""
    errors = judged.predicted - judged.truth
    baseline_errors = judged.truth.mean() - judged.truth
    resolution = int(np.clip(2 * len(errors) ** 0.5, 10, 80))
    edges = style.span(np.concatenate([errors, baseline_errors]), resolution)
    filled = ax.stairs(np.histogram(errors, edges)[0], edges, fill=True)
    outline = ax.stairs(np.histogram(baseline_errors, edges)[0], edges, **BASELINE)
    style.finish(ax, "prediction - target", "rows", [(filled, "model"), (outline, "baseline")], ["Errors"])
