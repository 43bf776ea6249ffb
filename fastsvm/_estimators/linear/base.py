"""What the linear estimators share once they are fitted: coef_ and intercept_."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from fastsvm._estimators.base import Classifier, Estimator
from fastsvm._model.preprocessing import intake_of
from fastsvm._runtime.arrays import Array, Data, Floats, all_finite, to_csr, to_dense
from fastsvm._runtime.errors import overflow_error
from fastsvm._solve.linear.design import linear_values
from fastsvm._validation.fields import Fields
from fastsvm._validation.labels import LABEL_KINDS

NEVER = -1e30  # the intercept of a class that has no weight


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
        if coefficients.shape[1:] != (self.n_features_in_,) or not self._suits(len(coefficients)):
            raise ValueError(f"coef_ has shape {coefficients.shape}, which does not suit the features or the classes.")
        return coefficients, np.zeros(len(coefficients)) + np.ravel(self.intercept_)

    def _suits(self, problems: int) -> bool:
        return problems == 1

    def _has_shape(self, problems: int, features: int) -> bool:
        return self._is_fitted and self._coefficients()[0].shape == (problems, features)

    def _values(self, X: Any) -> Floats:
        """Shape (rows,) for one problem, and (rows, problems) for more."""
        X = self._as_query(X)
        coefficients, intercepts = self._coefficients()
        values = linear_values(X, coefficients, intercepts, self._checked("n_jobs"))
        with np.errstate(over="ignore"):
            values = values.astype(np.result_type(X.dtype, coefficients.dtype), copy=False)
        if not all_finite(values):
            raise overflow_error(f"X has values so large that the decision function overflows {values.dtype}.")
        return values[:, 0] if values.shape[1] == 1 else values

    def _check_model(self, fields: Fields) -> None:
        super()._check_model(fields)
        fields.require(fields.count("n_features_in_") > 0, "there are no features")
        coefficients, intercepts = self._coefficients()
        fields.require(coefficients.dtype.kind in "if" and all_finite(coefficients), "coef_ is not finite")
        fields.require(all_finite(intercepts), "intercept_ is not finite")
        fields.require(len(intercepts) == len(coefficients), "intercept_ has the wrong length")


class OneVsRest(Classifier):
    """Two classes have one decision value, and more have one each."""

    def decision_function(self, X: Any) -> Floats:
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """The class with the largest decision value; of two, the second if the value is positive."""
        return self._choose(self.decision_function(X))

    def _choose(self, values: Floats) -> Array:
        """A model of LIBLINEAR's settles ties by its file's order: the last of two labels, and the first of more."""
        order = intake_of(self).get("vote_order")
        if values.ndim > 1:
            winners = values.argmax(axis=1) if order is None else order[values[:, order].argmax(axis=1)]
        else:
            winners = (values >= 0 if order is not None and order[-1] else values > 0).astype(np.intp)
        return np.asarray(self.classes_)[winners]

    def _problems(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _check_model(self, fields: Fields) -> None:
        classes = Fields({"classes_": np.asarray(fields["classes_"])}).array("classes_", LABEL_KINDS, None)
        fields.require(len(classes), "there are no classes")
        super()._check_model(fields)


class LinearClassifier(OneVsRest, LinearModel):
    def _suits(self, problems: int) -> bool:
        return not hasattr(self, "classes_") or problems in (self._problems(), len(self.classes_))

    def decision_function(self, X: Any) -> Floats:
        """w.x + b. Shape (rows,) for two classes, and otherwise (rows, classes)."""
        values = self._values(X)
        return values[:, None] if len(getattr(self, "classes_", ())) == 1 else values


def normalise_chances(chances: Floats) -> Floats:
    """From each class's chance against the rest to probabilities that sum to 1."""
    if chances.ndim == 1:
        return np.column_stack([1 - chances, chances])
    chances = np.where(chances.any(axis=1, keepdims=True), chances, 1)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def sigmoid(values: Floats) -> Floats:
    with np.errstate(under="ignore"):
        return np.asarray(np.exp(-np.logaddexp(0, -values)))
