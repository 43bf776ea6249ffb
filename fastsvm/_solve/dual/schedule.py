"""Solving a kernel fit's problems, each worker with a solver of its own."""

import time
from collections.abc import Callable

import numpy as np

from fastsvm._core.dual import Solutions as Solutions
from fastsvm._core.dual import Solver
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels.base import BoundKernel
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Indices
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.dual.solution import Plan, ProblemSolver
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings

BATCHES_PER_WORKER = 64  # enough that the workers end together


def solve_all(bound: BoundKernel, plan: Plan, settings: Settings, solutions: Solutions) -> Solutions:
    count, workers = len(plan.sizes), count_workers(bound, plan.sizes, settings)
    if is_reused := plan.shares_rows and isinstance(bound, BoundTiles) and bound.gram is None:
        workers = routes.count_caches(bound.shape, workers, settings.cache_bytes)
    pairs = None if settings.callback is not None or settings.verbose else plan.plain_pairs
    order = np.argsort(-plan.sizes, kind="stable") if workers > 1 else np.arange(count)
    size = -(-count // (BATCHES_PER_WORKER * workers)) if workers > 1 else count

    def make_work(team: Team) -> Callable[[int], None]:
        source = RowCache(bound.source(team), settings.cache_bytes / workers)
        solver = make_solver(source, bound.needs_float64, settings, is_reused, bound.tiny)
        own = ProblemSolver(solver, team, plan, bound.is_definite)
        if pairs is not None:
            trainer = own.trainer()
            return lambda batch: trainer.solve_pairs(pairs, order[batch * size : (batch + 1) * size], solutions)

        def work(batch: int) -> None:
            for index in order[batch * size : (batch + 1) * size].tolist():
                solutions.put(index, *(solution := own.solve(index, monitor.observer(index))))
                monitor.finish(index, solution.outcome["violation"], len(solution.rows))

        return work

    with Monitor(count, settings.tol, settings.callback, settings.verbose, settings.unit) as monitor:
        map_on_workers(make_work, range(-(-count // size)), workers, settings.threads)
    return solutions


def count_workers(bound: BoundKernel, sizes: Indices, settings: Settings) -> int:
    if settings.callback is not None:  # it sees the problems in order, on the caller's thread
        return 1
    if min(settings.threads, len(sizes)) == 1 or not routes.repays_threads(routes.dual_cost(sizes, bound.value_cost)):
        return 1
    largest = np.sort(sizes)[::-1][: settings.threads]
    return max(1, int(np.searchsorted(np.cumsum(largest), bound.worker_rows, side="right")))


def make_solver(source: RowCache, precise: bool, settings: Settings, is_reused: bool = False, tiny: int = 0) -> Solver:
    return Solver(
        source,
        tol=settings.tol * settings.unit,
        precise=precise,
        shrinking=settings.shrinking,
        max_steps=settings.max_iter,
        seconds=settings.deadline - time.monotonic(),
        is_reused=is_reused,
        tiny=tiny,
    )
