"""Jobs on which a shortcut once gave another answer than plain refits, or a later one."""

import threading
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as theirs
from sklearn import svm
from sklearn.metrics import make_scorer

from fastsvm import SVC, LinearSVC, LinearSVR
from fastsvm import model_selection as ours
from fastsvm._selection import leave_one_out, left_out, sharing
from fastsvm._selection.refits import Refits
from tests.problems import assert_alike, blobs, noise
from tests.selection.cases import counting_plain_fits, outcome, taking_shortcuts

ONE_OUT = theirs.LeaveOneOut()
NARROW_AND_WIDE = pytest.mark.parametrize("features", [4, 600])


def overlapping(seed):
    y = np.arange(41) % 2
    return np.random.default_rng(seed).normal(size=(41, 2)) + 0.5 * y[:, None], y


def test_leaving_one_out_where_the_bias_jumps():
    X, y = overlapping(69)
    scores = ours.cross_val_score(SVC(C=0.1), X, y, cv=ONE_OUT)
    assert scores.mean() == pytest.approx(0.268, abs=5e-4)
    assert_alike(scores, theirs.cross_val_score(svm.SVC(C=0.1), X, y, cv=ONE_OUT))


@pytest.mark.parametrize("C", [0.01, 0.1])
@pytest.mark.quick_one_in(2)
def test_leaving_one_out_at_a_small_c(C):
    for seed in range(10):
        found, wanted = (home.cross_val_predict(SVC(C=C), *overlapping(seed), cv=ONE_OUT) for home in (ours, theirs))
        assert_alike(found, wanted)


@pytest.mark.parametrize("has_seconds", [False, pytest.param(True, marks=pytest.mark.long)])
def test_long_rows_with_a_column_of_epoch_seconds(has_seconds):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = rng.normal(size=(60, 2000)) + 0.25 * (y[:, None] - 0.5)
    X[:, 0] += 1.7e9 * has_seconds
    with counting_plain_fits() as plain_fits:
        scores = ours.cross_val_score(LinearSVC(), X, y)
    assert_alike(scores, theirs.cross_val_score(LinearSVC(), X, y))
    assert scores.mean() > 0.9
    assert len(plain_fits) == 5 * has_seconds


def test_a_column_of_epoch_seconds_leaves_short_rows_too_few_digits():
    X, _ = noise(60, 2000)
    assert sharing.ShortRows.of(X, 1) is not None
    X[:, 0] += 1.7e9
    assert sharing.ShortRows.of(X, 1) is None


def test_long_rows_where_a_range_of_intercepts_is_optimal():
    X, _ = noise(20, 600)
    y = np.random.default_rng(1).normal(size=20)
    model = LinearSVR(C=1e-4, penalize_intercept=False, tol=1e-8)
    assert_alike(ours.cross_val_predict(model, X, y), theirs.cross_val_predict(model, X, y), atol=1e-4)


def test_rows_whose_products_nearly_overflow():
    y = np.arange(15) % 2
    job = LinearSVR(), 1e145 * np.abs(np.random.default_rng(0).normal(size=(15, 50)) + y[:, None]), y
    with taking_shortcuts(), counting_plain_fits() as plain_fits:
        found, wanted = (outcome(home.cross_val_predict, *job, cv=3) for home in (ours, theirs))
    assert found.error is None
    assert len(plain_fits) == 3
    assert_alike(found.result, wanted.result)


def test_a_fit_that_could_not_be_proved_is_not_tried():
    with mock.patch.object(LinearSVC, "fit", autospec=True, side_effect=LinearSVC.fit) as fit:
        ours.cross_val_score(LinearSVC(multi_class="crammer_singer"), *blobs(30, 600, 3))
    assert fit.call_count == 5


class Misreporting:
    def __init__(self, reported):
        self.reported = reported

    def split(self, X, y=None, groups=None):
        return theirs.KFold(6).split(X)

    def get_n_splits(self, X=None, y=None, groups=None):
        return self.reported


@NARROW_AND_WIDE
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("reported", [4, 9])
def test_a_splitter_that_misreports_its_count(reported, n_jobs, features):
    job = SVC(tol=1e-8), *blobs(60, features)
    cv = Misreporting(reported)
    scores = ours.cross_val_score(*job, cv=cv, n_jobs=n_jobs)
    assert len(scores) == 6
    assert_alike(scores, theirs.cross_val_score(*job, cv=cv))
    assert_alike(ours.cross_val_predict(*job, cv=cv, n_jobs=n_jobs), theirs.cross_val_predict(*job, cv=cv))
    assert ours.permutation_test_score(*job, cv=cv, n_permutations=1, n_jobs=n_jobs)[0] == scores.mean()


@NARROW_AND_WIDE
def test_a_scorer_gets_the_series_with_its_index(features):
    """A label is also a position in a bare array, so a lookup in one would not even fail."""
    X, y = blobs(60, features)
    series = pd.Series(y, np.arange(60)[::-1] % 20)
    scoring = make_scorer(lambda truth, _: sum(label * truth[label] for label in range(20)))
    scores = ours.cross_val_score(SVC(), X, series, cv=theirs.KFold(3), scoring=scoring)
    assert scores.tolist() == (y.reshape(3, 20) @ np.arange(20)[::-1]).tolist()


