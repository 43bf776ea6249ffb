"""Kernel expansions that share their support vectors."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastsvm._kernels.given import Function
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.pairs import weights_by_pair
from fastsvm._model.predictors import (
    FunctionPredictor,
    PrecomputedPredictor,
    Predictor,
    Recheck,
    TilePredictor,
    Weights,
)
from fastsvm._model.preprocessing import Preprocessing, with_width
from fastsvm._runtime.arrays import Array, Data, Floats, to_dense
from fastsvm._validation.arrays import as_matrix


class _Terms(NamedTuple):
    kernel: Any
    vectors: Any  # the support vectors; None for a precomputed kernel
    coefficients: Data  # (problems, vectors), or in LIBSVM's layout if there are `counts`
    intercepts: Floats  # (problems,)
    support: Array  # (vectors,): their places among the training rows
    counts: Array | None = None  # (classes,): the support vectors of each, for one-vs-one
    normals: Data = None  # (problems, features): what a linear kernel's expansions add up to
    is_whole_batch: bool = False  # a function's values depend on the batch, so `vectors` are all the training rows
    is_precise: bool = False  # computed in float64, whatever the type of X


class KernelExpansion(_Terms):
    """f_c(x) = sum over s of weights[s, c] K(vectors[s], x) + intercepts[c]. Threads may share one."""

    _built: tuple[int | None, Predictor] | None = None

    @cached_property
    def weights(self) -> Weights:
        coefficients = to_dense(self.coefficients)
        if self.counts is not None:
            return weights_by_pair(coefficients, self.counts)
        rows, columns = map(np.ascontiguousarray, np.nonzero(coefficients.T))
        return Weights(rows, columns, coefficients[columns, rows])

    def rows(self, X: Any, preprocessing: Preprocessing, owner: str) -> Any:
        if isinstance(self.kernel, Function):
            X = self.kernel.check_rows(X)
            return self.kernel.values(X, self.vectors) if self.is_whole_batch else X
        X, features = preprocessing.apply(X, owner, self.kernel.check_rows), preprocessing.features
        if X.shape[1] < features and self.vectors is None:
            raise ValueError(f"X has {X.shape[1]} features, but the model needs {features} kernel values.")
        return with_width(X, features) if X.shape[1] < features else X

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        """A model from LIBSVM takes rows of any width. Narrow ones have been widened, and wide ones widen it."""
        width = X.shape[1] if isinstance(self.kernel, TiledKernel) else None
        if (built := self._built) is None or built[0] != width:
            self._built = built = width, self._predictor(width)
        return built[1].evaluate(X, n_jobs, None if self.is_precise else recheck, finish)

    def _predictor(self, width: int | None) -> Predictor:
        if not len(self.weights.values):
            return Predictor(self.weights, self.intercepts)
        if width is not None and self.normals is not None:
            each = np.arange(len(self.intercepts))  # on the tile, whose rounding does not depend on the batch
            weights = Weights(each, each, np.ones(len(each)))
            return TilePredictor(self.kernel, with_width(as_matrix(self.normals), width), weights, self.intercepts)
        if width is not None:
            return TilePredictor(self.kernel, with_width(as_matrix(self.vectors), width), self.weights, self.intercepts)
        if self.vectors is None or self.is_whole_batch:
            return PrecomputedPredictor(self.support.astype(np.intp), self.weights, self.intercepts)
        return FunctionPredictor(self.kernel, self.vectors, self.weights, self.intercepts)
