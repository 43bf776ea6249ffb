"""The active-set method ends, in few steps, the problems on which steps of one or two variables crawl."""

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from fastsvm._planning import routes
from tests.linear_reference import duality_gap
from tests.problems import assert_optimal, assert_same_bits, blobs, noise, task


@pytest.mark.parametrize(
    "model",
    [
        SVC(C=1e4, gamma=1),
        SVC(C=1e4, kernel="poly", coef0=1),
        SVR(C=1e4, gamma=0.3),
        NuSVR(C=1e4, gamma=0.3),
        NuSVC(nu=0.8, gamma=0.3, tol=1e-6),
        OneClassSVM(gamma=3, tol=1e-10),
    ],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_a_kernel_of_low_rank(model, copies):
    X, y = (np.repeat(each, copies, axis=0) for each in task(type(model), 800 // copies, 2, 2))
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(y))
    assert_optimal(model.fit(X, y, weights), X, y, weights)
    assert np.sum(model.n_iter_) < 60_000


def test_more_rows_than_a_working_set_holds():
    X, y = noise(3000, 2)
    one, three = (SVC(C=1e4, gamma=1, n_jobs=threads).fit(X, y) for threads in (1, 3))
    assert_optimal(one, X, y)
    assert_same_bits(one, three)
    assert one.n_iter_[0] < 300_000


@pytest.mark.filterwarnings("ignore:.*max_iter")
@pytest.mark.parametrize("limit", range(150, 900, 97))
def test_pivots_count_towards_max_iter(limit):
    assert SVC(C=1e4, gamma=1, max_iter=limit).fit(*noise(300, 2)).n_iter_[0] == limit


@pytest.mark.parametrize("layout", [np.asarray, np.float32, sparse.csr_matrix])
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize(
    ("kind", "loss"),
    [
        (LinearSVC, "hinge"),
        (LinearSVC, "squared_hinge"),
        (LinearSVR, "epsilon_insensitive"),
        (LinearSVR, "squared_epsilon_insensitive"),
    ],
)
def test_few_linear_rows_need_no_newton_step(kind, loss, penalize_intercept, layout, monkeypatch):
    monkeypatch.setattr(routes, "descent_passes", lambda *_: 0)
    X, y = task(kind, 60, 30)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(y))
    model = kind(C=500, loss=loss, penalize_intercept=penalize_intercept, intercept_scaling=3)
    assert model.fit(X := layout(X), y, weights).n_iter_ == 1
    assert duality_gap(model, X.astype(np.float64), y, weights) < 1e-6


@pytest.mark.parametrize("C", [60, 1e4])
def test_the_l1_penalty_on_few_wide_rows(C):
    X, y = blobs(60, 1500)
    model = LinearSVC(C=C, penalty="l1").fit(X, y)
    assert duality_gap(model, X, y) <= model.tol
    assert model.n_iter_ < 150
