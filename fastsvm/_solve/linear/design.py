"""The design matrix that the linear solvers pass over."""

from typing import Protocol, TypeAlias

import numpy as np

from fastsvm._core.linear import Design, NormalEquations, squeeze
from fastsvm._core.runtime import Cholesky, Team
from fastsvm._kernels.named import Linear
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Data, Floats, Indices, is_sparse, median_row, sample_rows, shifted, to_dense
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.design import as_design

SAMPLE_ROWS = 64
LARGE_OFFSET = 1e3  # times a column's spread


class Mapped(Protocol):
    """Rows that are computed, and not stored. src/fastsvm/_core/linear/products.pxi calls these."""

    @property
    def features(self) -> int: ...

    @property
    def constant(self) -> float: ...

    @property
    def form(self) -> str:
        """What a report calls the way that the rows are held."""

    def times(self, rows: Indices, W: Floats, intercepts: Floats, team: Team) -> Floats:
        """X[rows] @ W + intercepts, without the constant."""

    def transposed_times(self, rows: Indices, factors: Floats, team: Team) -> Floats:
        """X[rows]' @ factors, with the constant, as the next two have it."""

    def add_gram(self, equations: NormalEquations, rows: Indices, weights: Floats, H: Floats) -> None:
        """H += X[rows]' diag(weights) X[rows], in its upper triangle."""

    def column_squares(self, rows: Indices, weights: Floats) -> Floats:
        """The diagonal of that."""


Features: TypeAlias = Design | Mapped


def training_design(X: Data, bias: float, has_free_bias: bool) -> tuple[Design, Floats]:
    """The quickest form for many passes, and the centre that was taken off the rows.

    A free intercept absorbs any shift, so large offsets, which would cost digits, are removed.
    """
    sample = sample_rows(X, SAMPLE_ROWS)
    centre = _large_offsets(sample) if has_free_bias else np.zeros(X.shape[1])
    if centre.any():
        return as_design(shifted(X, centre.astype(X.dtype)), bias), centre
    if not is_sparse(X) and routes.squeezes_rows(int(np.count_nonzero(sample)), sample.size):
        parts = squeeze(X, int(1.5 * routes.SPARSE_BELOW * X.size))  # None if the sample misled
        if parts is not None:
            return Design(*parts, X.shape[1], bias, instruction_set()), centre
    return as_design(X, bias), centre


def _large_offsets(sample: Data) -> Floats:
    """Each column's median if that dwarfs its spread, and otherwise 0."""
    offsets = np.zeros(sample.shape[1])
    median = median_row(sample)
    moved = np.flatnonzero(median)
    if len(moved):
        spread = np.ptp(to_dense(sample[:, moved]), axis=0)
        far = moved[np.abs(median[moved]) / LARGE_OFFSET > spread]
        offsets[far] = median[far]
    return offsets


def inner(a: Floats, b: Floats) -> float:
    """The dot product, but not by BLAS, whose threads would spin beside ours."""
    return float(np.einsum("i,i->", a, b))


def short_rows(gram: Floats, team: Team) -> Floats:
    """Rows with these dot products, and only as many features as there are rows. `gram` is overwritten.

    They are its Cholesky factor L, where L L' = X X'. A linear model's dual sees X only through those products.
    """
    Cholesky(instruction_set(), team).solve(gram, np.zeros(len(gram)))
    return np.tril(gram.T).copy()


def reduced_design(X: Data, design: Design, threads: int) -> Design:
    """The design of X's short rows."""
    with Team(threads) as team:
        gram = np.array(Linear("linear").bind(X, team).whole_matrix(np.arange(X.shape[0]), team))
        rows = short_rows(gram, team)
    return as_design(rows, design.constant)
