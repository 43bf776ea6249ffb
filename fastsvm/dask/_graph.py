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
    return hasattr(type(X), "to_delayed")


def is_frame(X: Any) -> bool:
    """A Dask DataFrame, Series or Index."""
    return is_collection(X) and hasattr(type(X), "expr") and not hasattr(type(X), "numblocks")


def whole_rows(X: Any) -> Any:
    """An array whose chunks span its width."""
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if max(X.numblocks[1:], default=1) > 1 else X


class Origin(Enum):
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
        """Values in memory are cut into `npartitions`."""
        if is_collection(values):
            values = values.optimize(fuse=False) if is_frame(values) else whole_rows(values)
            keys = list(optional("dask.core", "dask").flatten(values.__dask_keys__()))
            graph = unfused(dict(values.__dask_graph__()))
            if any(key not in graph for key in keys):
                raise ValueError(LOST_PARTITIONS)
            graph, _ = optional("dask.optimization", "dask").cull(graph, keys)
            return cls(graph, keys, Origin.FRAME if is_frame(values) else Origin.ARRAY)
        if hasattr(type(values), "key"):
            raise TypeError("A Future or a Delayed has no shape. Wrap it with dask.array.from_delayed.")
        if is_sparse(values):
            values = values.tocsr()
        elif not hasattr(values, "iloc"):
            values = np.asanyarray(values)
        name = f"fastsvm-rows-{uuid4().hex}"
        splits = np.array_split(np.arange(count_rows(values)), npartitions)
        graph = {(name, k): take(values, rows) for k, rows in enumerate(splits)}
        return cls(graph, list(graph), Origin.MEMORY)


def unfused(graph: Graph) -> Graph:
    """An array from a frame is already optimised. Its fused tasks hide those that it shares with other inputs."""
    plain: Graph = {}
    for key, task in graph.items():
        if getattr(getattr(task, "func", None), "__name__", "") == "_execute_subgraph":
            subgraph, output = task.args[:2]
            plain |= {key: output} | unfused(subgraph)
        else:
            plain[key] = task
    return plain


def share_ancestors(inputs: dict[str, Any]) -> dict[str, Any]:
    """The same inputs, with each frame that several come from made opaque, so that the optimiser keeps it shared."""
    roots = {name: values.expr for name, values in inputs.items() if is_frame(values)}
    done = set[str]()
    while shared := [each for each in _branch_points(list(roots.values())) if each[0]._name not in done]:
        node, readers = min(shared, key=lambda each: len(list(each[0].walk())))  # ancestors first
        opaque = _opaque(_projected(node, readers))
        done.add(opaque._name)
        roots = {name: root.substitute(node, opaque) for name, root in roots.items()}
    frames = {name: optional("dask.dataframe", "dask").dask_expr.new_collection(root) for name, root in roots.items()}
    return inputs | frames


def _branch_points(roots: list[Any]) -> list[tuple[Any, list[Any]]]:
    """The expressions at which the roots diverge, each with those that read it. A root's reader is None."""
    nodes, users, readers = {}, defaultdict[str, int](int), defaultdict[str, list[Any]](list)
    for root in roots:
        readers[root._name].append(None)
        for node in root.walk():
            nodes[node._name] = node
            users[node._name] += 1
            for source in node.dependencies():
                readers[source._name].append(node)
    return [
        (node, readers[name])
        for name, node in nodes.items()
        if node.ndim and any((1 if reader is None else users[reader._name]) < users[name] for reader in readers[name])
    ]


def _projected(node: Any, readers: list[Any]) -> Any:
    """Without the columns that nothing reads, so that they are neither loaded nor shuffled."""
    selects_columns = all(type(reader).__name__ == "Projection" for reader in readers)
    if not (selects_columns and node.ndim == 2 and node._meta.columns.nlevels == 1 and node._meta.columns.is_unique):
        return node
    return node[[name for name in node.columns if any(name in reader.columns for reader in readers)]]


def _opaque(node: Any) -> Any:
    """The frame as a plain graph. `optimize` would join a Parquet file's partitions, and so change `partitions[0]`."""
    node = node.simplify().lower_completely()
    parts = _UnhashedGraph(node.__dask_graph__()), node._meta, node.divisions, node.__dask_keys__()
    return optional("dask.dataframe", "dask").from_graph(*parts, f"fastsvm-frame-{uuid4().hex}").expr


class _UnhashedGraph(UserDict[Any, Any]):
    def __dask_tokenize__(self) -> str:
        """Spares Dask from hashing the data. The frame's name is unique already."""
        return "tasks"
