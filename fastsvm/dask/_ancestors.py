"""Making sure that a frame which X, y and the weights have in common is computed once.

Dask optimises each collection alone. Two columns of one frame then get a shuffle or a random draw each,
and their rows need not come out in the same order.
"""

from __future__ import annotations

from collections import UserDict, defaultdict
from typing import Any, NamedTuple
from uuid import uuid4

from fastsvm._runtime.optional import optional
from fastsvm.dask._graph import is_frame


def share_ancestors(inputs: dict[str, Any]) -> dict[str, Any]:
    """The same inputs, with each frame that several come from made opaque, so that the optimiser keeps it shared."""
    roots = {name: values.expr for name, values in inputs.items() if is_frame(values)}
    done: set[str] = set()
    while True:
        points = _branch_points(list(roots.values()))
        waiting = [point for point in points if point.node._name not in done]
        if not waiting:
            break
        node, readers = min(waiting, key=BranchPoint.ancestry)  # ancestors first
        opaque = _opaque(_projected(node, readers))
        done.add(opaque._name)
        roots = {name: root.substitute(node, opaque) for name, root in roots.items()}
    frames = {name: optional("dask.dataframe", "dask").dask_expr.new_collection(root) for name, root in roots.items()}
    return inputs | frames


class BranchPoint(NamedTuple):
    """An expression after which some of the inputs part ways."""

    node: Any
    readers: list[Any]  # the expressions that read it, and None for each input that it is itself

    def ancestry(self) -> int:
        """How many expressions it is made from."""
        return len(list(self.node.walk()))


def _branch_points(roots: list[Any]) -> list[BranchPoint]:
    """The frames and series that serve more of the roots than one of their readers does."""
    nodes = {}
    users: dict[str, int] = defaultdict(int)  # how many roots are made from each node
    readers: dict[str, list[Any]] = defaultdict(list)
    for root in roots:
        readers[root._name].append(None)
        for node in root.walk():
            nodes[node._name] = node
            users[node._name] += 1
            for source in node.dependencies():
                readers[source._name].append(node)

    points = []
    for name, node in nodes.items():
        fewest_users = min(1 if reader is None else users[reader._name] for reader in readers[name])
        if node.ndim and fewest_users < users[name]:
            points.append(BranchPoint(node, readers[name]))
    return points


def _projected(node: Any, readers: list[Any]) -> Any:
    """The frame without the columns that nothing reads, so that they are neither loaded nor shuffled."""
    only_selects_columns = all(type(reader).__name__ == "Projection" for reader in readers)
    if not only_selects_columns or node.ndim != 2:
        return node
    header = node._meta.columns
    if header.nlevels != 1 or not header.is_unique:
        return node
    wanted = [name for name in node.columns if any(name in reader.columns for reader in readers)]
    return node[wanted]


def _opaque(node: Any) -> Any:
    """The frame as a plain graph. `optimize` would join a Parquet file's partitions, and so change `partitions[0]`."""
    node = node.simplify().lower_completely()
    graph = _UnhashedGraph(node.__dask_graph__())
    name = f"fastsvm-frame-{uuid4().hex}"
    frame = optional("dask.dataframe", "dask").from_graph(graph, node._meta, node.divisions, node.__dask_keys__(), name)
    return frame.expr


class _UnhashedGraph(UserDict[Any, Any]):
    def __dask_tokenize__(self) -> str:
        """Spares Dask from hashing the data. The frame's name is unique already."""
        return "tasks"
