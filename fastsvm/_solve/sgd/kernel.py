"""Stochastic gradient descent on a kernel expansion, a block of rows at a time.

A block needs f at its rows from the kernel source, and its own kernel matrix to follow the
steps within it. The steps are those of one row (or batch) after another.
"""

import numpy as np

from fastsvm._core.kernel import Source
from fastsvm._core.sgd import KernelStepper
from fastsvm._runtime.arrays import Floats, Indices
from fastsvm._solve.linear.design import inner

BLOCK_ROWS = 256


class KernelDescent:
    """`alphas` is (columns, rows), and is changed in place."""

    def __init__(self, source: Source, precise: bool, alphas: Floats, budget: int | None) -> None:
        self.source, self.precise, self.alphas, self.budget = source, precise, alphas, budget
        self.support = np.flatnonzero(alphas.any(axis=0))

    def run_epoch(self, stepper: KernelStepper, order: Indices, batch_size: int) -> None:
        size = batch_size * max(1, BLOCK_ROWS // batch_size)
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            gram = self.source.block_array(rows, rows, self.precise) if size > batch_size else np.zeros((1, 1))
            shrink, additions = stepper.run(rows, np.array([self._values(a, rows) for a in self.alphas]), gram)
            self.alphas[:, self.support] *= shrink
            self.alphas[:, rows] += additions
            self.support = np.union1d(self.support, rows[additions.any(axis=0)])
            self._keep_to_budget()

    def squared_norms(self) -> Floats:
        return np.array([inner(a[self.support], self._values(a, self.support)) for a in self.alphas])

    def _values(self, alphas: Floats, targets: Indices) -> Floats:
        rows = self.support[alphas[self.support] != 0]
        return (
            self.source.apply_array(rows, alphas[rows], targets, self.precise) if len(rows) else np.zeros(len(targets))
        )

    def _keep_to_budget(self) -> None:
        """Drop the rows with the smallest alphas."""
        if self.budget and len(self.support) > self.budget:
            order = np.argsort(np.square(self.alphas[:, self.support]).sum(axis=0), kind="stable")
            self.alphas[:, self.support[order[: -self.budget]]] = 0
            self.support = np.sort(self.support[order[-self.budget :]])
