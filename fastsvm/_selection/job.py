"""A cross-validation that we can speed up. For any other it raises Declined, and scikit-learn does the job."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import numpy as np

import fastsvm
from fastsvm._core.runtime import Team
from fastsvm._kernels import kernel_class
from fastsvm._model.schema import EXTRAS
from fastsvm._runtime.arrays import Array, Data, Indices, to_dense
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import raising_warnings
from fastsvm._runtime.workers import map_on_workers
from fastsvm._selection.folds import Declined, Folds, declining
from fastsvm._selection.leave_one_out import LeaveOneOut
from fastsvm._solve.progress import Bar
from fastsvm._validation.arrays import refuse_mask, require_square
from fastsvm._validation.names import describe_features

KINDS = ("SVC", "NuSVC", "SVR", "NuSVR", "QuantileSVR", "LinearSVC", "LinearSVR")
STEERING = ("callback", "checkpoint", "warm_start", "max_time", "verbose")
TASKS_AT_ONCE = 32  # for each worker: their row numbers are all in memory

Task = TypeVar("Task")
Result = TypeVar("Result")
Fit: TypeAlias = Callable[[Array, Indices, Indices], tuple[Any, Data]]  # as Folds.fit


class Job:
    def __init__(self, estimator: Any, X: Any, y: Any, n_jobs: int | None, verbose: int) -> None:
        if y is None or not _is_plain(estimator):
            raise Declined
        self.estimator = estimator
        self.verbose = verbose
        self.workers = 1 if n_jobs is None else thread_count(n_jobs)
        with declining(), raising_warnings():
            estimator._check_parameters()
            kernel = getattr(estimator, "kernel", "linear")
            self.X = kernel_class(kernel).check_rows(X)
            describe_features(X, require_square(self.X) if kernel == "precomputed" else self.X)
            refuse_mask(y, "y")
            self.y = to_dense(y)
        if self.y.shape[:1] != self.X.shape[:1]:
            raise Declined

    def rows(self, given: Any) -> Indices:
        """What a splitter gave, which may be a mask, as row numbers."""
        with declining(IndexError, ValueError):
            rows: Indices = np.arange(len(self.y))[np.asarray(given)]
        if rows.ndim != 1:
            raise Declined
        return rows

    def map(self, work: Callable[[Fit, Task], Result], tasks: Iterable[Task], count: int, fits: int) -> list[Result]:
        """`work(fit, task)` for each task. Their `count`, and that of the `fits` in all, need only be estimates."""
        folds, tasks, results = Folds(self.estimator, self.X, fits), iter(tasks), list[Result]()
        with self._showing(count) as progress:
            while batch := list(islice(tasks, TASKS_AT_ONCE * self.workers if self.workers > 1 else 1)):
                results += self._map_batch(work, batch, folds, len(results), progress)
        if not results:
            raise Declined
        return results

    def _map_batch(
        self, work: Callable[[Fit, Task], Result], batch: list[Task], folds: Folds, done: int, progress: Any
    ) -> list[Result]:
        workers = min(self.workers, len(batch))

        def run(team: Team, index: int) -> Result:
            fit = partial(folds.fit, n_jobs=team.size) if workers > 1 else folds.fit
            result = work(fit, batch[index])
            progress(done + index, 1.0)
            return result

        return map_on_workers(lambda team: partial(run, team), range(len(batch)), workers, self.workers)

    def left_out(self, y: Array, method: str) -> Array | None:
        """Each row's answer from the model of all the others, or None if that takes a plain fit for each."""
        if (folds := LeaveOneOut.of(self.estimator, self.X, y, method)) is None:
            return None
        with self._showing(len(folds.plan.sizes)) as progress:
            answers, is_in_doubt = folds.answers(progress)
        everyone = np.arange(len(y))

        def answer_plainly(fit: Fit, row: int) -> Any:
            model, held = fit(y, np.delete(everyone, row), everyone[[row]])
            with declining():
                return getattr(model, method)(held)[0]

        if rows := np.flatnonzero(is_in_doubt).tolist():
            answers[rows] = self.map(answer_plainly, rows, len(rows), fits=1)
        return answers

    @contextmanager
    def _showing(self, count: int) -> Iterator[Callable[[int, float], None]]:
        if not self.verbose:
            yield lambda index, share: None
            return
        with closing(Bar(count, "cross-validation")) as bar:
            yield lambda index, share: bar.show(min(index, count - 1), share, "", is_named=False)


def _is_plain(estimator: Any) -> bool:
    """Is it ours, and is its clone's fit a function of the rows alone, that nobody watches?"""
    if type(estimator) not in [getattr(fastsvm, name) for name in KINDS] or EXTRAS in vars(estimator):
        return False
    if callable(getattr(estimator, "kernel", None)) or any(getattr(estimator, name, None) for name in STEERING):
        return False
    return not isinstance(getattr(estimator, "random_state", None), np.random.RandomState)  # each clone has a copy
