"""scikit-learn's parameters, attributes, shapes, signs and optimum."""

import inspect
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_digits

from fastsvm import SVC
from tests.problems import CONVEX, FAMILY, KERNELS, assert_alike, blobs, outputs, task
from tests.reference import dense, judge


def both(X, y, sample_weight=None, **params):
    return [kind(tol=1e-8, **params).fit(X, y, sample_weight) for kind in (SVC, svm.SVC)]


@pytest.mark.parametrize("kind", FAMILY)
def test_parameters_and_defaults(kind):
    ours, theirs = kind().get_params(), getattr(svm, kind.__name__)().get_params()
    assert set(ours) - set(theirs) == {"n_jobs", "max_time", "warm_start", "callback", "checkpoint"}
    assert {name for name in theirs if ours[name] != theirs[name]} - {"probability"} == {"cache_size"}
    assert all(p.kind == p.KEYWORD_ONLY for p in inspect.signature(kind).parameters.values())


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", CONVEX)
def test_attributes_and_outputs(isa, name, classes):
    X, y = blobs(151, 6, classes)
    ours, theirs = both(X, y, **KERNELS[name])
    names = "classes_ class_weight_ support_ support_vectors_ n_support_ dual_coef_ intercept_ fit_status_ shape_fit_"
    for attribute in [*names.split(), "n_features_in_", *(["coef_"] if name == "linear" else [])]:
        assert_alike(getattr(ours, attribute), getattr(theirs, attribute), atol=2e-3)
    assert (ours.n_iter_.shape, ours.n_iter_.dtype) == (theirs.n_iter_.shape, theirs.n_iter_.dtype)
    rows = blobs(77, 6, seed=1)[0]
    for shape, break_ties in (("ovo", False), ("ovr", False), ("ovr", True)):
        for model in (ours, theirs):
            model.set_params(decision_function_shape=shape, break_ties=break_ties)
        assert_alike(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-3)
        np.testing.assert_array_equal(ours.predict(rows), theirs.predict(rows), strict=True)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("kind", FAMILY)
def test_the_whole_family(kind, name, container):
    X, y = task(kind, 90, 12)
    X, weights = container(X * (X > 0)), np.random.default_rng(1).uniform(0.5, 1.5, 90)
    params = KERNELS[name] | {"tol": 1e-8}
    ours, theirs = (make(**params).fit(X, y, weights) for make in (kind, getattr(svm, kind.__name__)))
    assert judge(theirs, X, y, weights).violation < 1e-3  # it keeps K in float32
    assert_alike(outputs(ours, X), outputs(theirs, X), atol=2e-4)
    fitted = [name for name in dir(theirs) if name.endswith("_") and name[0] != "_" and not name.startswith("prob")]
    for attribute in (name for name in fitted if hasattr(theirs, name)):
        mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
        if attribute == "n_support_" and len(expected) == 1:  # with scipy 1.11, theirs counts the sparse values
            expected = np.array([len(theirs.support_)], expected.dtype)
        assert (type(mine), getattr(mine, "dtype", None)) == (type(expected), getattr(expected, "dtype", None))
        np.testing.assert_allclose(dense(mine), dense(expected), atol=1e9 if attribute == "n_iter_" else 2e-2)
    methods = [name for name in dir(theirs) if name[0] != "_" and not name.endswith("_") and hasattr(theirs, name)]
    assert {name for name in methods if callable(getattr(theirs, name))} <= set(dir(ours))


def test_decision_values_on_random_problems_where_scikit_learn_is_an_oracle():
    compared = 0
    for seed in range(150):
        rng, kind = np.random.default_rng(seed), FAMILY[seed % 5]
        X, y = task(kind, rng.integers(20, 70), rng.integers(3, 12), rng.integers(2, 4), seed)
        X, weights = sparse.csr_array(X) if seed % 2 else X, rng.uniform(0.5, 1.5, len(y)) if seed % 3 else None
        params = KERNELS[rng.choice(CONVEX)] | {"tol": 1e-8, "nu" if "nu" in kind().get_params() else "C": 0.61}
        params |= {"decision_function_shape": "ovo"} if kind.__name__.endswith("SVC") else {}
        theirs = getattr(svm, kind.__name__)(**params, max_iter=10**6).fit(X, y, weights)
        if judge(theirs, X, y, weights).violation < 1e-6:
            ours, compared = kind(**params).fit(X, y, weights), compared + 1
            np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-4, err_msg=f"seed {seed}")
    assert compared >= 50


