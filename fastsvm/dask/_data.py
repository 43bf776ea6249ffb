"""From collections, however they are partitioned, to validated rows of X, y and the weights on each worker."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, count_rows, stack_rows
from fastsvm._validation.arrays import as_matrix, as_vector
from fastsvm._validation.weights import as_signed_weights, without_negatives
from fastsvm.dask._cluster import FILTERS_LOCK, ChangedDataError, Cluster, allow_large_graphs
from fastsvm.dask._graph import InputGraph, is_collection, share_ancestors
from fastsvm.dask._order import OrderCheck
from fastsvm.dask._workers import WorkerData, Workers

MOST_IMBALANCE = 1.25  # a worker with more than this times its share of the rows gives up partitions
LENGTH_ADVICE = "Pass one value per row. If they are a random choice of a frame's rows, persist that frame first."
PartitionSlice = tuple[Any, int, int, int]  # a partition, its length, and a start and a stop within it
Span = tuple[int, int]  # a start and a stop among all the rows


def require_matrix(X: Any) -> Any:
    if is_collection(X) and X.ndim != 2:
        raise ValueError(f"Expected a 2D array or a frame for X, got {X.ndim}D. Reshape it to (rows, features).")
    return X


class Partitioned(NamedTuple):
    """X, y or the weights: futures of its partitions, and the row at which each starts."""

    futures: list[Any]
    bounds: Array  # (partitions + 1,)

    @property
    def rows(self) -> int:
        return int(self.bounds[-1])

    def span(self, partition: int) -> Span:
        return int(self.bounds[partition]), int(self.bounds[partition + 1])

    def slices(self, start: int, stop: int) -> list[PartitionSlice]:
        """The pieces of partitions that make up the rows from `start` to `stop`."""
        firsts = self.bounds[:-1]
        sizes = np.diff(self.bounds)
        lows = np.clip(start - firsts, 0, sizes)
        highs = np.clip(stop - firsts, 0, sizes)
        overlapping = np.flatnonzero(highs > lows)
        return [(self.futures[k], int(sizes[k]), int(lows[k]), int(highs[k])) for k in overlapping]


def compute_inputs(
    cluster: Cluster, X: Any, y: Any, sample_weight: Any
) -> AbstractContextManager[dict[str, Partitioned]]:
    """The inputs on the workers, paired row by row. A weight that is one number for all rows is left out."""
    if y is None:
        as_vector(y, 0)  # raises the usual error
    is_uniform = sample_weight is None or np.isscalar(sample_weight) or getattr(sample_weight, "ndim", 1) == 0
    given = {"X": require_matrix(X), "y": y}
    if not is_uniform:
        given["sample_weight"] = sample_weight
    return _computed(cluster, given)


def require_paired(given: dict[str, Any], cluster: Cluster) -> None:
    """Computes the inputs, only to check that each pairs with the one named "X"."""
    with _computed(cluster, given):
        pass


@contextmanager
def _computed(cluster: Cluster, given: dict[str, Any]) -> Iterator[dict[str, Partitioned]]:
    """Compute the inputs in one graph, and check that they pair. They are released when the block ends.

    If a worker is lost, a recomputed X may no longer pair with y, so the block then ends in ChangedDataError.
    """
    client = cluster.client
    n_workers = len(cluster.require_workers())
    last_loss = cluster.last_loss()
    with cluster.as_current():
        inputs = {name: InputGraph.of(values, n_workers) for name, values in share_ancestors(given).items()}
    graph = {key: task for each in inputs.values() for key, task in each.graph.items()}
    check = OrderCheck(inputs, graph)
    partition_keys = [each.keys for each in inputs.values()]
    fingerprint_keys = list(check.keys.values())
    with allow_large_graphs():
        partitions, fingerprints = client.get(graph, [partition_keys, fingerprint_keys], sync=False)
    counts = [client.map(count_rows, futures, pure=False) for futures in partitions]
    try:
        lengths, results = cluster.gather([counts, fingerprints], "the partitions of X and y to be computed")
        computed = {
            name: Partitioned(futures, np.cumsum([0, *sizes]))
            for name, futures, sizes in zip(inputs, partitions, lengths, strict=True)
        }
        _require_no_loss(cluster, last_loss)
        _require_same_lengths(computed)
        check.require_paired(client, results)
        yield computed
        _require_no_loss(cluster, last_loss)
    finally:
        for future in chain(*partitions, *fingerprints, *counts):
            future.release()


def _require_no_loss(cluster: Cluster, last_loss: float) -> None:
    if cluster.last_loss() > last_loss:
        raise ChangedDataError


def _require_same_lengths(inputs: dict[str, Partitioned]) -> None:
    rows = inputs["X"].rows
    if not rows:
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    for name, each in inputs.items():
        if each.rows != rows:
            sizes = f"{rows} and {each.rows}"
            raise ValueError(f"X and {name} have inconsistent numbers of samples: {sizes}. {LENGTH_ADVICE}")


@contextmanager
def distribute(cluster: Cluster, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Iterator[Workers]:
    """Each worker joins its partitions of X, and the same rows of y and the weights, into one WorkerData."""
    client = cluster.client
    data = []
    try:
        with compute_inputs(cluster, X, y, sample_weight) as inputs:
            rows = inputs["X"]
            assigned = _assign_partitions(rows, client.who_has(rows.futures), cluster.require_workers())
            for address, partitions in assigned.items():
                spans = [rows.span(k) for k in partitions]
                slices = {"sample_weight": sample_weight}  # stays only if it is one number for all rows
                for name, each in inputs.items():
                    slices[name] = [piece for span in spans for piece in each.slices(*span)]
                future = client.submit(
                    _make_worker_data, n_jobs, spans, slices, pure=False, workers=[address], allow_other_workers=True
                )
                data.append(future)
            workers = Workers(cluster, data, list(assigned))
            for caught in workers.call(attrgetter("warnings"), needs_state=False):
                cluster.warnings.extend(caught)
        yield workers
    finally:
        for future in data:  # frees the workers' memory, even if a traceback keeps `workers`
            future.release()


def _assign_partitions(X: Partitioned, who_has: dict[Any, Any], threads: dict[str, int]) -> dict[str, list[int]]:
    """Each worker's partitions. Largest first, each stays where it is, unless that would overload its worker."""
    sizes = np.diff(X.bounds)
    largest_first = [k for k in np.argsort(-sizes, kind="stable").tolist() if sizes[k]]
    assigned: dict[str, list[int]] = {address: [] for address in threads}
    loads = dict.fromkeys(threads, 0.0)  # rows a thread
    most_load = MOST_IMBALANCE * X.rows / sum(threads.values())
    for k in largest_first:
        holders = [address for address in who_has.get(X.futures[k].key, ()) if address in loads]
        with_room = [address for address in holders if loads[address] + sizes[k] / threads[address] <= most_load]
        candidates = with_room or list(threads)
        address = min(candidates, key=lambda each: loads[each])
        assigned[address].append(k)
        loads[address] += sizes[k] / threads[address]
    return {address: sorted(partitions) for address, partitions in assigned.items() if partitions}


