"""Bad fits get advice that names the flag, and good ones get none."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from tests.cli.tables import churn
from tests.problems import blobs, noise

LETTER = shlex.quote(str(Path(__file__).parents[2] / "examples" / "letter.csv.gz"))


def advice_of(run, command):
    ran = run(f"{command} --json")
    advice = json.loads(ran.out).get("advice", [])
    assert ran.err == "".join(f"fastsvm: advice: {line}\n" for line in advice)
    return " ".join(advice)


def write(name, **options):
    getattr(datasets, f"load_{name}")(as_frame=True, **options).frame.to_csv("t.csv", index=False)


def test_the_customer_table(run):
    churn().to_csv("t.csv", index=False)
    (new := churn(seed=1)).to_csv("new.csv", index=False)
    advice = advice_of(run, "train t.csv m.fsvm")
    for words in ("--drop number", "'income'", "--scale", "support vector (100%)", "predicts one class, 'no'"):
        assert words in advice
    for command in ("predict new.csv m.fsvm out", "evaluate new.csv m.fsvm"):
        assert f"always predicting 'no' is {np.mean(new.left == 'no'):.1%}" in advice_of(run, command)
    assert re.search("'income'.*no better than the majority", advice_of(run, "train -v 3 t.csv"))
    assert "advice" not in run("train t.csv").out
    for flags in ("", "--weight balanced", "--solver linear"):
        assert advice_of(run, f"train --scale --drop number {flags} t.csv m.fsvm") == ""
        assert advice_of(run, "evaluate new.csv m.fsvm") == advice_of(run, "predict new.csv m.fsvm out") == ""
    assert re.search("--drop number.*'income'", run("train --solver sgd --stream t.csv").err, re.S)


@pytest.mark.long
def test_a_quantity_as_classes(run):
    write("diabetes", scaled=False)
    ran = run("train --scale t.csv")
    assert re.match("fastsvm: advice: The target has 214 distinct.*-s 3", ran.err)
    assert "214 classes, in 22,791 pairs" in ran.out
    assert len(ran.out.splitlines()) < 20


@pytest.mark.parametrize(("unit", "flag"), [(1, "-c"), (1000, "-c"), (1e-3, "-p")])
def test_a_regression_that_cannot_reach_its_targets(run, unit, flag):
    frame = datasets.load_diabetes(as_frame=True).frame
    frame.assign(target=unit * frame.target).to_csv("t.csv", index=False)
    cure = re.search(f"Try ({flag} \\S+)\\.", advice_of(run, "train -s 3 --scale t.csv"))[1]
    assert advice_of(run, f"train -s 3 --scale {cure} t.csv") == ""


def test_noise(run):
    X, y = noise(2000, 2)
    np.savetxt("t.csv", np.c_[X, y], delimiter=",")
    assert "Nearly every row is a support vector" in advice_of(run, "train t.csv")
    assert "no better than the mean" in advice_of(run, "train -s 3 -v 3 t.csv")


def test_a_class_too_rare_for_a_sample(run):
    X, _ = noise(40_000, 2)
    np.savetxt("t.csv", np.c_[X, np.arange(len(X)) < 9], delimiter=",")
    assert re.search("predicts one class.*--weight balanced", advice_of(run, "train --solver linear t.csv"))


def test_a_kernel_too_narrow_with_no_column_to_blame(run):
    write("digits")
    assert re.fullmatch("Nearly every row.*-g scale.", advice_of(run, "train t.csv"))
    assert "Lower -g" in advice_of(run, "train --scale -g 5 t.csv")
    assert advice_of(run, "train -g scale t.csv") == ""


@pytest.mark.parametrize("flags", ["", "-s 1", "-t 0", "-t 1 -c 10", "-b 1", "--solver linear", "--solver nystroem"])
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
@pytest.mark.quick_one_in(6)
def test_good_fits_are_silent(run, name, flags):
    write(name)
    assert advice_of(run, f"train --scale {flags} t.csv") == ""


@pytest.mark.long
def test_many_classes_and_wide_rows_are_no_mistake(run):
    assert advice_of(run, f"train --target letter -c 16 -g 0.07 {LETTER} m.fsvm") == ""
    for X, y in (blobs(1000, 30, 100, spread=0.1), blobs(60, 2000, spread=0.1)):
        np.savetxt("t.csv", np.c_[X, y], delimiter=",")
        assert advice_of(run, "train -g scale t.csv") == ""


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("a", np.arange(300)[::-1], True),
        ("a", np.arange(300) ** 3, True),
        ("userID", np.arange(300) * 7919**2 % 10**9, True),
        ("paid", np.arange(300) * 7919**2 % 10**9, False),
        ("a", np.arange(300) % 299, False),
        ("a", np.arange(300) / 7, False),
    ],
)
def test_identifiers(run, name, values, is_identifier):
    X, y = blobs(300, 1, spread=0.1)
    pd.DataFrame({name: values, "x": X[:, 0], "y": y}).to_csv("t.csv", index=False)
    assert (f"--drop {name}" in advice_of(run, "train --scale t.csv")) == is_identifier


@pytest.mark.parametrize("halving", ["", "--halving"])
def test_tune_widens_its_own_grid_and_only_that(run, halving):
    x = np.random.default_rng(0).uniform(0, 1, 1200)
    np.savetxt("t.csv", np.c_[x, np.sin(70 * x) > 0], delimiter=",")
    found = json.loads(run(f"tune --json -t rbf --no-scaling -c 10 {halving} --plot s.png t.csv").out)
    gammas = found["cv_results"]["param_gamma"]
    assert len(gammas) > 5
    assert gammas[4] < found["best_params"]["gamma"]
    assert found["best_score"] > 0.95
    assert "best gamma, 200, is on the edge of the grid. Give -g" in advice_of(
        run, "tune -t rbf --no-scaling -c 10 -g 2,20,200 t.csv"
    )
