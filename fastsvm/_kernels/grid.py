"""An RBF kernel bound to long rows that lie on a grid, as pixels and counts do, however each column was scaled.

The tile then multiplies 16-bit integers (src/simd/grid.h). Nothing rests on the grid being true: what rounding takes
off each row is measured. If a source x loses s and a target z loses t, their product is off by at most s |z| + |x| t,
and for any a and b that is at most (s^2 / a + a |z|^2 + b |x|^2 + t^2 / b) / 2. It is tightest for the rows
that have s = a |x| and t = b |z|, so a and b are the usual values of those ratios.
"""

import numpy as np

from fastsvm._core.kernel import Matrix, Rows, column_sizes, grid_losses
from fastsvm._core.runtime import DEPTH, Team
from fastsvm._kernels.tiles import FLOAT32_ROUNDOFF, BoundTiles
from fastsvm._runtime.arrays import Array, Floats, sample_rows, to_dense

INTEGER_SETS = ("amx", "vnni", "avx2")  # in the others, integers are no quicker
MOST_STEPS = 32766
SLACK = 0.01  # of a step: what float32 input can be off by
MOST_DENOMINATOR = 255
FINEST_STEP = 1e-12  # its square must suit float32
SAMPLE_ROWS, SAMPLE_COLUMNS = 256, 16
LEAST_DENSITY = 0.17  # below it, skipping zeros is quicker
GRID_ROUNDINGS = 10  # of float32, before the integers and after them
LOOSEST = 1000  # units of roundoff: with more, the rechecks would cost what the integers save
MOST_ERROR = 0.05  # of a row's share in an exponent, while the bound's first order holds


class GridTiles(BoundTiles):
    """Its float64 values are those of the dense form. Other rows may be its targets, but never its sources."""

    def __init__(self, plain: BoundTiles, steps: Floats, sizes: Array, team: Team, trains: bool) -> None:
        vars(self).update(vars(plain))
        self.form, self.formula = "grid", plain.formula.on_grid(steps, sizes)
        self.sources = Rows(self.formula, self.matrix)
        losses = grid_losses(self.sources, team, trains)
        self.usual = [max(FLOAT32_ROUNDOFF, np.sqrt(each.sum() / np.sum(self.matrix.norms))) for each in losses]
        as_sources, as_targets = (self._coefficients(self.matrix, losses[role], role) for role in (0, 1))
        self.error_coefficients = np.maximum(as_sources, as_targets) if trains else as_sources

    @property
    def is_tight(self) -> bool:
        return sum(self.usual) < LOOSEST * FLOAT32_ROUNDOFF and bool(np.isfinite(self.error_coefficients).all())

    def target_coefficients(self, matrix: Matrix, team: Team) -> Floats:
        return self._coefficients(matrix, grid_losses(Rows(self.formula, matrix), team, False)[1], 1)

    def _coefficients(self, matrix: Matrix, losses: Floats, role: int) -> Floats:
        """For sources (0) or targets (1). A row's share of the error above counts as so much more depth."""
        norms = np.asarray(matrix.norms)
        with np.errstate(all="ignore"):
            share = losses / np.maximum(norms, 1e-30) / self.usual[role] + self.usual[1 - role]
            depth = share / FLOAT32_ROUNDOFF + GRID_ROUNDINGS + matrix.features // DEPTH
            coefficients = self.kernel.error_coefficients(norms, np.maximum(depth, self._depth()))  # float64's too
            return np.where(coefficients * FLOAT32_ROUNDOFF < MOST_ERROR, coefficients, np.inf)


def on_grid(plain: BoundTiles, team: Team, trains: bool = False) -> BoundTiles:
    """The same kernel in the grid form, or `plain` if that does not suit it. `trains`: its rows are the targets too."""
    if not _may_suit(plain):
        return plain
    dense = Rows(plain.formula_in("dense"), plain.matrix)
    least, sizes = (np.asarray(each, np.float64) for each in column_sizes(dense, team))
    if (steps := _find_steps(least, sizes)) is None:
        return plain
    return tiles if (tiles := GridTiles(plain, steps, sizes, team, trains)).is_tight else plain


def _may_suit(plain: BoundTiles) -> bool:
    """On a grid of up to a few thousand levels, even a small sample has ties."""
    X, matrix = plain.X, plain.matrix
    if plain.isa not in INTEGER_SETS:
        return False
    if plain.form not in ("dense", "sparse") or not plain.kernel.is_stationary or plain.is_absolute:
        return False
    if matrix.total_nonzeros < LEAST_DENSITY * matrix.rows * matrix.features:
        return False
    sample = np.sort(to_dense(sample_rows(X, SAMPLE_ROWS)[:, :: matrix.features // SAMPLE_COLUMNS]), axis=0)
    return bool((sample[1:] == sample[:-1]).any(axis=0).all())


def _find_steps(least: Floats, sizes: Floats) -> Floats | None:
    """The centre is a value of each column, so its least and largest sizes are whole numbers of steps, and the largest
    gives a step's digits. Coarse steps are divided, since a target is rounded best if all steps are alike."""
    if not 0 < (ratios := sizes / least).max() <= MOST_STEPS or (counts := _numerators(ratios)).max() > MOST_STEPS:
        return None
    steps = np.where(counts > 0, sizes / np.maximum(counts, 1), np.inf)
    if (finest := steps.min()) < FINEST_STEP:
        return None
    parts = np.minimum(np.floor(steps / finest + SLACK), MOST_STEPS // np.maximum(counts, 1))
    return np.asarray(np.where(counts > 0, steps / parts, finest))


def _numerators(ratios: Floats) -> Floats:
    """Of the simplest fractions that they are near. Most are whole numbers."""
    numerators, denominators = np.rint(ratios), np.arange(1, MOST_DENOMINATOR + 1)
    multiples = ratios[is_fraction := np.abs(ratios - numerators) > SLACK, None] * denominators
    simplest = (np.abs(multiples - np.rint(multiples)) * denominators < SLACK).argmax(axis=1)
    numerators[is_fraction] = np.rint(multiples[np.arange(len(simplest)), simplest])
    return numerators
