"""Where a descent starts: an exact fit on a sample of the rows, cut down to the vectors that keep most of it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastsvm._core.dual import Solutions
from fastsvm._core.runtime import Seeds, Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.report import Report, all_converged
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Data, Floats, Indices, all_finite, sample_rows, to_dense
from fastsvm._runtime.errors import overflow_error
from fastsvm._solve.budget.function import PlacedFunction, expansion
from fastsvm._solve.budget.goals import Goal
from fastsvm._solve.budget.polish import may_polish, polished
from fastsvm._solve.dual.assembly import usable_reports
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.schedule import solve_all
from fastsvm._solve.dual.solution import Plan
from fastsvm._solve.greedy import kernel_pivots
from fastsvm._solve.nystroem.pilot import MOST_BOOST, PILOT_ROWS, PILOT_STEPS, PILOT_TOL
from fastsvm._solve.settings import Settings

CANDIDATES = 1024  # of the support vectors, and as many of all the rows
EXACT_TOL = 1e-4  # for targets of size 1
EXACT_STEPS = 1000  # for each variable
NEWTON_STEPS = 12
WILDEST_NORM = 1e100  # of a row that may become a vector
UNIT_ROWS = 2048


class Sample(NamedTuple):
    """Rows that stand for all the data. The goal's costs add up to about the whole data's."""

    X: Data
    goal: Goal
    share: float  # of the rows that have a cost

    @classmethod
    def of(cls, X: Data, goal: Goal, size: int, seed: int) -> Sample:
        rows, factors = goal.sample(size, seed)
        return cls(X[rows], goal.only(rows, factors), len(rows) / factors.sum())


class Start(NamedTuple):
    function: KernelExpansion
    unit: float  # of the errors that matter
    exact_reports: list[Report]  # if the function is the optimum among all functions, and else none


class Pilot(NamedTuple):
    """An exact fit's solution."""

    support: Indices
    weights: Floats  # (columns, support)
    intercepts: Floats
    reports: list[Report]  # of the columns that had a problem to solve


def sample_size(columns: int, count: int) -> int:
    """The rows to start from. Each column takes an exact fit, whose time grows with their square."""
    return max(int(PILOT_ROWS / math.sqrt(max(columns / 2, 1))), 4 * count)


def find_start(kernel: TiledKernel, sample: Sample, count: int, seed: int, settings: Settings) -> Start:
    """A function of at most `count` vectors. If the sample is all the data, and the exact one fits, that is it."""
    order = Seeds(seed).permutation(sample.X.shape[0])
    X = sample.X[order]
    goal = sample.goal.only(order, min(1.0, MOST_BOOST * sample.share))
    with Team(settings.threads) as team:
        bound = kernel.bind(X, team).kept(team)
    pilot = _solve(bound, goal, PILOT_TOL, PILOT_STEPS, settings)
    exact = _exact_within(count, bound, goal, pilot, settings) if sample.share == 1 and goal.columns == 1 else None
    with Team(settings.threads) as team:
        function = _whole(kernel, X, exact) if exact else _cut_down(bound, X, pilot, count, settings.deadline, team)
    unit = _unit_of(function, X, goal, settings.threads)
    if not (exact or kernel.is_definite) and may_polish(function, X.shape[0]):  # it has no true projection
        function, _ = polished(function, X, goal, unit, settings._replace(tol=PILOT_TOL, max_iter=NEWTON_STEPS))
        unit = _unit_of(function, X, goal, settings.threads)
    if goal.columns > 1:  # each class has met the rest at 1 and -1, which is twice the margin that it now needs
        function = expansion(kernel, function.vectors, function.coefficients / 2, function.intercepts / 2)
    return Start(function, unit, exact.reports if exact else [])


def _unit_of(function: KernelExpansion, X: Data, goal: Goal, threads: int) -> float:
    rows = sample_rows(np.arange(X.shape[0]), UNIT_ROWS)
    return goal.only(rows).unit(Planner(function).values(X[rows], threads))


def _exact_within(count: int, bound: BoundTiles, goal: Goal, pilot: Pilot, settings: Settings) -> Pilot | None:
    """The exact solution, if it has no more than so many support vectors."""
    if len(pilot.support) > count:
        return None
    exact = _solve(bound, goal, EXACT_TOL, EXACT_STEPS, settings)
    return exact if len(exact.support) <= count and exact.reports and all_converged(exact.reports) else None


def _solve(bound: BoundTiles, goal: Goal, tol: float, steps_each: int, settings: Settings) -> Pilot:
    posed = [goal.exact_problem(column) for column in range(goal.columns)]
    problems = {column: each for column, each in enumerate(posed) if isinstance(each, Problem)}
    intercepts = np.array([0.0 if isinstance(each, Problem) else each for each in posed])
    if not problems:
        return Pilot(np.zeros(0, np.intp), np.zeros((goal.columns, 0)), intercepts, [])

    first = next(iter(problems.values()))
    size = float(np.abs(first.variables()["linear"]).mean()) or 1.0
    quiet = settings._replace(tol=tol * size, max_iter=steps_each * first.size, callback=None, verbose=False)
    solutions = solve_all(bound, Plan.of(list(problems.values())), quiet, Solutions(len(problems), bound.rows))
    reports = list(usable_reports(solutions, bound, quiet))
    support, solved, _ = solutions.support()
    weights = np.zeros((goal.columns, len(support)))
    weights[list(problems)] = solved
    intercepts[list(problems)] = solutions.outcomes["intercept"]
    return Pilot(support, weights, intercepts, reports)


def _whole(kernel: TiledKernel, X: Data, pilot: Pilot) -> KernelExpansion:
    """The solution as it is. One without support vectors gets a row of no weight, so that there is one to move."""
    if not len(pilot.support):
        pilot = pilot._replace(support=np.zeros(1, np.intp), weights=np.zeros((len(pilot.intercepts), 1)))
    return expansion(kernel, to_dense(X[pilot.support]).astype(np.float64), pilot.weights, pilot.intercepts)


def _cut_down(bound: BoundTiles, X: Data, pilot: Pilot, count: int, deadline: float, team: Team) -> KernelExpansion:
    """The pilot's projection onto the best `count` rows. An indefinite kernel has no norm to choose them by."""
    kernel = bound.kernel
    most = max(CANDIDATES, count)
    candidates = np.union1d(pilot.support[:most], np.arange(min(X.shape[0], most)))
    is_tame = np.asarray(bound.matrix.norms)[candidates] < WILDEST_NORM
    candidates = candidates[is_tame] if is_tame.any() else candidates
    source = bound.tiles(team)
    values = np.array([source.apply_array(pilot.support[b != 0], b[b != 0], candidates, True) for b in pilot.weights])
    if not all_finite(values):
        raise overflow_error("The kernel's values overflow float64.")
    masses = np.abs(pilot.weights).sum(axis=1, keepdims=True)
    evened = values / np.sqrt(np.where(masses > 0, masses, 1))  # or a small class would get no vector
    chosen = (
        kernel_pivots(bound, candidates, evened, count, team, deadline=deadline) if kernel.is_definite else slice(count)
    )
    vectors = X[candidates[chosen]]
    blank = expansion(kernel, vectors, np.zeros((len(values), vectors.shape[0])), pilot.intercepts)
    placed = PlacedFunction(blank, 1.0, 0.0, team)
    placed.span.interpolate(values[:, chosen])
    return placed.function()
