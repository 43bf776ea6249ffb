"""Several classes: each against the rest, or all at once, and their calibration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsvm._core import dual
from fastsvm._core.runtime import Team
from fastsvm._model.report import Report
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.solve import LinearSolver, Start
from fastsvm._solve.linear.stopping import StoppingRule


class LinearSolution(NamedTuple):
    W: Floats  # (features + 1, columns)
    duals: Floats | None
    report: Report
    sigmoids: list[tuple[float, float]]


def one_against_rest(
    is_positive: Array, own_costs: Floats, negative_costs: Floats, is_squared: bool, has_free_bias: bool
) -> BinaryProblem:
    costs = np.where(is_positive, own_costs, negative_costs)
    rows = np.flatnonzero(costs)
    signs = 2.0 * is_positive[rows] - 1
    return BinaryProblem(rows, signs, np.ones(len(rows)), costs[rows], 0.0, False, is_squared, has_free_bias)


class ClassSolver:
    """`own_costs` has the class weights in it. Among more than two classes they act only on the positive side."""

    def __init__(
        self,
        linear: LinearSolver,
        labels: Indices,
        costs: Floats,
        own_costs: Floats,
        is_squared: bool,
        has_free_bias: bool,
        C: float,
        calibration_seed: int | None,
    ) -> None:
        self.linear, self.labels, self.own_costs, self.C, self.seed = linear, labels, own_costs, C, calibration_seed
        self.costs, self.is_squared, self.has_free_bias = costs, is_squared, has_free_bias
        self.fold_rules: list[StoppingRule] = []
        self.has_weight = np.bincount(labels, own_costs) > 0
        self.positives = np.arange(len(self.has_weight)) if len(self.has_weight) > 2 else np.ones(1, np.intp)
        self.negative_costs = costs if len(self.positives) > 1 else own_costs

    def solve_one(self, starts: list[Start] | None, index: int, stopping: StoppingRule, team: Team) -> LinearSolution:
        is_positive = self.labels == self.positives[index]
        problem = one_against_rest(
            is_positive, self.own_costs, self.negative_costs, self.is_squared, self.has_free_bias
        )
        w, duals = self.linear.solve(problem, starts[index] if starts else None, stopping, team)
        report = stopping.report()

        def refit(kept: Array) -> Floats:
            start = Start(w, None if duals is None else duals[kept])
            return self.linear.solve(problem.only(kept), start, self._fold_rule(stopping), team).w[:, None]

        sigmoids = self._calibrate(problem.rows, is_positive[problem.rows], [1], refit, team)
        return LinearSolution(w[:, None], duals, report, sigmoids)

    def solve_jointly(self, starts: list[Start] | None, stopping: StoppingRule, team: Team) -> LinearSolution:
        """Classes without weight are left out, and get zeros."""
        rows, live = np.flatnonzero(self.own_costs), np.flatnonzero(self.has_weight)
        labels, costs = np.searchsorted(live, self.labels[rows]), self.own_costs[rows]

        def solve(kept: Array | slice, start: Start | None, stopping: StoppingRule) -> tuple[Start, Floats]:
            found = self.linear.solve_multiclass(rows[kept], labels[kept], costs[kept], start, stopping, team)
            W = np.zeros((self.linear.design.features + 1, len(self.has_weight)))
            W[:, live] = found.w.reshape(len(W), -1)
            return found, np.diff(W) if W.shape[1] == 2 else W

        earlier = np.stack([start.w for start in starts], axis=1) if starts else None
        if earlier is not None and earlier.shape[1] == 1:
            earlier = earlier * [-0.5, 0.5]
        found, W = solve(slice(None), None if earlier is None else Start(earlier[:, live].ravel()), stopping)
        report = stopping.report()

        def refit(kept: Array) -> Floats:
            return solve(kept, found, self._fold_rule(stopping))[1]

        sigmoids = self._calibrate(rows, self.labels[rows], self.positives.tolist(), refit, team)
        return LinearSolution(W, None, report, sigmoids)

    def _fold_rule(self, whole: StoppingRule) -> StoppingRule:
        self.fold_rules.append(stopping := StoppingRule(whole.settings))
        return stopping

    def _calibrate(
        self, rows: Indices, labels: Array, positives: list[int], refit: Callable[[Array], Floats], team: Team
    ) -> list[tuple[float, float]]:
        if self.seed is None:
            return []
        design, values = self.linear.design, np.empty((len(rows), len(positives)))
        weights = self.costs[rows] / self.C  # class weights shape the boundary, but must not tilt the probabilities
        folds = dual.calibration_folds(labels.astype(np.intp), int(labels.max()) + 1, self.seed)
        for fold in np.unique(folds):
            W = np.ascontiguousarray(refit((folds != fold) | (fold < 0)))
            values[folds == fold] = design.times(rows[folds == fold], W, design.constant * W[-1], team)
        return [
            dual.fit_sigmoid(column.copy(), (labels == positive).astype(np.intp), weights)
            for column, positive in zip(values.T, positives, strict=True)
        ]
