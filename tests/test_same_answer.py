"""scikit-learn's parameters, attributes, shapes, signs and optimum."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import load_digits

from fastsvm import SVC
from tests.problems import CONVEX, KERNELS, blobs


def both(X, y, sample_weight=None, **params):
    return [kind(tol=1e-8, **params).fit(X, y, sample_weight) for kind in (SVC, svm.SVC)]


def test_parameters_and_defaults():
    ours, theirs = SVC().get_params(), svm.SVC().get_params()
    assert set(ours) - set(theirs) == {"n_jobs", "max_time", "callback"}
    assert {name for name in theirs if ours[name] != theirs[name]} == {"cache_size", "probability"}
    assert all(p.kind == p.KEYWORD_ONLY for p in inspect.signature(SVC).parameters.values())


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", CONVEX)
def test_attributes_and_outputs(isa, name, classes):
    X, y = blobs(151, 6, classes)
    ours, theirs = both(X, y, **KERNELS[name])
    names = "classes_ class_weight_ support_ support_vectors_ n_support_ dual_coef_ intercept_ fit_status_ shape_fit_"
    for attribute in [*names.split(), "n_features_in_", *(["coef_"] if name == "linear" else [])]:
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=2e-3, strict=True)
    assert (ours.n_iter_.shape, ours.n_iter_.dtype) == (theirs.n_iter_.shape, theirs.n_iter_.dtype)
    rows = blobs(77, 6, seed=1)[0]
    for shape, break_ties in (("ovo", False), ("ovr", False), ("ovr", True)):
        for model in (ours, theirs):
            model.set_params(decision_function_shape=shape, break_ties=break_ties)
        np.testing.assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-3, strict=True)
        np.testing.assert_array_equal(ours.predict(rows), theirs.predict(rows), strict=True)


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
