"""Going on from a fitted function with one more chunk of a stream."""

from __future__ import annotations

import math
import time

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._model.expansion import KernelExpansion
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Data, to_dense
from fastsvm._solve.budget.descent import Descent, Pace, Rows
from fastsvm._solve.budget.fit import Fitted
from fastsvm._solve.budget.function import expansion
from fastsvm._solve.budget.goals import Goal
from fastsvm._solve.budget.schedule import BATCH_ROWS, descent_report
from fastsvm._solve.budget.start import UNIT_ROWS
from fastsvm._solve.greedy import kernel_pivots
from fastsvm._solve.settings import Settings

PASSES = 2
FEWEST_STEPS = 8  # for a chunk
FEWEST_BATCH_ROWS = 132  # unless the chunk has fewer


def learn_chunk(past: Fitted, X: Data, goal: Goal, count: int, seed: int, settings: Settings) -> Fitted:
    """Take a few steps on the chunk. The objective is that of all the rows so far, for which the chunk stands.

    The rate falls as the root of a batch's share of those, so a new chunk moves the function by about as much as it
    would move the optimum.
    """
    began = time.monotonic()
    total_cost = past.total_cost + goal.total_cost
    share = goal.total_cost / total_cost
    sample, _ = goal.sample(UNIT_ROWS, seed)
    unit = goal.only(sample).unit(Planner(past.function).values(X[sample], settings.threads))
    pace = past.pace._replace(unit=past.pace.unit + share * (unit - past.pace.unit))
    draws = PASSES * X.shape[0]
    batches = goal.batches(min(max(draws // FEWEST_STEPS, FEWEST_BATCH_ROWS), BATCH_ROWS), seed)
    steps = math.ceil(draws / batches.size)
    peak = math.sqrt(share * batches.size / X.shape[0])
    with Team(settings.threads) as team:
        function = _with_more_vectors(past.function, X[sample], count, team)
        if function is not past.function:
            pace = Pace.at_rest(function, pace.unit)
        rows = Rows(X, goal.loss(pace.unit), goal.total_cost, function, team)
        descent = Descent(function, pace, rows, batches, pace.unit / total_cost, team)
        objective = descent.run(peak * (1 - np.arange(steps) / steps))
    report = descent_report("converged", pace.unit * total_cost * objective, steps, began, "moving vectors")
    return Fitted(descent.placed.function(), descent.pace, total_cost, report)


def _with_more_vectors(function: KernelExpansion, X: Data, count: int, team: Team) -> KernelExpansion:
    """The same function with some of these rows as new vectors, if it has fewer than `count`."""
    old = len(function.support)
    if old >= count:
        return function
    candidates = np.vstack([function.vectors, to_dense(X)])
    places = np.arange(len(candidates))
    if function.kernel.is_definite:  # with the same value everywhere, those that the vectors cover least go first
        bound = function.kernel.bind(candidates, team)
        places = np.array(kernel_pivots(bound, places, np.ones((1, len(places))), count, team, given=old))
    vectors = candidates[places[:count]]
    if len(vectors) == old:
        return function
    weights = np.pad(function.coefficients, ((0, 0), (0, len(vectors) - old)))
    return expansion(function.kernel, vectors, weights, function.intercepts)
