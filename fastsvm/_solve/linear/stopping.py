"""When a linear solver stops, and what it then reports."""

import math
import time

import numpy as np

from fastsvm._model.report import HISTORY, Report
from fastsvm._runtime.errors import overflow_error
from fastsvm._solve.progress import Observer
from fastsvm._solve.report import relative_gap
from fastsvm._solve.settings import Settings

HISTORY_LENGTH = 128


class StoppingRule:
    def __init__(self, settings: Settings, observer: Observer | None = None) -> None:
        self.settings, self.tol, self.observer, self.began = settings, settings.tol, observer, time.monotonic()
        self.iterations, self.status = 0.0, "running"
        self.primal, self.dual, self.gap, self.support = math.inf, -math.inf, math.inf, 0
        self.best_gap = math.inf
        self.history: list[tuple[float, ...]] = []

    def should_stop(self, primal: float, dual: float, support: int) -> bool:
        """Note some objectives, which may be estimates. If this says yes, `conclude` from proven ones."""
        self._note(primal, dual, support)
        iterations, self.best_gap = math.ceil(self.iterations), min(self.best_gap, self.gap)
        self.history.append((iterations, time.monotonic() - self.began, self.gap, dual))
        if iterations >= self.settings.max_iter:
            self.status = "max_iter"
        elif iterations and self.observer and self.observer(iterations, self.gap, dual, support, primal):
            self.status = "callback"
        elif iterations and time.monotonic() > self.settings.deadline:
            self.status = "max_time"
        return self.gap <= self.tol or self.status != "running"

    def conclude(self, primal: float, dual: float, support: int) -> bool:
        """Is the fit over?"""
        self._note(primal, dual, support)
        if self.gap <= self.tol:
            self.status = "converged"
        return self.status != "running"

    def report(self) -> Report:
        iterations, seconds = math.ceil(self.iterations), time.monotonic() - self.began
        earlier = self.history[: -1 : 1 + len(self.history) // HISTORY_LENGTH]
        return Report(
            converged=self.status == "converged",
            status=self.status,
            violation=self.gap,
            gap=self.gap,
            primal_objective=self.primal,
            dual_objective=self.dual,
            iterations=iterations,
            seconds=seconds,
            kernel_evaluations=0,
            history=np.array([*earlier, (iterations, seconds, self.gap, self.dual)], HISTORY),
        )

    def _note(self, primal: float, dual: float, support: int) -> None:
        if not math.isfinite(primal) or math.isnan(dual):
            raise overflow_error("The products of X, y and C overflow float64.")
        self.primal, self.dual, self.support = primal, max(dual, 0.0), support  # zero is always dual feasible
        self.gap = relative_gap(primal, self.dual)
