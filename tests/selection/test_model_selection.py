"""Our cross-validation gives what scikit-learn's gives, by every route."""

import inspect
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as theirs
from sklearn import svm
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVR, LinearSVC, NuSVC, NuSVR
from fastsvm import model_selection as ours
from fastsvm._selection.refits import Refits
from tests.problems import assert_alike, blobs, counts

TIGHT = {"tol": 1e-8}


@pytest.fixture
def plain_fits(monkeypatch):
    """scikit-learn's functions are out of reach. The list has whether each fit was on the shared matrix."""
    found = []
    fit = Refits._run

    def record(self, *arguments):
        for fitted in fit(self, *arguments):
            found.append(fitted.held_out.shape[1] != self.X.shape[1])
            yield fitted

    monkeypatch.setattr(ours, "getattr", lambda x, *rest: None if x is theirs else getattr(x, *rest), raising=False)
    monkeypatch.setattr(Refits, "_run", record)
    return found


def uneven(rows, features, classes=3):
    """The rows' sizes differ, so each fold has a gamma of its own."""
    X, y = counts(rows, features, classes, 0.9)
    return X * np.random.default_rng(0).uniform(0.3, 2, (rows, 1)) + 0.1 * y[:, None], y


@pytest.mark.parametrize("name", ours.__all__)
def test_signatures(name):
    mine, wanted = (inspect.signature(getattr(home, name)).parameters.values() for home in (ours, theirs))
    assert [(p.name, p.kind, repr(p.default)) for p in mine] == [(p.name, p.kind, repr(p.default)) for p in wanted]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("features", [5, 500])
@pytest.mark.parametrize(
    "model",
    [
        *(SVC(kernel=kernel, coef0=0.5, **TIGHT) for kernel in ("linear", "rbf", "tanimoto")),
        SVC(kernel="chi2", tol=1e-7),
        SVC(kernel="poly", coef0=0.5, tol=1e-6),
        SVC(gamma="auto", class_weight="balanced", **TIGHT),
        NuSVC(nu=0.8, **TIGHT),
        SVR(**TIGHT),
        NuSVR(kernel="laplacian", **TIGHT),
        LinearSVC(C=0.1, tol=1e-6, random_state=0),
    ],
    ids=str,
)
@pytest.mark.quick_one_in(7)
def test_folds(model, features, form, plain_fits):
    X, y = uneven(70, features)
    X, method = form(X), "decision_function" if hasattr(model, "decision_function") else "predict"
    found = ours.cross_val_predict(model, X, y, method=method)
    assert_alike(found, theirs.cross_val_predict(model, X, y, method=method), atol=1e-5)
    assert plain_fits == [features > 5] * 5
    assert_alike(ours.cross_val_score(model, X, y, n_jobs=2), theirs.cross_val_score(model, X, y), atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": theirs.ShuffleSplit(4, random_state=0), "scoring": "roc_auc"},
        {"cv": theirs.GroupKFold(3), "groups": np.arange(60) % 6, "scoring": "f1"},
        {"cv": [(np.arange(60) < 40, np.arange(60) >= 40)], "scoring": "neg_log_loss"},
    ],
)
def test_splitters_and_scorers(options, plain_fits):
    (X, y), model = uneven(60, 500, 2), SVC(probability=True, random_state=0, **TIGHT)
    assert_alike(
        ours.cross_val_score(model, X, y, **options), theirs.cross_val_score(model, X, y, **options), atol=1e-5
    )


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("groups", [None, np.arange(40) % 4])
@pytest.mark.parametrize("n_jobs", [None, 3])
def test_permutations(groups, n_jobs, plain_fits):
    X, y = blobs(40, 600, spread=0.2)
    options = {
        "n_permutations": 15,
        "groups": groups,
        "random_state": 4,
        "cv": 3 if groups is None else theirs.GroupKFold(2),
    }
    found = ours.permutation_test_score(SVC(kernel="linear", **TIGHT), X, y, n_jobs=n_jobs, **options)
    wanted = theirs.permutation_test_score(svm.SVC(kernel="linear", **TIGHT), X, y, **options)
    for each, other in zip(found, wanted, strict=True):
        assert_alike(each, other)
    assert set(plain_fits) == {True}


LEFT_OUT_MODELS = {
    "rbf": SVC(),
    "weighted": SVC(C=30, gamma=0.1, class_weight={0: 2}),
    "linear": SVC(kernel="linear"),
    "laplacian": SVC(kernel="laplacian"),
    "regression": SVR(),
}
QUICK = [("rbf", 1e-7, 2), ("weighted", 1e-3, 3), ("linear", 1e-7, 3), ("laplacian", 1e-3, 2), ("regression", 1e-3, 2)]


