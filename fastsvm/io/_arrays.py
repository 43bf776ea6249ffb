"""The binary tables, .npy, .npz and Parquet, as columns. They are read a chunk of rows at a time."""

from __future__ import annotations

import io
import math
import re
import zipfile
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.lib import format as npy

from fastsvm._extras import optional
from fastsvm._types import Array
from fastsvm.io._streams import BLOCK_BYTES, Stream

ARRAYS, ARCHIVE, PARQUET = b"\x93NUMPY", b"PK\x03\x04", b"PAR1"
BINARY = ARRAYS, ARCHIVE, PARQUET

Columns: TypeAlias = tuple[list[str] | None, list[Any]]  # their names, and arrays of numbers or lists of text


def read_columns(stream: Stream, most_cells: float) -> Iterator[Columns]:
    is_parquet = stream.head.startswith(PARQUET)
    chunks = (
        _parquet(optional("pyarrow.parquet", "parquet"), stream, most_cells)
        if is_parquet
        else _numpy(stream, most_cells)
    )
    try:
        for names, columns in chunks:
            yield names, [c.astype(np.float64) if c.dtype.kind in "biuf" else _as_text(c) for c in columns]
    except MemoryError:
        raise
    except Exception as error:  # the libraries have many kinds
        kind = "Parquet" if is_parquet else ".npy or .npz"
        raise ValueError(f"{stream.name} cannot be read as {kind}: {error}") from None


def _as_text(column: Array) -> list[str]:
    return [
        "" if cell is None else cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell).strip()
        for cell in column.tolist()
    ]


def _parquet(library: Any, stream: Stream, most_cells: float) -> Iterator[Columns]:
    """Whatever is not a number is text, as it would be in a CSV file. A pandas index is not a column."""
    file = library.ParquetFile(stream.for_seeking())
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in file.schema_arrow.names if name not in index]
    for batch in [file.read()] if most_cells == math.inf else file.iter_batches(1 + int(most_cells / len(names))):
        yield names, [_parquet_column(batch[name]) for name in names]


def _parquet_column(column: Any) -> Array:
    is_number = re.match("u?int|float|double|halffloat", str(column.type))
    return np.asarray(column) if is_number else np.fromiter(column.to_pylist(), object)


def _numpy(stream: Stream, most_cells: float) -> Iterator[Columns]:
    X, *others = [_Array(file) for file in ([stream] if stream.head.startswith(ARRAYS) else _members(stream))]
    names = X.dtype.names
    is_matrix = len(X.shape) == 2 and all(
        each.shape[0] == X.shape[0] and each.dtype.kind != "c" for each in (X, *others)
    )
    if not (names or is_matrix):
        raise ValueError("it must be a matrix of real numbers, with as many rows as any y")
    step = int(min(X.shape[0], most_cells / max(1, len(names) if names else X.shape[1]))) + 1
    for start in range(0, X.shape[0], step):
        rows = X.take(count := min(step, X.shape[0] - start))
        if names:
            yield list(names), [rows[name].reshape(count) for name in names]
        else:
            yield None, [*rows.T, *(other.take(count).reshape(count) for other in others)]


def _members(stream: Stream) -> list[Any]:
    archive = zipfile.ZipFile(stream.for_seeking())
    names = {name.removesuffix(".npy"): name for name in archive.namelist()}
    if set(names) not in ({"X", "y"}, {"x", "y"}, {"arr_0", "arr_1"}) and len(names) != 1:
        raise ValueError("it must hold one array, or X and y. If it is a spreadsheet, save it as CSV")
    return [archive.open(names[name]) for name in sorted(names)]


class _Array:
    """A .npy file's rows, in order. One in Fortran order has to be read whole."""

    def __init__(self, file: Any) -> None:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        self.file, (self.shape, is_fortran, self.dtype) = file, read_header(file)
        if self.dtype.hasobject or not self.shape or min(self.shape) < 0:
            raise ValueError("it must be an array of numbers or text, not of Python objects")
        self.rest = self._read(self.shape[::-1]).T if is_fortran else None

    def take(self, rows: int) -> Array:
        if self.rest is None:
            return self._read((rows, *self.shape[1:]))
        taken, self.rest = self.rest[:rows], self.rest[rows:]
        return taken

    def _read(self, shape: tuple[int, ...]) -> Array:
        """Piece by piece, because the header may promise more than there is."""
        content, size = io.BytesIO(), math.prod(shape) * self.dtype.itemsize
        while content.tell() < size:
            if not content.write(self.file.read(min(size - content.tell(), BLOCK_BYTES))):
                raise ValueError("it is cut short")
        return np.frombuffer(content.getbuffer(), self.dtype).reshape(shape)
