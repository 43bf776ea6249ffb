"""From a file to named columns of cells, without yet deciding what they mean."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import Any, TypeAlias

from fastsvm._tables.cells import Cells, typed_cells
from fastsvm._tables.numbers import is_missing, looks_numeric
from fastsvm.io._arrays import read_fields
from fastsvm.io._formats import is_binary, require_table
from fastsvm.io._streams import Stream

DELIMITERS = "\t;|, "  # on a tie the first wins: decimal commas make a comma look consistent too
CODECS = {"utf-8": "utf-8", "latin-1": "cp1252"}  # as in browsers, Latin-1 means Windows-1252
SAMPLE_ROWS = 200
SAMPLE_BLOCKS = 4
Row: TypeAlias = tuple[int, list[str]]  # with its line


def read_cells(
    stream: Stream, most_cells: float, header: bool | None, delimiter: str | None, known_names: set[str] | None
) -> Iterator[Cells]:
    """In chunks of about `most_cells`. `known_names` are a model's columns, at prediction."""
    require_table(stream, delimiter)
    if not is_binary(stream):
        yield from _read_text(stream, most_cells, header, delimiter, known_names)
        return
    rows = 0
    for fields in read_fields(stream, most_cells, known_names or ()):
        if fields and len(fields[0][1]):
            yield typed_cells(stream.name, fields, range(rows + 1, (rows := rows + len(fields[0][1])) + 1))
    if not rows:
        raise ValueError(f"{stream.name} has no rows.")


def _decode(stream: Stream) -> Iterator[str]:
    encoding: Any = "utf-8"
    for block in stream.blocks():
        if b"\0" in block:
            raise ValueError(
                f"{stream.name} is not a text file, or is UTF-16 without a byte-order mark. Save it as UTF-8 CSV."
            )
        if not block.isascii():
            from bs4 import UnicodeDammit

            encoding = UnicodeDammit(block, [encoding, "latin-1"]).original_encoding
        yield unicodedata.normalize("NFC", block.decode(CODECS[encoding], "replace"))


def _rows(texts: Iterable[str], delimiter: str) -> Any:
    lines = chain.from_iterable(io.StringIO(text, newline="") for text in texts)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _usual_width(text: str, delimiter: str) -> tuple[float, int]:
    """The share of the first rows that have the commonest width, and that width."""
    widths: list[int] = []
    with suppress(csv.Error):  # to the wrong delimiter, a long line is one oversized cell
        widths.extend(len(row) for row in islice(_rows([text], delimiter), SAMPLE_ROWS) if "".join(row).strip())
    width, count = max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))
    return count / max(len(widths), 1) * (width > 1) * (0.5 if delimiter == " " else 1), width


def _read_text(
    stream: Stream, most_cells: float, header: bool | None, delimiter: str | None, known_names: set[str] | None
) -> Iterator[Cells]:
    """The first chunk decides the layout."""
    rest, width = _split(stream.name, _decode(stream), delimiter)
    size = None if most_cells == math.inf else max(2 * SAMPLE_ROWS, int(most_cells / max(width, 1)))
    if not (rows := list(islice(rest, size))):
        raise ValueError(f"{stream.name} has no rows.")
    fullest = max(sum(map(bool, row)) for _, row in rows[:SAMPLE_ROWS])
    titles = next((k for k, (_, row) in enumerate(rows) if not _may_be_title(row, width, fullest)), 0)
    cells = _with_names(_first_columns(stream.name, rows[titles:], width), header, known_names)
    if titles and not cells.names and len(rows[titles - 1][1]) == width:
        # No header follows, so a row of full width was no title: it is a header or data with gaps.
        titles = next(k for k, (_, row) in enumerate(rows) if len(row) == width)
        cells = _with_names(_first_columns(stream.name, rows[titles:], width), header, known_names)
    yield cells
    least = _least_width(rows[titles:], width)
    while rows := list(islice(rest, size)):
        yield _as_columns(stream.name, rows, width, least)._replace(names=cells.names)


def _split(file: str, texts: Iterator[str], delimiter: str | None) -> tuple[Iterator[Row], int]:
    """The rows that are not empty, and the usual width."""
    start = "".join(islice(texts, SAMPLE_BLOCKS))
    if hint := re.match(r'"?sep=(.)"?(?=[\r\n])', start):  # Excel's
        start, delimiter = start[hint.end() :], delimiter or hint[1]
    shares = {mark: _usual_width(start, mark)[0] for mark in DELIMITERS}
    delimiter = delimiter or next(mark for mark in DELIMITERS if shares[mark] >= 0.8 * max(shares.values()))
    return _filled_rows(file, chain([start], texts), delimiter), _usual_width(start, delimiter)[1]


def _filled_rows(file: str, texts: Iterator[str], delimiter: str) -> Iterator[Row]:
    line, reader = 1, _rows(chain(texts, ["\0"]), delimiter)  # text has no NUL, so one can mark its end
    try:
        for row in takewhile(["\0"].__ne__, reader):
            if row and row[-1].endswith("\0"):
                raise csv.Error("the file ends inside a quoted value")
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{file}, line {line} or soon after: {error}. Is a quote left open?") from None


def _may_be_title(cells: list[str], width: int, fullest: int) -> bool:
    filled = [cell for cell in cells if cell]
    is_remark = filled[0].startswith("#") and len(cells) != width
    is_short = len(filled) < fullest - (len(cells) == width - 1 > 1) and bool(cells[0])
    return is_remark or (is_short and not looks_numeric(filled[0]))


def _first_columns(file: str, rows: list[Row], width: int) -> Cells:
    (line, top), is_ragged = rows[0], not all(row[-1] for _, row in rows[:SAMPLE_ROWS])
    if len(top) == width - 1 and not (is_ragged or any(map(looks_numeric, top))):
        rows = [(line, ["", *top]), *rows[1:]]  # R leaves out the name of the row labels
    return _as_columns(file, rows, width, _least_width(rows, width))


def _least_width(rows: list[Row], width: int) -> int:
    """A row may leave out the last columns only if they seem to be empty throughout."""
    return max((k + 1 for _, row in rows[:SAMPLE_ROWS] for k, cell in enumerate(row[:width]) if cell), default=0)


def _as_columns(file: str, rows: list[Row], width: int, least: int) -> Cells:
    for line, row in rows:
        if len(row) != width and (len(row) < least or any(row[width:])):
            raise ValueError(f"{file}, line {line}: it has {len(row)} values, where most lines have {width}.")
    padded = (row if len(row) == width else (row + [""] * width)[:width] for _, row in rows)
    return Cells(file, None, list(zip(*padded, strict=True)), range(width), [line for line, _ in rows])


def _with_names(cells: Cells, header: bool | None, known_names: set[str] | None) -> Cells:
    first, names = [column[0] for column in cells.columns], known_names or set()
    if header is None:
        header = len(names & set(first)) > len(names) / 2 or _has_header(cells, is_training=known_names is None)
    if not header:
        return cells
    if len(cells.columns[0]) == 1:
        raise ValueError(f"{cells.file} has a header but no rows.")
    return cells._replace(names=first, columns=[column[1:] for column in cells.columns], lines=cells.lines[1:])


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
