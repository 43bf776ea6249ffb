"""Fitting by the exact linear solvers, on whatever features an estimator sets up."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Team
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.intake import take_in
from fastsvm._estimators.linear.targets import read_targets
from fastsvm._model.hyperplanes import NEVER
from fastsvm._model.report import Report
from fastsvm._planning.costs import linear_cost, shape_of
from fastsvm._runtime.arrays import Array, Data, Floats, median
from fastsvm._solve.linear.classes import Calibration, ClassSolver, LinearSolution
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.schedule import solve_each
from fastsvm._solve.linear.solve import LinearSolver, Start
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.report import warn_unless_converged
from fastsvm._solve.settings import Settings
from fastsvm._validation.arrays import as_targets
from fastsvm._validation.parameters import CONSTRAINTS, NOT_NEGATIVE_WHOLE, POSITIVE, draw_seeds, one_of, real
from fastsvm._validation.weights import as_costs, as_weights

LINEAR_CONSTRAINTS = CONSTRAINTS | {"C": POSITIVE, "max_iter": NOT_NEGATIVE_WHOLE}
CLASSIFIER_CONSTRAINTS = LINEAR_CONSTRAINTS | {"loss": one_of("hinge", "squared_hinge")}
REGRESSOR_CONSTRAINTS = LINEAR_CONSTRAINTS | {
    "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    "epsilon": real("a number that is 0 or more", lambda value: value >= 0),
}


class FeatureMap(NamedTuple):
    """The features that an estimator's model is linear in, and the way back from their weights to its attributes."""

    solver: LinearSolver  # over the features
    has_free_bias: bool
    attributes: Callable[[Floats], dict[str, Any]]  # those that predict, from W of shape (features + 1, problems)
    starts: Callable[[int], list[Start] | None] = lambda problems: None  # of so many problems, for a warm start


class ExactModel(Estimator):
    random_state: Any
    report_: list[Report]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Labels for a classifier, or numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's cost. A negative one counts as 0, with a warning.

        Returns
        -------
        self
            This estimator.
        """
        if self._estimator_type == "classifier":
            _fit_classifier(self, X, y, sample_weight)
        else:
            _fit_regressor(self, X, y, sample_weight)
        return self

    def _map_features(self, X: Data, y: Array, costs: Floats, settings: Settings) -> FeatureMap:
        raise NotImplementedError

    def _seed(self) -> int:
        return 0 if self.random_state is None else int(draw_seeds(self.random_state)[0])


def _fit_classifier(estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
    """Fit a column of weights for each class or label: one problem each, or Crammer and Singer's one for all."""
    settings = estimator._begin()
    matrix, described = take_in(estimator, X)
    targets = read_targets(estimator, y, sample_weight, matrix.shape[0])
    features: FeatureMap = estimator._map_features(matrix, targets.labels, targets.own_costs, settings)
    calibration = _calibration(estimator, targets.costs)
    solver = ClassSolver(features.solver, estimator.loss != "hinge", features.has_free_bias, calibration)
    columns = len(targets.is_absent)
    starts = features.starts(columns)
    is_joint = getattr(estimator, "multi_class", "ovr") != "ovr"

    def solve(column: int, stopping: StoppingRule, team: Team) -> LinearSolution:
        if is_joint:
            return solver.solve_jointly(targets.labels, targets.own_costs, starts, stopping, team)
        return solver.solve_one(targets.sides(column), starts[column] if starts else None, stopping, team)

    is_mapped = not isinstance(features.solver.design, Design)
    cost = linear_cost(shape_of(matrix), is_mapped)
    solutions = solve_each(1 if is_joint else columns, solve, settings, cost)
    fitted = features.attributes(np.hstack([solution.W for solution in solutions]))
    fitted |= class_attributes(fitted["intercept_"], targets.is_absent, solutions)
    keep(estimator, fitted | described | targets.attributes, solutions, has_duals=not is_joint)
    warn_unless_converged(estimator.report_, settings.tol, solver.folds_converged)


def _calibration(estimator: Any, costs: Floats) -> Calibration | None:
    if estimator._why_no_probabilities():
        return None
    return Calibration(seed=int(draw_seeds(estimator.random_state)[0]), weights=costs / estimator.C)


def _fit_regressor(estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
    settings = estimator._begin()
    matrix, described = take_in(estimator, X)
    targets = as_targets(y, matrix.shape[0])
    costs = as_costs(estimator.C, as_weights(sample_weight, len(targets)))
    rows = np.flatnonzero(costs)
    features: FeatureMap = estimator._map_features(matrix, targets, costs, settings)
    shift = np.zeros(features.solver.design.features + 1)  # of the weights
    if features.has_free_bias:  # which absorbs the targets' median
        shift[-1] = median(targets[rows])
    problem = BinaryProblem(
        rows=rows,
        signs=np.ones(len(rows)),
        targets=targets[rows] - shift[-1],
        costs=costs[rows],
        epsilon=min(float(estimator.epsilon), 1e300),
        is_two_sided=True,
        is_squared="squared" in estimator.loss,
        has_free_bias=features.has_free_bias,
    )
    starts = features.starts(1)
    start = starts[0]._replace(w=starts[0].w - shift) if starts else None

    def solve(_: int, stopping: StoppingRule, team: Team) -> LinearSolution:
        w, duals, detour = features.solver.solve(problem, start, stopping, team)
        return LinearSolution((w + shift)[:, None], duals, stopping.report(), [], detour)

    solutions = solve_each(1, solve, settings, 0)
    keep(estimator, features.attributes(solutions[0].W) | described, solutions)
    warn_unless_converged(estimator.report_, settings.tol)


def class_attributes(intercepts: Any, is_absent: Array, solutions: list[LinearSolution]) -> dict[str, Any]:
    """The attributes that only a classifier has, and its intercepts, by which an absent class never wins."""
    sigmoids = [sigmoid for solution in solutions for sigmoid in solution.sigmoids]
    slopes, offsets = np.array(sigmoids).reshape(-1, 2).T
    with np.errstate(all="ignore"):
        squared_norms = [np.einsum("fp,fp->p", solution.W[:-1], solution.W[:-1]) for solution in solutions]
        margins = 2 / np.sqrt(np.hstack(squared_norms))
    if is_absent.any():
        intercepts = np.where(is_absent, NEVER, intercepts)
    return {"intercept_": intercepts, "margin_": margins, "probA_": slopes.copy(), "probB_": offsets.copy()}


def keep(estimator: Estimator, fitted: dict[str, Any], solutions: list[LinearSolution], has_duals: bool = True) -> None:
    """Give the estimator its fitted attributes, with the solutions' reports."""
    reports = [solution.report for solution in solutions]
    estimator._adopt(fitted | {"n_iter_": max(report.iterations for report in reports), "report_": reports})
    # For a warm start, by column:
    estimator._cached["detours"] = [solution.detour for solution in solutions for _ in solution.W.T]
    if has_duals:
        estimator._cached["duals"] = [solution.duals for solution in solutions]
