"""Refusing X, y and weights whose rows may not be in one order.

Two inputs pair if their indexes prove it, or if no step that could reorder rows ran for one without the other.
An array made from a lazy frame has a shuffle of its own. Such shuffles mostly agree, so their results are compared.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any, NamedTuple
from uuid import uuid4

from fastsvm.dask._fingerprints import INDEX, Fingerprint, fingerprints, join
from fastsvm.dask._graph import Graph, InputGraph, Origin
from fastsvm.dask._steps import REORDERINGS, SHUFFLES, TO_ARRAY, Kind, Step, kind_of, steps_behind, task_groups

ADVICE = (
    "Take them as lazy columns of one Dask frame, or persist that frame first (frame = frame.persist()) and take "
    "them all from it. To pair rows by position, pass an array."
)


class RowOrder(NamedTuple):
    """What is known of the order of an input's rows."""

    origin: Origin
    labels: Fingerprint | None  # of its index, or for an array that of the frame that it is made from
    steps: set[Step]
    results: dict[str, dict[Any, Fingerprint]]  # of the reorderings that were still lazy, by their names

    def without(self, other: RowOrder) -> RowOrder:
        return self._replace(steps=self.steps - other.steps)

    def names(self, *kinds: Kind) -> set[str]:
        return {step.name for step in self.steps if step.kind in kinds}

    def column_orders(self) -> dict[tuple[Any, int], set[int]]:
        """The orders in which each column came out of the reorderings."""
        orders = defaultdict[tuple[Any, int], set[int]](set)
        for reordering in self.names(*REORDERINGS):
            for name, column in self.results[reordering].items():
                if not column.is_counter:
                    orders[name, column.content].add(column.order)
        return orders


class OrderCheck:
    """Adds fingerprint tasks to the graph. `require_paired` takes the results of those in `keys`, in that order."""

    def __init__(self, inputs: dict[str, InputGraph], graph: Graph) -> None:
        self.inputs = inputs
        self.graph = graph
        self.keys = dict[str, list[Any]]()
        self.reorderings = {name: _reorderings(each.graph) for name, each in inputs.items()}
        users = Counter(group for reorderings in self.reorderings.values() for group in reorderings)
        has_arrays = any(each.origin is Origin.ARRAY for each in inputs.values())
        for name, each in inputs.items():
            self._add_tasks(name, _indexed_keys(each), False)
            for group, keys in self.reorderings[name].items():
                self._add_tasks(group, keys if has_arrays and users[group] < len(inputs) else [], True)

    def _add_tasks(self, label: str, keys: list[Any], of_columns: bool) -> None:
        name = f"fastsvm-fingerprint-{uuid4().hex}"
        self.keys[label] = [(name, k) for k in range(len(keys))]
        self.graph.update({(name, k): (fingerprints, key, of_columns) for k, key in enumerate(keys)})

    def require_paired(self, client: Any, results: list[list[Any]]) -> None:
        found = dict(zip(self.keys, map(join, results), strict=True))
        orders = {
            name: RowOrder(
                origin=each.origin,
                labels=found[name].get(INDEX),
                steps=client.run_on_scheduler(steps_behind, each.keys, each.origin is Origin.FRAME),
                results={group: found[group] for group in self.reorderings[name]},
            )
            for name, each in self.inputs.items()
        }
        X = orders.pop("X")
        for name, other in orders.items():
            fault = _fault(X.without(other), other.without(X))
            if fault:
                raise ValueError(f"X and {name} {fault}. {ADVICE}")


def _reorderings(graph: Graph) -> dict[str, list[Any]]:
    groups = task_groups(graph)
    return {name: keys for name, keys in groups.items() if kind_of(keys[-1], graph[keys[-1]]) in REORDERINGS}


def _indexed_keys(partitions: InputGraph) -> list[Any]:
    """An array has no index, but the frame that it was made from has."""
    if partitions.origin is not Origin.ARRAY:
        return partitions.keys
    conversions = [keys for name, keys in task_groups(partitions.graph).items() if TO_ARRAY.fullmatch(name)]
    keys = conversions[0] if len(conversions) == 1 else []
    return [source for key in keys for source in getattr(partitions.graph[key], "dependencies", ())]


def _fault(a: RowOrder, b: RowOrder) -> str | None:
    """Why two inputs may not pair. Each has only the steps that the other lacks."""
    if a.labels and b.labels:
        if a.labels.is_permutation_of(b.labels):
            return "have the same index in different orders, so their rows do not pair"
        if a.labels.has_other_labels_than(b.labels) and Origin.ARRAY not in (a.origin, b.origin):
            return "have different indexes, so their rows do not pair"
        may_be_renumbered = a.labels.is_plain and (a.names(Kind.ONE_PARTITION) or b.names(Kind.ONE_PARTITION))
        if a.labels.equals(b.labels) and not a.labels.has_repeats and not may_be_renumbered:
            return None
    if a.names(Kind.FUNCTION) & b.names(Kind.FUNCTION):
        return "come from separate runs of a function, such as that of map_partitions, which may be random"
    if _may_hide_a_step_of(a, b) or _may_hide_a_step_of(b, a):
        return "were persisted apart, and have no index that shows their rows to be in the same order"
    if a.names(*REORDERINGS) and b.names(*REORDERINGS):
        if _reorderings_agree(a, b):
            return None
        return (
            "come from separate runs of a shuffle, merge or sort, which need not give the rows in the same order. "
            "Dask makes such a run for each array, and for each column that is persisted alone"
        )
    if _is_reordered_alone(a, b) or _is_reordered_alone(b, a):
        return "may not be in the same order, as a shuffle, merge or sort orders one of them without the other"
    return None


def _may_hide_a_step_of(persisted: RowOrder, other: RowOrder) -> bool:
    return bool(persisted.names(Kind.FORGOTTEN) and other.names(Kind.FORGOTTEN, Kind.FUNCTION, *REORDERINGS))


def _reorderings_agree(a: RowOrder, b: RowOrder) -> bool:
    """They are alike and repeatable, and gave every column that they both have in the same order."""
    for each in (a, b):
        if each.names(Kind.DISK_SHUFFLE) or not each.names(*REORDERINGS) <= each.results.keys():
            return False
    if any(len(a.names(kind)) != len(b.names(kind)) for kind in REORDERINGS):
        return False
    ours = a.column_orders()
    theirs = b.column_orders()
    common = ours.keys() & theirs.keys()
    return bool(common) and all(ours[column] == theirs[column] for column in common)


def _is_reordered_alone(reordered: RowOrder, other: RowOrder) -> bool:
    """Values may follow an order that their user can have seen: one that is the same in every computation."""
    if not reordered.names(*REORDERINGS):
        return False
    if reordered.names(*SHUFFLES) & reordered.results.keys():
        return True
    if other.labels is None or (reordered.labels is None and other.origin is Origin.MEMORY):
        return False
    was_computed_from_it = other.origin is Origin.MEMORY and reordered.labels and other.labels.equals(reordered.labels)
    return not was_computed_from_it
