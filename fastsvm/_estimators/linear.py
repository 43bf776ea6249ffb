"""The exact linear estimators."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastsvm._core.team import Team
from fastsvm._errors import InvalidParameterError
from fastsvm._estimators.base import Regressor, only_if
from fastsvm._estimators.calibrated import (
    check_sigmoids,
    require_calibrated,
    require_probability,
    wants_probability,
    warn_unless_folds_converged,
)
from fastsvm._estimators.inputs import as_costs, as_matrix, as_targets, as_weights
from fastsvm._estimators.labels import encode_labels, weigh_classes, weigh_rows
from fastsvm._estimators.linear_model import NEVER, LinearClassifier, LinearModel, normalise_chances, sigmoid
from fastsvm._estimators.parameters import POSITIVE, RULES, Rule, as_generator, check_parameter, one_of, whole
from fastsvm._estimators.state import Fields
from fastsvm._solve.lanes import map_in_lanes
from fastsvm._solve.linear.classes import Classes, Outcome
from fastsvm._solve.linear.design import as_design, training_design
from fastsvm._solve.linear.lasso import columns_of
from fastsvm._solve.linear.shards import Task
from fastsvm._solve.linear.solve import Linear, Start
from fastsvm._solve.linear.watch import Watch
from fastsvm._solve.progress import Callback, Monitor
from fastsvm._solve.report import Report, warn_unless_converged
from fastsvm._solve.settings import Settings
from fastsvm._types import Data, Floats

LINEAR_RULES = RULES | {"C": POSITIVE, "max_iter": whole("a whole number that is 0 or more", lambda value: value >= 0)}


class Setup(NamedTuple):
    linear: Linear
    centre: Floats
    is_free: bool
    settings: Settings


class ExactLinearModel(LinearModel):
    C: float
    loss: str
    fit_intercept: bool
    intercept_scaling: float
    penalize_intercept: bool
    random_state: Any
    warm_start: bool
    report_: list[Report]

    def _set_up(self, X: Data, settings: Settings, is_l1: bool = False) -> Setup:
        is_free = self.fit_intercept and not self.penalize_intercept
        bias = 1.0 if is_free else float(self.intercept_scaling) * self.fit_intercept
        design, centre = training_design(X, bias, is_free and not is_l1)
        seed = 0 if self.random_state is None else int(as_generator(self.random_state).integers(2**63))
        return Setup(Linear(design, is_l1, columns_of(X, bias) if is_l1 else None, seed), centre, is_free, settings)

    def _starts(self, setup: Setup, problems: int) -> list[Start] | None:
        """For a warm start: the last solutions, if they still have the right shape."""
        design = setup.linear.design
        if not (
            self.warm_start
            and self._is_fitted
            and (self._problems(), self.n_features_in_) == (problems, design.features)
        ):
            return None
        coefficients, intercepts = self._coefficients()
        constants = np.where(intercepts > NEVER, intercepts + coefficients @ setup.centre, 0) / (
            design.bias or math.inf
        )
        duals = self._cached.get("duals", [None] * problems)
        return [Start(*start) for start in zip(np.c_[coefficients, constants], duals, strict=True)]

    def _solve(self, setup: Setup, problems: int, solve: Callable[[int, Watch, Team], Outcome]) -> list[Outcome]:
        settings = setup.settings

        def work(index: int, team: Team) -> Outcome:
            outcome = solve(index, watch := Watch(settings, monitor.observer(index)), team)
            monitor.finish(index, watch.gap, watch.support)
            return outcome

        lanes = 1 if settings.callback is not None else min(problems, settings.threads)
        with Monitor(problems, settings.tol, settings.callback, settings.verbose) as monitor:
            return map_in_lanes(lambda team: lambda index: work(index, team), range(problems), lanes, settings.threads)

    def _attributes(self, setup: Setup, W: Floats, outcomes: list[Outcome]) -> dict[str, Any]:
        """W is (features + 1, problems)."""
        coefficients, reports = W[:-1].T, [outcome.report for outcome in outcomes]
        intercepts = setup.linear.design.bias * W[-1] - np.einsum("pf,f->p", coefficients, setup.centre)
        return {
            "coef_": coefficients,
            "intercept_": intercepts if self.fit_intercept else 0.0,
            "n_iter_": max(report.iterations for report in reports),
            "report_": reports,
        }

    def _end_fit(self, fitted: dict[str, Any], duals: list[Floats | None] | None, tol: float) -> None:
        self._adopt(fitted)
        if duals:
            self._cached["duals"] = duals
        warn_unless_converged(self.report_, tol)


class LinearSVC(LinearClassifier, ExactLinearModel):
    """Linear support vector classification, with scikit-learn's parameters and optimum.

    For each class against the rest it minimises |w|^2 / 2 (or |w|_1) + sum of C_i loss(y_i (w.x_i + b)),
    until the duality gap is at most `tol` of the objective. As in LIBLINEAR, b is the weight of a
    constant feature and so is penalised, unless `penalize_intercept` is False.
    docs/linear.md describes the parameters.
    """

    _rules: ClassVar[dict[str, Rule]] = LINEAR_RULES | {
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
    }
    penalty: str
    multi_class: str
    class_weight: Any
    probability: bool
    margin_: Floats
    probA_: Floats
    probB_: Floats

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        probability: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. `sample_weight` multiplies each row's cost."""
        settings, matrix, is_joint = self._begin(X), as_matrix(X), self.multi_class == "crammer_singer"
        self._check_combination(is_joint)
        names, labels = encode_labels(y, matrix.shape[0])
        weights = as_weights(sample_weight, len(labels))
        class_weight = weigh_classes(self.class_weight, names, labels, weights)
        own_costs = as_costs(self.C, weigh_rows(weights, class_weight, labels))
        setup = self._set_up(matrix, settings, self.penalty == "l1" and not is_joint)
        seed = int(as_generator(self.random_state).integers(2**63)) if wants_probability(self) else None
        costs = as_costs(self.C, weights)
        classes = Classes(setup.linear, labels, costs, own_costs, self.loss != "hinge", setup.is_free, self.C, seed)
        starts = self._starts(setup, len(classes.positives))
        if is_joint:
            outcomes = self._solve(setup, 1, lambda _, watch, team: classes.solve_jointly(starts, watch, team))
        else:
            outcomes = self._solve(setup, len(classes.positives), lambda *job: classes.solve_one(starts, *job))
        fitted = self._attributes(setup, np.hstack([outcome.W for outcome in outcomes]), outcomes)
        fitted |= (
            self._describe_features(X, matrix) | _class_attributes(fitted, classes, outcomes) | {"classes_": names}
        )
        self._end_fit(fitted, None if is_joint else [outcome.duals for outcome in outcomes], settings.tol)
        warn_unless_folds_converged(self, all(watch.status == "converged" for watch in classes.fold_watches))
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

    def _check_combination(self, is_joint: bool) -> None:
        if is_joint and self.fit_intercept and not self.penalize_intercept:
            raise InvalidParameterError("multi_class='crammer_singer' needs penalize_intercept=True. Change either.")
        if not is_joint and (self.penalty, self.loss) == ("l1", "hinge"):
            raise InvalidParameterError(
                "The combination of penalty='l1' and loss='hinge' is not supported. Use loss='squared_hinge'."
            )

    def _check_model(self, fields: Fields) -> None:
        super()._check_model(fields)
        check_sigmoids(fields, self._problems())


