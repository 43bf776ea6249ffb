"""Stochastic gradient descent on linear weights, with its columns shared out between threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Seeds, Team
from fastsvm._core.sgd import LinearStepper
from fastsvm._runtime import routes
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.sgd.epochs import Epochs, require_finite_model

FEW_WEIGHTS = 1 << 17


class SgdProblem(NamedTuple):
    """The fields of Targets in src/fastsvm/_core/sgd/steps.pxi."""

    targets: Floats
    weights: Floats
    positives: Floats | None = None
    positive_weights: Floats | None = None
    negative_weight: float = 1.0

    def for_columns(self, columns: slice) -> SgdProblem:
        if self.positives is None or self.positive_weights is None:
            return self
        return self._replace(positives=self.positives[columns], positive_weights=self.positive_weights[columns])

    @property
    def scale(self) -> float:
        return 1.0 if self.positives is not None else max(1.0, float(np.abs(self.targets).max()))

    def scores(self, rows: Indices, values: Floats) -> Floats:
        """Each column's accuracy, or R squared."""
        weights, y = self.weights[rows] / (self.weights[rows].sum() or 1), self.targets[rows, None]
        if self.positives is not None:
            return np.asarray(np.einsum("r,rc->c", weights, (values > 0) == (y == self.positives)))
        variance = np.einsum("r,rc->c", weights, (y - np.einsum("r,rc->c", weights, y)) ** 2)
        return np.asarray(1 - np.einsum("r,rc->c", weights, (y - values) ** 2) / (variance if variance else 1))


class Iterate(NamedTuple):
    """All that the descent needs to go on. Matrices are (features, columns)."""

    weights: Floats
    intercepts: Floats
    weight_sums: Floats | None  # over the steps that are averaged
    intercept_sums: Floats
    averaged: Floats  # how many those are, by column
    l1_taken: Floats | None
    l1_owed: Floats

    def only(self, columns: slice, order: Literal["C", "F"] | None) -> Iterate:
        """Copies in that order, or else views."""
        parts: list[Any] = [part if part is None else part[..., columns] for part in self]
        return Iterate(*(part.copy(order) if order and part is not None else part for part in parts))


class ColumnGroup:
    """Columns that step together. They share a rate, so with an adaptive one each has its own group."""

    def __init__(
        self,
        columns: slice,
        design: Design,
        rule: dict[str, Any],
        problem: SgdProblem,
        whole: Iterate,
        t: float,
        average_from: float,
        validation: Indices,
    ) -> None:
        # In a copy, no two threads write to one cache line. In a large matrix they seldom do anyway.
        is_all = columns == slice(0, len(whole.intercepts))
        is_small = whole.weights.size <= max(FEW_WEIGHTS, 4 * design.rows * design.mean_length)
        is_by_column = len(whole.intercepts) > 1 and routes.steps_by_column(design.features, design.mean_length)
        self.is_copy = is_small and (is_by_column or not is_all)
        order: Literal["C", "F"] | None = None if not self.is_copy else "F" if is_by_column else "C"
        self.columns, self.whole, self.first_averaged = columns, whole, max(t, average_from)
        self.own = own = whole if is_all and not order else whole.only(columns, order)
        self.problem, self.validation = problem if is_all else problem.for_columns(columns), validation
        self.is_validating, self.stepper = len(validation) > 0, LinearStepper(rule, *self.problem, own.intercepts, t)
        self.stepper.begin(
            design, own.weights, own.weight_sums, own.intercept_sums, average_from, own.l1_taken, own.l1_owed[0]
        )

    def __call__(self, epoch: int) -> Floats | None:
        """The stepper's judge."""
        require_finite_model(epoch, self.own.weights)
        with np.errstate(all="ignore"):
            return (
                -self.problem.scores(self.validation, self.stepper.values(self.validation))
                if self.is_validating
                else None
            )

    def run(self, rows: Indices, seeds: Array, shuffles: bool, epochs: Epochs, curves: Floats, team: Team) -> int:
        return self.stepper.run(
            rows, seeds, shuffles, epochs.plateau, self.columns.start, curves[:, self.columns], self, team
        )

    def finish(self) -> None:
        self.stepper.finish()
        self.own.intercepts[:], self.own.l1_owed[:], last_steps = np.asarray(self.stepper.ends)[:3]
        if self.own.weight_sums is not None:
            self.own.averaged[:] += np.maximum(last_steps - self.first_averaged, 0)
        for whole, part in zip(self.whole, self.own, strict=True) if self.is_copy else ():
            if whole is not None:
                whole[..., self.columns] = part


def descend(
    design: Design,
    rule: dict[str, Any],
    problem: SgdProblem,
    state: Iterate,
    t: float,
    average_from: float,
    epochs: Epochs,
    split: tuple[Indices, Indices],
    rng: Seeds | None,
) -> tuple[float, float]:
    """Advance `state` in place on the first rows of `split`, validating on the second. Returns t and the peak |f|."""
    (training, validation), width = split, len(state.intercepts)
    cost = routes.sgd_cost(
        routes.Shape(len(training), design.features, design.mean_length), width, epochs.settings.max_iter
    )
    threads = epochs.settings.threads if routes.repays_threads(cost) else 1
    count = width if epochs.plateau.rate(0) else max(1, min(threads, width // 2))
    edges = [slice(width * part // count, width * (part + 1) // count) for part in range(count)]
    groups = _for_each(
        edges,
        lambda columns, _: ColumnGroup(columns, design, rule, problem, state, t, average_from, validation),
        threads,
    )
    for seeds in epochs.seeds(rng):
        _run_epochs(
            [group for group in groups if group.stepper.running], training, seeds, rng is not None, epochs, threads
        )
    _for_each(groups, lambda group, _: group.finish(), threads)
    return max([group.stepper.t for group in groups]), max([group.stepper.peak for group in groups])


def _run_epochs(
    groups: list[ColumnGroup], rows: Indices, seeds: Array, shuffles: bool, epochs: Epochs, threads: int
) -> None:
    curves = np.empty((len(seeds), epochs.plateau.problems))
    curves[:] = [objective for _, objective, _ in epochs.plateau.states()]  # a column that has stopped keeps its last
    counts = _for_each(groups, lambda group, team: group.run(rows, seeds, shuffles, epochs, curves, team), threads)
    epochs.curve += map(sum, curves[: max(counts)].tolist())


def _for_each(items: Sequence[Any], work: Callable[[Any, Team], Any], threads: int) -> list[Any]:
    if (workers := min(threads, len(items))) == 1:
        return [work(item, Team(1)) for item in items]
    return map_on_workers(lambda team: lambda index: work(items[index], team), range(len(items)), workers, workers)
