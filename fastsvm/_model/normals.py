"""What a linear kernel's expansions add up to: one vector of weights for each."""

import numpy as np

from fastsvm._core.kernel import collapse
from fastsvm._core.runtime import Team
from fastsvm._model.pairs import class_starts, weights_by_pair
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, shifted, to_csr
from fastsvm._runtime.columns import only_columns, used_columns
from fastsvm._runtime.config import instruction_set


def sum_by_pair(vectors: Data, centre: Floats | None, coefficients: Floats, counts: Array | None, team: Team) -> Data:
    """Each problem's weighted sum of the vectors less the centre, as a row. Without `counts` there is one problem."""
    counts = np.array([vectors.shape[0], 0]) if counts is None else counts
    if not is_sparse(vectors):
        centre = np.zeros(vectors.shape[1]) if centre is None else centre
        vectors, coefficients = np.ascontiguousarray(vectors), np.ascontiguousarray(coefficients)
        return collapse(vectors, centre, coefficients, class_starts(counts), instruction_set(), team)
    vectors, pairs = vectors if centre is None else shifted(vectors, centre), len(counts) * (len(counts) - 1) // 2
    (rows, columns, values), used = weights_by_pair(coefficients, counts), used_columns(vectors)
    # Over the used columns only: scipy's product takes memory for every column.
    product = to_csr((values, (columns, rows)), shape=(pairs, vectors.shape[0])) @ only_columns(vectors, used)
    product.sort_indices()
    return to_csr((product.data, used[product.indices], product.indptr), shape=(pairs, vectors.shape[1]))
