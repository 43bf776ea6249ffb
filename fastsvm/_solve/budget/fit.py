"""A whole fit: a start, and then a descent."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.report import Report
from fastsvm._runtime.arrays import Data, Floats
from fastsvm._solve.budget.descent import Descent, Pace, Rows, State
from fastsvm._solve.budget.goals import Goal
from fastsvm._solve.budget.polish import may_polish, polished
from fastsvm._solve.budget.schedule import BATCH_ROWS, MOVING, Schedule, count_steps, descent_report
from fastsvm._solve.budget.start import Sample, Start, find_start, sample_size
from fastsvm._solve.settings import Settings

CHECKED_ROWS = 8 * BATCH_ROWS  # on which the start and the end are compared
POLISH_TOL = 1e-3
POLISH_STEPS = 200

Advance = Callable[[State, Floats], State]


class Fitted(NamedTuple):
    function: KernelExpansion
    pace: Pace  # at rest after a whole fit, whose last gradients say nothing of a new chunk's
    total_cost: float  # of all the rows so far
    report: Report
    curve: Sequence[float] = ()  # the objective in each round, if there were any


def fit(kernel: TiledKernel, X: Data, goal: Goal, count: int, seed: int, settings: Settings) -> Fitted:
    """The best function that can be found with at most `count` vectors."""
    began = time.monotonic()
    sample = Sample.of(X, goal, sample_size(goal.columns, count), seed)
    start = find_start(kernel, sample, count, seed, settings)
    if start.exact_reports:
        return as_exact_fit(start, goal.total_cost, began)

    pace = Pace.at_rest(start.function, start.unit)
    whole = start.unit * goal.total_cost  # from the descent's objective to the SVM's
    schedule = Schedule(count_steps(X.shape[0], settings.max_iter), len(start.function.support), settings)
    with Team(settings.threads) as team:
        rows = Rows(X, goal.loss(start.unit), goal.total_cost, kernel, team)
        penalty = start.unit / goal.total_cost
        descent = Descent(start.function, pace, rows, goal.batches(BATCH_ROWS, seed), penalty, team)
        schedule.follow(lambda rates: whole * descent.run(rates))

    def objective_of(function: KernelExpansion) -> float:
        with Team(settings.threads) as team:
            return whole * Descent(function, pace, rows, goal.batches(CHECKED_ROWS, seed), penalty, team).objective()

    # A descent that was stopped in full stride may be worse than its start.
    function = min(descent.placed.function(), start.function, key=objective_of)
    route = MOVING
    is_polishable = kernel.is_definite and goal.columns == 1 and may_polish(function, int(np.count_nonzero(goal.costs)))
    if schedule.status == "converged" and is_polishable:
        best, is_best = polished(
            function, X, goal, start.unit, settings._replace(tol=POLISH_TOL, max_iter=POLISH_STEPS)
        )
        if is_best:
            function = best
            route = f"{MOVING}, Newton"
    objective = objective_of(function) if kernel.is_definite else math.nan
    report = descent_report(schedule.status, objective, schedule.done, began, route)
    return Fitted(function, pace, goal.total_cost, report, schedule.curve)


def fit_in_parts(
    kernel: TiledKernel, sample: Sample, rows: int, advance: Advance, count: int, seed: int, settings: Settings
) -> Fitted:
    """`fit`, for so many rows that lie elsewhere. `advance` takes a step on them at each of its rates."""
    if sample.share == 1:
        return fit(kernel, sample.X, sample.goal, count, seed, settings)
    began = time.monotonic()
    total_cost = sample.goal.total_cost
    start = find_start(kernel, sample, count, seed, settings)
    state = State(start.function, Pace.at_rest(start.function, start.unit), total_cost, math.nan)
    schedule = Schedule(count_steps(rows, settings.max_iter), len(start.function.support), settings)

    def run(rates: Floats) -> float:
        nonlocal state
        state = advance(state, rates)
        return state.objective

    schedule.follow(run)
    objective = state.objective if kernel.is_definite else math.nan
    report = descent_report(schedule.status, objective, schedule.done, began, MOVING)
    return Fitted(state.function, Pace.at_rest(state.function, start.unit), total_cost, report, schedule.curve)


def as_exact_fit(start: Start, total_cost: float, began: float) -> Fitted:
    objective = sum(report.primal_objective for report in start.exact_reports)
    steps = sum(report.iterations for report in start.exact_reports)
    report = descent_report("converged", objective, steps, began, "exact fit")
    return Fitted(start.function, Pace.at_rest(start.function, start.unit), total_cost, report)
