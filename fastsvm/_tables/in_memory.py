"""What a model with a schema is given in Python: a raw table, or features that are encoded already."""

from typing import Any

import numpy as np

from fastsvm._model.table import Schema
from fastsvm._runtime.arrays import all_finite, is_sparse
from fastsvm._validation.arrays import as_floats
from fastsvm._validation.names import column_labels, is_frame, is_records


def features_from(X: Any, schema: Schema) -> Any:
    if not is_raw(X, schema):
        return _unnamed(X)
    from fastsvm._tables.apply import features_of
    from fastsvm._tables.read_frames import read_any

    return features_of(read_any(X, schema, skips_others=True), schema)


def relearn_features(X: Any, schema: Schema) -> tuple[Any, Schema]:
    if not is_raw(X, schema):
        return _unnamed(X), schema
    from fastsvm._tables.learn import relearn
    from fastsvm._tables.read_frames import read_any

    table = relearn(read_any(X, schema, skips_others=True), schema)
    return table.X, table.schema


def places_of_columns(X: Any, schema: Schema) -> tuple[list[int], int]:
    """Where each of the schema's columns is among X's own, and how many those are. Features count as the schema's."""
    if not is_raw(X, schema):
        return list(range(len(schema.columns))), len(schema.columns)
    from fastsvm._tables.apply import origins_of
    from fastsvm._tables.read_frames import read_any

    cells = read_any(X, schema, skips_others=True)
    return origins_of(cells, schema), cells.origins[-1] + 1


def _unnamed(X: Any) -> Any:
    return as_floats(X, "X") if is_frame(X) else X


def is_raw(X: Any, schema: Schema) -> bool:
    """Is X a table that still needs encoding? A frame with other names than the features' own always is."""
    if is_records(X):
        return True
    if is_sparse(X):
        return False
    if is_frame(X):
        labels = column_labels(X)
        if labels != list(range(schema.features)) or (schema.has_header and schema.columns[0].name.isdecimal()):
            return not (schema.adds_features and labels == schema.feature_names)
    matrix = _as_numbers(X)
    if matrix is None:
        return True
    if matrix.shape[1:] != (schema.width,):
        return False
    if schema.target_position is None and _has_words(X):
        return True
    is_own_features = schema.width == schema.features and all(each.kind == "number" for each in schema.columns)
    return schema.reads_arrays and not (is_own_features and all_finite(matrix))


def _has_words(X: Any) -> bool:
    """Does X hold booleans or texts? A conversion to float would let some of them pass for numbers."""
    if type(X) is np.ndarray and X.dtype.kind in "biufc":
        return False
    return any(isinstance(cell, str | bytes | bool | np.bool_) for cell in np.asarray(X, object).flat)


def _as_numbers(X: Any) -> np.ndarray | None:
    if type(X) is np.ndarray and X.dtype.kind in "biufc":
        return X
    try:
        return np.asarray(X, np.float64)
    except (TypeError, ValueError):
        return None
