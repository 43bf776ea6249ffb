"""A wrapper that skl2onnx converts over scikit-learn's SVMs converts over ours, and the graph agrees with it."""

import itertools
import subprocess
import sys
import textwrap
from abc import ABC, abstractmethod
from functools import cache

import numpy as np
import pytest
from sklearn import linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier, MultiOutputRegressor, RegressorChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from tests.io.runtimes import run_graph
from tests.problems import blobs
from tests.sweeps import long, sweep

pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx")
# They are of scikit-learn's `probability`, and of the options that skl2onnx has no use for.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Option zipmap is ignored")


def piped(model):
    return make_pipeline(StandardScaler(), model)


def searched(model):
    return GridSearchCV(model, [{}], cv=2)


def two(part):
    return [("plain", part()), ("piped", piped(part()))]


def voting(parts, kind):
    return VotingClassifier(parts, voting=kind, flatten_transform=False)


def tuned(model, **options):
    return TunedThresholdClassifierCV(model, cv=2, thresholds=9, **options)


CLASSIFIERS = {
    "SVC": ("SVC", {}),
    "SVC with probabilities": ("SVC", {"probability": True, "random_state": 0}),
    "LinearSVC": ("LinearSVC", {"random_state": 0}),
    "SGD with probabilities": ("SGDClassifier", {"loss": "log_loss", "alpha": 0.05, "random_state": 0}),
}
OF_CLASSIFIERS = {
    "alone": lambda part: part(),
    "pipeline": lambda part: piped(part()),
    "search": lambda part: searched(part()),
    "search of a pipeline": lambda part: searched(piped(part())),
    "hard voting": lambda part: voting(two(part), "hard"),
    "soft voting": lambda part: voting(two(part), "soft"),
    "stacking": lambda part: StackingClassifier(two(part), cv=2),
    "stacking with passthrough": lambda part: StackingClassifier(
        two(part), part(break_ties=True), passthrough=True, cv=2
    ),
    "stacking of scores": lambda part: StackingClassifier(two(part), stack_method="decision_function", cv=2),
    "stacking of labels": lambda part: StackingClassifier(two(part), stack_method="predict", cv=2),
    "bagging": lambda part: BaggingClassifier(part(), 2, max_features=3, random_state=0),
    "AdaBoost": lambda part: AdaBoostClassifier(part(), n_estimators=2, random_state=0),
    "sigmoid": lambda part: CalibratedClassifierCV(part(), cv=2),
    "one sigmoid of a pipeline": lambda part: CalibratedClassifierCV(piped(part()), cv=2, ensemble=False),
    "one-vs-rest": lambda part: OneVsRestClassifier(part()),
    "one-vs-rest of labels": lambda part: OneVsRestClassifier(part()),
    "one-vs-one": lambda part: OneVsOneClassifier(part()),
    "threshold": lambda part: tuned(part()),
    "threshold of the first class": lambda part: tuned(piped(part()), scoring=make_scorer(f1_score, pos_label=0)),
    "multi-output of labels": lambda part: MultiOutputClassifier(part()),
    "chain of labels": lambda part: ClassifierChain(part()),
    "elimination": lambda part: make_pipeline(RFE(part(kernel="linear")), part()),
    "selection": lambda part: make_pipeline(SelectFromModel(part(kernel="linear")), part()),
    "sigmoid of a search": lambda part: piped(CalibratedClassifierCV(searched(part()), cv=2)),
    "bag of pipelines": lambda part: BaggingClassifier(piped(part()), 3, random_state=0),
    "vote of searches": lambda part: voting([("a", searched(part())), ("b", part())], "hard"),
    "vote of thresholds": lambda part: voting([("a", tuned(part()))], "hard"),
    "stack of wrappers": lambda part: StackingClassifier(
        [("a", CalibratedClassifierCV(part(), cv=2)), ("b", BaggingClassifier(part(), 2, random_state=0))], cv=2
    ),
}
REGRESSORS = {"SVR": ("SVR", {}), "SGD": ("SGDRegressor", {"random_state": 0})}
OF_REGRESSORS = {
    "search": lambda part: searched(piped(part())),
    "voting": lambda part: VotingRegressor(two(part)),
    "stacking": lambda part: StackingRegressor(two(part), part(), cv=2),
    "stacking with passthrough": lambda part: StackingRegressor(two(part), passthrough=True, cv=2),
    "bagging": lambda part: BaggingRegressor(part(), 2, max_features=3, random_state=0),
    "AdaBoost": lambda part: AdaBoostRegressor(part(), n_estimators=3, random_state=0),
    "RANSAC": lambda part: linear_model.RANSACRegressor(part(), min_samples=40, max_trials=2, random_state=0),
    "cast": lambda part: skl2onnx.sklapi.CastRegressor(part()),
    "transformed target": lambda part: TransformedTargetRegressor(part(), transformer=StandardScaler()),
    "multi-output": lambda part: MultiOutputRegressor(part()),
    "multi-output chain": lambda part: RegressorChain(part()),
}
MULTI_LABEL = {"one-vs-rest of labels", "multi-output of labels", "chain of labels"}
# Here skl2onnx takes the label from the matrix, whatever `predict` does.
LABELLED_BY_PROBABILITY = {"one-vs-rest", "one-vs-rest of labels", "stacking with passthrough"}
LABELLED_BY_SCORE = {"bagging", "bag of pipelines", "one-vs-rest of labels"}


