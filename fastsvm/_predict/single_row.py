"""A few rows against a model. They would leave the SIMD lanes empty, so the support vectors fill those."""

import numpy as np

from fastsvm._core.kernel import Query, SingleRowPredictor
from fastsvm._core.runtime import Team
from fastsvm._kernels.placing import require_usable_norms
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.weights import Weights
from fastsvm._predict.evaluators import Evaluator, Finish, require_finite
from fastsvm._runtime.arrays import Array, Floats


class RowByRow(Evaluator):
    """Evaluates dense rows one by one, with the very bits of ExactTiles."""

    def __init__(self, bound: BoundTiles, weights: Weights, intercepts: Floats) -> None:
        self.bound = bound
        self.native = SingleRowPredictor(bound.sources, *weights, intercepts)
        self._idle: list[Query] = []

    def evaluate(self, X: Array, n_jobs: int | None, finish: Finish) -> Array:
        query = self._borrow_query()
        if len(X) == 1:
            values = self._row_values(X, 0, query)
        else:
            values = np.concatenate([self._row_values(row, index, query) for index, row in enumerate(X)])
        self._idle.append(query)
        return finish(require_finite(values))

    def _row_values(self, row: Array, index: int, query: Query) -> Floats:
        values = self.native.values(row, query)
        require_usable_norms(self.bound.kernel, query.view, index)
        return values

    def _borrow_query(self) -> Query:
        """One that no other thread is using. A list's `pop` is atomic."""
        try:
            return self._idle.pop()
        except IndexError:
            row = np.zeros((1, len(self.bound.centre)))
            return Query(self.bound.sources, self.bound.view(row, Team(1)), row)
