"""From a model to its answers: rows are prepared, an evaluator gives their values, and the rule decides."""

from functools import partial
from typing import Any

import numpy as np

from fastsvm._model.decisions import Labeller
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne, Regression, is_near_zero
from fastsvm._predict.duels import UNDECIDED
from fastsvm._predict.evaluators import Evaluator, Finish
from fastsvm._predict.plan import Plan, Planner
from fastsvm._predict.rows import prepare_rows
from fastsvm._predict.tally import labels_of_tally, scores_of_tally
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.errors import NotFittedError, as_in_sklearn


class Predictor:
    """Answers for a model value. It is cheap to make, since the planner of the model's function has every cache."""

    def __init__(self, model: Model, planner: Planner | None = None) -> None:
        self.model = model
        self.planner = planner or Planner(model.function)

    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        rule = self.model.rule
        if isinstance(rule, Regression):
            return self.decision_function(X, n_jobs)
        rows = self._rows_to_evaluate(X)
        plan = self.planner.plan_for(rows)
        if self.model.decision is not None:
            return _labels_of_values(plan, self.model.decision, rows, n_jobs)
        if isinstance(rule, OneVsOne):
            return _labels_by_vote(plan, rule, rows, n_jobs)
        return _labels_of_values(plan, rule, rows, n_jobs)

    def decision_function(self, X: Any, n_jobs: int | None = None) -> Floats:
        rule = self.model.rule
        rows = self._rows_to_evaluate(X)
        plan = self.planner.plan_for(rows)
        if isinstance(rule, OneVsOne) and rule.shape == "ovr":
            tallying = _tallying(plan, rule)
            if tallying is not None:
                return tallying.evaluate(rows, n_jobs, scores_of_tally)
        return self._at_own_precision(plan, rows, n_jobs, rule.scores)

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Floats:
        rule = self.model.rule
        calibration = self.model.calibration
        rows = self._rows_to_evaluate(X)
        if isinstance(rule, Regression) or calibration is None:
            raise as_in_sklearn(NotFittedError)(
                "predict_proba is not available when fitted with probability=False. Fit again."
            )
        finish = partial(rule.probabilities, calibration)
        return self._at_own_precision(self.planner.plan_for(rows), rows, n_jobs, finish)

    def _rows_to_evaluate(self, X: Any) -> Any:
        # A model of LIBLINEAR's drops the columns that it has no weight for, so no evaluator would see their values.
        evaluates_all_columns = self.model.preprocessing.solver_type is None
        return prepare_rows(self.model, X, may_skip_checks=evaluates_all_columns)

    def _at_own_precision(self, plan: Plan, rows: Any, n_jobs: int | None, finish: Finish) -> Floats:
        """Evaluate the rows. Float32 ones may get float32 values, if their signs and their labels are float64's."""
        if getattr(rows, "dtype", None) == np.float32:
            return plan.for_values(rows, n_jobs, self._is_in_doubt).evaluate(rows, n_jobs, finish)
        return plan.exact(rows, n_jobs).evaluate(rows, n_jobs, finish)

    def _is_in_doubt(self, values: Floats, errors: Floats) -> Array:
        return np.asarray(self.model.labeller.is_close(values, errors) | is_near_zero(values, errors))


def _labels_by_vote(plan: Plan, rule: OneVsOne, rows: Any, n_jobs: int | None) -> Array:
    """One-vs-one's labels: from a tally, from duels, or from the values of all the pairs."""
    tallying = _tallying(plan, rule)
    if tallying is not None:
        return tallying.evaluate(rows, n_jobs, partial(labels_of_tally, rule))
    duels = plan.duels(rows, n_jobs)
    if duels is None:
        return _labels_of_values(plan, rule, rows, n_jobs)

    rule.breaks_ties()  # it raises if the parameters conflict, though a winner has no tie to break
    winners = duels.winners(rows, n_jobs)
    labels = rule.classes[winners]
    undecided = np.flatnonzero(winners == UNDECIDED)
    if len(undecided):
        labels[undecided] = _labels_of_values(plan, rule, rows[undecided], n_jobs)
    return np.asarray(labels)


def _labels_of_values(plan: Plan, rule: Labeller, rows: Any, n_jobs: int | None) -> Array:
    return plan.for_labels(rows, n_jobs, rule.is_close).evaluate(rows, n_jobs, rule.labels)


def _tallying(plan: Plan, rule: OneVsOne) -> Evaluator | None:
    """The plan's evaluator of tallies, unless the rule counts its votes in another order."""
    return plan.for_tally() if rule.order is None else None
