"""Choosing Nystroem landmarks for the task at hand.

An exact fit on a sample gives pilot functions, and the landmarks are the candidates that greedy.py finds best for them.
"""

from collections.abc import Callable

import numpy as np

from fastsvm._core.dual import Solutions
from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._runtime.arrays import Data, Floats, Indices
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.schedule import solve_all
from fastsvm._solve.dual.solution import Plan
from fastsvm._solve.greedy import kernel_pivots
from fastsvm._solve.settings import Settings

PILOT_ROWS = 16384
CANDIDATES = 4096
PILOT_TOL = 0.03  # for targets of size 1
PILOT_STEPS = 5  # for each variable
MOST_BOOST = 4.0  # a sample's costs stand in for more rows, but a full boost would overfit it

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
        return np.sort(sample[kernel_pivots(bound, candidates, f, count, team)])
