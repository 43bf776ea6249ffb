"""Quantile regression."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fastsvm import _model
from fastsvm._estimators.roles import Regressor, score_weights
from fastsvm._estimators.svm.base import KernelSVM, Training
from fastsvm._files import PathLike
from fastsvm._kernels.given import KernelFunction
from fastsvm._metrics.regression import pinball_losses, share_saved
from fastsvm._runtime.arrays import Floats, weighted_quantiles
from fastsvm._solve import dual
from fastsvm._solve.settings import Callback
from fastsvm._validation.arrays import as_targets
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import POSITIVE, Constraint, real
from fastsvm._validation.weights import as_costs, as_weights

if TYPE_CHECKING:
    from fastsvm._model.expansion import KernelExpansion
    from fastsvm._solve.dual.solution import Plan

SHARE = real("a number between 0 and 1", lambda value: 0 < value < 1)


def _are_shares(values: Any) -> bool:
    is_flat = isinstance(values, list | tuple | np.ndarray) and getattr(values, "ndim", 1) == 1
    return is_flat and len(values) > 0 and all(map(SHARE.accepts, values))


SHARES = Constraint("a list of such numbers", _are_shares)


class QuantileSVR(Regressor, KernelSVM):
    """Predicts a quantile of y, or several, such as the edges of a prediction band.

    For each quantile q it minimises |w|^2 / 2 + sum of C_i max(q e_i, (q - 1) e_i), where e_i = y_i - f(x_i). At most a
    share q of the training rows then lie below f, and at most 1 - q above it. Several quantiles share their kernel
    values and are fitted apart. Each row's predictions are then sorted, so a higher quantile is never the lower.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import QuantileSVR
    >>> X = np.linspace(0, 6, 1000)[:, None]
    >>> y = np.sin(X[:, 0]) + np.random.RandomState(0).normal(size=1000)
    >>> low, high = QuantileSVR(quantile=[0.1, 0.9]).fit(X, y).predict(X).T
    >>> float(np.mean((low < y) & (y < high)).round(1))
    0.8
    """

    _constraints: ClassVar[dict[str, Constraint]] = KernelSVM._constraints | {"C": POSITIVE, "quantile": SHARE | SHARES}
    C: float
    quantile: Any
    quantile_: Any

    def __init__(
        self,
        *,
        quantile: Any = 0.5,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the pinball loss that the model saves, beside the best constant: D squared.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts.

        Returns
        -------
        float
            At most 1, and the mean over the quantiles.
        """
        predicted, y, sample_weight = self._to_score(X, y, sample_weight)
        truth = as_targets(y, len(predicted))
        weights = score_weights(sample_weight, len(predicted))
        shares = np.atleast_1d(self.quantile_)
        constants = weighted_quantiles(truth, weights, shares)
        ours = np.average(pinball_losses(truth, predicted, shares), 0, weights)
        trivial = np.average(pinball_losses(truth, constants[None], shares), 0, weights)
        return share_saved(ours, np.fmax(trivial, 0)) if len(truth) > 1 else math.nan  # weights may be negative

    def _pose(
        self, training: Training, y: Any, sample_weight: Any, repeats: Floats | None = None
    ) -> tuple[Training, Plan]:
        y = as_targets(y, training.rows)
        costs = as_costs(self.C, as_weights(sample_weight, training.rows, repeats))
        shares = np.array(self.quantile, np.float64)
        problems = [dual.formulations.quantile_regression(y, costs, share) for share in shares.ravel().tolist()]
        fitted = training.fitted | {"quantile_": shares if shares.ndim else float(shares)}
        settings = training.settings._replace(unit=_unit_of_tol(_spread_of(y, costs)))
        return training._replace(fitted=fitted, settings=settings), dual.solution.Plan.of(problems)

    def _read_function(self, fields: Fields) -> KernelExpansion:
        return _model.schema.read_svm(fields, outputs=np.size(fields["quantile_"]))

    def _model_rule(self) -> _model.rules.Rule:
        """Several quantiles are sorted in each row. That never raises the summed loss of curves that cross
        (Chernozhukov, Fernandez-Val and Galichon 2010, "Quantile and probability curves without crossing")."""
        if np.size(self.quantile_) == 1:
            return _model.rules.Regression(has_columns=np.ndim(self.quantile_) > 0)
        ranks = np.argsort(self.quantile_, kind="stable").argsort()
        return _model.rules.Regression(has_columns=True, ranks=ranks)


def _spread_of(y: Floats, weights: Floats) -> float:
    """The median distance from the median, among the targets that differ from it. A few wild ones do not move it."""
    distances = np.abs(y - weighted_quantiles(y, weights, 0.5))
    differs = (distances > 0) & (weights > 0)
    return float(weighted_quantiles(distances[differs], weights[differs], 0.5)) if differs.any() else 1.0


def _unit_of_tol(spread: float) -> float:
    """A band's width is the noise's, which may be far below the targets' spread. So a large spread loosens `tol` only
    as far as float64's digits need."""
    return min(spread, max(1.0, 1e-7 * spread))
