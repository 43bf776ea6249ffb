"""What the SGD estimators share: the step's rule, and their one-vs-rest problems."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastsvm._core.runtime import Seeds
from fastsvm._core.sgd import Loss, Schedule
from fastsvm._estimators.chunks import ChunkedModel
from fastsvm._model.calibration import LossLink
from fastsvm._model.report import Report
from fastsvm._model.schema import CLASS_SIGMOIDS, EXTRAS
from fastsvm._runtime.arrays import Array, Floats, ones
from fastsvm._runtime.errors import InvalidParameterError, warn
from fastsvm._solve.settings import Settings
from fastsvm._solve.sgd.epochs import Epochs
from fastsvm._solve.sgd.linear import SgdProblem
from fastsvm._validation.labels import encode_labels, locate_labels
from fastsvm._validation.parameters import CONSTRAINTS, COUNT, NONE, NOT_NEGATIVE, draw_seeds, one_of, whole
from fastsvm._validation.weights import as_signed_weights, require_some_weight, signed_class_weights, weigh_rows

REGRESSION_LOSSES = ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive")
MARGIN_LOSSES = ("hinge", "squared_hinge", "perceptron", "log_loss", "sigmoid_squared", "modified_huber")
SCHEDULES = ("optimal", "constant", "invscaling", "adaptive", "pegasos")
SGD_CONSTRAINTS = CONSTRAINTS | {
    "max_iter": COUNT,
    "tol": NONE | NOT_NEGATIVE,
    "loss": one_of(*MARGIN_LOSSES, *REGRESSION_LOSSES),
    "n_jobs": NONE | whole("a whole number", lambda _: True),
}


def step_weights(sample_weight: Any, rows: int) -> Floats:
    """The factor on each row's step. As in scikit-learn, it may be negative."""
    if sample_weight is None:
        return ones(rows)
    return _with_negatives(require_some_weight(as_signed_weights(sample_weight, rows)), "sample_weight")


def _with_negatives(weights: Floats, name: str) -> Floats:
    if np.count_nonzero(weights < 0):
        warn(f"{name} has negative values. They reverse their rows' steps, which pushes the model to get those wrong.")
    return weights


class StochasticModel(ChunkedModel):
    loss: str
    alpha: float
    epsilon: float
    fit_intercept: bool
    shuffle: bool
    random_state: Any
    learning_rate: str
    eta0: float
    power_t: float
    n_iter_no_change: int
    batch_size: int | None

    t_: float
    n_iter_: int
    loss_curve_: list[float]
    report_: list[Report]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.power_t < 0:
            warn('Negative values for `power_t` make the "invscaling" rate grow. Use 0 or more.', FutureWarning)

    def _begin_chunk(self) -> Settings:
        return self._begin()._replace(max_iter=1, tol=-math.inf)

    def _step_rule(self, l1_share: float, l2_share: float, intercept_rate: float = 1.0) -> dict[str, Any]:
        """The fields of StepRule in src/fastsvm/_core/sgd/steps.pxi."""
        schedule = self.learning_rate
        alpha = float(self.alpha)
        if schedule in ("optimal", "pegasos") and alpha == 0:
            raise InvalidParameterError(f"alpha must be > 0, because learning_rate={schedule!r} divides by it.")
        if schedule not in ("optimal", "pegasos") and self.eta0 == 0:
            raise InvalidParameterError(f"eta0 must be > 0, because learning_rate={schedule!r} uses it.")
        return {
            "loss": Loss[self.loss.upper()],
            "schedule": Schedule["CONSTANT" if schedule == "adaptive" else schedule.upper()],
            "epsilon": float(self.epsilon),
            "alpha": alpha,
            "l1": alpha * l1_share,
            "l2": alpha * l2_share,
            "eta0": alpha**-0.25 if schedule == "optimal" else float(self.eta0),  # about the size of a weight
            "power_t": float(self.power_t),
            "intercept_rate": intercept_rate if self.fit_intercept else 0.0,
            "intercept_cost": 0.0,
            "batch_size": min(int(self.batch_size or 2**60), 2**60),
        }

    def _epochs(self, problems: int, settings: Settings) -> Epochs:
        rate = float(self.eta0) if self.learning_rate == "adaptive" else None
        return Epochs(problems, settings, int(self.n_iter_no_change), rate)

    def _generator(self, t: float) -> Seeds:
        """The random generator. It is seeded by t as well, so that each call of `partial_fit` shuffles differently."""
        return Seeds(draw_seeds(self.random_state).item(), int(t))

    def _progress_attributes(self, epochs: Epochs, t: float, goes_on: bool, form: str, route: str) -> dict[str, Any]:
        earlier = vars(self).get("loss_curve_", []) if goes_on else []
        return {
            "t_": t,
            "n_iter_": len(epochs.curve),
            "loss_curve_": earlier + epochs.curve,
            "report_": epochs.reports(form, route),
        }

    def _why_no_probabilities(self) -> str | None:
        is_able = self.loss in ("log_loss", "modified_huber") or CLASS_SIGMOIDS in vars(self).get(EXTRAS, ())
        return None if is_able else f"probability estimates are not available for loss={self.loss!r}"

    def _model_calibration(self) -> Any:
        stored = super()._model_calibration()
        return stored if stored or self._why_no_probabilities() else LossLink(self.loss)


def one_vs_rest_problem(
    y: Any, sample_weight: Any, class_weight: Any, rows: int, classes: Array | None = None
) -> tuple[Array, SgdProblem, Array]:
    """The classes, their problem, and which columns' classes have no weight. Given `classes`, y is one chunk."""
    is_chunk = classes is not None
    weights = step_weights(sample_weight, rows)
    if classes is None:
        classes, labels = encode_labels(y, rows)
    else:
        labels = locate_labels(y, rows, classes)
    factors = _with_negatives(signed_class_weights(class_weight, classes, labels), "class_weight")
    if is_chunk and isinstance(class_weight, str) and not factors.all():
        raise ValueError("class_weight 'balanced' needs every class in each chunk. Pass the weights as a dict.")
    # A class that this chunk lacks may come in another.
    has_weight = factors != 0 if is_chunk else np.bincount(labels, weigh_rows(weights, factors, labels) != 0) > 0
    is_binary = len(classes) == 2
    columns = np.arange(1 if is_binary else 0, len(classes))
    problem = SgdProblem(
        targets=labels.astype(np.float64),
        weights=weights,
        positives=columns.astype(np.float64),
        positive_weights=factors[columns],
        negative_weight=float(factors[0]) if is_binary else 1.0,
    )
    return classes, problem, ~has_weight[columns]