def ours(name, params):
    """Makes parts of a class that skl2onnx has not met."""
    return maker(type(name, (getattr(fastsvm, name),), {}), params)


def theirs(name, params):
    return maker(getattr(svm, name, None) or getattr(linear_model, name), params)


def maker(kind, params):
    known = kind().get_params()
    return lambda **wishes: kind(**params, **{name: value for name, value in wishes.items() if name in known})


def results_of(model, rows, **options):
    proto = skl2onnx.to_onnx(model, rows[:1], options=options or None)
    return run_graph(proto, X=rows)


def plain_results(model, rows):
    """With the probabilities as a matrix. Not every converter has the option that asks for one."""
    try:
        return results_of(model, rows, zipmap=False)
    except (NameError, RuntimeError):
        return results_of(model, rows)


def raw_results(model, rows):
    label, scores = results_of(model, rows, raw_scores=True)
    return label, np.array([list(row.values()) for row in scores]) if isinstance(scores, list) else scores


def judged(convert, model, twin, rows):
    """The results of our model, or None if the same wrapper over scikit-learn's estimator has none either."""
    try:
        return convert(model, rows)
    except Exception:
        try:
            convert(twin(), rows)
        except Exception:
            return None
        raise


def new_rows(classes):
    return blobs(100, 4, classes, spread=1.5)[0].astype(np.float32)


def settings_for(wrapper):
    """The parts and the numbers of classes that a wrapper can take."""
    is_for_two = "threshold" in wrapper or wrapper in MULTI_LABEL
    parts = [part for part in CLASSIFIERS if wrapper != "soft voting" or "probabilities" in part]
    return itertools.product(parts, [2] if is_for_two else [2, 3])


def classifier_cases():
    """Each wrapper in all its settings. The quick run takes one for each wrapper, and the next one for the next."""
    for number, wrapper in enumerate(OF_CLASSIFIERS):
        cases = [(wrapper, *setting) for setting in settings_for(wrapper)]
        yield from sweep(cases, quick=[cases[number % len(cases)]])


@pytest.mark.parametrize(("wrapper", "part", "classes"), list(classifier_cases()))
@pytest.mark.quick_one_in(3)
def test_wrappers_of_classifiers(wrapper, part, classes):
    X, y = blobs(90, 4, classes)
    y = np.c_[y, X[:, 0] > 0] if wrapper in MULTI_LABEL else y
    model = OF_CLASSIFIERS[wrapper](ours(*CLASSIFIERS[part])).fit(X, y)
    twin = cache(lambda: OF_CLASSIFIERS[wrapper](theirs(*CLASSIFIERS[part])).fit(X, y))
    rows = new_rows(classes).astype(np.float64)
    for dtype in (np.float32, np.float64):
        results = judged(plain_results, model, twin, rows.astype(dtype))
        if results is None:
            assert dtype is np.float64 or wrapper == "chain of labels"
            continue
        if not (wrapper in LABELLED_BY_PROBABILITY and hasattr(model, "predict_proba")):
            np.testing.assert_array_equal(np.squeeze(results[0]), model.predict(rows))
        if hasattr(model, "predict_proba"):
            np.testing.assert_allclose(results[1], model.predict_proba(rows), atol=1e-4)
    if hasattr(model, "decision_function") and (results := judged(raw_results, model, twin, np.float32(rows))):
        wanted = model.decision_function(rows)
        np.testing.assert_allclose(results[1][:, -1] if wanted.ndim == 1 else results[1], wanted, atol=1e-4)
        if wrapper not in LABELLED_BY_SCORE:
            np.testing.assert_array_equal(results[0], model.predict(rows))


