"""Rough values first, and exact ones only for the rows whose answers they leave in doubt."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fastsvm._core.kernel import Matrix
from fastsvm._core.runtime import Team
from fastsvm._planning.costs import HOPELESS_ERROR
from fastsvm._predict.tiles import ExactTiles, RoughTiles, TileEvaluator
from fastsvm._runtime.arrays import Array, Floats

# Given rough values and a bound on each row's error: which rows need exact ones?
Doubt: TypeAlias = Callable[[Floats, Floats], Array]


class Refined(TileEvaluator):
    """Joins a rough evaluator to an exact one. A row keeps its rough values unless `is_in_doubt` objects to them."""

    def __init__(self, rough: RoughTiles, exact: ExactTiles, is_in_doubt: Doubt) -> None:
        super().__init__(exact.bound, exact.columns)
        self.rough = rough
        self.exact = exact
        self.is_in_doubt = is_in_doubt

    def of_targets(self, targets: Matrix, team: Team) -> Floats:
        estimates = self.rough.estimate(targets, team)
        if estimates is None:
            return self.exact.of_targets(targets, team)

        if len(estimates.rows) == targets.rows:
            values = estimates.values
        else:
            values = np.empty((targets.rows, self.columns))
            values[estimates.rows] = estimates.values

        is_usable = estimates.errors < HOPELESS_ERROR
        is_settled = np.zeros(targets.rows, bool)
        is_settled[estimates.rows] = is_usable & ~self.is_in_doubt(estimates.values, estimates.errors)
        unsettled = (~is_settled).nonzero()[0]
        if len(unsettled):
            values[unsettled] = self.exact.of_some(targets, unsettled, team)
        return values
