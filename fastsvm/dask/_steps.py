"""The steps of a frame's graph that decide the order of its rows, told by the names and functions of Dask's tasks."""

import re
from collections import defaultdict
from enum import Enum, auto
from typing import Any, NamedTuple

from fastsvm.dask._graph import Graph, unfused

SHUFFLE = re.compile(r"((p2p|task|simple)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]+")
TO_ARRAY = re.compile("values-[0-9a-f]+")
# A reader's result, with at most a choice of its columns.
AS_READ = re.compile(r"(from|read|fastsvm-rows)\w*((-fused)?(-parq)?|(-_to_string_dtype|-getitem)*)-[0-9a-f]+")
KNOWN_PACKAGES = {"dask", "distributed", "fastsvm", "numpy", "toolz", "builtins", "_operator"}


class Kind(Enum):
    """How a step bears on the order of the rows."""

    DISK_SHUFFLE = auto()  # leaves the rows in the order of their arrival
    SHUFFLE = auto()  # its order depends only on how the data is cut, as do the next two
    MERGE = auto()
    SORT = auto()
    FUNCTION = auto()  # the user's own, which may be random
    FORGOTTEN = auto()  # a frame persisted without a Client keeps no record of its steps
    ONE_PARTITION = auto()  # where `reset_index` can give every row a label of its own


SHUFFLES = {Kind.DISK_SHUFFLE, Kind.SHUFFLE}
REORDERINGS = SHUFFLES | {Kind.MERGE, Kind.SORT}


class Step(NamedTuple):
    """One run of a group of tasks. Two inputs that have the same step were made from the same result."""

    name: str
    kind: Kind
    run: tuple[str, str]  # the group that it was fused into, and one that read it before it ran again, if any


def group_of(key: Any) -> str:
    """The name that a task shares with those of the other partitions."""
    return str(key[0] if isinstance(key, tuple) else key)


def _is_partition(key: Any) -> bool:
    """Whether the key is a partition's, and not that of a shuffle's barrier or of a piece that it moves."""
    return isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], int)


def kind_of(key: Any, task: Any) -> Kind | None:
    """The kind of step that a task belongs to, or None if it leaves the order alone."""
    name = group_of(key)
    if name.startswith("diskshuffle-"):
        return Kind.DISK_SHUFFLE
    if SHUFFLE.fullmatch(name):
        return Kind.SHUFFLE
    if hasattr(task, "kwargs"):  # it calls a function
        if name.startswith("blockwisemerge-"):
            return None if _keeps_left_order(key, task) else Kind.MERGE
        if name.startswith("sort_index-") or "sort_kwargs" in task.kwargs:
            return Kind.SORT
        if task.dependencies:
            function = task.kwargs.get("_func", task.func)
            return Kind.FUNCTION if _is_users(function) else None
    value = getattr(task, "value", task)
    is_stored_frame = isinstance(key, tuple) and hasattr(value, "iloc")
    if is_stored_frame and not AS_READ.fullmatch(name):
        return Kind.FORGOTTEN
    return None


def _keeps_left_order(key: Any, merge: Any) -> bool:
    """Whether a merge keeps its left side's order, as when each partition looks its rows up in one small table."""
    left_is_own_partition = merge.args[0].key[-1] == key[-1]
    return left_is_own_partition and merge.kwargs.get("how") in ("left", "inner", "leftsemi")


def _is_users(function: Any) -> bool:
    """Whether a function may be random: it is the user's own, or samples, or calls one of theirs."""
    if getattr(function, "method", None) in ("sample", "pipe"):  # as in map_partitions(dask.utils.M.sample)
        return True
    function = getattr(function, "func", function)  # of a partial
    module = getattr(function, "__module__", None) or type(function).__module__
    return module.partition(".")[0] not in KNOWN_PACKAGES


def task_groups(graph: Graph) -> dict[str, list[Any]]:
    """The keys of each group that has one task for each partition, in their order."""
    groups: dict[str, list[Any]] = defaultdict(list)
    for key in graph:
        if _is_partition(key):
            groups[key[0]].append(key)
    return {name: sorted(keys) for name, keys in groups.items()}


def steps_of_each(inputs: dict[str, tuple[list[Any], bool]], dask_scheduler: Any) -> dict[str, set[Step]]:
    """The steps that made each input, from its keys and whether it is a frame.

    It runs on the scheduler, which alone knows what came before a `persist`. One call sees all the inputs at one
    moment: between two calls, another job could run a shared step again.
    """
    return {name: _steps_behind(keys, is_frame, dask_scheduler) for name, (keys, is_frame) in inputs.items()}


def _steps_behind(keys: list[Any], is_frame: bool, dask_scheduler: Any) -> set[Step]:
    steps: set[Step] = set()
    partitions: dict[str, set[Any]] = defaultdict(set)  # of each group, in all its runs: a lone one may run again
    runs: set[tuple[str, tuple[str, str]]] = set()
    results = [dask_scheduler.tasks[key] for key in keys if key in dask_scheduler.tasks]
    for state, early_reader in _ancestors(results):
        run = (state.group.name, early_reader)
        for key, task in unfused({state.key: state.run_spec}).items():
            kind = kind_of(key, task)
            if kind:
                steps.add(Step(group_of(key), kind, run))
            if _is_partition(key):
                partitions[group_of(key)].add(key)
                runs.add((group_of(key), run))
    comes_from_a_frame = is_frame or any(TO_ARRAY.fullmatch(name) for name in partitions)
    if not comes_from_a_frame:
        steps = {step for step in steps if step.kind in REORDERINGS}  # an array's own functions are its user's affair
    for name, run in runs:
        if len(partitions[name]) == 1:
            steps.add(Step(name, Kind.ONE_PARTITION, run))
    return steps


def _ancestors(results: list[Any]) -> set[tuple[Any, str]]:
    """The scheduler's tasks behind these. Each has the group that read it before it ran again, or else ""."""
    found = {(state, "") for state in results}
    waiting = list(found)
    while waiting:
        reader, early_reader = waiting.pop()
        for source in reader.dependencies:
            ran_again = (source.run_id or 0) > (reader.run_id or 0)
            ancestor = (source, reader.group.name if ran_again else early_reader)
            if ancestor not in found:
                found.add(ancestor)
                waiting.append(ancestor)
    return found
