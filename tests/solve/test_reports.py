"""A fit's report names its form and its route."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from fastsvm import SVC, SVR, KernelSGDClassifier, LinearSVC, LinearSVR, NystroemSVC, SGDClassifier
from fastsvm._planning import routes
from tests.problems import blobs, noise


def names(model):
    return [(report.form, report.route) for report in model.report_]


def mostly_zeros(rows, features, density, layout=sparse.csr_matrix):
    X, y = noise(rows, features)
    is_kept = np.random.default_rng(1).random(X.shape) < density
    return layout(X * is_kept), y


def gram(rows):
    X, y = blobs(rows)
    return X @ X.T, y


JOBS = [
    (SVC(), lambda: blobs(40), "dense", "float64 blocks"),
    (SVC(), lambda: blobs(400), "dense", "float32 tiles"),
    (SVR(), lambda: mostly_zeros(400, 100, 0.2), "sparse", "float32 tiles"),
    (SVC(), lambda: mostly_zeros(600, 2000, 0.01), "indexed", "float32 tiles"),
    (SVC(), lambda: blobs(200, 100, classes=20), "dense", "whole matrix"),
    (SVC(kernel="precomputed", C=0.01), lambda: gram(100), "precomputed", "whole matrix"),
    (SVC(kernel=lambda A, B: A @ B.T, C=0.01), lambda: blobs(100), "function", "whole matrix"),
    (SVC(kernel="linear"), lambda: noise(3000, 5), "dense", "float32 tiles, linear shortcut"),
    (SVC(C=1e7, gamma=1e-3), lambda: blobs(600), "dense", "float32 tiles, active-set method, float64 steps"),
    (LinearSVC(), lambda: blobs(400), "dense", "Newton"),
    (LinearSVR(), lambda: blobs(20_000), "dense", "sampled start, Newton"),
    (LinearSVC(C=0.1), lambda: mostly_zeros(600, 1000, 0.01), "sparse", "coordinate descent"),
    (LinearSVC(), lambda: mostly_zeros(400, 20, 0.1, np.asarray), "sparse", "Newton"),
    (LinearSVC(), lambda: noise(60, 3000), "dense", "shortened rows, coordinate descent"),
    (LinearSVC(C=1e3), lambda: noise(60, 40), "dense", "coordinate descent, active-set method"),
    (LinearSVC(penalty="l1"), lambda: blobs(400), "dense", "proximal Newton"),
    (LinearSVC(multi_class="crammer_singer"), lambda: blobs(400, classes=3), "dense", "Newton"),
    (NystroemSVC(n_components=20), lambda: blobs(200), "dense", "landmarks, Newton"),
    (SGDClassifier(random_state=0), lambda: mostly_zeros(200, 30, 0.2), "sparse", "SGD"),
    (SGDClassifier(random_state=0), lambda: blobs(200, 30, classes=3), "dense", "SGD by column"),
    (KernelSGDClassifier(random_state=0), lambda: blobs(200), "dense", "kernel SGD"),
]


@pytest.mark.parametrize(("model", "make", "form", "route"), JOBS)
def test_a_known_job_reports_its_form_and_route(model, make, form, route, tmp_path):
    model.fit(*make())
    assert set(names(model)) == {(form, route)}
    if form != "function":
        fastsvm.save(model, tmp_path / "model.fsvm")
        assert names(fastsvm.load(tmp_path / "model.fsvm")) == names(model)


def test_newtons_steps_by_conjugate_gradients(monkeypatch):
    monkeypatch.setattr(routes, "factorises_hessian", lambda _: False)
    monkeypatch.setattr(routes, "cg_patience", lambda *_: 0)
    assert names(LinearSVC().fit(*blobs(400))) == [("dense", "Newton-CG")]


def test_a_solve_without_a_step():
    with pytest.warns(ConvergenceWarning):
        assert names(LinearSVC(max_iter=0).fit(*blobs(50))) == [("dense", "none")]


def overlapping_pair():
    """Three classes, of which only the first two overlap."""
    X, y = noise(450, 2, classes=3)
    X[y == 2] += 20
    return X, y


@pytest.mark.parametrize("callback", [None, lambda _: False])
def test_each_pair_keeps_its_own_route(callback):
    model = SVC(C=1e5, gamma=0.5, callback=callback).fit(*overlapping_pair())
    assert ["active-set method" in route for _, route in names(model)] == [True, False, False]
    assert names(pickle.loads(pickle.dumps(model.set_params(callback=None)))) == names(model)


def test_a_checkpoint_keeps_the_routes_of_finished_pairs(tmp_path):
    X, y = overlapping_pair()
    path = tmp_path / "fit.ckpt"
    with pytest.warns(ConvergenceWarning):
        SVC(C=1e5, gamma=0.5, callback=lambda progress: progress.problem == 1, checkpoint=path).fit(X, y)
    resumed = SVC(C=1e5, gamma=0.5, checkpoint=path).fit(X, y)
    assert resumed.report_[0].route.startswith("float32 tiles, active-set method")


@pytest.mark.parametrize("kind", [SVC, LinearSVC, SGDClassifier])
def test_a_model_that_was_stored_without_them_opens(kind):
    X, y = blobs(90, classes=3)
    model = kind(random_state=0).fit(X, y)
    state = model.__getstate__()
    for name in ("form", "form_names", "route", "route_names"):
        del state["attributes"]["report_"][name]
    old = kind()
    old.__setstate__(state)
    assert names(old) == names(pickle.loads(pickle.dumps(old))) == [("unknown", "unknown")] * 3
    np.testing.assert_array_equal(old.predict(X), model.predict(X))


@pytest.mark.parametrize("position", [-1, 1])
def test_a_stored_route_must_have_a_name(position):
    state = SVC().fit(*blobs(40)).__getstate__()
    state["attributes"]["report_"]["route"][:] = position
    with pytest.raises(ValueError, match="route is out of range"):
        SVC().__setstate__(state)


def test_a_tiny_pair_beside_larger_ones_says_that_it_took_float64():
    X, _ = blobs(600)
    model = SVC().fit(X, np.repeat([0, 1, 2], [10, 10, 580]))
    assert [route for _, route in names(model)] == ["float32 tiles, float64 steps", "float32 tiles", "float32 tiles"]
