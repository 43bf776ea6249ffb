"""Rows times dense weights. Sums are in float64 and, unlike BLAS's, a row's result does not depend on its batch.

These evaluators take rows that were not checked, since a value that is not finite shows in its row's products.
"""

import numpy as np

from fastsvm._core.linear import fetching_nanoseconds
from fastsvm._core.runtime import Team
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._planning.costs import product_cost
from fastsvm._predict.evaluators import BatchEvaluator, Evaluator, Finish, batch_rows_for, threads_for
from fastsvm._runtime.arrays import Array, Data, Floats, all_finite, is_sparse, to_dense
from fastsvm._runtime.design import as_design
from fastsvm._runtime.errors import overflow_error
from fastsvm._validation.arrays import as_matrix

COPIED_VALUES = 1 << 17  # at a time, from rows that are strided
FEWEST_COPIED_ROWS = 48


class HyperplaneProducts(Evaluator):
    """Evaluates a linear estimator. Float32 rows and weights give float32 values, as in scikit-learn."""

    def __init__(self, function: Hyperplanes) -> None:
        self.function = function

    def evaluate(self, X: Data, n_jobs: int | None, finish: Finish) -> Array:
        normals = self.function.normals
        intercepts = self.function.intercepts
        W = np.ascontiguousarray(to_dense(normals).T, np.float64)
        nanoseconds = product_cost(len(intercepts), X.size) + 10 * X.shape[0]
        if is_sparse(X):
            nanoseconds += X.size * fetching_nanoseconds(*W.shape)
        with Team(threads_for(nanoseconds, n_jobs)) as team:
            values = products(X, W, intercepts, team)
        if normals.dtype != np.float64 and X.dtype != np.float64:
            with np.errstate(over="ignore"):
                values = values.astype(np.result_type(X.dtype, normals.dtype), copy=False)
        return finish(_require_finite_products(values, X))


class NormalProducts(BatchEvaluator):
    """Evaluates a linear kernel's expansions from the dense normals that they add up to."""

    def __init__(self, normals: Floats, intercepts: Floats) -> None:
        self.W = np.ascontiguousarray(normals.T, np.float64)
        self.intercepts = intercepts
        self.batch_rows = batch_rows_for(len(intercepts))
        self.nanoseconds = product_cost(*normals.shape)

    def evaluate(self, X: Data, n_jobs: int | None, finish: Finish) -> Array:
        return super().evaluate(X, n_jobs, lambda values: finish(_require_finite_products(values, X)))

    def values(self, X: Data, team: Team) -> Floats:
        return products(X, self.W, self.intercepts, team)


def products(X: Data, W: Floats, intercepts: Floats, team: Team) -> Floats:
    """X @ W + intercepts."""
    if is_sparse(X) or X.strides[1] == X.itemsize:  # it is read in place
        return as_design(X).times(None, W, intercepts, team)
    step = max(FEWEST_COPIED_ROWS, COPIED_VALUES // X.shape[1])
    batches = (as_design(X[start : start + step]) for start in range(0, X.shape[0], step))
    return np.concatenate([batch.times(None, W, intercepts, team) for batch in batches])


def _require_finite_products(values: Floats, X: Data) -> Floats:
    if not all_finite(values):
        as_matrix(X)  # it raises if the fault is in X itself
        raise overflow_error(f"X has values so large that the decision function overflows {values.dtype}.")
    return values
