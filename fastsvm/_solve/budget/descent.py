"""Steps that move a function's vectors and weights towards a goal. src/fastsvm/_core/budget/ has their maths.

Nobody sets a step size. A vector's is a share of the kernel's width or of the rows' spread, whichever is less, and the
weights' is a share of the errors that matter. So neither depends on the scale of X, y or C.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.budget import Adam, Batches, BatchGradient, RowLoss
from fastsvm._core.runtime import Team
from fastsvm._kernels.forms.base import LARGEST_SAFE, SMALLEST_SAFE
from fastsvm._kernels.placing import place
from fastsvm._kernels.recipe import FLOAT32_ROUNDOFF
from fastsvm._model.expansion import KernelExpansion
from fastsvm._planning import routes
from fastsvm._runtime.arrays import Data, Floats, all_finite, sample_rows
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.design import as_design
from fastsvm._solve.budget.function import PlacedFunction, centre_of, overflow_guard, radius_of

RBF_WIDTH = 1.7  # between placed rows, where the kernel has fallen to 1 / e
WARM_UP = 0.05  # the share of the steps over which the rate rises
MOST_NOISE = 0.02  # that float32 may add to a decision value, in units of the errors
LONGEST_IN_FLOAT32 = 1e4  # a vector's norm, whose rounding goes into the kernel's argument
CHUNK_ROWS = 1 << 18
RADIUS_ROWS = 256


def rates_at(progress: Floats) -> Floats:
    """The rates at these shares of the way: they rise quickly, and fall slowly to zero, which averages noise out."""
    return np.asarray(np.minimum(progress / WARM_UP, np.maximum(1 - progress, 0) ** 1.5))


class Reach(NamedTuple):
    """How far a step may go, at a rate of 1."""

    vectors: float = 0.1  # as a share of their length scale
    values: float = 0.5  # in the pace's unit


USUAL_REACH = Reach()


class Pace(NamedTuple):
    """What the steps have learnt of the gradient's size. With the function, it is all that a descent goes on from."""

    unit: float  # of the decision values
    steps: int
    batch_rows: int  # of those steps
    vector_squares: Floats  # (vectors,): running means of the squared gradient
    weight_squares: Floats  # (columns, vectors + 1)

    @classmethod
    def at_rest(cls, function: KernelExpansion, unit: float) -> Pace:
        columns, vectors = function.coefficients.shape
        return cls(unit, 0, 0, np.zeros(vectors), np.zeros((columns, vectors + 1)))


class State(NamedTuple):
    """Where a descent stands, between two parts of its rows."""

    function: KernelExpansion
    pace: Pace
    total_cost: float  # of all the rows
    objective: float  # as the last steps estimated it


class Rows:
    """Rows to descend on, with their loss. `total_cost` is the sum of the costs in that."""

    def __init__(self, X: Data, loss: RowLoss, total_cost: float, kernel: Any, team: Team) -> None:
        self.X = X
        self.design = as_design(X)
        self.loss = loss
        self.total_cost = total_cost
        self.centre = centre_of(X, kernel)
        self.largest_norm = 0.0  # once they are placed
        nonzeros = 0
        for start in range(0, X.shape[0], CHUNK_ROWS):  # so that the norms do not fill the memory
            chunk = X[start : start + CHUNK_ROWS]
            matrix = place(kernel, instruction_set(), chunk, UsedColumns(), self.centre, kernel.scale, team).matrix
            self.largest_norm = max(self.largest_norm, matrix.largest_norm)
            nonzeros += matrix.total_nonzeros
        self.skips_zeros = routes.skips_zeros_in_steps(X.shape[1], nonzeros / X.shape[0])


