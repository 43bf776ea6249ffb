"""Finding about the fewest vectors that keep a model's answers."""

from __future__ import annotations

import math
from contextlib import closing, nullcontext
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from fastsvm._compression.change import Answering, Change, emphasis_of, measure_change
from fastsvm._compression.imitation import QUICK, THOROUGH, Effort, Imitation
from fastsvm._core.runtime import Seeds
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.sphere import Sphere
from fastsvm._predict.plan import Planner
from fastsvm._runtime.arrays import Data, Floats, count_rows, is_sparse, take
from fastsvm._solve.budget.function import MOST_VECTORS
from fastsvm._solve.progress import Bar

MOST_ROWS = 1 << 17
MOST_VALUES = 1 << 24  # decision values
CHECKED_SHARE = 1 / 4
WORTHWHILE = 0.8  # the most that a smaller model may keep of the numbers
FIRST_SIZE = 2
LEAST_GROWTH, MOST_GROWTH = 1.2, 2.0
USUAL_POWER, BEST_POWER = 0.75, 1.25  # the change falls as the size to some such power
CHEAP_WORK = 1e6  # a function's vectors times its numbers, which the cost of a step follows
OVERSHOT = 0.8  # times tol
NEAR = 4  # times tol: a change below it is worth thorough steps


class Found(NamedTuple):
    function: KernelExpansion | None  # None if no smaller one was good enough
    change: float  # of the function, or else of the largest that was tried
    size: int  # of that same one
    checked_rows: int


def count_checked(rows: int) -> int:
    return math.ceil(CHECKED_SHARE * min(rows, MOST_ROWS))


def count_numbers(function: KernelExpansion) -> int:
    """The numbers in a function's vectors and coefficients."""
    parts = [function.coefficients, function.vectors]
    return sum(each.size for each in parts if is_sparse(each) or isinstance(each, np.ndarray))


class Search:
    """Grows an imitation on some of the rows, and measures its change on the others."""

    def __init__(self, function: KernelExpansion, rule: Answering, X: Any, seed: int, threads: int) -> None:
        self.function = function
        self.rule = rule
        self.threads = threads
        most_rows = min(MOST_ROWS, MOST_VALUES // len(function.intercepts))
        order = Seeds(seed).permutation(count_rows(X))[: max(most_rows, 2)]
        checked, learnt = (np.sort(part) for part in np.split(order, [count_checked(len(order))]))

        # A sphere's term in K(x, x) stays as it is, so only its sums are imitated.
        sums = KernelExpansion(*function)
        planner = Planner(sums)
        self.X = take(X, checked)
        self.sums = planner.values(self.X, threads)
        self.own_terms = self._own_terms(self.X)
        rows = take(X, learnt)
        targets = planner.values(rows, threads)
        emphasis = emphasis_of(rule, targets + self._own_terms(rows))
        self.imitation = Imitation(sums, rows, targets, emphasis, seed, threads)

    def _own_terms(self, X: Data) -> Floats | float:
        function = self.function
        if not isinstance(function, Sphere):
            return 0.0
        alone = function._replace(coefficients=0 * function.coefficients, intercepts=np.zeros(1), total=function.mass)
        return Planner(alone).values(X, self.threads)

    def at_size(self, size: int, verbose: bool) -> Found:
        """The best imitation with at most so many vectors. It grows by stages, whose vectors serve better."""
        stages = [(math.ceil(size / 4**power), QUICK) for power in (2, 1) if size >= FIRST_SIZE * 4**power]
        tried = []
        with _progress(verbose) as bar:
            for stage, effort in [*stages, (size, THOROUGH)]:
                change = self._try(stage, effort)
                self._show(bar, stage / size, stage, change)
                tried.append((change.expected, -stage, self._found(self.imitation.student, change)))
        *_, best = min(tried, key=lambda each: each[:2])
        return best

    def within(self, tol: float, verbose: bool) -> Found:
        """The first imitation whose change is within `tol`, of sizes that rise more slowly as they get nearer."""
        most = self._largest_worthwhile()
        size = min(FIRST_SIZE, most)
        effort = QUICK
        with _progress(verbose) as bar:
            while size:
                smaller = copy(self.imitation)
                change = self._try(size, effort)
                self._show(bar, min(tol / change.expected, 1) if change.expected else 1, size, change)
                if change.expected <= tol:
                    return self._trimmed(smaller, change, tol)
                if effort is QUICK and change.expected < NEAR * tol:
                    effort = THOROUGH
                    continue
                excess = change.expected / tol
                if size == most or self._is_hopeless(size, excess, most):
                    return self._found(None, change)
                growth = np.clip(excess ** (1 / USUAL_POWER), LEAST_GROWTH, MOST_GROWTH)
                size = min(math.ceil(growth * size), most)
        return Found(None, math.nan, 0, len(self.sums))

    def _trimmed(self, smaller: Imitation, change: Change, tol: float) -> Found:
        """The imitation that has met `tol` or, if it overshot, one midway from the `smaller` one that failed."""
        found = self._found(self.imitation.student, change)
        midway = math.ceil(math.sqrt(len(smaller.chosen) * found.size))
        if change.expected > OVERSHOT * tol or not len(smaller.chosen) < midway < found.size / LEAST_GROWTH:
            return found
        self.imitation = smaller
        change = self._try(midway, THOROUGH)
        return self._found(self.imitation.student, change) if change.expected <= tol else found

    def _is_hopeless(self, size: int, excess: float, most: int) -> bool:
        """Would even a quick fall of the change need too many vectors? It can also drop suddenly, once they suffice
        for the function's shape, so the sizes that cost little are tried in any case."""
        is_cheap = size * count_numbers(self.imitation.scaled) < CHEAP_WORK
        return size * excess ** (1 / BEST_POWER) > most and not is_cheap

    def _largest_worthwhile(self) -> int:
        function = self.function
        shape = function.support_shape
        length = shape.features if self.imitation.moves else shape.length
        by_numbers = (shape.rows * shape.length + function.coefficients.size) / (length + len(function.intercepts))
        return int(min(WORTHWHILE * min(by_numbers, shape.rows), MOST_VECTORS, len(self.imitation.targets)))

    def _try(self, size: int, effort: Effort) -> Change:
        """Grow to that size, and keep the vectors' moves unless they only fit the rows that were learnt from."""
        self.imitation.grow(size)
        before = self._measure(self.imitation)
        if not (self.imitation.moves and self.imitation.error and len(self.imitation.chosen)):
            return before
        moved = copy(self.imitation)
        moved.descend(effort)
        after = self._measure(moved)
        if after.expected > before.expected:
            return before
        self.imitation = moved
        return after

    def _measure(self, imitation: Imitation) -> Change:
        values = Planner(imitation.student).values(self.X, self.threads)
        return measure_change(self.rule, self.sums + self.own_terms, values + self.own_terms)

    def _found(self, function: KernelExpansion | None, change: Change) -> Found:
        return Found(function, change.measured, len(self.imitation.chosen), len(self.sums))

    @staticmethod
    def _show(bar: Bar | None, share: float, size: int, change: Change) -> None:
        if bar:
            bar.show(0, share, f"{size:,} vectors, change {change.measured:.2%}")


def _progress(verbose: bool) -> Any:
    return closing(Bar(1, "compress")) if verbose else nullcontext()
