"""The linear Newton solver over many shards: their sums, slopes and Hessians add up."""

from __future__ import annotations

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
from fastsvm.dask._fleet import Fleet, Holding

Formulation = Callable[[Array, Floats], BinaryProblem]  # from a shard's targets and weights; it must pickle


def minimise(
    fleet: Fleet, formulation: Formulation, bias: float, features: int, stopping: StoppingRule, team: Team
) -> Floats:
    """The weights are on the driver, so after a loss the method simply starts again from them."""
    w = np.zeros(features + 1)

    def attempt() -> None:
        kinds = fleet.call(_pose, formulation, bias, afresh=True)
        with np.errstate(all="ignore"):
            newton(Shards(fleet, *kinds[0], team), w, COLD, stopping)

    fleet.persist(attempt, lambda: None)
    return w


class Shards:
    """The LossTerm of fastsvm/_solve/linear/shards.py. A call that returns nothing travels with the next one."""

    def __init__(self, fleet: Fleet, penalties: Floats, has_kinks: bool, team: Team) -> None:
        self.fleet, self.penalties, self.has_kinks = fleet, penalties, has_kinks
        self.equations, self.waiting = NormalEquations(instruction_set(), team), list[tuple[Any, ...]]()

    def place(self, w: Floats) -> None:
        self.waiting.append(("place", w.copy()))

    def anchor(self, stiffness: float) -> None:
        self.waiting.append(("anchor", stiffness))

    def aim(self, direction: Floats) -> None:
        self.waiting.append(("aim", direction))

    def move(self, step: float) -> None:
        self.waiting.append(("move", step))

    def evaluate(self) -> Totals:
        return Totals(*self._add_fields("evaluate"))

    def certify(self) -> Totals:
        return Totals(*self._add_fields("certify", None if self.penalties[-1] else self._add("sides")))

    def slope(self, step: float) -> tuple[float, float]:
        slope, curvature = self._add_fields("slope", step)
        return slope, curvature

    def hessian(self) -> Floats:
        return self._add("hessian")

    def hessian_diagonal(self) -> Floats:
        return self._add("hessian_diagonal")

    def hessian_times(self, v: Floats) -> Floats:
        return self._add("hessian_times", v)

    def _add(self, *call: Any) -> Floats:
        return np.asarray(sum(self._ask(call)))

    def _add_fields(self, *call: Any) -> list[Any]:
        return [sum(field) for field in zip(*self._ask(call), strict=True)]

    def _ask(self, call: tuple[Any, ...]) -> list[Any]:
        calls, self.waiting = [*self.waiting, call], []
        return self.fleet.call(_perform, calls)


def _pose(holding: Holding, formulation: Formulation, bias: float) -> tuple[Floats, bool]:
    design = holding.state.design if holding.state else training_design(holding.X, bias, False)[0]
    holding.state = shard = BinaryLoss(design, formulation(holding.y, holding.weights), holding.team)
    return shard.penalties, shard.has_kinks


def _perform(holding: Holding, calls: list[tuple[Any, ...]]) -> Any:
    with np.errstate(all="ignore"):
        return [getattr(holding.state, name)(*arguments) for name, *arguments in calls][-1]
