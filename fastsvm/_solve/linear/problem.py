"""A two-class or regression problem. src/fastsvm/_core/linear/hinge_loss.pxi defines the losses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, Floats, Indices


class BinaryProblem(NamedTuple):
    rows: Indices
    signs: Floats
    targets: Floats
    costs: Floats
    epsilon: float = 0.0
    is_two_sided: bool = False
    is_squared: bool = False
    has_free_bias: bool = False

    @property
    def unit(self) -> float:
        """The size of a residual at the start."""
        if not self.is_two_sided:
            return 1.0
        return float(np.abs(self.targets / len(self.targets)).sum()) or 1.0

    @property
    def spread(self) -> float:
        """The targets' mean distance from their mean, or 1 if they are all the same."""
        shares = self.targets / len(self.targets)  # whose sums cannot overflow
        return float(np.abs(shares - shares.mean()).sum()) or 1.0

    @property
    def is_least_squares(self) -> bool:
        return self.is_two_sided and self.is_squared and not self.epsilon

    def only(self, kept: Array) -> BinaryProblem:
        return self._replace(
            rows=self.rows[kept], signs=self.signs[kept], targets=self.targets[kept], costs=self.costs[kept]
        )

    @property
    def is_solved_by_bias(self) -> bool:
        """Are all the rows on one side, which a free bias then gives them at no cost? A class without weight is so."""
        if self.is_two_sided or not self.has_free_bias:
            return False
        return bool(len(self.signs) and self.signs.min() == self.signs.max())