class Descent:
    """Minimises the rows' mean loss plus `penalty` |f|^2 / 2, where f is in the pace's unit."""

    def __init__(
        self,
        function: KernelExpansion,
        pace: Pace,
        rows: Rows,
        batches: Batches,
        penalty: float,
        team: Team,
        reach: Reach = USUAL_REACH,
    ) -> None:
        self.reach = reach
        self.rows = rows
        self.batches = batches
        self.penalty = penalty
        self.team = team
        self.placed = PlacedFunction(function, pace.unit, penalty, team, rows.centre)
        self.pace = pace._replace(vector_squares=pace.vector_squares.copy(), weight_squares=pace.weight_squares.copy())
        self.is_precise = False
        self._adam: Adam | None = None

    def run(self, rates: Floats) -> float:
        """Take a step at each rate, and return the objective as their batches estimate it."""
        with overflow_guard():
            loss = self._stepper().run(self.pace.steps, rates)
            if not all_finite(self.placed.A):
                raise FloatingPointError
            self.pace = self.pace._replace(steps=self.pace.steps + len(rates), batch_rows=self.batches.size)
            return loss + self._penalty_term()

    def objective(self) -> float:
        """The objective now, as the first batch estimates it."""
        with overflow_guard():
            loss, _, _ = self._gradient(self._needs_float64()).at(0)
            return loss + self._penalty_term()

    def _penalty_term(self) -> float:
        return self.penalty * float(self.placed.span.squared_norms().sum()) / 2

    def _stepper(self) -> Adam:
        """The native stepper. It is made again, in float64, once the weights have outgrown float32."""
        if not self.is_precise and self._needs_float64():
            self.is_precise = True
            self._adam = None
        if self._adam is None:
            gradient = self._gradient(self.is_precise)
            reaches = self.reach.vectors * self._length_scale(), self.reach.values
            squares = self.pace.vector_squares, self.pace.weight_squares
            self._adam = Adam(gradient, self.placed.span, self.penalty, *reaches, *squares)
        return self._adam

    def _gradient(self, is_precise: bool) -> BatchGradient:
        placed = self.placed
        rows = self.rows
        return BatchGradient(
            placed.kernel,
            placed.Z,
            placed.A,
            rows.design,
            placed.centre,
            rows.loss,
            1 / rows.total_cost,
            self.batches,
            instruction_set(),
            is_precise,
            rows.skips_zeros,
            self.team,
        )

    def _length_scale(self) -> float:
        """How far a placed vector can move before it stands for other rows."""
        placed = self.placed
        spread = radius_of(np.vstack([placed.place(sample_rows(self.rows.X, RADIUS_ROWS)), placed.Z.T]))
        if not placed.kernel.is_local:
            return spread
        width = 1 / math.sqrt(len(placed.Z)) if placed.kernel.is_absolute else RBF_WIDTH
        return min(spread, width)

    def _needs_float64(self) -> bool:
        """Could float32 overflow or underflow, or would its rounding show in the decision values?"""
        placed = self.placed
        norms = placed.norms()
        largest = np.float64(self.rows.largest_norm)
        is_in_range = (
            max(largest, placed.kernel.magnitudes(largest), self.penalty) < LARGEST_SAFE
            and placed.size > SMALLEST_SAFE
            and norms.max() < LONGEST_IN_FLOAT32
        )
        growth = 1 + (norms if placed.kernel.is_local else placed.kernel.power)
        terms = placed.A[:, :-1] * np.sqrt(placed.size * placed.magnitudes()) * growth
        noise = FLOAT32_ROUNDOFF * math.sqrt(np.square(terms).sum(axis=1).max())
        return not (is_in_range and noise < MOST_NOISE)


def descend_on(state: State, rows: Rows, batches: Batches, rates: Floats, team: Team) -> State:
    """Take a step at each rate, on rows that stand for all the others."""
    unit = state.pace.unit
    descent = Descent(state.function, state.pace, rows, batches, unit / state.total_cost, team)
    objective = unit * state.total_cost * descent.run(rates)
    return State(descent.placed.function(), descent.pace, state.total_cost, objective)
