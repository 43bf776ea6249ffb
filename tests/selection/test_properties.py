"""On awkward jobs, each of our functions gives what scikit-learn's gives with the same estimator.

Two fits that are within `tol` need not be equal. So `tol` is small, values are compared to ROOM, and a label is
excused only if a plain fit has a value within ROOM of zero. Leave-one-out's labels have no such excuse.
"""

import numpy as np
import pandas as pd
from hypothesis import assume, given
from hypothesis import strategies as st
from joblib import parallel_config
from scipy import sparse
from sklearn import model_selection as theirs
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import make_scorer

from fastsvm import SVC, SVR, LinearSVC, LinearSVR
from fastsvm import model_selection as ours
from tests.problems import assert_alike
from tests.selection.cases import CLASSIFIERS, DEFINITE_KERNELS, REGRESSORS, cases, outcome, seeds, taking_shortcuts

TOL = 1e-8
ROOM = 1e-3  # ten times the root of TOL: an objective that is off by t allows weights that are off by the root of 2 t
ONE_OUT = {"cv": theirs.LeaveOneOut(), "shares_a_matrix": False}
ALL_KERNELS = [*DEFINITE_KERNELS, "sigmoid"]

any_case = cases([SVC, *CLASSIFIERS, *REGRESSORS], TOL, ALL_KERNELS)
containers = st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_matrix, pd.DataFrame, np.ndarray.tolist])
workers = st.sampled_from([None, 2])


class Miscounting:
    """It has one fold more than it says."""

    def split(self, X, y=None, groups=None):
        return theirs.KFold(4).split(X)

    def get_n_splits(self, X=None, y=None, groups=None):
        return 3


def splitting(name, rows, seed):
    """The arguments for a way to split."""
    rng = np.random.default_rng(seed)
    everyone = np.arange(rows)
    thirds = [everyone % 3 == part for part in range(3)]
    ways = {
        "number": {"cv": 3},
        "shuffled": {"cv": theirs.KFold(3, shuffle=True, random_state=seed)},
        "one out": {"cv": theirs.LeaveOneOut()},
        "groups": {"cv": theirs.LeaveOneGroupOut(), "groups": rng.permutation(everyone % 3)},
        "repeated rows": {"cv": [(rng.choice(everyone[~held], 2 * rows), everyone[held]) for held in thirds]},
        "tested on its own rows": {"cv": [(everyone, everyone[held]) for held in thirds]},
        "masks": {"cv": [(~held, held) for held in thirds]},
        "from the end": {"cv": [(everyone[~held] - rows, everyone[held] - rows) for held in thirds]},
        "overlapping": {"cv": theirs.ShuffleSplit(3, test_size=0.4, random_state=seed)},
        "growing": {"cv": theirs.TimeSeriesSplit(3)},
        "miscounting": {"cv": Miscounting()},
    }
    return ways[name]


PARTITIONS = ["number", "shuffled", "groups", "repeated rows", "tested on its own rows", "miscounting"]
ODD_SPLITTERS = ["masks", "from the end", "overlapping", "growing"]
splitters = st.sampled_from([*PARTITIONS, "one out", *ODD_SPLITTERS])


def mean_by_index(y, values):
    """It works only if y is still a Series, with its own index."""
    return float(np.average(values.reshape(len(y), -1)[:, 0], weights=y.index))


def mean_unless_first(y, values):
    if 1 in y.index:
        raise ArithmeticError("This fold has the first row.")
    return float(values.mean())


def scorers(model):
    method = "decision_function" if is_classifier(model) else "predict"
    made = [make_scorer(function, response_method=method) for function in (mean_by_index, mean_unless_first)]
    if is_classifier(model):
        return st.sampled_from([None, *made, "accuracy", "f1_macro", "balanced_accuracy"])
    return st.sampled_from(["neg_mean_absolute_error", *made, "neg_root_mean_squared_error", "neg_max_error"])


def as_series(y):
    return pd.Series(y, index=1 + np.arange(len(y)))


def distances_from_a_tie(model, values):
    """For each row of decision values."""
    values = values.reshape(len(values), -1)
    if isinstance(model, LinearSVC) and values.shape[1] > 1:
        return np.ptp(np.sort(values)[:, -2:], axis=1)
    return np.abs(values).min(axis=1)


def has_a_tie(model, X, y):
    """A scorer."""
    return float(distances_from_a_tie(model, model.decision_function(X)).min() < ROOM)


def both(name, *arguments, n_jobs=None, shares_a_matrix=True, **options):
    """Our result and scikit-learn's, which are None if both raise the same error. Their warnings must agree too."""
    wanted = outcome(getattr(theirs, name), *arguments, **options)
    assume(ConvergenceWarning not in wanted.warnings)  # such a fit is no measure
    with taking_shortcuts(shares_a_matrix), parallel_config("sequential"):  # other processes' warnings would be lost
        found = outcome(getattr(ours, name), *arguments, n_jobs=n_jobs, **options)
    assert found.error == wanted.error
    assert found.error or found.warnings == wanted.warnings
    return found.result, wanted.result


