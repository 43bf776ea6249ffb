"""A few rows against a small model. They would leave the SIMD lanes empty, so the support vectors fill those."""

import numpy as np

from fastsvm._core.kernel import SingleRowPredictor
from fastsvm._core.runtime import Team
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.weights import Weights
from fastsvm._predict.evaluators import Evaluator, Finish, require_finite
from fastsvm._runtime.arrays import Array, Floats


class RowByRow(Evaluator):
    """Evaluates dense rows one by one, with the very bits of ExactTiles."""

    def __init__(self, bound: BoundTiles, weights: Weights, intercepts: Floats) -> None:
        row = np.zeros((1, len(bound.centre)))
        self.native = SingleRowPredictor(bound.sources, bound.view(row, Team(1)), row, *weights, intercepts)

    def evaluate(self, X: Array, n_jobs: int | None, finish: Finish) -> Array:
        values = self.native.values(X) if len(X) == 1 else np.concatenate([self.native.values(row) for row in X])
        return finish(require_finite(values))
