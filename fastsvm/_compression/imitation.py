"""Functions of more and more vectors, each fitted to another function's values by weighted least squares."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastsvm._compression.change import Emphasis
from fastsvm._core.budget import Batches, TubeLoss
from fastsvm._core.linear import NormalEquations
from fastsvm._core.runtime import Seeds, Team
from fastsvm._model.expansion import KernelExpansion
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Floats, Indices, take, to_dense
from fastsvm._runtime.config import instruction_set
from fastsvm._runtime.design import as_design
from fastsvm._solve.budget.descent import Descent, Pace, Reach, Rows, rates_at
from fastsvm._solve.budget.function import MOVING_KERNELS, is_too_sparse
from fastsvm._solve.greedy import greedy_pivots

REACH = Reach(vectors=0.15, values=2.0)  # targets have no noise, so the steps can be bolder than a fit's
PENALTY = 1e-10  # for kernel values of 1
RIDGE = 1e-10  # of a diagonal
FEWEST_CANDIDATES = 96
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
        self.X = X
        self.scales = emphasis.scales
        self.targets = targets / self.scales
        self.weights = emphasis.weights
        self.width = 2 * emphasis.largest_square
        self.priorities = self.weights.mean(axis=1)
        self.seeds = Seeds(seed)
        self.threads = threads
        self.moves = can_move(teacher, X)
        self.chosen = np.zeros(0, np.intp)  # the teacher's vectors that the student's started from
        self.scaled = with_vectors(teacher, self.chosen, np.zeros((len(self.scales), 0)), self.targets.mean(axis=0))

    @property
    def student(self) -> KernelExpansion:
        weights = self.scaled.coefficients * self.scales[:, None]
        return self.scaled._replace(coefficients=weights, intercepts=self.scaled.intercepts * self.scales)

    def grow(self, size: int, effort: Effort) -> None:
        """Add the teacher's vectors that best explain what the student lacks, and then let them all move."""
        unit = self._add_vectors(size)
        if self.moves and unit > 0 and len(self.chosen):
            self._descend(unit, effort)

    def _batches(self, size: int) -> Batches:
        return Batches(len(self.targets), size, np.cumsum(self.priorities), self.seeds.draw(1).item())

    def _add_vectors(self, size: int) -> float:
        """Choose new vectors, and correct all the weights, on a sample. Returns the size of the errors that remain."""
        old = len(self.chosen)
        unused = np.setdiff1d(np.arange(len(self.teacher.support)), self.chosen)
        candidates = FEWEST_CANDIDATES + 2 * (size - old) if size > old else 0
        offered = unused[self.seeds.permutation(len(unused))[:candidates]]
        sample_rows = max(SAMPLE_ROWS, ROWS_PER_VECTOR * size) * (1 if self.moves else PICKED_FACTOR)
        rows, shares = self._batches(sample_rows).of_step(0)
        row_weights = shares * self.priorities[rows]
        row_weights /= row_weights.sum()

        K = self._kernel_values(self._joined(offered), take(self.X, rows))
        with Team(self.threads) as team:
            residuals = self.targets[rows] - _times(K[:, :old], self.scaled.coefficients, team) - self.scaled.intercepts
            kept, corrections = _best_columns(K, residuals, row_weights, size, old, team)
            residuals -= _times(K[:, kept], corrections[:, :-1], team) + corrections[:, -1]
        added = offered[kept[old:] - old]
        weights = np.pad(self.scaled.coefficients, ((0, 0), (0, len(added)))) + corrections[:, :-1]
        intercepts = self.scaled.intercepts + corrections[:, -1]
        self.scaled = self._joined(added)._replace(coefficients=weights, intercepts=intercepts)
        self.chosen = np.concatenate([self.chosen, added])
        return float(np.sqrt((row_weights * np.square(residuals).mean(axis=1)).sum()))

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

    def _descend(self, unit: float, effort: Effort) -> None:
        loss = TubeLoss(self.targets / unit, self.weights, 0.0, self.width)
        total_cost = self.priorities.sum() * 2 / self.width  # so that the loss is the mean of e^2 / 2
        with Team(self.threads) as team:
            rows = Rows(self.X, loss, total_cost, self.scaled.kernel, team)
            batches = self._batches(max(effort.batch_rows, effort.rows_per_vector * len(self.chosen)))
            descent = Descent(self.scaled, Pace.at_rest(self.scaled, unit), rows, batches, PENALTY, team, REACH)
            before = descent.objective()
            descent.run(rates_at((np.arange(effort.steps) + 0.5) / effort.steps))
            if descent.objective() < before:
                self.scaled = descent.placed.function()


def _times(K: Floats, weights: Floats, team: Team) -> Floats:
    """K weights', on our own threads: a BLAS's would spin beside them."""
    if not K.shape[1]:
        return np.zeros((len(K), len(weights)))
    return as_design(K).times(None, np.ascontiguousarray(weights.T), np.zeros(len(weights)), team)


def _best_columns(
    K: Floats, residuals: Floats, row_weights: Floats, count: int, given: int, team: Team
) -> tuple[Indices, Floats]:
    """At most `count` columns of K, with the first `given` among them, and their least-squares weights for each column
    of the residuals. A constant is always there, and its weight comes last."""
    means = np.einsum("r,rk->k", row_weights, K)
    centred = K - means
    sizes = np.abs(centred).max(axis=0)
    sizes[sizes == 0] = 1
    design = as_design(centred / sizes, 1.0)
    rows = np.arange(len(K))
    equations = NormalEquations(instruction_set(), team)
    gram = np.zeros((K.shape[1] + 1,) * 2)
    equations.add_gram(design, rows, row_weights, gram)
    gram = np.triu(gram[:-1, :-1]) + np.triu(gram[:-1, :-1], 1).T
    products = design.transposed_times(rows, row_weights[:, None] * residuals, team).T

    kept = np.array(greedy_pivots(gram.__getitem__, gram.diagonal(), products[:, :-1], count, team, given), np.intp)
    weights = _solve(gram[np.ix_(kept, kept)], products[:, kept], equations) / sizes[kept]
    constants = products[:, -1] - (weights * means[kept]).sum(axis=1)
    return kept, np.column_stack([weights, constants])


def _solve(gram: Floats, products: Floats, equations: NormalEquations) -> Floats:
    """The solution for each row of the products."""
    if not len(gram):
        return products
    gram[np.diag_indices(len(gram))] *= 1 + RIDGE
    return equations.solve_each(gram, products)
