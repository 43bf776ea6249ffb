"""Defaults are measured against the data, so its units and its distance from the origin change nothing."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

from fastsvm import SVC, SVDD, SVR, KernelSGDClassifier, NystroemSVC, QuantileSVR
from tests.problems import blobs
from tests.sweeps import in_turn

PARIS = np.array([48.85, 2.35])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("spread", [1e-3, 1e-7])
def test_a_small_sphere_is_that_of_its_centred_rows(spread, container):
    points = np.random.default_rng(0).normal(size=(300, 2))
    wanted = SVDD(kernel="linear", nu=0.1, tol=1e-8).fit(points)
    X = container(PARIS + spread * points)
    model = SVDD(kernel="linear", nu=0.1).fit(X)
    assert model.radius_ == pytest.approx(spread * wanted.radius_, rel=2e-3)
    assert 26 <= np.count_nonzero(model.predict(X) == -1) <= 30


def test_a_similaritys_sphere_has_no_unit():
    X = np.random.default_rng(0).random((100, 4))
    plain, tiny = (SVDD(kernel="minmax", nu=0.2).fit(unit * X) for unit in (1, 1e-170))
    assert tiny.radius_ == pytest.approx(plain.radius_, rel=1e-3)
    assert plain.radius_ > 0.5


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "cosine"])
def test_a_spheres_scores_depend_on_neither_batch_nor_layout(kernel):
    X = blobs(200, 37)[0]
    model = SVDD(kernel=kernel).fit(X)
    whole = model.decision_function(X)
    np.testing.assert_array_equal(model.decision_function(np.asfortranarray(X)), whole)
    np.testing.assert_array_equal([model.decision_function(row[None])[0] for row in X], whole)


def last_value_or_error(model, rows):
    try:
        return model.decision_function(rows)[-1]
    except ValueError as error:
        return str(error).replace(f"Row {len(rows) - 1} ", "The last row ")


@pytest.mark.parametrize("scale", [1e-170, 1e-160, 1e-100, 1e100, 1e160, 1e300])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid", "cosine", "tanimoto", "minmax", "laplacian", "chi2"])
def test_an_extreme_row_fares_alike_alone_and_in_a_batch(kernel, scale):
    X = np.random.default_rng(0).random((100, 10))
    model = SVC(kernel=kernel).fit(X, X[:, 0] > X[:, 1])
    rows = np.vstack([X[:7], scale * X[7]])
    alone, among_three, in_batch = (last_value_or_error(model, rows[-count:]) for count in (1, 3, 8))
    assert alone == among_three == in_batch


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_sphere_predicts_without_a_copy_of_the_rows(kernel):
    X = np.random.default_rng(0).normal(size=(100_000, 100))
    model = SVDD(kernel=kernel, nu=0.1).fit(X[:100])
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


@pytest.mark.parametrize("unit", [1e-4, 1e-9, 1e5])
def test_a_band_scales_with_its_targets(unit):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (400, 1))
    y = np.sin(X[:, 0]) + 0.3 * rng.normal(size=400)
    wanted = QuantileSVR(quantile=[0.05, 0.95]).fit(X, y).predict(X)
    band = QuantileSVR(quantile=[0.05, 0.95], C=unit).fit(X, unit * y).predict(X) / unit
    np.testing.assert_allclose(band, wanted, atol=5e-3)
    assert np.mean((band[:, 0] <= y) & (y <= band[:, 1])) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("kind", "kernel"), in_turn([SVC, NystroemSVC, KernelSGDClassifier], ["laplacian", "chi2"]))
@pytest.mark.quick_one_in(3)
def test_the_default_gamma_suits_histograms(kernel, kind):
    X, y = load_digits(return_X_y=True)
    X /= X.sum(axis=1, keepdims=True)
    assert kind(kernel=kernel, random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_the_default_gamma_undoes_a_change_of_units(kernel, container):
    X, y = blobs()
    X = container(X.clip(min=0))
    plain, large = (SVR(kernel=kernel, tol=1e-8).fit(unit * X, y).predict(unit * X) for unit in (1, 1000))
    np.testing.assert_allclose(large, plain, atol=1e-6)


@pytest.mark.parametrize("slope", [1e4, 1e6])
def test_a_narrow_band_around_a_steep_trend(slope):
    rng = np.random.default_rng(1)
    X = rng.uniform(0, 6, (400, 1))
    y = slope * X[:, 0] + rng.normal(size=400)
    band = QuantileSVR(kernel="linear", quantile=[0.05, 0.95], C=y.std()).fit(X, y).predict(X)
    assert np.mean((band[:, 0] <= y) & (y <= band[:, 1])) == pytest.approx(0.9, abs=0.02)