@pytest.mark.parametrize(
    ("name", "tol", "classes"),
    [
        pytest.param(*case, marks=() if case in QUICK else pytest.mark.long)
        for case in product(LEFT_OUT_MODELS, [1e-3, 1e-7], [2, 3])
    ],
)
@pytest.mark.quick_one_in(3)
def test_leaving_one_out(name, tol, classes, plain_fits):
    model = clone(LEFT_OUT_MODELS[name])
    (X, y), cv = uneven(160, 6, classes), theirs.LeaveOneOut()
    method, extra = (
        ("predict", {}) if isinstance(model, SVR) else ("decision_function", {"decision_function_shape": "ovo"})
    )
    found = ours.cross_val_predict(model.set_params(tol=tol, **extra), X, y, cv=cv, method=method)
    assert len(plain_fits) < 64 or tol < 1e-3
    labels, scores = (
        ours.cross_val_predict(model, X, y, cv=cv),
        ours.cross_val_score(model, X, y, cv=cv, scoring="neg_mean_absolute_error" if method == "predict" else None),
    )
    wanted = theirs.cross_val_predict(model.set_params(tol=1e-9), X, y, cv=cv, method=method)
    assert_alike(found, wanted, atol=50 * tol)
    is_clear = np.abs(wanted.reshape(160, -1)).min(axis=1) > 50 * tol
    np.testing.assert_allclose(labels[is_clear], theirs.cross_val_predict(model, X, y, cv=cv)[is_clear], atol=50 * tol)
    np.testing.assert_allclose(scores, -np.abs(labels - y) if method == "predict" else labels == y)


@pytest.mark.parametrize(("features", "cv"), [(500, theirs.KFold(4)), (4, theirs.LeaveOneOut())])
@pytest.mark.parametrize("size", [3, 1e6])
def test_nothing_leaks_from_a_held_out_row(features, cv, size):
    X, y = uneven(80, features, 2)
    X[0] = size * np.abs(X).max()
    train, test = next(cv.split(X))
    wanted = svm.SVC(tol=1e-8).fit(X[train], y[train]).decision_function(X[test])
    found = ours.cross_val_predict(SVC(tol=1e-6), X, y, cv=cv, method="decision_function")
    np.testing.assert_allclose(found[test], wanted, atol=1e-4)


def outcome(function, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = repr(np.round(function(*arguments, **options), 6))
        except Exception as error:
            result = type(error), str(error)[:60]
    return result, {warning.category for warning in caught}


@pytest.mark.parametrize(
    ("name", "model", "options"),
    [
        ("cross_val_score", make_pipeline(StandardScaler(), SVC()), {}),
        ("cross_val_score", svm.SVC(), {}),
        ("cross_val_score", SVC(), {"params": {"sample_weight": np.arange(60.0)}}),
        ("cross_val_score", SVC(kernel="linear"), {"scoring": lambda model, X, y: model.coef_.sum()}),
        ("cross_val_score", SVC(), {"scoring": "unheard of"}),
        ("cross_val_score", SVC(C=-1), {}),
        ("cross_val_score", SVC(max_iter=2), {}),
        ("cross_val_score", SVC(), {"cv": [(np.arange(1), np.arange(9)), (np.arange(30), np.arange(9))]}),
        ("cross_val_score", SVR(), {"cv": theirs.LeaveOneOut()}),
        ("cross_val_predict", SVC(), {"cv": theirs.ShuffleSplit(2, random_state=0)}),
        ("cross_val_predict", SVC(), {"method": "predict_proba"}),
    ],
)
def test_the_rest_is_scikit_learns(name, model, options):
    mine, wanted = (outcome(getattr(home, name), model, *blobs(60, 400), **options) for home in (ours, theirs))
    assert mine == wanted


def test_a_job_that_is_handed_back_draws_the_same_folds(capsys):
    X, y = blobs(60)
    found = [
        outcome(
            home.cross_val_score,
            SVC(max_iter=2),
            X,
            y,
            cv=theirs.KFold(shuffle=True, random_state=np.random.RandomState(0)),
        )
        for home in (ours, theirs)
    ]
    assert found[0] == found[1]
    ours.cross_val_score(SVC(), X, y, verbose=1)
    assert "cross-validation: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("model", [SVC(C=0.5, tol=1e-6), SVR(C=0.1, tol=1e-6)], ids=str)
def test_folds_without_a_free_variable(model):
    X, y = np.random.default_rng(24).normal(size=(20, 2)), np.arange(20) % 2
    options = {"cv": theirs.LeaveOneOut(), "method": "decision_function" if isinstance(model, SVC) else "predict"}
    for tol in (1e-3, 1e-8):
        found, wanted = (home.cross_val_predict(model.set_params(tol=tol), X, y, **options) for home in (ours, theirs))
        assert_alike(found, wanted, atol=1e-4 + 2 * tol)
