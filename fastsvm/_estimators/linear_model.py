"""What the linear estimators share once they are fitted: coef_ and intercept_."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from fastsvm._errors import overflow_error
from fastsvm._estimators.base import Classifier, Estimator
from fastsvm._estimators.state import Fields
from fastsvm._solve.linear.design import linear_values
from fastsvm._types import Array, Data, Floats, all_finite, to_csr, to_dense

NEVER = -1e30  # the intercept of a class that has no weight


class LinearModel(Estimator):
    coef_: Data
    intercept_: Any
    n_iter_: int

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which is smaller after an L1 penalty."""
        self._require_fitted()
        self.coef_ = to_csr(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again."""
        self._require_fitted()
        self.coef_ = to_dense(self.coef_)
        return self

    def _coefficients(self) -> tuple[Floats, Floats]:
        """As (problems, features) and (problems,). Read afresh each time, because users do assign to them."""
        coefficients = np.atleast_2d(to_dense(self.coef_))
        if coefficients.shape != (shape := (self._problems(), self.n_features_in_)):
            raise ValueError(f"coef_ has shape {coefficients.shape}, but the model needs {shape}.")
        return coefficients, np.zeros(len(coefficients)) + self.intercept_

    def _problems(self) -> int:
        return 1

    def _has_shape(self, problems: int, features: int) -> bool:
        return self._is_fitted and (self._problems(), self.n_features_in_) == (problems, features)

    def _values(self, X: Any) -> Floats:
        """Shape (rows,) for one problem, and (rows, problems) for more."""
        X = self._as_query(X)
        values = linear_values(X, *self._coefficients(), self._checked("n_jobs"))
        if not all_finite(values):
            raise overflow_error("X has values so large that the decision function overflows float64.")
        values = values.astype(np.result_type(X.dtype, self.coef_.dtype), copy=False)
        return values[:, 0] if values.shape[1] == 1 else values

    def _check_model(self, fields: Fields) -> None:
        super()._check_model(fields)
        fields.require(fields.count("n_features_in_") > 0, "there are no features")
        fields.matrix("coef_", "if", *[None] * fields["coef_"].ndim)
        fields.require(all(map(all_finite, self._coefficients())), "intercept_ is not finite")
        fields.require(len(self._coefficients()[1]) == self._problems(), "intercept_ has the wrong length")


class OneVsRest(Classifier):
    """Two classes have one decision value, and more have one each."""

    def decision_function(self, X: Any) -> Floats:
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """The class with the largest decision value; of two, the second if the value is positive."""
        return self._choose(self.decision_function(X))

    def _choose(self, values: Floats) -> Array:
        return self.classes_.take((values > 0).astype(np.intp) if values.ndim == 1 else values.argmax(axis=1))

    def _problems(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _check_model(self, fields: Fields) -> None:
        fields.require(len(fields.array("classes_", "biufUSOMm", None)) >= 2, "there are fewer than two classes")
        super()._check_model(fields)


class LinearClassifier(OneVsRest, LinearModel):
    def decision_function(self, X: Any) -> Floats:
        """w.x + b. Shape (rows,) for two classes, and otherwise (rows, classes)."""
        return self._values(X)


def normalise_chances(chances: Floats) -> Floats:
    """From each class's chance against the rest to probabilities that sum to 1."""
    if chances.ndim == 1:
        return np.column_stack([1 - chances, chances])
    chances = np.where(chances.any(axis=1, keepdims=True), chances, 1)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def sigmoid(values: Floats) -> Floats:
    with np.errstate(under="ignore"):
        return np.asarray(np.exp(-np.logaddexp(0, -values)))
