"""What `probability=True` means to a classifier."""

from __future__ import annotations

from typing import Any

from fastsvm._errors import NotFittedError, as_in_sklearn
from fastsvm._estimators.state import Fields


def wants_probability(model: Any) -> bool:
    return bool(model.probability) and model.probability != "deprecated"


def require_probability(model: Any) -> None:
    if not wants_probability(model):
        raise AttributeError("predict_proba is not available when probability=False")


def require_calibrated(model: Any) -> None:
    if not len(model.probA_):
        raise as_in_sklearn(NotFittedError)("The model was fitted with probability=False. Fit it again.")


def check_sigmoids(fields: Fields, problems: int) -> None:
    count = len(fields.array("probB_", "f", len(fields.array("probA_", "f", None))))
    fields.require(count in (0, problems), "probA_ has the wrong length")
