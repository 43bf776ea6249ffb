"""What the linear estimators share once they are fitted: coef_ and intercept_."""

from typing import Any, Self

import numpy as np

from fastsvm import _predict
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.protocol import CANCELLATION
from fastsvm._estimators.roles import one_vs_rest_problems
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.schema import count_classes
from fastsvm._runtime.arrays import Array, Data, Floats, all_finite, is_sparse, sample_rows, to_csr, to_dense
from fastsvm._validation.fields import Fields

MEASURED_ROWS = 8
LARGE_VALUE = 256  # float32 keeps five decimals of a smaller one
FLOAT32_LIMIT = 3.4e38
HUGE = 1e300


class LinearModel(Estimator):
    coef_: Data
    intercept_: Any
    n_iter_: int

    @property
    def _is_fitted(self) -> bool:  # type: ignore[override]
        """As in scikit-learn, setting `coef_` and its companions by hand makes a model."""
        return vars(self).get("coef_") is not None

    @property
    def n_features_in_(self) -> int:
        """The number of features that `fit` saw, or else the width of a `coef_` that was set by hand."""
        if "n_features_in_" not in vars(self) and not self._is_fitted:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'n_features_in_'")
        return int(vars(self).get("n_features_in_") or np.shape(self.coef_)[-1])

    @n_features_in_.setter
    def n_features_in_(self, count: int) -> None:
        vars(self)["n_features_in_"] = count

    def sparsify(self) -> Self:
        """Hold `coef_` as a CSR matrix, which is smaller when an L1 penalty has left most weights at zero.

        Returns
        -------
        self
            This estimator.
        """
        self._require_fitted()
        self.coef_ = to_csr(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again, after `sparsify`.

        Returns
        -------
        self
            This estimator.
        """
        self._require_fitted()
        self.coef_ = to_dense(self.coef_)
        return self

    def _model_function(self) -> Hyperplanes:
        """The hyperplanes, read afresh each time, because users change coef_ in place too."""
        normals = to_csr(self.coef_) if is_sparse(self.coef_) else np.atleast_2d(self.coef_)
        problems = normals.shape[0]
        classes = len(getattr(self, "classes_", ()))
        allowed = (one_vs_rest_problems(classes), classes or problems) if self._estimator_type == "classifier" else (1,)
        if normals.shape[1:] != (self.n_features_in_,) or problems not in allowed:
            raise ValueError(f"coef_ has shape {normals.shape}, which does not suit the features or the classes.")
        return Hyperplanes(normals, np.zeros(problems) + np.ravel(self.intercept_), vars(self).get(CANCELLATION, 0.0))

    def _planner(self, function: Hyperplanes) -> "_predict.plan.Planner":
        """A new planner. None is kept, since the function is read afresh each time."""
        return _predict.plan.Planner(function)

    def _coefficients(self) -> tuple[Floats, Floats]:
        function = self._model_function()
        return to_dense(function.normals), function.intercepts

    def _has_shape(self, problems: int, features: int) -> bool:
        return self._is_fitted and self._model_function().normals.shape == (problems, features)

    def _read_function(self, fields: Fields) -> Hyperplanes:
        if self._estimator_type == "classifier":
            count_classes(fields)
        fields.require(fields.count("n_features_in_") > 0, "there are no features")
        function = self._model_function()
        normals, intercepts, cancellation = function
        fields.require(isinstance(cancellation, float), f"{CANCELLATION} is not a number")
        weights = normals.data if is_sparse(normals) else normals
        fields.require(weights.dtype.kind in "if" and all_finite(weights), "coef_ is not finite")
        fields.require(all_finite(intercepts), "intercept_ is not finite")
        fields.require(len(intercepts) == normals.shape[0], "intercept_ has the wrong length")
        return function


def measure_cancellation(coefficients: Array, X: Data) -> dict[str, float]:
    """The attribute by which an export knows that float32 would spoil rows like these, if their values are large.

    Columns whose offsets cancel, as those of a start and an end time do, leave no other trace in the model.
    """
    values = X.data[: X.indptr[min(MEASURED_ROWS, X.shape[0])]] if is_sparse(X) else sample_rows(X, MEASURED_ROWS)
    largest = np.abs(values).max(initial=0)
    if largest < LARGE_VALUE:
        return {}
    if largest > FLOAT32_LIMIT:
        return {CANCELLATION: HUGE}
    rows = X[:MEASURED_ROWS] if is_sparse(X) else values
    weights = np.atleast_2d(coefficients).T.astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        terms = (abs(rows) @ np.abs(weights)).max()
        spread = np.ptp(rows @ weights, axis=0).max()
        return {CANCELLATION: min(float(terms / spread), HUGE)} if spread > 0 else {}
