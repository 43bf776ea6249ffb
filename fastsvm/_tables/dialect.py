"""From a text file's bytes to rows of cells. charset-normalizer names the encoding, and `csv` splits the lines."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, TypeAlias

# A column of names is too little text to tell more encodings apart: "Köln" in Windows-1252 passes for Big5.
ENCODINGS = ["utf_8", "cp1252"]
WESTERN_UTF8 = re.compile(rb"[\xc2\xc3\xc5][\x80-\xbf]|\xe2[\x80-\x82][\x80-\xbf]")  # Windows-1252's letters, in UTF-8
DELIMITERS = "\t;|, "  # on a tie the first wins: decimal commas make a comma look consistent too
SAMPLE_ROWS = 200
SAMPLE_BLOCKS = 4
END = "\0"  # text has no NUL, so one can mark its end
Row: TypeAlias = tuple[int, list[str]]  # with its line


def decode(source: str, blocks: Iterable[bytes]) -> Iterator[str]:
    """Blocks of whole lines. The first that is not ASCII settles the encoding, and the rest must keep to it."""
    encoding = None
    line = 1
    for block in blocks:
        if b"\0" in block:
            raise ValueError(f"{source} is not a text file, or is UTF-16 without a byte-order mark. Save it as UTF-8.")
        if encoding is None and not block.isascii():
            encoding = _encoding_of(block)
        try:
            text = block.decode(encoding or "ascii")
        except UnicodeDecodeError as error:
            raise _mixed_encodings(source, line + _count_lines(block[: error.start])) from None
        stray = WESTERN_UTF8.search(block) if encoding == "cp1252" else None
        if stray:
            raise _mixed_encodings(source, line + _count_lines(block[: _first_odd_byte(block, stray.start())]))
        yield unicodedata.normalize("NFC", text).replace("\ufeff", "")  # joined files keep their byte-order marks
        line += _count_lines(block)


def _encoding_of(block: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(block, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=ENCODINGS.index, default=ENCODINGS[0])


def _first_odd_byte(block: bytes, first_utf8: int) -> int:
    """The first byte that is not UTF-8, which in a block of mixed encodings is the likelier mistake."""
    try:
        block.decode()
    except UnicodeDecodeError as error:
        return error.start
    return first_utf8


def _count_lines(block: bytes) -> int:
    return block.count(b"\n") or block.count(b"\r")


def _mixed_encodings(source: str, line: int) -> ValueError:
    return ValueError(
        f"{source}, line {line}: the encoding is neither UTF-8 nor Windows-1252 throughout. Save the file as UTF-8."
    )


class Shape(NamedTuple):
    """How regular the first rows are, as one delimiter splits them."""

    width: int  # the commonest
    share: float  # of the rows that have it
    run: int  # the most such rows in a row


def split(source: str, texts: Iterator[str], delimiter: str | None) -> tuple[Iterator[Row], int]:
    """Every row, and the usual width."""
    start = "".join(islice(texts, SAMPLE_BLOCKS))
    hint = re.match(r'"?sep=(.)"?(?=[\r\n])', start)  # Excel's
    if hint:
        start = start[hint.end() :]
        delimiter = delimiter or hint[1]
    delimiter = delimiter or _find_delimiter(start)
    return _numbered_rows(source, chain([start], texts), delimiter), _shape(start, delimiter).width


def _find_delimiter(text: str) -> str:
    """The delimiter that gives most rows one width, and the header too. `csv.Sniffer` ignores the header."""
    shapes = {mark: _shape(text, mark) for mark in DELIMITERS}
    shares = {mark: shape.share / (2 if mark == " " else 1) for mark, shape in shapes.items()}
    likely = [mark for mark in DELIMITERS if shares[mark] >= 0.8 * max(shares.values())]
    return max(likely, key=lambda mark: shapes[mark].run)


def _shape(text: str, delimiter: str) -> Shape:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # to the wrong delimiter, a long line is one oversized cell
        rows.extend(islice(filter(is_filled, _reader([text], delimiter)), SAMPLE_ROWS))
    widths = list(map(len, rows))
    width, count = max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))
    if not any(is_filled(row[1:]) for row in rows if len(row) == width):
        return Shape(width, 1e-9 if width > 1 else 0.0, 0)  # it only ends the lines
    run = max(len(list(alike)) for each, alike in groupby(widths) if each == width)
    return Shape(width, count / len(rows), run)


def is_filled(row: list[str]) -> bool:
    return bool("".join(row).strip())


def _reader(texts: Iterable[str], delimiter: str) -> Any:
    lines = chain.from_iterable(io.StringIO(text, newline="") for text in texts)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _numbered_rows(source: str, texts: Iterator[str], delimiter: str) -> Iterator[Row]:
    reader = _reader(chain(texts, [END]), delimiter)
    line = 1
    try:
        for row in reader:
            if row and row[-1].endswith(END):
                if row == [END]:
                    return
                raise csv.Error("the file ends inside a quoted value")
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{source}, line {line} or soon after: {error}. Is a quote left open?") from None
