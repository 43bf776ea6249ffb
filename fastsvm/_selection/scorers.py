"""Scorers. The searches and the command need scikit-learn only for a name that is not built in here."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._estimators.roles import Regressor
from fastsvm._metrics.classes import balanced_accuracy, codes_of
from fastsvm._metrics.curves import RATES, Counts, auc, average_precision
from fastsvm._runtime.arrays import Array, Floats, Indices, take
from fastsvm._runtime.errors import warn
from fastsvm._runtime.optional import optional
from fastsvm._selection.declining import Declined, declining
from fastsvm._selection.engine import Candidate, Fitted
from fastsvm._validation.arrays import as_targets

Scorer: TypeAlias = Callable[[Any, Any, Any, Floats | None], float]  # of a model, X, y and any weights
RowScore: TypeAlias = Callable[[Array, Array], Array]  # of folds of one row, from their targets and predictions

AREAS = {"roc_auc": auc, "average_precision": average_precision}
OF_ONE_CLASS = ("f1", "precision", "recall", "specificity", *AREAS)
WITHOUT_PROBABILITIES = (None, "accuracy", "balanced_accuracy", "f1_macro", "f1_micro", "f1_weighted", *OF_ONE_CLASS)


def make_scorer(scoring: Any, is_classifier: bool, is_weighted: bool, positive: Any = None) -> Scorer:
    """The scorer that a search's `scoring`, or the command's --scoring, stands for. `positive` is the label that a
    score of one class is for."""
    if scoring is None or (is_classifier and scoring == "accuracy"):
        return _own_score
    if not is_classifier and scoring == "r2":
        return Regressor.score  # a QuantileSVR's own is another
    if positive is not None and scoring in OF_ONE_CLASS:
        return partial(_of_one_class, scoring, positive)
    if scoring == "neg_mean_squared_error":
        return _neg_mean_squared_error
    if is_classifier and scoring == "roc_auc":
        return _roc_auc
    if is_classifier and scoring == "balanced_accuracy":
        return _balanced_accuracy
    return _GivenScorer(scoring, is_classifier, is_weighted, positive)


class FoldScorer(NamedTuple):
    """Scores a fold's model on its held-out rows."""

    scorer: Scorer
    y: Any  # of all the rows, in the container that the scorer is to get
    weights: Floats | None = None  # of all the rows

    def __call__(self, fitted: Fitted) -> float:
        test = fitted.fold.test
        weights = None if self.weights is None else self.weights[test]
        return self.scorer(fitted.model, fitted.held_out, pick(self.y, test), weights)


def trial_changes(estimator: Any, scoring: Any) -> Candidate:
    """Switches off the calibration of a fold's model, unless the scorer may ask for probabilities.

    Calibration costs five more fits, and changes no label.
    """
    if hasattr(estimator, "probability") and scoring in WITHOUT_PROBABILITIES:
        return {"probability": False}
    return {}


def _own_score(model: Any, X: Any, y: Array, weights: Floats | None) -> float:
    return float(model.score(X, y, weights))


def _of_one_class(name: str, label: Any, model: Any, X: Any, y: Array, weights: Floats | None) -> float:
    if name not in AREAS:
        return float(RATES[name](Counts.of(y == label, model.predict(X) == label, weights)))
    labels = model._model_value().labels.tolist()
    if label not in labels:
        raise ValueError(f"A fold would train without the class {label!r}, so it cannot be scored. Add rows of it.")
    place = labels.index(label)
    values = model.decision_function(X)
    scores = values[:, place] if values.ndim > 1 else values if place else -values
    return AREAS[name](y == label, scores, weights)


def _neg_mean_squared_error(model: Any, X: Any, y: Array, weights: Floats | None) -> float:
    predicted = model.predict(X)
    truth = y if y.ndim > 1 else as_targets(y, len(y))
    return -float(np.average((predicted - truth) ** 2, 0, weights).mean())


def _roc_auc(model: Any, X: Any, y: Array, weights: Floats | None) -> float:
    if y.ndim > 1:
        by_label = zip(y.T > 0, model.decision_function(X).T, strict=True)
        return float(np.mean([auc(has_label, values, weights) for has_label, values in by_label]))
    if len(model.classes_) > 2:
        raise ValueError(
            "scoring='roc_auc' is for two classes. For more, use 'roc_auc_ovr' with probability=True (-b 1)."
        )
    return auc(y == model.classes_[1], model.decision_function(X), weights)


