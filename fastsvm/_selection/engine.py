"""Running candidates over folds.

A *candidate* is any set of an estimator's parameters. A *route* knows how to fit candidates on a fold, and cuts that
work into tasks. The engine shares the tasks out among workers, and hands each fitted model to the caller's *judge*,
which keeps what it needs of it: a score, or the held-out rows' predictions. The routes are

    Paths (paths.py)      rows are packed once for all the folds, and each C starts from the last one's solution
    Refits (refits.py)    one ordinary fit each, or one on a part of a matrix that the folds share (sharing.py)
    EachFold (below)      another route for each fold, on rows that were prepared for it
    EachFamily (below)    another route for each family of candidates, such as those of one scaling

leave_one_out.py answers for most rows without any model, and brings the rest here.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from fastsvm._core.runtime import Team
from fastsvm._runtime.workers import map_on_workers
from fastsvm._selection.folds import Fold
from fastsvm._solve.progress import Bar

Result = TypeVar("Result")
Candidate: TypeAlias = dict[str, Any]
MakeModel: TypeAlias = Callable[..., Any]  # takes a candidate's parameters, and gives an unfitted estimator


class Fitted(NamedTuple):
    """One candidate's model on one fold."""

    model: Any
    fold: Fold
    held_out: Any  # the fold's test rows, in the form that this model takes
    y: Any  # the targets of all the rows
    seconds: float


@dataclass
class Worker:
    """One of the threads that take a stage's tasks."""

    team: Team
    count: int  # of the workers, this one included
    kept: Any = None  # whatever the route carries from one task to the next


class Task(NamedTuple):
    """Some candidates on one fold."""

    places: list[int]  # in the list of candidates
    fit: Callable[[Worker], Iterator[Fitted]]  # gives a model for each place


class Stage(NamedTuple):
    """Tasks that may run side by side. They are drawn in order and one at a time, so they can be made on demand."""

    tasks: Iterable[Task]
    workers: int  # at most
    threads: int  # of all the workers together


class Route(Protocol):
    def stages(self, candidates: list[Candidate], folds: Iterable[Fold]) -> Iterable[Stage]:
        """Tasks that fit each candidate once on each fold, in the order of the folds."""


class EachFold(NamedTuple):
    """The route for rows whose fills or scaling are learnt in each fold. It takes the folds one by one."""

    route_for: Callable[[Fold], Route]

    def stages(self, candidates: list[Candidate], folds: Iterable[Fold]) -> Iterator[Stage]:
        for fold in folds:
            yield from self.route_for(fold).stages(candidates, [fold])


class EachFamily(NamedTuple):
    """The route for candidates whose rows are prepared in several ways. It takes the families one by one."""

    routes: list[tuple[Candidate, Route]]  # what marks a family's candidates, and the route for their other parameters

    def stages(self, candidates: list[Candidate], folds: Iterable[Fold]) -> Iterator[Stage]:
        folds = list(folds)
        for marks, route in self.routes:
            places = [place for place, candidate in enumerate(candidates) if marks.items() <= candidate.items()]
            members = [{name: x for name, x in candidates[place].items() if name not in marks} for place in places]
            for stage in route.stages(members, folds) if members else ():
                yield stage._replace(tasks=_renumbered(stage.tasks, places))


def _renumbered(tasks: Iterable[Task], places: list[int]) -> Iterator[Task]:
    for task in tasks:
        yield task._replace(places=[places[member] for member in task.places])


class Progress(NamedTuple):
    """Asks for a progress bar."""

    title: str
    fits: int  # an estimate will do


def variants_of(estimator: Any, **changes: Any) -> MakeModel:
    """A maker of models like this estimator, but for these changes and then a candidate's."""
    kind: MakeModel = type(estimator)
    return partial(kind, **estimator.get_params(deep=False) | changes)


def cross_validate(
    route: Route,
    candidates: list[Candidate],
    folds: Iterable[Fold],
    judge: Callable[[Fitted], Result],
    progress: Progress | None = None,
) -> list[list[Result]]:
    """The judge's results, by candidate and then by fold. Several threads may call the judge at once."""
    return run_stages(route.stages(candidates, folds), len(candidates), judge, progress)


def run_stages(
    stages: Iterable[Stage], candidates: int, judge: Callable[[Fitted], Result], progress: Progress | None
) -> list[list[Result]]:
    """The judge's results, by candidate and then in the order of the tasks."""
    by_candidate: list[list[Result]] = [[] for _ in range(candidates)]
    with _counting_fits(progress) as count_fits:
        for stage in stages:
            for places, results in _run_stage(stage, judge, count_fits):
                for place, result in zip(places, results, strict=True):
                    by_candidate[place].append(result)
    return by_candidate


def _run_stage(
    stage: Stage, judge: Callable[[Fitted], Result], count_fits: Callable[[int], None]
) -> list[tuple[list[int], list[Result]]]:
    """Each task's places and results."""
    queue = _Queue(stage.tasks, stage.workers)
    workers = queue.workers
    finished: dict[int, tuple[list[int], list[Result]]] = {}

    def take_tasks(team: Team, _: int) -> None:
        worker = Worker(team, workers)
        for number, task in iter(queue.take, None):
            team.check()
            finished[number] = (task.places, list(map(judge, task.fit(worker))))
            count_fits(len(task.places))

    if workers:
        map_on_workers(lambda team: partial(take_tasks, team), range(workers), workers, stage.threads)
    return [finished[number] for number in range(len(finished))]


class _Queue:
    """Numbers tasks and hands them to threads. It draws the first few at once, to know how many workers have one."""

    def __init__(self, tasks: Iterable[Task], most_workers: int) -> None:
        self.lock = threading.Lock()
        self.rest = enumerate(tasks)
        self.first = deque(islice(self.rest, most_workers))
        self.workers = len(self.first)

    def take(self) -> tuple[int, Task] | None:
        with self.lock:
            return self.first.popleft() if self.first else next(self.rest, None)


@contextmanager
def _counting_fits(progress: Progress | None) -> Iterator[Callable[[int], None]]:
    """Gives a function that adds finished fits to the bar, if there is one."""
    if progress is None:
        yield lambda fits: None
        return
    lock = threading.Lock()
    done = 0

    def count_fits(fits: int) -> None:
        nonlocal done
        with lock:
            done += fits
            total = max(done, progress.fits)
            bar.show(0, done / total, f"{done} of {total} fits")

    with closing(Bar(1, progress.title)) as bar:
        yield count_fits
