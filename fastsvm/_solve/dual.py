"""Formulations: each maps its problem onto the one dual problem of src/fastsvm/_core/dual.pxd,

maximise  p'b - b'Kb / 2    subject to  lower <= b <= upper,  sum(b) fixed in each group.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsvm._types import Array, Floats, Indices

VARIABLE = np.dtype(
    [(name, np.intp) for name in ("row", "group")]
    + [(name, np.float64) for name in ("linear", "lower", "upper", "value", "gradient", "error")]
)


class Problem(NamedTuple):
    size: int
    variables: Callable[[], Array]  # made when they are needed: all the pairs' would not fit at once
    is_cone: bool = False  # the box is open-ended


def classification(positive: Indices, negative: Indices, costs: Floats, is_hard: bool) -> Problem:
    """C-SVC (Cortes and Vapnik 1995): b = y alpha, p = y, 0 <= alpha <= cost, sum(b) = 0."""

    def variables() -> Array:
        both = np.zeros(len(positive) + len(negative), VARIABLE)
        first, second = both[: len(positive)], both[len(positive) :]
        first["row"], first["linear"], first["upper"] = positive, 1, costs[positive]
        second["row"], second["linear"], second["lower"] = negative, -1, -costs[negative]
        return both

    return Problem(len(positive) + len(negative), variables, is_hard)
