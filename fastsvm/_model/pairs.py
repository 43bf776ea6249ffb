"""One-vs-one: the class pairs, and LIBSVM's layout of their coefficients.

Pairs run (0, 1), (0, 2), ..., and the first class is the positive one, unless there are only two.
Support vectors are grouped by class. One of class c has a coefficient against each other class o,
in row o - (o > c).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastsvm._model.weights import Weights
from fastsvm._runtime.arrays import Array, Floats, Indices


def pair_sides(classes: int) -> tuple[Indices, ...]:
    """Each pair's positive class, and its negative one."""
    if classes == 2:
        return np.array([1]), np.array([0])
    return np.triu_indices(classes, 1)


def class_starts(counts: Array) -> Indices:
    """Each class's first support vector, and then their count."""
    starts = np.zeros(len(counts) + 1, np.intp)
    np.add.accumulate(counts, out=starts[1:], dtype=np.intp)
    return starts


def weights_by_pair(coefficients: Floats, counts: Array) -> Weights:
    """Coefficients in LIBSVM's layout, with a column for each pair. `counts` has each class's support vectors."""
    rows, slots = np.nonzero(coefficients.T)
    own = _classes_of_vectors(counts)[rows]
    other = _other_class(own, slots)
    return Weights(rows, _column(own, other, len(counts)), coefficients[slots, rows])


def _classes_of_vectors(counts: Array) -> Indices:
    return np.repeat(np.arange(len(counts)), counts)


def _slot(own: Indices, other: Indices) -> Indices:
    """The row in which a support vector of the class `own` has its coefficient against `other`."""
    return np.asarray(other - (other > own))


def _other_class(own: Indices, slot: Indices) -> Indices:
    """The class against which a support vector of the class `own` has its coefficient in that row."""
    return np.asarray(slot + (slot >= own))


def _column(one: Indices, other: Indices, classes: int) -> Indices:
    """The column of two classes' pair."""
    first = np.minimum(one, other)
    second = np.maximum(one, other)
    return np.asarray(first * (2 * classes - first - 3) // 2 + second - 1)


def signs_by_pair(labels: Indices, classes: int) -> Floats:
    """For each row and pair: 1 on the positive side, -1 on the negative one, and 0 outside the pair."""
    first, second = pair_sides(classes)
    return np.asarray(np.subtract(labels[:, None] == first, labels[:, None] == second, dtype=np.float64))


def columns_in_order(order: Indices) -> tuple[Indices, Floats]:
    """With the classes listed in this order: each pair's old column, and -1 if its sides have changed places."""
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    return _column(first, second, len(order)), np.where(first < second, 1.0, -1.0)


class LibsvmArrays(NamedTuple):
    """A classifier as LIBSVM has it, where even of two classes the first is the positive one."""

    coefficients: Floats
    counts: Array
    intercepts: Floats
    slopes: Floats  # of the pairs' sigmoids, if there are any
    offsets: Floats

    def rearranged(self, order: Indices) -> tuple[LibsvmArrays, Indices]:
        """The same classifier with its classes listed in this order, and where its support vectors were."""
        counts = self.counts[order]
        new_classes = np.argsort(order)[_classes_of_vectors(self.counts)]
        rows = np.argsort(new_classes, kind="stable")

        # For each new coefficient: its two classes, as they are numbered now and as they were.
        own = _classes_of_vectors(counts)
        other = _other_class(own, np.arange(len(order) - 1)[:, None])
        was_own = order[own]
        was_other = order[other]
        flips = np.where((own < other) == (was_own < was_other), 1.0, -1.0)
        coefficients = flips * self.coefficients[_slot(was_own, was_other), rows] + 0.0  # which turns -0 into 0

        columns, signs = columns_in_order(order)
        arrays = self._replace(coefficients=coefficients, counts=counts, intercepts=signs * self.intercepts[columns])
        if len(self.slopes):
            arrays = arrays._replace(slopes=self.slopes[columns], offsets=signs * self.offsets[columns])
        return arrays, rows
