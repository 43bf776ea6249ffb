"""onnxruntime reproduces our predictions."""

import warnings

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy import sparse

import fastsvm
from fastsvm import SVC, SVR, LinearSVC
from fastsvm._predict.predictor import Predictor
from fastsvm.io import read_table, to_onnx
from tests.io.runtimes import crossing_quantiles, run_graph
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
from tests.sweeps import in_turn

pytest.importorskip("onnxruntime")


def assert_reproduced(model, rows):
    onnx.checker.check_model(proto := to_onnx(model, dtype=rows.dtype), full_check=True)
    assert_answers(model, rows, run_graph(proto, X=rows))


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


@pytest.mark.parametrize(("kind", "params", "classes"), in_turn(CALIBRATED, [7, 2, 3]))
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
    assert_answers(model, rows, run_graph(proto, **as_inputs(table)))


@pytest.mark.parametrize("flag", ["", "--inputs matrix"])
def test_a_model_with_text_columns_still_takes_the_encoded_matrix(table, run, flag):
    run(f"export {flag} model.fsvm model.onnx")
    rows = np.float32(read_table("train.csv", like=(model := fastsvm.load("model.fsvm"))).X)
    proto = onnx.load("model.onnx")
    assert proto.graph.input[0].name == "X"
    assert len(proto.graph.input) == (1 if flag else 5)
    assert_answers(model, rows, run_graph(proto, X=rows))


def test_a_missing_column_is_an_error(table):
    inputs = as_inputs(table.drop(columns="node3"))
    with pytest.raises(Exception, match=r"node3|Optional"):
        run_graph(to_onnx(fastsvm.load("model.fsvm"), dtype=np.float64), **inputs)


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
    results = run_graph(pytest.importorskip("skl2onnx").to_onnx(model, X[:1]), X=X)
    np.testing.assert_allclose(results[0], model.predict(X), atol=1e-9)


def test_models_that_only_the_command_makes(run):
    X, y = blobs(60)
    fastsvm.io.dump_svmlight_file(X, 0 * y, "data", zero_based=False)
    for flags in ("-s 0", "--solver linear", "-s 2 -b 1"):
        run(f"train {flags} data m.fsvm")
        results = run_graph(to_onnx(model := fastsvm.load("m.fsvm"), dtype=np.float64), X=X + 0.1)
        assert results[0].tolist() == model.predict(X + 0.1).tolist()
    np.testing.assert_allclose(results[2], Predictor(model._model_value()).predict_proba(X + 0.1))


def test_quantiles_are_sorted():
    model, rows = crossing_quantiles()
    assert_reproduced(model, rows)
    found = run_graph(pytest.importorskip("skl2onnx").to_onnx(model, rows[:1]), X=rows)[0]
    np.testing.assert_allclose(found, model.predict(rows), atol=1e-9)


def input_type(proto):
    return onnx.helper.tensor_dtype_to_np_dtype(proto.graph.input[0].type.tensor_type.elem_type)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", [*FAMILY, fastsvm.SVDD, fastsvm.NystroemSVC, fastsvm.KernelSGDClassifier])
def test_epoch_seconds_get_float64(kind, form):
    X, y = task(kind, 80, 2)
    X = 100 * X + [1.7e9, 0]
    model = kind(gamma=1e-4).fit(form(X), y)
    assert input_type(to_onnx(model)) == np.float64
    assert input_type(to_onnx(model, dtype=np.float32)) == np.float32
    assert input_type(to_onnx(kind(gamma=1e-4).fit(form(np.float32(X)), y))) == np.float32  # nothing is left to lose


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_numbers_beyond_float32s_range_get_float64(scale):
    X, y = blobs(60)
    assert input_type(to_onnx(SVC().fit(scale * X, y))) == np.float64


def test_linear_models_of_epoch_seconds_get_float64():
    X, y = blobs(80, 2)
    origin = np.array([1.7e9, 0])
    for model in (LinearSVC().fit(X, y), fastsvm.LinearSVR().fit(X, X[:, 0])):
        model.intercept_ = model.intercept_ - model.coef_ @ origin
        assert input_type(to_onnx(model)) == np.float64


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [SVC(kernel="linear"), LinearSVC(), fastsvm.LinearSVR()])
def test_offsets_that_cancel_each_other_get_float64(model, form, tmp_path):
    X, y = blobs(80, 2)
    starts = 1.7e9 + 1e4 * X[:, 0]
    with warnings.catch_warnings(action="ignore"):  # such rows may leave the gap above tol
        model.fit(form(np.c_[starts, starts + 20 * y - 10]), y)
    fastsvm.save(model, tmp_path / "model.fsvm")
    assert input_type(to_onnx(fastsvm.load(tmp_path / "model.fsvm"))) == np.float64
    assert input_type(to_onnx(model.fit(X, y))) == np.float32


@pytest.mark.parametrize(("scale", "dtype"), [(1e4, np.float32), (1e40, np.float64)])
def test_a_stochastic_model_of_large_values(scale, dtype):
    X, y = blobs(80, 2)
    model = fastsvm.SGDClassifier(learning_rate="constant", eta0=0.01 / scale**2, fit_intercept=False, random_state=0)
    assert input_type(to_onnx(model.fit(scale * X, y))) == dtype


