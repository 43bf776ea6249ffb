"""The kernels that the caller computes: a precomputed matrix, and a function."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fastsvm._core.kernel import FunctionSource, PrecomputedSource, Source
from fastsvm._core.runtime import RUN, Team
from fastsvm._kernels.base import Kernel, Needs
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Array, Indices, all_finite, count_rows, is_sparse, sample_rows, take, to_dense
from fastsvm._runtime.config import instruction_set
from fastsvm._validation.arrays import as_matrix, as_rows, require_square

KernelFunction: TypeAlias = Callable[[Any, Any], Any]

SAMPLE_ROWS = 48


class Precomputed(Kernel, name="precomputed", libsvm_name="precomputed"):
    """X holds kernel values, with a column for each training row."""

    @classmethod
    def check_rows(cls, X: Any) -> Array:
        if is_sparse(X):
            raise TypeError("Sparse precomputed kernels are not supported. Pass X.toarray(), or a kernel function.")
        return to_dense(as_matrix(X))

    def bind_for_training(self, X: Array, team: Team, needs: Needs) -> BoundMatrix:
        return BoundMatrix(self, require_square(X))


class Function(Kernel):
    """A kernel that the caller's function computes. Its `name` is that function, which takes rows of any type."""

    @classmethod
    def check_rows(cls, X: Any) -> Any:
        return as_rows(X)

    def bind_for_training(self, X: Any, team: Team, needs: Needs) -> BoundFunction:
        return BoundFunction(self, X, needs.cache_bytes)

    def diagonal(self, X: Any) -> Array:
        """K(x, x) for each row, from small blocks along the diagonal."""
        rows = count_rows(X)
        parts = np.array_split(np.arange(rows), math.ceil(rows / SAMPLE_ROWS))
        batches = (take(X, part) for part in parts)
        return np.concatenate([self.values(batch, batch).diagonal() for batch in batches])

    def values(self, A: Any, B: Any) -> Array:
        """Call the function on two batches of rows, and check what it returns."""
        values = to_dense(self.name(A, B))
        shape = (count_rows(A), count_rows(B))
        if values.dtype.kind == "O" and values.shape == shape:
            values = values.astype(np.float64)
        if values.shape != shape or values.dtype.kind not in "biuf":
            raise ValueError(
                f"The kernel function returned {values.dtype} values of shape {values.shape}. It must take two batches "
                f"of rows, and return a number for each pair: here, shape {shape}."
            )
        if not all_finite(values):
            raise ValueError(
                "The kernel function returned NaN or infinity, which are not finite. Check it, and its rows."
            )
        return np.require(values, np.float64, "A")


class _Sampled:
    """A bound kernel with no formula. All that is known of it comes from a sample of its values."""

    needs_float64 = True
    value_cost = 1.0
    tiny = routes.TINY_PROBLEM
    batched = 0
    originals = None

    def __init__(self, rows: int, block: Callable[[Indices, Indices], Array]) -> None:
        self.rows = rows
        self.isa = instruction_set()
        sample = sample_rows(np.arange(rows), SAMPLE_ROWS).copy()
        values = block(sample, sample).astype(np.float64)
        largest = np.abs(values).max()
        self.error_coefficients = np.full(rows, (RUN + 12) * largest)
        self.is_definite = bool(largest == 0) or is_definite(values / largest)


def is_definite(values: Array) -> bool:
    """Is every eigenvalue above -1e-5? The matrix is overwritten."""
    values.flat[:: len(values) + 1] += 1e-5
    try:
        return all_finite(np.linalg.cholesky(values))
    except np.linalg.LinAlgError:
        return False


class BoundMatrix(_Sampled):
    """A precomputed kernel matrix, which the solver reads where it lies."""

    form = "precomputed"
    route = "whole matrix"

    def __init__(self, kernel: Precomputed, K: Array) -> None:
        super().__init__(len(K), lambda rows, targets: K[rows[:, None], targets])
        self.kernel = kernel
        self.K = K
        self.worker_rows = len(K) ** 2

    def source(self, team: Team) -> Source:
        return PrecomputedSource(self.K, self.error_coefficients, self.isa, team)


class BoundFunction(_Sampled):
    """A kernel function on the training rows.

    As in scikit-learn it is called once, for the whole matrix, if that fits in `limit` bytes. Otherwise it is asked
    for blocks, unless its value for two rows depends on the rest of the batch.
    """

    form = "function"

    def __init__(self, kernel: Function, X: Any, limit: float) -> None:
        rows = count_rows(X)
        self.kernel = kernel
        self.X = X
        self.sample = sample_rows(np.arange(rows), SAMPLE_ROWS)
        is_whole = 8 * rows**2 <= limit or not self._agrees_on_blocks()
        self.K = kernel.values(X, X) if is_whole else None
        self.route = "whole matrix" if is_whole else "function blocks"
        self.worker_rows = 0 if self.K is None else rows**2  # the function need not be thread-safe
        super().__init__(rows, self._block)

    def source(self, team: Team) -> Source:
        if self.K is None:
            return FunctionSource(self._call, self.error_coefficients, self.isa, team)
        return PrecomputedSource(self.K, self.error_coefficients, self.isa, team)

    def _call(self, rows: Indices, targets: Indices) -> Array:
        return self.kernel.values(take(self.X, rows), take(self.X, targets))

    def _block(self, rows: Indices, targets: Indices) -> Array:
        return self._call(rows, targets) if self.K is None else self.K[rows[:, None], targets]

    def is_pairwise_on(self, support: Indices) -> bool:
        """Can prediction do with the support vectors alone?"""
        if self.K is None or not len(support):
            return True
        few = self.sample[:: SAMPLE_ROWS // 3]
        return self._agrees(few, support, self._block(few, support))

    def _agrees_on_blocks(self) -> bool:
        """Do small blocks of the sample have the values that the whole sample has?

        The blocks share no rows, so a statistic of the batch, such as its maximum, is seldom the same in all.
        Counts often share theirs, so some blocks are tiny.
        """
        places = np.arange(len(self.sample))
        parts = [*np.array_split(places, 4), *np.array_split(places, SAMPLE_ROWS // 3)]
        blocks = [(part, part[:0:-1]) for part in parts if len(part) > 1]
        try:
            whole = self._call(self.sample, self.sample)
        except Exception:  # as in _agrees
            return False
        return all(self._agrees(self.sample[i], self.sample[j], whole[np.ix_(i, j)]) for i, j in blocks)

    def _agrees(self, rows: Indices, targets: Indices, expected: Array) -> bool:
        """Does the function give these values for this block, to within its own precision?"""
        try:
            error = np.abs(self._call(rows, targets) - expected).max()
        except Exception:  # the function may object to a block in any way. A real fault shows in the whole call
            return False
        is_single = np.array_equal(expected, expected.clip(-1e38, 1e38).astype(np.float32))
        tolerance = 1e-4 if is_single else 1e-7
        return bool(error <= tolerance * np.abs(expected).max())
