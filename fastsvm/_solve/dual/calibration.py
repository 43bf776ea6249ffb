"""Cross-validated decision values for Platt scaling, from folds that start at the full solution."""

from collections.abc import Callable

import numpy as np

from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.seeding import fill_groups, group_totals
from fastsvm._solve.folds import calibration_folds
from fastsvm._solve.probability import CERTAIN, fit_sigmoid

# Solves the variables in place, given the values that their gradient is right for. Returns f's
# intercept and the scale that f is divided by.
Resolve = Callable[[Array, Floats], tuple[float, float]]


def calibrate(solved: Array, problem: Problem, resolve: Resolve, weights: Floats, seed: int) -> tuple[float, float]:
    """A and B in P(positive) = 1 / (1 + exp(A f + B)), for a classification problem at its optimum.

    `weights` are the rows' own. Class weights shape the boundary, but must not tilt the probabilities.
    """
    is_positive, weights = solved["upper"] > 0, weights[solved["row"]]
    if (solved["lower"] == solved["upper"]).any():
        return CERTAIN
    if not solved["value"].any():  # f is a constant
        return fit_sigmoid(np.zeros(len(solved)), is_positive, weights)
    values = held_out_values(solved, problem, resolve, calibration_folds(is_positive, np.random.default_rng(seed)))
    return fit_sigmoid(values, is_positive, weights)


def held_out_values(solved: Array, problem: Problem, resolve: Resolve, folds: Indices) -> Floats:
    """f at each variable's row, from a model that was trained without the variable's fold.

    Each fold starts from the full solution. Its variables stay in the problem, pinned to zero, so
    their gradient is kept up to date and gives f for nothing. Fold -1 is never held out.
    """
    values, earlier = np.zeros(len(solved)), solved["value"].copy()
    for fold in np.unique(folds):
        is_out, variables = folds == fold, solved.copy()
        if fold >= 0:
            for name in ("lower", "upper", "value"):
                variables[name][is_out] = 0
            fill_groups(variables, _totals_without_fold(solved, variables, problem))
        intercept, scale = resolve(variables, earlier)
        values[is_out] = (variables["linear"] - variables["gradient"] + intercept)[is_out] / scale
    return values


def _totals_without_fold(solved: Array, variables: Array, problem: Problem) -> Floats:
    """The nu forms' totals are a share of the weight, as far as the smaller group can carry it."""
    if problem.groups == 1:
        return np.zeros(1)
    full, kept = (np.bincount(v["group"], v["upper"] - v["lower"]) for v in (solved, variables))
    half = min(group_totals(solved, 2)[0] * kept.sum() / full.sum(), kept.min())
    return np.array([half, -half])
