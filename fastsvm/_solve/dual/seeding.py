"""Feasible starting points. A start decides how soon the optimum is reached, never which."""

from typing import NamedTuple

import numpy as np

from fastsvm._core.dual import fill_groups
from fastsvm._runtime.arrays import Array, Floats, Indices

ROUNDING = 1e-12


class Guess(NamedTuple):
    """An earlier solution, of a problem that may have changed in any way."""

    rows: Indices
    weights: Floats
    dual_objective: float


def group_totals(variables: Array, groups: int) -> Floats:
    return np.asarray(np.bincount(variables["group"], variables["value"], groups), np.float64)


def start_from(guess: Guess, variables: Array, groups: int) -> None:
    """Move a feasible point to one that is near the guess."""
    totals = group_totals(variables, groups)
    lower = variables["lower"]
    upper = variables["upper"]
    by_row = np.zeros(1 + max(guess.rows.max(initial=0), variables["row"].max()))
    by_row[guess.rows] = guess.weights
    wanted = by_row[variables["row"]]
    bounds = np.where(wanted > 0, upper, lower)
    wanted[bounds == 0] = 0  # a row's weight goes only to a variable that can take its sign
    if not wanted.any():
        return
    with np.errstate(all="ignore"):
        if totals.any():
            wanted *= _fitting_scale(wanted, variables, totals)
        else:
            wanted *= _growth(guess, wanted, variables)
    if np.isfinite(wanted).all():
        inside = np.where(wanted <= lower * (1 - ROUNDING), lower, wanted)
        variables["value"] = np.where(inside >= upper * (1 - ROUNDING), upper, inside)
        fill_groups(variables, totals)


def _fitting_scale(values: Floats, variables: Array, totals: Floats) -> float:
    """The multiple that keeps bounded variables at their bound or, if few were, that meets the totals."""
    ratios = _room(values, variables)
    usual = np.sort(ratios)[len(ratios) // 8]
    if np.count_nonzero(np.abs(ratios / usual - 1) < ROUNDING) > len(ratios) / 4:
        return float(usual)
    return float(np.abs(totals).sum() / np.abs(values).sum())


def _room(values: Floats, variables: Array) -> Floats:
    """The factor that would take each non-zero value to its bound."""
    bounds = np.where(values > 0, variables["upper"], variables["lower"])
    is_support = values != 0
    return np.asarray(bounds[is_support] / values[is_support])


def _growth(guess: Guess, values: Floats, variables: Array) -> float:
    """The multiple of the guess with the best objective, if the box has grown to make room for one."""
    linear = (values * variables["linear"]).sum()
    quadratic = 2 * (linear - guess.dual_objective)
    if not quadratic > 0:
        return 1.0
    return float(max(1, min(_room(values, variables).min(), linear / quadratic)))
