"""Stochastic gradient descent on linear weights, with its columns shared out between threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.linear import Design
from fastsvm._core.runtime import Team
from fastsvm._core.sgd import LinearStepper
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.workers import map_on_workers
from fastsvm._solve.sgd.epochs import Epochs, require_finite_model

SERIAL_PRODUCTS = 1 << 21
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

    def only(self, columns: slice, copies: bool) -> Iterate:
        parts: list[Any] = [part if part is None else part[..., columns] for part in self]
        return Iterate(*(part.copy() if copies and part is not None else part for part in parts))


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
    ) -> None:
        # In a copy, no two threads write to one cache line. In a large matrix they seldom do anyway.
        self.is_copy = whole.weights.size <= max(FEW_WEIGHTS, design.rows * design.mean_length)
        self.is_copy &= columns != slice(0, len(whole.intercepts))
        self.columns, self.whole, self.first_averaged = columns, whole, max(t, average_from)
        self.own = own = whole.only(columns, self.is_copy)
        self.stepper = LinearStepper(rule, *problem.for_columns(columns), own.intercepts, t)
        self.stepper.begin(
            design, own.weights, own.weight_sums, own.intercept_sums, average_from, own.l1_taken, own.l1_owed[0]
        )

    def stop(self, chosen: Array) -> None:
        if len(at := np.flatnonzero(chosen[self.columns])):
            own, stepper = self.own, self.stepper
            stepper.stop(at)
            own.intercepts[at], own.l1_owed[at] = stepper.intercept[at], stepper.owed
            own.averaged[at] += max(0, stepper.t - self.first_averaged)

    def finish(self, is_running: Array) -> None:
        self.stop(is_running)
        for whole, part in zip(self.whole, self.own, strict=True):
            if self.is_copy and whole is not None:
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
    rng: np.random.Generator | None,
) -> tuple[float, float]:
    """Advance `state` in place on the first rows of `split`, validating on the second. Returns t and the peak |f|."""
    (training, validation), width = split, len(state.intercepts)
    threads = epochs.settings.threads if design.rows * design.mean_length * width > SERIAL_PRODUCTS else 1
    count = width if epochs.rates.any() else max(1, min(threads, width // 2))
    edges = [width * part // count for part in range(count + 1)]
    groups = _for_each(
        range(count),
        lambda k, _: ColumnGroup(slice(*edges[k : k + 2]), design, rule, problem, state, t, average_from),
        threads,
    )
    for order in epochs.orders(training, rng):
        _run_epoch([group for group in groups if epochs.is_running[group.columns].any()], order, epochs, threads)
        objectives = np.concatenate([group.stepper.take_objectives() for group in groups]) / len(order)
        peak = max(group.stepper.peak for group in groups)
        if not np.isfinite(objectives).all():
            require_finite_model(len(epochs.curve) + 1, *(group.own.weights for group in groups))
        stopping = epochs.finish(objectives, _validate(groups, problem, validation) if len(validation) else None)
        for group in groups:
            group.stop(stopping)
    _for_each(groups, lambda group, _: group.finish(epochs.is_running), threads)
    return max(group.stepper.t for group in groups), peak


def _run_epoch(groups: list[ColumnGroup], order: Indices, epochs: Epochs, threads: int) -> None:
    for group in groups:
        group.stepper.peak = 0
        if rate := epochs.rates[group.columns][0]:
            group.stepper.set_rate(rate)
    _for_each(groups, lambda group, team: group.stepper.run(order, team), threads)


def _for_each(items: Sequence[Any], work: Callable[[Any, Team], Any], threads: int) -> list[Any]:
    workers = min(threads, len(items))
    return map_on_workers(lambda team: lambda index: work(items[index], team), range(len(items)), workers, workers)


def _validate(groups: list[ColumnGroup], problem: SgdProblem, rows: Indices) -> Floats:
    with np.errstate(all="ignore"):
        return problem.scores(rows, np.hstack([group.stepper.values(rows) for group in groups]))
