"""The grid form, for RBF on long rows that lie on a grid, as pixels and counts do, however each column was scaled.

The tile then multiplies 16-bit integers (src/simd/grid.h). Nothing rests on the grid being true: what rounding takes
off each row is measured.

If a source x loses s and a target z loses t, their product is off by at most s |z| + |x| t, and for any a and b that is
at most (s^2 / a + a |z|^2 + b |x|^2 + t^2 / b) / 2. It is tightest for the rows that have s = a |x| and t = b |z|,
so a and b are the usual values of those ratios.

Float64 values come from the dense tile. Other rows may be the targets, but never the sources.
"""

import math
from typing import ClassVar, Self

import numpy as np

from fastsvm._core.kernel import Matrix, Rows, Term, column_sizes, grid_losses
from fastsvm._core.runtime import DEPTH, Team
from fastsvm._kernels.forms.base import NarrowForm, PlainForm, Purpose
from fastsvm._kernels.forms.dense import Dense
from fastsvm._kernels.forms.sparse import Sparse
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF, TileRecipe
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Array, Floats, sample_rows, to_dense

MOST_STEPS = 32766
SLACK = 0.01  # of a step: what float32 input can be off by
MOST_DENOMINATOR = 255
FINEST_STEP = 1e-12  # its square must suit float32
SAMPLE_ROWS = 256
SAMPLE_COLUMNS = 16
GRID_ROUNDINGS = 10  # of float32, before the integers and after them
MOST_ERROR = 0.05  # of a row's share in an exponent, while the bound's first order holds


