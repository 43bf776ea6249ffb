"""Fitted models go to scikit-learn and come back with their answers."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.linear_model
import sklearn.svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastsvm
from fastsvm import SVC, SVCCV, LinearSVC, NuSVC, NystroemSVC, from_sklearn, to_sklearn
from tests.problems import FAMILY, KERNELS, assert_alike, blobs, outputs, task, without_fastsvm
from tests.reference import dense
from tests.sweeps import in_turn

pytestmark = pytest.mark.filterwarnings("ignore:.*[Pp]rob.*deprecated:FutureWarning")
LINEAR = [
    ("LinearSVC", {}),
    ("LinearSVC", {"fit_intercept": False}),
    ("LinearSVC", {"multi_class": "crammer_singer", "max_iter": 100_000}),
    ("LinearSVR", {"max_iter": 100_000}),
    ("LinearSVR", {"max_iter": 100_000, "fit_intercept": False}),
    ("SGDClassifier", {"loss": "log_loss", "alpha": 0.1}),
    ("SGDClassifier", {"average": True}),
    ("SGDRegressor", {}),
    ("SGDRegressor", {"average": 7}),
    ("SGDOneClassSVM", {}),
    ("SGDOneClassSVM", {"average": True}),
]
CASES = [*((kind.__name__, options) for kind in FAMILY for options in KERNELS.values()), *LINEAR]
FORMS = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
WAYS = pytest.mark.parametrize("is_outward", [True, False], ids=["to", "from"])


def theirs(name):
    return getattr(sklearn.linear_model if name.startswith("SGD") else sklearn.svm, name)


def converted(is_outward, name, options, X, y, **arguments):
    """A model of one library, and its conversion."""
    source = (getattr(fastsvm, name) if is_outward else theirs(name))(**options).fit(X, y, **arguments)
    return source, (to_sklearn if is_outward else from_sklearn)(source)


def assert_same_answers(model, other, X):
    assert_alike(outputs(model, X), outputs(other, X), atol=1e-10)
    if hasattr(model, "decision_function"):
        np.testing.assert_array_equal(model.predict(X), other.predict(X))


@WAYS
@pytest.mark.parametrize(
    ("name", "options", "classes", "form"), in_turn(CASES, product([2, 4], [np.asarray, scipy.sparse.csr_matrix]))
)
@pytest.mark.quick_one_in(3)
def test_answers_and_attributes(name, options, classes, form, is_outward):
    X, y = task(getattr(fastsvm, name), classes=classes)
    source, twin = converted(is_outward, name, options, form(X), y)
    assert type(twin) is (theirs(name) if is_outward else getattr(fastsvm, name))
    assert {key: twin.get_params()[key] for key in options} == options
    for model in (twin, pickle.loads(pickle.dumps(twin)), (from_sklearn if is_outward else to_sklearn)(twin)):
        assert_same_answers(model, source, form(X + 0.1))
    for key in (
        "coef_",
        "dual_coef_",
        "intercept_",
        "support_",
        "n_support_",
        "support_vectors_",
        "classes_",
        "offset_",
    ):
        if hasattr(source, key) and hasattr(theirs(name)(**options).fit(form(X), y), key):
            np.testing.assert_allclose(dense(getattr(twin, key)), dense(getattr(source, key)), atol=1e-10)
    clone(twin).fit(form(X), y)


@WAYS
@FORMS
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_probabilities(name, classes, form, is_outward):
    X, y = blobs(classes=classes)
    labels = np.array(list("dcba"))[y]
    source, twin = converted(is_outward, name, {"probability": True, "random_state": 0}, form(X), labels)
    assert_alike(twin.predict_proba(form(X)), source.predict_proba(form(X)), atol=1e-9 if classes > 2 else 0.005)
    assert_same_answers(twin, source, form(X))


@WAYS
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_given_kernels(name, is_outward):
    def kernel(A, B):
        return (A @ B.T + 1) ** 2

    X, y = task(getattr(fastsvm, name))
    assert_same_answers(*converted(is_outward, name, {"kernel": kernel}, X, y), X[:30] + 0.1)
    assert_same_answers(
        *converted(is_outward, name, {"kernel": "precomputed"}, kernel(X, X), y), kernel(X[:30] + 0.1, X)
    )


@WAYS
@pytest.mark.parametrize("options", [{"decision_function_shape": "ovo"}, {"break_ties": True}, {"gamma": "auto"}])
def test_options_and_column_names(options, is_outward):
    X, y = blobs(classes=5, spread=3)
    frame = pd.DataFrame(X, columns=list("abcde"))
    source, twin = converted(is_outward, "SVC", options, frame, y, sample_weight=1 + y)
    assert_same_answers(twin, source, frame)
    with pytest.raises(ValueError, match="feature names"):
        twin.predict(frame[list("edcba")])


@WAYS
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("name", ["SGDClassifier", "SGDRegressor", "SGDOneClassSVM"])
def test_sgd_goes_on_learning(name, average, is_outward):
    X, y = task(getattr(fastsvm, name), classes=2)
    options = {"average": average, "shuffle": False, "max_iter": 3, "tol": None, "alpha": 0.1}
    if name == "SGDOneClassSVM":
        del options["alpha"]
    source, twin = converted(is_outward, name, options, X, y)
    before = outputs(twin, X)
    moved, wanted = (outputs(model.partial_fit(X, y), X) for model in (twin, source))
    assert np.abs(moved - wanted).max() < 0.5 * np.abs(before - wanted).max()


@WAYS
@pytest.mark.parametrize("name", ["SVC", "SVR", "LinearSVC", "SGDRegressor"])
def test_no_array_is_shared(name, is_outward):
    source, twin = converted(is_outward, name, {}, *task(getattr(fastsvm, name)))
    first, second = ([x for x in vars(model).values() if isinstance(x, np.ndarray)] for model in (source, twin))
    assert first
    assert not any(np.shares_memory(a, b) for a in first for b in second)


@WAYS
def test_a_model_without_support_vectors(is_outward):
    X, y = blobs()
    assert_same_answers(*converted(is_outward, "SVR", {"epsilon": 9}, X, y), X)


def test_parameters_set_after_the_fit_do_not_change_the_answers():
    X, y = blobs()
    model = SVC(kernel="poly").fit(X, y).set_params(kernel="rbf", degree=1)
    assert_same_answers(to_sklearn(model), model, X)


def test_the_pickle_needs_no_fastsvm():
    X, y = blobs()
    model = SVCCV(Cs=[1, 3], gammas=[0.1]).fit(X, y)
    assert_alike(without_fastsvm(to_sklearn(model), X), model.decision_function(X), atol=1e-10)


def test_an_imported_model_is_saved(tmp_path):
    X, y = blobs(classes=3)
    source = sklearn.svm.SVC().fit(X, y)
    fastsvm.save(from_sklearn(source), tmp_path / "m.fsvm")
    loaded = fastsvm.load(tmp_path / "m.fsvm")
    assert_same_answers(loaded, source, X)
    assert {report.status for report in loaded.report_} == {"unknown"}


@pytest.mark.parametrize("data", ["t.csv", "wide.txt"])
def test_stored_scaling_becomes_a_first_step(run, data):
    X, y = blobs()
    if data == "t.csv":
        (X := pd.DataFrame(100 * X + 7, columns=list("abcde")).assign(e=3.0)).assign(y=y).to_csv(data, index=False)
    else:
        fastsvm.io.dump_svmlight_file(X := scipy.sparse.random(200, 90_000, 1e-3, "csr") * 50, y, data)
    run(f"train --scale {data} m.fsvm")
    model = fastsvm.load("m.fsvm")
    assert_same_answers(to_sklearn(model), model, X.to_numpy() if data == "t.csv" else X[:, : model.n_features_in_])


def test_a_calibration_that_has_no_place_is_announced():
    with pytest.warns(UserWarning, match="left behind"):
        to_sklearn(LinearSVC(probability=True).fit(*blobs()))


def test_refusals():
    class Contrary(sklearn.svm.SVC):
        def predict(self, X):
            return 1 - super().predict(X)

    X, y = blobs()
    for convert, model, error, words in [
        (to_sklearn, NuSVC(), NotFittedError, "not fitted"),
        (from_sklearn, sklearn.svm.SVR(), NotFittedError, "not fitted"),
        (to_sklearn, NystroemSVC(n_components=20).fit(X, y), TypeError, "both libraries"),
        (to_sklearn, sklearn.svm.SVC().fit(X, y), TypeError, "one of fastsvm's"),
        (from_sklearn, Contrary().fit(X, y), TypeError, "predicts otherwise"),
    ]:
        with pytest.raises(error, match=words):
            convert(model)
