"""One-vs-one among many classes, from `dual_coef_` where it lies, without storing the pairs' values.

A *tally* has the shape (rows, 2, classes): each class's votes, and then the sum of its pairs' values.
"""

from typing import Any

import numpy as np

from fastsvm._core.kernel import Tally
from fastsvm._core.runtime import Team
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.pairs import class_starts
from fastsvm._model.rules import OneVsOne
from fastsvm._planning.costs import expansion_cost
from fastsvm._predict.evaluators import BATCH_VALUES, BatchEvaluator, batch_rows_for, require_finite
from fastsvm._runtime.arrays import Array, Floats, Indices, to_dense
from fastsvm._runtime.config import instruction_set

FEWEST_TALLIED_ROWS = 1024  # in a batch


class Tallying(BatchEvaluator):
    """Gives the rows' tally if it `counts_votes`, and otherwise the pairs' values, from the same float64 sums.

    `source` is the bound support vectors, or their places among kernel values that are given.
    """

    def __init__(self, function: KernelExpansion, source: BoundTiles | Indices, counts_votes: bool) -> None:
        self.source = source
        vectors = source.sources if isinstance(source, BoundTiles) else None
        coefficients = np.ascontiguousarray(to_dense(function.coefficients))
        starts = class_starts(np.asarray(function.counts))
        intercepts = np.ascontiguousarray(function.intercepts)
        self.native = Tally(coefficients, starts, intercepts, instruction_set(), counts_votes, vectors)

        if counts_votes:
            self.batch_rows = max(FEWEST_TALLIED_ROWS, BATCH_VALUES // len(starts))
        else:
            self.batch_rows = batch_rows_for(len(intercepts))
        value_cost = source.value_cost if isinstance(source, BoundTiles) else 1.0
        self.nanoseconds = expansion_cost(starts[-1], value_cost, len(intercepts))

    def values(self, X: Any, team: Team) -> Floats:
        if not isinstance(self.source, BoundTiles):
            return require_finite(self.native.of_values(X, self.source, team))
        tiles = self.source.tiles(team, self.source.view(X, team))
        return require_finite(self.native.of_tiles(tiles, np.arange(X.shape[0])))


def labels_of_tally(rule: OneVsOne, tally: Floats) -> Array:
    scores = scores_of_tally(tally) if rule.breaks_ties() else tally[:, 0]
    return np.asarray(rule.classes[scores.argmax(axis=1)])


def scores_of_tally(tally: Floats) -> Floats:
    """Each class's votes, plus its summed values squashed into (-1/3, 1/3) to break ties."""
    votes = tally[:, 0]
    sums = tally[:, 1]
    return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))
