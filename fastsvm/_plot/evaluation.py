"""The picture of `fastsvm evaluate`."""

import math
from typing import Any

import numpy as np

from fastsvm._metrics.classes import Classified, roc_curve
from fastsvm._metrics.regression import Regressed
from fastsvm._plot import style
from fastsvm._runtime.arrays import scatter

MOST_COUNTED = 12  # classes, for the matrix to show its counts
MOST_NAMED = 40  # classes along its sides
MOST_CURVES = 10
MOST_DOTS = 3000
BASELINE = {"color": style.INK, "linestyle": "dashed", "linewidth": 1, "zorder": 4}


def draw(figure: Any, judged: Classified | Regressed) -> None:
    left, right = figure.subplots(1, 2)
    if isinstance(judged, Classified):
        _draw_confusion(left, judged)
        _draw_curves(right, judged)
    else:
        _draw_predictions(left, judged)
        _draw_errors(right, judged)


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


def _draw_curves(ax: Any, judged: Classified) -> None:
    """ROC curves: for the second of two classes, or for the classes that are told from the rest least well."""
    known = np.flatnonzero(~np.isnan(judged.aucs))
    is_binary = judged.scores is not None and judged.scores.shape[1] == 2
    hardest_first = known[np.argsort(judged.aucs[known])]
    drawn = known[-1:] if is_binary else np.sort(hardest_first[:MOST_CURVES])
    entries: style.Entries = []
    for k in drawn:
        curve = roc_curve(judged.truth == k, np.asarray(judged.scores)[:, k])
        (line,) = ax.plot(*curve)
        entries.append((line, f"{style.name_of(judged.labels[k])} (AUC {judged.aucs[k]:.3f})"))
    (diagonal,) = ax.plot([0, 1], [0, 1], **BASELINE)
    entries.append((diagonal, "baseline (AUC 0.5)"))
    title = f"ROC of the {MOST_CURVES} hardest classes" if len(known) > MOST_CURVES else "ROC"
    style.finish(ax, "false positive rate", "true positive rate", entries, [title], is_inside=True)


def _draw_predictions(ax: Any, judged: Regressed) -> None:
    rows = len(judged.truth)
    is_shown = scatter(rows) < MOST_DOTS / rows
    truth = judged.truth[is_shown]
    ax.scatter(truth, judged.predicted[is_shown], **style.dots(len(truth)))
    ends = style.span(truth, 2)
    (diagonal,) = ax.plot(ends, ends, color="C1", zorder=4)
    mean = ax.axhline(judged.truth.mean(), **BASELINE)
    entries = [(diagonal, "exact"), (mean, "baseline")]
    notes = ["Predictions", style.sample_note(len(truth), rows)]
    style.finish(ax, "target", "prediction", entries, notes, is_inside=True)


def _draw_errors(ax: Any, judged: Regressed) -> None:
    """Histograms of the model's errors, and of those of always predicting the mean."""
    errors = judged.predicted - judged.truth
    baseline_errors = judged.truth.mean() - judged.truth
    resolution = int(np.clip(2 * len(errors) ** 0.5, 10, 80))
    edges = style.span(np.concatenate([errors, baseline_errors]), resolution)
    filled = ax.stairs(np.histogram(errors, edges)[0], edges, fill=True)
    outline = ax.stairs(np.histogram(baseline_errors, edges)[0], edges, **BASELINE)
    style.finish(ax, "prediction - target", "rows", [(filled, "model"), (outline, "baseline")], ["Errors"])
