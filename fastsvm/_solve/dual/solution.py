"""One problem, from its starting point to the function that it yields."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastsvm._core.dual import Solver, by_row, widen
from fastsvm._core.runtime import Team
from fastsvm._model.report import Report
from fastsvm._runtime.arrays import Array, Floats, Indices, OnDemand
from fastsvm._solve.dual.calibration import calibrate
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.least_nu import has_no_margin, solve_at_least_nu
from fastsvm._solve.dual.seeding import ROUNDING, Guess, start_from
from fastsvm._solve.progress import Observer
from fastsvm._solve.report import ADVICE, make_report, warn_unless_converged

CANCELLED = 1e-3
CLEAR_OF_ROUNDING = 100


class Calibration(NamedTuple):
    weights: Floats  # by row
    seed: int


class ProgressSaver(Protocol):
    """Saves one problem's progress, and has what an earlier process saved."""

    def finished(self) -> Solution | None: ...

    def restore(self, variables: Array) -> Floats | None:
        """Put any saved state into the variables, and return the values that their gradient is right for."""

    def watching(self, solver: Solver, variables: Array, observer: Observer | None) -> Observer: ...

    def finish(self, solution: Solution, variables: Array) -> None: ...


class Job(NamedTuple):
    problem: Problem
    guess: Guess | None = None
    calibration: Calibration | None = None
    shortcut: Callable[[Problem, Array, Team], Guess | None] | None = None  # another way to a guess
    saver: ProgressSaver | None = None


def amended(jobs: Sequence[Job], changes: Callable[[int], dict[str, Any]]) -> Sequence[Job]:
    return OnDemand(len(jobs), lambda index: jobs[index]._replace(**changes(index)))


class Solution(NamedTuple):
    """f(x) = sum of weights K(rows, x) + intercept."""

    rows: Indices
    weights: Floats
    intercept: float
    margin: float  # 2 / |w| in feature space
    report: Report
    sigmoid: tuple[float, float] | None = None
    folds_converged: bool = True
    raised_nu: float | None = None  # where the nu that was asked for has no margin; infinite if none has


def solve(solver: Solver, team: Team, job: Job, observer: Observer | None, is_convex: bool) -> Solution:
    if job.saver and (solution := job.saver.finished()):
        return solution
    variables, result = _optimise(solver, team, job, observer)
    if job.problem.relaxed and result["status"] in ("converged", "stalled") and _cancels(variables):
        job = job._replace(problem=job.problem.relaxed)
        result = solver.solve(variables := job.problem.variables(), **job.problem.kind)
    as_posed = variables
    if job.problem.is_rescaled and has_no_margin(result):
        result = solve_at_least_nu(solver, variables := variables.copy(), result)
    solution = conclude(result, job.problem, variables, is_convex)
    if job.calibration:
        solution = _calibrated(solution, solver, team, job, variables, job.calibration)
    if job.saver:
        job.saver.finish(solution, as_posed)
    return solution


def solve_path(solver: Solver, team: Team, job: Job, Cs: Sequence[float], is_convex: bool) -> Iterator[Solution]:
    """A fold's problem at rising values of C, of which it has the first. Each starts from the last."""
    variables = job.problem.variables()
    for step, C in enumerate(Cs):
        if step:
            widen(variables, C / Cs[step - 1])
        earlier = None if _seed(job, variables, team) or not step else variables["value"].copy()
        result = solver.solve(variables, earlier=earlier, is_trusting=True, **job.problem.kind)
        solution = conclude(result, job.problem, variables, is_convex)
        yield _calibrated(solution, solver, team, job, variables, job.calibration) if job.calibration else solution