@pytest.mark.parametrize("flags", ["--scale", "--scale --solver linear", "--scale -s 3 --solver linear", "-g 1e4"])
@pytest.mark.parametrize("as_dates", [False, True])
def test_the_command_keeps_the_digits_of_moments(run, flags, as_dates):
    X, y = blobs(120, 1)
    seconds = np.round(1.7e9 + 100 * X[:, 0])
    pd.DataFrame({"when": pd.to_datetime(seconds, unit="s") if as_dates else seconds, "y": y}).to_csv(
        "d.csv", index=False
    )
    run(f"train -q {flags} d.csv m.fsvm")
    model = fastsvm.load("m.fsvm")
    rows = read_table("d.csv", like=model).X
    run("export m.fsvm m.onnx")
    np.testing.assert_allclose(run_graph(onnx.load("m.onnx"), X=rows)[0], model.predict(rows), atol=1e-6)
    run("export --inputs columns m.fsvm m.onnx")
    np.testing.assert_allclose(run_graph(onnx.load("m.onnx"), when=rows[:, 0])[0], model.predict(rows), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*(converge|max_iter|scale)")
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (30, 1), (5e5, 1e5), (0, 1e-6)])
@pytest.mark.parametrize("kind", [*FAMILY, *OTHERS, fastsvm.SVDD])
def test_ordinary_models_keep_float32(kind, offset, scale):
    X, y = task(kind, 60)
    assert input_type(to_onnx(kind().fit(offset + scale * X, y))) == np.float32


def test_flat_and_tight_models_keep_float32():
    X, y = blobs(60)
    for model in (
        SVR(epsilon=9).fit(X, y),
        SVR().fit(X, 1e6 + y),
        SVC(kernel="precomputed").fit(X @ X.T, y),
        LinearSVC(penalty="l1", C=1e-6).fit(X, y),
        fastsvm.OneClassSVM(nu=0.01, tol=1e-9).fit(X[:, :1]),  # every support vector's value is 0
        fastsvm.OneClassSVM(nu=0.01, tol=1e-9, kernel="linear").fit(X + 5),
    ):
        assert input_type(to_onnx(model)) == np.float32


def assert_unanswered(model, rows, bad_rows, no_label=-(2**63)):
    results = run_graph(to_onnx(model, dtype=np.float64), X=np.vstack([bad_rows, rows]))
    count = len(bad_rows)
    assert_answers(model, rows, [each[count:] for each in results])
    if hasattr(model, "decision_function"):
        np.testing.assert_array_equal(results.pop(0)[:count], no_label)
    assert all(np.isnan(each[:count]).all() for each in results)


def spoilt(row, *values):
    """A copy of the row for each value, with that in its last place."""
    return np.array([[*row[:-1], value] for value in values])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("kind", "params"),
    [(SVC, params) for params in (KERNELS | DOMAIN_KERNELS).values()]
    + [(kind, {}) for kind in (*FAMILY, *OTHERS, fastsvm.SVDD)]
    + [*CALIBRATED, (fastsvm.QuantileSVR, {"quantile": [0.7, 0.3]})],
)
def test_a_row_that_is_not_finite_gets_no_answer(kind, params, classes):
    X, y = counts(60, classes=classes)
    X[:, -1] = 0  # so the model has no use for the spoilt column
    model = kind(**params).fit(sparse.csr_array(X), y)
    assert_unanswered(model, X[1:9] + 0.1, spoilt(X[1], np.nan, np.inf, -np.inf))


def test_a_row_outside_the_domain_or_one_that_overflows_gets_no_answer():
    X, y = counts(60)
    for kernel, value in (("chi2", -1e-3), ("minmax", -1e-3), ("poly", 1e200)):
        model = SVC(kernel=kernel).fit(X, y)
        with pytest.raises(ValueError, match=r"Negative|overflow"):
            model.predict(spoilt(X[1], value))
        assert_unanswered(model, X[1:9], spoilt(X[1], value))


@pytest.mark.parametrize(("labels", "no_label"), [(["a", "b"], ""), ([-1.0, 1.0], np.nan), ([False, True], False)])
def test_the_label_of_no_answer(labels, no_label):
    X, y = blobs(40)
    assert_unanswered(SVC().fit(X, np.array(labels)[y]), X, spoilt(X[0], np.nan), no_label)


def test_several_labels_of_no_answer():
    X, Y = several(SVC, 60, 4, 2)
    assert_unanswered(SVC(probability=True).fit(X, Y), X, spoilt(X[0], np.nan), -1)


def test_a_gap_that_is_not_imputed_gets_no_answer(table, run):
    run("train -q train.csv strict.fsvm")
    table.iloc[0, 0] = np.nan
    table.iloc[1, 1] = ""
    labels, scores = run_graph(to_onnx(fastsvm.load("strict.fsvm"), dtype=np.float64), **as_inputs(table[:3]))
    assert np.isnan(scores).all(axis=1).tolist() == (labels == "").tolist() == [True, True, False]
