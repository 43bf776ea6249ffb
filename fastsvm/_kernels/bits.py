"""A kernel bound to rows of zeros and ones, such as fingerprints. The tile counts their common bits.

A count is exact, so the values have the very bits of the plain forms'.
"""

import numpy as np

from fastsvm._core.kernel import BitMatrix, Matrix, Rows
from fastsvm._core.runtime import Team, counts_bits
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime import routes

MOST_BITS = 1 << 22  # float32 holds any count of them


class BitTiles(BoundTiles):
    """Its targets must be bits too."""

    def __init__(self, plain: BoundTiles, matrix: BitMatrix, trains: bool) -> None:
        vars(self).update(vars(plain))
        self.matrix, self.formula = matrix, plain.formula.in_bits(matrix.features, counts_bits(self.isa))
        self.sources = Rows(self.formula, matrix)
        if trains:  # a prediction keeps the plain bounds, so that the same rows go to float64
            self.error_coefficients = self.kernel.error_coefficients(np.asarray(matrix.norms), 0)

    def kept(self, team: Team, is_precise: bool = False) -> "BitTiles":
        return self


def in_bits(plain: BoundTiles, team: Team, trains: bool) -> BitTiles | None:
    """If its rows are bits, and counting them is the quicker way."""
    if plain.columns.width or plain.matrix.features > MOST_BITS:
        return None
    if not routes.repays_bits(plain.shape, counts_bits(plain.isa)):
        return None
    return None if (matrix := as_bits(plain.matrix, team)) is None else BitTiles(plain, matrix, trains)


def as_bits(matrix: Matrix, team: Team) -> BitMatrix | None:
    may_be_bits = np.array_equal(matrix.norms, matrix.nonzeros)
    return bits if may_be_bits and (bits := BitMatrix(matrix, team)).is_binary else None
