"""The linear Newton solver on a cluster: the workers' sums, slopes and Hessians add up."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastsvm._core.linear import LossTerm, NormalEquations, WorkerHinges
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.config import instruction_set
from fastsvm._solve.linear.classes import LinearSolution
from fastsvm._solve.linear.design import training_design
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.solve import COLD, minimise_l2
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.progress import Monitor
from fastsvm._solve.settings import Settings
from fastsvm.dask._workers import WorkerData, Workers

Formulation = Callable[[Array, Floats], BinaryProblem]  # from a worker's targets and weights; it must pickle
TermKind = tuple[int, bool, bool]  # its size, and whether it has a free bias and kinks
Call = tuple[Any, ...]  # the name of a method of the workers' terms, and then its arguments


def solve_remotely(
    workers: Workers,
    formulations: Sequence[Formulation],
    constant: float,
    features: int,
    settings: Settings,
    threads: int,
) -> list[LinearSolution]:
    """Solve each problem in turn. `constant` is the value of the extra feature whose weight gives the intercept."""
    solutions = []
    with (
        Team(threads) as team,
        Monitor(len(formulations), settings.tol, settings.callback, settings.verbose) as monitor,
    ):
        for index, formulation in enumerate(formulations):
            stopping = StoppingRule(settings, monitor.observer(index))
            w = _minimise(workers, formulation, constant, features, stopping, team)
            solutions.append(LinearSolution(w[:, None], None, stopping.report(), []))
            monitor.finish(index, stopping.gap, stopping.support)
    return solutions


def _minimise(
    workers: Workers, formulation: Formulation, constant: float, features: int, stopping: StoppingRule, team: Team
) -> Floats:
    """The weights that solve one problem. They are on the driver, so a lost worker costs no progress."""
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

    def __init__(self, workers: Workers, kind: TermKind, team: Team) -> None:
        super().__init__(*kind, NormalEquations(instruction_set(), team))
        self.workers = workers
        self.queued: list[Call] = []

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
        sides = self._sum("sides") if self.has_free_bias else None
        return self._sum_fields("certify", sides)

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
        """The sum of the workers' arrays."""
        return np.asarray(sum(self._call(call)))

    def _sum_fields(self, *call: Any) -> list[Any]:
        """The sum of the workers' tuples, field by field."""
        return [sum(field) for field in zip(*self._call(call), strict=True)]

    def _call(self, call: Call) -> list[Any]:
        calls = [*self.queued, call]
        self.queued = []
        return self.workers.call(_call_in_order, calls)


def _pose(data: WorkerData, formulation: Formulation, constant: float) -> tuple[TermKind, str]:
    """Set up a worker's term of the loss. Returns its kind, and the form of its rows."""
    # One design serves every class.
    design = data.state.design if data.state else training_design(data.X, constant, False)[0]
    equations = NormalEquations(instruction_set(), data.team)
    problem = formulation(data.y, data.weights)
    term = WorkerHinges(design, *problem, equations)
    data.state = term
    return (term.size, term.has_free_bias, term.has_kinks), design.form


def _call_in_order(data: WorkerData, calls: list[Call]) -> Any:
    """Make the calls on a worker's term, and return the last one's result."""
    result = None
    with np.errstate(all="ignore"):
        for name, *arguments in calls:
            result = getattr(data.state, name)(*arguments)
    return result
