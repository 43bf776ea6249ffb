"""A naive float64 judge of fitted models, which shares no code with fastsvm.

It reads only scikit-learn's public attributes, so the benchmark holds every library to it.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

SIDE = 768  # of a block of kernel values

BY_FEATURE = {  # a row x against the rows of Z
    "laplacian": lambda x, Z, gamma: np.exp(-gamma * np.abs(x - Z).sum(axis=1)),
    "chi2": lambda x, Z, gamma: np.exp(-gamma * np.nansum((x - Z) ** 2 / (x + Z), axis=1)),
    "cosine": lambda x, Z, _: Z @ x / np.linalg.norm(x) / np.linalg.norm(Z, axis=1),
    "tanimoto": lambda x, Z, _: Z @ x / (x @ x + np.square(Z).sum(axis=1) - Z @ x),
    "minmax": lambda x, Z, _: np.minimum(x, Z).sum(axis=1) / np.maximum(x, Z).sum(axis=1),
}


class Verdict(NamedTuple):
    violation: float  # the largest over the binary problems
    dual_objective: float  # their sum
    imbalance: float  # how far the equality constraints and the box are missed, relative to the coefficients


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


def kernel_matrix(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    if kernel in BY_FEATURE:
        A, B = dense(A), dense(B)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num([BY_FEATURE[kernel](a, B, gamma) for a in A]).reshape(len(A), len(B))
    if kernel == "rbf" and A.shape[0] * B.shape[0] * max(B.shape[1], 32) < 1e7:
        return np.exp(-gamma * np.square(dense(A)[:, None] - dense(B)[None]).sum(axis=2))
    A, B = (sparse.csr_array(M, dtype=np.float64) if sparse.issparse(M) else dense(M) for M in (A, B))
    K = dense(A @ B.T)
    if kernel == "rbf":
        K *= 2 * gamma
        K -= gamma * (A * A).sum(axis=1)[:, None]
        K -= gamma * (B * B).sum(axis=1)
        return np.exp(K, out=K)
    if kernel == "linear":
        return K
    return (gamma * K + coef0) ** degree if kernel == "poly" else np.tanh(gamma * K + coef0)


def variance(X):
    if not sparse.issparse(X) or X.shape[0] * X.shape[1] < 1e7:
        return dense(X).var()
    X = sparse.csr_array(X, dtype=np.float64)
    return (X * X).mean() - X.mean() ** 2


def kernel_of(model, X):
    gamma = model.gamma
    if isinstance(gamma, str):
        gamma = 1 / X.shape[1] / ((variance(X) or 1 / X.shape[1]) if gamma == "scale" else 1)
    return {"kernel": model.kernel, "gamma": gamma, "degree": model.degree, "coef0": model.coef0}


def expansions(model, X, rows, coefficients):
    """K(rows, support vectors) @ coefficients, a block at a time."""
    if model.kernel == "precomputed":
        return dense(rows)[:, model.support_] @ coefficients
    if callable(model.kernel):
        return model.kernel(rows, X)[:, model.support_] @ coefficients
    kernel, vectors = kernel_of(model, X), X[model.support_]
    step = max(SIDE, SIDE**2 // (1 + len(model.support_)))

    def sums(start):
        A, total = rows[start : start + step], 0
        for at in range(0, max(1, len(model.support_)), SIDE):
            total = total + kernel_matrix(A, vectors[at : at + SIDE], **kernel) @ coefficients[at : at + SIDE]
        return total

    if rows.shape[0] * len(model.support_) < 1e8:
        return np.concatenate([sums(start) for start in range(0, rows.shape[0], step)])
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(sums, range(0, rows.shape[0], step))))


def class_pairs(model):
    """Each pair's positive and negative class."""
    return [(1, 0)] if len(model.classes_) == 2 else list(combinations(range(len(model.classes_)), 2))


def pair_coefficients(model, y):
    """y alpha, as (support vectors, pairs)."""
    if not hasattr(model, "classes_"):
        return dense(model.dual_coef_).T
    own, stored = np.searchsorted(model.classes_, np.asarray(y)[model.support_]), dense(model.dual_coef_)
    coefficients = np.zeros((len(own), len(class_pairs(model))))
    for column, pair in enumerate(class_pairs(model)):
        for this, other in (pair, pair[::-1]):
            coefficients[own == this, column] = stored[other - (other > this), own == this]
    return coefficients


