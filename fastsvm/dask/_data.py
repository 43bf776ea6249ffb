"""From collections, however they are partitioned, to one shard on each worker and a census of them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fastsvm._kernels.gamma import Moments
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, count_rows, is_sparse, median_row, stack_rows, to_csr
from fastsvm._validation.arrays import as_matrix, as_targets, as_vector
from fastsvm._validation.labels import distinct_labels, require_trainable
from fastsvm._validation.weights import as_some_weights, as_weights
from fastsvm.dask._cluster import FILTERS_LOCK, ChangedDataError, Cluster, submitting
from fastsvm.dask._fleet import Fleet, Holding
from fastsvm.dask._graph import Partitions, is_collection, share_ancestors
from fastsvm.dask._order import OrderCheck

UNFAIR_SHARE = 1.25  # a worker that has more than this times its share hands partitions on
Piece = tuple[Any, int, int, int]  # a partition, its length, and the start and stop of some of its rows


def require_matrix(X: Any) -> Any:
    if is_collection(X) and X.ndim != 2:
        raise ValueError(f"Expected a 2D array or a frame for X, got {X.ndim}D. Reshape it to (rows, features).")
    return X


class Column(NamedTuple):
    """X, y or the weights: futures of its partitions, and the row at which each starts."""

    parts: list[Any]
    bounds: Array

    def between(self, start: int, stop: int) -> list[Piece]:
        lows, highs = (np.clip(edge, self.bounds[:-1], self.bounds[1:]) - self.bounds[:-1] for edge in (start, stop))
        sizes = np.diff(self.bounds)
        return [(self.parts[k], int(sizes[k]), int(lows[k]), int(highs[k])) for k in np.flatnonzero(highs > lows)]


@contextmanager
def load(cluster: Cluster, X: Any, y: Any, sample_weight: Any) -> Iterator[dict[str, Column]]:
    """The inputs on the workers, paired row by row. A weight that is one number for all rows is left out.

    After a loss, a new X could stand beside an old y. So whatever was made from them meanwhile is then void.
    """
    if y is None:
        as_vector(y, 0)
    given = {"X": require_matrix(X), "y": y} | ({"sample_weight": sample_weight} if _is_column(sample_weight) else {})
    client, pieces, last_loss = cluster.client, len(cluster.require_workers()), cluster.last_loss()
    with cluster.as_current():
        inputs = {name: Partitions.of(values, pieces) for name, values in share_ancestors(given).items()}
    graph = {key: task for each in inputs.values() for key, task in each.graph.items()}
    check = OrderCheck(inputs, graph)
    keys = [[each.keys for each in inputs.values()], list(check.keys.values())]
    with submitting():
        parts, evidence = client.get(graph, keys, sync=False)
    counts = [client.map(count_rows, futures, pure=False) for futures in parts]
    try:
        lengths, results = cluster.gather([counts, evidence], "the partitions of X and y to be computed")
        columns = {
            name: Column(futures, np.cumsum([0, *sizes]))
            for name, futures, sizes in zip(inputs, parts, lengths, strict=True)
        }
        _require_no_loss(cluster, last_loss)
        _require_same_lengths(columns)
        check.require_paired(
            cluster, dict(zip(check.keys, results, strict=True)), dict(zip(inputs, lengths, strict=True))
        )
        yield columns
        _require_no_loss(cluster, last_loss)
    finally:
        for futures in (*parts, *evidence, *counts):
            for future in futures:
                future.release()


def _is_column(sample_weight: Any) -> bool:
    return not (sample_weight is None or np.isscalar(sample_weight) or getattr(sample_weight, "ndim", 1) == 0)


def _require_no_loss(cluster: Cluster, last_loss: float) -> None:
    if cluster.last_loss() > last_loss:
        raise ChangedDataError


def _require_same_lengths(columns: dict[str, Column]) -> None:
    if not (rows := columns["X"].bounds[-1]):
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    for name, column in columns.items():
        if column.bounds[-1] != rows:
            sizes = f"{rows} and {column.bounds[-1]}"
            raise ValueError(f"X and {name} have inconsistent numbers of samples: {sizes}. Pass one value per row.")


@contextmanager
def distribute(cluster: Cluster, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Iterator[Fleet]:
    client, holdings = cluster.client, list[Any]()
    try:
        with load(cluster, X, y, sample_weight) as columns:
            rows = columns["X"]
            shares = _share_out(rows, client.who_has(rows.parts), cluster.require_workers())
            for address, members in shares.items():
                spans = [(int(rows.bounds[k]), int(rows.bounds[k + 1])) for k in members]
                pieces = {
                    name: [piece for span in spans for piece in column.between(*span)]
                    for name, column in columns.items()
                }
                arguments = n_jobs, spans, pieces["X"], pieces["y"], pieces.get("sample_weight", sample_weight)
                holdings.append(
                    client.submit(_hold, *arguments, pure=False, workers=[address], allow_other_workers=True)
                )
            fleet = Fleet(cluster, holdings, list(shares))
            cluster.warnings += chain(*fleet.call(attrgetter("warnings"), afresh=True))
        yield fleet
    finally:
        for holding in holdings:  # frees the workers' memory, even if a traceback keeps the fleet
            holding.release()


def _share_out(rows: Column, homes: dict[Any, Sequence[str]], threads: dict[str, int]) -> dict[str, list[int]]:
    """A partition stays where it is, unless its worker would then have an unfair share."""
    sizes, shares = np.diff(rows.bounds), {address: list[int]() for address in threads}
    loads, fair = dict.fromkeys(threads, 0.0), UNFAIR_SHARE * rows.bounds[-1] / sum(threads.values())
    for k in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        staying = [
            a for a in homes.get(rows.parts[k].key, ()) if a in loads and loads[a] + sizes[k] / threads[a] <= fair
        ]
        address = min(staying or loads, key=loads.__getitem__)
        shares[address].append(k)
        loads[address] += sizes[k] / threads[address]
    return {address: sorted(members) for address, members in shares.items() if members}


def _hold(
    n_jobs: int | None, spans: list[tuple[int, int]], parts: list[Piece], y: list[Piece], weights: Any
) -> Holding:
    rows = np.concatenate([np.arange(*span) for span in spans])
    with FILTERS_LOCK, warnings.catch_warnings(record=True, action="always") as caught:
        matrices = [
            as_matrix(_unchanged(part, size), f"X (from row {start} on)")
            for (part, size, _, _), (start, _) in zip(parts, spans, strict=True)
        ]
        targets = as_vector(join(y), len(rows))
        weights = as_some_weights(join(weights) if isinstance(weights, list) else weights, len(rows))
    X = matrices[0] if len(parts) == 1 else stack_rows(*matrices)
    return Holding(X, targets, weights, rows, n_jobs, [(str(each.message), each.category) for each in caught])


def join(pieces: list[Piece]) -> Array:
    return np.concatenate([np.asarray(_unchanged(part, size))[start:stop] for part, size, start, stop in pieces])


def _unchanged(part: Any, size: int) -> Any:
    if count_rows(part) != size:
        raise ChangedDataError
    return part


class Census(NamedTuple):
    """What the driver must know of the data."""

    moments: Moments
    columns: Indices  # those that a kernel fit works in: of wide sparse data, only the ones in use
    centre: Floats  # in those columns
    sample: Data  # one row
    classes: Array  # for a regression, a typical target
    counts: Floats  # of each class's rows
    totals: Floats  # of their weights


def take_census(fleet: Fleet, is_classifier: bool, most_classes: float = np.inf) -> Census:
    moments, own_columns, own_centres, samples, classes, counts, totals = zip(
        *fleet.call(_count, is_classifier, afresh=True), strict=True
    )
    if len({part.features for part in moments}) > 1:
        raise ValueError("The partitions of X have different numbers of columns. Give them all the same.")
    whole, weights = reduce(Moments.joined, moments), np.concatenate(totals)
    as_weights(weights, len(weights))
    if is_classifier:
        names, places = distinct_labels(np.concatenate(classes))
        require_trainable(names, whole.rows, most_classes)
    else:
        names, places = np.median(classes, axis=0), np.zeros(len(classes), np.intp)
    sums = (np.asarray(np.bincount(places, np.concatenate(parts)), np.float64) for parts in (counts, totals))
    columns = np.unique(np.concatenate(own_columns))
    centres = np.zeros((len(moments), len(columns)))
    for centre, own, values in zip(centres, own_columns, own_centres, strict=True):
        centre[np.searchsorted(columns, own)] = values
    return Census(whole, columns, median_row(centres), samples[0], names, *sums)


def _count(holding: Holding, is_classifier: bool) -> Census:
    X, y = holding.X, holding.y
    if is_classifier:
        classes, labels = distinct_labels(y)
    else:
        classes, labels = np.median(as_targets(y, len(y)), keepdims=True), np.zeros(len(y), np.intp)
    sums = (np.asarray(np.bincount(labels, weights), np.float64) for weights in (None, holding.weights))
    columns = np.union1d(X.indices, [0]) if is_sparse(X) and X.shape[1] > X.nnz else np.arange(X.shape[1])
    return Census(Moments.of(X), columns, median_row(narrowed(X, columns)), X[:1].copy(), classes, *sums)


def narrowed(X: Data, columns: Indices) -> Data:
    """`columns` has all of those in which X has a value."""
    if len(columns) == X.shape[1]:
        return X
    return to_csr((X.data, np.searchsorted(columns, X.indices), X.indptr), shape=(X.shape[0], len(columns)))


def widened(X: Data, columns: Indices, width: int) -> Data:
    return X if len(columns) == width else to_csr((X.data, columns[X.indices], X.indptr), shape=(X.shape[0], width))
