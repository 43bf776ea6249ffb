"""A C header compiles without a warning, needs only libm, and gives our answers."""

import ctypes
import re
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastsvm
from fastsvm import SVC, SVCCV, SVDD, SVR, LinearSVC, OneClassSVM, QuantileSVR
from fastsvm._export import c
from fastsvm._predict.predictor import Predictor
from fastsvm.io import read_table, to_c
from tests.io.runtimes import STRICT, Compiled, crossing_quantiles
from tests.problems import (
    CALIBRATED,
    DOMAIN_KERNELS,
    FAMILY,
    KERNELS,
    OTHERS,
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

ESTIMATORS = [*product(FAMILY, KERNELS.values()), *((kind, {}) for kind in (*OTHERS, SVCCV))]
ALL_KERNELS = KERNELS | DOMAIN_KERNELS
LIBM = {"exp", "pow", "tanh", "fmax", "fabs"}


@pytest.fixture
def reproduce(tmp_path):
    def reproduce(model, rows):
        compiled, rows = Compiled(to_c(model), tmp_path), np.ascontiguousarray(rows)
        predictions = [compiled("predict", row) for row in rows]
        if hasattr(model, "decision_function"):
            assert predictions == model.predict(rows).tolist()
            predictions = compiled.filled("scores", "SCORES", rows)
        np.testing.assert_allclose(np.squeeze(predictions), outputs(model, rows).squeeze(), atol=1e-9)
        if hasattr(model, "predict_proba"):
            chances = compiled.filled("probabilities", "CLASSES", rows)
            np.testing.assert_allclose(chances, model.predict_proba(rows), atol=1e-9)
        return compiled

    return reproduce


@pytest.mark.parametrize(("kind", "params", "is_sparse"), in_turn(ESTIMATORS, [False, True]))
@pytest.mark.quick_one_in(2)
def test_every_estimator(kind, params, is_sparse, reproduce):
    X, y = task(kind, 80, 20, 2 + 2 * is_sparse)
    reproduce(kind(**params).fit(sparse.csr_array(X * (X > 1)) if is_sparse else X, y), X + 0.1)


@pytest.mark.parametrize(("kind", "params", "classes"), in_turn(CALIBRATED, [5, 2]))
def test_probabilities(kind, params, classes, reproduce):
    X, y = blobs(140, 4, classes, spread=0.5)
    reproduce(kind(**params).fit(X, y), np.vstack([X, 50 * X]))


@pytest.mark.parametrize("params", [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}])
def test_ties_and_offsets(params, reproduce):
    X, y = noise(200, 2, 5)
    reproduce(SVC(gamma=2, **params).fit(X + 1e6, y), noise(1000, 2, seed=1)[0] + 1e6)


@pytest.mark.parametrize("classes", [2, 5])
def test_libsvms_order_settles_ties(classes, reproduce, tmp_path):
    X, y = noise(200, 2, classes)
    for model in (ours := SVC(gamma=2, probability=True).fit(X, y), imported(ours, tmp_path / "model")):
        reproduce(model, noise(500, 2, seed=1)[0])
        model.intercept_ = np.zeros_like(model.intercept_)
        reproduce(model, X + 1e3)  # every value is exactly 0


def test_a_sparse_model_stays_small_and_keeps_its_digits(reproduce):
    X, y = blobs(40, 4, 3)
    wide = np.zeros((40, 3000))
    wide[:, [5, 70, 900, 2000]] = X + np.array([1e9, 0, 0, 0])
    model = SVC(gamma=0.3).fit(sparse.csr_array(wide), y)
    wide[:, 77] = 0.01
    reproduce(model, wide)
    assert len(to_c(model)) < 30_000