def _balanced_accuracy(model: Any, X: Any, y: Array, weights: Floats | None) -> float:
    if y.ndim > 1:
        raise ValueError("scoring='balanced_accuracy' needs one label a row. For several, use 'roc_auc' or 'f1_micro'.")
    return balanced_accuracy(codes_of(y, []), model.predict(X) == y, weights)


class _GivenScorer:
    """The caller's function, or one of scikit-learn's scorers by name."""

    def __init__(self, scoring: Any, is_classifier: bool, is_weighted: bool, positive: Any) -> None:
        self.scoring = scoring
        self.is_classifier = is_classifier
        self.function = _named_scorer(scoring, positive) if isinstance(scoring, str) else scoring
        self.lock = threading.Lock()  # the function need not be thread-safe
        self.gets_weights = is_weighted and _takes_weights(self.function)
        if is_weighted and not self.gets_weights:
            warn("The scorer takes no sample_weight, so the weights act on the fits and not on their scores.")

    def __call__(self, model: Any, X: Any, y: Any, weights: Floats | None) -> float:
        options = {"sample_weight": weights} if self.gets_weights else {}
        try:
            with self.lock:
                value = self.function(model, X, y, **options)
        except AttributeError as error:
            if not isinstance(self.scoring, str):
                raise
            advice = "probability=True (-b 1)" if self.is_classifier else "a classifier"
            raise ValueError(f"scoring={self.scoring!r} needs {advice}: {error}") from None
        if np.ndim(value) or isinstance(value, dict):
            raise ValueError(f"scoring must return one number, but it returned {value!r}.")
        return float(value)


def _named_scorer(name: str, positive: Any) -> Any:
    try:
        scorer = import_module("sklearn.metrics").get_scorer(name)  # a copy
    except ImportError as error:
        raise ImportError(f"scoring={name!r} needs scikit-learn. Run: pip install scikit-learn") from error
    is_of_one_class = scorer._kwargs.get("average", "binary") == "binary"
    if positive is not None and is_of_one_class and "pos_label" in inspect.signature(scorer._score_func).parameters:
        scorer._kwargs["pos_label"] = positive
    return scorer


def _takes_weights(scorer: Any) -> bool:
    """Does it take `sample_weight`? Each of scikit-learn's scorers does, but the metric inside may not."""
    metric = getattr(scorer, "_score_func", scorer)
    return "sample_weight" in inspect.signature(metric).parameters


class SklearnScorer:
    """Scores a fold for `model_selection`, just as scikit-learn does, or else declines the job.

    It takes only scikit-learn's own scorers, which are known to ask a model for nothing but its answers.
    """

    def __init__(self, estimator: Any, scoring: Any) -> None:
        is_from_make_scorer = hasattr(scoring, "_score_func") and type(scoring).__module__.startswith("sklearn.")
        if not (scoring is None or isinstance(scoring, str) or is_from_make_scorer):
            raise Declined
        # The caller's metric need not be thread-safe.
        self.lock: AbstractContextManager[Any] = threading.Lock() if is_from_make_scorer else nullcontext()
        with declining():
            self.scorer = optional("sklearn.metrics", "sklearn").check_scoring(estimator, scoring)

    def __call__(self, fitted: Fitted) -> float:
        with declining(Exception), self.lock:
            score = self.scorer(fitted.model, fitted.held_out, pick(fitted.y, fitted.fold.test))
        if not isinstance(score, Real):
            raise Declined
        return float(score)


def pick(y: Any, rows: Indices) -> Any:
    """Those rows' targets, in the kind of container that they were given in."""
    is_arrow = type(y).__module__.startswith("pyarrow")
    return y.take(rows) if is_arrow else take(y, rows)


def row_score(scoring: Any, y: Array, is_classifier: bool) -> RowScore | None:
    """scikit-learn's score of a fold of one row, if that is a plain formula on targets of this type."""
    if not (scoring is None or isinstance(scoring, str)):
        return None
    if is_classifier:
        is_comparable = y.dtype.kind in "biufU" or all(isinstance(label, str) for label in y.flat)
        if scoring is None or (scoring == "accuracy" and is_comparable):
            return lambda truth, predicted: np.asarray(truth == predicted, np.float64)
    elif y.dtype.kind in "iuf":
        if scoring == "neg_mean_squared_error":
            return lambda truth, predicted: -np.square(truth - predicted)
        if scoring in ("neg_mean_absolute_error", "neg_root_mean_squared_error"):
            return lambda truth, predicted: -np.abs(truth - predicted)
    return None
