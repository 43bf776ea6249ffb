"""Solving a kernel fit's problems, each worker with a solver of its own."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsvm._core.dual import Solutions as Solutions
from fastsvm._core.dual import Solver
from fastsvm._core.kernel import ClassBlocks, PairSource, RowCache
from fastsvm._core.runtime import Team
from fastsvm._kernels.base import BoundKernel
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._planning import routes
from fastsvm._planning.costs import dual_cost, sum_of_squares
from fastsvm._runtime.arrays import Indices
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.dual.formulations import PairProblems
from fastsvm._solve.dual.solution import Plan, ProblemSolver
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings

BATCHES_PER_WORKER = 64  # enough that the workers end together


class Shortcuts(NamedTuple):
    """The keywords of `Solver` that save it work. It explains them."""

    is_reused: bool = False
    tiny: int = 0
    batched: int = 0
    originals: Indices | None = None


NO_SHORTCUTS = Shortcuts()


def solve_all(bound: BoundKernel, plan: Plan, settings: Settings, solutions: Solutions) -> Solutions:
    """Solve the plan's problems into `solutions`, and return those."""
    workers = count_workers(bound, plan.sizes, settings)
    blocks, block_bytes = _class_blocks(bound, plan, settings)
    cache_bytes = settings.row_cache_bytes(bound.rows) - block_bytes
    is_reused = False  # a worker's cache serves one problem after another
    if plan.shares_rows and isinstance(bound, BoundTiles) and bound.gram is None:
        is_reused = True
        if routes.shares_caches(bound.shape):
            whole_caches = cache_bytes // (4 * bound.rows**2)
            workers = int(np.clip(whole_caches, 1, workers))
    is_watched = settings.callback is not None or settings.verbose
    pairs = None if is_watched else plan.plain_pairs
    batches = _batches(plan.sizes, workers)

    def make_work(team: Team) -> Callable[[int], None]:
        source = bound.source(team) if blocks is None else PairSource(blocks, bound.source(team), bound.source(team))
        cache = RowCache(source, cache_bytes / workers)
        solver = make_solver_for(bound, plan, cache, settings, is_reused)
        own = ProblemSolver(solver, team, plan, bound.is_definite)
        if pairs is not None:
            trainer = own.trainer()
            return lambda batch: trainer.solve_pairs(pairs, batches[batch], solutions)

        def work(batch: int) -> None:
            for index in batches[batch].tolist():
                solution = own.solve(index, monitor.observer(index))
                solutions.put(index, *solution)
                monitor.finish(index, solution.outcome["violation"], len(solution.rows))

        return work

    with Monitor(len(plan.sizes), settings.tol, settings.callback, settings.verbose, settings.unit) as monitor:
        map_on_workers(make_work, range(len(batches)), workers, settings.threads)
    return solutions


def _class_blocks(bound: BoundKernel, plan: Plan, settings: Settings) -> tuple[ClassBlocks | None, float]:
    """Room for the values within each class, if the plan's pairs should share them, and the bytes that it may take."""
    if not (isinstance(bound, BoundTiles) and isinstance(plan.problems, PairProblems)):
        return None, 0
    pairs = plan.problems.pairs
    room = routes.class_block_bytes(bound.shape, pairs.classes, settings.row_cache_bytes(bound.rows))
    if not room or bound.needs_float64 or bound.kernel.is_linear:
        return None, 0
    members, starts = pairs.members_by_class()
    size = 4 * sum_of_squares(np.diff(starts))
    if size > room:
        return None, 0
    return ClassBlocks(members, starts, bound.rows), size


def _batches(sizes: Indices, workers: int) -> list[Indices]:
    """The problems, in the lots that workers claim. Several workers take the largest problems first."""
    if workers == 1:
        return [np.arange(len(sizes))]
    order = np.argsort(-sizes, kind="stable")
    length = math.ceil(len(sizes) / (BATCHES_PER_WORKER * workers))
    return [order[start : start + length] for start in range(0, len(sizes), length)]


def count_workers(bound: BoundKernel, sizes: Indices, settings: Settings) -> int:
    """How many of these problems to solve side by side. The largest ones' packed rows must fit in memory together."""
    if settings.callback is not None:  # it sees the problems in order, on the caller's thread
        return 1
    if min(settings.threads, len(sizes)) == 1 or not routes.repays_threads(dual_cost(sizes, bound.value_cost)):
        return 1
    largest = np.sort(sizes)[::-1][: settings.threads]
    return max(1, int(np.searchsorted(np.cumsum(largest), bound.worker_rows, side="right")))


def make_solver_for(bound: BoundKernel, plan: Plan, cache: RowCache, settings: Settings, is_reused: bool) -> Solver:
    """A solver with every shortcut that suits this kernel and plan."""
    batched = 0 if plan.shares_rows else bound.batched  # batches need a cache of their own, which others cannot read
    shortcuts = Shortcuts(is_reused, bound.tiny, batched, bound.originals)
    return make_solver(cache, bound.needs_float64, settings, shortcuts)


def make_solver(source: RowCache, precise: bool, settings: Settings, shortcuts: Shortcuts = NO_SHORTCUTS) -> Solver:
    return Solver(
        source,
        choose_routes,
        tol=settings.tol * settings.unit,
        precise=precise,
        shrinking=settings.shrinking,
        max_steps=settings.max_iter,
        seconds=settings.deadline - time.monotonic(),
        **shortcuts._asdict(),
    )


def choose_routes(has_quick_rows: bool, is_costly: bool, is_indexed: bool) -> dict[str, int]:
    """The routes that the cost model opens to the solver, on a source of this kind: OpenRoutes in solver.pxi."""
    return {
        "starts_lazily": routes.starts_lazily(has_quick_rows),
        "solves_whole_blocks": routes.solves_whole_blocks(),
        "gathers_neighbourhoods": routes.gathers_neighbourhoods(),
        "gathers_afresh": routes.gathers_afresh(is_indexed, is_costly),
        "computes_own_rows": routes.computes_own_rows(has_quick_rows, is_costly),
        "caches_eagerly": routes.caches_eagerly(is_costly),
        "pivots_slow_blocks": routes.pivots_slow_blocks(),
        "mirrors_proof": routes.mirrors_proof(),
    }
