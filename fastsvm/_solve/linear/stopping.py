"""When a linear solver stops, and what it then reports."""

import math
import time

from fastsvm._core.linear import Stopping
from fastsvm._model.report import HISTORY, Report
from fastsvm._runtime.errors import overflow_error
from fastsvm._solve.progress import Observer
from fastsvm._solve.settings import Settings

STATUSES = ("running", "converged", "max_iter", "max_time", "callback", "stalled")  # by Ending


class StoppingRule(Stopping):
    def __init__(self, settings: Settings, observer: Observer | None = None) -> None:
        super().__init__(settings.tol, settings.max_iter, settings.deadline - time.monotonic(), observer)
        self.settings = settings

    @property
    def status(self) -> str:
        return STATUSES[self.ending]

    def overflow(self) -> ValueError:
        return overflow_error("The products of X, y and C overflow float64.")

    def report(self) -> Report:
        history, status = self.finish_history(), self.status
        objectives = self.share * self.primal, self.share * self.dual
        numbers = self.gap, self.gap, *objectives, math.ceil(self.iterations), history.item(-1, 1)
        return Report(status == "converged", status, *numbers, 0, history.view(HISTORY)[:, 0])
