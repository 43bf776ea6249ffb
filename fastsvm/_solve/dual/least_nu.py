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
    """Or none that the solver could find, in all the time that it wanted."""
    is_stuck = result["status"] in ("stalled", "budget") and _margin(result) <= result["violation"]
    return bool(is_stuck or result["status"] == "vanished")


def solve_at_least_nu(solver: Solver, variables: Array, failure: dict[str, Any]) -> dict[str, Any]:
    """Solve in place for about the least nu that has a margin. If none has, f is a constant: the heavier class wins."""
    sides = np.bincount(variables["group"], variables["upper"] - variables["lower"])
    asked, total, trial, best = np.abs(variables["value"]).sum(), 2 * sides.min(), variables.copy(), None
    for _ in range(MOST_STEPS):
        trial["value"] *= total / max(total, np.abs(trial["value"]).sum())
        fill_groups(trial, [total / 2, -total / 2])
        result = solver.solve(trial, is_rescaled=True, budget=int(EFFORT * work_budget(len(trial))) if best else -1)
        if has_no_margin(result) or (best and result["status"] != "converged"):
            break
        variables[:], best = trial, result | {"nu": total / sides.sum()}
        if result["status"] != "converged":
            break
        total, last = CLEARANCE * max(asked, total - result["quadratic"] / _margin(result)), total
        if CLEARANCE * total > last:
            break
    return (best or _constant(variables, failure, np.sign(sides[0] - sides[1]))) | {"status": "no_margin"}


def _margin(result: dict[str, Any]) -> float:
    """r."""
    return float(result["biases"][1] - result["biases"][0]) / 2


def _constant(variables: Array, failure: dict[str, Any], value: float) -> dict[str, Any]:
    variables["value"] = variables["gradient"] = 0
    return failure | {
        "biases": (value - 1, value + 1),
        "quadratic": 0.0,
        "penalty": 0.0,
        "violation": 0.0,
        "nu": np.inf,
    }
