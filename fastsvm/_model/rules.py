"""From a function's values, with a column for each problem, to labels, scores and probabilities.

`is_close` takes float32 values and a bound on each row's error, and says which rows' labels could be otherwise
in float64. `order` lists the classes as LIBSVM or LIBLINEAR met them, which settles ties as they do.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from fastsvm._core.kernel import couple, elect, one_vs_rest
from fastsvm._model.calibration import ClassSigmoids, DensityMarks, LossLink, Sigmoids, Softmax
from fastsvm._model.pairs import columns_in_order
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.errors import InvalidParameterError


def is_near_zero(values: Floats, errors: Floats) -> Array:
    """Could an error of that size change the sign of any of a row's values?"""
    return np.asarray(np.abs(values).min(axis=1) <= errors)


class Regression(NamedTuple):
    """The values are the predictions."""

    has_columns: bool = False  # even if there is only one
    ranks: Indices | None = None  # for several quantiles: each column's place among a row's sorted values

    def is_close(self, values: Floats, errors: Floats) -> Array:
        return np.zeros(len(values), bool)

    def scores(self, values: Floats) -> Floats:
        if self.ranks is not None:
            return np.sort(values, axis=1)[:, self.ranks]
        return values if self.has_columns else values.ravel()


class MultiLabel(NamedTuple):
    """A column for each label, which a row has if its value is positive."""

    classes: Array
    has_columns: bool = True

    def is_close(self, values: Floats, errors: Floats) -> Array:
        return is_near_zero(values, errors)

    def labels(self, values: Floats) -> Array:
        return (values > 0).astype(np.intp)

    def scores(self, values: Floats) -> Floats:
        return values

    def probabilities(self, calibration: Sigmoids, values: Floats) -> Floats:
        return calibration.chances(values)


class Novelty(NamedTuple):
    """One column, whose sign tells an inlier from an outlier."""

    classes: Array  # -1 and 1
    is_zero_positive: bool

    def is_close(self, values: Floats, errors: Floats) -> Array:
        return is_near_zero(values, errors)

    def labels(self, values: Floats) -> Array:
        return _by_sign(self, values)

    def scores(self, values: Floats) -> Floats:
        return values.ravel()

    def probabilities(self, calibration: DensityMarks, values: Floats) -> Floats:
        return _with_complement(calibration.chances(values.ravel()))


class OneVsRest(NamedTuple):
    """Two classes have one column, and more have one each."""

    classes: Array
    order: Array | None = None

    @property
    def is_zero_positive(self) -> bool:
        """LIBLINEAR gives a tie to the last of two labels, and to the first of more."""
        return self.order is not None and bool(self.order[-1])

    def is_close(self, values: Floats, errors: Floats) -> Array:
        if values.shape[1] == 1:
            return is_near_zero(values, errors)
        second, best = np.partition(values, -2, axis=1)[:, -2:].T
        return np.asarray(best - second <= 2 * errors)

    def labels(self, values: Floats) -> Array:
        if not len(self.classes):
            raise AttributeError("The model has no attribute 'classes_'. Set it along with coef_.")
        if self._is_binary(values):
            return _by_sign(self, values)
        if self.order is None:
            return np.asarray(self.classes[values.argmax(axis=1)])
        winners = self.order[values[:, self.order].argmax(axis=1)]
        return np.asarray(self.classes[winners])

    def scores(self, values: Floats) -> Floats:
        return values[:, 0] if self._is_binary(values) else values

    def by_class(self, values: Floats) -> Floats:
        return values

    def probabilities(self, calibration: Sigmoids | Softmax | LossLink, values: Floats) -> Floats:
        """Each class's own chance, scaled to sum to 1."""
        chances = calibration.chances(self.scores(values))
        if chances.ndim == 1:
            return _with_complement(chances)
        chances = np.where(chances.any(axis=1, keepdims=True), chances, 1)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def _is_binary(self, values: Floats) -> bool:
        return values.shape[1] == 1 and len(self.classes) != 1


class OneVsOne(NamedTuple):
    """A column for each pair of classes, and a vote."""

    classes: Array
    order: Array | None = None
    shape: str = "ovr"  # of the scores
    break_ties: bool = False

    def labels(self, values: Floats) -> Array:
        is_one_pair = len(self.classes) == 2
        if self.breaks_ties() and not is_one_pair:
            winners = one_vs_rest(values, len(self.classes)).argmax(axis=1)
        elif is_one_pair and self.order is None:
            winners = (values[:, 0] >= 0).astype(np.intp)  # as in a vote, 0 goes to the second class
        else:
            winners, _ = self._vote(values, np.zeros(len(values)))
        return np.asarray(self.classes[winners])

    def scores(self, values: Floats) -> Floats:
        if len(self.classes) > 2 and self.shape == "ovr":
            return one_vs_rest(values, len(self.classes))
        return values[:, 0] if len(self.classes) == 2 else values

    def by_class(self, values: Floats) -> Floats:
        """Each class's score against the rest, whatever `shape` is. Two classes have one column."""
        return one_vs_rest(values, len(self.classes)) if len(self.classes) > 2 else values

    def probabilities(self, calibration: Sigmoids, values: Floats) -> Floats:
        if isinstance(calibration, ClassSigmoids):
            return OneVsRest(self.classes).probabilities(calibration, self.by_class(values))
        log_odds = calibration.log_odds(self._for_first_class(values))
        chances = couple(self._in_order(log_odds), len(self.classes))
        return chances if self.order is None else chances[:, np.argsort(self.order)]

    def is_close(self, values: Floats, errors: Floats) -> Array:
        _, is_close = self._vote(values, errors)
        return is_close

    def breaks_ties(self) -> bool:
        """Do the scores settle a tied vote? It raises if they cannot."""
        if self.break_ties and self.shape == "ovo":
            raise InvalidParameterError("break_ties must be False when decision_function_shape is 'ovo'.")
        return self.break_ties

    def _vote(self, values: Floats, errors: Floats) -> tuple[Indices, Array]:
        """Each row's winner, and whether errors of that size could change it."""
        winners, is_close = elect(self._in_order(self._for_first_class(values)), errors, len(self.classes))
        if self.order is not None:
            winners = self.order[winners]
        return winners, is_close

    def _for_first_class(self, values: Floats) -> Floats:
        """The values with each pair's first class as its positive one, which it is not when there are two."""
        return -values if len(self.classes) == 2 else values

    def _in_order(self, values: Floats) -> Floats:
        """The values of the pairs that the classes would have, if they were listed in `order`."""
        if self.order is None:
            return values
        columns, signs = columns_in_order(self.order)
        return np.ascontiguousarray(values[:, columns] * signs)


LabelRule: TypeAlias = MultiLabel | Novelty | OneVsRest | OneVsOne
Rule: TypeAlias = Regression | LabelRule


def _by_sign(rule: Novelty | OneVsRest, values: Floats) -> Array:
    is_positive = values[:, 0] >= 0 if rule.is_zero_positive else values[:, 0] > 0
    return np.asarray(rule.classes[is_positive.astype(np.intp)])


def _with_complement(chances: Floats) -> Floats:
    return np.column_stack([1 - chances, chances])
