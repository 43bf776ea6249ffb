"""Functions of more and more vectors, each fitted to another function's values by weighted least squares."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastsvm._compression.change import Emphasis
from fastsvm._compression.least_squares import Evidence, best_columns, times
from fastsvm._core.budget import Batches, TubeLoss
from fastsvm._core.runtime import Seeds, Team
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.expansion import KernelExpansion
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Data, Floats, Indices, stack_rows, take, to_dense
from fastsvm._solve.budget.descent import Descent, Pace, Reach, Rows, rates_at
from fastsvm._solve.budget.function import MOVING_KERNELS, is_too_sparse

REACH = Reach(vectors=0.15, values=2.0)  # targets have no noise, so the steps can be bolder than a fit's
PENALTY = 1e-10  # for kernel values of 1
FEWEST_CANDIDATES = 96
POOL = 4096  # of the teacher's vectors, at which the student's errors are looked at
SAMPLE_ROWS = 2048
ROWS_PER_VECTOR = 8  # in the sample, if that makes more
PICKED_FACTOR = 4  # on the sample, where it alone decides the weights


class Effort(NamedTuple):
    steps: int
    batch_rows: int  # the fewest
    rows_per_vector: int  # in a batch


QUICK = Effort(100, 528, 4)
THOROUGH = Effort(400, 1056, 20)


def with_vectors(function: KernelExpansion, chosen: Indices, weights: Floats, intercepts: Floats) -> KernelExpansion:
    """A plain expansion over some of the function's vectors, with a row of weights for each column."""
    is_listed = function.vectors is not None and not function.is_whole_batch
    vectors = take(function.vectors, chosen) if is_listed else function.vectors
    support = function.support[chosen]
    return KernelExpansion(
        function.kernel, vectors, weights, intercepts, support, is_whole_batch=function.is_whole_batch, is_precise=True
    )


def can_move(function: KernelExpansion, X: Any) -> bool:
    """Can its vectors leave the data? A model from LIBSVM may be given rows of another width, and then they cannot."""
    is_able = isinstance(function.kernel, MOVING_KERNELS) and not is_too_sparse(X)
    return is_able and X.shape[1] == function.vectors.shape[1]


