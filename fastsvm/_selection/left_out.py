"""One problem's decision value for each row, from the model that is trained without that row.

The problem is solved on all the rows. A row that is no support vector changes nothing by leaving. Any other is pinned
to zero, and SMO mends the rest.

With gamma="scale" a fold's gamma is (1 + e) times the whole's, and a local kernel becomes

    K' = K^(1 + e) = K + e K ln K + e^2 K ln^2 K / 2 + R,    |R| <= |e|^3 / 3 for |e| <= 1/10.

A fold is solved with K, and with the rest of K' b, for the b that it starts from, moved into the linear term. A value
counts only if the KKT violation under K' is within `tol`, with R and the matrices' rounding added. Any other is NaN.
"""

import math
from typing import Any

import numpy as np

from fastsvm._core.dual import by_row, fill_groups
from fastsvm._core.kernel import PrecomputedSource, RowCache, Source
from fastsvm._core.runtime import RUN, Team
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.config import instruction_set
from fastsvm._selection.signs import Donors, keeps_sign
from fastsvm._solve.dual.formulations import Problem
from fastsvm._solve.dual.schedule import make_solver
from fastsvm._solve.settings import Settings

WHOLE_SHARE = 0.02  # of tol, to which the problem on all the rows is solved
FOLD_SHARE = 0.8  # of tol, to which a fold is solved: the rest is left for the change of gamma
MOST_CHANGE = 0.1  # the largest |e|
FIRST_ORDER_ERROR = 3e-7  # of K ln K in float32
BLOCK_VALUES = 1 << 16


class FoldKernels:
    """The kernel matrix of all the rows, and how each fold's differs from it. Threads may share it."""

    def __init__(self, K: Floats, error: float, changes: Floats | None) -> None:
        """`error` bounds that of K's values, and `changes` has each row's e."""
        self.K = K
        self.changes = np.zeros(len(K)) if changes is None else changes
        self.coefficients = np.full(len(K), (RUN + 12) * max(K.max(), -K.min()))
        self.first_order = None if changes is None else _times_logarithm(K)
        sizes = np.abs(self.changes)
        self.errors = np.where(sizes <= MOST_CHANGE, error + FIRST_ORDER_ERROR * sizes + sizes**3 / 3, np.nan)

    def source(self, matrix: Array, team: Team) -> Source:
        return PrecomputedSource(matrix, self.coefficients, instruction_set(), team)

    def solver(self, team: Team, settings: Settings, share: float) -> Any:
        return make_solver(RowCache(self.source(self.K, team), 0), True, settings._replace(tol=share * settings.tol))

    def sums(self, rows: Indices, weights: Floats, team: Team) -> Floats:
        """K b, and its factors of e and e^2 in K' b, as three rows."""
        everyone = np.arange(len(self.K))
        sums = np.zeros((3, len(self.K)))
        sums[0] = self.source(self.K, team).apply_array(rows, weights, everyone, True)
        if self.first_order is not None:
            sums[1] = self.source(self.first_order, team).apply_array(rows, weights, everyone, True)
            for part in _blocks(len(rows), len(self.K)):
                squares = np.square(self.first_order[rows[part]], dtype=np.float64)
                sums[2] += np.einsum("r,rt->t", weights[part] / 2, squares / np.maximum(self.K[rows[part]], 1e-300))
        return sums


