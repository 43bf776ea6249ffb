"""Checking X and sample_weight, and turning them into arrays that native code can read in place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastsvm._errors import DataConversionWarning, warn
from fastsvm._types import Array, Floats

CHUNK_VALUES = 1 << 18


def as_matrix(X: Any, name: str = "X") -> Array:
    """A finite, aligned float32 or float64 matrix. One that already is is not copied."""
    if hasattr(X, "tocsr"):
        raise TypeError(f"{name} is sparse, but dense data is required. Convert it with {name}.toarray().")
    matrix = as_floats(X, name)
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected a 2D array for {name}, got a {matrix.ndim}D array of shape {matrix.shape}. Reshape your data "
            f"with {name}.reshape(-1, 1) if it has one feature, or {name}.reshape(1, -1) if it is one sample."
        )
    for count, what in zip(matrix.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise ValueError(f"{name} has 0 {what}(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    require_finite(matrix, name)
    return matrix


def as_floats(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype not in (np.float32, np.float64):
            with np.errstate(over="ignore"):
                array = array.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be a rectangular array of real numbers: {error}. Encode or drop the rest.") from None
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise ValueError(f"{name} has masked values. Fill them in, or drop their rows.")
    return array if array.flags.aligned else array.copy()


def row_chunks(array: Array) -> Iterator[tuple[int, Array]]:
    """Pieces small enough to take temporary copies of, each with its first row."""
    rows = max(1, CHUNK_VALUES * len(array) // max(array.size, 1))
    return ((start, array[start : start + rows]) for start in range(0, len(array), rows))


def require_finite(array: Array, name: str) -> None:
    for start, chunk in row_chunks(array):
        if not np.isfinite(chunk).all():
            at = np.argwhere(~np.isfinite(chunk))[0]
            what = "NaN" if np.isnan(chunk[tuple(at)]) else "infinity or a value too large for float64"
            place = f"row {start + at[0]}" + (f", column {at[1]}" if len(at) > 1 else "")
            raise ValueError(f"Input {name} contains {what} ({place}). Fill in such values, or drop their rows.")


def as_vector(y: Any, rows: int) -> Array:
    """One target for each row, of any type."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    vector = np.asarray(y)
    if vector.ndim == 2 and vector.shape[1] == 1:
        warn("A column-vector y was passed when a 1d array was expected. Pass y.ravel().", DataConversionWarning)
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"y should be a 1d array, got an array of shape {vector.shape}. Pass one target per row.")
    if len(vector) != rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {rows} and {len(vector)}. Pass one target per row."
        )
    return vector


def as_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weights = as_floats(sample_weight, "sample_weight").astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but must have one weight per row: ({rows},).")
    require_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight has a negative value (row {weights.argmin()}). Weights must be 0 or more.")
    if not weights.any():
        raise ValueError("Every weight in sample_weight is zero. Give some rows a positive weight.")
    return weights
