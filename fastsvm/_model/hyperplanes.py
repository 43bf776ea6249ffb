"""Linear functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import Linear
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._runtime.arrays import Array, Data, Floats, all_finite, is_sparse, to_dense
from fastsvm._runtime.config import instruction_set, thread_count
from fastsvm._runtime.errors import overflow_error

NEVER = -1e30  # the intercept of a class that has no weight
SERIAL_PRODUCTS = 1 << 20
BATCH_VALUES = 1 << 22


class Hyperplanes(NamedTuple):
    """f(x) = normals @ x + intercepts."""

    normals: Data  # (problems, features)
    intercepts: Floats

    @property
    def kernel(self) -> Linear:
        return Linear("linear")

    def rows(self, X: Any, preprocessing: Preprocessing, owner: str) -> Data:
        return preprocessing.apply(X, owner)

    def evaluate(self, X: Data, n_jobs: int | None, recheck: object, finish: Callable[[Floats], Array]) -> Array:
        """Sums are in float64. Unlike BLAS's, a row's result does not depend on its batch."""
        W, rows = np.ascontiguousarray(to_dense(self.normals).T, np.float64), X.shape[0]
        step = rows if is_sparse(X) else max(1, BATCH_VALUES // X.shape[1])  # a strided X is copied piece by piece
        with Team(thread_count(n_jobs) if X.size * len(self.intercepts) > SERIAL_PRODUCTS else 1) as team:
            designs = (as_design(X if step >= rows else X[start : start + step]) for start in range(0, rows, step))
            parts = [design.times(np.arange(design.rows), W, self.intercepts, team) for design in designs]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        with np.errstate(over="ignore"):
            values = values.astype(np.result_type(X.dtype, self.normals.dtype), copy=False)
        if not all_finite(values):
            raise overflow_error(f"X has values so large that the decision function overflows {values.dtype}.")
        return finish(values)


def as_design(X: Data, constant: float = 0.0) -> Design:
    """X and a constant feature. X is read in place, unless its rows are strided or its indices are 64-bit."""
    if is_sparse(X):
        columns = X.indices.astype(np.int32, copy=False)
        return Design(X.data, columns, X.indptr.astype(np.intp, copy=False), X.shape[1], constant, instruction_set())
    return Design(X if X.strides[1] == X.itemsize else X.copy("C"), None, None, X.shape[1], constant, instruction_set())
