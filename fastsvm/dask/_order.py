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
from fastsvm.dask._steps import REORDERINGS, SHUFFLES, TO_ARRAY, Kind, Step, kind_of, steps_of_each, task_groups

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
        """This order, with only the steps that the other lacks."""
        return self._replace(steps=self.steps - other.steps)

    def names(self, *kinds: Kind) -> set[str]:
        """The names of its steps of these kinds."""
        return {step.name for step in self.steps if step.kind in kinds}

    def column_orders(self) -> dict[tuple[Any, int], set[int]]:
        """The orders in which each column came out of the reorderings."""
        orders: dict[tuple[Any, int], set[int]] = defaultdict(set)
        for reordering in self.names(*REORDERINGS):
            for name, column in self.results[reordering].items():
                if not column.is_counter:
                    orders[name, column.content].add(column.order)
        return orders


class OrderCheck:
    """The check that inputs pair. It adds fingerprint tasks to their graph, and later judges the results."""

    def __init__(self, inputs: dict[str, InputGraph], graph: Graph) -> None:
        self.inputs = inputs
        self.graph = graph
        self.keys: dict[str, list[Any]] = {}  # of the fingerprint tasks, by input or by reordering
        self.reorderings = {name: _reorderings(each.graph) for name, each in inputs.items()}
        users = Counter(group for reorderings in self.reorderings.values() for group in reorderings)
        has_arrays = any(each.origin is Origin.ARRAY for each in inputs.values())
        for name, each in inputs.items():
            self._add_tasks(name, _indexed_keys(each), of_columns=False)
            for group, keys in self.reorderings[name].items():
                is_shared = users[group] == len(inputs)
                is_compared = has_arrays and not is_shared
                self._add_tasks(group, keys if is_compared else [], of_columns=True)

    def _add_tasks(self, label: str, keys: list[Any], of_columns: bool) -> None:
        name = f"fastsvm-fingerprint-{uuid4().hex}"
        self.keys[label] = [(name, k) for k in range(len(keys))]
        self.graph.update({(name, k): (fingerprints, key, of_columns) for k, key in enumerate(keys)})

    def require_paired(self, client: Any, results: list[list[Any]]) -> None:
        """Raise unless every input pairs with X. `results` are those of the tasks in `keys`, in that order."""
        found = dict(zip(self.keys, map(join, results), strict=True))
        wanted = {name: (each.keys, each.origin is Origin.FRAME) for name, each in self.inputs.items()}
        steps = client.run_on_scheduler(steps_of_each, wanted)
        orders = {
            name: RowOrder(
                origin=each.origin,
                labels=found[name].get(INDEX),
                steps=steps[name],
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
    """The keys of each shuffle, merge and sort in the graph, by its name."""
    reorderings = {}
    for name, keys in task_groups(graph).items():
        last = keys[-1]
        if kind_of(last, graph[last]) in REORDERINGS:
            reorderings[name] = keys
    return reorderings


def _indexed_keys(partitions: InputGraph) -> list[Any]:
    """The keys of the partitions that hold an input's index. For an array, those of the frame that it is made from."""
    if partitions.origin is not Origin.ARRAY:
        return partitions.keys
    conversions = [keys for name, keys in task_groups(partitions.graph).items() if TO_ARRAY.fullmatch(name)]
    if len(conversions) != 1:
        return []
    tasks = [partitions.graph[key] for key in conversions[0]]
    return [source for task in tasks for source in getattr(task, "dependencies", ())]


def _fault(a: RowOrder, b: RowOrder) -> str | None:
    """Why two inputs may not pair, or None if they do. Each has only the steps that the other lacks."""
    if a.labels and b.labels:
        if a.labels.is_permutation_of(b.labels):
            return "have the same index in different orders, so their rows do not pair"
        has_array = Origin.ARRAY in (a.origin, b.origin)
        if a.labels.has_other_labels_than(b.labels) and not has_array:
            return "have different indexes, so their rows do not pair"
        had_one_partition = a.names(Kind.ONE_PARTITION) or b.names(Kind.ONE_PARTITION)
        may_be_renumbered = a.labels.is_plain and had_one_partition
        identifies_rows = not a.labels.has_repeats and not may_be_renumbered
        if identifies_rows and a.labels.equals(b.labels):
            return None
    return _fault_in_steps(a, b)


def _fault_in_steps(a: RowOrder, b: RowOrder) -> str | None:
    """Why two inputs may not pair, when their indexes prove nothing."""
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
    """Whether an input has forgotten its steps, while the other has some that could have changed its order."""
    has_forgotten = bool(persisted.names(Kind.FORGOTTEN))
    may_have_moved = bool(other.names(Kind.FORGOTTEN, Kind.FUNCTION, *REORDERINGS))
    return has_forgotten and may_have_moved


def _reorderings_agree(a: RowOrder, b: RowOrder) -> bool:
    """Whether two inputs' reorderings are alike and repeatable, and gave each common column in the same order."""
    for each in (a, b):
        were_all_seen = each.names(*REORDERINGS).issubset(each.results)
        if each.names(Kind.DISK_SHUFFLE) or not were_all_seen:
            return False
    if any(len(a.names(kind)) != len(b.names(kind)) for kind in REORDERINGS):
        return False
    ours = a.column_orders()
    theirs = b.column_orders()
    common = ours.keys() & theirs.keys()
    return bool(common) and all(ours[column] == theirs[column] for column in common)


def _is_reordered_alone(reordered: RowOrder, other: RowOrder) -> bool:
    """Whether an input has a reordering that the other cannot be taken to follow.

    Values may follow an order that their user can have seen: one that is the same in every computation.
    """
    if not reordered.names(*REORDERINGS):
        return False
    lazy_shuffles = reordered.names(*SHUFFLES) & reordered.results.keys()
    if lazy_shuffles:
        return True
    if other.labels is None:
        return False
    if other.origin is not Origin.MEMORY:
        return True
    # Values in memory that have the reordered input's index were computed from it.
    return reordered.labels is not None and not other.labels.equals(reordered.labels)
