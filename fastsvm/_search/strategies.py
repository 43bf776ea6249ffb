"""Which candidates a race is given. Each strategy returns a search's attributes."""

from itertools import chain
from typing import Any

import numpy as np

from fastsvm._search.grid import Grid
from fastsvm._search.race import Race
from fastsvm._search.results import choose, edges_of
from fastsvm._selection.engine import Candidate
from fastsvm._solve.report import warn_unless_converged

MOST_MOVES = 8
LEAST_GAIN = 0.02  # of the scores' spread over the folds, for a climb to go on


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
    race.run(_candidates_of(grids))
    for _ in range(MOST_MOVES):
        best, scores = race.best()
        race.run_fully(_grid_of(grids, best).neighbours(best))
        with np.errstate(invalid="ignore"):
            has_gained = race.best()[1].mean() - scores.mean() > LEAST_GAIN * scores.std()
        if not has_gained:
            break
    _warn_of_fits(race, tol)
    return choose(race.results())


def _candidates_of(grids: list[Grid]) -> list[Candidate]:
    return list(chain.from_iterable(grid.candidates() for grid in grids))


def _grid_of(grids: list[Grid], candidate: Candidate) -> Grid:
    return next(grid for grid in grids if grid.holds(candidate))


def _warn_of_fits(race: Race, tol: float) -> None:
    warn_unless_converged([trial.worst for trials in race.trials for trial in trials], tol)
