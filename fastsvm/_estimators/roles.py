"""What a classifier, a regressor and a novelty detector each offer, whatever their model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastsvm import _model
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.routing import request_setter
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.errors import UndefinedMetricWarning, warn
from fastsvm._validation.arrays import as_target_columns, as_targets, as_vector
from fastsvm._validation.labels import as_indicators
from fastsvm._validation.weights import as_signed_weights, require_some_weight

if TYPE_CHECKING:
    from fastsvm._model.rules import Rule


class available_unless:
    """Decorates a method that exists only while the estimator's parameters allow it, as scikit-learn expects.

    `objection` names the estimator's method that says why they do not, if so.
    """

    def __init__(self, objection: str) -> None:
        self.objection = objection

    def __call__(self, method: Callable[..., Any]) -> Self:
        self.method = method
        self.__doc__ = method.__doc__
        return self

    def __get__(self, estimator: Any, owner: type) -> Callable[..., Any]:
        cause = None if estimator is None else getattr(estimator, self.objection)()
        if cause:
            raise AttributeError(f"This {owner.__name__!r} has no attribute {self.method.__name__!r}: {cause}")
        bound: Callable[..., Any] = self.method.__get__(estimator, owner)
        return bound


class Classifier(Estimator):
    _estimator_type = "classifier"
    classes_: Array
    set_score_request = request_setter("score")

    def predict(self, X: Any) -> Any:
        """Each row's label: always the one that float64 arithmetic gives.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`. After a multi-label fit, a column of 0 and 1 for each.
        """
        return self._call_model("predict", X)

    def decision_function(self, X: Any) -> Any:
        """The scores that the labels are decided from.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes f(x), which is positive for `classes_[1]`. For more, a column for each class, or
            with `decision_function_shape="ovo"` for each pair, positive for its first class.
        """
        return self._call_model("decision_function", X)

    @available_unless("_why_no_probabilities")
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class. It exists only with `probability=True`, or in SGD with a loss that gives one.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of `classes_`. Each row sums to 1.
        """
        return self._call_model("predict_proba", X)

    @available_unless("_why_no_probabilities")
    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba`. It exists only when that does.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of `classes_`.
        """
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the weighted share of rows that are predicted right.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts.

        Returns
        -------
        float
            From 0 to 1.
        """
        predicted, y, sample_weight = self._to_score(X, y, sample_weight)
        if predicted.ndim == 2:
            is_right = (predicted == _like(as_indicators(y, len(predicted)), predicted)).all(axis=1)
            return float(np.average(is_right, weights=score_weights(sample_weight, len(predicted))))
        truth = as_vector(y, len(predicted))
        if isinstance(truth[0], str) != isinstance(predicted[0], str):
            raise ValueError(
                "Mix of label input types: y and classes_ mix strings and numbers. Pass y in the type that fit saw."
            )
        return float(np.average(predicted == truth, weights=score_weights(sample_weight, len(truth))))

    def _why_no_probabilities(self) -> str | None:
        is_wanted = getattr(self, "probability", False) not in (False, None, "deprecated")
        return None if is_wanted else "predict_proba is not available when probability=False"

    def _model_rule(self) -> Rule:
        if "multilabel_" in vars(self):
            return _model.rules.MultiLabel(np.asarray(self.classes_))
        return _model.rules.OneVsRest(np.asarray(getattr(self, "classes_", ())), _model.schema.read_order(vars(self)))


class Regressor(Estimator):
    _estimator_type = "regressor"
    set_score_request = request_setter("score")

    def predict(self, X: Any) -> Any:
        """f(x) for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            In the units of y. A model of several targets or quantiles gives a column for each.
        """
        return self._call_model("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared: the weighted share of the variance of y that the predictions explain.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts.

        Returns
        -------
        float
            At most 1, and negative for a model that does worse than the mean. For one row it is NaN, with a
            warning.
        """
        from fastsvm._metrics.regression import r_squared  # importing an estimator does not load it

        predicted, y, sample_weight = self._to_score(X, y, sample_weight)
        truth = (
            as_targets(y, len(predicted))
            if predicted.ndim == 1
            else _like(as_target_columns(y, len(predicted)), predicted)
        )
        weights = score_weights(sample_weight, len(predicted))
        if len(truth) < 2:
            warn("R^2 score is not well-defined for one row, so it is NaN.", UndefinedMetricWarning)
        return r_squared(truth, predicted, weights)

    def _model_rule(self) -> Rule:
        return _model.rules.Regression("n_outputs_" in vars(self))


class Detector(Estimator):
    _estimator_type = "outlier_detector"

    def predict(self, X: Any) -> Any:
        """Whether each row is an inlier or an outlier.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            1 for an inlier, and -1 for an outlier.
        """
        return self._call_model("predict", X)

    def decision_function(self, X: Any) -> Any:
        """Each row's score, measured from the boundary.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive inside the region that holds the inliers, and negative outside it.
        """
        return self._call_model("decision_function", X)

    def score_samples(self, X: Any) -> Floats:
        """`decision_function` plus `offset_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher for more typical rows.
        """
        return np.asarray(self.decision_function(X) + self.offset_)  # type: ignore[attr-defined]

    def _model_rule(self) -> Rule:
        return _model.rules.Novelty(np.array([-1, 1]), False)


def _like(truth: Array | None, predicted: Array) -> Array:
    if truth is None or truth.shape != predicted.shape:
        raise ValueError(f"y must have {predicted.shape[1]} columns, as it had in fit.")
    return truth


def one_vs_rest_problems(classes: int) -> int:
    return 1 if classes == 2 else classes


def score_weights(sample_weight: Any, rows: int) -> Floats:
    return require_some_weight(as_signed_weights(sample_weight, rows))
