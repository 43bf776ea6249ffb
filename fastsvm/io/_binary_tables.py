"""The binary tables, .npy, .npz and Parquet, as columns. They are read a chunk of rows at a time."""

import io
import math
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy

from fastsvm._model.table import Schema
from fastsvm._runtime.arrays import Array
from fastsvm._runtime.optional import optional
from fastsvm._tables.cells import Cells, Field, from_array, from_fields
from fastsvm._tables.read_frames import frame_fields
from fastsvm.io._formats import NPY, PARQUET
from fastsvm.io._streams import BLOCK_BYTES, Stream

LONGEST_HEADER = 100_000
FIRST_ROWS = 256


def read_binary(stream: Stream, most_cells: float, schema: Schema | None) -> Iterator[Cells]:
    """Read a binary table, in chunks of about `most_cells`. At prediction there is a `schema`."""
    rows = 0
    for fields in _read_fields(stream, most_cells, {column.name for column in schema.columns} if schema else set()):
        count = len(fields[0][1]) if fields else 0
        if count:
            yield from_fields(stream.name, fields, range(rows + 1, rows + count + 1))
        rows += count
    if not rows:
        raise ValueError(f"{stream.name} has no rows.")


def _read_fields(stream: Stream, most_cells: float, unsplit: set[str]) -> Iterator[list[Field]]:
    library = stream.head.startswith(PARQUET) and optional("pyarrow.parquet", "parquet")
    try:
        yield from _parquet(library, stream, most_cells, unsplit) if library else _numpy(stream, most_cells)
    except MemoryError:
        raise
    except Exception as error:  # the libraries have many kinds
        kind = "Parquet" if library else ".npy or .npz"
        raise ValueError(f"{stream.name} cannot be read as {kind}: {error}") from None


def _parquet(library: Any, stream: Stream, most_cells: float, unsplit: set[str]) -> Iterator[list[Field]]:
    """The first rows say how long a column's lists are."""
    file = library.ParquetFile(stream.for_seeking())
    if most_cells == math.inf or not file.metadata.num_rows:
        yield frame_fields(file.read(), unsplit)
        return
    first = frame_fields(next(file.iter_batches(FIRST_ROWS)), unsplit)
    lengths = {name: field.shape[1] for name, field in first if getattr(field, "ndim", 1) > 1}
    unsplit = {name for name, _ in first} - lengths.keys()
    for batch in file.iter_batches(1 + int(most_cells / (len(unsplit) + sum(lengths.values())))):
        fields = frame_fields(batch, unsplit)
        yield [
            (name, _with_length(field, batch[name], lengths[name]) if name in lengths else field)
            for name, field in fields
        ]


def _with_length(field: Any, column: Any, length: int) -> Array:
    """A later list of another length is an error only if its column is used, so it becomes text that says so."""
    if np.shape(field)[1:] == (length,):
        return np.asarray(field)
    lists = ([None] * length if cell is None else cell for cell in column.to_pylist())
    rows = [each if len(each) == length else [f"a list of {len(each)}, not {length}"] * length for each in lists]
    return np.array(rows, object)


def _numpy(stream: Stream, most_cells: float) -> Iterator[list[Field]]:
    """The fields of a .npy file, or of a .npz file's X and any y."""
    files = [stream] if stream.head.startswith(NPY) else _members(stream)
    arrays = [_Array(file) for file in files]
    _require_table(arrays)
    X, *targets = arrays
    rows = X.shape[0]
    names = X.dtype.names or ()
    width = sum(math.prod(X.dtype[name].shape) for name in names) if names else X.shape[1]
    step = int(min(rows, most_cells / max(1, width))) + 1
    for start in range(0, rows, step):
        count = min(step, rows - start)
        chunk = X.take(count)
        fields = [(name, _by_row(chunk[name])) for name in names] if names else [("", chunk)]
        if "y" not in names:
            fields += [("y" if names else "", y.take(count).reshape(count)) for y in targets]
        yield [(name, from_array(array)) for name, array in fields]


def _require_table(arrays: list["_Array"]) -> None:
    X = arrays[0]
    has_columns = bool(X.dtype.names) or len(X.shape) == 2
    has_same_rows = all(array.shape[0] == X.shape[0] for array in arrays)
    is_complex = any(array.dtype.kind == "c" for array in arrays)
    if is_complex or not has_columns or not has_same_rows:
        raise ValueError("it must be a matrix of real numbers, with as many rows as any y")


def _by_row(field: Array) -> Array:
    """A structured array's field as a vector or, if its cells are arrays themselves, as a matrix."""
    rows = len(field)
    return field.reshape(rows, -1) if field.size > rows else field.reshape(rows)


def _members(stream: Stream) -> list[Any]:
    """The open files in a .npz archive: X, and then any y."""
    archive = zipfile.ZipFile(stream.for_seeking())
    names = {name.removesuffix(".npy"): name for name in archive.namelist()}
    if set(names) not in ({"X", "y"}, {"x", "y"}, {"arr_0", "arr_1"}) and len(names) != 1:
        raise ValueError("it must hold one array, or X and y")
    return [archive.open(names[name]) for name in sorted(names)]


def _read_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """A .npy file's shape, whether it is in Fortran order, and its type."""
    version = npy.read_magic(file)
    if version == (1, 0):
        return npy.read_array_header_1_0(file, max_header_size=LONGEST_HEADER)
    if version == (2, 0):
        return npy.read_array_header_2_0(file, max_header_size=LONGEST_HEADER)
    if version != (3, 0):
        raise ValueError(f"numpy has no format version {version}")
    # Version 3 is version 2 in UTF-8, which numpy's public readers take once it is escaped.
    size = min(int.from_bytes(file.read(4), "little"), LONGEST_HEADER + 1)
    text = file.read(size).decode().encode("ascii", "backslashreplace")
    escaped = io.BytesIO(len(text).to_bytes(4, "little") + text)
    return npy.read_array_header_2_0(escaped, max_header_size=LONGEST_HEADER)


class _Array:
    """A .npy file's rows, in order. One in Fortran order has to be read whole."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self.shape, is_fortran, self.dtype = _read_header(file)
        if self.dtype.hasobject or not self.shape or min(self.shape) < 0:
            raise ValueError("it must be an array of numbers or text, not of Python objects")
        self.rest = self._read(self.shape[::-1]).T if is_fortran else None

    def take(self, rows: int) -> Array:
        if self.rest is None:
            return self._read((rows, *self.shape[1:]))
        taken = self.rest[:rows]
        self.rest = self.rest[rows:]
        return taken

    def _read(self, shape: tuple[int, ...]) -> Array:
        """Read an array piece by piece, because the header may promise more than there is."""
        size = math.prod(shape) * self.dtype.itemsize
        content = io.BytesIO()
        while content.tell() < size:
            piece = self.file.read(min(size - content.tell(), BLOCK_BYTES))
            if not piece:
                raise ValueError("it is cut short")
            content.write(piece)
        return np.frombuffer(content.getbuffer(), self.dtype).reshape(shape)
