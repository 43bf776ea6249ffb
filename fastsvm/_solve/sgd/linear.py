"""Stochastic gradient descent on linear weights, with its columns shared out between threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Seeds, Team
from fastsvm._core.sgd import LinearStepper
from fastsvm._planning import routes
from fastsvm._planning.costs import Shape, sgd_cost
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
        weights = self.weights[rows] / (self.weights[rows].sum() or 1)
        y = self.targets[rows, None]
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
        """Some of the columns: as copies in that order, or without one as views."""

        def cut(part: Any) -> Any:
            if part is None:
                return None
            return part[..., columns].copy(order) if order else part[..., columns]

        return Iterate._make(map(cut, self))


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
        width = len(whole.intercepts)
        is_all = columns == slice(0, width)
        is_small = whole.weights.size <= max(FEW_WEIGHTS, 4 * design.rows * design.mean_length)
        self.is_by_column = is_small and width > 1 and routes.steps_by_column(design.features, design.mean_length)
        # In a copy, no two threads write to one cache line. In a large matrix they seldom do anyway.
        self.is_copy = self.is_by_column or (is_small and not is_all)
        if self.is_copy:
            own = whole.only(columns, "F" if self.is_by_column else "C")
        else:
            own = whole if is_all else whole.only(columns, None)
        self.own = own
        self.whole = whole
        self.columns = columns
        self.first_averaged = max(t, average_from)
        self.problem = problem if is_all else problem.for_columns(columns)
        self.validation = validation
        self.is_validating = len(validation) > 0
        self.stepper = LinearStepper(rule, *self.problem, own.intercepts, t)
        self.stepper.begin(
            design, own.weights, own.weight_sums, own.intercept_sums, average_from, own.l1_taken, own.l1_owed[0]
        )

    def __call__(self, epoch: int) -> Floats | None:
        """Judge an epoch for the stepper: raise if it diverged, and give the losses on any validation rows."""
        require_finite_model(epoch, self.own.weights)
        if not self.is_validating:
            return None
        with np.errstate(all="ignore"):
            return -self.problem.scores(self.validation, self.stepper.values(self.validation))

    def run(self, rows: Indices, seeds: Array, shuffles: bool, epochs: Epochs, curves: Floats, team: Team) -> int:
        return self.stepper.run(
            rows, seeds, shuffles, epochs.plateau, self.columns.start, curves[:, self.columns], self, team
        )

    def finish(self) -> None:
        """Leave each column in the whole iterate as it was when it stopped."""
        self.stepper.finish()
        intercepts, l1_owed, last_steps = np.asarray(self.stepper.ends)[:3]
        self.own.intercepts[:] = intercepts
        self.own.l1_owed[:] = l1_owed
        if self.own.weight_sums is not None:
            self.own.averaged[:] += np.maximum(last_steps - self.first_averaged, 0)
        if self.is_copy:
            for whole, part in zip(self.whole, self.own, strict=True):
                if whole is not None:
                    whole[..., self.columns] = part


class Descent(NamedTuple):
    """How a descent ended."""

    t: float  # the next step's number
    peak: float  # the largest |f| in the last epoch
    route: str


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
) -> Descent:
    """Advance `state` in place on the first rows of `split`, validating on the second."""
    training, validation = split
    width = len(state.intercepts)
    shape = Shape(len(training), design.features, design.mean_length)
    cost = sgd_cost(shape, width, epochs.settings.max_iter)
    threads = epochs.settings.threads if routes.repays_threads(cost) else 1
    is_adaptive = epochs.plateau.rate(0) > 0
    count = width if is_adaptive else max(1, min(threads, width // 2))
    slices = [slice(width * part // count, width * (part + 1) // count) for part in range(count)]

    def make_group(columns: slice, _: Team) -> ColumnGroup:
        return ColumnGroup(columns, design, rule, problem, state, t, average_from, validation)

    groups = _for_each(slices, make_group, threads)
    for seeds in epochs.seeds(rng):
        running = [group for group in groups if group.stepper.running]
        _run_epochs(running, training, seeds, rng is not None, epochs, threads)
    _for_each(groups, lambda group, _: group.finish(), threads)
    return Descent(
        t=max([group.stepper.t for group in groups]),
        peak=max([group.stepper.peak for group in groups]),
        route="SGD by column" if groups[0].is_by_column else "SGD",
    )


def _run_epochs(
    groups: list[ColumnGroup], rows: Indices, seeds: Array, shuffles: bool, epochs: Epochs, threads: int
) -> None:
    curves = np.empty((len(seeds), epochs.plateau.problems))
    curves[:] = [objective for _, objective, _ in epochs.plateau.states()]  # a column that has stopped keeps its last
    counts = _for_each(groups, lambda group, team: group.run(rows, seeds, shuffles, epochs, curves, team), threads)
    epochs.curve += map(sum, curves[: max(counts)].tolist())


def _for_each(items: Sequence[Any], work: Callable[[Any, Team], Any], threads: int) -> list[Any]:
    workers = min(threads, len(items))
    if workers == 1:
        return [work(item, Team(1)) for item in items]
    return map_on_workers(lambda team: lambda index: work(items[index], team), range(len(items)), workers, workers)
