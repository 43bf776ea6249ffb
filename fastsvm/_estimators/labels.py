"""Class labels and their weights."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastsvm._estimators.inputs import as_floats, as_vector, require_finite, without_negatives
from fastsvm._types import Array, Floats, Indices

SUSPICIOUS_CLASSES = 1000
REGRESSION_ADVICE = "If y is a regression target, use SVR."


def encode_labels(y: Any, rows: int, most: float = math.inf) -> tuple[Array, Indices]:
    """The sorted classes, and each row's position among them."""
    classes, labels = distinct_labels(as_vector(y, rows))
    require_trainable(classes, rows, most)
    return classes, labels


def distinct_labels(y: Array) -> tuple[Array, Indices]:
    _require_discrete(y)
    try:
        return _distinct(y)
    except TypeError as error:
        raise ValueError(f"The labels in y cannot be sorted: {error}. Give them all one type.") from None


def require_trainable(classes: Array, rows: int, most: float = math.inf) -> None:
    if len(classes) < 2:
        raise ValueError("The number of classes has to be greater than one, but y has 1 class. Add another's rows.")
    if len(classes) > min(most, max(SUSPICIOUS_CLASSES, rows // 2)):
        raise ValueError(
            f"y has {len(classes):,} distinct labels in {rows:,} rows, too many classes to train. " + REGRESSION_ADVICE
        )


def _distinct(y: Array) -> tuple[Array, Indices]:
    if y.dtype.kind in "iu" and len(y) and 0 <= y.min() <= y.max() <= len(y):  # counting is much quicker than sorting
        is_present = np.bincount(y.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(is_present).astype(y.dtype), (np.cumsum(is_present) - 1)[y]
    return np.unique(y, return_inverse=True)


def _require_discrete(y: Array) -> None:
    if y.dtype.kind == "O":
        if any(label is None for label in y):
            raise ValueError("Input y contains None. Fill in the missing labels, or drop their rows.")
        y = np.array([label if isinstance(label, float | np.floating) else 0.0 for label in y])
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported in y. Use whole numbers or text as labels.")
    if y.dtype.kind == "f":
        require_finite(y, "y")
        if (y != np.floor(y)).any():
            raise ValueError(f"Unknown label type: continuous. A classifier needs classes. {REGRESSION_ADVICE}")


def locate_labels(y: Any, rows: int, classes: Array) -> Indices:
    """Each row's position among the classes of a fitted model."""
    positions = {label: position for position, label in enumerate(classes.tolist())}
    try:
        return np.fromiter(map(positions.__getitem__, as_vector(y, rows).tolist()), np.intp, rows)
    except KeyError as error:
        raise ValueError(
            f"y has the label {error}, which is not one of the model's classes. Those must include all valid labels."
        ) from None


def weigh_classes(class_weight: Any, classes: Array, labels: Indices, counts: Floats | None = None) -> Floats:
    """`counts` says how many times each row counts towards "balanced"."""
    return without_negatives(signed_class_weights(class_weight, classes, labels, counts), "class_weight")


def signed_class_weights(class_weight: Any, classes: Array, labels: Indices, counts: Floats | None = None) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):  # "balanced"
        totals = np.bincount(labels, counts, len(classes))
        return np.asarray(totals.sum() / (len(classes) * np.where(totals > 0, totals, np.inf)), np.float64)
    keys = [_key_of(label, name, class_weight) for label, name in zip(classes, classes.tolist(), strict=True)]
    missing = [name for name, key in zip(classes.tolist(), keys, strict=True) if key is None]
    unknown = list(class_weight.keys() - set(keys))
    if unknown and missing:  # extra keys alone are fine: a fold of the data may lack a class
        raise ValueError(f"The classes, {missing}, are not in class_weight, whose keys {unknown} are not labels of y.")
    weights = as_floats([1.0 if key is None else class_weight[key] for key in keys], "class_weight").astype(np.float64)
    if weights.size != len(keys) or not np.isfinite(weights).all():
        raise ValueError(f"class_weight must give each class one finite number. Got {class_weight!r}.")
    return weights.ravel()


def _key_of(label: Any, name: Any, class_weight: Any) -> Any:
    """As numpy or Python spells the label or, as scikit-learn also takes it, as the number that its text spells."""
    number = int(name) if isinstance(name, str) and name.removeprefix("-").isdecimal() else name
    return next((key for key in (name, label, number) if key in class_weight), None)


def weigh_rows(sample_weight: Floats, class_weight: Floats, labels: Indices) -> Floats:
    with np.errstate(over="ignore"):
        weights = sample_weight * class_weight[labels]
        if np.abs(weights).sum() == math.inf:
            raise ValueError("sample_weight times class_weight overflows float64. Bring them nearer to 1.")
    left = np.count_nonzero(np.bincount(labels, weights != 0))
    if left < 2:
        raise ValueError(
            f"sample_weight and class_weight leave {left} class(es) with a weight above zero, so all samples with "
            "positive weights belong to the same class. Give rows of at least two classes a positive weight."
        )
    return weights
