"""Quantiles, SVDD, row weights, and several targets or labels, against the same models fitted in Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import cross_val_score

import fastsvm
from fastsvm._selection.folds import shuffled_folds

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 2))
TARGETS = X @ [[1, 2], [1, -1]] + 0.3 * RNG.normal(size=(150, 2))
LABELS = 1 * (TARGETS > 0.5)
WEIGHTS = RNG.integers(0, 4, 150).astype(float)
TABLE = pd.DataFrame({"u": X[:, 0], "low, high": TARGETS[:, 0], "v": X[:, 1], "b": TARGETS[:, 1]})
ONE = "--target 2 --drop b"
FOLDS = shuffled_folds(X[:, 0], 3, 0, is_stratified=False)


@pytest.fixture(autouse=True)
def files(run):
    TABLE.to_csv("d.csv", index=False)
    TABLE.assign(**{"low, high": LABELS[:, 0], "b": LABELS[:, 1] == 1}).to_csv("labels.csv", index=False)


def test_a_band(run):
    run(f"train --quantile 0.1,0.9 {ONE} d.csv m.fsvm")
    wanted = fastsvm.QuantileSVR(quantile=[0.1, 0.9], gamma=0.5).fit(X, TARGETS[:, 0]).predict(X)
    for _ in range(2):  # it replaces its own output
        printed = run("predict d.csv m.fsvm out.csv").out
    written = pd.read_csv("out.csv")
    assert list(written) == ["prediction_0.1", "prediction_0.9"]
    np.testing.assert_allclose(written, wanted, atol=1e-9)
    figures = json.loads(run("evaluate --json --plot e.svg d.csv m.fsvm").out)
    losses = [metrics.mean_pinball_loss(TARGETS[:, 0], wanted[:, k], alpha=q) for k, q in enumerate([0.1, 0.9])]
    assert figures["pinball_loss"] == pytest.approx(np.mean(losses))
    assert figures["coverage"] == pytest.approx(0.8, abs=0.05)
    assert f"Pinball loss = {np.mean(losses):g}" in printed
    run("plot m.fsvm d.csv -o p.svg")
    assert f"The 80% band holds {figures['coverage']:.0%}" in Path("p.svg").read_text()
    assert 0.6 < json.loads(run(f"train --json -v 3 --quantile 0.1,0.9 {ONE} d.csv").out)["coverage"] < 0.85


def test_one_quantile_of_one_feature(run):
    run(f"train --quantile 0.8 {ONE} --drop v d.csv m.fsvm")
    assert json.loads(run("evaluate --json d.csv m.fsvm").out)["shares_below"] == pytest.approx([0.8], abs=0.03)
    run("plot m.fsvm d.csv -o p.svg")
    assert "quantile 0.8" in Path("p.svg").read_text()


def test_r2_of_a_quantile_is_r2(run):
    found = json.loads(run(f"train --json -v 3 --scoring r2 --quantile 0.8 {ONE} d.csv").out)["fold_scores"]
    model = fastsvm.QuantileSVR(quantile=0.8, gamma=0.5)
    assert found == pytest.approx(cross_val_score(model, X, TARGETS[:, 0], cv=FOLDS, scoring="r2"))


def test_svdd(run):
    run("train -s svdd -t poly -n 0.2 --drop 2,b d.csv m.fsvm")
    wanted = fastsvm.SVDD(kernel="poly", gamma=0.5, nu=0.2).fit(X).predict(X)
    assert run("predict d.csv m.fsvm -").out.split() == list(map(str, wanted))


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("", fastsvm.SVC(gamma=0.5)),
        ("-s 1", fastsvm.NuSVC(gamma=0.5)),
        ("--solver linear", fastsvm.LinearSVC(loss="hinge", random_state=0)),
    ],
)
def test_a_column_of_row_weights(run, flags, model):
    pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": LABELS[:, 0], "w": WEIGHTS}).to_csv("w.csv", index=False)
    assert "warning" not in run(f"train {flags} --sample-weight w w.csv m.fsvm").err
    wanted = model.fit(X, LABELS[:, 0], WEIGHTS).decision_function(X)
    np.testing.assert_allclose(fastsvm.load("m.fsvm").decision_function(TABLE), wanted, atol=1e-9)


def test_row_weights_act_on_the_folds_fits_and_scores(run):
    TABLE.assign(w=WEIGHTS).to_csv("w.csv", index=False)
    y = TARGETS[:, 0]
    scores = [
        fastsvm.SVR(gamma=0.5, tol=1e-7).fit(X[train], y[train], WEIGHTS[train]).score(X[test], y[test], WEIGHTS[test])
        for train, test in FOLDS
    ]
    flags = f"--json -s 3 -v 3 -e 1e-7 {ONE} --sample-weight w"
    assert json.loads(run(f"train {flags} --scoring r2 w.csv").out)["fold_scores"] == pytest.approx(scores)
    found = json.loads(run(f"tune {flags} -t rbf --no-scaling -c 1 -g 0.5 -p 0.1 w.csv").out)
    assert found["best_score"] == pytest.approx(np.mean(scores), abs=1e-6)


@pytest.mark.quick_one_in(2)
@pytest.mark.parametrize("has_header", [True, False])
def test_several_targets(run, has_header):
    TABLE.to_csv("d.csv", index=False, header=has_header)
    TABLE[["u", "v"]].to_csv("new.csv", index=False, header=has_header)
    flags = "-s 3 --target 2 --target 4 -t rbf --no-scaling -c 1,10 -g 0.1 -p 0.1 -e 1e-7 -v 3"
    found = json.loads(run(f"tune --json {flags} d.csv m.fsvm").out)
    model = fastsvm.SVR(C=10, gamma=0.1, tol=1e-7)
    assert found["best_score"] == pytest.approx(cross_val_score(model, X, TARGETS, cv=FOLDS).mean(), abs=1e-6)
    wanted = model.fit(X, TARGETS).predict(X)
    for _ in range(2):
        run("predict new.csv m.fsvm out")
    np.testing.assert_allclose(np.loadtxt("out"), wanted, atol=1e-9)
    figures = json.loads(run("evaluate --json --plot p.png d.csv m.fsvm").out)
    each = [own["r2"] for own in figures["targets"].values()]
    assert each == pytest.approx(metrics.r2_score(TARGETS, wanted, multioutput="raw_values"))
    assert run("predict d.csv m.fsvm out.csv").out.count("Mean squared error") == 2


def test_several_labels_in_a_table(run):
    found = json.loads(run("tune --json --target 2,b -v 3 -t rbf --no-scaling -c 1,9 -g 0.5 labels.csv m.fsvm").out)
    model = fastsvm.SVC(**found["best_params"])
    assert found["best_score"] == pytest.approx(cross_val_score(model, X, LABELS, cv=FOLDS).mean())
    wanted = model.fit(X, LABELS).predict(X)
    run("predict labels.csv m.fsvm out.csv")
    written = pd.read_csv("out.csv")
    assert list(written) == ["prediction_low, high", "prediction_b"]
    np.testing.assert_array_equal(written, wanted)
    figures = json.loads(run("evaluate --json labels.csv m.fsvm").out)
    assert figures["classes"] == ["low, high", "b"]
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(LABELS, wanted))
    assert figures["average_precision"] == pytest.approx(
        metrics.average_precision_score(LABELS, model.decision_function(X))
    )


def test_tuning_a_multi_label_svmlight_file(run):
    fastsvm.io.dump_svmlight_file(X, LABELS, "sets.svm", zero_based=False, multilabel=True)
    found = json.loads(run("tune --json -v 3 -c 1,9 -g 0.5 --scoring f1_micro sets.svm m.fsvm").out)
    scores = cross_val_score(fastsvm.SVC(**found["best_params"]), X, LABELS, cv=FOLDS, scoring="f1_micro")
    assert found["best_score"] == pytest.approx(scores.mean())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target 2,b", "must each be 0 or 1"),
        ("-s 4 --target 2,b", "Several targets need"),
        ("-s 3 --target 2,b --solver sgd --stream", "Several targets need"),
        ("-s 3 --sample-weight u", "line 2, column 1 ('u'): a row's weight cannot be negative"),
        ("-s 3 --sample-weight b --target b", "no target"),
        ("--quantile 0.5,1", "--quantile: "),
        ("--quantile 0.1,0.9 -v 2 --scoring r2", "by their pinball loss"),
        ("--quantile 0.5 -s 2", "Leave -s out"),
        ("--quantile 0.5 --solver linear", "--solver linear needs"),
    ],
)
def test_refusals(run, flags, message):
    TABLE.assign(u=-np.abs(X[:, 0])).to_csv("d.csv", index=False)
    assert message in run(f"train {flags} d.csv m.fsvm", fails=True).err
