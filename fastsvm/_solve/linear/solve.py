"""One linear problem: the choice of solver, and where it starts."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from fastsvm._core.linear import Design, Hinges, LossTerm, NormalEquations, Simplices, minimise, minimise_l1
from fastsvm._core.runtime import Team
from fastsvm._planning import routes
from fastsvm._planning.costs import Shape, shape_of
from fastsvm._runtime.arrays import Data, Floats, Indices, scatter, stack_rows
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.design import as_design
from fastsvm._solve.linear.design import Features
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.stopping import StoppingRule

SAMPLE_SHARE = 1 / 8
SAMPLE_TOL = 0.03
REDUCED_TOL = 1e-2  # times tol
COLD = 0.5  # the first stiffness, for residuals of size 1
WARM = 8.0  # the same, where the dual variables have had a start


class Start(NamedTuple):
    w: Floats
    duals: Floats | None = None  # as hinge_loss.pxi scales them
    detour: Floats | None = None  # from w to where a solve stopped, if it was cut short at a worse point


class LinearSolver(NamedTuple):
    """What a fit's problems share."""

    design: Features
    is_l1: bool = False
    columns: Design | None = None  # the transpose, for an L1 penalty on many features
    seed: int = 0
    reduced: Design | None = None  # shorter rows with the same dot products

    def solve(self, problem: BinaryProblem, start: Start | None, stopping: StoppingRule, team: Team) -> Start:
        """Solve a two-class or regression problem. The solution can be the start of another solve."""
        term = Hinges(self.design, *problem, NormalEquations(instruction_set(), team), self.seed)
        self._describe(stopping)
        passes, pivoting = self._dual_efforts(problem, term, stopping.tol)
        if problem.is_solved_by_bias:  # an optimum of 0 must be met exactly, since the gap is relative
            start = Start(np.append(np.zeros(term.size - 1), 2 * problem.signs[0]))
        if start is None and self.reduced:
            start, passes = self._from_reduced(lambda inner, rule: inner.solve(problem, None, rule, team), stopping, 1)
        if start is None and not passes and not self.is_l1:
            start = self._from_sample(problem, stopping, team)
        w = start.w.copy() if start else np.zeros(term.size)
        duals = start.duals if start else None
        if duals is not None and len(duals) <= len(problem.rows):
            term.start_at(duals)
        if self.is_l1:
            minimise_l1(
                term,
                self.columns,
                w,
                stopping,
                may_follow_path=routes.follows_l1_path(),
                may_pivot=routes.pivots_l1_models(),
            )
            return Start(w, term.proof())
        unit = problem.unit
        is_warm = passes > 0 or duals is not None
        stiffness = (WARM if is_warm else COLD) / unit
        patience = self._cg_patience(problem)
        detour = minimise_l2(term, w, passes, stiffness, stopping, pivoting, unit, patience, _detour_of(start))
        return Start(w, term.proof(), detour)

    def solve_multiclass(
        self, rows: Indices, labels: Indices, costs: Floats, start: Start | None, stopping: StoppingRule, team: Team
    ) -> Start:
        """Solve Crammer and Singer's problem. The solution's w is the matrix of (features + 1, classes), flattened."""
        design = cast(Design, self.design)
        classes = int(labels.max()) + 1
        if classes == 2:
            return self._solve_two_classes(rows, labels, costs, start, stopping, team)
        self._describe(stopping)
        term = Simplices(design, rows, labels, costs, NormalEquations(instruction_set(), team), self.seed)
        shape = _shape(design, rows)
        passes = routes.descent_passes(shape, classes)
        if start is None and not passes:
            passes = routes.gentle_trial_passes(term.steepness)
        if start is None and self.reduced:
            start, passes = self._from_reduced(
                lambda inner, rule: inner.solve_multiclass(rows, labels, costs, None, rule, team), stopping, classes
            )
            term.start_at(cast(Floats, start.duals))
        w = start.w.copy() if start else np.zeros(term.size)
        stiffness = WARM if passes else COLD
        patience = routes.cg_patience(shape, classes)
        detour = minimise_l2(term, w, passes, stiffness, stopping, cg_patience=patience, detour=_detour_of(start))
        return Start(w, term.proof(), detour)

    def _solve_two_classes(
        self, rows: Indices, labels: Indices, costs: Floats, start: Start | None, stopping: StoppingRule, team: Team
    ) -> Start:
        """Crammer and Singer's problem for two classes. Their weights are -w / 2 and w / 2, so the objective is half
        that of a plain hinge at twice the cost."""
        problem = BinaryProblem(rows, 2.0 * labels - 1, np.ones(len(rows)), 2 * costs)
        stopping.share = 0.5
        if start is not None:
            start = Start(start.w[1::2] - start.w[::2], detour=start.detour)
        found = self.solve(problem, start, stopping, team)
        return Start(np.outer(found.w, [-0.5, 0.5]).ravel(), detour=found.detour)

    def _from_reduced(
        self, solve: Callable[[LinearSolver, StoppingRule], Start], stopping: StoppingRule, classes: int
    ) -> tuple[Start, float]:
        """Solve on the shorter rows. Returns a start on the rows themselves, and the passes of coordinate descent that
        it gets. The dual variables carry over, and that descent begins by making w from them, and checking it."""
        rule = StoppingRule(stopping.settings._replace(tol=stopping.tol * REDUCED_TOL))
        found = solve(LinearSolver(cast(Design, self.reduced), seed=self.seed), rule)
        w = np.zeros((self.design.features + 1) * classes)
        w[-1] = found.w[-1]  # a free intercept is no part of the dual point
        stopping.iterations = rule.iterations
        stopping.stages += ("shortened rows",)
        stopping.methods = rule.methods
        return Start(w, found.duals), routes.FEWEST_PASSES

    def _describe(self, stopping: StoppingRule) -> None:
        """Tell the report what the rows are."""
        stopping.form = self.design.form
        if not isinstance(self.design, Design):
            stopping.stages += ("landmarks",)

    def _dual_efforts(self, problem: BinaryProblem, term: Hinges, tol: float) -> tuple[float, float]:
        """The passes that coordinate descent may take, and the nanoseconds that the active-set method may. Both
        need the L2 penalty, and rows that are stored."""
        if self.is_l1 or not isinstance(self.design, Design):
            return 0, 0
        shape = _shape(self.design, problem.rows)
        if problem.is_least_squares and routes.solves_squares_at_once(shape, term.steepness):
            return 0, 0
        pivoting = 0 if problem.epsilon else routes.pivoting_effort(shape)
        passes = routes.descent_passes(shape, 1, pivoting > 0)
        if not passes and not problem.has_free_bias:
            passes = routes.gentle_descent_passes(shape, problem.is_squared, tol, partial(_coupling, problem, term))
        if not passes and pivoting:
            passes = routes.gentle_trial_passes(term.steepness)
        return passes, pivoting

    def _cg_patience(self, problem: BinaryProblem) -> float:
        """The cost model's answer. For rows that are not stored, their width alone picks the method."""
        if not isinstance(self.design, Design):
            return 0
        return routes.cg_patience(_shape(self.design, problem.rows), 1)

    def _from_sample(self, problem: BinaryProblem, stopping: StoppingRule, team: Team) -> Start | None:
        """A start from a rough solution on a few of the rows, if the cost model wants one."""
        is_wanted = routes.starts_from_sample(len(problem.rows) * SAMPLE_SHARE, self.design.features)
        if not is_wanted or stopping.settings.max_iter == 0:
            return None
        sample = problem.only(scatter(len(problem.rows)) < SAMPLE_SHARE)
        rough = StoppingRule(stopping.settings._replace(tol=SAMPLE_TOL, max_iter=20))
        w = self.solve(sample._replace(costs=sample.costs / SAMPLE_SHARE), None, rough, team).w
        if rough.iterations <= 1:  # C is tiny, and this w would pass for the answer
            return None
        stopping.stages += ("sampled start",)
        return Start(w)


