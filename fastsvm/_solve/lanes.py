"""Independent items of work, side by side in lanes. Each lane has a team of its own."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from fastsvm._core.team import Cancelled, Team
from fastsvm._types import Array

Result = TypeVar("Result")
LONG_FACTORISATION = 600  # rows


def map_in_lanes(
    make_worker: Callable[[Team], Callable[[int], Result]], order: Iterable[int], lanes: int, threads: int
) -> list[Result]:
    """The results for 0, 1, 2, ..., which are begun in the given order."""
    waiting, results = deque(order), dict[int, Result]()

    def run_lane(team: Team) -> None:
        worker = make_worker(team)
        while (index := _take(waiting)) is not None:
            results[index] = worker(index)

    _run_side_by_side(run_lane, [Team((threads + lane) // lanes) for lane in range(lanes)])
    return [results[index] for index in range(len(results))]


def interruptibly(function: Callable[[Array], Result], matrix: Array) -> Result:
    """For LAPACK, which cannot be stopped. After Ctrl-C a large call ends on its own thread, and nobody waits."""
    if len(matrix) < LONG_FACTORISATION:
        return function(matrix)
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1, "fastsvm")
    future = pool.submit(function, matrix)
    try:
        return future.result()
    finally:
        pool.shutdown(wait=future.done())


def _take(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _run_side_by_side(work: Callable[[Team], None], teams: list[Team]) -> None:
    """The first team works on this thread. An error in any lane, or Ctrl-C, stops them all."""
    errors: list[BaseException] = []

    def fail(error: BaseException) -> None:
        errors.append(error)
        for team in teams:
            team.cancel()

    def lane(team: Team) -> None:
        try:
            with suppress(Cancelled), team:
                work(team)
        except BaseException as error:
            fail(error)

    threads = [threading.Thread(target=lane, args=(team,), name="fastsvm", daemon=True) for team in teams[1:]]
    try:
        with suppress(RuntimeError):  # the system has no more threads; fewer lanes do the same work
            for thread in threads:
                thread.start()
        lane(teams[0])
        _join(threads)
    except BaseException as error:
        fail(error)
        _join(threads)
    if errors:
        raise errors[0]


def _join(threads: list[threading.Thread]) -> None:
    for thread in threads:
        if thread.ident is not None:
            thread.join()
