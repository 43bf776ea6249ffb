"""A proof that a row's decision value keeps its sign when the model is trained without it.

Let V(t) be the dual optimum with the row's variable held at t. V is concave, and for every optimal model h of the
fold, its bias included, p - h(x) is a slope of V at 0. Take any feasible b, with its model f and its duality gap G.
Then f's primal objective without the row bounds V(0) from above. And moving the row's variable by m = t - b, while
some free variables make up for it in fixed shares, bounds V(t) from below. Together,

    t (h(x) - f(x)) <= G + m r + m^2 d^2 / 2,

where r is those variables' mean of p - f, and d is the row's distance from their mean in feature space. It holds for
any t that they have room for, and is tightest at t^2 = b^2 + 2 G / d^2. The idea is that of Vapnik and Chapelle 2000,
"Bounds on error expectation for support vector machines", whose span bound assumes an exact optimum.
"""

from typing import NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, Floats


class Donors(NamedTuple):
    """The free variables, as they can make up for a move of the row's in one direction."""

    rooms: Floats  # for each row: the longest such move
    residuals: Floats  # r
    squared_distances: Floats  # d^2


def keeps_sign(values: Floats, own: Floats, gaps: Floats, rising: Donors, falling: Donors, clearance: Floats) -> Array:
    """For each row, from its f(x), b and G: is h(x) surely on the same side of 0, by more than `clearance`?"""
    may_fall = _largest_change(-own, gaps, falling._replace(residuals=-falling.residuals))
    may_rise = _largest_change(own, gaps, rising)
    return np.asarray(np.abs(values) - np.where(values > 0, may_fall, may_rise) > clearance)


def _largest_change(own: Floats, gaps: Floats, donors: Donors) -> Floats:
    """The bound on h(x) - f(x), by a positive t. It is infinite where there is no room for one."""
    with np.errstate(all="ignore"):
        t = np.fmin(np.sqrt(own**2 + 2 * gaps / donors.squared_distances), own + donors.rooms)
        move = t - own
        changes = (gaps + move * donors.residuals + move**2 * donors.squared_distances / 2) / t
        return np.where(t > 0, changes, np.inf)
