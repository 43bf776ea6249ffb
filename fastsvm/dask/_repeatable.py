"""Tasks that refuse a lazy frame whose rows need not come out in the same order twice.

An array of predictions has no index, and computes X for itself. Whatever it is set beside computes the frame again.
"""

from typing import Any
from uuid import uuid4

from fastsvm._runtime.optional import optional
from fastsvm.dask._graph import Graph, InputGraph
from fastsvm.dask._steps import Kind, group_of, kind_of

ADVICE = (
    "so an array of predictions would not line up with the frame's other columns. "
    "Persist the frame first (frame = frame.persist()), and take X from it."
)


def with_checks(X: InputGraph, columns: list[Any]) -> tuple[Graph, list[Any]]:
    """X's graph with more tasks, and the keys of those that raise unless its order is repeatable."""
    graph = dict(X.graph)
    kinds = {key: kind_of(key, task) for key, task in graph.items()}
    checks = _checks_of_reorderings(X, kinds)
    name = f"fastsvm-twice-{uuid4().hex}"
    functions = [key for key, kind in kinds.items() if kind is Kind.FUNCTION]
    for k, key in enumerate(functions):
        graph[name, k] = _task_that_runs_twice((name, k), graph[key], columns)
        graph[key] = (name, k)
        checks.append((bool, (id, (name, k))))  # asks for the run, but does not keep its rows in memory
    keyed = {(f"{name}-check", k): check for k, check in enumerate(checks)}
    return graph | keyed, list(keyed)


def _checks_of_reorderings(X: InputGraph, kinds: dict[Any, Kind | None]) -> list[Any]:
    """The tasks that raise if a shuffle, merge or sort may give X in another order next time."""
    # Dask joins a Parquet file's partitions by how many columns are read, so each reader cuts the data differently.
    is_cut_by_reader = any(group_of(key).startswith(("read_parquet", "readparquet")) for key in X.graph)
    unsteady = {Kind.DISK_SHUFFLE}
    if is_cut_by_reader:
        unsteady |= {Kind.SHUFFLE, Kind.MERGE}

    # A sort without ties settles the order, whatever came before it.
    sorts = [key for key, kind in kinds.items() if kind is Kind.SORT]
    cut_at_sorts = X.graph | dict.fromkeys(sorts)
    from_last_sort, _ = optional("dask.optimization", "dask").cull(cut_at_sorts, X.keys)
    if any(kinds[key] in unsteady for key in from_last_sort):
        return [(_refuse_shuffle,)]
    ties_may_move = is_cut_by_reader or Kind.DISK_SHUFFLE in kinds.values()
    if not ties_may_move:
        return []
    return [_tie_check(key, X.graph[key]) for key in sorts if key in from_last_sort]


def _refuse_shuffle() -> None:
    raise ValueError(f"X comes from a shuffle or merge that need not give its rows in the same order twice, {ADVICE}")


def _tie_check(key: Any, sort: Any) -> Any:
    tasks = optional("dask.task_spec", "dask")
    return tasks.Task(None, _require_no_ties, tasks.TaskRef(key), sort.kwargs.get("sort_kwargs"))


def _require_no_ties(part: Any, options: dict[str, Any] | None) -> None:
    """Raise if a sorted partition has ties. `options` are those of `sort_values`, or None for a sort of the index."""
    has_ties = part.duplicated(options["by"]).any() if options else part.index.has_duplicates
    if has_ties:
        raise ValueError(f"X comes from a sort that need not give its ties in the same order twice, {ADVICE}")


def _task_that_runs_twice(key: Any, task: Any, columns: list[Any]) -> Any:
    tasks = optional("dask.task_spec", "dask")
    return tasks.Task(key, _run_twice, task.func, columns, *task.args, **task.kwargs)


def _run_twice(function: Any, columns: list[Any], /, *arguments: Any, **named: Any) -> Any:
    """The function's result. If that is a frame, a second run must give the same features."""

    def run() -> Any:  # on copies, since the function may change a partition in place
        copies = [each.copy() if hasattr(each, "iloc") else each for each in arguments]
        return function(*copies, **named)

    result = run()
    if not hasattr(result, "iloc"):
        return result
    again = run()
    if not _features(result, columns).equals(_features(again, columns)):
        raise ValueError(f"X comes from a function that gives other rows each time that it runs, {ADVICE}")
    return result


def _features(part: Any, columns: list[Any]) -> Any:
    """The partition with only X's columns, if it has any. Others, such as a time stamp, may differ harmlessly."""
    present = [name for name in columns if name in getattr(part, "columns", ())]
    return part[present] if present else part
