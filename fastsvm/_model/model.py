"""A fitted model as a value: rows are prepared, a function is evaluated, and a rule decides."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import MultiLabel, Novelty, OneVsOne, OneVsRest, Regression, Rule, is_near_zero
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.errors import NotFittedError, as_in_sklearn


class Model(NamedTuple):
    kind: str  # the estimator's name
    preprocessing: Preprocessing
    function: KernelExpansion | Hyperplanes
    rule: Rule
    calibration: Any = None  # of the kind that the rule takes

    @property
    def classes(self) -> Array | None:
        return self.rule.classes if isinstance(self.rule, OneVsOne | OneVsRest) else None

    @property
    def labels(self) -> Array:
        """All that `predict` can give, unless it is a regression."""
        return np.asarray(getattr(self.rule, "classes", ()))

    @property
    def has_columns(self) -> bool:
        """Does `predict` give a row several targets or labels?"""
        return getattr(self.rule, "has_columns", False)

    @property
    def is_zero_positive(self) -> bool:
        """Where the sign of one value decides: does 0 get the second label?"""
        return getattr(self.rule, "is_zero_positive", False)

    @property
    def class_order(self) -> Array:
        """A classifier's classes as LIBSVM or LIBLINEAR would list them."""
        order: Array | None = getattr(self.rule, "order", None)
        return np.arange(len(self.labels)) if order is None else order

    def without_names(self) -> "Model":
        """For features that come from a table, whose names have been checked."""
        if self.preprocessing.names is None:
            return self
        return self._replace(preprocessing=self.preprocessing._replace(names=None))

    def rows(self, X: Any) -> Any:
        """X as the function reads it."""
        return self.function.rows(X, self.preprocessing, self.kind)

    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        if isinstance(self.rule, Regression):
            return self.decision_function(X, n_jobs)
        X, rule = self._rows_to_evaluate(X), self.rule
        winners = self.function.winners(X, n_jobs) if isinstance(self.function, KernelExpansion) else None
        if winners is None or not isinstance(rule, OneVsOne):
            return self._labels(rule, X, n_jobs)
        rule.breaks_ties()  # it may object, though a winner has no tie
        labels, undecided = rule.classes[winners], np.flatnonzero(winners < 0)
        if len(undecided):
            labels[undecided] = self._labels(rule, X[undecided], n_jobs)
        return np.asarray(labels)

    def _labels(self, rule: MultiLabel | Novelty | OneVsRest | OneVsOne, X: Any, n_jobs: int | None) -> Array:
        if tallied := self._tallied():
            return tallied[0].tally(X, n_jobs, tallied[1].labels_of_tally)
        if isinstance(self.function, KernelExpansion):
            return self.function.labels(X, n_jobs, rule.is_close, rule.labels)
        return self.function.evaluate(X, n_jobs, None, rule.labels)

    def decision_function(self, X: Any, n_jobs: int | None = None) -> Floats:
        if (tallied := self._tallied()) and tallied[1].shape == "ovr":
            return tallied[0].tally(self._rows_to_evaluate(X), n_jobs, tallied[1].scores_of_tally)
        return self._at_own_precision(self._rows_to_evaluate(X), n_jobs, self.rule.scores)

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Floats:
        X = self._rows_to_evaluate(X)
        if isinstance(self.rule, Regression) or self.calibration is None:
            raise as_in_sklearn(NotFittedError)(
                "predict_proba is not available when fitted with probability=False. Fit again."
            )
        return self._at_own_precision(X, n_jobs, partial(self.rule.probabilities, self.calibration))

    def _rows_to_evaluate(self, X: Any) -> Any:
        return self.function.rows(X, self.preprocessing, self.kind, self.preprocessing.solver_type is None)

    def _tallied(self) -> tuple[KernelExpansion, OneVsOne] | None:
        """The function and the rule, if the votes are best counted as the values are computed."""
        if isinstance(self.rule, OneVsOne) and self.rule.order is None and isinstance(self.function, KernelExpansion):
            return (self.function, self.rule) if self.function.is_tallied else None
        return None

    def _at_own_precision(self, X: Any, n_jobs: int | None, finish: Any) -> Floats:
        recheck = self._is_in_doubt if getattr(X, "dtype", None) == np.float32 else None
        return self.function.evaluate(X, n_jobs, recheck, finish)

    def _is_in_doubt(self, values: Floats, errors: Floats) -> Array:
        return np.asarray(self.rule.is_close(values, errors) | is_near_zero(values, errors))
