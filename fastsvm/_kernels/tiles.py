"""A kernel that is bound to rows, and computed by the tile. bind.py makes one."""

from __future__ import annotations

import math
from typing import Final, NamedTuple

import numpy as np

from fastsvm._core.kernel import CollapsedSource, Matrix, PrecomputedSource, Rows, Source, TileSource
from fastsvm._core.runtime import Team
from fastsvm._kernels.forms import NARROW_FORMS
from fastsvm._kernels.forms.base import Form, NarrowForm, PlainForm, Purpose
from fastsvm._kernels.gram import WholeMatrix, whole_matrix
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF
from fastsvm._planning import routes
from fastsvm._planning.costs import Shape
from fastsvm._runtime.arrays import Data, Floats, Indices
from fastsvm._runtime.errors import overflow_error

FREE_PACKED_VALUES = 1 << 24  # workers may pack this many numbers, however small the input is


class Solving(NamedTuple):
    """How the dual solver is to use a bound kernel."""

    tiny: int = routes.TINY_PROBLEM  # as in BoundKernel
    originals: Indices | None = None  # the same
    in_blocks: bool = False  # every problem is solved on one float64 block
    gram: WholeMatrix | None = None  # the whole matrix, if the solver is to read that


UNPLANNED = Solving()


class BoundTiles:
    """A BoundKernel that can also reach other rows. It never changes, so threads may share it.

    `plain` is the rows in the form that was chosen for them, and `narrow` is any form that has taken its place.
    `sources` replaces the form's own with some that hold a copy.
    """

    def __init__(
        self,
        plain: PlainForm,
        narrow: NarrowForm | None = None,
        *,
        sources: Rows | None = None,
        solving: Solving = UNPLANNED,
    ) -> None:
        self._plain: Final = plain
        self._narrow: Final = narrow
        self._solving: Final = solving
        self._in_use: Final[Form] = narrow or plain
        self.tiny: Final = solving.tiny
        self.originals: Final = solving.originals
        self.gram: Final = solving.gram

        placed = plain.rows
        self.kernel: Final = placed.kernel
        self.X: Final = placed.X  # narrowed to `columns`
        self.columns: Final = placed.columns
        self.centre: Final = placed.centre
        self.matrix: Final = placed.matrix
        self.rows: Final = placed.matrix.rows
        self.shape: Final = Shape(self.rows, placed.matrix.features, plain.length)

        self.form: Final = self._in_use.name
        self.sources: Final = sources or self._in_use.sources
        self.error_coefficients: Final = self._in_use.error_coefficients
        self.needs_float64: Final = plain.needs_float64 or solving.in_blocks or solving.gram is not None

    @property
    def route(self) -> str:
        if self.gram is not None:
            return "whole matrix"
        if self._solving.in_blocks:
            return "float64 blocks"
        return "float64 tiles" if self.needs_float64 else "float32 tiles"

    @property
    def is_definite(self) -> bool:
        return self.kernel.is_definite

    @property
    def value_cost(self) -> float:
        return self.shape.kernel_value if self.gram is None else 1.0

    @property
    def batched(self) -> int:
        """A linear kernel's sums are far cheaper than its rows, so it keeps to working sets."""
        is_suited = self._in_use.suits_batches and self.gram is None and not self.kernel.is_linear
        bytes_per_value = 8 if self.needs_float64 else 2 if self.is_in_integers else 4
        return routes.largest_batched_problem(self.shape.features, bytes_per_value) if is_suited else 0

    @property
    def worker_rows(self) -> int:
        """A worker packs its problem's rows into strips, and together they may hold one copy of the input."""
        if self.gram is not None:
            return self.rows**2
        return max(self.rows, FREE_PACKED_VALUES // self._plain.strip_length)

    @property
    def is_rough(self) -> bool:
        """Do its float32 values come from narrower numbers, so that they are cheap to try?"""
        return self._in_use.is_rough

    @property
    def is_in_integers(self) -> bool:
        """Do those numbers lie on a grid, so that a RoundingBound holds for their sums?"""
        return self._in_use.is_in_integers

    @property
    def has_whole_rows(self) -> bool:
        """Can a packed row be picked out from the others, or be used alone?"""
        return self._in_use.has_whole_rows

    def packing(self, precise: bool) -> str:
        """A key for `sources.packed`. Two forms of the same rows can share what they pack under one key."""
        if precise:
            return f"{self._in_use.float64_twin or self.form} float64"
        return f"{self.form} float32"

    def may_narrow(self, purpose: Purpose, targets: int) -> bool:
        """Would `narrowed` look at the rows for so many targets?"""
        return bool(self._narrow_forms(purpose, targets))

    def narrowed(self, purpose: Purpose, targets: int, team: Team) -> BoundTiles | None:
        """The same kernel and rows in narrower numbers, if a form suits them and so many targets repay it."""
        for form in self._narrow_forms(purpose, targets):
            narrow = form.pack(self._plain, purpose, team) if form.suits(self._plain) else None
            if narrow is not None:
                return BoundTiles(self._plain, narrow, solving=self._solving)
        return None

    def _narrow_forms(self, purpose: Purpose, targets: int) -> list[type[NarrowForm]]:
        forms = []
        for form in NARROW_FORMS:
            if purpose not in form.purposes or not form.repays(targets, self.rows):
                continue
            is_able = form.takes(self.kernel) and form.runs_on(self._plain.rows.isa)
            is_idle = form.is_rough and self.needs_float64  # it speeds up only float32
            if is_able and not is_idle:
                forms.append(form)
        return forms

    def kept(self, team: Team, is_precise: bool = False) -> BoundTiles:
        """This kernel, ready to train on: with a float32 copy of the rows if it will be used, or a float64 one."""
        self.require_finite()
        has_own_copy = self._narrow is not None
        if has_own_copy or (self.needs_float64 and not is_precise):
            return self
        sources = self.sources.with_copy(team, is_precise)
        return BoundTiles(self._plain, sources=sources, solving=self._solving)

    def require_finite(self) -> None:
        """Raise if the kernel's values could overflow float64. A local kernel's never do."""
        largest = max(self.matrix.largest_norm, self._plain.largest_magnitude)
        if not (self.kernel.is_local or largest < math.inf):
            raise overflow_error("The kernel's values are not finite: they overflow float64.")

    def whole_matrix(self, order: Indices, team: Team) -> Floats:
        """The kernel matrix in float64, with the rows in this order."""
        return whole_matrix(self._plain, order, team)

    def source(self, team: Team) -> Source:
        if self.gram is not None:
            isa = self._plain.rows.isa
            return PrecomputedSource(self.gram.values, self.error_coefficients, isa, team, self.gram.places)
        if self.kernel.is_linear:
            return CollapsedSource(self.tiles(team), self.sources)
        return self.tiles(team)

    def tiles(self, team: Team, targets: Matrix | None = None) -> TileSource:
        """The kernel from the bound rows to some targets, which default to those rows."""
        target_rows = self.sources if targets is None else Rows(self._in_use.formula, targets)
        return TileSource(self.sources, target_rows, self.error_coefficients, team)

    def view(self, X: Data, team: Team) -> Matrix:
        """Other rows, shifted and scaled as the bound ones are."""
        return self._plain.rows.view(X, team)

    def recast(self, targets: Matrix, team: Team) -> Matrix | None:
        """A `view` as this form's tile reads it. Only a form that was narrowed for VALUES needs that, or declines."""
        return self._in_use.recast(targets, team)

    def target_coefficients(self, targets: Matrix, team: Team) -> Floats:
        """The error coefficients of other rows as the tile's targets, or infinity where float32 will not do."""
        return self._in_use.target_coefficients(targets, team)

    def magnitudes_of(self, matrix: Matrix) -> Floats:
        """The kernel's `magnitudes`, for each row."""
        with np.errstate(over="ignore", under="ignore"):
            return np.broadcast_to(self.kernel.magnitudes(np.asarray(matrix.norms)), matrix.rows)


class CrossKernel:
    """The kernel from the rows of X to those that are bound, which must not be narrowed. Threads may share it."""

    def __init__(self, X: Data, bound: BoundTiles, team: Team) -> None:
        plain = bound._plain
        self.bound = bound
        self.matrix = bound.view(X, team)
        self.rows = Rows(plain.formula, self.matrix)
        with np.errstate(over="ignore", under="ignore"):
            self.error_coefficients = plain.coefficients_of(self.matrix)
            is_strained = plain.overstrains_float32(np.asarray(self.matrix.norms)).any()
        self.needs_float64 = bound.needs_float64 or bool(is_strained)

    def source(self, team: Team) -> TileSource:
        return TileSource(self.rows, self.bound.sources, self.error_coefficients, team)

    def loses_digits(self) -> bool:
        """Could a float32 value have fewer than four good digits?"""
        if self.needs_float64:
            return True
        bound = self.bound
        with np.errstate(all="ignore"):
            own = self.error_coefficients / bound.magnitudes_of(self.matrix)
            others = bound.error_coefficients / bound.magnitudes_of(bound.matrix)
            return bool(max(own.max(), others.max()) * FLOAT32_ROUNDOFF > 1e-4)
