"""Models as ONNX graphs. They use plain operators in float64, because ONNX's own SVM ones are float32."""

from typing import Any

import numpy as np

import fastsvm
from fastsvm._estimators.base import model_of
from fastsvm._kernels.given import Function
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.model import Model
from fastsvm._model.pairs import columns_in_order
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._runtime.arrays import Data, median_row, to_dense
from fastsvm._runtime.columns import only_columns, used_columns
from fastsvm._runtime.files import PathLike, replacing
from fastsvm._runtime.optional import optional

OPSET, IR_VERSION = 17, 8
MOST_NUMBERS = 250_000_000  # a protobuf message ends at 2 GB


def to_onnx(model: Any, path: PathLike | None = None, *, dtype: Any = np.float32) -> Any:
    """Export a model, with any stored scaling, as an ONNX graph. It needs the `onnx` extra.

    The input is `X`, which is dense. A classifier or one-class model gives `label` and `scores` (its
    `decision_function`), and a regressor gives `prediction`. Probabilities are not exported.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, fitted, and without a kernel function.
    path : str or path-like, optional
        A file to write the graph to as well.
    dtype : numpy.float32 or numpy.float64, default=numpy.float32
        The input's type. The graph computes in float64 either way.

    Returns
    -------
    onnx.ModelProto
        It uses only standard operators, of opset 17.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.io import to_onnx
    >>> proto = to_onnx(SVC().fit([[0], [1]], [0, 1]), "svc.onnx")
    >>> [output.name for output in proto.graph.output]
    ['label', 'scores']
    """
    fitted = model_of(model, "to_onnx")
    if isinstance(fitted.function.kernel, Function):
        raise ValueError("ONNX cannot hold a kernel function. Use a named kernel, or kernel='precomputed'.")
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64. Got {dtype!r}.")
    _require_room(fitted)
    graph, features = _Graph(), fitted.preprocessing.features
    X = graph.cast("X")
    if scaling := fitted.preprocessing.scaling:
        X = graph.add("Add", graph.add("Mul", X, scaling.factors), scaling.offsets)
    _add_outputs(graph, fitted, _values(graph, fitted.function, X))
    proto = graph.finish(fitted.kind, np.dtype(dtype), features)
    if path is not None:
        with replacing(path) as file:
            file.write(proto.SerializeToString())
    return proto


