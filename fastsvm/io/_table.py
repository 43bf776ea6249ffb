"""Tables, from files and frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from fastsvm._model.preprocessing import Column, TableLayout
from fastsvm._model.schema import read_layout, read_preprocessing
from fastsvm._runtime.arrays import Array, Data
from fastsvm._tables.cells import Cells, frame_cells
from fastsvm._tables.dates import ORDERS
from fastsvm._tables.reader import Encoded, Reader, Targets
from fastsvm._validation.names import is_frame
from fastsvm._validation.parameters import FLAG, NONE, Constraint, check_parameter, one_of
from fastsvm.io._cells import read_cells
from fastsvm.io._formats import naming_arff
from fastsvm.io._streams import Stream, reading

CHUNK_CELLS = 1 << 18
ONE_CHARACTER = Constraint(
    "one character", lambda value: isinstance(value, str) and len(value) == 1 and value not in '"\r\n'
)
CONSTRAINTS = {"header": FLAG, "delimiter": ONE_CHARACTER, "decimal": one_of(".", ","), "dates": one_of(*ORDERS)}


@dataclass(frozen=True)
class Table:
    """What `read_table` returns. It unpacks as `X, y`, and as `like` it gives another table the same encoding.

    Attributes
    ----------
    X : ndarray or CSR matrix of shape (n_samples, n_features)
        The features, with text columns one-hot encoded. It is sparse if they have over 200 categories in all.
    y : ndarray of shape (n_samples,) or None
        The target, as numbers or text. It is None if there is none or, with `like`, if it has gaps.
    feature_names : list of str
        A name for each column of X.
    target_name : str or None
        The name of the target's column, if there is one.

    Examples
    --------
    >>> import io
    >>> from fastsvm.io import read_table
    >>> table = read_table(io.BytesIO(b"size,colour,price\\n1,red,10\\n2,blue,20\\n"))
    >>> table.feature_names, table.target_name
    (['size', 'colour=blue', 'colour=red'], 'price')
    """

    X: Data
    y: Array | None
    feature_names: list[str]
    target_name: str | None
    _intake: dict[str, Any] = field(repr=False)  # its layout, as it is stored

    def __iter__(self) -> Any:
        return iter((self.X, self.y))


def read_table(
    f: Any,
    target: str | int | None = None,
    *,
    like: Any = None,
    has_target: bool = True,
    impute: bool = False,
    drop: Sequence[str | int] = (),
    categorical: Sequence[str | int] = (),
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """Read CSV, TSV, .npy, .npz, Parquet or a data frame as features and a target.

    Text columns are one-hot encoded, dates become days since 1970, and times of day become hours.
    A column is given by its name, or by its position from 1 (or back from -1). An .npz file holds one array, or
    `X` and `y`. Parquet needs the `parquet` extra.

    Parameters
    ----------
    f : path, file descriptor, open file or data frame
        A frame may be of pandas, polars or Arrow. `"-"` is standard input.
        gzip, bzip2 and xz are recognised by content.
    target : str or int, optional
        The column to predict. The default is the last, or with `like` the one that it had.
    like : Table or fitted estimator, optional
        Read as its training table was read. Columns match by name (without a header, by position) and get the
        same encoding, and the target may be absent.
    has_target : bool, default=True
        False makes every column a feature. It has no effect with `target` or `like`, which settle that
        themselves.
    impute : bool, default=False
        Fill gaps in the features with the training median or commonest category. Otherwise a gap is an error,
        unless `like` was read with this.
    drop : sequence of str or int, default=()
        Columns to leave out.
    categorical : sequence of str or int, default=()
        Columns to treat as categories even if they look like numbers or identifiers. It has no effect with
        `like`, which gives the encoding.
    header : bool, optional
        Whether a text file starts with the columns' names. The default is to detect it.
    delimiter : str, optional
        The one character between a text file's cells. The default is to detect it.
    decimal : "." or ",", optional
        The decimal mark. The default is to detect it.
    dates : "dmy", "mdy" or "ymd", optional
        The order of day, month and year in a date such as 01/02/03. The default is to detect it.

    Returns
    -------
    Table
        It unpacks as `X, y`, and has `feature_names` and `target_name`.

    Examples
    --------
    >>> import io
    >>> from fastsvm.io import read_table
    >>> train = read_table(io.BytesIO(b"size,colour,price\\n1,red,10\\n2,blue,20\\n"), "price")
    >>> X, y = read_table(io.BytesIO(b"colour,size\\nred,3\\n"), like=train)
    >>> X.tolist(), y
    ([[3.0, 0.0, 1.0]], None)
    """
    options = dict(locals())
    if is_frame(options.pop("f")):
        table = next(_encode(iter([frame_cells(f)]), **_checked(options)))
    else:
        with reading(f) as stream:
            table = next(read_chunks(stream, math.inf, **options))
    return Table(table.X, table.y, table.layout.feature_names, table.target, table.layout._asdict())


def read_chunks(stream: Stream, most_cells: float, like: Any = None, **options: Any) -> Iterator[Encoded]:
    """`read_table`, with its options, in constant memory. Without `like`, the first chunk decides each column's
    type and fill, and later ones add their categories."""
    known, options = None if like is None else _expectations(like), _checked(options)
    names = {column["name"] for column in known.columns if known.has_header} if known else None
    with naming_arff(stream):
        yield from _encode(
            read_cells(stream, most_cells, options["header"], options["delimiter"], names), like, **options
        )


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    for name, constraint in CONSTRAINTS.items():
        check_parameter("read_table", name, options[name], NONE | constraint)
    return options


def _encode(chunks: Iterator[Cells], like: Any, **options: Any) -> Iterator[Encoded]:
    reader = Reader(next(chunks), None if like is None else _expectations(like), options)
    chunks = chain([reader.cells], chunks)
    if like is None:
        return reader.learn(chunks, options.get("has_target", True))
    if isinstance(like, Table):
        return reader.follow(chunks, Targets(like.y, ""))
    return reader.follow(chunks, Targets(getattr(like, "classes_", None), like._estimator_type))


def _expectations(like: Any) -> TableLayout:
    if isinstance(like, Table):
        return read_layout(like._intake)
    like._require_fitted()
    features, given, _, table, *_ = read_preprocessing(vars(like), like.n_features_in_)
    names = [f"column {k + 1}" for k in range(0 if table else features)] if given is None else list(given)
    columns = [Column(name=name, categories=None, fill=np.nan) for name in names]
    return table or TableLayout(columns, given is not None, "", list(range(len(names))), len(names) + 1, len(names))
