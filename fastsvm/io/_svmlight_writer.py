"""Writing svmlight data files, with scikit-learn's signature."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from fastsvm._core.text import format_number
from fastsvm._files import replacing
from fastsvm._runtime.arrays import is_sparse, to_csr, to_dense
from fastsvm._validation.arrays import as_floats, as_matrix, as_targets
from fastsvm._validation.parameters import NONE, Constraint, check_parameter
from fastsvm.io._svmlight import PATH, text_of

SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
TEXT = Constraint("text", lambda value: isinstance(value, str | bytes | bytearray))
SINK = PATH | Constraint("an open file", lambda f: hasattr(f, "write"))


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
    X = as_matrix(X)
    heads = _label_lists(y) if multilabel else _labels(y)
    if len(heads) != X.shape[0]:
        raise ValueError(
            "X and y have inconsistent numbers of samples: X.shape[0] and y.shape[0] should be the same, but are "
            f"{X.shape[0]} and {len(heads)}."
        )
    if query_id is not None:
        heads = _with_queries(heads, query_id)
    if zero_based and not to_dense(X[:, :1]).any():
        heads[0] += " 0:0"
    with _writing(f) as file:
        if comment:
            file.write(_comment_lines(comment, zero_based))
        for text in text_of(heads, X, 0 if zero_based else 1):
            file.write(text)


@contextmanager
def _writing(f: Any) -> Iterator[Any]:
    """An open file as it is, or else a path's file, which compresses if its suffix says so."""
    if hasattr(f, "write"):
        yield f
        return
    module = SUFFIXES.get(os.path.splitext(os.fsdecode(f))[1])
    with replacing(f) as file:
        if module is None:
            yield file
        else:
            with import_module(module).open(file, "wb") as compressing:
                yield compressing


def _comment_lines(comment: str | bytes, zero_based: bool) -> bytes:
    base = b"Column indices are zero-based" if zero_based else b"Column indices are one-based"
    text = comment.encode() if isinstance(comment, str) else comment
    return b"".join(b"# " + line + b"\n" for line in [base, *text.splitlines()])


def _with_queries(heads: list[str], query_id: Any) -> list[str]:
    queries = np.asarray(query_id).ravel()
    if len(queries) != len(heads) or (as_floats(queries, "query_id") % 1 != 0).any():
        raise ValueError(f"Each row needs a whole number: expected query_id of shape ({len(heads)},).")
    return [f"{head} qid:{int(query)}" for head, query in zip(heads, queries.tolist(), strict=True)]


def _labels(y: Any) -> list[str]:
    y = to_dense(y)
    if y.ndim == 0 or y.shape[1:] not in ((), (1,)):
        raise ValueError(f"Without multilabel=True, expected y of shape (n_samples,), but its shape is {y.shape}.")
    return list(map(format_number, as_targets(y.ravel(), len(y))))


def _label_lists(y: Any) -> list[str]:
    """For each row, the numbers of the columns in which y is not zero, between commas."""
    matrix = as_matrix(y if is_sparse(y) else np.asarray(y), "y")
    marks = to_csr(matrix != 0)
    return [",".join(map(str, columns.tolist())) for columns in np.split(marks.indices, marks.indptr[1:-1])]
