"""Choosing vectors, and their weights, by least squares that stay near the teacher everywhere.

Rows alone would let the weights do anything between and beyond them. So the corrections c to the weights minimise

    sum over rows of weight (K c + constant - residual)^2  +  PRIOR |c - what the student lacks|^2,

where the second norm is the kernel's own, which bounds the error at any point. With no rows, that is the projection.
"""

from typing import NamedTuple

import numpy as np

from fastsvm._core.linear import NormalEquations
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Floats, Indices
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.design import as_design
from fastsvm._solve.greedy import greedy_pivots

PRIOR = 1e-4  # for kernel values of 1
BARE_RIDGE = 1e-6  # likewise, in its place
RIDGE = 1e-11  # of a diagonal


class Evidence(NamedTuple):
    """What the student lacks at some points, and the kernel from those to its present and candidate vectors."""

    K: Floats  # (points, vectors)
    residuals: Floats  # (points, columns)


def best_columns(
    rows: Evidence, row_weights: Floats, vectors: Evidence | None, count: int, given: int, team: Team
) -> tuple[Indices, Floats]:
    """At most `count` of the vectors, with the first `given` among them, and the corrections for each column.

    The constant's comes last. `vectors` is the evidence at the vectors themselves, if the kernel has a norm. Without
    it, a ridge keeps the corrections small.
    """
    size = np.abs(rows.K).max(axis=1).mean() or 1.0
    means = np.einsum("r,rk->k", row_weights, rows.K) / size
    design = as_design(rows.K / size - means, 1.0)
    places = np.arange(len(row_weights))
    equations = NormalEquations(instruction_set(), team)
    upper = np.zeros((len(means) + 1,) * 2)
    equations.add_gram(design, places, row_weights, upper)
    gram = np.triu(upper[:-1, :-1]) + np.triu(upper[:-1, :-1], 1).T
    sums = design.transposed_times(places, row_weights[:, None] * rows.residuals, team).T
    products = sums[:, :-1]
    if vectors is None:
        gram += BARE_RIDGE * np.eye(len(gram))
    else:
        gram += PRIOR * vectors.K / size
        products = products + PRIOR * vectors.residuals.T

    kept = np.array(greedy_pivots(gram.__getitem__, gram.diagonal(), products, count, team, given), np.intp)
    weights = _solve(gram[np.ix_(kept, kept)], products[:, kept], equations)
    constants = sums[:, -1] - (weights * means[kept]).sum(axis=1)
    return kept, np.column_stack([weights / size, constants])


def times(K: Floats, weights: Floats, team: Team) -> Floats:
    """K weights', on our own threads: a BLAS's would spin beside them."""
    if not K.shape[1]:
        return np.zeros((len(K), len(weights)))
    return as_design(K).times(None, np.ascontiguousarray(weights.T), np.zeros(len(weights)), team)


def _solve(gram: Floats, products: Floats, equations: NormalEquations) -> Floats:
    """The solution for each row of the products."""
    if not len(gram):
        return products
    gram[np.diag_indices(len(gram))] *= 1 + RIDGE
    return equations.solve_each(gram, products)
