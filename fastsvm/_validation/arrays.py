"""Checking X and y, and turning them into arrays that native code can read in place."""

from typing import Any

import numpy as np

from fastsvm._core.runtime import is_canonical_csr, is_plainly_finite, sort_short_rows
from fastsvm._runtime.arrays import Array, Data, Floats, all_finite, count_rows, is_sparse, to_csr, to_dense
from fastsvm._runtime.errors import DataConversionWarning, warn

CHUNK_VALUES = 1 << 18
NATIVE_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
NATIVE_INDICES = (np.dtype(np.int32), np.dtype(np.int64))
MOST_FEATURES = 2**31 - 1


def as_matrix(X: Any, name: str = "X") -> Data:
    """A finite float32 or float64 matrix: aligned if dense, else canonical CSR. One that already is is not copied."""
    matrix = as_unchecked_matrix(X, name)
    if is_sparse(matrix):
        _require_finite_sparse(matrix, name)
    else:
        require_finite(matrix, name)
    return matrix


def as_unchecked_matrix(X: Any, name: str = "X", is_canonical: bool = True) -> Data:
    """A float32 or float64 matrix, aligned or CSR, whose values may not be finite.

    Unless `is_canonical`, a sparse row may be unsorted, with repeats.
    """
    is_ready = type(X) is np.ndarray and X.dtype in NATIVE_FLOATS and X.flags.aligned
    if is_ready or is_sparse(X):
        matrix = X
    elif _is_sparse_frame(X):
        matrix = X.sparse.to_coo()
    else:
        matrix = as_floats(X, name)
    shape = matrix.shape
    if len(shape) != 2 or 0 in shape or shape[1] > MOST_FEATURES:
        raise ValueError(_fault_of_shape(shape, name))
    return _as_csr(matrix, name, is_canonical) if is_sparse(matrix) else matrix


def _fault_of_shape(shape: tuple[int, ...], name: str) -> str:
    """Why no matrix of features can have this shape, in the words that programs match scikit-learn's errors on."""
    if len(shape) > 2:
        return f"Found array with dim {len(shape)}: {name} has shape {shape}, and must be a 2D array."
    if len(shape) < 2:
        return (
            f"Expected 2D array, got {'1D' if shape else 'scalar'} array of shape {shape}. Reshape your "
            f"data with {name}.reshape(-1, 1) if it has one feature, or {name}.reshape(1, -1) if it is one sample."
        )
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        return f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required in {name}."
    return f"{name} has {shape[1]:,} features, and {MOST_FEATURES:,} is the most. Drop unused ones."


def _is_sparse_frame(X: Any) -> bool:
    """Is it a pandas frame of sparse numeric columns, each of which leaves out its zeros?"""
    if not (hasattr(X, "iloc") and X.ndim == 2 and hasattr(X, "sparse")):
        return False
    kinds = list(X.dtypes)
    return bool(kinds) and all(kind.kind in "biuf" and kind.fill_value == 0 for kind in kinds)


def _is_ready_csr(X: Any) -> bool:
    """Can native code read it as it is? scipy's own checks, and its constructor, take longer than a prediction."""
    if X.format != "csr" or type(X).__name__ != "csr_matrix":
        return False
    has_native_indices = X.indices.dtype in NATIVE_INDICES and X.indptr.dtype == X.indices.dtype
    if not has_native_indices or X.data.dtype not in NATIVE_FLOATS:
        return False
    is_laid_out = all(part.flags.c_contiguous and part.flags.aligned for part in (X.data, X.indices, X.indptr))
    is_sized = X.indptr.shape == (X.shape[0] + 1,) and X.data.shape == X.indices.shape == (X.indices.size,)
    return is_laid_out and is_sized and is_canonical_csr(X.indptr, X.indices, X.shape[1])


def _as_csr(X: Any, name: str, is_canonical: bool) -> Data:
    if _is_ready_csr(X):
        return X
    if X.format in ("csr", "csc"):  # scipy trusts these arrays, and so does native code
        shape = X.shape if X.format == "csr" else X.shape[::-1]
        require_valid_indices(X.indptr, X.indices, len(X.data), shape, name)
    X = X.tocsr()
    parts = (as_floats(X.data, name), X.indices, X.indptr)
    X = to_csr(tuple(map(np.ascontiguousarray, parts)), shape=X.shape)  # shares them, but not scipy's cached flags
    if is_canonical and not X.has_canonical_format:
        _make_canonical(X)
    return X


def _make_canonical(X: Data) -> None:
    """Give X arrays of its own, with its rows sorted and their repeats summed. `X.copy` would go through scipy's slow
    constructor again."""
    X.indptr = X.indptr.copy()
    parts = sort_short_rows(X.indptr, X.indices, X.data)
    if parts is None:
        X.data = X.data.copy()
        X.indices = X.indices.copy()
        X.sum_duplicates()
    else:
        X.data, X.indices = parts
        X.has_canonical_format = True


def _require_finite_sparse(X: Data, name: str) -> None:
    for start, chunk in row_chunks(X.data):
        if not all_finite(chunk):
            entry = start + np.isfinite(chunk).argmin()
            raise _not_finite(name, X.data[entry], _cell_of(X, entry))


def _cell_of(X: Data, entry: Any) -> list[Any]:
    """The row and column of a CSR matrix's stored value."""
    row = np.searchsorted(X.indptr, entry, side="right") - 1
    return [row, X.indices[entry]]


def require_valid_indices(starts: Array, indices: Array, values: int, shape: tuple[int, int], name: str) -> None:
    """Check the index arrays of a CSR matrix that stores that many `values`."""
    if not _are_valid_indices(starts, indices, values, shape):
        raise ValueError(f"{name} is a damaged sparse matrix: its indices do not fit its shape. Build it again.")


