"""Cross-validation learns nothing from the rows that it holds out."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

import fastsvm
from fastsvm._cli.arguments import parse_arguments
from fastsvm._cli.loading import load
from fastsvm._runtime.arrays import to_dense
from fastsvm._selection.folds import shuffled_folds
from fastsvm._solve.dual.solution import ProblemSolver
from fastsvm.io import read_table

ROWS = 60


def table(is_regression):
    """Heavy tails and many gaps, so that each fold has other ranges and fills."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.standard_t(2, (ROWS, 2)), columns=["a", "b"])
    frame["plan"] = rng.permutation(["basic"] * 32 + ["pro"] * 28)
    signal = np.tanh(frame.a) + np.tanh(frame.b) + (frame.plan == "pro") + rng.normal(size=ROWS) / 2
    frame = frame.mask(rng.random(frame.shape) < 0.15).assign(y=signal if is_regression else 1 * (signal > 1))
    frame.to_csv("t.csv", index=False)
    return frame.drop(columns="y"), frame.y.to_numpy()


class Commonest(SimpleImputer):
    """Settles a tie by the first that is met."""

    def fit(self, X, y=None):
        super().fit(X)
        self.statistics_ = np.array([X.plan.value_counts(sort=False).idxmax()], object)
        return self


def pipeline(model, flags):
    encode = make_column_transformer(
        (SimpleImputer(strategy="median"), ["a", "b"]),
        (make_pipeline(Commonest(strategy="most_frequent"), OneHotEncoder(sparse_output=False)), ["plan"]),
    )
    scale = MinMaxScaler((-1, 1)) if "--scale" in flags else "passthrough"
    return Pipeline([("encode", encode), ("scale", scale), ("model", model)])


EXACT = {"tol": 1e-8, "gamma": 0.25}
SGD = {"alpha": 1 / 40, "random_state": 0, "tol": 1e-8, "max_iter": 9999}  # a fold trains on 40 rows
MODELS = {
    "--scale": fastsvm.SVC(**EXACT),
    "--weight balanced": fastsvm.SVC(class_weight="balanced", **EXACT),
    "-s 3": fastsvm.SVR(**EXACT),
    "-s 3 --scale": fastsvm.SVR(**EXACT),
    "-s 3 --scale -t laplacian": fastsvm.SVR(kernel="laplacian", gamma="scale", tol=1e-8),
    "-s 3 --scale --solver linear": fastsvm.LinearSVR(tol=1e-8),
    "-s 3 --scale --solver nystroem": fastsvm.NystroemSVR(random_state=0, **EXACT),
    "-s 3 --scale --solver sgd --max-iter 9999": fastsvm.SGDRegressor(loss="epsilon_insensitive", **SGD),
}


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("flags", MODELS)
def test_train_scores_as_a_pipeline_does(run, flags):
    is_regression = "-s 3" in flags
    X, y = table(is_regression)
    model = pipeline(MODELS[flags], flags)
    if is_regression:
        model.set_params(model__epsilon=0.1)
    scoring = "r2" if is_regression else "roc_auc"
    expected = cross_val_score(model, X, y, cv=shuffled_folds(y, 3, 0, not is_regression), scoring=scoring)
    found = json.loads(run(f"train --json -v 3 -e 1e-8 --impute --scoring {scoring} {flags} t.csv").out)
    np.testing.assert_allclose(found["fold_scores"], expected, atol=1e-4)


