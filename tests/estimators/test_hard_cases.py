"""Inputs that are known to break SVM libraries."""

import pickle
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import linear_kernel

from fastsvm import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM, SGDClassifier
from tests.problems import (
    CONVEX,
    FAMILY,
    KERNELS,
    OTHERS,
    assert_optimal,
    assert_same_bits,
    blobs,
    noise,
    outputs,
    task,
    zipf_text,
)
from tests.reference import dense, judge, kernel_matrix


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("kind", FAMILY)
def test_integer_weights_are_repeated_rows_and_zero_drops_a_row(kind, name, container):
    X, y = task(kind, features=9)
    counts = np.random.default_rng(0).integers(4, size=120)
    weighted = kind(**KERNELS[name], tol=1e-9).fit(container(X), y, counts)
    repeated = kind(**KERNELS[name], tol=1e-9).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-5)
    assert counts[weighted.support_].min() > 0
    np.testing.assert_array_equal(dense(weighted.support_vectors_), X[weighted.support_])


@pytest.mark.parametrize("kind", FAMILY)
def test_zero_weights_with_a_precomputed_kernel(kind):
    X, y = task(kind)
    K, kept = kernel_matrix(X, X, gamma=0.3), np.arange(120) % 5 > 1
    model = kind(kernel="precomputed", tol=1e-9).fit(K, y, kept)
    expected = kind(gamma=0.3, tol=1e-9).fit(X[kept], y[kept])
    np.testing.assert_array_equal(model.support_, np.flatnonzero(kept)[expected.support_])
    np.testing.assert_allclose(outputs(model, K), outputs(expected, X), atol=1e-6)


def test_nu_svc_applies_class_weights():
    X, y = blobs(classes=3)
    by_class, by_row = NuSVC(class_weight={1: 2.5}).fit(X, y), NuSVC().fit(X, y, np.where(y == 1, 2.5, 1))
    assert_same_bits(by_class, by_row)
    assert (by_class.predict(X) == 1).sum() > (NuSVC().fit(X, y).predict(X) == 1).sum()


@pytest.mark.parametrize(("features", "gamma"), [(10, 1e-3), (30, 1e-4), (5, 1e-2), (20, 1e-5)])
def test_nu_svc_with_a_tiny_gamma_on_noisy_data(features, gamma):
    X, y = noise(150, features)
    model = NuSVC(nu=0.1, gamma=gamma).fit(X, y)
    assert_optimal(model, X, y)
    assert model.score(X, y) >= 0.9  # at most nu of the rows are margin errors


def least_nu(X, y):
    """The least mean hinge loss of any hyperplane."""
    signs, rows, width = 2 * y - 1, len(y), X.shape[1] + 1
    constraints = np.c_[-signs[:, None] * np.c_[X, np.ones(rows)], -np.eye(rows)]
    bounds = [(None, None)] * width + [(0, None)] * rows
    return linprog(np.r_[np.zeros(width), np.ones(rows)], constraints, -np.ones(rows), bounds=bounds).fun / rows


def nu_of(model, rows):
    sizes = np.abs(model.dual_coef_)
    return sizes.sum() / sizes.max() / rows


@pytest.mark.parametrize("spread", [1, 1.5, 3])
@pytest.mark.parametrize("kernel", ["linear", linear_kernel])
def test_where_the_margin_vanishes_nu_svc_takes_about_the_least_nu_that_has_one(kernel, spread):
    X, y = blobs(400, spread=spread)
    with pytest.warns(ConvergenceWarning, match="nu is too small.*margin vanishes") as caught:
        model = NuSVC(nu=0.02, kernel=kernel).fit(X, y)
    assert least_nu(X, y) < (nu := nu_of(model, 400)) < 1.05 * least_nu(X, y)
    assert [f"{nu:.3g}" in str(warning.message) for warning in caught] == [True]
    assert (model.report_[0].status, model.fit_status_) == ("no_margin", 1)
    assert judge(model.set_params(nu=nu), X, y).violation <= model.tol


@pytest.mark.parametrize("seed", [17, 46, 106, 115])
def test_a_margin_that_has_vanished_is_not_chased_into_the_rounding(seed):
    X, y = zipf_text(SVC, 3000, 300, seed)
    steps = []
    with pytest.warns(ConvergenceWarning, match="margin vanishes"):
        NuSVC(kernel="linear", nu=0.05, callback=steps.append).fit(X, y > 0)
    assert steps[-1].iterations < 15 * len(y)


