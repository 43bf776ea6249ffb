"""The linear Newton solver on a cluster: the workers' sums, slopes and Hessians add up."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastsvm._core.linear import NormalEquations
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.config import instruction_set
from fastsvm._solve.linear.design import training_design
from fastsvm._solve.linear.losses import BinaryLoss, BinaryProblem, Totals
from fastsvm._solve.linear.newton import newton
from fastsvm._solve.linear.solve import COLD
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm.dask._workers import WorkerData, Workers

Formulation = Callable[[Array, Floats], BinaryProblem]  # from a worker's targets and weights; it must pickle


def minimise(
    workers: Workers, formulation: Formulation, constant: float, features: int, stopping: StoppingRule, team: Team
) -> Floats:
    """The weights are on the driver, so if a worker is lost, Newton's method simply starts again from them."""
    w = np.zeros(features + 1)

    def attempt() -> None:
        penalties, has_kinks = workers.call(_pose, formulation, constant, needs_state=False)[0]
        with np.errstate(all="ignore"):
            newton(RemoteLoss(workers, penalties, has_kinks, team), w, COLD, stopping)

    workers.retry(attempt)
    return w


class RemoteLoss:
    """The LossTerm that sums each worker's BinaryLoss. A call that returns nothing is sent with the next one."""

    def __init__(self, workers: Workers, penalties: Floats, has_kinks: bool, team: Team) -> None:
        self.workers, self.penalties, self.has_kinks = workers, penalties, has_kinks
        self.equations, self.queued = NormalEquations(instruction_set(), team), list[tuple[Any, ...]]()

    def place(self, w: Floats) -> None:
        self.queued.append(("place", w.copy()))

    def anchor(self, stiffness: float) -> None:
        self.queued.append(("anchor", stiffness))

    def aim(self, direction: Floats) -> None:
        self.queued.append(("aim", direction))

    def move(self, step: float) -> None:
        self.queued.append(("move", step))

    def evaluate(self) -> Totals:
        return Totals(*self._sum_fields("evaluate"))

    def certify(self) -> Totals:
        return Totals(*self._sum_fields("certify", None if self.penalties[-1] else self._sum("sides")))

    def slope(self, step: float) -> tuple[float, float]:
        slope, curvature = self._sum_fields("slope", step)
        return slope, curvature

    def hessian(self) -> Floats:
        return self._sum("hessian")

    def hessian_diagonal(self) -> Floats:
        return self._sum("hessian_diagonal")

    def hessian_times(self, v: Floats) -> Floats:
        return self._sum("hessian_times", v)

    def _sum(self, *call: Any) -> Floats:
        return np.asarray(sum(self._call(call)))

    def _sum_fields(self, *call: Any) -> list[Any]:
        return [sum(field) for field in zip(*self._call(call), strict=True)]

    def _call(self, call: tuple[Any, ...]) -> list[Any]:
        calls, self.queued = [*self.queued, call], []
        return self.workers.call(_call_in_order, calls)


def _pose(data: WorkerData, formulation: Formulation, constant: float) -> tuple[Floats, bool]:
    design = data.state.design if data.state else training_design(data.X, constant, False)[0]
    data.state = loss = BinaryLoss(design, formulation(data.y, data.weights), data.team)
    return loss.penalties, loss.has_kinks


def _call_in_order(data: WorkerData, calls: list[tuple[Any, ...]]) -> Any:
    with np.errstate(all="ignore"):
        return [getattr(data.state, name)(*arguments) for name, *arguments in calls][-1]