def conclude(result: dict[str, Any], problem: Problem, variables: Array, is_convex: bool) -> Solution:
    """From what Solver.solve returned. Variables that are zero may be left out."""
    intercept, scale = _intercept_and_scale(result, problem, variables)
    is_convex = is_convex and result["quadratic"] >= -result["resolution"] * result["support"]
    report = make_report(result, problem, scale, is_convex)
    rows, weights = by_row(variables)
    margin = 2 * scale / math.sqrt(result["quadratic"]) if result["quadratic"] > 0 else math.inf
    margin = margin if is_convex else math.nan
    return Solution(rows, weights / scale, intercept / scale, margin, report, raised_nu=result.get("nu"))


def usable_reports(solutions: Sequence[Solution], max_iter: int) -> list[Report]:
    """With `max_iter`, a hard margin that does not exist is one more way to stop early, as it is in scikit-learn."""
    if max_iter < 0 and any(solution.report.status == "unbounded" for solution in solutions):
        raise ValueError("{}. {}".format(*ADVICE["unbounded"]))
    return [solution.report for solution in solutions]


def warn_of(solutions: Sequence[Solution], tol: float) -> None:
    warn_unless_converged([each.report for each in solutions], tol, all(each.folds_converged for each in solutions))


def _optimise(solver: Solver, team: Team, job: Job, observer: Observer | None) -> tuple[Array, dict[str, Any]]:
    variables, saver = job.problem.variables(), job.saver
    earlier = saver.restore(variables) if saver else None
    residue = ROUNDING * np.abs(variables["value"]).max() if earlier is None and _seed(job, variables, team) else 0
    observer = saver.watching(solver, variables, observer) if saver else observer
    result = solver.solve(variables, observer, earlier=earlier, **job.problem.kind)
    if residue and np.abs(variables["value"]).max() < residue:  # the start's rounding is no support vector
        result = solver.solve(variables := job.problem.variables(), **job.problem.kind)
    return variables, result


def _cancels(variables: Array) -> bool:
    """Are the rows' weights such small differences that they have lost digits?"""
    return bool(np.abs(by_row(variables)[1]).sum() < CANCELLED * np.abs(variables["value"]).sum())


def _seed(job: Job, variables: Array, team: Team) -> bool:
    """A shortcut ends nearer the optimum than any earlier solution starts."""
    if guess := (job.shortcut and job.shortcut(job.problem, variables, team)) or job.guess:
        start_from(guess, variables, job.problem.groups)
    return guess is not None


def _calibrated(
    solution: Solution, solver: Solver, team: Team, job: Job, solved: Array, calibration: Calibration
) -> Solution:
    problem, statuses = job.problem, set[str]()

    def resolve(fold: Array, earlier: Floats) -> tuple[float, float]:
        is_seeded = _seed(job._replace(guess=None), fold, team)
        result = solver.solve(fold, earlier=None if is_seeded else earlier, is_trusting=not is_seeded, **problem.kind)
        if problem.is_rescaled and has_no_margin(result):
            result = solve_at_least_nu(solver, fold, result)
        statuses.add(result["status"])
        return _intercept_and_scale(result, problem, fold)

    sigmoid = calibrate(solved, problem, resolve, *calibration)
    return solution._replace(sigmoid=sigmoid, folds_converged=statuses.isdisjoint(ADVICE))


def _intercept_and_scale(result: dict[str, Any], problem: Problem, variables: Array) -> tuple[float, float]:
    """A free variable's gradient is its group's bias. With two groups, the boundary is midway."""
    first, second = result["biases"]
    intercept = problem.shift + (first if problem.groups == 1 else (first + second) / 2)
    if problem.keeps_boundary:  # f = intercept - gradient, so only rows at their upper bound can then be negative
        highest = variables["gradient"][variables["value"] < variables["upper"]].max(initial=intercept)
        return highest + CLEAR_OF_ROUNDING * result["resolution"] + sys.float_info.min, 1.0
    if not problem.is_rescaled:
        return intercept, 1.0
    if second > first:
        return intercept, (second - first) / 2
    # The fit stopped before r was positive. The alphas' mean of y f has the right sign and size.
    return intercept, max(result["quadratic"], 0) / np.abs(variables["value"]).sum() or 1.0
