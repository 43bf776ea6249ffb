"""One class against the rest, as the threshold on its score falls: the curves, their areas, and where to cut."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, Floats

RELIABILITY_BINS = 10
FEWEST_IN_A_BIN = 10  # positive rows, as expected


class Counts(NamedTuple):
    """The weights of the rows that are flagged: two numbers, or two arrays with an entry for each threshold."""

    true: Any
    false: Any
    positives: float  # the weight of all the positive rows
    negatives: float

    @classmethod
    def of(cls, is_positive: Array, is_flagged: Array, weights: Floats | None = None) -> "Counts":
        missed, true, passed, false = np.bincount(2 * ~is_positive + is_flagged, weights, 4)
        return cls(true, false, missed + true, passed + false)

    def recall(self) -> Any:
        return _share(self.true, self.positives)

    def precision(self) -> Any:
        return _share(self.true, self.true + self.false)

    def specificity(self) -> Any:
        return _share(self.negatives - self.false, self.negatives)

    def f1(self) -> Any:
        return _share(2 * self.true, self.true + self.false + self.positives)

    def accuracy(self) -> Any:
        return _share(self.true + self.negatives - self.false, self.positives + self.negatives)

    def balanced_accuracy(self) -> Any:
        return (self.recall() + self.specificity()) / 2


def _share(part: Any, whole: Any) -> Any:
    """Of nothing it is 0, as in scikit-learn."""
    return part / np.where(whole == 0, 1, whole)


def sweep(is_positive: Array, scores: Floats, weights: Floats | None = None) -> tuple[Counts, Floats]:
    """The counts from flagging no row to flagging all, and the distinct scores, falling. Equal scores move together."""
    if weights is None:
        weights = np.ones(len(scores))
    order = np.argsort(-scores)
    ends_of_ties = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    true = np.append(0, np.cumsum((weights * is_positive)[order])[ends_of_ties])
    false = np.append(0, np.cumsum((weights * ~is_positive)[order])[ends_of_ties])
    return Counts(true, false, true[-1], false[-1]), scores[order[ends_of_ties]]


def roc_curve(is_positive: Array, scores: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The false and true positive rates."""
    counts, _ = sweep(is_positive, scores, weights)
    with np.errstate(invalid="ignore"):
        return counts.false / counts.negatives, counts.true / counts.positives


def auc(is_positive: Array, scores: Floats, weights: Floats | None = None) -> float:
    """The area under the ROC curve. It is NaN unless both sides have rows."""
    false, true = roc_curve(is_positive, scores, weights)
    return float(np.diff(false) @ (true[1:] + true[:-1]) / 2)


def precision_curve(is_positive: Array, scores: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The recalls and the precisions, from flagging the highest score on."""
    counts, _ = sweep(is_positive, scores, weights)
    return counts.recall()[1:], counts.precision()[1:]


def average_precision(is_positive: Array, scores: Floats, weights: Floats | None = None) -> float:
    """The mean, over the positive rows, of the precision at which each is first flagged. Without any it is NaN."""
    recalls, precisions = precision_curve(is_positive, scores, weights)
    return float(np.diff(recalls, prepend=0) @ precisions) if recalls[-1] else math.nan


def reliability_curve(is_positive: Array, chances: Floats) -> tuple[Floats, Floats]:
    """For bins of rows with like probabilities: their mean, and the share that is positive.

    The bins hold equal parts of the probabilities' sum. Bins of equal rows would all lie near 0 for a rare class, and
    bins of equal width would be nearly empty at the top.
    """
    count = int(np.clip(chances.sum() // FEWEST_IN_A_BIN, 3, RELIABILITY_BINS))
    ordered = np.sort(chances)
    edges = ordered[np.searchsorted(np.cumsum(ordered), chances.sum() * np.arange(1, count) / count)]
    _, bins, sizes = np.unique(np.searchsorted(edges, chances), return_inverse=True, return_counts=True)
    return np.bincount(bins, chances) / sizes, np.bincount(bins, is_positive) / sizes


RATES: dict[str, Callable[[Counts], Any]] = {
    name: getattr(Counts, name)
    for name in ("f1", "balanced_accuracy", "accuracy", "recall", "precision", "specificity")
}
TRADED = {"recall": "precision", "precision": "recall", "specificity": "recall"}  # what a floor on each leaves to gain


class Cutting(NamedTuple):
    level: float  # a row is flagged if its score is at least this
    counts: Counts


def best_cutting(is_positive: Array, scores: Floats, weights: Floats | None, rate: str, floor: float | None) -> Cutting:
    """Where the rate is highest or, with a floor on it, where its rival is. If no level meets the floor, it is the one
    that comes nearest. A level lies halfway between two scores."""
    counts, falling = sweep(is_positive, scores, weights)
    merits = RATES[rate](counts)
    places = np.flatnonzero(merits == merits.max())
    if floor is not None and merits.max() >= floor:
        gains = np.where(merits >= floor, RATES[TRADED[rate]](counts), -1)
        places = np.flatnonzero(gains == gains.max())
        places = places[merits[places] == merits[places].max()]
    place = places[len(places) // 2]
    levels = np.r_[np.nextafter(falling[0], np.inf), falling[:-1] / 2 + falling[1:] / 2, falling[-1]]
    return Cutting(float(levels[place]), counts._replace(true=counts.true[place], false=counts.false[place]))
