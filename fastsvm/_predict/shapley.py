"""Exact Shapley values of a model's function, as (rows, players, problems).

A *player* is a run of features, such as those of one text column, which are present or absent together. An absent
player takes its values from a row of the background, and the results are averaged over those rows.

The RBF, Laplacian and chi-squared kernels are products of a factor for each player. So one support vector and one
background row make a game whose value is a product: of a_k for each player that is present, and b_k for each that is
not. Its multilinear extension (Owen 1972, "Multilinear extensions of games") gives player j the value

    (a_j - b_j) times the integral over t in [0, 1] of the product of t a_k + (1 - t) b_k over k != j.

That is a polynomial of degree below d, which Gauss-Legendre quadrature with d / 2 nodes integrates exactly.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._core.kernel import shapley_sums
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import apply_in_numpy
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.sphere import Ball
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, to_csr, to_dense
from fastsvm._runtime.columns import used_columns
from fastsvm._runtime.errors import overflow_error

ShowProgress: TypeAlias = Callable[[float], None]  # it gets the share that is done

TOGETHER = 32  # support vectors in a block, as predict/shapley.pxi has them
FEWEST_BLOCKS = 4  # in a part, for the threads to share
MOST_FACTORS = 1 << 21  # that are held at once
MOST_STEPS = 1 << 27  # in a block's call, so that the progress bar moves
NEWTON_STEPS = 5


class Background(NamedTuple):
    rows: Data
    shares: Floats  # (rows,): they add up to 1

    @classmethod
    def of(cls, rows: Data, weights: Floats | None = None) -> "Background":
        if weights is None:
            weights = np.ones(rows.shape[0])
        weights = weights / weights.max()  # so that their sum cannot overflow
        return cls(rows[weights > 0], weights[weights > 0] / weights.sum())


def require_exact_kernel(kernel: Any, owner: str) -> None:
    if not (kernel.is_linear or kernel.is_local):
        name = "a kernel function" if callable(kernel.name) else f"the {kernel.name!r} kernel"
        raise ValueError(
            f"{owner} is exact only for the linear, 'rbf', 'laplacian' and 'chi2' kernels, not for {name}. "
            "shap.KernelExplainer(model.decision_function, background) estimates the values of any model."
        )


def values_of(
    planner: Planner, X: Data, background: Background, starts: Indices, threads: int, show_progress: ShowProgress
) -> Floats:
    """The values of the planner's function. `starts` has each player's first feature."""
    function = planner.function
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        if isinstance(function, KernelExpansion) and function.kernel.is_local:
            values = _of_products(function, X, background, starts, threads, show_progress)
        elif isinstance(function, Ball):
            values = _joined(np.add, _of_ball(function, X, background), starts, axis=1)
        else:
            values = _joined(np.add, _of_normals(planner.normals, X, background), starts, axis=1)
    if not np.isfinite(values).all():
        raise overflow_error("The Shapley values overflow float64.")
    return values


def _joined(operation: np.ufunc, by_feature: Array, starts: Indices, axis: int) -> Array:
    """One entry for each player, from those of its features."""
    if len(starts) == by_feature.shape[axis]:
        return by_feature
    return np.ascontiguousarray(operation.reduceat(by_feature, starts, axis))


def _of_normals(normals: Data, X: Data, background: Background) -> Floats:
    """A linear function's values by feature: each weight, times its feature's distance from the background's mean."""
    from_mean = to_dense(X) - background.rows.T @ background.shares
    unweighted = X.shape[1] - normals.shape[1]  # a model from LIBSVM takes wider rows than it has seen
    weights = np.pad(to_dense(normals), ((0, 0), (0, unweighted)))
    return np.asarray(from_mean[:, :, None] * weights.T)


def _of_ball(ball: Ball, X: Data, background: Background) -> Floats:
    """A squared distance's values by feature: each one's own term, less the background's mean of it."""
    centre = to_dense(ball.centre)
    terms = (share * np.square(to_dense(background.rows[[k]]) - centre) for k, share in enumerate(background.shares))
    squares = np.square(to_dense(X) - centre) - sum(terms)
    return np.asarray(ball.own_weight * squares[:, :, None])


def _of_products(
    function: KernelExpansion, X: Data, background: Background, starts: Indices, threads: int, show: ShowProgress
) -> Floats:
    values = np.zeros((X.shape[0], len(starts), len(function.intercepts)))
    if len(function.support):
        with Team(threads) as team:
            _ProductGames(function, X, background, starts).add_values(values, team, show)
    return values


