"""One-vs-one: each pair of classes is a problem, and their solutions go into LIBSVM's layout."""

from collections.abc import Sequence

import numpy as np

from fastsvm._model.pairs import pair_sides
from fastsvm._runtime.arrays import Array, Floats, Indices, OnDemand
from fastsvm._solve.dual.solution import Solution


def split_into_pairs(labels: Indices, classes: int, costs: Floats) -> Sequence[tuple[Indices, Indices]]:
    """Each pair's positive and negative rows. A class that costs nothing keeps one row, which cannot move."""
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=classes))[:-1])
    members = [live if len(live := rows[costs[rows] > 0]) else rows[:1] for rows in by_class]
    first, second = pair_sides(classes)
    return OnDemand(len(first), lambda pair: (members[first[pair]], members[second[pair]]))


def lay_out(solutions: Sequence[Solution], labels: Indices, classes: int) -> tuple[Indices, Floats, Indices]:
    """The support vectors' rows, their coefficients, and how many each class has."""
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
    return support, coefficients, np.bincount(labels[support], minlength=classes)


def _joined(parts: list[Array]) -> Array:
    """In batches, between which Ctrl-C is answered."""
    return np.concatenate([np.concatenate(parts[at : at + 4096]) for at in range(0, len(parts), 4096)])