def test_a_pair_without_a_margin_leaves_the_others_and_the_probabilities_alone():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="too small for this data in 1 of 3 pairs"):
        model = NuSVC(nu=0.02, kernel="linear", probability=True, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.coef_[0], -NuSVC(nu=0.02, kernel="linear").fit(X[:100], y[:100]).coef_[0], 0.01)
    assert model.score(X, y) > 0.97
    assert model.predict_proba(X)[np.arange(150), y].mean() > 0.85


@pytest.mark.parametrize("params", [{"kernel": "linear"}, {"kernel": "poly", "coef0": 10}, {"probability": True}])
@pytest.mark.parametrize("heavier", [0, 1])
def test_where_no_nu_has_a_margin_the_heavier_class_wins(heavier, params):
    X, y = [[1, 2], [3, 1]] * 6, np.array([0, 0, 1, 1, heavier, heavier] * 2)
    with pytest.warns(ConvergenceWarning, match="no nu has one"):
        model = NuSVC(nu=0.2, **params).fit(X, y)
    assert model.decision_function(X).tolist() == [2 * heavier - 1] * 12


def test_a_checkpoint_does_not_pass_off_a_raised_nu_as_the_one_asked_for(tmp_path):
    for _ in range(2):
        with pytest.warns(ConvergenceWarning, match="nu is too small"):
            NuSVC(nu=0.02, kernel="linear", checkpoint=tmp_path / "saved").fit(*blobs(400, spread=2))


def test_class_weights_that_make_nu_infeasible_give_the_largest_feasible_one():
    X, y = blobs()
    with pytest.warns(UserWarning, match="largest feasible nu is 0.2. The cause is class_weight"):
        model = NuSVC(class_weight={1: 9}).fit(X, y)
    assert_same_bits(model, NuSVC(nu=0.2, class_weight={1: 9}).fit(X, y))


@pytest.mark.quick_one_in(5)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", [*KERNELS, linear_kernel])
@pytest.mark.parametrize("nu", [0.01, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(4))
def test_rows_on_the_boundary_are_inliers(seed, nu, kernel, dtype):
    X = np.random.default_rng(seed).integers(2, size=(500, 3)).astype(dtype)
    model = OneClassSVM(nu=nu, kernel=kernel)
    assert (model.fit_predict(X) < 0).mean() <= nu
    assert np.mean([model.predict(row[None]) for row in X[:50]] == model.predict(X[:50])[:, None]) == 1
    free = model.support_[model.dual_coef_[0] < 1]
    assert np.abs(model.decision_function(X.astype(float))[free]).max(initial=0) <= model.tol


def test_an_infeasible_nu_names_the_largest_feasible_one():
    X, _ = blobs(30, 20)
    y = np.repeat([0, 1, 2], [4, 9, 17])
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.380952\."):
        NuSVC(nu=0.39).fit(X, y)
    for nu in (0.380952, 8 / 21):
        assert_optimal(NuSVC(nu=nu).fit(X, y), X, y)


@pytest.mark.parametrize("kind", [NuSVC, NuSVR, OneClassSVM])
def test_nu_of_one(kind):
    X, y = task(kind, classes=2)
    model = kind(nu=1).fit(X, y)
    assert_optimal(model, X, y)
    assert np.isfinite(outputs(model, X)).all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed", linear_kernel])
def test_targets_inside_epsilon_give_a_constant(kernel, container):
    X = blobs(20, 20)[0] if kernel == "precomputed" else container(blobs(20, 20)[0])
    model = SVR(kernel=kernel, epsilon=1).fit(X, np.linspace(6.5, 7.5, 20))
    assert model.dual_coef_.shape == (1, 0)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), np.full(20, 7.0))


@pytest.mark.parametrize("kind", [SVR, NuSVR])
def test_targets_with_a_large_offset_or_scale(kind):
    X, y = task(kind)
    expected = kind(tol=1e-6).fit(X, y).predict(X)
    np.testing.assert_allclose(kind(tol=1e-6).fit(X, y + 1e9).predict(X) - 1e9, expected, atol=1e-4)
    assert_optimal(kind(C=1e6).fit(X, 1e6 * y), X, 1e6 * y)


@pytest.mark.parametrize("silent", [[0], [1], [3], [0, 1], [1, 3]])
@pytest.mark.parametrize("make", [SVC, partial(SVC, C=np.inf), NuSVC])
def test_a_class_without_weight_keeps_its_column_and_is_never_predicted(silent, make):
    X, y = blobs(120, 8, classes=4)
    kept = ~np.isin(y, silent)
    model = make(gamma=0.3, probability=True, class_weight=dict.fromkeys(silent, 0), tol=1e-8).fit(X, y)
    assert model.decision_function(X).shape == (120, 4)
    assert not model.n_support_[silent].any()
    assert model.predict_proba(X)[:, silent].max() < 0.01
    np.testing.assert_array_equal(model.predict(X), make(gamma=0.3, tol=1e-8).fit(X[kept], y[kept]).predict(X))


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


