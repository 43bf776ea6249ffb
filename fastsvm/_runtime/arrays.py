"""Array types, by what they hold, and what dense and sparse matrices can both do."""

from typing import Any, TypeAlias, TypeVar

import numpy as np

from fastsvm._core.runtime import is_plainly_finite

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
Data: TypeAlias = Any  # a checked matrix: an array or scipy's CSR, of float32 or float64
Item = TypeVar("Item")
CENTRE_SAMPLE = 255
GOLDEN_RATIO = (5**0.5 - 1) / 2


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def all_finite(array: Array) -> bool:
    return is_plainly_finite(array) or bool(np.isfinite([array.min(initial=0), array.max(initial=0)]).all())


def fits_float32(values: Array) -> bool:
    """Would float32 hold every one of these numbers exactly, as it does those that came from float32 rows?"""
    with np.errstate(all="ignore"):
        parts = (values[:1], values)  # the first row usually settles it
        return all(np.array_equal(part.astype(np.float32), part) for part in parts)


def ones(count: int) -> Floats:
    """`np.ones`, without its wrapper's overhead."""
    array = np.empty(count)
    array.fill(1)
    return array


def sample_rows(X: Data, most: int) -> Data:
    """At most that many rows, evenly spaced. Of an array, they are a view."""
    rows = X.shape[0]
    if rows <= most:
        return X
    step = (rows + most - 1) // most
    return X[::step]


def to_dense(X: Data) -> Array:
    return np.asarray(X.toarray() if is_sparse(X) else X)


def column_ranges(X: Data) -> tuple[Array, Array]:
    return to_dense(X.min(axis=0)).ravel(), to_dense(X.max(axis=0)).ravel()


def to_csr(*arguments: Any, **options: Any) -> Data:
    """scipy's `csr_matrix`, which is the container that scikit-learn's estimators give. scipy loads on first use."""
    import scipy.sparse

    return scipy.sparse.csr_matrix(*arguments, **options)


def stack_rows(*parts: Data) -> Data:
    """The parts' rows in one matrix, which is sparse if any part is."""
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    import scipy.sparse

    return scipy.sparse.vstack([to_csr(part) for part in parts], format="csr")


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if is_sparse(X) or not hasattr(X, "__len__") else len(X)


def take(X: Any, rows: Indices) -> Any:
    """Some rows, in the kind of container that they came in."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows.tolist()]


def distinct(values: Array) -> Array:
    """`np.unique`, whose hashing takes ten times as long as sorting."""
    ordered = np.sort(values)
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]


def shifted(X: Data, centre: Array) -> Data:
    """X less a row. A sparse matrix stays sparse."""
    if not centre.any():
        return X
    if not is_sparse(X):
        return X - centre
    rows = X.shape[0]
    columns = centre.nonzero()[0]
    starts = np.arange(rows + 1) * len(columns)
    repeated = to_csr((np.tile(centre[columns], rows), np.tile(columns, rows), starts), shape=X.shape)
    return X - repeated


def median(values: Floats) -> float:
    """`np.median` for finite values, at a fraction of its overhead."""
    low = (len(values) - 1) // 2
    high = len(values) // 2
    ordered = np.partition(values, (low, high))
    return float(ordered[low]) if low == high else (float(ordered[low]) + float(ordered[high])) / 2


def weighted_quantiles(values: Floats, weights: Floats, shares: Any) -> Any:
    """For each share, the least of the values that has that share of the weight at or below it."""
    order = values.argsort()
    ranks = np.searchsorted(np.cumsum(weights[order]), shares * weights.sum())
    return values[order[np.minimum(ranks, len(values) - 1)]]


def median_row(X: Data, most_rows: int = CENTRE_SAMPLE) -> Floats:
    """Each column's median in a sample. Unlike a mean, it turns a majority value into zeros, which tiles can skip."""
    centre = np.zeros(X.shape[1])
    if not is_sparse(X):
        centre[:] = _middle_values(sample_rows(X, min(most_rows, CENTRE_SAMPLE)))
        return centre
    sample = sample_rows(X, CENTRE_SAMPLE)
    present, counts = np.unique(sample.indices, return_counts=True)
    common = present[counts >= sample.shape[0] // 2]  # the other columns' medians are 0
    if len(common):
        centre[common] = _middle_values(sample[:, common].toarray())
    return centre


def _middle_values(rows: Array) -> Any:
    """Each column's middle value, or the higher of its middle two."""
    if len(rows) == 3:  # sorting has an overhead for each column
        lower = np.minimum(rows[0], rows[1])
        higher = np.maximum(rows[0], rows[1])
        return np.maximum(lower, np.minimum(higher, rows[2]))
    by_column = rows.T.copy()
    by_column.sort()
    return by_column[:, len(rows) // 2]


def scatter(count: int) -> Floats:
    """Numbers in [0, 1) that pick rows evenly, even if the data is sorted or periodic."""
    turns = np.arange(count) * GOLDEN_RATIO
    return np.asarray(turns - np.floor(turns))
