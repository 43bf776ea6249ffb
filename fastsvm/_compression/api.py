"""`compress`: from a fitted estimator to a smaller one of the same class."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np

from fastsvm._compression.change import fewest_rows
from fastsvm._compression.search import CHECKED_SHARE, Found, Search, count_checked, count_numbers
from fastsvm._estimators.base import model_of
from fastsvm._estimators.budget import VECTOR_COUNT
from fastsvm._estimators.intake import as_features
from fastsvm._estimators.protocol import COMPRESSION
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._model.sphere import Ball, Sphere
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.arrays import count_rows, stack_rows
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import warn
from fastsvm._sklearn.pipelines import as_one_model
from fastsvm._validation.parameters import NONE, check_parameter, draw_seeds, real

FEWEST_CHECKED = 10  # rows
SURE_CHANGES = 10  # among all the rows, at a share of tol
DEFAULT_TOL = 0.005
TOLERANCE = real("a number between 0 and 1", lambda value: 0 < value < 1)


def compress(
    model: Any,
    X: Any,
    *,
    tol: float = DEFAULT_TOL,
    n_vectors: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """A copy of a fitted kernel model with far fewer vectors, and nearly the same answers.

    The vectors are fitted to the model's own decision values on three quarters of X, and the change is measured on
    the rest. Those of the RBF, polynomial, sigmoid and Laplacian kernels move freely. Other kernels, and wide sparse
    rows, get the best of the support vectors. A linear kernel's model becomes its weights, which changes nothing, so
    `tol` and `n_vectors` have no effect on it.

    If no smaller model is found within `tol`, there is a warning, and the copy has all its vectors.

    Parameters
    ----------
    model : estimator
        One of fastsvm's that has a kernel, fitted. A search stands for its best model, a Pipeline for the one that
        `from_sklearn` makes of it, and a Dask estimator for its local one. It is not changed.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Rows like those that the model will meet, as `predict` takes them. They need no labels, and may be the
        training rows. At most 131,072 are used.
    tol : float, default=0.005
        The share of the labels that may change or, for a regressor, the share of its predictions' variance that may
        be lost. Under a threshold, the changes must also be within ten times that share of the rarer label's
        rows. It has no effect with `n_vectors`.
    n_vectors : int, optional
        The most vectors to keep, in place of `tol`. The limit is 4,096.
    random_state : int or numpy RandomState, optional
        Seeds the split of X and the samples, which with None are fixed.
    n_jobs : int, optional
        Threads. The default is the model's.
    verbose : bool, default=False
        Draw a progress bar on stderr.

    Returns
    -------
    estimator
        Of the model's class, with its probabilities and its preprocessing. Its `compression_` is a dict of
        `vectors` and `original_vectors`, `numbers` and `original_numbers` (in the vectors and their coefficients),
        the measured `change`, and the `checked_rows` that it was measured on.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import SVC, compress
    >>> X = np.random.RandomState(0).normal(size=(4000, 2))
    >>> model = SVC().fit(X, X[:, 0] * X[:, 1] > 0)
    >>> small = compress(model, X)
    >>> len(small.support_vectors_) < len(model.support_vectors_) / 10
    True
    >>> small.compression_["change"] <= 0.005
    True
    """
    check_parameter("compress", "tol", tol, TOLERANCE)
    check_parameter("compress", "n_vectors", n_vectors, NONE | VECTOR_COUNT)
    for name, value in {"random_state": random_state, "n_jobs": n_jobs, "verbose": verbose}.items():
        check_parameter("compress", name, value)
    estimator = as_one_model(model)
    if type(estimator).__module__.startswith("sklearn."):
        raise TypeError("compress takes one of fastsvm's estimators. Convert scikit-learn's with fastsvm.from_sklearn.")
    value = model_of(estimator, "compress")
    estimator = estimator._underlying()
    require_vectors(value)
    rows = prepare_rows(*as_features(value, X))
    threads = thread_count(estimator._checked("n_jobs") if n_jobs is None else n_jobs)
    seed = 0 if random_state is None else int(draw_seeds(random_state)[0])
    return compress_rows(estimator, rows, tol, n_vectors, seed, threads, bool(verbose))


def require_vectors(model: Model) -> None:
    if not isinstance(model.function, KernelExpansion):
        raise ValueError(
            f"A {model.kind} has a weight for each feature and no vectors, so there is nothing to compress."
        )


def compress_rows(
    estimator: Any, rows: Any, tol: float, n_vectors: int | None, seed: int, threads: int, verbose: bool
) -> Any:
    """`compress`, for rows that are as the model's function reads them."""
    model = estimator._model_value()
    function = model.function
    count = len(function.support)
    unchanged = Found(None, 0.0, count, 0)
    if function.kernel.is_linear:
        return _copy_with(estimator, unchanged._replace(function=_as_weights(model)))
    if count <= (n_vectors or 1):
        return _copy_with(estimator, unchanged)

    needed = max(fewest_rows(model.rule, tol) if n_vectors is None else 0, FEWEST_CHECKED)
    if count_checked(count_rows(rows)) < needed:
        purpose = f"to show that a change is within tol={tol:g}" if n_vectors is None else "to measure the change"
        least = round(needed / CHECKED_SHARE)
        raise ValueError(f"X has {count_rows(rows):,} rows, and compress needs {least:,} {purpose}. Give it more.")
    with np.errstate(under="ignore"):
        search = Search(function, model.labeller, rows, seed, threads)
        found = search.within(tol, verbose) if n_vectors is None else search.at_size(int(n_vectors), verbose)
    if found.function is None:
        warn(_failure(model, found, tol))
        found = unchanged
    return _copy_with(estimator, found)