def test_one_class_methods():
    X, _ = blobs()
    ours, theirs = (kind(nu=0.2, tol=1e-8).fit(X) for kind in (FAMILY[-1], svm.OneClassSVM))
    np.testing.assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-5)
    np.testing.assert_array_equal(ours.predict(X + 0.1), theirs.predict(X + 0.1), strict=True)
    np.testing.assert_array_equal(ours.fit_predict(X), ours.predict(X))


@pytest.mark.parametrize("constant", [False, True])
def test_regression_score(constant):
    X, y = task(FAMILY[2])
    ours, theirs, weights = FAMILY[2](tol=1e-8).fit(X, y), svm.SVR(tol=1e-8).fit(X, y), np.arange(len(y))
    assert ours.score(X, y * (not constant), weights) == pytest.approx(theirs.score(X, y * (not constant), weights))


def test_sigmoid_where_it_is_nearly_linear(isa):
    X, y = blobs(101, 30)
    ours, theirs = both(X, y, kernel="sigmoid", gamma=0.002, coef0=-1)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("gamma", ["scale", "auto", 0.0, 2])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 2: 0.5}, {0: 2, 1: 1, 2: 1, 9: 5}])
def test_gamma_and_weights(gamma, class_weight):
    X, y = blobs(130, 4, 3)
    X, y[:25], weights = 3 * X + 1, 0, np.random.default_rng(0).uniform(0.2, 3, 130)
    ours, theirs = both(X, y, weights, gamma=gamma, class_weight=class_weight, decision_function_shape="ovo")
    assert ours._gamma == pytest.approx(theirs._gamma)
    np.testing.assert_allclose(ours.class_weight_, theirs.class_weight_)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert ours.score(X, y, weights) == theirs.score(X, y, weights)


def test_real_data():
    X, y = load_digits(return_X_y=True)
    ours, theirs = both(X[:900], y[:900], C=10)
    np.testing.assert_array_equal(ours.predict(X[900:]), theirs.predict(X[900:]))


@pytest.mark.parametrize(
    "names",
    [
        np.array(["pear", "fig", "apple"]),
        np.array(["pear", "fig", "apple"], object),
        np.array([b"c", b"b", b"a"]),
        np.array([7.0, -1.0, 3.0]),
        np.array([2**62 + 1, 2**62, -5]),
        np.array([30, 20, 10], object),
        np.array([True, False]),
        np.array(["2020-03-01", "2020-02-01", "2020-01-01"], "datetime64[D]"),
    ],
)
def test_labels_of_any_type(names):
    X, y = blobs(60, 8, len(names), spread=0.1)
    model = SVC(C=100).fit(X, names[y])
    np.testing.assert_array_equal(model.classes_, np.sort(names), strict=True)
    np.testing.assert_array_equal(model.predict(X), names[y], strict=True)
    assert model.score(X, names[y]) == 1
    assert model.slack(X, names[y]).max() <= model.tol


def test_coef_is_for_the_linear_kernel_only():
    assert not hasattr(SVC().fit(*blobs()), "coef_")


def test_a_pickle_predicts_the_same_on_any_instruction_set(isa, monkeypatch):
    X, y = blobs(classes=3)
    model = SVC().fit(X, y)
    expected, saved = model.decision_function(X), pickle.dumps(model)
    monkeypatch.delenv("FASTSVM_ISA")
    np.testing.assert_allclose(pickle.loads(saved).decision_function(X), expected, atol=1e-12)
