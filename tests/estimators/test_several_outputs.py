"""Several targets or labels on one kernel give what a model for each gives."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

import fastsvm
from fastsvm import SVC, SVDD, SVR, LinearSVC, NuSVC, NuSVR, QuantileSVR, plot
from fastsvm.io import dump_svmlight_file, write_liblinear_model, write_libsvm_model
from tests.problems import assert_same_bits, outputs, several

FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
MODELS = [
    (SVR, {}),
    (SVR, {"kernel": "linear"}),
    (SVC, {"class_weight": "balanced"}),
    (SVC, {"kernel": "linear", "class_weight": {1: 3}}),
    (SVC, {"kernel": lambda A, B: A @ B.T / A.shape[1]}),
    (LinearSVC, {"class_weight": "balanced"}),
    (LinearSVC, {"penalty": "l1", "C": 0.1}),
]


@pytest.mark.quick_one_in(5)
@FORMS
@pytest.mark.parametrize(("rows", "features", "columns"), [(150, 6, 2), (400, 6, 5), (300, 400, 3)])
@pytest.mark.parametrize(("kind", "options"), MODELS)
def test_each_column_is_its_own_model(kind, options, rows, features, columns, form):
    X, Y = several(kind, rows, features, columns)
    options, weights = options | {"tol": 1e-9}, np.arange(rows) % 3
    model = kind(**options).fit(form(X), Y, weights)
    apart = [kind(**options).fit(form(X), y, weights) for y in Y.T]
    np.testing.assert_allclose(outputs(model, X), np.transpose([outputs(each, X) for each in apart]), atol=1e-3)
    assert [report.converged for report in model.report_] == [True] * columns
    score = metrics.r2_score if kind is SVR else metrics.accuracy_score
    assert model.score(X, Y, weights) == pytest.approx(score(Y, model.predict(X), sample_weight=weights))
    if kind is not LinearSVC:
        assert set(model.support_) == {row for each in apart for row in each.support_}


@pytest.mark.parametrize("kind", [SVR, SVC])
def test_threads_and_the_cache_change_no_bit(kind):
    X, Y = several(kind, 2500, 40, 4)
    for options in ({"n_jobs": 1}, {"n_jobs": 3, "cache_size": 9}):
        assert_same_bits(kind(n_jobs=2).fit(X, Y), kind(**options).fit(X, Y))


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
def test_labels_in_any_container_and_constant_ones(kind):
    X, Y = several(kind, 200, 5, 4)
    Y[:, 1], Y[:, 2] = 0, 1
    model = kind(probability=True, random_state=0).fit(X, Y)
    assert (model.predict(X + 1)[:, 1:3] == [0, 1]).all()
    assert (model.predict_proba(X)[:, 1:3].round(1) == [0, 1]).all()
    alone = kind(probability=True, random_state=0).fit(X, Y[:, 3])
    np.testing.assert_allclose(model.predict_proba(X)[:, 3], alone.predict_proba(X)[:, 1], atol=1e-3)
    for given in (Y.tolist(), Y > 0, sparse.csr_array(Y), pd.DataFrame(Y)):
        np.testing.assert_array_equal(kind().fit(X, given).decision_function(X), model.decision_function(X))
    with pytest.raises(ValueError, match=r"holds 2 \(row 0, column 2\)"):
        kind().fit(X, Y * [1, 1, 2, 1])
    with pytest.raises(ValueError, match="4 columns"):
        model.score(X, Y[:, 0])


@pytest.mark.parametrize("kind", [SVR, SVC, LinearSVC])
def test_one_column_is_as_before_even_after_several(kind):
    X, Y = several(kind, 90, 4, 2)
    model = kind(warm_start=True).fit(X, Y).fit(X, Y)
    with pytest.warns(UserWarning, match="column-vector"):
        assert model.fit(X, Y[:, :1]).predict(X).shape == (90,)
    assert model.fit(X, Y).predict(X).shape == (90, 2)


@pytest.mark.parametrize("model", [SVR(), SVC(), LinearSVC(), QuantileSVR(quantile=[0.2, 0.7]), SVDD(kernel="poly")])
def test_storing(model, tmp_path):
    X, Y = several(type(model), 90, 4, 3)
    model.fit(X, Y[:, 0] if isinstance(model, QuantileSVR) else Y)
    fastsvm.save(model, tmp_path / "m.fsvm")
    assert model.__getstate__()["format"] == 3
    for twin in (fastsvm.load(tmp_path / "m.fsvm"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(X), model.predict(X), strict=True)
        np.testing.assert_array_equal(outputs(twin, X), outputs(model, X))


def test_refusals(tmp_path):
    X, Y = several(SVC, 60, 4, 2)
    for kind in (NuSVC, NuSVR, QuantileSVR):
        with pytest.raises(ValueError, match="1d array"):
            kind().fit(X, Y)
    with pytest.raises(ValueError, match="1d array"):
        LinearSVC(multi_class="crammer_singer").fit(X, Y)
    for kind, write in ((SVC, write_libsvm_model), (SVR, write_libsvm_model), (LinearSVC, write_liblinear_model)):
        model = kind().fit(X, Y)
        for job, more in ((write, [tmp_path / "m"]), (fastsvm.to_sklearn, []), (plot.decision_boundary, [X])):
            with pytest.raises(ValueError, match="has several"):
                job(model, *more)


@pytest.mark.parametrize("flags", ["", "--solver linear --scale --weight balanced"])
def test_the_command(run, flags):
    X, Y = several(SVC, 200, 5, 3)
    Y[0], names = 0, np.array([2, 5, 11])
    (wide := np.zeros((200, 12), int))[:, names] = Y
    dump_svmlight_file(X, wide, "data", zero_based=False, multilabel=True)
    assert "3 labels" in run(f"train -b 1 {flags} data").out
    predicted = (model := fastsvm.load("data.fsvm")).predict(X)
    assert model.classes_.tolist() == names.tolist()
    assert f"Accuracy = {100 * metrics.accuracy_score(Y, predicted):g}%" in run("predict data data.fsvm out").out
    assert Path("out").read_text().splitlines() == [",".join(map(str, names[row > 0])) for row in predicted]
    run("predict -b 1 --decision-values data data.fsvm out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["probability_11"], model.predict_proba(X)[:, 2], atol=1e-6)
    found = json.loads(run("evaluate --json data data.fsvm").out)
    assert found["micro_f1"] == pytest.approx(metrics.f1_score(Y, predicted, average="micro"))
    assert found["hamming_loss"] == pytest.approx(metrics.hamming_loss(Y, predicted))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(Y, model.decision_function(X)))
    assert json.loads(run(f"train --json -v 3 {flags} data").out)["accuracy"] > 0.4
    assert json.loads(run(f"train --json -v 3 --scoring roc_auc {flags} data").out)["score"] > 0.9
    assert "one label a row" in run("train -v 3 --scoring balanced_accuracy data", fails=True).err
    for command in ("train -c 1e-6 data bad.fsvm", "evaluate data bad.fsvm", "predict data bad.fsvm out"):
        assert "gives every row no label" in run(command).err
    assert "multilabel: True" in run("info data.fsvm").out
    assert "several labels a row" in run(f"train {flags.replace('--scale', '')} data m.model", fails=True).err
    assert "multi-label" in run("train -s 3 data", fails=True).err


def test_one_row_without_a_label_is_still_a_mistake(run):
    Path("data").write_text("1 1:1 2:1\n1:2 2:3\n2 1:3 2:1\n")
    assert "line 2: the row has no label" in run("train data", fails=True).err


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
def test_a_fold_of_labels_is_posed_as_its_own_rows_would_be(class_weight):
    X, Y = several(SVC, 60, 4, 3)
    weights = 1.0 + np.arange(60) % 4
    repeats = np.arange(60) % 3
    members = np.repeat(np.arange(60), repeats)
    model = SVC(class_weight=class_weight)
    training, _ = model._pose(model._validate_rows(X), Y, weights)
    _, fold = model._pose(training, Y, weights, repeats.astype(np.float64))
    _, plain = model._pose(model._validate_rows(X[members]), Y[members], weights[members])

    def signed_costs(problem, rows):
        variables = problem.variables()
        return np.bincount(rows[variables["row"]], variables["upper"] + variables["lower"], minlength=60)

    for label in range(3):
        expected = signed_costs(plain.problems[label], members)
        np.testing.assert_allclose(signed_costs(fold.problems[label], np.arange(60)), expected)
