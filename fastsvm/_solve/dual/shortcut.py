"""A linear kernel's dual, nearly solved by the linear solvers. SMO then finishes and certifies it."""

import math
from functools import cached_property

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._runtime import routes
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

GAP, STEPS = 1e-9, 300


def with_shortcut(plan: Plan, X: Data, shape: routes.Shape, settings: Settings) -> Plan:
    """For C-SVC and epsilon-SVR with a finite C, unless there are so few rows that SMO is always quicker."""
    if not (plan.has_primal and routes.has_shortcut(shape, max(plan.sizes.tolist()))):
        return plan
    return plan._replace(shortcut=_Shortcut(X, settings.deadline), patience=routes.smo_patience(shape, plan.sizes))


class _Shortcut:
    """Most small fits never take it, so its design is made on demand."""

    def __init__(self, X: Data, deadline: float) -> None:
        self.X, self.deadline = X, deadline

    @cached_property
    def linear(self) -> LinearSolver:
        return LinearSolver(training_design(UsedColumns(self.X, share=0.5).narrowed(self.X), 1.0, True)[0])

    def __call__(self, problem: Problem, variables: Array, team: Team) -> Guess | None:
        return _guess(self.linear, Settings(GAP, STEPS, self.deadline), problem, variables, team)


def _guess(linear: LinearSolver, settings: Settings, problem: Problem, variables: Array, team: Team) -> Guess | None:
    variables = variables[variables["lower"] < variables["upper"]]
    rows, p, costs = variables["row"].copy(), variables["linear"].copy(), variables["upper"] - variables["lower"]
    if not (variables["upper"].any() and variables["lower"].any()):  # one class has no weight
        return None
    if problem.has_margin:
        primal = BinaryProblem(rows, p, np.ones(len(p)), costs, has_free_bias=True)
    else:
        targets, epsilon = (p[::2] + p[1::2]) / 2, float(np.median(p[1::2] - p[::2])) / 2
        primal = BinaryProblem(
            rows[::2].copy(), np.ones(len(targets)), targets, costs[::2].copy(), epsilon, True, has_free_bias=True
        )
    try:
        duals = linear.solve(primal, None, stopping := StoppingRule(settings), team).duals
    except ValueError:  # an overflow, which SMO may avoid, or will report
        return None
    return (
        Guess(primal.rows, primal.signs * primal.costs * duals, math.inf)
        if duals is not None and stopping.dual > 0
        else None
    )
