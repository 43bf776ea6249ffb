"""Array types, by what they hold, and what dense and sparse matrices can both do."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
Data: TypeAlias = Any  # a checked matrix: an array or scipy's CSR, of float32 or float64
Item = TypeVar("Item")
CENTRE_SAMPLE = 255
GOLDEN_RATIO = (5**0.5 - 1) / 2


class OnDemand(Sequence[Item]):
    """A list that is never held. A million class pairs' objects would fill memory, and stall the garbage collector."""

    def __init__(self, count: int, make: Callable[[int], Item]) -> None:
        self.places, self.make = range(count), make

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Any) -> Any:
        return self.make(self.places[index])


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def all_finite(array: Array) -> bool:
    return bool(np.count_nonzero(np.isfinite(array)) == array.size)  # for a small array, quicker than all()


def sample_rows(X: Data, most: int) -> Data:
    """Evenly spaced. Of an array, it is a view."""
    return X[:: -(-X.shape[0] // most)]


def to_dense(X: Data) -> Array:
    return np.asarray(X.toarray() if is_sparse(X) else X)


def column_ranges(X: Data) -> tuple[Array, Array]:
    return to_dense(X.min(axis=0)).ravel(), to_dense(X.max(axis=0)).ravel()


def to_csr(*arguments: Any, **options: Any) -> Data:
    """The container that scikit-learn's estimators give."""
    import scipy.sparse

    return scipy.sparse.csr_matrix(*arguments, **options)


def stack_rows(*parts: Data) -> Data:
    """Sparse if any part is."""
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


def median_row(X: Data) -> Floats:
    """Unlike a mean, it turns a column's majority value into zeros, which the tile can skip."""
    sample = sample_rows(X, CENTRE_SAMPLE)
    middle, centre, columns = sample.shape[0] // 2, np.zeros(X.shape[1]), slice(None)
    if is_sparse(X):
        present, counts = np.unique(sample.indices, return_counts=True)
        columns = present[counts >= middle]
        sample = sample[:, columns].toarray()
    centre[columns] = np.sort(sample.T)[:, middle]
    return centre


def scatter(count: int) -> Floats:
    """Numbers in [0, 1) that pick rows evenly, even if the data is sorted or periodic."""
    turns = np.arange(count) * GOLDEN_RATIO
    return np.asarray(turns - np.floor(turns))
