"""The fastsvm command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastsvm
from fastsvm.io import dump_svmlight_file, read_table
from tests.problems import blobs

X, y = blobs(60, 3, 3, spread=0.15)
NAMES = np.array(["red fox", "=1+1", "007"])


@pytest.fixture(autouse=True)
def files(run):
    dump_svmlight_file(X.round(3), y, "data", zero_based=False)
    rows = [f"{1e4 * a:.1f},{b:.3f},{c:.3f},{'uv'[k % 2]},{NAMES[y[k]]}\n" for k, (a, b, c) in enumerate(X)]
    Path("data.csv").write_text("$a,b,c,side,animal\n" + "".join(rows))


def test_a_table_from_training_to_onnx(run):
    assert "The target is 'animal'" in run("train --scale -c 100 -b 1 data.csv").out
    assert "Accuracy = 100% (60/60) (classification)" in run("predict data.csv data.csv.fsvm out").out
    assert Path("out").read_text().splitlines() == NAMES[y].tolist()
    run("predict -b 1 data.csv data.csv.fsvm out")
    assert sorted(Path("out").read_text().splitlines()[0]) == sorted('labels "red fox" =1+1 007')
    assert json.loads(run("info --json data.csv.fsvm").out)["columns"] == ["$a", "b", "c", "side"]
    run("export data.csv.fsvm m.onnx")
    rows = read_table("data.csv", like=(model := fastsvm.load("data.csv.fsvm"))).X
    onnxruntime = pytest.importorskip("onnxruntime")
    labels = onnxruntime.InferenceSession("m.onnx").run(["label"], {"X": rows.astype(np.float32)})[0]
    assert labels.tolist() == model.predict(rows).tolist() == NAMES[y].tolist()
    for arguments in ("data.csv.fsvm data.csv", "data.csv.fsvm", ""):
        run(f"plot {arguments} -o picture.png")
        assert Path("picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("--solver linear -b 1", "LinearSVC"),
        ("--solver linear --type epsilon-svr -p 0.01", "LinearSVR"),
        ("--solver sgd -b 1", "SGDClassifier"),
        ("--solver sgd -s 3", "SGDRegressor"),
        ("--solver sgd -t 2", "KernelSGDClassifier"),
        ("--solver nystroem --components 20 -b 1", "NystroemSVC"),
        ("--solver nystroem -s 3", "NystroemSVR"),
    ],
)
def test_other_solvers(run, flags, estimator):
    assert json.loads(run(f"train {flags} --json data").out)["estimator"] == estimator
    figures = json.loads(run("predict --json data data.fsvm out").out)
    assert figures.get("accuracy", 0) > 0.9 or figures["squared_correlation"] > 0.5
    assert run(f"train {flags} -q -v 3 data").out.startswith("Cross Validation")


@pytest.mark.parametrize("zero_based", [False, True])
def test_test_columns_line_up_with_training(run, zero_based):
    dump_svmlight_file(X, y, "data", zero_based=zero_based)
    run("train -s 3 -q data m.fsvm")
    for mask, extra in (([0, 1, 1], 0), ([1, 1, 0], 0), ([1, 1, 1], 5)):
        dump_svmlight_file(np.c_[X * mask, np.full(60, extra)], y, "test", zero_based=zero_based)
        flags = ""
        if mask == [1, 1, 0] and not zero_based:  # it could as well be a file from 0 that lacks its first feature
            assert "Add --index-base" in run("predict test m.fsvm out", fails=True).err
            flags = "--index-base 1"
        assert ("left out" in run(f"predict {flags} test m.fsvm out").err) == bool(extra)
        np.testing.assert_allclose(np.loadtxt("out"), fastsvm.load("m.fsvm").predict(X * mask))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nothing", "nothing: No such file"),
        ("train data data", "would be overwritten"),
        ("train data no/such/folder", "cannot be written"),
        ("train -c -1 data", "-c: .*above 0"),
        ("train -t 10 data", "'10' is not one of"),
        ("train -v 1 data", "at least 2"),
        ("train --scale data m.model", "cannot hold stored scaling.*.fsvm"),
        ("train --solver linear data m.libsvm", "cannot hold a LinearSVC.*.fsvm"),
        ("train --solver nystroem data m", "cannot hold a NystroemSVC.*.fsvm"),
        ("train --solver linear -b 1 data m", "LIBLINEAR.* cannot hold probabilities"),
        ("train --solver linear --index-base 0 data m", "LIBLINEAR.* cannot hold a feature with index 0"),
        ("train --solver sgd --scale data m", "LIBLINEAR.* cannot hold stored scaling"),
        ("train data new/", "cannot be written"),
        ("train data.csv m.model", "cannot hold labels.*.fsvm"),
        ("train --solver linear -t 2 data", "linear kernel"),
        ("train --target 1 data", "is for tables"),
        ("train --target b data.csv", "not a whole number.*-s 3"),
        ("train --target d data.csv", "no column 'd'"),
        ("train -s 3 data.csv", "Regression needs numbers"),
        ("train data m.onnx", "follow it with export"),
        ("train -s 3 --target b --drop side --drop animal data.csv m.model", "cannot hold the layout"),
        ("train -t 4 data", "line 1: .*0:serial_number"),
        ("predict data data out", "not a LIBSVM model"),
        ("scale -l 2 data", "lower limit"),
        ("scale -r data data", "not a range file"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(run, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search(f"error: .*{message}", run(command, fails=True).err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_content_beats_the_name_and_a_lone_column_follows_the_model(run):
    Path("named.csv").write_bytes(Path("data").read_bytes())
    assert json.loads(run("train --json named.csv").out)["model"] == "named.csv.model"
    Path("small.csv").write_text("a,y\n-1,0\n1,1\n")
    Path("lone").write_text("-2\n3\n")
    run("train small.csv")
    assert run("predict lone small.csv.fsvm -").out == "0\n1\n"


def test_models_read_their_own_training_tables(run):
    Path("zeros.csv").write_text("-1,0,0\n1,0,1\n")
    for flags, data, model in (("", "zeros.csv", "m.model"), ("-s 2 --target animal", "data.csv", "m.fsvm")):
        run(f"train {flags} {data} {model}")
        assert json.loads(run(f"predict --json {data} {model} out").out).get("accuracy", 1) == 1


@pytest.mark.parametrize("last", [2, 5000])
@pytest.mark.parametrize("flags", ["", "-t 1 -r 1", "--solver sgd --stream", "--solver nystroem"])
def test_a_feature_that_was_constant_has_no_effect(run, flags, last):
    Path("data").write_text(f"1 1:1 {last}:5\n3 1:-1 {last}:5\n2 1:0.5 {last}:5\n")
    Path("moved").write_text(f"1 1:1 {last}:400\n3 1:-1\n2 1:0.5 " + "7:9 " * (last > 7) + f"{last}:-3\n")
    run(f"train -s 3 -g 1 --scale {flags} data")
    expected = run("predict data data.fsvm -").out
    assert (run("predict moved data.fsvm -").out, len(set(expected.split()))) == (expected, 3)
    run("export data.fsvm m.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession("m.onnx")
    (values,) = session.run(None, {"X": fastsvm.io.load_svmlight_file("moved", dtype=np.float32)[0].toarray()})
    np.testing.assert_allclose(values, np.array(expected.split(), float), atol=1e-12)


def test_a_constant_text_column_has_no_effect_and_can_be_drawn(run):
    Path("t.csv").write_text("a,b,site,y\n1,5,u,p\n-1,5,u,q\n")
    Path("new.csv").write_text("a,b,site,y\n1,400,v,p\n-1,-400,v,q\n")
    run("train --scale t.csv")
    assert "100%" in run("predict new.csv t.csv.fsvm out").out
    assert not run("plot t.csv.fsvm t.csv -o picture.png").err


@pytest.mark.parametrize(
    ("trained", "tested", "warning"),
    [
        ("x,y\n1,yes\n-1,no\n", "x,y\n1,yes.\n-1,no.\n", None),
        ("x,y\n1,yes\n-1,no\n", "x,y\n1,yes\n-1,zero\n", "{'zero', 'yes'}, but the model has {'no', 'yes'}"),
        ("x,y\n1,yes\n-1,no\n", "1 1:1\n0 1:-1\n", "{0, 1}, but the model has {'no', 'yes'}"),
        ("1 1:1\n-1 1:-1\n", "1 1:1\n0 1:-1\n", "{0, 1}, but the model has {-1, 1}"),
        ("1 1:1\n-1 1:-1\n", "".join(f"{k}.5 1:1\n" for k in range(12)), "9.5, ...}, but the model has {-1, 1}"),
        ("1 1:1\n-1 1:-1\n", "+1.0 1:1\n", None),
    ],
)
@pytest.mark.quick_one_in(5)
def test_labels_that_the_model_lacks(run, trained, tested, warning):
    Path("data").write_text(trained)
    Path("test").write_text(tested)
    run("train data m.fsvm")
    for command in ("predict test m.fsvm out", "plot m.fsvm test -o picture.svg"):
        assert warning in run(command).err if warning else not run(command).err


@pytest.mark.parametrize(
    "flags", ["-s 1 --scale", "--solver linear", "--solver sgd --stream", "--solver sgd -t 2", "--solver nystroem"]
)
def test_a_single_class_is_always_predicted(run, flags):
    Path("t.csv").write_text("a,b,c,y\n1,2,0,cat\n-1,5,1,cat\n")
    assert "only one class" in run(f"train -b 1 {flags} t.csv m.fsvm").err
    assert run("predict -b 1 t.csv m.fsvm -").out == "labels cat\ncat 1\ncat 1\n"
    assert "classes: ['cat']" in run("info m.fsvm").out
    run("plot m.fsvm t.csv -o picture.svg")
    run("export m.fsvm m.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession("m.onnx")
    assert session.run(["label"], {"X": np.float32(X)})[0].tolist() == ["cat"] * 60


def test_a_failed_prediction_keeps_the_old_output(run):
    run("train -q data")
    Path("out").write_text("old")
    Path("test").write_text("1 1:1\n1 1:nan\n")
    assert "line 2" in run("predict test data.model out", fails=True).err
    assert "-b 1" in run("predict -b 1 data data.model out", fails=True).err
    assert Path("out").read_text() == "old"


def test_one_huge_index_is_cheap_or_refused(run):
    Path("wide").write_text("1 1:1\n2 90000000:1\n")
    run("train wide")
    assert "100%" in run("predict wide wide.model out").out
    assert run("scale -l 0 wide").out == "1 1:1 \n2 90000000:1 \n"
    assert "largest index" in run("train --solver linear wide", fails=True).err
    Path("wide").write_text("1 1:1\n2 4294967296:1\n")
    assert "line 2" in run("train wide", fails=True).err


def test_as_a_module_on_standard_input_and_quiet_off_a_terminal():
    environment = os.environ | {"PYTHONPATH": str(Path(fastsvm.__file__).parents[1])}
    command = [sys.executable, "-m", "fastsvm", "train", "-h", "0", "-r", "-1e-3", "-", "m"]
    done = subprocess.run(command, input=Path("data").read_bytes(), capture_output=True, env=environment)
    assert (done.returncode, done.stderr, b"Total nSV" in done.stdout) == (0, b"", True)


def mutate(content, rng):
    at, size = rng.integers(len(content)), rng.integers(1, 12)
    pieces = [b"", rng.bytes(size), content[at : at + 60], *b'\n , : - " 1e999 nan 0 99999999999 1e300 ;'.split(b" ")]
    return content[:at] + pieces[rng.integers(len(pieces))] + content[at + rng.choice([0, 1, size, 10**6]) :]


@pytest.mark.parametrize(
    ("source", "command"),
    [
        ("data", "train --max-iter 300 mutant m"),
        ("data", "predict mutant data.model out"),
        ("data", "scale mutant"),
        ("data.csv", "train --scale --max-iter 300 mutant m"),
        ("data.csv", "predict mutant data.csv.fsvm out"),
        ("data.model", "predict -b 1 data mutant out"),
        ("linear.model", "predict -b 1 data mutant out"),
        ("data.csv.fsvm", "predict data.csv mutant out"),
        ("ranges", "scale -r mutant data"),
    ],
)
@pytest.mark.parametrize(
    "mutants", [25, pytest.param(int(os.environ.get("FASTSVM_MUTANTS", 150)), marks=pytest.mark.long)]
)
@pytest.mark.quick_one_in(3)
def test_no_mutation_gives_anything_but_a_result_or_a_clear_error(run, source, command, mutants):
    for setup in ("train -b 1 -t 1 data", "train --scale data.csv", "scale -s ranges data"):
        run(setup)
    run("train --solver sgd -b 1 data linear.model")
    rng, content, statuses = np.random.default_rng(0), Path(source).read_bytes(), set()
    for _ in range(mutants):
        Path("mutant").write_bytes(mutate(content[: rng.choice([300, 10**6, 10**6])], rng))
        ran = run(command, fails=None)
        assert ran.status == 0 or (ran.status, ran.err.splitlines()[-1][:15]) == (1, "fastsvm: error:")
        statuses.add(ran.status)
    assert 1 in statuses