@given(any_case, splitters, seeds, containers, workers, st.sampled_from([np.nan, -7.0, "raise"]), st.data())
def test_cross_val_score(case, splitter, seed, container, n_jobs, error_score, data):
    job = case.model, container(case.X), as_series(case.y)
    options = splitting(splitter, len(case.y), seed)
    scoring = data.draw(scorers(case.model))
    found, wanted = both("cross_val_score", *job, scoring=scoring, error_score=error_score, n_jobs=n_jobs, **options)
    if wanted is None:
        return
    assert found.shape == wanted.shape
    is_compared = np.ones(len(wanted), bool)
    if is_classifier(case.model) and not callable(scoring):
        is_compared = outcome(theirs.cross_val_score, *job, scoring=has_a_tie, **options).result != 1
    assert_alike(found[is_compared], wanted[is_compared], atol=ROOM, rtol=ROOM)


@given(any_case, splitters, seeds, containers, workers)
def test_cross_val_predict(case, splitter, seed, container, n_jobs):
    job = case.model, container(case.X), case.y
    options = splitting(splitter, len(case.y), seed)
    method = "decision_function" if is_classifier(case.model) else "predict"
    found, values = both("cross_val_predict", *job, method=method, n_jobs=n_jobs, **options)
    if values is None:
        return
    assert_alike(found, values, atol=ROOM, rtol=ROOM)
    if is_classifier(case.model):
        found, wanted = both("cross_val_predict", *job, n_jobs=n_jobs, **options)
        is_clear = distances_from_a_tie(case.model, values) > ROOM
        np.testing.assert_array_equal(found[is_clear], wanted[is_clear], strict=True)


@given(any_case, st.sampled_from(PARTITIONS + ODD_SPLITTERS), seeds, workers, st.data())
def test_permutation_test_score(case, splitter, seed, n_jobs, data):
    job = case.model, case.X, as_series(case.y)
    options = splitting(splitter, len(case.y), seed) | {"n_permutations": 3, "random_state": seed}
    scoring = data.draw(scorers(case.model))
    found, wanted = both("permutation_test_score", *job, scoring=scoring, n_jobs=n_jobs, **options)
    if wanted is None:
        return
    scores = np.append(found[0], found[1])
    wanted_scores = np.append(wanted[0], wanted[1])
    is_compared = np.ones(4, bool)
    if is_classifier(case.model) and not callable(scoring):
        ties = outcome(theirs.permutation_test_score, *job, scoring=has_a_tie, **options).result
        is_compared = np.append(ties[0], ties[1]) == 0
    assert_alike(scores[is_compared], wanted_scores[is_compared], atol=ROOM, rtol=ROOM)
    assert found[2] == np.mean(scores >= scores[0])
    if is_compared.all() and not np.isclose(wanted[1], wanted[0], atol=2 * ROOM, rtol=2 * ROOM).any():
        assert found[2] == wanted[2]


@given(cases([SVC], 1e-3, classes=(2, 2, 2, 3, 5)), st.booleans(), st.sampled_from([None, {1: 3.0}, {0: 0.0}]))
def test_leaving_one_out_gives_the_very_labels_at_the_default_tol(case, break_ties, class_weight):
    model = case.model.set_params(decision_function_shape="ovr", break_ties=break_ties, class_weight=class_weight)
    found, wanted = both("cross_val_predict", model, case.X, case.y, **ONE_OUT)
    np.testing.assert_array_equal(found, wanted, strict=True)


@given(cases([SVC, SVR], 1e-5), st.sampled_from(["ovo", "ovr"]))
def test_leaving_one_out_gives_the_values(case, shape):
    model = case.model
    method = "predict"
    if is_classifier(model):
        model.set_params(decision_function_shape=shape)
        method = "decision_function"
    found, wanted = both("cross_val_predict", model, case.X, case.y, method=method, **ONE_OUT)
    assert_alike(found, wanted, atol=1e-5**0.5, rtol=1e-5**0.5)


@given(cases([SVC, SVR], TOL, ["rbf"]), st.sampled_from(["number", "one out", "repeated rows"]), seeds)
def test_a_precomputed_kernel(case, splitter, seed):
    centred = case.X - case.X.mean(axis=0)
    model = clone(case.model).set_params(kernel="precomputed")
    method = "decision_function" if is_classifier(model) else "predict"
    options = splitting(splitter, len(case.y), seed)
    found, wanted = both("cross_val_predict", model, centred @ centred.T, case.y, method=method, **options)
    if wanted is not None:
        assert_alike(found, wanted, atol=ROOM, rtol=ROOM)


@given(cases([LinearSVC, LinearSVR], TOL), seeds)
def test_linear_models_on_long_rows(case, seed):
    method = "decision_function" if is_classifier(case.model) else "predict"
    found, wanted = both("cross_val_predict", *case, method=method, **splitting("repeated rows", len(case.y), seed))
    if wanted is not None:
        assert_alike(found, wanted, atol=ROOM, rtol=ROOM)
