"""One task graph for X, y and the weights, in which whatever they have in common is computed once.

Dask optimises each collection alone. Two columns of one frame then get a shuffle or a random draw each,
and their rows need not come out in the same order.
"""

from __future__ import annotations

from collections import UserDict, defaultdict
from enum import Enum, auto
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from fastsvm._runtime.arrays import count_rows, is_sparse, take
from fastsvm._runtime.optional import optional

Graph = dict[Any, Any]
LOST_PARTITIONS = (
    "Dask cannot compute this collection, as some of its partitions are missing. That can happen if it persists only "
    "some columns of a Parquet file. Persist the whole frame (frame = frame.persist()), and take the columns from it."
)


def is_collection(X: Any) -> bool:
    """Whether X is a Dask array or frame. It does not import Dask."""
    return hasattr(type(X), "to_delayed")


def is_frame(X: Any) -> bool:
    """Whether X is a Dask DataFrame, Series or Index."""
    return is_collection(X) and hasattr(type(X), "expr") and not hasattr(type(X), "numblocks")


def whole_rows(X: Any) -> Any:
    """The Dask array, with chunks that span its width."""
    if all(blocks == 1 for blocks in X.numblocks[1:]):
        return X
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


class Origin(Enum):
    """How an input was given."""

    MEMORY = auto()
    FRAME = auto()
    ARRAY = auto()


class InputGraph(NamedTuple):
    """The tasks that compute X, y or the weights, and the keys of the partitions."""

    graph: Graph
    keys: list[Any]
    origin: Origin

    @classmethod
    def of(cls, values: Any, npartitions: int) -> InputGraph:
        """The graph of a Dask collection, or of values in memory, which are cut into `npartitions`."""
        if is_frame(values):
            return cls._of_collection(values.optimize(fuse=False), Origin.FRAME)
        if is_collection(values):
            return cls._of_collection(whole_rows(values), Origin.ARRAY)
        if hasattr(type(values), "key"):
            raise TypeError("A Future or a Delayed has no shape. Wrap it with dask.array.from_delayed.")
        return cls._of_memory(values, npartitions)

    @classmethod
    def _of_collection(cls, values: Any, origin: Origin) -> InputGraph:
        keys = list(optional("dask.core", "dask").flatten(values.__dask_keys__()))
        graph = unfused(dict(values.__dask_graph__()))
        if any(key not in graph for key in keys):
            raise ValueError(LOST_PARTITIONS)
        graph, _ = optional("dask.optimization", "dask").cull(graph, keys)
        return cls(graph, keys, origin)

    @classmethod
    def _of_memory(cls, values: Any, npartitions: int) -> InputGraph:
        if is_sparse(values):
            values = values.tocsr()
        elif not hasattr(values, "iloc"):
            values = np.asanyarray(values)
        name = f"fastsvm-rows-{uuid4().hex}"
        splits = np.array_split(np.arange(count_rows(values)), npartitions)
        graph = {(name, k): take(values, rows) for k, rows in enumerate(splits)}
        return cls(graph, list(graph), Origin.MEMORY)


def unfused(graph: Graph) -> Graph:
    """The graph with each fused task taken apart.

    An array from a frame is already optimised, and its fused tasks hide those that it shares with other inputs.
    """
    plain: Graph = {}
    for key, task in graph.items():
        function = getattr(task, "func", None)
        if getattr(function, "__name__", "") == "_execute_subgraph":
            subgraph, output = task.args[:2]
            plain[key] = output
            plain.update(unfused(subgraph))
        else:
            plain[key] = task
    return plain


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