def kernel_at_extreme_scale(X, name, gamma, scale):
    """The limit of the kernel's matrix on scale * X, and what divides it to leave numbers of about 1."""
    dots, is_huge = X @ X.T, scale > 1
    if gamma == "scale" and name != "linear":
        return kernel_matrix(X, X, name, 1 / (X.shape[1] * X.var())), 1
    if name == "rbf":
        return np.eye(len(X)) if is_huge else np.ones_like(dots), 1
    if not is_huge:
        return 0 * dots, 1
    return (np.sign(dots), 1) if name == "sigmoid" else (dots, scale**2)


def must_be_refused(name, gamma, scale):
    """Gamma, or the kernel's values, are beyond float64."""
    if gamma == "scale" and name != "linear":
        return scale != 1e100
    return scale > {"linear": 1e100, "sigmoid": 1e100, "poly": 1, "rbf": np.inf}[name]


@pytest.mark.quick_one_in(5)
@pytest.mark.parametrize("scale", [1e100, 1e200, 1e307, 1e-208])
@pytest.mark.parametrize("gamma", ["scale", 1])
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", FAMILY)
def test_extreme_values_give_the_right_model_or_advice(kind, container, name, gamma, scale):
    """The model is judged on the kernel matrix that such values tend to."""
    X, y = blobs(12, 20)
    model, rows = kind(kernel=name, gamma=gamma), container(X * scale)
    if must_be_refused(name, gamma, scale):
        with pytest.raises(ValueError, match="Scale the features"):
            model.fit(rows, y)
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        values = outputs(model.fit(rows, y), rows)
    K, unit = kernel_at_extreme_scale(X, name, gamma, scale)
    terms = (K * unit)[:, model.support_] * dense(model.dual_coef_)
    np.testing.assert_allclose(values, terms.sum(axis=1) + model.intercept_, atol=1e-9 * (1 + np.abs(terms).sum()))
    # Float64 cannot prove a saturated tanh, nor reach tol if the alphas' sum is fixed and K is 1e200.
    is_unprovable = (name, gamma, scale) == ("sigmoid", 1, 1e100)
    is_hopeless = (unit > 1 and kind in (NuSVC, OneClassSVM)) or (kind is NuSVC and (is_unprovable or not K.var()))
    assert ["scale the features" in str(each.message).lower() for each in caught] == [True] * (
        is_hopeless or is_unprovable
    )
    assert is_hopeless or judge(model.set_params(kernel="precomputed"), K * unit, y).violation <= model.tol


def test_degree_30_in_float32():
    X, y = blobs(40, 10)
    X = (3 * X).astype(np.float32)
    model = SVC(kernel="poly", degree=30, gamma=1, C=1e-58).fit(X, y)
    assert_optimal(model, X, y)
    np.testing.assert_array_equal(model.decision_function(X), model.decision_function(X.astype(np.float64)))


@pytest.mark.parametrize("name", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", FAMILY[:4])
def test_a_large_offset_gives_the_model_of_the_centred_data(kind, container, name):
    X, y = task(kind, 200, classes=2)
    X = np.round(X * 64) / 64
    shifted = container(X + np.array([1.7e9, 0, -3e6, 0, 0]))
    model, expected = (kind(**KERNELS[name], tol=1e-8).fit(rows, y) for rows in (shifted, X))
    np.testing.assert_allclose(outputs(model, shifted), outputs(expected, X), atol=1e-5)


def test_a_query_that_overflows_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"overflows.*Scale"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e150)


@pytest.mark.parametrize("cache_size", [1e-3, 4000, 1e9, np.inf])
def test_any_cache_size(cache_size):
    X, y = blobs(400, 300)
    assert_optimal(SVC(cache_size=cache_size).fit(X, y), X, y)


@pytest.mark.parametrize("kind", [SVC, LinearSVC, SGDClassifier])
def test_a_regression_target_is_refused(kind):
    with pytest.raises(ValueError, match=r"47,000 distinct labels.*SVR"):
        kind().fit(np.zeros((47000, 1)), np.arange(47000))


