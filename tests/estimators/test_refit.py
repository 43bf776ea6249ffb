"""A model that the command trained keeps its scaling and its table's columns through `fit` and `clone`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import fastsvm
from fastsvm import model_selection
from fastsvm.io import dump_svmlight_file

FLAGS = [
    "",
    "-s 1 -n 0.3",
    "-s 2",
    "-s 3",
    "-t laplacian",
    "--solver linear",
    "--solver linear -s 3",
    "--solver nystroem --components 20",
    "--solver sgd",
    "--solver sgd -s 2",
    "--solver sgd -s 3",
    "--solver sgd -t rbf",
]


def lopsided(rows=150, seed=0):
    """The wide column is noise, so a fit that is not scaled learns little."""
    X = np.random.default_rng(seed).normal(size=(rows, 3)).round(3) * [1, 1, 1000]
    return X, (X[:, 0] + X[:, 1] > 0).astype(int)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.fixture
def trained(run):
    def train(flags=""):
        dump_svmlight_file(*lopsided(), "data.svm", zero_based=False)
        run(f"train -q --scale --seed 0 {flags} data.svm model.fsvm")
        return fastsvm.load("model.fsvm")

    return train


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("copy", [lambda model: model, clone], ids=["itself", "clone"])
def test_a_refit_is_a_pipelines(trained, flags, copy):
    model = copy(trained(flags))
    X, y = lopsided(seed=1)
    X = 50 * X + 7  # the old statistics would not serve
    plain = type(model)(**model.get_params())
    wanted = values(make_pipeline(MinMaxScaler((-1, 1)), plain).fit(X, y), X)
    np.testing.assert_allclose(values(model.fit(X, y), X), wanted, atol=2e-3 * np.abs(wanted).max())


def test_the_same_rows_give_the_same_model(trained):
    model = trained()
    X, y = lopsided()
    before = model.decision_function(X)
    fastsvm.save(model.fit(X, y), "again.fsvm")
    np.testing.assert_allclose(fastsvm.load("again.fsvm").decision_function(X), before, atol=1e-6)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("validate", [cross_val_score, model_selection.cross_val_score])
def test_each_fold_learns_its_own_scaling(trained, validate):
    model = trained()
    X, y = lopsided()
    wanted = cross_val_score(make_pipeline(MinMaxScaler((-1, 1)), fastsvm.SVC(**model.get_params())), X, y)
    np.testing.assert_array_equal(validate(model, X, y), wanted)


def test_a_clones_stream_keeps_the_originals_scaling(trained):
    model = clone(trained("--solver sgd"))
    X, y = lopsided(600)
    for rows in np.split(np.arange(600), 600):
        model.partial_fit(X[rows], y[rows], classes=[0, 1])
    assert model.score(X, y) > 0.85


def test_another_kernel_or_width(trained):
    X, y = lopsided()
    assert trained().fit(X[:, [0, 2]], X[:, 0] > 0).score(X[:, [0, 2]], X[:, 0] > 0) > 0.95
    assert trained().set_params(kernel=lambda A, B: A @ B.T).fit(X, y).score(X, y) > 0.95
    gram = X[:, :2] @ X[:, :2].T
    wanted = fastsvm.SVC(kernel="precomputed").fit(gram, y).decision_function(gram)
    found = trained().set_params(kernel="precomputed").fit(gram, y).decision_function(gram)
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("flags", ["", "--solver sgd"])
def test_a_table_model_refits_on_a_frame(run, flags):
    X, y = lopsided()
    frame = pd.DataFrame({"a": X[:, 0], "sign": np.where(X[:, 1] > 0, "up", "down"), "noise": X[:, 2]})
    frame.assign(y=y).to_csv("data.csv", index=False)
    run(f"train -q --scale --seed 0 {flags} data.csv model.fsvm")
    model = fastsvm.load("model.fsvm")
    before = model.decision_function(frame)
    np.testing.assert_allclose(model.fit(frame, y).decision_function(frame.iloc[:, ::-1]), before, atol=1e-6)
    if flags:
        assert model.partial_fit(frame, y).score(frame, y) > 0.7


def test_a_failed_refit_leaves_the_model(trained):
    model = trained()
    X, y = lopsided()
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(10 * X, y[:-1])
    np.testing.assert_array_equal(model.decision_function(X), before)
