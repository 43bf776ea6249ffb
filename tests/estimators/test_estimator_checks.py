"""scikit-learn's own checks of an estimator. `make test-oldest` runs them on its oldest supported release."""

import warnings
from unittest import SkipTest

import numpy as np
import pytest
from sklearn import linear_model, svm
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fastsvm import SVC, SVCCV, SVDD, SVR, SVRCV, BudgetSVC, BudgetSVR, LinearSVC, NuSVC, QuantileSVR
from tests.problems import FAMILY, OTHERS, blobs
from tests.sweeps import long

# scikit-learn's own classes fail these too: gamma="scale" ignores weights, and tol is loose.
EXPECTED_FAILURES = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}


def checks_of(model):
    if hasattr(estimator_checks, "estimator_checks_generator"):
        return estimator_checks.estimator_checks_generator(model)
    return estimator_checks.check_estimator(model, generate_only=True)


def failures(model):
    failed, count = {}, 0
    for estimator, check in checks_of(model):
        try:
            with warnings.catch_warnings(action="ignore"):
                check(estimator)
            count += 1
        except SkipTest:
            pass
        except Exception as error:
            failed[check.func.__name__] = error
    assert count > 25
    return failed


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        *[(kind, {}) for kind in FAMILY + OTHERS],
        *[(kind, {"kernel": "precomputed"}) for kind in (SVC, SVR)],
        *[long(kind, {"kernel": "precomputed"}) for kind in FAMILY if kind not in (SVC, SVR)],
        (SVC, {"probability": True}),
        long(NuSVC, {"probability": True}),
        (SVCCV, {"Cs": [1, 10], "gammas": 1, "cv": 2}),
        (SVRCV, {"Cs": [1, 10], "gammas": 1, "epsilons": 1, "cv": 2}),
        *[(SVDD, {"kernel": kernel}) for kernel in ("rbf", "linear")],
        (QuantileSVR, {"C": 10}),
        (SVC, {"kernel": "laplacian"}),
        *[(kind, {"n_vectors": 24, "max_iter": 30}) for kind in (BudgetSVC, BudgetSVR)],
        long(BudgetSVC, {"n_vectors": 24, "max_iter": 30, "probability": True}),
        (LinearSVC, {"penalty": "l1"}),
        (LinearSVC, {"multi_class": "crammer_singer"}),
    ],
)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.quick_one_in(2)
def test_check_estimator(kind, params):
    ours, twin = failures(kind(**params)), getattr(svm, kind.__name__, getattr(linear_model, kind.__name__, None))
    allowed = EXPECTED_FAILURES
    if twin and not ours.keys() <= allowed:  # before 1.6, a class lists in its tags the checks that it skips
        allowed = [*failures(twin(**params)), *getattr(twin(**params), "_more_tags", dict)().get("_xfail_checks", ())]
    assert {name: error for name, error in ours.items() if name not in allowed} == {}


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize(
    ("kind", "wrap"),
    [
        *[(kind, lambda model: GridSearchCV(model, {"C": [0.001, 0.01, 0.1]})) for kind in (SVC, SVR)],
        (SVC, make_pipeline),
        (SVC, OneVsRestClassifier),
        (SVC, OneVsOneClassifier),
    ],
)
def test_a_precomputed_kernel_is_sliced_both_ways(kind, wrap):
    X, y = blobs(90, 5, 3)
    ours, theirs = (
        cross_val_predict(wrap(make(kernel="precomputed", tol=1e-8)), X @ X.T, y)
        for make in (kind, getattr(svm, kind.__name__))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
