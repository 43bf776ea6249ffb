"""Checking that the rows of X, y and the weights are in one order, where their graphs do not ensure it.

An array made from a frame has a shuffle of its own, and so has a column that was persisted alone. Such
shuffles mostly agree, so hashes of their results are compared.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from itertools import accumulate
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from fastsvm._runtime.optional import optional
from fastsvm.dask._cluster import Cluster
from fastsvm.dask._graph import Graph, InputGraph

# The names of Dask's tasks.
SHUFFLE = re.compile(r"((p2p|task|simple|disk)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]+")
REORDERING = re.compile(SHUFFLE.pattern + "|blockwisemerge-[0-9a-f]+")
TO_ARRAY = re.compile("values-[0-9a-f]+")
INDEX = ()  # the key of the index's fingerprint, among the columns' names

ADVICE = (
    "Pass X, y and sample_weight as lazy columns of one Dask frame, or persist that frame first "
    "(frame = frame.persist()) and take them all from it."
)


class Fingerprint(NamedTuple):
    """Hashes of a column. Those of its partitions add up to the same, however it is partitioned."""

    rows: int
    content: int  # the sum of the values' hashes
    order: int  # the same, with each weighted by its position
    is_unique: bool  # within each partition

    @classmethod
    def of(cls, column: Any) -> Fingerprint:
        column = column.astype(str) if column.dtype == object else column
        hashes = optional("pandas", "dask").util.hash_pandas_object(column, index=False).to_numpy()
        order = hashes @ np.arange(len(hashes), dtype=np.uint64)
        return cls(len(hashes), int(hashes.sum()), int(order), len(np.unique(hashes)) == len(hashes))

    @classmethod
    def join(cls, parts: list[Fingerprint]) -> Fingerprint:
        rows, contents, orders, are_unique = zip(*parts, strict=True)
        shifts = (start * content for start, content in zip(accumulate((0, *rows)), contents, strict=False))
        return cls(sum(rows), sum(contents) % 2**64, (sum(orders) + sum(shifts)) % 2**64, all(are_unique))


def _fingerprints(part: Any, of_columns: bool) -> dict[Any, Fingerprint] | None:
    """None if there are no rows. An index that merely counts the rows says nothing of their order."""
    if not hasattr(part, "iloc") or not len(part):
        return None
    columns = dict(part.items()) if of_columns and part.ndim == 2 else {}
    if type(part.index).__name__ != "RangeIndex":
        columns[INDEX] = part.index.to_flat_index()
    return {name: Fingerprint.of(column) for name, column in columns.items()}


def _join(partitions: list[Any]) -> dict[Any, Fingerprint]:
    parts = [part for part in partitions if part is not None]
    names = set.intersection(*map(set, parts)) if parts else ()
    return {name: Fingerprint.join([part[name] for part in parts]) for name in names}


def _task_groups(graph: Graph, pattern: re.Pattern[str]) -> dict[str, list[Any]]:
    """The keys of each task group whose name matches, in the order of its partitions."""
    groups = defaultdict[str, list[Any]](list)
    for key in graph:
        if isinstance(key, tuple) and len(key) == 2 and pattern.fullmatch(key[0]):
            groups[key[0]].append(key)
    return {name: sorted(keys) for name, keys in groups.items()}


def _indexed_keys(partitions: InputGraph) -> list[Any]:
    """An array has no index, but the frame that it was made from has."""
    if not partitions.is_array:
        return partitions.keys
    conversions = list(_task_groups(partitions.graph, TO_ARRAY).values())
    keys = conversions[0] if len(conversions) == 1 else []
    return [source for key in keys for source in partitions.graph[key].dependencies]


def _persisted_shuffles(client: Any, graph: Graph) -> dict[str, int]:
    """The shuffles that led to the graph's futures, with their numbers of partitions. Only the scheduler knows."""

    def ancestors(keys: list[Any], dask_scheduler: Any) -> dict[str, int]:  # nested, so that it is pickled by value
        found, waiting = {}, [dask_scheduler.tasks[key].group for key in keys if key in dask_scheduler.tasks]
        while waiting:
            if (group := waiting.pop()).name not in found:
                found[group.name] = sum(group.states.values()) - group.states["forgotten"]
                waiting.extend(group.dependencies)
        return found

    keys = [future.key for future in optional("distributed", "dask").futures_of(graph)]
    groups = client.run_on_scheduler(ancestors, keys) if keys else {}
    return {name: size for name, size in groups.items() if SHUFFLE.fullmatch(name)}