def _make_worker_data(n_jobs: int | None, spans: list[Span], slices: dict[str, Any]) -> WorkerData:
    """Validate and join one worker's slices. It runs there, so it keeps the warnings for the driver to give."""
    rows = np.concatenate([np.arange(start, stop) for start, stop in spans])
    with FILTERS_LOCK, warnings.catch_warnings(record=True, action="always") as caught:
        matrices = []
        for (partition, size, _, _), (start, _) in zip(slices["X"], spans, strict=True):
            matrices.append(as_matrix(_unchanged(partition, size), f"X (from row {start} on)"))
        y = as_vector(join_slices(slices["y"]), len(rows))
        weights = slices["sample_weight"]
        if isinstance(weights, list):
            weights = join_slices(weights)
        weights = as_signed_weights(weights, len(rows))
        without_negatives(weights, "sample_weight")  # for its warning
    X = matrices[0] if len(matrices) == 1 else stack_rows(*matrices)
    messages = [(str(each.message), each.category) for each in caught]
    return WorkerData(X, y, weights, rows, n_jobs, messages)


def join_slices(slices: list[PartitionSlice]) -> Array:
    """One array of the slices, whose partitions have been computed."""
    pieces = []
    for partition, size, start, stop in slices:
        values = np.asarray(_unchanged(partition, size))
        pieces.append(values[start:stop])
    return np.concatenate(pieces)


def _unchanged(partition: Any, size: int) -> Any:
    """The partition, which must have as many rows as when it was counted."""
    if count_rows(partition) != size:
        raise ChangedDataError
    return partition
