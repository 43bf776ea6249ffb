"""A model's function as ONNX nodes. They are plain operators in float64, because ONNX's own SVM ones are float32.

Constants are added with Sum, because onnxruntime drops an Add or Sub of one number that is 0 in float32.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastsvm._export.graph import Graph
from fastsvm._kernels.base import Operate
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.model import Model
from fastsvm._model.sphere import Ball, Sphere
from fastsvm._runtime.arrays import Array, Data, median_row, to_dense
from fastsvm._runtime.columns import only_columns, used_columns


def decision_values(graph: Graph, model: Model, X: str) -> str:
    """A column for each problem, from a float64 matrix that is not yet scaled."""
    function = model.function
    scaling = model.preprocessing.scaling
    if scaling:
        X = graph.add("Sum", graph.add("Mul", X, scaling.factors), scaling.offsets)
    if isinstance(function, Ball):
        distances = _Pairs(graph, X, function.centre).squared_distance(function.own_weight)
        return graph.add("Sum", distances, function.value_at_centre)
    values = _values(graph, function, X)
    if isinstance(function, Sphere):
        kernel = function.kernel
        own = kernel.express_own(graph.add, graph.sum(kernel.own_term(graph.add, X)))
        values = graph.add("Add", values, graph.add("Mul", own, function.own_weight))
    return values


def _values(graph: Graph, function: KernelExpansion | Hyperplanes, X: str) -> str:
    """A column for each intercept."""
    if isinstance(function, Hyperplanes) or function.normals is not None:
        return graph.add("Sum", _Pairs(graph, X, function.normals).dot(1.0), function.intercepts)
    (rows, columns, values), count = function.weights, len(function.support)
    weights = np.zeros((max(count, 1), len(function.intercepts)))
    weights[rows, columns] = values
    if count and function.vectors is not None:
        K = function.kernel.express(_Pairs(graph, X, function.vectors_for_sums()))
    else:  # X holds the kernel's values, or none are needed
        K = graph.add("Gather", X, np.array(function.support if count else [0], np.int64), axis=1)
    return graph.add("Sum", graph.add("MatMul", K, weights), function.intercepts)


class _Pairs:
    """The Expression of each row of X with each vector. Only the columns that the vectors use are stored."""

    def __init__(self, graph: Graph, X: str, vectors: Data) -> None:
        self.graph, self.whole, self.used = graph, X, used_columns(vectors).astype(np.int64)
        self.features, self.is_narrowed = vectors.shape[1], len(self.used) < vectors.shape[1]
        self.X = graph.add("Gather", X, self.used, axis=1) if self.is_narrowed else X
        self.vectors = to_dense(only_columns(vectors, self.used)).astype(np.float64, copy=False)

    def apply(self, operator: str, *operands: Any) -> str:
        return self.graph.add(operator, *operands)

    def dot(self, factor: float) -> str:
        return self.apply("MatMul", self.X, factor * self.vectors.T)

    def squared_lengths(self) -> tuple[str, Array]:
        return self.graph.sum(self.apply("Mul", self.whole, self.whole)), np.square(self.vectors).sum(axis=1)

    def summed(self, term: Callable[[Operate, Any, Any], Any]) -> str:
        """A feature at a time, since all at once would take rows x vectors x features numbers."""
        graph, by_feature = self.graph, self.graph.constant(self.vectors.T)
        others = graph.add("Mul", self.whole, np.isin(np.arange(self.features), self.used, invert=True) * 1.0)
        start = graph.add("Sum", graph.sum(term(graph.add, others, 0.0)), np.zeros(len(self.vectors)))

        def step(inner: Graph, feature: str, total: str) -> tuple[None, list[str]]:
            x, z = inner.reshape(inner.gather(self.X, feature, 1), -1, 1), inner.gather(by_feature, feature)
            return None, [inner.add("Add", total, term(inner.add, x, z))]

        return graph.loop(len(self.used), step, start)[0]

    def squared_distance(self, factor: float) -> str:
        """Centred, or large offsets would cancel."""
        add = self.graph.add
        centre = median_row(self.vectors)
        vectors = self.vectors - centre
        X = add("Sum", self.X, -centre)
        whole = X
        if self.is_narrowed:  # the other columns count too
            whole = add("ScatterElements", self.whole, add("Expand", self.used, add("Shape", X)), X, axis=1)
        cross = add("Sum", add("MatMul", X, -2 * factor * vectors.T), factor * np.square(vectors).sum(axis=1))
        return add("Add", cross, add("Mul", self.graph.sum(add("Mul", whole, whole)), float(factor)))
