"""onnxruntime reproduces our predictions."""

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy import sparse

import fastsvm
from fastsvm import SVC, SVR, LinearSVC
from fastsvm.io import read_table, to_onnx
from tests.problems import (
    CALIBRATED,
    DOMAIN_KERNELS,
    FAMILY,
    KERNELS,
    OTHERS,
    assert_alike,
    blobs,
    counts,
    customers,
    imported,
    noise,
    outputs,
    several,
    task,
)

onnxruntime = pytest.importorskip("onnxruntime")


def assert_reproduced(model, rows):
    onnx.checker.check_model(proto := to_onnx(model, dtype=rows.dtype), full_check=True)
    assert_answers(model, rows, results_of(proto, X=rows))


def results_of(proto, **inputs):
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, inputs)


def assert_answers(model, rows, results):
    rows = rows.astype(np.float64)
    expected = [outputs(model, rows), *([model.predict_proba(rows)] if hasattr(model, "predict_proba") else [])]
    if hasattr(model, "decision_function"):
        assert results.pop(0).tolist() == model.predict(rows).tolist()
    for result, wanted in zip(results, expected, strict=True):
        assert_alike(result, wanted, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("kind", "params"), [(k, p) for k in FAMILY for p in KERNELS.values()] + [(k, {}) for k in OTHERS]
)
def test_every_estimator(kind, params, classes):
    X, y = task(kind, 80, 20, classes)
    assert_reproduced(kind(**params).fit(sparse.csr_array(X), y), np.float32(X + 0.1))


@pytest.mark.parametrize("params", [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}])
def test_ties_text_labels_and_offsets(params):
    X, y = noise(200, 2, 5)
    model = SVC(gamma=2, **params).fit(X + 1e6, np.array(list("éabcd"))[y])
    assert_reproduced(model, noise(1000, 2, seed=1)[0] + 1e6)


@pytest.mark.parametrize("model", [*(SVC(**params) for params in KERNELS.values()), LinearSVC(penalty="l1")], ids=str)
def test_only_the_used_columns_are_stored(model):
    X, y = blobs(40, 4, 3)
    wide = np.zeros((40, 30_000))
    wide[:, [5, 70, 900, 20_000]] = X
    model.fit(sparse.csr_array(wide), y)
    model = model.sparsify() if hasattr(model, "sparsify") else model
    wide[:, 77] = 0.01
    assert_reproduced(model, wide)
    assert to_onnx(model).ByteSize() < 10_000


def test_a_graph_of_parts_that_fit_but_not_together():
    """The support vectors would take 1.6 GB, and their weights 0.7 GB."""
    model, count, classes = SVC().fit(np.eye(2), [0, 1]), 14_000, 110
    model.support_vectors_, model.n_features_in_ = sparse.identity(count, format="csr"), count
    pairs, model.classes_, model.class_weight_ = classes * (classes - 1) // 2, np.arange(classes), np.ones(classes)
    model.intercept_, model.margin_, model.n_iter_ = np.zeros(pairs), np.ones(pairs), np.ones(pairs, int)
    model.support_, model.n_support_ = np.arange(count), np.bincount(np.arange(count) % classes)
    model.dual_coef_, model.shape_fit_ = sparse.csr_array((classes - 1, count)), (count, count)
    model.report_ = model.report_ * pairs
    with pytest.raises(ValueError, match=r"too large for ONNX.* 2\.2 GB"):
        to_onnx(model)


