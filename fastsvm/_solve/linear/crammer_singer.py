"""The shard of the multi-class hinge. src/fastsvm/_core/simplex.pyx defines it."""

from __future__ import annotations

import numpy as np

from fastsvm._config import instruction_set
from fastsvm._core.design import Design
from fastsvm._core.gram import Algebra
from fastsvm._core.simplex import project, sweep
from fastsvm._core.team import Team
from fastsvm._solve.linear.design import inner
from fastsvm._solve.linear.shards import Totals
from fastsvm._types import Array, Floats, Indices


class MulticlassShard:
    """w is the matrix of (features + 1, classes), flattened. Rounded, p = project(anchor + stiffness v)."""

    has_kinks = True

    def __init__(self, design: Design, rows: Indices, labels: Indices, costs: Floats, team: Team, seed: int) -> None:
        self.design, self.rows, self.labels, self.costs, self.team = design, rows, labels, costs, team
        self.classes, self.own = int(labels.max()) + 1, (np.arange(len(rows)), labels)
        self.penalties = np.ones((design.features + 1) * self.classes)
        self.algebra, self.rng = Algebra(instruction_set(), team), np.random.default_rng(seed)
        self.P = np.zeros((len(rows), self.classes))
        self.P[self.own] = 1
        self.V = self.Z = self.anchors = self.P
        self.stiffness = 1.0

    def place(self, w: Floats) -> None:
        self.V = 1 + self._relative(w)
        self.V[self.own] = 0

    def anchor(self, stiffness: float) -> None:
        self.anchors, self.stiffness = self.P.copy(), stiffness

    def evaluate(self) -> Totals:
        self.P = self._projected(self.V)
        self.band = np.flatnonzero(np.count_nonzero(self.P, axis=1) > 1)
        self.shares = self.P[self.band] > 0
        return self.certify()

    def certify(self) -> Totals:
        duals = -self.P
        duals[self.own] = 0
        missed = -duals.sum(axis=1)  # 1 - p_label, without cancellation
        duals[self.own] = missed
        pull = self.design.transposed_times(self.rows, duals * self.costs[:, None], self.team).ravel()
        loss, gain = inner(self.costs, self.V.max(axis=1)), inner(self.costs, missed)
        return Totals(pull, loss, gain, 0.0, int(np.count_nonzero(missed)))

    def aim(self, direction: Floats) -> None:
        self.Z = self._relative(direction)

    def slope(self, step: float) -> tuple[float, float]:
        P = self._projected(self.V + step * self.Z)
        slope, curvature = (np.einsum("rc,rc->r", M, self.Z) for M in (P, _centred(self.Z, P > 0)))
        return inner(self.costs, slope), self.stiffness * inner(self.costs, curvature)

    def move(self, step: float) -> None:
        self.V += step * self.Z

    def hessian(self) -> Floats:
        """A row that shares p among m classes adds (e_a - e_b)(e_a - e_b)' / m (x) x x' for each two of them."""
        size, weights = self.design.features + 1, self._band_weights() / self.shares.sum(axis=1)
        H = np.zeros((size, self.classes, size, self.classes))
        for a, b in zip(*np.triu_indices(self.classes, 1), strict=True):
            if (both := self.shares[:, a] & self.shares[:, b]).any():
                gram = np.zeros((size, size))
                self.algebra.add_gram(self.design, self.rows[self.band[both]], weights[both], gram)
                gram += np.triu(gram, 1).T
                for first, second, sign in ((a, a, 1), (b, b, 1), (a, b, -1), (b, a, -1)):
                    H[:, first, :, second] += sign * gram
        return H.reshape(len(self.penalties), -1)

    def hessian_diagonal(self) -> Floats:
        weights = self._band_weights() * (1 - 1 / self.shares.sum(axis=1))
        columns = [self.design.column_squares(self.rows[self.band[has]], weights[has]) for has in self.shares.T]
        return np.stack(columns, axis=1).ravel()

    def hessian_times(self, v: Floats) -> Floats:
        rows = self.rows[self.band]
        images = _centred(self._times(rows, v), self.shares) * self._band_weights()[:, None]
        return self.design.transposed_times(rows, images, self.team).ravel()

    def descend(self, w: Floats, goal: float, most_passes: float) -> float:
        active, passes, W = np.arange(len(self.rows)), 0.0, w.reshape(-1, self.classes)
        while len(active) and passes < most_passes:
            passes += len(active) / len(self.rows) + 1e-3
            active = self.rng.permutation(active)
            gaps, leads = sweep(self.design, active, self.rows, self.labels, self.costs, self.P, W, self.team)
            if not gaps.sum() > goal:
                break
            active = active[(gaps > 0) | (leads <= (gaps / self.costs[active]).max())]
        return passes

    def _times(self, rows: Indices, w: Floats) -> Floats:
        W = w.reshape(-1, self.classes)
        return self.design.times(rows, W, self.design.bias * W[-1], self.team)

    def _relative(self, w: Floats) -> Floats:
        values = self._times(self.rows, w)
        return np.asarray(values - values[self.own][:, None])

    def _projected(self, V: Floats) -> Floats:
        project(P := self.anchors + self.stiffness * V)
        return P

    def _band_weights(self) -> Floats:
        return self.stiffness * self.costs[self.band]


def _centred(Z: Floats, shares: Array) -> Floats:
    """The projection's derivative: each row's shared classes, less their mean."""
    kept = Z * shares
    return np.asarray(kept - shares * (kept.sum(axis=1) / shares.sum(axis=1).clip(min=1))[:, None])
