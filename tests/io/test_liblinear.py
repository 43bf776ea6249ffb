"""LIBLINEAR's model files, against its own tools."""

import io
import json
import pickle
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from liblinear import liblinearutil
from scipy import sparse

import fastsvm
from fastsvm import SVC, LinearSVC, LinearSVR, SGDClassifier, SGDRegressor
from fastsvm.io import (
    dump_svmlight_file,
    load_svmlight_file,
    read_liblinear_model,
    read_libsvm_model,
    write_liblinear_model,
)
from tests.io.test_libsvm import assert_same_words, real, write_data
from tests.io.test_onnx import assert_reproduced
from tests.problems import blobs, outputs
from tests.sweeps import in_turn

needs_tools = pytest.mark.skipif(not shutil.which("liblinear-train"), reason="Debian's liblinear-tools is missing")
# LIBLINEAR's solvers by number, each with the labels to train on.
CLASSIFICATIONS = list(product(range(8), [[7, -2, 30, 4], [-1, 1], [2, 5], [3]]))
REGRESSIONS = [(solver, [3, 1, 2]) for solver in (11, 12, 13)]
SMALL = "solver_type L2R_LR\nnr_class 2\nlabel 1 2\nnr_feature 2\nbias 1\nw\n1 \n2 \n3 \n"


def assert_both_predict_alike(run, model, flags=""):
    ours = run(f"predict {flags} test {model} ours").out.replace(" (classification)", "")
    assert real(f"liblinear-predict {flags} test {model} theirs") in ours
    assert_same_words(Path("ours").read_text(), Path("theirs").read_text())


@needs_tools
@pytest.mark.parametrize(("solver", "labels", "bias"), in_turn([*CLASSIFICATIONS, *REGRESSIONS], [-1, 0, 2.5]))
@pytest.mark.quick_one_in(3)
def test_each_solver_both_ways(run, solver, labels, bias):
    """Rows with no features have values of exactly 0, unless there is a bias."""
    write_data(labels)
    Path("test").write_text(Path("test").read_text() + f"{labels[0]}\n{labels[0]} 7:3 90:1\n")
    real(f"liblinear-train -s {solver} -B {bias} train theirs.model")
    run("export theirs.model kept.fsvm")
    run("export kept.fsvm again.model")
    for flags in ["", "-b 1"][: 1 + (solver in (0, 6, 7))]:
        assert_both_predict_alike(run, "theirs.model", flags)
        real(f"liblinear-predict {flags} test again.model again")
        assert_same_words(Path("again").read_text(), Path("theirs").read_text())
    theirs, again = (Path(f"{name}.model").read_text() for name in ("theirs", "again"))
    assert theirs.split("bias")[0] == again.split("bias")[0]
    assert json.loads(run("info --json kept.fsvm").out)["solver_type"] == theirs.split()[1]
    if bias < 0:
        assert_same_words(again, theirs, 1e-12, 1e-12)


@pytest.mark.parametrize(
    ("head", "weights", "expected"),
    [
        ("L2R_LR\nnr_class 3\nlabel 9 1 5", "1 1 1\n0 1 1\n", [9, 1, 9, 9]),
        ("L2R_L2LOSS_SVC\nnr_class 2\nlabel 1 9", "1\n-1\n", [1, 9, 9, 9]),
        ("L2R_L2LOSS_SVC\nnr_class 2\nlabel 9 1", "1\n-1\n", [9, 1, 1, 1]),
        ("MCSVM_CS\nnr_class 2\nlabel 1 9", "1 5\n-1 -5\n", [1, 9, 9, 9]),
        ("ONECLASS_SVM\nnr_class 2\nrho 1", "2\n1\n", [1, -1, -1, -1]),
        ("L2R_LR\nnr_class 1\nlabel 4", "1\n-1\n", [4, 4, 4, 4]),
    ],
)
def test_ties_and_any_width_in_python(head, weights, expected, tmp_path):
    (path := tmp_path / "m").write_text(f"solver_type {head}\nnr_feature 2\nbias -1\nw\n{weights}")
    rows, model = np.array([[1.0, 0], [0, 1], [0, 0], [-1, -1]]), read_liblinear_model(path)
    write_liblinear_model(model, tmp_path / "again")
    for name in ("m", "again"):
        assert (
            liblinearutil.predict([], rows.tolist(), liblinearutil.load_model(str(tmp_path / name)), "-q")[0]
            == expected
        )
    fastsvm.save(model, tmp_path / "m.fsvm")
    for copy in (model, fastsvm.load(tmp_path / "m.fsvm"), pickle.loads(pickle.dumps(model))):
        for X in (rows, np.c_[rows, [9] * 4], sparse.csr_array(np.c_[rows, [9] * 4])):
            assert copy.predict(X).tolist() == expected
        np.testing.assert_array_equal(outputs(copy, rows[:, :1]), outputs(model, rows * [1, 0]))
    assert_reproduced(model, rows)


