"""Our graph as a step in skl2onnx's, with the outputs that it gives for scikit-learn's own SVMs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastsvm._export.graph import LEAST_OPSET, ML_DOMAIN, OPSET, Graph
from fastsvm._export.onnx import answers, label_array, require_exportable
from fastsvm._model.model import Model
from fastsvm._model.rules import Regression

ALIAS = "FastSVM"
OPTIONS = {"zipmap": [True, False], "raw_scores": [True, False], "nocl": [False]}  # it always asks for "nocl"


def parser_for(estimator: Any) -> Callable[..., list[Any]]:
    """skl2onnx asks an estimator that it does not know for this, just after it has declared an operator for it."""
    from skl2onnx import update_registered_converter

    update_registered_converter(type(estimator), ALIAS, lambda operator: None, _convert, parser=_parse, options=OPTIONS)

    def parse(scope: Any, inputs: list[Any]) -> list[Any]:
        next(reversed(scope.operators.values())).type = ALIAS
        return _declare_outputs(scope, estimator, inputs)

    return parse


def _parse(scope: Any, estimator: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """What it calls once it knows the class."""
    operator = scope.declare_local_operator(ALIAS, estimator)
    operator.inputs = inputs
    operator.outputs.extend(outputs := _declare_outputs(scope, estimator, inputs))
    return outputs


def _declare_outputs(scope: Any, estimator: Any, inputs: list[Any]) -> list[Any]:
    require_exportable(model := estimator._underlying()._model_value())
    options = scope.get_options(estimator, {"zipmap": True, "raw_scores": False})
    return [scope.declare_local_variable(*output) for output in _outputs(model, options, inputs[0].type)]


def _outputs(model: Model, options: dict[str, Any], given: Any) -> list[tuple[str, Any]]:
    from skl2onnx.common import data_types as types

    real = types.DoubleTensorType if isinstance(given, types.DoubleTensorType) else types.FloatTensorType
    if isinstance(model.rule, Regression):
        return [("variable", real([None, len(model.function.intercepts)]))]
    if model.has_columns:
        shape, gives_chances = [None, len(model.labels)], model.calibration and not options["raw_scores"]
        return [("label", types.Int64TensorType(shape)), ("probabilities" if gives_chances else "scores", real(shape))]
    if model.classes is None:
        return [("label", types.Int64TensorType([None, 1])), ("scores", real([None, 1]))]
    label = types.StringTensorType if label_array(model).dtype == object else types.Int64TensorType
    if model.calibration is None or options["raw_scores"]:
        return [("label", label([None])), ("scores", real([None, None]))]
    if not options["zipmap"]:
        return [("label", label([None])), ("probabilities", real([None, len(model.classes)]))]
    by_label = types.SequenceType(types.DictionaryType(label([]), types.FloatTensorType([])))
    return [("output_label", label([None])), ("output_probability", by_label)]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < LEAST_OPSET:
        raise ValueError(f"fastsvm's estimators need target_opset={LEAST_OPSET} or more. {OPSET} is a good choice.")
    model = operator.raw_operator._underlying()._model_value()
    graph = Graph(partial(scope.get_unique_variable_name, "fastsvm"))
    X = graph.add("Concat", *(graph.cast(each.full_name) for each in operator.inputs), axis=1)
    results = answers(graph, model, X, wants_probabilities="probabilit" in operator.outputs[-1].raw_name)
    values = [results["label"].node] if "label" in results else []
    for value, output in zip([*values, [*results.values()][-1].node], operator.outputs, strict=True):
        _write_as_declared(graph, model, value, [output.full_name], output.type)
    _hand_over(graph, scope, container)


def _write_as_declared(graph: Graph, model: Model, value: str, names: list[str], kind: Any) -> None:
    from skl2onnx.common import data_types as types

    if isinstance(kind, types.SequenceType):
        labels = label_array(model)
        is_text = labels.dtype == object
        keys = {"classlabels_strings": labels.tolist()} if is_text else {"classlabels_int64s": list(map(int, labels))}
        graph.add_into(names, "ZipMap", graph.cast(value, np.float32), domain=ML_DOMAIN, **keys)
    elif isinstance(kind, types.StringTensorType):
        graph.add_into(names, "Identity", value)
    else:
        operator = "Flatten" if len(kind.shape) == 2 else "Identity"
        graph.add_into(names, operator, graph.cast(value, types.guess_numpy_type(kind)))


def _hand_over(graph: Graph, scope: Any, container: Any) -> None:
    """Constants go as nodes, since its initializers cannot take a tensor of text."""
    opset = container.target_opset
    for tensor in graph.constants:
        container.add_node("Constant", [], [tensor.name], op_version=opset, value=tensor)
    for node in graph.nodes:
        attributes = {each.name: graph.onnx.helper.get_attribute_value(each) for each in node.attribute}
        version, name = None if node.domain else opset, scope.get_unique_operator_name(node.op_type)
        container.add_node(node.op_type, [*node.input], [*node.output], node.domain, version, name, **attributes)
