"""Reading svmlight data files, with scikit-learn's signatures."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from fastsvm._core.text import Parser
from fastsvm._validation.parameters import COUNT, FLAG, NONE, NOT_NEGATIVE_WHOLE, Constraint, check_parameter, one_of
from fastsvm.io._streams import Stream, reading
from fastsvm.io._svmlight import LABEL_LIST, LARGEST_INDEX, NO_QUERY, PATH, Lines, parse_blocks, without_sizes

OPEN_SOURCE = Constraint(
    "a descriptor or an open file", lambda f: hasattr(f, "read") or (isinstance(f, int) and f >= 0)
)
SOURCE = PATH | OPEN_SOURCE
NUMBER = Constraint("a number", lambda value: isinstance(value, Real))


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
    results = load_svmlight_files(
        [f],
        n_features=n_features,
        dtype=dtype,
        multilabel=multilabel,
        zero_based=zero_based,
        query_id=query_id,
        offset=offset,
        length=length,
    )
    return tuple(results)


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
    owner = "load_svmlight_file"
    is_one_file = SOURCE.accepts(files) or not isinstance(files, Iterable)
    files = [files] if is_one_file else list(files)
    for f in files or [files]:  # an empty list is refused as a file
        check_parameter(owner, "f", f, SOURCE)
    check_parameter(owner, "n_features", n_features, NONE | COUNT)
    check_parameter(owner, "zero_based", zero_based, FLAG | one_of("auto"))
    check_parameter(owner, "offset", offset, NOT_NEGATIVE_WHOLE)
    check_parameter(owner, "length", length, NUMBER)
    is_part = offset > 0 or length > 0
    if is_part and n_features is None:
        raise ValueError("n_features is required when offset or length is specified. Give the whole file's width.")
    parsed = [_read_lines(f, multilabel, query_id, int(offset), length) for f in files]
    if zero_based == "auto":
        all_start_at_1 = all(len(lines.indices) > 0 and lines.apparent_base() == 1 for _, lines in parsed)
        zero_based = is_part or not all_start_at_1
    base = 0 if zero_based else 1
    features = n_features or max(lines.width(base) for _, lines in parsed)
    results: list[Any] = []
    for name, lines in parsed:
        results += _result(name, lines, base, features, dtype, multilabel, query_id)
    return results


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
    check_parameter("iter_svmlight_file", "n_features", n_features, COUNT)
    check_parameter("iter_svmlight_file", "chunk_size", chunk_size, COUNT)
    check_parameter("iter_svmlight_file", "zero_based", zero_based, FLAG)
    base = 0 if zero_based else 1
    with reading(f) as stream:
        parts = _parse(stream.name, stream.blocks(), multilabel, query_id)
        checked = (_require_base(stream.name, part, base) for part in parts)  # before its first chunk is handed out
        for lines in _in_chunks(checked, chunk_size):
            yield _result(stream.name, lines, base, n_features, dtype, multilabel, query_id)


def _read_lines(f: Any, multilabel: bool, query_id: bool, offset: int, length: int) -> tuple[str, Lines]:
    """A file's name and its rows."""
    if offset:  # it counts from the start, wherever an earlier call left the file
        _rewind(f)
    with reading(f) as stream:
        blocks = _part(stream, offset, length) if offset or length > 0 else stream.blocks()
        return stream.name, Lines.join(_parse(stream.name, blocks, multilabel, query_id))


def _rewind(f: Any) -> None:
    with suppress(OSError, AttributeError):  # a pipe or a path
        if isinstance(f, int):
            os.lseek(f, 0, os.SEEK_SET)
        else:
            f.seek(0)


def _part(stream: Stream, offset: int, length: int) -> Iterator[bytes]:
    """The blocks of lines that `offset` and `length` select, as `load_svmlight_file` defines them."""
    stream.skip_to(offset)
    done = 0  # bytes since the offset
    for block in stream.whole_lines(stream.pieces()):
        starts_within_line = offset > 0 and done == 0
        start = block.find(b"\n") + 1 if starts_within_line else 0
        is_last = 0 < length < done + len(block)
        last_break = block.find(b"\n", length - done) if is_last else -1
        end = last_break + 1 if last_break >= 0 else len(block)
        if start < end:
            yield block[start:end]
        if is_last:
            return
        done += len(block)


def _parse(name: str, blocks: Iterable[bytes], multilabel: bool, query_id: bool) -> Iterator[Lines]:
    blocks = (_with_plain_queries(block, query_id) for block in blocks)
    if multilabel:
        return parse_blocks(name, without_sizes(blocks), Parser(LABEL_LIST, LARGEST_INDEX, wants_finite=False))
    return parse_blocks(name, blocks, Parser(1, LARGEST_INDEX, wants_finite=False))


def _with_plain_queries(block: bytes, are_wanted: bool) -> bytes:
    """Respell query ids as the parser takes them. One may have a plus sign or, unless it is wanted, be any word."""
    if b"q" not in block:
        return block
    if are_wanted:
        return re.sub(rb"qid:\+(?=\d)", b"qid:", block)
    return re.sub(rb"qid:(?!\d{1,18}\s)[^\s#]*", b"qid:0", block)


def _in_chunks(parts: Iterable[Lines], rows: int) -> Iterator[Lines]:
    """The same rows, regrouped so that each chunk but the last has `rows` of them."""
    waiting: list[Lines] = []
    for part in parts:
        waiting.append(part)
        while sum(len(lines.lengths) for lines in waiting) >= rows:
            chunk, rest = Lines.join(waiting).split(rows)
            waiting = [rest]
            yield chunk
    if any(len(lines.lengths) for lines in waiting):
        yield Lines.join(waiting)


def _require_base(name: str, lines: Lines, base: int) -> Lines:
    if base > lines.apparent_base():
        line = lines.line_of(lines.indices.argmin())
        raise ValueError(f"{name}, line {line}: Invalid index 0, where indices start at 1. Pass zero_based=True.")
    return lines


def _result(
    name: str, lines: Lines, base: int, features: int, dtype: Any, multilabel: bool, query_id: bool
) -> tuple[Any, ...]:
    """X, y and any query ids, as `load_svmlight_file` returns them."""
    _require_base(name, lines, base)
    needed = lines.width(base)
    if features < needed:
        line = lines.line_of(lines.indices.argmax())
        raise ValueError(
            f"{name}, line {line}: n_features was set to {features}, but input file contains {needed} features."
        )
    X = lines._replace(values=lines.values.astype(dtype, copy=False)).matrix(base, features)
    y = _label_tuples(lines) if multilabel else lines.labels
    if query_id:
        return X, y, lines.queries[lines.queries != NO_QUERY]
    return X, y


def _label_tuples(lines: Lines) -> list[tuple[float, ...]]:
    by_row = np.split(lines.labels, np.cumsum(lines.label_counts))[:-1]
    return [tuple(sorted(labels.tolist())) for labels in by_row]
