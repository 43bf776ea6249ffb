"""The command's data files, told apart by their content."""

import math
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli.arguments import C_SVC, REGRESSIONS
from fastsvm._cli.index_base import with_bases
from fastsvm._cli.models import Serials
from fastsvm._cli.multilabel import sets_from, sets_of
from fastsvm._cli.paths import ModelFile
from fastsvm._estimators.base import model_of
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._runtime.arrays import Array, Data, to_csr
from fastsvm._runtime.errors import warn
from fastsvm._tables.options import Options
from fastsvm.io._formats import first_lines, is_binary, is_svmlight, refuse_foreign
from fastsvm.io._streams import Stream, reading
from fastsvm.io._svmlight import ENTRIES, Lines
from fastsvm.io._svmlight_labels import read_any_labels, read_single_labels, read_training_lines
from fastsvm.io._table import CHUNK_CELLS, expectations_of, read_chunks

CHUNK_BLOCKS = 8
TABLE_FLAGS = (
    "target",
    "sample_weight",
    "drop",
    "impute",
    "header",
    "delimiter",
    "decimal",
    "dates",
    "categorical",
    "keep",
)


class Dataset(NamedTuple):
    """A whole training file."""

    X: Data
    y: Any
    preprocessing: Preprocessing
    serials: Serials | None = None
    left_out: Sequence[str] = ()  # of a table's columns
    gaps: Array | None = None  # a table's, as in Rows
    weights: Array | None = None  # of the rows


class Chunk(NamedTuple):
    """Some rows of a file to predict."""

    X: Data
    y: Any
    kept: Sequence[tuple[str, Sequence[str]]] = ()  # a table's columns, as they were written


def is_table(stream: Stream, is_expected: bool = False) -> bool:
    """Is it a table, and not an svmlight file? For lines of one word, the name or what the model expects decides."""
    refuse_foreign(stream)
    if is_binary(stream):
        return True
    if is_svmlight(stream):
        return False
    lines = first_lines(stream)
    with_entries = sum(bool(re.match(rb"([^\s,;]+\s+)?" + ENTRIES, line)) for line in lines)
    of_one_word = sum(not re.search(rb"[\s,;|]", line) for line in lines)
    if not with_entries and of_one_word == len(lines):
        return is_expected or bool(re.search(r"\.[ct]sv(\.\w+)?$", stream.name, re.I))
    is_mostly_neither = 2 * (with_entries + of_one_word) < len(lines)
    has_any_index = with_entries or re.search(rb"\s\d+:", b"\n".join(lines))
    return is_mostly_neither or not has_any_index


def _refuse_table_flags(stream: Stream, options: Namespace) -> None:
    for name in TABLE_FLAGS:
        if getattr(options, name, None):
            raise ValueError(f"--{name.replace('_', '-')} is for tables, but {stream.name} is an svmlight file.")


def read_lines(stream: Stream, options: Namespace, is_multilabel: bool = False) -> Iterator[Lines]:
    _refuse_table_flags(stream, options)
    return read_any_labels(stream) if is_multilabel else read_single_labels(stream)


def read_chunks_of_lines(stream: Stream, options: Namespace, is_multilabel: bool = False) -> Iterator[Lines]:
    """An svmlight file's rows in chunks, each of which is a few megabytes of it, however long its rows are."""
    blocks = (lines for lines in read_lines(stream, options, is_multilabel) if len(lines.lengths))
    while chunk := list(islice(blocks, CHUNK_BLOCKS)):
        yield Lines.join(chunk)


def table_options(options: Namespace) -> Options:
    given = {name: getattr(options, name) for name in TABLE_FLAGS if hasattr(options, name)}
    given["targets"] = given.pop("target")
    given["delimiter"] = "\t" if options.delimiter in ("\\t", "tab") else options.delimiter
    return Options(**given, keeps_empty_rows=options.command in ("predict", "explain"), voice="flags")


def read_training_data(options: Namespace, is_precomputed: bool, has_target: bool) -> Dataset:
    with reading(options.data) as stream:
        if is_table(stream):
            return _training_table(stream, options, has_target)
        lines = _training_lines(stream, options)
    if is_precomputed:
        return _kernel_rows(stream.name, lines)
    base = training_base(stream.name, lines, options.index_base)
    return Dataset(lines.matrix(base, lines.width(base)), lines.labels, Preprocessing(index_base=base))


def _training_table(stream: Stream, options: Namespace, has_target: bool) -> Dataset:
    table = next(read_chunks(stream, math.inf, table_options(options)._replace(has_target=has_target)))
    y: Any = table.y
    if options.type in REGRESSIONS and y.dtype.kind in "iu":  # only classes need long integers exact
        y = y.astype(float)
    steps = Preprocessing(table=table.schema)
    return Dataset(table.X, y, steps, left_out=table.left_out, gaps=table.gaps, weights=table.weights)


def _training_lines(stream: Stream, options: Namespace) -> Lines:
    """An svmlight file's rows. In those of a multi-label file, `labels` has one set of labels for each row."""
    _refuse_table_flags(stream, options)
    takes_sets = options.type == C_SVC and options.solver in ("kernel", "linear")
    if takes_sets:
        lines, has_sets = read_training_lines(stream)
    else:
        lines = Lines.join(read_single_labels(stream))
        has_sets = False
    require_rows(len(lines.lengths), stream.name)
    return lines._replace(labels=sets_of(lines, stream.name)) if has_sets else lines


def training_base(name: str, lines: Lines, given: int | None) -> int:
    """The index of the first column: the one that --index-base has `given`, or else the one that the file shows."""
    if given == 1 and lines.apparent_base() == 0:
        line = lines.line_of(lines.indices.argmin())
        raise ValueError(f"{name}, line {line}: an index is 0, despite --index-base 1.")
    return lines.apparent_base() if given is None else given


