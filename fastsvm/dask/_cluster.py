"""Running jobs on a cluster, and waiting for it without hanging in silence."""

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
from fastsvm._runtime.errors import warn
from fastsvm._runtime.optional import optional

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
                require_open(self.client)
                check()
                self._log_long_wait(time.monotonic() - began, what)
            require_open(self.client)  # closing it cancels its futures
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
            if default_client() is not self.client:
                stack.enter_context(CONFIG_LOCK)
                stack.enter_context(self.client.as_current())
            yield


@contextmanager
def allow_large_graphs() -> Iterator[None]:
    """Silence Dask's warning about a large graph: rows and models are sent in one on purpose."""
    with FILTERS_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def default_client() -> Any:
    """The Client that Dask would use, or None."""
    with suppress(ValueError):
        return optional("distributed", "dask").get_client()
    return None


def require_open(client: Any) -> None:
    if client.status in ("closing", "closed"):
        raise RuntimeError(
            "The Dask Client is closed, or has lost its scheduler. Start another, and persist the data again if it was."
        )
