"""One linear problem: the choice of solver, and where it starts."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from fastsvm._core.linear import Design, Hinges, LossTerm, NormalEquations, Simplices, minimise, minimise_l1
from fastsvm._core.runtime import Team
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Data, Floats, Indices, scatter, stack_rows
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.design import as_design
from fastsvm._solve.linear.design import Features
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.settings import Settings

SAMPLE_SHARE, SAMPLE_TOL = 1 / 8, 0.03
REDUCED_TOL = 1e-2  # times tol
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
    reduced: Design | None = None  # shorter rows with the same dot products

    def solve(self, problem: BinaryProblem, start: Start | None, stopping: StoppingRule, team: Team) -> Start:
        term = Hinges(self.design, *problem, NormalEquations(instruction_set(), team), self.seed)
        shape = None if self.is_l1 else self._shape(len(problem.rows))
        pivoting = routes.pivoting_effort(shape) if shape and not problem.epsilon else 0
        passes = routes.descent_passes(shape, 1, pivoting > 0) if shape else 0
        if start is None and self.reduced:
            start, passes = self._from_reduced(lambda inner, rule: inner.solve(problem, None, rule, team), stopping, 1)
        if start is None and not passes and not self.is_l1:
            start = self._from_sample(problem, stopping.settings, team)
        w, duals = (start.w.copy(), start.duals) if start else (np.zeros(term.size), None)
        if duals is not None and len(duals) <= len(problem.rows):
            term.start_at(duals)
        if self.is_l1:
            minimise_l1(term, self.columns, w, stopping)
        else:
            unit = problem.unit
            stiffness = (WARM if passes or duals is not None else COLD) / unit
            minimise_l2(term, w, passes, stiffness, stopping, pivoting, unit)
        return Start(w, term.proof())

    def solve_multiclass(
        self, rows: Indices, labels: Indices, costs: Floats, start: Start | None, stopping: StoppingRule, team: Team
    ) -> Start:
        design, classes = cast(Design, self.design), int(labels.max()) + 1
        if classes == 2:
            return self._solve_two_classes(rows, labels, costs, start, stopping, team)
        term = Simplices(design, rows, labels, costs, NormalEquations(instruction_set(), team), self.seed)
        passes = routes.descent_passes(routes.Shape(len(rows), design.features, design.mean_length), classes)
        if start is None and self.reduced:
            start, passes = self._from_reduced(
                lambda inner, rule: inner.solve_multiclass(rows, labels, costs, None, rule, team), stopping, classes
            )
            term.start_at(cast(Floats, start.duals))
        w = start.w.copy() if start else np.zeros(term.size)
        minimise_l2(term, w, passes, WARM if passes else COLD, stopping)
        return Start(w, term.proof())

    def _solve_two_classes(
        self, rows: Indices, labels: Indices, costs: Floats, start: Start | None, stopping: StoppingRule, team: Team
    ) -> Start:
        """Their weights are -w / 2 and w / 2, so the objective is half that of a plain hinge at twice the cost."""
        problem, stopping.share = BinaryProblem(rows, 2.0 * labels - 1, np.ones(len(rows)), 2 * costs), 0.5
        w = self.solve(problem, start and Start(start.w[1::2] - start.w[::2]), stopping, team).w
        return Start(np.outer(w, [-0.5, 0.5]).ravel())

    def _from_reduced(
        self, solve: Callable[[LinearSolver, StoppingRule], Start], stopping: StoppingRule, classes: int
    ) -> tuple[Start, float]:
        """The dual variables carry over, and coordinate descent begins by making w from them, and checking it."""
        rule = StoppingRule(stopping.settings._replace(tol=stopping.tol * REDUCED_TOL))
        found = solve(LinearSolver(cast(Design, self.reduced), seed=self.seed), rule)
        w = np.zeros((self.design.features + 1) * classes)
        w[-classes:], stopping.iterations = found.w[-classes:], rule.iterations
        return Start(w, found.duals), routes.FEWEST_PASSES

    def _shape(self, rows: int) -> routes.Shape | None:
        """Of the design, unless its rows are computed: the dual methods need them one by one."""
        design = self.design
        return routes.Shape(rows, design.features, design.mean_length) if isinstance(design, Design) else None

    def _from_sample(self, problem: BinaryProblem, settings: Settings, team: Team) -> Start | None:
        """Newton's first steps have every row in the band, so they are taken on a few rows."""
        if len(problem.rows) * SAMPLE_SHARE < max(2000, 4 * self.design.features) or not settings.max_iter:
            return None
        sample = problem.only(scatter(len(problem.rows)) < SAMPLE_SHARE)
        rough = StoppingRule(settings._replace(tol=SAMPLE_TOL, max_iter=20))
        w = self.solve(sample._replace(costs=sample.costs / SAMPLE_SHARE), None, rough, team).w
        return Start(w) if rough.iterations > 1 else None  # C is tiny, and this w would pass for the answer


def minimise_l2(
    term: LossTerm,
    w: Floats,
    passes: float,
    stiffness: float,
    stopping: StoppingRule,
    pivoting: float = 0.0,
    unit: float = 1.0,
) -> None:
    """In place: by coordinate descent, if that seems to need no more than `passes`, and then by Newton's method."""
    minimise(term, w, passes, pivoting, stiffness, term.size <= routes.LARGEST_CHOLESKY, stopping, unit)


def columns_of(X: Data, bias: float) -> Design | None:
    """For the L1 penalty: the transpose, constant included. Few features do not need it: they work on the Hessian."""
    if routes.forms_l1_hessian(routes.shape_of(X)):
        return None
    return as_design(stack_rows(X.T, np.full((1, X.shape[0]), bias, X.dtype)))
