"""Multi-label svmlight files. A row's labels go through the command as one text, such as "1,4"."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastsvm._metrics.label_sets import Labelled
from fastsvm._runtime.arrays import Array, Floats
from fastsvm.io._svmlight import Lines


class LabelSets(np.ndarray[Any, Any]):
    """A text of labels for each row. The class tells it from an array of single labels that are text."""


def sets_of(lines: Lines, file: str) -> LabelSets:
    """The labels of a file's lines, which must be whole numbers."""
    ends = np.cumsum(lines.label_counts)
    is_odd = (lines.labels % 1 != 0) | (np.abs(lines.labels) > 2**53)
    if is_odd.any():
        first = is_odd.argmax()
        line = lines.numbers[np.searchsorted(ends, first, "right")]
        raise ValueError(f"{file}, line {line}: the label {lines.labels[first]:g} is not a whole number.")
    return _joined(np.split(lines.labels.astype(np.int64), ends[:-1]))


def sets_from(indicators: Array, classes: Array) -> LabelSets:
    """For each row, the classes whose columns are positive."""
    return _joined(classes[row > 0] for row in indicators)


def _joined(rows: Iterable[Array]) -> LabelSets:
    texts = [",".join(map(str, sorted(set(row.tolist())))) for row in rows]
    return np.array(texts, object).view(LabelSets)


def labels_in(sets: Array) -> Array:
    """Every label that any row has, in order."""
    labels = {int(word) for text in set(sets.tolist()) for word in text.split(",") if word}
    return np.array(sorted(labels), np.int64)


def indicators_of(sets: Array, classes: Array) -> Array:
    """A column of 0 and 1 for each class. Other labels are left out."""
    columns = {str(label): column for column, label in enumerate(classes.tolist())}
    indicators = np.zeros((len(sets), len(classes)), np.int8)
    for row, text in enumerate(sets.tolist()):
        indicators[row, [columns[word] for word in text.split(",") if word in columns]] = 1
    return indicators


def labelled(sets: Array, scores: Floats, classes: Array) -> Labelled:
    """The true labels beside a model's scores. A label that the model lacks is never predicted."""
    labels = np.union1d(classes, labels_in(sets))
    all_scores = np.full((len(sets), len(labels)), -1.0)
    all_scores[:, np.searchsorted(labels, classes)] = scores
    return Labelled(labels, indicators_of(sets, labels) > 0, all_scores)