class _ProductGames:
    """The games of a product kernel's expansion, in `parts` that each have some support vectors and background rows."""

    def __init__(self, function: KernelExpansion, X: Data, background: Background, starts: Indices) -> None:
        self.kernel = function.kernel
        used = used_columns(X, background.rows)
        owners = np.searchsorted(starts, used, side="right") - 1
        self.players, self.starts = np.unique(owners, return_index=True)  # those with a used feature
        self.vectors, self.weights = _narrowed(function, used, X.shape[1])
        self.X = X[:, used]
        self.background = background._replace(rows=background.rows[:, used])
        self.parts = _parts(self.vectors.shape[0], len(background.shares), len(used), len(self.players))

    def add_values(self, values: Floats, team: Team, show_progress: ShowProgress) -> None:
        """Play them all."""
        rows = self.X.shape[0]
        for part, (some_vectors, some_references) in enumerate(self.parts):
            blocks = _in_blocks(to_dense(self.vectors[some_vectors]))
            weights = self.weights[some_vectors]
            references = Background(
                to_dense(self.background.rows[some_references]), self.background.shares[some_references]
            )
            absent = self._factors(references.rows[:, :, None], blocks[:, None])
            for row in range(rows):
                sums = self._play(to_dense(self.X[row : row + 1])[0], references, blocks, absent, team)
                values[row, self.players] += weights.T.dot(sums[: weights.shape[0]]).T
                show_progress((part + (row + 1) / rows) / len(self.parts))

    def _play(self, x: Floats, references: Background, blocks: Floats, absent: Floats, team: Team) -> Floats:
        """One row's values by support vector and player. One that is the same in both rows takes no part."""
        differs = _joined(np.logical_or, np.ascontiguousarray(references.rows != x), self.starts, axis=1)
        most_players = int(differs.sum(axis=1).max())
        nodes = _gauss_legendre(max(1, (most_players + 1) // 2))
        present = self._factors(x[:, None], blocks)
        sums = shapley_sums(present, absent, differs.view(np.uint8), references.shares, nodes, team)
        return sums.transpose(0, 2, 1).reshape(-1, len(self.players))

    def _factors(self, x: Floats, blocks: Floats) -> Floats:
        """Each player's factor of the kernel."""
        return _joined(np.multiply, _factors(self.kernel, x, blocks), self.starts, axis=-2)


def _parts(vectors: int, references: int, features: int, players: int) -> list[tuple[slice, slice]]:
    """Each part's support vectors and background rows."""
    within_steps = max(1, MOST_STEPS // (TOGETHER * players**2))
    within_memory = MOST_FACTORS // (FEWEST_BLOCKS * TOGETHER * features) + 1
    references_each = min(references, within_steps, within_memory)
    blocks_each = max(FEWEST_BLOCKS, MOST_FACTORS // (TOGETHER * references_each * features))
    return list(product(_slices(vectors, TOGETHER * blocks_each), _slices(references, references_each)))


def _slices(count: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, count, step)]


def _narrowed(function: KernelExpansion, used: Array, features: int) -> tuple[Data, Data]:
    """The support vectors in the used columns, and their weights.

    In the other columns every row is 0, so their factors are the same in all of a vector's games, and join its weights.
    """
    rows, columns, values = function.weights
    vectors = function.vectors
    if len(used) < features or vectors.shape[1] < features:
        vectors = to_csr(vectors)
        vectors = to_csr((vectors.data, vectors.indices, vectors.indptr), shape=(vectors.shape[0], features))
        factors = np.where(np.isin(vectors.indices, used), 1, _factors(function.kernel, 0.0, vectors.data))
        common = np.ones(vectors.shape[0])
        np.multiply.at(common, vectors.tocoo().row, factors)
        vectors = vectors[:, used]
        values = values * common[rows]
    return vectors, to_csr((values, (rows, columns)), shape=(vectors.shape[0], len(function.intercepts)))


def _in_blocks(vectors: Floats) -> Floats:
    """The vectors as (blocks, features, TOGETHER), padded with zeros."""
    padded = np.pad(vectors, ((0, -len(vectors) % TOGETHER), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, TOGETHER, vectors.shape[1]).transpose(0, 2, 1))


def _factors(kernel: Any, x: Any, z: Floats) -> Floats:
    """The kernel's own formula, on one feature at a time."""
    formula = SimpleNamespace(
        apply=apply_in_numpy,
        squared_distance=lambda factor: factor * np.square(x - z),
        summed=lambda term: term(apply_in_numpy, x, z),
    )
    return np.ascontiguousarray(kernel.express(formula))


@lru_cache(64)
def _gauss_legendre(count: int) -> Floats:
    """Nodes and weights on [0, 1], by Newton's method from Tricomi's estimate of the roots.

    The libraries' eigenvalue method cannot be interrupted, and takes seconds for thousands of nodes.
    """
    roots = np.cos(np.pi * (np.arange(count) + 0.75) / (count + 0.5))
    for _ in range(NEWTON_STEPS):
        values, slopes = _legendre(count, roots)
        roots -= values / slopes
    return np.array([(1 - roots) / 2, 1 / ((1 - roots**2) * slopes**2)])


def _legendre(degree: int, x: Floats) -> tuple[Floats, Floats]:
    """The polynomial's values and slopes, by Bonnet's recursion."""
    lower = np.ones_like(x)
    values = x
    for k in range(1, degree):
        lower, values = values, ((2 * k + 1) * x * values - k * lower) / (k + 1)
    return values, degree * (lower - x * values) / (1 - x**2)
