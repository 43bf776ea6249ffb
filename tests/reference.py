"""A naive float64 judge of fitted models, which shares no code with fastsvm.

It reads only scikit-learn's public attributes, so the benchmark holds every library to it.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np


class Verdict(NamedTuple):
    violation: float  # the largest over the binary problems
    dual_objective: float  # their sum
    imbalance: float  # how far the equality constraints and the box are missed, relative to the coefficients


def kernel_matrix(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    A, B = np.asarray(A, np.float64), np.asarray(B, np.float64)
    if kernel == "rbf" and A.size * len(B) < 1e7:
        return np.exp(-gamma * np.square(A[:, None] - B[None]).sum(axis=2))
    K = A @ B.T
    if kernel == "rbf":
        K *= 2 * gamma
        K -= gamma * np.square(A).sum(axis=1)[:, None]
        K -= gamma * np.square(B).sum(axis=1)
        return np.exp(K, out=K)
    if kernel == "linear":
        return K
    return (gamma * K + coef0) ** degree if kernel == "poly" else np.tanh(gamma * K + coef0)


def kernel_of(model, X):
    gamma = model.gamma
    if isinstance(gamma, str):
        gamma = 1 / X.shape[1] / (np.asarray(X, np.float64).var() if gamma == "scale" else 1)
    return {"kernel": model.kernel, "gamma": gamma, "degree": model.degree, "coef0": model.coef0}


def expansions(model, X, rows, coefficients):
    """K(rows, support vectors) @ coefficients, a few rows at a time."""
    kernel, vectors = kernel_of(model, X), X[model.support_]
    step = 1 + 2**22 // (1 + len(model.support_))
    starts = range(0, rows.shape[0], step)
    return np.concatenate([kernel_matrix(rows[at : at + step], vectors, **kernel) @ coefficients for at in starts])


def class_pairs(model):
    """Each pair's positive and negative class."""
    return [(1, 0)] if len(model.classes_) == 2 else list(combinations(range(len(model.classes_)), 2))


def pair_coefficients(model, y):
    """y alpha, as (support vectors, pairs)."""
    own = np.searchsorted(model.classes_, np.asarray(y)[model.support_])
    coefficients = np.zeros((len(own), len(class_pairs(model))))
    for column, pair in enumerate(class_pairs(model)):
        for this, other in (pair, pair[::-1]):
            coefficients[own == this, column] = model.dual_coef_[other - (other > this), own == this]
    return coefficients


def decision_values(model, X, y, rows):
    return expansions(model, X, rows, pair_coefficients(model, y)) + model.intercept_


def largest_gap(gradient, value, lower, upper, slack):
    """The maximal violating pair's gap. A value within `slack` (relative) of a bound is on it."""
    rising, falling = gradient[value < upper * (1 - slack)], gradient[value > lower * (1 - slack)]
    return max(0.0, rising.max(initial=-np.inf) - falling.min(initial=np.inf))


def judge(model, X, y, sample_weight=None):
    labels = np.searchsorted(model.classes_, y)
    weights = model.class_weight_[labels] * (1 if sample_weight is None else sample_weight)
    coefficients = pair_coefficients(model, y)
    outputs = expansions(model, X, X, coefficients)
    slack = 4 * np.finfo(model.dual_coef_.dtype).eps
    verdicts = []
    for column, (positive, negative) in enumerate(class_pairs(model)):
        rows = np.isin(labels, (positive, negative)) & (weights > 0)
        value = np.zeros(len(labels))
        value[model.support_] = coefficients[:, column]
        value, output, sign = value[rows], outputs[rows, column], np.where(labels[rows] == positive, 1.0, -1.0)
        lower, upper = np.sort([0 * sign, sign * model.C * weights[rows]], axis=0)
        outside = np.abs(value - np.clip(value, lower, upper)).sum()
        verdicts.append(
            (
                largest_gap(sign - output, value, lower, upper, slack),
                value @ (sign - output / 2),
                (abs(value.sum()) + outside) / (np.abs(value).sum() or 1),
            )
        )
    violations, objectives, imbalances = np.transpose(verdicts)
    return Verdict(violations.max(), objectives.sum(), imbalances.max())
