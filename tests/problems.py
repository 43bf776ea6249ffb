"""Seeded data for the tests, and ways to compare what models make of it."""

import pickle
import subprocess
import sys

import numpy as np
from scipy import sparse

from fastsvm import (
    SVC,
    SVR,
    BudgetSVC,
    BudgetSVR,
    KernelSGDClassifier,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    NystroemSVC,
    NystroemSVR,
    OneClassSVM,
    SGDClassifier,
    SGDOneClassSVM,
    SGDRegressor,
)
from fastsvm.io import read_libsvm_model, write_libsvm_model
from tests.reference import dense, judge

KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    "rbf": {"kernel": "rbf", "gamma": 0.3},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5},
}
DOMAIN_KERNELS = {name: {"kernel": name} for name in ("cosine", "tanimoto", "minmax")}
DOMAIN_KERNELS |= {name: {"kernel": name, "gamma": 0.2} for name in ("laplacian", "chi2")}
CONVEX = ["linear", "poly", "rbf"]
FAMILY = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
OTHERS = [
    LinearSVC,
    LinearSVR,
    SGDClassifier,
    SGDRegressor,
    KernelSGDClassifier,
    NystroemSVC,
    NystroemSVR,
    SGDOneClassSVM,
    BudgetSVC,
    BudgetSVR,
]
CALIBRATED = [
    *((kind, {"probability": True, "random_state": 0}) for kind in (SVC, NuSVC, LinearSVC, NystroemSVC, BudgetSVC)),
    (SGDClassifier, {"loss": "log_loss", "alpha": 0.01, "random_state": 0}),
    (SGDClassifier, {"loss": "modified_huber", "alpha": 0.01, "random_state": 0}),
    (KernelSGDClassifier, {"loss": "log_loss", "random_state": 0}),
]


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


def counts(rows=150, features=12, classes=3, density=0.6, seed=0):
    """Rows that are never negative, of which the first is all zeros."""
    X, y = blobs(rows, features, classes, seed=seed)
    X = np.abs(X + 1) * (np.random.default_rng(seed).random(X.shape) < density)
    X[0] = 0
    return X, y


def several(kind, rows, features, columns):
    """Targets for a regressor, or else labels."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    Y = np.sin(X @ rng.normal(size=(features, columns)) / np.sqrt(features)) + 0.2 * rng.normal(size=(rows, columns))
    return X, Y if kind.__name__.endswith("SVR") else (Y > 0.3).astype(int)


def task(kind, rows=120, features=5, classes=3, seed=0):
    """Data that suits an estimator. It is off the origin, which one-class kernels need."""
    X, y = blobs(rows, features, classes, seed=seed)
    return X + 0.5, (np.sin(X[:, 0]) + 0.3 * y if kind.__name__.endswith(("SVR", "SVRCV", "Regressor")) else y)


def outputs(model, X):
    """A model's real-valued answers."""
    return getattr(model, "decision_function", model.predict)(X)


def assert_optimal(model, X, y, sample_weight=None):
    verdict = judge(model, X, y, sample_weight)
    assert verdict.violation <= model.tol
    assert verdict.imbalance < 1e-11
    assert all(report.converged for report in model.report_)
    return verdict


def assert_same_bits(model, other):
    for name in ("support_", "dual_coef_", "intercept_", "n_iter_"):
        np.testing.assert_array_equal(dense(getattr(model, name)), dense(getattr(other, name)), strict=True)


def assert_alike(actual, desired, **tolerances):
    """Close, and of one shape and type: `strict=True`, which numpy 1.26 lacks."""
    actual, desired = np.asarray(actual), np.asarray(desired)
    assert (actual.shape, actual.dtype) == (desired.shape, desired.dtype)
    np.testing.assert_allclose(actual, desired, **tolerances)


def customers(rows=150):
    """A table with text columns, whose names and values would end a C string or comment, or clash in a graph."""
    X, y = blobs(rows, 3, 3)
    towns = np.array(['*/ "x" /*', "Zürich\\", "a??/b", "@^$name %s", "new\nline"])
    columns = {"X": 4e4 + 1e3 * X[:, 0], 'to"wn */': towns[(2 * X[:, 1]).astype(int) % 5], "node3": X[:, 2]}
    return columns | {"label": np.where(X[:, 0] > 0, "up", "down"), "kind": towns[y]}


def imported(model, path):
    """A classifier as LIBSVM's file gives it back, but with its classes met in another order."""
    write_libsvm_model(model, path)
    labels = " ".join(map(str, model.classes_))
    path.write_text(path.read_text().replace(f"label {labels}", f"label {' '.join(labels.split()[::-1])}"))
    return read_libsvm_model(path)


def without_fastsvm(model, X):
    """Its decision values, in a process that cannot import fastsvm."""
    code = (
        "import pickle, sys; sys.modules['fastsvm'] = None; model, X = pickle.load(sys.stdin.buffer); "
        "pickle.dump(model.decision_function(X), sys.stdout.buffer)"
    )
    return pickle.loads(subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps((model, X))))


def zipf_text(kind, rows=400, features=6000, seed=0):
    """Sparse rows of twelve words, with a target or one of three labels."""
    rng = np.random.default_rng(seed)
    entries = rng.random(12 * rows), (np.arange(12 * rows) % rows, rng.zipf(1.2, 12 * rows) % features)
    X = sparse.csr_array(entries, shape=(rows, features))
    scores = X @ rng.normal(size=(features, 3)) + rng.normal(size=(rows, 3))
    return X, scores[:, 0] if kind in (LinearSVR, SVR) else (scores - scores.mean(axis=0)).argmax(axis=1)
