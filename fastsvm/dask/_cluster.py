"""Finding the cluster, and waiting for it."""

from __future__ import annotations

import asyncio
import concurrent.futures
import logging
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import fastsvm
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.errors import warn
from fastsvm._runtime.optional import optional
from fastsvm.dask._graph import is_frame

MOST_ATTEMPTS = 10  # while workers keep losing data
LOG_AFTER = 10.0  # seconds of waiting before the first message
POLL = 0.25  # seconds between checks, while waiting

# The warning filters and Dask's configuration belong to the process, in which several fits may run at once.
FILTERS_LOCK = threading.Lock()
CONFIG_LOCK = threading.Lock()

Result = TypeVar("Result")
CaughtWarning = tuple[str, type[Warning]]


class ChangedDataError(Exception):
    """Dask computed lost data again, and its rows may not be the same ones, or in the same order."""


class Cluster:
    """A Client, for the length of one fit or score."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.log_after = LOG_AFTER
        self.restarts = 0  # of the job that is running
        self.warnings: list[CaughtWarning] = []  # about the data, from the workers
        self.warned: set[str] = set()  # the wordings that the user has seen

    def run(self, job: Callable[[Cluster], Result]) -> Result:
        """Run `job`, and start it again whenever lost data may have come back changed."""
        for attempt in range(MOST_ATTEMPTS):
            self.restarts = attempt
            with suppress(ChangedDataError):
                return job(self)
        raise RuntimeError(
            "The cluster keeps losing data, so the work cannot go on. Its workers may be short of memory: "
            "add some, or raise their memory_limit."
        )

    def gather(self, futures: Any, what: str, check: Callable[[], None] = lambda: None) -> Any:
        """The futures' results. A long wait logs `what` it is for. `check` is polled, and ends the wait by raising."""
        return self._wait(self.client.gather(futures, asynchronous=True), what, check)

    def _wait(self, coroutine: Any, what: str, check: Callable[[], None] = lambda: None) -> Any:
        began = time.monotonic()
        result = asyncio.run_coroutine_threadsafe(coroutine, self.client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([result], POLL).done:
                _require_open(self.client)
                check()
                self._log_long_wait(time.monotonic() - began, what)
            _require_open(self.client)  # closing it cancels its futures
            return result.result()
        finally:
            result.cancel()

    def _log_long_wait(self, waited: float, what: str) -> None:
        """Say what the wait is for, at intervals that double."""
        if waited > self.log_after:
            self.log_after = 2 * waited
            message = "fastsvm has waited %.0f s for %s. The cluster has %d worker(s)."
            logging.getLogger("fastsvm").warning(message, waited, what, len(self.client.nthreads()))

    def require_workers(self) -> dict[str, int]:
        """Each worker's threads, once there is a worker. Each must have this version of fastsvm."""
        while not (threads := self.client.nthreads()):  # an adaptive cluster grows only when it has a task
            self.gather(self.client.submit(int, pure=False), "a worker to join")
        self._require_same_version()
        return dict(threads)

    def _require_same_version(self) -> None:
        def version() -> str:  # a nested function is pickled by value, so it runs where fastsvm is missing
            try:
                return f"fastsvm {__import__('fastsvm').__version__}"
            except ImportError:
                return "no fastsvm"

        asking = self.client.run(version, on_error="ignore", asynchronous=True)
        versions = self._wait(asking, "the workers to answer")
        for address, found in versions.items():
            if found != f"fastsvm {fastsvm.__version__}":
                raise RuntimeError(
                    f"The worker at {address} has {found}, and this process has fastsvm {fastsvm.__version__}. "
                    "Install that version on the scheduler and on every worker."
                )

    def last_loss(self) -> float:
        """When a worker last left with results that are still needed, by the scheduler's clock."""
        events = self.client.get_events("all")
        return max((when for when, event in events if event.get("lost-computed-tasks")), default=0.0)

    def warn(self) -> None:
        """Give the warnings about the data, each once. Those that differ only in their numbers count as one."""
        for message, kind in self.warnings:
            wording = re.sub(r"[-\d.,]+", "", message)
            if wording not in self.warned:
                self.warned.add(wording)
                warn(message, kind)

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """Make this the current Client, by which Dask chooses a shuffle, and on which it finds a sort's divisions."""
        with ExitStack() as stack:
            if _default_client() is not self.client:
                stack.enter_context(CONFIG_LOCK)
                stack.enter_context(self.client.as_current())
            yield


@contextmanager
def allow_large_graphs() -> Iterator[None]:
    """Silence Dask's warning about a large graph: rows and models are sent in one on purpose."""
    with FILTERS_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


@contextmanager
def connect(n_jobs: int | None, collections: list[Any]) -> Iterator[Cluster]:
    """The cluster that runs this task, or holds the data, or is the current one. Failing those, one of our own."""
    distributed = optional("distributed", "dask")
    with ExitStack() as stack:
        if _is_in_task():
            client = stack.enter_context(distributed.worker_client())  # gives this task's thread back meanwhile
        else:
            client = _chosen_client(collections) or stack.enter_context(_own_client(n_jobs))
        _require_open(client)
        if client.asynchronous:
            raise RuntimeError(
                "fastsvm.dask blocks while it works, so it cannot run in the event loop of an asynchronous Client. "
                "Use `await asyncio.to_thread(model.fit, X, y)`, or a Client with asynchronous=False."
            )
        yield Cluster(client)


def _is_in_task() -> bool:
    with suppress(ValueError):
        return optional("distributed", "dask").get_worker() is not None
    return False


def _default_client() -> Any:
    with suppress(ValueError):
        return optional("distributed", "dask").get_client()
    return None


def _chosen_client(collections: list[Any]) -> Any:
    """The Client that holds the data, or else the configured one, or else the default. There may be none."""
    distributed = optional("distributed", "dask")
    choices = [future.client for future in _futures_in(collections)]
    choices.append(optional("dask", "dask").config.get("scheduler", None))
    for choice in choices:
        if isinstance(choice, distributed.Client):
            return choice
    return _default_client()


def _futures_in(collections: list[Any]) -> Any:
    """The futures of whatever was persisted in these collections."""
    frames = [each for each in collections if is_frame(each)]
    arrays = [each for each in collections if not is_frame(each)]
    # A frame's graph is costly to build, and only its leaves can hold futures.
    nodes = [node for frame in frames for node in frame.expr.walk()]
    graphs = [node.__dask_graph__() for node in nodes if type(node).__name__ == "FromGraph"]
    return optional("distributed", "dask").futures_of([*graphs, *arrays])


@contextmanager
def _own_client(n_jobs: int | None) -> Iterator[Any]:
    """A Client with a cluster of one worker, on loopback.

    It runs in this process, so a script needs no main guard. It is not the default, so no other thread takes it.
    """
    distributed = optional("distributed", "dask")
    threads = thread_count(n_jobs)
    with CONFIG_LOCK:  # two that start at once race in distributed's own imports
        own = distributed.LocalCluster(
            processes=False,
            n_workers=1,
            threads_per_worker=threads,
            memory_limit=0,
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        )
    with own, distributed.Client(own, set_as_default=False) as client:
        yield client


def _require_open(client: Any) -> None:
    if client.status in ("closing", "closed"):
        raise RuntimeError(
            "The Dask Client is closed, or has lost its scheduler. Start another, and persist the data again if it was."
        )
