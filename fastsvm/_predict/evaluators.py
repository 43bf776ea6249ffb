"""What an evaluator is, and those that compute no kernel values of their own."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fastsvm._core.kernel import weigh
from fastsvm._core.runtime import Team
from fastsvm._kernels.given import Function
from fastsvm._model.weights import Weights
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Array, Floats, Indices, all_finite, count_rows
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import overflow_error

BATCH_VALUES = 1 << 21
FEWEST_ROWS = 64  # in a batch

# From a batch's decision values to its answers, such as labels. So the values of all the rows are never held at once.
Finish: TypeAlias = Callable[[Floats], Array]


class Evaluator:
    """One way to compute a function's decision values, with a column for each problem. Threads may share one."""

    def evaluate(self, X: Any, n_jobs: int | None, finish: Finish) -> Array:
        """What `finish` makes of the rows' values."""
        raise NotImplementedError


class BatchEvaluator(Evaluator):
    """An evaluator that takes the rows a batch at a time, on one team."""

    batch_rows: int
    nanoseconds: float  # about what one row takes

    def evaluate(self, X: Any, n_jobs: int | None, finish: Finish) -> Array:
        rows = count_rows(X)
        step = self.batch_rows
        with Team(threads_for(rows * self.nanoseconds, n_jobs)) as team:
            if rows <= step:
                return finish(self.values(X, team))
            return np.concatenate([finish(self.values(X[at : at + step], team)) for at in range(0, rows, step)])

    def values(self, X: Any, team: Team) -> Floats:
        """One batch's decision values."""
        raise NotImplementedError


class Constant(BatchEvaluator):
    """Evaluates a function without support vectors."""

    def __init__(self, intercepts: Floats) -> None:
        self.intercepts = intercepts
        self.batch_rows = batch_rows_for(len(intercepts))
        self.nanoseconds = 0.0

    def values(self, X: Any, team: Team) -> Floats:
        return np.repeat(self.intercepts[None], count_rows(X), axis=0)


class GivenValues(BatchEvaluator):
    """Weighs kernel values that are given as X, in which the support vectors' are at `places`."""

    def __init__(self, places: Indices, weights: Weights, intercepts: Floats) -> None:
        self.weights = weights._replace(rows=places[weights.rows])
        self.intercepts = intercepts
        self.batch_rows = batch_rows_for(len(intercepts))
        self.nanoseconds = len(weights.rows)

    def values(self, X: Any, team: Team) -> Floats:
        values = np.repeat(self.intercepts[None], count_rows(X), axis=0)
        weigh(X, *self.weights, values, team)
        return require_finite(values)


class CalledKernel(BatchEvaluator):
    """Asks a kernel function for the values between the rows and the support vectors, and gives them to `reader`."""

    def __init__(self, kernel: Function, vectors: Any, reader: BatchEvaluator) -> None:
        self.kernel = kernel
        self.vectors = vectors
        self.reader = reader
        self.batch_rows = min(reader.batch_rows, 1 + 4 * BATCH_VALUES // count_rows(vectors))
        self.nanoseconds = reader.nanoseconds

    def values(self, X: Any, team: Team) -> Floats:
        return self.reader.values(self.kernel.values(X, self.vectors), team)


def batch_rows_for(columns: int) -> int:
    return max(FEWEST_ROWS, BATCH_VALUES // (8 + columns))


def threads_for(nanoseconds: float, n_jobs: int | None) -> int:
    return thread_count(n_jobs) if routes.repays_threads(nanoseconds) else 1


def require_finite(values: Floats) -> Floats:
    if not all_finite(values):
        raise overflow_error("X has values so large that the kernel overflows float64.")
    return values
