"""Models as ONNX graphs. They use plain operators in float64, because ONNX's own SVM ones are float32."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import fastsvm
from fastsvm._export import onnx_columns
from fastsvm._export.graph import ML_DOMAIN, ML_OPSET, OPSET, Graph
from fastsvm._export.onnx_probabilities import probabilities
from fastsvm._kernels.base import Operate
from fastsvm._kernels.given import Function
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.model import Model
from fastsvm._model.pairs import columns_in_order
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import MultiLabel, OneVsOne, Regression
from fastsvm._model.sphere import Sphere
from fastsvm._runtime.arrays import Array, Data, median_row, to_dense
from fastsvm._runtime.columns import only_columns, used_columns

IR_VERSION = 8
MOST_NUMBERS = 250_000_000  # a protobuf message ends at 2 GB
OWN_NAMES = {"X", "label", "scores", "probabilities", "prediction"}


class Answer(NamedTuple):
    node: str
    dtype: Any = np.float64
    shape: tuple[int, ...] = ()  # for one row


def proto(model: Model, dtype: Any, columns: bool | None) -> Any:
    """`columns` is as in `to_onnx`."""
    require_exportable(model)
    table = model.preprocessing.table
    taken = {column["name"] for column in table.columns} if table else set()
    graph = Graph((name for number in itertools.count() if (name := f"node{number}") not in taken).__next__)
    takes_columns = bool(table and table.has_text) if columns is None else columns
    inputs, X = _inputs(graph, model.preprocessing, dtype, takes_columns, not columns)
    outputs = [
        graph.declare(graph.add_into([name], "Identity", answer.node)[0], answer.dtype, ["rows", *answer.shape])
        for name, answer in answers(graph, model, X).items()
    ]
    helper = graph.onnx.helper
    opsets = [helper.make_opsetid("", OPSET), *[helper.make_opsetid(ML_DOMAIN, ML_OPSET)] * takes_columns]
    return helper.make_model(
        graph.close(model.kind, inputs, outputs),
        opset_imports=opsets,
        ir_version=IR_VERSION,
        producer_name="fastsvm",
        producer_version=fastsvm.__version__,
    )


def _inputs(
    graph: Graph, preprocessing: Preprocessing, dtype: Any, takes_columns: bool, takes_matrix: bool
) -> tuple[list[Any], str]:
    """Their declarations, and the float64 matrix that they come to. If it takes both forms, each is optional."""
    matrix = graph.declare("X", dtype, ["rows", preprocessing.features], takes_columns)
    if not takes_columns:
        return [matrix], graph.cast("X")
    if not (table := preprocessing.table):
        raise ValueError("Only a model that the command trained on a table knows its columns. This one takes X.")
    names = onnx_columns.input_names(table, OWN_NAMES)
    columns = onnx_columns.declare(graph, table, names, dtype, takes_matrix)
    if not takes_matrix:
        return columns, onnx_columns.encode(graph, table, names)
    return [matrix, *columns], graph.either(
        graph.add("OptionalHasElement", "X"),
        lambda inner: inner.cast(inner.add("OptionalGetElement", "X")),
        lambda inner: onnx_columns.encode(inner, table, [inner.add("OptionalGetElement", name) for name in names]),
    )


def answers(graph: Graph, model: Model, X: str, wants_probabilities: bool = True) -> dict[str, Answer]:
    """The outputs by name, for a float64 matrix."""
    if scaling := model.preprocessing.scaling:
        X = graph.add("Add", graph.add("Mul", X, scaling.factors), scaling.offsets)
    rule, values = model.rule, _values(graph, model.function, X)
    columns = model.function.intercepts.shape
    if isinstance(sphere := model.function, Sphere):
        own = sphere.kernel.express_own(graph.add, graph.sum(graph.add("Mul", X, X)))
        values = graph.add("Add", values, graph.add("Mul", own, sphere.own_weight))
    if isinstance(rule, Regression):
        return {"prediction": Answer(values, shape=columns) if rule.has_columns else Answer(graph.reshape(values, -1))}
    if isinstance(rule, MultiLabel):
        results = {"label": Answer(graph.cast(graph.add("Greater", values, 0.0), np.int64), np.int64, columns)}
        results["scores"] = Answer(values, shape=columns)
        if wants_probabilities and model.calibration is not None:
            results["probabilities"] = Answer(probabilities(graph, model, values), shape=columns)
        return results
    winners, scores = _vote(graph, rule, values) if isinstance(rule, OneVsOne) else _compare(graph, model, values)
    labels = label_array(model)
    results = {"label": Answer(graph.gather(labels, winners), labels.dtype), "scores": scores}
    if wants_probabilities and model.calibration is not None:
        results["probabilities"] = Answer(probabilities(graph, model, values), shape=labels.shape)
    return results


def label_array(model: Model) -> Array:
    """Numbers, or else text."""
    labels = np.array(classes := model.labels.tolist())
    if labels.dtype.kind in "bif":
        return labels
    return np.array([label if isinstance(label, bytes) else str(label) for label in classes], object)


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
        add, centre = self.graph.add, median_row(self.vectors)
        whole, vectors = (X := add("Sub", self.X, centre)), self.vectors - centre
        if self.is_narrowed:  # the other columns count too
            whole = add("ScatterElements", self.whole, add("Expand", self.used, add("Shape", X)), X, axis=1)
        cross = add("Add", add("MatMul", X, -2 * factor * vectors.T), factor * np.square(vectors).sum(axis=1))
        return add("Add", cross, add("Mul", self.graph.sum(add("Mul", whole, whole)), float(factor)))


def require_exportable(model: Model) -> None:
    """The graph's numbers are counted before any are made."""
    if isinstance(model.function.kernel, Function):
        raise ValueError("ONNX cannot hold a kernel function. Use a named kernel, or kernel='precomputed'.")
    function, problems = model.function, len(model.function.intercepts)
    numbers = problems * (len(model.rule.classes) + 13 if isinstance(model.rule, OneVsOne) else 1)
    numbers += 2 * model.preprocessing.features * bool(model.preprocessing.scaling)
    vectors = function.normals
    if isinstance(function, KernelExpansion) and vectors is None:
        vectors, numbers = function.vectors, numbers + len(function.support) * (problems + 1)
    numbers += 0 if vectors is None else (vectors.shape[0] + 3) * len(used_columns(vectors))
    numbers = 2 * (numbers + model.preprocessing.features) if getattr(function.kernel, "term", 0) else numbers
    if numbers > MOST_NUMBERS:
        raise ValueError(
            f"The model is too large for ONNX: its dense matrices would take {8e-9 * numbers:,.1f} GB, and the limit "
            "is 2 GB. Use a .fsvm file."
        )


