"""How good a regressor's predictions are, beside those of a model that ignores the features."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsvm._metrics.baseline import Comparison, is_clear_gain
from fastsvm._runtime.arrays import Floats


def share_saved(loss: Floats, baseline: Floats) -> float:
    """1 - loss / baseline, as a mean over the outputs. Where the baseline is perfect, only a perfect fit scores."""
    is_perfect = baseline == 0
    shares = 1 - loss / np.where(is_perfect, 1, baseline)
    return float(np.where(is_perfect, loss == 0, shares).mean())


def r_squared(truth: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    """The share of the targets' variance that the predictions explain. For one row it is NaN."""
    if len(truth) < 2:
        return math.nan
    mean = np.average(truth, 0, weights)
    variance = np.average((truth - mean) ** 2, 0, weights)
    residual = np.average((truth - predicted) ** 2, 0, weights)
    return share_saved(residual, variance)


class Regressed(NamedTuple):
    """Rows with one target and one prediction each."""

    truth: Floats
    predicted: Floats

    def figures(self) -> dict[str, float]:
        with np.errstate(all="ignore"):
            errors = self.predicted - self.truth
            mean_square = float(np.square(errors).mean())
            is_constant = len(self.truth) > 1 and np.ptp(self.truth) == 0  # its variance would be rounding error
            r2 = float(mean_square == 0) if is_constant else r_squared(self.truth, self.predicted)
        return {"rmse": math.sqrt(mean_square), "mae": float(np.abs(errors).mean()), "r2": r2}

    def baseline(self) -> dict[str, Any]:
        """The figures of always giving the mean."""
        mean = float(self.truth.mean())
        constant = Regressed(self.truth, np.full(len(self.truth), mean))
        return {"prediction": mean} | constant.figures()

    def beside_baseline(self) -> Comparison:
        return Comparison(len(self.truth), self.figures(), self.baseline(), [])

    def clearly_beats_baseline(self) -> bool:
        return is_clear_gain(np.square(self.truth - self.truth.mean()) - np.square(self.truth - self.predicted))
