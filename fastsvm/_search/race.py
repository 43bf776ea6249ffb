"""Scoring a search's candidates on its folds, with or without halving."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Floats, Indices
from fastsvm._search.results import Trial, tabulate
from fastsvm._selection.engine import Candidate, Fitted, Progress, Route, cross_validate
from fastsvm._selection.folds import Fold
from fastsvm._selection.scorers import FoldScorer

HALVING_FACTOR = 3
FEWEST_ROWS = 300  # that a round of halving trains on
FEWEST_ROWS_A_CLASS = 20
FIRST_FOLDS = 2
FINALISTS = 10
SMALL_TABLES_SHARE = 2 / 3  # of the rows, where a third would be too few


@dataclass
class Race:
    """Runs candidates, and keeps their trials.

    Successive halving (Jamieson and Talwalkar 2016, "Non-stochastic best arm identification and hyperparameter
    optimization") triples the rows in each round, and keeps the best third of the candidates.
    """

    route: Route
    folds: list[Fold]
    labels: Indices  # all zero for a regressor
    score: FoldScorer
    is_halving: bool
    is_verbose: bool
    fewest_rows: float = 0  # that a round of halving trains on, if the usual are too few
    candidates: list[Candidate] = field(default_factory=list)  # all that have been run
    trials: list[list[Trial]] = field(default_factory=list)  # of each candidate's last round, by fold
    sizes: list[float] = field(default_factory=list)  # the mean number of rows that those trained on

    def run(self, candidates: list[Candidate]) -> None:
        """Try new candidates."""
        alive = self._enter(candidates)
        for rounds_left in range(self._count_early_rounds(len(candidates)), 0, -1):
            self._run_round(alive, self._thinned(self.folds, HALVING_FACTOR**-rounds_left))
            alive = self._best_of(alive, math.ceil(len(alive) / HALVING_FACTOR))
        self._run_round(alive, self.folds)

    def run_many(self, candidates: list[Candidate]) -> None:
        """Try new candidates, by a steeper halving. It has an early round however few the rows are. The first round has
        only some of the folds, and the last only a few candidates."""
        alive = self._enter(candidates)
        rounds = self._count_early_rounds(len(candidates))
        shares = [HALVING_FACTOR**-rounds_left for rounds_left in range(rounds, 0, -1)] or [SMALL_TABLES_SHARE]
        folds = self.folds[:FIRST_FOLDS]
        for share in shares if len(candidates) > FINALISTS else ():
            self._run_round(alive, self._thinned(folds, share), is_early=True)
            alive = self._best_of(alive, FINALISTS if share == shares[-1] else math.ceil(len(alive) / HALVING_FACTOR))
            folds = self.folds
        self._run_round(alive, self.folds)

    def run_fully(self, candidates: list[Candidate]) -> None:
        """Try candidates on all the rows, whether they are new or halving dropped them."""
        for candidate in candidates:
            if candidate not in self.candidates:
                self._enter([candidate])
        places = sorted(set(map(self.candidates.index, candidates)))
        unfinished = [place for place in places if self.sizes[place] < _mean_size(self.folds)]
        if unfinished:
            self._run_round(unfinished, self.folds)

    def best(self, is_eligible: Callable[[Candidate], bool] = bool) -> tuple[Candidate, Floats]:
        """The best of the candidates that lasted longest, and its score on each fold. A tie goes to the earliest."""
        places = [place for place, candidate in enumerate(self.candidates) if is_eligible(candidate)]
        place = max(places, key=lambda place: (self.sizes[place], self._merit(place)))
        return self.candidates[place], np.array([trial.score for trial in self.trials[place]])

    def results(self) -> dict[str, Any]:
        return tabulate(self.candidates, self.trials, np.array(self.sizes) if self.is_halving else None)

    def _thinned(self, folds: list[Fold], share: float) -> list[Fold]:
        return [fold.thinned(share, self.labels) for fold in folds]

    def _enter(self, candidates: list[Candidate]) -> list[int]:
        first = len(self.candidates)
        self.candidates += candidates
        self.trials += [[] for _ in candidates]
        self.sizes += [0.0 for _ in candidates]
        return list(range(first, len(self.candidates)))

    def _count_early_rounds(self, candidates: int) -> int:
        """How many rounds come before the one on all the rows. Two candidates are left for that, at least."""
        if not self.is_halving:
            return 0
        rows = min(len(fold.train) for fold in self.folds)
        fewest_rows = max(self.fewest_rows, FEWEST_ROWS, FEWEST_ROWS_A_CLASS * (self.labels.max() + 1))
        largest_factor = min(candidates / 2, rows / fewest_rows)
        return int(math.log(max(1, largest_factor), HALVING_FACTOR))

    def _run_round(self, places: list[int], folds: list[Fold], is_early: bool = False) -> None:
        candidates = [self.candidates[place] for place in places]
        progress = Progress("search", len(candidates) * len(folds)) if self.is_verbose else None
        found = cross_validate(self.route, candidates, folds, self._judge, progress)
        size = _mean_size(folds)
        if is_early:  # tiny classes cannot be thinned, and these must still rank below the finalists
            size = min(size, _mean_size(self.folds) - 1)
        for place, trials in zip(places, found, strict=True):
            self.trials[place] = trials
            self.sizes[place] = size

    def _judge(self, fitted: Fitted) -> Trial:
        began = time.perf_counter()
        score = self.score(fitted)
        score_seconds = time.perf_counter() - began
        worst = max(fitted.model.report_, key=lambda report: (not report.converged, report.violation))
        return Trial(score, fitted.seconds, score_seconds, worst)

    def _best_of(self, places: list[int], kept: int) -> list[int]:
        """The best ones, in their order."""
        return sorted(sorted(places, key=self._merit, reverse=True)[:kept])

    def _merit(self, place: int) -> float:
        mean = np.mean([trial.score for trial in self.trials[place]])
        return float(np.nan_to_num(mean, nan=-np.inf))


def _mean_size(folds: list[Fold]) -> float:
    return float(np.mean([len(fold.train) for fold in folds]))
