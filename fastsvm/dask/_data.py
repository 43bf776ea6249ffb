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


def require_matrix(X: Any) -> Any:
    if is_collection(X) and X.ndim != 2:
        raise ValueError(f"Expected a 2D array or a frame for X, got {X.ndim}D. Reshape it to (rows, features).")
    return X


class Partitioned(NamedTuple):
    """X, y or the weights: futures of its partitions, and the row at which each starts."""

    futures: list[Any]
    bounds: Array

    def slices(self, start: int, stop: int) -> list[PartitionSlice]:
        lows, highs = (np.clip(edge, self.bounds[:-1], self.bounds[1:]) - self.bounds[:-1] for edge in (start, stop))
        sizes = np.diff(self.bounds)
        return [(self.futures[k], int(sizes[k]), int(lows[k]), int(highs[k])) for k in np.flatnonzero(highs > lows)]


def compute_inputs(
    cluster: Cluster, X: Any, y: Any, sample_weight: Any
) -> AbstractContextManager[dict[str, Partitioned]]:
    """The inputs on the workers, paired row by row. A weight that is one number for all rows is left out."""
    if y is None:
        as_vector(y, 0)
    is_uniform = sample_weight is None or np.isscalar(sample_weight) or getattr(sample_weight, "ndim", 1) == 0
    given = {"X": require_matrix(X), "y": y} | ({} if is_uniform else {"sample_weight": sample_weight})
    return _computed(cluster, given)


def require_paired(given: dict[str, Any], cluster: Cluster) -> None:
    """Computes the inputs, only to check that each pairs with the one named "X"."""
    with _computed(cluster, given):
        pass


@contextmanager
def _computed(cluster: Cluster, given: dict[str, Any]) -> Iterator[dict[str, Partitioned]]:
    """If a worker is lost, a recomputed X may no longer pair with y, so the block then ends in ChangedDataError."""
    client, n_workers, last_loss = cluster.client, len(cluster.require_workers()), cluster.last_loss()
    with cluster.as_current():
        inputs = {name: InputGraph.of(values, n_workers) for name, values in share_ancestors(given).items()}
    graph = {key: task for each in inputs.values() for key, task in each.graph.items()}
    check = OrderCheck(inputs, graph)
    keys = [[each.keys for each in inputs.values()], list(check.keys.values())]
    with allow_large_graphs():
        partitions, fingerprints = client.get(graph, keys, sync=False)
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
    if not (rows := inputs["X"].bounds[-1]):
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    for name, each in inputs.items():
        if each.bounds[-1] != rows:
            sizes = f"{rows} and {each.bounds[-1]}"
            raise ValueError(f"X and {name} have inconsistent numbers of samples: {sizes}. {LENGTH_ADVICE}")


@contextmanager
def distribute(cluster: Cluster, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Iterator[Workers]:
    """Each worker joins its partitions of X, and the same rows of y and the weights, into one WorkerData."""
    client, data = cluster.client, list[Any]()
    try:
        with compute_inputs(cluster, X, y, sample_weight) as inputs:
            rows = inputs["X"]
            assigned = _assign_partitions(rows, client.who_has(rows.futures), cluster.require_workers())
            for address, partitions in assigned.items():
                spans = [(int(rows.bounds[k]), int(rows.bounds[k + 1])) for k in partitions]
                slices = {name: [part for span in spans for part in inputs[name].slices(*span)] for name in inputs}
                task = _make_worker_data, n_jobs, spans, {"sample_weight": sample_weight} | slices
                data.append(client.submit(*task, pure=False, workers=[address], allow_other_workers=True))
            workers = Workers(cluster, data, list(assigned))
            cluster.warnings += chain(*workers.call(attrgetter("warnings"), needs_state=False))
        yield workers
    finally:
        for future in data:  # frees the workers' memory, even if a traceback keeps `workers`
            future.release()


def _assign_partitions(X: Partitioned, who_has: dict[Any, Any], threads: dict[str, int]) -> dict[str, list[int]]:
    """Largest first, each partition stays where it is, unless that would overload its worker."""
    sizes, assigned = np.diff(X.bounds), {address: list[int]() for address in threads}
    loads, limit = dict.fromkeys(threads, 0.0), MOST_IMBALANCE * X.bounds[-1] / sum(threads.values())  # rows a thread
    for k in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        holders = [address for address in who_has.get(X.futures[k].key, ()) if address in loads]
        with_room = [address for address in holders if loads[address] + sizes[k] / threads[address] <= limit]
        address = min(with_room or loads, key=loads.__getitem__)
        assigned[address].append(k)
        loads[address] += sizes[k] / threads[address]
    return {address: sorted(partitions) for address, partitions in assigned.items() if partitions}


def _make_worker_data(n_jobs: int | None, spans: list[tuple[int, int]], slices: dict[str, Any]) -> WorkerData:
    rows, weights = np.concatenate([np.arange(*span) for span in spans]), slices["sample_weight"]
    with FILTERS_LOCK, warnings.catch_warnings(record=True, action="always") as caught:
        matrices = [
            as_matrix(_unchanged(partition, size), f"X (from row {start} on)")
            for (partition, size, _, _), (start, _) in zip(slices["X"], spans, strict=True)
        ]
        y = as_vector(join_slices(slices["y"]), len(rows))
        weights = as_signed_weights(join_slices(weights) if isinstance(weights, list) else weights, len(rows))
        without_negatives(weights, "sample_weight")  # for its warning
    X = matrices[0] if len(matrices) == 1 else stack_rows(*matrices)
    return WorkerData(X, y, weights, rows, n_jobs, [(str(each.message), each.category) for each in caught])


def join_slices(slices: list[PartitionSlice]) -> Array:
    return np.concatenate([np.asarray(_unchanged(part, size))[start:stop] for part, size, start, stop in slices])


def _unchanged(partition: Any, size: int) -> Any:
    if count_rows(partition) != size:
        raise ChangedDataError
    return partition
