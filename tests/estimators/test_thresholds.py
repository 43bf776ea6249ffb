"""scikit-learn's thresholds and calibration, folded into a model: the labels agree wherever it goes."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn.svm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from fastsvm import SVC, SVCCV, BudgetSVC, LinearSVC, NystroemSVC, SGDClassifier, from_sklearn
from fastsvm._model.calibration import ClassSigmoids, Sigmoids
from fastsvm._model.decisions import Cut, Likeliest, Threshold
from fastsvm._model.rules import OneVsOne, OneVsRest
from fastsvm.io import to_c, to_onnx, write_liblinear_model, write_libsvm_model
from tests.io.runtimes import Compiled, run_graph
from tests.problems import blobs

NAMES = np.array(["late", "on time", "void", "wrong"])
X, CODES = blobs(240, 3, spread=3.0)
Y = NAMES[CODES]
NEW = np.random.default_rng(1).normal(X.mean(axis=0), X.std(axis=0), (300, 3))
F1_OF_LATE = make_scorer(f1_score, pos_label="late")


def calibrated(model):
    return CalibratedClassifierCV(model, ensemble=False, cv=3)


def with_chances():
    return SVC(probability=True, random_state=0)


WRAPPERS = {
    "probability": lambda: FixedThresholdClassifier(with_chances(), threshold=0.2),
    "first class": lambda: FixedThresholdClassifier(with_chances(), threshold=0.8, pos_label="late"),
    "auto": lambda: FixedThresholdClassifier(SVC(probability=True, class_weight={"late": 9}, random_state=0)),
    "value": lambda: FixedThresholdClassifier(SVC(), threshold=0.7),
    "first value": lambda: FixedThresholdClassifier(
        with_chances(), threshold=0.7, pos_label="late", response_method="decision_function"
    ),
    "never": lambda: FixedThresholdClassifier(with_chances(), threshold=1.0),
    "always": lambda: FixedThresholdClassifier(SVC(), threshold=-np.inf),
    "tuned": lambda: TunedThresholdClassifierCV(SVC(), scoring=F1_OF_LATE, cv=2),
    "linear": lambda: FixedThresholdClassifier(LinearSVC(probability=True, random_state=0), threshold=0.3),
    "huber": lambda: FixedThresholdClassifier(SGDClassifier(loss="modified_huber", random_state=0), threshold=0.9),
    "budget": lambda: FixedThresholdClassifier(BudgetSVC(n_vectors=8, random_state=0), threshold=-0.5),
    "search": lambda: FixedThresholdClassifier(SVCCV(Cs=2, gammas=2, cv=2), threshold=0.5),
    "theirs": lambda: FixedThresholdClassifier(sklearn.svm.SVC(), threshold=0.5),
    "inside": lambda: make_pipeline(StandardScaler(), FixedThresholdClassifier(SVC(), threshold=0.5)),
    "outside": lambda: FixedThresholdClassifier(make_pipeline(StandardScaler(), SVC()), threshold=0.5),
    "searched": lambda: GridSearchCV(FixedThresholdClassifier(SVC()), {"threshold": [0.4, 0.5]}, cv=2),
    "calibrated": lambda: calibrated(SVC(C=0.1)),
    "calibrated sgd": lambda: calibrated(SGDClassifier(random_state=0)),
    "calibrated threshold": lambda: calibrated(FixedThresholdClassifier(SVC(), threshold=2)),
    "both": lambda: TunedThresholdClassifierCV(calibrated(LinearSVC()), scoring=F1_OF_LATE, cv=2),
}


def assert_alike_everywhere(wrapper, rows, folder, run):
    labels = wrapper.predict(rows)
    fastsvm.save(wrapper, "m.fsvm")
    for model in (from_sklearn(wrapper), fastsvm.load("m.fsvm"), pickle.loads(pickle.dumps(from_sklearn(wrapper)))):
        assert model.predict(rows).tolist() == labels.tolist()
    np.savetxt("new.csv", rows, delimiter=",")
    assert run("predict new.csv m.fsvm -").out.splitlines() == labels.tolist()
    in_onnx = run_graph(to_onnx(wrapper, dtype=np.float64), X=rows)
    assert in_onnx[0].tolist() == labels.tolist()
    compiled = Compiled(to_c(wrapper), folder)
    assert [compiled("predict", row) for row in rows] == labels.tolist()
    assert hasattr(model, "predict_proba") == hasattr(wrapper, "predict_proba")
    if hasattr(wrapper, "predict_proba"):
        for chances in (model.predict_proba(rows), in_onnx[2], compiled.filled("probabilities", "CLASSES", rows)):
            np.testing.assert_allclose(chances, wrapper.predict_proba(rows), atol=1e-9)
    if hasattr(wrapper, "decision_function"):
        np.testing.assert_allclose(model.decision_function(rows), wrapper.decision_function(rows), atol=1e-9)


@pytest.mark.quick_one_in(2)
@pytest.mark.parametrize("name", WRAPPERS)
def test_the_labels_agree_in_python_the_command_onnx_and_c(name, tmp_path, run):
    assert_alike_everywhere(WRAPPERS[name]().fit(X, Y), NEW, tmp_path, run)


@pytest.mark.parametrize("model", [SVC(), LinearSVC(), NystroemSVC(n_components=20, random_state=0)], ids=str)
def test_calibration_of_several_classes(model, tmp_path, run):
    rows, codes = blobs(240, 3, classes=4, spread=3.0)
    wrapper = calibrated(model).fit(rows, NAMES[codes])
    assert (wrapper.predict(NEW) != wrapper.calibrated_classifiers_[0].estimator.predict(NEW)).any()
    assert_alike_everywhere(wrapper, NEW, tmp_path, run)


@pytest.mark.parametrize("label", ["late", "on time"])
def test_a_threshold_that_is_a_rows_own_probability_flags_that_row(label):
    model = with_chances().fit(X, Y)
    for chance in model.predict_proba(NEW[:40])[:, NAMES.tolist().index(label)]:
        wrapper = FixedThresholdClassifier(FrozenEstimator(model), threshold=chance, pos_label=label).fit(X, Y)
        assert from_sklearn(wrapper).predict(NEW[:40]).tolist() == wrapper.predict(NEW[:40]).tolist()


@given(st.floats(-30, 30), st.floats(-5, 5), st.floats(0, 1), st.integers(0, 1), st.sampled_from([OneVsOne, OneVsRest]))
def test_a_cut_labels_as_comparing_the_probability_does(slope, offset, chance, positive, kind):
    rule = kind(np.arange(2))
    sigmoids = Sigmoids(np.array([slope]), np.array([offset]))
    values = np.random.default_rng(0).normal(size=(200, 1)) * np.geomspace(1e-3, 1e3, 200)[:, None]
    is_flagged = rule.probabilities(sigmoids, values)[:, positive] >= chance
    cut = Cut.of(Threshold(positive, chance, True), rule, sigmoids)
    assert ((cut.labels(values) == positive) == is_flagged).all()


@given(st.integers(0, 10**6), st.sampled_from([1e-3, 0.03, 0.3]), st.sampled_from([OneVsOne, OneVsRest]))
def test_errors_change_only_the_likeliest_classes_that_are_in_doubt(seed, size, kind):
    rng = np.random.default_rng(seed)
    decision = Likeliest(kind(np.arange(4)), ClassSigmoids(-rng.uniform(0.1, 3, 4), rng.normal(size=4)))
    values = rng.normal(size=(2000, 6 if kind is OneVsOne else 4))
    moved = values + size * rng.choice([-1, 1], values.shape)
    is_sure = ~decision.is_close(values, np.full(2000, size))
    assert is_sure.any()
    assert (decision.labels(moved) == decision.labels(values))[is_sure].all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rows_at_the_threshold_get_float64s_labels_in_a_large_batch(dtype):
    rows, codes = blobs(3000, 30, spread=9.0)
    model = SVC().fit(rows, codes)
    crowd = (rows[0] + 1e-6 * np.random.default_rng(0).normal(size=(4000, 30))).astype(dtype)
    values = model.decision_function(crowd.astype(np.float64))
    ours = from_sklearn(FixedThresholdClassifier(model, threshold=np.median(values)))
    assert (ours.predict(crowd) == (values >= np.median(values))).all()


def test_a_format_that_cannot_hold_a_threshold_refuses_it(tmp_path):
    writers = [(SVC(), write_libsvm_model), (LinearSVC(), write_liblinear_model)]
    for kind, write in writers:
        model = from_sklearn(FixedThresholdClassifier(kind, threshold=0.5).fit(X, CODES))
        with pytest.raises(ValueError, match="cannot hold a threshold"):
            write(model, tmp_path / "m.model")
        with pytest.raises(ValueError, match="cannot hold a threshold"):
            fastsvm.to_sklearn(model)
    assert not list(Path(tmp_path).iterdir())


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        (CalibratedClassifierCV(SVC(), cv=2), "ensemble=False"),
        (CalibratedClassifierCV(SVC(), cv=2, ensemble=False, method="isotonic"), "Only a sigmoid"),
        (calibrated(calibrated(SVC())), "calibrates probabilities"),
    ],
)
def test_a_calibration_that_is_not_one_sigmoid_is_refused(wrapper, message):
    with pytest.raises(TypeError, match=message):
        from_sklearn(clone(wrapper).fit(X, Y))


@pytest.mark.filterwarnings("ignore")
def test_skl2onnx_refuses_a_threshold_that_it_would_lose():
    wrapper = TunedThresholdClassifierCV(calibrated(SVC()), cv=2).fit(X, CODES)
    with pytest.raises(ValueError, match="would lose a tuned threshold"):
        pytest.importorskip("skl2onnx").to_onnx(wrapper, X[:1])


def test_folding_leaves_the_inner_model_as_it_was():
    inner = SVC().fit(X, Y)
    before = inner.predict(NEW)
    assert (from_sklearn(FixedThresholdClassifier(inner, threshold=1)).predict(NEW) != before).any()
    assert (inner.predict(NEW) == before).all()


def test_a_refit_keeps_the_threshold_while_it_applies():
    wrapper = WRAPPERS["first class"]().fit(X, Y)
    model = from_sklearn(wrapper)
    wanted = clone(wrapper).fit(X[::2], Y[::2]).predict(NEW)
    assert (clone(model).fit(X[::2], Y[::2]).predict(NEW) == wanted).all()
    with pytest.warns(UserWarning, match="cannot keep the old one's threshold: it lacks the positive class"):
        model.fit(X, CODES)
    assert (model.predict(NEW) == SVC().fit(X, CODES).predict(NEW)).all()


def test_learning_on_drops_sigmoids_that_no_longer_hold():
    model = from_sklearn(WRAPPERS["calibrated sgd"]().fit(X, Y))
    assert not hasattr(model.partial_fit(X, Y), "predict_proba")


def test_compress_keeps_the_labels_of_the_threshold():
    rows, codes = blobs(6000, 4, spread=4.0)
    model = from_sklearn(FixedThresholdClassifier(SVC(), threshold=0.9).fit(rows[:3000], codes[:3000]))
    small = fastsvm.compress(model, rows[:3000])
    assert len(small.support_) < len(model.support_) / 5
    assert np.mean(small.predict(rows[3000:]) != model.predict(rows[3000:])) < 0.01


@pytest.mark.long
def test_compress_keeps_a_rare_label():
    rows, codes = blobs(26_000, 6, spread=1.5)
    plain = SVC(C=10).fit(rows[:2000], codes[:2000])
    level = np.quantile(plain.decision_function(rows), 0.99)
    model = from_sklearn(FixedThresholdClassifier(plain, threshold=level))
    wanted = model.predict(rows[10_000:])
    changes = fastsvm.compress(model, rows[:10_000]).predict(rows[10_000:]) != wanted
    assert changes.sum() < 0.1 * wanted.sum()


@pytest.mark.parametrize(
    "damage",
    [
        {"threshold": {"value": "0.5", "is_probability": False}},
        {"threshold": {"value": 0.5, "is_probability": True}},
        {"positive": np.array(["other"])},
        {"class_sigmoids": {"slopes": np.zeros(2), "offsets": np.zeros(2)}},
    ],
)
def test_a_damaged_threshold_is_found_on_loading(damage, tmp_path):
    model = from_sklearn(WRAPPERS["value"]().fit(X, Y))
    model._add_extras(damage)
    fastsvm.save(model, tmp_path / "m.fsvm")
    with pytest.raises(ValueError, match="is damaged"):
        fastsvm.load(tmp_path / "m.fsvm")
