"""One problem, from its starting point to the function that it yields."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.solver import Solver
from fastsvm._core.team import Team
from fastsvm._solve.dual import Problem
from fastsvm._solve.probability import calibrate
from fastsvm._solve.progress import Observer
from fastsvm._solve.report import ADVICE, Report, make_report
from fastsvm._solve.seeding import ROUNDING, Guess, start_from
from fastsvm._types import Array, Floats, Indices


class Calibration(NamedTuple):
    weights: Floats  # by row
    seed: int


class Job(NamedTuple):
    problem: Problem
    guess: Guess | None = None
    calibration: Calibration | None = None
    shortcut: Callable[[Problem, Array, Team], Guess | None] | None = None  # another way to a guess


class Solution(NamedTuple):
    """f(x) = sum of weights K(rows, x) + intercept."""

    rows: Indices
    weights: Floats
    intercept: float
    margin: float  # 2 / |w| in feature space
    report: Report
    sigmoid: tuple[float, float] | None
    folds_converged: bool


def solve(solver: Solver, team: Team, job: Job, observer: Observer | None, is_convex: bool) -> Solution:
    problem, fold_statuses = job.problem, set[str]()
    kind = {"is_cone": problem.is_cone, "is_rescaled": problem.is_rescaled}

    def seed(variables: Array, guess: Guess | None) -> bool:
        """A shortcut ends nearer the optimum than any earlier solution starts."""
        if guess := (job.shortcut and job.shortcut(problem, variables, team)) or guess:
            start_from(guess, variables, problem.groups)
        return guess is not None

    def resolve(variation: Array, earlier: Floats) -> tuple[float, float]:
        result = solver.solve(variation, None, earlier=None if seed(variation, None) else earlier, **kind)
        fold_statuses.add(result["status"])
        return _intercept_and_scale(result, problem, variation)

    variables = problem.variables()
    residue = ROUNDING * np.abs(variables["value"]).max() if seed(variables, job.guess) else 0
    result = solver.solve(variables, observer, earlier=None, **kind)
    if (
        residue and np.abs(variables["value"]).max() < residue
    ):  # only the start's rounding is left, not a support vector
        result = solver.solve(variables := problem.variables(), None, earlier=None, **kind)
    intercept, scale = _intercept_and_scale(result, problem, variables)
    is_convex = is_convex and result["quadratic"] >= -result["resolution"] * result["support"]
    report = make_report(result, problem, scale, is_convex)
    rows, weights = _by_row(variables)
    margin = 2 * scale / math.sqrt(result["quadratic"]) if result["quadratic"] > 0 else math.inf
    sigmoid = calibrate(variables, problem, resolve, *job.calibration) if job.calibration else None
    margin, folds_converged = margin if is_convex else math.nan, fold_statuses.isdisjoint(ADVICE)
    return Solution(rows, weights / scale, intercept / scale, margin, report, sigmoid, folds_converged)


def _intercept_and_scale(result: dict[str, Any], problem: Problem, variables: Array) -> tuple[float, float]:
    """A free variable's gradient is its group's offset. With two groups, the boundary is midway."""
    first, second = result["offsets"]
    intercept = problem.shift + (first if problem.groups == 1 else (first + second) / 2)
    if not problem.is_rescaled:
        return intercept, 1.0
    if second > first:
        return intercept, (second - first) / 2
    # The fit stopped before r was positive. The alphas' mean of y f has the right sign and size.
    return intercept, max(result["quadratic"], 0) / np.abs(variables["value"]).sum() or 1.0


def _by_row(variables: Array) -> tuple[Indices, Floats]:
    """The rows that have a weight, with a row's two variables added up."""
    moved = variables["value"].nonzero()[0]
    rows, weights = variables["row"][moved], variables["value"][moved]
    if (is_twin := rows[1:] == rows[:-1]).any():
        weights[:-1][is_twin] += weights[1:][is_twin]
        weights[1:][is_twin] = 0
        return rows[weights != 0], weights[weights != 0]
    return rows, weights
