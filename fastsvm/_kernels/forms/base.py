"""What a form is: one way to lay rows out for the tile, with its cost and its bound on float32's errors.

The class says when the form applies. An instance is some rows in that form, and never changes. The form's `name`
finds its entry in the native table, src/fastsvm/_core/kernel/forms.pxi.
"""

from enum import IntEnum, auto
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._core.kernel import Formula, Matrix, Rows
from fastsvm._core.runtime import DEPTH, Team
from fastsvm._kernels.placing import PlacedRows
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF, TileRecipe
from fastsvm._runtime.arrays import Array, Floats

# Norms and kernel values between these leave float32 room for their products and sums.
SMALLEST_SAFE, LARGEST_SAFE = 1e-15, 1e15
MOST_AMPLIFIED = 0.1  # relative error, past which a bound of first order no longer holds


class Purpose(IntEnum):
    """What kernel values are wanted for, which decides the narrow forms that may serve."""

    TRAINING = auto()  # the rows are their own targets
    LABELS = auto()  # any rows may be targets, and float32 values need only keep within their bounds
    VOTES = auto()  # the same, but a label hangs on many values, so loose bounds would leave most in doubt
    VALUES = auto()  # every value must have the plain form's bits, but a batch of targets may be declined


class Form:
    """Rows in one form. A new form derives from PlainForm or NarrowForm."""

    name: ClassVar[str]
    is_rough: ClassVar[bool] = False  # its float32 values come from narrower numbers, so they are cheap to try
    is_in_integers: ClassVar[bool] = False  # those numbers lie on a grid, so a RoundingBound holds for their sums
    has_whole_rows: ClassVar[bool] = True  # a packed row needs no others, so it can be picked out or used alone
    suits_batches: ClassVar[bool] = False  # its tile is nearly as quick on six long rows as on many
    float64_twin: ClassVar[str | None] = None  # another form whose float64 rows are packed just like this one's

    formula: Formula
    sources: Rows
    error_coefficients: Floats  # (rows,), as TileRecipe.error_coefficients defines them

    @classmethod
    def runs_on(cls, isa: str) -> bool:
        """Does this instruction set have the form's tile?"""
        return True

    @classmethod
    def takes(cls, kernel: TileRecipe) -> bool:
        """Can the form compute this kernel?"""
        return True

    def recast(self, targets: Matrix, team: Team) -> Matrix | None:
        """Placed rows as this form's tile reads them, or None if it cannot."""
        return targets

    def target_coefficients(self, targets: Matrix, team: Team) -> Floats:
        """The error coefficients of other rows as the tile's targets, or infinity where float32 will not do."""
        raise NotImplementedError


class PlainForm(Form):
    """A form that is chosen when a kernel is bound, and serves every purpose. The defaults suit dense rows."""

    slice_form: ClassVar[str | None] = "dense"  # for long rows' sums over a few features at a time, if any is possible

    @classmethod
    def suits(cls, rows: PlacedRows) -> bool:
        """Is it better for these rows than the forms that are listed after it?"""
        raise NotImplementedError

    def __init__(self, rows: PlacedRows, team: Team) -> None:
        self.rows = rows
        self.formula = self.make_formula(rows)
        self.sources = Rows(self.formula, rows.matrix)
        longest = np.float64(rows.matrix.largest_norm)
        extremes = np.asarray(rows.matrix.norms) if rows.kernel.is_scale_free else longest
        with np.errstate(over="ignore", under="ignore"):
            self.error_coefficients = self.coefficients_of(rows.matrix)
            self.largest_magnitude = float(rows.kernel.magnitudes(longest))
            self.needs_float64 = bool(self.overstrains_float32(extremes).any())

    @classmethod
    def make_formula(cls, rows: PlacedRows) -> Formula:
        """What the native code needs to pack these rows, and to compute their kernel."""
        return rows.formula(cls.name)

    @property
    def length(self) -> float:
        """The products that one kernel value costs."""
        return self.rows.matrix.features

    @property
    def strip_length(self) -> int:
        """About the numbers that a row takes in a strip, for the limit on memory."""
        return self.rows.matrix.features

    @property
    def depth(self) -> int:
        """The most roundings that a product meets on its way into a sum, which is taken DEPTH features at a time."""
        features = self.rows.matrix.features
        return min(features, DEPTH) + features // DEPTH

    def coefficients_of(self, matrix: Matrix) -> Floats:
        """The error coefficients of these rows, or of others that were placed alike. They may overflow."""
        return self.rows.kernel.error_coefficients(np.asarray(matrix.norms), self.depth)

    def overstrains_float32(self, norms: Any) -> Array:
        """For rows of these norms: could float32 overflow, or be so far off that an error coefficient is no bound?"""
        kernel = self.rows.kernel
        if self.largest_magnitude < SMALLEST_SAFE:
            return np.ones_like(norms, bool)
        is_strained: Array = (norms > LARGEST_SAFE) | (kernel.magnitudes(norms) > LARGEST_SAFE)
        if kernel.is_scale_free:
            is_strained |= (norms > 0) & (norms < SMALLEST_SAFE)
        is_strained |= kernel.amplification(norms, self.depth) * FLOAT32_ROUNDOFF > MOST_AMPLIFIED
        return is_strained

    def target_coefficients(self, targets: Matrix, team: Team) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            is_strained = self.overstrains_float32(np.asarray(targets.norms))
            return np.where(is_strained, np.inf, self.coefficients_of(targets))


class NarrowForm(Form):
    """A form in narrower numbers, which takes a plain form's place in a job that repays the passes to pack it."""

    purposes: ClassVar[tuple[Purpose, ...]]

    @classmethod
    def repays(cls, targets: int, sources: int) -> bool:
        """Is a job of this size worth looking at the rows for?"""
        raise NotImplementedError

    @classmethod
    def suits(cls, plain: PlainForm) -> bool:
        """Is it likely to fit these rows, and to be quicker than their plain form? This takes no pass over them."""
        raise NotImplementedError

    @classmethod
    def pack(cls, plain: PlainForm, purpose: Purpose, team: Team) -> Self | None:
        """The rows in this form, or None if they turn out not to fit it."""
        raise NotImplementedError
