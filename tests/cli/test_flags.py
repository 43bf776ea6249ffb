"""What a flag means does not depend on the others, or on how often it is given."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import fastsvm
from fastsvm._cli.arguments import parse_arguments
from fastsvm.io import dump_svmlight_file
from tests.problems import blobs

X, CLASSES = blobs(220, 3, 11)
y = 1 * (CLASSES == 0)


@pytest.fixture(autouse=True)
def files(run):
    dump_svmlight_file(X.round(3), y, "data", zero_based=False)


def labels_of(text):
    return [line.split()[0] for line in text.splitlines() if not line.startswith("labels")]


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("flags", ["", "--solver linear", "--solver nystroem --components 20"])
def test_probabilities_change_no_label(run, flags):
    run(f"train --weight balanced -b 1 {flags} data m.fsvm")
    labels = labels_of(run("predict -b 1 data m.fsvm -").out)
    assert labels == labels_of(run("predict data m.fsvm -").out)
    assert labels.count("1") > np.sum(fastsvm.load("m.fsvm").predict_proba(X)[:, 1] > 0.5)
    assert json.loads(run("evaluate --json data m.fsvm").out)["accuracy"] == np.mean(np.array(labels, int) == y)
    for command in ("train -v 3", "train -v 3 --scoring balanced_accuracy", "tune -q -c 1 -g 1"):
        command += f" --weight balanced {flags} data m.fsvm"
        assert run(f"{command} -b 1").out == run(command).out


@pytest.mark.skipif(not shutil.which("svm-predict"), reason="it needs LIBSVM's tools")
def test_a_libsvm_file_predicts_its_likeliest_class(run):
    run("train --weight balanced -b 1 data m.model")
    subprocess.run(["svm-predict", "-q", "-b", "1", "data", "m.model", "theirs"], check=True)
    plain = labels_of(run("predict data m.model -").out)
    assert labels_of(run("predict -b 1 data m.model -").out) == labels_of(Path("theirs").read_text()) != plain
    run("export m.model m.fsvm")
    assert labels_of(run("predict -b 1 data m.fsvm -").out) == plain


@pytest.mark.parametrize(
    "command",
    [
        "train --positive a --positive b data",
        "evaluate --positive a --positive=b data m",
        "train --header --no-header data",
        "train --solver sgd --solver linear data",
        "train --seed 0 --seed 1 data",
        "tune --scoring r2 --scoring accuracy data",
        "plot --columns a --columns b -o p.png",
        "plot -o p.png --output q.png",
    ],
)
def test_a_second_value_is_refused(run, command):
    ran = run(command, fails=True)
    assert (ran.status, "takes one value" in ran.err) == (2, True)


def test_flags_that_may_be_repeated():
    def parse(line):
        return parse_arguments(line.split())

    options = parse("train -c 1 --cost 2 -t 0 -t 1 --positive a --positive a --no-header --no-header data")
    assert (options.cost, options.kernel, options.positive, options.header) == (2, 1, "a", False)
    assert parse("scale -l 0 -l -2 -r a -r b data").restore == "b"
    options = parse("tune -c 1,2 -c 3 -g scale -g 1 data")
    assert (options.cost, options.gamma) == ([1, 2, 3], ["scale", 1])


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("solver", ["kernel", "nystroem", "sgd"])
@pytest.mark.parametrize(("kernel", "gamma"), [("rbf", 1 / 3), ("laplacian", "scale"), ("chi2", "scale")])
def test_the_default_gamma(run, solver, kernel, gamma):
    dump_svmlight_file(np.abs(X), y, "data", zero_based=False)
    run(f"train --solver {solver} -t {kernel} data m.fsvm")
    assert fastsvm.load("m.fsvm").gamma == gamma
