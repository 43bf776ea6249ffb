"""The distance form: a local kernel's distance, summed from the differences x - z, so that nothing cancels.

It serves rows that are too long for any other form. It is also what remains for dense rows of the Laplacian and
chi-squared kernels, which the dense form does not take.
"""

from typing import Any

import numpy as np

from fastsvm._core.kernel import Formula, Matrix
from fastsvm._core.runtime import Team
from fastsvm._kernels.forms.base import PlainForm
from fastsvm._kernels.placing import PlacedRows, place
from fastsvm._kernels.recipe import TileRecipe
from fastsvm._runtime.arrays import Array, Floats, is_sparse
from fastsvm._runtime.errors import overflow_error

CANCELLING_NORM = 1e6  # past this, even float64 loses too much of an exponent to cancellation
WIDEST_DENSIFIED = 1024  # features
MOST_DENSIFIED = 1 << 28  # values, where nothing else would keep any digits


class Distance(PlainForm):
    name = "distance"
    suits_batches = True
    slice_form = "distance"

    @classmethod
    def takes(cls, kernel: TileRecipe) -> bool:
        return kernel.is_local

    @classmethod
    def suits(cls, rows: PlacedRows) -> bool:
        """Would the norms cancel? Wide, sparse rows are made dense only if they would lose every digit."""
        matrix = rows.matrix
        if matrix.largest_norm < CANCELLING_NORM:
            return False
        is_wide = matrix.features > max(WIDEST_DENSIFIED, 8 * rows.mean_nonzeros)
        if not (is_wide and is_sparse(rows.X)):
            return True
        if matrix.largest_norm < CANCELLING_NORM**2:
            return False
        if matrix.rows * matrix.features > MOST_DENSIFIED:
            raise overflow_error("The sparse rows of X are so long, for this gamma, that their distances are lost.")
        return True

    def __init__(self, rows: PlacedRows, team: Team) -> None:
        """Squared distances are of the rows as they came, since shifting or scaling them would round their digits."""
        self.is_unscaled = not rows.kernel.is_absolute
        if self.is_unscaled:
            rows = place(rows.kernel, rows.isa, rows.X, rows.columns, np.zeros_like(rows.centre), 1.0, team)
        super().__init__(rows, team)

    @classmethod
    def make_formula(cls, rows: PlacedRows) -> Formula:
        """The halves leave the norms out, since a distance has them in it already."""
        constant, _ = rows.kernel.halves
        return rows.formula(cls.name, halves=(constant, 0.0))

    def coefficients_of(self, matrix: Matrix) -> Floats:
        """A squared distance's error is relative to the exponent t, and |t| 2^t < 1, so a norm counts as 1."""
        if self.is_unscaled:
            return self.rows.kernel.error_coefficients(np.ones(matrix.rows), self.depth)
        return super().coefficients_of(matrix)

    def overstrains_float32(self, norms: Any) -> Array:
        if self.is_unscaled:
            return np.ones_like(norms, bool)
        return super().overstrains_float32(norms)
