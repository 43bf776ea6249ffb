"""The kernel classifiers."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from fastsvm._core.votes import elect, one_vs_rest
from fastsvm._errors import InvalidParameterError
from fastsvm._estimators.base import Classifier
from fastsvm._estimators.inputs import as_weights
from fastsvm._estimators.kernel_model import KernelModel
from fastsvm._estimators.labels import encode_labels, locate_labels, require_two_weighted_classes, weigh_classes
from fastsvm._solve import dual, pairs
from fastsvm._solve.machine import Weights
from fastsvm._solve.progress import Callback
from fastsvm._solve.report import warn_unless_converged
from fastsvm._types import Array, Floats, Indices


class PairwiseClassifier(Classifier, KernelModel):
    """One binary machine for each pair of classes, and a vote."""

    class_weight: Any
    decision_function_shape: str
    break_ties: bool

    class_weight_: Floats
    margin_: Floats
    n_iter_: Array
    probA_: Floats
    probB_: Floats

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. `sample_weight` multiplies each row's cost."""
        X, settings = self._begin_fit(X)
        classes, labels = encode_labels(y, len(X))
        class_weight = weigh_classes(self.class_weight, classes, labels)
        costs = self._costs(as_weights(sample_weight, len(X)), class_weight[labels])
        require_two_weighted_classes(labels, costs)
        problems = [self._formulate(*pair, costs) for pair in pairs.split_into_pairs(labels, len(classes), costs)]
        solutions, fitted = self._solve(X, problems, settings)
        support, coefficients = pairs.lay_out(solutions, labels, len(classes))
        self._adopt(
            fitted
            | self._support_attributes(X, support)
            | {
                "classes_": classes,
                "class_weight_": class_weight,
                "dual_coef_": coefficients,
                "n_support_": np.bincount(labels[support], minlength=len(classes)).astype(np.int32),
                "n_iter_": np.array([min(s.report.iterations, 2**31 - 1) for s in solutions], np.int32),
                "margin_": np.array([solution.margin for solution in solutions]),
                "probA_": np.empty(0),
                "probB_": np.empty(0),
            }
        )
        warn_unless_converged(self.report_, settings.tol)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's label: always the one that float64 arithmetic gives."""
        X = self._as_query(X)
        if self._checked("break_ties") and self._checked("decision_function_shape") == "ovo":
            raise InvalidParameterError("break_ties must be False when decision_function_shape is 'ovo'.")
        winners = self._evaluate(X, self._is_close_vote, self._best_score if self.break_ties else self._most_votes)
        return self.classes_.take(winners)

    def decision_function(self, X: Any) -> Floats:
        """Shape (rows,) for two classes; else (rows, classes) for "ovr" and (rows, pairs) for "ovo"."""
        X = self._as_query(X)
        doubt = self._is_close_value if X.dtype == np.float32 else None
        if self._checked("decision_function_shape") == "ovr" and len(self.classes_) > 2:
            return self._evaluate(X, doubt, lambda values: one_vs_rest(values, len(self.classes_)))
        return self._evaluate(X, doubt, self._drop_lone_column)

    def slack(self, X: Any, y: Any) -> Floats:
        """max(0, 1 - y f(x)): 0 outside the margin, and above 1 on the wrong side.

        Shape (rows,) for two classes; else (rows, pairs), with 0 for the pairs that a row is not in.
        """
        X = self._as_query(X)
        signs = pairs.signs_by_pair(locate_labels(y, len(X), self.classes_), len(self.classes_))
        values = self._evaluate(X, None, np.asarray)
        return self._drop_lone_column(np.maximum(np.abs(signs) - signs * values, 0))

    def _costs(self, sample_weight: Floats, class_weight: Floats) -> Floats:
        raise NotImplementedError

    def _formulate(self, positive: Indices, negative: Indices, costs: Floats) -> dual.Problem:
        raise NotImplementedError

    def _weights(self) -> Weights:
        return pairs.weights_by_pair(self.dual_coef_, self.n_support_)

    def _drop_lone_column(self, values: Floats) -> Floats:
        return values[:, 0] if len(self.classes_) == 2 else values

    def _elect(self, values: Floats, errors: Floats) -> tuple[Indices, Array]:
        return elect(-values if len(self.classes_) == 2 else values, errors, len(self.classes_))

    def _most_votes(self, values: Floats) -> Indices:
        return self._elect(values, np.zeros(len(values)))[0]

    def _best_score(self, values: Floats) -> Indices:
        if len(self.classes_) == 2:
            return self._most_votes(values)
        return np.asarray(one_vs_rest(values, len(self.classes_)).argmax(axis=1))

    def _is_close_vote(self, values: Floats, errors: Floats) -> Array:
        return self._elect(values, errors)[1]

    def _is_close_value(self, values: Floats, errors: Floats) -> Array:
        return np.asarray(self._is_close_vote(values, errors) | (np.abs(values).min(axis=1) <= errors))


class SVC(PairwiseClassifier):
    """C-support vector classification, with scikit-learn's parameters, attributes and optimum.

    For each pair of classes it minimises |w|^2 / 2 + sum of C_i max(0, 1 - y_i (w.phi(x_i) + b)),
    where C_i is C times the row's class and sample weights. C=inf gives a hard margin.

    Beyond scikit-learn's parameters: `n_jobs` (threads; None for all cores), `max_time` (seconds)
    and `callback` (called between rounds with the progress; True stops the fit). Beyond its
    attributes: `report_` and `margin_`. docs/api.md describes them all.
    """

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _costs(self, sample_weight: Floats, class_weight: Floats) -> Floats:
        if math.isinf(self.C):
            return np.where((sample_weight > 0) & (class_weight > 0), math.inf, 0)
        with np.errstate(over="ignore", under="ignore"):
            costs = float(self.C) * (sample_weight * class_weight)
        if costs.max() == math.inf:
            raise ValueError("C times the weights overflows float64. Lower them, or use C=inf for a hard margin.")
        return costs

    def _formulate(self, positive: Indices, negative: Indices, costs: Floats) -> dual.Problem:
        return dual.classification(positive, negative, costs, math.isinf(self.C))
