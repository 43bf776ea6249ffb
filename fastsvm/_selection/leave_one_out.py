"""Leave-one-out for SVC and SVR. Each row gets its answer in the cheapest way that proves it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._estimators.svm.classifiers import SVC
from fastsvm._estimators.svm.regressors import SVR
from fastsvm._kernels.given import is_definite
from fastsvm._model.rules import OneVsOne, Regression, is_near_zero
from fastsvm._planning import routes
from fastsvm._planning.costs import plain_fold_cost, shape_of, warm_fold_costs
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._runtime.errors import raising_warnings
from fastsvm._runtime.workers import interruptibly, map_on_workers
from fastsvm._selection.declining import declining
from fastsvm._selection.gammas import fold_gammas
from fastsvm._selection.left_out import FOLD_SHARE, FoldKernels, SolvedProblem
from fastsvm._selection.sharing import follows_rows, kernel_of, whole_matrix
from fastsvm._solve.dual.solution import Plan
from fastsvm._solve.settings import Settings

CLEARANCE = 50  # times tol: two fits may put a value that is nearer to zero on different sides
SYMMETRY_ERROR = 1e-12  # of a precomputed matrix's largest value
FOLDS_AT_ONCE = 32


class LeaveOneOut:
    """Finds what `method` gives for each row, from the model of all the others, without fitting that model."""

    def __init__(
        self, plan: Plan, rule: Any, method: str, kernels: FoldKernels, settings: Settings, fit_cost: float
    ) -> None:
        self.plan = plan
        self.rule = rule
        self.kernels = kernels
        self.settings = settings
        self.fit_cost = fit_cost
        self.wants_labels = method == "predict" and isinstance(rule, OneVsOne)
        self.clearances = np.full(len(kernels.K), CLEARANCE * settings.tol)

    @classmethod
    def of(cls, model: Any, X: Data, y: Array, method: str) -> "LeaveOneOut | None":
        """The shortcut for this job, or None if plain fits are needed, or are as quick."""
        if not _changes_no_box(model, y, method):
            return None
        with declining(), raising_warnings():
            training, plan = model._pose(model._validate_rows(X), y, None)
            rule: Any = Regression()
            if len(training.labels):
                rule = OneVsOne(training.fitted["classes_"], None, model.decision_function_shape, model.break_ties)
                rule.breaks_ties()  # raises if the two parameters conflict
        settings = training.settings
        has_class_of_one = np.bincount(training.labels).min(initial=2) < 2
        memory = 16 * len(y) ** 2 + 48 * len(y) * len(plan.sizes)  # the matrices, and each problem's sums and values
        if has_class_of_one or memory > settings.cache_bytes:
            return None
        fit_cost = plain_fold_cost(shape_of(X), plan.sizes)
        if not routes.repays_leaving_out(len(y), plan.sizes, fit_cost):
            return None
        kernels = _fold_kernels(model, X, settings.threads)
        return None if kernels is None else cls(plan, rule, method, kernels, settings, fit_cost)

    def answers(self, progress: Callable[[int, float], None]) -> tuple[Array, Array]:
        """Each row's answer, and whether it is in doubt, so that it still needs a plain fit."""
        with Team(self.settings.threads) as team:
            solved = [SolvedProblem(problem, self.kernels, self.settings, team) for problem in self.plan.problems]
            values = np.column_stack([self._first_values(problem, team) for problem in solved])
        is_wanted = np.isnan(values) & self._repays_solving(values, solved)[:, None]
        for column, problem in enumerate(solved):
            rows = np.flatnonzero(is_wanted[:, column] & problem.is_usable)
            values[rows, column] = self._solve_without(problem, rows, partial(progress, column))
        finish = self.rule.labels if self.wants_labels else self.rule.scores
        return finish(np.nan_to_num(values)), self._in_doubt(values)

    def _first_values(self, problem: SolvedProblem, team: Team) -> Floats:
        """The rows' values that take no solving. The others are NaN."""
        if not problem.is_usable:
            return np.full(len(self.clearances), np.nan)
        values = problem.unchanged_values()
        is_unknown = np.isnan(values)
        if self.wants_labels and is_unknown.any() and routes.bounds_left_out_signs():
            return np.where(is_unknown, problem.sure_values(CLEARANCE * self.settings.tol, team), values)
        return values

    def _in_doubt(self, values: Floats) -> Array:
        """The rows whose answer depends on a value that is unknown, or on the sign of one that is nearly 0."""
        depends_on_signs = self.wants_labels or self._counts_votes
        if not depends_on_signs:
            return np.asarray(np.isnan(values).any(axis=1))
        values = np.nan_to_num(values)
        has_open_vote = is_near_zero(values, self.clearances)
        if not self.wants_labels:
            return has_open_vote
        return np.asarray(self.rule.is_close(values, self.clearances) & (has_open_vote | self.rule.break_ties))

    @property
    def _counts_votes(self) -> bool:
        return isinstance(self.rule, OneVsOne) and len(self.rule.classes) > 2 and self.rule.shape == "ovr"

    def _repays_solving(self, values: Floats, solved: list[SolvedProblem]) -> Array:
        """Which rows to solve for: those in doubt, unless a plain fit is quicker, or will be needed anyway."""
        is_unknown = np.isnan(values)
        costs = np.einsum("rp,p->r", is_unknown, warm_fold_costs(self.plan.sizes))
        is_lost = np.zeros(len(values), bool)
        if not self.wants_labels:
            is_unusable = np.array([not problem.is_usable for problem in solved])
            is_lost = self._in_doubt(np.where(is_unknown & ~is_unusable, np.inf, values))
        return np.asarray(self._in_doubt(values) & routes.repays_warm_folds(costs, self.fit_cost) & ~is_lost)

    def _solve_without(self, problem: SolvedProblem, rows: Array, progress: Callable[[float], None]) -> Floats:
        """For each of these rows, its value once the problem is solved again without it."""
        if not len(rows):
            return np.zeros(0)
        kernels = self.kernels
        batches = np.array_split(rows, 1 + len(rows) // FOLDS_AT_ONCE)

        def make_work(team: Team) -> Callable[[int], list[float]]:
            solver = kernels.solver(team, self.settings, FOLD_SHARE)
            first_order = None if kernels.first_order is None else kernels.source(kernels.first_order, team)

            def work(batch: int) -> list[float]:
                progress(batch / len(batches))
                return [problem.value_without(row, solver, first_order) for row in batches[batch].tolist()]

            return work

        workers = 1
        if routes.repays_warm_fold_workers(len(problem.variables)):
            workers = min(self.settings.threads, len(batches))
        return np.concatenate(map_on_workers(make_work, range(len(batches)), workers, workers))


def _changes_no_box(model: Any, y: Array, method: str) -> bool:
    """Is a fold the whole problem with one row's variables at zero, solved to the end?"""
    if type(model) not in (SVC, SVR) or y.ndim > 1 or len(y) < 3:
        return False
    if isinstance(getattr(model, "class_weight", None), str):
        return False
    return bool(np.isfinite(model.C) and model.max_iter < 0 and method in ("predict", "decision_function"))


def _fold_kernels(model: Any, X: Data, threads: int) -> FoldKernels | None:
    """The folds' kernels, or None unless they are definite: a warm start could otherwise end in another optimum."""
    if model.kernel == "precomputed":
        return _given_kernels(np.ascontiguousarray(X, np.float64))
    kernel = kernel_of(model, X)
    if kernel is None:
        return None
    if follows_rows(model) and not kernel.is_local:  # only a local kernel has the series in gamma
        return None
    found = whole_matrix(kernel, X, threads, may_shift=True)
    if found is None:
        return None
    changes = fold_gammas(kernel, X).without_each() / kernel.gamma - 1 if follows_rows(model) else None
    return FoldKernels(*found, changes)


def _given_kernels(K: Floats) -> FoldKernels | None:
    """The folds' kernels for a precomputed matrix, if it is symmetric and definite."""
    largest = max(K.max(), -K.min())
    error = SYMMETRY_ERROR * largest
    if largest > 0 and np.abs(K - K.T).max() <= error and interruptibly(is_definite, K / largest):
        return FoldKernels(K, error, None)
    return None
