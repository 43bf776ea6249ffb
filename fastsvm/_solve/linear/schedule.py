"""Solving a linear fit's problems, side by side."""

from collections.abc import Callable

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

    def work(team: Team, index: int) -> LinearSolution:
        stopping = StoppingRule(settings, monitor.observer(index))
        solution = solve(index, stopping, team)
        monitor.finish(index, stopping.gap, stopping.support)
        return solution

    def solve_some(indices: range, cost: float) -> list[LinearSolution]:
        is_shared = may_share and routes.repays_workers(len(indices), cost)
        workers = min(len(indices), settings.threads) if is_shared else 1

        def make_work(team: Team) -> Callable[[int], LinearSolution]:
            return lambda place: work(team, indices[place])

        return map_on_workers(make_work, range(len(indices)), workers, settings.threads)

    may_share = settings.callback is None and settings.threads > 1
    is_in_doubt = may_share and count > 2 and not routes.repays_workers(count, cost)
    with Monitor(count, settings.tol, settings.callback, settings.verbose) as monitor:
        if not is_in_doubt:
            return solve_some(range(count), cost)
        (first,) = solve_some(range(1), cost)  # it shows whether the problems are hard
        return [first, *solve_some(range(1, count), cost * first.report.iterations / USUAL_PASSES)]
