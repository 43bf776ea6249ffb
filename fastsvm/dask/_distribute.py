"""Dealing the partitions out to the workers, each of which validates and joins its own."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import stack_rows
from fastsvm._validation.arrays import as_matrix, as_vector
from fastsvm._validation.weights import as_signed_weights, without_negatives
from fastsvm.dask._cluster import FILTERS_LOCK, Cluster
from fastsvm.dask._data import Partitioned, Span, compute_inputs, join_slices, unchanged
from fastsvm.dask._workers import WorkerData, Workers

MOST_IMBALANCE = 1.25  # a worker with more than this times its share of the rows gives up partitions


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
            matrices.append(as_matrix(unchanged(partition, size), f"X (from row {start} on)"))
        y = as_vector(join_slices(slices["y"]), len(rows))
        weights = slices["sample_weight"]
        if isinstance(weights, list):
            weights = join_slices(weights)
        weights = as_signed_weights(weights, len(rows))
        without_negatives(weights, "sample_weight")  # for its warning
    X = matrices[0] if len(matrices) == 1 else stack_rows(*matrices)
    messages = [(str(each.message), each.category) for each in caught]
    return WorkerData(X, y, weights, rows, n_jobs, messages)
