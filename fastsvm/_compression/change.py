"""How far one model's answers are from another's, and which of its decision values matter most."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from fastsvm._model.decisions import Cut, Labeller, Likeliest
from fastsvm._model.pairs import pair_sides
from fastsvm._model.rules import OneVsOne, OneVsRest, Regression
from fastsvm._runtime.arrays import Array, Floats

Answering: TypeAlias = Regression | Labeller  # what gives a model's predictions

AMPLIFICATION = 4
RARE_FACTOR = 10  # on tol, for the share of a threshold's rarer label that may change
NEAR = 0.1  # the share of the rows that count as near the boundary
LEAST_SCALE = 0.02  # of the values' spread
LEAST_WEIGHT = 0.005  # which keeps the scores and probabilities of the other rows
ROUNDING = 1e-12  # of a prediction


class Change(NamedTuple):
    measured: float  # on the rows at hand
    expected: float  # on others: a cautious estimate, which is no less


def measure_change(rule: Answering, true: Floats, new: Floats) -> Change:
    """The share of the labels that differ or, for a regression, the largest share of a column's variance lost."""
    if isinstance(rule, Regression):
        return _lost_variance(true, new)
    return _changed_labels(rule, true, new)


def _lost_variance(true: Floats, new: Floats) -> Change:
    shares = np.square((new - true) / _spreads(true))
    means = shares.mean(axis=0)
    standard_errors = shares.std(axis=0) / math.sqrt(len(shares))
    return Change(float(means.max()), float((means + standard_errors).max()))


def _spreads(values: Floats) -> Floats:
    """Each column's standard deviation, or for a constant one the size of its rounding."""
    sizes = np.abs(values).max(axis=0)
    sizes[sizes == 0] = 1
    return np.asarray(sizes * np.maximum((values / sizes).std(axis=0), ROUNDING))


def _changed_labels(rule: Labeller, true: Floats, new: Floats) -> Change:
    """Few labels change, so their count is noisy. Near a boundary the rows lie evenly, so errors that are several
    times larger change that many times more, and either sign serves. This also sees errors that the training rows
    would hide, since a fit pushes those away from its boundary."""
    labels = rule.labels(true)

    def count_changes(factor: float) -> int:
        differs = rule.labels(true + factor * (new - true)) != labels
        return int(np.count_nonzero(differs.reshape(len(true), -1).any(axis=1)))

    measured = count_changes(1) / len(true)
    amplified = count_changes(AMPLIFICATION) + count_changes(-AMPLIFICATION)
    cautious = amplified + math.sqrt(amplified + 1)
    expected = max(measured, cautious / (2 * AMPLIFICATION * len(true)))
    return Change(measured, expected / _allowance(rule, labels))


def _allowance(rule: Labeller, labels: Array) -> float:
    """The part of `tol` that may be used. A threshold is often for a label so rare that all of `tol` would lose it."""
    if not isinstance(rule, Cut):
        return 1.0
    firsts = np.count_nonzero(labels == labels[0])
    rarer = min(firsts, len(labels) - firsts)
    return min(1.0, RARE_FACTOR * rarer / len(labels)) if rarer else 1.0


def fewest_rows(rule: Answering, tol: float) -> int:
    """The fewest rows on which a change can be shown to be within `tol`."""
    return 1 if isinstance(rule, Regression) else math.ceil(1 / (2 * AMPLIFICATION * tol))


class Emphasis(NamedTuple):
    scales: Floats  # (columns,): the size of an error that matters
    weights: Floats  # (rows, columns): of the squared errors
    largest_square: float  # in units of the usual error. Beyond it, the loss grows as a line.


def emphasis_of(rule: Answering, values: Floats) -> Emphasis:
    """A regression's values all count alike. Others count most where a small error would change the label."""
    if isinstance(rule, Regression):
        return Emphasis(_spreads(values), np.ones_like(values), largest_square=20)
    margins = _margins(rule, values)
    is_joint = isinstance(rule, OneVsOne | OneVsRest | Likeliest)
    near = np.quantile(margins.min(axis=1, keepdims=True) if is_joint else margins, NEAR, axis=0)
    scales = np.maximum(near, LEAST_SCALE * _spreads(values).mean()) * np.ones(values.shape[1])
    return Emphasis(scales, LEAST_WEIGHT + 1 / (1 + np.square(margins / scales)), largest_square=2)


def _margins(rule: Labeller, values: Floats) -> Floats:
    """About how far each value could move before its row's label changed."""
    if isinstance(rule, Cut):
        return np.abs(values - rule.boundary) if rule.direction else np.ones_like(values)
    if isinstance(rule, Likeliest):
        return _margins(rule.rule, values)
    if values.shape[1] == 1 or not isinstance(rule, OneVsOne | OneVsRest):
        return np.abs(values)
    if isinstance(rule, OneVsRest):
        second, best = np.partition(values, -2, axis=1)[:, -2:].T
        return np.asarray(np.maximum(best[:, None] - values, (best - second)[:, None]))
    winners = rule._replace(classes=np.arange(len(rule.classes))).labels(values)[:, None]
    first, second = pair_sides(len(rule.classes))
    return np.where((first == winners) | (second == winners), np.abs(values), np.inf)
