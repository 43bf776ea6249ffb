"""Evaluating SVDD's function, in float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastsvm._kernels.named import squared_lengths
from fastsvm._model.sphere import Ball
from fastsvm._predict.evaluators import Evaluator, Finish, require_finite
from fastsvm._runtime.arrays import Array, Data, Floats, all_finite, is_sparse, to_csr, to_dense
from fastsvm._validation.arrays import as_matrix

BATCH_VALUES = 1 << 18  # of shifted rows
HARMLESS_OFFSET = 8  # times the value at the centre, whose rounding every value has anyway


class WithOwnTerm(Evaluator):
    """Evaluates a Sphere: it adds `own_weight` K(x, x) to the values of `expansion`."""

    def __init__(self, expansion: Evaluator, kernel: Any, own_weight: float) -> None:
        self.expansion = expansion
        self.kernel = kernel
        self.own_weight = own_weight

    def evaluate(self, X: Any, n_jobs: int | None, finish: Finish) -> Array:
        with np.errstate(all="ignore"):
            sums = self.expansion.evaluate(X, n_jobs, np.asarray)
            values = sums + self.own_weight * self.kernel.diagonal(X)[:, None]
        return finish(require_finite(values))


class DistanceFromCentre(Evaluator):
    """Evaluates a Ball. The rows need not have been checked, since a value that is not finite shows in a distance."""

    def __init__(self, ball: Ball) -> None:
        self.own_weight = ball.own_weight
        self.radius = ball.radius
        with np.errstate(all="ignore"):
            self.centre = ball.centre
            self.squared_radius = ball.squared_radius
            self.offset = _harmless_offset(ball)

    def evaluate(self, X: Data, n_jobs: int | None, finish: Finish) -> Array:
        with np.errstate(all="ignore"):
            distances = squared_distances(X, self.centre, self.radius)
            values = self.own_weight * (distances[:, None] - self.squared_radius)
            values = (values + self.offset) - self.offset
        if not all_finite(values):
            as_matrix(X)  # it raises if the fault is in X itself
            require_finite(values)
        return finish(values)


def _harmless_offset(ball: Ball) -> float:
    """The estimator's `offset_`, or 0 if adding it would cost the values digits, as it does far from the origin.

    Values that are rounded to its last digit equal `score_samples` less `offset_`, even on the boundary.
    """
    offset = -float(ball.intercepts[0])
    return offset if abs(offset) <= HARMLESS_OFFSET * abs(ball.value_at_centre) else 0.0


def squared_distances(X: Data, point: Data, near: float = 0.0) -> Floats:
    """The squared distance from each row to a point, without cancellation.

    In a sparse X only the point's values above `near` in size are subtracted, so that the rows stay sparse. The others
    enter through |x|^2 - 2 x.z + |z|^2.
    """
    if not is_sparse(X):
        point = to_dense(point).ravel()
        return np.concatenate([squared_lengths(batch - point) for batch in _batches(X, X.shape[1])])
    large = to_csr(point.reshape(1, -1), dtype=np.float64, copy=True)
    large.data[np.abs(large.data) <= near] = 0
    large.eliminate_zeros()
    small = to_csr(point.reshape(1, -1)) - large
    parts = []
    for batch in _batches(X, X.nnz / X.shape[0] + large.nnz):
        shifted = batch - large[np.zeros(batch.shape[0], np.intp)]
        parts.append(squared_lengths(shifted) - 2 * _products(shifted, small))
    return np.asarray(np.concatenate(parts) + squared_lengths(small))


def _products(X: Data, row: Data) -> Floats:
    """The product of each sparse row with one more, in memory that does not grow with the width."""
    places = np.searchsorted(row.indices, X.indices)
    matches = np.append(row.indices, -1)[places] == X.indices
    terms = X.data * np.append(row.data, 0)[places] * matches
    return np.asarray(to_csr((terms, X.indices, X.indptr), shape=X.shape).sum(axis=1)).ravel()


def _batches(X: Data, row_length: float) -> Iterator[Data]:
    step = max(1, int(BATCH_VALUES / (1 + row_length)))
    return (X[start : start + step] for start in range(0, X.shape[0], step))
