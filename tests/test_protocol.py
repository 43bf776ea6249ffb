"""The estimators inside scikit-learn's machinery."""

import copy

import matplotlib
import numpy as np
import pytest
import sklearn
from sklearn import svm
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFE
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator

from fastsvm import SVC, SVCCV, SVR, SVRCV, LinearSVC, NuSVC
from tests.problems import FAMILY, OTHERS, blobs, outputs, task

X, y = blobs(150, 5, 3)

# scikit-learn's own classes fail these too: gamma="scale" ignores weights, and tol is loose.
EXPECTED_FAILURES = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        *[(kind, {}) for kind in FAMILY + OTHERS],
        *[(kind, {"kernel": "precomputed"}) for kind in FAMILY if kind is not NuSVC],  # on noise, its margin vanishes
        *[(kind, {"probability": True}) for kind in (SVC, NuSVC)],
        (SVCCV, {"Cs": [1, 10], "gammas": 1, "cv": 2}),
        (SVRCV, {"Cs": [1, 10], "gammas": 1, "epsilons": 1, "cv": 2}),
        (LinearSVC, {"penalty": "l1"}),
        (LinearSVC, {"multi_class": "crammer_singer"}),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(kind, params):
    def failures(estimator):
        return {
            r["check_name"]: r["exception"]
            for r in check_estimator(estimator, on_fail=None)
            if r["exception"] and r["status"] == "failed"
        }

    ours = failures(kind(**params))
    has_twin = hasattr(svm, kind.__name__) and not ours.keys() <= EXPECTED_FAILURES
    allowed = failures(getattr(svm, kind.__name__)(**params)) if has_twin else EXPECTED_FAILURES
    assert {name: error for name, error in ours.items() if name not in allowed} == {}


@pytest.mark.parametrize("kind", FAMILY)
def test_clone_copy_and_repr(kind):
    data = task(kind)
    model = kind(gamma=0.5, tol=1e-4).fit(*data)
    assert not isinstance(model, BaseEstimator)
    assert repr(model) == repr(clone(model)) == repr(getattr(svm, kind.__name__)(gamma=0.5, tol=1e-4))
    assert not hasattr(clone(model), "support_")
    np.testing.assert_array_equal(outputs(copy.deepcopy(model), data[0]), outputs(model, data[0]))
    assert (is_classifier(model), is_regressor(model)) == (kind in (SVC, NuSVC), "SVR" in kind.__name__)
    assert kind.__name__ in estimator_html_repr(make_pipeline(StandardScaler(), model))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"C": [0.1, 1, 10]}, n_jobs=2),
        lambda model: CalibratedClassifierCV(model, ensemble=False),
        OneVsRestClassifier,
        lambda model: RFE(model.set_params(kernel="linear"), n_features_to_select=3),
    ],
)
def test_meta_estimators_give_scikit_learns_results(wrap):
    ours, theirs = (wrap(kind(tol=1e-8)).fit(X, y) for kind in (SVC, svm.SVC))
    method = "decision_function" if hasattr(theirs, "decision_function") else "predict_proba"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)


def test_bagging():
    ours, theirs = (BaggingClassifier(kind(tol=1e-8), random_state=0).fit(X, y) for kind in (SVC, svm.SVC))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("kind", FAMILY)
def test_decision_boundary_display(kind):
    matplotlib.use("agg")
    rows, targets = task(kind, features=2, classes=2)
    params = {"tol": 1e-8} | ({"nu": 0.7, "gamma": 3} if kind is NuSVC else {})
    ours, theirs = (
        DecisionBoundaryDisplay.from_estimator(make(**params).fit(rows, targets), rows, grid_resolution=9).response
        for make in (kind, getattr(svm, kind.__name__))
    )
    matplotlib.pyplot.close("all")
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_metadata_routing(kind):
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        kind().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            cross_validate(kind(), X, y, params={"sample_weight": weights})
        with pytest.raises(TypeError, match="'weight'"):
            kind().set_fit_request(weight=True)
        ours, theirs = (
            cross_validate(
                make(tol=1e-8).set_fit_request(sample_weight="cost").set_score_request(sample_weight=True),
                X,
                y,
                params={"cost": weights, "sample_weight": 1 / weights},
            )["test_score"]
            for make in (kind, getattr(svm, kind.__name__))
        )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_subclass_with_its_own_parameters():
    class Scaled(SVC):
        def __init__(self, factor=2.0, C=1.0):
            super().__init__(C=C, gamma=0.5)
            self.factor, self.own_ = factor, 7

    model = clone(Scaled(factor=3)).fit(X, y)
    assert (repr(model), model._gamma, model.own_) == ("Scaled(factor=3)", 0.5, 7)
