"""When a linear solver stops, and what it then reports."""

import math
import time
from functools import cache

import numpy as np

from fastsvm._core.linear import METHODS, Stopping
from fastsvm._model.report import HISTORY, Report
from fastsvm._runtime.errors import overflow_error
from fastsvm._solve.progress import Observer
from fastsvm._solve.settings import Settings

STATUSES = ("running", "converged", "max_iter", "max_time", "callback", "stalled")  # by Ending


class StoppingRule(Stopping):
    """Follows one solve. Whoever runs that solve tells it the form of the rows, and any stage that came first."""

    form = "unknown"
    stages: tuple[str, ...] = ()  # the route, as far as it comes before the native methods

    def __init__(self, settings: Settings, observer: Observer | None = None) -> None:
        super().__init__(settings.tol, settings.max_iter, settings.deadline - time.monotonic(), observer)
        self.settings = settings

    @property
    def status(self) -> str:
        return STATUSES[self.ending]

    def overflow(self) -> ValueError:
        return overflow_error("The products of X, y and C overflow float64.")

    @property
    def route(self) -> str:
        return _name_route(self.stages, self.methods)

    def report(self) -> Report:
        history = np.frombuffer(self.finish_history(), HISTORY)
        return Report(
            converged=self.status == "converged",
            status=self.status,
            violation=self.gap,
            gap=self.gap,
            primal_objective=self.share * self.primal,
            dual_objective=self.share * self.dual,
            iterations=math.ceil(self.iterations),
            seconds=history["seconds"].item(-1),
            kernel_evaluations=0,
            history=history,
            form=self.form,
            route=self.route,
        )


@cache
def _name_route(stages: tuple[str, ...], methods: int) -> str:
    """The stages, and then the methods that have these flags. A solve that took no step has the route "none"."""
    names = [name for name, flag in METHODS.items() if methods & flag]
    return ", ".join([*stages, *names]) or "none"
