"""The rows that a picture of a model shows."""

from typing import NamedTuple

import numpy as np

from fastsvm._model.metrics import codes_of
from fastsvm._model.rules import Regression
from fastsvm._plot.style import name_of
from fastsvm._plot.support import is_support
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Array, Data, scatter
from fastsvm._validation.labels import warn_of_unknown_labels

MOST_ROWS, MOST_VALUES = 3000, 1 << 26
FEWEST_OF_A_CLASS = 100


class Shown(NamedTuple):
    X: Data
    y: Array  # targets, or places among the model's labels
    is_support: Array
    sizes: Array  # of the classes, among all the rows
    note: str  # for the title, if these are a sample


def choose_rows(model: Predictor, vectors: Data | None, X: Data, y: Array | None) -> Shown:
    """A rare class gets more than its share of a sample, so that it can be seen. Without y, it is predicted."""
    rows, is_regression = X.shape[0], isinstance(model.rule, Regression)
    shares = np.full(rows, min(MOST_ROWS, max(1, MOST_VALUES * rows // max(X.size, 1))) / rows)
    sizes = np.zeros(0, np.intp)
    if y is not None and not is_regression:
        y = codes_of(y, labels := model.labels.tolist())
        sizes = np.bincount(y, minlength=len(labels))
        warn_of_unknown_labels(model.labels, [labels[k] for k in np.flatnonzero(sizes)])
        least = min(FEWEST_OF_A_CLASS, shares[0] * rows / len(model.labels))
        shares = np.where(y < len(model.labels), np.maximum(shares, least / sizes[y]), 0)
        if not shares.any():
            return choose_rows(model, vectors, X, None)
    chosen = np.flatnonzero(scatter(rows) < shares)
    is_ringed = is_support(model, vectors, X)[chosen]
    X = X[chosen].astype(np.float64)
    y = codes_of(model.predict(X), model.labels.tolist()) if y is None else y[chosen]
    note = f"a sample of {len(chosen):,} of the {rows:,} rows" * (len(chosen) < rows)
    return Shown(X, y, is_ringed, sizes, note)


def class_names(model: Predictor) -> list[str]:
    return ["outlier", "inlier"] if model.classes is None else list(map(name_of, model.classes.tolist()))
