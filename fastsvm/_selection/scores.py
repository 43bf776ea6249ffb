"""Scoring a fold as scikit-learn does."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from numbers import Real
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array
from fastsvm._runtime.optional import optional
from fastsvm._selection.folds import Declined, declining
from fastsvm._selection.job import Fit, Job

RowScore = Callable[[Array, Array], Array]  # of folds of one row, from their targets and predictions


class FoldScorer:
    """Only scikit-learn's own scorers are known to ask a model for nothing but its answers."""

    def __init__(self, job: Job, scoring: Any) -> None:
        is_made = hasattr(scoring, "_score_func") and type(scoring).__module__.startswith("sklearn.")
        if not (scoring is None or isinstance(scoring, str) or is_made):
            raise Declined
        self.job = job
        self.lock: AbstractContextManager[Any] = threading.Lock() if is_made else nullcontext()  # for its function
        with declining():
            self.scorer = optional("sklearn.metrics", "sklearn").check_scoring(job.estimator, scoring)

    def __call__(self, fit: Fit, y: Array, given_y: Any, split: Any) -> float:
        """The scorer gets the targets in the container that they were given in."""
        train, test = map(self.job.rows, split)
        model, held = fit(y, train, test)
        with declining(Exception), self.lock:
            score = self.scorer(model, held, pick(given_y, test))
        if not isinstance(score, Real):
            raise Declined
        return float(score)


def pick(y: Any, rows: Array) -> Any:
    return y[rows] if type(y) is np.ndarray else optional("sklearn.utils", "sklearn")._safe_indexing(y, rows)


def row_score(job: Job, scoring: Any) -> RowScore | None:
    """The score of a fold of one row, for those that are plain formulas on targets of this type."""
    name = scoring if scoring is None or isinstance(scoring, str) else "other"
    if job.estimator._estimator_type == "classifier":
        is_comparable = job.y.dtype.kind in "biufU" or all(isinstance(label, str) for label in job.y.flat)
        is_accuracy = name is None or (name == "accuracy" and is_comparable)
        return (lambda y, predicted: np.asarray(y == predicted, np.float64)) if is_accuracy else None
    if job.y.dtype.kind not in "iuf":
        return None
    if name == "neg_mean_squared_error":
        return lambda y, predicted: -np.square(y - predicted)
    is_absolute = name in ("neg_mean_absolute_error", "neg_root_mean_squared_error")
    return (lambda y, predicted: -np.abs(y - predicted)) if is_absolute else None
