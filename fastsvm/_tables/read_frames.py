"""Read: from what is in memory to cells. narwhals gives pandas, polars and Arrow one face."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastsvm._model.table import Schema
from fastsvm._runtime.arrays import Array, is_sparse
from fastsvm._tables.cells import Cells, Field, Nested, from_array, from_fields, from_values
from fastsvm._tables.matching import plain, spellings_of
from fastsvm._validation.names import is_frame, is_records

NameTest: TypeAlias = Callable[[str], bool]
ARROW_INDEX = re.compile(r"__index_level_\d+__")  # what Arrow calls an unnamed index of pandas


def read_any(X: Any, schema: Schema | None = None, drop: Collection[Any] = (), skips_others: bool = False) -> Cells:
    """The cells of a frame, a list of dicts, or a matrix. At prediction there is a `schema`.

    With `skips_others`, the columns that it does not name are left empty, since they may be large or unreadable.
    """
    known = {column.name for column in schema.columns} if schema else set()
    is_read = _name_test(known) if skips_others and schema and schema.has_header else lambda _: True
    if is_frame(X):
        source = "the frame"
        fields = frame_fields(X, known, is_read, sorts_numbers=bool(schema and not schema.has_header))
    elif is_records(X):
        source = "the list of records"
        is_needed = _name_test(known) if schema else lambda name: name not in drop
        fields = _record_fields(X, known, is_read, is_needed)
    else:
        source = "X"
        fields = [("", _as_matrix(X))]
    if not fields:
        raise ValueError(f"{source.capitalize()} has no columns.")
    if not len(fields[0][1]):
        raise ValueError(f"{source.capitalize()} has no rows.")
    return from_fields(source, fields, range(1, len(fields[0][1]) + 1))


def _name_test(names: Collection[str]) -> NameTest:
    """Could a name stand for one of these, or for a column of lists that some of them are parts of?"""
    spellings = {plain(spelling) for name in names for spelling in spellings_of(name)}
    return lambda name: plain(name) in spellings or not name.isascii()


def frame_fields(
    native: Any, known: Collection[str] = (), is_read: NameTest = lambda _: True, sorts_numbers: bool = False
) -> list[Field]:
    """A frame's columns, as fields. The lists of a `known` column stay whole. Columns that are only numbered have no
    names, unless they are known."""
    frame = _as_frame(native)
    index = _index_columns(native)
    labels = [label for label in frame.columns if label not in index and not ARROW_INDEX.fullmatch(str(label))]
    numbers = list(range(len(labels)))
    if sorts_numbers and set(labels) == set(numbers):
        labels = numbers
    are_numbered = labels == numbers and not any(str(label) in known for label in labels)
    fields = []
    for label in labels:
        name = "" if are_numbered else str(label).strip()
        column = _column(frame.get_column(label), name in known) if are_numbered or is_read(name) else [""] * len(frame)
        fields.append((name, column))
    return fields


def _as_frame(native: Any) -> Any:
    import narwhals.stable.v2 as nw

    if type(native).__name__ == "RecordBatch":
        import pyarrow

        native = pyarrow.Table.from_batches([native])
    frame = nw.from_native(native)
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def _index_columns(native: Any) -> list[Any]:
    """The columns of an Arrow table that were a pandas frame's index."""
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
    """Timestamps as ISO texts, in UTC."""
    texts = np.datetime_as_string(array.astype("M8[us]")).tolist()
    short = (text.removesuffix(".000000").removesuffix("T00:00:00") for text in texts)
    return ["" if text == "NaT" else text.replace("T", " ") for text in short]


def _from_values(values: list[Any], is_unsplit: bool) -> Any:
    column = from_values(values)
    if is_unsplit and getattr(column, "ndim", 1) > 1:
        return Nested("" if value is None else str(list(value)) for value in values)
    return column


def _record_fields(
    records: Sequence[Any], known: Collection[str], is_read: NameTest, is_needed: NameTest
) -> list[Field]:
    """The fields of a list of dicts. A needed key that only some records have may be misspelled in the others, so its
    absence is no gap."""
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise TypeError(f"Record {number} is a {type(record).__name__}, where the first is a dict.")
    fields: list[Field] = []
    for key, count in Counter(key for record in records for key in record).items():
        name = str(key).strip()
        if count < len(records) and is_needed(name):
            number = next(number for number, record in enumerate(records, 1) if key not in record)
            raise ValueError(f"Record {number} lacks the key {key!r}. For a missing value, give it as None.")
        if is_read(name):
            fields.append((name, _from_values([record.get(key) for record in records], name in known)))
        elif key in records[0]:
            fields.append((name, [""] * len(records)))
    return fields


def _as_matrix(X: Any) -> Array:
    if is_sparse(X):
        raise TypeError("X is sparse, and a table is not. A sparse matrix needs no encoding: scale it if need be.")
    if isinstance(X, Mapping):
        raise TypeError("X is a dict. Pass a list of dicts, one for each row, or a data frame.")
    matrix = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, a data frame or a list of dicts, got a {matrix.ndim}D array instead. "
            "Reshape your data, so that it has a row for each sample."
        )
    if not matrix.shape[1]:
        raise ValueError(f"Found array with 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    return matrix
