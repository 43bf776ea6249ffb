"""probability=True."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import svm
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from fastsvm import SVC, LinearSVC, NuSVC, NystroemSVC
from fastsvm._core.dual import calibration_folds, fit_sigmoid
from fastsvm._core.kernel import couple
from tests.problems import assert_alike, assert_same_bits, blobs, noise
from tests.sweeps import in_turn

CLASSIFIERS = pytest.mark.parametrize("kind", [SVC, NuSVC])


@CLASSIFIERS
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.quick_one_in(3)
def test_close_to_scikit_learn(kind, classes):
    X, y = blobs(1600, 4, classes)
    y[:40] = 0
    params = {"probability": True, "random_state": 0} | ({"nu": 0.8} if kind is NuSVC else {})
    ours, theirs = kind(**params).fit(X, y), getattr(svm, kind.__name__)(**params).fit(X, y)
    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.02
    assert_alike(ours.probB_, theirs._probB, atol=0.2)
    np.testing.assert_allclose(ours.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_array_equal(ours.predict_log_proba(X), np.log(ours.predict_proba(X)))
    ours.probA_, ours.probB_ = theirs._probA, theirs._probB
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=6e-3)


@CLASSIFIERS
def test_folds_are_real_cross_validation(kind):
    X, y = blobs(300)
    X, y, weights = X[np.argsort(-y)], np.sort(y)[::-1].copy(), np.linspace(0.8, 1.2, 300)  # in the variables' order
    folds, values = calibration_folds(y, 2, np.random.default_rng(7).integers(2**63)), np.empty(300)
    for out in (folds == fold for fold in range(5)):
        values[out] = kind(gamma=0.3, tol=1e-6).fit(X[~out], y[~out], weights[~out]).decision_function(X[out])
    model = kind(gamma=0.3, tol=1e-6, probability=True, random_state=7).fit(X, y, weights)
    np.testing.assert_allclose((model.probA_[0], -model.probB_[0]), fit_sigmoid(values, y, weights), atol=1e-4)


def test_folds_share_each_class_evenly_and_follow_the_seed():
    labels = np.repeat([2, 0, 1], [52, 1, 23])
    folds = calibration_folds(labels, 3, 0)
    assert folds[52] == -1
    assert [np.ptp(np.bincount(folds[labels == label])) for label in (1, 2)] == [1, 1]
    assert np.mean(folds == calibration_folds(labels, 3, 1)) < 0.4


def test_the_sigmoid_minimises_platts_loss():
    rng = np.random.default_rng(0)
    values, weights = 50 * rng.normal(size=400), rng.uniform(0.1, 3, 400)
    is_positive = rng.random(400) < expit(values / 20 + 1)
    positives, negatives = weights[is_positive].sum(), weights[~is_positive].sum()
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(x):
        z = x[0] * values + x[1]
        return weights @ (targets * np.logaddexp(0, z) + (1 - targets) * np.logaddexp(0, -z))

    expected = minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-10).x
    np.testing.assert_allclose(fit_sigmoid(values, is_positive.astype(np.intp), weights), expected, rtol=1e-4)


def test_coupling_recovers_consistent_probabilities():
    truth = np.random.default_rng(0).dirichlet(np.ones(6), size=50)
    first, second = np.triu_indices(6, 1)
    log_odds = np.ascontiguousarray(np.log(truth[:, first] / truth[:, second]))
    np.testing.assert_allclose(couple(log_odds, 6), truth, atol=5e-3)


@CLASSIFIERS
def test_seeded_and_leaves_the_model_alone(kind):
    X, y = blobs(900, classes=3)
    first, same, other = (
        kind(probability=True, random_state=s, n_jobs=n).fit(X, y) for s, n in ((1, 1), (1, 5), (2, 1))
    )
    np.testing.assert_array_equal(first.predict_proba(X), same.predict_proba(X))
    assert (first.probA_ != other.probA_).all()
    assert_same_bits(first, kind().fit(X, y))
    twins = [kind(probability=True, random_state=np.random.RandomState(3)).fit(X, y).probA_ for _ in range(2)]
    np.testing.assert_array_equal(*twins)


@CLASSIFIERS
@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"]])
def test_two_points(kind, labels):
    model = kind(probability=True).fit([[0], [1]], labels)
    chances = model.predict_proba([[0], [1]])
    assert model.classes_[chances.argmax(axis=1)].tolist() == labels
    assert chances.max() == pytest.approx(2 / 3, abs=1e-3)


@CLASSIFIERS
@pytest.mark.parametrize("rows", [4, 7, 60])
@pytest.mark.parametrize("seed", range(5))
def test_probability_rises_with_the_decision_value_even_on_noise(kind, rows, seed):
    X = noise(rows, seed=seed)[0]
    model, queries = kind(probability=True, random_state=seed).fit(X, np.arange(rows) % 2), noise(30, seed=9)[0]
    assert (np.diff(model.predict_proba(queries)[np.argsort(model.decision_function(queries)), 1]) > 0).all()


CALIBRATED = [SVC, partial(NuSVC, nu=0.1), LinearSVC, partial(LinearSVC, multi_class="crammer_singer"), NystroemSVC]


@pytest.mark.parametrize(("make", "shares"), in_turn(CALIBRATED, [[0.94, 0.06], [0.8, 0.1, 0.1]]))
def test_class_weights_leave_the_probabilities_true_and_sample_weights_count(make, shares):
    rng = np.random.default_rng(0)
    y = rng.choice(len(shares), 1200, p=shares)
    X, weights = rng.normal(size=(1200, 12)) + 2 * np.eye(12)[y], 1.0 + (y == 1)
    for sample_weight in (None, weights):
        model = make(probability=True, class_weight="balanced", random_state=0).fit(X, y, sample_weight)
        y_new = rng.choice(len(shares), 4000, p=(truth := np.bincount(y, sample_weight)) / truth.sum())
        chances = model.predict_proba(rng.normal(size=(4000, 12)) + 2 * np.eye(12)[y_new])
        np.testing.assert_allclose(chances.mean(axis=0), np.bincount(y_new) / 4000, atol=0.025)


@pytest.mark.parametrize("off", [False, "deprecated"])
def test_absent_unless_asked_for(off):
    X, y = blobs()
    model = SVC(probability=off).fit(X, y)
    assert (hasattr(model, "predict_proba"), hasattr(model, "predict_log_proba"), model.probA_.shape) == (0, 0, (0,))
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)


def test_folds_of_an_unscaled_linear_problem_converge():
    X, y = load_breast_cancer(return_X_y=True)
    chances = SVC(kernel="linear", C=100, probability=True, random_state=0).fit(X, y).predict_proba(X)
    assert (chances.argmax(axis=1) == y).mean() > 0.95


def test_a_fold_that_stops_early_is_reported():
    X, y = blobs(600)
    model = SVC(warm_start=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="fold of its calibration"):
        model.set_params(probability=True, max_iter=5).fit(X, y)
