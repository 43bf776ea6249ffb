"""One-vs-one labels, from a part of the pairs.

A class that beats every other has more votes than any, however the other pairs come out. So each row names a likely
*champion*, and only that class's pairs are evaluated, which takes a third or so of the support vectors. If it loses,
the class that beat it by most has the next turn.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastsvm._core.kernel import Expansion, Matrix
from fastsvm._core.runtime import Team
from fastsvm._model.pairs import class_starts, pair_sides
from fastsvm._model.predictors import BATCH_VALUES, TilePredictor
from fastsvm._model.products import products
from fastsvm._model.signed import SignedSums
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, sample_rows
from fastsvm._runtime.workers import map_on_workers

TURNS = 3
UNDECIDED = -1
MEAN_ROWS = 256  # of a class's support vectors


class Card(NamedTuple):
    """A class's pairs, with a column for each rival. A positive value is in its favour."""

    vectors: Indices  # the support vectors that they need
    sums: SignedSums
    intercepts: Floats  # infinite against the class itself


class Duels:
    """Threads may share one."""

    def __init__(self, predictor: TilePredictor, vectors: Data, counts: Array) -> None:
        self.predictor, self.classes, self.sides = predictor, len(counts), pair_sides(len(counts))
        self.cards = [self._card(champion) for champion in range(self.classes)]
        self.expansions: dict[tuple[int, bool], Expansion] = {}
        self.batch_rows, starts = BATCH_VALUES // (8 + self.classes), class_starts(counts)
        means = np.array([_mean(vectors[start:stop]) for start, stop in pairwise(starts)])
        self.nearness = np.ascontiguousarray(means.T), -np.square(means).sum(axis=1) / 2

    def winners(self, X: Data, threads: int) -> Indices:
        """Each row's class, or UNDECIDED if none was found that surely beats all the others."""
        with Team(threads) as team, np.errstate(all="ignore"):
            targets, champions = self.predictor.bound.view(X, team), products(X, *self.nearness, team).argmax(axis=1)
            self.predictor.packed(False, team)
            errors = self.predictor.bound.target_coefficients(targets, team)
        winners, rows = np.full(X.shape[0], UNDECIDED), np.flatnonzero(np.isfinite(errors))
        for _ in range(TURNS):
            groups = [group for each in range(self.classes) if len(group := rows[champions[rows] == each])]
            turn = partial(self._take_turn, targets, errors, groups, champions, winners)
            order = sorted(range(len(groups)), key=[-len(group) for group in groups].__getitem__)
            if groups:
                losers = map_on_workers(partial(partial, turn), order, min(threads, len(groups)), threads)
                rows = np.concatenate(losers)
        return winners

    def _take_turn(
        self,
        targets: Matrix,
        errors: Floats,
        groups: list[Indices],
        champions: Indices,
        winners: Indices,
        team: Team,
        index: int,
    ) -> Indices:
        """Note the group's wins, and the next champion of the rows in which it surely lost, which are returned."""
        rows, lost = groups[index], []
        champion = int(champions[rows[0]])
        for precise, roundoff in ((False, 2.0**-24), (True, 2.0**-52)):
            if len(rows):
                card = self.cards[champion]
                values, bounds = card.sums.join(self._sums(champion, precise, targets, rows, team), errors[rows])
                values, bounds = values + card.intercepts, roundoff * bounds
                has_won, has_lost = (values > bounds).all(axis=1), (values < -bounds).any(axis=1)
                winners[rows[has_won]], champions[rows[has_lost]] = champion, values[has_lost].argmin(axis=1)
                lost.append(rows[has_lost])
                rows = rows[~(has_won | has_lost)]
        return np.concatenate(lost)

    def _sums(self, champion: int, precise: bool, targets: Matrix, rows: Indices, team: Team) -> Floats:
        card = self.cards[champion]
        if not len(card.vectors):
            return np.zeros((len(rows), card.sums.width))
        if (champion, precise) not in self.expansions:
            packed = self.predictor.packed(precise, team).some(card.vectors)
            self.expansions[champion, precise] = card.sums.expansion(packed)
        return self.predictor.bound.tiles(team, targets).expand(self.expansions[champion, precise], rows)

    def _card(self, champion: int) -> Card:
        (first, second), weights = self.sides, self.predictor.weights
        signs, rivals = 1.0 * (first == champion) - (second == champion), first + second - champion
        own = np.flatnonzero((signs != 0)[weights.columns])
        rows, pairs, values = weights.rows[own], weights.columns[own], weights.values[own]
        is_first = np.diff(rows, prepend=-1) > 0
        intercepts = np.full(self.classes, np.inf)
        intercepts[rivals[signs != 0]] = (signs * self.predictor.intercepts)[signs != 0]
        places, bound = is_first.cumsum() - 1, self.predictor.bound
        sums = SignedSums(bound, rows, places, rivals[pairs], signs[pairs] * values, self.classes)
        return Card(rows[is_first], sums, intercepts)


def _mean(vectors: Data) -> Floats:
    sample = sample_rows(vectors, MEAN_ROWS)
    return np.asarray(sample.sum(axis=0) / max(sample.shape[0], 1)).ravel()