class Imitation:
    """Grows a student of the `teacher` function, whose values at the rows X are `targets`."""

    def __init__(
        self, teacher: KernelExpansion, X: Any, targets: Floats, emphasis: Emphasis, seed: int, threads: int
    ) -> None:
        self.teacher = teacher
        self.planner = Planner(teacher)
        self.X = X
        self.scales = emphasis.scales
        self.targets = targets / self.scales
        self.weights = emphasis.weights
        self.width = 2 * emphasis.largest_square
        self.priorities = self.weights.mean(axis=1)
        self.seeds = Seeds(seed)
        self.threads = threads
        self.moves = can_move(teacher, X)
        is_tiled = isinstance(teacher.kernel, TiledKernel)
        self.pool = np.sort(self.seeds.permutation(len(teacher.support))[: POOL if is_tiled else 0])
        self.pool_targets = self._targets_at(teacher.vectors[self.pool]) if is_tiled else self.targets[:0]
        self.error = 0.0  # the size of the student's, as of its last growth
        self.chosen = np.zeros(0, np.intp)  # the teacher's vectors that the student's started from
        self.scaled = with_vectors(teacher, self.chosen, np.zeros((len(self.scales), 0)), self.targets.mean(axis=0))

    @property
    def student(self) -> KernelExpansion:
        weights = self.scaled.coefficients * self.scales[:, None]
        return self.scaled._replace(coefficients=weights, intercepts=self.scaled.intercepts * self.scales)

    def _batches(self, priorities: Floats, size: int) -> Batches:
        return Batches(len(priorities), size, np.cumsum(priorities), self.seeds.draw(1).item())

    def grow(self, size: int) -> None:
        """Add the teacher's vectors that best explain what the student lacks, and correct all the weights."""
        old = len(self.chosen)
        offered = self._candidates(FEWEST_CANDIDATES + 2 * (size - old) if size > old else 0)
        sample_rows = max(SAMPLE_ROWS, ROWS_PER_VECTOR * size) * (1 if self.moves else PICKED_FACTOR)
        rows, shares = self._batches(self.priorities, sample_rows).of_step(0)
        row_weights = shares * self.priorities[rows]
        row_weights /= row_weights.sum()

        joined = self._joined(offered)
        K = self._kernel_values(joined, take(self.X, rows))
        with Team(self.threads) as team:
            residuals = self.targets[rows] - times(K[:, :old], self.scaled.coefficients, team) - self.scaled.intercepts
            at_vectors = self._evidence_at_vectors(joined, team)
            kept, corrections = best_columns(Evidence(K, residuals), row_weights, at_vectors, size, old, team)
            residuals -= times(K[:, kept], corrections[:, :-1], team) + corrections[:, -1]
        added = offered[kept[old:] - old]
        weights = np.pad(self.scaled.coefficients, ((0, 0), (0, len(added)))) + corrections[:, :-1]
        intercepts = self.scaled.intercepts + corrections[:, -1]
        self.scaled = self._joined(added)._replace(coefficients=weights, intercepts=intercepts)
        self.chosen = np.concatenate([self.chosen, added])
        self.error = float(np.sqrt((row_weights * np.square(residuals).mean(axis=1)).sum()))

    def _candidates(self, count: int) -> Indices:
        """Some of the teacher's vectors. A third are where the student is most wrong, or outliers would be missed."""
        taken = self.chosen[:0] if self.moves else self.chosen  # one that has moved has left its place free
        unused = np.setdiff1d(np.arange(len(self.teacher.support)), taken)
        at_random = unused[self.seeds.permutation(len(unused))[:count]]
        if not len(self.pool):
            return at_random
        values = Planner(self.scaled).values(self.teacher.vectors[self.pool], self.threads)
        errors = np.where(np.isin(self.pool, taken), -1, np.abs(values - self.pool_targets).max(axis=1))
        worst = self.pool[np.argsort(-errors, kind="stable")[: min(count // 3, np.count_nonzero(errors >= 0))]]
        return np.concatenate([worst, at_random[~np.isin(at_random, worst)]])[:count]

    def _targets_at(self, rows: Data) -> Floats:
        return np.asarray(self.planner.values(rows, self.threads) / self.scales)

    def _evidence_at_vectors(self, joined: KernelExpansion, team: Team) -> Evidence | None:
        """What the student's sums lack at its own and the candidate vectors, if the kernel is known to have a norm."""
        teacher = self.teacher
        if not (isinstance(teacher.kernel, TiledKernel) and teacher.kernel.is_definite):
            return None
        K = self._kernel_values(joined, joined.vectors)
        wanted = self._targets_at(joined.vectors) - teacher.intercepts / self.scales
        return Evidence(K, wanted - times(K[:, : len(self.chosen)], self.scaled.coefficients, team))

    def _joined(self, added: Indices) -> KernelExpansion:
        """The student's vectors, and then these of the teacher's. Its weights are still to be set."""
        chosen = np.concatenate([self.chosen, added])
        joined = with_vectors(self.teacher, chosen, self.scaled.coefficients, self.scaled.intercepts)
        if not self.moves:
            return joined
        vectors = np.vstack([to_dense(self.scaled.vectors), to_dense(self.teacher.vectors[added])])
        return joined._replace(vectors=vectors.astype(np.float64), support=np.arange(len(chosen)))

    def _kernel_values(self, function: KernelExpansion, X: Any) -> Floats:
        """The kernel from the rows to the function's vectors, whatever kind of kernel it is."""
        count = len(function.support)
        each_alone = function._replace(coefficients=np.eye(count), intercepts=np.zeros(count))
        return Planner(each_alone).values(X, self.threads)

    def descend(self, effort: Effort) -> None:
        """Let the vectors move. Their own places count as rows too, or one that no row is near would wander off."""
        unit = self.error
        anchors = self.scaled.vectors
        targets = np.vstack([self.targets, self._targets_at(anchors)])
        weights = np.vstack([self.weights, np.tile(self.weights.mean(axis=0), (len(anchors), 1))])
        priorities = weights.mean(axis=1)
        loss = TubeLoss(targets / unit, weights, 0.0, self.width)
        total_cost = priorities.sum() * 2 / self.width  # so that the loss is the mean of e^2 / 2
        with Team(self.threads) as team:
            rows = Rows(stack_rows(self.X, anchors), loss, total_cost, self.scaled.kernel, team)
            batches = self._batches(priorities, max(effort.batch_rows, effort.rows_per_vector * len(anchors)))
            descent = Descent(self.scaled, Pace.at_rest(self.scaled, unit), rows, batches, PENALTY, team, REACH)
            descent.run(rates_at((np.arange(effort.steps) + 0.5) / effort.steps))
        self.scaled = descent.placed.function()
