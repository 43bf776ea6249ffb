"""Linear functions."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.linear import fetching_nanoseconds
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import Linear
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.products import products, require_finite_products
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._validation.arrays import as_matrix, as_unchecked_matrix

NEVER = -1e30  # the intercept of a class that has no weight


class Hyperplanes(NamedTuple):
    """f(x) = normals @ x + intercepts."""

    normals: Data  # (problems, features)
    intercepts: Floats

    @property
    def kernel(self) -> Linear:
        return Linear("linear")

    def rows(self, X: Any, preprocessing: Preprocessing, owner: str, is_fused: bool = False) -> Data:
        """`is_fused`: they are for `evaluate`, which finds non-finite values without a pass of its own, and takes a
        sparse row's entries in any order."""
        check = partial(as_unchecked_matrix, is_canonical=False) if is_fused else as_matrix
        return preprocessing.apply(X, owner, check)

    def evaluate(self, X: Data, n_jobs: int | None, recheck: object, finish: Callable[[Floats], Array]) -> Array:
        W = np.ascontiguousarray(to_dense(self.normals).T, np.float64)
        cost = routes.product_cost(len(self.intercepts), X.size) + 10 * X.shape[0]
        cost += X.size * fetching_nanoseconds(*W.shape) if is_sparse(X) else 0
        with Team(thread_count(n_jobs) if routes.repays_threads(cost) else 1) as team:
            values = products(X, W, self.intercepts, team)
        if X.dtype != np.float64 != self.normals.dtype:
            with np.errstate(over="ignore"):
                values = values.astype(np.result_type(X.dtype, self.normals.dtype), copy=False)
        return finish(require_finite_products(values, X))
