"""A linear kernel's dual, nearly solved by the linear solvers. SMO then finishes and certifies it."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Data, is_sparse
from fastsvm._runtime.columns import UsedColumns
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.seeding import Guess
from fastsvm._solve.dual.solution import Job, amended
from fastsvm._solve.linear.design import training_design
from fastsvm._solve.linear.losses import BinaryProblem
from fastsvm._solve.linear.solve import LinearSolver
from fastsvm._solve.linear.stopping import StoppingRule
from fastsvm._solve.settings import Settings

GAP, STEPS = 1e-9, 300


def with_shortcut(jobs: Sequence[Job], X: Data, settings: Settings) -> Sequence[Job]:
    """For C-SVC and epsilon-SVR with a finite C, unless there are so few rows that SMO is quicker."""
    X, rows = UsedColumns(X).narrowed(X), max(job.problem.size for job in jobs)
    if not all(job.problem.has_primal for job in jobs) or (rows < X.shape[1] and not (is_sparse(X) and rows > 2000)):
        return jobs
    guess = partial(_guess, LinearSolver(training_design(X, 1.0, True)[0]), Settings(GAP, STEPS, settings.deadline))
    return amended(jobs, lambda _: {"shortcut": guess})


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
