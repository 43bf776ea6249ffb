"""The svmlight format, which LIBSVM's data files also have."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from importlib import import_module
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.text import LineError, Parser, format_number, format_rows
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, to_csr, to_dense
from fastsvm._runtime.errors import warn
from fastsvm._runtime.files import replacing
from fastsvm._validation.arrays import MOST_FEATURES, as_floats, as_matrix, as_targets
from fastsvm._validation.parameters import COUNT, FLAG, NONE, Constraint, check_parameter, one_of, whole
from fastsvm.io._streams import BLOCK_BYTES, Stream, reading

LARGEST_INDEX = MOST_FEATURES - 1
NO_QUERY = np.iinfo(np.int64).min
VALUES_AT_ONCE = 1 << 18
SIZES = re.compile(rb"\A((?:\s|#[^\r\n]*+)*+)\d+[ \t]+\d+[ \t]+\d+[ \t]*(?=[\r\n])")  # after any comments
SPREADSHEET_ERROR = re.compile(rb"#(?<![^\r\n]#)(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)(?=[ \t]+(qid|\d+):)")
SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
PATH = Constraint("a path", lambda f: isinstance(f, str | bytes | os.PathLike))
SOURCE = PATH | Constraint(
    "a descriptor or an open file", lambda f: hasattr(f, "read") or (isinstance(f, int) and f >= 0)
)
TEXT = Constraint("text", lambda value: isinstance(value, str | bytes | bytearray))
SINK = PATH | Constraint("an open file", lambda f: hasattr(f, "write"))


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
            _warn_of_lost_row(name, block, parser.line)
            yield _lines_of(*parser.parse(block))
    except LineError as error:
        raise ValueError("{}, line {}: {}.".format(name, *error.args)) from None


def _warn_of_lost_row(name: str, block: bytes, first_line: int) -> None:
    """A spreadsheet's error in place of a label, such as #N/A, makes its row a comment."""
    found = SPREADSHEET_ERROR.search(block) if b"#" in block else None
    if found:
        line = first_line + len(block[: found.start()].splitlines())
        warn(f"{name}, line {line}: the label is {found[0].decode()}. Such rows are comments, and are left out.")


