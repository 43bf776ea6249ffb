"""Solving a kernel fit's problems, each worker with a solver of its own."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from fastsvm._core.dual import Solver
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels.base import BoundKernel
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.dual.solution import Job, Solution, solve
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings


def solve_all(bound: BoundKernel, jobs: Sequence[Job], settings: Settings) -> list[Solution]:
    sizes, order = [job.problem.size for job in jobs], range(len(jobs))
    workers = count_workers(bound, sizes, settings)

    def make_work(team: Team) -> Callable[[int], Solution]:
        source = RowCache(bound.source(team), settings.cache_bytes / workers)
        solver = make_solver(source, bound.needs_float64, settings)

        def work(index: int) -> Solution:
            solution = solve(solver, team, jobs[index], monitor.observer(index), bound.is_definite)
            monitor.finish(index, solution.report.violation, len(solution.rows))
            return solution

        return work

    largest_first = sorted(order, key=lambda index: -sizes[index])
    with Monitor(len(jobs), settings.tol, settings.callback, settings.verbose) as monitor:
        return map_on_workers(make_work, largest_first if workers > 1 else order, workers, settings.threads)


def count_workers(bound: BoundKernel, sizes: list[int], settings: Settings) -> int:
    if settings.callback is not None:  # it sees the problems in order, on the caller's thread
        return 1
    largest = sorted(sizes, reverse=True)[: settings.threads]
    return max(1, int(np.searchsorted(np.cumsum(largest), bound.worker_rows, side="right")))


def make_solver(source: RowCache, precise: bool, settings: Settings, is_reused: bool = False) -> Solver:
    return Solver(
        source,
        tol=settings.tol,
        precise=precise,
        shrinking=settings.shrinking,
        max_steps=settings.max_iter,
        seconds=settings.deadline - time.monotonic(),
        is_reused=is_reused,
    )
