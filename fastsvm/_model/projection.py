"""The plane of some rows' first two principal components, and a model as it is in that plane."""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._runtime.arrays import Data, Floats, is_sparse, to_dense
from fastsvm._runtime.columns import only_columns, used_columns

SMALL_MATRIX = 1 << 20


class Projection(NamedTuple):
    points: Floats  # the rows, in the plane
    shares: Floats  # of the variance
    model: Model  # of four features, of which the first two run along the plane
    origin: Floats  # in those features


def project(model: Model, X: Data) -> Projection:
    """The cost follows the non-zeros, whatever the width.

    The plane spans three dimensions, with its offset from zero. A kernel sees no more of a vector than its coordinates
    in those, and its distance from them. So a model of four features predicts the same in the plane.
    """
    rows = model.rows(X).astype(np.float64)
    parts = {name: part for name in ("vectors", "normals") if (part := getattr(model.function, name, None)) is not None}
    used = np.union1d(used_columns(rows, *parts.values()), range(3))
    rows = _compact(rows, used)
    origin = np.asarray(rows.mean(axis=0)).ravel()
    directions, shares = _principal_components(rows, origin)
    frame = np.linalg.qr(np.vstack([directions, origin]).T)[0]
    vectors: dict[str, Any] = {name: _coordinates(_compact(part, used), frame) for name, part in parts.items()}
    points = (rows @ frame - origin @ frame)[:, :2]
    flat = model._replace(preprocessing=Preprocessing(4), function=model.function._replace(**vectors))
    return Projection(points, shares, flat, np.append(origin @ frame, 0))


def _compact(X: Data, used: Any) -> Data:
    """Dense if that is cheap, since sparse rows cannot be centred, and lose digits to a large offset."""
    X = only_columns(X, used)
    return to_dense(X) if X.shape[0] * X.shape[1] <= max(SMALL_MATRIX, 4 * X.size, 4 * X.shape[1]) else X


def _principal_components(rows: Data, origin: Floats) -> tuple[Floats, Floats]:
    """The first two, and their shares of the variance."""
    if is_sparse(rows):
        mixes, total = _principal_mixes(rows), np.square(rows.data).sum() - rows.shape[0] * origin @ origin
        centred = (rows.T @ mixes).T - np.outer(mixes.sum(axis=0), origin)
    else:
        centred = np.resize(rows - origin, (max(2, len(rows)), len(origin)))
        total = np.square(centred).sum()
    _, sizes, directions = np.linalg.svd(centred, full_matrices=False)
    return directions[:2], np.square(sizes[:2]) / (total or 1)


def _principal_mixes(rows: Data) -> Floats:
    """The two combinations of the centred rows that vary most, by Lanczos's method. Its matrix must not be zero."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    count, shift = rows.shape[0], np.square(rows.data).sum() / rows.shape[0] or 1.0

    def times(mix: Floats) -> Floats:
        products = rows @ (rows.T @ (mix - mix.mean()))
        return np.asarray(products - products.mean() + shift * mix)

    start = np.random.default_rng(0).normal(size=count)
    return np.asarray(eigsh(LinearOperator((count, count), times, dtype=float), 2, v0=start)[1])


def _coordinates(vectors: Data, frame: Floats) -> Floats:
    within = vectors @ frame
    if is_sparse(vectors):
        squares = np.asarray(vectors.power(2).sum(axis=1)).ravel() - np.square(within).sum(axis=1)
    else:
        squares = np.square(vectors - within @ frame.T).sum(axis=1)
    return np.column_stack([within, np.sqrt(squares.clip(min=0))])