@pytest.mark.parametrize("part", REGRESSORS)
@pytest.mark.parametrize("wrapper", OF_REGRESSORS)
def test_wrappers_of_regressors(wrapper, part):
    X, _ = blobs(90, 4)
    y = X[:, :2] + np.sin(X[:, 2:]) if "multi-output" in wrapper else X[:, 0] + np.sin(X[:, 1])
    model = OF_REGRESSORS[wrapper](ours(*REGRESSORS[part])).fit(X, y)
    twin = cache(lambda: OF_REGRESSORS[wrapper](theirs(*REGRESSORS[part])).fit(X, y))
    rows = new_rows(2).astype(np.float64)
    for dtype in (np.float32, np.float64):
        results = judged(results_of, model, twin, rows.astype(dtype))
        if results is None:
            assert dtype is np.float64 or wrapper in ("transformed target", "multi-output chain")
        else:
            np.testing.assert_allclose(results[0].squeeze(), model.predict(rows), atol=1e-4)


@pytest.mark.parametrize("name", ["OneClassSVM", "SGDOneClassSVM", "SVDD"])
def test_a_search_of_detectors(name):
    model = GridSearchCV(ours(name, {})(), [{}], scoring=lambda *_: 0, cv=2).fit(blobs(60, 4)[0] + 1)
    labels, scores = results_of(model, new_rows(2))
    np.testing.assert_array_equal(labels.ravel(), model.predict(new_rows(2)))
    np.testing.assert_allclose(scores.ravel(), model.decision_function(new_rows(2)), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("ensemble", [True, False])
def test_isotonic_calibration_is_as_over_the_namesake(classes, ensemble):
    """skl2onnx takes the nearest step where the wrapper interpolates, so the judge is its own graph."""
    X, y = blobs(90, 4, classes)
    models = [
        CalibratedClassifierCV(kind(tol=1e-9), method="isotonic", cv=2, ensemble=ensemble).fit(X, y)
        for kind in (fastsvm.SVC, svm.SVC)
    ]
    found, wanted = (plain_results(model, new_rows(classes))[1] for model in models)
    np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize(
    "wrapper", ["search", "hard voting", "stacking", "bagging", "AdaBoost", "sigmoid", "one-vs-rest", "threshold"]
)
def test_text_labels(wrapper):
    X, y = blobs(90, 4)
    model = OF_CLASSIFIERS[wrapper](ours("SVC", {})).fit(X, np.array(["é", "b"])[y])
    assert results_of(model, new_rows(2))[0].tolist() == model.predict(new_rows(2)).tolist()


def test_soft_votes_need_probabilities():
    with pytest.raises(ValueError, match="needs probabilities"):
        results_of(voting(two(fastsvm.SVC), "soft").fit(*blobs(40, 4)), new_rows(2))


@pytest.mark.long
@pytest.mark.parametrize("first", ["", long("import skl2onnx")])
def test_in_a_new_process(first):
    script = f"""
        {first}
        import sys
        finders = list(sys.meta_path)
        import fastsvm
        X, y = [[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1]
        fastsvm.SVC().fit(X, y).predict(X)
        assert {bool(first)} or not {{"sklearn", "skl2onnx", "onnx"}} & set(sys.modules)
        assert not [each for each in sys.meta_path if each not in finders and "fastsvm" in repr(each)]

        import numpy as np
        from sklearn.multiclass import OneVsRestClassifier
        model = OneVsRestClassifier(fastsvm.SVC()).fit(X, y)
        import onnxruntime, skl2onnx
        graph = skl2onnx.to_onnx(model, np.float32(X)).SerializeToString()
        assert onnxruntime.InferenceSession(graph).run(None, {{"X": np.float32(X)}})[0].tolist() == y
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


def test_an_estimator_takes_an_abstract_mix_in():
    class Described(ABC):
        @abstractmethod
        def describe(self): ...

    class Mine(fastsvm.SVC, Described):
        def describe(self):
            return "mine"

    model = voting(two(Mine), "hard").fit(*blobs(40, 4))
    assert results_of(model, new_rows(2))[0].tolist() == model.predict(new_rows(2)).tolist()
