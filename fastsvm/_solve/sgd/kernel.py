"""Stochastic gradient descent on a kernel expansion, a block of rows at a time.

A block needs f at its rows from the kernel source, and its own kernel matrix to follow the
steps within it. The steps are those of one row (or batch) after another.
"""

from typing import NamedTuple

import numpy as np

from fastsvm._core.kernel import Source
from fastsvm._core.sgd import BlockMean, KernelStepper
from fastsvm._runtime.arrays import Floats, Indices
from fastsvm._solve.linear.design import inner
from fastsvm._solve.sgd.budget import keep_to_budget

BLOCK_ROWS = 256


class Weights(NamedTuple):
    """The coefficients of the last step's model, and of the steps' mean. The stepper has the last intercepts."""

    alphas: Floats  # (columns, rows)
    mean_alphas: Floats
    mean_intercepts: Floats  # (columns,)

    def with_more_rows(self, rows: int) -> "Weights":
        """A copy, with zeros for so many more rows."""
        padding = (0, 0), (0, rows)
        return Weights(np.pad(self.alphas, padding), np.pad(self.mean_alphas, padding), self.mean_intercepts.copy())

    def support(self) -> Indices:
        return np.flatnonzero(self.alphas.any(axis=0) | self.mean_alphas.any(axis=0))


class KernelDescent:
    """Runs epochs on a kernel source, and changes `weights` in place."""

    def __init__(self, source: Source, precise: bool, weights: Weights, budget: int | None) -> None:
        self.source = source
        self.precise = precise
        self.weights = weights
        self.budget = budget
        self.support = weights.support()

    def run_epoch(self, stepper: KernelStepper, order: Indices, batch_size: int) -> None:
        size = batch_size * max(1, BLOCK_ROWS // batch_size)
        for start in range(0, len(order), size):
            self._run_block(stepper, order[start : start + size], needs_gram=size > batch_size)
            if self.budget and len(self.support) > 2 * self.budget:  # pruning is dear, so it waits for many rows
                self.prune()

    def prune(self) -> None:
        if self.budget and len(self.support) > self.budget:
            both = self.weights.alphas, self.weights.mean_alphas
            self.support = keep_to_budget(self.source, self.support, both, self.budget)

    def squared_norms(self) -> Floats:
        return np.array([inner(a[self.support], self._values(a, self.support)) for a in self.weights.alphas])

    def _run_block(self, stepper: KernelStepper, rows: Indices, needs_gram: bool) -> None:
        alphas, means, mean_intercepts = self.weights
        gram = self.source.block_array(rows, rows, self.precise) if needs_gram else np.zeros((1, 1))
        values = np.array([self._values(column, rows) for column in alphas])
        mean = BlockMean(mean_intercepts, len(rows))
        shrink, additions = stepper.run(rows, values, gram, mean)
        means[:, self.support] = mean.of_mean * means[:, self.support] + mean.of_alphas * alphas[:, self.support]
        means[:, rows] += np.asarray(mean.additions)
        alphas[:, self.support] *= shrink
        alphas[:, rows] += additions
        self.support = np.union1d(self.support, rows[additions.any(axis=0)])

    def _values(self, alphas: Floats, targets: Indices) -> Floats:
        rows = self.support[alphas[self.support] != 0]
        if not len(rows):
            return np.zeros(len(targets))
        return self.source.apply_array(rows, alphas[rows], targets, self.precise)
