"""--threshold: a probability as it is given, or a level that is chosen from out-of-fold decision values.

Each fold's model has its own offset and scale, and so has the final one: by chance in SGD, and by the number of rows in
a one-class model. So a level is chosen among standard scores, and is then put in the units of the model that takes it.
"""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli.advice import sample_of
from fastsvm._cli.arguments import Goal
from fastsvm._cli.positive import labels_to_predict, positive_in_training
from fastsvm._cli.results import shown
from fastsvm._cli.training_set import TrainingSet
from fastsvm._metrics.baseline import is_clear_gain
from fastsvm._metrics.curves import RATES, Counts, Cutting, best_cutting
from fastsvm._model.decisions import Cut, Threshold
from fastsvm._model.model import Model
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.errors import warn

SHOWN_RATES = ("recall", "precision", "f1")
REFERENCE_ROWS = 2000
LEEWAY = 0.02  # below a floor, on the training rows
FEWEST_FLAGGED = 20  # rows, for a precision to be trusted


class Units(NamedTuple):
    """The mean of a model's decision values on some of its training rows, and their mean distance from it."""

    centre: float
    spread: float

    @classmethod
    def of(cls, values: Floats) -> "Units":
        centre = float(values.mean())
        return cls(centre, float(np.abs(values - centre).mean()) or 1.0)


class Chosen(NamedTuple):
    positive: int  # the class's place
    level: float  # of its standard score
    rates: dict[str, float]  # out of fold

    def threshold_in(self, units: Units) -> Threshold:
        centre = units.centre if self.positive else -units.centre
        return Threshold(self.positive, centre + units.spread * self.level, is_probability=False)


class OutOfFold(NamedTuple):
    """Each row's standard score for the positive class, from a model that did not see it."""

    positive: int
    is_positive: Array
    scores: Floats
    is_flagged: Array  # by that model's own boundary
    weights: Floats

    @classmethod
    def of(cls, data: TrainingSet, values: Floats, standard_scores: Floats) -> "OutOfFold":
        positive = _positive(data)
        sign = 1 if positive else -1
        is_positive = data.rows.y == labels_to_predict(data.options, data.outline)[positive]
        weights = np.ones(len(values)) if data.weights is None else data.weights
        return cls(positive, is_positive, sign * standard_scores, sign * values > 0, weights)

    def choose(self, goal: Goal, rows: Indices | slice = slice(None)) -> Chosen:
        """The level that best meets the goal on these rows."""
        level, counts = self._cutting(goal, rows)
        rates = {name: float(RATES[name](counts)) for name in (goal.rate, *SHOWN_RATES)}
        if goal.floor is not None and rates[goal.rate] < goal.floor:
            raise ValueError(
                f"No threshold gives {goal} on rows that the model has not seen. The most is {rates[goal.rate]:.3g}."
            )
        return Chosen(self.positive, level, rates)

    def choose_for_all(self, goal: Goal) -> Chosen:
        """`choose`, with a warning if the goal is met only in name."""
        chosen = self.choose(goal)
        flagged = np.count_nonzero(self.scores >= chosen.level)
        if flagged in (0, len(self.scores)):
            warn(f"For {goal}, the best threshold gives {'every' if flagged else 'no'} row the positive label.")
        elif goal.rate == "precision" and flagged < FEWEST_FLAGGED:
            warn(f"{goal} rests on only {flagged} rows that the threshold flags, so new rows may fall far short of it.")
        return chosen

    def gains_accuracy(self) -> bool:
        """Is the best threshold clearly more accurate than the model's own boundary?"""
        level, _ = self._cutting(Goal("accuracy"), slice(None))
        is_right = (self.scores >= level) == self.is_positive
        was_right = self.is_flagged == self.is_positive
        return is_clear_gain(self.weights * (is_right.astype(np.float64) - was_right))

    def _cutting(self, goal: Goal, rows: Indices | slice) -> Cutting:
        return best_cutting(self.is_positive[rows], self.scores[rows], self.weights[rows], *goal)


def final_threshold(data: TrainingSet, chosen: Chosen, values: Floats) -> Threshold:
    """The threshold for the model of all the rows, whose decision values for them are `values`.

    A model flatters itself on its training rows. So if it misses a floor even there, it is unlike the folds' models.
    """
    threshold = chosen.threshold_in(Units.of(values[reference_rows(data)]))
    goal = data.options.threshold
    if goal.floor is None:
        return threshold
    own = OutOfFold.of(data, values, values)
    rate = RATES[goal.rate](Counts.of(own.is_positive, own.scores >= threshold.value, own.weights))
    if rate >= goal.floor - LEEWAY:
        return threshold
    warn(
        f"The final model is unlike the folds': by their threshold, its {goal.rate} on the training rows is "
        f"{rate:.3g}. The threshold is chosen on those rows instead, so check it with `fastsvm evaluate` on others."
    )
    return threshold._replace(value=best_cutting(own.is_positive, own.scores, own.weights, *goal).level)


def _positive(data: TrainingSet) -> int:
    positive = positive_in_training(data.options, data.outline)
    assert positive is not None  # there are two classes
    return positive


def require_labels_to_choose_by(data: TrainingSet) -> None:
    """Every fold must train on both classes. A one-class model's data needs its labels too."""
    y = data.rows.y
    if data.outline.preprocessing.table and not data.outline.targets:
        raise ValueError("To choose a one-class model's threshold, name a column of 1 and -1 (outliers) with --target.")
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


def threshold_lines(model: Model, threshold: Threshold, rates: dict[str, float]) -> list[str]:
    lines = [f"Threshold: {description(model, threshold)}"]
    if rates:
        figures = (f"{name.replace('_', ' ')} = {rate:.4g}" for name, rate in rates.items())
        lines.append(f"Out of fold: {', '.join(figures)}")
    return lines


def reference_rows(data: TrainingSet) -> Indices:
    """The rows that a model's Units are measured on, as far as it trained on them."""
    return sample_of(data.outline.rows, REFERENCE_ROWS)
