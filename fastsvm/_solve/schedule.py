"""Solving a fit's problems: side by side in lanes, each lane with a team and a solver of its own."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fastsvm._core.cache import with_cache
from fastsvm._core.solver import Solver
from fastsvm._core.team import Cancelled, Team
from fastsvm._solve.dual import Problem
from fastsvm._solve.kernel import Embedding
from fastsvm._solve.progress import Callback, Monitor
from fastsvm._solve.report import Report, make_report
from fastsvm._types import Floats, Indices

FREE_PACKED_VALUES = 1 << 24  # lanes may pack this many numbers, however small the input is


class Settings(NamedTuple):
    tol: float
    shrinking: bool
    max_iter: int
    deadline: float  # on time.monotonic()
    cache_bytes: float
    threads: int
    callback: Callback | None
    verbose: bool


class Solution(NamedTuple):
    """f(x) = sum of weights K(rows, x) + intercept."""

    rows: Indices
    weights: Floats
    intercept: float
    margin: float  # 2 / |w| in feature space
    report: Report


def solve_all(embedding: Embedding, problems: Sequence[Problem], settings: Settings) -> list[Solution]:
    lanes = _count_lanes(embedding, problems, settings)
    order = range(len(problems))
    waiting = deque(sorted(order, key=lambda index: -problems[index].size) if lanes > 1 else order)
    solutions: dict[int, Solution] = {}

    def run_lane(team: Team) -> None:
        solver = _make_solver(embedding, team, settings, lanes, len(problems))
        while (index := _take(waiting)) is not None:
            solutions[index] = _solve(solver, problems[index], index, monitor, embedding.kernel.is_convex)

    with Monitor(len(problems), settings.tol, settings.callback, settings.verbose) as monitor:
        _run_side_by_side(run_lane, [Team((settings.threads + lane) // lanes) for lane in range(lanes)])
    return [solutions[index] for index in order]


def _count_lanes(embedding: Embedding, problems: Sequence[Problem], settings: Settings) -> int:
    """A lane packs its problem's rows, and all lanes together may hold one copy of the input."""
    if settings.callback is not None:  # it sees the problems in order, on the caller's thread
        return 1
    largest = sorted((problem.size for problem in problems), reverse=True)[: settings.threads]
    room = max(embedding.rows, FREE_PACKED_VALUES // embedding.features)
    return max(1, int(np.searchsorted(np.cumsum(largest), room, side="right")))


def _take(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _make_solver(embedding: Embedding, team: Team, settings: Settings, lanes: int, problems: int) -> Solver:
    """A row cache or a large block, never both. The block's size changes the steps, so it ignores `lanes`."""
    return Solver(
        with_cache(embedding.source(team), settings.cache_bytes / lanes),
        tol=settings.tol,
        precise=embedding.needs_float64,
        shrinking=settings.shrinking,
        max_steps=settings.max_iter,
        seconds=settings.deadline - time.monotonic(),
        block_bytes=settings.cache_bytes / problems,
    )


def _solve(solver: Solver, problem: Problem, index: int, monitor: Monitor, is_convex: bool) -> Solution:
    variables = problem.variables()
    result = solver.solve(variables, problem.is_cone, monitor.observer(index))
    report = make_report(result, is_cone=problem.is_cone, is_convex=is_convex)
    monitor.finish(index, report.violation, result["support"])
    values = variables["value"]
    support = values.nonzero()[0]
    margin = 2 / math.sqrt(result["quadratic"]) if result["quadratic"] > 0 else math.inf
    return Solution(
        variables["row"][support], values[support], result["offsets"][0], margin if is_convex else math.nan, report
    )


def _run_side_by_side(work: Callable[[Team], None], teams: list[Team]) -> None:
    """The first team works on this thread. An error in any lane, or Ctrl-C, stops them all."""
    errors: list[BaseException] = []

    def fail(error: BaseException) -> None:
        errors.append(error)
        for team in teams:
            team.cancel()

    def lane(team: Team) -> None:
        try:
            with suppress(Cancelled), team:
                work(team)
        except BaseException as error:
            fail(error)

    threads = [threading.Thread(target=lane, args=(team,), name="fastsvm", daemon=True) for team in teams[1:]]
    try:
        with suppress(RuntimeError):  # the system has no more threads; fewer lanes do the same work
            for thread in threads:
                thread.start()
        lane(teams[0])
        _join(threads)
    except BaseException as error:
        fail(error)
        _join(threads)
    if errors:
        raise errors[0]


def _join(threads: list[threading.Thread]) -> None:
    for thread in threads:
        if thread.ident is not None:
            thread.join()
