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
    """The epochs of some problems. They stop on a plateau, at `max_iter`, or when the time or a callback says so."""

    def __init__(self, problems: int, settings: Settings, patience: int, adaptive_rate: float | None) -> None:
        self.settings = settings
        self.began = time.monotonic()
        self.plateau = Plateau(problems, settings.tol, min(patience, 2**62), adaptive_rate or 0.0)
        self.status = "max_iter"  # of the problems that are still running at the end
        self.curve: list[float] = []  # the sum of the problems' objectives

    @property
    def is_running(self) -> bool:
        return any(is_running for *_, is_running in self.plateau.states())

    def seeds(self, rng: Seeds | None, most: int = UNWATCHED_EPOCHS) -> Iterator[Array]:
        """The seeds of the epochs' orders, in lots of at most `most`. The caller extends the curve after each lot."""
        settings = self.settings
        bar = Bar(1, "epochs") if settings.verbose else None
        is_watched = settings.verbose or settings.callback is not None or settings.deadline < math.inf
        if is_watched:
            most = 1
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

    def reports(self, form: str, route: str) -> list[Report]:
        seconds = time.monotonic() - self.began
        return [
            Report(
                converged=not is_running,
                status=self.status if is_running else "converged",
                violation=math.nan,
                gap=math.nan,
                primal_objective=objective,
                dual_objective=math.nan,
                iterations=count,
                seconds=seconds,
                kernel_evaluations=0,
                history=NO_HISTORY,
                form=form,
                route=route,
            )
            for count, objective, is_running in self.plateau.states()
        ]

    def warn_if_cut_short(self) -> None:
        ran_as_asked = self.status == "max_iter" and self.settings.tol == -math.inf
        if not ran_as_asked and self.is_running:
            warn(
                f"{CAUSES[self.status]}, so the descent stopped before its objective ({self.curve[-1]:.4g}) had "
                "levelled off. Let it run longer to improve the fit.",
                ConvergenceWarning,
            )

    def _should_stop(self, epoch: int) -> bool:
        settings = self.settings
        now = time.monotonic()
        if settings.callback is not None and settings.callback(self._progress(epoch, now)):
            self.status = "callback"
        elif now > settings.deadline and epoch < settings.max_iter:
            self.status = "max_time"
        return self.status != "max_iter" or not self.is_running

    def _progress(self, epoch: int, now: float) -> Progress:
        return Progress(
            problem=0,
            n_problems=1,
            iterations=epoch,
            violation=math.nan,
            dual_objective=math.nan,
            n_support=0,
            seconds=now - self.began,
            primal_objective=self.curve[-1],
        )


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
