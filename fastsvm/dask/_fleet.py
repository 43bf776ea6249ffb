"""Shards on workers, and calls to all of them at once.

A shard is the result of an ordinary task, which later tasks change in place. If its worker is lost,
Dask makes it again from the data, without that state. Each call names the call that it follows, so a
shard that has missed one says so, and never answers from a stale state.
"""

from __future__ import annotations

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import uuid4

from fastsvm._config import thread_count
from fastsvm._core.team import Team
from fastsvm._extras import optional
from fastsvm._types import Array, Data, Floats, Indices

MOST_LOSSES = 10  # in a row, with no progress between them
Result = TypeVar("Result")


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

    def __post_init__(self) -> None:
        self.last_call: str | None = None
        self.state: Any = None
        self.team = Team(thread_count(self.n_jobs or optional("distributed", "dask").get_worker().state.nthreads))

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask may move or spill it. Only the data goes along."""
        return Holding, (self.X, self.y, self.weights, self.rows, self.team.size)

    def __sizeof__(self) -> int:
        return int(self.X.size * self.X.dtype.itemsize)


@contextmanager
def cluster(n_jobs: int | None) -> Iterator[Any]:
    """The current Client, or else one of our own. That one runs in this process, so a script needs no main guard."""
    distributed = optional("distributed", "dask")
    try:
        client = distributed.get_client()
    except ValueError:
        client = None
    if client is not None:
        yield client
        return
    options = {"n_workers": 1, "threads_per_worker": thread_count(n_jobs), "memory_limit": 0}
    with (
        distributed.LocalCluster(processes=False, dashboard_address="127.0.0.1:0", **options) as own,
        distributed.Client(own) as client,
    ):
        yield client


class Fleet:
    def __init__(self, client: Any, holdings: list[Any], addresses: list[str]) -> None:
        self.client, self.holdings, self.addresses = client, holdings, addresses
        self.last_call: str | None = None
        self.traffic = {"shards": len(holdings), "round_trips": 0, "bytes_out": 0, "bytes_back": 0, "losses": 0}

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
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if len(notes) > 2:  # it crosses the driver's link once, and the workers pass it on
                message = self.client.submit(bytes, message, key=f"fastsvm-message-{name}")
            futures = [
                self.client.submit(
                    _serve,
                    *(holding, name, after, message, note),
                    key=f"fastsvm-call-{name}-{k}",
                    workers=[address],
                    allow_other_workers=True,
                )
                for k, (holding, address, note) in enumerate(zip(self.holdings, self.addresses, notes, strict=True))
            ]
        addresses, replies = zip(*self.client.gather(futures), strict=True)
        self.addresses = list(addresses)
        return list(replies)


def _serve(holding: Holding, name: str, after: str | None, message: bytes, note: bytes) -> tuple[str, bytes | None]:
    address = optional("distributed", "dask").get_worker().address
    if after is not None and holding.last_call != after:
        return address, None
    (function, shared), holding.last_call = pickle.loads(message), None
    with holding.team:
        reply = pickle.dumps(function(holding, *shared, *pickle.loads(note)), pickle.HIGHEST_PROTOCOL)
    holding.last_call = name
    return address, reply
