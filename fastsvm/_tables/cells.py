"""Named columns of cells, before it is decided what they mean.

A column is an array of numbers or a list of strings, in which a gap is empty. A plain list is as a text file has it,
and may spell anything. A container's dates, times and durations are written out in one spelling each, so that they
take the same path as a file's.
"""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastsvm._runtime.arrays import Array
from fastsvm._tables.numbers import is_doubtful, parse_numbers

Value = TypeVar("Value")
Field: TypeAlias = tuple[str, Any]  # a name, which may be empty, and a column or a matrix of several


class Text(list[str]):
    """Cells that their container says are text."""


class Nested(list[str]):
    """Cells that are lists or records."""


class Flags(list[str]):
    """Cells that are booleans: "True" and "False" where a schema expects text, and else 1 and 0."""


class Cells(NamedTuple):
    source: str  # what messages call the table
    names: list[str] | None
    columns: list[Any]
    origins: Sequence[int]  # each column's position in the source, where a column of lists counts once
    lines: Sequence[int]  # each row's number
    unit: str = "line"

    def name(self, k: int) -> str:
        return self.names[k] if self.names and self.names[k] else f"column {k + 1}"

    def place(self, row: int, k: int) -> str:
        name = f" ({self.names[k]!r})" if self.names else ""
        return f"{self.source}, {self.unit} {self.lines[row]}, column {self.origins[k] + 1}{name}"

    def as_written(self, k: int) -> list[str]:
        column = self.columns[k]
        if not isinstance(column, np.ndarray):
            return list(column)
        return [repr(value).removesuffix(".0") if value == value else "" for value in column.tolist()]


def each_distinct(function: Callable[[str], Value], cells: Sequence[str]) -> list[Value]:
    """`map`, with one call for each distinct cell."""
    known = {cell: function(cell) for cell in set(cells)}
    return list(map(known.__getitem__, cells))


def from_fields(source: str, fields: Sequence[Field], rows: range) -> Cells:
    """The cells of these fields. A list's values become columns. Their names hold its length, so that longer lists
    cannot match a model's."""
    names: list[str] = []
    columns: list[Any] = []
    origins: list[int] = []
    for origin, (name, field) in enumerate(fields):
        if getattr(field, "ndim", 1) == 1:
            parts = [field]
            names.append(name)
        else:
            parts = [from_array(part, has_own_type=bool(name)) for part in field.T]
            names += [f"{name}[{k + 1}/{len(parts)}]" for k in range(len(parts))]
        columns += parts
        origins += [origin] * len(parts)
    if not any(name for name, _ in fields):
        return Cells(source, None, columns, range(len(columns)), rows, "row")
    return Cells(source, names, columns, origins, rows, "row")


def from_array(array: Array, has_own_type: bool = True) -> Any:
    """An array as a column. A matrix has one type for all its columns, so its text may be numbers, unless that merges
    007 with 7."""
    if array.ndim > 1 or array.dtype.kind in "iu":
        return array
    if array.dtype.kind in "bf":
        return array.astype(np.float64, copy=False)
    column = from_values(array.tolist())
    if has_own_type or not isinstance(column, Text):
        return column
    numbers = parse_numbers(column, ".").view(np.uint64)  # by their bits, so that -0 is not 0
    return column if len(set(column)) > len(np.unique(numbers)) else list(column)


def from_values(values: list[Any]) -> Any:
    """A column, or for lists of numbers a matrix, from Python's objects."""
    types = set(map(type, values)) - {type(None)}
    if types != {str}:
        values = [None if _is_null(value) else value for value in map(_scalar, values)]
        types = set(map(type, values)) - {type(None)}
    if any(issubclass(each, list | tuple | dict | np.ndarray) for each in types):
        return _from_lists(values)
    if any(issubclass(each, complex | np.complexfloating) for each in types):
        raise ValueError("Complex data not supported: a table's numbers must be real.")
    if types and all(issubclass(each, bool | np.bool_) for each in types):
        return Flags(map(_spelled, values))
    if types and all(issubclass(each, str | bytes) for each in types):
        return Text(each_distinct(_spelled, values))
    if types and all(issubclass(each, Real | Decimal) for each in types) and np.timedelta64 not in types:
        return _from_numbers(values)
    return [_spelled_beside_text(value) for value in values]


def _scalar(value: Any) -> Any:
    """The value itself, or for an array of no dimensions its number, which is None if it is masked."""
    return value.tolist() if isinstance(value, np.ndarray) and not value.ndim else value


def _is_null(value: Any) -> bool:
    """Is it None, NaN, NaT, or pandas' NA, which has no truth value?"""
    if isinstance(value, list | tuple | dict | np.ndarray):
        return False
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _from_numbers(values: list[Any]) -> Any:
    """A column from Python's numbers. Whole numbers keep every digit, since they may be labels."""
    try:
        floats = np.array([np.nan if value is None else value for value in values], np.float64)
    except OverflowError:
        return list(map(_spelled, values))
    if all(isinstance(value, Integral) for value in values) and np.abs(floats).max() < 2**63:
        return np.array(values, np.int64)
    large = (values[row] for row in np.flatnonzero(np.abs(floats) >= 2**53))
    loses_digits = any(not isinstance(value, float | np.floating) for value in large)
    return list(map(_spelled_beside_text, values)) if loses_digits else floats


def _from_lists(values: list[Any]) -> Any:
    lists = [value for value in values if value is not None]
    lengths = {len(each) if isinstance(each, list | tuple | np.ndarray) else 0 for each in lists}
    if len(lengths) == 1 and 0 not in lengths and all(map(_holds_numbers, lists)):
        gap = [None] * lengths.pop()
        return np.array([gap if value is None else value for value in values], np.float64)
    return Nested(_spelled(value.tolist() if isinstance(value, np.ndarray) else value) for value in values)


def _holds_numbers(items: Any) -> bool:
    if isinstance(items, np.ndarray) and items.dtype.kind != "O":
        return items.ndim == 1 and items.dtype.kind in "biuf"
    return all(issubclass(each, Real | Decimal | np.bool_ | None) for each in set(map(type, items)))


def _spelled(value: Any) -> str:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, str):
        return str.strip(value)  # an enum's own str() gives its name
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, timedelta):
        sign = "-" if value < timedelta(0) else ""
        size = abs(value)
        return f"{sign}P{size.days}DT{size.seconds}.{size.microseconds:06}S"
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00").replace("T", " ")
    return "" if value is None else str(value).strip()


def _spelled_beside_text(value: Any) -> str:
    """A value's text, in a column that mixes types. A number such as 2.125 gets a fourth decimal, so that its point
    cannot be taken to group thousands."""
    text = _spelled(value)
    return text + "0" if isinstance(value, Real | Decimal) and is_doubtful(text) else text
