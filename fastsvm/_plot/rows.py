"""The rows that a picture of a model shows."""

from typing import NamedTuple

import numpy as np

from fastsvm._metrics.classes import codes_of
from fastsvm._model.model import Model
from fastsvm._model.rules import Regression
from fastsvm._plot.style import name_of, sample_note
from fastsvm._plot.support import is_support
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Array, Data, scatter
from fastsvm._validation.labels import warn_of_unknown_labels

MOST_ROWS = 3000
MOST_VALUES = 1 << 26
FEWEST_OF_A_CLASS = 100


class Shown(NamedTuple):
    X: Data
    y: Array  # targets, or places among the model's labels
    is_support: Array
    sizes: Array  # of the classes, among all the rows
    note: str  # for the title, if these are a sample


def choose_rows(model: Model, vectors: Data | None, X: Data, y: Array | None) -> Shown:
    """Sample the rows. A rare class gets more than its share, so that it can be seen. Without y, it is predicted."""
    rows = X.shape[0]
    affordable_rows = max(1, MOST_VALUES * rows // max(X.size, 1))
    share = min(MOST_ROWS, affordable_rows) / rows
    chances = np.full(rows, share)
    sizes = np.zeros(0, np.intp)
    if y is not None and not isinstance(model.rule, Regression):
        labels = model.labels.tolist()
        y = codes_of(y, labels)  # it appends the labels that the model lacks
        sizes = np.bincount(y, minlength=len(labels))
        warn_of_unknown_labels(model.labels, [labels[k] for k in np.flatnonzero(sizes)])
        fewest = min(FEWEST_OF_A_CLASS, share * rows / len(model.labels))
        is_known = y < len(model.labels)
        if not is_known.any():
            return choose_rows(model, vectors, X, None)
        chances = np.where(is_known, np.maximum(share, fewest / sizes[y]), 0)
    chosen = np.flatnonzero(scatter(rows) < chances)
    is_ringed = is_support(model, vectors, X)[chosen]
    X = X[chosen].astype(np.float64)
    y = codes_of(Predictor(model).predict(X), model.labels.tolist()) if y is None else y[chosen]
    return Shown(X, y, is_ringed, sizes, sample_note(len(chosen), rows))


def class_names(model: Model) -> list[str]:
    return ["outlier", "inlier"] if model.classes is None else list(map(name_of, model.classes.tolist()))
