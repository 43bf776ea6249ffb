"""Tables, from files and frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from fastsvm._estimators.base import model_of
from fastsvm._estimators.encoder import TableEncoder
from fastsvm._model.table import ORDERS, Schema
from fastsvm._runtime.arrays import Array, Data
from fastsvm._sklearn.pipelines import as_one_model
from fastsvm._tables.apply import Encoded, Targets, apply
from fastsvm._tables.learn import learn
from fastsvm._tables.options import Options
from fastsvm._tables.read_frames import read_any
from fastsvm._tables.read_text import read_text
from fastsvm._validation.names import is_frame, is_records
from fastsvm._validation.parameters import FLAG, NONE, Constraint, check_parameter, one_of
from fastsvm.io._binary_tables import read_binary
from fastsvm.io._formats import is_binary, naming_arff, require_table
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
    _intake: dict[str, Any] = field(repr=False)  # its schema, as it is stored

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

    Text columns are one-hot encoded, dates become days since 1970, and times and durations become hours.
    A column is given by its name, or by its position from 1 (or back from -1). An .npz file holds one array, or
    `X` and `y`. Parquet needs the `parquet` extra.

    Parameters
    ----------
    f : path, file descriptor, open file, data frame or list of dicts
        A frame may be of pandas, polars or Arrow. `"-"` is standard input.
        gzip, bzip2 and xz are recognised by content.
    target : str or int, optional
        The column to predict. The default is the last, or with `like` the one that it had.
    like : Table, or fitted estimator or TableEncoder, optional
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
    schema, targets = (None, None) if like is None else expectations_of(like)
    options = Options(
        target=target,
        has_target=has_target,
        impute=impute,
        drop=_as_list(drop),
        categorical=_as_list(categorical),
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        dates=dates,
        keeps_empty_rows=like is not None,
        voice="flags",
    )
    if is_frame(f) or is_records(f):
        _check(options)
        chunks = iter([read_any(f, schema, options.drop)])
        table = next(apply(chunks, schema, options, targets) if schema else learn(chunks, options))
    else:
        with reading(f) as stream:
            table = next(read_chunks(stream, math.inf, options, schema, targets))
    return Table(table.X, table.y, table.schema.feature_names, table.target, table.schema.stored())


def read_chunks(
    stream: Stream, most_cells: float, options: Options, schema: Schema | None = None, targets: Targets | None = None
) -> Iterator[Encoded]:
    """`read_table`, in constant memory. Without a `schema`, one is learnt."""
    _check(options)
    with naming_arff(stream):
        require_table(stream, options.delimiter)
        if is_binary(stream):
            chunks = read_binary(stream, most_cells, schema)
        else:
            chunks = read_text(stream.name, stream.blocks(), most_cells, options, schema)
        yield from apply(chunks, schema, options, targets) if schema else learn(chunks, options)


def expectations_of(like: Any) -> tuple[Schema, Targets]:
    """What a Table, an encoder or a model expects of a later table."""
    if isinstance(like, Table):
        return Schema.from_stored(like._intake), Targets(like.y, "")
    if isinstance(like, TableEncoder):
        return like._schema(), Targets(None, "classifier")
    estimator = as_one_model(like)
    schema = model_of(estimator, "read_table").preprocessing.expected_table()
    return schema, Targets(getattr(estimator, "classes_", None), estimator._estimator_type)


def _as_list(columns: Any) -> list[str | int]:
    return [columns] if isinstance(columns, str | int) else list(columns)


def _check(options: Options) -> None:
    for name, constraint in CONSTRAINTS.items():
        check_parameter("read_table", name, getattr(options, name), NONE | constraint)
