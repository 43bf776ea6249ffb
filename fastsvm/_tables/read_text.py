"""Read: from a delimited text file to cells, a chunk of records at a time."""

import math
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from fastsvm._model.table import Schema
from fastsvm._tables.cells import Cells
from fastsvm._tables.dialect import SAMPLE_ROWS, Row, decode, is_filled, split
from fastsvm._tables.heading import Heading, find_heading
from fastsvm._tables.options import Options
from fastsvm._tables.totals import without_totals

HEAD_CELLS = 1 << 16  # from which the heading is judged
BATCH_CELLS = 1 << 13  # that are turned from rows to columns at once


def read_text(
    source: str, blocks: Iterable[bytes], most_cells: float, options: Options, schema: Schema | None
) -> Iterator[Cells]:
    """Read delimited text, in chunks of about `most_cells`. At prediction there is a `schema`."""
    rows, width = split(source, decode(source, blocks), options.delimiter)
    heading, records = _open(source, rows, width, min(most_cells, HEAD_CELLS), options, schema)
    size = None if most_cells == math.inf else max(2 * SAMPLE_ROWS, int(most_cells / width))
    first = next(records, None)
    if first is None:
        raise ValueError(f"{source} has a header but no rows.")
    is_whole = True
    while first is not None:
        cells = _as_cells(source, islice(chain([first], records), size), heading, width)
        first = next(records, None)
        yield without_totals(cells, is_whole, schema) if first is None else cells
        is_whole = False


def _open(
    source: str, rows: Iterator[Row], width: int, head_cells: float, options: Options, schema: Schema | None
) -> tuple[Heading, Iterator[Row]]:
    """The heading, and the records below it."""
    head = _take_head(rows, max(2 * SAMPLE_ROWS, int(head_cells / max(width, 1))))
    filled = [(line, list(map(str.strip, row))) for line, row in head if is_filled(row)]
    if not filled:
        raise ValueError(f"{source} has no rows.")
    heading = find_heading(source, filled, width, options.header, schema)
    header = dict(head)[heading.last_line] if heading.names else None
    body = chain(iter([row for row in head if row[0] > heading.last_line]), rows)
    return heading, _records(body, header, width, options.keeps_empty_rows)


def _take_head(rows: Iterator[Row], count: int) -> list[Row]:
    """Up to that many rows that are not empty, and those between them."""
    head = []
    for row in rows:
        head.append(row)
        count -= is_filled(row[1])
        if not count:
            break
    return head


def _records(rows: Iterator[Row], header: list[str] | None, width: int, keeps_empty: bool) -> Iterator[Row]:
    """The rows that are records. A repeated header is no record. Nor is a blank line, or an empty row that no record
    follows.

    Other rows of empty cells are records where each gets a prediction, since to skip one would shift all later ones.
    """
    empty_lines = array("q")
    for numbered in rows:
        line, row = numbered
        if row == header:
            continue
        if not ((row and row[0].strip()) or is_filled(row)):
            if keeps_empty and (len(row) > 1 or width == 1):
                empty_lines.append(line)
            continue
        if empty_lines:
            yield from ((each, [""] * width) for each in empty_lines)
            del empty_lines[:]
        yield numbered


def _as_cells(source: str, records: Iterator[Row], heading: Heading, width: int) -> Cells:
    """Rows as a chunk of cells. Equal cells of a batch share one string, which saves most of a table's memory."""
    columns: list[list[str]] = [[] for _ in range(width)]
    lines = array("q")
    while batch := list(islice(records, max(64, BATCH_CELLS // width))):
        numbers, rows = zip(*batch, strict=True)
        if set(map(len, rows)) != {width}:
            rows = tuple(_evened(source, line, row, width, heading.least_width) for line, row in batch)
        lines.extend(numbers)
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            shared: dict[str, str] = {}
            column.extend(map(shared.setdefault, cells, map(str.strip, cells)))
    return Cells(source, heading.names, columns, range(width), lines)


def _evened(source: str, line: int, row: list[str], width: int, least_width: int) -> list[str]:
    if len(row) < least_width or is_filled(row[width:]):
        raise ValueError(f"{source}, line {line}: it has {len(row)} values, where most lines have {width}.")
    return (row + [""] * width)[:width]
