"""The linear Newton solver on a cluster: the workers' sums, slopes and Hessians add up."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastsvm._core.linear import LossTerm, NormalEquations, WorkerHinges
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.config import instruction_set
from fastsvm._solve.linear.design import training_design
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.solve import COLD, minimise_l2
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm.dask._workers import WorkerData, Workers

Formulation = Callable[[Array, Floats], BinaryProblem]  # from a worker's targets and weights; it must pickle


def minimise(
    workers: Workers, formulation: Formulation, constant: float, features: int, stopping: StoppingRule, team: Team
) -> Floats:
    """The weights are on the driver, so if a worker is lost, Newton's method simply starts again from them."""
    w = np.zeros(features + 1)

    def attempt() -> None:
        kinds, forms = zip(*workers.call(_pose, formulation, constant, needs_state=False), strict=True)
        stopping.form = ", ".join(sorted(set(forms)))
        with np.errstate(all="ignore"):
            minimise_l2(RemoteLoss(workers, kinds[0], team), w, 0, COLD, stopping)

    stopping.stages = ("Dask workers",)
    workers.retry(attempt)
    return w


class RemoteLoss(LossTerm):
    """The sum of the workers' terms. A call that returns nothing is sent with the next one."""

    def __init__(self, workers: Workers, form: tuple[int, bool, bool], team: Team) -> None:
        super().__init__(*form, NormalEquations(instruction_set(), team))
        self.workers, self.queued = workers, list[tuple[Any, ...]]()

    def place(self, w: Floats) -> None:
        self.queued.append(("place", w.copy()))

    def anchor(self, stiffness: float) -> None:
        self.queued.append(("anchor", stiffness))

    def aim(self, direction: Floats) -> None:
        self.queued.append(("aim", direction.copy()))

    def move(self, step: float) -> None:
        self.queued.append(("move", step))

    def evaluate(self) -> list[Any]:
        return self._sum_fields("evaluate")

    def certify(self) -> list[Any]:
        return self._sum_fields("certify", self._sum("sides") if self.has_free_bias else None)

    def slope(self, step: float) -> tuple[float, float]:
        slope, curvature = self._sum_fields("slope", step)
        return slope, curvature

    def hessian(self) -> Floats:
        return self._sum("hessian")

    def hessian_diagonal(self) -> Floats:
        return self._sum("hessian_diagonal")

    def hessian_times(self, v: Floats) -> Floats:
        return self._sum("hessian_times", v.copy())

    def _sum(self, *call: Any) -> Floats:
        return np.asarray(sum(self._call(call)))

    def _sum_fields(self, *call: Any) -> list[Any]:
        return [sum(field) for field in zip(*self._call(call), strict=True)]

    def _call(self, call: tuple[Any, ...]) -> list[Any]:
        calls, self.queued = [*self.queued, call], []
        return self.workers.call(_call_in_order, calls)


def _pose(data: WorkerData, formulation: Formulation, constant: float) -> tuple[tuple[int, bool, bool], str]:
    """Set up a worker's term. Returns what RemoteLoss must know of it, and the form of its rows."""
    design = data.state.design if data.state else training_design(data.X, constant, False)[0]
    equations = NormalEquations(instruction_set(), data.team)
    data.state = term = WorkerHinges(design, *formulation(data.y, data.weights), equations)
    return (term.size, term.has_free_bias, term.has_kinks), design.form


def _call_in_order(data: WorkerData, calls: list[tuple[Any, ...]]) -> Any:
    with np.errstate(all="ignore"):
        return [getattr(data.state, name)(*arguments) for name, *arguments in calls][-1]
