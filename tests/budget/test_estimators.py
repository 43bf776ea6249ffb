"""BudgetSVC and BudgetSVR, against the exact estimators and Nystroem's."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from fastsvm import SVC, SVR, BudgetSVC, BudgetSVR, NystroemSVC, NystroemSVR
from fastsvm._solve.budget.calibration import fit_softmax
from fastsvm.io import to_c
from tests.io.runtimes import Compiled
from tests.io.test_onnx import assert_reproduced
from tests.problems import blobs, noise
from tests.reference import kernel_matrix
from tests.route_jobs import text

KERNELS = {
    "rbf": {"gamma": 0.3},
    "poly": {"gamma": 0.3, "degree": 2, "coef0": 1.0},
    "sigmoid": {"gamma": 0.3, "coef0": -1.0},
    "laplacian": {"gamma": 0.3},
}
QUICK = {"n_vectors": 16, "max_iter": 100}


def waves(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, np.sin(X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=rows)


def rings(rows, classes=2, seed=0):
    """Shells about the origin, which hold equal shares of the rows, with some noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    ranks = np.argsort(np.argsort(np.linalg.norm(X, axis=1) + 0.1 * rng.normal(size=rows)))
    return X, ranks * classes // rows


def true_objective(model, X, y):
    """SVC's or SVR's, with sharp corners."""
    params = {"kernel": model.kernel, "gamma": model._kernel["gamma"], "degree": model.degree, "coef0": model.coef0}
    weights = model.dual_coef_[0]
    vectors = model.support_vectors_
    values = kernel_matrix(X, vectors, **params) @ weights + model.intercept_[0]
    shortfalls = np.abs(y - values) - model.epsilon if hasattr(model, "epsilon") else 1 - (2 * y - 1) * values
    return weights @ kernel_matrix(vectors, vectors, **params) @ weights / 2 + model.C * shortfalls.clip(0).sum()


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
@pytest.mark.parametrize(
    ("kind", "exact", "nystroem", "make"), [(BudgetSVC, SVC, NystroemSVC, rings), (BudgetSVR, SVR, NystroemSVR, waves)]
)
@pytest.mark.quick_one_in(2)
def test_the_objective_lies_between_the_exact_one_and_nystroems(kind, exact, nystroem, make, kernel):
    X, y = make(2000)
    params = {"kernel": kernel, **KERNELS[kernel]}
    model = kind(n_vectors=8, **params).fit(X, y)
    ours = true_objective(model, X, y)
    assert model.support_vectors_.shape == (8, X.shape[1])
    assert exact(**params).fit(X, y).report_[0].dual_objective <= ours
    picked = nystroem(n_components=8, **params).fit(X, y).report_[0].primal_objective
    assert ours < (1.001 if kernel == "poly" else 0.97) * picked  # any eight rows nearly span that kernel
    assert model.report_[0].primal_objective == pytest.approx(ours, rel=0.1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.quick_one_in(2)
def test_many_classes_score_nearly_as_the_exact_fit_does(kernel):
    X, y = blobs(6000, 6, 5, spread=0.5)
    params = {"kernel": kernel, **KERNELS[kernel]}
    model = BudgetSVC(n_vectors=24, max_iter=150, **params).fit(X[:3000], y[:3000])
    assert model.dual_coef_.shape == (5, 24)
    assert model.score(X[3000:], y[3000:]) > SVC().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) - 0.025


def test_rows_too_many_for_the_last_convex_solve():
    X, y = rings(80_000)
    model = BudgetSVC(n_vectors=4, max_iter=200).fit(X[:70_000], y[:70_000])
    assert model.report_[0].route == "moving vectors"
    assert model.score(X[70_000:], y[70_000:]) > 0.945  # the noise allows 0.954


@pytest.mark.parametrize(("kind", "exact", "make"), [(BudgetSVC, SVC, rings), (BudgetSVR, SVR, waves)])
def test_an_exact_model_that_fits_the_budget_is_kept(kind, exact, make):
    X, y = make(200)
    model = kind().fit(X, y)
    assert model.report_[0].route == "exact fit"
    assert true_objective(model, X, y) == pytest.approx(exact(tol=1e-6).fit(X, y).report_[0].primal_objective, rel=1e-3)