def _values(graph: Graph, function: KernelExpansion | Hyperplanes, X: str) -> str:
    """A column for each intercept. Sum, because onnxruntime drops an Add of a number that is 0 in float32."""
    if isinstance(function, Hyperplanes) or function.normals is not None:
        return graph.add("Sum", _Pairs(graph, X, function.normals).dot(1.0), function.intercepts)
    (rows, columns, values), count = function.weights, len(function.support)
    weights = np.zeros((max(count, 1), len(function.intercepts)))
    weights[rows, columns] = values
    if count and function.vectors is not None:
        K = function.kernel.express(_Pairs(graph, X, function.vectors))
    else:  # X holds the kernel's values, or none are needed
        K = graph.add("Gather", X, np.array(function.support if count else [0], np.int64), axis=1)
    return graph.add("Sum", graph.add("MatMul", K, weights), function.intercepts)


def _compare(graph: Graph, model: Model, values: str) -> tuple[str, Answer]:
    """The winners and the scores, where each class has its own value, or two have the sides of one."""
    if len(model.labels) == 2 and len(model.function.intercepts) == 1:
        test, flat = "GreaterOrEqual" if model.is_zero_positive else "Greater", graph.reshape(values, -1)
        return graph.cast(graph.add(test, flat, 0.0), np.int64), Answer(flat)
    best = graph.add("ArgMax", graph.gather(values, model.class_order, 1), axis=1, keepdims=0)
    return graph.gather(model.class_order, best), Answer(values, shape=model.labels.shape)


def _vote(graph: Graph, rule: OneVsOne, values: str) -> tuple[str, Answer]:
    """The winners and the scores. A pair's `sides` are 1 for its first class and -1 for its second."""
    if (count := len(rule.classes)) == 1:
        return graph.add("ArgMax", values, axis=1, keepdims=0), Answer(graph.reshape(values, -1))
    (first, second), order = np.triu_indices(count, 1), np.arange(count) if rule.order is None else rule.order
    sides = graph.constant(np.eye(count)[first] - np.eye(count)[second])

    def votes(values: str) -> str:
        wins = graph.cast(graph.add("Greater", values, 0.0))
        return graph.add("Add", graph.add("MatMul", wins, sides), np.arange(count, dtype=np.float64))

    columns, signs = columns_in_order(order)
    in_order = graph.add("Mul", graph.add("Gather", values, columns, axis=1), -signs if count == 2 else signs)
    winners = graph.add("Gather", order, graph.add("ArgMax", votes(in_order), axis=1, keepdims=0))
    if count == 2:
        return winners, Answer(graph.reshape(values, -1))
    if rule.shape == "ovo":
        return winners, Answer(values, shape=first.shape)
    sums = graph.add("MatMul", values, sides)
    squashed = graph.add("Div", sums, graph.add("Mul", graph.add("Add", graph.add("Abs", sums), 1.0), 3.0))
    scores = graph.add("Add", votes(values), squashed)
    winners = graph.add("ArgMax", scores, axis=1, keepdims=0) if rule.break_ties else winners
    return winners, Answer(scores, shape=order.shape)
