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

    def name(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else f"column {column + 1}"

    def place(self, row: Any, column: int) -> str:
        where = f"line {self.lines[row]}" if self.lines else f"row {row + 1}"
        return f"{self.file}, {where}, column {column + 1}" + (f" ({self.names[column]!r})" if self.names else "")


def read_cells(stream: Stream, header: bool | None, delimiter: str | None, known_names: set[str] | None) -> Cells:
    """`known_names` are a model's columns, at prediction."""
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
    """Whatever is not a number is text, as it would be in a CSV file. A pandas index is not a column."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in table.column_names if name not in index]
    is_number = [re.match("u?int|float|double|halffloat", str(table[name].type)) for name in names]
    return names, [
        table[name].to_numpy() if number else np.fromiter(table[name].to_pylist(), object)
        for name, number in zip(names, is_number, strict=True)
    ]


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


def _read_text(stream: Stream, header: bool | None, delimiter: str | None, known_names: set[str] | None) -> Cells:
    rows, lines, width = _split(stream.name, _decode(stream), delimiter)
    fullest = max(sum(map(bool, row)) for row in rows[:SAMPLE_ROWS])
    titles = next((k for k, row in enumerate(rows) if not _may_be_title(row, width, fullest)), 0)
    cells = _with_names(_as_columns(stream.name, rows[titles:], lines[titles:], width), header, known_names)
    if cells.names or not titles or len(rows[titles - 1]) != width:
        return cells
    # No header follows, so a row of full width was no title: it is a header or data with gaps.
    titles = next(k for k, row in enumerate(rows) if len(row) == width)
    return _with_names(_as_columns(stream.name, rows[titles:], lines[titles:], width), header, known_names)


def _split(file: str, text: str, delimiter: str | None) -> tuple[list[list[str]], list[int], int]:
    """The rows that are not empty, their lines, and the usual width."""
    if hint := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # Excel's
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    lines, rows, line = list[int](), list[list[str]](), 1
    try:
        shares = {mark: _usual_width(text, mark)[0] for mark in DELIMITERS}
        delimiter = delimiter or next(mark for mark in DELIMITERS if shares[mark] >= 0.8 * max(shares.values()))
        for row in (reader := _rows(text, delimiter)):
            if row and row[-1].endswith(("\n", "\r")) and not text.rstrip().endswith('"') and _is_spent(reader, text):
                raise csv.Error("the file ends inside a quoted value")
            if any(cells := [cell.strip() for cell in row]):
                lines.append(line)
                rows.append(cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{file}, line {line} or soon after: {error}. Is a quote left open?") from None
    if not rows:
        raise ValueError(f"{file} has no rows.")
    return rows, lines, _usual_width(text, delimiter)[1]


def _is_spent(reader: Any, text: str) -> bool:
    return bool(reader.line_num >= max(text.count("\n"), text.count("\r")))


def _may_be_title(cells: list[str], width: int, fullest: int) -> bool:
    filled = [cell for cell in cells if cell]
    is_remark = filled[0].startswith("#") and len(cells) != width
    is_short = len(filled) < fullest - (len(cells) == width - 1 > 1) and bool(cells[0])
    return is_remark or (is_short and not looks_numeric(filled[0]))


def _as_columns(file: str, rows: list[list[str]], lines: list[int], width: int) -> Cells:
    if (
        len(rows[0]) == width - 1
        and not any(map(looks_numeric, rows[0]))
        and all(row[-1] for row in rows[:SAMPLE_ROWS])
    ):
        rows = [["", *rows[0]], *rows[1:]]  # R leaves out the name of the row labels
    for row, line in zip(rows, lines, strict=True):
        if len(row) != width and (
            any(row[width:]) or any(any(other[len(row) : width]) for other in rows[:SAMPLE_ROWS])
        ):
            raise ValueError(f"{file}, line {line}: it has {len(row)} values, where most lines have {width}.")
    padded = (row if len(row) == width else (row + [""] * width)[:width] for row in rows)
    return Cells(file, None, list(zip(*padded, strict=True)), lines)


def _with_names(cells: Cells, header: bool | None, known_names: set[str] | None) -> Cells:
    first, names = [column[0] for column in cells.columns], known_names or set()
    if header is None:
        header = len(names & set(first)) > len(names) / 2 or _has_header(cells, is_training=known_names is None)
    if not header:
        return cells
    if len(cells.columns[0]) == 1:
        raise ValueError(f"{cells.file} has a header but no rows.")
    return cells._replace(names=first, columns=[column[1:] for column in cells.columns], lines=(cells.lines or [])[1:])


def _has_header(cells: Cells, is_training: bool) -> bool:
    """A header is words above columns of numbers or, if there are none, words that do not recur."""
    numeric, textual = list[tuple[str, Any]](), list[tuple[str, Any]]()
    for top, *rest in cells.columns:
        if not is_missing(top):
            sample = [cell for cell in rest[:SAMPLE_ROWS] if not is_missing(cell)] or [top]
            (numeric if 2 * sum(map(looks_numeric, sample)) > len(sample) else textual).append((top, rest))
    words = [top for top, _ in numeric if not looks_numeric(top)]
    are_new = not any(top in rest for top, rest in textual)
    if not numeric or 2 * len(words) > len(numeric):
        return bool(words) or (are_new and (is_training or len(cells.columns[0]) > 1))
    counts_up = [top for top, _ in numeric] == list(map(str, range(max(2, len(numeric)))))  # as pandas names columns
    if counts_up and are_new and not all(cell.isdecimal() for _, rest in numeric for cell in rest[:SAMPLE_ROWS]):
        return True
    if is_training and are_new and all(len(rest) >= 5 * len(set(rest)) > 0 for _, rest in textual):
        words += [top for top, _ in textual]  # such as "400,410,420,class"
    if words:
        place = cells.place(0, [column[0] for column in cells.columns].index(words[0]))
        raise ValueError(
            f"{place}: {words[0]!r} is unlike the rest of its column, so this line may be a header or a mistake. "
            "Say which with --header or --no-header (header= in Python)."
        )
    return False