def test_precomputed_constant_and_callable():
    X, y = blobs(30)
    assert_reproduced(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
    assert_reproduced(SVR(epsilon=9).fit(X, y), X)
    with pytest.raises(ValueError, match="kernel function"):
        to_onnx(SVC(kernel=np.inner).fit(X, y))


def test_an_intercept_too_small_for_float32_still_counts():
    X = np.random.default_rng(0).integers(0, 2, (500, 3)).astype(float)
    model = fastsvm.OneClassSVM(nu=0.01, kernel="linear").fit(X)
    model.intercept_ = np.array([1e-300])
    assert model.predict(np.zeros((1, 3))) == 1
    assert_reproduced(model, X)


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize(("kind", "params"), CALIBRATED)
def test_probabilities(kind, params, classes):
    X, y = blobs(140, 4, classes, spread=0.5)
    model = kind(**params).fit(X, y)
    assert [output.name for output in to_onnx(model).graph.output] == ["label", "scores", "probabilities"]
    assert_reproduced(model, np.vstack([X, 50 * X]))
    assert_reproduced(model, X[:1])


@pytest.mark.parametrize("classes", [2, 5])
def test_probabilities_in_libsvms_order(classes, tmp_path):
    X, y = blobs(140, 4, classes)
    assert_reproduced(imported(SVC(probability=True).fit(X, y), tmp_path / "model"), X)


@pytest.fixture
def table(run):
    frame = pd.DataFrame(customers())
    frame.to_csv("train.csv", index=False)
    run("train -q -b 1 --scale --impute train.csv model.fsvm")
    return frame.drop(columns="kind")


def as_inputs(frame):
    return {f"{name}_" if name in ("X", "label") else name: column.to_numpy() for name, column in frame.items()}


@pytest.mark.parametrize("columns", [None, True])
def test_text_columns(table, columns):
    table.iloc[0, 0], table.iloc[1, 1], table.iloc[2, 1] = np.nan, "", "unseen"
    table.to_csv("test.csv", index=False)
    with pytest.warns(UserWarning, match="not seen"):
        rows = read_table("test.csv", like=(model := fastsvm.load("model.fsvm"))).X
    onnx.checker.check_model(proto := to_onnx(model, dtype=np.float64, columns=columns), full_check=True)
    assert_answers(model, rows, results_of(proto, **as_inputs(table)))


@pytest.mark.parametrize("flag", ["", "--inputs matrix"])
def test_a_model_with_text_columns_still_takes_the_encoded_matrix(table, run, flag):
    run(f"export {flag} model.fsvm model.onnx")
    rows = np.float32(read_table("train.csv", like=(model := fastsvm.load("model.fsvm"))).X)
    proto = onnx.load("model.onnx")
    assert proto.graph.input[0].name == "X"
    assert len(proto.graph.input) == (1 if flag else 5)
    assert_answers(model, rows, results_of(proto, X=rows))


def test_a_missing_column_is_an_error(table):
    inputs = as_inputs(table.drop(columns="node3"))
    with pytest.raises(Exception, match=r"node3|Optional"):
        results_of(to_onnx(fastsvm.load("model.fsvm"), dtype=np.float64), **inputs)


def test_columns_need_a_table():
    with pytest.raises(ValueError, match="trained on a table"):
        to_onnx(SVC().fit(*blobs(30)), columns=True)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", [SVC, fastsvm.SVDD])
@pytest.mark.parametrize("kernel", (KERNELS | DOMAIN_KERNELS).values(), ids=KERNELS | DOMAIN_KERNELS)
def test_every_kernel(kernel, kind, form):
    X, y = counts(60)
    X[:, 3] = 0  # a sparse model has no use for this column, but new rows have
    assert_reproduced(kind(**kernel).fit(form(X), y), counts(30, seed=1)[0][kind is not SVC :])


@pytest.mark.parametrize("model", [fastsvm.SVR(), SVC(probability=True), fastsvm.LinearSVC()], ids=str)
def test_several_outputs(model):
    X, Y = several(type(model), 60, 4, 2)
    assert_reproduced(model.fit(X, Y), X)
    results = results_of(pytest.importorskip("skl2onnx").to_onnx(model, X[:1]), X=X)
    np.testing.assert_allclose(results[0], model.predict(X), atol=1e-9)


def test_models_that_only_the_command_makes(run):
    X, y = blobs(60)
    fastsvm.io.dump_svmlight_file(X, 0 * y, "data", zero_based=False)
    for flags in ("-s 0", "--solver linear", "-s 2 -b 1"):
        run(f"train {flags} data m.fsvm")
        results = results_of(to_onnx(model := fastsvm.load("m.fsvm"), dtype=np.float64), X=X + 0.1)
        assert results[0].tolist() == model.predict(X + 0.1).tolist()
    np.testing.assert_allclose(results[2], model._model_value().predict_proba(X + 0.1))