def _as_weights(model: Model) -> KernelExpansion | None:
    """A linear kernel's function with its weights as the vectors, unless those would be more."""
    function: Any = model.function
    columns = len(function.intercepts)
    if columns + 1 >= len(function.support):
        warn("The model has about as many decision values as vectors, so it is returned with all of them.")
        return None
    normals = function.collapsed
    if isinstance(function, Ball):  # its centre, with the sum of the coefficients
        vectors, weights = function.centre, np.array([[function.mass]])
    elif isinstance(model.rule, OneVsOne) and columns == 1:  # a pair's coefficients must sum to zero
        vectors, weights = stack_rows(-normals / 2, normals / 2), np.array([[-1.0, 1.0]])
    else:
        vectors, weights = normals, np.eye(columns)
    support = np.arange(weights.shape[1])
    return KernelExpansion(function.kernel, vectors, weights, function.intercepts, support, normals=normals)


def _failure(model: Model, found: Found, tol: float) -> str:
    count = len(model.function.support)  # type: ignore[union-attr]
    message = f"The model could not be made smaller within tol={tol:g}, so it is returned with all {count:,} vectors."
    if not found.size:
        return message
    what = "of the variance was lost" if isinstance(model.rule, Regression) else "of the labels changed"
    message += f" With {found.size:,}, {found.change:.2%} {what} on {found.checked_rows:,} rows."
    if found.change > tol:
        return f"{message} Raise tol, or set n_vectors."
    enough = SURE_CHANGES / tol  # a threshold's rare label may need more
    rows = f"{enough:,.0f} rows or more" if enough > found.checked_rows / CHECKED_SHARE else "more rows"
    return f"{message} That is too few to be sure of it. Give it {rows}, or set n_vectors."


def _copy_with(estimator: Any, found: Found) -> Any:
    """A copy of the estimator that has the function which was found, if any, and its account."""
    old = estimator._model_function()
    twin = copy(estimator)
    fitted = estimator._fitted_attributes()
    if found.function is not None:
        total = old.mass if isinstance(old, Sphere) else None
        fitted |= estimator._compressed_attributes(found.function._replace(total=total))
    twin._adopt(fitted)
    new = twin._model_function()
    account = {
        "vectors": len(new.support),
        "original_vectors": len(old.support),
        "numbers": count_numbers(new),
        "original_numbers": count_numbers(old),
        "change": found.change,
        "checked_rows": found.checked_rows,
    }
    setattr(twin, COMPRESSION, account)
    return twin
