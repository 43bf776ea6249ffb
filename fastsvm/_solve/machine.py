"""Prediction: kernel expansions that share their support vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from fastsvm._config import thread_count
from fastsvm._core.matrix import Matrix
from fastsvm._core.team import Team
from fastsvm._core.tiles import Expansion
from fastsvm._errors import overflow_error
from fastsvm._solve.kernel import FLOAT32_ROUNDOFF, Embedding, Kernel
from fastsvm._types import Array, Floats, Indices

BATCH_VALUES = 1 << 21
SERIAL_PRODUCTS = 1 << 24  # a smaller job does not even ask how many cores there are
HOPELESS_ERROR = 0.5  # margins are 1, so a larger bound would send most rows to float64 anyway

# Given float32 values and a bound on each row's error: which rows need float64?
Doubt: TypeAlias = Callable[[Floats, Floats], Array]


class Weights(NamedTuple):
    """A sparse matrix with a row for each support vector, sorted by row."""

    rows: Indices
    columns: Indices
    values: Floats


class Machine:
    """f_c(x) = sum over s of weights[s, c] K(vectors[s], x) + intercepts[c]. Threads may share it."""

    def __init__(self, kernel: Kernel, vectors: Array, weights: Weights, intercepts: Floats) -> None:
        self.weights, self.intercepts = weights, intercepts
        self.embedding = Embedding(kernel, vectors, Team(1), centred=False) if len(vectors) else None
        self.products = vectors.shape[0] * (20 + vectors.shape[1])
        self.expansions: dict[bool, Expansion] = {}

    @classmethod
    def linear(cls, coefficients: Floats, intercepts: Floats) -> Machine:
        """Through the tiles, because a matrix product's rounding depends on the batch."""
        each = np.arange(len(intercepts))
        return cls(Kernel("linear"), coefficients, Weights(each, each, np.ones(len(each))), intercepts)

    def evaluate(self, X: Array, n_jobs: int | None, doubt: Doubt | None, finish: Callable[[Floats], Array]) -> Array:
        """`finish` of the values, batch by batch. Without `doubt`, all of them are computed in float64."""
        with Team(thread_count(n_jobs) if len(X) * self.products > SERIAL_PRODUCTS else 1) as team:
            parts = [finish(self._values(batch, team, doubt)) for batch in self._batches(X)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _batches(self, X: Array) -> Iterator[Array]:
        size = max(64, BATCH_VALUES // (8 + len(self.intercepts)))
        return (X[start : start + size] for start in range(0, len(X), size))

    def _values(self, X: Array, team: Team, doubt: Doubt | None) -> Floats:
        if self.embedding is None:
            return np.tile(self.intercepts, (len(X), 1))
        targets = self.embedding.view(X, team)
        errors = _float32_errors(self.embedding, self.weights, targets) if doubt else None
        if doubt is None or errors is None or not errors.min() < HOPELESS_ERROR:
            return self._expand(self.embedding, targets, np.arange(len(X)), True, team)
        values = self._expand(self.embedding, targets, np.arange(len(X)), False, team)
        again = np.flatnonzero(doubt(values, errors) | ~(errors < HOPELESS_ERROR))
        if len(again):
            values[again] = self._expand(self.embedding, targets, again, True, team)
        return values

    def _expand(self, embedding: Embedding, targets: Matrix, rows: Indices, precise: bool, team: Team) -> Floats:
        if precise not in self.expansions:
            self.expansions[precise] = Expansion(embedding.sources, precise, *self.weights, len(self.intercepts), team)
        values = embedding.source(team, targets).expand(self.expansions[precise], rows)
        values += self.intercepts
        if precise and not np.isfinite(values).all():
            raise overflow_error("X has values so large that the kernel overflows float64.")
        return values


def _float32_errors(embedding: Embedding, weights: Weights, targets: Matrix) -> Floats | None:
    """For each target, a bound on the error of all its float32 values. None if float32 is of no use."""
    sizes = np.abs(weights.values)
    if embedding.needs_float64 or embedding.kernel.name == "linear" or not 1e-15 < sizes.max() < 1e15:
        return None
    mass = np.bincount(weights.columns, sizes).max()
    rough_mass = np.bincount(weights.columns, sizes * embedding.roughness[weights.rows]).max()
    with np.errstate(over="ignore"):
        errors = FLOAT32_ROUNDOFF * (rough_mass + mass * embedding.roughness_of(targets))
    return np.where(embedding.overstrains_float32(targets), np.inf, errors)
