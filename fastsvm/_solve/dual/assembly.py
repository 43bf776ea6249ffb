"""From a fit's solutions to the function that it keeps."""

from typing import Any

import numpy as np

from fastsvm._kernels.base import BoundKernel
from fastsvm._kernels.given import BoundFunction
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.expansion import KernelExpansion
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, count_rows, is_sparse, stack_rows, take, to_csr
from fastsvm._solve.dual.pairs import lay_out
from fastsvm._solve.dual.solution import Solution


def assemble(bound: BoundKernel, X: Any, solutions: list[Solution], labels: Indices, classes: int) -> KernelExpansion:
    """With `classes`, there is a solution for each pair of them. Otherwise there is one."""
    first, intercepts = solutions[0], np.array([solution.intercept for solution in solutions])
    rows, weights, counts = lay_out(solutions, labels, classes) if classes else (first.rows, first.weights[None], None)
    support: Array = rows.astype(index_type(count_rows(X)))
    expansion = KernelExpansion(bound.kernel, None, weights, intercepts, support, counts)
    if isinstance(bound, BoundFunction):
        is_pairwise = bound.is_pairwise_on(rows)
        return expansion._replace(vectors=take(X, rows) if is_pairwise else X, is_whole_batch=not is_pairwise)
    if not isinstance(bound, BoundTiles):
        return expansion
    vectors = X[rows].astype(np.float64) if is_sparse(X) else np.ascontiguousarray(X[rows], np.float64)
    expansion = expansion._replace(vectors=vectors, coefficients=to_csr(weights) if is_sparse(X) else weights)
    if not bound.kernel.is_linear:
        return expansion
    normals, shifts = _collapse(bound, X, solutions)
    return expansion._replace(normals=normals, intercepts=intercepts - shifts)


def index_type(rows: int) -> type:
    return np.int32 if rows < 2**31 else np.int64


def _collapse(bound: BoundTiles, X: Data, solutions: list[Solution]) -> tuple[Data, Floats]:
    """A linear kernel's weights, and their products with the centre that it was solved around."""
    normals, shifts = [], []
    for solution in solutions:
        normal = bound.combine(X[solution.rows], solution.weights)
        normals.append(to_csr(normal[None]) if is_sparse(X) else normal[None])
        shifts.append((normal * bound.centre).sum())
    return bound.columns.widened(stack_rows(*normals)), np.array(shifts)
