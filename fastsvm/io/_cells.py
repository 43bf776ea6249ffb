"""From a file to named columns of cells, without yet deciding what they mean."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastsvm.io._numbers import is_missing, looks_numeric
from fastsvm.io._streams import Stream, optional

DELIMITERS = "\t;|, "  # on a tie the first wins: decimal commas make a comma look consistent too
SAMPLE_ROWS = 200
ARRAYS, ARCHIVE, PARQUET = b"\x93NUMPY", b"PK\x03\x04", b"PAR1"


class Cells(NamedTuple):
    file: str
    names: list[str] | None
    columns: list[Any]  # each an array of numbers, or a sequence of text
    lines: Sequence[int] | None = None  # each row's, in a text file
    positions: Sequence[int] | None = None  # each column's, if empty ones were left out

    def name(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else f"column {column + 1}"

    def place(self, row: Any, column: int) -> str:
        where = f"line {self.lines[row]}" if self.lines else f"row {row + 1}"
        number = (self.positions[column] if self.positions else column) + 1
        return f"{self.file}, {where}, column {number}" + (f" ({self.names[column]!r})" if self.names else "")


def read_cells(stream: Stream, header: bool | None, delimiter: str | None, known_names: set[str]) -> Cells:
    if not stream.head.startswith((ARRAYS, ARCHIVE, PARQUET)):
        return _read_text(stream, header, delimiter, known_names)
    content, is_parquet = io.BytesIO(stream.read()), stream.head.startswith(PARQUET)
    reader = optional("pyarrow.parquet", "parquet") if is_parquet else None
    try:
        names, columns = _parquet_columns(reader.read_table(content)) if reader else _array_columns(content)
    except Exception as error:  # the libraries have many kinds
        raise ValueError(
            f"{stream.name} cannot be read as {'Parquet' if is_parquet else '.npy or .npz'}: {error}"
        ) from None
    if not columns or not len(columns[0]):
        raise ValueError(f"{stream.name} has no rows.")
    return Cells(stream.name, names, [c.astype(np.float64) if c.dtype.kind in "biuf" else _as_text(c) for c in columns])


def _as_text(column: Any) -> list[str]:
    return [
        "" if cell is None else cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell).strip()
        for cell in column.tolist()
    ]


def _parquet_columns(table: Any) -> tuple[list[str], list[Any]]:
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    return names, [table[name].to_numpy(zero_copy_only=False) for name in names]


def _array_columns(content: io.BytesIO) -> tuple[list[str] | None, list[Any]]:
    loaded = np.load(content, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        arrays = [loaded]
    elif set(loaded.files) in ({"X", "y"}, {"x", "y"}, {"arr_0", "arr_1"}) or len(loaded.files) == 1:
        arrays = [loaded[name] for name in sorted(loaded.files)]
    else:
        raise ValueError("it must hold one array, or X and y. If it is a spreadsheet, save it as CSV")
    if names := arrays[0].dtype.names:
        return list(names), [arrays[0][name].reshape(len(arrays[0])) for name in names]
    if arrays[0].ndim != 2 or any(
        array.shape[:1] != arrays[0].shape[:1] or array.dtype.kind == "c" for array in arrays
    ):
        raise ValueError("it must be a matrix of real numbers, with as many rows as any y")
    return None, [*arrays[0].T, *(array.reshape(len(array)) for array in arrays[1:])]


def _decode(stream: Stream) -> str:
    content = b"".join(stream.blocks())
    if b"\0" in content:
        raise ValueError(
            f"{stream.name} is not a text file, or is UTF-16 without a byte-order mark. Save it as UTF-8 CSV."
        )
    try:
        return unicodedata.normalize("NFC", content.decode())
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _rows(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _usual_width(text: str, delimiter: str) -> tuple[float, int]:
    """The share of the first rows that have the commonest width, and that width."""
    widths = [len(row) for row in islice(_rows(text[: 1 << 22], delimiter), SAMPLE_ROWS) if "".join(row).strip()]
    width, count = max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))
    return count / max(len(widths), 1) * (width > 1) * (0.5 if delimiter == " " else 1), width


def _read_text(stream: Stream, header: bool | None, delimiter: str | None, known_names: set[str]) -> Cells:
    text = _decode(stream)
    if hint := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # Excel's
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    lines, rows, reader = list[int](), list[list[str]](), None
    try:
        shares = {mark: _usual_width(text, mark)[0] for mark in DELIMITERS}
        delimiter = delimiter or next(mark for mark in DELIMITERS if shares[mark] >= 0.8 * max(shares.values()))
        width, reader, line = _usual_width(text, delimiter)[1], _rows(text, delimiter), 1
        for row in reader:
            if any(cells := [cell.strip() for cell in row]) and (rows or not _is_title(cells, width)):
                lines.append(line)
                rows.append(cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{stream.name}, line {line if reader else 1} or soon after: {error}. Is a quote left open?"
        ) from None
    return _with_names(_as_columns(stream.name, rows, lines, width), header, known_names)


def _is_title(cells: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    is_short = len(filled) < width - 1 if len(cells) != width else len(filled) == 1 and bool(cells[0]) and width > 2
    is_remark = filled[0].startswith("#") and len(cells) != width
    return is_remark or ((is_short or len(cells) == 1 < width) and not any(map(looks_numeric, filled[:1])))


def _as_columns(file: str, rows: list[list[str]], lines: list[int], width: int) -> Cells:
    if not rows:
        raise ValueError(f"{file} has no rows.")
    for row, line in zip(rows, lines, strict=True):
        if len(row) != width:
            if any(row[width:]) or (len(row) < width and any(any(other[len(row) :]) for other in rows[:SAMPLE_ROWS])):
                raise ValueError(f"{file}, line {line}: it has {len(row)} values, where most lines have {width}.")
            row[:] = (row + [""] * width)[:width]
    kept = {position: column for position, column in enumerate(zip(*rows, strict=True)) if any(column)}
    return Cells(file, None, list(kept.values()), lines, list(kept))


def _with_names(cells: Cells, header: bool | None, known_names: set[str]) -> Cells:
    first = [column[0] for column in cells.columns]
    if not ((len(known_names & set(first)) > len(known_names) / 2 or _has_header(cells)) if header is None else header):
        return cells
    if len(cells.columns[0]) == 1:
        raise ValueError(f"{cells.file} has a header but no rows.")
    return cells._replace(names=first, columns=[column[1:] for column in cells.columns], lines=(cells.lines or [])[1:])


def _has_header(cells: Cells) -> bool:
    """A header is words above columns of numbers or, if there are none, words that do not recur."""
    first, samples = [column[0] for column in cells.columns], [column[1:SAMPLE_ROWS] for column in cells.columns]
    if len(first) > 2 and [cell for cell in first if looks_numeric(cell)] == list(
        map(str, range(max(3, sum(map(looks_numeric, first)))))
    ):
        return True  # as pandas names columns that have no names
    tops = [
        top
        for top, rest in zip(first, samples, strict=True)
        if 2 * sum(map(looks_numeric, rest)) > len(rest) and not is_missing(top)
    ]
    words = [top for top in tops if not looks_numeric(top)]
    if 0 < len(words) <= len(tops) / 2:
        place = cells.place(0, first.index(words[0]))
        raise ValueError(
            f"{place}: {words[0]!r} is not a number, so this line may be a header or a mistake. Say which with "
            "--header or --no-header (header= in Python)."
        )
    if tops or any(map(looks_numeric, first)):
        return bool(words)
    return not any(top in rest for top, rest in zip(first, samples, strict=True))
