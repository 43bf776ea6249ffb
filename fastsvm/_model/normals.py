"""What a linear kernel's expansions add up to: one vector of weights for each."""

import math

import numpy as np

from fastsvm._core.kernel import collapse, collapse_sparse
from fastsvm._core.runtime import Team
from fastsvm._model.pairs import class_starts
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse, shifted, stack_rows, to_csr
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.config import instruction_set


def sum_by_pair(vectors: Data, centre: Floats | None, coefficients: Floats, counts: Array | None, team: Team) -> Data:
    """Each problem's weighted sum of the vectors less the centre, as a row. Without `counts`, each has a row of
    the coefficients."""
    if counts is None and len(coefficients) > 1:
        return stack_rows(*(sum_by_pair(vectors, centre, row[None], None, team) for row in coefficients))
    counts = np.array([vectors.shape[0], 0]) if counts is None else counts
    terms = np.ascontiguousarray(coefficients), class_starts(counts)
    shape = math.comb(len(counts), 2), vectors.shape[1]
    if not is_sparse(vectors):
        centre = np.zeros(shape[1]) if centre is None else centre
        return collapse(np.ascontiguousarray(vectors), centre, *terms, instruction_set(), team)
    if not (vectors := vectors if centre is None else shifted(vectors, centre)).nnz:
        return to_csr(shape)
    narrow = (columns := UsedColumns(vectors)).narrowed(vectors)  # the sums take memory for every column
    parts = np.ascontiguousarray(narrow.data, np.float64), narrow.indices.astype(np.intp), narrow.indptr.astype(np.intp)
    return columns.widened(to_csr(collapse_sparse(*parts, narrow.shape[1], *terms), shape=(shape[0], narrow.shape[1])))