def _are_valid_indices(starts: Array, indices: Array, values: int, shape: tuple[int, int]) -> bool:
    rows, columns = shape
    are_integers = starts.dtype.kind == "i" and indices.dtype.kind == "i"
    are_sized = starts.shape == (rows + 1,) and indices.shape == (values,)
    if not (are_integers and are_sized):
        return False
    starts_rise = starts[0] == 0 and starts[-1] <= values and (starts[:-1] <= starts[1:]).all()
    return bool(starts_rise and indices.min(initial=0) >= 0 and indices.max(initial=-1) < columns)


def require_not_negative(X: Data, name: str, kernel: str) -> None:
    for start, chunk in row_chunks(X.data if is_sparse(X) else X):
        if chunk.min(initial=0) < 0:
            at = np.argwhere(chunk < 0)[0]
            value = chunk[tuple(at)]
            row, column = _cell_of(X, start + at[0]) if is_sparse(X) else (start + at[0], at[1])
            raise ValueError(
                f"Negative values in data: {name} has {value:g} (row {row}, column {column}), but the {kernel!r} "
                "kernel takes only values of 0 or more. Use counts or histograms, or scale to [0, 1]."
            )


def require_square(K: Data) -> Data:
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix, but X has shape {K.shape}.")
    return K


def as_rows(X: Any) -> Any:
    """Rows for a kernel function: any sequence, as it came, except that a sparse one becomes CSR."""
    if not (hasattr(X, "__len__") or getattr(X, "shape", None)):
        raise TypeError(f"Expected sequence or array-like rows for X, got {type(X).__name__}.")
    if count_rows(X) == 0:
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    return X.tocsr() if is_sparse(X) else X


def as_floats(values: Any, name: str) -> Array:
    """An aligned float32 or float64 array, of any shape. One that already is is not copied."""
    if hasattr(type(values), "to_dask_array") and values.ndim == 2:  # X and y, computed apart, might not stay paired
        raise TypeError(
            f"{name} is a Dask frame. Use the estimators of fastsvm.dask, or compute the whole frame first."
        )
    try:
        array = _from_pandas(values) if hasattr(values, "iloc") else np.asarray(values)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype not in NATIVE_FLOATS:
            with np.errstate(over="ignore"):
                array = array.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be a rectangular array of real numbers: {error}. Encode or drop the rest.") from None
    if array is not values and isinstance(values, np.ndarray) and np.ma.is_masked(values):
        warn(f"{name} has masked values. The mask is ignored, so fill them in, or drop their rows.")
    return array if array.flags.aligned else array.copy()


def _from_pandas(frame: Any) -> Array:
    """A frame or series as an array. numpy alone would make objects of mixed columns, and trip over pandas.NA."""
    kinds = [frame.dtype] if frame.ndim == 1 else list(frame.dtypes)
    is_float32 = all(kind == np.float32 for kind in kinds)
    if is_float32 or not all(kind.kind in "biuf" for kind in kinds):
        return np.asarray(frame)
    return np.asarray(frame.to_numpy(np.float64, na_value=np.nan))


def row_chunks(array: Array) -> list[tuple[int, Array]]:
    """Pieces small enough to take temporary copies of, each with its first row."""
    if array.size <= CHUNK_VALUES:
        return [(0, array)]
    rows = max(1, CHUNK_VALUES * len(array) // array.size)
    return [(start, array[start : start + rows]) for start in range(0, len(array), rows)]


def require_finite(array: Array, name: str) -> None:
    if is_plainly_finite(array):
        return
    for start, chunk in row_chunks(array):
        if not all_finite(chunk):
            at = np.argwhere(~np.isfinite(chunk))[0]
            raise _not_finite(name, chunk[tuple(at)], [start + at[0], *at[1:]])


def _not_finite(name: str, value: float, at: list[Any]) -> ValueError:
    what = "NaN" if np.isnan(value) else "infinity or a value too large for float64"
    place = f"row {at[0]}, column {at[1]}" if len(at) > 1 else f"row {at[0]}"
    return ValueError(f"Input {name} contains {what} ({place}). Fill in such values, or drop their rows.")


def refuse_mask(values: Any, name: str) -> None:
    """Raise if any value is masked, since what lies under the mask would be taken for labels, targets or weights."""
    if hasattr(type(values), "recordmask") and np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(values.mask))[0, 0]
        raise ValueError(f"{name} has masked values, the first in row {row}. Fill them in, or drop their rows.")


def as_targets(y: Any, rows: int) -> Floats:
    targets = as_floats(as_vector(y, rows), "y").astype(np.float64)
    require_finite(targets, "y")
    return targets


def as_target_columns(y: Any, rows: int) -> Floats | None:
    """A matrix of finite targets, or None unless y has several columns."""
    if not has_columns(y):
        return None
    refuse_mask(y, "y")
    targets = as_floats(to_dense(y) if is_sparse(y) else y, "y").astype(np.float64)
    as_vector(targets[:, 0], rows)  # for its check of the length
    require_finite(targets, "y")
    return targets


def has_columns(y: Any) -> bool:
    """Is y a matrix with more than one column?"""
    if hasattr(y, "shape"):
        shape = y.shape
    elif isinstance(y, list | tuple):
        shape = np.asarray(y[:1]).shape  # its first row tells, at less cost
    else:
        shape = np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def as_vector(y: Any, rows: int) -> Array:
    """One target for each row, of any type."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    is_from_dask_frame = hasattr(type(y), "to_delayed") and not isinstance(y.shape[0], int)
    if is_from_dask_frame:
        warn("y is computed apart from X, so after a merge or shuffle their rows may not pair. Use fastsvm.dask.")
    refuse_mask(y, "y")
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
