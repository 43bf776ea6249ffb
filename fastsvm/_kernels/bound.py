"""From a kernel and some rows to the form in which the tiles compute it, and how well they can.

Rows are shifted and scaled so that every kernel reads function(x.z + half(x) + half(z)):

    linear    x.z                              centred
    poly      (x.z + coef0)^degree             scaled by sqrt(gamma)
    sigmoid   tanh(x.z + coef0)                scaled by sqrt(gamma)
    rbf       2^(x.z - |x|^2/2 - |z|^2/2)      centred, and scaled by sqrt(2 gamma / ln 2)
"""

from __future__ import annotations

import math
from typing import NamedTuple, Self

import numpy as np

from fastsvm._core.kernel import (
    CollapsedSource,
    CsrMatrix,
    DenseMatrix,
    Epilogue,
    Formula,
    Matrix,
    Rows,
    Source,
    TileSource,
)
from fastsvm._core.runtime import DEPTH, RUN, Team
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, is_sparse, median_row, sample_rows, to_dense
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.errors import overflow_error

FLOAT32_ROUNDOFF = 2.0**-24
COMMON_SAMPLE, COMMON_SHARE = 1024, 1 / 50
FREE_PACKED_VALUES = 1 << 24  # lanes may pack this many numbers, however small the input is
WIDEST_DENSIFIED = 1024  # features
MOST_DENSIFIED = 1 << 28  # values, where nothing else would keep any digits
CANCELLING_NORM = 1e6  # past this, even float64 loses too much of an RBF exponent to cancellation
FIRST_LEVEL_FEATURES = 160  # a strip with more features than this falls out of the first-level cache


class Kernel(NamedTuple):
    name: str
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

    @property
    def is_convex(self) -> bool:
        """Is the dual problem convex, whatever the data?"""
        return self.name != "sigmoid" and not (self.name == "poly" and self.coef0 < 0 and self.degree > 1)


