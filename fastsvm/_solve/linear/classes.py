"""Classification by the linear solvers: a column of weights for each class or label, and their calibration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsvm._core import dual
from fastsvm._core.runtime import Team
from fastsvm._model.report import Report
from fastsvm._runtime.arrays import Array, Floats, Indices, ones
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.solve import LinearSolver, Start
from fastsvm._solve.linear.stopping import StoppingRule

SIGNS = np.array([-1.0, 1.0])  # of a negative row, and of a positive one


class LinearSolution(NamedTuple):
    W: Floats  # (features + 1, columns)
    duals: Floats | None
    report: Report
    sigmoids: list[tuple[float, float]]  # each column's slope and offset, if it is calibrated
    detour: Floats | None = None  # for the next Start


class Sides(NamedTuple):
    """One column's problem. Each array has an entry for every row."""

    is_positive: Array
    positive_costs: Floats  # those that count where the row is positive
    negative_costs: Floats


def one_against_rest(
    is_positive: Array, own_costs: Floats, negative_costs: Floats, is_squared: bool, has_free_bias: bool
) -> BinaryProblem:
    costs = np.where(is_positive, own_costs, negative_costs)
    rows = costs.nonzero()[0]
    signs = SIGNS.take(is_positive[rows])
    return BinaryProblem(rows, signs, ones(len(rows)), costs[rows], is_squared=is_squared, has_free_bias=has_free_bias)


class Calibration(NamedTuple):
    """How a fit's probabilities are calibrated."""

    seed: int  # of the folds
    weights: Floats  # by row, without the class weights: those shape the boundary, but must not tilt the probabilities


class ClassSolver:
    """Solves and calibrates a classifier's columns. Threads may share it."""

    def __init__(
        self, linear: LinearSolver, is_squared: bool, has_free_bias: bool, calibration: Calibration | None
    ) -> None:
        self.linear = linear
        self.is_squared = is_squared
        self.has_free_bias = has_free_bias
        self.calibration = calibration
        self.fold_rules: list[StoppingRule] = []

    @property
    def folds_converged(self) -> bool:
        return all(rule.status == "converged" for rule in self.fold_rules)

    def solve_one(self, sides: Sides, start: Start | None, stopping: StoppingRule, team: Team) -> LinearSolution:
        """Solve one column, whose positive rows stand against the rest."""
        problem = one_against_rest(*sides, self.is_squared, self.has_free_bias)
        w, duals, detour = self.linear.solve(problem, start, stopping, team)
        report = stopping.report()

        def refit(kept: Array) -> Floats:
            from_whole = Start(w, None if duals is None else duals[kept])
            return self.linear.solve(problem.only(kept), from_whole, self._fold_rule(stopping), team).w[:, None]

        sigmoids = self._calibrate(problem.rows, sides.is_positive[problem.rows], [1], refit, team)
        return LinearSolution(w[:, None], duals, report, sigmoids, detour)

    def solve_jointly(
        self, labels: Indices, costs: Floats, starts: list[Start] | None, stopping: StoppingRule, team: Team
    ) -> LinearSolution:
        """Solve all the columns at once, with Crammer and Singer's loss. A class that has no cost gets zeros."""
        has_cost = np.bincount(labels, costs) > 0
        classes = len(has_cost)
        live = np.flatnonzero(has_cost)
        rows = np.flatnonzero(costs)
        live_labels = np.searchsorted(live, labels[rows])

        def solve(kept: Array | slice, start: Start | None, rule: StoppingRule) -> Start:
            return self.linear.solve_multiclass(rows[kept], live_labels[kept], costs[rows[kept]], start, rule, team)

        def columns_of(solution: Start) -> Floats:
            W = np.zeros((self.linear.design.features + 1, classes))
            W[:, live] = solution.w.reshape(len(W), -1)
            return np.diff(W) if classes == 2 else W

        whole = solve(slice(None), _joint_start(starts, live), stopping)
        report = stopping.report()

        def refit(kept: Array) -> Floats:
            return columns_of(solve(kept, whole, self._fold_rule(stopping)))

        sigmoids = self._calibrate(rows, labels[rows], positive_classes(classes).tolist(), refit, team)
        return LinearSolution(columns_of(whole), None, report, sigmoids, whole.detour)

    def _fold_rule(self, whole: StoppingRule) -> StoppingRule:
        rule = StoppingRule(whole.settings)
        self.fold_rules.append(rule)
        return rule

    def _calibrate(
        self, rows: Indices, labels: Array, positives: list[int], refit: Callable[[Array], Floats], team: Team
    ) -> list[tuple[float, float]]:
        """Fit each column's sigmoid to held-out values. `refit` gives W from a mask of the rows to keep."""
        if self.calibration is None:
            return []
        design = self.linear.design
        folds = dual.calibration_folds(labels.astype(np.intp), int(labels.max()) + 1, self.calibration.seed)
        values = np.empty((len(rows), len(positives)))
        for fold in np.unique(folds):
            is_member = folds == fold
            is_kept = ~is_member | (fold < 0)  # fold -1 is never held out
            W = np.ascontiguousarray(refit(is_kept))
            values[is_member] = design.times(rows[is_member], W, design.constant * W[-1], team)
        weights = self.calibration.weights[rows]
        return [
            dual.fit_sigmoid(column.copy(), (labels == positive).astype(np.intp), weights)
            for column, positive in zip(values.T, positives, strict=True)
        ]


def positive_classes(classes: int) -> Indices:
    """Each column's positive class. Two classes need only the second's column."""
    return np.arange(classes) if classes > 2 else np.ones(1, np.intp)


def _joint_start(starts: list[Start] | None, live: Indices) -> Start | None:
    """The live classes' weights as one start, from those of a model's columns."""
    if not starts:
        return None
    W = np.stack([start.w for start in starts], axis=1)
    if len(starts) == 1:  # that column is the difference of the two classes'
        W = W * [-0.5, 0.5]
    return Start(W[:, live].ravel(), detour=starts[0].detour)
