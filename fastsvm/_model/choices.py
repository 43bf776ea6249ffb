"""What is chosen for a fitted model, and stored in its extras: a positive class, a threshold, or others' sigmoids."""

from typing import Any

import numpy as np

from fastsvm._model.calibration import ClassSigmoids
from fastsvm._model.decisions import Cut, Decision, Likeliest, Threshold
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne, OneVsRest
from fastsvm._model.schema import CLASS_SIGMOIDS, POSITIVE_LABEL, THRESHOLD, Attributes
from fastsvm._runtime.arrays import Array
from fastsvm._validation.fields import Fields

MORE_LIKELY = Threshold(0, 0.5, is_probability=True)  # a tie goes to the first of two classes


def store_positive(labels: Array, place: int) -> Attributes:
    """The label is stored and not its place, since a refit may meet other labels."""
    return {POSITIVE_LABEL: labels[[place]]}


def read_positive(extras: Attributes, labels: Array) -> int | None:
    """The place of the stored positive label, if it is among these."""
    stored = extras[POSITIVE_LABEL].tolist() if POSITIVE_LABEL in extras else []
    return next((place for place, label in enumerate(labels.tolist()) if label in stored), None)


def store_threshold(labels: Array, threshold: Threshold) -> Attributes:
    stored = {"value": float(threshold.value), "is_probability": bool(threshold.is_probability)}
    return store_positive(labels, threshold.positive) | {THRESHOLD: stored}


def read_threshold(extras: Attributes, labels: Array) -> Threshold | None:
    positive = read_positive(extras, labels)
    if THRESHOLD not in extras or positive is None:
        return None
    return Threshold(positive, **extras[THRESHOLD])


def store_sigmoids(sigmoids: ClassSigmoids) -> Attributes:
    return {CLASS_SIGMOIDS: sigmoids._asdict()}


def why_not_threshold(model: Model, extras: Attributes) -> str | None:
    """What keeps the stored threshold from applying to this model, if anything."""
    if len(model.labels) != 2 or len(model.function.intercepts) != 1:
        return "it does not have two classes and one decision value"
    if read_positive(extras, model.labels) is None:
        return "it lacks the positive class"
    if extras[THRESHOLD]["is_probability"] and model.calibration is None:
        return "it has no probabilities"
    return None


def read_decision(model: Model, extras: Attributes) -> Decision:
    """The decision of a model whose extras have a threshold or sigmoids."""
    rule: Any = model.rule
    if THRESHOLD not in extras:
        has_two = len(model.labels) == 2
        return Cut.of(MORE_LIKELY, rule, model.calibration) if has_two else Likeliest(rule, model.calibration)
    threshold = read_threshold(extras, model.labels)
    cause = why_not_threshold(model, extras)
    if cause or threshold is None:
        raise ValueError(f"The model's threshold cannot be applied: {cause}.")
    return Cut.of(threshold, rule, model.calibration)


def check_choices(extras: Fields, model: Model) -> None:
    """Raise unless what is stored suits the model, which has no decision yet."""
    if POSITIVE_LABEL in extras:
        label = extras[POSITIVE_LABEL]
        extras.require(isinstance(label, np.ndarray) and label.shape == (1,), "the positive label is malformed")
    if CLASS_SIGMOIDS in extras:
        classes = len(model.labels)
        extras.require(isinstance(model.rule, OneVsOne | OneVsRest) and classes > 1, "only classes can have sigmoids")
        for name in ClassSigmoids._fields:
            Fields(extras[CLASS_SIGMOIDS]).array(name, "f", classes if classes > 2 else 1)
    if THRESHOLD in extras:
        types = {name: type(value) for name, value in extras[THRESHOLD].items()}
        extras.require(types == {"value": float, "is_probability": bool}, "the threshold is malformed")
        extras.require(not np.isnan(extras[THRESHOLD]["value"]), "the threshold is NaN")
        cause = why_not_threshold(model, extras.attributes)
        extras.require(cause is None, f"there is a threshold, but {cause}")
