"""Solving a linear fit's problems, side by side."""

from collections.abc import Callable
from functools import partial

from fastsvm._core.runtime import Team
from fastsvm._planning import routes
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.linear.classes import LinearSolution
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings


def solve_each(
    count: int, solve: Callable[[int, StoppingRule, Team], LinearSolution], settings: Settings, cost: float
) -> list[LinearSolution]:
    """Call `solve(index, stopping, team)` for each problem. `cost` is about the nanoseconds that one takes."""

    def work(team: Team, index: int) -> LinearSolution:
        stopping = StoppingRule(settings, monitor.observer(index))
        solution = solve(index, stopping, team)
        monitor.finish(index, stopping.gap, stopping.support)
        return solution

    is_shared = settings.callback is None and routes.repays_workers(count, cost)
    workers = min(count, settings.threads) if is_shared else 1
    with Monitor(count, settings.tol, settings.callback, settings.verbose) as monitor:
        return map_on_workers(lambda team: partial(work, team), range(count), workers, settings.threads)
