"""Shards on workers, and calls to all of them at once.

A shard is the result of an ordinary task, which later tasks change in place. If its worker is lost,
Dask makes it again from the data, without that state. Each call names the call that it follows, so a
shard that has missed one says so, and never answers from a stale state. Each call also names the hash
of the shard's data, because data that is computed again may have other rows, or another order.
"""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from fastsvm._core.runtime import Team
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, is_sparse
from fastsvm._runtime.config import thread_count
from fastsvm._runtime.optional import optional
from fastsvm.dask._cluster import MOST_LOSSES, Caught, ChangedDataError, Cluster, Result, submitting


class LostShardError(Exception):
    """Some shard no longer has the state that the last call left."""


@dataclass
class Holding:
    """One worker's share of the data, and the solver's state for it."""

    X: Data
    y: Array
    weights: Floats
    rows: Indices  # their numbers in the whole data
    n_jobs: int | None
    warnings: list[Caught]  # from checking the data
    token: str = ""

    def __post_init__(self) -> None:
        self.token = self.token or optional("dask.base", "dask").tokenize(*self._arrays())
        self.last_call: str | None = None
        self.state: Any = None
        self.lock = threading.Lock()  # a call that the driver gave up on may still be running
        self.team = Team(thread_count(self.n_jobs or optional("distributed", "dask").get_worker().state.nthreads))

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask may move or spill it. Only the data goes along."""
        return Holding, (self.X, self.y, self.weights, self.rows, self.team.size, self.warnings, self.token)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self._arrays())

    def _arrays(self) -> list[Array]:
        matrix = [self.X.data, self.X.indices, self.X.indptr] if is_sparse(self.X) else [self.X]
        return [*matrix, self.y, self.weights]


class Fleet:
    def __init__(self, cluster: Cluster, holdings: list[Any], addresses: Sequence[str]) -> None:
        self.cluster, self.holdings, self.addresses = cluster, holdings, addresses
        self.last_call: str | None = None
        self.tokens: Sequence[str | None] = [None] * len(holdings)
        self.traffic = {"shards": len(holdings), "round_trips": 0, "bytes_out": 0, "bytes_back": 0}
        self.traffic["losses"] = cluster.restarts

    def call(
        self, function: Callable[..., Result], *shared: Any, each: Sequence[Any] | None = None, afresh: bool = False
    ) -> list[Result]:
        """function(holding, *shared), with an item of `each` added. `afresh`: it relies on no state."""
        name, after = uuid4().hex, None if afresh else self.last_call
        self.last_call, message = name, pickle.dumps((function, shared), pickle.HIGHEST_PROTOCOL)
        notes = [pickle.dumps(() if each is None else (each[k],)) for k in range(len(self.holdings))]
        replies = self._exchange(name, after, message, notes)
        self.traffic["round_trips"] += 1
        self.traffic["bytes_out"] += sum(len(message) + len(note) for note in notes)
        self.traffic["bytes_back"] += sum(len(reply or b"") for reply in replies)
        if None in replies:
            raise LostShardError
        return [pickle.loads(reply) for reply in replies]

    def persist(self, attempt: Callable[[], Result], recover: Callable[[], object]) -> Result:
        """`attempt`, and after each loss `recover` and another."""
        for losses in range(MOST_LOSSES):
            try:
                if losses:
                    self.traffic["losses"] += 1
                    recover()
                return attempt()
            except LostShardError:
                pass
        raise RuntimeError(
            "The workers keep losing their shards, so the fit cannot go on. They may be short of memory and "
            "spilling to disk: add workers, or raise their memory_limit."
        )

    def _exchange(self, name: str, after: str | None, message: Any, notes: list[bytes]) -> list[Any]:
        """A call that needs a shard's state is tied to its worker, or else an idle worker could steal it."""
        client, is_tied = self.cluster.client, after is not None
        with submitting():
            if len(notes) > 2:  # it crosses the driver's link once, and the workers pass it on
                message = client.submit(bytes, message, key=f"fastsvm-message-{name}")
            futures = [
                client.submit(
                    _serve,
                    *(holding, self.tokens[k], name, after, message, note),
                    key=f"fastsvm-call-{name}-{k}",
                    workers=[address],
                    allow_other_workers=not is_tied,
                )
                for k, (holding, address, note) in enumerate(zip(self.holdings, self.addresses, notes, strict=True))
            ]

        def require_workers() -> None:
            if is_tied and not client.nthreads().keys() >= set(self.addresses):
                raise LostShardError

        try:
            answers = self.cluster.gather(futures, "the workers to take a step of the fit", require_workers)
        finally:
            for future in futures:
                future.release()
        self.addresses, self.tokens, replies = zip(*answers, strict=True)
        return list(replies)


def _serve(
    holding: Holding, token: str | None, name: str, after: str | None, message: bytes, note: bytes
) -> tuple[str, str, bytes | None]:
    if token not in (None, holding.token):
        raise ChangedDataError
    sender = optional("distributed", "dask").get_worker().address, holding.token
    with holding.lock:
        if after is not None and holding.last_call != after:
            return *sender, None
        (function, shared), holding.last_call = pickle.loads(message), None
        with holding.team:
            reply = pickle.dumps(function(holding, *shared, *pickle.loads(note)), pickle.HIGHEST_PROTOCOL)
        holding.last_call = name
    return *sender, reply
