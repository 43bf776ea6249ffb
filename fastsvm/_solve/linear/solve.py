"""One linear problem: the choice of solver, and where it starts."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from fastsvm._core.design import Design
from fastsvm._core.team import Team
from fastsvm._solve.linear.crammer_singer import MulticlassShard
from fastsvm._solve.linear.design import Features
from fastsvm._solve.linear.lasso import proximal_newton
from fastsvm._solve.linear.newton import LARGEST_CHOLESKY, newton, objectives
from fastsvm._solve.linear.shards import BinaryShard, LocalShard, Task
from fastsvm._solve.linear.watch import Watch
from fastsvm._solve.seeding import scatter
from fastsvm._solve.settings import Settings
from fastsvm._types import Floats, Indices

FEWEST_PASSES, MOST_PASSES = 30, 200  # of coordinate descent, if it is worth trying at all
SAMPLE_SHARE, SAMPLE_TOL = 1 / 8, 0.03
COLD, WARM = 0.5, 8.0  # the first stiffness, for residuals of size 1


class Start(NamedTuple):
    w: Floats
    duals: Floats | None = None  # as hinges.pxd scales them


class Linear(NamedTuple):
    """What a fit's problems share."""

    design: Features
    is_l1: bool = False
    columns: Design | None = None
    seed: int = 0

    def solve(self, task: Task, start: Start | None, watch: Watch, team: Team) -> Start:
        shard, passes = BinaryShard(self.design, task, team, self.seed), self._passes_to_try(len(task.rows), 1)
        unit = float(np.abs(task.targets).mean()) or 1.0
        with np.errstate(all="ignore"):
            if start is None and not passes and not self.is_l1:
                start = self._from_sample(task, watch.settings, team)
            w, duals = (start.w.copy(), start.duals) if start else (np.zeros(len(shard.penalties)), None)
            if duals is not None and len(duals) <= len(task.rows):
                shard.hinges.dual[: len(duals)] = duals.clip(*task.dual_range())
                shard.hinges.certify()
            if self.is_l1:
                proximal_newton(shard, self.columns, w, watch)
            else:
                _minimise(shard, w, passes, (COLD if duals is None else WARM) / unit, watch)
        return Start(w, shard.proof)

    def solve_multiclass(
        self, rows: Indices, labels: Indices, costs: Floats, start: Start | None, watch: Watch, team: Team
    ) -> Start:
        shard = MulticlassShard(cast(Design, self.design), rows, labels, costs, team, self.seed)
        w = start.w.copy() if start else np.zeros(len(shard.penalties))
        with np.errstate(all="ignore"):
            _minimise(shard, w, self._passes_to_try(len(rows), shard.classes), COLD, watch)
        return Start(w)

    def _passes_to_try(self, rows: int, classes: int) -> float:
        """As many passes of coordinate descent as Newton's method would cost, by rough nanoseconds."""
        if not isinstance(self.design, Design):  # it needs the rows one by one
            return 0
        size, length = (self.design.features + 1) * classes, self.design.mean_length
        if size > LARGEST_CHOLESKY:
            return MOST_PASSES
        newton_cost = 20 * (size**3 / 90 + 3 * size**2) + rows * length**2 / 40
        passes = newton_cost / (rows * (20 + length * classes))
        return min(passes, MOST_PASSES) if passes > FEWEST_PASSES and size > 64 else 0

    def _from_sample(self, task: Task, settings: Settings, team: Team) -> Start | None:
        """Newton's first steps have every row in the band, so they are taken on a few rows."""
        if len(task.rows) * SAMPLE_SHARE < max(2000, 4 * self.design.features) or not settings.max_iter:
            return None
        sample = task.only(scatter(len(task.rows)) < SAMPLE_SHARE)
        rough = Watch(settings._replace(tol=SAMPLE_TOL, max_iter=20))
        return Start(self.solve(sample._replace(costs=sample.costs / SAMPLE_SHARE), None, rough, team).w)


def _minimise(shard: LocalShard, w: Floats, passes: float, stiffness: float, watch: Watch) -> None:
    if passes:
        _descend(shard, w, min(passes, watch.settings.max_iter / 2), watch)
    if watch.status == "running":
        newton(shard, w, stiffness * (WARM / COLD if passes else 1), watch)


def _descend(shard: LocalShard, w: Floats, passes: float, watch: Watch) -> None:
    """Coordinate descent on ever fewer rows, with a check of all of them each time that it thinks it is done."""
    w[:] = np.where(shard.penalties > 0, shard.certify().pull, w)
    while True:
        shard.place(w)
        found = objectives(w, shard.certify(), shard.penalties)
        if (watch.should_stop(*found) and watch.conclude(*found)) or watch.iterations >= passes:
            return
        goal = max(watch.tol / 2, watch.gap / 100) * (watch.dual or watch.primal / 100)
        watch.iterations += max(shard.descend(w, goal, min(passes - watch.iterations, 10)), 0.5)
