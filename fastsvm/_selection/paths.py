"""The route for SVC and SVR on rows that are alike in every fold.

The rows are packed once for each kernel, and a fold's models weigh the rows outside it at zero. A *path* is the
candidates that differ only in C, by rising C: each starts from the last one's solution and kernel values.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.dual import Solver
from fastsvm._core.kernel import RowCache
from fastsvm._estimators.svm.base import KernelSVM, Training
from fastsvm._kernels import kernel_class
from fastsvm._kernels.base import BoundKernel
from fastsvm._runtime.arrays import Array, Floats, Indices, take
from fastsvm._selection.engine import Candidate, Fitted, MakeModel, Stage, Task, Worker
from fastsvm._selection.folds import Fold
from fastsvm._solve.dual.schedule import count_workers, make_solver_for
from fastsvm._solve.dual.solution import Plan, ProblemSolver
from fastsvm._solve.settings import Settings
from fastsvm._validation.arrays import as_vector
from fastsvm._validation.weights import as_weights

KERNEL_PARAMETERS = ("kernel", "gamma", "degree", "coef0")


class Posed(NamedTuple):
    """All the rows, validated and posed once."""

    training: Training
    plan: Plan
    y: Array
    weights: Floats | None

    @classmethod
    def of(cls, model: KernelSVM, X: Any, y: Any, sample_weight: Any = None, has_columns: bool = False) -> Posed:
        """With `has_columns`, y is an array of several targets or labels."""
        training = model._validate_rows(X)
        y = y if has_columns else as_vector(y, training.rows)
        training, plan = model._pose(training, y, sample_weight)
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        return cls(training, plan, y, weights)

    @property
    def labels(self) -> Indices:
        """Each row's class, from 0. They are all zero for a regressor."""
        return self.training.labels if len(self.training.labels) else np.zeros(len(self.y), np.intp)


class Paths:
    """Follows each path on each fold.

    Every candidate sets C. A gamma must be a number, since "scale" would learn from the held-out rows.
    """

    def __init__(self, make_model: MakeModel, posed: Posed) -> None:
        self.make_model = make_model
        self.posed = posed
        # A judge gives the models bare arrays, so they must not expect names.
        unnamed = {name: value for name, value in posed.training.fitted.items() if name != "feature_names_in_"}
        self.training = posed.training._replace(fitted=unnamed)

    def stages(self, candidates: list[Candidate], folds: Iterable[Fold]) -> list[Stage]:
        folds = list(folds)
        paths = _paths(candidates)
        bound = self._bind(candidates[paths[0][0]])
        largest_problems = np.full(len(paths) * len(folds), self.posed.plan.sizes.max())
        settings = self.training.settings
        workers = count_workers(bound, largest_problems, settings)
        return [Stage(self._tasks(candidates, paths, folds, bound), workers, settings.threads)]

    def _tasks(
        self, candidates: list[Candidate], paths: list[list[int]], folds: list[Fold], bound: BoundKernel
    ) -> Iterator[Task]:
        """A task for each path and fold. `bound` is the first path's kernel, and each later one is bound when due."""
        kernel = _kernel_of(candidates[paths[0][0]])
        for places in paths:
            path = [candidates[place] for place in places]
            if _kernel_of(path[0]) != kernel:
                kernel = _kernel_of(path[0])
                bound = self._bind(path[0])
            for fold in folds:
                yield Task(places, partial(self._follow, path, fold, bound))

    def _bind(self, candidate: Candidate) -> BoundKernel:
        model: KernelSVM = self.make_model(**candidate)
        if "kernel" in candidate:  # the rows were validated for another
            kernel_class(model.kernel).check_rows(self.training.X)
        return model._bind_kernel(_on_one_thread(self.training), self.posed.plan)

    def _follow(self, path: list[Candidate], fold: Fold, bound: BoundKernel, worker: Worker) -> Iterator[Fitted]:
        models = [self.make_model(**candidate | {"n_jobs": worker.team.size}) for candidate in path]
        for seconds in self._fit(models, fold, bound, worker):
            held_out = take(self.training.X, fold.test)
            yield Fitted(models.pop(0), fold, held_out, self.posed.y, seconds)  # each is freed once it is judged

    def _fit(self, models: list[Any], fold: Fold, bound: BoundKernel, worker: Worker) -> list[float]:
        """Fit one path's models, and return the seconds that each took."""
        first = models[0]
        settings = first._begin()._replace(threads=self.training.settings.threads)
        repeats = np.bincount(fold.train, minlength=self.training.rows).astype(np.float64)
        training = self.training._replace(settings=settings)
        training, plan = first._pose(training, self.posed.y, self.posed.weights, repeats)

        began = time.perf_counter()
        plan = first._with_starts(plan, training, bound)
        solver = ProblemSolver(_solver_for(worker, bound, plan, settings), worker.team, plan, bound.is_definite)
        by_C = [training.empty_solutions(len(plan.sizes)) for _ in models]
        solver.solve_paths(np.array([model.C for model in models], np.float64), by_C)
        for model in models:
            model._keep_model(_on_one_thread(training), bound, by_C.pop(0))

        own_seconds = [sum(report.seconds for report in model.report_) for model in models]
        shared_seconds = time.perf_counter() - began - sum(own_seconds)
        return [seconds + shared_seconds / len(models) for seconds in own_seconds]


def _solver_for(worker: Worker, bound: BoundKernel, plan: Plan, settings: Settings) -> Solver:
    """A solver on the worker's cache, which keeps its rows while the kernel is the same, and its memory throughout."""
    if worker.kept is None:
        cache = RowCache(bound.source(worker.team), settings.row_cache_bytes(bound.rows) / worker.count)
    else:
        cache, last_bound = worker.kept
        if last_bound is not bound:
            cache.point_at(bound.source(worker.team))
    worker.kept = (cache, bound)
    return make_solver_for(bound, plan, cache, settings, is_reused=True)


def _on_one_thread(training: Training) -> Training:
    return training._replace(settings=training.settings._replace(threads=1))


def _paths(candidates: list[Candidate]) -> list[list[int]]:
    """The places of each path's candidates. Paths with the same kernel are together.

    They go by falling gamma. The last ones are then the quickest, as a rule, so the workers end together.
    """

    def order(place: int) -> tuple[float, float]:
        gamma = candidates[place].get("gamma")
        falling_gamma = -float(gamma) if isinstance(gamma, Real) else 0.0
        return falling_gamma, candidates[place]["C"]

    in_order = sorted(range(len(candidates)), key=order)
    paths = []
    for places in _grouped(in_order, lambda place: _kernel_of(candidates[place])):
        paths += _grouped(places, lambda place: _all_but_c(candidates[place]))
    return paths


def _kernel_of(candidate: Candidate) -> Candidate:
    return {name: value for name, value in candidate.items() if name in KERNEL_PARAMETERS}


def _all_but_c(candidate: Candidate) -> Candidate:
    return {name: value for name, value in candidate.items() if name != "C"}


def _grouped(places: list[int], key_of: Callable[[int], Candidate]) -> list[list[int]]:
    """The places with equal keys, in order of first appearance. A key may hold a dict, so it is not hashed."""
    keys: list[Candidate] = []
    groups: list[list[int]] = []
    for place in places:
        key = key_of(place)
        if key not in keys:
            keys.append(key)
            groups.append([])
        groups[keys.index(key)].append(place)
    return groups
