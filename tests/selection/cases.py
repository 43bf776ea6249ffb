"""Awkward jobs of cross-validation, and ways to steer and to watch the routes that they take."""

import warnings
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from hypothesis import strategies as st

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, QuantileSVR
from fastsvm._planning import routes
from fastsvm._selection.refits import Refits

DEFINITE_KERNELS = ["rbf", "linear", "poly", "laplacian", "chi2", "cosine", "tanimoto", "minmax"]
CLASSIFIERS = [SVC, NuSVC, LinearSVC]
REGRESSORS = [SVR, NuSVR, QuantileSVR, LinearSVR]
STYLES = ["plain", "bits", "twins", "outlier", "offset", "seconds", "far"]

seeds = st.integers(0, 2**32 - 1)
costs = st.sampled_from([0.1, 1.0, 1e-3, 0.01, 0.3, 10.0, 100.0, 1e3])


class Case(NamedTuple):
    model: Any
    X: Any
    y: np.ndarray

    def __repr__(self):
        return f"Case({self.model!r}, X of shape {self.X.shape})"


def rows_in_style(style, labels, features, rng):
    """They are never negative, so that every kernel takes them, and most are at a distance of about 1."""
    centres = rng.normal(size=(labels.max() + 1, features))
    X = np.abs(2 + 0.5 * centres[labels] + rng.normal(size=(len(labels), features))) / np.sqrt(features)
    if style == "bits":
        return np.greater(X, np.median(X)) / np.sqrt(features)
    if style == "twins":  # equal rows, whose labels may differ
        X[1::3] = X[rng.integers(len(X), size=len(X[1::3]))]
    if style == "outlier":  # the fold that lacks it has quite another gamma
        X[rng.integers(len(X))] *= rng.choice([3, 30])
    if style == "offset":
        X[:, 0] += 1e4
    if style == "seconds":
        X[:, 0] += 1.7e9
    if style == "far":
        X += 1e3
    return X


@st.composite
def estimators(draw, kind, tol, kernels):
    model = kind(tol=tol)
    parameters = model.get_params()
    choices = {
        "C": costs,
        "nu": st.sampled_from([0.5, 0.2, 0.7]),
        "epsilon": st.sampled_from([0.1, 0.0, 1.0]),
        "kernel": st.sampled_from(kernels),
        "gamma": st.sampled_from(["scale", "scale", 0.5, 10.0]),
        "coef0": st.sampled_from([1.0, 0.0]),
        "class_weight": st.sampled_from([None, None, {1: 3.0}, "balanced"]),
        "decision_function_shape": st.just("ovo"),
        "penalize_intercept": st.booleans(),
    }
    if kind is LinearSVC:
        choices["loss"] = st.sampled_from(["squared_hinge", "hinge"])
    model.set_params(**{name: draw(values) for name, values in choices.items() if name in parameters})
    if getattr(model, "kernel", None) == "poly":  # a fixed gamma would give values of 1e55 on epoch seconds
        model.set_params(gamma="scale", degree=draw(st.sampled_from([2, 3])))
    return model


@st.composite
def cases(draw, kinds, tol, kernels=DEFINITE_KERNELS, styles=STYLES, most_rows=36, classes=(2, 2, 3, 6)):
    kind = draw(st.sampled_from(kinds))
    model = draw(estimators(kind, tol, kernels))
    rng = np.random.default_rng(draw(seeds))
    count = draw(st.sampled_from(classes))
    rows = int(rng.integers(3 * count, most_rows + 1))
    labels = np.arange(rows) % count
    if draw(st.booleans()):  # unequal classes
        labels[3 * count :] = rng.integers(2, size=rows - 3 * count)
    labels = rng.permutation(labels)
    features = 3 * rows if kind in (LinearSVC, LinearSVR) else draw(st.sampled_from([2, 1, 5, 50]))
    style = draw(st.sampled_from(styles))
    if style == "far" and getattr(model, "kernel", None) == "poly":  # no fit could reach tol
        style = "offset"
    X = rows_in_style(style, labels, features, rng)
    if kind in CLASSIFIERS:
        return Case(model, X, labels)
    y = labels + rng.normal(size=rows)
    return Case(model, X, y.round() if draw(st.booleans()) else y)


@contextmanager
def taking_shortcuts(shares_a_matrix=True):
    """The cost model would leave most small jobs to plain fits. A single fit never gets a shared matrix."""
    with (
        mock.patch.object(routes, "repays_fold_matrix", lambda shape, fits, _: shares_a_matrix and fits > 1),
        mock.patch.object(routes, "repays_leaving_out", return_value=True),
        mock.patch.object(routes, "repays_warm_folds", lambda costs, _: np.ones(len(costs), bool)),
    ):
        yield


@contextmanager
def counting_plain_fits():
    """Gives a list that gains the held-out rows of each."""
    held_out = []
    fit = Refits._fit_plainly

    def record(self, make_model, fold, targets):
        held_out.append(fold.test)
        return fit(self, make_model, fold, targets)

    with mock.patch.object(Refits, "_fit_plainly", record):
        yield held_out


class Outcome(NamedTuple):
    result: Any
    error: type | None
    warnings: set[type]


def outcome(function, *arguments, **options):
    result = None
    error = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*arguments, **options)
        except Exception as raised:
            error = type(raised)
    return Outcome(result, error, {warning.category for warning in caught})
