"""Scoring candidates on folds. The rows are packed once for each gamma, and each C starts from the last."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.dual import Solver
from fastsvm._core.kernel import RowCache
from fastsvm._core.runtime import Team
from fastsvm._estimators.search.folds import Fold, Scorer
from fastsvm._estimators.svm.base import KernelSVM, Training
from fastsvm._kernels.base import BoundKernel
from fastsvm._model.report import Report
from fastsvm._runtime.arrays import Array, Floats, take
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.dual.schedule import count_workers, make_solver
from fastsvm._solve.dual.solution import Plan, ProblemSolver
from fastsvm._solve.progress import Bar
from fastsvm._solve.settings import Settings

Candidate = dict[str, float]


class Trial(NamedTuple):
    """One candidate on one fold."""

    score: float
    fit_seconds: float
    score_seconds: float
    worst: Report

    @classmethod
    def of(cls, model: Any, score: float, fit_seconds: float, score_seconds: float) -> Trial:
        worst = max(model.report_, key=lambda report: (not report.converged, report.violation))
        return cls(score, fit_seconds, score_seconds, worst)


class Path(NamedTuple):
    """Candidates that differ only in C, by rising C, on one fold."""

    gamma: float | None
    places: list[int]
    fold: int


class Trials:
    """`make_model` takes a candidate's parameters. A fold's models weigh the rows outside it at zero."""

    def __init__(
        self,
        make_model: Callable[..., KernelSVM],
        training: Training,
        plan: Plan,
        y: Array,
        weights: Floats | None,
        scorer: Scorer,
    ) -> None:
        self.make_model, self.training, self.y, self.weights, self.scorer = make_model, training, y, weights, scorer
        self.plan = plan
        self.lock, self.bounds = threading.Lock(), dict[float | None, BoundKernel]()

    def run(self, candidates: list[Candidate], folds: list[Fold]) -> list[list[Trial]]:
        """By candidate, then by fold."""
        paths, settings, found = _paths(candidates, len(folds)), self.training.settings, dict[Any, Trial]()
        unfinished, bar = Counter(path.gamma for path in paths), Bar(len(paths), "search") if settings.verbose else None
        largest = np.full(len(paths), self.plan.sizes.max())
        workers = count_workers(self._bound(candidates[paths[0].places[0]]), largest, settings)

        def work(worker: _Worker, index: int) -> None:
            gamma, places, fold = paths[index]
            trials = self._try([candidates[place] for place in places], folds[fold], worker)
            with self.lock:
                found.update({(place, fold): trial for place, trial in zip(places, trials, strict=True)})
                unfinished[gamma] -= 1
                if not unfinished[gamma]:
                    del self.bounds[gamma]
                news = f"{len(found)} of {len(candidates) * len(folds)} fits"
            if bar:
                bar.show(index, 1.0, news, is_named=False)

        def make_work(team: Team) -> Callable[[int], None]:
            worker = _Worker(team, workers)
            return lambda index: work(worker, index)

        try:
            map_on_workers(make_work, range(len(paths)), workers, settings.threads)
        finally:
            if bar:
                bar.close()
        return [[found[place, fold] for fold in range(len(folds))] for place in range(len(candidates))]

    def _bound(self, candidate: Candidate) -> BoundKernel:
        with self.lock:
            if (gamma := candidate.get("gamma")) not in self.bounds:
                alone = self.training._replace(settings=self.training.settings._replace(threads=1))
                self.bounds[gamma] = self.make_model(**candidate)._bind_kernel(alone, self.plan)
            return self.bounds[gamma]

    def _try(self, path: list[Candidate], fold: Fold, worker: _Worker) -> list[Trial]:
        bound, repeats = self._bound(path[0]), np.bincount(fold.train, minlength=len(self.y)).astype(np.float64)
        models = [self.make_model(**candidate, n_jobs=worker.team.size) for candidate in path]
        training, plan = models[0]._pose(self.training, self.y, self.weights, repeats)
        began, plan = time.perf_counter(), models[0]._with_starts(plan, training, bound)
        solver = ProblemSolver(worker.solver(bound, training.settings), worker.team, plan, bound.is_definite)
        by_C = [training.empty_solutions(len(plan.sizes)) for _ in path]
        solver.solve_paths(np.array([each["C"] for each in path], np.float64), by_C)
        alone = training._replace(settings=training.settings._replace(threads=1))
        for model in models:
            model._keep_model(alone, bound, by_C.pop(0))
        seconds = np.array([sum(report.seconds for report in model.report_) for model in models])
        seconds += (time.perf_counter() - began - seconds.sum()) / len(path)  # what the path shares
        return [self._score(models.pop(0), fold, spent) for spent in seconds.tolist()]

    def _score(self, model: KernelSVM, fold: Fold, fit_seconds: float) -> Trial:
        began, weights = time.perf_counter(), None if self.weights is None else self.weights[fold.test]
        score = self.scorer(model, take(self.training.X, fold.test), self.y[fold.test], weights)
        return Trial.of(model, score, fit_seconds, time.perf_counter() - began)


class _Worker:
    """Keeps its cache of kernel rows for as long as gamma stays the same, and the cache's memory throughout."""

    def __init__(self, team: Team, workers: int) -> None:
        self.team, self.workers = team, workers
        self.bound: BoundKernel | None = None

    def solver(self, bound: BoundKernel, settings: Settings) -> Solver:
        if self.bound is None:
            self.cache = RowCache(bound.source(self.team), settings.cache_bytes / self.workers)
        elif self.bound is not bound:
            self.cache.point_at(bound.source(self.team))
        self.bound = bound
        return make_solver(self.cache, bound.needs_float64, settings, is_reused=True, tiny=bound.tiny)


def _paths(candidates: list[Candidate], folds: int) -> list[Path]:
    """By falling gamma. The last ones are then the quickest, as a rule, so the workers end together."""
    groups: dict[tuple[float | None, float | None], list[int]] = {}
    for place in sorted(range(len(candidates)), key=lambda k: (-candidates[k].get("gamma", 0), candidates[k]["C"])):
        groups.setdefault((candidates[place].get("gamma"), candidates[place].get("epsilon")), []).append(place)
    return [Path(gamma, places, fold) for (gamma, _), places in groups.items() for fold in range(folds)]
