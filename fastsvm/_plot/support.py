"""Which of the rows given to a plot are support vectors. They need not be the training rows."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from fastsvm._model.model import Model
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.arrays import Array, Data, Floats, to_csr

BATCH_VALUES = 1 << 20


def is_support(model: Model, vectors: Data | None, X: Data) -> Array:
    """Mark the support vectors in X. A new row may equal one by chance, so X must show that it is training data."""
    found = np.zeros(X.shape[0], bool)
    if vectors is None or not vectors.shape[0]:
        return found
    places: Array = model.function.support  # type: ignore[union-attr]
    wanted = _keys(model, vectors)
    if places.max() < X.shape[0] and list(_keys_of_input(model, X[places])) == wanted:
        found[places] = True
        return found
    keys = list(_keys_of_input(model, X))
    known = set(wanted)
    is_equal = np.array([key in known for key in keys])
    if model.preprocessing.is_open:  # LIBSVM's files keep neither the rows' places nor their number
        return is_equal if Counter(wanted) <= Counter(keys) else found
    # A sample of the training rows has its share of the vectors. Chance explains that only where rows repeat.
    share = len(places) * min(1, len(keys) / (places.max() + 1))
    is_sample = len(set(keys)) == len(keys) and is_equal.sum() >= share / 4
    return is_equal if is_sample else found


def _keys_of_input(model: Model, X: Data) -> Iterator[int]:
    step = max(1, BATCH_VALUES * X.shape[0] // max(X.size, 1))
    for start in range(0, X.shape[0], step):
        yield from _keys(model, prepare_rows(model, X[start : start + step].astype(np.float64)))


def _keys(model: Model, rows: Data) -> list[int]:
    """A hash of each row. Equal rows get equal ones, whether they are dense or sparse."""
    rows = to_csr(rows, dtype=np.float64, copy=True)
    rows.eliminate_zeros()
    columns = rows.indices.astype(np.int64)
    values = _as_libsvm_writes(rows.data) if model.preprocessing.is_open else rows.data
    spans = map(slice, rows.indptr[:-1], rows.indptr[1:])
    return [hash((columns[span].tobytes(), values[span].tobytes())) for span in spans]


def _as_libsvm_writes(values: Floats) -> Floats:
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([f"{value:.8g}" for value in distinct.tolist()], np.float64)[places]
