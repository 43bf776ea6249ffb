"""The command against LIBSVM's own tools."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil

from fastsvm import SVC, NuSVR
from fastsvm._solve.calibration import density_marks
from fastsvm.io import dump_svmlight_file, load_svmlight_file, read_libsvm_model, write_libsvm_model
from tests.problems import blobs, noise, outputs
from tests.sweeps import in_turn

needs_tools = pytest.mark.skipif(not shutil.which("svm-train"), reason="Debian's libsvm-tools is not installed")
# LIBSVM's types of model by number, each with the labels to train on.
TYPES = [(0, [7, -2, 30, 4]), (0, [-1, 1]), (0, [2, 5]), *((kind, [3, 1, 2]) for kind in range(1, 5))]


def real(command):
    return subprocess.run(command.split(), capture_output=True, text=True, check=True).stdout


def write_data(labels, is_precomputed=False, make=blobs):
    """The labels first appear in the order given. The test file lacks one feature, and has an extra one."""
    X, y = make(400, 6, len(labels))
    X, y = X.round(3), np.array(labels)[np.argsort(np.argsort(np.unique(y, return_index=True)[1]))[y]]
    train, test = X[:120], np.c_[0 * X[120:, :1], X[120:, 1:], np.full(280, 0.2)]
    if is_precomputed:
        order = np.random.default_rng(0).permutation(120)
        K = np.exp(X @ train[np.argsort(order)].T / 9)
        train, test = np.c_[order + 1, K[:120]], np.c_[np.ones(280), K[120:]]
    dump_svmlight_file(train, y[:120], "train", zero_based=is_precomputed)
    dump_svmlight_file(test, y[120:], "test", zero_based=is_precomputed)


def assert_same_words(ours, theirs, rtol=2e-5, atol=1e-9):
    ours, theirs = (re.split(r"(-?\d[\d.]*(?:e[-+]?\d+)?)", text) for text in (ours, theirs))
    assert ours[::2] == theirs[::2]
    np.testing.assert_allclose(np.array(ours[1::2], float), np.array(theirs[1::2], float), rtol, atol)


def assert_both_predict_alike(run, model, flags=""):
    assert_same_words(run(f"predict {flags} test {model} ours").out, real(f"svm-predict {flags} test {model} theirs"))
    assert_same_words(Path("ours").read_text(), Path("theirs").read_text())


@needs_tools
@pytest.mark.parametrize(("kind", "labels", "kernel"), in_turn(TYPES, range(5)))
def test_each_type_and_kernel_both_ways(run, kind, labels, kernel):
    write_data(labels, kernel == 4)
    flags = f"-s {kind} -t {kernel} -d 2 -r {-0.3 if kernel == 3 else 1} -n 0.75 -c 2 -e 1e-7 -b {int(kind != 2)}"
    flags += " -g 0.02" * (kernel == 3) + f" -w{labels[0]} 1.5" * (kind == 0)
    run(f"train {flags} train")
    real(f"svm-train {flags} train theirs.model")
    run("export theirs.model kept.fsvm")
    run("export kept.fsvm again.model")
    for model in ("train.model", "theirs.model", "again.model"):
        for predict_flags in ["", "-b 1"][: 1 + (kind != 2)]:
            assert_both_predict_alike(run, model, predict_flags)
    ours, theirs, again = (Path(f"{name}.model").read_text().split("SV\n")[0] for name in ("train", "theirs", "again"))
    assert_same_words(again, theirs)
    if kind != 2 and kernel != 3:  # where the optimum is unique
        assert_same_words(*(re.sub(r"(prob|total_sv|nr_sv).*\n", "", text) for text in (ours, theirs)), 1e-3, 2e-3)


@needs_tools
def test_ties_go_to_the_class_that_was_met_first(run):
    write_data([5, 9, 1, 7, 3], make=noise)
    run("train train")
    assert_both_predict_alike(run, "train.model")
    model, X = read_libsvm_model("train.model"), load_svmlight_file("test", zero_based=False)[0]
    assert model.classes_.tolist() == [1, 3, 5, 7, 9]
    assert (model.predict(X) != model.classes_[model.decision_function(X).round().argmax(axis=1)]).any()


@needs_tools
@pytest.mark.parametrize("labels", [[2, 1, 3], [-1, 1]])
@pytest.mark.parametrize(
    "flags",
    [*(f"-s {kind}" for kind in range(5)), "-w1 3", "-s 1 -n 0.05 -g 2", "-s 1 -n 0.7 -t 3 -g 0.02", "-s 4 -c 9"],
)
def test_result_lines(run, flags, labels):
    write_data(labels)
    texts = run(f"train -g 0.2 -e 1e-8 {flags} train").out, real(f"svm-train -g 0.2 -e 1e-8 {flags} train")
    assert_same_words(*("\n".join(re.findall("^(?:obj|nSV|Total).*", text, re.M)) for text in texts), 1e-4, 1e-4)


@needs_tools
@pytest.mark.parametrize("kind", [0, 3])
def test_cross_validation_lines(run, kind):
    write_data([2, 1, 3])
    flags = f"-s {kind} -e 1e-7 -v 120 -g 0.2 -q train"
    assert_same_words(run(f"train {flags}").out, real(f"svm-train {flags}"), 1e-4, 1e-4)


@needs_tools
@pytest.mark.parametrize("flags", ["", "-s 1 -t 0", "-t 1 -b 1", "-t 4"])
def test_a_single_class_both_ways(run, flags):
    Path("train").write_text("3 0:1 1:1 2:4\n3 0:2 1:4 2:2\n" if "4" in flags else "3 1:1 2:4\n3 1:2\n")
    Path("test").write_text("3 0:1 1:1 2:1\n2 0:1 1:-5 2:-5 7:1\n")
    assert run(f"train {flags} train").out in real(f"svm-train {flags} train theirs.model")
    run("export theirs.model kept.fsvm")
    run("export kept.fsvm again.model")
    assert Path("train.model").read_text() == Path("theirs.model").read_text() == Path("again.model").read_text()
    assert_both_predict_alike(run, "theirs.model", "-b 1" * ("-b" in flags))
    assert read_libsvm_model("theirs.model").predict(np.eye(5)).tolist() == [3] * 5


@needs_tools
@pytest.mark.parametrize("flags", ["", "-l 0 -u 2.5", "-y -25e-1 0.5"])
def test_scaling_and_range_files_both_ways(run, flags):
    write_data([2, 1, 3])
    assert_same_words(run(f"scale {flags} -s ours train").out, real(f"svm-scale {flags} -s theirs train"), 1e-14, 1e-15)
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert_same_words(run("scale -r theirs test").out, real("svm-scale -r ours test"), 1e-14, 1e-15)


def test_one_class_probabilities_against_libsvm_official(run):
    write_data([1, 2])
    run("train -s 2 -b 1 -n 0.3 -e 1e-8 train")
    svmutil.svm_save_model(
        "theirs.model", svmutil.svm_train(*svmutil.svm_read_problem("train"), "-q -s 2 -b 1 -n 0.3 -e 1e-8")
    )
    for model in map(read_libsvm_model, ("train.model", "theirs.model")):  # rows on the boundary fall differently
        marks = density_marks(model.decision_function(load_svmlight_file("train")[0]))
        np.testing.assert_allclose(model._intake_["density_marks"], marks.marks, atol=1e-9)
    for name in ("train.model", "theirs.model"):
        labels, _, chances = svmutil.svm_predict(
            *svmutil.svm_read_problem("test"), svmutil.svm_load_model(name), "-q -b 1"
        )
        run(f"predict -b 1 test {name} out")
        np.testing.assert_allclose(np.loadtxt("out", skiprows=1), np.c_[labels, chances])


@pytest.mark.parametrize("model", [SVC(probability=True), SVC(kernel="linear"), NuSVR(kernel="poly")])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_python_model_goes_there_and_back(model, classes, tmp_path):
    X, y = blobs(80, 4, classes)
    write_libsvm_model(model.fit(X, y), tmp_path / "m")
    copy = read_libsvm_model(tmp_path / "m")
    np.testing.assert_allclose(outputs(copy, X), outputs(model, X), atol=1e-10)
    np.testing.assert_allclose(outputs(copy, X[:, :3]), outputs(model, X * [1, 1, 1, 0]), atol=1e-10)
    whole = (tmp_path / "m").read_bytes()
    for size in range(0, len(whole), 97):
        (tmp_path / "m").write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"damaged|line \d"):
            read_libsvm_model(tmp_path / "m")
