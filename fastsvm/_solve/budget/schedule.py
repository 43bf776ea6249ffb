"""The course of a whole descent: how long it is, when it stops early, and what it tells those who watch."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

from fastsvm._model.report import HISTORY, Report
from fastsvm._runtime.arrays import Floats
from fastsvm._runtime.errors import ConvergenceWarning, warn
from fastsvm._solve.budget.descent import rates_at
from fastsvm._solve.progress import Bar, Progress
from fastsvm._solve.settings import Settings

BATCH_ROWS = 3960  # whole parts of the native gradient
FEWEST_STEPS = 500
PASSES = 1.5  # over rows that are too many for FEWEST_STEPS to see
ROUNDS = 20  # between which the watchers hear of the progress, and a cluster's workers of each other
FEWEST_ROUND_STEPS, MOST_ROUND_STEPS = 25, 100
MOVING = "moving vectors"  # the route
CAUSES = {"max_time": "The time ran out (max_time)", "callback": "The callback asked for it"}


def count_steps(rows: int, max_iter: int) -> int:
    return max_iter if max_iter >= 0 else max(FEWEST_STEPS, math.ceil(PASSES * rows / BATCH_ROWS))


class Schedule:
    """So many steps, in rounds. Under a deadline the rate follows the clock, so that it still falls to zero."""

    def __init__(self, steps: int, vectors: int, settings: Settings) -> None:
        self.steps = steps
        self.vectors = vectors
        self.settings = settings
        self.began = time.monotonic()
        self.done = 0
        self.curve: list[float] = []  # each round's objective
        self.status = "converged"

    def follow(self, run: Callable[[Floats], float]) -> None:
        """Call `run` with each round's rates. It takes a step at each, and returns the objective."""
        bar = Bar(1, "steps") if self.settings.verbose else None
        try:
            while self.done < self.steps and self.status == "converged":
                rates = self._next_rates()
                objective = run(rates)
                self.done += len(rates)
                self.curve.append(objective)
                if bar:
                    bar.show(0, self.done / self.steps, f"step {self.done:,}, objective {objective:.4g}")
                self._check(objective)
        finally:
            if bar:
                bar.close()

    def _next_rates(self) -> Floats:
        usual = max(math.ceil(self.steps / ROUNDS), FEWEST_ROUND_STEPS)
        count = min(usual, MOST_ROUND_STEPS, self.steps - self.done)
        progress = (self.done + np.arange(count) + 0.5) / self.steps
        if self.settings.deadline == math.inf:
            return rates_at(progress)
        spent = time.monotonic() - self.began
        allowed = self.settings.deadline - self.began
        if self.done == 0 or allowed <= 0:
            return rates_at(progress[:1])  # one step shows how long they take
        by_clock = spent * (1 + np.arange(count) / self.done) / allowed
        in_time = max(1, np.count_nonzero(by_clock < 1))
        return rates_at(np.maximum(progress, by_clock)[:in_time])

    def _check(self, objective: float) -> None:
        now = time.monotonic()
        callback = self.settings.callback
        progress = Progress(0, 1, self.done, math.nan, math.nan, self.vectors, now - self.began, objective)
        is_asked_to_stop = callback is not None and callback(progress)
        if self.done < self.steps and (is_asked_to_stop or now > self.settings.deadline):
            self.status = "callback" if is_asked_to_stop else "max_time"


def descent_report(status: str, objective: float, steps: int, began: float, route: str) -> Report:
    return Report(
        converged=status == "converged",
        status=status,
        violation=math.nan,
        gap=math.nan,
        primal_objective=objective,
        dual_objective=math.nan,
        iterations=steps,
        seconds=time.monotonic() - began,
        kernel_evaluations=0,
        history=np.zeros(0, HISTORY),
        form="dense",
        route=route,
    )


def warn_if_cut_short(report: Report) -> None:
    if report.status in CAUSES:
        warn(
            f"{CAUSES[report.status]}, so the vectors stopped moving after {report.iterations:,} steps. Let the fit "
            "run longer to improve it.",
            ConvergenceWarning,
        )