def _class_attributes(fitted: dict[str, Any], classes: Classes, outcomes: list[Outcome]) -> dict[str, Any]:
    coefficients, is_absent = fitted["coef_"], ~classes.has_weight[classes.positives]
    slopes, offsets = np.array([each for outcome in outcomes for each in outcome.sigmoids]).reshape(-1, 2).T
    with np.errstate(all="ignore"):
        margins = 2 / np.sqrt(np.einsum("pf,pf->p", coefficients, coefficients))
    intercepts = np.where(is_absent, NEVER, fitted["intercept_"]) if is_absent.any() else fitted["intercept_"]
    return {"intercept_": intercepts, "margin_": margins, "probA_": slopes.copy(), "probB_": offsets.copy()}


class LinearSVR(Regressor, ExactLinearModel):
    """Linear support vector regression, with scikit-learn's parameters and optimum.

    It minimises |w|^2 / 2 + sum of C_i max(0, |y_i - w.x_i - b| - epsilon), or the same with the
    maximum squared. docs/linear.md describes the parameters.
    """

    _rules: ClassVar[dict[str, Rule]] = LINEAR_RULES | {
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive")
    }
    epsilon: float

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. `sample_weight` multiplies each row's cost."""
        settings, matrix = self._begin(X), as_matrix(X)
        targets, costs = as_targets(y, matrix.shape[0]), as_costs(self.C, as_weights(sample_weight, matrix.shape[0]))
        setup, rows, is_squared = self._set_up(matrix, settings), np.flatnonzero(costs), "squared" in self.loss
        shift = np.zeros(matrix.shape[1] + 1)
        shift[-1] = np.median(targets[rows]) if setup.is_free else 0  # a free intercept absorbs it
        ones, epsilon = np.ones(len(rows)), float(self.epsilon)
        task = Task(rows, ones, targets[rows] - shift[-1], costs[rows], epsilon, True, is_squared, setup.is_free)
        start = starts[0]._replace(w=starts[0].w - shift) if (starts := self._starts(setup, 1)) else None

        def solve(_: int, watch: Watch, team: Team) -> Outcome:
            w, duals = setup.linear.solve(task, start, watch, team)
            return Outcome((w + shift)[:, None], duals, watch.report(), [])

        (outcome,) = self._solve(setup, 1, solve)
        fitted = self._attributes(setup, outcome.W, [outcome]) | self._describe_features(X, matrix)
        self._end_fit(fitted | {"coef_": fitted["coef_"].ravel()}, [outcome.duals], settings.tol)
        return self

    def predict(self, X: Any) -> Floats:
        """w.x + b for each row."""
        return self._values(X)


def l1_min_c(
    X: Any, y: Any, *, loss: str = "squared_hinge", fit_intercept: bool = True, intercept_scaling: float = 1.0
) -> float:
    """The C at and below which an L1-penalised classifier has only zero weights.

    Zero is optimal while no entry of the loss's gradient there exceeds 1. `loss="log"` gives the
    figure for logistic regression.
    """
    check_parameter("l1_min_c", "loss", loss, one_of("squared_hinge", "log"))
    bias = check_parameter("l1_min_c", "intercept_scaling", intercept_scaling)
    design = as_design(as_matrix(X), float(bias) * check_parameter("l1_min_c", "fit_intercept", fit_intercept))
    classes, labels = encode_labels(y, design.rows)
    members = [np.flatnonzero(labels == label) for label in range(len(classes))]
    sums = np.hstack([design.transposed_times(rows, np.ones((len(rows), 1)), Team(1)) for rows in members])
    largest = float(np.abs(2 * sums - sums.sum(axis=1, keepdims=True)).max())
    if largest == 0:
        raise ValueError("Ill-posed l1_min_c calculation: on this X and y, an L1 penalty gives zero weights at any C.")
    return (0.5 if loss == "squared_hinge" else 2.0) / largest
