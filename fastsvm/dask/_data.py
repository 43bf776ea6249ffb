"""From collections, however they are partitioned, to one shard on each worker and a census of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fastsvm._estimators.gamma import Moments
from fastsvm._estimators.inputs import as_matrix, as_some_weights, as_targets, as_vector, as_weights
from fastsvm._estimators.labels import distinct_labels, require_trainable
from fastsvm._extras import optional
from fastsvm._solve.kernel import median_row
from fastsvm._solve.spaces import count_rows, take
from fastsvm._types import Array, Data, Floats, is_sparse, stack_rows
from fastsvm.dask._fleet import Fleet, Holding

UNFAIR_SHARE = 1.25  # a worker that has more than this times its share hands partitions on


def is_collection(X: Any) -> bool:
    return hasattr(type(X), "to_delayed")


def whole_rows(X: Any) -> Any:
    """An array whose chunks span its width."""
    is_array = hasattr(X, "numblocks")
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if is_array and max(X.numblocks[1:], default=1) > 1 else X


def require_matrix(X: Any) -> Any:
    if is_collection(X) and X.ndim != 2:
        raise ValueError(f"Expected a 2D array or a frame for X, got {X.ndim}D. Reshape it to (rows, features).")
    return X


class _Column(NamedTuple):
    """X, y or the weights: futures of its partitions, and the row at which each starts."""

    parts: list[Any]
    bounds: Array

    @classmethod
    def of(cls, client: Any, values: Any, pieces: int) -> _Column:
        if hasattr(type(values), "key"):
            raise TypeError("A Future or a Delayed has no shape. Wrap it with dask.array.from_delayed.")
        if is_collection(values):
            parts = client.compute(list(np.ravel(np.array(whole_rows(values).to_delayed(), object))))
        else:
            values = (
                values.tocsr() if is_sparse(values) else values if hasattr(values, "iloc") else np.asanyarray(values)
            )
            delayed, shares = optional("dask", "dask").delayed, np.array_split(np.arange(count_rows(values)), pieces)
            parts = client.compute([delayed(take(values, rows), traverse=False) for rows in shares])
        return cls(parts, np.cumsum([0, *client.gather(client.map(count_rows, parts, pure=False))]))

    def between(self, start: int, stop: int) -> list[tuple[Any, int, int]]:
        lows, highs = (np.clip(edge, self.bounds[:-1], self.bounds[1:]) - self.bounds[:-1] for edge in (start, stop))
        return [(self.parts[k], int(lows[k]), int(highs[k])) for k in np.flatnonzero(highs > lows)]


def distribute(client: Any, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Fleet:
    if y is None:
        as_vector(y, 0)
    client.wait_for_workers(1)
    threads = client.nthreads()
    rows = _Column.of(client, require_matrix(X), len(threads))
    if not rows.bounds[-1]:
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    if sample_weight is not None and np.isscalar(sample_weight):
        sample_weight = np.full(rows.bounds[-1], sample_weight)
    others = [_Column.of(client, values, len(threads)) for values in (y, sample_weight) if values is not None]
    for name, other in zip(("y", "sample_weight"), others, strict=False):
        if other.bounds[-1] != rows.bounds[-1]:
            sizes = f"{rows.bounds[-1]} and {other.bounds[-1]}"
            raise ValueError(f"X and {name} have inconsistent numbers of samples: {sizes}. Pass one value per row.")
    shares, holdings = _share_out(rows, client.who_has(rows.parts), threads), []
    for address, members in shares.items():
        spans = [(int(rows.bounds[k]), int(rows.bounds[k + 1])) for k in members]
        pieces = [[piece for span in spans for piece in column.between(*span)] for column in others]
        parts, place = [rows.parts[k] for k in members], {"workers": [address], "allow_other_workers": True}
        holdings.append(client.submit(_hold, n_jobs, spans, parts, *pieces, pure=False, **place))
    return Fleet(client, holdings, list(shares))


def _share_out(rows: _Column, homes: dict[Any, Sequence[str]], threads: dict[str, int]) -> dict[str, list[int]]:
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
    n_jobs: int | None, spans: list[tuple[int, int]], parts: list[Any], y: list[Any], weights: Any = None
) -> Holding:
    matrices = [as_matrix(part, f"X (from row {start} on)") for part, (start, _) in zip(parts, spans, strict=True)]
    X, rows = matrices[0] if len(parts) == 1 else stack_rows(*matrices), np.concatenate([np.arange(*s) for s in spans])
    return Holding(
        X, as_vector(_join(y), len(rows)), as_some_weights(weights and _join(weights), len(rows)), rows, n_jobs
    )


def _join(pieces: list[tuple[Any, int, int]]) -> Array:
    return np.concatenate([np.asarray(part)[start:stop] for part, start, stop in pieces])


class Census(NamedTuple):
    """What the driver must know of the data."""

    moments: Moments
    centre: Floats
    sample: Data  # one row
    classes: Array  # for a regression, a typical target
    counts: Floats  # of each class's rows
    totals: Floats  # of their weights


def take_census(fleet: Fleet, is_classifier: bool, most_classes: float = np.inf) -> Census:
    moments, centres, samples, classes, counts, totals = zip(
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
    return Census(whole, median_row(np.array(centres)), samples[0], names, *sums)


def _count(holding: Holding, is_classifier: bool) -> Census:
    X, y = holding.X, holding.y
    if is_classifier:
        classes, labels = distinct_labels(y)
    else:
        classes, labels = np.median(as_targets(y, len(y)), keepdims=True), np.zeros(len(y), np.intp)
    sums = (np.asarray(np.bincount(labels, weights), np.float64) for weights in (None, holding.weights))
    return Census(Moments.of(X), median_row(X), X[:1].copy(), classes, *sums)
