"""Finding the cluster that a fit runs on, or starting one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from fastsvm._runtime.config import thread_count
from fastsvm._runtime.optional import optional
from fastsvm.dask._cluster import CONFIG_LOCK, Cluster, default_client, require_open
from fastsvm.dask._graph import is_frame


@contextmanager
def connect(n_jobs: int | None, collections: list[Any]) -> Iterator[Cluster]:
    """The cluster that runs this task, or holds the data, or is the current one. Failing those, one of our own."""
    distributed = optional("distributed", "dask")
    with ExitStack() as stack:
        if _is_in_task():
            client = stack.enter_context(distributed.worker_client())  # gives this task's thread back meanwhile
        else:
            client = _chosen_client(collections) or stack.enter_context(_own_client(n_jobs))
        require_open(client)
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


def _chosen_client(collections: list[Any]) -> Any:
    """The Client that holds the data, or else the configured one, or else the default. There may be none."""
    distributed = optional("distributed", "dask")
    choices = [future.client for future in _futures_in(collections)]
    choices.append(optional("dask", "dask").config.get("scheduler", None))
    for choice in choices:
        if isinstance(choice, distributed.Client):
            return choice
    return default_client()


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
