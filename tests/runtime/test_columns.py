"""Narrowing a wide, sparse matrix to the columns that another one uses."""

import numpy as np
import pytest
from scipy import sparse

from fastsvm._runtime.columns import UsedColumns


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("is_absolute", [False, True])
def test_the_last_column_holds_each_rows_length_in_the_unused_ones(is_absolute, seed):
    rng = np.random.default_rng(seed)
    dense = np.zeros((20, 70_000))
    dense[:, rng.choice(70_000, 30, replace=False)] = rng.normal(size=(20, 30)) * (rng.random((20, 30)) < 0.1)
    X = sparse.csr_matrix(dense)
    columns = UsedColumns(X[:8])
    used = np.flatnonzero(dense[:8].any(axis=0))
    lengths = np.linalg.norm(np.delete(dense, used, axis=1), 1 if is_absolute else 2, axis=1)
    narrowed = columns.narrowed(X, is_absolute)
    np.testing.assert_array_equal(columns.used, used)
    np.testing.assert_allclose(narrowed.toarray(), np.c_[dense[:, used], lengths], rtol=1e-14)
    assert narrowed.has_canonical_format