@pytest.mark.parametrize(("kind", "classes"), [(SVC, 30), (LinearSVC, 1100), (SGDClassifier, 1100)])
def test_classes_of_one_row_each_get_a_model_and_a_warning(kind, classes):
    X, y = sparse.eye(classes, format="csr"), np.arange(classes)
    with pytest.warns(UserWarning, match="unique classes is greater than 50%.*SVR"):
        assert kind(random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_with_max_iter_a_hard_margin_that_does_not_exist_is_a_warning(kind):
    X, y = noise(60, 2)
    with pytest.warns(ConvergenceWarning, match="not separable"):
        model = kind(C=np.inf, kernel="linear", max_iter=10**7).fit(X, y)
    assert (model.report_[0].status, np.isfinite(outputs(model, X)).all()) == ("unbounded", True)


def test_wide_sparse_rows_with_a_raw_column_keep_their_distances():
    rng = np.random.default_rng(0)
    X = sparse.hstack([sparse.eye(60, 3000), rng.integers(3, size=(60, 1)) * 1e9 + rng.random((60, 1))], format="csr")
    model, y = SVC(gamma=0.3, tol=1e-8), np.arange(60) % 2
    K = np.exp(-0.3 * (2 - 2 * np.eye(60) + np.square(dense(X[:, [-1]]) - dense(X[:, [-1]]).T)))
    expected = SVC(kernel="precomputed", tol=1e-8).fit(K, y).decision_function(K)
    np.testing.assert_allclose(model.fit(X, y).decision_function(X), expected, atol=1e-6)


def test_many_classes():
    X, y = blobs(280, 30, classes=70, spread=0.02)
    assert SVC(C=100).fit(X, y).score(X, y) == 1


def test_a_warm_start_leaves_no_rounding_as_a_support_vector():
    X, y = task(SVR)
    model = SVR(warm_start=True).fit(X, y).set_params(epsilon=100).fit(X, y)
    assert (len(model.support_), model.intercept_) == (0, SVR(epsilon=100).fit(X, y).intercept_)


def test_a_warm_start_does_not_leave_raw_features_to_smo_alone():
    X, y = load_breast_cancer(return_X_y=True)
    warm = SVC(kernel="linear", warm_start=True).fit(X, y).set_params(C=100).fit(X, y)
    assert_optimal(warm, X, y)
    assert warm.n_iter_[0] < 20_000  # pairs of variables would need millions of steps


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_nu_svr_keeps_its_digits_when_the_weights_are_tiny_beside_c(kernel):
    X, y = task(NuSVR, 8, 17)
    model = NuSVR(kernel=kernel, degree=1, gamma=1, C=1e5, nu=0.2).fit(1e5 * X, y)
    assert_optimal(model, 1e5 * X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "tanimoto"])
@pytest.mark.parametrize("seed", range(10))
def test_labels_are_the_vote_of_the_models_own_pairs(seed, kernel):
    """Repeated rows of bits leave many pairs at exactly 0, or within rounding of it."""
    X = np.random.default_rng(seed).integers(2, size=(24, 2)).astype(float)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, np.arange(24) % 8)
    rows = np.tile(X, (40, 1))
    first, second = np.triu_indices(8, 1)
    winners = np.where(model.decision_function(rows) > 0, first, second)
    votes = (winners[:, :, None] == np.arange(8)).sum(axis=1)
    np.testing.assert_array_equal(model.predict(rows), votes.argmax(axis=1))
    np.testing.assert_array_equal(model.predict(X), votes.argmax(axis=1)[:24])


@pytest.mark.parametrize("kind", [*FAMILY[:4], *OTHERS])
def test_masked_targets_and_weights_are_refused(kind):
    X, y = task(kind)
    hidden = np.arange(len(y)) == 7
    if kind._estimator_type != "outlier_detector":
        with pytest.raises(ValueError, match="y has masked values, the first in row 7"):
            kind().fit(X, np.ma.array(y, mask=hidden))
    with pytest.raises(ValueError, match="sample_weight has masked values"):
        kind().fit(X, y, sample_weight=np.ma.array(np.ones(len(y)), mask=hidden))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_as_many_columns_as_a_feature_hasher_can_have(kernel):
    X, y = blobs(40, 3)
    columns = np.tile([0, 5, 2**31 - 2], 40)
    wide = sparse.csr_array((X.ravel(), columns, np.arange(0, 121, 3)), shape=(40, 2**31 - 1))
    found, wanted = (SVC(kernel=kernel, gamma=0.5, tol=1e-8).fit(M, y).decision_function(M) for M in (wide, X))
    np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_many_labels_are_posed_as_they_are_solved():
    X = blobs(500, 4)[0]
    y = sparse.random_array((500, 3000), density=0.002, rng=0) > 0
    tracemalloc.start()
    model = SVC(kernel="linear", max_iter=-1, n_jobs=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.classes_) == 3000
    assert peak < 2.5 * 8 * 500 * 3000  # the coefficients alone may take 8 bytes for each row and label
