"""Probabilities for a classifier whose vectors move: Platt's sigmoid for two classes, and a softmax for more."""

from collections.abc import Callable

import numpy as np

from fastsvm._core import dual
from fastsvm._model.calibration import Sigmoids, Softmax
from fastsvm._model.expansion import KernelExpansion
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Data, Floats, Indices
from fastsvm._solve.budget.goals import Classes

ENOUGH_ROWS = 20_000  # held out, for a calibration's few numbers
ENOUGH_OF_A_CLASS = 500
CHUNK_ROWS = 1 << 16
GENTLEST_SLOPE = 1e-3  # so that a higher score is always a likelier class
MOST_STEPS = 200
MOST_HALVINGS = 30
LEAST_DECREASE = 1e-7


def calibrate(
    X: Data, goal: Classes, weights: Floats, refit: Callable[[Classes], KernelExpansion], seed: int, threads: int
) -> Sigmoids | Softmax:
    """Fit the calibration to held-out values. `weights` are the rows', without the class weights.

    The vectors learn from the rows too, so each fold is a whole fit. Large data has enough values after its first.
    """
    rows = np.flatnonzero(goal.costs)
    labels = goal.labels[rows]
    folds = dual.calibration_folds(labels, goal.classes, seed)
    values = np.empty((len(rows), goal.columns))
    is_done = np.zeros(len(rows), bool)
    for fold in np.unique(folds)[::-1]:
        members = np.flatnonzero(folds == fold)
        planner = Planner(refit(goal.without(rows[members]) if fold >= 0 else goal))  # fold -1 is never held out
        for part in np.array_split(members, 1 + len(members) // CHUNK_ROWS):
            values[part] = planner.values(X[rows[part]], threads)
        is_done[members] = True
        counts = np.bincount(labels[is_done])
        if counts.sum() >= ENOUGH_ROWS and counts[counts > 0].min() >= ENOUGH_OF_A_CLASS:
            break
    held_weights = weights[rows[is_done]]
    if goal.columns > 1:
        class_weights = goal.costs[rows] / weights[rows]
        is_tilted = not np.allclose(class_weights / class_weights[0], 1)
        return fit_softmax(values[is_done], labels[is_done], held_weights, has_offsets=is_tilted)
    is_positive = (labels[is_done] == goal.positives[0]).astype(np.intp)
    slope, offset = dual.fit_sigmoid(values[is_done, 0], is_positive, held_weights)
    return Sigmoids(np.array([slope]), np.array([offset]))


def fit_softmax(values: Floats, labels: Indices, weights: Floats, has_offsets: bool) -> Softmax:
    """Minimise the cross entropy of softmax(s f + b), over one slope s and each class's offset b.

    It is temperature scaling with offsets (Guo et al. 2017, "On calibration of modern neural networks"), by Newton's
    steps with the Hessian's diagonal. The offsets undo class weights. Without them, the likeliest class is the label.
    """
    present, places = np.unique(labels, return_inverse=True)
    entropy = _CrossEntropy(values[:, present], places, weights)
    point = np.append(np.zeros(len(present)), 1.0)
    is_free = np.append(np.full(len(present), has_offsets), True)
    loss, step = entropy.at(point)
    for _ in range(MOST_STEPS):
        for _ in range(MOST_HALVINGS):
            trial = point + step * is_free
            trial[-1] = max(trial[-1], GENTLEST_SLOPE)
            new_loss, new_step = entropy.at(trial)
            if new_loss <= loss:
                break
            step = step / 2
        if not new_loss < loss * (1 - LEAST_DECREASE):
            break
        point, loss, step = trial, new_loss, new_step
    offsets = np.zeros(values.shape[1])
    offsets[present] = -point[:-1]
    return Softmax(np.full(values.shape[1], -point[-1] / entropy.unit), offsets)


class _CrossEntropy:
    """The softmax's loss. As in Platt's method, a row's target is short of 1, so separable rows give a finite slope."""

    def __init__(self, values: Floats, labels: Indices, weights: Floats) -> None:
        classes = values.shape[1]
        centred = values - values.mean(axis=1, keepdims=True)
        self.unit = float(np.abs(centred).mean()) or 1.0
        self.values = centred / self.unit
        self.weights = weights / weights.sum()
        totals = np.bincount(labels, weights)[labels]
        self.targets = (np.eye(classes)[labels] * totals[:, None] + 2 / classes) / (totals[:, None] + 2)

    def at(self, point: Floats) -> tuple[float, Floats]:
        """The loss and the step, at the offsets and then the slope."""
        logits = point[-1] * self.values + point[:-1]
        logits -= logits.max(axis=1, keepdims=True)
        with np.errstate(under="ignore"):
            logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
            chances = np.exp(logits)
            deviations = self.values - (chances * self.values).sum(axis=1, keepdims=True)
            errors = chances - self.targets
            gradient = np.append(self._mean(errors), self._mean(errors * self.values).sum())
            curvature = np.append(self._mean(chances * (1 - chances)), self._mean(chances * deviations**2).sum())
            return -float(self._mean(self.targets * logits).sum()), -gradient / (curvature + 1e-12)

    def _mean(self, terms: Floats) -> Floats:
        return np.asarray(np.einsum("r,rc->c", self.weights, terms))
