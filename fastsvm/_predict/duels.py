"""One-vs-one labels, from a part of the pairs.

A class that beats every other has more votes than any, however the other pairs come out. So each row names a likely
*champion*, and only that class's pairs are evaluated, which takes a third or so of the support vectors. If it loses,
the class that beat it by most has the next turn.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastsvm._core.kernel import Expansion, Matrix
from fastsvm._core.runtime import Team
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.pairs import class_starts, pair_sides
from fastsvm._model.weights import Weights
from fastsvm._predict.bound import SignedSums
from fastsvm._predict.evaluators import BATCH_VALUES
from fastsvm._predict.linear import products
from fastsvm._predict.tiles import PackedVectors
from fastsvm._runtime.arrays import Data, Floats, Indices, sample_rows
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.workers import map_on_workers

TURNS = 3
UNDECIDED = -1
MEAN_ROWS = 256  # of a class's support vectors
FLOAT64_EPSILON = 2.0**-52


class Card(NamedTuple):
    """A class's pairs, with a column for each rival. A positive value is in its favour."""

    vectors: Indices  # the support vectors that they need
    sums: SignedSums
    intercepts: Floats  # (classes,): infinite against the class itself


class Contest(NamedTuple):
    """A batch of rows, and how each stands. Workers write to different rows."""

    targets: Matrix
    coefficients: Floats  # (rows,): the targets' error coefficients
    champions: Indices  # (rows,): the class that has the next turn
    winners: Indices  # (rows,): UNDECIDED, until a champion has won


class Duels:
    """Finds the rows' outright winners. `rough` and `exact` are the support vectors. Threads may share one."""

    def __init__(self, function: KernelExpansion, weights: Weights, rough: PackedVectors, exact: PackedVectors) -> None:
        self.bound = rough.bound
        self.rough = rough
        self.exact = exact
        counts = np.asarray(function.counts)
        self.classes = len(counts)
        self.batch_rows = BATCH_VALUES // (8 + self.classes)

        sides = pair_sides(self.classes)
        self.cards = [self._card(champion, sides, weights, function.intercepts) for champion in range(self.classes)]
        self._expansions: dict[tuple[int, bool], Expansion] = {}  # by champion and precision

        # The nearest mean m has the largest x.m - |m|^2 / 2.
        means = np.array([_mean(function.vectors[start:stop]) for start, stop in pairwise(class_starts(counts))])
        self.means = np.ascontiguousarray(means.T)
        self.mean_offsets = -np.square(means).sum(axis=1) / 2

    def winners(self, X: Data, n_jobs: int | None) -> Indices:
        """Each row's class, or UNDECIDED if none was found that surely beats all the others."""
        step = self.batch_rows
        threads = thread_count(n_jobs)
        return np.concatenate([self._batch_winners(X[at : at + step], threads) for at in range(0, X.shape[0], step)])

    def _batch_winners(self, X: Data, threads: int) -> Indices:
        with Team(threads) as team, np.errstate(all="ignore"):
            targets = self.bound.view(X, team)
            champions = products(X, self.means, self.mean_offsets, team).argmax(axis=1)
            coefficients = self.bound.target_coefficients(targets, team)
            self.rough.rows(team)  # packed now, and not by every worker
        contest = Contest(targets, coefficients, champions, np.full(X.shape[0], UNDECIDED))
        rows = np.flatnonzero(np.isfinite(coefficients))
        for _ in range(TURNS):
            if not len(rows):
                break
            rows = self._take_turn(contest, rows, threads)
        return contest.winners

    def _take_turn(self, contest: Contest, rows: Indices, threads: int) -> Indices:
        """Try each row's champion, and return the rows in which it surely lost."""
        champions = contest.champions[rows]
        groups = [rows[champions == each] for each in range(self.classes)]
        groups = [group for group in groups if len(group)]
        largest_first = sorted(range(len(groups)), key=lambda index: -len(groups[index]))

        def make_work(team: Team) -> Callable[[int], Indices]:
            return lambda index: self._duel(contest, groups[index], team)

        return np.concatenate(map_on_workers(make_work, largest_first, min(threads, len(groups)), threads))

    def _duel(self, contest: Contest, rows: Indices, team: Team) -> Indices:
        """Try one champion on its rows. Note its wins, and return the rows that it lost, which get a new champion."""
        champion = int(contest.champions[rows[0]])
        lost = []
        for vectors in (self.rough, self.exact):
            values, errors = self._values(champion, vectors, contest, rows, team)
            has_won = (values > errors).all(axis=1)
            has_lost = (values < -errors).any(axis=1)
            contest.winners[rows[has_won]] = champion
            contest.champions[rows[has_lost]] = values[has_lost].argmin(axis=1)
            lost.append(rows[has_lost])
            rows = rows[~(has_won | has_lost)]
            if not len(rows):
                break
        return np.concatenate(lost)

    def _values(
        self, champion: int, vectors: PackedVectors, contest: Contest, rows: Indices, team: Team
    ) -> tuple[Floats, Floats]:
        """The champion's values against each rival in the precision of `vectors`, and the bounds on their errors."""
        card = self.cards[champion]
        if len(card.vectors):
            sums = self.bound.tiles(team, contest.targets).expand(self._expansion(champion, vectors, team), rows)
        else:
            sums = np.zeros((len(rows), card.sums.width))
        roundoff = FLOAT64_EPSILON if vectors.is_precise else FLOAT32_ROUNDOFF
        values, errors = card.sums.join(sums, contest.coefficients[rows], roundoff)
        return values + card.intercepts, errors

    def _expansion(self, champion: int, vectors: PackedVectors, team: Team) -> Expansion:
        key = champion, vectors.is_precise
        if key not in self._expansions:
            card = self.cards[champion]
            self._expansions[key] = card.sums.expansion(vectors.rows(team).some(card.vectors))
        return self._expansions[key]

    def _card(self, champion: int, sides: tuple[Indices, ...], weights: Weights, intercepts: Floats) -> Card:
        # By pair: whether the champion is in it, the sign that favours the champion, and the other class.
        first, second = sides
        is_own = (first == champion) | (second == champion)
        signs = np.where(first == champion, 1.0, -1.0)
        rivals = first + second - champion

        own_intercepts = np.full(self.classes, np.inf)
        own_intercepts[rivals[is_own]] = (signs * intercepts)[is_own]

        own = weights.some(np.flatnonzero(is_own[weights.columns]))
        is_new_vector = np.diff(own.rows, prepend=-1) > 0
        places = is_new_vector.cumsum() - 1  # among the card's vectors
        by_rival = Weights(places, rivals[own.columns], signs[own.columns] * own.values)
        coefficients = self.bound.error_coefficients[own.rows]
        sums = SignedSums(by_rival, coefficients, self.classes, self.bound.kernel.is_local)
        return Card(own.rows[is_new_vector], sums, own_intercepts)


def _mean(vectors: Data) -> Floats:
    sample = sample_rows(vectors, MEAN_ROWS)
    return np.asarray(sample.sum(axis=0) / max(sample.shape[0], 1)).ravel()
