"""Every route that the cost model can choose gives the same answer."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, OneClassSVM
from fastsvm._core.dual import VARIABLE, fill_groups
from fastsvm._core.runtime import Seeds
from fastsvm._planning import routes
from fastsvm._runtime.arrays import scatter
from tests.problems import assert_optimal, assert_same_bits, blobs, noise, outputs
from tests.reference import decision_values, dense, kernel_matrix

LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, np.float32, np.asfortranarray, sparse.csr_matrix])


def force(monkeypatch, name, answer):
    monkeypatch.setattr(routes, name, lambda *_: answer)


@LAYOUTS
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("shape", [(40, 1300), (150, 1100), (300, 6)])
@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.quick_one_in(5)
def test_a_shared_gram_matrix(kind, shape, kernel, layout, monkeypatch):
    X, y = noise(*shape, classes=4)
    force(monkeypatch, "shares_gram", True)
    model = kind(kernel=kernel, coef0=0.3, n_jobs=1).fit(X := layout(X + 0.5), y)
    assert_optimal(model, X, y)
    assert_same_bits(model, kind(kernel=kernel, coef0=0.3, n_jobs=3).fit(X, y))


def test_a_gram_matrix_of_distances():
    X, y = noise(70, 1200)
    X[::2] += 1e7
    assert_optimal(SVC(gamma=1e-3).fit(X, y), X, y)


@pytest.mark.parametrize("patience", [0, 5, 10**6])
@pytest.mark.parametrize("kind", [SVC, SVR])
def test_the_linear_kernel_with_any_patience(kind, patience, monkeypatch):
    X, y = noise(240, 6, 3)
    expected = kind(kernel="linear", tol=1e-7).fit(X, y)
    monkeypatch.setattr(routes, "smo_patience", lambda _, sizes: np.full(len(sizes), patience))
    model = kind(kernel="linear", tol=1e-7).fit(X, y)
    assert_optimal(model, X, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)


@pytest.mark.parametrize("params", [{}, {"kernel": "linear", "C": 1e3}, {"probability": True, "random_state": 1}])
def test_watching_a_fit_changes_no_bit(params):
    """An observer takes each pair through Python, and not through the native loop."""
    X, y = noise(150, 5, 6)
    model, watched = (SVC(**params, callback=callback).fit(X, y) for callback in (None, lambda _: False))
    assert_same_bits(model, watched)
    np.testing.assert_array_equal(model.probA_, watched.probA_)


@LAYOUTS
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed", "function"])
def test_tallied_votes(kernel, layout, monkeypatch):
    X, y = blobs(240, 8, 24)
    X = kernel_matrix(X, X, gamma=0.1) if kernel == "precomputed" else layout(X)
    kernel = (lambda A, B: kernel_matrix(dense(A), dense(B), gamma=0.1)) if kernel == "function" else kernel
    force(monkeypatch, "keeps_normals", False)
    force(monkeypatch, "tallies_votes", True)
    model = SVC(kernel=kernel, break_ties=True).fit(X, y)
    scores, labels = model.decision_function(X), model.predict(X)
    slack = 1e-10 * callable(kernel)  # a function's own rounding may depend on its batch
    for rows in (slice(7, 8), slice(3, 6), slice(100, 170)):
        np.testing.assert_allclose(model.decision_function(X[rows]), scores[rows], rtol=0, atol=slack)
    force(monkeypatch, "tallies_votes", False)
    model.fit(X, y)
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-4 if layout is np.float32 else 1e-10)
    np.testing.assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_a_linear_model_with_too_many_normals_to_keep(kind, layout, monkeypatch):
    X, y = blobs(90, 30, 9)
    X = layout(X + (1e7 if layout is np.asarray else 1))
    expected = kind(kernel="linear", decision_function_shape="ovo").fit(X, y)
    force(monkeypatch, "keeps_normals", False)
    model = kind(**expected.get_params()).fit(X, y)
    assert expected._model_function().normals is not None
    assert model._model_function().normals is None
    model = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(dense(model.coef_), dense(expected.coef_), atol=1e-12)
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(C=50),
        LinearSVC(loss="hinge", penalize_intercept=False),
        LinearSVC(multi_class="crammer_singer", probability=True),
        LinearSVR(fit_intercept=False),
    ],
)
@pytest.mark.parametrize("is_singular", [False, True])
def test_long_rows_reduced_to_their_gram_factor(model, is_singular, monkeypatch):
    X, y = noise(60, 700, 3)
    X[30:] = X[:30] if is_singular else X[30:]
    objectives = []
    for answer in (True, False):
        force(monkeypatch, "reduces_rows", answer)
        assert all(report.converged for report in model.fit(X, y).report_)
        objectives.append([report.primal_objective for report in model.report_])
    np.testing.assert_allclose(*objectives, rtol=2 * model.tol)


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM, LinearSVC])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_small_batch_has_the_bits_of_a_large_one(kind, dtype):
    X, y = noise(1500, 40, 5)
    model, X = kind().fit(X, y), X.astype(dtype)
    for rows in (slice(0, 1), slice(5, 8), slice(10, 60)):
        np.testing.assert_array_equal(outputs(model, X[rows]), outputs(model, X)[rows])


@pytest.mark.parametrize("model", [LinearSVC(), SVC(kernel="linear"), SVR(kernel="linear")])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_matrix])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_linear_prediction_names_a_bad_value_even_where_its_weight_is_zero(model, layout, value, name):
    X, y = blobs(60, 20, 3)
    X[:, 4] = 0
    model.fit(X, y)
    X[17, 4] = value
    with pytest.raises(ValueError, match=f"{name}.*row 17, column 4"):
        model.predict(layout(X))


def test_many_pairs_reports_are_read_like_a_list():
    X, y = blobs(600, 3, 200)
    model = SVC(decision_function_shape="ovo").fit(X, y)
    np.testing.assert_allclose(model.decision_function(X[:3]), decision_values(model, X, y, X[:3]), atol=1e-10)
    reports = pickle.loads(pickle.dumps(model)).report_
    assert len(reports) == 19900
    assert reports[-2:] == [model.report_[19898], model.report_[-1]]
    assert reports[5].history["violation"][-1] == reports[5].violation <= model.tol
    assert reports == list(model.report_) == [] + reports  # noqa: RUF005


@pytest.mark.parametrize("count", [1, 2, 3, 13, 200, 1000])
def test_a_group_is_filled_as_checkpoints_of_every_release_have_it(count):
    variables = np.zeros(count, VARIABLE)
    variables["upper"] = costs = np.random.default_rng(count).uniform(0.1, 3, count)
    order, total, expected = np.argsort(scatter(count)), 0.7 * costs.sum(), np.zeros(count)
    whole = order[np.cumsum(costs[order]) <= total]
    expected[whole], expected[order[len(whole)]] = costs[whole], total - costs[whole].sum()
    np.testing.assert_array_equal(fill_groups(variables, [total])["value"], expected)


@pytest.mark.parametrize("first", [0, 5, 2**40 + 3, 2**63 - 1])
@pytest.mark.parametrize("second", [0, 1, 2**33])
def test_seeds_are_numpys(first, second):
    ours, theirs = Seeds(first, second), np.random.default_rng([first, second] if second else first)
    np.testing.assert_array_equal(ours.permutation(101), theirs.permutation(101))
    np.testing.assert_array_equal(ours.draw(5), theirs.integers(2**63, size=5))


def test_smo_does_not_crawl_along_a_linear_kernels_null_space():
    X = noise(300, 40)[0] + 1
    X[:, 23:] = X[0, 23:]
    model = OneClassSVM(kernel="linear", nu=0.2, tol=1e-6).fit(X)
    assert model.report_[0].converged
    assert model.n_iter_ < 5000