@pytest.mark.parametrize(
    ("x_scale", "y_scale", "offset"), [(1e-9, 1, 0), (1e12, 1, 0), (1, 1e-12, 0), (1, 1e40, 0), (1, 1, 1e9)]
)
def test_any_scale_of_x_and_y(x_scale, y_scale, offset):
    X, y = waves(1500)
    usual = BudgetSVR(gamma=0.3, **QUICK).fit(X, y).score(X, y)
    X = X * x_scale + offset
    y = y * y_scale + offset
    model = BudgetSVR(gamma=0.3 / x_scale**2, C=y_scale, epsilon=0.1 * y_scale, **QUICK).fit(X, y)
    assert model.score(X, y) == pytest.approx(usual, abs=0.01)


@pytest.mark.parametrize("C", [1e-300, 1e-6, 1e3, 1e12])
def test_any_scale_of_c(C):
    X, y = rings(1500)
    values = BudgetSVC(C=C, **QUICK).fit(X, y).decision_function(X)
    assert np.isfinite(values).all()
    if C > 1e-100:  # below that, the intercept's digits hide the rest
        assert np.mean((values > np.median(values)) == y) > 0.9


@pytest.mark.parametrize(("kernel", "wild"), [("rbf", 1e200), ("rbf", 1e20), ("laplacian", 1e50), ("sigmoid", 1e20)])
def test_a_wild_row_spoils_nothing(kernel, wild):
    X, y = rings(1500)
    X[7] = wild
    assert BudgetSVC(kernel=kernel, **KERNELS[kernel], **QUICK).fit(X, y).score(X[8:], y[8:]) > 0.85


def test_overflow_is_named():
    X, y = rings(70_000)
    X[7] = 1e200
    with pytest.raises(ValueError, match="overflow"):
        BudgetSVC(kernel="poly", gamma=1, **QUICK).fit(X, y)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.quick_one_in(2)
def test_bits_follow_the_seed_and_not_the_threads(kernel):
    X, y = rings(9000, 3)

    def fitted(**params):
        model = BudgetSVC(kernel=kernel, n_vectors=40, max_iter=30, **KERNELS[kernel], **params).fit(X, y)
        return np.hstack([model.support_vectors_, model.dual_coef_.T])

    first = fitted(n_jobs=1, random_state=3)
    np.testing.assert_array_equal(fitted(n_jobs=5, random_state=3), first)
    assert not np.array_equal(fitted(n_jobs=1, random_state=4), first)


def test_rows_without_weight_have_no_say():
    X, y = rings(9000)
    weights = np.arange(len(y)) % 3 > 0
    spoilt = np.where(weights, y, 1 - y)
    models = [BudgetSVC(**QUICK).fit(X, labels, weights) for labels in (y, spoilt)]
    np.testing.assert_array_equal(models[0].support_vectors_, models[1].support_vectors_)


@pytest.mark.parametrize("rows", [2000, 70_000])
@pytest.mark.quick_one_in(2)
def test_weights_move_the_boundary_as_they_do_the_exact_one(rows):
    X, y = blobs(rows, 2, spread=2.0)
    weights = np.where(X[:, 0] > 0, 3.0, 0.5)
    exact = SVC(class_weight={1: 4}).fit(X[:6000], y[:6000], weights[:6000]).predict(X[:2000])
    model = BudgetSVC(class_weight={1: 4}, **QUICK).fit(X, y, weights)
    assert np.mean(model.predict(X[:2000]) == exact) > 0.96
    assert np.mean(BudgetSVC(**QUICK).fit(X, y).predict(X[:2000]) == exact) < 0.9


def test_a_rare_class_is_found_and_one_without_weight_never_wins():
    X, y = blobs(70_000, 3)
    X[:12] = 6 + 0.2 * X[:12]
    y[:12] = 2
    assert (BudgetSVC(**QUICK).fit(X, y).predict(X[:12]) == 2).all()
    assert 2 not in BudgetSVC(class_weight={2: 0}, **QUICK).fit(X[:900], y[:900]).predict(X)