def test_a_regressors_noise_is_that_of_a_pipeline(run):
    X, y = table(True)
    folds = shuffled_folds(y, 5, 0, False)
    errors = y - cross_val_predict(pipeline(fastsvm.SVR(**EXACT), "--scale"), X, y, cv=folds)
    printed = run("train -s 3 -b 1 -e 1e-8 --impute --scale t.csv").out
    assert float(re.search(r"sigma= (\S+)", printed)[1]) == pytest.approx(np.abs(errors).mean(), rel=1e-5)


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("flags", "model", "gammas"),
    [
        ("-s 3 --scale", fastsvm.SVR(), [0.5, 2]),
        ("-s 3", fastsvm.SVR(), ["scale", 2]),
        ("-s 3 --scale -t laplacian", fastsvm.SVR(kernel="laplacian"), ["scale"]),
        ("--scale --weight balanced", fastsvm.SVC(class_weight="balanced"), ["auto", "scale"]),
        ("-s 3 --scale --solver nystroem", fastsvm.NystroemSVR(random_state=0), ["scale"]),
    ],
)
def test_tune_scores_as_a_search_over_a_pipeline_does(run, flags, model, gammas):
    is_regression = "-s 3" in flags
    X, y = table(is_regression)
    scoring = "r2" if is_regression else "roc_auc"
    grid = {"model__C": [1, 10], "model__gamma": gammas, "model__tol": [1e-8]}
    folds = shuffled_folds(y, 3, 0, not is_regression)
    expected = GridSearchCV(pipeline(model, flags), grid, cv=folds, scoring=scoring, refit=False).fit(X, y)
    lists = f"-c 1,10 -p 0.1 -g {','.join(map(str, gammas))}"
    lists += " -t rbf" if "--scale" in flags else " -t rbf --no-scaling"
    found = json.loads(run(f"tune --json -v 3 -e 1e-8 --impute --scoring {scoring} {lists} {flags} t.csv").out)
    for name in ("split0_test_score", "mean_test_score"):
        np.testing.assert_allclose(found["cv_results"][name], expected.cv_results_[name], atol=1e-4)


@pytest.mark.parametrize("flags", ["-g scale", "-g 1 --weight balanced", "-g 1 --weight balanced -w1 3"])
def test_tune_and_train_agree_without_scaling(run, flags):
    X, y = table(False)
    X[["a", "b"]].assign(y=y).dropna().to_csv("t.csv", index=False)
    flags += " --json -v 4 -e 1e-9 -c 0.5 --scoring neg_mean_squared_error t.csv"
    for scored in (flags, flags.replace("neg_mean_squared_error", "roc_auc")):
        tuned = json.loads(run(f"tune -t rbf --no-scaling {scored}").out)
        assert tuned["best_score"] == json.loads(run(f"train {scored}").out)["score"]


def test_each_fold_follows_one_path_over_c(run, monkeypatch):
    table(False)
    lengths = []
    solve_paths = ProblemSolver.solve_paths

    def noting(self, Cs, solutions):
        lengths.append(len(Cs))
        return solve_paths(self, Cs, solutions)

    monkeypatch.setattr(ProblemSolver, "solve_paths", noting)
    run("tune -t rbf -v 3 -c 1,10,100,1000 -g 0.5,2 --impute --scale t.csv")
    assert lengths == [4] * 6


@given(seed=st.integers(0, 2**32), share=st.floats(0, 0.6), categories=st.sampled_from([2, 3, 210]))
def test_a_fold_is_filled_as_if_it_were_read_alone(seed, share, categories):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"text": [f"c{k}" for k in rng.integers(categories, size=240)], "size": rng.normal(size=240)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=240), "D")
    frame = frame.mask(rng.random(frame.shape) < share).assign(y=np.arange(240) % 2)
    frame.loc[: categories - 1, "text"] = [f"c{k}" for k in range(categories)]  # the fold has them all
    train = np.r_[:categories, categories + np.flatnonzero(rng.random(240 - categories) < 0.5)]
    with tempfile.TemporaryDirectory() as folder:
        whole, part = Path(folder, "whole.csv"), Path(folder, "part.csv")
        frame.to_csv(whole, index=False)
        frame.iloc[train].to_csv(part, index=False)
        expected = read_table(whole, like=read_table(part, impute=True, categorical=["text"])).X
        data = load(parse_arguments(["train", "-q", "--impute", "--categorical", "text", str(whole)]))
    np.testing.assert_array_equal(to_dense(data.for_fold(train).X), to_dense(expected))
