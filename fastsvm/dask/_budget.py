"""Vectors that move, on a cluster: each worker takes many steps alone, and then their functions are averaged.

That is local SGD (Stich 2019, "Local SGD converges fast and communicates little"). It needs each worker's rows to be a
fair sample, which partitions seldom are, so the rows are first dealt out afresh. Every call carries the whole state,
so a lost worker costs only the time to compute its rows again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Data, Floats, scatter, stack_rows
from fastsvm._solve.budget.descent import Rows, State, descend_on
from fastsvm._solve.budget.fit import Fitted, fit, fit_in_parts
from fastsvm._solve.budget.function import averaged
from fastsvm._solve.budget.goals import Goal
from fastsvm._solve.budget.schedule import BATCH_ROWS, count_steps
from fastsvm._solve.budget.start import Sample, sample_size
from fastsvm._solve.settings import Settings
from fastsvm.dask._workers import WorkerData, Workers

# Every worker repeats the part of a step that does not depend on the rows, so they take fewer and larger steps.
STEP_FACTOR = 1.5
FEWEST_BATCH_ROWS = 660  # on a worker
MOST_DRIVER_ROWS = 1 << 16  # so few are sooner, and better, fitted in one place
DEALT = "dealt"  # the token of rows that may come back changed without harm

MakeGoal = Callable[[Array, Floats], Goal]  # from some rows' targets and weights; it must pickle
Hand = tuple[Data, Array, Floats]  # some rows, their targets and their weights


def fit_remotely(
    workers: Workers,
    kernel: Any,
    make_goal: MakeGoal,
    columns: int,
    rows: int,
    count: int,
    seed: int,
    settings: Settings,
) -> Fitted:
    """The best function that can be found with at most `count` vectors, on the workers' `rows` rows."""
    share = 1 if rows <= MOST_DRIVER_ROWS else sample_size(columns, count) / rows
    sample = _gather_sample(workers, make_goal, share, seed)
    if sample.share == 1:
        return fit(kernel, sample.X, sample.goal, count, seed, settings)
    if settings.max_iter < 0:
        settings = settings._replace(max_iter=int(count_steps(rows, settings.max_iter) / STEP_FACTOR))
    with _dealt(workers, rows) as hands:
        advance = partial(_advance, hands, make_goal, seed, settings.threads)
        return fit_in_parts(kernel, sample, rows, advance, count, seed, settings)


def _gather_sample(workers: Workers, make_goal: MakeGoal, share: float, seed: int) -> Sample:
    """A share of each worker's rows, or all of them if that share is 1 or more."""
    parts = workers.call(_sample_rows, make_goal, share, seed, needs_state=False)
    hands, counts = zip(*parts, strict=True)
    X, y, weights = _joined(hands)
    return Sample(X, make_goal(y, weights), X.shape[0] / sum(counts))


def _sample_rows(data: WorkerData, make_goal: MakeGoal, share: float, seed: int) -> tuple[Hand, float]:
    """That share of a worker's rows, weighted to stand for them all, and how many those are."""
    size = max(math.ceil(share * len(data.y)), 1)
    rows, factors = make_goal(data.y, data.weights).sample(size, seed)
    return (data.X[rows], data.y[rows], data.weights[rows] * factors), float(factors.sum())


def _joined(hands: Any) -> Hand:
    Xs, ys, weights = zip(*hands, strict=True)
    return stack_rows(*Xs), np.concatenate(ys), np.concatenate(weights)


@contextmanager
def _dealt(workers: Workers, rows: int) -> Iterator[Workers]:
    """The same workers, each with an even share of everyone's rows. Few rows go to fewer of them."""
    addresses = workers.addresses[: max(rows // FEWEST_BATCH_ROWS, 1)]
    if len(workers.addresses) == 1:
        yield workers
        return
    submit = partial(workers.cluster.client.submit, pure=False, allow_other_workers=True)
    sources = list(zip(workers.data, workers.addresses, strict=True))
    data = []
    for number, address in enumerate(addresses):
        hands = [submit(_deal, source, number, len(addresses), workers=[home]) for source, home in sources]
        data.append(submit(_take_hands, hands, workers=[address]))
    del hands  # so that the workers free them once they are joined
    dealt = Workers(workers.cluster, data, addresses)
    dealt.traffic = workers.traffic
    try:
        yield dealt
    finally:
        for future in data:
            future.release()


def _deal(data: WorkerData, number: int, count: int) -> tuple[Hand, int | None]:
    """One of `count` even shares of a worker's rows, and the threads that the fit may use there."""
    shifted = scatter(len(data.y)) * count + data.rows[0]  # so that workers with few rows do not all deal alike
    rows = np.flatnonzero(shifted.astype(np.intp) % count == number)
    return (data.X[rows], data.y[rows], data.weights[rows]), data.n_jobs


def _take_hands(dealt: list[tuple[Hand, int | None]]) -> WorkerData:
    hands, n_jobs = zip(*dealt, strict=True)
    X, y, weights = _joined(hands)
    return WorkerData(X, y, weights, np.zeros(0, np.intp), n_jobs[0], [], DEALT)


def _advance(workers: Workers, make_goal: MakeGoal, seed: int, threads: int, state: State, rates: Floats) -> State:
    """Let every worker take these steps from the same state, and average where they get to."""
    batch_rows = max(int(STEP_FACTOR * BATCH_ROWS / len(workers.data)), FEWEST_BATCH_ROWS)
    replies = workers.call(_take_steps, make_goal, state, rates, batch_rows, seed, needs_state=False)
    states, costs = zip(*(reply for reply in replies if reply is not None), strict=True)
    shares = np.array(costs) / sum(costs)

    def mean(values: Any) -> Any:
        return np.average(list(values), axis=0, weights=shares)

    unit = state.pace.unit
    with Team(threads) as team:
        function = averaged([each.function for each in states], shares, unit, unit / state.total_cost, team)
    vector_squares = mean(each.pace.vector_squares for each in states)
    weight_squares = mean(each.pace.weight_squares for each in states)
    pace = states[0].pace._replace(vector_squares=vector_squares, weight_squares=weight_squares)
    return State(function, pace, state.total_cost, float(mean(each.objective for each in states)))


def _take_steps(
    data: WorkerData, make_goal: MakeGoal, state: State, rates: Floats, batch_rows: int, seed: int
) -> tuple[State, float] | None:
    """A worker's state after the steps, and its rows' cost. It is None if they have no cost."""
    if data.state is None:
        goal = make_goal(data.y, data.weights)
        if not goal.total_cost:
            return None
        rows = Rows(data.X, goal.loss(state.pace.unit), goal.total_cost, state.function.kernel, data.team)
        data.state = rows, goal.batches(batch_rows, seed)
    rows, batches = data.state
    return descend_on(state, rows, batches, rates, data.team), rows.total_cost
