"""A job of `model_selection`: whether we can speed it up, and by which route."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from fastsvm._estimators.linear.svm import LinearSVC, LinearSVR
from fastsvm._estimators.svm.classifiers import SVC, NuSVC
from fastsvm._estimators.svm.quantiles import QuantileSVR
from fastsvm._estimators.svm.regressors import SVR, NuSVR
from fastsvm._kernels import kernel_class
from fastsvm._model.schema import EXTRAS
from fastsvm._runtime.arrays import Array, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import raising_warnings
from fastsvm._selection.declining import Declined, declining
from fastsvm._selection.engine import Fitted, Progress, Result, run_stages, variants_of
from fastsvm._selection.folds import Fold
from fastsvm._selection.leave_one_out import LeaveOneOut
from fastsvm._selection.refits import Refits
from fastsvm._selection.sharing import shared_by_folds
from fastsvm._solve.progress import Bar
from fastsvm._validation.arrays import refuse_mask, require_square
from fastsvm._validation.names import describe_features

KINDS = (SVC, NuSVC, SVR, NuSVR, QuantileSVR, LinearSVC, LinearSVR)
STEERING = ("callback", "checkpoint", "warm_start", "max_time", "verbose")
TITLE = "cross-validation"


class Job:
    """One estimator on validated rows. For a job that is scikit-learn's, making it or running it raises Declined."""

    def __init__(self, estimator: Any, X: Any, y: Any, n_jobs: int | None, verbose: int) -> None:
        if y is None or not _is_plain(estimator):
            raise Declined
        self.estimator = estimator
        self.is_classifier: bool = estimator._estimator_type == "classifier"
        self.verbose = verbose
        self.workers = 1 if n_jobs is None else thread_count(n_jobs)
        with declining(), raising_warnings():
            estimator._check_parameters()
            kernel = getattr(estimator, "kernel", "linear")
            self.X = kernel_class(kernel).check_rows(X)
            if kernel == "precomputed":
                require_square(self.X)
            describe_features(X, self.X)
            refuse_mask(y, "y")
            self.y = to_dense(y)
        if self.y.shape[:1] != self.X.shape[:1]:
            raise Declined

    def fold(self, split: Any) -> Fold:
        with declining():
            return Fold.of(split, len(self.y))

    def run(
        self, folds: Iterable[tuple[Fold, Any]], judge: Callable[[Fitted], Result], fits: int, may_share: bool = True
    ) -> list[Result]:
        """The judge's result for each fold, which comes with the targets to fit. `fits` estimates their count."""
        shared = shared_by_folds(self.estimator, self.X, fits) if may_share else None
        route = Refits(variants_of(self.estimator), self.X, self.y, self.workers, shared, declining)
        progress = Progress(TITLE, fits) if self.verbose else None
        (results,) = run_stages(route.stages_with_targets([{}], folds), 1, judge, progress)
        if not results:
            raise Declined
        return results

    def left_out(self, y: Array, method: str) -> Array | None:
        """Each row's answer from the model of all the others, or None if that takes a plain fit for each."""
        shortcut = LeaveOneOut.of(self.estimator, self.X, y, method)
        if shortcut is None:
            return None
        answers, is_in_doubt = self._answers(shortcut)
        in_doubt = np.flatnonzero(is_in_doubt)

        def folds() -> Iterator[tuple[Fold, Array]]:
            for row in in_doubt:
                yield Fold.holding_out(np.arange(len(y)) == row), y

        def answer(fitted: Fitted) -> Any:
            with declining():
                return getattr(fitted.model, method)(fitted.held_out)[0]

        if len(in_doubt):
            answers[in_doubt] = self.run(folds(), answer, len(in_doubt), may_share=False)
        return answers

    def _answers(self, shortcut: LeaveOneOut) -> tuple[Array, Array]:
        if not self.verbose:
            return shortcut.answers(lambda problem, share: None)
        with closing(Bar(len(shortcut.plan.sizes), TITLE)) as bar:
            return shortcut.answers(lambda problem, share: bar.show(problem, share, "", is_named=False))


def _is_plain(estimator: Any) -> bool:
    """Is it ours, and is its clone's fit a function of the rows alone, that nobody watches?"""
    if type(estimator) not in KINDS or EXTRAS in vars(estimator):
        return False
    if callable(getattr(estimator, "kernel", None)):
        return False
    if any(getattr(estimator, name, None) for name in STEERING):
        return False
    return not isinstance(getattr(estimator, "random_state", None), np.random.RandomState)  # each clone has a copy