def test_probabilities_come_from_rows_that_the_vectors_have_not_seen():
    X, y = noise(1200, 10)
    model = BudgetSVC(C=100, n_vectors=40, max_iter=100, probability=True).fit(X[:400], y[:400])
    assert model.score(X[:400], y[:400]) > 0.8
    assert log_loss(y[400:], model.predict_proba(X[400:])) < 0.7
    plain = BudgetSVC(C=100, n_vectors=40, max_iter=100).fit(X[:400], y[:400])
    np.testing.assert_array_equal(plain.decision_function(X), model.decision_function(X))


def test_the_softmax_finds_the_slope_and_offsets_that_made_the_labels():
    rng = np.random.default_rng(0)
    values = 50 * rng.normal(size=(40_000, 5)) + 1000
    logits = 0.04 * values[:, :4] + [1, 0, -1, 0]
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)  # a draw from their softmax; class 4 has no rows
    slopes, offsets = fit_softmax(values, labels, np.ones(len(labels)), has_offsets=True)
    np.testing.assert_allclose(slopes, -0.04, rtol=0.03)
    np.testing.assert_allclose(offsets[:4] - offsets[1], [-1, 0, 1, 0], atol=0.06)


@pytest.mark.parametrize("class_weight", [None, {1: 5}])
def test_the_probabilities_of_several_classes_are_calibrated(class_weight):
    X, y = rings(3000, 4)
    model = BudgetSVC(n_vectors=24, max_iter=150, probability=True, class_weight=class_weight).fit(X[:1000], y[:1000])
    chances = model.predict_proba(X[1000:])
    assert log_loss(y[1000:], chances) < 0.4
    assert chances.max(axis=1).mean() == pytest.approx(np.mean(chances.argmax(axis=1) == y[1000:]), abs=0.04)
    if class_weight is None:
        np.testing.assert_array_equal(chances.argmax(axis=1), model.predict(X[1000:]))


def test_the_softmax_is_exported(tmp_path):
    X, y = rings(300, 4)
    model = BudgetSVC(class_weight={1: 3, 2: 0}, probability=True, **QUICK).fit(X, y)
    assert_reproduced(model, X[:50].astype(np.float32))
    from_c = Compiled(to_c(model), tmp_path).filled("probabilities", "CLASSES", X[:50])
    np.testing.assert_allclose(from_c, model.predict_proba(X[:50]), atol=1e-6)


def test_a_class_without_weight_has_no_probability():
    X, y = rings(300, 4)
    chances = BudgetSVC(class_weight={2: 0}, probability=True, **QUICK).fit(X, y).predict_proba(X)
    assert not chances[:, 2].any()
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_narrow_sparse_rows_are_the_dense_ones():
    X, y = rings(1500)
    X[np.abs(X) < 0.6] = 0
    models = [BudgetSVC(gamma=0.3, **QUICK).fit(rows, y) for rows in (X, sparse.csr_matrix(X))]
    assert np.mean(models[0].predict(X) == models[1].predict(sparse.csr_matrix(X))) > 0.97


def test_wide_sparse_rows_get_nystroems_vectors():
    X, y = text(400, 5000, 20)
    model = BudgetSVC(n_vectors=30).fit(X, y)
    assert sparse.issparse(model.support_vectors_)
    np.testing.assert_array_equal(
        model.decision_function(X), NystroemSVC(n_components=30).fit(X, y).decision_function(X)
    )
    with pytest.raises(ValueError, match="picked from sparse rows"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="so wide and sparse"):
        BudgetSVC().partial_fit(X, y, classes=[0, 1])


@pytest.mark.parametrize(
    "params", [{"kernel": "linear"}, {"kernel": "precomputed"}, {"n_vectors": 0}, {"n_vectors": 4097}, {"C": np.inf}]
)
def test_refusals(params):
    with pytest.raises(ValueError, match=f"The '{next(iter(params))}' parameter of BudgetSVC must be"):
        BudgetSVC(**params).fit(*rings(50))


