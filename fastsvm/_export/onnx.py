"""Models as whole ONNX graphs: their inputs, their outputs and their size."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import fastsvm
from fastsvm._export import onnx_columns
from fastsvm._export.graph import ML_DOMAIN, ML_OPSET, OPSET, Graph
from fastsvm._export.onnx_answers import Answers, Matrix, label_array
from fastsvm._export.precision import NOTICEABLE, float32_error
from fastsvm._kernels.given import Function
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import MultiLabel, OneVsOne, Regression
from fastsvm._runtime.columns import used_columns

IR_VERSION = 8
MOST_NUMBERS = 250_000_000  # a protobuf message ends at 2 GB
OWN_NAMES = {"X", "label", "scores", "probabilities", "prediction"}


class Output(NamedTuple):
    node: str
    dtype: Any = np.float64
    shape: tuple[int, ...] = ()  # for one row


def proto(model: Model, dtype: Any, columns: bool | None) -> Any:
    """The model as an onnx.ModelProto. `dtype` and `columns` are as in `to_onnx`."""
    require_exportable(model)
    if dtype is None:
        dtype = np.float64 if float32_error(model) > NOTICEABLE else np.float32
    table = model.preprocessing.table
    graph = Graph(_node_names(model.preprocessing).__next__)
    takes_columns = bool(table and table.adds_features) if columns is None else columns
    inputs, X = _inputs(graph, model.preprocessing, dtype, takes_columns, takes_matrix=not columns)
    outputs = []
    for name, output in _outputs(Answers(graph, model, X)).items():
        graph.add_into([name], "Identity", output.node)
        outputs.append(graph.declare(name, output.dtype, ["rows", *output.shape]))
    helper = graph.onnx.helper
    opsets = [helper.make_opsetid("", OPSET)]
    if takes_columns:
        opsets.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET))
    return helper.make_model(
        graph.close(model.kind, inputs, outputs),
        opset_imports=opsets,
        ir_version=IR_VERSION,
        producer_name="fastsvm",
        producer_version=fastsvm.__version__,
    )


def _node_names(preprocessing: Preprocessing) -> Iterator[str]:
    """Endless names for nodes, none of which is a column's."""
    table = preprocessing.table
    taken = {column.name for column in table.columns} if table else set()
    for number in itertools.count():
        name = f"node{number}"
        if name not in taken:
            yield name


def _inputs(
    graph: Graph, preprocessing: Preprocessing, dtype: Any, takes_columns: bool, takes_matrix: bool
) -> tuple[list[Any], str]:
    """The inputs' declarations, and the float64 matrix that they come to. If both forms are taken, each is optional."""
    table = preprocessing.table
    matrix = graph.declare("X", dtype, ["rows", preprocessing.features], is_optional=takes_columns)
    if not takes_columns:
        return [matrix], onnx_columns.fill_matrix(graph, table, graph.cast("X"))
    if not table:
        raise ValueError("Only a model that was trained on a table knows its columns. This one takes X.")
    names = onnx_columns.input_names(table, OWN_NAMES)
    columns = onnx_columns.declare(graph, table, names, dtype, is_optional=takes_matrix)
    if not takes_matrix:
        return columns, onnx_columns.encode(graph, table, names)

    def from_matrix(inner: Graph) -> str:
        return inner.cast(inner.add("OptionalGetElement", "X"))

    def from_columns(inner: Graph) -> str:
        return onnx_columns.encode(inner, table, [inner.add("OptionalGetElement", name) for name in names])

    return [matrix, *columns], graph.either(graph.add("OptionalHasElement", "X"), from_matrix, from_columns)


def _outputs(answers: Answers) -> dict[str, Output]:
    """The graph's outputs by name, in the shapes that the estimator's methods give."""
    model = answers.model

    def real(matrix: Matrix, is_flat: bool = False) -> Output:
        node = answers.or_nan(matrix.node)
        return Output(answers.graph.reshape(node, -1)) if is_flat else Output(node, shape=(matrix.columns,))

    scores = answers.scores
    if isinstance(model.rule, Regression):
        return {"prediction": real(scores, is_flat=not model.has_columns)}
    if isinstance(model.rule, MultiLabel):
        outputs = {"label": Output(answers.flags(), np.int64, (scores.columns,)), "scores": real(scores)}
    else:
        labels = label_array(model)
        outputs = {"label": Output(answers.labels(labels, answers.winners), labels.dtype)}
        has_one_score = len(labels) == 2 or isinstance(model.rule, OneVsOne)
        outputs["scores"] = real(scores, is_flat=has_one_score and scores.columns == 1)
    if model.calibration is not None:
        outputs["probabilities"] = real(answers.probabilities)
    return outputs


def require_exportable(model: Model) -> None:
    """Raise ValueError if no graph can hold the model, before any of its matrices are made."""
    if isinstance(model.function.kernel, Function):
        raise ValueError("ONNX cannot hold a kernel function. Use a named kernel, or kernel='precomputed'.")
    numbers = _count_numbers(model)
    if numbers > MOST_NUMBERS:
        raise ValueError(
            f"The model is too large for ONNX: its dense matrices would take {8e-9 * numbers:,.1f} GB, and the limit "
            "is 2 GB. Use a .fsvm file."
        )


def _count_numbers(model: Model) -> int:
    """About how many numbers the graph's constants would hold."""
    function = model.function
    features = model.preprocessing.features
    problems = len(function.intercepts)
    # A pair has a row of the matrix that adds up votes, and a dozen places, signs and sigmoids' parameters.
    for_each_problem = len(model.rule.classes) + 13 if isinstance(model.rule, OneVsOne) else 1
    numbers = problems * for_each_problem
    if model.preprocessing.scaling:
        numbers += 2 * features
    vectors = function.normals
    if isinstance(function, KernelExpansion) and vectors is None:
        vectors = function.vectors
        numbers += len(function.support) * (problems + 1)
    if vectors is not None:
        numbers += (vectors.shape[0] + 3) * len(used_columns(vectors))
    if getattr(function.kernel, "term", 0):  # such a kernel may take two sums, each with its own copy of the vectors
        numbers = 2 * (numbers + features)
    return int(numbers)
