"""Platt scaling: a sigmoid of the decision value, fitted to cross-validated values."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fastsvm._solve.dual import Problem
from fastsvm._solve.seeding import fill_groups, group_totals
from fastsvm._types import Array, Floats, Indices

FOLDS = 5
GENTLEST_SLOPE = -1e-3
CERTAIN = (-40.0, 0.0)  # for a pair that only one class has weight in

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
    values = held_out_values(solved, problem, resolve, stratified_folds(is_positive, np.random.default_rng(seed)))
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


def stratified_folds(labels: Array, rng: np.random.Generator) -> Indices:
    """A class's only row is never held out: a model without it would be wrong about it for certain."""
    order = rng.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    folds = np.empty(len(order), np.intp)
    folds[order] = np.arange(len(order)) % FOLDS
    folds[np.bincount(labels)[labels.astype(np.intp)] == 1] = -1
    return folds


def fit_sigmoid(values: Floats, is_positive: Array, weights: Floats) -> tuple[float, float]:
    """Minimise the weighted cross-entropy against targets that are pulled in from 0 and 1.

    Platt 1999, "Probabilistic outputs for support vector machines", by the Newton method of Lin, Lin
    and Weng 2007. A is kept negative, so that probability always rises with the decision value.
    """
    positives, negatives = weights[is_positive].sum(), weights[~is_positive].sum()
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    unit, weights = np.abs(values).max() or 1.0, weights / weights.sum()
    slope, offset = _newton(np.stack([values / unit, np.ones(len(values))]), targets, weights)
    if slope < GENTLEST_SLOPE:
        return float(slope / unit), float(offset)
    rate = (weights * targets).sum()
    return float(GENTLEST_SLOPE / unit), math.log((1 - rate) / rate)


def _newton(features: Floats, targets: Floats, weights: Floats) -> Floats:
    """Minimise sum of weights (log(1 + e^z) - (1 - target) z), where z = x'features."""

    def loss(x: Floats) -> tuple[float, Floats]:
        z = x[0] * features[0] + x[1]
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        return float((weights * (softplus - (1 - targets) * z)).sum()), np.exp(-softplus)

    x = np.zeros(2)
    current, chances = loss(x)
    for _ in range(100):
        gradient = (features * (weights * (targets - chances))).sum(axis=1)
        hessian = np.einsum("in,jn->ij", features * (weights * chances * (1 - chances)), features)
        step = -np.linalg.solve(hessian + 1e-14 * np.eye(2), gradient)
        while (decrease := -(gradient * step).sum()) > 1e-13:
            if not (trial := loss(x + step))[0] > current - decrease / 1e4:
                break
            step /= 2
        else:
            break
        x, (current, chances) = x + step, trial
    return x