def test_progress_and_stopping(capsys):
    X, y = rings(1500)
    seen = []
    BudgetSVC(callback=seen.append, verbose=True, **QUICK).fit(X, y)
    assert [each.iterations for each in seen] == [25, 50, 75, 100]
    assert seen[-1].primal_objective < seen[0].primal_objective
    assert "100%" in capsys.readouterr().err
    for params, status in (({"callback": lambda _: True}, "callback"), ({"max_time": 0.05}, "max_time")):
        with pytest.warns(ConvergenceWarning, match="stopped moving"):
            model = BudgetSVC(n_vectors=16, max_iter=10**9, **params).fit(X, y)
        assert model.report_[0].status == status
        assert model.score(X, y) > 0.85


def test_ctrl_c(ctrl_c):
    model = BudgetSVC(n_vectors=64, max_iter=10**9)
    assert ctrl_c(lambda: model.fit(*rings(3000))) < 2
    assert not model._is_fitted


@pytest.mark.parametrize("chunk", [1, 40, 1000])
def test_a_stream_comes_near_a_whole_fit(chunk):
    X, y = rings(3000 if chunk > 1 else 600)
    model = BudgetSVC(n_vectors=16, gamma=0.3, max_iter=100)
    for start in range(0, len(y), chunk):
        model.partial_fit(X[start : start + chunk], y[start : start + chunk], classes=[0, 1])
    assert len(model.support_vectors_) == 16
    assert model.score(*rings(3000, seed=1)) > (0.92 if chunk > 1 else 0.85)


def test_a_stream_goes_on_alike_from_a_pickle_and_gains():
    X, y = waves(6000)
    model = BudgetSVR(**QUICK).fit(X[:100], y[:100])
    first = model.score(X, y)
    twin = pickle.loads(pickle.dumps(model))
    for part in np.array_split(np.arange(100, 6000), 12):
        model.partial_fit(X[part], y[part])
        twin = pickle.loads(pickle.dumps(twin.partial_fit(X[part], y[part])))
    np.testing.assert_array_equal(twin.predict(X), model.predict(X))
    assert 1 - model.score(X, y) < (1 - first) / 2


def test_a_stream_refuses_what_needs_all_the_rows():
    assert not hasattr(BudgetSVC(probability=True), "partial_fit")
    with pytest.raises(AttributeError, match="cannot calibrate"):
        BudgetSVC(probability=True).partial_fit(*rings(50), classes=[0, 1])
    with pytest.raises(ValueError, match="as a dict"):
        BudgetSVC(class_weight="balanced").partial_fit(*rings(50), classes=[0, 1])


def test_a_class_between_two_others_is_not_lost():
    X, target = waves(6000)
    y = np.digitize(target + 0.3 * np.random.default_rng(1).normal(size=6000), [-0.3, 0.3])
    exact = SVC().fit(X[:3000], y[:3000])
    model = BudgetSVC(n_vectors=32, max_iter=150).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > exact.score(X[3000:], y[3000:]) - 0.015


@pytest.mark.parametrize("rows", [3000, 70_000])
def test_a_few_huge_weights_do_not_drown_the_rest(rows):
    X, y = waves(rows)
    weights = np.where(np.arange(rows) < 3, 1e9, 1)
    model = BudgetSVR(**QUICK).fit(X, y, weights)
    assert model.score(X, y) > BudgetSVR(**QUICK).fit(X, y).score(X, y) - 0.05
    assert np.abs(model.predict(X[:3]) - y[:3]).max() < 0.15


def test_one_chunk_cannot_ruin_a_stream():
    X, y = waves(3000)
    model = BudgetSVR(**QUICK).fit(X[:2000], y[:2000]).partial_fit(X[2000:], y[2000:])
    before = model.predict(X)
    np.testing.assert_array_equal(model.partial_fit(X[:2], [5, 5], sample_weight=[0, 0]).predict(X), before)
    assert np.abs(model.partial_fit(X[:1], [1e12]).predict(X) - before).mean() < 0.02
    with pytest.raises(ValueError, match="cannot bring them down to n_vectors=4"):
        model.set_params(n_vectors=4).partial_fit(X, y)


def test_a_deadline_cuts_the_start_short_too():
    with pytest.warns(ConvergenceWarning, match="time ran out"):
        model = BudgetSVC(n_vectors=1000, max_time=1e-6).fit(*noise(3000))
    assert len(model.support_vectors_) == 64
