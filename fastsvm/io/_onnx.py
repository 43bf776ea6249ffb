"""Models as ONNX graphs. They use plain operators in float64, because ONNX's own SVM ones are float32."""

from __future__ import annotations

from typing import Any

import numpy as np

import fastsvm
from fastsvm._estimators.base import Estimator
from fastsvm._model.pairs import columns_in_order
from fastsvm._model.preprocessing import intake_of, labels_of, vote_order
from fastsvm._runtime.arrays import Array, Data, Indices, is_sparse, median_row, to_csr, to_dense
from fastsvm._runtime.columns import only_columns, used_columns
from fastsvm._runtime.files import PathLike, replacing
from fastsvm._runtime.optional import optional

OPSET, IR_VERSION = 17, 8
MOST_NUMBERS = 250_000_000  # a protobuf message ends at 2 GB


def to_onnx(model: Any, path: PathLike | None = None, *, dtype: Any = np.float32) -> Any:
    """The model, stored scaling included, as an onnx.ModelProto, which is also written to `path` if given.

    The input "X" is dense, of `dtype`. A classifier or one-class model gives "label" and "scores" (its
    decision_function), and a regressor gives "prediction".
    """
    if not isinstance(model, Estimator):
        raise TypeError(f"to_onnx takes one of fastsvm's estimators, not {type(model)}.")
    model = model._predictor()
    if callable(vars(model).get("_kernel", {}).get("name")):
        raise ValueError("ONNX cannot hold a kernel function. Use a named kernel, or kernel='precomputed'.")
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64. Got {dtype!r}.")
    _require_room(model)
    graph, intake = _Graph(), intake_of(model)
    X = graph.cast("X")
    if "factors" in intake:
        X = graph.add("Add", graph.add("Mul", X, intake["factors"]), intake["offsets"])
    _add_outputs(graph, model, _values(graph, model, X))
    proto = graph.finish(type(model).__name__, np.dtype(dtype), model.n_features_in_)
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


def _operand(model: Any) -> tuple[Data, Indices]:
    """The weights or support vectors that X is multiplied by, and the columns that they use. Only those are stored."""
    matrix = model.coef_ if hasattr(model, "coef_") else model._vectors()
    matrix = to_csr(matrix) if is_sparse(matrix) else np.atleast_2d(matrix)
    return only_columns(matrix, used := used_columns(matrix)), used


def _problems(model: Any) -> int:
    return int(np.prod(np.shape(model.coef_)[:-1])) if hasattr(model, "coef_") else len(model.intercept_)


def _require_room(model: Any) -> None:
    """Count the graph's numbers before any are made."""
    (rows, used), problems = _operand(model)[0].shape, _problems(model)
    numbers = (rows + 3) * used + 2 * len(intake_of(model).get("factors", ()))
    numbers += 0 if hasattr(model, "coef_") else model.dual_coef_.shape[1] * (problems + 1)
    numbers += problems * (len(model.classes_) + 3) if hasattr(model, "break_ties") else problems
    if numbers > MOST_NUMBERS:
        raise ValueError(
            f"The model is too large for ONNX: its dense matrices would take {8e-9 * numbers:,.1f} GB, and the limit "
            "is 2 GB. Use a .fsvm file."
        )


def _multiplicands(graph: _Graph, model: Any, X: str) -> tuple[str, Array, Indices]:
    """X and the operand over the used columns, and those columns."""
    matrix, used = _operand(model)
    X = X if len(used) == model.n_features_in_ else graph.add("Gather", X, used.astype(np.int64), axis=1)
    return X, to_dense(matrix).astype(np.float64, copy=False), used


def _values(graph: _Graph, model: Any, X: str) -> str:
    """A column for each intercept. Sum, because onnxruntime drops an Add of a number that is 0 in float32."""
    if hasattr(model, "coef_"):
        X, normals, _ = _multiplicands(graph, model, X)
        return graph.add("Sum", graph.add("MatMul", X, normals.T), np.ravel(model.intercept_).astype(np.float64))
    (rows, columns, values), count = model._weights(), model.dual_coef_.shape[1]
    weights = np.zeros((max(count, 1), len(model.intercept_)))
    weights[rows, columns] = values
    K = _kernel_matrix(graph, model, X) if count else graph.add("Gather", X, np.zeros(1, np.int64), axis=1)
    return graph.add("Sum", graph.add("MatMul", K, weights), model.intercept_)


