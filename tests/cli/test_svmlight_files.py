"""The command reads svmlight files as they were meant, or refuses them."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets

import fastsvm
from fastsvm.io import _streams
from tests.problems import blobs

X, y = blobs(80, 4, 2, spread=0.5)
X = X.round(3)
DENSE, FIRST_EMPTY = X, X * [0, 1, 1, 1]
needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="it needs LIBSVM's tools")


def dump(name, rows, base):
    """scikit-learn's writer leaves no sign of the base."""
    datasets.dump_svmlight_file(rows, np.resize(y, len(rows)), name, zero_based=base == 0)


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("flags", ["", "--scale", "--solver linear", "--solver nystroem"])
@pytest.mark.parametrize(("rows", "trained", "tested"), [(DENSE, 1, 0), (DENSE, 0, 1), (FIRST_EMPTY, 1, 0)])
def test_a_file_with_the_other_base_is_refused(run, flags, rows, trained, tested):
    dump("data", rows, trained)
    dump("test", rows, tested)
    run(f"train {flags} data m.fsvm")
    for command in ("predict test m.fsvm -", "evaluate test m.fsvm", "plot m.fsvm test -o p.png"):
        ran = run(command, fails=True)
        assert (f"seem to start at {tested}" in ran.err, ran.out) == (True, "")
    assert run(f"predict --index-base {tested} test m.fsvm -").out == run("predict data m.fsvm -").out


def test_a_training_file_that_did_not_show_its_base(run):
    dump("data", FIRST_EMPTY, 0)
    dump("test", FIRST_EMPTY, 1)
    run("train data m.fsvm")
    assert "train again with --index-base 0" in run("predict test m.fsvm -", fails=True).err
    run("train --index-base 0 data m.fsvm")
    assert run("predict --index-base 1 test m.fsvm -").out == run("predict data m.fsvm -").out


def test_one_row_with_the_other_base_is_refused(run):
    for trained in (0, 1):
        dump("data", X, trained)
        dump("test", X[:1], 1 - trained)
        run("train data m.fsvm")
        assert "--index-base" in run("predict test m.fsvm out", fails=True).err


@pytest.mark.parametrize("base", [0, 1])
def test_sparse_rows_with_unseen_features_are_not_refused(run, base):
    rng = np.random.default_rng(0)
    rows = 1.0 * (rng.random((300, 200)) < 1 / (1 + rng.permutation(200)))
    rows[0, [0, -1]] = 1
    dump("data", rows[:80], base)
    run("train data m.fsvm")
    for part in (rows[80:], *np.split(rows[80:100], 20)):
        dump("test", part, base)
        run("predict test m.fsvm out")
        np.testing.assert_array_equal(np.loadtxt("out"), fastsvm.load("m.fsvm").predict(part))


@pytest.mark.parametrize(("constant", "rare"), [(0, -1), (-1, 0)])
def test_a_constant_that_scaling_ignores_is_no_sign_of_another_base(run, constant, rare):
    rows = X.copy()
    rows[:, constant] = 1
    rows[5:, rare] = 0
    dump("data", rows, 1)
    run("train --scale data m.fsvm")
    run("predict data m.fsvm out")
    np.testing.assert_array_equal(np.loadtxt("out"), fastsvm.load("m.fsvm").predict(rows))


def test_new_features_at_the_end_are_no_sign_of_another_base(run):
    dump("data", X, 0)
    dump("test", np.c_[FIRST_EMPTY, np.eye(80, 3)], 0)
    run("train data m.fsvm")
    assert "They are left out" in run("predict test m.fsvm out").err
    np.testing.assert_array_equal(np.loadtxt("out"), fastsvm.load("m.fsvm").predict(FIRST_EMPTY))


def test_a_late_index_0_is_refused(run, monkeypatch):
    rows = np.tile(X * [0, 1, 1, 1], (10, 1))
    rows[-1, 0] = 1
    dump("data", X, 1)
    dump("test", rows, 0)
    run("train --solver linear data m.fsvm")
    fastsvm.save(fastsvm.SVC().fit(X, y), "python.fsvm")
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 256)
    assert "line 800 has an index 0" in run("predict test m.fsvm out", fails=True).err
    assert "Neither the model nor test" in run("predict test python.fsvm out", fails=True).err
    assert not Path("out").exists()


