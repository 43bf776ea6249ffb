"""The rows of a linear problem, as its solvers see them.

    primal   |w|^2 / 2 + sum of cost loss(target - sign w.x)
    dual     gain - softening - |pull|^2 / 2,   where pull = X' (the dual variables)

w ends with the constant feature's weight. A free intercept leaves that out of the norm, and in
return needs the last entry of pull to be zero. src/fastsvm/_core/linear/hinge_loss.pxi defines the losses.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from fastsvm._core.linear import DualDescent, Hinges, NormalEquations
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.config import instruction_set
from fastsvm._solve.linear.design import Features


class BinaryProblem(NamedTuple):
    rows: Indices
    signs: Floats
    targets: Floats
    costs: Floats
    epsilon: float = 0.0
    is_two_sided: bool = False
    is_squared: bool = False
    has_free_bias: bool = False

    def dual_range(self) -> tuple[float, float]:
        highest = np.inf if self.is_squared else 1.0
        return -highest if self.is_two_sided else 0.0, highest

    def only(self, kept: Array) -> BinaryProblem:
        return self._replace(
            rows=self.rows[kept], signs=self.signs[kept], targets=self.targets[kept], costs=self.costs[kept]
        )


class Totals(NamedTuple):
    pull: Floats
    loss: float
    gain: float
    softening: float
    support: int


class LossTerm(Protocol):
    """Nothing that crosses this seam is as long as the data."""

    penalties: Floats  # 1 for each weight in the norm, else 0
    has_kinks: bool
    equations: NormalEquations

    def place(self, w: Floats) -> None:
        """Compute the residuals from scratch."""

    def anchor(self, stiffness: float) -> None:
        """Round the kinks off afresh, about the current dual point."""

    def evaluate(self) -> Totals:
        """Move the dual point to the rounded loss's gradient."""

    def certify(self) -> Totals:
        """From scratch, at an exactly feasible dual point."""

    def aim(self, direction: Floats) -> None: ...

    def slope(self, step: float) -> tuple[float, float]:
        """The rounded loss's first and second derivative along the direction."""

    def move(self, step: float) -> None: ...

    def hessian(self) -> Floats:
        """The rounded loss's. Only the upper triangle counts."""

    def hessian_diagonal(self) -> Floats: ...

    def hessian_times(self, v: Floats) -> Floats: ...


class LocalLossTerm(LossTerm, Protocol):
    def descend(self, w: Floats, goal: float, most_passes: float) -> float:
        """Dual coordinate descent, in place, until the gap seems to be `goal`. Returns the passes made."""


class BinaryLoss:
    """One class against the rest, or a regression."""

    def __init__(self, design: Features, problem: BinaryProblem, team: Team, seed: int = 0) -> None:
        self.design, self.problem, self.team, self.seed = design, problem, team, seed
        self.hinges = hinges = Hinges(design, *problem[:-1], team)
        self.place, self.anchor = hinges.place, hinges.anchor
        self.aim, self.slope, self.move = hinges.aim, hinges.slope, hinges.move
        self.penalties = np.append(np.ones(design.features), not problem.has_free_bias)
        self.has_kinks, self.equations = not problem.is_squared, NormalEquations(instruction_set(), team)
        self.descent: DualDescent | None = None
        self.gram, self.in_gram = np.zeros((0, 0)), np.zeros(len(problem.rows), bool)
        self.band: tuple[Indices, Floats] | None = None
        self.proof = np.zeros(0)  # the dual variables that were last certified

    def evaluate(self) -> Totals:
        self.band = None
        return Totals(**self.hinges.evaluate())

    def sides(self) -> Floats:
        """The sizes of the sums of the positive and of the negative dual variables."""
        signed = self.problem.signs * self.problem.costs * self.hinges.dual
        return np.array([signed.clip(min=0).sum(), -signed.clip(max=0).sum()])

    def certify(self, sides: Floats | None = None) -> Totals:
        """For a free intercept, the heavier side shrinks until the two are level. That keeps it in its box."""
        dual = self.hinges.dual
        working = dual.copy()
        if self.problem.has_free_bias:
            above, below = self.sides() if sides is None else sides
            dual *= min(above, below) / np.where(self.problem.signs * dual > 0, above or 1, below or 1)
        totals, self.proof = Totals(**self.hinges.certify()), dual.copy()
        if self.problem.has_free_bias:
            dual[:] = working
            self.hinges.certify()
        return totals

    def hessian(self) -> Floats:
        """Kept from step to step, with the rows that have joined or left the band."""
        band, size = self.hinges.band, len(self.penalties)
        changed = np.flatnonzero(band != self.in_gram)
        if not self.gram.size or 2 * len(changed) > np.count_nonzero(band):
            changed, self.gram = np.flatnonzero(band), np.zeros((size, size))
        weights = np.where(band[changed], 1.0, -1.0) * self.problem.costs[changed]
        self.design.add_gram(self.equations, self.problem.rows[changed], weights, self.gram)
        self.in_gram = band.copy()
        return self.hinges.stiffness * self.gram

    def curved_rows(self) -> tuple[Indices, Floats]:
        """The band's rows, and the loss's second derivative in each."""
        if self.band is None:
            at = np.flatnonzero(self.hinges.band)
            self.band = self.problem.rows[at], self.hinges.stiffness * self.problem.costs[at]
        return self.band

    def hessian_diagonal(self) -> Floats:
        return self.design.column_squares(*self.curved_rows())

    def hessian_times(self, v: Floats) -> Floats:
        rows, weights = self.curved_rows()
        images = self.design.times(rows, v[:, None], self.design.constant * v[-1:], self.team)
        return self.design.transposed_times(rows, images * weights[:, None], self.team)[:, 0]

    def descend(self, w: Floats, goal: float, most_passes: float) -> float:
        self.descent = self.descent or DualDescent(self.hinges, self.problem.has_free_bias, self.seed)
        return self.descent.run(w, goal, most_passes)
