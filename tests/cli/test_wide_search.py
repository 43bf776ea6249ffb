"""`tune` on a table searches kernels, scalings and weights, and prints the `train` command for its choice."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fastsvm
from fastsvm._search.grid import Grid
from fastsvm._selection.folds import shuffled_folds
from tests.sweeps import long

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"id": range(240), "pay": RNG.normal(5e4, 1e4, 240), "age's": RNG.normal(0, 1, 240)})
TABLE["plan"] = RNG.choice(["free", "pro"], 240)
TABLE["size"] = np.abs(TABLE["age's"]) + (TABLE.pay - 5e4) / 3e4 + 0.2 * RNG.normal(size=240)
TABLE["left"] = np.where(TABLE["size"] > 1.3, "yes", "no")
CLASSES = "--drop id,size -v 3"


@pytest.fixture(autouse=True)
def files(run):
    TABLE.to_csv("my table.csv", index=False)


def tuned(run, flags, model="m.fsvm"):
    return json.loads(run(f"tune --json {flags} 'my table.csv' {model}").out)


def tried(figures, name):
    return {candidate.get(name) for candidate in figures["cv_results"]["params"]}


def test_a_score_is_that_of_the_pipeline_that_the_candidate_stands_for(run):
    figures = tuned(run, f"{CLASSES} -e 1e-6")
    assert tried(figures, "kernel") == {"rbf", "laplacian", "linear"}
    assert tried(figures, "weights") == {"equal", "balanced"}
    assert figures["best_score"] > 0.95
    results = figures["cv_results"]
    folds = shuffled_folds(TABLE.left.to_numpy(), 3, 0, is_stratified=True)
    scores = zip(results["params"], results["mean_test_score"], results["n_resources"], strict=True)
    finalists = [(each, score) for each, score, rows in scores if rows == 160 and each["scaling"] == "standardize"]
    assert finalists
    for each, score in finalists:
        weights = "balanced" if each["weights"] == "balanced" else None
        model = fastsvm.SVC(kernel=each["kernel"], C=each["C"], gamma=each.get("gamma", 1), class_weight=weights)
        pipeline = make_pipeline(fastsvm.TableEncoder(drop=["id", "size", "left"]), model.set_params(tol=1e-6))
        assert score == pytest.approx(
            cross_val_score(pipeline, TABLE, TABLE.left, cv=folds, scoring="roc_auc").mean(), abs=1e-3
        )


@pytest.mark.parametrize(
    "flags",
    [
        CLASSES,
        "-s 3 --target size --drop id --drop left -v 2 --seed 3 --header",
        long(f"{CLASSES} --threshold recall=0.9 --positive no -b 1 -wyes 2 -h 0"),
        long("--drop id,left --target size --quantile 0.1,0.9 -v 2"),
        long("-s 3 --drop left --sample-weight id --target size,pay -t rbf -v 2"),
        long(f"{CLASSES} --solver linear --loss squared_hinge"),
        long(f"{CLASSES} --solver nystroem --components 20 -g scale"),
    ],
)
def test_the_printed_command_trains_the_same_model(run, flags):
    command = run(f"tune {flags} 'my table.csv' m.fsvm").out.splitlines()[-1]
    model = fastsvm.load("m.fsvm")
    Path("m.fsvm").unlink()
    run(command.removeprefix("fastsvm "))
    again = fastsvm.load("m.fsvm")
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            np.testing.assert_array_equal(getattr(again, method)(TABLE), getattr(model, method)(TABLE))


def test_flags_that_are_given_are_kept(run):
    figures = tuned(run, f"{CLASSES} --scale --weight balanced -c 2,20 -g 0.5")
    assert (tried(figures, "C"), tried(figures, "gamma")) == ({2, 20}, {0.5})
    assert tried(figures, "kernel") == {"rbf", "laplacian"}
    assert tried(figures, "scaling") == tried(figures, "weights") == {None}
    assert {"--scale", "balanced"} <= set(shlex.split(figures["command"]))
    assert "threshold" not in figures
    assert tried(tuned(run, f"{CLASSES} -t laplacian -c 1"), "kernel") == {None}
    assert fastsvm.load("m.fsvm").kernel == "laplacian"


def test_with_a_kernel_and_a_scaling_only_the_numbers_are_searched(run):
    figures = tuned(run, f"{CLASSES} -t rbf --no-scaling")
    assert set(figures["best_params"]) == {"C", "gamma"}
    assert "n_resources" not in figures["cv_results"]


def test_the_labels_stay_accurate_if_the_best_ranking_has_a_poor_boundary(run):
    figures = tuned(run, f"{CLASSES} -t rbf -c 0.001 -g 0.5")
    assert "--threshold accuracy" in figures["command"]
    assert fastsvm.load("m.fsvm").score(TABLE, TABLE.left) > 0.85


def test_only_what_libsvms_format_holds_is_tried_for_it(run):
    np.savetxt("my table.csv", np.c_[TABLE["age's"], TABLE.left == "yes"], delimiter=",")
    figures = tuned(run, "-v 2", "m.model")
    assert (tried(figures, "kernel"), tried(figures, "scaling")) == ({"rbf", "linear"}, {"none"})
    assert figures["scoring"] is None  # without a threshold, the best ranking may predict one class
    assert Path("m.model").read_text().startswith("svm_type c_svc")
    assert "'laplacian' kernel" in run("tune -t rbf,laplacian 'my table.csv' m.model", fails=True).err


def test_an_svmlight_file_tries_only_the_kernels_that_are_listed(run):
    X = TABLE[["age's", "size"]].to_numpy()
    fastsvm.io.dump_svmlight_file(X, TABLE.left == "yes", "data", zero_based=False)
    assert set(json.loads(run("tune --json -v 2 data").out)["best_params"]) == {"C", "gamma"}
    figures = json.loads(run("tune --json -v 2 -t linear,5 --plot p.svg data m.fsvm").out)
    assert (tried(figures, "kernel"), tried(figures, "scaling")) == ({"linear", "laplacian"}, {None})
    assert f"kernel: {fastsvm.load('m.fsvm').kernel}" in Path("p.svg").read_text()


def test_halving_drops_most_candidates_of_a_larger_table(run):
    pd.concat([TABLE] * 8).to_csv("my table.csv", index=False)
    sizes = np.array(tuned(run, f"{CLASSES} -t rbf")["cv_results"]["n_resources"])
    assert 0 < np.mean(sizes == sizes.max()) < 0.6


def test_a_climb_comes_back_to_the_values_that_it_left():
    grid = Grid({"C": 3, "gamma": [4, 1, 2]}, {"C": (0.0377, 3.77)})
    start = here = {"C": 0.377, "gamma": 2.0}
    for _ in range(9):
        here = max(grid.neighbours(here), key=lambda each: (each["C"], each["gamma"]))
    assert here == {"C": pytest.approx(0.377 * 10**4.5, rel=0.05), "gamma": 2.0}
    for _ in range(9):
        here = min(grid.neighbours(here), key=lambda each: (each["C"], each["gamma"]))
    assert here == start
    assert {each["gamma"] for each in grid.neighbours(start | {"gamma": 4.0})} == {2, 4}


@pytest.mark.long
def test_a_kernel_that_is_too_wide_at_first_gets_its_turn(run):
    X = np.random.default_rng(0).uniform(0, 8, (500, 2))
    np.savetxt("my table.csv", np.c_[X, np.sin(2.5 * X[:, 0]) * np.cos(2 * X[:, 1])], delimiter=",")
    figures = tuned(run, "-s 3 -v 3")
    assert figures["best_params"]["kernel"] == "rbf"
    assert figures["best_score"] > 0.99


@pytest.mark.long
def test_large_targets_are_fitted_to_as_many_digits_as_small_ones(run):
    figures = []
    for unit in (1, 1e6):
        TABLE.assign(size=unit * TABLE["size"] / TABLE["size"].std()).to_csv("my table.csv", index=False)
        figures.append(tuned(run, "-s 3 --target size --drop id,left -v 2 -t rbf"))
    assert figures[1]["best_score"] == pytest.approx(figures[0]["best_score"], abs=2e-3)
    assert figures[1]["iterations"] < 1.5 * figures[0]["iterations"]
    assert "--tolerance 998" in figures[1]["command"]


def test_the_size_of_the_row_weights_does_not_change_the_choice(run):
    models = []
    for weight in (1, 1e-3):
        TABLE.assign(weight=weight).to_csv("my table.csv", index=False)
        tuned(run, f"{CLASSES} -t rbf --sample-weight weight")
        models.append(fastsvm.load("m.fsvm"))
    np.testing.assert_allclose(models[1].decision_function(TABLE), models[0].decision_function(TABLE), atol=0.05)


def test_labels_that_miss_the_rare_class_get_advice(run):
    TABLE.assign(left=np.where(TABLE.id % 12, "no", "yes")).to_csv("my table.csv", index=False)
    ran = run(f"tune -q {CLASSES} -t linear 'my table.csv' m.fsvm")
    assert "--threshold f1" in ran.err
