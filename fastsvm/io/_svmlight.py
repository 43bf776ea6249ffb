"""The svmlight format, which LIBSVM's data files also have."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.svmlight import LineError, Parser, format_number, format_rows
from fastsvm._estimators.inputs import MOST_FEATURES, as_floats, as_matrix, as_targets
from fastsvm._estimators.parameters import COUNT, FLAG, NONE, check_parameter, one_of
from fastsvm._files import replacing
from fastsvm._types import Array, Data, Floats, is_sparse, to_csr, to_dense
from fastsvm.io._streams import BLOCK_BYTES, Stream, reading

NO_QUERY = np.iinfo(np.int64).min
VALUES_AT_ONCE = 1 << 18
SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


class Lines(NamedTuple):
    """Parsed rows, with their indices as the file has them."""

    labels: Floats
    label_counts: Array
    lengths: Array
    indices: Array
    values: Floats
    queries: Array
    numbers: Array  # of the rows' lines

    @classmethod
    def join(cls, parts: Iterable[Lines]) -> Lines:
        parts = list(parts) or [_lines_of(*Parser(1, 0, False).parse(b"\n"))]
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def split(self, rows: int) -> tuple[Lines, Lines]:
        labels, entries = self.label_counts[:rows].sum(), self.lengths[:rows].sum()
        cuts = (labels, rows, rows, entries, entries, rows, rows)
        first, rest = zip(*((part[:cut], part[cut:]) for part, cut in zip(self, cuts, strict=True)), strict=True)
        return Lines(*first), Lines(*rest)

    def line_of(self, entry: Any) -> int:
        return int(self.numbers[np.searchsorted(np.cumsum(self.lengths), entry, side="right")])

    def apparent_base(self) -> int:
        """1, unless there is an index 0."""
        return int(self.indices.min(initial=1))

    def width(self, base: int) -> int:
        return int(self.indices.max(initial=base)) + 1 - base

    def matrix(self, base: int, features: int) -> Data:
        """The indices must all fit."""
        starts = np.append(0, np.cumsum(self.lengths))
        return to_csr(
            (self.values, self.indices - base if base else self.indices, starts), shape=(len(self.lengths), features)
        )


def _lines_of(labels: Floats, by_row: Array, indices: Array, values: Floats) -> Lines:
    numbers, queries, label_ends, ends = by_row.T
    return Lines(labels, np.diff(label_ends, prepend=0), np.diff(ends, prepend=0), indices, values, queries, numbers)


def parse_blocks(name: str, blocks: Iterable[bytes], parser: Parser) -> Iterator[Lines]:
    try:
        for block in blocks:
            yield _lines_of(*parser.parse(block))
    except LineError as error:
        raise ValueError("{}, line {}: {}.".format(name, *error.args)) from None


def load_svmlight_file(
    f: Any,
    *,
    n_features: int | None = None,
    dtype: Any = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> tuple[Any, ...]:
    """(X, y), and the query ids if asked for, as scikit-learn's function gives them. X is CSR.

    f is a path, "-", a descriptor or an open file; gzip, bzip2 and xz are recognised by content.
    "auto" takes the indices to start at 1 unless there is a 0. With `offset` and `length`, it reads
    the lines that start after byte `offset` (or at 0), and up to byte `offset + length`.
    """
    is_part = offset != 0 or length > 0
    check_parameter("load_svmlight_file", "n_features", n_features, NONE | COUNT)
    check_parameter("load_svmlight_file", "zero_based", zero_based, FLAG | one_of("auto"))
    if offset < 0 or (is_part and n_features is None):
        raise ValueError("n_features is required when offset or length is specified, and offset cannot be negative.")
    with reading(f) as stream:
        blocks = _part(stream, offset, length) if is_part else stream.blocks()
        lines = Lines.join(parse_blocks(stream.name, blocks, Parser(not multilabel, MOST_FEATURES - 1, False)))
    if zero_based == "auto":
        zero_based = is_part or lines.apparent_base() == 0
    return _result(stream.name, lines, int(not zero_based), n_features, dtype, multilabel, query_id)


def iter_svmlight_file(
    f: Any,
    *,
    n_features: int,
    chunk_size: int = 10_000,
    dtype: Any = np.float64,
    multilabel: bool = False,
    zero_based: bool = False,
    query_id: bool = False,
) -> Iterator[tuple[Any, ...]]:
    """`load_svmlight_file`, `chunk_size` rows at a time and in constant memory.

    A chunk cannot know the whole file's width or index base, so neither is guessed.
    """
    for name, value, rule in (
        ("n_features", n_features, COUNT),
        ("chunk_size", chunk_size, COUNT),
        ("zero_based", zero_based, FLAG),
    ):
        check_parameter("iter_svmlight_file", name, value, rule)
    with reading(f) as stream:
        parts = parse_blocks(stream.name, stream.blocks(), Parser(not multilabel, MOST_FEATURES - 1, False))
        for lines in in_chunks(parts, chunk_size):
            yield _result(stream.name, lines, int(not zero_based), n_features, dtype, multilabel, query_id)


def in_chunks(parts: Iterable[Lines], rows: int) -> Iterator[Lines]:
    waiting: list[Lines] = []
    for part in parts:
        waiting.append(part)
        while sum(len(lines.lengths) for lines in waiting) >= rows:
            chunk, rest = Lines.join(waiting).split(rows)
            waiting = [rest]
            yield chunk
    if any(len(lines.lengths) for lines in waiting):
        yield Lines.join(waiting)


def _part(stream: Stream, offset: int, length: int) -> Iterator[bytes]:
    def after_offset() -> Iterator[bytes]:
        left = offset
        if offset > len(stream.head) and getattr(stream.file, "seekable", bool)() and hasattr(stream.file, "peek"):
            left, stream.unread = 0, b""
            stream.file.seek(offset)
        while left and (skipped := stream.read(min(left, BLOCK_BYTES))):
            left -= len(skipped)
        return iter(lambda: stream.read(BLOCK_BYTES), b"")

    done = 0
    for block in stream.whole_lines(after_offset()):
        start = block.find(b"\n") + 1 if offset and not done else 0
        is_last = 0 < length < done + len(block)
        if lines := block[start : block.find(b"\n", length - done) + 1 or None if is_last else None]:
            yield lines
        if is_last:
            return
        done += len(block)


def _result(
    name: str, lines: Lines, base: int, features: int | None, dtype: Any, multilabel: bool, query_id: bool
) -> tuple[Any, ...]:
    if base > lines.apparent_base():
        line = lines.line_of(lines.indices.argmin())
        raise ValueError(f"{name}, line {line}: Invalid index 0, where indices start at 1. Pass zero_based=True.")
    needed = lines.width(base)
    if features is not None and features < needed:
        line = lines.line_of(lines.indices.argmax())
        raise ValueError(
            f"{name}, line {line}: n_features was set to {features}, but the file contains {needed} features."
        )
    X = lines.matrix(base, features or needed).astype(dtype, copy=False)
    y: Any = lines.labels
    if multilabel:
        y = [tuple(sorted(group.tolist())) for group in np.split(y, np.cumsum(lines.label_counts))[:-1]]
    return (X, y, lines.queries[lines.queries != NO_QUERY]) if query_id else (X, y)


def dump_svmlight_file(
    X: Any,
    y: Any,
    f: Any,
    *,
    zero_based: bool = True,
    comment: str | bytes | None = None,
    query_id: Any = None,
    multilabel: bool = False,
) -> None:
    """Write X and y, as scikit-learn's function does, in numbers that read back exactly.

    A path is written atomically, and compressed if it ends with .gz, .bz2 or .xz.
    """
    X = as_matrix(X)
    heads = _label_lists(y, X.shape[0]) if multilabel else list(map(format_number, as_targets(to_dense(y), X.shape[0])))
    if query_id is not None:
        queries = np.asarray(query_id).ravel()
        if len(queries) != len(heads) or not np.array_equal(as_floats(queries, "query_id") % 1, np.zeros(len(heads))):
            raise ValueError(f"query_id must have a whole number for each of the {len(heads)} rows.")
        heads = [f"{head} qid:{int(query)}" for head, query in zip(heads, queries.tolist(), strict=True)]
    with ExitStack() as stack:
        file = f if hasattr(f, "write") else stack.enter_context(replacing(f))
        if file is not f and (module := SUFFIXES.get(os.path.splitext(f)[1])):
            file = stack.enter_context(import_module(module).open(file, "wb"))
        if comment:
            notes = [f"Column indices are {'zero' if zero_based else 'one'}-based".encode()]
            notes += (comment.encode() if isinstance(comment, str) else comment).splitlines()
            file.write(b"".join(b"# " + note + b"\n" for note in notes))
        for text in text_of(heads, X, int(not zero_based)):
            file.write(text)


def text_of(heads: list[str], X: Data, base: int) -> Iterator[bytes]:
    step = max(1, VALUES_AT_ONCE * len(heads) // max(X.size, 1))
    for start in range(0, len(heads), step):
        part = to_csr(X[start : start + step], dtype=np.float64)
        yield format_rows(
            heads[start : start + step], part.indptr.astype(np.int64), part.indices.astype(np.int64) + base, part.data
        )


def _label_lists(y: Any, rows: int) -> list[str]:
    marks = to_csr(as_matrix(y if is_sparse(y) else np.asarray(y), "y") != 0)
    if marks.shape[0] != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {marks.shape[0]}.")
    return [",".join(map(str, columns.tolist())) for columns in np.split(marks.indices, marks.indptr[1:-1])]