def test_precomputed_and_constant(reproduce):
    X, y = blobs(30)
    reproduce(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
    reproduce(SVR(epsilon=9).fit(X, y), X)
    reproduce(LinearSVC(penalty="l1", C=1e-6).fit(X, y), X)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("model", [SVC(probability=True), OneClassSVM(), LinearSVC(probability=True), SVR()], ids=str)
def test_a_row_that_is_not_finite_gets_no_answer(model, bad, reproduce):
    X, y = blobs(60, 2, 3)
    compiled, row = reproduce(model.fit(X, y), X + 0.1), np.array([0, bad])
    assert np.isnan(compiled("predict", row))
    assert "class" not in compiled.kinds or compiled("class", row) == -1
    assert "probabilities" not in compiled.kinds or np.isnan(compiled.filled("probabilities", "CLASSES", [row])).all()


def test_a_table_whose_text_stays_text(run, reproduce):
    (frame := pd.DataFrame(customers())).to_csv("train.csv", index=False)
    run("train -q -b 1 --scale --impute train.csv model.fsvm")
    frame.iloc[0, 0], frame.iloc[1, 1], frame.iloc[2, 1] = np.nan, "", "unseen"
    frame.to_csv("test.csv", index=False)
    with pytest.warns(UserWarning, match="not seen"):
        table = read_table("test.csv", like=(model := fastsvm.load("model.fsvm")))
    compiled, x = reproduce(model, table.X), np.zeros(table.X.shape[1])
    assert [compiled("feature_name", ctypes.c_size_t(j)) for j in range(len(x))] == table.feature_names
    assert [compiled("column_name", ctypes.c_size_t(k)) for k in range(5)] == [*frame.columns[:4], None]
    for cells, expected in zip(frame.to_numpy()[:, :4], table.X, strict=True):
        texts = (ctypes.c_char_p * 4)(*(cell.encode() if isinstance(cell, str) else None for cell in cells))
        compiled("encode", np.array([0 if isinstance(cell, str) else cell for cell in cells]), texts, x)
        np.testing.assert_array_equal(x, expected)
    needed = subprocess.check_output(["nm", "-Du", compiled.path], text=True)
    assert {name for name in re.findall(r" U (\w+)", needed) if name[0] != "_"} <= LIBM


def test_labels_that_a_double_cannot_hold_are_text(tmp_path):
    compiled = Compiled(to_c(SVC().fit([[0], [1]], [2**60, 2**60 + 1])), tmp_path)
    assert compiled("predict", np.ones(1)) == str(2**60 + 1)


def test_the_command_and_two_models_in_one_program(run):
    fastsvm.save(SVC().fit([[0], [1]], ["no", "yes"]), "a.fsvm")
    fastsvm.save(SVR(kernel="linear", C=100, epsilon=0).fit([[0], [1]], [1, 3]), "b.fsvm")
    run("export a.fsvm a.h")
    run("export --to c --name line b.fsvm b.inc")
    program = 'int main(void) { double x = 2; return printf("%s %g", model_predict(&x), line_predict(&x)) < 0; }\n'
    Path("main.c").write_text(f'#include <stdio.h>\n#include "a.h"\n#include "b.inc"\n{program}')
    subprocess.run(["cc", "-std=c99", *STRICT[:-2], "main.c", "-o", "main", "-lm"], check=True)
    assert subprocess.check_output("./main") == b"yes 5"
    assert "--name goes only with --to c" in run("export --name line b.fsvm b.onnx", fails=True).err


def test_refusals(tmp_path, monkeypatch):
    X, y = blobs(30)
    for name in ("", "2x", "a-b", "a\n", "é", "x */", None):
        with pytest.raises(ValueError, match="name must"):
            to_c(SVC().fit(X, y), tmp_path / "model.h", name=name)
    with pytest.raises(ValueError, match="kernel function"):
        to_c(SVC(kernel=np.inner).fit(X, y))
    with pytest.raises(ValueError, match="zero byte"):
        to_c(SVC().fit(X, np.array(["a\0b", "a\0c"])[y]))
    monkeypatch.setattr(c, "MOST_NUMBERS", 50)
    with pytest.raises(ValueError, match="can have 50"):
        to_c(SVC().fit(X, y))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("kernel", "density", "kind"), in_turn(product(ALL_KERNELS, [0.2, 1]), [SVC, SVDD]))
def test_every_kernel(kernel, density, kind, reproduce):
    X, y = counts(60, density=density)
    reproduce(kind(**ALL_KERNELS[kernel]).fit(X, y), counts(30, seed=1)[0][kind is SVDD :])


@pytest.mark.parametrize("model", [SVR(), QuantileSVR(quantile=[0.3]), SVC(probability=True), LinearSVC()], ids=str)
def test_several_outputs(model, tmp_path):
    X, Y = several(type(model), 60, 4, 2)
    compiled = Compiled(to_c(model.fit(X, Y[:, 0] if isinstance(model, QuantileSVR) else Y)), tmp_path)
    wanted = model.predict(X)
    found = np.zeros(wanted.shape, np.intc if hasattr(model, "classes_") else float)
    for row, into in zip(X, found, strict=True):
        compiled("predict", row, into)
    np.testing.assert_allclose(found, wanted, atol=1e-9)
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(compiled.filled("probabilities", "SCORES", X), model.predict_proba(X), atol=1e-9)


def test_models_that_only_the_command_makes(run, reproduce):
    X, y = blobs(60)
    fastsvm.io.dump_svmlight_file(X, 0 * y, "data", zero_based=False)
    for flags in ("-s 0", "--solver linear", "-s 2 -b 1"):
        run(f"train {flags} data m.fsvm")
        compiled = reproduce(model := fastsvm.load("m.fsvm"), X + 0.1)
    wanted = Predictor(model._model_value()).predict_proba(X + 0.1)
    np.testing.assert_allclose(compiled.filled("probabilities", "CLASSES", X + 0.1), wanted)


@pytest.mark.parametrize("kernel", ["chi2", "minmax"])
def test_a_row_outside_the_kernels_domain_gets_no_answer(kernel, reproduce):
    X, y = counts(60)
    compiled = reproduce(SVC(kernel=kernel).fit(X, y), X[1:])
    X[1, 3] = -1e-3
    assert compiled("class", X[1]) == -1
    assert np.isnan(compiled.filled("scores", "SCORES", X[1:2])).all()


def test_quantiles_are_sorted(tmp_path):
    model, rows = crossing_quantiles()
    found = Compiled(to_c(model), tmp_path).filled("predict", "PROBLEMS", rows)
    np.testing.assert_allclose(found, model.predict(rows), atol=1e-9)
