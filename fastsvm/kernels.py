"""Kernel matrices, Mercer's condition, and the polynomial kernel's explicit feature map."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsvm._core.runtime import Seeds, Team
from fastsvm._kernels import ANY_KERNEL, TILED_KERNEL, kernel_class, resolve_kernel
from fastsvm._kernels.given import Function, KernelFunction
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import CrossKernel
from fastsvm._runtime.arrays import Array, Data, count_rows, take, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import overflow_error
from fastsvm._runtime.workers import interruptibly
from fastsvm._validation.arrays import as_matrix, as_rows, require_square
from fastsvm._validation.parameters import COUNT, FUNCTION, NOT_NEGATIVE, as_seed, check_parameter

__all__ = ["check_mercer", "kernel_matrix", "polynomial_features"]

_BLOCK_VALUES = 1 << 20
_MOST_FEATURE_VALUES = 1 << 31


def kernel_matrix(
    X: Any,
    Y: Any = None,
    *,
    kernel: str | KernelFunction = "rbf",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    n_jobs: int | None = None,
) -> Array:
    """The dense matrix K[i, j] = kernel(X[i], Y[j]).

    `gamma="scale"` is taken from Y, so `kernel_matrix(train)` and `kernel_matrix(test, train)` are the matrices
    that `kernel="precomputed"` needs.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_X, n_features)
        One for each row of K.
    Y : array-like or sparse matrix of shape (n_Y, n_features), optional
        One for each column of K. The default is X.
    kernel : str or callable, default="rbf"
        One of SVC's named kernels, or a function `kernel(A, B)` that returns the matrix.
    gamma : float, "scale" or "auto", default="scale"
        As in SVC. Like the next two, it acts only on a named kernel whose formula has it.
    degree : int, default=3
        The power of `"poly"`.
    coef0 : float, default=0.0
        The constant in `"poly"` and `"sigmoid"`.
    n_jobs : int, optional
        Threads for a named kernel. None or -1 is every usable core.

    Returns
    -------
    ndarray of shape (n_X, n_Y)
        For a named kernel it is float32 if both inputs are, and otherwise float64.

    Examples
    --------
    >>> from fastsvm.kernels import kernel_matrix
    >>> kernel_matrix([[0], [1]], gamma=1).round(3).tolist()
    [[1.0, 0.368], [0.368, 1.0]]
    """
    check_parameter("kernel_matrix", "kernel", kernel, TILED_KERNEL | FUNCTION)
    _check("kernel_matrix", gamma=gamma, degree=degree, coef0=coef0, n_jobs=n_jobs)
    if callable(kernel):
        return Function(kernel).values(as_rows(X), as_rows(X if Y is None else Y))
    kind: Any = kernel_class(kernel)
    X = kind.check_rows(X)
    Y = X if Y is None else kind.check_rows(Y, "Y")
    if X.shape[1] != Y.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features and Y has {Y.shape[1]}. Give them the same columns.")
    with Team(thread_count(n_jobs)) as team:
        return _tiled_matrix(resolve_kernel(kernel, gamma, degree, coef0, Y), X, Y, team)


def _tiled_matrix(kernel: TiledKernel, X: Data, Y: Data, team: Team) -> Array:
    """The kernel's matrix in the inputs' type, computed in float64 wherever float32 would lose digits."""
    cross = CrossKernel(X, kernel.bind(Y, team), team)
    source = cross.source(team)
    dtype = np.result_type(X.dtype, Y.dtype)
    is_strained = cross.loses_digits()
    precise = bool(dtype == np.float64 or is_strained)
    targets = np.arange(Y.shape[0])
    K = np.empty((X.shape[0], len(targets)), dtype)
    step = max(96, _BLOCK_VALUES // len(targets))
    for start in range(0, len(K), step):
        part = K[start : start + step]
        with np.errstate(over="ignore"):
            part[:] = source.block_array(start + np.arange(len(part)), targets, precise, repeated=True)
        if is_strained and not np.isfinite(part).all():
            raise overflow_error(f"The kernel's values overflow {dtype}.")
    return K


@dataclass(frozen=True)
class MercerCheck:
    """What `check_mercer` found. It is true if the kernel passed.

    Attributes
    ----------
    is_mercer : bool
        Whether the matrix is symmetric and positive semi-definite, to within rounding.
    is_symmetric : bool
        Whether it is symmetric, to within rounding.
    asymmetry : float
        The largest |K[i, j] - K[j, i]|.
    smallest_eigenvalue : float
        That of the matrix's symmetric part.
    n_rows : int
        How many rows were tried.

    Examples
    --------
    >>> from fastsvm.kernels import check_mercer
    >>> found = check_mercer("precomputed", [[0, 1], [1, 0]])
    >>> bool(found), found.is_symmetric, round(found.smallest_eigenvalue, 6)
    (False, True, -1.0)
    """

    is_mercer: bool
    is_symmetric: bool
    asymmetry: float  # the largest |K[i, j] - K[j, i]|
    smallest_eigenvalue: float
    n_rows: int

    def __bool__(self) -> bool:
        return self.is_mercer


def check_mercer(
    kernel: str | KernelFunction,
    X: Any,
    *,
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    max_rows: int = 1000,
    random_state: Any = 0,
) -> MercerCheck:
    """Is the kernel's matrix on X symmetric and positive semi-definite, to within rounding?

    A failure proves that the kernel is not a Mercer kernel. A pass holds only for the rows tried.

    Parameters
    ----------
    kernel : str or callable
        One of SVC's named kernels, `"precomputed"`, or a function `kernel(A, B)` that returns the matrix.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to try it on. With `"precomputed"`, the square matrix itself.
    gamma : float, "scale" or "auto", default="scale"
        As in SVC. Like the next two, it acts only on a named kernel whose formula has it.
    degree : int, default=3
        The power of `"poly"`.
    coef0 : float, default=0.0
        The constant in `"poly"` and `"sigmoid"`.
    max_rows : int, default=1000
        Above this many rows, a random sample of this size is tried.
    random_state : int, numpy RandomState or None, default=0
        Seeds that sample. It has no effect when all the rows are tried.

    Returns
    -------
    MercerCheck
        True if the kernel passed. Its fields say by how much it missed.

    Examples
    --------
    >>> from fastsvm.kernels import check_mercer
    >>> X = [[0], [1], [2]]
    >>> bool(check_mercer("rbf", X)), bool(check_mercer("sigmoid", X, coef0=-1))
    (True, False)
    """
    check_parameter("check_mercer", "kernel", kernel, ANY_KERNEL)
    _check("check_mercer", gamma=gamma, degree=degree, coef0=coef0, random_state=random_state)
    check_parameter("check_mercer", "max_rows", max_rows, COUNT)
    X = as_matrix(X) if kernel == "precomputed" else kernel_class(kernel).check_rows(X)
    sample = np.sort(Seeds(as_seed(random_state)).permutation(count_rows(X))[:max_rows])
    if callable(kernel):
        K = Function(kernel).values(take(X, sample), take(X, sample))
    elif TILED_KERNEL.accepts(kernel):
        rows = X[sample].astype(np.float64)
        K = _tiled_matrix(resolve_kernel(kernel, gamma, degree, coef0, X), rows, rows, Team(1))
    else:
        K = to_dense(require_square(X)[np.ix_(sample, sample)]).astype(np.float64)
    return _judge_mercer(K)


def _judge_mercer(K: Array) -> MercerCheck:
    with np.errstate(over="ignore"):
        is_single = np.array_equal(K, K.astype(np.float32))
    rounding = 1e-6 if is_single else 1e-11
    eigenvalues = interruptibly(np.linalg.eigvalsh, K / 2 + K.T / 2)
    asymmetry = float(np.abs(K - K.T).max())
    is_symmetric = bool(asymmetry <= rounding * np.abs(K).max())
    is_definite = bool(eigenvalues[0] >= -rounding * np.abs(eigenvalues).max())
    return MercerCheck(is_symmetric and is_definite, is_symmetric, asymmetry, float(eigenvalues[0]), len(K))


def polynomial_features(X: Any, degree: int = 3, *, gamma: float = 1.0, coef0: float = 0.0) -> Array:
    """The explicit map phi, such that phi(x).phi(z) = (coef0 + gamma x.z)^degree.

    With u = (sqrt(coef0), sqrt(gamma) x), the multinomial theorem gives one column for each monomial of u of
    that degree, times the square root of its coefficient.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to map.
    degree : int, default=3
        The kernel's power.
    gamma : float, default=1.0
        Its factor on x.z, which is 0 or more.
    coef0 : float, default=0.0
        Its constant, which is 0 or more. At 0, the columns that would be zero are left out.

    Returns
    -------
    ndarray of shape (n_samples, n_monomials)
        Dense, with its columns in lexicographic order. A map of over 2**31 values gets a ValueError.

    Examples
    --------
    >>> from fastsvm.kernels import polynomial_features
    >>> polynomial_features([[1, 3]], degree=2).round(3).tolist()
    [[1.0, 4.243, 9.0]]
    """
    check_parameter("polynomial_features", "degree", degree)
    for name, value in (("gamma", gamma), ("coef0", coef0)):
        check_parameter("polynomial_features", name, value, NOT_NEGATIVE)
    X = as_matrix(X)
    width = X.shape[1] + 1 if coef0 > 0 else X.shape[1]
    log_columns = math.lgamma(width + degree) - math.lgamma(degree + 1) - math.lgamma(width)
    if log_columns + math.log(X.shape[0]) > math.log(_MOST_FEATURE_VALUES) or degree > 1024:
        raise ValueError("The explicit map would be too large. Lower degree, or use the polynomial kernel instead.")
    u = math.sqrt(gamma) * to_dense(X)
    with np.errstate(over="ignore", invalid="ignore"):
        if coef0:
            u = np.insert(u, 0, math.sqrt(coef0), axis=1)
        features = _monomials(u, int(degree))
    if not np.isfinite(features).all():
        raise overflow_error(f"The polynomial's features overflow {features.dtype}.")
    return features


def _monomials(u: Array, degree: int) -> Array:
    """Each monomial of u of this degree, times the square root of its multinomial coefficient.

    They grow a degree at a time: each is extended by every factor from its last one on.
    """
    features = np.ones((len(u), 1), u.dtype)
    last = np.zeros(1, np.intp)  # each monomial's last factor
    repeats = np.zeros(1)  # how often it has that factor
    for power in range(1, degree + 1):
        children = u.shape[1] - last
        parent = np.repeat(np.arange(len(last)), children)
        onward = np.arange(len(parent)) - (np.cumsum(children) - children)[parent]
        last = last[parent] + onward
        repeats = np.where(onward == 0, repeats[parent] + 1, 1)
        features = features[:, parent] * (u[:, last] * np.sqrt(power / repeats).astype(u.dtype))
    return features


def _check(owner: str, **parameters: Any) -> None:
    for name, value in parameters.items():
        check_parameter(owner, name, value)