def _kernel_matrix(graph: _Graph, model: Any, whole: str) -> str:
    name, gamma, degree, coef0 = (model._kernel[key] for key in ("name", "gamma", "degree", "coef0"))
    if name == "precomputed":
        return graph.add("Gather", whole, model.support_.astype(np.int64), axis=1)
    X, vectors, used = _multiplicands(graph, model, whole)
    if name == "rbf":  # centred, or large offsets would cancel
        centre = median_row(vectors)
        X, vectors = graph.add("Sub", X, centre), vectors - centre
        if len(used) < model.n_features_in_:  # the other columns count towards distances too
            places = graph.add("Expand", used.astype(np.int64), graph.add("Shape", X))
            whole = graph.add("ScatterElements", whole, places, X, axis=1)
        else:
            whole = X
        own = graph.add("Mul", graph.add("ReduceSumSquare", whole, axes=[1]), float(gamma))
        cross = graph.add("Sub", graph.add("MatMul", X, 2 * gamma * vectors.T), gamma * np.square(vectors).sum(axis=1))
        return graph.add("Exp", graph.add("Sub", cross, own))
    if name == "linear":
        return graph.add("MatMul", X, vectors.T)
    inner = graph.add("Add", graph.add("MatMul", X, gamma * vectors.T), float(coef0))
    return graph.add("Pow", inner, float(degree)) if name == "poly" else graph.add("Tanh", inner)


def _add_outputs(graph: _Graph, model: Any, values: str) -> None:
    flat = graph.add("Reshape", values, np.array([-1]))
    if model._estimator_type == "regressor":
        graph.output("prediction", flat, np.float64)
        return
    classes = labels_of(model)
    if hasattr(model, "break_ties"):
        winners, scores, shape = _vote(graph, model, values)
    elif len(classes) == 2 and _problems(model) == 1:
        test = "GreaterOrEqual" if _zero_is_positive(model) else "Greater"
        winners, scores, shape = graph.cast(graph.add(test, flat, 0.0), np.int64), flat, []
    else:
        in_order = graph.add("Gather", values, order := vote_order(model), axis=1)
        winners = graph.add("Gather", order, graph.add("ArgMax", in_order, axis=1, keepdims=0))
        scores, shape = values, [len(classes)]
    labels = np.array(classes.tolist())
    if labels.dtype.kind not in "bif":
        labels = np.array([label if isinstance(label, bytes) else str(label) for label in classes.tolist()], object)
    graph.output("label", graph.add("Gather", labels, winners), labels.dtype)
    graph.output("scores", scores, np.float64, *shape)


def _zero_is_positive(model: Any) -> bool:
    """It is for SGDOneClassSVM, and for a model of LIBLINEAR's whose second label is the greater."""
    is_linear_detector = model._estimator_type == "outlier_detector" and hasattr(model, "partial_fit")
    return is_linear_detector or bool(intake_of(model).get("vote_order", [1, 0])[1])


def _vote(graph: _Graph, model: Any, values: str) -> tuple[str, str, list[int]]:
    """The winners, the scores, and their shape. A pair's `sides` are 1 for its first class and -1 for its second."""
    if (count := len(model.classes_)) == 1:
        return graph.add("ArgMax", values, axis=1, keepdims=0), graph.add("Reshape", values, np.array([-1])), []
    (first, second), order = np.triu_indices(count, 1), vote_order(model)
    sides = graph.constant(np.eye(count)[first] - np.eye(count)[second])

    def votes(values: str) -> str:
        wins = graph.cast(graph.add("Greater", values, 0.0))
        return graph.add("Add", graph.add("MatMul", wins, sides), np.arange(count, dtype=np.float64))

    columns, signs = columns_in_order(order)
    in_order = graph.add("Mul", graph.add("Gather", values, columns, axis=1), -signs if count == 2 else signs)
    winners = graph.add("Gather", order, graph.add("ArgMax", votes(in_order), axis=1, keepdims=0))
    if count == 2:
        return winners, graph.add("Reshape", values, np.array([-1])), []
    if model.decision_function_shape == "ovo":
        return winners, values, [len(first)]
    sums = graph.add("MatMul", values, sides)
    squashed = graph.add("Div", sums, graph.add("Mul", graph.add("Add", graph.add("Abs", sums), 1.0), 3.0))
    scores = graph.add("Add", votes(values), squashed)
    return graph.add("ArgMax", scores, axis=1, keepdims=0) if model.break_ties else winners, scores, [count]
