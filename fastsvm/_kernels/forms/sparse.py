"""The sparse form: a term for each non-zero of the source row, against strips that hold every feature."""

import numpy as np

from fastsvm._core.kernel import Matrix
from fastsvm._kernels.forms.base import PlainForm
from fastsvm._kernels.placing import PlacedRows
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Floats


class Sparse(PlainForm):
    name = "sparse"

    @classmethod
    def suits(cls, rows: PlacedRows) -> bool:
        return routes.repays_skipping_zeros(rows.matrix.features, rows.mean_nonzeros)

    @property
    def length(self) -> float:
        return self.rows.mean_nonzeros

    @property
    def depth(self) -> int:
        return self.rows.matrix.most_nonzeros

    def coefficients_of(self, matrix: Matrix) -> Floats:
        """Each row has its own depth, since a sum rounds only where both rows have a value."""
        return self.rows.kernel.error_coefficients(np.asarray(matrix.norms), np.asarray(matrix.nonzeros))
