"""Nystroem features (Williams and Seeger 2001, "Using the Nystroem method to speed up kernel machines").

With landmarks L, and K(L, L) = U diag(s) U', a row's features are k(x, L) B, where B = U / sqrt(s).
Their dot products are the kernel projected on the landmarks' span. B is applied to the weights and to
the sums rather than to the rows, so a row costs only its kernel values.
"""

from collections.abc import Iterator

import numpy as np

from fastsvm._core.linear import Design, NormalEquations
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import Linear, TiledKernel
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF
from fastsvm._kernels.tiles import CrossKernel
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, all_finite
from fastsvm._runtime.design import as_design
from fastsvm._runtime.errors import overflow_error
from fastsvm._runtime.workers import interruptibly

CHUNK_VALUES = 1 << 21
# Of the largest eigenvalue: weaker directions would magnify the rounding of float32 or float64 values.
WEAKEST_IN_FLOAT32 = 1e-7
WEAKEST_IN_FLOAT64 = 1e-13
NEGLIGIBLE = 1e-3  # a feature's sum of squares, weighted by cost, beside the penalty's 1


class Landmarks:
    """The rows' Nystroem features, as a design for the linear solvers. Threads may share it.

    Kernel values are stored for as many rows as `limit` bytes hold. The rest are computed chunk by
    chunk whenever they are needed, to the same bits.
    """

    constant = 1.0

    def __init__(
        self, kernel: TiledKernel, X: Data, vectors: Data, total_cost: float, limit: float, team: Team
    ) -> None:
        self.kernel = kernel
        self.count = vectors.shape[0]
        self.columns = np.arange(self.count)
        bound = kernel.bind(vectors, team)
        self.cross = CrossKernel(X, bound, team)
        self.chunk_rows = max(256, CHUNK_VALUES // self.count)
        K = _finite(bound.tiles(team).block_array(self.columns, self.columns, True))
        negligible = NEGLIGIBLE * len(K) / total_cost
        self.precise, self.strengths, self.basis = _whiten(K, negligible, self.cross.loses_digits())
        self.may_hide_features = WEAKEST_IN_FLOAT64 * self.strengths[-1] > negligible / NEGLIGIBLE  # by its rounding
        self.form = bound.form
        self.features = len(self.strengths)
        self.mapping = np.zeros((self.features + 1, self.count + 1))  # B', and the constant feature as it is
        self.mapping[:-1, :-1] = self.basis.T
        self.mapping[-1, -1] = 1
        self.stored = self._first_chunks(X.shape[0], limit, team)

    def _first_chunks(self, rows: int, limit: float, team: Team) -> list[Design]:
        """The kernel values of as many whole chunks as fit in `limit` bytes."""
        rows_that_fit = limit / (8 if self.precise else 4) / self.count
        chunks = int(min(rows_that_fit, rows + self.chunk_rows - 1) // self.chunk_rows)
        starts = range(0, chunks * self.chunk_rows, self.chunk_rows)
        return [self._compute(np.arange(start, min(start + self.chunk_rows, rows)), team) for start in starts]

    def expansions(self, W: Floats) -> Floats:
        """The landmarks' weights, from the features' weights."""
        return np.asarray(np.einsum("lf,fp->lp", self.basis, W[: self.features]))

    def coordinates(self, weights: Floats) -> Floats:
        """The reverse of `expansions`, for one column."""
        return np.asarray(self.strengths * np.einsum("lf,l->f", self.basis, weights))

    def times(self, rows: Indices, W: Floats, intercepts: Floats, team: Team) -> Floats:
        weights = self.expansions(W)
        result = np.empty((len(rows), W.shape[1]))
        for part, values, own in self._chunks(rows, team):
            result[part] = values.times(own, weights, intercepts, team)
        return result

    def transposed_times(self, rows: Indices, factors: Floats, team: Team) -> Floats:
        sums = np.zeros((self.count + 1, factors.shape[1]))
        for part, values, own in self._chunks(rows, team):
            sums += values.transposed_times(own, factors[part], team)
        return np.asarray(np.einsum("fl,lp->fp", self.mapping, sums))

    def add_gram(self, equations: NormalEquations, rows: Indices, weights: Floats, H: Floats) -> None:
        """Add the features' weighted Gram matrix to H. Mapping the kernel values' sum is quicker, but it squares the
        kernel's condition number, so where that is large the rows are mapped."""
        is_ill_conditioned = self.strengths[0] < WEAKEST_IN_FLOAT32 * self.strengths[-1]
        if is_ill_conditioned:
            self._sum_mapped_rows(equations, rows, weights, H)
        else:
            self._map_sum(equations, rows, weights, H)

    def column_squares(self, rows: Indices, weights: Floats) -> Floats:
        """The Gram matrix's diagonal, as the landmarks estimate it. It serves only to precondition."""
        return np.asarray(weights.sum() * np.append(self.strengths / self.count, 1))

    def _sum_mapped_rows(self, equations: NormalEquations, rows: Indices, weights: Floats, H: Floats) -> None:
        for start in range(0, len(rows), self.chunk_rows):
            part = slice(start, start + self.chunk_rows)
            features = _products(self._values(rows[part], equations.team), self.mapping[:-1, :-1], equations.team)
            equations.add_gram(as_design(features, self.constant), np.arange(len(features)), weights[part], H)

    def _map_sum(self, equations: NormalEquations, rows: Indices, weights: Floats, H: Floats) -> None:
        gram = np.zeros((self.count + 1,) * 2)
        for part, values, own in self._chunks(rows, equations.team):
            equations.add_gram(values, own, weights[part], gram)
        half = _products(self.mapping, np.triu(gram) + np.triu(gram, 1).T, equations.team)
        H += _products(half, self.mapping, equations.team)

    def _chunks(self, rows: Indices, team: Team) -> Iterator[tuple[slice, Design, Indices]]:
        """For the rising `rows` that fall in each chunk: their slice, some kernel values, and their rows there."""
        chunks = self.cross.matrix.rows // self.chunk_rows + 1
        cuts = np.searchsorted(rows, np.arange(chunks + 1) * self.chunk_rows)
        for chunk in np.flatnonzero(np.diff(cuts)).tolist():
            part = slice(cuts[chunk], cuts[chunk + 1])
            own = np.asarray(rows[part])
            if chunk < len(self.stored):
                yield part, self.stored[chunk], own - chunk * self.chunk_rows
            else:
                yield part, self._compute(own, team), np.arange(len(own))

    def _compute(self, rows: Indices, team: Team) -> Design:
        return as_design(self._values(rows, team), self.constant)

    def _values(self, rows: Indices, team: Team) -> Array:
        values = self.cross.source(team).block_array(rows, self.columns, self.precise, True)
        return _finite(values) if self.precise else values


def _whiten(K: Floats, negligible: float, is_rough: bool) -> tuple[bool, Floats, Floats]:
    """Whether float64 values are needed, s, and B. An indefinite kernel's negative part is left out."""
    strengths, directions = interruptibly(np.linalg.eigh, K)
    largest = np.abs(strengths).max()
    weakest = strengths[strengths > max(negligible, WEAKEST_IN_FLOAT64 * largest)].min(initial=np.inf)
    noise = FLOAT32_ROUNDOFF * np.abs(K).max() / np.sqrt(weakest)  # in the weakest feature that matters
    is_ill_conditioned = weakest < WEAKEST_IN_FLOAT32 * largest
    is_noisy = noise > np.sqrt(negligible / len(K)) / 3
    precise = bool(is_rough or is_ill_conditioned or is_noisy)
    weakest_share = WEAKEST_IN_FLOAT64 if precise else WEAKEST_IN_FLOAT32
    is_kept = strengths > max(weakest_share * largest, 1e-290)
    if not is_kept.any():
        return precise, np.zeros(1), np.zeros((len(K), 1))
    return precise, strengths[is_kept], np.ascontiguousarray(directions[:, is_kept] / np.sqrt(strengths[is_kept]))


def _products(A: Floats, B: Floats, team: Team) -> Floats:
    """A B', on the tile: a BLAS's threads would spin beside ours."""
    cross = CrossKernel(A, Linear("linear").bind(B, team), team)
    return cross.source(team).block_array(np.arange(len(A)), np.arange(len(B)), True)


def _finite(values: Array) -> Array:
    if not all_finite(values):
        raise overflow_error("The kernel's values overflow float64.")
    return values
