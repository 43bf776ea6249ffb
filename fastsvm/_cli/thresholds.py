"""--threshold: a probability as it is given, or a level that is chosen from out-of-fold decision values."""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli.arguments import Goal
from fastsvm._cli.positive import labels_to_predict, positive_in_training
from fastsvm._cli.results import shown
from fastsvm._cli.training_set import TrainingSet
from fastsvm._metrics.baseline import is_clear_gain
from fastsvm._metrics.curves import RATES, Cutting, best_cutting
from fastsvm._model.decisions import Cut, Threshold
from fastsvm._model.model import Model
from fastsvm._runtime.arrays import Array, Floats, Indices

SHOWN_RATES = ("recall", "precision", "f1")


class Chosen(NamedTuple):
    threshold: Threshold
    rates: dict[str, float]  # out of fold; none for a probability that was given


class OutOfFold(NamedTuple):
    """Each row's score for the positive class, from a model that did not see it."""

    positive: int  # the class's place
    is_positive: Array
    scores: Floats
    weights: Floats

    @classmethod
    def of(cls, data: TrainingSet, values: Floats) -> "OutOfFold":
        """`values` are the decision values."""
        positive = _positive(data)
        is_positive = data.rows.y == labels_to_predict(data.options, data.outline)[positive]
        weights = np.ones(len(values)) if data.weights is None else data.weights
        return cls(positive, is_positive, values if positive else -values, weights)

    def choose(self, goal: Goal, rows: Indices | slice = slice(None)) -> Chosen:
        """The threshold that best meets the goal on these rows."""
        level, counts = self._cutting(goal, rows)
        rates = {name: float(RATES[name](counts)) for name in (goal.rate, *SHOWN_RATES)}
        if goal.floor is not None and rates[goal.rate] < goal.floor:
            raise ValueError(
                f"No threshold gives {goal} on rows that the model has not seen. The most is {rates[goal.rate]:.3g}."
            )
        return Chosen(Threshold(self.positive, level, is_probability=False), rates)

    def gains_accuracy(self) -> bool:
        """Is the best threshold clearly more accurate than the model's own boundary?"""
        level, _ = self._cutting(Goal("accuracy"), slice(None))
        is_right = (self.scores >= level) == self.is_positive
        was_right = (self.scores > 0) == self.is_positive
        return is_clear_gain(self.weights * (is_right.astype(np.float64) - was_right))

    def _cutting(self, goal: Goal, rows: Indices | slice) -> Cutting:
        return best_cutting(self.is_positive[rows], self.scores[rows], self.weights[rows], *goal)


def _positive(data: TrainingSet) -> int:
    positive = positive_in_training(data.options, data.outline)
    assert positive is not None  # there are two classes
    return positive


def require_labels_to_choose_by(data: TrainingSet) -> None:
    """Every fold must train on both classes. A one-class model's data needs its labels too."""
    y = data.rows.y
    is_counted = True if data.weights is None else data.weights > 0
    labels = labels_to_predict(data.options, data.outline).tolist()
    counts = [np.count_nonzero((y == label) & is_counted) for label in labels]
    if min(counts) < 2 or not np.isin(y, labels).all():
        raise ValueError(
            f"To choose a threshold, every row must be labelled {shown(labels[0])} or {shown(labels[1])}, and at "
            f"least two rows as each. There are {counts[0]:,} and {counts[1]:,}, of {len(y):,}."
        )


def description(model: Model, threshold: Threshold) -> str:
    """In words: which rows get the positive label."""
    start = f"the label is {shown(model.labels.tolist()[threshold.positive])} where"
    if threshold.is_probability:
        return f"{start} its probability is at least {threshold.value:.4g}"
    rule: Any = model.rule
    cut = Cut.of(threshold, rule, model.calibration)
    words = f"{start} the decision value is at {'least' if cut.direction > 0 else 'most'} {cut.boundary:.4g}"
    if model.calibration is None:
        return words
    chance = rule.probabilities(model.calibration, np.array([[cut.boundary]]))[0, threshold.positive]
    return f"{words} (a probability of {chance:.3g})"


def threshold_lines(model: Model, chosen: Chosen) -> list[str]:
    lines = [f"Threshold: {description(model, chosen.threshold)}"]
    if chosen.rates:
        rates = (f"{name.replace('_', ' ')} = {rate:.4g}" for name, rate in chosen.rates.items())
        lines.append(f"Out of fold: {', '.join(rates)}")
    return lines
