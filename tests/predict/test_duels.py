"""Labels from a part of the class pairs are those that all the pairs give in float64."""

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC
from fastsvm._planning import routes
from tests.problems import KERNELS, blobs, noise
from tests.reference import decision_values


@pytest.fixture(autouse=True)
def always_duel(monkeypatch):
    monkeypatch.setattr(routes, "repays_duels", lambda *_: True)
    monkeypatch.setattr(routes, "tallies_votes", lambda *_: False)


def votes(values, classes):
    first, second = np.triu_indices(classes, 1)
    return np.array([np.bincount(np.where(row > 0, first, second), minlength=classes) for row in values])


def winners(model, X, n_jobs=1):
    return model._planner(model._model_function()).plan_for(X).duels(X, n_jobs).winners(X, n_jobs)


@pytest.mark.parametrize("layout", [np.asarray, np.float32, np.asfortranarray, sparse.csr_matrix])
@pytest.mark.parametrize("density", [1, 0.3])
@pytest.mark.parametrize("kernel", ["poly", "rbf", "sigmoid"])
def test_a_winner_has_beaten_every_other_class(kernel, density, layout):
    X, y = blobs(900, 12, 7, spread=0.6)
    X = layout(X * (np.random.default_rng(0).random(X.shape) < density))
    model = SVC(C=5, **KERNELS[kernel]).fit(X[:500], y[:500])
    expected = votes(decision_values(model, X[:500], y[:500], X[500:]), 7)
    found = winners(model, X[500:])
    assert (found >= 0).mean() > 0.6
    assert (expected[found >= 0, found[found >= 0]] == 6).all()
    np.testing.assert_array_equal(found, winners(model, X[500:], 3))
    np.testing.assert_array_equal(model.predict(X[500:]), expected.argmax(axis=1))


@pytest.mark.parametrize("break_ties", [False, True])
def test_rows_without_an_outright_winner_take_all_the_pairs(break_ties):
    X, y = noise(400, 3, 8)
    queries, _ = noise(600, 3, seed=1)
    model = SVC(C=30, gamma=1, break_ties=break_ties).fit(X, y)
    counts = votes(decision_values(model, X, y, queries), 8)
    is_tied = counts.max(axis=1) < 7
    assert is_tied.sum() > 20
    assert (winners(model, queries)[is_tied] < 0).all()
    expected = model.decision_function(queries) if break_ties else counts
    np.testing.assert_array_equal(model.predict(queries), expected.argmax(axis=1))


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_rows_that_float32_cannot_place(kernel):
    """Bisection finds pairs of rows on either side of a boundary."""
    X, y = blobs(400, 6, 5, spread=0.5)
    model = SVC(C=100, **KERNELS[kernel]).fit(X, y)

    def labels(rows):
        return votes(decision_values(model, X, y, rows), 5).argmax(axis=1)

    near, far = X[:200].copy(), X[200:].copy()
    own = labels(near)
    for _ in range(30):
        middle = (near + far) / 2
        is_own = labels(middle) == own
        near[is_own] = middle[is_own]
        far[~is_own] = middle[~is_own]
    for rows in (near, far):
        np.testing.assert_array_equal(model.predict(rows), labels(rows))


def test_rows_far_from_every_support_vector():
    X, y = blobs(300, 4, 6)
    model = SVC().fit(X, y)
    far = X[:40] * 10.0 ** np.arange(40)[:, None]
    np.testing.assert_array_equal(model.predict(far), votes(decision_values(model, X, y, far), 6).argmax(axis=1))


def test_a_class_without_support_vectors(monkeypatch):
    X, y = blobs(300, 4, 5, spread=0.4)
    model = SVC(class_weight={2: 0}).fit(X, y)
    labels = model.predict(X)
    monkeypatch.setattr(routes, "repays_duels", lambda *_: False)
    assert model.n_support_[2] == 0
    np.testing.assert_array_equal(labels, model.predict(X))


def test_rows_in_several_batches(monkeypatch):
    monkeypatch.setattr("fastsvm._predict.duels.BATCH_VALUES", 1000)
    X, y = blobs(500, 4, 5, spread=0.4)
    model = SVC().fit(X, y)
    np.testing.assert_array_equal(model.predict(X), votes(decision_values(model, X, y, X), 5).argmax(axis=1))
