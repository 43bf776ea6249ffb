"""The epochs of stochastic gradient descent: their order, their end, and their report."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

import numpy as np

from fastsvm._core.sgd import shuffled
from fastsvm._model.report import HISTORY, Report
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.errors import ConvergenceWarning, overflow_error, warn
from fastsvm._solve.progress import Bar, Progress
from fastsvm._solve.settings import Settings

CLIPPED = 1e12  # the largest slope that a step may have
SLOWEST_RATE = 1e-6
CAUSES = {
    "max_iter": "Maximum number of iteration reached (max_iter)",  # programs filter on these words
    "max_time": "The time ran out (max_time)",
    "callback": "The callback asked for it",
}


class Epochs:
    """scikit-learn's plateau rule, for each of some problems: stop after `patience` epochs in a row
    that fail to beat the best score by tol. An adaptive rate is first cut fivefold, again and again."""

    def __init__(self, problems: int, settings: Settings, patience: int, adaptive_rate: float | None) -> None:
        self.settings, self.patience, self.began = settings, patience, time.monotonic()
        self.rates = np.full(problems, adaptive_rate or 0.0)
        self.best, self.objectives = np.full(problems, math.inf), np.zeros(problems)
        self.misses, self.counts = np.zeros((2, problems), np.intp)
        self.is_running, self.status = np.ones(problems, bool), "max_iter"
        self.curve: list[float] = []

    def orders(self, rows: Indices, rng: np.random.Generator | None) -> Iterator[Indices]:
        """Each epoch's rows. Call `finish` after each."""
        settings = self.settings
        bar = Bar(1, "epochs") if settings.verbose else None
        try:
            for epoch in range(1, settings.max_iter + 1):
                yield shuffled(rows, int(rng.integers(2**63))) if rng else rows
                if bar:
                    share = epoch / settings.max_iter if self.is_running.any() else 1
                    bar.show(0, share, f"epoch {epoch}, objective {self.curve[-1]:.4g}")
                if self._should_stop(epoch):
                    return
        finally:
            if bar:
                bar.close()

    def finish(self, objectives: Floats, scores: Floats | None = None) -> Array:
        """Take the epoch's mean objectives and any validation scores. Returns which problems stop now."""
        running, losses = self.is_running, objectives if scores is None else -scores
        self.objectives[running] = objectives[running]
        self.counts += running
        with np.errstate(all="ignore"):  # a diverging descent has infinite objectives
            self.curve.append(float(self.objectives.sum()))
            self.misses = np.where(losses > self.best - self.settings.tol, self.misses + 1, 0)
        self.best = np.fmin(self.best, losses)
        is_flat = running & (self.misses >= self.patience)
        slows = is_flat & (self.rates > SLOWEST_RATE)
        self.rates[slows], self.misses[slows] = self.rates[slows] / 5, 0
        self.is_running = running & ~(is_flat & ~slows)
        return is_flat & ~slows

    def reports(self) -> list[Report]:
        seconds = time.monotonic() - self.began
        return [self._report(problem, seconds) for problem in range(len(self.counts))]

    def warn_if_cut_short(self) -> None:
        if self.is_running.any() and (self.status != "max_iter" or self.settings.tol > -math.inf):
            warn(
                f"{CAUSES[self.status]}, so the descent stopped before its objective ({self.curve[-1]:.4g}) had "
                "levelled off. Let it run longer to improve the fit.",
                ConvergenceWarning,
            )

    def _report(self, problem: int, seconds: float) -> Report:
        return Report(
            converged=not self.is_running[problem],
            status=self.status if self.is_running[problem] else "converged",
            violation=math.nan,
            gap=math.nan,
            primal_objective=float(self.objectives[problem]),
            dual_objective=math.nan,
            iterations=int(self.counts[problem]),
            seconds=seconds,
            kernel_evaluations=0,
            history=np.zeros(0, HISTORY),
        )

    def _should_stop(self, epoch: int) -> bool:
        settings, seconds = self.settings, time.monotonic() - self.began
        progress = Progress(0, 1, epoch, math.nan, math.nan, 0, seconds, self.curve[-1])
        if settings.callback is not None and settings.callback(progress):
            self.status = "callback"
        elif time.monotonic() > settings.deadline and epoch < settings.max_iter:
            self.status = "max_time"
        return self.status != "max_iter" or not self.is_running.any()


def require_finite_model(epoch: int, *parts: Array) -> None:
    if not all(np.isfinite([part.min(initial=0), part.max(initial=0)]).all() for part in parts):  # without a copy
        raise overflow_error(
            f"Floating-point under-/overflow: the descent diverged in epoch {epoch}, because its steps are too long "
            "(see eta0 and alpha)."
        )


def warn_if_diverging(peak: float, scale: float) -> None:
    """`peak` is the largest prediction in the last epoch, and `scale` the size of the targets."""
    if peak > CLIPPED * scale / 100:
        warn(
            f"The descent is diverging: its predictions reach {peak:.1e}. Scale the features, or lower eta0.",
            ConvergenceWarning,
        )
