"""What a linear kernel's expansions add up to: one vector of weights for each."""

import math

import numpy as np

from fastsvm._core.kernel import collapse, collapse_sparse
from fastsvm._core.runtime import Team
from fastsvm._model.pairs import class_starts
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, is_sparse, shifted, stack_rows, to_csr
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.config import instruction_set


def sum_by_pair(vectors: Data, centre: Floats | None, coefficients: Floats, counts: Array | None, team: Team) -> Data:
    """Each problem's weighted sum of the vectors less the centre, as a row.

    With `counts`, the coefficients are in LIBSVM's layout. Without, each problem has a row of them.
    """
    if counts is None and len(coefficients) > 1:
        return stack_rows(*(sum_by_pair(vectors, centre, row[None], None, team) for row in coefficients))
    if counts is None:
        counts = np.array([vectors.shape[0], 0])  # one problem is a pair whose second class is empty
    coefficients = np.ascontiguousarray(coefficients)
    starts = class_starts(counts)
    if is_sparse(vectors):
        return _sum_sparse(vectors if centre is None else shifted(vectors, centre), coefficients, starts)
    if centre is None:
        centre = np.zeros(vectors.shape[1])
    return collapse(np.ascontiguousarray(vectors), centre, coefficients, starts, instruction_set(), team)


def _sum_sparse(vectors: Data, coefficients: Floats, starts: Indices) -> Data:
    pairs = math.comb(len(starts) - 1, 2)
    if not vectors.nnz:
        return to_csr((pairs, vectors.shape[1]))
    used = UsedColumns(vectors)
    narrow = used.narrowed(vectors)  # the sums take memory for every column
    values = np.ascontiguousarray(narrow.data, np.float64)
    columns = narrow.indices.astype(np.intp)
    row_starts = narrow.indptr.astype(np.intp)
    sums = collapse_sparse(values, columns, row_starts, narrow.shape[1], coefficients, starts)
    return used.widened(to_csr(sums, shape=(pairs, narrow.shape[1])))
