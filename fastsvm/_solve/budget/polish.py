"""The best weights for vectors that are held still. That problem is convex, and Newton's method solves it.

A descent is slow on the directions that matter when C is huge or the kernel is ill-conditioned, so a small fit ends
with this. On large data those are the least of its errors, and the solve would take longer than the descent.
"""

from __future__ import annotations

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._model.expansion import KernelExpansion
from fastsvm._planning.costs import linear_cost, shape_of
from fastsvm._runtime.arrays import Data
from fastsvm._solve.budget.function import expansion
from fastsvm._solve.budget.goals import Goal
from fastsvm._solve.linear.classes import LinearSolution
from fastsvm._solve.linear.schedule import solve_each
from fastsvm._solve.linear.solve import LinearSolver, Start
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.nystroem.landmarks import Landmarks
from fastsvm._solve.settings import Settings

MOST_ROWS = 1 << 16
MOST_VALUES = 1 << 17  # decision values
CACHE_BYTES = 1 << 28


def may_polish(function: KernelExpansion, rows: int) -> bool:
    return rows <= MOST_ROWS and rows * len(function.intercepts) <= MOST_VALUES


def polished(
    function: KernelExpansion, X: Data, goal: Goal, unit: float, settings: Settings
) -> tuple[KernelExpansion, bool]:
    """The function with new weights, and whether those are within the settings' `tol` of the best.

    `unit` is the size of the errors that matter.
    """
    with Team(settings.threads) as team:
        landmarks = Landmarks(function.kernel, X, function.vectors, goal.total_cost / unit, CACHE_BYTES, team)
    problems = [goal.linear_problem(column) for column in range(goal.columns)]
    posed = [(column, problem) for column, problem in enumerate(problems) if problem is not None]

    def solve(index: int, stopping: StoppingRule, team: Team) -> LinearSolution:
        column, problem = posed[index]
        start = np.append(
            landmarks.coordinates(function.coefficients[column]), function.intercepts[column] - goal.shift
        )
        w, duals, _ = LinearSolver(landmarks).solve(problem, Start(start), stopping, team)
        return LinearSolution(w[:, None], duals, stopping.report(), [])

    quiet = settings._replace(callback=None, verbose=False)
    solutions = solve_each(len(posed), solve, quiet, linear_cost(shape_of(X), is_mapped=True)) if posed else []
    weights = function.coefficients.copy()
    intercepts = function.intercepts.copy()
    for (column, _), solution in zip(posed, solutions, strict=True):
        weights[column] = landmarks.expansions(solution.W)[:, 0]
        intercepts[column] = solution.W[-1, 0] + goal.shift
    is_converged = all(solution.report.converged for solution in solutions)
    return expansion(
        function.kernel, function.vectors, weights, intercepts
    ), is_converged and not landmarks.may_hide_features
