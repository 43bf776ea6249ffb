"""Evidence that the rows of X, y and the weights are in one order, where their graphs do not ensure it.

An array made from a frame has a shuffle of its own, and so has a column that was persisted alone. Such
shuffles mostly agree, so their results are compared as they pass.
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
from fastsvm.dask._graph import Graph, Partitions

# The names of Dask's tasks.
SHUFFLE = re.compile(r"((p2p|task|simple|disk)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]+")
REORDERING = re.compile(SHUFFLE.pattern + "|blockwisemerge-[0-9a-f]+")
TO_ARRAY = re.compile("values-[0-9a-f]+")
INDEX = ()  # stands beside the columns' names

ADVICE = (
    "Pass X, y and sample_weight as lazy columns of one Dask frame, or persist that frame first "
    "(frame = frame.persist()) and take them all from it."
)


class Fingerprint(NamedTuple):
    """Of a column. Those of its partitions add up, wherever it is cut."""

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


def _groups(graph: Graph, pattern: re.Pattern[str]) -> dict[str, list[Any]]:
    """The keys of each step whose name matches, in the order of its partitions."""
    groups = defaultdict[str, list[Any]](list)
    for key in graph:
        if isinstance(key, tuple) and len(key) == 2 and pattern.fullmatch(key[0]):
            groups[key[0]].append(key)
    return {name: sorted(keys) for name, keys in groups.items()}


def _indexed_keys(partitions: Partitions) -> list[Any]:
    """An array has no index, but the frame that it was made from has."""
    if not partitions.is_array:
        return partitions.keys
    conversions = list(_groups(partitions.graph, TO_ARRAY).values())
    keys = conversions[0] if len(conversions) == 1 else []
    return [source for key in keys for source in partitions.graph[key].dependencies]


def _persisted_shuffles(client: Any, graph: Graph) -> dict[str, int]:
    """The shuffles that led to the graph's futures, with their numbers of partitions. Only the scheduler knows."""

    def ancestors(keys: list[Any], dask_scheduler: Any) -> dict[str, int]:  # nested, so that it travels by value
        found, waiting = {}, [dask_scheduler.tasks[key].group for key in keys if key in dask_scheduler.tasks]
        while waiting:
            if (group := waiting.pop()).name not in found:
                found[group.name] = sum(group.states.values()) - group.states["forgotten"]
                waiting.extend(group.dependencies)
        return found

    keys = [future.key for future in optional("distributed", "dask").futures_of(graph)]
    steps = client.run_on_scheduler(ancestors, keys) if keys else {}
    return {name: size for name, size in steps.items() if SHUFFLE.fullmatch(name)}


class History(NamedTuple):
    """What decided the order of an input's rows."""

    lengths: list[int]  # of its partitions
    labels: Fingerprint | None  # of its index
    steps: dict[str, dict[Any, Fingerprint]]  # those that reorder rows as it is computed, and their results
    shuffles: dict[str, int]  # the partitions of each, also of those that ran before it was persisted

    def without(self, other: History) -> History:
        shared = other.steps.keys() | other.shuffles.keys()
        return self._replace(
            steps={name: result for name, result in self.steps.items() if name not in shared},
            shuffles={name: size for name, size in self.shuffles.items() if name not in shared},
        )

    def orders(self) -> dict[tuple[Any, ...], set[int]]:
        """The orders in which each column came out of the steps."""
        orders = defaultdict[tuple[Any, ...], set[int]](set)
        for result in self.steps.values():
            for name, column in result.items():
                orders[name, column.rows, column.content].add(column.order)
        return orders


class OrderCheck:
    """Adds tasks to the graph. `require_paired` takes the results of those in `keys`."""

    def __init__(self, inputs: dict[str, Partitions], graph: Graph) -> None:
        self.inputs, self.graph, self.keys = inputs, graph, dict[Any, list[Any]]()
        self.steps = {name: _groups(each.graph, REORDERING) for name, each in inputs.items()}
        users = Counter(step for steps in self.steps.values() for step in steps)
        has_arrays = any(each.is_array for each in inputs.values())
        for name, each in inputs.items():
            self._watch(name, _indexed_keys(each), False)
            for step, keys in self.steps[name].items():
                self._watch(step, keys if has_arrays and users[step] < len(inputs) else [], True)

    def _watch(self, label: str, keys: list[Any], of_columns: bool) -> None:
        name = f"fastsvm-fingerprint-{uuid4().hex}"
        self.keys[label] = [(name, k) for k in range(len(keys))]
        self.graph.update({(name, k): (_fingerprints, key, of_columns) for k, key in enumerate(keys)})

    def require_paired(self, cluster: Cluster, results: dict[str, list[Any]], lengths: dict[str, list[int]]) -> None:
        histories = {
            name: History(
                lengths[name],
                _join(results[name]).get(INDEX),
                {step: _join(results[step]) for step in steps},
                {step: len(keys) for step, keys in steps.items() if SHUFFLE.fullmatch(step)}
                | _persisted_shuffles(cluster.client, self.inputs[name].graph),
            )
            for name, steps in self.steps.items()
        }
        X = histories.pop("X")
        for name, other in histories.items():
            if _is_unproven(name, X.without(other), other.without(X)):
                doubt = (
                    f"X and {name} are paired by position, but a shuffle, merge or sort orders one of them without "
                    f"the other, and Dask need not give the same order twice. {ADVICE}"
                )
                cluster.warnings.append((doubt, UserWarning))


def _is_unproven(name: str, a: History, b: History) -> bool:
    """Does a shuffle reorder rows with nothing to compare it to? Evidence against the pairing is an error."""
    if a.labels and b.labels and a.labels[:2] == b.labels[:2]:
        if a.labels.order != b.labels.order:
            raise ValueError(
                f"X and {name} have the same index in different orders, so their rows do not pair. {ADVICE}"
            )
        if a.labels.is_unique:
            return False
    ours, theirs = a.orders(), b.orders()
    common = ours.keys() & theirs.keys()
    is_persisted = bool(a.shuffles and b.shuffles) and any(each.shuffles.keys() - each.steps.keys() for each in (a, b))
    if not (common or is_persisted):
        return any(each.shuffles.keys() & each.steps.keys() for each in (a, b))
    # A shuffle on disk leaves rows in the order of their arrival. The others depend only on how the data is cut.
    if (
        any(step.startswith("disk") for step in (*a.shuffles, *b.shuffles))
        or (is_persisted and (a.lengths, sorted(a.shuffles.values())) != (b.lengths, sorted(b.shuffles.values())))
        or not all(ours[column] <= theirs[column] or ours[column] >= theirs[column] for column in common)
    ):
        raise ValueError(
            f"X and {name} come from separate runs of a shuffle, merge or sort, which need not give the rows in the "
            f"same order. Dask makes such a run for each array, and for each column that is persisted alone. {ADVICE}"
        )
    return False
