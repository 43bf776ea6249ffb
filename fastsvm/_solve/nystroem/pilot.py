"""Choosing Nystroem landmarks for the task at hand.

An exact fit on a sample gives pilot functions f. A pivoted Cholesky factorisation of some candidates'
kernel matrix then takes, each time, the row whose direction removes most of f's norm: with f and the
diagonal d reduced by the earlier pivots, that is f(x)^2 / d(x) (Wirtz and Haasdonk
2013, "A vectorial kernel orthogonal greedy algorithm").
"""

from collections.abc import Callable

import numpy as np

from fastsvm._core.dual import Solutions
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime.arrays import Data, Floats, Indices
from fastsvm._runtime.design import as_design
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.schedule import solve_all
from fastsvm._solve.dual.solution import Plan
from fastsvm._solve.settings import Settings

PILOT_ROWS = 16384
CANDIDATES = 4096
PILOT_TOL = 0.03  # for targets of size 1
PILOT_STEPS = 5  # for each variable
MOST_BOOST = 4.0  # a sample's costs stand in for more rows, but a full boost would overfit it
DAMPING = 1e-4  # of a candidate's first diagonal: it is added to what is left, so that no gain is mere rounding
EXHAUSTED = 1e-12  # of a candidate's first diagonal: with less left, the pivots already span it

Pilots = Callable[[Indices, Floats], list[Problem]]  # for these rows, renumbered, with these costs


def choose_landmarks(
    kernel: TiledKernel, X: Data, costs: Floats, count: int, pilots: Pilots, seed: int, settings: Settings
) -> Indices:
    """The landmarks: at most `count` rows, and fewer if they already span the rest."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(costs))
    if count >= len(rows) or not kernel.is_definite:
        return np.sort(rows[:count])
    sample = rows[: max(PILOT_ROWS, 2 * count)]
    problems = pilots(sample, costs[sample] * min(len(rows) / len(sample), MOST_BOOST))
    size = np.abs(problems[0].variables()["linear"]).mean() or 1.0
    rough = settings._replace(
        tol=PILOT_TOL * size, max_iter=PILOT_STEPS * problems[0].size, callback=None, verbose=False
    )
    with Team(settings.threads) as team:
        bound = kernel.bind(X[sample], team).kept(team)
    solutions = solve_all(bound, Plan.of(problems), rough, Solutions(len(problems), len(sample)))
    support, weights, _ = solutions.support()
    with team:
        source = bound.tiles(team)
        candidates = np.arange(min(len(sample), max(CANDIDATES, 2 * count)))
        f = np.array([source.apply_array(support[b != 0], b[b != 0], candidates, True, True) for b in weights])
        return np.sort(sample[_pivots(bound, f / (np.abs(f).max() or 1), count, team)])


def _pivots(bound: BoundTiles, f: Floats, count: int, team: Team) -> list[int]:
    """The greedy factorisation's first pivots. `f` has a row for each pilot, and a column for each candidate."""
    source = bound.tiles(team)
    candidates = np.arange(f.shape[1])
    first = bound.magnitudes_of(bound.matrix)[candidates]
    diagonal = first.copy()
    factor = np.zeros((count, len(candidates)))
    pivots: list[int] = []
    earlier = as_design(factor)
    for done in range(count):
        remaining = np.flatnonzero(diagonal > EXHAUSTED * first)
        if not len(remaining):
            break
        gains = (np.square(f).sum(axis=0) + 1e-30)[remaining] / (diagonal + DAMPING * first)[remaining]
        pivot = int(remaining[gains.argmax()])
        column = source.block_array(np.array([pivot]), candidates, True, True)[0]
        column = column - earlier.transposed_times(np.arange(done), factor[:done, [pivot]], team)[:-1, 0]
        factor[done] = column / np.sqrt(diagonal[pivot])
        f = f - f[:, [pivot]] / np.sqrt(diagonal[pivot]) * factor[done]
        diagonal -= np.square(factor[done])
        diagonal[pivot] = 0
        pivots.append(pivot)
    return pivots or [0]
