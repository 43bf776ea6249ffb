"""Computing X, y and the weights on the cluster, so that they pair row by row however they are partitioned."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, count_rows
from fastsvm._validation.arrays import as_vector
from fastsvm.dask._ancestors import share_ancestors
from fastsvm.dask._cluster import ChangedDataError, Cluster, allow_large_graphs
from fastsvm.dask._graph import InputGraph, is_collection
from fastsvm.dask._order import OrderCheck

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
    """Compute the inputs, only to check that each pairs with the one named "X"."""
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


def join_slices(slices: list[PartitionSlice]) -> Array:
    """One array of the slices, whose partitions have been computed."""
    pieces = []
    for partition, size, start, stop in slices:
        values = np.asarray(unchanged(partition, size))
        pieces.append(values[start:stop])
    return np.concatenate(pieces)


def unchanged(partition: Any, size: int) -> Any:
    """The partition, which must have as many rows as when it was counted."""
    if count_rows(partition) != size:
        raise ChangedDataError
    return partition
