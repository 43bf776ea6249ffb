"""scikit-learn's wrappers that decide a classifier's labels, folded into the classifier."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from fastsvm._estimators.base import Estimator
from fastsvm._estimators.protocol import defaults_of
from fastsvm._model.calibration import ClassSigmoids
from fastsvm._model.choices import store_sigmoids, store_threshold
from fastsvm._model.decisions import Threshold
from fastsvm._model.schema import EXTRAS, THRESHOLD

HOMES = {
    "FixedThresholdClassifier": "sklearn.model_selection",
    "TunedThresholdClassifierCV": "sklearn.model_selection",
    "CalibratedClassifierCV": "sklearn.calibration",
    "FrozenEstimator": "sklearn.frozen",
}


def _is(model: Any, name: str) -> bool:
    """Is it of that very class? A subclass may decide otherwise. If the module is not loaded, nothing is."""
    return type(model) is getattr(sys.modules.get(HOMES[name]), name, None)


def is_frozen(model: Any) -> bool:
    return _is(model, "FrozenEstimator")


def is_decider(model: Any) -> bool:
    return any(_is(model, name) for name in HOMES) and not is_frozen(model)


def inside(decider: Any) -> Any:
    """The one fitted model that the wrapper predicts with."""
    if _is(decider, "FixedThresholdClassifier"):  # it may be put around a fitted model, and used at once
        return getattr(decider, "estimator_", decider.estimator)
    import_module("sklearn.utils.validation").check_is_fitted(decider)
    if _is(decider, "TunedThresholdClassifierCV"):
        return decider.estimator_
    if len(decider.calibrated_classifiers_) > 1:
        raise TypeError(
            f"This CalibratedClassifierCV averages {len(decider.calibrated_classifiers_)} models, so it cannot become "
            "one. Fit it with ensemble=False."
        )
    if decider.method != "sigmoid":
        raise TypeError(f"Only a sigmoid calibration can be stored in a model, and this one is {decider.method!r}.")
    return decider.calibrated_classifiers_[0].estimator


def fold(decider: Any, estimator: Estimator) -> None:
    """Make the estimator, which stands for the model inside the wrapper, answer as the wrapper does."""
    model = estimator._model_value()
    if model.classes is None:
        raise TypeError(f"A {type(decider).__name__} can be folded only into a classifier with one label a row.")
    if _is(decider, "CalibratedClassifierCV"):
        _fold_sigmoids(decider, estimator)
        return
    if len(model.classes) != 2 or len(model.function.intercepts) != 1:
        raise ValueError(f"A threshold needs two classes and one decision value. The model has {len(model.classes)}.")
    threshold = _threshold_of(decider, model.classes.tolist())
    if threshold.is_probability and model.calibration is None:
        raise ValueError(f"The threshold is a probability, and the {model.kind} was fitted without probabilities.")
    estimator._add_extras(store_threshold(model.classes, threshold))


def _threshold_of(decider: Any, labels: list[Any]) -> Threshold:
    method = decider.response_method
    is_probability = method == "predict_proba" or (method == "auto" and hasattr(inside(decider), "predict_proba"))
    if _is(decider, "TunedThresholdClassifierCV"):
        label = decider._curve_scorer._get_pos_label()
        value = decider.best_threshold_
    else:
        label = decider.pos_label
        usual = 0.5 if is_probability else 0.0
        value = usual if decider.threshold == "auto" else decider.threshold
    if label is not None and label not in labels:
        raise ValueError(f"pos_label={label!r} is not one of the model's classes, {labels}.")
    if np.isnan(value):
        raise ValueError("The threshold is NaN.")
    return Threshold(1 if label is None else labels.index(label), float(value), is_probability)


def _fold_sigmoids(calibrated: Any, estimator: Estimator) -> None:
    """The wrapper's labels go by its probabilities, so a threshold inside it has no effect, and is dropped."""
    (part,) = calibrated.calibrated_classifiers_
    model = estimator._model_value()
    if not hasattr(part.estimator, "decision_function"):
        raise TypeError("This CalibratedClassifierCV calibrates probabilities, and not decision values.")
    if len(model.labels) > 2 and getattr(model.rule, "shape", "ovr") != "ovr":
        raise ValueError('A CalibratedClassifierCV needs a score for each class: use decision_function_shape="ovr".')
    if model.labels.tolist() != calibrated.classes_.tolist():
        raise ValueError("This CalibratedClassifierCV was fitted on other classes than the model inside it.")
    slopes = np.array([sigmoid.a_ for sigmoid in part.calibrators], np.float64)
    offsets = np.array([sigmoid.b_ for sigmoid in part.calibrators], np.float64)
    estimator._add_extras(store_sigmoids(ClassSigmoids(slopes, offsets)))
    vars(estimator)[EXTRAS].pop(THRESHOLD, None)
    if "probability" in defaults_of(type(estimator)):
        estimator.set_params(probability=True)
