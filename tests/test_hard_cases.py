"""Inputs that are known to break SVM libraries."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC
from tests.problems import CONVEX, KERNELS, assert_optimal, blobs, noise


@pytest.mark.parametrize("name", CONVEX)
def test_integer_weights_are_repeated_rows_and_zero_drops_a_row(name):
    X, y = blobs(120, classes=3)
    counts = np.random.default_rng(0).integers(4, size=120)
    weighted = SVC(**KERNELS[name], tol=1e-9).fit(X, y, counts)
    repeated = SVC(**KERNELS[name], tol=1e-9).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-6)
    assert counts[weighted.support_].min() > 0
    np.testing.assert_array_equal(weighted.support_vectors_, X[weighted.support_])


@pytest.mark.parametrize("silent", [[0], [1], [3], [0, 1], [1, 3]])
@pytest.mark.parametrize("C", [1, np.inf])
def test_a_class_without_weight_keeps_its_column_and_is_never_predicted(silent, C):
    X, y = blobs(120, 8, classes=4)
    kept = ~np.isin(y, silent)
    model = SVC(C=C, gamma=0.3, class_weight=dict.fromkeys(silent, 0), tol=1e-8).fit(X, y)
    assert model.decision_function(X).shape == (120, 4)
    assert not model.n_support_[silent].any()
    np.testing.assert_array_equal(model.predict(X), SVC(C=C, gamma=0.3, tol=1e-8).fit(X[kept], y[kept]).predict(X))


def test_tied_votes():
    X, y = noise(300, 2, classes=5)
    model, rows = SVC(gamma=2).fit(X, y), noise(3000, 2, seed=1)[0]
    scores = model.decision_function(rows)
    assert (scores.round().argmax(axis=1) != scores.argmax(axis=1)).any()
    np.testing.assert_array_equal(model.predict(rows), scores.round().argmax(axis=1))
    np.testing.assert_array_equal(model.set_params(break_ties=True).predict(rows), scores.argmax(axis=1))


@pytest.mark.parametrize(
    ("X", "y", "params"),
    [
        ([[1, 99999], [2, 99999]], [0, 1], {"degree": 2, "gamma": 1}),
        ([[1, 99999], [2, 99999]], [0, 1], {"degree": 2}),
        (np.linspace(1, 150, 60)[:, None], np.arange(60) % 3 == 0, {"degree": 4, "C": 100, "gamma": "auto"}),
        ([[1, 2]] * 6, [0, 1] * 3, {"coef0": 10}),
    ],
)
def test_ill_conditioned_polynomials_end_converged_or_with_a_warning(X, y, params):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(kernel="poly", **params).fit(X, y)
    assert [warning.category for warning in caught] == [ConvergenceWarning] * (not model.report_[0].converged)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("scale", [1e100, 1e-100, 1e30, 1e-30])
@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid"])
def test_gamma_scale_undoes_extreme_scales(name, scale):
    X, y = blobs(60, 20)
    model, expected = SVC(kernel=name, tol=1e-8).fit(X * scale, y), SVC(kernel=name, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X * scale), expected.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("scale", [1e100, 1e200, 1e307, 1e-208])
@pytest.mark.parametrize("gamma", ["scale", 1])
@pytest.mark.parametrize("name", KERNELS)
def test_extreme_values_give_a_model_or_advice(name, gamma, scale):
    X, y = blobs(30, 20)
    try:
        model = SVC(kernel=name, gamma=gamma).fit(X * scale, y)
        outcome = "finite" if np.isfinite(model.decision_function(X * scale)).all() else "NaN"
    except (ValueError, ConvergenceWarning) as error:
        outcome = str(error)
    assert outcome == "finite" or "Scale the features" in outcome


def test_degree_30_in_float32():
    X, y = blobs(40, 10)
    X = (3 * X).astype(np.float32)
    model = SVC(kernel="poly", degree=30, gamma=1, C=1e-58).fit(X, y)
    assert_optimal(model, X, y)
    np.testing.assert_array_equal(model.decision_function(X), model.decision_function(X.astype(np.float64)))


@pytest.mark.parametrize("name", ["rbf", "linear"])
def test_a_large_offset_gives_the_model_of_the_centred_data(name):
    X, y = blobs(200)
    X = np.round(X * 64) / 64
    shifted = X + np.array([1.7e9, 0, -3e6, 0, 0])
    model, expected = (SVC(**KERNELS[name], tol=1e-8).fit(rows, y) for rows in (shifted, X))
    np.testing.assert_allclose(model.decision_function(shifted), expected.decision_function(X), atol=1e-5)


def test_a_query_that_overflows_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"overflows.*Scale"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e150)


@pytest.mark.parametrize("cache_size", [1e-3, 4000, 1e9, np.inf])
def test_any_cache_size(cache_size):
    X, y = blobs(400, 300)
    assert_optimal(SVC(cache_size=cache_size).fit(X, y), X, y)


def test_a_regression_target_is_refused():
    with pytest.raises(ValueError, match=r"47,000 distinct labels.*SVR"):
        SVC().fit(np.zeros((47000, 1)), np.arange(47000))


def test_many_classes():
    X, y = blobs(280, 30, classes=70, spread=0.02)
    assert SVC(C=100).fit(X, y).score(X, y) == 1
