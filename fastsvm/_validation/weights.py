"""Weights by row and by class, and the costs that they give."""

import math
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array, Floats, Indices, ones
from fastsvm._runtime.errors import warn
from fastsvm._validation.arrays import as_floats, refuse_mask, require_finite

LEAST_COST = 1e-305
GREATEST_COST = 1e100


def as_weights(sample_weight: Any, rows: int, repeats: Floats | None = None) -> Floats:
    """Each row's weight, times its `repeats` in a fold. No weight is negative, and some are positive."""
    if sample_weight is None and repeats is None:
        return ones(rows)
    weights = without_negatives(as_signed_weights(sample_weight, rows), "sample_weight")
    if repeats is None:
        return require_some_weight(weights)
    return require_some_weight(weights * repeats, " within one fold")


def require_some_weight(weights: Floats, where: str = "") -> Floats:
    if not weights.any():
        raise ValueError(
            f"Sample weights must contain at least one non-zero number, but all samples have zero or negative weights"
            f"{where}. Give some rows a positive sample_weight."
        )
    return weights


def as_signed_weights(sample_weight: Any, rows: int) -> Floats:
    """Each row's weight, which is finite but may be negative."""
    if sample_weight is None:
        return ones(rows)
    refuse_mask(sample_weight, "sample_weight")
    weights = as_floats(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape == ():
        weights = np.full(rows, weights)
    elif weights.shape == (0,):  # to scikit-learn's kernel estimators, an empty list is no weights
        weights = ones(rows)
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight and X have incompatible shapes: sample_weight.shape == {weights.shape}, expected ({rows},)."
        )
    require_finite(weights, "sample_weight")
    return weights


def without_negatives(weights: Floats, name: str) -> Floats:
    if np.count_nonzero(weights < 0):
        warn(f"{name} has negative values. They count as 0, so their rows are left out.")
    return np.maximum(weights, 0.0)


def as_costs(C: float, weights: Floats) -> Floats:
    """C times each row's weight. A weight of 0 beats C=inf."""
    C = float(C)
    if LEAST_COST <= C <= GREATEST_COST and not np.count_nonzero(weights != 1):
        return C * weights
    is_hard_margin = math.isinf(C)
    if not is_hard_margin:
        C = _without_overflow(C, weights)
    with np.errstate(all="ignore"):
        costs = (C * weights).clip(LEAST_COST, None if is_hard_margin else GREATEST_COST)
        return np.where(weights > 0, costs, 0)


def _without_overflow(C: float, weights: Floats) -> float:
    """C, lowered with a warning if some cost would be above GREATEST_COST."""
    heaviest = float(weights.max(initial=0))
    if C * heaviest <= GREATEST_COST:
        return C
    warn(f"C times the weights is so large that products would overflow, so it is lowered to {GREATEST_COST:g}.")
    # Lowering C keeps the costs' ratios, but it is harmless only while every cost stays huge.
    lightest = float(weights[weights > 0].min())
    least_harmless = GREATEST_COST**0.5 / lightest
    return float(min(C, max(GREATEST_COST / heaviest, least_harmless)))


def weigh_classes(class_weight: Any, classes: Array, labels: Indices, counts: Floats | None = None) -> Floats:
    """Each class's weight, of which none is negative. `counts` says how often each row counts towards "balanced"."""
    weights = signed_class_weights(class_weight, classes, labels, counts)
    return weights if class_weight is None else without_negatives(weights, "class_weight")


def signed_class_weights(class_weight: Any, classes: Array, labels: Indices, counts: Floats | None = None) -> Floats:
    """Each class's weight, which is finite but may be negative."""
    if class_weight is None:
        return ones(len(classes))
    if isinstance(class_weight, str):  # "balanced"
        totals = np.bincount(labels, counts, len(classes))
        divisors = len(classes) * np.where(totals > 0, totals, np.inf)  # a class without rows gets 0
        return np.asarray(totals.sum() / divisors, np.float64)
    keys = [_key_of(label, name, class_weight) for label, name in zip(classes, classes.tolist(), strict=True)]
    missing = [name for name, key in zip(classes.tolist(), keys, strict=True) if key is None]
    unknown = list(class_weight.keys() - set(keys))
    if unknown and missing:  # extra keys alone are fine: a fold of the data may lack a class
        raise ValueError(f"The classes, {missing}, are not in class_weight, whose keys {unknown} are not labels of y.")
    given = [1.0 if key is None else class_weight[key] for key in keys]
    weights = as_floats(given, "class_weight").astype(np.float64)
    if weights.size != len(keys) or not np.isfinite(weights).all():
        raise ValueError(f"class_weight must give each class one finite number. Got {class_weight!r}.")
    return weights.ravel()


def _key_of(label: Any, name: Any, class_weight: Any) -> Any:
    """A class's key in `class_weight`, or None if it has none.

    That may be numpy's `label`, Python's `name` for it or, as in scikit-learn, the number that its text spells.
    """
    spells_number = isinstance(name, str) and name.removeprefix("-").isdecimal()
    number = int(name) if spells_number else name
    return next((key for key in (name, label, number) if key in class_weight), None)


def weigh_label(class_weight: Any, is_set: Array, weights: Floats, counts: Floats | None = None) -> Floats:
    """The rows' weights in one label's problem, whose classes are 0 and 1."""
    if class_weight is None:
        return weights
    if not isinstance(class_weight, str) and not class_weight.keys() <= {0, 1}:
        raise ValueError(
            f"With a multi-label y, class_weight has the keys 0 and 1, for every label. Got {class_weight}."
        )
    labels = is_set.astype(np.intp)
    factors = weigh_classes(class_weight, np.arange(2), labels, counts)
    return require_some_weight(weights * factors[labels])


def weigh_rows(sample_weight: Floats, class_weight: Floats, labels: Indices) -> Floats:
    """Each row's weight times its class's. At least two classes must be left with some."""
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
