"""Rows on their way in: through the steps that a model has, for a prediction or for a new fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from fastsvm import _model, _tables
from fastsvm._runtime.arrays import Data
from fastsvm._validation.arrays import as_matrix
from fastsvm._validation.names import describe_features, feature_names, is_records

if TYPE_CHECKING:
    from fastsvm._model.model import Model
    from fastsvm._model.preprocessing import Preprocessing

STEPS = "_intake_"  # the attribute that holds a model's steps


class Intake(NamedTuple):
    rows: Data  # as the solver sees them
    attributes: dict[str, Any]  # with which the fitted model reads later rows alike


def take_in(estimator: Any, X: Any, check: Callable[[Any], Data] = as_matrix) -> Intake:
    """Check the rows of a fit. An estimator that has steps keeps them, and learns their statistics again, as a
    pipeline's fit would."""
    if STEPS not in vars(estimator):
        rows = check(X)
        return Intake(rows, describe_features(X, rows))
    old = _model.schema.read_steps(vars(estimator)[STEPS])
    table = old.table
    if table:
        X, table = _tables.in_memory.relearn_features(X, table)
    rows = as_matrix(X)
    kernel = getattr(estimator, "kernel", "linear")
    steps = _model.preprocessing.Preprocessing(
        table=table if table and table.features == rows.shape[1] else None,
        index_base=old.index_base,
        scalers=() if kernel == "precomputed" else old.scalers,
    ).with_scaling_from(rows, kernel)
    extras = _model.schema.store_extras(steps)[STEPS] | _model.schema.kept_by_refit(vars(estimator)[STEPS])
    attributes = describe_features(X, rows) | {STEPS: extras}
    return Intake(check(steps.scaling.apply(rows) if steps.scaling else rows), attributes)


def take_in_first_chunk(estimator: Any, X: Any) -> Intake:
    """Check the first rows of a stream. They may be too few to learn from, so a clone keeps the original's
    statistics."""
    extras = vars(estimator).get(STEPS)
    steps = _model.schema.read_steps(extras) if extras else None
    if not (steps and (steps.table or steps.scaling)):
        return take_in(estimator, X)
    if steps.table:
        X = _tables.in_memory.features_from(X, steps.table)
    features = len(steps.scaling.factors) if steps.scaling else steps.expected_table().features
    rows = steps._replace(features=features, names=feature_names(X)).apply(X, type(estimator).__name__)
    return Intake(rows, describe_features(X, rows) | {STEPS: without_sigmoids(extras)})


def without_sigmoids(extras: dict[str, Any]) -> dict[str, Any]:
    """The extras for a function that goes on learning. Sigmoids that were fitted to it would no longer hold."""
    if _model.schema.CLASS_SIGMOIDS not in extras:
        return extras
    return {key: value for key, value in extras.items() if key != _model.schema.CLASS_SIGMOIDS}


def as_features(model: Model, X: Any, cached: dict[str, Any] | None = None) -> tuple[Model, Any]:
    """The model, and X as it takes it: a raw table is encoded as the training table was. Records' names have then
    been checked, so for them the model comes back without any."""
    steps = model.preprocessing
    if is_records(X) and (steps.table or steps.names is not None):
        return model.without_names(), _from_records(X, steps, {} if cached is None else cached)
    if steps.table:
        return model, _tables.in_memory.features_from(X, steps.table)
    return model, X


def _from_records(records: Any, steps: Preprocessing, cached: dict[str, Any]) -> Data:
    reader = cached.get("records")
    if reader is None or cached["names"] is not steps.names:
        reader = _tables.records.RecordReader(steps.expected_table())
        cached.update(names=steps.names, records=reader)
    X = reader.read(records)
    return _tables.in_memory.features_from(records, steps.expected_table()) if X is None else X
