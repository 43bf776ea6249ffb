"""Read: from what is in memory to cells. narwhals gives pandas, polars and Arrow one face."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array, is_sparse, to_dense
from fastsvm._tables.cells import Cells, Field, Nested, from_array, from_fields, from_values
from fastsvm._validation.names import is_frame, is_records

ARROW_INDEX = re.compile(r"__index_level_\d+__")  # what Arrow calls an unnamed index of pandas


def read_any(X: Any, unsplit: Collection[str] = ()) -> Cells:
    """A frame, a list of dicts, or a matrix. The lists of a column that is named in `unsplit` stay whole."""
    if is_frame(X):
        source = "the frame"
        fields = frame_fields(X, unsplit)
    elif is_records(X):
        source = "the list of records"
        fields = _record_fields(X, unsplit)
    else:
        source = "X"
        fields = [("", _as_matrix(X))]
    if not fields:
        raise ValueError(f"{source.capitalize()} has no columns.")
    if not len(fields[0][1]):
        raise ValueError(f"{source.capitalize()} has no rows.")
    return from_fields(source, fields, range(1, len(fields[0][1]) + 1))


def frame_fields(native: Any, unsplit: Collection[str] = ()) -> list[Field]:
    """An index is no column, and columns that are only numbered have no names."""
    import narwhals.stable.v2 as nw

    if type(native).__name__ == "RecordBatch":
        import pyarrow

        native = pyarrow.Table.from_batches([native])
    index = _index_columns(native)
    frame = nw.from_native(native)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    labels = [label for label in frame.columns if label not in index]
    labels = [label for label in labels if not ARROW_INDEX.fullmatch(str(label))]
    are_numbered = labels == list(range(len(labels)))
    fields = []
    for label in labels:
        name = "" if are_numbered else str(label).strip()
        fields.append((name, _column(frame.get_column(label), name in unsplit)))
    return fields


def _index_columns(native: Any) -> list[Any]:
    """Those of an Arrow table that were a pandas frame's index."""
    is_arrow = hasattr(type(native), "column_names")
    return list((native.schema.pandas_metadata or {}).get("index_columns", [])) if is_arrow else []


def _column(series: Any, is_unsplit: bool) -> Any:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):
        return from_array(series.to_numpy())
    if dtype == nw.Datetime:
        return _moments(series.to_numpy())
    if dtype in (nw.List, nw.Array) and not (is_unsplit or series.null_count()):
        return from_values(list(series.to_numpy()))  # much sooner than as lists of Python's numbers
    return _from_values(series.to_list(), is_unsplit)


def _moments(array: Array) -> list[str]:
    """They are in UTC."""
    texts = np.datetime_as_string(array.astype("M8[us]")).tolist()
    short = (text.removesuffix(".000000").removesuffix("T00:00:00") for text in texts)
    return ["" if text == "NaT" else text.replace("T", " ") for text in short]


def _from_values(values: list[Any], is_unsplit: bool) -> Any:
    column = from_values(values)
    if is_unsplit and getattr(column, "ndim", 1) > 1:
        return Nested("" if value is None else str(list(value)) for value in values)
    return column


def _record_fields(records: Sequence[Any], unsplit: Collection[str]) -> list[Field]:
    """A key that some record lacks is left out, with a note of where, so that it is an error only if it is needed."""
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise TypeError(f"Record {number} is a {type(record).__name__}, where the first is a dict.")
    keys = [key for key in records[0] if all(key in record for record in records)]
    names = [str(key).strip() for key in keys]
    columns = ([record[key] for record in records] for key in keys)
    return [(name, _from_values(values, name in unsplit)) for name, values in zip(names, columns, strict=True)]


def require_keys(records: Sequence[Any], keys: Collection[Any]) -> None:
    """A key that only some records have may be a misspelling in the others."""
    for key in keys:
        lacking = [number for number, record in enumerate(records, 1) if key not in record]
        if 0 < len(lacking) < len(records):
            raise ValueError(f"Record {lacking[0]} lacks the key {key!r}. For a missing value, give it as None.")


def _as_matrix(X: Any) -> Array:
    if isinstance(X, Mapping):
        raise TypeError("X is a dict. Pass a list of dicts, one for each row, or a data frame.")
    matrix = to_dense(X) if is_sparse(X) else np.asarray(X, object if isinstance(X, list | tuple) else None)
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, a data frame or a list of dicts, got a {matrix.ndim}D array instead. "
            "Reshape your data, so that it has a row for each sample."
        )
    if not matrix.shape[1]:
        raise ValueError(f"Found array with 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    return matrix
