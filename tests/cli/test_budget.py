"""--solver budget, and fastsvm compress."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastsvm
from fastsvm._cli import compress, stream, tools
from fastsvm.io import dump_svmlight_file, read_libsvm_model
from tests.budget.test_estimators import rings

X, y = rings(3000)


@pytest.fixture
def files(run):
    dump_svmlight_file(X, y, "data", zero_based=False)
    frame = pd.DataFrame(X * [1, 10, 100, 1000], columns=list("abcd")).assign(y=np.array(["in", "out"])[y])
    frame.sort_values("y").to_csv("table.csv", index=False)


def test_train_is_the_estimator(run, files):
    figures = json.loads(run("train --solver budget --vectors 6 --max-iter 50 -g 0.3 --json data m.fsvm").out)
    assert (figures["estimator"], figures["support_vectors"], figures["converged"]) == ("BudgetSVC", 6, True)
    rows, labels = fastsvm.io.load_svmlight_file("data")
    twin = fastsvm.BudgetSVC(n_vectors=6, max_iter=50, gamma=0.3, random_state=0).fit(rows, labels)
    np.testing.assert_array_equal(fastsvm.load("m.fsvm").decision_function(X), twin.decision_function(X))


@pytest.mark.parametrize("cells", [2000, 10**6])
@pytest.mark.parametrize("flags", ["--standardize table.csv", "-s 3 data"])
@pytest.mark.quick_one_in(3)
def test_a_sorted_stream_scores_as_a_fit_in_memory(run, files, monkeypatch, flags, cells):
    monkeypatch.setattr(stream, "CHUNK_CELLS", cells)
    scores = []
    for extra in ("", "--stream"):
        run(f"train --solver budget --vectors 8 --max-iter 200 {extra} {flags} m.fsvm")
        figures = json.loads(run(f"predict --json {flags.split()[-1]} m.fsvm out").out)
        scores.append(figures.get("accuracy", figures.get("r2")))
    assert scores[1] == pytest.approx(scores[0], abs=0.015)


def test_compress_a_table(run, files, monkeypatch):
    monkeypatch.setattr(compress, "MOST_ROWS", 2000)
    run("train --standardize -b 1 table.csv big.fsvm")
    account = json.loads(run("compress --tol 0.02 --json table.csv big.fsvm small.fsvm").out)
    assert account["checked_rows"] == 500
    assert account["vectors"] < account["original_vectors"] / 10
    assert f"compressed from: {account['original_vectors']}" in run("info small.fsvm").out
    for name in ("big", "small"):
        run(f"predict table.csv {name}.fsvm {name}.out")
    big, small = (np.array(Path(f"{name}.out").read_text().split()) for name in ("big", "small"))
    assert np.mean(big != small) < 0.02


def test_compress_a_libsvm_model(run, files):
    run("train data big.model")
    assert "Vectors = 9 of " in run("compress --vectors 9 data big.model small.model").out
    big, small = map(read_libsvm_model, ("big.model", "small.model"))
    assert len(small.support_) == 9
    assert np.mean(big.predict(X) != small.predict(X)) < 0.02


def test_a_large_export_mentions_compress(run, files, monkeypatch):
    run("train data m.fsvm")
    assert not run("export m.fsvm m.h").err
    monkeypatch.setattr(tools, "LARGE_EXPORT", 1000)
    assert "`fastsvm compress`" in run("export m.fsvm m.h").err


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train --vectors 5 data", "--vectors needs --solver budget"),
        ("train --solver budget --vectors 0 data", "--vectors: "),
        ("train --solver budget -t linear data", "--kernel: "),
        ("train --solver budget -s 2 data", "needs -s 0 or -s 3"),
        ("train --solver budget --stream -b 1 data", "cannot cross-validate"),
        ("compress --tol 0.1 --vectors 3 data m.fsvm s.fsvm", "Choose one"),
        ("compress --tol 5 data m.fsvm s.fsvm", "--tol must be a number between 0 and 1"),
        ("compress data m.fsvm m.fsvm", "also an input"),
        ("compress data m.fsvm s.onnx", "follow it with export"),
        ("compress data linear.fsvm s.fsvm", "nothing to compress"),
    ],
)
def test_mistakes(run, command, words):
    dump_svmlight_file(X[:200], y[:200], "data", zero_based=False)
    fastsvm.save(fastsvm.SVC().fit(X[:200], y[:200]), "m.fsvm")
    fastsvm.save(fastsvm.LinearSVC().fit(X[:200], y[:200]), "linear.fsvm")
    assert words in run(command, fails=True).err
