"""The Nystroem estimators find the optimum over their landmarks' span."""

import tracemalloc

import numpy as np
import pytest
from scipy import linalg, sparse

from fastsvm import SVC, SVR, LinearSVC, NystroemSVC, NystroemSVR
from fastsvm._planning import routes
from fastsvm._solve.nystroem import landmarks, pilot
from tests.problems import CONVEX, KERNELS, blobs, outputs, task
from tests.reference import dense, kernel_matrix


@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize(("kind", "exact"), [(NystroemSVC, SVC), (NystroemSVR, SVR)])
def test_every_row_as_a_landmark_gives_the_exact_model(isa, kind, exact, name):
    X, y = task(exact, 100, classes=2)
    weights = np.random.default_rng(0).choice([0, 1, 2.5], 100)
    ours, theirs = (make(tol=1e-8, **KERNELS[name]).fit(X, y, weights) for make in (kind, exact))
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=2e-3)
    assert ours.report_[0].primal_objective == pytest.approx(theirs.report_[0].dual_objective, rel=1e-4)
    assert ours.component_indices_.tolist() == np.flatnonzero(weights).tolist()


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("largest_cholesky", [2048, 0])
def test_it_is_a_linear_svm_on_the_explicit_features(loss, container, largest_cholesky, monkeypatch):
    monkeypatch.setattr(routes, "LARGEST_CHOLESKY", largest_cholesky)
    X, y = blobs(500, 6, 3)
    shared = {"loss": loss, "tol": 1e-7, "class_weight": {1: 2}}
    model = NystroemSVC(n_components=30, gamma=0.2, **shared).fit(container(X), y)
    np.testing.assert_allclose(dense(model.components_), X[model.component_indices_], rtol=1e-6)
    own, root = X[model.component_indices_], linalg.sqrtm(kernel_matrix(*[X[model.component_indices_]] * 2, gamma=0.2))
    features = kernel_matrix(X, own, gamma=0.2) @ np.linalg.inv(root)
    linear = LinearSVC(penalize_intercept=False, **shared).fit(features, y)
    np.testing.assert_allclose(model.decision_function(X), linear.decision_function(features), atol=5e-3)


def test_chunks_and_threads_change_no_bit_and_the_cache_bounds_the_memory(monkeypatch):
    monkeypatch.setattr(landmarks, "CHUNK_VALUES", 1 << 17)
    monkeypatch.setattr(pilot, "CANDIDATES", 0)
    X, y = blobs(20_000, 10)
    models, peaks = [], []
    for params in ({"n_jobs": 1}, {"cache_size": 5, "n_jobs": 3}, {"cache_size": 0.1}):
        tracemalloc.start()
        models.append(NystroemSVC(n_components=200, **params).fit(X, y))
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    for model in models[1:]:
        np.testing.assert_array_equal(model.dual_coef_, models[0].dual_coef_)
    assert peaks[1] < peaks[2] + 6.5 < peaks[0] - 5


@pytest.mark.parametrize("name", KERNELS)
def test_duplicate_landmarks_and_indefinite_kernels(name):
    X, y = blobs(20, spread=0.2)
    model = NystroemSVC(C=100, **KERNELS[name]).fit(X.repeat(20, axis=0), y.repeat(20))
    assert model.score(X, y) == 1


@pytest.mark.parametrize("count", [20, 200])
@pytest.mark.parametrize(("scale", "shift"), [([1, 1e4, 1], 0), (1, 1e4)])
def test_unscaled_features_are_not_lost(scale, shift, count):
    X, y = blobs(150, 3)
    exact = SVC(kernel="linear").fit(scale * X + shift, y).report_[0].dual_objective
    model = NystroemSVC(kernel="linear", n_components=count).fit(scale * X + shift, y)
    assert model.report_[0].primal_objective == pytest.approx(exact, rel=2e-3)
    with pytest.warns(UserWarning, match="may hide features"):
        model.fit(X * [1, 1e9, 1], y)


def test_a_kernel_of_zeros_gives_a_constant():
    model = NystroemSVR(kernel="linear", epsilon=0).fit(np.zeros((5, 2)), [1, 2, 3, 4, 50])
    np.testing.assert_allclose(model.predict([[1, 1]]), 3, atol=0.1)


def test_chosen_landmarks_beat_twice_as_many_random_ones():
    X, y = task(SVR, 2000, 10)
    chosen = NystroemSVR(n_components=25, gamma=0.05).fit(X, y)
    features = kernel_matrix(X, X[:50], gamma=0.05)
    residual = linalg.lstsq(np.c_[features, np.ones(2000)], y)[1]
    assert np.square(chosen.predict(X) - y).sum() < residual


def test_the_seed_chooses_the_landmarks():
    X, y = blobs(5000)
    first, same, other = (NystroemSVC(n_components=9, random_state=seed).fit(X, y) for seed in (1, 1, 2))
    assert first.component_indices_.tolist() == same.component_indices_.tolist() != other.component_indices_.tolist()


@pytest.mark.parametrize(
    ("params", "scale", "message"),
    [
        ({"n_components": 0}, 1, "n_components"),
        ({"kernel": "precomputed"}, 1, "'kernel' parameter"),
        ({"C": np.inf}, 1, "'C' parameter"),
        ({"kernel": "poly", "gamma": 1, "degree": 9}, 1e50, "Scale the features"),
    ],
)
def test_mistakes(params, scale, message):
    X, y = blobs(20)
    with pytest.raises(ValueError, match=message):
        NystroemSVC(**params).fit(scale * X, y)
