"""Each row's decision values from the model that is trained without it, starting from the model of all rows.

A row that is no support vector changes nothing by leaving. Any other is pinned to zero, and SMO mends the rest.

With gamma="scale" a fold's gamma is (1 + e) times the whole's, and a local kernel becomes

    K' = K^(1 + e) = K + e K ln K + e^2 K ln^2 K / 2 + R,    |R| <= |e|^3 / 3 for |e| <= 1/10.

A fold is solved with K, and with the rest of K' b, for the b that it starts from, moved into the linear term. The
KKT violation under K' is then checked. A fold that misses `tol` is reported, for a plain fit.

Where only the sign is wanted, most support vectors need no fold. A row on the wrong side stays there, and one with
2 alpha R^2 + slack < 1 stays on the right side, where R^2 bounds K(x, x) - K(x, z) (Joachims 2000, "Estimating the
generalization performance of an SVM efficiently"). That holds at the optimum, so it is used only with room to spare.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.dual import by_row, fill_groups
from fastsvm._core.kernel import PrecomputedSource, RowCache, Source
from fastsvm._core.runtime import RUN, Team
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.schedule import make_solver
from fastsvm._solve.settings import Settings

FIRST_SHARE, FOLD_SHARE = 0.02, 0.8  # of tol: the rest is left for the change of gamma
MOST_CHANGE = 0.1
FEW_VARIABLES = 500  # their folds are mostly Python, at which threads must take turns
ROOM = 50  # times the violation, or tol
FOLDS_AT_ONCE = 32


class _Start(NamedTuple):
    """One problem, solved on all rows."""

    variables: Array
    shift: float
    slopes: Floats  # (2, rows): the factors of e and e^2 in K' b


class LeaveOneOut:
    def __init__(self, K: Floats, changes: Floats | None, settings: Settings) -> None:
        """`changes` has each row's e."""
        self.K, self.settings, self.isa = K, settings, instruction_set()
        self.changes = np.zeros(len(K)) if changes is None else changes
        least, most = K.min(), K.max()
        self.coefficients, self.reach = np.full(len(K), (RUN + 12) * max(most, -least)), most - least
        self.first_order = None
        if changes is not None:
            single = K.astype(np.float32)  # e is small, so these digits are enough
            self.first_order = np.log(single, np.zeros_like(single), where=single > 0)
            self.first_order *= single

    def values(self, problem: Problem, wants_signs: bool, progress: Callable[[float], None]) -> Floats:
        """NaN for a row that needs a plain fit. With `wants_signs`, only those are right."""
        with Team(self.settings.threads) as team:
            solver = self._solver(team, FIRST_SHARE)
            result = solver.solve(variables := problem.variables())
            if result["status"] != "converged" or not _fixes_bias(variables):
                return np.full(len(self.K), math.nan)
            rows, weights = by_row(variables)
            start = _Start(variables, problem.shift, self._slopes(rows, weights, team))
            sums = self._source(self.K, team).apply_array(rows, weights, np.arange(len(self.K)), True)
        e, slopes = self.changes, start.slopes
        values = sums + e * slopes[0] + e * e * slopes[1] + result["biases"][0] + problem.shift
        spreads = np.ptp(slopes[:, variables["row"]], axis=1)
        violations = (
            result["violation"] + np.abs(e) * spreads[0] + e * e * spreads[1] + np.abs(e**3 * np.abs(weights).sum())
        )
        is_settled = violations <= self.settings.tol
        is_settled[rows] = False
        if wants_signs:
            is_settled |= self._clearances(variables, values) > ROOM * np.maximum(violations, self.settings.tol)
        values[~is_settled] = self._refit(start, np.flatnonzero(~is_settled), progress)
        return np.asarray(values)

    def _clearances(self, variables: Array, values: Floats) -> Floats:
        """How far each row is from being able to change sides."""
        rows, clearances = variables["row"], np.abs(values)
        margins, alphas = variables["linear"] * values[rows], np.abs(variables["value"])
        clearances[rows] = np.maximum(-margins, margins - 2 * alphas * self.reach)
        return np.asarray(clearances)

    def _source(self, matrix: Array, team: Team) -> Source:
        return PrecomputedSource(matrix, self.coefficients, self.isa, team)

    def _solver(self, team: Team, share: float) -> Any:
        settings = self.settings._replace(tol=share * self.settings.tol)
        return make_solver(RowCache(self._source(self.K, team), 0), True, settings)

    def _slopes(self, rows: Indices, weights: Floats, team: Team) -> Floats:
        slopes = np.zeros((2, len(self.K)))
        if self.first_order is not None:
            slopes[0] = self._source(self.first_order, team).apply_array(rows, weights, np.arange(len(self.K)), True)
            for at in range(0, len(rows), FOLDS_AT_ONCE):
                part = rows[at : at + FOLDS_AT_ONCE]
                terms = np.square(self.first_order[part], dtype=np.float64) / np.maximum(self.K[part], 1e-300)
                slopes[1] += np.einsum("r,rt->t", weights[at : at + FOLDS_AT_ONCE] / 2, terms)
        return slopes

    def _refit(self, start: _Start, rows: Indices, progress: Callable[[float], None]) -> Floats:
        batches = np.array_split(rows, 1 + len(rows) // FOLDS_AT_ONCE)

        def make_work(team: Team) -> Callable[[int], list[float]]:
            solver = self._solver(team, FOLD_SHARE)
            first_order = None if self.first_order is None else self._source(self.first_order, team)

            def work(batch: int) -> list[float]:
                progress(batch / len(batches))
                return [self._without(row, start, solver, first_order) for row in batches[batch].tolist()]

            return work

        workers = min(self.settings.threads, len(batches)) if len(start.variables) > FEW_VARIABLES else 1
        return np.concatenate(map_on_workers(make_work, range(len(batches)), workers, workers))

    def _without(self, row: int, start: _Start, solver: Any, first_order: Source | None) -> float:
        variables, e, earlier = start.variables.copy(), float(self.changes[row]), start.variables["value"].copy()
        if not abs(e) <= MOST_CHANGE:
            return math.nan
        rows, added = variables["row"].copy(), e * start.slopes[0] + e * e * start.slopes[1]
        variables["linear"] -= added[rows]
        variables["gradient"] -= added[rows]
        for field in ("lower", "upper", "value"):
            variables[field][rows == row] = 0
        result = solver.solve(fill_groups(variables, [0.0]), earlier=earlier, is_trusting=True)
        if result["status"] != "converged" or not _fixes_bias(variables):
            return math.nan
        value = self.K[row, rows].dot(variables["value"]) + added[row] + start.shift
        if first_order is None:
            return float(value + result["biases"][0])
        moved = np.flatnonzero(steps := np.bincount(rows, variables["value"] - earlier, len(self.K)).astype(np.float64))
        missed = e * first_order.apply_array(moved, steps[moved], np.append(rows, row), True)
        gradient, bound = (
            variables["gradient"] - missed[:-1],
            e * e * np.abs(steps).sum() + np.abs(e**3 * earlier).sum(),
        )
        top = gradient.max(where=variables["value"] < variables["upper"], initial=-math.inf)
        bottom = gradient.min(where=variables["value"] > variables["lower"], initial=math.inf)
        value += missed[-1] + (top + bottom) / 2  # the bias under K'
        return float(value) if top - bottom + bound <= self.settings.tol else math.nan


def _fixes_bias(variables: Array) -> bool:
    """Without a variable that is clearly free, a range of biases is optimal, and a plain fit takes its middle."""
    room = np.minimum(variables["value"] - variables["lower"], variables["upper"] - variables["value"])
    return bool((room > 1e-6 * (variables["upper"] - variables["lower"])).any())
