"""Platt's sigmoids for a classifier whose vectors move."""

from collections.abc import Callable

import numpy as np

from fastsvm._core import dual
from fastsvm._model.calibration import Sigmoids
from fastsvm._model.expansion import KernelExpansion
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Data, Floats
from fastsvm._solve.budget.goals import Classes

ENOUGH_ROWS = 20_000  # held out, for a sigmoid's two numbers
ENOUGH_OF_A_CLASS = 500
CHUNK_ROWS = 1 << 16


def calibrate(
    X: Data, goal: Classes, weights: Floats, refit: Callable[[Classes], KernelExpansion], seed: int, threads: int
) -> Sigmoids:
    """Fit each column's sigmoid to held-out values. `weights` are the rows', without the class weights.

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
    sigmoids = [
        dual.fit_sigmoid(column.copy(), (labels[is_done] == positive).astype(np.intp), weights[rows[is_done]])
        for column, positive in zip(values[is_done].T, goal.positives, strict=True)
    ]
    return Sigmoids(*np.array(sigmoids).T.copy())
