"""A kernel bound to the training rows, and the two kinds that the caller computes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

from fastsvm._config import instruction_set
from fastsvm._core.simd import RUN
from fastsvm._core.source import Source
from fastsvm._core.tables import FunctionSource, TableSource
from fastsvm._core.team import Team
from fastsvm._types import Array, Indices, is_sparse, sample_rows, to_dense

KernelFunction: TypeAlias = Callable[[Any, Any], Any]

SAMPLE_ROWS = 48


class Space(Protocol):
    rows: int
    is_convex: bool
    needs_float64: bool
    lane_rows: int  # how many rows all lanes together may work on; 0 keeps the fit on the caller's thread

    def source(self, team: Team) -> Source: ...


class _Given:
    """All that is known of such a kernel comes from a sample of it."""

    needs_float64 = True

    def __init__(self, rows: int, block: Callable[[Indices, Indices], Array]) -> None:
        self.rows, self.isa, self.block = rows, instruction_set(), block
        sample = sample_rows(np.arange(rows), SAMPLE_ROWS).copy()
        values = block(sample, sample).astype(np.float64)
        largest = np.abs(values).max()
        self.roughness = np.full(rows, (RUN + 12) * largest)
        self.is_convex = bool(largest == 0 or np.linalg.eigvalsh(values / largest)[0] > -1e-5)


class Precomputed(_Given):
    def __init__(self, K: Array) -> None:
        super().__init__(len(K), lambda rows, targets: K[np.ix_(rows, targets)])
        self.K, self.lane_rows = K, len(K) ** 2

    def source(self, team: Team) -> Source:
        return TableSource(self.K, self.roughness, self.isa, team)


class Called(_Given):
    lane_rows = 0  # the function need not be thread-safe

    def __init__(self, function: KernelFunction, X: Any) -> None:
        super().__init__(count_rows(X), lambda rows, targets: call_kernel(function, take(X, rows), take(X, targets)))

    def source(self, team: Team) -> Source:
        return FunctionSource(self.block, self.roughness, self.isa, team)


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if is_sparse(X) else len(X)


def take(X: Any, rows: Indices) -> Any:
    """Some rows, in the kind of container that they came in."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows.tolist()]


def call_kernel(function: KernelFunction, A: Any, B: Any) -> Array:
    values, shape = to_dense(function(A, B)), (count_rows(A), count_rows(B))
    if values.shape != shape or values.dtype.kind not in "biuf":
        raise ValueError(
            f"The kernel function returned {values.dtype} values of shape {values.shape}. It must take two batches "
            f"of rows, and return a number for each pair: here, shape {shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity. Check it, and the rows that it was given.")
    return np.require(values, np.float64, "A")