@pytest.mark.parametrize("base", [0, 1])
@pytest.mark.parametrize("rows", [DENSE, FIRST_EMPTY])
def test_a_model_from_python_takes_the_base_that_the_file_shows(run, rows, base):
    model = fastsvm.SVC().fit(rows, y)
    fastsvm.save(model, "m.fsvm")
    dump("test", rows, base)
    assert not run("predict test m.fsvm out").err
    np.testing.assert_array_equal(np.loadtxt("out"), model.predict(rows))


@pytest.mark.parametrize("flags", ["", "--solver sgd --stream"])
def test_a_given_base_is_not_overruled(run, flags):
    dump("data", X, 0)
    assert "line 1: an index is 0" in run(f"train --index-base 1 {flags} data", fails=True).err


@needs_libsvm
def test_a_libsvm_model_takes_indices_as_they_stand(run):
    dump("data", X, 1)
    dump("test", X, 0)
    run("train data")
    assert "--index-base 0" in run("predict test data.model ours").err
    subprocess.run(["svm-predict", "-q", "test", "data.model", "theirs"], check=True)
    assert Path("ours").read_text() == Path("theirs").read_text()


@pytest.mark.parametrize("features", [1, 4])
def test_a_space_after_the_colon(run, features):
    dump("plain", X[:, :features], 1)
    Path("spaced").write_text(Path("plain").read_text().replace(":", ": "))
    run("train plain m.fsvm")
    for command in ("train {} m", "train --solver sgd --stream {} m", "scale {}", "predict {} m.fsvm -"):
        assert run(command.format("spaced")) == run(command.format("plain"))


SETS = np.c_[X[:, :2] > 0.3, X[:, 2] > 0]
AT_MOST_ONE = SETS & (SETS.cumsum(axis=1) == 1)
ONE = np.eye(3, dtype=bool)[X[:, :3].argmax(axis=1)]


@pytest.mark.parametrize("features", [1, 4])
@pytest.mark.parametrize(
    ("sets", "change"),
    [
        (SETS, lambda text: "80 4 3\n" + text),
        (SETS, lambda text: text.replace(",", ", ")),
        (AT_MOST_ONE, lambda text: text),
        (AT_MOST_ONE, lambda text: text.replace("\n ", "\n")),
        (ONE & (np.arange(80) != 5)[:, None], lambda text: text),
        (ONE, lambda text: "# made up\n80 4 3\n" + text),
    ],
)
def test_forms_of_a_multi_label_file(run, sets, change, features):
    datasets.dump_svmlight_file(X[:, :features], sets, "data", multilabel=True, zero_based=False)
    Path("data").write_text(change(Path("data").read_text()))
    run("train data m.fsvm")
    expected = fastsvm.SVC(gamma=1 / features).fit(X[:, :features], sets).predict(X[:, :features])
    np.testing.assert_array_equal(fastsvm.load("m.fsvm").predict(X[:, :features]), expected)
    accuracy = json.loads(run("evaluate --json data m.fsvm").out)["accuracy"]
    assert accuracy == pytest.approx((expected == sets).all(axis=1).mean())


def test_labels_missing_among_plus_and_minus_one_are_mistakes(run):
    Path("data").write_text("1 1:1 2:1\n 1:2 2:3\n-1 1:3 2:1\n 1:2 2:3\n")
    assert "line 2: the row has no label" in run("train data", fails=True).err


def digits_and_ten_more():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:610], y[:610], 600


def evenly_sparse():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 60)) * (rng.random((900, 60)) < 0.15)
    X[600:, 0] = 0
    return X, X.sum(axis=1) > 0, 600


@pytest.mark.parametrize("flags", ["", "--scale"])
@pytest.mark.parametrize("make", [digits_and_ten_more, evenly_sparse])
def test_a_file_from_0_shows_in_how_often_its_features_have_values(run, make, flags):
    X, y, rows = make()
    datasets.dump_svmlight_file(X[:rows], y[:rows], "train", zero_based=False)
    run(f"train -g scale {flags} train m.fsvm")
    datasets.dump_svmlight_file(X[rows:], y[rows:], "one", zero_based=False)
    datasets.dump_svmlight_file(X[rows:], y[rows:], "zero", zero_based=True)
    assert "seem to start at 0" in run("predict zero m.fsvm -", fails=True).err
    assert run("predict --index-base 0 zero m.fsvm -").out == run("predict one m.fsvm -").out