def decision_values(model, X, y, rows):
    return expansions(model, X, rows, pair_coefficients(model, y)) + model.intercept_


class Judge:
    """Each method takes one problem's coefficients and K times them, and returns a Verdict."""

    def __init__(self, model):
        self.model = model
        self.slack = 64 * np.finfo(model.dual_coef_.dtype).eps  # a value this near a bound is on it

    def gap(self, gradient, value, lower, upper):
        """The maximal violating pair's."""
        rising, falling = gradient[value < upper * (1 - self.slack)], gradient[value > lower * (1 - self.slack)]
        return max(0.0, rising.max(initial=-np.inf) - falling.min(initial=np.inf))

    def SVC(self, value, output, sign, weights):
        lower, upper = np.sort([0 * sign, sign * self.model.C * weights], axis=0)
        gap = self.gap(sign - output, value, lower, upper)
        return Verdict(gap, value @ (sign - output / 2), imbalance(value, lower, upper))

    def NuSVC(self, value, output, sign, weights):
        if not value.any():  # a class has no weight
            return Verdict(0, 0, 0)
        r = self.model.nu * weights.sum() / np.abs(value).sum()
        self.slack = max(self.slack, 1e-10)  # r is recovered from a long sum
        value, output, (lower, upper) = r * value, r * output, np.sort([0 * sign, sign * weights], axis=0)
        gap = max(self.gap(-output[side], value[side], lower[side], upper[side]) for side in (sign > 0, sign < 0))
        return Verdict(gap / min(1, r), -value @ output / 2, imbalance(value, lower, upper))

    def SVR(self, value, output, y, weights):
        costs, epsilon = self.model.C * weights, self.model.epsilon
        gradient = np.r_[y - output - epsilon, y - output + epsilon]
        sides = np.r_[value.clip(min=0), value.clip(max=0)]
        gap = self.gap(gradient, sides, np.r_[np.zeros(len(y)), -costs], np.r_[costs, np.zeros(len(y))])
        return Verdict(gap, value @ (y - output / 2) - epsilon * np.abs(value).sum(), imbalance(value, -costs, costs))

    def NuSVR(self, value, output, y, weights):
        costs = self.model.C * weights
        gap = max(self.gap(y - output, value.clip(min=0), 0, costs), self.gap(y - output, value.clip(max=0), -costs, 0))
        excess = max(0, np.abs(value).sum() / (self.model.nu * costs.sum()) - 1)
        return Verdict(gap, value @ (y - output / 2), imbalance(value, -costs, costs) + excess)

    def OneClassSVM(self, value, output, _, weights):
        total = self.model.nu * weights.sum()
        return Verdict(self.gap(-output, value, 0, weights), -value @ output / 2, imbalance(value, 0, weights, total))


def imbalance(value, lower, upper, total=0):
    outside = np.abs(value - np.clip(value, lower, upper)).sum()
    return (abs(value.sum() - total) + outside) / (np.abs(value).sum() or 1)


def problems_of(model, y, weights):
    """Each problem's rows, targets and weights."""
    if not hasattr(model, "classes_"):
        return [(weights > 0, np.asarray(y, np.float64), weights)]
    labels = np.searchsorted(model.classes_, y)
    weights = weights * model.class_weight_[labels]
    return [
        (np.isin(labels, p) & (weights > 0), np.where(labels == p[0], 1.0, -1.0), weights) for p in class_pairs(model)
    ]


def judge(model, X, y, sample_weight=None):
    coefficients = pair_coefficients(model, y)
    outputs = expansions(model, X, X, coefficients)
    weights = np.ones(len(outputs)) if sample_weight is None else np.asarray(sample_weight, np.float64)
    rule, verdicts = getattr(Judge(model), type(model).__name__), []
    for column, (rows, targets, costs) in enumerate(problems_of(model, y, weights)):
        value = np.zeros(len(outputs))
        value[model.support_] = coefficients[:, column]
        verdicts.append(rule(value[rows], outputs[rows, column], targets[rows], costs[rows]))
    violations, objectives, imbalances = np.transpose(verdicts)
    return Verdict(violations.max(), objectives.sum(), imbalances.max())
