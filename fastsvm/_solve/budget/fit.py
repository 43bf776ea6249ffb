"""A whole fit on rows in memory: a start, and then a descent."""

from __future__ import annotations

import time
from typing import NamedTuple

from fastsvm._core.runtime import Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.report import Report
from fastsvm._runtime.arrays import Data
from fastsvm._solve.budget.descent import Descent, Pace, Rows
from fastsvm._solve.budget.goals import Goal
from fastsvm._solve.budget.schedule import BATCH_ROWS, Schedule, count_steps, descent_report
from fastsvm._solve.budget.start import Sample, Start, find_start, sample_size
from fastsvm._solve.settings import Settings

CHECKED_ROWS = 8 * BATCH_ROWS  # on which the start and the end are compared


class Fitted(NamedTuple):
    function: KernelExpansion
    pace: Pace
    total_cost: float  # of all the rows so far
    report: Report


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
    checked = goal.batches(CHECKED_ROWS, seed)
    with Team(settings.threads) as team:
        rows = Rows(X, goal.loss(start.unit), goal.total_cost, start.function, team)
        penalty = start.unit / goal.total_cost
        descent = Descent(start.function, pace, rows, goal.batches(BATCH_ROWS, seed), penalty, team)
        before = descent.objective(checked)
        schedule.follow(lambda rates: whole * descent.run(rates))
        after = descent.objective(checked)

    # A descent that was stopped in full stride may be worse than its start.
    function = descent.placed.function() if after <= before else start.function
    report = descent_report(schedule.status, whole * min(before, after), schedule.done, began, "moving vectors")
    return Fitted(function, descent.pace, goal.total_cost, report)


def as_exact_fit(start: Start, total_cost: float, began: float) -> Fitted:
    objective = sum(report.primal_objective for report in start.exact_reports)
    steps = sum(report.iterations for report in start.exact_reports)
    report = descent_report("converged", objective, steps, began, "exact fit")
    return Fitted(start.function, Pace.at_rest(start.function, start.unit), total_cost, report)
