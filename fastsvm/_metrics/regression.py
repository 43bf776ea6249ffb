"""How good a regressor's predictions are, beside those of a model that ignores the features."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsvm._metrics.baseline import Comparison, is_clear_gain
from fastsvm._runtime.arrays import Array, Floats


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


def pinball_losses(truth: Floats, predicted: Floats, quantiles: Floats) -> Floats:
    """Each row's loss at each quantile."""
    errors = truth[:, None] - predicted.reshape(len(predicted), -1)
    return np.asarray(np.maximum(quantiles * errors, (quantiles - 1) * errors))


def is_in_band(truth: Floats, predicted: Floats) -> Array:
    """Does each target lie between its lowest and its highest quantile?"""
    return np.asarray((predicted.min(axis=1) <= truth) & (truth <= predicted.max(axis=1)))


class Banded(NamedTuple):
    """Rows with one target each, and a prediction of each of some quantiles."""

    truth: Floats
    predicted: Floats  # (rows, quantiles)
    quantiles: Floats

    @property
    def shares_below(self) -> Floats:
        """The share of the targets that are at most each quantile's prediction."""
        return np.asarray((self.truth[:, None] <= self.predicted).mean(axis=0))

    def figures(self) -> dict[str, float]:
        figures = {"pinball_loss": float(pinball_losses(self.truth, self.predicted, self.quantiles).mean())}
        if len(self.quantiles) > 1:
            figures["coverage"] = float(is_in_band(self.truth, self.predicted).mean())
            figures["band_width"] = float(np.ptp(self.predicted, axis=1).mean())
        return figures

    def baseline(self) -> dict[str, Any]:
        """The figures of always giving the targets' own quantiles."""
        constants = np.quantile(self.truth, self.quantiles, method="inverted_cdf")
        constant = self._replace(predicted=np.broadcast_to(constants, self.predicted.shape))
        return {"prediction": constants.tolist()} | constant.figures()


class Several(NamedTuple):
    """Rows with several targets."""

    truth: Floats  # (rows, targets)
    predicted: Floats
    names: list[str]

    @property
    def each(self) -> list[Regressed]:
        return list(map(Regressed, self.truth.T, self.predicted.T))

    def figures(self) -> dict[str, float]:
        """The mean R squared. The other figures have each target's own unit."""
        return {"r2": float(np.mean([target.figures()["r2"] for target in self.each]))}

    def baseline(self) -> dict[str, Any]:
        baselines = [target.baseline() for target in self.each]
        means = [baseline["prediction"] for baseline in baselines]
        return {"prediction": means, "r2": float(np.mean([baseline["r2"] for baseline in baselines]))}
