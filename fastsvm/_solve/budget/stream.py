"""Descending on rows that come a chunk at a time."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._model.expansion import KernelExpansion
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Data, Floats, to_dense
from fastsvm._solve.budget.descent import Pace, Rows, State, descend_on
from fastsvm._solve.budget.fit import Fitted
from fastsvm._solve.budget.function import expansion
from fastsvm._solve.budget.goals import Goal
from fastsvm._solve.budget.schedule import BATCH_ROWS, MOVING, PASSES, descent_report
from fastsvm._solve.budget.start import UNIT_ROWS
from fastsvm._solve.greedy import kernel_pivots
from fastsvm._solve.settings import Settings

CHUNK_PASSES = 4  # over a chunk that will not come again
RATE_FACTOR = 3.5
RATE_POWER = 0.75  # a power of 1 would average noise out best, but would never make up for a poor start
MOST_UNIT_CHANGE = 4
HIGHEST_RATE = 0.5
FEWEST_STEPS = 8  # for a chunk
FEWEST_BATCH_ROWS = 132  # unless the chunk has fewer


def learn_chunk(past: Fitted, X: Data, goal: Goal, count: int, seed: int, settings: Settings) -> Fitted:
    """Take a few steps on the chunk. The objective is that of all the rows so far, for which the chunk stands.

    The rate rises with the root of a batch's size, as its noise falls, and it falls as the rows add up.
    """
    began = time.monotonic()
    total_cost = past.total_cost + goal.total_cost
    share = goal.total_cost / total_cost
    sample, _ = goal.sample(UNIT_ROWS, seed)
    unit = goal.only(sample).unit(Planner(past.function).values(X[sample], settings.threads))
    change = min(max(unit / past.pace.unit, 1 / MOST_UNIT_CHANGE), MOST_UNIT_CHANGE)  # a small chunk's may be wild
    pace = past.pace._replace(unit=past.pace.unit * change**share)
    draws = CHUNK_PASSES * X.shape[0]
    batches = goal.batches(min(max(draws // FEWEST_STEPS, FEWEST_BATCH_ROWS), BATCH_ROWS), seed)
    steps = math.ceil(draws / batches.size)
    peak = min(RATE_FACTOR * math.sqrt(batches.size) * (share / X.shape[0]) ** RATE_POWER, HIGHEST_RATE)
    with Team(settings.threads) as team:
        function = _with_more_vectors(past.function, X[sample], count, team)
        is_noisier = 4 * batches.size < pace.batch_rows  # so the old gradients' sizes would let the steps leap
        if is_noisier or function is not past.function:
            pace = Pace.at_rest(function, pace.unit)
        rows = Rows(X, goal.loss(pace.unit), goal.total_cost, function.kernel, team)
        rates = peak * (1 - np.arange(steps) / steps)
        state = descend_on(State(function, pace, total_cost, math.nan), rows, batches, rates, team)
    return Fitted(
        state.function, state.pace, total_cost, descent_report("converged", state.objective, steps, began, MOVING)
    )


class Visits:
    """An `advance` over chunks that come round again and again. Each visit draws about as many rows as it has."""

    def __init__(self, chunks: Iterator[tuple[Data, Goal]], seed: int, threads: int) -> None:
        self.chunks = chunks
        self.seed = seed
        self.threads = threads
        self.steps_left = 0  # of this visit

    def __call__(self, state: State, rates: Floats) -> State:
        with Team(self.threads) as team:
            while len(rates):
                if not self.steps_left:
                    self._visit_next(state, team)
                now = rates[: self.steps_left]
                state = descend_on(state, self.rows, self.batches, now, team)
                self.steps_left -= len(now)
                rates = rates[len(now) :]
        return state

    def _visit_next(self, state: State, team: Team) -> None:
        X, goal = next(each for each in self.chunks if each[1].total_cost)
        self.rows = Rows(X, goal.loss(state.pace.unit), goal.total_cost, state.function.kernel, team)
        self.batches = goal.batches(BATCH_ROWS, self.seed)
        self.steps_left = math.ceil(PASSES * X.shape[0] / BATCH_ROWS)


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
