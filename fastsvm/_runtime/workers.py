"""Independent items of work, side by side on workers. Each worker has a team of its own."""

import atexit
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from fastsvm._core.runtime import Cancelled, Team, Thread, worker_team
from fastsvm._runtime.arrays import Array

Result = TypeVar("Result")
LONG_FACTORISATION = 600  # rows


def map_on_workers(
    make_work: Callable[[Team], Callable[[int], Result]], order: Iterable[int], workers: int, threads: int
) -> list[Result]:
    """The items' results, by rising index. They are begun in the given order, and the workers share the threads.

    Each worker calls `make_work` once with its team, and then calls what that gives with each of its items.
    """
    if workers == 1:
        with Team(threads) as team:
            work = make_work(team)
            return list(map(work, sorted(order)))
    waiting = deque(order)
    results: dict[int, Result] = {}
    count = len(waiting)

    def run_worker(team: Team) -> None:
        work = make_work(team)
        while (index := _take(waiting)) is not None:
            team.check()
            results[index] = work(index)

    teams = [Team((threads + worker) // workers) for worker in range(workers)]
    _run_side_by_side(run_worker, teams)
    if len(results) < count:  # a worker could not even record its error
        raise MemoryError("A worker ran out of memory.")
    return [results[index] for index in sorted(results)]


def interruptibly(function: Callable[[Array], Result], matrix: Array) -> Result:
    """Call LAPACK, which cannot be stopped. After Ctrl-C a large call ends on its own thread, and nobody waits."""
    if len(matrix) < LONG_FACTORISATION:
        return function(matrix)
    results: list[Result] = []

    def call(matrix: Array) -> None:
        with suppress(Exception):  # the call is repeated below, and raises there
            results.append(function(matrix))

    thread = Thread(call, matrix)
    try:
        thread.join()
    except BaseException:
        atexit.register(thread.join)  # the library must not be unloaded under it
        raise
    return results[0] if results else function(matrix)


def _take(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _run_side_by_side(work: Callable[[Team], None], teams: list[Team]) -> None:
    """Run `work` once for each team, the first on this thread. An error in any worker, or Ctrl-C, stops them all."""
    errors: list[BaseException] = []

    def fail(error: BaseException) -> None:
        errors.append(error)
        for team in teams:
            team.cancel()

    def worker(team: Team) -> None:
        earlier = worker_team.set(team)
        try:
            with suppress(Cancelled), team:
                work(team)
        except BaseException as error:
            fail(error)
        finally:
            worker_team.reset(earlier)

    threads = []
    try:
        for team in teams[1:]:  # if the system has no more threads, fewer workers do the same work
            threads.append(Thread(worker, team))
        worker(teams[0])
        _join(threads)
    except BaseException as error:
        fail(error)
        _join(threads)
    if errors:
        raise errors[0]
    teams[0].check()  # these workers may themselves be a worker's


def _join(threads: list[Thread]) -> None:
    for thread in threads:
        thread.join()