def without_sizes(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Multi-label collections start with their numbers of rows, features and labels. That line is left blank."""
    for place, block in enumerate(blocks):
        yield SIZES.sub(rb"\1", block) if place == 0 else block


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
    """Read a data file in the svmlight format, which LIBSVM uses, with scikit-learn's signature and results.

    Parameters
    ----------
    f : path, file descriptor or open file
        `"-"` is standard input. gzip, bzip2 and xz are recognised by content.
    n_features : int, optional
        The width of X. The default is the least that holds every index. It is needed with `offset` or `length`.
    dtype : numpy dtype, default=numpy.float64
        The type of X's values.
    multilabel : bool, default=False
        Allow a comma-separated list of labels on each line. y is then a list of sorted tuples.
    zero_based : bool or "auto", default="auto"
        Whether indices start at 0. `"auto"` takes them to start at 1, unless there is a 0 or only a part is
        read.
    query_id : bool, default=False
        Also give the lines' `qid` numbers.
    offset : int, default=0
        If above 0, start at the first line that begins after this byte.
    length : int, default=-1
        If above 0, stop after the line that holds byte `offset + length`.

    Returns
    -------
    X : CSR matrix of shape (n_samples, n_features)
        The rows.
    y : ndarray of shape (n_samples,), or list of tuple
        Their labels, as floats.
    query_id : ndarray of int
        Only if it was asked for.

    Examples
    --------
    >>> import io
    >>> from fastsvm.io import load_svmlight_file
    >>> X, y = load_svmlight_file(io.BytesIO(b"1 1:0.5 3:2"))
    >>> X.toarray().tolist(), y.tolist()
    ([[0.5, 0.0, 2.0]], [1.0])
    """
    options = {"n_features": n_features, "dtype": dtype, "multilabel": multilabel, "zero_based": zero_based}
    return tuple(load_svmlight_files([f], query_id=query_id, offset=offset, length=length, **options))


def load_svmlight_files(
    files: Any,
    *,
    n_features: int | None = None,
    dtype: Any = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> list[Any]:
    """Read several svmlight files with one width and one index base, as a training and a test file need.

    Parameters
    ----------
    files : iterable
        Each is what `load_svmlight_file` takes.
    n_features : int, optional
        The width of each X. The default is the least that holds all the files. It is needed with `offset` or
        `length`.
    dtype : numpy dtype, default=numpy.float64
        The type of X's values.
    multilabel : bool, default=False
        Allow a comma-separated list of labels on each line. y is then a list of sorted tuples.
    zero_based : bool or "auto", default="auto"
        Whether indices start at 0. `"auto"` takes them to start at 1 if each file is read whole and has an
        index, and none has a 0.
    query_id : bool, default=False
        Also give the lines' `qid` numbers.
    offset : int, default=0
        If above 0, start at the first line that begins after this byte.
    length : int, default=-1
        If above 0, stop after the line that holds byte `offset + length`.

    Returns
    -------
    list
        X1, y1, X2, y2 and so on, with each file's query ids after its y if they were asked for.

    Examples
    --------
    >>> import io
    >>> from fastsvm.io import load_svmlight_files
    >>> X, y, X_test, y_test = load_svmlight_files([io.BytesIO(b"1 3:2"), io.BytesIO(b"-1 1:4")])
    >>> X.shape, X_test.shape
    ((1, 3), (1, 3))
    """
    files = [files] if SOURCE.accepts(files) or not isinstance(files, Iterable) else list(files)
    for name, value, constraint in (
        *(("f", f, SOURCE) for f in files or [files]),
        ("n_features", n_features, NONE | COUNT),
        ("zero_based", zero_based, FLAG | one_of("auto")),
        ("offset", offset, whole("a whole number that is 0 or more", lambda value: value >= 0)),
        ("length", length, Constraint("a number", lambda value: isinstance(value, Real))),
    ):
        check_parameter("load_svmlight_file", name, value, constraint)
    if (is_part := offset > 0 or length > 0) and n_features is None:
        raise ValueError("n_features is required when offset or length is specified. Give the whole file's width.")
    parsed = [_read_lines(f, multilabel, query_id, int(offset), length) for f in files]
    if zero_based == "auto":
        zero_based = is_part or not all(len(lines.indices) and lines.apparent_base() for _, lines in parsed)
    base = int(not zero_based)
    features = n_features or max(lines.width(base) for _, lines in parsed)
    return [part for each in parsed for part in _result(*each, base, features, dtype, multilabel, query_id)]


def _read_lines(f: Any, multilabel: bool, query_id: bool, offset: int, length: int) -> tuple[str, Lines]:
    if offset:  # it counts from the start, wherever an earlier call left the file
        with suppress(OSError, AttributeError):
            os.lseek(f, 0, os.SEEK_SET) if isinstance(f, int) else f.seek(0)
    with reading(f) as stream:
        blocks = _part(stream, offset, length) if offset or length > 0 else stream.blocks()
        return stream.name, Lines.join(_parse(stream.name, blocks, multilabel, query_id))


def _parse(name: str, blocks: Iterable[bytes], multilabel: bool, query_id: bool) -> Iterator[Lines]:
    """A query id may have a plus sign and, unless it is asked for, may be any word."""
    odd, plain = (rb"qid:\+(?=\d)", b"qid:") if query_id else (rb"qid:(?!\d{1,18}\s)[^\s#]*", b"qid:0")
    blocks = (re.sub(odd, plain, block) if b"q" in block else block for block in blocks)
    if multilabel:
        return parse_blocks(name, without_sizes(blocks), Parser(0, LARGEST_INDEX, False))
    return parse_blocks(name, blocks, Parser(1, LARGEST_INDEX, False))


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
    """Read an svmlight file chunk by chunk, in constant memory, as `partial_fit` wants it.

    A chunk cannot know the whole file's width or index base, so neither is guessed.

    Parameters
    ----------
    f : path, file descriptor or open file
        `"-"` is standard input. gzip, bzip2 and xz are recognised by content.
    n_features : int
        The width of every chunk.
    chunk_size : int, default=10000
        The rows in each chunk but the last.
    dtype : numpy dtype, default=numpy.float64
        The type of X's values.
    multilabel : bool, default=False
        Allow a comma-separated list of labels on each line. y is then a list of sorted tuples.
    zero_based : bool, default=False
        Whether indices start at 0, rather than 1. `dump_svmlight_file`'s do by default, so its files then get a
        ValueError that asks for True.
    query_id : bool, default=False
        Also give the lines' `qid` numbers.

    Yields
    ------
    tuple
        `(X, y)` and any query ids, as `load_svmlight_file` returns them.

    Examples
    --------
    >>> from fastsvm.io import dump_svmlight_file, iter_svmlight_file
    >>> dump_svmlight_file([[1, 0], [0, 2], [3, 4]], [1, -1, 1], "rows.svm", zero_based=False)
    >>> [X.shape for X, y in iter_svmlight_file("rows.svm", n_features=2, chunk_size=2)]
    [(2, 2), (1, 2)]
    """
    for name, value, constraint in (
        ("n_features", n_features, COUNT),
        ("chunk_size", chunk_size, COUNT),
        ("zero_based", zero_based, FLAG),
    ):
        check_parameter("iter_svmlight_file", name, value, constraint)
    base = int(not zero_based)
    with reading(f) as stream:
        parts = _parse(stream.name, stream.blocks(), multilabel, query_id)
        checked = (_require_base(stream.name, part, base) for part in parts)  # before its first chunk is handed out
        for lines in in_chunks(checked, chunk_size):
            yield _result(stream.name, lines, base, n_features, dtype, multilabel, query_id)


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
        left, can_seek = offset, isinstance(stream.file, io.BufferedReader | io.BytesIO) and stream.file.seekable()
        if offset > len(stream.head) and can_seek:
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


def _require_base(name: str, lines: Lines, base: int) -> Lines:
    if base > lines.apparent_base():
        line = lines.line_of(lines.indices.argmin())
        raise ValueError(f"{name}, line {line}: Invalid index 0, where indices start at 1. Pass zero_based=True.")
    return lines


def _result(
    name: str, lines: Lines, base: int, features: int, dtype: Any, multilabel: bool, query_id: bool
) -> tuple[Any, ...]:
    _require_base(name, lines, base)
    if features < (needed := lines.width(base)):
        line = lines.line_of(lines.indices.argmax())
        raise ValueError(
            f"{name}, line {line}: n_features was set to {features}, but input file contains {needed} features."
        )
    X = lines._replace(values=lines.values.astype(dtype, copy=False)).matrix(base, features)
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
    """Write X and y in the svmlight format, with scikit-learn's signature.

    Numbers read back exactly. Zeros are not written, even stored ones, with one exception: if indices start at 0 and
    column 0 is empty, the first row has `0:0`, so that no reader takes them to start at 1.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        A number for each row or, with `multilabel`, a matrix whose non-zeros mark each row's labels.
    f : path or binary file
        A path is written whole or not at all, and is compressed if it ends with .gz, .bz2 or .xz.
    zero_based : bool, default=True
        Whether indices start at 0. LIBSVM's programs expect False.
    comment : str or bytes, optional
        Written as comment lines at the top, after one that gives the index base.
    query_id : array-like of shape (n_samples,), optional
        A whole number for each row, written as `qid:N`.
    multilabel : bool, default=False
        Write each row's labels as a list of y's column numbers.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fastsvm.io import dump_svmlight_file
    >>> dump_svmlight_file([[0.5, 0], [0, 2]], [1, -1], "rows.svm", zero_based=False)
    >>> Path("rows.svm").read_text().splitlines()
    ['1 1:0.5', '-1 2:2']
    """
    check_parameter("dump_svmlight_file", "f", f, SINK)
    check_parameter("dump_svmlight_file", "comment", comment or None, NONE | TEXT)
    X, heads = as_matrix(X), _label_lists(y) if multilabel else _labels(y)
    if len(heads) != X.shape[0]:
        raise ValueError(
            "X and y have inconsistent numbers of samples: X.shape[0] and y.shape[0] should be the same, but are "
            f"{X.shape[0]} and {len(heads)}."
        )
    if query_id is not None:
        queries = np.asarray(query_id).ravel()
        if len(queries) != len(heads) or not np.array_equal(as_floats(queries, "query_id") % 1, np.zeros(len(heads))):
            raise ValueError(f"Each row needs a whole number: expected query_id of shape ({len(heads)},).")
        heads = [f"{head} qid:{int(query)}" for head, query in zip(heads, queries.tolist(), strict=True)]
    if zero_based and not to_dense(X[:, :1]).any():
        heads[0] += " 0:0"
    with ExitStack() as stack:
        file = f if hasattr(f, "write") else stack.enter_context(replacing(f))
        if file is not f and (module := SUFFIXES.get(os.path.splitext(os.fsdecode(f))[1])):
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


def _labels(y: Any) -> list[str]:
    y = to_dense(y)
    if y.ndim == 0 or y.shape[1:] not in ((), (1,)):
        raise ValueError(f"Without multilabel=True, expected y of shape (n_samples,), but its shape is {y.shape}.")
    return list(map(format_number, as_targets(y.ravel(), len(y))))


def _label_lists(y: Any) -> list[str]:
    marks = to_csr(as_matrix(y if is_sparse(y) else np.asarray(y), "y") != 0)
    return [",".join(map(str, columns.tolist())) for columns in np.split(marks.indices, marks.indptr[1:-1])]
