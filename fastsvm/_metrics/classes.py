"""How good a classifier's predictions are, beside those of a model that ignores the features."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastsvm._metrics.baseline import Comparison, is_clear_gain
from fastsvm._metrics.curves import auc, average_precision
from fastsvm._runtime.arrays import Array, Floats, Indices

LEAST_CHANCE = float(np.finfo(np.float64).eps)  # so that a certain mistake has a finite log loss


def codes_of(values: Array, labels: list[Any]) -> Indices:
    """Each value's place in `labels`, to which any that it lacks are added."""
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([places.setdefault(value, len(places)) for value in values.tolist()], np.intp)
    labels += list(places)[len(labels) :]
    return codes


def mean_of_known(figures: Floats) -> float:
    known = figures[~np.isnan(figures)]
    return float(known.mean()) if len(known) else math.nan


def balanced_accuracy(truth: Indices, is_right: Array, weights: Floats | None = None) -> float:
    """The mean recall of the classes that have any weight."""
    sizes = np.bincount(truth, weights)
    hits = np.bincount(truth, is_right if weights is None else weights * is_right)
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))


@dataclass(frozen=True)
class Classified:
    """Rows with one true label and one predicted label each."""

    labels: list[Any]  # the model's classes, and then any others that the data has
    truth: Indices  # places in `labels`
    predicted: Indices
    scores: Floats | None = None  # (rows, classes): higher for a likelier class
    chances: Floats | None = None  # (rows, classes): probabilities
    positive: int | None = None  # the place of the class of interest

    @classmethod
    def of(
        cls, classes: Array, truth: Array, predicted: Array, scores: Floats | None = None, chances: Floats | None = None
    ) -> "Classified":
        labels = classes.tolist()
        return cls(labels, codes_of(truth, labels), codes_of(predicted, labels), scores, chances)

    @cached_property
    def sizes(self) -> Indices:
        """How many rows each label truly has."""
        return np.bincount(self.truth, minlength=len(self.labels))

    @cached_property
    def hits(self) -> Indices:
        """How many of each label's rows are predicted right."""
        return np.bincount(self.truth[self.truth == self.predicted], minlength=len(self.labels))

    @property
    def recalls(self) -> Floats:
        return np.asarray(self.hits / np.maximum(self.sizes, 1))

    @property
    def precisions(self) -> Floats:
        """Each label's precision, which is 0 if it is never predicted."""
        predictions = np.bincount(self.predicted, minlength=len(self.labels))
        return np.asarray(self.hits / np.maximum(predictions, 1))

    @property
    def confusion(self) -> Indices:
        """The confusion matrix: a row for each true label, and a column for each predicted one."""
        count = len(self.labels)
        return np.bincount(self.truth * count + self.predicted, minlength=count**2).reshape(count, count)

    @cached_property
    def aucs(self) -> Floats:
        """Each label's AUC against the rest, or NaN if it has no scores."""
        return self._of_each_label(auc)

    @cached_property
    def average_precisions(self) -> Floats:
        return self._of_each_label(average_precision)

    def _of_each_label(self, area: Callable[[Array, Floats], float]) -> Floats:
        areas = np.full(len(self.labels), math.nan)
        if self.scores is not None:
            for label, scores in enumerate(self.scores.T):
                areas[label] = area(self.truth == label, scores)
        return areas

    def _of_interest(self, by_label: Floats) -> float:
        """The positive class's figure, or without one the mean."""
        return mean_of_known(by_label) if self.positive is None else float(by_label[self.positive])

    def figures(self) -> dict[str, float]:
        figures = {
            "accuracy": float(self.hits.sum() / len(self.truth)),
            "balanced_accuracy": balanced_accuracy(self.truth, self.truth == self.predicted),
        }
        if self.scores is not None:
            figures["auc"] = mean_of_known(self.aucs)
            figures["average_precision"] = self._of_interest(self.average_precisions)
        if self.chances is not None:
            figures["log_loss"] = _log_loss(self.truth, self.chances)
        return figures

    def baseline(self) -> dict[str, Any]:
        """The figures of always giving the commonest label, with the labels' shares as probabilities."""
        shares = self.sizes[self.sizes > 0] / len(self.truth)
        figures = {
            "prediction": self.labels[self.sizes.argmax()],
            "accuracy": float(shares.max()),
            "balanced_accuracy": 1 / len(shares),
        }
        if self.scores is not None:
            figures["auc"] = 0.5
            is_unknown = np.isnan(self.average_precisions)
            figures["average_precision"] = self._of_interest(np.where(is_unknown, np.nan, self.sizes / len(self.truth)))
        if self.chances is not None:
            figures["log_loss"] = float(0.0 - shares @ np.log(shares))  # never -0
        return figures

    def beside_baseline(self) -> Comparison:
        is_constant = np.ptp(self.predicted) == 0
        only = [self.labels[self.predicted[0]]] if is_constant else []
        return Comparison(len(self.truth), self.figures(), self.baseline(), only)

    def clearly_beats_baseline(self) -> bool:
        is_right = self.predicted == self.truth
        is_commonest = self.truth == self.sizes.argmax()
        return is_clear_gain(is_right.astype(np.float64) - is_commonest)


def _log_loss(truth: Indices, chances: Floats) -> float:
    """The mean of -log(the true label's chance). A label that the model lacks has no chance."""
    known = np.flatnonzero(truth < chances.shape[1])
    given = np.zeros(len(truth), chances.dtype)
    given[known] = chances[known, truth[known]]
    return float(-np.log(given.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)).mean())
