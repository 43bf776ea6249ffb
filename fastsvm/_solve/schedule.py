"""Solving a fit's problems: side by side in lanes, each lane with a team and a solver of its own."""

from __future__ import annotations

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
from fastsvm._solve.progress import Callback, Monitor
from fastsvm._solve.solution import Job, Solution, solve
from fastsvm._solve.spaces import Space


class Settings(NamedTuple):
    tol: float
    shrinking: bool
    max_iter: int
    deadline: float  # on time.monotonic()
    cache_bytes: float
    threads: int
    callback: Callback | None
    verbose: bool


def solve_all(space: Space, jobs: Sequence[Job], settings: Settings) -> list[Solution]:
    sizes, order = [job.problem.size for job in jobs], range(len(jobs))
    lanes = _count_lanes(space, sizes, settings)
    waiting = deque(sorted(order, key=lambda index: -sizes[index]) if lanes > 1 else order)
    solutions: dict[int, Solution] = {}

    def run_lane(team: Team) -> None:
        solver = _make_solver(space, team, settings, lanes, len(jobs))
        while (index := _take(waiting)) is not None:
            solutions[index] = solution = solve(solver, jobs[index], monitor.observer(index), space.is_convex)
            monitor.finish(index, solution.report.violation, len(solution.rows))

    with Monitor(len(jobs), settings.tol, settings.callback, settings.verbose) as monitor:
        _run_side_by_side(run_lane, [Team((settings.threads + lane) // lanes) for lane in range(lanes)])
    return [solutions[index] for index in order]


def _count_lanes(space: Space, sizes: list[int], settings: Settings) -> int:
    if settings.callback is not None:  # it sees the problems in order, on the caller's thread
        return 1
    largest = sorted(sizes, reverse=True)[: settings.threads]
    return max(1, int(np.searchsorted(np.cumsum(largest), space.lane_rows, side="right")))


def _take(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _make_solver(space: Space, team: Team, settings: Settings, lanes: int, problems: int) -> Solver:
    """A row cache or a large block, never both. The block's size changes the steps, so it ignores `lanes`."""
    return Solver(
        with_cache(space.source(team), settings.cache_bytes / lanes),
        tol=settings.tol,
        precise=space.needs_float64,
        shrinking=settings.shrinking,
        max_steps=settings.max_iter,
        seconds=settings.deadline - time.monotonic(),
        block_bytes=settings.cache_bytes / problems,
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
