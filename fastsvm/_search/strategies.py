"""Which candidates a race is given. Each strategy returns a search's attributes."""

from itertools import chain
from typing import Any

import numpy as np

from fastsvm._search.grid import Grid
from fastsvm._search.race import Race
from fastsvm._search.results import choose, edges_of
from fastsvm._selection.engine import Candidate
from fastsvm._solve.report import warn_unless_converged

MOST_MOVES = 16
LEAST_GAIN = 0.05  # of the scores' spread over the folds, for a climb to go on
LAST_DIGIT = 1e-4  # of the score: less is no gain, however steady


def try_all(race: Race, grids: list[Grid], widenings: int, tol: float) -> dict[str, Any]:
    """Try every candidate. So many times, a default range grows while the best one is on its edge.

    A tie goes to the earlier candidate, so widening ends when it gains nothing.
    """
    for _ in range(1 + widenings):
        untried = [candidate for candidate in _candidates_of(grids) if candidate not in race.candidates]
        if not untried:
            break
        race.run(untried)
        results = race.results()
        _grid_of(grids, race.best()[0]).widen(edges_of(results))
    _warn_of_fits(race, tol)
    return choose(results)


def halve_and_climb(race: Race, grids: list[Grid], tol: float) -> dict[str, Any]:
    """Race coarse grids, and then move from the winner to its best neighbour, while that gains.

    The climb is on all the rows, because the best C and gamma of a subsample are not theirs.
    """
    race.run_many(_candidates_of(grids))
    winner = _grid_of(grids, race.best()[0])
    rivals = [grid for grid in grids if "gamma" in grid.counted and _kernel_of(grid) != _kernel_of(winner)]
    _climb(race, winner)
    if rivals:
        _try_narrower_kernel(race, rivals)
    _warn_of_fits(race, tol)
    return choose(race.results())


def _kernel_of(grid: Grid) -> str | None:
    return grid.marks.get("kernel")


def _try_narrower_kernel(race: Race, rivals: list[Grid]) -> None:
    """Give the best of the other kernels its climb too, if it may have lost only for want of a larger gamma."""
    start, _ = race.best(lambda candidate: any(grid.holds(candidate) for grid in rivals))
    grid = _grid_of(rivals, start)
    if start["gamma"] < max(grid.axes["gamma"]):
        return
    narrower = max(grid.neighbours(start), key=lambda candidate: (candidate["gamma"], candidate["C"]))
    race.run_fully([start, narrower])
    if race.best(grid.holds)[0] == narrower:
        _climb(race, grid, grid.neighbours(start).index(narrower))


def _climb(race: Race, grid: Grid, direction: int | None = None) -> None:
    """After a gain it goes straight on, and looks around again only when that stops gaining.

    `direction` is that of the last gain, as a place among the neighbours.
    """
    for _ in range(MOST_MOVES):
        start, scores = race.best(grid.holds)
        around = grid.neighbours(start)
        race.run_fully(around if direction is None else [around[direction]])
        best, new_scores = race.best(grid.holds)
        with np.errstate(invalid="ignore"):
            least_gain = max(LEAST_GAIN * scores.std(), LAST_DIGIT * abs(scores.mean()))
            has_gained = best != start and new_scores.mean() - scores.mean() > least_gain
        if not has_gained and direction is None:
            return
        direction = around.index(best) if has_gained else None


def _candidates_of(grids: list[Grid]) -> list[Candidate]:
    return list(chain.from_iterable(grid.candidates() for grid in grids))


def _grid_of(grids: list[Grid], candidate: Candidate) -> Grid:
    return next(grid for grid in grids if grid.holds(candidate))


def _warn_of_fits(race: Race, tol: float) -> None:
    warn_unless_converged([trial.worst for trials in race.trials for trial in trials], tol)
