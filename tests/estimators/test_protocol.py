"""The estimators inside scikit-learn's machinery."""

import copy

import matplotlib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import linear_model, svm
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier, is_regressor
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
from sklearn.utils.validation import check_is_fitted

from fastsvm import SVC, SVCCV, SVR, LinearSVC, LinearSVR, NuSVC, SGDClassifier, SGDRegressor
from tests.problems import FAMILY, OTHERS, blobs, outputs, task

X, y = blobs(150, 5, 3)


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
@pytest.mark.quick_one_in(2)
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


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("extra", [(), (BaseEstimator,)])
def test_a_subclass_that_is_also_a_transformer(order, extra):
    class Values(*(SVC, TransformerMixin)[::order], *extra):
        def transform(self, X):
            return self.decision_function(X)

        def get_feature_names_out(self, _=None):
            return np.array(["a", "b", "c"], object)

    model = clone(Values(C=2).set_output(transform="pandas"))
    assert model.fit_transform(X, y).equals(pd.DataFrame(SVC(C=2).fit(X, y).decision_function(X), columns=list("abc")))
    tags = sklearn.utils.get_tags(model)
    assert (tags.estimator_type, tags.transformer_tags is None) == ("classifier", False)


def test_the_tags_of_a_base_that_is_mixed_in_behind_are_kept():
    class Tolerant(BaseEstimator):
        def __sklearn_tags__(self):
            (tags := super().__sklearn_tags__()).input_tags.allow_nan = True
            return tags

    assert sklearn.utils.get_tags(type("Mixed", (SVR, Tolerant), {})()).input_tags.allow_nan


@pytest.mark.parametrize("kind", [*FAMILY, *OTHERS, SVCCV])
@pytest.mark.filterwarnings("ignore:Maximum number", "ignore:X does not have valid")
def test_a_copy_whose_feature_names_shap_has_erased(kind):
    rows, targets = task(kind)
    model = kind().fit(frame := pd.DataFrame(rows).add_prefix("x"), targets)
    (predict := copy.deepcopy(model.predict)).__self__.feature_names_in_ = None
    np.testing.assert_array_equal(copy.deepcopy(predict)(rows), model.predict(frame))


def by_hand(kind, container, **params):
    model = kind(**params)
    model.coef_, model.intercept_ = container(np.eye(3, 5) * 2), container(np.array([0, 1, -1]))
    model.classes_ = container(np.array([0, 1, 2]))
    if not is_classifier(model):
        model.coef_, model.intercept_ = model.coef_[0], 0.5
    return model


@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, np.int64])
@pytest.mark.parametrize("kind", [LinearSVC, LinearSVR, SGDClassifier, SGDRegressor])
def test_a_linear_model_that_is_set_by_hand(kind, container):
    model, values = by_hand(kind, container), 2 * X[:, :3] + [0, 1, -1]
    check_is_fitted(model)
    for each in (model, copy.deepcopy(model)):
        np.testing.assert_array_equal(
            each.predict(X), values.argmax(axis=1) if is_classifier(model) else 2 * X[:, 0] + 0.5
        )
    with pytest.raises(ValueError, match=r"X has 4 features, but .* is expecting 5"):
        model.predict(X[:, :4])
    assert not hasattr(clone(model), "n_features_in_")


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_sgd_goes_on_from_a_model_that_is_set_by_hand(method):
    params = {"warm_start": True, "shuffle": False, "max_iter": 2, "tol": None, "learning_rate": "constant"}
    models = [by_hand(kind, np.float64, **params) for kind in (SGDClassifier, linear_model.SGDClassifier)]
    for model in models:
        model.classes_ = np.arange(3)
    np.testing.assert_allclose(*(getattr(model, method)(X, y).coef_ for model in models))
