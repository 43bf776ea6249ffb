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
FINEST_UNIT = 1e-9  # of the targets' spread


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
        """A column's dual problem or, if its rows all agree, the constant that suits them."""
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
        """How often each row should be drawn."""
        return self.costs

    @cached_property
    def _ends(self) -> Floats | None:
        priorities = self._priorities()
        return None if priorities.min() == priorities.max() else np.cumsum(priorities)


class Classes(Goal):
    """The hinge loss of each class against the rest. A row has its own cost where its class is the positive one."""

    def __init__(self, labels: Indices, classes: int, own_costs: Floats, other_costs: Floats) -> None:
        self.labels = labels
        self.classes = classes
        self.own_costs = own_costs
        self.other_costs = own_costs if classes == 2 else other_costs
        self.costs = own_costs if self.other_costs is own_costs else np.maximum(own_costs, other_costs)
        self.positives = positive_classes(classes)
        self.columns = len(self.positives)

    def loss(self, unit: float) -> RowLoss:
        return MarginLoss(self.labels, int(self.positives[0]), self.own_costs, self.other_costs, CORNER)

    def only(self, rows: Indices, factors: Floats | float = 1.0) -> Classes:
        own_costs = self.own_costs[rows] * factors
        other_costs = self.other_costs[rows] * factors
        return Classes(self.labels[rows], self.classes, own_costs, other_costs)

    def without(self, rows: Indices) -> Classes:
        """The goal in which these rows have no cost."""
        factors = np.ones(len(self.labels))
        factors[rows] = 0
        return Classes(self.labels, self.classes, self.own_costs * factors, self.other_costs * factors)

    def exact_problem(self, column: int) -> Problem | float:
        is_positive = self.labels == self.positives[column]
        costs = np.where(is_positive, self.own_costs, self.other_costs)
        positive = np.flatnonzero(is_positive & (costs > 0))
        negative = np.flatnonzero(~is_positive & (costs > 0))
        if len(positive) and len(negative):
            return formulations.classification(positive, negative, costs, False)
        return 1.0 if len(positive) else -1.0

    def linear_problem(self, column: int) -> BinaryProblem | None:
        is_positive = self.labels == self.positives[column]
        problem = one_against_rest(is_positive, self.own_costs, self.other_costs, False, True)
        return problem if np.ptp(problem.signs) else None

    def _priorities(self) -> Floats:
        """The costs, but a rare class is drawn more often than its share, or most batches would lack it."""
        totals = np.bincount(self.labels, self.costs, self.classes)
        least = LEAST_CLASS_SHARE * self.total_cost / self.classes
        is_rare = (totals > 0) & (totals < least)
        if not is_rare.any():
            return self.costs
        boosts = np.ones(self.classes)
        boosts[is_rare] = np.minimum(least / totals[is_rare], len(self.costs))
        return np.asarray(self.costs * boosts[self.labels])


class Targets(Goal):
    """The epsilon-insensitive loss."""

    columns = 1

    def __init__(self, y: Floats, costs: Floats, epsilon: float) -> None:
        self.y = y
        self.costs = costs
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
