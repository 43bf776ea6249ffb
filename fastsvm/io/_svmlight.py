"""The svmlight format, which LIBSVM's data files and model files both use: blocks of text to rows, and back."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.text import LineError, Parser, format_rows
from fastsvm._runtime.arrays import Array, Data, Floats, to_csr
from fastsvm._runtime.errors import warn
from fastsvm._validation.arrays import MOST_FEATURES
from fastsvm._validation.parameters import Constraint
from fastsvm.io._streams import Stream

LARGEST_INDEX = MOST_FEATURES - 1
LABEL_LIST = 0  # a Parser's `leading`, for rows that start with any number of labels
NO_QUERY = np.iinfo(np.int64).min
VALUES_AT_ONCE = 1 << 18
PATH = Constraint("a path", lambda f: isinstance(f, str | bytes | os.PathLike))

_NUMBER = rb"[-+]?\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?"
_WORD = rb"[A-Za-z_]\w*+"
_NUMBERS = rb"%s(?:,[ \t]*%s)*+" % (_NUMBER, _NUMBER)
_WORDS = rb"%s(?:,%s)*+" % (_WORD, _WORD)
ENTRIES = rb"(?:qid|\d+):[ \t]*[^\s,;:]*(?:\s+\d+:|\s*(?:#|$))"  # a first entry, and then another or the line's end
# Entries after any labels, or labels alone.
SVMLIGHT_ROW = re.compile(rb"(?:(?:%s|%s)\s+)?%s|%s\s*(?:#|$)" % (_NUMBERS, _WORDS, ENTRIES, _NUMBERS))
SIZES = re.compile(rb"\A((?:\s|#[^\r\n]*+)*+)\d+[ \t]+\d+[ \t]+\d+[ \t]*(?=[\r\n])")  # after any comments
SPREADSHEET_ERROR = re.compile(rb"#(?<![^\r\n]#)(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)(?=[ \t]+(qid|\d+):)")


class Lines(NamedTuple):
    """Parsed rows, with their indices as the file has them."""

    labels: Floats  # of all the rows, end to end
    label_counts: Array  # for each row
    lengths: Array  # each row's number of entries
    indices: Array  # of all the entries, end to end
    values: Floats  # of all the entries
    queries: Array  # each row's qid, or NO_QUERY
    numbers: Array  # of the rows' lines

    @classmethod
    def join(cls, parts: Iterable[Lines]) -> Lines:
        parts = list(parts)
        if not parts:
            return _parse(b"\n", Parser(1, 0, wants_finite=False))
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def split(self, rows: int) -> tuple[Lines, Lines]:
        """The first rows, and the rest."""
        labels = self.label_counts[:rows].sum()
        entries = self.lengths[:rows].sum()
        cuts = (labels, rows, rows, entries, entries, rows, rows)  # one for each field
        first = Lines(*(field[:cut] for field, cut in zip(self, cuts, strict=True)))
        rest = Lines(*(field[cut:] for field, cut in zip(self, cuts, strict=True)))
        return first, rest

    def line_of(self, entry: Any) -> int:
        row = np.searchsorted(np.cumsum(self.lengths), entry, side="right")
        return int(self.numbers[row])

    def apparent_base(self) -> int:
        """The index that the first column seems to have: 1, unless there is an index 0."""
        return int(self.indices.min(initial=1))

    def width(self, base: int) -> int:
        return int(self.indices.max(initial=base)) + 1 - base

    def matrix(self, base: int, features: int) -> Data:
        """The rows as a CSR matrix, whose width must hold every index."""
        starts = np.append(0, np.cumsum(self.lengths))
        columns = self.indices - base if base else self.indices
        return to_csr((self.values, columns, starts), shape=(len(self.lengths), features))


def parse_blocks(name: str, blocks: Iterable[bytes], parser: Parser) -> Iterator[Lines]:
    """The rows in each block. Errors and warnings give the file's `name`, and the line."""
    try:
        for block in blocks:
            _warn_of_lost_row(name, block, parser.line)
            yield _parse(block, parser)
    except LineError as error:
        line, problem = error.args
        raise ValueError(f"{name}, line {line}: {problem}.") from None


def _parse(block: bytes, parser: Parser) -> Lines:
    labels, by_row, indices, values = parser.parse(block)
    numbers, queries, label_ends, entry_ends = by_row.T
    label_counts = np.diff(label_ends, prepend=0)
    lengths = np.diff(entry_ends, prepend=0)
    return Lines(labels, label_counts, lengths, indices, values, queries, numbers)


def _warn_of_lost_row(name: str, block: bytes, first_line: int) -> None:
    """Warn if a spreadsheet's error in place of a label, such as #N/A, has made its row a comment."""
    found = SPREADSHEET_ERROR.search(block) if b"#" in block else None
    if found:
        line = first_line + len(block[: found.start()].splitlines())
        warn(f"{name}, line {line}: the label is {found[0].decode()}. Such rows are comments, and are left out.")


def has_sizes(stream: Stream) -> bool:
    """Does it start with its numbers of rows, features and labels, as multi-label collections do?"""
    return bool(SIZES.match(stream.first_text()))


def without_sizes(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The blocks, with any first line of sizes left blank."""
    for place, block in enumerate(blocks):
        yield SIZES.sub(rb"\1", block) if place == 0 else block


def text_of(heads: list[str], X: Data, base: int) -> Iterator[bytes]:
    """Blocks of lines. Each line is a row's head, such as its label, and then its non-zero entries."""
    step = max(1, VALUES_AT_ONCE * len(heads) // max(X.size, 1))
    for start in range(0, len(heads), step):
        part = to_csr(X[start : start + step], dtype=np.float64)
        starts = part.indptr.astype(np.int64)
        indices = part.indices.astype(np.int64) + base
        yield format_rows(heads[start : start + step], starts, indices, part.data)