def require_rows(rows: int, name: str) -> None:
    if not rows:
        raise ValueError(f"{name} has no rows.")


def _kernel_rows(name: str, lines: Lines) -> Dataset:
    """A precomputed kernel, whose lines are `0:serial` and that row of the matrix. Absent rows get no weight."""
    size = int(lines.indices.max(initial=0))
    starts = np.cumsum(lines.lengths) - lines.lengths
    serials = np.append(lines.values, 0)[starts]
    is_bad = (lines.lengths != size + 1) | (serials % 1 != 0) | (serials < 1) | (serials > size)
    if is_bad.any():
        raise ValueError(
            f"{name}, line {lines.numbers[is_bad.argmax()]}: a precomputed kernel's row must be 0:serial_number "
            f"(from 1 to {size}), then all {size} values."
        )
    columns = serials.astype(np.intp) - 1
    K = lines.values.reshape(-1, size + 1)[:, 1 + columns]
    return Dataset(K, lines.labels, Preprocessing(), Serials(columns, size))


def read_test_data(options: Namespace, file: ModelFile) -> Iterator[Chunk]:
    """X and y in chunks, with the columns lined up as in training."""
    schema = model_of(file.estimator, "fastsvm").preprocessing.table
    with reading(options.data) as stream:
        if is_table(stream, bool(schema)):
            yield from _read_test_table(stream, options, file)
        elif schema and schema.adds_features:
            raise ValueError(
                f"The model was trained on a table with text columns or gaps, but {stream.name} is an svmlight file."
            )
        else:
            yield from _read_test_lines(stream, options, file)


def _read_test_table(stream: Stream, options: Namespace, file: ModelFile) -> Iterator[Chunk]:
    model = model_of(file.estimator, "fastsvm")
    is_imported = model.preprocessing.is_imported
    for table in read_chunks(stream, CHUNK_CELLS, table_options(options), *expectations_of(file.estimator)):
        if table.has_header and is_imported and not options.header:
            raise ValueError(
                f"{stream.name} names its columns, but a model in LIBSVM's or LIBLINEAR's format has no names "
                "to check them by. Use a .fsvm model or, if the columns are in training's order, add --header."
            )
        yield Chunk(table.X, _fitting_targets(table.y, file, options), table.kept)


def _fitting_targets(y: Array | None, file: ModelFile, options: Namespace) -> Array | None:
    """A file's targets, if they are as many as the model predicts. Those of several labels become sets."""
    wanted = max(1, len(file.targets))
    found = 0 if y is None else 1 if y.ndim == 1 else y.shape[1]
    if found and found != wanted and options.target:
        raise ValueError(f"The model has {wanted} target{'s' * (wanted > 1)}, and --target names {found}.")
    if y is None or found != wanted:
        return None
    if not hasattr(file.estimator, "multilabel_"):
        return y
    if not np.isin(y, (0, 1)).all():
        raise ValueError(f"The targets in {options.data} must each be 0 or 1, as they were in training.")
    return sets_from(y, file.estimator.classes_)


def _read_test_lines(stream: Stream, options: Namespace, file: ModelFile) -> Iterator[Chunk]:
    model = model_of(file.estimator, "fastsvm")
    has_sets = hasattr(file.estimator, "multilabel_")
    is_precomputed = file.estimator._is_pairwise()
    chunks = read_chunks_of_lines(stream, options, has_sets)
    if options.index_base is None and not is_precomputed:
        based = with_bases(chunks, stream.name, model, file.is_libsvm)
    else:
        based = zip(chunks, repeat(options.index_base))
    rows = 0
    for lines, base in based:
        rows += len(lines.lengths)
        y = sets_of(lines, stream.name) if has_sets else _fitting_targets(lines.labels, file, options)
        if is_precomputed:
            yield Chunk(_kernel_columns(stream.name, lines, model.preprocessing.features), y)
        else:
            yield Chunk(_lined_up(lines, base, model.preprocessing), y)
    require_rows(rows, stream.name)


def _lined_up(lines: Lines, base: int, preprocessing: Preprocessing) -> Data:
    """The rows in the model's columns. Unseen features are dropped, except that a LIBSVM model counts them."""
    features = preprocessing.features
    columns = lines.indices.astype(np.int64) - base
    is_extra = (columns < 0) | (columns >= features)
    if not is_extra.any():
        return lines.matrix(base, features)
    count = len(lines.lengths)
    rows = np.repeat(np.arange(count), lines.lengths)
    if preprocessing.is_open:
        extras, places = np.unique(columns[is_extra], return_inverse=True)
        columns[is_extra] = features + places
        return to_csr((lines.values, (rows, columns)), shape=(count, features + len(extras)))
    warn(f"The data has features beyond the model's {features} (from index {base}). They are left out.")
    kept = ~is_extra
    return to_csr((lines.values[kept], (rows[kept], columns[kept])), shape=(count, features))


def _kernel_columns(name: str, lines: Lines, size: int) -> Array:
    """A precomputed kernel's values with the training rows. Index 0 is a serial number, which is not needed here."""
    kept = (lines.indices >= 1) & (lines.indices <= size)
    rows = np.repeat(np.arange(len(lines.lengths)), lines.lengths)[kept]
    is_short = np.bincount(rows, minlength=len(lines.lengths)) < size
    if is_short.any():
        raise ValueError(
            f"{name}, line {lines.numbers[is_short.argmax()]}: a precomputed kernel's row needs all its values from "
            f"1 to {size}."
        )
    return np.reshape(lines.values[kept], (-1, size))
