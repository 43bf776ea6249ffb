"""Stochastic gradient descent on linear weights, with its columns shared out between threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.design import Design
from fastsvm._core.sgd import LinearStepper
from fastsvm._core.team import Team
from fastsvm._solve.epochs import Epochs, require_no_divergence
from fastsvm._solve.lanes import map_in_lanes
from fastsvm._types import Array, Floats, Indices

SERIAL_PRODUCTS = 1 << 21


class Lesson(NamedTuple):
    """The fields of Task in src/fastsvm/_core/steps.pxd."""

    targets: Floats
    weights: Floats
    positives: Floats | None = None
    positive_weights: Floats | None = None
    negative_weight: float = 1.0

    def for_columns(self, columns: slice) -> Lesson:
        if self.positives is None or self.positive_weights is None:
            return self
        return self._replace(positives=self.positives[columns], positive_weights=self.positive_weights[columns])

    @property
    def scale(self) -> float:
        return 1.0 if self.positives is not None else max(1.0, float(np.abs(self.targets).max()))

    def scores(self, rows: Indices, values: Floats) -> Floats:
        """Each column's accuracy, or R squared."""
        weights, y = self.weights[rows] / self.weights[rows].sum(), self.targets[rows, None]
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

    def copy_columns(self, columns: slice) -> Iterate:
        parts: list[Any] = [None if part is None else np.array(part[..., columns], order="C") for part in self]
        return Iterate(*parts)


class Group:
    """Columns that step together. They share a rate, so with an adaptive one each has its own group."""

    def __init__(
        self,
        columns: slice,
        design: Design,
        rule: dict[str, Any],
        lesson: Lesson,
        start: Iterate,
        t: float,
        average_from: float,
    ) -> None:
        self.columns, self.own, self.first_averaged = columns, start.copy_columns(columns), max(t, average_from)
        own = self.own
        self.stepper = LinearStepper(rule, *lesson.for_columns(columns), own.intercepts, t)
        self.stepper.begin(
            design, own.weights, own.weight_sums, own.intercept_sums, average_from, own.l1_taken, own.l1_owed[0]
        )

    def export(self, chosen: Array, into: Iterate) -> None:
        """Copy out the chosen columns as they are now. They may go on stepping, but to no effect."""
        if not (chosen := chosen[self.columns]).any():
            return
        at, stepper, own = slice(None) if chosen.all() else np.flatnonzero(chosen), self.stepper, self.own
        averaged = own.averaged + max(0, stepper.t - self.first_averaged)
        sums = None if own.weight_sums is None else stepper.weight_sums(at)
        taken = None if own.l1_taken is None else own.l1_taken[:, at]
        now = (
            stepper.weights(at),
            stepper.intercept[at],
            sums,
            own.intercept_sums[at],
            averaged[at],
            taken,
            stepper.owed,
        )
        for whole, part in zip(into, now, strict=True):
            if whole is not None:
                whole[..., self.columns][..., at] = part


def descend(
    design: Design,
    rule: dict[str, Any],
    lesson: Lesson,
    state: Iterate,
    t: float,
    average_from: float,
    epochs: Epochs,
    split: tuple[Indices, Indices],
    rng: np.random.Generator | None,
) -> tuple[float, float]:
    """Advance `state` in place on the first rows of `split`, validating on the second. Returns t and the peak |f|."""
    (training, validation), width, scale = split, len(state.intercepts), lesson.scale
    threads = epochs.settings.threads if design.rows * design.mean_length * width > SERIAL_PRODUCTS else 1
    count = width if epochs.rates.any() else max(1, min(threads, width // 2))
    edges = [width * part // count for part in range(count + 1)]
    groups = _for_each(
        range(count),
        lambda k, _: Group(slice(*edges[k : k + 2]), design, rule, lesson, state, t, average_from),
        threads,
    )
    for order in epochs.orders(training, rng):
        _run_epoch([group for group in groups if epochs.is_running[group.columns].any()], order, epochs, threads)
        objectives = np.concatenate([group.stepper.take_objectives() for group in groups]) / len(order)
        peak = max(group.stepper.peak for group in groups)
        require_no_divergence(peak, objectives, scale, len(epochs.curve) + 1)
        stopping = epochs.finish(objectives, _validate(groups, design, lesson, validation) if len(validation) else None)
        for group in groups:
            group.export(stopping, state)
    _for_each(groups, lambda group, _: group.export(epochs.is_running, state), threads)
    return max(group.stepper.t for group in groups), peak


def _run_epoch(groups: list[Group], order: Indices, epochs: Epochs, threads: int) -> None:
    for group in groups:
        group.stepper.peak = 0
        if rate := epochs.rates[group.columns][0]:
            group.stepper.set_rate(rate)
    _for_each(groups, lambda group, team: group.stepper.run(order, team), threads)


def _for_each(items: Sequence[Any], work: Callable[[Any, Team], Any], threads: int) -> list[Any]:
    lanes = min(threads, len(items))
    return map_in_lanes(lambda team: lambda index: work(items[index], team), range(len(items)), lanes, lanes)


def _validate(groups: list[Group], design: Design, lesson: Lesson, rows: Indices) -> Floats:
    steppers = [group.stepper for group in groups]
    values = [design.times(rows, stepper.weights(slice(None)), stepper.intercept, Team(1)) for stepper in steppers]
    return lesson.scores(rows, np.hstack(values))