class Grid(NarrowForm):
    name = "grid"
    purposes: ClassVar[tuple[Purpose, ...]] = (Purpose.TRAINING, Purpose.LABELS, Purpose.VOTES)
    is_rough = True
    is_in_integers = True
    suits_batches = True
    float64_twin = "dense"

    @classmethod
    def runs_on(cls, isa: str) -> bool:
        """The tile exists only for the instruction sets in which integers are quicker than floats."""
        return isa in ("amx", "vnni", "avx2")

    @classmethod
    def takes(cls, kernel: TileRecipe) -> bool:
        return kernel.is_stationary and kernel.term == Term.PRODUCT

    @classmethod
    def repays(cls, targets: int, sources: int) -> bool:
        return routes.repays_grid(targets, sources)

    @classmethod
    def suits(cls, plain: PlainForm) -> bool:
        return repays_integers(plain) and _has_ties(plain)

    @classmethod
    def find_steps(cls, least: Floats, largest: Floats, lengths: Floats) -> Floats | None:
        """Each column's step, from its least size above zero, its largest, and the longest of each piece of a row."""
        return _find_steps(least, largest)

    @classmethod
    def pack(cls, plain: PlainForm, purpose: Purpose, team: Team) -> Self | None:
        dense = Rows(Dense.make_formula(plain.rows), plain.rows.matrix)
        least, largest, squares = (np.asarray(sizes, np.float64) for sizes in column_sizes(dense, team))
        lengths = np.sqrt(squares)
        steps = cls.find_steps(least, largest, lengths)
        if steps is None or steps.min() < FINEST_STEP:
            return None
        grid = cls(plain, _factors(steps, largest, lengths), purpose, team)
        is_bounded = np.isfinite(grid.error_coefficients).all()
        usual_loss = (grid.source_loss + grid.target_loss) / FLOAT32_ROUNDOFF
        return grid if is_bounded and routes.repays_rounding(usual_loss) else None

    def __init__(self, plain: PlainForm, factors: tuple[Array, float], purpose: Purpose, team: Team) -> None:
        matrix = plain.rows.matrix
        trains = purpose is Purpose.TRAINING
        self.kernel = plain.rows.kernel
        constant, at_one = self.kernel.error_coefficients(np.arange(2.0), GRID_ROUNDINGS + matrix.features // DEPTH)
        self.formula = plain.rows.formula(self.name, grid=factors, float_errors=(constant, at_one - constant))
        self.sources = Rows(self.formula, matrix)
        as_sources, as_targets = grid_losses(self.sources, team, keeps=trains)
        self.source_loss = _usual_loss(as_sources, matrix)  # a, in the module's docstring
        self.target_loss = _usual_loss(as_targets, matrix)  # b
        coefficients = self._coefficients(matrix, as_sources, self.source_loss, self.target_loss)
        if trains:
            for_targets = self._coefficients(matrix, as_targets, self.target_loss, self.source_loss)
            coefficients = np.maximum(coefficients, for_targets)
        self.error_coefficients = coefficients

    def target_coefficients(self, targets: Matrix, team: Team) -> Floats:
        _, as_targets = grid_losses(Rows(self.formula, targets), team, keeps=False)
        return self._coefficients(targets, as_targets, self.target_loss, self.source_loss)

    def _coefficients(self, matrix: Matrix, squared_losses: Floats, own_loss: float, other_loss: float) -> Floats:
        """The error coefficients of the rows on one side of a product. What a row loses counts as more depth."""
        norms = np.asarray(matrix.norms)
        pieces = matrix.features // DEPTH
        with np.errstate(all="ignore"):
            share = squared_losses / np.maximum(norms, 1e-30) / own_loss + other_loss
            depth = share / FLOAT32_ROUNDOFF + GRID_ROUNDINGS + pieces
            depth = np.maximum(depth, DEPTH + pieces)  # the dense tile's, for float64 values
            coefficients = self.kernel.error_coefficients(norms, depth)
            return np.where(coefficients * FLOAT32_ROUNDOFF < MOST_ERROR, coefficients, np.inf)


def repays_integers(plain: PlainForm) -> bool:
    """Are the rows long enough, and dense enough?"""
    matrix = plain.rows.matrix
    if type(plain) not in (Dense, Sparse) or matrix.features <= DEPTH:
        return False
    return routes.repays_integers(matrix.rows, matrix.features, matrix.total_nonzeros)


def _usual_loss(squared_losses: Floats, matrix: Matrix) -> float:
    """What rounding takes off a row, relative to its length."""
    return float(max(FLOAT32_ROUNDOFF, np.sqrt(squared_losses.sum() / np.sum(matrix.norms))))


def _factors(steps: Floats, largest: Floats, lengths: Floats) -> tuple[Array, float]:
    """The arrays and the unit of simd.h's simd_grid, from the columns' largest sizes and the pieces' lengths."""
    features = len(steps)
    unit = np.float32(steps.min() ** 2)
    factors = np.zeros((4, math.ceil(features / DEPTH) * DEPTH), np.float32)
    per_step, step_per_unit, most_steps, longest = factors[:, :features]
    per_step[:] = 1 / steps
    step_per_unit[:] = steps / unit
    most_steps[:] = np.ceil(largest / steps)
    longest[::DEPTH] = lengths / steps.min() + math.sqrt(DEPTH)  # rounding may lengthen it
    return factors, float(unit)


def _has_ties(plain: PlainForm) -> bool:
    """On a grid of up to a few thousand levels, even a small sample has ties in every column."""
    sample = sample_rows(plain.rows.X, SAMPLE_ROWS)[:, :: plain.rows.matrix.features // SAMPLE_COLUMNS]
    ordered = np.sort(to_dense(sample), axis=0)
    return bool((ordered[1:] == ordered[:-1]).any(axis=0).all())


def _find_steps(least: Floats, largest: Floats) -> Floats | None:
    """Each column's step, from its least size above zero and its largest. None if no grid of 16 bits has them.

    The centre is a value of each column, so both sizes are whole numbers of steps, and the largest gives a step's
    digits. Coarse steps are divided, since a target is rounded best if all steps are alike.
    """
    ratios = largest / least
    if not 0 < ratios.max() <= MOST_STEPS:
        return None
    counts = _numerators(ratios)  # of steps in the largest size, or 0 for a constant column
    if counts.max() > MOST_STEPS:
        return None
    steps = np.where(counts > 0, largest / np.maximum(counts, 1), np.inf)
    finest = steps.min()
    parts = np.minimum(np.floor(steps / finest + SLACK), MOST_STEPS // np.maximum(counts, 1))
    return np.asarray(np.where(counts > 0, steps / parts, finest))


def _numerators(ratios: Floats) -> Floats:
    """The numerator of the simplest fraction that each ratio is near. Most are whole numbers."""
    numerators = np.rint(ratios)
    is_fraction = np.abs(ratios - numerators) > SLACK
    denominators = np.arange(1, MOST_DENOMINATOR + 1)
    multiples = ratios[is_fraction, None] * denominators
    is_near = np.abs(multiples - np.rint(multiples)) * denominators < SLACK
    simplest = is_near.argmax(axis=1)
    numerators[is_fraction] = np.rint(multiples[np.arange(len(simplest)), simplest])
    return numerators
