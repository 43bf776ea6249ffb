"""What stands above a text file's records: any titles, and any header."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from fastsvm._model.table import Schema
from fastsvm._tables.dialect import SAMPLE_ROWS, Row
from fastsvm._tables.numbers import is_missing, looks_numeric


class Heading(NamedTuple):
    names: list[str] | None
    last_line: int  # the records come after it
    least_width: int  # a record may leave out the last columns only if they seem to be empty throughout


def find_heading(source: str, rows: list[Row], width: int, header: bool | None, schema: Schema | None) -> Heading:
    """The heading, from the first rows that are not empty, stripped. At prediction there is a `schema`."""
    fullest = max(sum(map(bool, row)) for _, row in rows[:SAMPLE_ROWS])
    titles = next((k for k, (_, row) in enumerate(rows) if not _may_be_title(row, width, fullest)), 0)
    names = _names(source, rows[titles:], width, header, schema)
    if titles and names is None and len(rows[titles - 1][1]) == width:
        # No header follows, so a row of full width was no title: it is a header or a record with gaps.
        titles = next(k for k, (_, row) in enumerate(rows) if len(row) == width)
        names = _names(source, rows[titles:], width, header, schema)
    body = rows[titles : titles + SAMPLE_ROWS]
    least_width = max(k + 1 for _, row in body for k, cell in enumerate(row) if cell)
    taken = titles + (names is not None)
    return Heading(names, rows[taken - 1][0] if taken else 0, min(least_width, width))


def _may_be_title(cells: list[str], width: int, fullest: int) -> bool:
    filled = [cell for cell in cells if cell]
    is_remark = filled[0].startswith("#") and len(cells) != width
    may_lack_row_label = len(cells) == width - 1 and width > 2
    is_short = len(filled) < fullest - may_lack_row_label and bool(cells[0])
    return is_remark or (is_short and not looks_numeric(filled[0]))


def _names(source: str, rows: list[Row], width: int, header: bool | None, schema: Schema | None) -> list[str] | None:
    line, top = rows[0]
    is_ragged = not all(row[-1] for _, row in rows[:SAMPLE_ROWS])
    if len(top) == width - 1 and not (is_ragged or any(map(looks_numeric, top))):
        top = ["", *top]  # R leaves out the name of the row labels
    is_even = len(top) == width or (len(top) < width and is_ragged) or not any(top[width:])
    top = _padded(top, width)
    if header is None:
        columns = list(zip(*(_padded(row, width) for _, row in rows[1:]), strict=True)) or [()] * width
        header = _names_the_schema(top, schema) or _is_header(f"{source}, line {line}", top, columns, schema)
    if header and not is_even:
        raise ValueError(f"{source}, line {line}: it has {len(rows[0][1])} values, where most lines have {width}.")
    return top if header else None


def _padded(row: list[str], width: int) -> list[str]:
    return (row + [""] * width)[:width]


def _names_the_schema(top: list[str], schema: Schema | None) -> bool:
    known = {column.name for column in schema.columns} if schema and schema.has_header else set()
    return len(known & set(top)) > len(known) / 2


def _is_header(place: str, top: list[str], columns: Sequence[Sequence[str]], schema: Schema | None) -> bool:
    """Is the first row a header? That is words above numbers or, if there are none, words that are not met again."""
    present = [k for k, cell in enumerate(top) if not is_missing(cell)]
    numeric = [k for k in present if _is_numeric(columns[k], top[k])]
    textual = sorted(set(present) - set(numeric))
    words = [k for k in numeric if not looks_numeric(top[k])]
    categories: Collection[str] = {text for column in schema.columns for text in column.categories} if schema else ()
    are_new = not any(top[k] in columns[k] or top[k] in categories for k in textual)
    if not numeric or 2 * len(words) > len(numeric):
        may_be_header = schema is None or (schema.has_header and len(columns[0]) > 0)
        return bool(words) or (are_new and may_be_header)
    counts_up = [top[k] for k in numeric] == list(map(str, range(max(2, len(numeric)))))  # as pandas names columns
    if counts_up and are_new and not all(cell.isdecimal() for k in numeric for cell in columns[k][:SAMPLE_ROWS]):
        return True
    if schema is None and are_new and all(len(columns[k]) >= 5 * len(set(columns[k])) > 0 for k in textual):
        words += textual  # such as "400,410,420,class"
    if words:
        raise ValueError(
            f"{place}, column {words[0] + 1}: {top[words[0]]!r} is unlike the rest of its column, so this line may be "
            "a header or a mistake. Say which with --header or --no-header (header= in Python)."
        )
    return False


def _is_numeric(column: Sequence[str], top: str) -> bool:
    sample = [cell for cell in column[:SAMPLE_ROWS] if not is_missing(cell)] or [top]
    return 2 * sum(map(looks_numeric, sample)) > len(sample)
