"""Lazy predictions that stay beside their rows. This module imports Dask, so it is loaded only when it is needed."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from fastsvm._runtime.arrays import Array
from fastsvm._runtime.optional import optional
from fastsvm.dask._connect import connect
from fastsvm.dask._data import require_paired
from fastsvm.dask._fingerprints import Fingerprint
from fastsvm.dask._graph import InputGraph, is_frame
from fastsvm.dask._order import ADVICE
from fastsvm.dask._repeatable import with_checks
from fastsvm.dask._steps import TO_ARRAY, group_of, kind_of

Predict = Callable[[Any], Array]


def predict_lazily(predict: Predict, X: Any, empty: Array) -> Any:
    """A Dask array of `predict` of each partition. `empty` is its result for no rows."""
    array = _as_array(predict, X, empty)
    can_be_a_column = is_frame(X) and array.ndim == 1
    if not can_be_a_column:
        return array
    predictions = FramePredictions(array.dask, array.name, array.chunks, meta=empty)  # type: ignore[no-untyped-call]
    predictions.recipe = Recipe(predict, X, array.name)
    return predictions


def _as_array(predict: Predict, X: Any, empty: Array) -> Any:
    """A plain Dask array of the predictions. No chunk is ready until the checks of X's order have passed."""
    chunks = X
    if is_frame(X):  # the chunks stay frames, as `values` would lose nullable and sparse columns
        chunks = X.map_partitions(_first, meta=np.zeros((0, len(X.columns))), enforce_metadata=False)
    rows = InputGraph.of(chunks, 1)
    graph = dict(rows.graph)
    checks: list[Any] = []
    comes_from_a_frame = is_frame(X) or any(TO_ARRAY.fullmatch(group_of(key)) for key in graph)
    if comes_from_a_frame:
        graph, checks = with_checks(rows, list(getattr(X, "columns", ())))

    name = f"fastsvm-predictions-{uuid4().hex}"
    model_key = f"model-{name}"
    checks_key = f"checks-{name}"
    graph[model_key] = optional("dask.task_spec", "dask").DataNode(model_key, predict)
    graph[checks_key] = (list, checks)
    first_column = (0,) * (empty.ndim - 1)
    for k, key in enumerate(rows.keys):
        unchecked_key = (f"unchecked-{name}", k)
        graph[unchecked_key] = (operator.call, model_key, key)
        graph[(name, k, *first_column)] = (_first, unchecked_key, checks_key)
    column_chunks = [(width,) for width in empty.shape[1:]]
    return da.Array(graph, name, (chunks.chunks[0], *column_chunks), meta=empty)  # type: ignore[no-untyped-call]


def _first(value: Any, *_awaited: Any) -> Any:
    """A task that gives its first argument, once the others have been computed too."""
    return value


class Recipe(NamedTuple):
    """How an array of predictions was made."""

    predict: Predict
    X: Any
    name: str  # of the array, which gets another if it is changed in place


class FramePredictions(da.Array):
    """A Dask array that joins the graph of the frame that it is assigned to or compared with.

    Both then come from one run of each shuffle or random function, which a plain array cannot share.
    """

    recipe: Recipe

    def __call__(self, frame: Any) -> Any:
        """The predictions as a column of `frame`. `frame.assign` and `frame[name] = ...` call a callable value."""
        if not is_frame(frame):
            return self.compute()  # type: ignore[no-untyped-call]
        if self.name != self.recipe.name:
            return optional("dask.dataframe", "dask").from_dask_array(self, index=frame.index)
        frame.optimize()  # finds a sort's divisions now, since `compute` would do so under a lock that can deadlock
        return self._beside(frame.index.to_series(), _first)

    def __eq__(self, other: Any) -> Any:
        return self._beside(other, operator.eq) if self._can_join(other) else super().__eq__(other)

    def __ne__(self, other: Any) -> Any:
        return self._beside(other, operator.ne) if self._can_join(other) else super().__ne__(other)

    def _can_join(self, other: Any) -> bool:
        is_series = is_frame(other) and hasattr(other._meta, "iloc") and other.ndim == 1
        return is_series and self.name == self.recipe.name

    def _beside(self, series: Any, combine: Callable[[Any, Any], Any]) -> Any:
        """The Dask series of combine(predictions, series), partition by partition."""
        X = self.recipe.X
        _require_aligned(X, series)
        meta = combine(_as_column(self._meta, series._meta), series._meta)
        predict = dask.delayed(self.recipe.predict, pure=False, traverse=False)  # type: ignore[attr-defined]
        function = partial(_predict_beside, combine)
        return series.map_partitions(function, X, predict, meta=meta, enforce_metadata=False)


def _require_aligned(X: Any, series: Any) -> None:
    """Raise unless X pairs with the series. Those of different descent are checked as for a fit, if not just read."""
    if optional("dask.dataframe.dask_expr._expr", "dask").are_co_aligned(X.expr, series.expr):
        return
    ours = _count_partitions(X)
    theirs = _count_partitions(series)
    if ours != theirs:
        raise ValueError(f"X and the frame have different numbers of partitions: {ours} and {theirs}. {ADVICE}")
    if _has_history(X) or _has_history(series):
        with connect(None, [X, series]) as cluster:
            cluster.run(partial(require_paired, {"X": X, "the frame": series}))


def _count_partitions(frame: Any) -> int:
    """The number of a frame's partitions.

    After a sort, `npartitions` computes. On Python 3.11 it holds a lock meanwhile, which a local scheduler needs.
    """
    return len(frame.__dask_keys__())


def _has_history(frame: Any) -> bool:
    """Whether the frame was persisted, or has a step that may have changed the order of its rows."""
    graph = InputGraph.of(frame, 1).graph
    is_persisted = optional("distributed", "dask").futures_of(graph)
    return bool(is_persisted) or any(kind_of(key, task) for key, task in graph.items())


def _predict_beside(combine: Callable[[Any, Any], Any], series: Any, X: Any, predict: Predict) -> Any:
    """Combine a partition of the series with the predictions for the same partition of X."""
    if len(X) != len(series) or not _indexes_agree(X.index, series.index):
        raise ValueError(f"X and the frame have different rows in a partition, so they do not pair. {ADVICE}")
    return combine(_as_column(predict(X), series), series)


def _indexes_agree(ours: Any, theirs: Any) -> bool:
    if ours.equals(theirs):
        return True
    a = Fingerprint.of(ours.to_flat_index())
    b = Fingerprint.of(theirs.to_flat_index())
    return not (a.is_permutation_of(b) or a.has_other_labels_than(b))


def _as_column(values: Array, beside: Any) -> Any:
    return optional("pandas", "dask").Series(values, index=beside.index, name=beside.name)
