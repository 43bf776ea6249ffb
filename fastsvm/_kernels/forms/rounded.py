"""The rounded form, for RBF on long rows that lie on no grid, such as embeddings. They are rounded to the finest that
16-bit integers allow, and then are the grid form's.

Both sides of a product lose digits, so the error coefficients are some twenty times float32's, and only the tighter
bound of src/fastsvm/_core/kernel/rounding.pxi keeps the rechecks few. That takes passes for each column of weights. So
this form needs a larger job than the grid form does, and leaves the votes of many pairs alone.
"""

import numpy as np

from fastsvm._kernels.forms.base import PlainForm, Purpose
from fastsvm._kernels.forms.grid import MOST_STEPS, Grid, repays_integers
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Floats

LONGEST_PIECE = 2**15.5  # in steps: a source and a target of that length share a sum's 31 bits evenly


class Rounded(Grid):
    name = "rounded"
    purposes = (Purpose.TRAINING, Purpose.LABELS)

    @classmethod
    def repays(cls, targets: int, sources: int) -> bool:
        return routes.repays_rounded_rows(targets, sources)

    @classmethod
    def suits(cls, plain: PlainForm) -> bool:
        return repays_integers(plain)

    @classmethod
    def find_steps(cls, least: Floats, largest: Floats, lengths: Floats) -> Floats:
        return np.full(len(largest), max(largest.max() / MOST_STEPS, lengths.max() / LONGEST_PIECE))
