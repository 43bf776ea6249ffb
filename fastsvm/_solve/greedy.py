"""Choosing a few candidates whose span comes nearest to some functions.

A pivoted Cholesky factorisation of the candidates' inner products takes, each time, the one whose direction removes
most of the functions' norm. With f, a function's inner products with the candidates, and the diagonal d both reduced
by the earlier pivots, that is f^2 / d (Wirtz and Haasdonk 2013, "A vectorial kernel orthogonal greedy algorithm").
"""

import math
import time
from collections.abc import Callable

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime.arrays import Floats, Indices
from fastsvm._runtime.design import as_design

DAMPING = 1e-4  # of a candidate's first diagonal: it is added to what is left, so that no gain is mere rounding
FEWEST_IN_TIME = 64  # pivots that are taken even after the deadline
EXHAUSTED = 1e-12  # of a candidate's first diagonal: with less left, the pivots already span it


def kernel_pivots(
    bound: BoundTiles,
    candidates: Indices,
    f: Floats,
    count: int,
    team: Team,
    given: int = 0,
    deadline: float = math.inf,
) -> list[int]:
    """The pivots under the kernel's own inner product, in which `f` is the functions' values at the candidates."""
    source = bound.tiles(team)

    def products(pivot: int) -> Floats:
        return np.asarray(source.block_array(candidates[[pivot]], candidates, True, True)[0])

    diagonal = bound.magnitudes_of(bound.matrix)[candidates]
    return greedy_pivots(products, diagonal, f, count, team, given, deadline) or [0]


def greedy_pivots(
    products: Callable[[int], Floats],
    first: Floats,
    f: Floats,
    count: int,
    team: Team,
    given: int = 0,
    deadline: float = math.inf,
) -> list[int]:
    """At most `count` pivots, and fewer if those span the rest or time runs out.

    The first `given` candidates are taken in any case. `products` gives a candidate's inner products with them all,
    and `first` is their diagonal. `f` has a row for each function, and a column for each candidate.
    """
    f = f / (np.abs(f).max() or 1)
    diagonal = first.copy()
    factor = np.zeros((count, len(first)))
    pivots: list[int] = []
    earlier = as_design(factor)
    for done in range(count):
        remaining = np.flatnonzero(diagonal > EXHAUSTED * first)
        if done < given:
            pivot = done
        elif len(remaining) and (done < FEWEST_IN_TIME or time.monotonic() < deadline):
            gains = (np.square(f).sum(axis=0) + 1e-30)[remaining] / (diagonal + DAMPING * first)[remaining]
            pivot = int(remaining[gains.argmax()])
        else:
            break
        if pivot in remaining:
            column = products(pivot) - earlier.transposed_times(np.arange(done), factor[:done, [pivot]], team)[:-1, 0]
            factor[done] = column / np.sqrt(diagonal[pivot])
            f = f - f[:, [pivot]] / np.sqrt(diagonal[pivot]) * factor[done]
            diagonal -= np.square(factor[done])
        diagonal[pivot] = 0
        pivots.append(pivot)
    return pivots