@needs_tools
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(intercept_scaling=3),
        LinearSVC(penalty="l1", fit_intercept=False),
        LinearSVC(multi_class="crammer_singer"),
        LinearSVC(loss="hinge", penalize_intercept=False),
        LinearSVR(),
        SGDClassifier("log_loss", random_state=0),
        SGDClassifier("perceptron", random_state=0),
        SGDRegressor("huber", random_state=0),
    ],
    ids=str,
)
def test_liblinear_predicts_as_our_models_do(run, model, classes):
    X, y = blobs(80, 4, classes)
    write_liblinear_model(model.fit(X, 3 * y - 4).sparsify(), "m")
    dump_svmlight_file(rows := np.r_[X, 0 * X[:1]], np.ones(81), "test", zero_based=False)
    real("liblinear-predict test m out")
    np.testing.assert_allclose(np.loadtxt("out"), model.predict(rows), atol=1e-12)
    np.testing.assert_allclose(outputs(read_liblinear_model("m"), rows), outputs(model, rows), atol=1e-12)
    if hasattr(model, "predict_proba"):
        real("liblinear-predict -b 1 test m out")
        by_label = np.argsort(np.loadtxt("out", str, max_rows=1)[1:].astype(int))
        np.testing.assert_allclose(
            np.loadtxt("out", skiprows=1)[:, 1:][:, by_label], model.predict_proba(rows), atol=1e-6
        )


@needs_tools
@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("--solver linear -s 3", [5, 9, 1]),
        *product(["--solver linear", "--solver sgd -b 1 --stream"], [[5, 9, 1], [3]]),
    ],
)
def test_the_command_trains_for_liblinear(run, flags, labels):
    write_data(labels)
    run(f"train {flags} train m")
    assert_both_predict_alike(run, "m", "-b 1" * ("-b" in flags))
    run("plot m test -o picture.svg")
    assert "no record of its training" in run("plot m -o picture.svg", fails=True).err


def test_one_class_both_ways(run):
    write_data([1, 2])
    theirs = liblinearutil.train(*liblinearutil.svm_read_problem("train"), "-q -s 21 -n 0.3")
    liblinearutil.save_model("theirs.model", theirs)
    run("train --solver sgd -s 2 -n 0.3 train ours.model")
    for name in ("theirs.model", "ours.model"):
        labels, _, values = liblinearutil.predict(
            *liblinearutil.svm_read_problem("test"), liblinearutil.load_model(name), "-q"
        )
        run(f"predict test {name} out")
        assert (np.loadtxt("out").tolist(), set(labels)) == (labels, {-1, 1})
        found = read_liblinear_model(name).decision_function(load_svmlight_file("test", zero_based=False)[0])
        np.testing.assert_allclose(found, np.ravel(values), atol=1e-12)
        run(f"plot {name} test -o picture.svg")


@pytest.mark.parametrize(
    "content", [SMALL[:-1].encode(), SMALL.replace(" \n", "\r\n").encode("utf-8-sig"), SMALL.encode("utf-16")]
)
def test_forms_of_one_file(run, content):
    Path("m").write_bytes(content)
    run("export m again")
    assert Path("again").read_text() == SMALL


def test_what_the_format_cannot_hold(tmp_path):
    X, y = blobs(40, 2)
    for model, lost in ((SVC(kernel="linear").fit(X, y), "a SVC"), (LinearSVC().fit(X, y.astype(str)), "labels")):
        with pytest.raises(ValueError, match=f"cannot hold {lost}"):
            write_liblinear_model(model, tmp_path / "m")
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match="probabilities only for logistic"):
        write_liblinear_model(LinearSVC(probability=True).fit(X, y), tmp_path / "m")
    with pytest.raises(ValueError, match="Use read_liblinear_model"):
        read_libsvm_model(tmp_path / "m")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L2R_LR", "L3R", "solver_type 'L3R'"),
        ("label 1 2", "label 1 1", "repeats a label"),
        ("nr_class 2", "nr_class 2000000000", "after label"),
        ("nr_feature 2", "nr_feature 2000000000", "needs 2000000001 line"),
        ("bias 1\n", "", "after bias"),
        ("bias 1", "bias 1e308", "not finite"),
        ("\n2 \n", "\nnan \n", "line 8"),
        ("\n2 \n", "\n2 2 \n", "line 8"),
        ("\n2 \n", "\n2 1:2 \n", "1 weight"),
        ("3 \n", "3", "cut short"),
    ],
)
def test_a_damaged_file(old, new, message):
    with pytest.raises(ValueError, match=message):
        read_liblinear_model(io.BytesIO(SMALL.replace(old, new).encode()))
