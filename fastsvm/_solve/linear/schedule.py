"""Solving a linear fit's problems, side by side."""

from collections.abc import Callable
from functools import partial

from fastsvm._core.runtime import Team
from fastsvm._planning import routes
from fastsvm._planning.costs import USUAL_PASSES
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.linear.classes import LinearSolution
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings


def solve_each(
    count: int, solve: Callable[[int, StoppingRule, Team], LinearSolution], settings: Settings, cost: float
) -> list[LinearSolution]:
    """Call `solve(index, stopping, team)` for each problem. `cost` is about the nanoseconds of one that is not hard."""
    most_workers = settings.threads if settings.callback is None else 1

    def work(team: Team, index: int) -> LinearSolution:
        stopping = StoppingRule(settings, monitor.observer(index))
        solution = solve(index, stopping, team)
        monitor.finish(index, stopping.gap, stopping.support)
        return solution

    def count_workers(problems: int, cost: float) -> int:
        return min(problems, most_workers) if routes.repays_workers(problems, cost) else 1

    def solve_some(indices: range, workers: int) -> list[LinearSolution]:
        return map_on_workers(lambda team: partial(work, team), indices, workers, settings.threads)

    with Monitor(count, settings.tol, settings.callback, settings.verbose) as monitor:
        workers = count_workers(count, cost)
        if workers > 1 or count <= 2 or most_workers == 1:
            return solve_some(range(count), workers)
        (first,) = solve_some(range(1), 1)  # it shows whether the problems are hard
        workers = count_workers(count - 1, cost * first.report.iterations / USUAL_PASSES)
        return [first, *solve_some(range(1, count), workers)]
