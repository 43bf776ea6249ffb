"""The sparse form: a term for each non-zero of the source row, against strips that hold every feature."""

import numpy as np

from fastsvm._core.kernel import Matrix
from fastsvm._kernels.forms.base import PlainForm
from fastsvm._kernels.placing import PlacedRows
from fastsvm._runtime.arrays import Floats

FIRST_LEVEL_FEATURES = 160  # a strip with more features than this falls out of the first-level cache


class Sparse(PlainForm):
    name = "sparse"

    @classmethod
    def suits(cls, rows: PlacedRows) -> bool:
        """The sparse tile loads a vector for each product, where the dense one reuses it six times."""
        features = rows.matrix.features
        break_even = 0.6 if features <= FIRST_LEVEL_FEATURES else 0.35
        return rows.mean_nonzeros < break_even * features

    @property
    def length(self) -> float:
        return self.rows.mean_nonzeros

    @property
    def depth(self) -> int:
        return self.rows.matrix.most_nonzeros

    def coefficients_of(self, matrix: Matrix) -> Floats:
        """Each row has its own depth, since a sum rounds only where both rows have a value."""
        return self.rows.kernel.error_coefficients(np.asarray(matrix.norms), np.asarray(matrix.nonzeros))
