"""The route that fits each candidate anew on each fold. It takes any estimator."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastsvm._runtime.arrays import Array, Data, Floats, Indices, to_dense
from fastsvm._runtime.errors import raising_warnings
from fastsvm._selection.engine import Candidate, Fitted, MakeModel, Stage, Task, Worker
from fastsvm._selection.folds import Fold


class Part(NamedTuple):
    """What stands in for one fold's rows."""

    train: Floats
    test: Floats
    changes: dict[str, Any]  # to the estimator's parameters
    error: float  # the most that a kernel value is off by


class Shared(Protocol):
    """A matrix that is made beforehand for all the folds. sharing.py has the kinds."""

    def part(self, train: Indices, test: Indices) -> Part | None:
        """The fold's part, or None if it has no usable one."""

    def is_proved(self, model: Any, y: Array, error: float) -> bool:
        """Is this model, which was fitted on a part, within `tol` on the true rows too?"""


@dataclass(frozen=True)
class Refits:
    """Fits on a part of the shared matrix where that is proved to be right, and otherwise on the fold's own rows."""

    make_model: MakeModel
    X: Data
    y: Array
    workers: int = 1  # a single one leaves each model its own threads
    shared: Shared | None = None  # it is for the model that `make_model` gives unchanged
    around_plain_fit: Callable[[], AbstractContextManager[Any]] = nullcontext  # handles its errors or warnings
    weights: Floats | None = None  # of the rows. Nothing is then shared

    def stages(self, candidates: list[Candidate], folds: Iterable[Fold]) -> list[Stage]:
        return self.stages_with_targets(candidates, ((fold, self.y) for fold in folds))

    def stages_with_targets(self, candidates: list[Candidate], folds: Iterable[tuple[Fold, Any]]) -> list[Stage]:
        """The stages for folds that each bring their own targets, as in a permutation test."""
        tasks = (
            Task([place], partial(self._run, candidate, fold, y))
            for fold, y in folds
            for place, candidate in enumerate(candidates)
        )
        return [Stage(tasks, self.workers, self.workers)]

    def _run(self, candidate: Candidate, fold: Fold, y: Any, worker: Worker) -> Iterator[Fitted]:
        began = time.perf_counter()
        threads = {"n_jobs": worker.team.size} if worker.count > 1 else {}
        make_model = partial(self.make_model, **candidate | threads)
        targets = to_dense(y)[fold.train]
        found = None if candidate else self._fit_shared(make_model, fold, targets)
        model, held_out = found or self._fit_plainly(make_model, fold, targets)
        yield Fitted(model, fold, held_out, y, time.perf_counter() - began)

    def _fit_shared(self, make_model: MakeModel, fold: Fold, targets: Array) -> tuple[Any, Data] | None:
        """The model and its held-out rows, unless the fit warns, or the matrix's errors could take it beyond `tol`."""
        if self.shared is None:
            return None
        part = self.shared.part(fold.train, fold.test)
        if part is None:
            return None
        try:
            with raising_warnings():
                model = make_model(**part.changes).fit(part.train, targets)
        except Warning:  # a plain fit will show whether it is about the user's data
            return None
        except ValueError:
            self._fit_plainly(make_model, fold, targets)  # it fails too, unless the fault is the shortcut's
            raise
        return (model, part.test) if self.shared.is_proved(model, targets, part.error) else None

    def _fit_plainly(self, make_model: MakeModel, fold: Fold, targets: Array) -> tuple[Any, Data]:
        """The model and its held-out rows."""
        with self.around_plain_fit():
            model = make_model()
            is_square = getattr(model, "kernel", None) == "precomputed"
            own, held_out = (self.X[np.ix_(rows, fold.train)] if is_square else self.X[rows] for rows in fold)
            weights = None if self.weights is None else self.weights[fold.train]
            return model.fit(own, targets, sample_weight=weights), held_out
