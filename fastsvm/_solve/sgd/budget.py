"""Cutting a kernel expansion down to a budget of vectors, with as little change to its function as can be had cheaply.

The vectors with the smallest coefficients go. What they added to f is projected onto those that stay (Wang, Crammer
and Vucetic 2012, "Breaking the curse of kernelization"): the heirs' coefficients grow by the d that solves

    K(heirs, heirs) d = K(heirs, dropped) a.
"""

import numpy as np

from fastsvm._core.kernel import Source
from fastsvm._runtime.arrays import Floats, Indices

MOST_HEIRS = 2048  # their kernel matrix is held in memory
STEPS = 30


def keep_to_budget(source: Source, support: Indices, expansions: tuple[Floats, ...], budget: int) -> Indices:
    """Cut the `expansions`, each of (columns, rows), down to `budget` vectors in place. Returns the rows that stay."""
    sizes = sum(np.square(alphas[:, support]).sum(axis=0) for alphas in expansions)
    ranked = support[np.argsort(sizes, kind="stable")]
    dropped = ranked[:-budget]
    heirs = ranked[-min(budget, MOST_HEIRS) :]
    gram = source.block_array(heirs, heirs, True)
    for alphas in expansions:
        lost = np.array([source.apply_array(dropped, column[dropped], heirs, True) for column in alphas])
        alphas[:, heirs] += _solve_roughly(gram, lost)
        alphas[:, dropped] = 0
    return np.sort(ranked[-budget:])


def _solve_roughly(gram: Floats, targets: Floats) -> Floats:
    """Conjugate residuals, for each row of `targets`. No step makes the residual longer, even if `gram` is singular or
    indefinite, and stopping early keeps the coefficients small."""
    solutions = np.zeros_like(targets)
    residuals = targets.copy()
    directions = np.zeros_like(targets)
    images = np.zeros_like(targets)  # of the directions
    rounding = 1e-20 * _dots(targets, targets)
    for _ in range(STEPS):
        residuals *= _dots(residuals, residuals) > rounding
        image = residuals @ gram
        overlap = _share_of(image, images)
        directions = residuals - overlap * directions
        images = image - overlap * images
        length = _share_of(residuals, images)
        solutions += length * directions
        residuals -= length * images
    return solutions


def _share_of(vectors: Floats, along: Floats) -> Floats:
    """The multiple of each row of `along` that is nearest to that of `vectors`."""
    squares = _dots(along, along)
    return np.divide(_dots(vectors, along), squares, np.zeros_like(squares), where=squares > 0)


def _dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("cv,cv->c", left, right))[:, None]
