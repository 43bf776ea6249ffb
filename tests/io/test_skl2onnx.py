"""skl2onnx converts a Pipeline that ends in one of our estimators, with nothing to register first."""

from itertools import product

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn import svm
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from fastsvm import SVC, SVCCV, SVR, OneClassSVM
from tests.problems import CALIBRATED, FAMILY, OTHERS, blobs, outputs, task
from tests.sweeps import in_turn

onnxruntime, skl2onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")


def session_of(model, X, **options):
    onnx.checker.check_model(proto := skl2onnx.to_onnx(model, X[:1], **options), full_check=True)
    return onnxruntime.InferenceSession(proto.SerializeToString())


def piped(model):
    return make_pipeline(StandardScaler(with_mean=False), model)


@pytest.mark.parametrize(("kind", "dtype"), in_turn([*FAMILY, *OTHERS, SVCCV], [np.float32, np.float64]))
def test_every_estimator(kind, dtype):
    X, y = task(kind)
    model, rows = piped(kind()).fit(X, y), dtype(X + 0.1)
    *labels, values = session_of(model, rows).run(None, {"X": rows})
    assert values.dtype == dtype
    np.testing.assert_allclose(values.squeeze(), outputs(model, rows), atol=1e-3 if dtype is np.float32 else 1e-9)
    assert [each.ravel().tolist() for each in labels] == [model.predict(rows).tolist()] * hasattr(
        kind, "decision_function"
    )


@pytest.mark.parametrize(("kind", "params", "classes"), in_turn(CALIBRATED, [4, 2]))
def test_probabilities(kind, params, classes):
    X, y = blobs(120, 4, classes)
    model = piped(kind(**params)).fit(X, np.array(["é", "b", "c", "d"])[y])
    labels, chances = session_of(model, X, options={"zipmap": False}).run(None, {"X": X})
    assert labels.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(chances, model.predict_proba(X), atol=1e-9)
    by_label = pd.DataFrame(session_of(model, X).run(None, {"X": X})[1])
    np.testing.assert_allclose(by_label[model.classes_], chances, atol=1e-6)


@pytest.mark.parametrize("opset", [13, 17, 18, 21])
def test_opsets_and_a_bare_estimator(opset):
    X, y = blobs(90, 4, 3)
    model = SVC(probability=True).fit(X, y)
    session = session_of(model, X, target_opset=opset, options={id(model): {"zipmap": False}})
    np.testing.assert_allclose(session.run(None, {"X": X})[1], model.predict_proba(X), atol=1e-9)
    raw = session_of(model, X, target_opset=opset, options={"raw_scores": True})
    np.testing.assert_allclose(raw.run(None, {"X": X})[1], model.decision_function(X), atol=1e-9)


def test_text_columns_through_a_column_transformer():
    X, y = blobs(100, 2)
    frame = pd.DataFrame({"size": np.float32(X[:, 0]), "side": np.where(X[:, 1] > 0, "left", "right").astype(object)})
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["side"]))
    model = make_pipeline(columns, SVC()).fit(frame, y)
    types = skl2onnx.common.data_types
    declared = [("size", types.FloatTensorType([None, 1])), ("side", types.StringTensorType([None, 1]))]
    labels = session_of(model, frame, initial_types=declared).run(
        None, {name: frame[[name]].to_numpy() for name in frame}
    )[0]
    assert labels.tolist() == model.predict(frame).tolist()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("kind", "params"), [(SVR, {}), (OneClassSVM, {}), (SVC, {"probability": True})])
def test_outputs_are_declared_as_for_the_namesake(kind, params):
    X, y = blobs(60)
    ours, theirs = (
        [
            (each.name, each.type, each.shape)
            for each in session_of(piped(maker(**params)).fit(X, y), np.float32(X)).get_outputs()
        ]
        for maker in (kind, getattr(svm, kind.__name__))
    )
    assert ours == theirs


def test_refusals():
    X, y = blobs(30)
    with pytest.raises(ValueError, match="kernel function"):
        session_of(piped(SVC(kernel=np.inner)).fit(X, y), X)
    with pytest.raises(ValueError, match="target_opset=13"):
        session_of(piped(SVC()).fit(X, y), X, target_opset=12)
    with pytest.raises(ValueError, match="for classifiers"):
        session_of(SVR().fit(X, y), X, options={"output_class_labels": True})


OPTIONS = [{}, {"zipmap": False}, {"zipmap": "columns"}, {"zipmap": False, "output_class_labels": True}]
WRAPS = [lambda model: model, piped, lambda model: GridSearchCV(model, [{}], cv=2)]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("options", "wrap", "labels"), in_turn(product(OPTIONS, WRAPS), [[3, 5, 8], ["a", "b", "é"]]))
def test_options_give_the_namesakes_outputs(options, wrap, labels):
    X, y = blobs(60, 4, 3)
    rows = np.float32(X)
    model, twin = (wrap(kind(probability=True)).fit(X, np.array(labels)[y]) for kind in (SVC, svm.SVC))
    ours, theirs = (session_of(each, rows, options=dict(options)) for each in (model, twin))
    assert [(each.name, each.type) for each in ours.get_outputs()] == [
        (each.name, each.type) for each in theirs.get_outputs()
    ]
    label, *rest = ours.run(None, {"X": rows})
    assert label.tolist() == model.predict(rows).tolist()
    if "output_class_labels" in options:
        assert rest.pop().tolist() == labels
    chances = np.column_stack(rest) if options else pd.DataFrame(rest[0])[labels]
    np.testing.assert_allclose(chances, model.predict_proba(rows), atol=1e-5)


def test_nocl_gives_places_for_labels():
    X, y = blobs(60, 4, 3)
    model = SVC(probability=True).fit(X, np.array(["a", "b", "c"])[y])
    places, by_place = session_of(model, X, options={"nocl": True}).run(None, {"X": X})
    assert model.classes_[places].tolist() == model.predict(X).tolist()
    assert list(by_place[0]) == [0, 1, 2]


def test_class_labels_without_probabilities():
    X, y = blobs(60)
    model = SVC().fit(X, y + 4)
    _, scores, classes = session_of(model, X, options={"output_class_labels": True}).run(None, {"X": X})
    np.testing.assert_allclose(scores, model.decision_function(X)[:, None], atol=1e-9)
    assert classes.tolist() == [4, 5]


@pytest.mark.parametrize("scaler", [None, StandardScaler(), MinMaxScaler(), RobustScaler()], ids=str)
def test_float32_is_refused_where_it_would_lose_the_model(scaler):
    X, y = blobs(60, 2)
    model = SVC() if scaler is None else make_pipeline(scaler, SVC())
    session_of(model.fit(X + 300, y), np.float32(X))
    X[:, 0] += 1e7
    model.set_params(**{"gamma" if scaler is None else "svc__gamma": 1}).fit(X, y)
    with pytest.raises(ValueError, match="float32 has too few digits"):
        session_of(model, np.float32(X))
    assert session_of(model, X).run(None, {"X": X})[0].tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("model", [SVC(), SVC(probability=True), SVR(), OneClassSVM()], ids=str)
def test_a_row_with_nan_gets_nan(model):
    X, y = blobs(60, 2, 3)
    rows = np.float32([[0, np.nan], [0, 0]])
    values = session_of(model.fit(X, y), rows, options={"zipmap": False}).run(None, {"X": rows})[-1]
    assert np.isnan(values[0]).all()
    assert np.isfinite(values[1]).all()
