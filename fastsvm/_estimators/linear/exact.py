"""Fitting by the exact linear solvers, on whatever features an estimator sets up."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Team
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.intake import Intake, take_in
from fastsvm._model.hyperplanes import NEVER
from fastsvm._model.report import Report
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Data, Floats, median
from fastsvm._solve.linear.classes import ClassSolver, LinearSolution
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.schedule import solve_each
from fastsvm._solve.linear.solve import LinearSolver, Start
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.report import warn_unless_converged
from fastsvm._solve.settings import Settings
from fastsvm._validation.arrays import as_targets
from fastsvm._validation.labels import as_indicators, encode_labels
from fastsvm._validation.parameters import CONSTRAINTS, NOT_NEGATIVE_WHOLE, POSITIVE, draw_seeds, one_of, real
from fastsvm._validation.weights import as_costs, as_signed_weights, as_weights, weigh_classes, weigh_label, weigh_rows

LINEAR_CONSTRAINTS = CONSTRAINTS | {"C": POSITIVE, "max_iter": NOT_NEGATIVE_WHOLE}
CLASSIFIER_CONSTRAINTS = LINEAR_CONSTRAINTS | {"loss": one_of("hinge", "squared_hinge")}
REGRESSOR_CONSTRAINTS = LINEAR_CONSTRAINTS | {
    "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    "epsilon": real("a number that is 0 or more", lambda value: value >= 0),
}


class FeatureMap(NamedTuple):
    solver: LinearSolver  # over the features
    has_free_bias: bool
    attributes: Callable[[Floats], dict[str, Any]]  # those that predict, from W of shape (features + 1, problems)
    starts: Callable[[int], list[Start] | None] = lambda problems: None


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
        (_fit_classifier if self._estimator_type == "classifier" else _fit_regressor)(self, X, y, sample_weight)
        return self

    def _map_features(self, X: Data, y: Array, costs: Floats, settings: Settings) -> FeatureMap:
        raise NotImplementedError

    def _seed(self) -> int:
        return 0 if self.random_state is None else int(draw_seeds(self.random_state)[0])


def _fit_classifier(estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
    settings = estimator._begin()
    matrix, described = intake = take_in(estimator, X)
    C = estimator.C
    if estimator._takes_columns and (is_set := as_indicators(y, matrix.shape[0])) is not None:
        _fit_labels(estimator, intake, is_set, as_weights(sample_weight, len(is_set)), settings)
        return
    names, labels = encode_labels(y, matrix.shape[0])
    signed = None if sample_weight is None else as_signed_weights(sample_weight, len(labels))
    own_costs = costs = as_costs(C, weights := as_weights(signed, len(labels)))
    if not (signed is estimator.class_weight is None):
        class_weight = weigh_classes(estimator.class_weight, names, labels, signed)
        own_costs = as_costs(C, weigh_rows(weights, class_weight, labels))
    features: FeatureMap = estimator._map_features(matrix, labels, own_costs, settings)
    seed = None if estimator._why_no_probabilities() else int(draw_seeds(estimator.random_state)[0])
    is_squared, is_joint = estimator.loss != "hinge", getattr(estimator, "multi_class", "ovr") != "ovr"
    classes = ClassSolver(features.solver, labels, costs, own_costs, is_squared, features.has_free_bias, C, seed)
    starts = features.starts(len(classes.positives))
    if is_joint:
        solutions = solve_each(1, lambda _, stopping, team: classes.solve_jointly(starts, stopping, team), settings, 0)
    else:
        cost = routes.linear_cost(routes.shape_of(matrix), not isinstance(features.solver.design, Design))
        solutions = solve_each(len(classes.positives), partial(classes.solve_one, starts), settings, cost)
    fitted = features.attributes(np.hstack([solution.W for solution in solutions]))
    fitted |= class_attributes(fitted["intercept_"], ~classes.has_weight[classes.positives], solutions)
    keep(estimator, fitted | described | {"classes_": names}, solutions, not is_joint)
    folds_converged = all(stopping.status == "converged" for stopping in classes.fold_rules)
    warn_unless_converged(estimator.report_, settings.tol, folds_converged)


def _fit_labels(estimator: Any, intake: Intake, is_set: Array, weights: Floats, settings: Settings) -> None:
    """One problem for each label, against its absence."""
    matrix, described = intake
    C, count, costs, fold_rules = estimator.C, is_set.shape[1], as_costs(estimator.C, weights), list[StoppingRule]()
    features: FeatureMap = estimator._map_features(matrix, np.arange(count), costs, settings)
    seed = None if estimator._why_no_probabilities() else int(draw_seeds(estimator.random_state)[0])
    starts, form = features.starts(count), (estimator.loss != "hinge", features.has_free_bias, C, seed)

    def solve(label: int, stopping: StoppingRule, team: Team) -> LinearSolution:
        own_costs = as_costs(C, weigh_label(estimator.class_weight, is_set[:, label], weights, weights))
        sides = ClassSolver(features.solver, is_set[:, label].astype(np.intp), costs, own_costs, *form)
        sides.fold_rules = fold_rules
        return sides.solve_one(starts and [starts[label]], 0, stopping, team)

    solutions = solve_each(count, solve, settings, routes.linear_cost(routes.shape_of(matrix), False))
    fitted = features.attributes(np.hstack([solution.W for solution in solutions]))
    fitted |= class_attributes(fitted["intercept_"], np.zeros(count, bool), solutions)
    keep(estimator, fitted | described | {"classes_": np.arange(count), "multilabel_": True}, solutions)
    warn_unless_converged(estimator.report_, settings.tol, all(rule.status == "converged" for rule in fold_rules))


def _fit_regressor(estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
    settings = estimator._begin()
    matrix, described = take_in(estimator, X)
    targets = as_targets(y, matrix.shape[0])
    rows = np.flatnonzero(costs := as_costs(estimator.C, as_weights(sample_weight, len(targets))))
    features: FeatureMap = estimator._map_features(matrix, targets, costs, settings)
    shift = np.zeros(features.solver.design.features + 1)
    shift[-1] = median(targets[rows]) if features.has_free_bias else 0  # a free intercept absorbs it
    tube = min(float(estimator.epsilon), 1e300), True, "squared" in estimator.loss, features.has_free_bias
    problem = BinaryProblem(rows, np.ones(len(rows)), targets[rows] - shift[-1], costs[rows], *tube)
    start = starts[0]._replace(w=starts[0].w - shift) if (starts := features.starts(1)) else None

    def solve(_: int, stopping: StoppingRule, team: Team) -> LinearSolution:
        w, duals = features.solver.solve(problem, start, stopping, team)
        return LinearSolution((w + shift)[:, None], duals, stopping.report(), [])

    solutions = solve_each(1, solve, settings, 0)
    keep(estimator, features.attributes(solutions[0].W) | described, solutions)
    warn_unless_converged(estimator.report_, settings.tol)


def class_attributes(intercepts: Any, is_absent: Array, solutions: list[LinearSolution]) -> dict[str, Any]:
    slopes, offsets = np.array([each for solution in solutions for each in solution.sigmoids]).reshape(-1, 2).T
    with np.errstate(all="ignore"):
        squared_norms = [np.einsum("fp,fp->p", solution.W[:-1], solution.W[:-1]) for solution in solutions]
        margins = 2 / np.sqrt(np.hstack(squared_norms))
    intercepts = np.where(is_absent, NEVER, intercepts) if is_absent.any() else intercepts
    return {"intercept_": intercepts, "margin_": margins, "probA_": slopes.copy(), "probB_": offsets.copy()}


def keep(estimator: Estimator, fitted: dict[str, Any], solutions: list[LinearSolution], has_duals: bool = True) -> None:
    reports = [solution.report for solution in solutions]
    estimator._adopt(fitted | {"n_iter_": max(report.iterations for report in reports), "report_": reports})
    if has_duals:  # for a warm start
        estimator._cached["duals"] = [solution.duals for solution in solutions]
