"""How good a multi-label model's predictions are, beside those of a model that ignores the features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastsvm._metrics.classes import mean_of_known
from fastsvm._metrics.curves import auc, average_precision
from fastsvm._runtime.arrays import Array, Floats, Indices


@dataclass(frozen=True)
class Labelled:
    """Rows with any number of labels each."""

    labels: Array
    truth: Array  # (rows, labels): whether the row has the label
    scores: Floats  # (rows, labels): positive where the label is predicted

    @cached_property
    def sizes(self) -> Indices:
        """How many rows each label truly has."""
        return np.asarray(self.truth.sum(axis=0))

    @cached_property
    def hits(self) -> Indices:
        """For how many of its rows each label is predicted."""
        return np.asarray((self.truth & (self.scores > 0)).sum(axis=0))

    @property
    def recalls(self) -> Floats:
        return np.asarray(self.hits / np.maximum(self.sizes, 1))

    @property
    def precisions(self) -> Floats:
        predictions = (self.scores > 0).sum(axis=0)
        return np.asarray(self.hits / np.maximum(predictions, 1))

    @cached_property
    def aucs(self) -> Floats:
        return np.array(list(map(auc, self.truth.T, self.scores.T)))

    @cached_property
    def average_precisions(self) -> Floats:
        return np.array(list(map(average_precision, self.truth.T, self.scores.T)))

    def figures(self) -> dict[str, float]:
        areas = {"auc": mean_of_known(self.aucs), "average_precision": mean_of_known(self.average_precisions)}
        return _figures(self.truth, self.scores > 0) | areas

    def baseline(self) -> dict[str, Any]:
        """The figures of always giving the labels that most rows have."""
        is_usual = 2 * self.sizes > len(self.truth)
        figures = _figures(self.truth, np.broadcast_to(is_usual, self.truth.shape))
        shares = np.where(self.sizes > 0, self.sizes / len(self.truth), np.nan)
        areas = {"auc": 0.5, "average_precision": mean_of_known(shares)}
        return {"prediction": self.labels[is_usual].tolist()} | figures | areas


def _figures(truth: Array, predicted: Array) -> dict[str, float]:
    is_wrong = truth != predicted
    micro_f1 = 2 * (truth & predicted).sum() / max(truth.sum() + predicted.sum(), 1)
    return {
        "accuracy": float(1 - is_wrong.any(axis=1).mean()),  # a row is right if all its labels are
        "hamming_loss": float(is_wrong.mean()),
        "micro_f1": float(micro_f1),
    }
