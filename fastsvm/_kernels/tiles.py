"""A kernel bound to rows, in the form in which the tile computes it, and how well float32 can."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastsvm._core.kernel import (
    CollapsedSource,
    CsrMatrix,
    DenseMatrix,
    Epilogue,
    Formula,
    Gram,
    Matrix,
    PrecomputedSource,
    Rows,
    Source,
    Term,
    TileSource,
)
from fastsvm._core.runtime import DEPTH, Team, claim_matrix_unit
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, is_sparse, median_row, sample_rows
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.errors import overflow_error

if TYPE_CHECKING:
    from fastsvm._kernels.base import Needs
    from fastsvm._kernels.named import TiledKernel

FLOAT32_ROUNDOFF = 2.0**-24
COMMON_SAMPLE, COMMON_SHARE = 1024, 1 / 100
FREE_PACKED_VALUES = 1 << 24  # workers may pack this many numbers, however small the input is
WIDEST_DENSIFIED = 1024  # features
MOST_DENSIFIED = 1 << 28  # values, where nothing else would keep any digits
CANCELLING_NORM = 1e6  # past this, even float64 loses too much of an RBF exponent to cancellation
GRAM_DEPTH = 512  # features: a float64 strip of so many stays in the second-level cache
NO_COLUMNS = np.zeros(0, np.intp)
FIRST_LEVEL_FEATURES = 160  # a strip with more features than this falls out of the first-level cache
SPLIT_ROUNDINGS = 256 + 33  # of both sides' 17 bits, and of the matrix unit's sum over one piece


class BoundTiles:
    """What TiledKernel.bind returns: a BoundKernel that can also reach other rows. Threads may share it."""

    gram: Floats | None = None

    def __init__(
        self, kernel: TiledKernel, X: Data, team: Team, is_centred: bool, columns: UsedColumns, centre: Floats | None
    ) -> None:
        """The rows are narrowed to `columns`, and `centre` is a row of those. It defaults to their median."""
        self.kernel, self.is_definite, self.isa = kernel, kernel.is_definite, instruction_set()
        self.columns, self.is_absolute = columns, kernel.term != Term.PRODUCT
        self.X = X = self.columns.narrowed(X, self.is_absolute)
        self.rows, features = X.shape
        if not is_centred:
            centre = np.zeros(features)
        elif centre is None:
            centre = median_row(X, routes.centre_rows(features))
        self._place(X, centre, kernel.scale, team)
        self.form = _choose_form(kernel, self.matrix, is_sparse(X))
        self.is_unscaled = self.form == "distance" and not self.is_absolute
        if self.is_unscaled:
            self._place(X, np.zeros(features), 1.0, team)
        self.formula = self.formula_in(self.form)
        self.sources = Rows(self.formula, self.matrix)
        with np.errstate(over="ignore", under="ignore"):
            self.error_coefficients = self._error_coefficients(self.matrix)
            self.largest_magnitude = float(kernel.magnitudes(longest := np.float64(self.matrix.largest_norm)))
            extremes = np.asarray(self.matrix.norms) if kernel.is_scale_free else longest
            self.needs_float64 = bool(self._overstrains_float32(extremes).any())
        length = self.matrix.total_nonzeros / self.rows if self.form in ("sparse", "indexed") else features
        self.shape = routes.Shape(self.rows, features, length)
        self.value_cost, self.tiny = self.shape.kernel_value, routes.largest_tiny_problem(features)
        # A worker packs its problem's rows into strips, and together they may hold one copy of the input.
        self.worker_rows = max(self.rows, FREE_PACKED_VALUES // (1 if self.form == "indexed" else features))

    def _place(self, X: Data, centre: Floats, scale: float, team: Team) -> None:
        self.centre, self.shifted, self.scale = centre, centre.nonzero()[0], scale
        self.matrix = self._view(X, team)

    def formula_in(self, form: str) -> Formula:
        kernel, features = self.kernel, self.matrix.features
        common = _common_columns(self.X, self.centre) if form == "indexed" else NO_COLUMNS
        numbers = kernel.power, *kernel.halves, kernel.gain
        return Formula(self.isa, kernel.epilogue, form, features, *numbers, common, kernel.term)

    def kept(self, team: Team, is_precise: bool = False) -> Self:
        """For training: hold a float32 copy of the rows if it will be used, or a float64 one if asked."""
        self._require_finite()
        if is_precise or not self.needs_float64:
            self.sources.keep(team, is_precise)
        return self

    def for_training(self, team: Team, needs: Needs) -> BoundTiles:
        is_shared = needs.shares_rows and routes.repays_gram(self.shape, len(needs.sizes), needs.cache_bytes)
        if not (
            (is_shared and not self.kernel.is_linear) or routes.shares_gram(self.shape, needs.sizes, needs.cache_bytes)
        ):
            largest = max(needs.sizes.tolist())
            # A linear kernel's block is singular: SMO would crawl after float32's errors along its null space.
            # With a primal, the shortcut puts an end to that.
            is_singular = self.kernel.is_linear and not needs.has_primal
            is_precise = largest <= (routes.LARGEST_BLOCK if is_singular else self.tiny)
            self.needs_float64 |= is_precise
            narrow = self.in_bits(self.rows // 4, team, True) or self.on_grid(self.rows // 4, team, True)
            return narrow.kept(team, is_precise)
        self._require_finite()
        # In this order a pair's rows lie together.
        order = needs.labels.argsort(kind="stable") if len(needs.labels) else np.arange(self.rows)
        self.gram = self.whole_matrix(order, team)
        self.needs_float64, self.value_cost, self.worker_rows = True, 1.0, self.rows**2
        return self

    def in_bits(self, targets: int, team: Team, trains: bool = False) -> BoundTiles | None:
        """In the bits form, on the same terms as `on_grid`. Only a kernel that does not scale its rows can be."""
        if not (self.kernel.is_scale_free and routes.repays_bit_passes(targets, self.rows)):
            return None
        from fastsvm._kernels.bits import in_bits

        return in_bits(self, team, trains)

    def on_grid(self, targets: int, team: Team, trains: bool = False) -> BoundTiles:
        """In the grid form, if that suits the rows and so many targets repay it. `trains`: they are these rows."""
        if self.matrix.features <= DEPTH or self.needs_float64 or not routes.repays_grid(targets, self.rows):
            return self
        from fastsvm._kernels.grid import on_grid

        return on_grid(self, team, trains)

    def _require_finite(self) -> None:
        if not (self.kernel.is_local or max(self.matrix.largest_norm, self.largest_magnitude) < math.inf):
            raise overflow_error("The kernel's values are not finite: they overflow float64.")

    def whole_matrix(self, order: Indices, team: Team) -> Floats:
        """In float64, with the rows in this order."""
        gram, features, self.places = Gram(self.sources, order, team), self.matrix.features, order.argsort()
        if is_sparse(self.X) or self.form == "indexed" or self.is_absolute or features <= 2 * GRAM_DEPTH:
            gram.add(self.tiles(team))
            return gram.finish(False)
        form = "distance" if self.form == "distance" else "dense"
        for start in range(0, features, GRAM_DEPTH):
            X, centre = self.X[:, start : start + GRAM_DEPTH], self.centre[start : start + GRAM_DEPTH]
            dots = Formula(self.isa, Epilogue.IDENTITY, form, len(centre), 1, 0, 0, self.kernel.gain, NO_COLUMNS)
            part = Rows(dots, DenseMatrix(X, centre, self.scale, None))
            gram.add(TileSource(part, part, self.error_coefficients, team))
        return gram.finish(True)

    def view(self, X: Data, team: Team) -> Matrix:
        return self._view(self.columns.narrowed(X, self.is_absolute), team)

    def _view(self, X: Data, team: Team) -> Matrix:
        if is_sparse(X):
            matrix: Matrix = CsrMatrix(X, self.centre, self.shifted, self.scale, team, self.is_absolute)
        else:
            matrix = DenseMatrix(X, self.centre, self.scale, team, self.is_absolute)
        if self.kernel.is_scale_free or self.is_absolute:
            _require_usable_norms(matrix, self.kernel.is_scale_free)
        return matrix

    def source(self, team: Team) -> Source:
        if self.gram is not None:
            return PrecomputedSource(self.gram, self.error_coefficients, self.isa, team, self.places)
        return CollapsedSource(self.tiles(team), self.sources) if self.kernel.is_linear else self.tiles(team)

    def tiles(self, team: Team, targets: Matrix | None = None) -> TileSource:
        return TileSource(
            self.sources, Rows(self.formula, targets) if targets else self.sources, self.error_coefficients, team
        )

    def magnitudes_of(self, matrix: Matrix) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return np.broadcast_to(self.kernel.magnitudes(np.asarray(matrix.norms)), matrix.rows)

    def error_coefficients_of(self, matrix: Matrix) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return self._error_coefficients(matrix)

    def target_coefficients(self, matrix: Matrix, team: Team) -> Floats:
        """The rows' error coefficients as the tile's targets, or infinity where float32 will not do."""
        return np.where(self.overstrained_rows(matrix), np.inf, self.error_coefficients_of(matrix))

    def overstrained_rows(self, matrix: Matrix) -> Array:
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(self._overstrains_float32(np.asarray(matrix.norms)))

    def _error_coefficients(self, matrix: Matrix) -> Floats:
        """The distance form's error is relative to the exponent t, and |t| 2^t < 1, so there a norm counts as 1.
        A sparse dot product rounds only where both rows have a value."""
        norms = np.ones(matrix.rows) if self.is_unscaled else np.asarray(matrix.norms)
        is_skipping = self.form in ("sparse", "indexed")
        return self.kernel.error_coefficients(norms, np.asarray(matrix.nonzeros) if is_skipping else self._depth())

    def _overstrains_float32(self, norms: Any) -> Any:
        """Could float32 overflow, or be so far off that an error coefficient is no bound?"""
        is_hopeless = self.is_unscaled or self.largest_magnitude < 1e-15
        is_large = (norms > 1e15) | (self.kernel.magnitudes(norms) > 1e15)
        is_large |= self.kernel.is_scale_free and (norms > 0) & (norms < 1e-15)
        return is_large | (is_hopeless | (self.kernel.amplification(norms, self._depth()) * FLOAT32_ROUNDOFF > 0.1))

    def _depth(self) -> int:
        if self.form in ("sparse", "indexed"):
            return self.matrix.most_nonzeros
        features = self.matrix.features
        return (SPLIT_ROUNDINGS if self.form == "split" else min(features, DEPTH)) + features // DEPTH


class CrossKernel:
    """The kernel from the rows of X to those that are bound. Threads may share it."""

    def __init__(self, X: Data, bound: BoundTiles, team: Team) -> None:
        self.bound, self.matrix = bound, bound.view(X, team)
        self.rows, self.error_coefficients = Rows(bound.formula, self.matrix), bound.error_coefficients_of(self.matrix)
        self.needs_float64 = bound.needs_float64 or bool(bound.overstrained_rows(self.matrix).any())

    def source(self, team: Team) -> TileSource:
        return TileSource(self.rows, self.bound.sources, self.error_coefficients, team)

    def loses_digits(self) -> bool:
        """Could a float32 value have fewer than four good ones?"""
        bound = self.bound
        with np.errstate(all="ignore"):
            sides = [bound.error_coefficients_of(M) / bound.magnitudes_of(M) for M in (self.matrix, bound.matrix)]
            return self.needs_float64 or bool(max(map(np.max, sides)) * FLOAT32_ROUNDOFF > 1e-4)


def _require_usable_norms(matrix: Matrix, is_scale_free: bool) -> None:
    norms = np.asarray(matrix.norms)
    is_lost = ~(norms < (1e290 if is_scale_free else 1e150)) | (
        is_scale_free and (norms < 1e-290) & (np.asarray(matrix.nonzeros) > 0)
    )
    if is_lost.any():
        raise ValueError(
            f"Row {is_lost.argmax()} has values too large or too small for this kernel in float64. Rescale it."
        )


def _common_columns(X: Data, centre: Floats) -> Indices:
    """Those for which a line of vector operations is cheaper than finding their products one by one."""
    sample = sample_rows(X, COMMON_SAMPLE)
    columns, counts = np.unique(sample.indices if is_sparse(X) else (sample != centre).nonzero()[1], return_counts=True)
    return np.asarray(columns[counts > max(1, COMMON_SHARE * sample.shape[0])], np.intp)


def _choose_form(kernel: TiledKernel, matrix: Matrix, came_sparse: bool) -> str:
    nonzeros = matrix.total_nonzeros / matrix.rows
    is_wide = matrix.features > max(FIRST_LEVEL_FEATURES, 8 * nonzeros)
    if kernel.is_local and not (largest := matrix.largest_norm) < CANCELLING_NORM:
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
    if nonzeros < break_even * matrix.features:
        return "sparse"
    if kernel.term != Term.PRODUCT:
        return "distance" if kernel.is_local else "dense"
    may_split = matrix.features > DEPTH and not kernel.is_scale_free and instruction_set() == "amx"
    return "split" if may_split and claim_matrix_unit() else "dense"
