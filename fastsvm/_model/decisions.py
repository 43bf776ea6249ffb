"""Ways to label rows that take the place of a rule's own: by a threshold, or by the likeliest class.

They change nothing but labels. `labels` and `is_close` are as in rules.py.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._model.calibration import ClassSigmoids
from fastsvm._model.rules import LabelRule, OneVsOne, OneVsRest, is_near_zero
from fastsvm._runtime.arrays import Array, Floats

FAR = 1e100  # beyond any decision value
POINTS = 257  # that each step of the search for a level looks at
MOST_STEPS = 200  # enough to go from FAR to the least float


class Threshold(NamedTuple):
    """A row gets the positive label if that label's score is at least `value`.

    The score is its probability, or else f(x) for the second of the two labels and -f(x) for the first.
    """

    positive: int  # the label's place
    value: float
    is_probability: bool


class Cut(NamedTuple):
    """A threshold, as a comparison of f(x): a row gets the positive label if direction * f(x) >= level."""

    classes: Array
    positive: int
    direction: float  # 1 or -1, or 0 if every row gets the same label
    level: float

    @classmethod
    def of(cls, threshold: Threshold, rule: LabelRule, calibration: Any) -> "Cut":
        positive, value, is_probability = threshold
        if not is_probability:
            direction = 1.0 if positive else -1.0
            return cls(rule.classes, positive, direction, min(max(value, -FAR), FAR))

        def is_reached(values: Floats) -> Array:
            with np.errstate(all="ignore"):
                return np.asarray(rule.probabilities(calibration, values[:, None])[:, positive] >= value)

        at_least, at_most = is_reached(np.array([-FAR, FAR]))
        if at_least == at_most:
            return cls(rule.classes, positive, 0.0, -1.0 if at_most else 1.0)
        direction = 1.0 if at_most else -1.0
        return cls(rule.classes, positive, direction, _least_level(lambda levels: is_reached(direction * levels)))

    @property
    def boundary(self) -> float:
        """The f(x) at which the label changes."""
        return self.level / self.direction if self.direction else FAR

    def labels(self, values: Floats) -> Array:
        is_positive = self.direction * values[:, 0] >= self.level
        return np.asarray(self.classes[np.where(is_positive, self.positive, 1 - self.positive)])

    def is_close(self, values: Floats, errors: Floats) -> Array:
        return is_near_zero(values - self.boundary, errors)


def _least_level(is_reached: Callable[[Floats], Array]) -> float:
    """The least float that passes a rising test.

    Inverting a sigmoid by its formula would be off by some roundings, and a threshold is often a row's own probability.
    """
    low = -FAR
    high = FAR
    for _ in range(MOST_STEPS):
        if np.nextafter(low, high) == high:
            break
        points = np.linspace(low, high, POINTS)
        first = max(1, int(is_reached(points).argmax()))
        low, high = points[first - 1 : first + 1]
    return float(high)


class Likeliest(NamedTuple):
    """Of three or more classes, a row gets the one whose own sigmoid is highest."""

    rule: OneVsOne | OneVsRest
    sigmoids: ClassSigmoids

    def log_odds(self, values: Floats) -> Floats:
        return self.sigmoids.log_odds(self.rule.by_class(values))

    def labels(self, values: Floats) -> Array:
        return np.asarray(self.rule.classes[self.log_odds(values).argmax(axis=1)])

    def is_close(self, values: Floats, errors: Floats) -> Array:
        """While no vote changes, a class's score moves by at most a third of the errors of its pairs."""
        has_votes = isinstance(self.rule, OneVsOne)
        score_errors = errors * (len(self.rule.classes) - 1) / 3 if has_votes else errors
        second, best = np.partition(self.log_odds(values), -2, axis=1)[:, -2:].T
        may_swap = best - second <= 2 * np.abs(self.sigmoids.slopes).max() * score_errors
        return np.asarray(may_swap | is_near_zero(values, errors) if has_votes else may_swap)


Decision: TypeAlias = Cut | Likeliest
Labeller: TypeAlias = LabelRule | Decision
