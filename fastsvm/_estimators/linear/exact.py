"""Fitting by the exact linear solvers, on whatever features an estimator sets up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.base import Estimator, Regressor, only_if
from fastsvm._estimators.calibrated import (
    check_sigmoids,
    require_calibrated,
    require_probability,
    wants_probability,
    warn_unless_folds_converged,
)
from fastsvm._estimators.linear.base import NEVER, OneVsRest, normalise_chances, sigmoid
from fastsvm._model.report import Report
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.linear.classes import ClassSolver, LinearSolution
from fastsvm._solve.linear.losses import BinaryProblem
from fastsvm._solve.linear.solve import LinearSolver, Start
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.progress import Monitor
from fastsvm._solve.report import warn_unless_converged
from fastsvm._solve.settings import Settings
from fastsvm._validation.arrays import as_matrix, as_targets
from fastsvm._validation.fields import Fields
from fastsvm._validation.labels import encode_labels
from fastsvm._validation.parameters import (
    CONSTRAINTS,
    NOT_NEGATIVE_WHOLE,
    POSITIVE,
    Constraint,
    as_generator,
    one_of,
    real,
)
from fastsvm._validation.weights import as_costs, as_signed_weights, as_weights, weigh_classes, weigh_rows

LINEAR_CONSTRAINTS = CONSTRAINTS | {"C": POSITIVE, "max_iter": NOT_NEGATIVE_WHOLE}


class Setup(NamedTuple):
    linear: LinearSolver
    centre: Floats  # was taken off the features
    has_free_bias: bool
    settings: Settings
    columns: UsedColumns = UsedColumns()


class ExactModel(Estimator):
    C: float
    loss: str
    random_state: Any
    report_: list[Report]

    def _set_up(self, X: Data, y: Array, costs: Floats, settings: Settings) -> Setup:
        raise NotImplementedError

    def _model(self, X: Data, setup: Setup, W: Floats) -> dict[str, Any]:
        """The attributes that predict. W is (features + 1, problems)."""
        raise NotImplementedError

    def _starts(self, setup: Setup, problems: int) -> list[Start] | None:
        return None

    def _seed(self) -> int:
        return 0 if self.random_state is None else int(as_generator(self.random_state).integers(2**63))

    def _solve(
        self, setup: Setup, problems: int, solve: Callable[[int, StoppingRule, Team], LinearSolution]
    ) -> list[LinearSolution]:
        settings = setup.settings

        def work(index: int, team: Team) -> LinearSolution:
            outcome = solve(index, stopping := StoppingRule(settings, monitor.observer(index)), team)
            monitor.finish(index, stopping.gap, stopping.support)
            return outcome

        workers = 1 if settings.callback is not None else min(problems, settings.threads)
        with Monitor(problems, settings.tol, settings.callback, settings.verbose) as monitor:
            return map_on_workers(
                lambda team: lambda index: work(index, team), range(problems), workers, settings.threads
            )

    def _end_fit(self, fitted: dict[str, Any], outcomes: list[LinearSolution], tol: float) -> None:
        reports = [outcome.report for outcome in outcomes]
        self._adopt(fitted | {"n_iter_": max(report.iterations for report in reports), "report_": reports})
        if getattr(self, "multi_class", "ovr") == "ovr":
            self._cached["duals"] = [outcome.duals for outcome in outcomes]
        warn_unless_converged(reports, tol)


class ExactClassifier(OneVsRest, ExactModel):
    _constraints: ClassVar[dict[str, Constraint]] = LINEAR_CONSTRAINTS | {"loss": one_of("hinge", "squared_hinge")}
    class_weight: Any
    probability: bool
    margin_: Floats
    probA_: Floats
    probB_: Floats

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. `sample_weight` multiplies each row's cost."""
        settings, matrix = self._begin(X), as_matrix(X)
        names, labels = encode_labels(y, matrix.shape[0])
        weights = as_weights(signed := as_signed_weights(sample_weight, len(labels)), len(labels))
        class_weight = weigh_classes(self.class_weight, names, labels, signed)
        own_costs, costs = as_costs(self.C, weigh_rows(weights, class_weight, labels)), as_costs(self.C, weights)
        setup = self._set_up(matrix, labels, own_costs, settings)
        seed = int(as_generator(self.random_state).integers(2**63)) if wants_probability(self) else None
        classes = ClassSolver(
            setup.linear, labels, costs, own_costs, self.loss != "hinge", setup.has_free_bias, self.C, seed
        )
        starts = self._starts(setup, len(classes.positives))
        if getattr(self, "multi_class", "ovr") == "ovr":
            outcomes = self._solve(setup, len(classes.positives), lambda *job: classes.solve_one(starts, *job))
        else:
            outcomes = self._solve(setup, 1, lambda _, stopping, team: classes.solve_jointly(starts, stopping, team))
        fitted = self._model(matrix, setup, np.hstack([outcome.W for outcome in outcomes]))
        fitted |= class_attributes(fitted["intercept_"], ~classes.has_weight[classes.positives], outcomes)
        self._end_fit(fitted | self._describe_features(X, matrix) | {"classes_": names}, outcomes, settings.tol)
        warn_unless_folds_converged(self, all(stopping.status == "converged" for stopping in classes.fold_rules))
        return self

    @only_if(require_probability)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`. Needs `probability=True`."""
        values = self.decision_function(X)
        require_calibrated(self)
        return normalise_chances(sigmoid(-(self.probA_ * values + self.probB_)).clip(1e-15, 1 - 1e-15))

    @only_if(require_probability)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    def _check_model(self, fields: Fields) -> None:
        super()._check_model(fields)
        check_sigmoids(fields, self._problems())


def class_attributes(intercepts: Any, is_absent: Array, outcomes: list[LinearSolution]) -> dict[str, Any]:
    slopes, offsets = np.array([each for outcome in outcomes for each in outcome.sigmoids]).reshape(-1, 2).T
    with np.errstate(all="ignore"):
        squared_norms = [np.einsum("fp,fp->p", outcome.W[:-1], outcome.W[:-1]) for outcome in outcomes]
        margins = 2 / np.sqrt(np.hstack(squared_norms))
    intercepts = np.where(is_absent, NEVER, intercepts) if is_absent.any() else intercepts
    return {"intercept_": intercepts, "margin_": margins, "probA_": slopes.copy(), "probB_": offsets.copy()}


class ExactRegressor(Regressor, ExactModel):
    _constraints: ClassVar[dict[str, Constraint]] = LINEAR_CONSTRAINTS | {
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
        "epsilon": real("a number that is 0 or more", lambda value: value >= 0),
    }
    epsilon: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. `sample_weight` multiplies each row's cost."""
        settings, matrix = self._begin(X), as_matrix(X)
        targets, costs = as_targets(y, matrix.shape[0]), as_costs(self.C, as_weights(sample_weight, matrix.shape[0]))
        setup, rows = self._set_up(matrix, targets, costs, settings), np.flatnonzero(costs)
        shift = np.zeros(setup.linear.design.features + 1)
        shift[-1] = np.median(targets[rows]) if setup.has_free_bias else 0  # a free intercept absorbs it
        ones, epsilon, is_squared = np.ones(len(rows)), min(float(self.epsilon), 1e300), "squared" in self.loss
        problem = BinaryProblem(
            rows, ones, targets[rows] - shift[-1], costs[rows], epsilon, True, is_squared, setup.has_free_bias
        )
        start = starts[0]._replace(w=starts[0].w - shift) if (starts := self._starts(setup, 1)) else None

        def solve(_: int, stopping: StoppingRule, team: Team) -> LinearSolution:
            w, duals = setup.linear.solve(problem, start, stopping, team)
            return LinearSolution((w + shift)[:, None], duals, stopping.report(), [])

        (outcome,) = self._solve(setup, 1, solve)
        fitted = self._model(matrix, setup, outcome.W) | self._describe_features(X, matrix)
        self._end_fit(fitted, [outcome], settings.tol)
        return self
