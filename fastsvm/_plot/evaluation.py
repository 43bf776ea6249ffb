"""The picture of `fastsvm evaluate`."""

from typing import Any

import numpy as np

from fastsvm._metrics.classes import Classified, roc_curve
from fastsvm._metrics.regression import Regressed
from fastsvm._plot import style
from fastsvm._runtime.arrays import scatter

MOST_COUNTED, MOST_NAMED = 12, 40  # classes in the matrix
MOST_CURVES, MOST_DOTS = 10, 3000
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
    """Shaded by each row's shares, so that a rare class counts as much as a common one."""
    matrix, names = judged.confusion, list(map(style.name_of, judged.labels))
    shares = matrix / np.maximum(judged.sizes, 1)[:, None]
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="share of the true class")
    for (row, column), count in np.ndenumerate(matrix) if len(names) <= MOST_COUNTED else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        ax.text(column, row, f"{count:,}", ha="center", va="center", fontsize="small", color=colour)
    places = np.arange(0, len(names), -(-len(names) // MOST_NAMED))
    ticks, text = (
        [names[k] for k in places],
        {"parse_math": False, "fontsize": "small" if len(names) < 20 else "x-small"},
    )
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if sum(map(len, ticks)) > 45 else {}
    ax.set_xticks(places, ticks, **text, **slant)
    ax.set_yticks(places, ticks, **text)
    style.finish(ax, "predicted", "true", [], ["Confusion matrix"])


def _draw_curves(ax: Any, judged: Classified) -> None:
    """For the second of two classes, or for those that are told from the rest least well."""
    known = np.flatnonzero(~np.isnan(judged.aucs))
    is_binary = judged.scores is not None and judged.scores.shape[1] == 2
    entries: style.Entries = []
    for k in known[-1:] if is_binary else np.sort(known[np.argsort(judged.aucs[known])][:MOST_CURVES]):
        line = ax.plot(*roc_curve(judged.truth == k, np.asarray(judged.scores)[:, k]))[0]
        entries.append((line, f"{style.name_of(judged.labels[k])} (AUC {judged.aucs[k]:.3f})"))
    entries.append((ax.plot([0, 1], [0, 1], **BASELINE)[0], "baseline (AUC 0.5)"))
    title = f"ROC of the {MOST_CURVES} hardest classes" if len(known) > MOST_CURVES else "ROC"
    style.finish(ax, "false positive rate", "true positive rate", entries, [title], is_inside=True)


def _draw_predictions(ax: Any, judged: Regressed) -> None:
    truth, predicted = (values[scatter(len(values)) < MOST_DOTS / len(values)] for values in judged)
    ax.scatter(truth, predicted, **style.dots(len(truth)))
    ends = style.span(truth, 2)
    entries = [
        (ax.plot(ends, ends, color="C1", zorder=4)[0], "exact"),
        (ax.axhline(judged.truth.mean(), **BASELINE), "baseline"),
    ]
    note = f"a sample of {len(truth):,} of the {len(judged.truth):,} rows" * (len(truth) < len(judged.truth))
    style.finish(ax, "target", "prediction", entries, ["Predictions", note], is_inside=True)


def _draw_errors(ax: Any, judged: Regressed) -> None:
    errors = {"model": judged.predicted - judged.truth, "baseline": judged.truth.mean() - judged.truth}
    edges = style.span(np.concatenate(list(errors.values())), int(np.clip(2 * len(judged.truth) ** 0.5, 10, 80)))
    ours, trivial = (np.histogram(values, edges)[0] for values in errors.values())
    entries = [(ax.stairs(ours, edges, fill=True), "model"), (ax.stairs(trivial, edges, **BASELINE), "baseline")]
    style.finish(ax, "prediction - target", "rows", entries, ["Errors"])