def _shape(design: Design, rows: Indices) -> Shape:
    return Shape(len(rows), design.features, design.mean_length)


def _detour_of(start: Start | None) -> Floats | None:
    """The start's detour, unless it was made for other columns or classes."""
    if start is None or start.detour is None:
        return None
    return start.detour if start.detour.shape == start.w.shape else None


def _coupling(problem: BinaryProblem, term: Hinges) -> float:
    """The usual cost |x|^2. An absolute error pulls alike at any size, so there it counts against the targets' spread.
    A small class makes few support vectors, so it is lessened for one."""
    if problem.is_two_sided:
        return term.steepness if problem.is_squared else term.steepness / problem.spread
    positive_share = float(np.mean(problem.signs > 0))
    return term.steepness * math.sqrt(2 * min(positive_share, 1 - positive_share))


def minimise_l2(
    term: LossTerm,
    w: Floats,
    passes: float,
    stiffness: float,
    stopping: StoppingRule,
    pivoting: float = 0.0,
    unit: float = 1.0,
    cg_patience: float = 0.0,
    detour: Floats | None = None,
) -> Floats | None:
    """Improve w in place: by coordinate descent if that seems to need no more than `passes`, by the active-set method
    for `pivoting` nanoseconds, and then by Newton's method. It takes and returns a `Start`'s detour."""
    return minimise(
        term,
        w,
        stopping,
        passes=passes,
        smooth_passes=min(passes, routes.SMOOTH_PASSES),
        pivoting=pivoting,
        stiffness=stiffness,
        unit=unit,
        factorises=not cg_patience and routes.factorises_hessian(term.size),
        cg_patience=cg_patience,
        cg_budget=routes.NEWTON_FACTORS * cg_patience,
        may_ease=routes.eases_steep_losses() and detour is None,  # easing again would undo the last solve's steps
        detour=detour,
    )


def columns_of(X: Data, bias: float) -> Design | None:
    """For the L1 penalty: the transpose, constant included. Few features do not need it: they work on the Hessian."""
    if routes.forms_l1_hessian(shape_of(X)):
        return None
    return as_design(stack_rows(X.T, np.full((1, X.shape[0]), bias, X.dtype)))
