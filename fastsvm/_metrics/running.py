"""LIBSVM's figures, gathered chunk by chunk from more predictions than memory need hold."""

import math
from collections import Counter
from typing import Any, TypeAlias

import numpy as np

from fastsvm._metrics.baseline import Comparison
from fastsvm._metrics.regression import is_in_band, pinball_losses
from fastsvm._runtime.arrays import Array

MOST_LABELS = 10_000  # that are counted: more than a model of the command has


class RunningAccuracy:
    """A classifier's figures."""

    def __init__(self) -> None:
        self.rows = 0
        self.correct = 0
        self.labels: Counter[Any] = Counter()  # the true ones
        self.hits: Counter[Any] = Counter()
        self.predictions: set[Any] = set()

    def add(self, predicted: Array, truth: Array) -> None:
        right = predicted[predicted.astype(object) == truth.astype(object)]
        self.rows += len(truth)
        self.correct += len(right)
        self.hits.update(right.tolist())
        self.predictions.update(predicted.tolist())
        if len(self.labels) < MOST_LABELS:
            self.labels.update(truth.tolist())

    def figures(self) -> dict[str, Any]:
        return {"accuracy": self.correct / self.rows, "correct": self.correct}

    def beside_baseline(self) -> Comparison:
        recalls = [self.hits[label] / size for label, size in self.labels.items()]
        commonest, its_size = self.labels.most_common(1)[0]
        ours = {"accuracy": self.correct / self.rows, "balanced_accuracy": sum(recalls) / len(recalls)}
        trivial = {"prediction": commonest, "accuracy": its_size / self.rows, "balanced_accuracy": 1 / len(recalls)}
        only = list(self.predictions) if len(self.predictions) == 1 else []
        return Comparison(self.rows, ours, trivial, only)


class RunningErrors:
    """A regressor's figures."""

    def __init__(self) -> None:
        self.rows = 0
        self.squared_error = 0.0
        self.origin = 0.0  # the first target. The moments are about it, so that an offset does not cancel
        self.moments = np.zeros((3, 3))  # the sums of products of 1, the prediction and the target

    def add(self, predicted: Array, truth: Array) -> None:
        if not self.rows:
            self.origin = float(truth[0])
        self.rows += len(truth)
        with np.errstate(all="ignore"):
            columns = np.array([np.ones(len(truth)), predicted - self.origin, truth - self.origin])
            self.moments += np.einsum("ir,jr->ij", columns, columns)
            self.squared_error += float(np.square(predicted - truth).sum())

    def figures(self) -> dict[str, Any]:
        with np.errstate(all="ignore"):
            sums = self.moments[0, 1:]
            spread = self.moments[1:, 1:] - np.outer(sums, sums) / self.rows
            correlation = float(spread[0, 1] ** 2 / (spread[0, 0] * spread[1, 1]))
        return {"mean_squared_error": self.squared_error / self.rows, "squared_correlation": correlation}

    def beside_baseline(self) -> Comparison:
        with np.errstate(all="ignore"):
            mean = self.moments[2, 0] / self.rows
            variance = self.moments[2, 2] / self.rows - mean * mean
            trivial = {"prediction": self.origin + mean, "rmse": math.sqrt(max(variance, 0))}
        return Comparison(self.rows, {"rmse": math.sqrt(self.squared_error / self.rows)}, trivial, [])


class RunningTargets:
    """The figures of each of several targets."""

    def __init__(self, names: list[str]) -> None:
        self.rows = 0
        self.by_name = {name: RunningErrors() for name in names}

    def add(self, predicted: Array, truth: Array) -> None:
        self.rows += len(truth)
        for errors, *columns in zip(self.by_name.values(), predicted.T, truth.T, strict=True):
            errors.add(*columns)

    def figures(self) -> dict[str, Any]:
        return {"targets": {name: errors.figures() for name, errors in self.by_name.items()}}


class RunningBand:
    """The figures of one or more quantiles."""

    def __init__(self, quantiles: Array) -> None:
        self.quantiles = quantiles
        self.rows = 0
        self.loss = 0.0
        self.inside = 0

    def add(self, predicted: Array, truth: Array) -> None:
        self.rows += len(truth)
        self.loss += float(pinball_losses(truth, predicted, self.quantiles).mean(axis=1).sum())
        self.inside += int(is_in_band(truth, predicted.reshape(len(truth), -1)).sum())

    def figures(self) -> dict[str, Any]:
        figures = {"pinball_loss": self.loss / self.rows}
        if len(self.quantiles) > 1:
            figures["coverage"] = self.inside / self.rows
        return figures


RunningScore: TypeAlias = RunningAccuracy | RunningErrors | RunningTargets | RunningBand


def running_score(is_regression: bool, quantiles: Array | None, targets: list[str]) -> RunningScore:
    """The kind that suits a model. `targets` are the names of a regressor's, if it has several."""
    if not is_regression:
        return RunningAccuracy()
    if quantiles is not None:
        return RunningBand(quantiles)
    return RunningTargets(targets) if len(targets) > 1 else RunningErrors()
