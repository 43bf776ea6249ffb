"""Prediction: kernel expansions that share their support vectors."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._core.kernel import Expansion, Matrix, SingleRowPredictor, weigh
from fastsvm._core.runtime import Team
from fastsvm._kernels.bound import FLOAT32_ROUNDOFF, Embedding, Kernel
from fastsvm._kernels.given import KernelFunction, call_kernel
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, all_finite, count_rows
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import overflow_error

BATCH_VALUES = 1 << 21
SERIAL_PRODUCTS = 1 << 24  # a smaller job does not even ask how many cores there are
LARGEST_PROBE = 1 << 21  # numbers in the support vectors
HOPELESS_ERROR = 0.5  # margins are 1, so a larger bound would send most rows to float64 anyway

# Given float32 values and a bound on each row's error: which rows need float64?
Doubt: TypeAlias = Callable[[Floats, Floats], Array]


def is_near_zero(values: Floats, errors: Floats) -> Array:
    return np.asarray(np.abs(values).min(axis=1) <= errors)


class Weights(NamedTuple):
    """A sparse matrix with a row for each support vector, sorted by row."""

    rows: Indices
    columns: Indices
    values: Floats

    def by_column(self, count: int) -> list[tuple[Indices, Floats]]:
        order = np.argsort(self.columns, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(self.columns, minlength=count))[:-1])
        return [(self.rows[part], self.values[part]) for part in parts]


class Machine:
    """f_c(x) = sum over s of weights[s, c] K(vector s, x) + intercepts[c]. Threads may share one.

    This base class has no support vectors.
    """

    products = 0  # about the multiplications for one row

    def __init__(self, weights: Weights, intercepts: Floats) -> None:
        self.weights, self.intercepts = weights, intercepts
        self.batch_rows = max(64, BATCH_VALUES // (8 + len(intercepts)))

    def evaluate(self, X: Any, n_jobs: int | None, doubt: Doubt | None, finish: Callable[[Floats], Array]) -> Array:
        """`finish` of the values, batch by batch. Without `doubt`, all of them are computed in float64."""
        rows, size = count_rows(X), self.batch_rows
        with Team(thread_count(n_jobs) if rows * self.products > SERIAL_PRODUCTS else 1) as team:
            if rows <= size:
                return finish(self._values(X, team, doubt))
            return np.concatenate([finish(self._values(X[at : at + size], team, doubt)) for at in range(0, rows, size)])

    def _values(self, X: Any, team: Team, doubt: Doubt | None) -> Floats:
        return np.tile(self.intercepts, (count_rows(X), 1))


class PrecomputedMachine(Machine):
    """Reads kernel values from X, whose columns are the training rows."""

    def __init__(self, support: Indices, weights: Weights, intercepts: Floats) -> None:
        super().__init__(weights._replace(rows=support[weights.rows]), intercepts)

    def _values(self, X: Any, team: Team, doubt: Doubt | None) -> Floats:
        values = super()._values(X, team, doubt)
        weigh(X, *self.weights, values)
        return _require_finite(values)


class CallingMachine(PrecomputedMachine):
    """Asks a function for the kernel values between rows and the support vectors."""

    def __init__(self, function: KernelFunction, vectors: Any, weights: Weights, intercepts: Floats) -> None:
        super().__init__(np.arange(count_rows(vectors)), weights, intercepts)
        self.function, self.vectors = function, vectors
        self.batch_rows = min(self.batch_rows, 1 + BATCH_VALUES // count_rows(vectors))

    def _values(self, X: Any, team: Team, doubt: Doubt | None) -> Floats:
        return super()._values(call_kernel(self.function, X, self.vectors), team, doubt)


class TileMachine(Machine):
    def __init__(self, kernel: Kernel, vectors: Data, weights: Weights, intercepts: Floats) -> None:
        super().__init__(weights, intercepts)
        self.embedding = Embedding(kernel, vectors, Team(1), centred=False)
        self.products = 20 * vectors.shape[0] + vectors.size
        self.expansions: dict[bool, Expansion] = {}
        sizes = np.abs(weights.values)
        self.mass = np.bincount(weights.columns, sizes).max()
        with np.errstate(over="ignore"):
            self.rough_mass = np.bincount(weights.columns, sizes * self.embedding.roughness[weights.rows]).max()
        self.uses_float32 = not self.embedding.needs_float64 and kernel.name != "linear" and 1e-15 < self.mass < 1e15

    @classmethod
    def linear(cls, normals: Data, intercepts: Floats) -> Machine:
        """Through the tiles, because a matrix product's rounding depends on the batch."""
        each = np.arange(len(intercepts))
        return cls(Kernel("linear"), normals, Weights(each, each, np.ones(len(each))), intercepts)

    def evaluate(self, X: Any, n_jobs: int | None, doubt: Doubt | None, finish: Callable[[Floats], Array]) -> Array:
        if doubt is None and X.shape[0] == 1 and type(X) is np.ndarray and self.probe:
            return finish(_require_finite(self.probe.values(X)))
        return super().evaluate(X, n_jobs, doubt, finish)

    @cached_property
    def probe(self) -> SingleRowPredictor | None:
        embedding, row = self.embedding, np.zeros((1, len(self.embedding.centre)))
        if embedding.form == "indexed" or embedding.columns.width or embedding.rows * row.size > LARGEST_PROBE:
            return None
        return SingleRowPredictor(embedding.sources, embedding.view(row, Team(1)), row, *self.weights, self.intercepts)

    def _values(self, X: Data, team: Team, doubt: Doubt | None) -> Floats:
        targets, rows = self.embedding.view(X, team), np.arange(X.shape[0])
        if doubt is None or not self.uses_float32 or not (errors := self._errors(targets)).min() < HOPELESS_ERROR:
            return _require_finite(self._expand(targets, rows, True, team))
        values = self._expand(targets, rows, False, team)
        again = np.flatnonzero(doubt(values, errors) | ~(errors < HOPELESS_ERROR))
        if len(again):
            values[again] = _require_finite(self._expand(targets, again, True, team))
        return values

    def _errors(self, targets: Matrix) -> Floats:
        """For each target, a bound on the error of all its float32 values."""
        with np.errstate(over="ignore"):
            errors = FLOAT32_ROUNDOFF * (self.rough_mass + self.mass * self.embedding.roughness_of(targets))
        return np.where(self.embedding.overstrains_float32(targets), np.inf, errors)

    def _expand(self, targets: Matrix, rows: Indices, precise: bool, team: Team) -> Floats:
        if precise not in self.expansions:
            columns = len(self.intercepts)
            self.expansions[precise] = Expansion(self.embedding.sources, precise, *self.weights, columns, team)
        values = self.embedding.tiles(team, targets).expand(self.expansions[precise], rows)
        values += self.intercepts
        return values


def _require_finite(values: Floats) -> Floats:
    if not all_finite(values):
        raise overflow_error("X has values so large that the kernel overflows float64.")
    return values
