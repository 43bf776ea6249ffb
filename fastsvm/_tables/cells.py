"""Named columns of cells, before it is decided what they mean."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._runtime.arrays import Array
from fastsvm._tables.numbers import parse_numbers
from fastsvm._validation.names import column_labels

NamedArrays: TypeAlias = list[tuple[str, Array]]  # a matrix is a list of values a row, and the name may be empty


class Text(list[str]):
    """Cells that the file itself says are text."""


class Nested(list[str]):
    """Cells that are lists or records."""


class Flags(list[str]):
    """Cells that are booleans: "True" and "False" where a model expects text, and else 1 and 0."""


class Cells(NamedTuple):
    file: str
    names: list[str] | None
    columns: list[Any]  # each an array of numbers, or a sequence of text
    origins: Sequence[int]  # each one's position in the file, where a column of lists counts once
    lines: Sequence[int]  # each row's number
    unit: str = "line"

    def name(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else f"column {column + 1}"

    def as_text(self, column: int) -> Sequence[str]:
        if not isinstance(cells := self.columns[column], np.ndarray):
            return list(cells)
        return [repr(value).removesuffix(".0") if value == value else "" for value in cells.tolist()]

    def place(self, row: Any, column: int) -> str:
        name = f" ({self.names[column]!r})" if self.names else ""
        return f"{self.file}, {self.unit} {self.lines[row]}, column {self.origins[column] + 1}{name}"


def typed_cells(file: str, fields: NamedArrays, rows: range) -> Cells:
    """A list's values become columns. Their names hold its length, so that longer lists cannot match a model's."""
    names, columns, origins = [], [], list[int]()
    for origin, (name, array) in enumerate(fields):
        parts = list(array.T) if array.ndim > 1 else [array]
        names += [f"{name}[{k + 1}/{len(parts)}]" for k in range(len(parts))] if array.ndim > 1 else [name]
        columns += [_typed(part, is_own_type=bool(name) or array.ndim == 1) for part in parts]
        origins += [origin] * len(parts)
    if not any(name for name, _ in fields):
        return Cells(file, None, columns, range(len(columns)), rows, "row")
    return Cells(file, names, columns, origins, rows, "row")


def _typed(column: Array, is_own_type: bool) -> Any:
    """A matrix has one type for all columns, so its text may be numbers, unless that merges texts like 007 and 7."""
    if column.dtype.kind in "biuf":
        return column if column.dtype.kind in "iu" else column.astype(float)
    cells = column.tolist()
    texts = ["" if c is None else c.decode(errors="replace") if isinstance(c, bytes) else str(c).strip() for c in cells]
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, str | bytes):
        is_text = is_own_type or len(set(texts)) > len(set(parse_numbers(texts, ".").view("u8")))  # so -0 is not 0
        return Text(texts) if is_text else texts
    if isinstance(first, bool):
        return Flags(texts)
    return Nested(texts) if isinstance(first, list | tuple | dict | np.ndarray) else texts


def frame_cells(frame: Any) -> Cells:
    """Of pandas, polars or Arrow. Columns that are only numbered have no names."""
    labels = column_labels(frame)
    if not (labels and len(frame)):
        raise ValueError(f"The frame has no {'rows' if labels else 'columns'}.")
    columns = [frame.iloc[:, k] if hasattr(frame, "iloc") else frame[label] for k, label in enumerate(labels)]
    names = [""] * len(labels) if labels == list(range(len(labels))) else [str(label).strip() for label in labels]
    return typed_cells("the frame", list(zip(names, map(_values, columns), strict=True)), range(1, len(frame) + 1))


def _values(column: Any) -> Array:
    """Numbers with NaN for a gap, a matrix for lists of numbers, or objects with None for one."""
    if (array := np.asarray(column)).dtype.kind in "iuf":
        return array
    if array.dtype.kind == "M":
        return np.where(np.isnat(array), "", np.char.replace(np.datetime_as_string(array, "auto"), "T", " "))
    if array.dtype.kind == "m":
        return np.asarray(array / np.timedelta64(1, "D"))
    (cells := array.astype(object))[np.asarray(column.isna()) if hasattr(column, "isna") else []] = None
    if isinstance(cells[0], list | np.ndarray) and len({np.shape(cell) for cell in cells}) == 1:
        return lists if (lists := np.array(cells.tolist())).ndim == 2 and lists.dtype.kind in "biuf" else cells
    return cells
