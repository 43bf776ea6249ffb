"""A cross-validation that we can speed up. Whatever it cannot do raises, and then scikit-learn does the job."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

import fastsvm
from fastsvm._core.runtime import Team
from fastsvm._kernels import kernel_class, resolve_kernel
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._runtime.arrays import Array, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import raising_warnings
from fastsvm._runtime.workers import map_on_workers
from fastsvm._selection.folds import Folds, RowMoments, whole_matrix
from fastsvm._selection.leave_one_out import LeaveOneOut
from fastsvm._solve.progress import Bar
from fastsvm._validation.arrays import require_square

KINDS = ("SVC", "NuSVC", "SVR", "NuSVR", "QuantileSVR", "LinearSVC", "LinearSVR")
MOST_CLASSES = 50  # for leaving rows out, which keeps a value for each row and pair
Result = TypeVar("Result")


class Declined(ValueError):
    pass


class InTurn(Generic[Result]):
    """An iterator's items, each for one thread, by number. They are made in order, and not kept."""

    def __init__(self, items: Iterator[Result]) -> None:
        self.items, self.waiting, self.lock = enumerate(items), dict[int, Result](), threading.Lock()

    def __getitem__(self, index: int) -> Result:
        with self.lock:
            while index not in self.waiting:
                if (entry := next(self.items, None)) is None:
                    raise Declined
                self.waiting[entry[0]] = entry[1]
            return self.waiting.pop(index)


class Job:
    def __init__(self, estimator: Any, X: Any, y: Any, n_jobs: int | None, verbose: int) -> None:
        if type(estimator) not in [getattr(fastsvm, name) for name in KINDS] or y is None:
            raise Declined
        self.estimator, self.settings, self.verbose = estimator, estimator._begin(), verbose
        kernel, steers = (
            getattr(estimator, "kernel", "linear"),
            ("callback", "checkpoint", "warm_start", "max_time", "verbose"),
        )
        if callable(kernel) or any(getattr(estimator, name, None) for name in steers):
            raise Declined
        if isinstance(getattr(estimator, "random_state", None), np.random.RandomState):  # each clone has its own copy
            raise Declined
        self.X, self.y = kernel_class(kernel).check_rows(X), to_dense(y)
        self.workers = 1 if n_jobs is None else thread_count(n_jobs)
        if len(self.y) != (require_square(self.X) if kernel == "precomputed" else self.X).shape[0]:
            raise Declined

    def map(self, task: Callable[[Callable[..., Any], int], Result], count: int, fits: int) -> list[Result]:
        """`task(fit, index)` for each index, where `fit` is as in Folds."""
        folds, workers = Folds(self.estimator, self.X, fits), min(self.workers, count)

        def make_work(team: Team) -> Callable[[int], Result]:
            changes: dict[str, Any] = {"n_jobs": team.size} if workers > 1 else {}

            def work(index: int) -> Result:
                with raising_warnings():
                    result = task(lambda *fold: folds.fit(*fold, **changes), index)
                progress(index, 1.0)
                return result

            return work

        with self._showing(count) as progress:
            return map_on_workers(make_work, range(count), workers, workers if workers == 1 else self.workers)

    @contextmanager
    def _showing(self, count: int) -> Iterator[Callable[[int, float], None]]:
        if not self.verbose:
            yield lambda index, share: None
            return
        with closing(Bar(count, "cross-validation")) as bar:
            yield lambda index, share: bar.show(index, share, "", is_named=False)

    def left_out(self, method: str) -> Array | None:
        """Each row's answer from the model of all the others, or None if that takes a plain fit for each."""
        model, rows = self.estimator, np.arange(len(self.y))
        if not self._can_leave_out(method):
            return None
        training, plan = model._pose(model._validate_rows(self.X), self.y, None)
        if np.bincount(training.labels).min(initial=2) < 2 or (shared := self._for_leaving_out()) is None:
            return None
        wants_signs = method == "predict" and not getattr(model, "break_ties", True) and model.kernel != "precomputed"
        with self._showing(len(plan.sizes)) as progress:
            each = [
                shared.values(problem, wants_signs, partial(progress, k)) for k, problem in enumerate(plan.problems)
            ]
        values = np.column_stack(each)
        rule: Any = Regression()
        if len(training.labels):
            rule = OneVsOne(training.fitted["classes_"], None, model.decision_function_shape, model.break_ties)
        answers = (getattr(rule, "labels", rule.scores) if method == "predict" else rule.scores)(np.nan_to_num(values))
        folds = Folds(model, self.X, 1)
        for row in np.flatnonzero(np.isnan(values).any(axis=1)):
            fitted, held = folds.fit(self.y, np.delete(rows, row), rows[[row]])
            answers[row] = getattr(fitted, method)(held)[0]
        return np.asarray(answers)

    def _can_leave_out(self, method: str) -> bool:
        """Leaving a row out must change no other row's box."""
        model, is_classifier = self.estimator, type(self.estimator) is fastsvm.SVC
        if not (is_classifier or type(model) is fastsvm.SVR) or self.y.ndim > 1 or len(self.y) < 3:
            return False
        if is_classifier and (isinstance(model.class_weight, str) or len(np.unique(self.y)) > MOST_CLASSES):
            return False
        is_plain = np.inf > model.C and model.max_iter < 0 and method in ("predict", "decision_function")
        return is_plain and hasattr(model, method) and 16 * len(self.y) ** 2 <= self.settings.cache_bytes

    def _for_leaving_out(self) -> LeaveOneOut | None:
        model, X, changes = self.estimator, self.X, None
        if model.kernel == "precomputed":
            return LeaveOneOut(np.ascontiguousarray(X, np.float64), None, self.settings)
        kernel = resolve_kernel(model.kernel, model.gamma, model.degree, model.coef0, X)
        if "gamma" in kernel.parameters and model.gamma == "scale":
            if not kernel.is_local:
                return None
            changes = RowMoments(X).without_each() / kernel.gamma - 1
        if not kernel.is_definite:  # a warm start could end in another optimum
            return None
        return LeaveOneOut(whole_matrix(kernel, X, self.settings.threads, True), changes, self.settings)