class _Graph:
    def __init__(self) -> None:
        self.onnx = optional("onnx", "onnx")
        self.nodes, self.constants, self.outputs = list[Any](), list[Any](), list[Any]()

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a node's name or a constant. Returns the result's name."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(
            self.onnx.helper.make_node(operator, names, [result := f"node{len(self.nodes)}"], **attributes)
        )
        return result

    def cast(self, value: str, dtype: Any = np.float64) -> str:
        return self.add("Cast", value, to=self._type(dtype))

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        self.nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))
        self.outputs.append(self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *shape]))

    def finish(self, name: str, dtype: Any, features: int) -> Any:
        helper = self.onnx.helper
        X = helper.make_tensor_value_info("X", self._type(dtype), ["rows", features])
        graph = helper.make_graph(self.nodes, name, [X], self.outputs, self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=IR_VERSION,
            producer_name="fastsvm",
            producer_version=fastsvm.__version__,
        )

    def _type(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def constant(self, value: Any) -> str:
        self.constants.append(
            self.onnx.numpy_helper.from_array(np.asarray(value), name := f"constant{len(self.constants)}")
        )
        return name


class _Pairs:
    """The Expression of each row of X with each vector. Only the columns that the vectors use are stored."""

    def __init__(self, graph: _Graph, X: str, vectors: Data) -> None:
        self.graph, self.whole, self.used = graph, X, used_columns(vectors).astype(np.int64)
        self.is_narrowed = len(self.used) < vectors.shape[1]
        self.X = graph.add("Gather", X, self.used, axis=1) if self.is_narrowed else X
        self.vectors = to_dense(only_columns(vectors, self.used)).astype(np.float64, copy=False)

    def apply(self, operator: str, *operands: Any) -> str:
        return self.graph.add(operator, *operands)

    def dot(self, factor: float) -> str:
        return self.apply("MatMul", self.X, factor * self.vectors.T)

    def squared_distance(self, factor: float) -> str:
        """Centred, or large offsets would cancel."""
        add, centre = self.graph.add, median_row(self.vectors)
        whole, vectors = (X := add("Sub", self.X, centre)), self.vectors - centre
        if self.is_narrowed:  # the other columns count too
            whole = add("ScatterElements", self.whole, add("Expand", self.used, add("Shape", X)), X, axis=1)
        cross = add("Add", add("MatMul", X, -2 * factor * vectors.T), factor * np.square(vectors).sum(axis=1))
        return add("Add", cross, add("Mul", add("ReduceSumSquare", whole, axes=[1]), float(factor)))


def _require_room(model: Model) -> None:
    """Count the graph's numbers before any are made."""
    function, problems = model.function, len(model.function.intercepts)
    numbers = problems * (len(model.rule.classes) + 3 if isinstance(model.rule, OneVsOne) else 1)
    numbers += 2 * model.preprocessing.features * bool(model.preprocessing.scaling)
    vectors = function.normals
    if isinstance(function, KernelExpansion) and vectors is None:
        vectors, numbers = function.vectors, numbers + len(function.support) * (problems + 1)
    numbers += 0 if vectors is None else (vectors.shape[0] + 3) * len(used_columns(vectors))
    if numbers > MOST_NUMBERS:
        raise ValueError(
            f"The model is too large for ONNX: its dense matrices would take {8e-9 * numbers:,.1f} GB, and the limit "
            "is 2 GB. Use a .fsvm file."
        )


def _values(graph: _Graph, function: KernelExpansion | Hyperplanes, X: str) -> str:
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


def _add_outputs(graph: _Graph, model: Model, values: str) -> None:
    rule, flat = model.rule, graph.add("Reshape", values, np.array([-1]))
    if isinstance(rule, Regression):
        graph.output("prediction", flat, np.float64)
        return
    if isinstance(rule, OneVsOne):
        winners, scores, shape = _vote(graph, rule, values, flat)
    elif len(rule.classes) == 2 and len(model.function.intercepts) == 1:
        test = "GreaterOrEqual" if rule.is_zero_positive else "Greater"
        winners, scores, shape = graph.cast(graph.add(test, flat, 0.0), np.int64), flat, []
    else:
        in_order = graph.add("Gather", values, model.class_order, axis=1)
        winners = graph.add("Gather", model.class_order, graph.add("ArgMax", in_order, axis=1, keepdims=0))
        scores, shape = values, [len(rule.classes)]
    labels = np.array(classes := rule.classes.tolist())
    if labels.dtype.kind not in "bif":
        labels = np.array([label if isinstance(label, bytes) else str(label) for label in classes], object)
    graph.output("label", graph.add("Gather", labels, winners), labels.dtype)
    graph.output("scores", scores, np.float64, *shape)


def _vote(graph: _Graph, rule: OneVsOne, values: str, flat: str) -> tuple[str, str, list[int]]:
    """The winners, the scores, and their shape. A pair's `sides` are 1 for its first class and -1 for its second."""
    if (count := len(rule.classes)) == 1:
        return graph.add("ArgMax", values, axis=1, keepdims=0), flat, []
    (first, second), order = np.triu_indices(count, 1), np.arange(count) if rule.order is None else rule.order
    sides = graph.constant(np.eye(count)[first] - np.eye(count)[second])

    def votes(values: str) -> str:
        wins = graph.cast(graph.add("Greater", values, 0.0))
        return graph.add("Add", graph.add("MatMul", wins, sides), np.arange(count, dtype=np.float64))

    columns, signs = columns_in_order(order)
    in_order = graph.add("Mul", graph.add("Gather", values, columns, axis=1), -signs if count == 2 else signs)
    winners = graph.add("Gather", order, graph.add("ArgMax", votes(in_order), axis=1, keepdims=0))
    if count == 2:
        return winners, flat, []
    if rule.shape == "ovo":
        return winners, values, [len(first)]
    sums = graph.add("MatMul", values, sides)
    squashed = graph.add("Div", sums, graph.add("Mul", graph.add("Add", graph.add("Abs", sums), 1.0), 3.0))
    scores = graph.add("Add", votes(values), squashed)
    return graph.add("ArgMax", scores, axis=1, keepdims=0) if rule.break_ties else winners, scores, [count]
