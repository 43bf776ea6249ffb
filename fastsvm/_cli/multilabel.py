"""Multi-label svmlight files. A row's labels go through the command as one text, such as "1,4"."""

from typing import Any

import numpy as np

from fastsvm._cli.results import rate_lines
from fastsvm._model.metrics import auc
from fastsvm._runtime.arrays import Array, Floats
from fastsvm.io._svmlight import Lines


class LabelSets(np.ndarray[Any, Any]):
    """Such texts, one for each row."""


def sets_of(lines: Lines, file: str) -> LabelSets:
    if (is_odd := (lines.labels % 1 != 0) | (np.abs(lines.labels) > 2**53)).any():
        line = lines.numbers[np.searchsorted(np.cumsum(lines.label_counts), is_odd.argmax(), "right")]
        raise ValueError(f"{file}, line {line}: the label {lines.labels[is_odd.argmax()]:g} is not a whole number.")
    return _joined(np.split(lines.labels.astype(np.int64), np.cumsum(lines.label_counts)[:-1]))


def sets_from(indicators: Array, classes: Array) -> LabelSets:
    return _joined(classes[row > 0] for row in indicators)


def _joined(rows: Any) -> LabelSets:
    return np.array([",".join(map(str, sorted(set(row.tolist())))) for row in rows], object).view(LabelSets)


def labels_in(sets: Array) -> Array:
    return np.array(sorted({int(word) for each in set(sets.tolist()) for word in each.split(",") if word}), np.int64)


def indicators_of(sets: Array, classes: Array) -> Array:
    """A column for each class. Other labels are left out."""
    places, found = (
        {str(label): k for k, label in enumerate(classes.tolist())},
        np.zeros((len(sets), len(classes)), np.int8),
    )
    for row, each in enumerate(sets.tolist()):
        found[row, [places[word] for word in each.split(",") if word in places]] = 1
    return found


def evaluation(
    sets: Array, scores: Floats, classes: Array
) -> tuple[dict[str, float], dict[str, Any], dict[str, Any], list[str]]:
    """The model's figures, the baseline's, and those of each label, with their lines."""
    labels = np.union1d(classes, labels_in(sets))
    truth, ranks = indicators_of(sets, labels) > 0, np.full((len(sets), len(labels)), -1.0)
    ranks[:, np.searchsorted(labels, classes)] = scores
    hits, sizes = (truth & (ranks > 0)).sum(axis=0), truth.sum(axis=0)
    columns = {"precision": hits / np.maximum((ranks > 0).sum(axis=0), 1), "recall": hits / np.maximum(sizes, 1)}
    columns["class_auc"] = aucs = np.array(list(map(auc, truth.T, ranks.T)))
    usual = 2 * sizes > len(sets)
    ours = _figures(truth, ranks > 0) | {"auc": float(np.nan if np.isnan(aucs).all() else np.nanmean(aucs))}
    trivial = (
        {"prediction": labels[usual].tolist()} | _figures(truth, np.broadcast_to(usual, truth.shape)) | {"auc": 0.5}
    )
    lines = rate_lines("label", map(str, labels), sizes, *columns.values())
    return ours, trivial, {"classes": labels, "support": sizes} | columns, lines


def _figures(truth: Array, predicted: Array) -> dict[str, float]:
    """A row is accurate if all its labels are."""
    micro_f1 = 2 * (truth & predicted).sum() / max(truth.sum() + predicted.sum(), 1)
    is_wrong = truth != predicted
    return {
        "accuracy": float(1 - is_wrong.any(axis=1).mean()),
        "hamming_loss": float(is_wrong.mean()),
        "micro_f1": float(micro_f1),
    }
