"""fastsvm.kernels."""

import math

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC
from fastsvm.kernels import check_mercer, kernel_matrix, polynomial_features
from tests import reference
from tests.problems import CONVEX, KERNELS, assert_alike, blobs

X, y = blobs(150, 7)
Y = blobs(67, 7, seed=1)[0]


@pytest.mark.parametrize(
    "containers", [(np.asarray, np.asarray), (sparse.csr_array, np.asarray), (list, sparse.coo_matrix)]
)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel_matrix(isa, name, containers):
    K = kernel_matrix(containers[0](X), containers[1](Y), **KERNELS[name])
    assert_alike(K, reference.kernel_matrix(X, Y, **KERNELS[name]), atol=1e-12)
    assert K.flags.c_contiguous


@pytest.mark.parametrize("spread", [1, 300])
def test_float32_stays_float32_and_accurate(spread):
    rows = (X + spread * y[:, None]).astype(np.float32)
    K = kernel_matrix(rows, gamma=0.3)
    assert_alike(K, reference.kernel_matrix(rows, rows, gamma=0.3).astype("f4"), atol=1e-5)


def test_kernel_matrix_feeds_precomputed():
    model = SVC(kernel="precomputed", tol=1e-8).fit(kernel_matrix(X), y)
    expected = SVC(tol=1e-8).fit(X, y).decision_function(Y)
    np.testing.assert_allclose(model.decision_function(kernel_matrix(Y, X)), expected, atol=1e-6)


@pytest.mark.parametrize("name", CONVEX)
def test_mercer_kernels_pass(name):
    params = dict(KERNELS[name])
    result = check_mercer(params.pop("kernel"), X, **params)
    assert (bool(result), result.is_symmetric, result.n_rows) == (True, True, 150)
    assert check_mercer("precomputed", kernel_matrix(X.astype(np.float32), **KERNELS[name]))


def test_other_kernels_fail():
    result = check_mercer("sigmoid", X, gamma=1, coef0=-1)
    assert (result.is_mercer, result.is_symmetric) == (False, True)
    assert result.smallest_eigenvalue == pytest.approx(np.linalg.eigvalsh(np.tanh(X @ X.T - 1))[0])
    lopsided = check_mercer("precomputed", [[2, 1], [0, 2]])
    assert (lopsided.is_mercer, lopsided.is_symmetric, lopsided.asymmetry) == (False, False, 1)


def test_a_large_input_is_sampled():
    words = [str(number) for number in range(100_000)]
    result = check_mercer(lambda A, B: np.equal.outer(A, B), words, max_rows=50)
    assert (result.n_rows, result.smallest_eigenvalue) == (50, 1)


@pytest.mark.parametrize("degree", [0, 1, 2, 5])
@pytest.mark.parametrize("coef0", [0, 1.5])
def test_polynomial_features_reproduce_the_kernel(degree, coef0):
    A, B = (polynomial_features(rows, degree, gamma=0.3, coef0=coef0) for rows in (X, sparse.csr_array(Y)))
    assert A.shape == (150, math.comb(6 + (coef0 > 0) + degree, degree))
    np.testing.assert_allclose(A @ B.T, (coef0 + 0.3 * X @ Y.T) ** degree, atol=1e-9)


def test_the_quadratic_map_by_hand():
    np.testing.assert_allclose(
        polynomial_features([[2, 3]], 2, coef0=1), [[1, 2 * 2**0.5, 3 * 2**0.5, 4, 6 * 2**0.5, 9]]
    )


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: kernel_matrix(X, Y[:, :3]), "7 features and Y has 3"),
        (lambda: kernel_matrix(X, kernel="precomputed"), "'kernel' parameter"),
        (lambda: kernel_matrix(X * 1e200, kernel="linear"), "overflow"),
        (lambda: check_mercer("precomputed", X), "square"),
        (lambda: polynomial_features(X, coef0=-1), "'coef0' parameter"),
        (lambda: polynomial_features(X, 500), "too large"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse()
