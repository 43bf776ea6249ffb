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
from fastsvm._runtime.arrays import Array, Data, fits_float32, median_row, to_dense
from fastsvm._runtime.columns import only_columns, used_columns

FEWEST_NARROWED = 256  # numbers: fewer would save less than the nodes that widen them take


def decision_values(graph: Graph, model: Model, X: str) -> str:
    """The decision values, with a column for each problem, from a float64 matrix that is not yet scaled."""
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
    """The weighted sums of the features or of the kernel's values, plus the intercepts."""
    if isinstance(function, Hyperplanes) or function.normals is not None:
        return graph.add("Sum", _Pairs(graph, X, function.normals).dot(1.0), function.intercepts)
    rows, columns, values = function.weights
    count = len(function.support)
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
        self.graph = graph
        self.whole = X  # with all its columns
        self.features = vectors.shape[1]
        self.used = used_columns(vectors).astype(np.int64)
        self.is_narrowed = len(self.used) < self.features
        self.X = graph.add("Gather", X, self.used, axis=1) if self.is_narrowed else X
        self.vectors = to_dense(only_columns(vectors, self.used)).astype(np.float64, copy=False)

    def apply(self, operator: str, *operands: Any) -> str:
        return self.graph.add(operator, *operands)

    def dot(self, factor: float) -> str:
        return self.apply("MatMul", self.X, self._by_feature(factor))

    def _by_feature(self, factor: float = 1.0, centre: Array | None = None) -> str:
        """factor (vectors - centre), transposed. If float32 holds the vectors, they are stored so, and the graph does
        that arithmetic. A runtime does it once, as it loads the graph."""
        graph = self.graph
        if self.vectors.size < FEWEST_NARROWED or not fits_float32(self.vectors):
            return graph.constant(factor * (self.vectors if centre is None else self.vectors - centre).T)
        vectors = graph.cast(graph.constant(self.vectors.T.astype(np.float32)))
        if centre is not None:
            vectors = graph.add("Sum", vectors, -centre[:, None])
        return graph.add("Mul", vectors, np.full((self.vectors.shape[1], 1), float(factor)))

    def squared_lengths(self) -> tuple[str, Array]:
        of_rows = self.graph.sum(self.apply("Mul", self.whole, self.whole))
        return of_rows, np.square(self.vectors).sum(axis=1)

    def summed(self, term: Callable[[Operate, Any, Any], Any]) -> str:
        """Sum a term over the features, one at a time: all at once would take rows x vectors x features numbers."""
        graph = self.graph
        by_feature = self._by_feature()
        is_unused = np.isin(np.arange(self.features), self.used, invert=True)
        unused = graph.add("Mul", self.whole, is_unused.astype(np.float64))
        against_zeros = graph.sum(term(graph.add, unused, 0.0))
        start = graph.add("Sum", against_zeros, np.zeros(len(self.vectors)))

        def step(inner: Graph, feature: str, total: str) -> tuple[None, list[str]]:
            x = inner.reshape(inner.gather(self.X, feature, 1), -1, 1)
            z = inner.gather(by_feature, feature)
            return None, [inner.add("Add", total, term(inner.add, x, z))]

        return graph.loop(len(self.used), step, start)[0]

    def squared_distance(self, factor: float) -> str:
        """factor |x - z|^2, as |x|^2 - 2 x.z + |z|^2. Both sides are centred, or large offsets would cancel."""
        add = self.graph.add
        centre = median_row(self.vectors)
        vectors = self.vectors - centre
        X = add("Sum", self.X, -centre)
        whole = X
        if self.is_narrowed:  # the other columns count too
            places = add("Expand", self.used, add("Shape", X))
            whole = add("ScatterElements", self.whole, places, X, axis=1)
        products = add("MatMul", X, self._by_feature(-2 * factor, centre))
        with_vectors = add("Sum", products, factor * np.square(vectors).sum(axis=1))
        row_lengths = self.graph.sum(add("Mul", whole, whole))
        return add("Add", with_vectors, add("Mul", row_lengths, float(factor)))
