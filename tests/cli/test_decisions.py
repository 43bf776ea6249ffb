"""--positive and --threshold, and what `evaluate` says of the class of interest."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fastsvm
from fastsvm._metrics.curves import RATES, Counts, average_precision, best_cutting, reliability_curve
from fastsvm._selection.folds import shuffled_folds


def flights(rows, seed):
    """About one in seven is late. That label sorts first, so its score is the decision value's negative."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["wind", "rain"])
    return frame.assign(y=np.where(frame.wind + frame.rain + rng.normal(size=rows) > 1.8, "late", "on time"))


TRAIN, TEST = flights(700, 0), flights(2000, 1)
X, Y = TRAIN[["wind", "rain"]].to_numpy(), TRAIN.y.to_numpy()
FOLDS = shuffled_folds(Y, 5, 0, is_stratified=True)


@pytest.fixture(autouse=True)
def files(run):
    TRAIN.to_csv("train.csv", index=False)
    TEST.to_csv("test.csv", index=False)


def units(values):
    return values.mean(), np.abs(values - values.mean()).mean()


def fold_models():
    return [(fastsvm.SVC(gamma=0.5).fit(X[train], Y[train]), test) for train, test in FOLDS]


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(("flag", "label"), [("", "late"), ("--positive 'On time'", "on time")])
@pytest.mark.parametrize("name", ["f1", "recall", "precision", "average_precision", "jaccard"])
def test_scorers_are_for_the_positive_class(run, name, flag, label):
    found = json.loads(run(f"train --json -v 5 --scoring {name} {flag} train.csv").out)["fold_scores"]
    scorer = metrics.make_scorer(
        getattr(metrics, f"{name}_score"),
        response_method="decision_function" if name == "average_precision" else "predict",
        pos_label=label,
    )
    assert found == pytest.approx([scorer(model, X[test], Y[test]) for model, test in fold_models()])


def test_a_probability_changes_only_the_labels(run):
    run("train -b 1 train.csv plain.fsvm")
    assert (
        "the label is late where its probability is at least 0.2" in run("train --threshold 0.2 train.csv m.fsvm").out
    )
    plain, model = fastsvm.load("plain.fsvm"), fastsvm.load("m.fsvm")
    chances = plain.predict_proba(TEST)
    np.testing.assert_array_equal(model.predict_proba(TEST), chances)
    np.testing.assert_array_equal(model.decision_function(TEST), plain.decision_function(TEST))
    wanted = np.where(chances[:, 0] >= 0.2, "late", "on time").tolist()
    assert run("predict test.csv m.fsvm -").out.splitlines() == wanted != plain.predict(TEST).tolist()
    assert json.loads(run("info --json m.fsvm").out)["positive"] == "late"


