"""Repeated rows are solved as one, and the model is optimal for the rows as they were given."""

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVCCV, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, QuantileSVR
from fastsvm._core.kernel import find_originals
from fastsvm._core.runtime import Team
from fastsvm._kernels import make_kernel
from tests import route_jobs
from tests.reference import judge


def table(seed, rows=700, classes=2):
    """Rows of a few levels, most of which repeat, not always with the same label."""
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(rows, 5)).astype(float)
    scores = X @ rng.normal(size=5) + rng.normal(size=rows)
    return X, np.searchsorted(np.quantile(scores, np.arange(1, classes) / classes), scores)


@pytest.mark.parametrize("container", [np.array, np.float32, np.asfortranarray, sparse.csr_matrix])
@pytest.mark.parametrize("seed", range(3))
def test_each_row_finds_its_first_copy(container, seed):
    rng = np.random.default_rng(seed)
    X = rng.choice([0, 0, 0, 1, -1, 2], size=(400, rng.integers(1, 7))).astype(float)
    bound = make_kernel("poly").bind(container(X), Team(1))
    expected = [np.flatnonzero(np.equal(X, row).all(axis=1))[0] for row in X]
    with Team(2) as team:
        np.testing.assert_array_equal(find_originals(bound.matrix, team), expected)


def test_rows_that_differ_in_their_last_bit_are_not_copies():
    X = np.array([[1.0, 3.0], [1.0, np.nextafter(3, 4)], [3.0, 1.0], [1.0, 3.0]])
    bound = make_kernel("poly").bind(X, Team(1))
    np.testing.assert_array_equal(find_originals(bound.matrix, Team(1)), [0, 1, 2, 0])


@pytest.mark.quick_one_in(2)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_the_optimum_is_the_long_ways(kind, seed):
    X, y = table(seed)
    weights = [None, np.random.default_rng(seed).choice([0, 0.1, 1, 7], len(y))][seed % 2]
    if kind in (SVR, NuSVR) and seed == 2:  # the copies then share only their kernel values
        y = y + np.random.default_rng(seed).normal(size=len(y))
    options = {"kernel": ["rbf", "poly", "rbf"][seed], "gamma": 0.3, "tol": 1e-5}
    options |= {"nu": 0.8} if kind is NuSVC else {}
    model = kind(**options).fit(X, y, weights)
    with route_jobs.closed("most_merged_rows"):
        plain = kind(**options).fit(X, y, weights)
    assert "merged rows" in model.report_[0].route
    assert "merged rows" not in plain.report_[0].route
    assert judge(model, X, y, weights).violation <= 1e-5
    assert model.report_[0].dual_objective == pytest.approx(plain.report_[0].dual_objective, rel=1e-5)


@pytest.mark.parametrize("model", [QuantileSVR(quantile=0.8), SVDD(kernel="poly"), NuSVR(kernel="linear")], ids=str)
def test_other_formulations_reach_the_same_objective(model):
    X, y = table(0)
    merged = model.fit(X, y).report_[0]
    with route_jobs.closed("most_merged_rows"):
        plain = model.fit(X, y).report_[0]
    assert "merged rows" in merged.route
    assert merged.dual_objective == pytest.approx(plain.dual_objective, rel=1e-4)


def test_a_hard_margin_puts_a_rows_whole_weight_on_one_copy():
    X, _ = table(0)
    y = X[:, 0] > X[:, 1]
    model = SVC(C=np.inf).fit(X, y)
    assert model.score(X, y) == 1
    assert len(np.unique(model.support_vectors_, axis=0)) == len(model.support_)


def test_probabilities_and_a_search_agree_with_the_long_way():
    X, y = table(1, 1200, classes=3)

    def answers():
        calibrated = SVC(probability=True, random_state=0, tol=1e-6).fit(X, y)
        search = SVCCV(Cs=[0.3, 1, 3], gammas=[0.2], cv=3, tol=1e-6).fit(X, y)
        return calibrated.predict_proba(X), search.cv_results_["mean_test_score"]

    probabilities, scores = answers()
    with route_jobs.closed("most_merged_rows"):
        plain_probabilities, plain_scores = answers()
    np.testing.assert_allclose(probabilities, plain_probabilities, atol=1e-3)
    np.testing.assert_allclose(scores, plain_scores, atol=2e-3)


@pytest.mark.threads
def test_neither_threads_nor_a_callback_change_a_bit():
    X, y = table(2, 1500, classes=3)
    models = [SVC(**options).fit(X, y) for options in ({"n_jobs": 1}, {"n_jobs": 3}, {"callback": lambda _: False})]
    for model in models[1:]:
        np.testing.assert_array_equal(model.dual_coef_, models[0].dual_coef_)


def test_a_warm_start_needs_no_step():
    X, y = table(0)
    model = SVC(warm_start=True, tol=1e-5).fit(X, y)
    assert model.set_params(tol=1e-3).fit(X, y).n_iter_.sum() == 0