class RowOrder(NamedTuple):
    """What decided the order of an input's rows."""

    lengths: list[int]  # of its partitions
    fingerprint: Fingerprint | None  # of its index
    reorderings: dict[str, dict[Any, Fingerprint]]  # the shuffles and merges in its graph, and their results
    shuffles: dict[str, int]  # each one's number of partitions, also of those that ran before it was persisted

    def without(self, other: RowOrder) -> RowOrder:
        shared = other.reorderings.keys() | other.shuffles.keys()
        return self._replace(
            reorderings={name: result for name, result in self.reorderings.items() if name not in shared},
            shuffles={name: size for name, size in self.shuffles.items() if name not in shared},
        )

    def orders(self) -> dict[tuple[Any, ...], set[int]]:
        """The orders in which each column came out of the reorderings."""
        orders = defaultdict[tuple[Any, ...], set[int]](set)
        for result in self.reorderings.values():
            for name, column in result.items():
                orders[name, column.rows, column.content].add(column.order)
        return orders


class OrderCheck:
    """Adds fingerprint tasks to the graph. `require_paired` takes the results of those in `keys`, in that order."""

    def __init__(self, inputs: dict[str, InputGraph], graph: Graph) -> None:
        self.inputs, self.graph, self.keys = inputs, graph, dict[Any, list[Any]]()
        self.reorderings = {name: _task_groups(each.graph, REORDERING) for name, each in inputs.items()}
        users = Counter(group for reorderings in self.reorderings.values() for group in reorderings)
        has_arrays = any(each.is_array for each in inputs.values())
        for name, each in inputs.items():
            self._add_tasks(name, _indexed_keys(each), False)
            for group, keys in self.reorderings[name].items():
                self._add_tasks(group, keys if has_arrays and users[group] < len(inputs) else [], True)

    def _add_tasks(self, label: str, keys: list[Any], of_columns: bool) -> None:
        name = f"fastsvm-fingerprint-{uuid4().hex}"
        self.keys[label] = [(name, k) for k in range(len(keys))]
        self.graph.update({(name, k): (_fingerprints, key, of_columns) for k, key in enumerate(keys)})

    def require_paired(self, cluster: Cluster, results: list[list[Any]], lengths: dict[str, list[int]]) -> None:
        fingerprints = dict(zip(self.keys, map(_join, results), strict=True))
        orders = {
            name: RowOrder(
                lengths[name],
                fingerprints[name].get(INDEX),
                {group: fingerprints[group] for group in reorderings},
                {group: len(keys) for group, keys in reorderings.items() if SHUFFLE.fullmatch(group)}
                | _persisted_shuffles(cluster.client, self.inputs[name].graph),
            )
            for name, reorderings in self.reorderings.items()
        }
        X = orders.pop("X")
        for name, other in orders.items():
            if _is_unverified(name, X.without(other), other.without(X)):
                message = (
                    f"X and {name} are paired by position, but a shuffle, merge or sort orders one of them without "
                    f"the other, and Dask need not give the same order twice. {ADVICE}"
                )
                cluster.warnings.append((message, UserWarning))


def _is_unverified(name: str, a: RowOrder, b: RowOrder) -> bool:
    """Does a shuffle reorder rows with nothing to compare it to? Raises if the orders differ, or may well."""
    if a.fingerprint and b.fingerprint and a.fingerprint[:2] == b.fingerprint[:2]:
        if a.fingerprint.order != b.fingerprint.order:
            raise ValueError(
                f"X and {name} have the same index in different orders, so their rows do not pair. {ADVICE}"
            )
        if a.fingerprint.is_unique:
            return False
    ours, theirs = a.orders(), b.orders()
    common = ours.keys() & theirs.keys()
    is_persisted = a.shuffles and b.shuffles and any(each.shuffles.keys() - each.reorderings for each in (a, b))
    if not (common or is_persisted):
        return any(each.shuffles.keys() & each.reorderings for each in (a, b))
    # A shuffle on disk leaves rows in the order of their arrival. The others depend only on how the data is cut.
    if (
        any(group.startswith("disk") for group in (*a.shuffles, *b.shuffles))
        or (is_persisted and (a.lengths, sorted(a.shuffles.values())) != (b.lengths, sorted(b.shuffles.values())))
        or not all(ours[column] <= theirs[column] or ours[column] >= theirs[column] for column in common)
    ):
        raise ValueError(
            f"X and {name} come from separate runs of a shuffle, merge or sort, which need not give the rows in the "
            f"same order. Dask makes such a run for each array, and for each column that is persisted alone. {ADVICE}"
        )
    return False
