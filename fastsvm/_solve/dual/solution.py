"""One problem, from its starting point to the function that it yields."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from fastsvm._core.dual import DETOURS, Pairs, Solutions, Solver, Trainer, by_row
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._solve.dual.formulations import PairProblems, Problem
from fastsvm._solve.dual.least_nu import has_no_margin, solve_at_least_nu
from fastsvm._solve.dual.seeding import ROUNDING, Guess, start_from
from fastsvm._solve.progress import Observer

CANCELLED = 1e-3
FINAL = ("converged", "max_time", "callback")  # after any other status, a shortcut may still do better

Result: TypeAlias = dict[str, Any]  # of Solver.solve


class Solution(NamedTuple):
    """f(x) = sum of weights K(rows, x) + intercept."""

    rows: Indices
    weights: Floats
    outcome: dict[str, Any]  # the fields of Outcome in src/fastsvm/_core/dual/solutions.pxi
    history: Floats


class ProgressSaver(Protocol):
    """Saves one problem's progress, and has what an earlier process saved."""

    def finished(self) -> Solution | None: ...

    def restore(self, variables: Array) -> Floats | None:
        """Put any saved state into the variables, and return the values that their gradient is right for."""

    def watching(self, solver: Solver, variables: Array, observer: Observer | None) -> Observer: ...

    def finish(self, solution: Solution, variables: Array) -> None: ...


class Plan(NamedTuple):
    """A fit's problems, and how to go about them."""

    problems: Sequence[Problem]
    sizes: Indices
    weights: Floats | None = None  # by row. They ask for calibration, with folds from each problem's seed.
    seeds: Array | None = None
    guesses: Sequence[Guess] | None = None
    shortcut: Callable[[Problem, Array, Team], Guess | None] | None = None  # another way to a guess
    patience: Indices | None = None  # the SMO steps that each problem gets before it takes the shortcut
    savers: Callable[[int], ProgressSaver] | None = None

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> Plan:
        if isinstance(problems, PairProblems):
            return cls(problems, problems.pairs.sizes())
        return cls(problems, np.array([each.size for each in problems]))

    @property
    def has_primal(self) -> bool:
        if isinstance(self.problems, PairProblems):
            return self.problems.has_primal
        return self.problems[0].has_primal

    @property
    def shares_rows(self) -> bool:
        """Are there several problems, each on all the rows?"""
        return not isinstance(self.problems, PairProblems) and len(self.problems) > 1

    @property
    def plain_pairs(self) -> Pairs | None:
        """The pairs of classes, if native code can solve them one after another with no help from Python."""
        is_plain = self.guesses is None and self.savers is None
        return self.problems.pairs if is_plain and isinstance(self.problems, PairProblems) else None


class ProblemSolver:
    """One worker's way through a plan's problems."""

    def __init__(self, solver: Solver, team: Team, plan: Plan, is_convex: bool) -> None:
        self.solver = solver
        self.team = team
        self.plan = plan
        self.is_convex = is_convex

    def trainer(self) -> Trainer:
        """A new native trainer. To keep one would make a cycle, which holds the solver's memory until a collection."""
        return Trainer(
            self.solver, self.is_convex, self._rescue, self.plan.patience, self.plan.weights, self.plan.seeds
        )

    def solve(self, index: int, observer: Observer | None) -> Solution:
        """Solve one problem by Trainer.solve_pairs's steps, with room for a guess, an observer and a checkpoint."""
        problem = self.plan.problems[index]
        saver = self.plan.savers(index) if self.plan.savers else None
        saved = saver.finished() if saver else None
        if saved is not None:
            return saved
        variables, result = self._optimise(index, problem, observer, saver)
        if problem.relaxed and result["status"] in ("converged", "stalled") and _cancels(variables):
            problem = problem.relaxed
            variables = problem.variables()
            result = self.solver.solve(variables, **problem.kind)
        as_posed = variables
        if problem.is_rescaled and has_no_margin(result):
            variables = variables.copy()
            result = solve_at_least_nu(self.solver, variables, result)
        solution = self._conclude(index, problem, variables, result)
        if saver:
            saver.finish(solution, as_posed)
        return solution

    def solve_paths(self, Cs: Floats, by_C: list[Solutions]) -> None:
        """Solve a fold's problems at rising values of C. They are posed for the first."""
        trainer = self.trainer()
        for index, problem in enumerate(self.plan.problems):
            trainer.solve_path(index, problem._asdict(), problem.variables(), Cs, by_C)

    def _conclude(self, index: int, problem: Problem, variables: Array, result: Result) -> Solution:
        return Solution(*self.trainer().conclude(index, problem._asdict(), variables, result))

    def _optimise(
        self, index: int, problem: Problem, observer: Observer | None, saver: ProgressSaver | None
    ) -> tuple[Array, Result]:
        variables = problem.variables()
        if saver:
            earlier = saver.restore(variables)
            observer = saver.watching(self.solver, variables, observer)
            if earlier is not None:
                return variables, self.solver.solve(variables, observer, earlier=earlier, **problem.kind)
        guess = self.plan.guesses[index] if self.plan.guesses else None
        patience = self._patience(index)
        result = self._solve_from(guess, problem, variables, observer, patience) if patience else None
        return variables, self._take_shortcut(problem, variables, result, observer)

    def _patience(self, index: int) -> int:
        """The SMO steps that the problem gets before the shortcut, or -1 for no limit."""
        return -1 if self.plan.patience is None else int(self.plan.patience[index])

    def _solve_from(
        self, guess: Guess | None, problem: Problem, variables: Array, observer: Observer | None, budget: int = -1
    ) -> Result:
        if guess is None:
            return self.solver.solve(variables, observer, budget=budget, **problem.kind)
        cold = variables["value"].copy()
        start_from(guess, variables, problem.groups)
        residue = ROUNDING * np.abs(variables["value"]).max()
        result = self.solver.solve(variables, observer, budget=budget, **problem.kind)
        if np.abs(variables["value"]).max() < residue:  # the start's rounding is no support vector
            variables["value"] = cold
            result = self.solver.solve(variables, budget=budget, **problem.kind)
        return result

    def _take_shortcut(
        self, problem: Problem, variables: Array, result: Result | None, observer: Observer | None = None
    ) -> Result:
        """Solve again from the shortcut's guess, unless SMO's `result` is final. No other start is as near."""
        if result and (self.plan.shortcut is None or result["status"] in FINAL):
            return result
        variables["value"] = 0
        guess = self.plan.shortcut(problem, variables, self.team) if self.plan.shortcut else None
        result = self._solve_from(guess, problem, variables, observer)
        if guess is not None:
            result["detours"] |= DETOURS["linear shortcut"]
        return result

    def _rescue(self, index: int, variables: Array, result: Result | None) -> Result:
        """Take over a problem that the native trainer has not solved, or has not tried."""
        problem = self.plan.problems[index]
        result = self._take_shortcut(problem, variables, result)
        if problem.is_rescaled and has_no_margin(result):
            return solve_at_least_nu(self.solver, variables, result)
        return result


def _cancels(variables: Array) -> bool:
    """Are the rows' weights such small differences that they have lost digits?"""
    _, weights = by_row(variables)
    return bool(np.abs(weights).sum() < CANCELLED * np.abs(variables["value"]).sum())
