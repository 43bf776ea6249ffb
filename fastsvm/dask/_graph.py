"""The task graph of X, y or the weights, whether that is a Dask frame, a Dask array or in memory."""

from __future__ import annotations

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
