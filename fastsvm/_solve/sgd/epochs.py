"""The epochs of stochastic gradient descent: their order, their end, and their report."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

import numpy as np

from fastsvm._core.runtime import Seeds
from fastsvm._core.sgd import Plateau, shuffled
from fastsvm._model.report import HISTORY, Report
from fastsvm._runtime.arrays import Array, Floats, Indices, all_finite
from fastsvm._runtime.errors import ConvergenceWarning, overflow_error, warn
from fastsvm._solve.progress import Bar, Progress
from fastsvm._solve.settings import Settings

CLIPPED = 1e12  # the largest slope that a step may have
UNWATCHED_EPOCHS = 32  # are run in one native call
NO_HISTORY = np.zeros(0, HISTORY)
CAUSES = {
    "max_iter": "Maximum number of iteration reached (max_iter)",  # programs filter on these words
    "max_time": "The time ran out (max_time)",
    "callback": "The callback asked for it",
}


class Epochs:
    """Those of some problems, which stop on a plateau, at `max_iter`, or when the time or a callback says so."""

    def __init__(self, problems: int, settings: Settings, patience: int, adaptive_rate: float | None) -> None:
        self.settings, self.began = settings, time.monotonic()
        self.plateau = Plateau(problems, settings.tol, min(patience, 2**62), adaptive_rate or 0.0)
        self.status = "max_iter"
        self.curve: list[float] = []  # the sum of the problems' objectives

    @property
    def is_running(self) -> bool:
        return any(is_running for *_, is_running in self.plateau.states())

    def seeds(self, rng: Seeds | None, most: int = UNWATCHED_EPOCHS) -> Iterator[Array]:
        """Those of the next few epochs' orders. Extend the curve after each lot."""
        settings = self.settings
        bar = Bar(1, "epochs") if settings.verbose else None
        most = 1 if bar or settings.callback is not None or settings.deadline < math.inf else most
        try:
            for done in range(0, settings.max_iter, most):
                count = min(most, settings.max_iter - done)
                yield rng.draw(count) if rng else np.zeros(count, np.uint64)
                if bar:
                    share = len(self.curve) / settings.max_iter if self.is_running else 1
                    bar.show(0, share, f"epoch {len(self.curve)}, objective {self.curve[-1]:.4g}")
                if self._should_stop(len(self.curve)):
                    return
        finally:
            if bar:
                bar.close()

    def orders(self, rows: Indices, rng: Seeds | None) -> Iterator[Indices]:
        """Each epoch's rows. Call `finish` after each."""
        return (shuffled(rows, seeds.item()) if rng else rows for seeds in self.seeds(rng, 1))

    def finish(self, objectives: Floats) -> None:
        """Take the epoch's mean objectives."""
        for problem, objective in enumerate(objectives.tolist()):
            self.plateau.note(problem, objective, objective)
        self.curve.append(sum(objective for _, objective, _ in self.plateau.states()))

    def reports(self) -> list[Report]:
        seconds, nan = time.monotonic() - self.began, math.nan
        return [
            Report(
                not runs, self.status if runs else "converged", nan, nan, objective, nan, count, seconds, 0, NO_HISTORY
            )
            for count, objective, runs in self.plateau.states()
        ]

    def warn_if_cut_short(self) -> None:
        if (self.status != "max_iter" or self.settings.tol > -math.inf) and self.is_running:
            warn(
                f"{CAUSES[self.status]}, so the descent stopped before its objective ({self.curve[-1]:.4g}) had "
                "levelled off. Let it run longer to improve the fit.",
                ConvergenceWarning,
            )

    def _should_stop(self, epoch: int) -> bool:
        settings, now = self.settings, time.monotonic()
        news = 0, 1, epoch, math.nan, math.nan, 0, now - self.began, self.curve[-1]
        if settings.callback is not None and settings.callback(Progress(*news)):
            self.status = "callback"
        elif now > settings.deadline and epoch < settings.max_iter:
            self.status = "max_time"
        return self.status != "max_iter" or not self.is_running


def require_finite_model(epoch: int, *parts: Array) -> None:
    if not all(map(all_finite, parts)):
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
