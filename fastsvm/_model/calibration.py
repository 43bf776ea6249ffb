"""What turns decision values into probabilities."""

from typing import NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Floats

DENSITY_MARKS = 10


class Sigmoids(NamedTuple):
    """Platt's A and B for each problem: the positive side has probability 1 / (1 + exp(A f + B))."""

    slopes: Floats
    offsets: Floats

    def log_odds(self, values: Floats) -> Floats:
        return -(self.slopes * values + self.offsets)

    def chances(self, values: Floats) -> Floats:
        return _logistic(self.log_odds(values)).clip(1e-15, 1 - 1e-15)


class ClassSigmoids(Sigmoids):
    """A sigmoid of each class's score against the rest, even in a one-vs-one model. Two have only the second's."""


class Softmax(NamedTuple):
    """For classes that were trained together: each one's probability is in proportion to exp(-(A f + B))."""

    slopes: Floats
    offsets: Floats

    def chances(self, values: Floats) -> Floats:
        """The probabilities, each divided by its row's largest."""
        logits = -(self.slopes * values + self.offsets)
        with np.errstate(under="ignore"):
            return np.asarray(np.exp(logits - logits.max(axis=1, keepdims=True)))


class LossLink(NamedTuple):
    """The probability at which a decision value minimises the loss: "log_loss" or "modified_huber"."""

    loss: str

    def chances(self, values: Floats) -> Floats:
        if self.loss == "log_loss":
            return _logistic(values)
        return np.asarray((values.clip(-1, 1) + 1) / 2)


class DensityMarks(NamedTuple):
    """LIBSVM's calibration for one class: decision values at which the chance of being normal rises by a tenth."""

    marks: Floats

    def chances(self, values: Floats) -> Floats:
        marks_passed = np.searchsorted(self.marks, values, side="right")
        return np.asarray((marks_passed / DENSITY_MARKS).clip(0.001, 0.999))


class LaplaceNoise(NamedTuple):
    """LIBSVM's calibration for regression: a target is the prediction plus Laplace noise of this scale."""

    scale: float


def _logistic(values: Floats) -> Floats:
    with np.errstate(under="ignore"):
        return np.asarray(np.exp(-np.logaddexp(0, -values)))
