"""Training rows on their way in: checked, and put through any steps that the estimator's last model had."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from fastsvm import _model
from fastsvm._runtime.arrays import Data
from fastsvm._validation.arrays import as_matrix
from fastsvm._validation.names import describe_features, is_frame

STEPS = "_intake_"  # the attribute that holds them


class Intake(NamedTuple):
    rows: Data  # as the solver sees them
    attributes: dict[str, Any]  # with which the fitted model reads later rows alike


def take_in(estimator: Any, X: Any, check: Callable[[Any], Data] = as_matrix) -> Intake:
    """As a pipeline's fit would, this keeps the steps and learns their statistics again."""
    if STEPS not in vars(estimator):
        rows = check(X)
        return Intake(rows, describe_features(X, rows))
    steps = _model.schema.read_preprocessing(vars(estimator), 0)
    if steps.table and is_frame(X):
        from fastsvm._tables.frames import encode

        X = encode(X, steps.table)
    rows = as_matrix(X)
    steps = steps.relearnt(rows, getattr(estimator, "kernel", "linear"))
    attributes = describe_features(X, rows) | _model.schema.store_extras(steps)
    return Intake(check(steps.scaling.apply(rows) if steps.scaling else rows), attributes)
