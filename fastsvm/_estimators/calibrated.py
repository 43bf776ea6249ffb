"""What `probability=True` means to a classifier."""

from __future__ import annotations

from typing import Any

from fastsvm._runtime.errors import ConvergenceWarning, NotFittedError, as_in_sklearn, warn
from fastsvm._validation.fields import Fields


def wants_probability(model: Any) -> bool:
    return bool(model.probability) and model.probability != "deprecated"


def require_probability(model: Any) -> None:
    if not wants_probability(model):
        raise AttributeError("predict_proba is not available when probability=False")


def require_calibrated(model: Any) -> None:
    if not len(model.probA_):
        raise as_in_sklearn(NotFittedError)(
            "predict_proba is not available when fitted with probability=False. Fit again."
        )


def check_sigmoids(fields: Fields, problems: int) -> None:
    count = len(fields.array("probB_", "f", len(fields.array("probA_", "f", None))))
    fields.require(count in (0, problems), "probA_ has the wrong length")


def warn_unless_folds_converged(model: Any, converged: bool) -> None:
    """If the model itself stopped early, that has been said."""
    if not converged and all(report.converged for report in model.report_):
        warn(
            "The model converged, but a fold of its calibration stopped early, so its probabilities may be poor. "
            "Raise max_time or max_iter, or scale the features.",
            ConvergenceWarning,
        )