@pytest.mark.parametrize("goal", ["f1", "balanced_accuracy", "recall=0.9", "precision=0.6"])
def test_a_chosen_threshold_is_the_best_on_out_of_fold_values(run, goal):
    found = json.loads(run(f"train --json --threshold {goal} train.csv m.fsvm").out)["threshold"]
    scores = np.empty(len(Y))
    centre, spread = units(-fastsvm.load("m.fsvm").decision_function(X))
    for model, test in fold_models():
        values = -model.decision_function(X)
        own_centre, own_spread = units(np.delete(values, test))
        scores[test] = centre + spread * (values[test] - own_centre) / own_spread
    rate, _, floor = goal.partition("=")
    gained = {"recall": "precision", "precision": "recall"}.get(rate, rate)

    def merit(level):
        counts = Counts.of(Y == "late", scores >= level)
        return RATES[gained](counts) if RATES[rate](counts) >= float(floor or 0) else -1

    assert merit(found["value"]) == max(map(merit, scores))
    on_new_rows = getattr(metrics, f"{rate}_score")(TEST.y == "late", fastsvm.load("m.fsvm").predict(TEST) == "late")
    assert on_new_rows == pytest.approx(found["out_of_fold"][rate], abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_floor_holds_though_each_fit_has_its_own_offset_and_scale(run, seed):
    run(f"train --solver sgd -c 30 --weight balanced --seed {seed} --threshold recall=0.8 train.csv m.fsvm")
    recall = metrics.recall_score(TEST.y, fastsvm.load("m.fsvm").predict(TEST), pos_label="late")
    assert recall == pytest.approx(0.8, abs=0.1)


def test_a_goal_that_is_met_only_in_name_gets_a_warning(run):
    assert "rests on only" in run("train --threshold precision=1 -t linear --weight balanced train.csv m.fsvm").err


def test_cross_validation_scores_the_thresholded_labels(run):
    def recall(flags):
        return json.loads(run(f"train --json -v 5 --scoring recall {flags} train.csv").out)["score"]

    assert recall("") < 0.6 < recall("--threshold 0.1")
    assert recall("--threshold recall=0.9") == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("kind", ["one-class", "svdd"])
def test_a_one_class_models_positive_is_the_outliers(run, kind):
    labels = np.where(np.hypot(*X.T) > 2.3, -1, 1)
    fastsvm.io.dump_svmlight_file(X, labels, "data", zero_based=False)
    run(f"train -s {kind} -g 0.1 --threshold f1 data m.fsvm")
    model = fastsvm.load("m.fsvm")
    figures = json.loads(run("evaluate --json data m.fsvm").out)
    assert figures["positive"] == -1
    assert figures["average_precision"] == pytest.approx(
        metrics.average_precision_score(labels == -1, -model.decision_function(X))
    )
    assert metrics.f1_score(labels, model.predict(X), pos_label=-1) > 0.9


def test_evaluate_is_for_the_class_that_training_named(run):
    run("train --positive 'on time' -b 1 train.csv m.fsvm")
    values = fastsvm.load("m.fsvm").decision_function(TEST)
    for flag, label, scores in (("", "on time", values), ("--positive late", "late", -values)):
        figures = json.loads(run(f"evaluate --json {flag} --plot p.svg test.csv m.fsvm").out)
        assert figures["average_precision"] == pytest.approx(metrics.average_precision_score(TEST.y == label, scores))
        assert figures["baseline"]["average_precision"] == pytest.approx(np.mean(TEST.y == label))
        picture = Path("p.svg").read_text()
        assert f"{label} (average {figures['average_precision']:.3f})" in picture
        assert "Reliability" in picture


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --positive early train.csv", "not one of the labels, which are 'late', 'on time'"),
        ("train --threshold 1.5 train.csv", "not a probability"),
        ("train --threshold recall train.csv", "as in recall=0.9"),
        ("train --threshold recall=90 train.csv", "as in recall=0.9"),
        ("train --threshold f1 -s 3 --target wind train.csv", "a regression has none"),
        ("train --threshold f1 three.csv", "needs two classes, and the data has 3"),
        ("train -v 2 --scoring f1 three.csv", "name one with --positive"),
        ("train --threshold f1 -s 2 --drop y train.csv", "name a column of 1 and -1"),
        ("train --threshold f1 -s 2 two.svm", "every row must be labelled -1 or 1"),
        ("train --threshold f1 --solver sgd --stream train.csv", "Give it as a probability"),
        ("train --threshold precision=1 -g 1e9 train.csv", "No threshold gives precision=1.0"),
        ("train --threshold f1 two.svm m.model", "cannot hold a threshold"),
    ],
)
def test_refusals(run, line, message):
    TRAIN.assign(y=np.arange(700) % 3).to_csv("three.csv", index=False)
    fastsvm.io.dump_svmlight_file(X, Y == "late", "two.svm", zero_based=False)
    assert message in run(line, fails=True).err
    assert not [*Path().glob("*.fsvm"), *Path().glob("*.model")]


def test_an_svmlight_files_model_keeps_its_threshold_under_the_default_name(run):
    fastsvm.io.dump_svmlight_file(X, Y == "late", "two.svm", zero_based=False)
    run("train --threshold f1 two.svm")
    assert "cannot hold a threshold" in run("export two.svm.fsvm m.model", fails=True).err


ROWS = st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(1, 3)), min_size=2, max_size=30)


@given(ROWS.filter(lambda rows: len({row[0] for row in rows}) == 2), st.sampled_from(["f1", "balanced_accuracy"]))
def test_the_curves_figures_are_scikit_learns_with_ties_and_weights(rows, rate):
    truth, scores, weights = (np.array(column) for column in zip(*rows, strict=True))
    scores, weights = scores.astype(float), weights.astype(float)
    wanted = metrics.average_precision_score(truth, scores, sample_weight=weights)
    assert average_precision(truth, scores, weights) == pytest.approx(wanted)

    def merit(level):
        return getattr(metrics, f"{rate}_score")(truth, scores >= level, sample_weight=weights)

    assert merit(best_cutting(truth, scores, weights, rate, None).level) == pytest.approx(max(map(merit, range(8))))


def test_true_probabilities_are_reliable_even_for_a_rare_class():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.3, 6, 100_000)
    means, shares = reliability_curve(rng.random(len(chances)) < chances, chances)
    assert len(means) == 10
    assert means[-1] > 0.35
    np.testing.assert_allclose(shares, means, atol=0.03)
