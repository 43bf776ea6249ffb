"""What a descent minimises: |f|^2 / 2, plus each row's cost times its loss."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fastsvm._core.budget import Batches, MarginLoss, RowLoss, TubeLoss
from fastsvm._runtime.arrays import CENTRE_SAMPLE, Floats, Indices, median, sample_rows
from fastsvm._solve.dual import formulations
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.linear.classes import one_against_rest, positive_classes
from fastsvm._solve.linear.problem import BinaryProblem

CORNER = 0.2  # the width over which a hinge is rounded, in units of the errors
LEAST_CLASS_SHARE = 0.1  # of the draws that an even split would give a class
HEAVY = 100  # times the usual cost
HEAVY_SHARE = 0.01  # the most of the rows that may count as heavy
FINEST_UNIT = 1e-9  # of the targets' spread


def tempered(costs: Floats, scale: float) -> Floats:
    """The costs, with any few that dwarf the rest cut down to grow as a logarithm. `scale` is the targets'.

    Such a row is as good as a constraint either way, and its full cost would drown the other rows' gradients.
    """
    largest = costs.max(initial=0)
    if largest <= HEAVY * max(costs.min(initial=largest), scale):
        return costs
    positive = costs[costs > 0]
    usual = np.quantile(positive, 1 - HEAVY_SHARE, method="lower")
    level = max(HEAVY * max(usual, scale), HEAVY_SHARE * positive[positive <= usual].sum())
    return np.where(costs > level, level * (1 + np.log(np.maximum(costs, level) / level)), costs)


class Goal:
    """Some rows' targets and costs."""

    costs: Floats  # (rows,)
    columns: int  # of decision values

    @cached_property
    def shift(self) -> float:
        """A typical target, which the linear solvers are better without."""
        return 0.0

    @cached_property
    def total_cost(self) -> float:
        return float(self.costs.sum())

    def loss(self, unit: float) -> RowLoss:
        """The loss of decision values that are given in this unit."""
        raise NotImplementedError

    def unit(self, values: Floats) -> float:
        """The size of the errors that matter, when the rows have these decision values."""
        return 1.0

    def only(self, rows: Indices, factors: Floats | float = 1.0) -> Goal:
        """The goal of these rows, with their costs times the factors."""
        raise NotImplementedError

    def exact_problem(self, column: int) -> Problem | float:
        """A column's dual problem, with a class against the rest. If its rows all agree, a constant instead."""
        raise NotImplementedError

    def linear_problem(self, column: int) -> BinaryProblem | None:
        """A column's loss for the linear solvers, unless its rows all agree. It is of f less the `shift`."""
        raise NotImplementedError

    def batches(self, size: int, seed: int) -> Batches:
        return Batches(len(self.costs), size, self._ends, seed)

    def sample(self, size: int, seed: int) -> tuple[Indices, Floats]:
        """At most so many rows that have a cost, and for how many rows each stands."""
        priorities = self._priorities()
        if np.count_nonzero(priorities) <= size:
            rows = np.flatnonzero(priorities)
            return rows, np.ones(len(rows))
        drawn, shares = self.batches(size, seed).of_step(0)
        rows, places = np.unique(drawn[shares > 0], return_inverse=True)
        return rows, np.bincount(places, shares[shares > 0]).astype(np.float64)

    def _priorities(self) -> Floats:
        """How often each row should be drawn: half by its cost, and half evenly, lest a few take all the draws."""
        if self.costs.min() == self.costs.max():
            return self.costs
        has_cost = self.costs > 0
        return np.asarray(self.costs + has_cost * (self.total_cost / np.count_nonzero(has_cost)))

    @cached_property
    def _ends(self) -> Floats | None:
        priorities = self._priorities()
        return None if priorities.min() == priorities.max() else np.cumsum(priorities)


class Classes(Goal):
    """The hinge loss between each row's class and every other. Two classes have one column, and more have one each."""

    def __init__(self, labels: Indices, classes: int, costs: Floats) -> None:
        self.labels = labels
        self.classes = classes
        self.costs = tempered(costs, 1.0)
        self.positives = positive_classes(classes)
        self.columns = len(self.positives)

    def loss(self, unit: float) -> RowLoss:
        return MarginLoss(self.labels, self.costs, CORNER)

    def only(self, rows: Indices, factors: Floats | float = 1.0) -> Classes:
        return Classes(self.labels[rows], self.classes, self.costs[rows] * factors)

    def without(self, rows: Indices) -> Classes:
        """The goal in which these rows have no cost."""
        costs = self.costs.copy()
        costs[rows] = 0
        return Classes(self.labels, self.classes, costs)

    def exact_problem(self, column: int) -> Problem | float:
        is_positive = self.labels == self.positives[column]
        positive = np.flatnonzero(is_positive & (self.costs > 0))
        negative = np.flatnonzero(~is_positive & (self.costs > 0))
        if len(positive) and len(negative):
            return formulations.classification(positive, negative, self.costs, False)
        return 1.0 if len(positive) else -1.0

    def linear_problem(self, column: int) -> BinaryProblem | None:
        problem = one_against_rest(self.labels == self.positives[column], self.costs, self.costs, False, True)
        return problem if np.ptp(problem.signs) else None

    def _priorities(self) -> Floats:
        """A rare class is drawn more often than its share, or most batches would lack it."""
        priorities = super()._priorities()
        totals = np.bincount(self.labels, priorities, self.classes)
        least = LEAST_CLASS_SHARE * totals.sum() / self.classes
        is_rare = (totals > 0) & (totals < least)
        if not is_rare.any():
            return priorities
        boosts = np.ones(self.classes)
        boosts[is_rare] = least / totals[is_rare]
        return np.asarray(priorities * boosts[self.labels])


class Targets(Goal):
    """The epsilon-insensitive loss."""

    columns = 1

    def __init__(self, y: Floats, costs: Floats, epsilon: float) -> None:
        self.y = y
        self.costs = tempered(costs, float(np.ptp(y)))
        self.epsilon = epsilon

    @cached_property
    def shift(self) -> float:
        return median(sample_rows(self.y, CENTRE_SAMPLE))

    def loss(self, unit: float) -> RowLoss:
        return TubeLoss((self.y / unit)[:, None], self.costs[:, None], self.epsilon / unit, CORNER)

    def unit(self, values: Floats) -> float:
        """The upper quartile of the errors, which wild targets do not move, plus the tube's own width."""
        usual = np.quantile(np.abs(self.y - values[:, 0]), 0.75) + min(self.epsilon, np.ptp(self.y))
        return float(max(usual, FINEST_UNIT * np.ptp(self.y))) or 1.0

    def only(self, rows: Indices, factors: Floats | float = 1.0) -> Targets:
        return Targets(self.y[rows], self.costs[rows] * factors, self.epsilon)

    def exact_problem(self, column: int) -> Problem:
        return formulations.regression(self.y, self.costs, self.epsilon)

    def linear_problem(self, column: int) -> BinaryProblem:
        rows = np.flatnonzero(self.costs)
        targets = self.y[rows] - self.shift
        signs = np.ones(len(rows))
        return BinaryProblem(
            rows, signs, targets, self.costs[rows], self.epsilon, is_two_sided=True, has_free_bias=True
        )