@NARROW_AND_WIDE
def test_a_scorer_that_raises_gets_the_error_score(features):
    X, y = blobs(60, features)
    y[:20] = 0
    y[20:] = np.arange(40) % 2
    y[40:50] = 1

    def rows_for_each_positive(truth, _):
        if not truth.any():
            raise RuntimeError("This fold has no positive.")
        return len(truth) // truth.sum()

    job = SVC(), X, y
    options = {"cv": theirs.KFold(3), "scoring": make_scorer(rows_for_each_positive)}
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert ours.cross_val_score(*job, error_score=-1, **options).tolist() == [-1, 2, 1]
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert_alike(ours.cross_val_score(*job, **options), [np.nan, 2, 1])
    with pytest.raises(RuntimeError, match="no positive"):
        ours.cross_val_score(*job, error_score="raise", **options)


@pytest.mark.parametrize("name", ["cross_val_score", "cross_val_predict"])
def test_leaving_one_out_warns_that_groups_are_ignored(name):
    job = SVC(), *blobs(40)
    found, wanted = (outcome(getattr(home, name), *job, cv=ONE_OUT, groups=np.arange(40)) for home in (ours, theirs))
    assert found.warnings == wanted.warnings


@pytest.mark.parametrize("name", ["cross_val_score", "cross_val_predict"])
@pytest.mark.parametrize("bug", [ValueError, TypeError, IndexError])
@pytest.mark.parametrize(
    ("owner", "step", "model", "cv"),
    [
        (sharing, "whole_matrix", SVC(), 5),
        (sharing.KernelValues, "part", SVC(), 5),
        (sharing.KernelValues, "is_proved", SVC(), 5),
        (sharing.ShortRows, "part", LinearSVC(), 5),
        (sharing.ShortRows, "is_proved", LinearSVC(), 5),
        (leave_one_out, "fold_gammas", SVC(), ONE_OUT),
        (left_out, "keeps_sign", SVC(), ONE_OUT),
        (left_out.SolvedProblem, "value_without", SVC(), ONE_OUT),
    ],
)
def test_a_bug_in_a_shortcut_is_seen(owner, step, model, cv, bug, name):
    with mock.patch.object(owner, step, side_effect=bug("a bug")), pytest.raises(bug, match="a bug"):
        getattr(ours, name)(model, *blobs(60, 600), cv=cv)


def test_a_malformed_part_of_the_shared_matrix_is_seen():
    part = sharing.KernelValues.part

    def lopsided(self, train, test):
        right = part(self, train, test)
        return right._replace(train=right.train[:, 1:])

    with mock.patch.object(sharing.KernelValues, "part", lopsided), pytest.raises(ValueError, match="square"):
        ours.cross_val_score(SVC(), *blobs(60, 600))


@pytest.mark.parametrize(("features", "cv"), [(4, 5), (600, 5), (4, ONE_OUT)], ids=["plain", "shared", "one out"])
def test_class_weight_means_the_same_on_every_route(features, cv):
    """For decision values scikit-learn numbers the labels from 0, so the key 1 then means the label 2."""
    X, y = blobs(60, features)
    options = {"cv": cv, "method": "decision_function"}
    parameters = {"C": 0.3, "gamma": 1 / features, "class_weight": {1: 5}, "tol": 1e-7}
    with counting_plain_fits() as plain_fits:
        found = ours.cross_val_predict(SVC(**parameters), X, y + 1, **options)
    assert len(plain_fits) == (5 if (features, cv) == (4, 5) else 0)
    handed_back = ours.cross_val_predict(SVC(**parameters), X, y + 1, params={"sample_weight": np.ones(60)}, **options)
    wanted = theirs.cross_val_predict(svm.SVC(**parameters), X, y + 1, **options)
    assert_alike(found, wanted, atol=1e-4)
    assert_alike(handed_back, wanted, atol=1e-4)
    assert found.mean() > 0


@pytest.mark.parametrize(
    ("name", "model", "shape", "options"),
    [
        ("cross_val_score", SVC(C=1e4), (20_000, 10), {}),
        ("cross_val_predict", SVC(C=1e4), (20_000, 10), {}),
        ("cross_val_predict", SVC(C=1e3, gamma=0.1), (2500, 10), {"cv": ONE_OUT}),
        ("permutation_test_score", SVC(), (60, 600), {"n_permutations": 10**6}),
    ],
)
@pytest.mark.quick_one_in(3)
def test_ctrl_c_stops_both_workers(name, model, shape, options, ctrl_c):
    X, y = noise(*shape)
    threads = threading.active_count()
    assert ctrl_c(lambda: getattr(ours, name)(model, X, y, n_jobs=2, **options), after=0.5) < 0.5
    assert threading.active_count() == threads


def test_leaving_one_out_of_many_small_classes_is_one_plain_fit_a_row():
    """Solving 435 pairs one by one, and again for each row, would take several times as long."""
    X, y = blobs(300, 5, 30)
    model = SVC().fit(X, y)
    with (
        mock.patch.object(leave_one_out, "SolvedProblem") as solve_pair,
        mock.patch.object(leave_one_out, "whole_matrix") as make_matrix,
        mock.patch.object(Refits, "_fit_plainly", side_effect=lambda _, fold, targets: (model, X[fold.test])) as fit,
    ):
        ours.cross_val_score(SVC(), X, y, cv=ONE_OUT)
    assert not solve_pair.called
    assert not make_matrix.called
    assert fit.call_count == 300
