"""Platt scaling: a sigmoid of the decision value, fitted to cross-validated values."""

import math

import numpy as np

from fastsvm._runtime.arrays import Array, Floats

GENTLEST_SLOPE = -1e-3
CERTAIN = (-40.0, 0.0)  # for a pair that only one class has weight in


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
