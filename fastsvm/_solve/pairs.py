"""One-vs-one: the class pairs, and LIBSVM's layout of their coefficients.

Pairs run (0, 1), (0, 2), ..., and the first class is the positive one, unless there are only two.
Support vectors are grouped by class. One of class c has a coefficient against each other class o,
in row o - (o > c).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastsvm._solve.machine import Weights
from fastsvm._solve.solution import Solution
from fastsvm._types import Array, Floats, Indices, OnDemand


def split_into_pairs(labels: Indices, classes: int, costs: Floats) -> Sequence[tuple[Indices, Indices]]:
    """Each pair's positive and negative rows. A class that costs nothing keeps one row, which cannot move."""
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=classes))[:-1])
    members = [live if len(live := rows[costs[rows] > 0]) else rows[:1] for rows in by_class]
    first, second = _sides(classes)
    return OnDemand(len(first), lambda pair: (members[first[pair]], members[second[pair]]))


def _sides(classes: int) -> tuple[Indices, ...]:
    return (np.array([1]), np.array([0])) if classes == 2 else np.triu_indices(classes, 1)


def lay_out(solutions: Sequence[Solution], labels: Indices, classes: int) -> tuple[Indices, Floats]:
    """The support vectors' rows, and their coefficients."""
    rows = _joined([solution.rows for solution in solutions])
    support = np.flatnonzero(np.bincount(rows, minlength=len(labels)))
    support = support[np.argsort(labels[support], kind="stable")]
    position = np.empty(len(labels), np.intp)
    position[support] = np.arange(len(support))
    first, second = np.triu_indices(classes, 1)
    own = labels[rows]
    other = np.repeat(first + second, [len(solution.rows) for solution in solutions]) - own
    coefficients = np.zeros((classes - 1, len(support)))
    coefficients[other - (other > own), position[rows]] = _joined([solution.weights for solution in solutions])
    return support, coefficients


def _joined(parts: list[Array]) -> Array:
    """In batches, between which Ctrl-C is answered."""
    return np.concatenate([np.concatenate(parts[at : at + 4096]) for at in range(0, len(parts), 4096)])


def weights_by_pair(coefficients: Floats, counts: Array) -> Weights:
    """The same numbers with a column for each pair. `counts` has each class's support vectors."""
    rows, slots = np.nonzero(coefficients.T)
    own = np.repeat(np.arange(len(counts)), counts)[rows]
    other = slots + (slots >= own)
    return Weights(rows, _column(own, other, len(counts)), coefficients[slots, rows])


def _column(one: Indices, other: Indices, classes: int) -> Indices:
    first, second = np.minimum(one, other), np.maximum(one, other)
    return np.asarray(first * (2 * classes - first - 3) // 2 + second - 1)


def signs_by_pair(labels: Indices, classes: int) -> Floats:
    """For each row and pair: 1 on the positive side, -1 on the negative one, and 0 outside the pair."""
    first, second = _sides(classes)
    return np.asarray(np.subtract(labels[:, None] == first, labels[:, None] == second, dtype=np.float64))


def columns_in_order(order: Indices) -> tuple[Indices, Floats]:
    """With the classes listed in this order: each pair's old column, and -1 if its sides have changed places."""
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    return _column(first, second, len(order)), np.where(first < second, 1.0, -1.0)


class Layout(NamedTuple):
    """A classifier as LIBSVM has it, where even of two classes the first is the positive one."""

    coefficients: Floats
    counts: Array
    intercepts: Floats
    slopes: Floats  # of the pairs' sigmoids, if there are any
    offsets: Floats

    def rearranged(self, order: Indices) -> tuple[Layout, Indices]:
        """The same classifier with its classes listed in this order, and where its support vectors were."""
        own = np.repeat(np.arange(len(order)), self.counts[order])
        rows = np.argsort(np.argsort(order)[np.repeat(np.arange(len(order)), self.counts)], kind="stable")
        slots = np.arange(len(order) - 1)[:, None]
        other = slots + (slots >= own)
        was_own, was_other = order[own], order[other]
        flips = np.where((own < other) == (was_own < was_other), 1.0, -1.0)
        coefficients = flips * self.coefficients[was_other - (was_other > was_own), rows] + 0.0
        columns, signs = columns_in_order(order)
        sigmoids = (self.slopes[columns], signs * self.offsets[columns]) if len(self.slopes) else self[3:]
        return Layout(coefficients, self.counts[order], signs * self.intercepts[columns], *sigmoids), rows
