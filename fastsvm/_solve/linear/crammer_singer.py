"""The term of the multi-class hinge. src/fastsvm/_core/linear/simplex.pxi defines it."""

import numpy as np

from fastsvm._core.linear import Design, NormalEquations, project, sweep
from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.config import instruction_set
from fastsvm._solve.linear.design import inner
from fastsvm._solve.linear.losses import Totals

CHUNK_VALUES = 1 << 19


class MulticlassLoss:
    """w is the matrix of (features + 1, classes), flattened. Rounded, p = project(anchor + stiffness v).

    P, V, Z and the anchors have a number for each row and class. All else works on chunks of rows, which keeps
    temporary arrays small and Ctrl-C prompt.
    """

    has_kinks = True

    def __init__(self, design: Design, rows: Indices, labels: Indices, costs: Floats, team: Team, seed: int) -> None:
        self.design, self.rows, self.labels, self.costs, self.team = design, rows, labels, costs, team
        self.classes = int(labels.max()) + 1
        self.penalties = np.ones((design.features + 1) * self.classes)
        self.equations, self.rng = NormalEquations(instruction_set(), team), np.random.default_rng(seed)
        self.P, self.V, self.Z, self.anchors = (np.zeros((len(rows), self.classes)) for _ in range(4))
        self.stiffness = 1.0
        for part in self._chunks(len(rows)):
            self.P[part][self._own(part)] = 1

    def place(self, w: Floats) -> None:
        for part in self._chunks(len(self.rows)):
            self.V[part] = 1 + self._relative(part, w)
            self.V[part][self._own(part)] = 0

    def anchor(self, stiffness: float) -> None:
        self.stiffness = stiffness
        for part in self._chunks(len(self.rows)):
            self.anchors[part] = self.P[part]

    def evaluate(self) -> Totals:
        is_shared = np.empty(len(self.rows), bool)
        for part in self._chunks(len(self.rows)):
            self.P[part] = self._projected(part, self.V[part])
            is_shared[part] = np.count_nonzero(self.P[part], axis=1) > 1
        self.band = np.flatnonzero(is_shared)
        self.shares = np.empty((len(self.band), self.classes), bool)
        for part in self._chunks(len(self.band)):
            self.shares[part] = self.P[self.band[part]] > 0
        return self.certify()

    def certify(self) -> Totals:
        pull, (worst, missed) = np.zeros(len(self.penalties)), np.empty((2, len(self.rows)))
        for part in self._chunks(len(self.rows)):
            duals = -self.P[part]
            duals[own := self._own(part)] = 0
            duals[own] = missed[part] = -duals.sum(axis=1)  # 1 - p_label, without cancellation
            pull += self.design.transposed_times(self.rows[part], duals * self.costs[part, None], self.team).ravel()
            worst[part] = self.V[part].max(axis=1)
        return Totals(pull, inner(self.costs, worst), inner(self.costs, missed), 0.0, int(np.count_nonzero(missed)))

    def aim(self, direction: Floats) -> None:
        for part in self._chunks(len(self.rows)):
            self.Z[part] = self._relative(part, direction)

    def slope(self, step: float) -> tuple[float, float]:
        slopes, curvatures = np.empty((2, len(self.rows)))
        for part in self._chunks(len(self.rows)):
            P = self._projected(part, self.V[part] + step * (Z := self.Z[part]))
            slopes[part], curvatures[part] = (np.einsum("rc,rc->r", M, Z) for M in (P, _centred(Z, P > 0)))
        return inner(self.costs, slopes), self.stiffness * inner(self.costs, curvatures)

    def move(self, step: float) -> None:
        for part in self._chunks(len(self.rows)):
            self.V[part] += step * self.Z[part]

    def hessian(self) -> Floats:
        """A row that shares p among m classes adds (e_a - e_b)(e_a - e_b)' / m (x) x x' for each two of them."""
        size, weights = self.design.features + 1, self._band_weights() / self.shares.sum(axis=1)
        H = np.zeros((size, self.classes, size, self.classes))
        for a, b in zip(*np.triu_indices(self.classes, 1), strict=True):
            if (both := self.shares[:, a] & self.shares[:, b]).any():
                gram = np.zeros((size, size))
                self.equations.add_gram(self.design, self.rows[self.band[both]], weights[both], gram)
                gram += np.triu(gram, 1).T
                for first, second, sign in ((a, a, 1), (b, b, 1), (a, b, -1), (b, a, -1)):
                    H[:, first, :, second] += sign * gram
        return H.reshape(len(self.penalties), -1)

    def hessian_diagonal(self) -> Floats:
        weights = self._band_weights() * (1 - 1 / self.shares.sum(axis=1))
        columns = [self.design.column_squares(self.rows[self.band[has]], weights[has]) for has in self.shares.T]
        return np.stack(columns, axis=1).ravel()

    def hessian_times(self, v: Floats) -> Floats:
        rows, weights, total = self.rows[self.band], self._band_weights(), np.zeros(len(v))
        for part in self._chunks(len(rows)):
            images = _centred(self._times(rows[part], v), self.shares[part]) * weights[part, None]
            total += self.design.transposed_times(rows[part], images, self.team).ravel()
        return total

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
        return self.design.times(rows, W, self.design.constant * W[-1], self.team)

    def _chunks(self, rows: int) -> list[slice]:
        """Each costs a pass over w, so none is smaller than w."""
        size = max(CHUNK_VALUES // self.classes, self.design.features + 1)
        return [slice(start, start + size) for start in range(0, rows, size)]

    def _own(self, part: slice) -> tuple[Indices, Indices]:
        return np.arange(len(labels := self.labels[part])), labels

    def _relative(self, part: slice, w: Floats) -> Floats:
        values = self._times(self.rows[part], w)
        return np.asarray(values - values[self._own(part)][:, None])

    def _projected(self, part: slice, V: Floats) -> Floats:
        project(P := self.anchors[part] + self.stiffness * V)
        return P

    def _band_weights(self) -> Floats:
        return self.stiffness * self.costs[self.band]


def _centred(Z: Floats, shares: Array) -> Floats:
    """The projection's derivative: each row's shared classes, less their mean."""
    kept = Z * shares
    return np.asarray(kept - shares * (kept.sum(axis=1) / shares.sum(axis=1).clip(min=1))[:, None])
