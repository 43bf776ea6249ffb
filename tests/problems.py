"""Seeded data for the tests."""

import numpy as np

from tests.reference import judge

KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    "rbf": {"kernel": "rbf", "gamma": 0.3},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5},
}
CONVEX = ["linear", "poly", "rbf"]


def blobs(rows=200, features=5, classes=2, spread=1.0, seed=0):
    """Overlapping clouds, in which every class occurs."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    centres = 2 * rng.normal(size=(classes, features)) / np.sqrt(features)
    return centres[y] + spread * rng.normal(size=(rows, features)), y


def noise(rows, features=10, classes=2, seed=0):
    """Labels that have nothing to do with X: slow to fit at a large C."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, features)), rng.integers(classes, size=rows)


def assert_optimal(model, X, y, sample_weight=None):
    verdict = judge(model, X, y, sample_weight)
    assert verdict.violation <= model.tol
    assert verdict.imbalance < 1e-11
    assert all(report.converged for report in model.report_)
    return verdict


def assert_same_bits(model, other):
    for name in ("support_", "dual_coef_", "intercept_", "n_iter_"):
        np.testing.assert_array_equal(getattr(model, name), getattr(other, name), strict=True)
