"""SVDD's function, where K(x, x) varies."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastsvm._kernels.named import squared_lengths
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.predictors import Recheck
from fastsvm._runtime.arrays import Array, Data, Floats, all_finite, is_sparse, to_csr, to_dense
from fastsvm._runtime.errors import overflow_error

BATCH_VALUES = 1 << 18  # of shifted rows
CENTRE_ROUNDING = 1e-15  # relative to the centre's length


class Sphere(KernelExpansion):
    """An expansion, plus `own_weight` K(x, x). It is computed in float64."""

    @cached_property
    def own_weight(self) -> float:
        return -_total(self.coefficients) / 2

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        with np.errstate(all="ignore"):
            values = self._values(X, n_jobs)
        if not all_finite(values):
            raise overflow_error("X has values so large that the kernel overflows float64.")
        return finish(values)

    def labels(self, X: Any, n_jobs: int | None, recheck: Recheck, finish: Callable[[Floats], Array]) -> Array:
        return self.evaluate(X, n_jobs, None, finish)

    def _values(self, X: Any, n_jobs: int | None) -> Floats:
        sums = super().evaluate(X, n_jobs, None, np.asarray)
        return np.asarray(sums + self.own_weight * self.kernel.diagonal(X)[:, None])


class Ball(Sphere):
    """The linear kernel's sphere: f(x) = `own_weight` (|x - centre|^2 - `squared_radius`).

    The expansion stands for the same function, but far from the origin its terms would cancel.
    """

    radius: float

    @classmethod
    def of(cls, expansion: KernelExpansion, radius: float) -> Self:
        ball = cls(*expansion)
        ball.radius = radius
        return ball

    @classmethod
    def from_centred(cls, expansion: KernelExpansion, radius: float, bound: BoundTiles) -> Self:
        """From the expansion of a fit on rows that had `bound.centre` taken off."""
        taken_off = bound.columns.widened(to_csr(bound.centre[None])) if is_sparse(bound.X) else bound.centre
        normals = expansion.normals + _total(expansion.coefficients) * taken_off
        ball = cls(*expansion._replace(normals=normals))
        ball.radius = radius + CENTRE_ROUNDING * math.sqrt(ball._squared_length)  # the boundary's rows stay inside
        return cls.of(ball._replace(intercepts=np.array([ball._implied_intercept])), ball.radius)

    @cached_property
    def centre(self) -> Data:
        """One row."""
        return self.collapsed / (-2 * self.own_weight)

    @cached_property
    def squared_radius(self) -> float:
        """The intercept has too few digits to give it, but one that was assigned to moves it."""
        return float(self.radius * self.radius - (self.intercepts[0] - self._implied_intercept) / self.own_weight)

    @property
    def value_at_centre(self) -> float:
        return -self.own_weight * self.squared_radius

    @cached_property
    def _squared_length(self) -> float:
        return _total(self.centre.power(2) if is_sparse(self.centre) else np.square(self.centre))

    @property
    def _implied_intercept(self) -> float:
        return self.own_weight * (self._squared_length - self.radius * self.radius)

    def _values(self, X: Any, n_jobs: int | None) -> Floats:
        return self.own_weight * (squared_distances(X, self.centre, self.radius)[:, None] - self.squared_radius)


def squared_distances(X: Data, point: Data, near: float = 0.0) -> Floats:
    """From each row to a point, without cancellation. In a sparse X only the point's values above `near` in size are
    subtracted, so that the rows stay sparse. The others enter through |x|^2 - 2 x.z + |z|^2."""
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
    """Of sparse rows with one sparse row, in memory that does not grow with the width."""
    places = np.searchsorted(row.indices, X.indices)
    matches = np.append(row.indices, -1)[places] == X.indices
    terms = X.data * np.append(row.data, 0)[places] * matches
    return np.asarray(to_csr((terms, X.indices, X.indptr), shape=X.shape).sum(axis=1)).ravel()


def _batches(X: Data, row_length: float) -> Iterator[Data]:
    step = max(1, int(BATCH_VALUES / (1 + row_length)))
    return (X[start : start + step] for start in range(0, X.shape[0], step))


def _total(values: Data) -> float:
    """Correctly rounded, so that it is the same on every machine."""
    return math.fsum((values.data if is_sparse(values) else values).ravel().tolist())
