"""Sums of kernel values with their positive and negative terms apart, for a tighter bound on their rounding.

src/fastsvm/_core/dual/kernel_sum.pxi derives the bound.
"""

import numpy as np

from fastsvm._core.kernel import Expansion, PackedRows
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Floats, Indices

REACH_ROUNDING, FLUSHED = 1.125, 2.0**-35


class SignedSums:
    """`count` columns of weights. `rows` are the weights' support vectors, and `places` where those are packed."""

    def __init__(
        self, bound: BoundTiles, rows: Indices, places: Indices, columns: Indices, weights: Floats, count: int
    ) -> None:
        self.count, self.is_local = count, bound.kernel.is_local
        sizes, coefficients = np.abs(weights), bound.error_coefficients[rows]
        self.masses = np.bincount(columns, sizes, count)
        self.usual = np.bincount(columns, sizes * coefficients, count) / np.where(self.masses > 0, self.masses, 1)
        excesses = sizes * np.maximum(coefficients - self.usual[columns], 0)
        self.excess = np.bincount(columns, excesses, count)
        self.terms, self.width = [places, columns + count * (weights < 0), weights], 2 * count
        if self.is_local and routes.repays_weighted_excess(bound.shape):
            more = [each[excesses > 0] for each in (places, columns + 2 * count, excesses)]
            order = np.concatenate([places, more[0]]).argsort(kind="stable")
            self.terms = [np.concatenate(both)[order] for both in zip(self.terms, more, strict=True)]
            self.width += count

    def expansion(self, packed: PackedRows) -> Expansion:
        places, columns, weights = self.terms
        return Expansion(packed, places, columns, weights, self.width)

    def join(self, sums: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """From the expansion's sums and the targets' error coefficients: values, and errors in units of roundoff."""
        positive, negative, weighted = np.split(sums, [self.count, 2 * self.count], axis=1)
        excess = np.minimum(self.excess, REACH_ROUNDING * weighted) if weighted.size else self.excess
        reach = np.minimum(self.masses, REACH_ROUNDING * (positive - negative)) if self.is_local else self.masses
        return positive + negative, reach * (self.usual + coefficients[:, None]) + (excess + FLUSHED * self.masses)