class Embedding:
    """A kernel on the rows of X. Threads may share it."""

    def __init__(
        self, kernel: Kernel, X: Data, team: Team, *, centred: bool = True, centre: Floats | None = None
    ) -> None:
        """Centring a linear kernel shifts the intercept; the others are centred only where it is free."""
        self.kernel, self.isa, self.is_convex = kernel, instruction_set(), kernel.is_convex
        self.columns = UsedColumns(X if centre is None else None)
        X = self.columns.narrowed(X)
        self.rows, features = X.shape
        is_centred = kernel.name == "rbf" or (kernel.name == "linear" and centred)
        gain = kernel.gamma / math.log(2)
        scale = {"linear": 1.0, "rbf": math.sqrt(2 * gain)}.get(kernel.name, math.sqrt(kernel.gamma))
        self._place(
            X, np.zeros(features) if not is_centred else median_row(X) if centre is None else centre, scale, team
        )
        self.form = _choose_form(kernel, self.matrix, is_sparse(X))
        if self.form == "distance":
            self._place(X, np.zeros(features), 1.0, team)
        common = _common_columns(X, self.centre) if self.form == "indexed" else self.shifted[:0]
        epilogue = Epilogue[{"linear": "IDENTITY", "poly": "POWER", "rbf": "EXP2", "sigmoid": "TANH"}[kernel.name]]
        halves = kernel.coef0 / 2 if kernel.name in ("poly", "sigmoid") else 0.0, -0.5 if kernel.name == "rbf" else 0.0
        self.formula = Formula(self.isa, epilogue, self.form, features, kernel.degree, *halves, -gain, common)
        self.sources = Rows(self.formula, self.matrix)
        self.roughness = self.roughness_of(self.matrix)
        self.largest_magnitude = self.magnitude_of(self.matrix).max()
        self.needs_float64 = bool(self.overstrains_float32(self.matrix).any())
        # A lane packs its problem's rows into strips, and together they may hold one copy of the input.
        self.worker_rows = max(self.rows, FREE_PACKED_VALUES // (1 if self.form == "indexed" else features))

    def _place(self, X: Data, centre: Floats, scale: float, team: Team) -> None:
        self.centre, self.shifted, self.scale = centre, np.flatnonzero(centre), scale
        self.matrix = self._view(X, team)

    def kept(self, team: Team) -> Self:
        """For training: hold a float32 copy of the rows, if it will be used."""
        if self.kernel.name != "rbf" and not np.isfinite([self.largest_magnitude, np.max(self.matrix.norms)]).all():
            raise overflow_error("The kernel's values are not finite: they overflow float64.")
        if not self.needs_float64:
            self.sources.keep(team)
        return self

    def view(self, X: Data, team: Team) -> Matrix:
        return self._view(self.columns.narrowed(X), team)

    def _view(self, X: Data, team: Team) -> Matrix:
        if is_sparse(X):
            return CsrMatrix(X, self.centre, self.shifted, self.scale, team)
        return DenseMatrix(X, self.centre, self.scale, team)

    def source(self, team: Team) -> Source:
        return CollapsedSource(self.tiles(team), self.sources) if self.kernel.name == "linear" else self.tiles(team)

    def tiles(self, team: Team, targets: Matrix | None = None) -> TileSource:
        return TileSource(self.sources, Rows(self.formula, targets) if targets else self.sources, self.roughness, team)

    def combine(self, X: Data, weights: Floats) -> Floats:
        """The weighted sum of the centred, narrowed rows. Not by BLAS, whose rounding depends on its threads."""
        X = self.columns.narrowed(X)
        if not is_sparse(X):
            return np.asarray(np.einsum("s,sf->f", weights, X - self.centre))
        total: Floats = X.T @ weights
        total[self.shifted] = np.einsum("s,sf->f", weights, to_dense(X[:, self.shifted]) - self.centre[self.shifted])
        return total

    def magnitude_of(self, matrix: Matrix) -> Floats:
        """m for each row, such that |K(x, z)| <= (m(x) + m(z)) / 2."""
        norms = np.asarray(matrix.norms)
        if self.kernel.name == "poly":
            with np.errstate(over="ignore", under="ignore"):
                return np.asarray((abs(self.kernel.coef0) + norms) ** self.kernel.degree)
        return norms if self.kernel.name == "linear" else np.ones_like(norms)

    def roughness_of(self, matrix: Matrix) -> Floats:
        """r for each row, such that a term w K(x, z) of a sum is off by at most |w| (r(x) + r(z)) u.

        u is the unit roundoff. A dot product summed to depth n is off by (n + 2) u |x| |z| with
        the rounding of its inputs (Higham 2002, "Accuracy and stability of numerical algorithms",
        section 3.1), and |x| |z| <= (|x|^2 + |z|^2) / 2. tanh has a slope below 1, and exp2's is
        K ln 2. Their own error, the weight's and that of the run's sum are relative to |K|.
        """
        with np.errstate(over="ignore"):
            relative = (RUN + 12) * self.magnitude_of(matrix)
            if self.kernel.name in ("linear", "poly"):
                degree = self.kernel.degree if self.kernel.name == "poly" else 1
                return 0.55 * relative * (1 + degree * (self._depth() + 8) / (RUN + 12))
            slope = math.log(2) if self.kernel.name == "rbf" else 1.0
            return 0.55 * (relative + slope * self._argument_error(matrix))

    def overstrains_float32(self, matrix: Matrix) -> Array:
        """For each row: could float32 overflow, or be so far off that `roughness_of` is no bound?"""
        if self.form == "distance":
            return np.ones(matrix.rows, bool)
        magnitude = self.magnitude_of(matrix)
        relative = (
            self._argument_error(matrix) if self.kernel.name == "rbf" else self.kernel.degree * (self._depth() + 8)
        )
        too_large = np.maximum(magnitude, matrix.norms) > 1e15
        return np.asarray(too_large | (self.largest_magnitude < 1e-15) | (relative * FLOAT32_ROUNDOFF > 0.1))

    def _depth(self) -> int:
        features = self.matrix.features
        return (
            self.matrix.most_nonzeros
            if self.form in ("sparse", "indexed")
            else min(features, DEPTH) + features // DEPTH
        )

    def _argument_error(self, matrix: Matrix) -> Floats:
        if self.form == "distance":  # relative to the exponent t, and |t| 2^t < 1
            return np.full(matrix.rows, self._depth() + 8.0)
        offset = abs(self.kernel.coef0) if self.kernel.name == "sigmoid" else 0.0
        with np.errstate(over="ignore"):
            return np.asarray(np.multiply(self._depth() + 8, matrix.norms) + 4 * offset)


class Bridge:
    """The kernel from other rows to an embedding's. Threads may share it."""

    def __init__(self, X: Data, embedding: Embedding, team: Team) -> None:
        self.embedding, self.matrix = embedding, embedding.view(X, team)
        self.rows, self.roughness = Rows(embedding.formula, self.matrix), embedding.roughness_of(self.matrix)
        self.needs_float64 = embedding.needs_float64 or bool(embedding.overstrains_float32(self.matrix).any())

    def source(self, team: Team) -> TileSource:
        return TileSource(self.rows, self.embedding.sources, self.roughness, team)

    def is_rough(self) -> bool:
        """Could a float32 value have fewer than four good digits?"""
        embedding = self.embedding
        with np.errstate(all="ignore"):
            sides = (
                embedding.roughness_of(side) / embedding.magnitude_of(side) for side in (self.matrix, embedding.matrix)
            )
            return self.needs_float64 or bool(max(map(np.max, sides)) * FLOAT32_ROUNDOFF > 1e-4)


def _common_columns(X: Data, centre: Floats) -> Indices:
    """Those for which a line of vector operations is cheaper than finding their products one by one."""
    sample = sample_rows(X, COMMON_SAMPLE)
    columns, counts = np.unique(sample.indices if is_sparse(X) else (sample != centre).nonzero()[1], return_counts=True)
    return np.asarray(columns[counts > max(1, COMMON_SHARE * sample.shape[0])], np.intp)


def _choose_form(kernel: Kernel, matrix: Matrix, came_sparse: bool) -> str:
    nonzeros = matrix.total_nonzeros / matrix.rows
    is_wide = matrix.features > max(FIRST_LEVEL_FEATURES, 8 * nonzeros)
    if kernel.name == "rbf" and not (largest := np.max(matrix.norms)) < CANCELLING_NORM:
        if not (came_sparse and matrix.features > max(WIDEST_DENSIFIED, 8 * nonzeros)):
            return "distance"
        if not largest < CANCELLING_NORM**2 and matrix.rows * matrix.features <= MOST_DENSIFIED:
            return "distance"
        if not largest < CANCELLING_NORM**2:
            raise overflow_error("The sparse rows of X are so long, for this gamma, that their distances are lost.")
    if is_wide:
        return "indexed"
    # The sparse tile loads a vector for each product, where the dense one reuses it six times.
    break_even = 0.6 if matrix.features <= FIRST_LEVEL_FEATURES else 0.35
    return "sparse" if nonzeros < break_even * matrix.features else "dense"
