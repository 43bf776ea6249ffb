"""Evaluating a kernel expansion, for each kind of kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._core.kernel import Expansion, Matrix, SingleRowPredictor, weigh
from fastsvm._core.runtime import Team
from fastsvm._kernels.given import Function
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import FLOAT32_ROUNDOFF
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, all_finite, count_rows
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import overflow_error

BATCH_VALUES = 1 << 21
SERIAL_PRODUCTS = 1 << 24  # a smaller job does not even ask how many cores there are
SINGLE_ROW_LIMIT = 1 << 21  # numbers in the support vectors
HOPELESS_ERROR = 0.5  # margins are 1, so a larger bound would send most rows to float64 anyway

# Given float32 values and a bound on each row's error: which rows need float64?
Recheck: TypeAlias = Callable[[Floats, Floats], Array]


class Weights(NamedTuple):
    """A sparse matrix with a row for each support vector, sorted by row."""

    rows: Indices
    columns: Indices
    values: Floats

    def by_column(self, count: int) -> list[tuple[Indices, Floats]]:
        order = np.argsort(self.columns, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(self.columns, minlength=count))[:-1])
        return [(self.rows[part], self.values[part]) for part in parts]


class Predictor:
    """Threads may share one. This base class has no support vectors."""

    products = 0  # about the multiplications for one row

    def __init__(self, weights: Weights, intercepts: Floats) -> None:
        self.weights, self.intercepts = weights, intercepts
        self.batch_rows = max(64, BATCH_VALUES // (8 + len(intercepts)))

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        """`finish` of the values, batch by batch. Without `recheck`, all of them are computed in float64."""
        rows, size = count_rows(X), self.batch_rows
        with Team(thread_count(n_jobs) if rows * self.products > SERIAL_PRODUCTS else 1) as team:
            if rows <= size:
                return finish(self._values(X, team, recheck))
            return np.concatenate(
                [finish(self._values(X[at : at + size], team, recheck)) for at in range(0, rows, size)]
            )

    def _values(self, X: Any, team: Team, recheck: Recheck | None) -> Floats:
        return np.tile(self.intercepts, (count_rows(X), 1))


class PrecomputedPredictor(Predictor):
    """Reads kernel values from X, whose columns are the training rows."""

    def __init__(self, support: Indices, weights: Weights, intercepts: Floats) -> None:
        super().__init__(weights._replace(rows=support[weights.rows]), intercepts)

    def _values(self, X: Any, team: Team, recheck: Recheck | None) -> Floats:
        values = super()._values(X, team, recheck)
        weigh(X, *self.weights, values)
        return _require_finite(values)


class FunctionPredictor(PrecomputedPredictor):
    """Asks a function for the kernel values between rows and the support vectors."""

    def __init__(self, kernel: Function, vectors: Any, weights: Weights, intercepts: Floats) -> None:
        super().__init__(np.arange(count_rows(vectors)), weights, intercepts)
        self.kernel, self.vectors = kernel, vectors
        self.batch_rows = min(self.batch_rows, 1 + BATCH_VALUES // count_rows(vectors))

    def _values(self, X: Any, team: Team, recheck: Recheck | None) -> Floats:
        return super()._values(self.kernel.values(X, self.vectors), team, recheck)


class TilePredictor(Predictor):
    def __init__(self, kernel: TiledKernel, vectors: Data, weights: Weights, intercepts: Floats) -> None:
        super().__init__(weights, intercepts)
        self.bound = kernel.bind(vectors, Team(1))
        self.products = 20 * vectors.shape[0] + vectors.size
        self.expansions: dict[bool, Expansion] = {}
        sizes = np.abs(weights.values)
        self.mass = np.bincount(weights.columns, sizes).max()
        with np.errstate(over="ignore"):
            self.error_mass = np.bincount(weights.columns, sizes * self.bound.error_coefficients[weights.rows]).max()
        self.uses_float32 = not self.bound.needs_float64 and not kernel.is_linear and 1e-15 < self.mass < 1e15

    def evaluate(self, X: Any, n_jobs: int | None, recheck: Recheck | None, finish: Callable[[Floats], Array]) -> Array:
        if recheck is None and X.shape[0] == 1 and type(X) is np.ndarray and self.single_row:
            return finish(_require_finite(self.single_row.values(X)))
        return super().evaluate(X, n_jobs, recheck, finish)

    @cached_property
    def single_row(self) -> SingleRowPredictor | None:
        bound, row = self.bound, np.zeros((1, len(self.bound.centre)))
        if bound.form == "indexed" or bound.columns.width or bound.rows * row.size > SINGLE_ROW_LIMIT:
            return None
        return SingleRowPredictor(bound.sources, bound.view(row, Team(1)), row, *self.weights, self.intercepts)

    def _values(self, X: Data, team: Team, recheck: Recheck | None) -> Floats:
        targets, rows = self.bound.view(X, team), np.arange(X.shape[0])
        if recheck is None or not self.uses_float32 or not (errors := self._errors(targets)).min() < HOPELESS_ERROR:
            return _require_finite(self._expand(targets, rows, True, team))
        values = self._expand(targets, rows, False, team)
        again = np.flatnonzero(recheck(values, errors) | ~(errors < HOPELESS_ERROR))
        if len(again):
            values[again] = _require_finite(self._expand(targets, again, True, team))
        return values

    def _errors(self, targets: Matrix) -> Floats:
        """For each target, a bound on the error of all its float32 values."""
        with np.errstate(over="ignore"):
            errors = FLOAT32_ROUNDOFF * (self.error_mass + self.mass * self.bound.error_coefficients_of(targets))
        return np.where(self.bound.overstrains_float32(targets), np.inf, errors)

    def _expand(self, targets: Matrix, rows: Indices, precise: bool, team: Team) -> Floats:
        if precise not in self.expansions:
            columns = len(self.intercepts)
            self.expansions[precise] = Expansion(self.bound.sources, precise, *self.weights, columns, team)
        values = self.bound.tiles(team, targets).expand(self.expansions[precise], rows)
        values += self.intercepts
        return values


def _require_finite(values: Floats) -> Floats:
    if not all_finite(values):
        raise overflow_error("X has values so large that the kernel overflows float64.")
    return values
