"""The bits form, for rows of zeros and ones such as fingerprints: the tile counts their common bits.

A count is exact, so the values have the very bits of the plain forms'.
"""

from typing import Self

import numpy as np

from fastsvm._core.kernel import BitMatrix, Matrix, Rows
from fastsvm._core.runtime import Team, counts_bits
from fastsvm._kernels.forms.base import NarrowForm, PlainForm, Purpose
from fastsvm._kernels.recipe import TileRecipe
from fastsvm._planning import routes
from fastsvm._planning.costs import Shape
from fastsvm._runtime.arrays import Floats

MOST_BITS = 1 << 22  # float32 holds any count of them


class Bits(NarrowForm):
    name = "bits"
    purposes = (Purpose.TRAINING, Purpose.VALUES)

    @classmethod
    def takes(cls, kernel: TileRecipe) -> bool:
        """Only a kernel that does not scale its rows leaves them as bits."""
        return kernel.is_scale_free

    @classmethod
    def repays(cls, targets: int, sources: int) -> bool:
        return routes.repays_bit_passes(targets, sources)

    @classmethod
    def suits(cls, plain: PlainForm) -> bool:
        rows = plain.rows
        if rows.columns.width or rows.matrix.features > MOST_BITS:
            return False
        shape = Shape(rows.matrix.rows, rows.matrix.features, plain.length)
        return routes.repays_bits(shape, counts_bits(rows.isa))

    @classmethod
    def pack(cls, plain: PlainForm, purpose: Purpose, team: Team) -> Self | None:
        bits = _as_bits(plain.rows.matrix, team)
        return None if bits is None else cls(plain, bits, purpose)

    def __init__(self, plain: PlainForm, bits: BitMatrix, purpose: Purpose) -> None:
        rows = plain.rows
        self.plain = plain
        self.formula = rows.formula(self.name, features=bits.features, counts_bits=counts_bits(rows.isa))
        self.sources = Rows(self.formula, bits)
        if purpose is Purpose.TRAINING:
            self.error_coefficients = rows.kernel.error_coefficients(np.asarray(bits.norms), depth=0)
        else:  # a prediction keeps the plain bounds, so that the same rows go to float64
            self.error_coefficients = plain.error_coefficients

    def recast(self, targets: Matrix, team: Team) -> Matrix | None:
        return _as_bits(targets, team)

    def target_coefficients(self, targets: Matrix, team: Team) -> Floats:
        return self.plain.target_coefficients(targets, team)


def _as_bits(matrix: Matrix, team: Team) -> BitMatrix | None:
    may_be_bits = np.array_equal(matrix.norms, matrix.nonzeros)
    if not may_be_bits:
        return None
    bits = BitMatrix(matrix, team)
    return bits if bits.is_binary else None
