"""Kernel expansions that share their support vectors."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastsvm import _model
from fastsvm._core.runtime import Team
from fastsvm._kernels.given import Function
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.normals import sum_by_pair
from fastsvm._model.pairs import class_starts, weights_by_pair
from fastsvm._model.predictors import (
    FunctionPredictor,
    NormalsPredictor,
    PrecomputedPredictor,
    Predictor,
    Recheck,
    TallyPredictor,
    TilePredictor,
    Weights,
)
from fastsvm._model.preprocessing import Preprocessing, with_width
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, count_rows, is_sparse, median_row, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._validation.arrays import as_matrix, as_unchecked_matrix

if TYPE_CHECKING:
    from fastsvm._model.duels import Duels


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

    _duels: "Duels | None" = None

    @cached_property
    def weights(self) -> Weights:
        coefficients = to_dense(self.coefficients)
        if self.counts is not None:
            return weights_by_pair(coefficients, self.counts)
        rows, columns = map(np.ascontiguousarray, np.nonzero(coefficients.T))
        return Weights(rows, columns, coefficients[columns, rows])

    @cached_property
    def collapsed(self) -> Data:
        """A linear kernel's `normals`, even where they were too many to keep."""
        if self.normals is not None:
            return self.normals
        is_centred = self.counts is not None and len(self.support) and not is_sparse(self.vectors)  # a pair's add to 0
        centre = median_row(self.vectors) if is_centred else None
        return sum_by_pair(self.vectors, centre, to_dense(self.coefficients), self.counts, Team(1))

    @cached_property
    def support_shape(self) -> routes.Shape:
        is_tiled = isinstance(self.kernel, TiledKernel)
        return routes.shape_of(self.vectors) if is_tiled else routes.Shape(len(self.support), 0, 0)

    @cached_property
    def row_cost(self) -> float:
        return self.support_shape.rows * self.support_shape.kernel_value

    @cached_property
    def is_tallied(self) -> bool:
        """Are there so many pairs that their values are better not stored?"""
        if self.counts is None or len(self.counts) < 3 or self.normals is not None:
            return False
        return routes.tallies_votes(self.support_shape, len(self.counts))

    def rows(self, X: Any, preprocessing: Preprocessing, owner: str, is_fused: bool = False) -> Any:
        """`is_fused`: they are for `evaluate`, which may find non-finite values without a pass of its own."""
        if isinstance(self.kernel, Function):
            X = preprocessing.apply(X, owner) if preprocessing.scaling else self.kernel.check_rows(X)
            return self.kernel.values(X, self.vectors) if self.is_whole_batch else X
        check = as_unchecked_matrix if is_fused and self._has_dense_normals else self.kernel.check_rows
        X, features = preprocessing.apply(X, owner, check), preprocessing.features
        if X.shape[1] < features and self.vectors is None:
            raise ValueError(f"X has {X.shape[1]} features, but the model needs {features} kernel values.")
        return with_width(X, features) if X.shape[1] < features else X

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        return self._predictor(X, False).evaluate(X, n_jobs, None if self.is_precise else recheck, finish)

    def labels(self, X: Any, n_jobs: int | None, recheck: Recheck, finish: Callable[[Floats], Array]) -> Array:
        """`evaluate`, where `finish` gives the same for all values that pass `recheck`."""
        is_worth_it = not self.is_precise and routes.repays_rechecks(count_rows(X), self.row_cost)
        predictor = self._for_labels(X, n_jobs) if is_worth_it else self._predictor(X, False)
        return predictor.evaluate(X, n_jobs, recheck if is_worth_it else None, finish)

    def _for_labels(self, X: Any, n_jobs: int | None) -> Predictor:
        plain = self._predictor(X, False)
        return plain.for_labels(X.shape[0], n_jobs) if isinstance(plain, TilePredictor) else plain

    def winners(self, X: Any, n_jobs: int | None) -> Indices | None:
        """For one-vs-one: each row's class, or -1 if it takes all the pairs to tell. None if that is no slower."""
        if self.counts is None or self.is_precise or self.is_tallied or not isinstance(self.kernel, TiledKernel):
            return None
        shape, rows = self.support_shape, X.shape[0]
        if self.kernel.is_linear or X.shape[1] != shape.features:
            return None
        if not routes.repays_duels(rows, shape, len(self.counts), lambda: len(self.weights.rows)):
            return None
        predictor = self._for_labels(X, n_jobs)
        if not (isinstance(predictor, TilePredictor) and predictor.uses_float32) or not predictor.bound.has_whole_rows:
            return None
        if (duels := self._duels) is None or duels.predictor is not predictor:
            self._duels = duels = _model.duels.Duels(predictor, self.vectors, np.asarray(self.counts))
        step, threads = duels.batch_rows, thread_count(n_jobs)
        return np.concatenate([duels.winners(X[at : at + step], threads) for at in range(0, rows, step)])

    def tally(self, X: Any, n_jobs: int | None, finish: Callable[[Floats], Array]) -> Array:
        """`finish` gets each class's votes and the sum of its pairs' values, as (rows, 2, classes)."""
        return self._predictor(X, True).evaluate(X, n_jobs, None, finish)

    @property
    def _has_dense_normals(self) -> bool:
        return type(self.normals) is np.ndarray

    @cached_property
    def _predictors(self) -> dict[bool, tuple[int | None, Predictor]]:
        return {}

    def _predictor(self, X: Any, tallies: bool) -> Predictor:
        """A model from LIBSVM takes rows of any width. Narrow ones have been widened, and wide ones widen it."""
        width = X.shape[1] if isinstance(self.kernel, TiledKernel) else None
        if (built := self._predictors.get(tallies)) is None or built[0] != width:
            predictor = self._tallying(width, tallies) if self.is_tallied else self._summing(width)
            is_called = isinstance(self.kernel, Function) and not self.is_whole_batch and len(self.support)
            built = width, FunctionPredictor(self.kernel, self.vectors, predictor) if is_called else predictor
            self._predictors[tallies] = built
        return built[1]

    def _summing(self, width: int | None) -> Predictor:
        if self._has_dense_normals and self.normals.shape[1] == width:
            return NormalsPredictor(self.normals, self.intercepts)
        if not len(self.weights.values):
            return Predictor(self.intercepts)
        if width is None:
            return PrecomputedPredictor(self._places(), self.weights, self.intercepts)
        if self.normals is None:
            return TilePredictor(self._bound(width), self.weights, self.intercepts)
        each = np.arange(len(self.intercepts))
        bound = self.kernel.bind(with_width(as_matrix(self.normals), width), Team(1))
        return TilePredictor(bound, Weights(each, each, np.ones(len(each))), self.intercepts)

    def _tallying(self, width: int | None, counts_votes: bool) -> Predictor:
        source = self._places() if width is None else self._bound(width)
        coefficients = np.ascontiguousarray(to_dense(self.coefficients))
        starts = class_starts(np.asarray(self.counts))
        return TallyPredictor(source, coefficients, starts, self.intercepts, counts_votes)

    def _places(self) -> Indices:
        """Of the support vectors, among the kernel values that a predictor is given."""
        has_all_columns = self.vectors is None or self.is_whole_batch
        return self.support.astype(np.intp) if has_all_columns else np.arange(len(self.support))

    def vectors_for_sums(self) -> Data:
        """A pair's weights sum to zero, so for the linear kernel a large offset can be taken off the vectors."""
        vectors = as_matrix(self.vectors)
        if self.kernel.is_linear and self.counts is not None and not is_sparse(vectors):
            return vectors - median_row(vectors, routes.centre_rows(vectors.shape[1]))
        return vectors

    def _bound(self, width: int) -> BoundTiles:
        bound: BoundTiles = self.kernel.bind(with_width(self.vectors_for_sums(), width), Team(1))
        return bound
