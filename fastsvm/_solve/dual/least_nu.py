"""nu-SVC where the classes overlap so much that the margin vanishes.

Let s be the sum of the alphas, which is nu times the total weight. The optimal |w| is a convex function of s, and is
zero up to some s* (Crisp and Burges 2000, "A geometric interpretation of nu-SVM classifiers"). Its slope is r / |w|,
so Newton's method from the largest feasible s steps to s - |w|^2 / r, and approaches s* without ever passing it.
"""

from typing import Any

import numpy as np

from fastsvm._core.dual import Solver, fill_groups, work_budget
from fastsvm._runtime.arrays import Array

CLEARANCE = 1.01  # keeps each step this far above Newton's, where the margin is still well defined
MOST_STEPS = 20
EFFORT = 0.02  # of the work budget: a margin that needs more is too thin to be worth having


def has_no_margin(result: dict[str, Any]) -> bool:
    """Did the margin vanish, or stay too thin for the solver to find in all the time that it wanted?"""
    is_stuck = result["status"] in ("stalled", "budget") and _margin(result) <= result["violation"]
    return bool(is_stuck or result["status"] == "vanished")


def solve_at_least_nu(solver: Solver, variables: Array, failure: dict[str, Any]) -> dict[str, Any]:
    """Solve in place for about the least nu that has a margin. If none has, f is a constant: the heavier class wins."""
    sides = np.bincount(variables["group"], variables["upper"] - variables["lower"])  # each class's weight
    asked = np.abs(variables["value"]).sum()  # s, at the nu that failed
    total = 2 * sides.min()  # s, in the next trial
    trial = variables.copy()
    best = None
    for _ in range(MOST_STEPS):
        trial["value"] *= total / max(total, np.abs(trial["value"]).sum())
        fill_groups(trial, [total / 2, -total / 2])
        budget = -1 if best is None else int(EFFORT * work_budget(len(trial)))
        result = solver.solve(trial, is_rescaled=True, budget=budget)
        has_converged = result["status"] == "converged"
        if has_no_margin(result) or (best is not None and not has_converged):
            break
        variables[:] = trial
        best = result | {"nu": total / sides.sum()}
        if not has_converged:
            break
        last = total
        total = CLEARANCE * max(asked, total - result["quadratic"] / _margin(result))
        if CLEARANCE * total > last:
            break
    if best is None:
        best = _constant(variables, failure, np.sign(sides[0] - sides[1]))
    return best | {"status": "no_margin"}


def _margin(result: dict[str, Any]) -> float:
    """The margin's level r: half the distance between the two classes' biases."""
    return float(result["biases"][1] - result["biases"][0]) / 2


def _constant(variables: Array, failure: dict[str, Any], value: float) -> dict[str, Any]:
    """Zero the variables, and return the result that makes f that constant."""
    variables["value"] = variables["gradient"] = 0
    return failure | {
        "biases": (value - 1, value + 1),
        "quadratic": 0.0,
        "penalty": 0.0,
        "violation": 0.0,
        "nu": np.inf,
    }
