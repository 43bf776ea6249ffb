"""One linear problem: the choice of solver, and where it starts."""

from typing import NamedTuple, cast

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Floats, Indices, scatter
from fastsvm._solve.linear.crammer_singer import MulticlassLoss
from fastsvm._solve.linear.design import Features
from fastsvm._solve.linear.lasso import proximal_newton
from fastsvm._solve.linear.losses import BinaryLoss, BinaryProblem, LocalLossTerm
from fastsvm._solve.linear.newton import LARGEST_CHOLESKY, newton, objectives
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.settings import Settings

FEWEST_PASSES, MOST_PASSES = 30, 200  # of coordinate descent, if it is worth trying at all
SAMPLE_SHARE, SAMPLE_TOL = 1 / 8, 0.03
COLD, WARM = 0.5, 8.0  # the first stiffness, for residuals of size 1


class Start(NamedTuple):
    w: Floats
    duals: Floats | None = None  # as hinge_loss.pxi scales them


class LinearSolver(NamedTuple):
    """What a fit's problems share."""

    design: Features
    is_l1: bool = False
    columns: Design | None = None
    seed: int = 0

    def solve(self, problem: BinaryProblem, start: Start | None, stopping: StoppingRule, team: Team) -> Start:
        term, passes = BinaryLoss(self.design, problem, team, self.seed), self._passes_to_try(len(problem.rows), 1)
        unit = float(np.abs(problem.targets).mean()) or 1.0
        with np.errstate(all="ignore"):
            if start is None and not passes and not self.is_l1:
                start = self._from_sample(problem, stopping.settings, team)
            w, duals = (start.w.copy(), start.duals) if start else (np.zeros(len(term.penalties)), None)
            if duals is not None and len(duals) <= len(problem.rows):
                term.hinges.dual[: len(duals)] = duals.clip(*problem.dual_range())
                term.hinges.certify()
            if self.is_l1:
                proximal_newton(term, self.columns, w, stopping)
            else:
                _minimise(term, w, passes, (COLD if duals is None else WARM) / unit, stopping)
        return Start(w, term.proof)

    def solve_multiclass(
        self, rows: Indices, labels: Indices, costs: Floats, start: Start | None, stopping: StoppingRule, team: Team
    ) -> Start:
        term = MulticlassLoss(cast(Design, self.design), rows, labels, costs, team, self.seed)
        w = start.w.copy() if start else np.zeros(len(term.penalties))
        with np.errstate(all="ignore"):
            _minimise(term, w, self._passes_to_try(len(rows), term.classes), COLD, stopping)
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

    def _from_sample(self, problem: BinaryProblem, settings: Settings, team: Team) -> Start | None:
        """Newton's first steps have every row in the band, so they are taken on a few rows."""
        if len(problem.rows) * SAMPLE_SHARE < max(2000, 4 * self.design.features) or not settings.max_iter:
            return None
        sample = problem.only(scatter(len(problem.rows)) < SAMPLE_SHARE)
        rough = StoppingRule(settings._replace(tol=SAMPLE_TOL, max_iter=20))
        return Start(self.solve(sample._replace(costs=sample.costs / SAMPLE_SHARE), None, rough, team).w)


def _minimise(term: LocalLossTerm, w: Floats, passes: float, stiffness: float, stopping: StoppingRule) -> None:
    if passes:
        _descend(term, w, min(passes, stopping.settings.max_iter / 2), stopping)
    if stopping.status == "running":
        newton(term, w, stiffness * (WARM / COLD if passes else 1), stopping)


def _descend(term: LocalLossTerm, w: Floats, passes: float, stopping: StoppingRule) -> None:
    """Coordinate descent on ever fewer rows, with a check of all of them each time that it thinks it is done."""
    w[:] = np.where(term.penalties > 0, term.certify().pull, w)
    while True:
        term.place(w)
        found = objectives(w, term.certify(), term.penalties)
        if (stopping.should_stop(*found) and stopping.conclude(*found)) or stopping.iterations >= passes:
            return
        goal = max(stopping.tol / 2, stopping.gap / 100) * (stopping.dual or stopping.primal / 100)
        stopping.iterations += max(term.descend(w, goal, min(passes - stopping.iterations, 10)), 0.5)
