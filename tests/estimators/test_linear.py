"""LinearSVC and LinearSVR: the duality gap is true, and the optimum is scikit-learn's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NystroemSVC, l1_min_c
from tests.linear_reference import assert_gap_is_true, crammer_singer_objective, primal_objectives
from tests.problems import assert_alike, assert_optimal, assert_same_bits, blobs, noise, outputs, task, zipf_text

VARIANTS = pytest.mark.parametrize(
    ("kind", "params"),
    [
        (LinearSVC, {"loss": "hinge"}),
        (LinearSVC, {}),
        (LinearSVC, {"penalty": "l1"}),
        (LinearSVR, {"epsilon": 0.1}),
        (LinearSVR, {"loss": "squared_epsilon_insensitive", "epsilon": 0.1}),
    ],
)
JOINT = {"multi_class": "crammer_singer"}


@VARIANTS
@pytest.mark.parametrize("seed", range(24))
def test_random_problems_of_any_scale(kind, params, seed):
    rng = np.random.default_rng(seed)
    X, y = task(kind, rng.integers(10, 700), rng.integers(1, 60), rng.integers(2, 4), seed)
    X = X * (rng.random(X.shape) < rng.choice([0.15, 1])) * 10 ** (rng.uniform(-2, 4, X.shape[1]) * (seed % 2))
    X = rng.choice([np.asarray, np.asfortranarray, np.float32, sparse.csr_array])(X)
    weights = rng.choice([0, 0.3, 1, 4], len(y)) if seed % 3 == 0 else None
    options = {"C": 10 ** rng.uniform(-3, 2), "intercept_scaling": rng.choice([1, 10])}
    options |= {"fit_intercept": seed % 5 > 0, "penalize_intercept": seed % 4 < 2}
    assert_gap_is_true(kind(**params, **options).fit(X, y, weights), X, y, weights)


@pytest.mark.quick_one_in(5)
@VARIANTS
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize("shape", ["text", "hard text", "wide", "tall"])
def test_each_solver(kind, params, shape, penalize_intercept):
    X, y = zipf_text(kind) if "text" in shape else task(kind, *{"wide": (60, 2500), "tall": (20000, 5)}[shape])
    C = 30 if shape == "hard text" else 1
    assert_gap_is_true(kind(**params, C=C, penalize_intercept=penalize_intercept).fit(X, y), X, y)


@VARIANTS
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"intercept_scaling": 3, "class_weight": "balanced"}]
)
def test_scikit_learns_optimum_and_attributes(kind, params, classes, options):
    X, y = task(kind, 100, 4, classes)
    weights = np.linspace(0.5, 2, 100) + (y > 0)
    params = params | {name: value for name, value in options.items() if name in kind().get_params()} | {"C": 0.2}
    ours = kind(**params, tol=1e-11).fit(X, y, weights)
    theirs = getattr(svm, kind.__name__)(**params, tol=1e-9, max_iter=10**6, random_state=0).fit(X, y, weights)
    for name in ("coef_", "intercept_"):
        assert_alike(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    assert_alike(outputs(ours.sparsify(), X), outputs(theirs, X), atol=1e-3)
    assert ours.densify().score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)
    assert type(ours.n_iter_) is int


@pytest.mark.parametrize("kind", [LinearSVC, LinearSVR])
def test_parameters_and_defaults(kind):
    assert getattr(svm, kind.__name__)().get_params().items() <= kind().get_params().items()


@pytest.mark.parametrize("classes", [2, 4])
def test_crammer_singer(classes):
    X, y = blobs(150, 5, classes)
    ours = LinearSVC(**JOINT, C=0.3, tol=1e-10).fit(X, y)
    theirs = svm.LinearSVC(**JOINT, C=0.3, tol=1e-9, max_iter=10**6).fit(X, y)
    assert_alike(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    for rows in (X, X * [1, 1e5, 1e-3, 10, 1], sparse.csr_array(X)):
        report = ours.set_params(tol=1e-6).fit(rows, y).report_[0]
        assert report.primal_objective == pytest.approx(crammer_singer_objective(ours, rows, y))
        assert report.gap <= 1e-6


@pytest.mark.parametrize("classes", [2, 30])
def test_sparse_rows_are_predicted_in_any_order_and_left_as_they_are(classes):
    X, y = blobs(120, 5, classes)
    model, columns = LinearSVC().fit(X, y), np.tile([4, 0, 3, 1, 2, 0], len(X))
    halves = (X * [0.5, 1, 1, 1, 1])[:, columns[:6]]
    rows = sparse.csr_matrix((halves.ravel(), columns.copy(), 6 * np.arange(len(X) + 1)), shape=X.shape)
    np.testing.assert_allclose(model.decision_function(rows), model.decision_function(X), atol=1e-12)
    np.testing.assert_array_equal(rows.indices, columns)
    rows.data[7] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(rows)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_a_free_intercept_gives_the_textbook_problem(offset):
    X, y = blobs()
    X = np.round(64 * X) / 64
    model = LinearSVC(loss="hinge", penalize_intercept=False, tol=1e-12).fit(X + offset * np.eye(5)[0], y)
    expected = svm.SVC(kernel="linear", tol=1e-9).fit(X, y)
    np.testing.assert_allclose(outputs(model, X + offset * np.eye(5)[0]), outputs(expected, X), atol=1e-4)
    np.testing.assert_allclose(model.margin_, 2 / np.linalg.norm(expected.coef_), rtol=1e-4)


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("shape", ["unscaled", "text"])
def test_the_linear_kernel_takes_the_shortcut_and_keeps_a_true_tol(kind, shape):
    X, y = zipf_text(kind, 2500) if shape == "text" else task(kind, 3000, 6, 2)
    X, y = (X, y > 0 if kind is SVC else y) if shape == "text" else (X * [1, 1e3, 1e-2, 30, 1, 1], y)
    model = kind(kernel="linear").fit(X, y)
    assert_optimal(model, X, y)
    assert np.sum(model.n_iter_) < len(model.support_) / 2  # SMO alone needs a step for each two
    assert_same_bits(model, kind(kernel="linear", n_jobs=1).fit(X, y))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"intercept_scaling": 500.0}])
def test_l1_min_c(classes, options):
    X, y = blobs(classes=classes)
    least = l1_min_c(sparse.csr_array(X), y, **options)
    assert least == pytest.approx(svm.l1_min_c(X, y, **options))
    below, above = (LinearSVC("l1", C=least * factor, tol=1e-9, **options).fit(X, y) for factor in (0.99, 1.01))
    assert [np.any(model.coef_) or np.any(model.intercept_) for model in (below, above)] == [False, True]


@pytest.mark.parametrize("dual", [True, False, "auto"])
def test_dual_is_never_a_reason_to_refuse(dual):
    X, y = blobs()
    np.testing.assert_array_equal(*(LinearSVC(loss="hinge", **p).fit(X, y).coef_ for p in ({}, {"dual": dual})))


@pytest.mark.parametrize("params", [{"penalty": "l1", "loss": "hinge"}, JOINT | {"penalize_intercept": False}])
def test_refused_combinations(params):
    with pytest.raises(ValueError, match=r"not supported|needs penalize_intercept"):
        LinearSVC(**params).fit(*blobs())


@pytest.mark.parametrize("params", [{"loss": "hinge"}, {}, {"penalty": "l1"}, JOINT])
def test_integer_weights_are_repeated_rows_and_a_weightless_class_is_never_predicted(params):
    X, y = blobs(120, 6, 4)
    counts = np.random.default_rng(0).integers(4, size=120) * (y != 1)
    weighted = LinearSVC(**params, tol=1e-11).fit(X, y, counts)
    repeated = LinearSVC(**params, tol=1e-11).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(outputs(weighted, X)[:, [0, 2, 3]], outputs(repeated, X), atol=1e-4)
    assert 1 not in weighted.predict(100 * X)
    assert weighted.set_params(probability=True).fit(X, y, counts).predict_proba(X)[:, 1].max() < 1e-6


@pytest.mark.parametrize("params", [{"loss": "hinge"}, {"penalty": "l1"}, JOINT])
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated(params, classes):
    X, y = blobs(3000, 4, classes)
    chances = LinearSVC(**params, probability=True, random_state=0).fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances.max(axis=1).mean() == pytest.approx((chances.argmax(axis=1) == y[2000:]).mean(), abs=0.05)
    two = LinearSVC(**params, C=10, probability=True).fit([[-1], [1]], ["b", "a"])
    assert two.predict_proba([[-1], [1]]).argmax(axis=1).tolist() == [1, 0]


@VARIANTS
@pytest.mark.parametrize("shape", ["dense", "text"])
def test_warm_start(kind, params, shape):
    X, y = zipf_text(kind) if shape == "text" else task(kind, 400, 10)
    model = kind(**params, warm_start=True).fit(X, y)
    assert model.n_iter_ > 2 * model.fit(X, y).n_iter_
    for rows, C in ((400, 1.2), (300, 10), (400, 0.1)):
        assert_gap_is_true(model.set_params(C=C).fit(X[:rows], y[:rows]), X[:rows], y[:rows])
    assert_gap_is_true(model.fit(X[:, :3], y), X[:, :3], y)


@pytest.mark.parametrize("params", [{"loss": "hinge"}, {"penalty": "l1"}, JOINT])
@pytest.mark.parametrize("shape", ["dense", "text"])
@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 2}, {"max_time": 1e-9}, {"callback": lambda _: True}])
def test_stopping_early_warns_with_the_gap(params, shape, limit):
    X, y = zipf_text(LinearSVC) if shape == "text" else blobs(400, 10, 3)
    with pytest.warns(ConvergenceWarning, match=f"{next(iter(limit))}.*gap that it reached is"):
        model = LinearSVC(**params, **limit, C=10, tol=1e-9).fit(X, y)
    assert model.n_iter_ <= limit.get("max_iter", 11)
    assert np.isfinite(model.decision_function(X)).all()


@VARIANTS
def test_huge_values_give_the_model_of_an_unpenalised_fit_and_advice(kind, params):
    """Rows of 1e100 make the penalty vanish, and leave the intercept too dear to be used."""
    X, y = task(kind, 30)
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        model = kind(**params).fit(X * 1e100, y)
    unpenalised = kind(**params, C=1e7, fit_intercept=False, tol=1e-6).fit(X, y)
    losses = primal_objectives(unpenalised, X, y) / 1e7
    model.coef_ *= 1e100
    found = primal_objectives(model.set_params(C=1e7), X, y) / 1e7
    assert (found < 1.001 * losses).all()


@VARIANTS
def test_values_whose_squares_overflow_are_refused(kind, params):
    X, y = task(kind, 30)
    with pytest.raises(ValueError, match=r"overflow float64\. Scale the features"):
        kind(**params).fit(X * 1e200, y)


@VARIANTS
def test_tiny_values_give_the_model_of_no_features(kind, params):
    X, y = task(kind, 30)
    tiny, none = (kind(**params, tol=1e-10).fit(X * scale, y) for scale in (1e-208, 0))
    np.testing.assert_allclose(outputs(tiny, X * 1e-208), outputs(none, X), atol=1e-4)


def test_targets_inside_epsilon_give_zero_weights():
    model = LinearSVR(epsilon=1, penalize_intercept=False).fit(noise(20)[0], np.linspace(6.5, 7.5, 20))
    assert (model.coef_.any(), model.intercept_) == (False, 7)


def test_threads_and_batches_change_no_bit():
    X, y = blobs(30000, 30, 3)
    first, other = (LinearSVC(loss="hinge", n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 5))
    np.testing.assert_array_equal(first.decision_function(X)[:1], other.decision_function(X[:1]))
    np.testing.assert_array_equal(first.coef_, other.coef_)


@pytest.mark.parametrize("features", [3, 900])
def test_the_first_feature_enters_just_above_the_least_c(features):
    X, y = blobs(60, features)
    least = 0.5 / np.abs((2 * y - 1) @ X).max()
    models = [LinearSVC(penalty="l1", C=factor * least, fit_intercept=False).fit(X, y) for factor in (1, 1.001)]
    assert [np.count_nonzero(model.coef_) for model in models] == [0, 1]


@pytest.mark.parametrize("shape", [(50, 4), (20_000, 4), (40, 500)])
@pytest.mark.parametrize("C", [1e-9, 1e-20])
def test_a_tiny_c_still_gives_the_direction(C, shape):
    X, y = blobs(*shape)
    signs = 2 * y - 1
    for model, slope in [
        (LinearSVC(), 2),
        (LinearSVC(loss="hinge"), 1),
        (LinearSVC(multi_class="crammer_singer"), 2),
        (LinearSVR(), 1),
        (LinearSVR(loss="squared_epsilon_insensitive"), 2),
    ]:
        wanted = C * slope * signs @ X
        assert np.abs(model.set_params(C=C).fit(X, signs).coef_ - wanted).max() < 0.01 * np.abs(wanted).max(), model


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("features", [1, 4, 300])
def test_a_class_without_weight_converges_with_a_free_intercept(loss, features):
    X = np.random.default_rng(0).normal(size=(60, features))
    y = np.arange(60) % 3
    for model in (LinearSVC(penalize_intercept=False, loss=loss), NystroemSVC(n_components=10, loss=loss)):
        report = model.fit(X, y, sample_weight=1.0 * (y > 0)).report_[0]
        assert (report.converged, report.primal_objective) == (True, 0)
        assert 0 not in model.predict(X)
