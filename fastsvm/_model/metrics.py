"""How good predictions are, beside those of a model that ignores the features."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, Floats, Indices

LEAST_CHANCE = float(np.finfo(np.float64).eps)  # so that a certain mistake has a finite log loss


class Scores(NamedTuple):
    rows: int
    ours: dict[str, float]
    trivial: dict[str, Any]
    only: list[Any]  # the one label that is ever predicted, if there is one


def codes_of(values: Array, labels: list[Any]) -> Indices:
    """Each value's place in `labels`, to which any that it lacks are added."""
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([places.setdefault(value, len(places)) for value in values.tolist()], np.intp)
    labels += list(places)[len(labels) :]
    return codes


def roc_curve(is_positive: Array, scores: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The false and true positive rates as the threshold falls. Equal scores move together."""
    order, weights = np.argsort(-scores), np.ones(len(scores)) if weights is None else weights
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    false, true = (np.append(0, np.cumsum((weights * side)[order])[ends]) for side in (~is_positive, is_positive))
    with np.errstate(invalid="ignore"):
        return false / false[-1], true / true[-1]


def auc(is_positive: Array, scores: Floats, weights: Floats | None = None) -> float:
    """NaN unless both sides have rows."""
    false, true = roc_curve(is_positive, scores, weights)
    return float(np.diff(false) @ (true[1:] + true[:-1]) / 2)


class _Classified(NamedTuple):
    labels: list[Any]  # the model's classes, and then any others that the data has
    truth: Indices
    predicted: Indices
    scores: Floats | None = None  # (rows, classes): higher for a likelier class
    chances: Floats | None = None  # the same, as probabilities


class Classified(_Classified):
    @classmethod
    def of(cls, classes: Array, truth: Array, predicted: Array, *more: Floats | None) -> "Classified":
        return cls(labels := classes.tolist(), codes_of(truth, labels), codes_of(predicted, labels), *more)

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.truth, minlength=len(self.labels))

    @cached_property
    def hits(self) -> Indices:
        return np.bincount(self.truth[self.truth == self.predicted], minlength=len(self.labels))

    @property
    def recalls(self) -> Floats:
        return np.asarray(self.hits / np.maximum(self.sizes, 1))

    @property
    def precisions(self) -> Floats:
        """0 for a class that is never predicted."""
        return np.asarray(self.hits / np.maximum(np.bincount(self.predicted, minlength=len(self.labels)), 1))

    @property
    def confusion(self) -> Indices:
        """A row for each true label, and a column for each predicted one."""
        count = len(self.labels)
        return np.bincount(self.truth * count + self.predicted, minlength=count**2).reshape(count, count)

    @cached_property
    def aucs(self) -> Floats:
        """Each class against the rest."""
        found = [] if self.scores is None else [auc(self.truth == k, column) for k, column in enumerate(self.scores.T)]
        return np.array(found + [math.nan] * (len(self.labels) - len(found)))

    def figures(self) -> dict[str, float]:
        figures = {"accuracy": self.hits.sum() / len(self.truth)}
        figures["balanced_accuracy"] = self.recalls[self.sizes > 0].mean()
        if self.scores is not None:
            known = self.aucs[~np.isnan(self.aucs)]
            figures["auc"] = known.mean() if len(known) else math.nan
        if self.chances is not None:
            is_known = self.truth < self.chances.shape[1]
            given = is_known * self.chances[np.arange(len(self.truth)), self.truth * is_known]
            figures["log_loss"] = -np.log(given.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)).mean()
        return {name: float(value) for name, value in figures.items()}

    def baseline(self) -> dict[str, Any]:
        """Of always giving the commonest label, and the labels' shares as probabilities."""
        shares = self.sizes[self.sizes > 0] / len(self.truth)
        figures = {"prediction": self.labels[self.sizes.argmax()], "accuracy": float(shares.max())}
        figures |= {"balanced_accuracy": 1 / len(shares)} | ({} if self.scores is None else {"auc": 0.5})
        return figures | ({} if self.chances is None else {"log_loss": float(0.0 - shares @ np.log(shares))})


class Regressed(NamedTuple):
    truth: Floats
    predicted: Floats

    def figures(self) -> dict[str, float]:
        with np.errstate(all="ignore"):
            errors, variance = self.predicted - self.truth, self.truth.var() * bool(np.ptp(self.truth))
            squared = float(np.square(errors).mean())
            r2 = math.nan if len(errors) < 2 else 1 - squared / variance if variance else squared == 0
        return {"rmse": math.sqrt(squared), "mae": float(np.abs(errors).mean()), "r2": float(r2)}

    def baseline(self) -> dict[str, Any]:
        """Of always giving the mean."""
        mean = float(self.truth.mean())
        return {"prediction": mean} | self._replace(predicted=np.full(len(self.truth), mean)).figures()
