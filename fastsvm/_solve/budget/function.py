"""An expansion over a few dense vectors: as a model's function, and as the native code holds it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastsvm._core.budget import Span
from fastsvm._core.runtime import Team
from fastsvm._kernels.domain import Laplacian
from fastsvm._kernels.named import RBF, Polynomial, Sigmoid
from fastsvm._model.expansion import KernelExpansion
from fastsvm._planning.costs import shape_of
from fastsvm._runtime.arrays import Data, Floats, is_sparse, median, median_row, to_dense
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.errors import overflow_error

MOVING_KERNELS = (RBF, Polynomial, Sigmoid, Laplacian)
MOST_VECTORS = 4096  # each step factorises their kernel matrix
WIDEST_SPARSE = 1024  # features
EMPTIEST = 8  # features for each value of a row
# The damping is a share of a kernel value. It hides only directions that the penalty would keep near zero anyway.
LEAST_DAMPING, MOST_DAMPING = 1e-14, 1e-6
DAMPING_PER_PENALTY = 0.01


def is_too_sparse(X: Data) -> bool:
    """Would a vector that moves, and so is dense, cost as much as very many of these rows?"""
    return is_sparse(X) and X.shape[1] > max(WIDEST_SPARSE, EMPTIEST * shape_of(X).length)


def expansion(kernel: Any, vectors: Data, weights: Floats, intercepts: Floats) -> KernelExpansion:
    """The function that has a row of weights for each column. They may cancel, so it is computed in float64."""
    places = np.arange(weights.shape[1], dtype=np.int32)
    return KernelExpansion(kernel, vectors, np.ascontiguousarray(weights), intercepts.copy(), places, is_precise=True)


def centre_of(X: Data, kernel: Any) -> Floats:
    return median_row(X) if kernel.is_stationary else np.zeros(X.shape[1])


class PlacedFunction:
    """A function's vectors Z, with a column for each, and its weights A, with the intercepts last.

    The vectors are centred and scaled for the tile, and the weights give decision values in `unit`. The objective
    is the mean loss plus `penalty` |f|^2 / 2.
    """

    def __init__(
        self, function: KernelExpansion, unit: float, penalty: float, team: Team, centre: Floats | None = None
    ) -> None:
        self.kernel = function.kernel
        self.unit = unit
        self.vectors = to_dense(function.vectors).astype(np.float64)
        self.centre = centre_of(self.vectors, self.kernel) if centre is None else centre
        with overflow_guard():
            self.Z = self._as_columns(self.vectors)
            self.A = np.column_stack([function.coefficients, function.intercepts]) / unit
            self.size = median(self.magnitudes()) or 1.0
            damping = DAMPING_PER_PENALTY * penalty * len(self.vectors) / self.size
            damping = min(max(damping, LEAST_DAMPING), MOST_DAMPING)
            self.span = Span(self.kernel, self.Z, self.A, self.size, damping, instruction_set(), team)

    def place(self, rows: Data) -> Floats:
        return np.asarray((to_dense(rows) - self.centre) * self.kernel.scale)

    def norms(self) -> Floats:
        """The vectors' norms, as the kernel measures them."""
        return np.asarray((np.abs if self.kernel.is_absolute else np.square)(self.Z).sum(axis=0))

    def magnitudes(self) -> Floats:
        return np.broadcast_to(self.kernel.magnitudes(self.norms()), self.Z.shape[1])

    def move_to(self, vectors: Floats) -> None:
        """Put the vectors there, and keep as much of the function as they can hold."""
        self.vectors = vectors
        self.Z[:] = self._as_columns(vectors)
        self.span.moved()

    def function(self) -> KernelExpansion:
        """The function as it is now. A number that has not moved comes back as it was, without any rounding."""
        moves = (self.Z - self._as_columns(self.vectors)).T / (self.kernel.scale or 1)
        weights = self.A * self.unit
        vectors = np.ascontiguousarray(self.vectors + moves)
        return expansion(self.kernel, vectors, weights[:, :-1], weights[:, -1])

    def _as_columns(self, vectors: Floats) -> Floats:
        return np.ascontiguousarray(self.place(vectors).T)


def averaged(
    functions: Sequence[KernelExpansion], shares: Floats, unit: float, penalty: float, team: Team
) -> KernelExpansion:
    """The weighted mean of functions that set out from the same vectors.

    Large weights cancel only on their own vectors, so each function is first projected onto the mean ones.
    """
    vectors = np.average([each.vectors for each in functions], axis=0, weights=shares)
    weights = np.zeros((len(functions[0].intercepts), len(vectors) + 1))
    for function, share in zip(functions, shares / shares.sum(), strict=True):
        placed = PlacedFunction(function, unit, penalty, team)
        placed.move_to(vectors)
        weights += share * unit * placed.A
    return expansion(functions[0].kernel, vectors, weights[:, :-1], weights[:, -1])


@contextmanager
def overflow_guard() -> Iterator[None]:
    """Let numpy overflow in silence, and explain it when the native code finds that something has."""
    try:
        with np.errstate(all="ignore"):
            yield
    except FloatingPointError:
        raise overflow_error("The kernel's values, or their products with y and C, overflow float64.") from None


def radius_of(rows: Floats) -> float:
    """The typical distance of rows from their middle, which outliers do not move. It is 0 if they are all alike."""
    squares = np.square(rows - median_row(rows)).sum(axis=1)
    return math.sqrt(median(squares[squares > 0])) if squares.any() else 0.0
