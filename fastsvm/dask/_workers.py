"""The rows and the solver's state on each worker, and calls to all the workers at once.

A worker's data is the result of an ordinary task, and later tasks keep their state in it. If the worker is
lost, Dask computes the data again, without that state. Each call names the call before it, so a worker
that has missed one says so, and never answers from a stale state. Each call also names the data's token,
because data that is computed again may have other rows, or another order.
"""

import pickle
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, is_sparse
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.optional import optional
from fastsvm.dask._cluster import MOST_ATTEMPTS, CaughtWarning, ChangedDataError, Cluster, Result, allow_large_graphs


class LostStateError(Exception):
    """Some worker no longer has the state that the last call left."""


@dataclass
class WorkerData:
    """One worker's rows, and the solver's state for them."""

    X: Data
    y: Array
    signed_weights: Floats  # as given
    rows: Indices  # their numbers in the whole data
    n_jobs: int | None
    warnings: list[CaughtWarning]  # from validating the data
    token: str = ""  # Dask's hash of the data

    def __post_init__(self) -> None:
        if not self.token:
            self.token = optional("dask.base", "dask").tokenize(*self._arrays())
        self.weights = self.signed_weights.clip(min=0)
        self.last_call: str | None = None
        self.state: Any = None
        self.lock = threading.Lock()  # a call that the driver gave up on may still be running
        n_jobs = self.n_jobs or _this_worker().state.nthreads
        self.team = Team(thread_count(n_jobs))

    def answer(self, call_id: str, previous_id: str | None, message: bytes, own: bytes) -> bytes | None:
        """The pickled result of a call, or None if the call that it builds on was not the last one here."""
        with self.lock:
            if previous_id not in (None, self.last_call):
                return None
            function, shared = pickle.loads(message)
            own_arguments = pickle.loads(own)
            self.last_call = None  # a call that fails leaves no state to build on
            with self.team:
                result = function(self, *shared, *own_arguments)
                reply = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
            self.last_call = call_id
        return reply

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the data without the state, for when Dask moves or spills it."""
        return WorkerData, (self.X, self.y, self.signed_weights, self.rows, self.team.size, self.warnings, self.token)

    def __sizeof__(self) -> int:
        return self.weights.nbytes + sum(array.nbytes for array in self._arrays())

    def _arrays(self) -> list[Array]:
        matrix = [self.X.data, self.X.indices, self.X.indptr] if is_sparse(self.X) else [self.X]
        return [*matrix, self.y, self.signed_weights]


class Workers:
    """The driver's handle on the workers of one fit. `data` has the future of each one's WorkerData."""

    def __init__(self, cluster: Cluster, data: list[Any], addresses: Sequence[str]) -> None:
        self.cluster = cluster
        self.data = data
        self.addresses = addresses
        self.last_call: str | None = None
        self.tokens: Sequence[str | None] = [None] * len(data)
        self.traffic = Counter(workers=len(data), losses=cluster.restarts)

    def call(
        self, function: Callable[..., Result], *shared: Any, each: Sequence[Any] | None = None, needs_state: bool = True
    ) -> list[Result]:
        """Run function(data, *shared) on every worker, with that worker's item of `each` as a last argument."""
        call_id = uuid4().hex
        previous_id = self.last_call if needs_state else None
        self.last_call = call_id
        message = pickle.dumps((function, shared), pickle.HIGHEST_PROTOCOL)
        own = [pickle.dumps(() if each is None else (each[k],)) for k in range(len(self.data))]
        replies = self._exchange(call_id, previous_id, message, own)
        sent = sum(len(message) + len(item) for item in own)
        received = sum(len(reply) for reply in replies if reply is not None)
        self.traffic.update(round_trips=1, bytes_out=sent, bytes_back=received)
        if None in replies:
            raise LostStateError
        return [pickle.loads(reply) for reply in replies]

    def retry(self, attempt: Callable[[], Result], after_loss: Callable[[], Result] | None = None) -> Result:
        """Run `attempt`. Whenever a worker loses its state, run `after_loss`, or without one `attempt` again."""
        for _ in range(MOST_ATTEMPTS):
            try:
                return attempt()
            except LostStateError:
                self.traffic["losses"] += 1
                attempt = after_loss or attempt
        raise RuntimeError(
            "The workers keep losing their shards, so the fit cannot go on. They may be short of memory and "
            "spilling to disk: add workers, or raise their memory_limit."
        )

    def _exchange(self, call_id: str, previous_id: str | None, message: Any, own: list[bytes]) -> list[Any]:
        """Send a call to every worker, and wait for their pickled replies."""
        client = self.cluster.client
        is_pinned = previous_id is not None  # an idle worker must not steal a call that needs another's state
        futures = []
        with allow_large_graphs():
            if len(own) > 2:  # it crosses the driver's link once, and the workers pass it on
                message = client.submit(bytes, message, key=f"fastsvm-message-{call_id}")
            for k, address in enumerate(self.addresses):
                call = (call_id, previous_id, message, own[k])
                future = client.submit(
                    _run_call,
                    self.data[k],
                    self.tokens[k],
                    *call,
                    key=f"fastsvm-call-{call_id}-{k}",
                    workers=[address],
                    allow_other_workers=not is_pinned,
                )
                futures.append(future)

        def require_same_workers() -> None:
            if is_pinned and not set(self.addresses).issubset(client.nthreads()):
                raise LostStateError

        try:
            answers = self.cluster.gather(futures, "the workers to take a step of the fit", require_same_workers)
        finally:
            for future in futures:
                future.release()
        self.addresses, self.tokens, replies = zip(*answers, strict=True)
        return list(replies)


def _run_call(data: WorkerData, token: str | None, *call: Any) -> tuple[str, str, bytes | None]:
    """Answer a call on a worker. Returns the worker's address, its data's token, and the reply."""
    if token not in (None, data.token):
        raise ChangedDataError
    return _this_worker().address, data.token, data.answer(*call)


def _this_worker() -> Any:
    return optional("distributed", "dask").get_worker()
