"""The indexed form, for text and the like: the sparse form on the common features, and an inverted index of the rest.

src/fastsvm/_core/kernel/postings.pxi has the index.
"""

import numpy as np

from fastsvm._core.kernel import Formula
from fastsvm._kernels.forms.sparse import Sparse
from fastsvm._kernels.placing import PlacedRows
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Indices, is_sparse, sample_rows

SAMPLE_ROWS = 1024
COMMON_SHARE = 1 / 100  # of the rows


class Indexed(Sparse):
    name = "indexed"
    has_whole_rows = False
    slice_form = None

    @classmethod
    def suits(cls, rows: PlacedRows) -> bool:
        return routes.repays_index(rows.matrix.features, rows.mean_nonzeros)

    @classmethod
    def make_formula(cls, rows: PlacedRows) -> Formula:
        return rows.formula(cls.name, common=_common_columns(rows))

    @property
    def strip_length(self) -> int:
        """The width does not count, since a strip holds only the common features."""
        return 1


def _common_columns(rows: PlacedRows) -> Indices:
    """The columns for which a line of vector operations is cheaper than finding their products one by one."""
    sample = sample_rows(rows.X, SAMPLE_ROWS)
    present = sample.indices if is_sparse(sample) else (sample != rows.centre).nonzero()[1]
    columns, counts = np.unique(present, return_counts=True)
    is_common = counts > max(1, COMMON_SHARE * sample.shape[0])
    return np.asarray(columns[is_common], np.intp)