class SolvedProblem:
    """A problem on all the rows, from which its folds start."""

    def __init__(self, problem: Problem, kernels: FoldKernels, settings: Settings, team: Team) -> None:
        self.kernels = kernels
        self.tol = settings.tol
        self.shift = problem.shift
        self.variables = problem.variables()
        result = kernels.solver(team, settings, WHOLE_SHARE).solve(self.variables)
        self.is_usable = result["status"] == "converged" and _are_free(self.variables).any()
        self.violation = result["violation"]
        self.bias = result["biases"][0]
        self.support, weights = by_row(self.variables)
        self.mass = np.abs(weights).sum()
        self.sums = kernels.sums(self.support, weights, team)  # (3, rows): K' b's terms of order 0, 1 and 2 in e

    def unchanged_values(self) -> Floats:
        """The values of the rows whose folds this solution already solves. The others are NaN."""
        e = self.kernels.changes
        spreads = np.ptp(self.sums[1:, self.variables["row"]], axis=1)
        violations = self.violation + np.abs(e) * spreads[0] + e * e * spreads[1] + 2 * self.kernels.errors * self.mass
        violations[self.support] = math.inf
        return np.where(violations <= self.tol, self._values(), np.nan)

    def sure_values(self, clearance: float, team: Team) -> Floats:
        """For a classifier: values that have the fold's sign, with `clearance` to spare, but not its size."""
        variables = self.variables
        kernels = self.kernels
        own: Array = np.bincount(variables["row"], variables["value"], len(kernels.K))
        slack = kernels.errors * self.mass  # of any f(x)
        gaps = self._gaps() + slack * (variables["upper"] - variables["lower"]).sum()
        rising = self._donors(variables["value"] - variables["lower"], slack, team)
        falling = self._donors(variables["upper"] - variables["value"], -slack, team)
        values = self._values()
        return np.where(keeps_sign(values, own, gaps, rising, falling, clearance + slack), values, np.nan)

    def _values(self) -> Floats:
        """f(x) for each row, under its fold's kernel."""
        e = self.kernels.changes
        constant, linear, quadratic = self.sums
        return np.asarray(constant + e * linear + e * e * quadratic + self._biases(e) + self.shift)

    def _biases(self, e: Floats) -> Floats:
        """The bias under each fold's kernel, which follows the free variables' gradients."""
        slopes = self.sums[1:, self.variables["row"][_are_free(self.variables)]].mean(axis=1)
        return np.asarray(self.bias - e * slopes[0] - e * e * slopes[1])

    def _gaps(self) -> Floats:
        """This solution's duality gap, under each fold's kernel."""
        variables = self.variables
        changes = self.kernels.changes
        constant, linear, quadratic = self.sums[:, variables["row"]]
        gradients = variables["linear"] - constant
        rise = variables["upper"] - variables["value"]
        fall = variables["lower"] - variables["value"]
        biases = self._biases(changes)
        gaps = np.empty(len(changes))
        for part in _blocks(len(changes), len(variables)):
            e = changes[part, None]
            residuals = gradients - e * (linear + e * quadratic) - biases[part, None]
            gaps[part] = np.maximum(rise * residuals, fall * residuals).sum(axis=1)
        return gaps

    def _donors(self, rooms: Floats, slack: Floats, team: Team) -> Donors:
        """The free variables, in shares that use up their `rooms` together."""
        kernels = self.kernels
        e = kernels.changes
        is_free = _are_free(self.variables)
        free = self.variables[is_free]
        rows = free["row"].copy()
        room = rooms[is_free].sum()
        shares = rooms[is_free] / room
        products = kernels.source(kernels.K, team).apply_array(rows, shares, np.arange(len(e)), True)
        squares = kernels.K.diagonal() - 2 * products + shares.dot(products[rows])
        constant, linear, quadratic = self.sums[:, rows].dot(shares)
        residuals = shares.dot(free["linear"]) - constant - e * (linear + e * quadratic) - self._biases(e)
        rooms = np.full(len(e), room)
        rooms[rows] = 0  # a row cannot make up for itself
        return Donors(rooms, residuals + slack, squares + 2 * np.abs(e) + 4 * kernels.errors)

    def value_without(self, row: int, solver: Any, first_order: Source | None) -> float:
        """The row's value once it is pinned to zero and the rest is solved again, or NaN if that is not proved."""
        kernels = self.kernels
        if math.isnan(kernels.errors[row]):
            return math.nan
        e = float(kernels.changes[row])
        added = e * (self.sums[1] + e * self.sums[2])  # by the change of gamma, to each row's K b
        earlier = self.variables["value"].copy()
        variables = self.variables.copy()
        rows = variables["row"].copy()
        variables["linear"] -= added[rows]
        variables["gradient"] -= added[rows]
        for field in ("lower", "upper", "value"):
            variables[field][rows == row] = 0
        result = solver.solve(fill_groups(variables, [0.0]), earlier=earlier, is_trusting=True)
        if result["status"] != "converged" or not _are_free(variables).any():
            return math.nan

        steps: Array = np.bincount(rows, variables["value"] - earlier, len(kernels.K))
        length = np.abs(steps).sum()
        missed = np.zeros(len(rows) + 1)  # of K' times the steps: for the variables, and last for the row
        if first_order is not None:
            moved = np.flatnonzero(steps)
            missed = e * first_order.apply_array(moved, steps[moved], np.append(rows, row), True)
        gradient = variables["gradient"] - missed[:-1]
        top = gradient.max(where=variables["value"] < variables["upper"], initial=-math.inf)
        bottom = gradient.min(where=variables["value"] > variables["lower"], initial=math.inf)
        worst_violation = top - bottom + e * e * length + 2 * kernels.errors[row] * (self.mass + length)
        if worst_violation > self.tol:
            return math.nan
        total = np.einsum("v,v->", kernels.K[row, rows], variables["value"]) + added[row] + missed[-1]
        return float(total + (top + bottom) / 2 + self.shift)


def _are_free(variables: Array) -> Array:
    """Which are clearly free. Without any, a range of biases is optimal, and only a plain fit tells its choice."""
    room = np.minimum(variables["value"] - variables["lower"], variables["upper"] - variables["value"])
    return np.asarray(room > 1e-6 * (variables["upper"] - variables["lower"]))


def _times_logarithm(K: Floats) -> Array:
    """K ln K in float32, whose digits are enough since e is small."""
    single = K.astype(np.float32)
    products = np.log(single, np.zeros_like(single), where=single > 0)
    products *= single
    return np.asarray(products)


def _blocks(rows: int, width: int) -> list[slice]:
    """Runs of rows that have about BLOCK_VALUES values each."""
    step = 1 + BLOCK_VALUES // width
    return [slice(start, start + step) for start in range(0, rows, step)]
