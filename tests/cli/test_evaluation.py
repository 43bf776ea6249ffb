"""evaluate, predict's columns, and the flags that go with them, against scikit-learn's figures."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fastsvm
from fastsvm._selection.folds import shuffled_folds
from tests.cli.tables import churn
from tests.problems import blobs

FORMULAS = ["=1+1", "a,b", '@x "y"', "-2+3", "a;=b", "two\nlines"]


def write(labels, name="t.csv", seed=0):
    X, y = blobs(300, 3, len(labels), seed=seed)
    (frame := pd.DataFrame(X.round(1), columns=list("abc")).assign(y=np.array(labels)[y])).to_csv(name, index=False)
    return frame[list("abc")].to_numpy(), frame.y.to_numpy()


def rows_of(name):
    with open(name, newline="") as file:
        return list(csv.reader(file))


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("flags", ["", "-b 1", "--solver linear -b 1", "--solver sgd -b 1", "-c 0.0001"])
@pytest.mark.parametrize("labels", [["no", "yes"], [7, -1], ["c", "a", "$b$", "d"]])
def test_classes(run, labels, flags):
    write(labels)
    X, y = (each[:250] for each in write(labels, "new.csv"))
    pd.read_csv("new.csv")[:250].to_csv("new.csv", index=False)
    run(f"train {flags} t.csv m.fsvm")
    found, model = json.loads(run("evaluate --json new.csv m.fsvm").out), fastsvm.load("m.fsvm")
    predicted, scores = model.predict(X), model.decision_function(X)
    precision, recall, _, support = metrics.precision_recall_fscore_support(y, predicted, zero_division=0)
    wanted = {"precision": precision, "recall": recall, "support": support}
    wanted |= {"confusion_matrix": metrics.confusion_matrix(y, predicted), "accuracy": np.mean(y == predicted)}
    wanted["balanced_accuracy"] = metrics.balanced_accuracy_score(y, predicted)
    if "-b" in flags:
        wanted["log_loss"] = metrics.log_loss(y, chances := model.predict_proba(X))
        assert found["baseline"]["log_loss"] == pytest.approx(metrics.log_loss(y, np.tile(support / 250, (250, 1))))
        scores = scores if len(labels) == 2 else chances
    wanted["auc"] = metrics.roc_auc_score(y if len(labels) == 2 else y[:, None] == model.classes_, scores)
    for name, value in wanted.items():
        np.testing.assert_allclose(found[name], value, err_msg=name)
    assert ("log_loss" in found) == ("-b" in flags)
    assert (found["classes"], found["baseline"]["accuracy"]) == (sorted(labels), support.max() / 250)
    assert f"{wanted['auc']:.4g}" in run("evaluate new.csv m.fsvm").out


def test_regression(run):
    X, y = write([0.5, 2, 9])
    run("train -s 3 t.csv m.fsvm")
    found = json.loads(run("evaluate --json --plot e.png t.csv m.fsvm").out)
    for figures, predicted in ((found, fastsvm.load("m.fsvm").predict(X)), (found["baseline"], 0 * y + y.mean())):
        wanted = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
        assert [figures[name] for name in ("rmse", "mae", "r2")] == pytest.approx([f(y, predicted) for f in wanted])
    assert Path("e.png").read_bytes().startswith(b"\x89PNG")
    assert "regressor" in run("predict --decision-values t.csv m.fsvm out", fails=True).err


def test_odd_test_data(run):
    write([1, 2])
    run("train -b 1 t.csv m.fsvm")
    write([2, 3], "new.csv")
    ran = run("evaluate --json --plot e.svg new.csv m.fsvm")
    assert (json.loads(ran.out)["support"], json.loads(ran.out)["recall"][2]) == ([0, 150, 150], 0)
    assert "the model has {1, 2}" in ran.err
    pd.read_csv("t.csv").query("y == 1").to_csv("new.csv", index=False)
    assert json.loads(run("evaluate --json --plot e.png new.csv m.fsvm").out)["auc"] is None
    pd.read_csv("t.csv").drop(columns="y").to_csv("new.csv", index=False)
    assert "needs a target" in run("evaluate new.csv m.fsvm", fails=True).err
    assert "also an input" in run("evaluate --plot t.csv t.csv m.fsvm", fails=True).err


def test_one_class_models_and_many_classes(run):
    X, y = write([1, -1])
    run("train -s 2 --target y t.csv m.fsvm")
    auc = metrics.roc_auc_score(y, fastsvm.load("m.fsvm").decision_function(X))
    assert json.loads(run("evaluate --json t.csv m.fsvm").out)["auc"] == pytest.approx(auc)
    write([f"class {k}" for k in range(50)])
    run("train t.csv m.fsvm")
    assert "commonest mistakes" in run("evaluate --plot e.png t.csv m.fsvm").out


def test_a_csv_with_columns(run):
    X, y = write(FORMULAS)
    notes = np.resize(["=cmd()", "007", "-5", "", "+x"], len(y))
    pd.read_csv("t.csv").assign(**{"=note": notes, "prediction": 1}).to_csv("new.csv", index=False)
    run("train -b 1 t.csv m.fsvm")
    run("predict --keep =note,prediction --decision-values new.csv m.fsvm out.CSV")
    (header, *rows), model = rows_of("out.CSV"), fastsvm.load("m.fsvm")
    assert header == ["'=note", "prediction", "prediction_", *(f"decision_{label}" for label in model.classes_)]
    assert [row[0] for row in rows[:5]] == ["'=cmd()", "007", "-5", "", "'+x"]
    safe = ["'" * (label[0] in "=@-") + label for label in model.predict(X)]
    assert [row[2] for row in rows] == safe
    np.testing.assert_array_equal(np.array([row[3:] for row in rows], float), model.decision_function(X))
    run("predict -b 1 --keep 1 new.csv m.fsvm out.csv")
    chances = pd.read_csv("out.csv")[[f"probability_{label}" for label in model.classes_]]
    np.testing.assert_allclose(chances, model.predict_proba(X), atol=1e-6)
    run("predict t.csv m.fsvm out.csv")
    assert rows_of("out.csv") == [[label] for label in safe]
    assert '"a;=b"' in Path("out.csv").read_text()
    run("predict -b 1 t.csv m.fsvm out.csv")
    assert all(len(row) == 1 and row[0][0] not in "=@-" for row in rows_of("out.csv"))


def test_other_outputs_keep_their_words(run):
    X, _ = write([-1, 1])
    run("train -b 1 t.csv m.fsvm")
    for name in ("out", "out.csv"):
        run(f"predict -b 1 t.csv m.fsvm {name}")
    assert Path("out").read_text() == Path("out.csv").read_text()
    run("predict --keep b --decision-values t.csv m.fsvm out")
    model = fastsvm.load("m.fsvm")
    np.testing.assert_array_equal(np.loadtxt("out"), np.c_[X[:, 1], model.predict(X), model.decision_function(X)])
    Path("lines").write_text("1 1:1\n")
    assert "--keep is for tables" in run("predict --keep 1 lines m.fsvm out", fails=True).err


@pytest.mark.parametrize("weight", ["--weight balanced", "-w balanced"])
def test_balanced_weights_and_gamma_by_the_data(run, weight):
    churn(400).to_csv("t.csv", index=False)
    run(f"train {weight} -g scale --drop number,joined,income t.csv m.fsvm")
    X, y = fastsvm.io.read_table("t.csv", drop=["number", "joined", "income"])
    wanted = fastsvm.SVC(class_weight="balanced").fit(X, y).decision_function(X)
    np.testing.assert_allclose(fastsvm.load("m.fsvm").decision_function(X), wanted, atol=1e-2)


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy", "f1_macro"])
def test_scoring(run, scoring):
    X, y = write(["no", "yes"])
    folds, scorer = shuffled_folds(y, 5, 0, True), metrics.get_scorer(scoring)
    wanted = np.mean([scorer(fastsvm.SVC(gamma=1 / 3).fit(X[a], y[a]), X[b], y[b]) for a, b in folds])
    assert f"Cross Validation {scoring} = {wanted:g}" in run(f"train -v 5 --scoring {scoring} t.csv").out
    assert "Add -v" in run(f"train --scoring {scoring} t.csv", fails=True).err


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    "flags", ["--solver linear", "--solver linear -s 3 -p 0.2", "--solver nystroem --components 20 -g 0.3"]
)
def test_tune_with_another_solver(run, flags):
    write([0, 1])
    scoring = "--scoring r2" if "-s 3" in flags else "--scoring roc_auc"
    kernel = "rbf" if "nystroem" in flags else "linear"
    found = json.loads(run(f"tune --json --no-scaling -t {kernel} {flags} {scoring} --plot s.png t.csv m.fsvm").out)
    cost = found["best_params"]["C"]
    assert (fastsvm.load("m.fsvm").C, found["estimator"].lower()[:4]) == (cost, flags.split()[1][:4])
    again = json.loads(run(f"train --json -v 5 -c {cost} {flags} {scoring} t.csv").out)
    assert again["score"] == pytest.approx(found["best_score"])


@pytest.mark.parametrize("flags", ["--solver linear", "-t 0"])
def test_info_names_the_largest_weights(run, flags):
    churn().to_csv("t.csv", index=False)
    run(f"train --scale {flags} t.csv m.fsvm")
    weights = json.loads(run("info --json m.fsvm").out)["largest_weights"]["yes"]
    assert set(list(weights)[:2]) == {"income", "calls"}
    assert weights["income"] == fastsvm.load("m.fsvm").coef_[0, 9] < 0 < weights["plan=basic"]
    write(["a", "b", "c"])
    run(f"train {flags} t.csv m.fsvm")
    assert ("largest weights for b against c:" if flags == "-t 0" else "for c:") in run("info m.fsvm").out


def test_training_lists_its_columns(run):
    churn(100).to_csv("t.csv", index=False)
    lines = [line.split()[:2] for line in run("train --drop number t.csv").out.splitlines()[1:7]]
    kinds = {"joined": "date", "plan": "text", "region": "text", "income": "number", "calls": "number"}
    assert {name: kind.rstrip(",") for name, kind in lines} == kinds | {"number": "dropped"}
    assert json.loads(run("train --json t.csv").out)["columns"] == kinds | {"number": "number"}
    np.savetxt("wide.csv", np.c_[blobs(30, 500)], delimiter=",")
    assert "500 columns  number" in run("train wide.csv").out
