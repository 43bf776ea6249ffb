"""A linear kernel's dual, nearly solved by the linear solvers. SMO then finishes and certifies it."""

import math
from functools import cached_property

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._planning import routes
from fastsvm._planning.costs import Shape
from fastsvm._runtime.arrays import Array, Data
from fastsvm._runtime.columns import UsedColumns
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.seeding import Guess
from fastsvm._solve.dual.solution import Plan
from fastsvm._solve.linear.design import training_design
from fastsvm._solve.linear.problem import BinaryProblem
from fastsvm._solve.linear.solve import LinearSolver
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.settings import Settings

GAP = 1e-9
STEPS = 300


def with_shortcut(plan: Plan, X: Data, shape: Shape, settings: Settings) -> Plan:
    """The plan with the shortcut open to it. That is for C-SVC and epsilon-SVR with a finite C, unless there are so
    few rows that SMO is always quicker."""
    if not (plan.has_primal and routes.has_shortcut(shape, max(plan.sizes.tolist()))):
        return plan
    return plan._replace(shortcut=_Shortcut(X, settings.deadline), patience=routes.smo_patience(shape, plan.sizes))


class _Shortcut:
    """Guesses a problem's solution from its primal. Most small fits never ask, so the design is made on demand."""

    def __init__(self, X: Data, deadline: float) -> None:
        self.X = X
        self.deadline = deadline

    @cached_property
    def linear(self) -> LinearSolver:
        X = UsedColumns(self.X, share=0.5).narrowed(self.X)
        design, _ = training_design(X, 1.0, has_free_bias=True)
        return LinearSolver(design)

    def __call__(self, problem: Problem, variables: Array, team: Team) -> Guess | None:
        variables = variables[variables["lower"] < variables["upper"]]
        if not (variables["upper"].any() and variables["lower"].any()):  # one class has no weight
            return None
        primal = _primal_of(problem, variables)
        linear = self.linear
        stopping = StoppingRule(Settings(GAP, STEPS, self.deadline))
        try:
            duals = linear.solve(primal, None, stopping, team).duals
        except ValueError:  # an overflow, which SMO may avoid, or will report
            return None
        if duals is None or not stopping.dual > 0:
            return None
        return Guess(primal.rows, primal.signs * primal.costs * duals, math.inf)


def _primal_of(problem: Problem, variables: Array) -> BinaryProblem:
    """The hinge's problem, or the tube's, that these variables are the dual of."""
    rows = variables["row"].copy()
    p = variables["linear"].copy()
    costs = variables["upper"] - variables["lower"]
    if problem.has_margin:
        return BinaryProblem(rows, p, np.ones(len(p)), costs, has_free_bias=True)
    # Each row has two variables, with p = y - epsilon and p = y + epsilon.
    targets = (p[::2] + p[1::2]) / 2
    epsilon = float(np.median(p[1::2] - p[::2])) / 2
    signs = np.ones(len(targets))
    return BinaryProblem(
        rows[::2].copy(), signs, targets, costs[::2].copy(), epsilon, is_two_sided=True, has_free_bias=True
    )
