"""Formulations. Each maps its problem onto the one dual problem of src/fastsvm/_core/dual/problem.pxi:

maximise  p'b - b'Kb / 2    subject to  lower <= b <= upper,  sum(b) fixed in each group.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.dual import VARIABLE as VARIABLE
from fastsvm._core.dual import Pairs, fill_groups
from fastsvm._runtime.arrays import Array, Floats, Indices, median


class Problem(NamedTuple):
    """One instance of that problem, and what its solution needs to become a function."""

    size: int
    variables: Callable[[], Array]  # at a feasible point; made on demand, as all pairs' would not fit at once
    groups: int = 1
    shift: float = 0.0  # was taken off p, and goes back on the intercept
    has_margin: bool = False
    is_cone: bool = False  # the box is open-ended
    is_rescaled: bool = False  # the solution is divided by r, half the distance between the groups' biases
    total: float = 0.0  # what sum(b) is fixed at, over all the groups
    keeps_boundary: bool = False  # rows on the boundary must come out positive, whatever the rounding
    has_primal: bool = False  # with a linear kernel, it is the dual of a loss that the linear solvers minimise
    has_diagonal: bool = False  # p comes from the kernel's diagonal, whose last bits depend on the processor
    relaxed: Problem | None = None  # has the same optimum, if each row's two variables nearly cancel there

    @property
    def kind(self) -> dict[str, Any]:
        """What Solver.solve must be told."""
        return {"is_cone": self.is_cone, "is_rescaled": self.is_rescaled}


class PairProblems(Sequence[Problem]):
    """C-SVC's or nu-SVC's problem for each pair of classes, as src/fastsvm/_core/dual/pairs.pxi poses them."""

    def __init__(self, labels: Indices, classes: int, costs: Floats, nu: float = 0.0) -> None:
        self.pairs = Pairs(labels, classes, costs, nu)
        self.has_primal = not (nu or self.pairs.is_hard)

    def __len__(self) -> int:
        return self.pairs.count

    def __getitem__(self, index: Any) -> Any:
        pair = range(len(self))[index]
        form = self.pairs.form(pair)
        return Problem(self.pairs.size(pair), partial(self.pairs.variables, pair), has_primal=self.has_primal, **form)


class ColumnProblems(Sequence[Problem]):
    """A problem for each column of y. Each is posed when it is asked for, since thousands would not fit at once."""

    def __init__(self, columns: Array, pose: Callable[[Array], Problem]) -> None:
        self.columns = columns
        self.pose = pose

    def __len__(self) -> int:
        return len(self.columns.T)

    def __getitem__(self, index: Any) -> Any:
        return self.pose(self.columns[:, index])


def classification(positive: Indices, negative: Indices, costs: Floats, is_hard: bool) -> Problem:
    """C-SVC between two sets of rows, either of which may be empty."""
    rows = np.concatenate([positive, negative])
    labels = (np.arange(len(rows)) < len(positive)).astype(np.intp)
    problem: Problem = PairProblems(labels, 2, costs[rows])[0]

    def variables() -> Array:
        both = problem.variables()
        both["row"] = rows[both["row"]]
        return both

    return problem._replace(variables=variables, is_cone=is_hard, has_primal=not is_hard)


def largest_nu(class_totals: Array) -> float:
    """The largest nu at which every pair is feasible: the lightest class must be able to balance the heaviest."""
    totals = class_totals[class_totals > 0]
    return float(2 * totals.min() / (totals.min() + totals.max()))


def regression(y: Floats, costs: Floats, epsilon: float, shift: float | None = None) -> Problem:
    """Epsilon-SVR (Vapnik 1995): a row has b = alpha with p = y - epsilon, and b = -alpha* with
    p = y + epsilon; 0 <= alpha, alpha* <= cost, sum(b) = 0."""
    rows = costs.nonzero()[0]
    shift = median(y[rows]) if shift is None else shift
    is_hard = costs.max() == math.inf

    def variables() -> Array:
        return _two_sides(rows, y - shift, costs, epsilon)

    return Problem(2 * len(rows), variables, shift=shift, is_cone=is_hard, has_primal=not is_hard)


def nu_regression(y: Floats, costs: Floats, nu: float) -> Problem:
    """nu-SVR (Schoelkopf et al. 2000): epsilon-SVR's variables with p = y, of which the alphas and the alpha*s each
    sum to nu / 2 of the total cost."""
    problem = regression(y, costs, 0)
    half = nu * costs.sum() / 2

    def variables() -> Array:
        both = problem.variables()
        both["group"][1::2] = 1
        return fill_groups(both, [half, -half])  # the same rows on each side, so f starts at zero

    return problem._replace(variables=variables, groups=2, has_primal=False, relaxed=problem)


def quantile_regression(y: Floats, costs: Floats, quantile: float) -> Problem:
    """Takeuchi, Le, Sears and Smola 2006, "Nonparametric quantile estimation": as epsilon-SVR with no tube, but
    alpha <= quantile cost and alpha* <= (1 - quantile) cost. The linear solvers have no such loss."""
    problem = regression(y, costs, 0)

    def variables() -> Array:
        both = problem.variables()
        both["upper"] *= quantile
        both["lower"] *= 1 - quantile
        return both

    return problem._replace(variables=variables, has_primal=False)


def sphere(problem: Problem, diagonal: Floats) -> Problem:
    """Tax and Duin 2004, "Support vector data description". The centre is the sum of b phi(x) / T, for T = sum(b).
    It is the one-class `problem` with p = T K(x, x) / 2, so a constant diagonal makes the two the same."""

    def variables() -> Array:
        each = problem.variables()
        each["linear"] = problem.total / 2 * diagonal[each["row"]]
        return each

    return problem._replace(variables=variables, has_diagonal=True)


def one_class(weights: Floats, nu: float) -> Problem:
    """Schoelkopf et al. 2001, "Estimating the support of a high-dimensional distribution":
    b = alpha, p = 0, 0 <= alpha <= weight, and the alphas sum to nu of the total weight."""
    rows = np.flatnonzero(weights)
    total = nu * weights.sum()

    def variables() -> Array:
        each = np.zeros(len(rows), VARIABLE)
        each["row"] = rows
        each["upper"] = weights[rows]
        return fill_groups(each, [total])

    return Problem(len(rows), variables, total=total, keeps_boundary=True)


def _two_sides(rows: Indices, y: Floats, costs: Floats, epsilon: float) -> Array:
    """Each row's two variables, side by side: for a target above the tube, and for one below it."""
    both = np.zeros(2 * len(rows), VARIABLE)
    above = both[::2]
    above["row"] = rows
    above["linear"] = y[rows] - epsilon
    above["upper"] = costs[rows]
    below = both[1::2]
    below["row"] = rows
    below["linear"] = y[rows] + epsilon
    below["lower"] = -costs[rows]
    return both
