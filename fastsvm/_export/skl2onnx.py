"""Our graph as a step in skl2onnx's, which parses a model into operators, infers their types, and converts each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types as types
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from fastsvm._export import skl2onnx_outputs as outputs
from fastsvm._export.graph import LEAST_OPSET, OPSET, Graph
from fastsvm._export.onnx import require_exportable
from fastsvm._export.onnx_answers import Answers
from fastsvm._export.precision import RUINOUS, float32_error
from fastsvm._export.skl2onnx_wrappers import (
    Content,
    Request,
    Threshold,
    mend_bagged_votes,
    nesting,
    refuse_lost_threshold,
    request_of,
    threshold_of,
)
from fastsvm._model.model import Model
from fastsvm._model.rules import Regression
from fastsvm._model.scaling import Scaling

ALIAS = "FastSVM"


def register(kind: type) -> None:
    update_registered_converter(kind, ALIAS, _infer_types, _convert, parser=_parse, options=outputs.OPTIONS)


def parser_for(estimator: Any) -> Callable[..., list[Any]]:
    """The parser for an operator that skl2onnx has declared itself, as for the parts of a multi-output wrapper."""

    def parse(scope: Any, inputs: list[Any]) -> list[Any]:
        options = outputs.options_of(scope, estimator)
        return outputs.declare_tensors(scope, _model_of(estimator), options, outputs.real_type(inputs[0].type))

    return parse


def _model_of(estimator: Any) -> Model:
    model: Model = estimator._underlying()._model_value()
    require_exportable(model)
    return model


def _parse(scope: Any, estimator: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """Declare the estimator's operator, and return the outputs that the options ask for."""
    model = _model_of(estimator)
    options = outputs.options_of(scope, estimator)
    if isinstance(model.rule, Regression) and (options["output_class_labels"] or options["nocl"]):
        raise ValueError(f"The options output_class_labels and nocl are for classifiers, and {model.kind} is none.")
    can_map_labels = outputs.gives_probabilities(model, options) and not model.has_columns
    zipmap = options["zipmap"] if can_map_labels else False
    real = types.FloatTensorType if zipmap is True else outputs.real_type(inputs[0].type)  # a map has no float64
    operator = scope.declare_local_operator(ALIAS, estimator)
    operator.inputs = inputs
    results = outputs.declare_tensors(scope, model, options, real)
    operator.outputs = results
    labels = outputs.labels_of(model, options)
    if zipmap:
        results = outputs.declare_by_label(scope, results, labels, in_columns=zipmap == "columns")
    if options["output_class_labels"]:
        return [*results, outputs.declare_class_labels(scope, labels)]
    return results


def _infer_types(operator: Any) -> None:
    """Set the outputs' types. A wrapper declares its parts' outputs with no shapes, and whatever their labels are."""
    model = _model_of(operator.raw_operator)
    matrix = operator.outputs[-1]
    columns = len(model.function.intercepts) if isinstance(model.rule, Regression) else None
    real = outputs.real_type(matrix.type)
    matrix.set_type(real(matrix.type.shape or [None, columns]))
    if not isinstance(model.rule, Regression):
        labels = outputs.labels_of(model, outputs.options_of(operator.scope_inst, operator.raw_operator))
        operator.outputs[0].set_type(outputs.label_type(model, labels))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """Add the estimator's nodes to skl2onnx's graph."""
    if container.target_opset < LEAST_OPSET:
        raise ValueError(f"fastsvm's estimators need target_opset={LEAST_OPSET} or more. {OPSET} is a good choice.")
    model = _model_of(operator.raw_operator)
    _require_enough_digits(model, operator.inputs)
    graph = Graph(partial(scope.get_unique_variable_name, "fastsvm"))
    X = graph.add("Concat", *(graph.cast(each.full_name) for each in operator.inputs), axis=1)
    answers = Answers(graph, model, X)
    if isinstance(model.rule, Regression):
        matrix = answers.scores.node
    else:
        label, matrix = _decide(answers, operator, container)
        graph.add_into([operator.outputs[0].full_name], "Identity", label)
    last = operator.outputs[-1]
    result = graph.cast(answers.or_nan(matrix), types.guess_numpy_type(last.type))
    graph.add_into([last.full_name], "Identity", result)
    _hand_over(graph, scope, container)


def _decide(answers: Answers, operator: Any, container: Any) -> tuple[str, str]:
    """The label, and the matrix that goes with it."""
    model = answers.model
    graph = answers.graph
    options = outputs.options_of(operator.scope_inst, operator.raw_operator)
    wants_probabilities = outputs.gives_probabilities(model, options)
    if model.has_columns:
        flags = answers.flags()
        beside = answers.probabilities if wants_probabilities else answers.scores
        return flags, beside.node
    labels = outputs.labels_of(model, options)
    if model.classes is None:
        return graph.reshape(answers.labels(labels, answers.winners), -1, 1), answers.scores.node
    chain = nesting(operator.scope_inst, operator.raw_operator)
    refuse_lost_threshold(operator.scope_inst, chain)
    mend_bagged_votes(chain, container, operator.scope_inst, operator.outputs[0].full_name)
    has_probabilities = model.calibration is not None
    threshold = threshold_of(chain, has_probabilities)
    winners = answers.winners if threshold is None else _past(answers, threshold)
    request = request_of(chain, container, has_probabilities)
    if request is None:
        content = Content.PROBABILITIES if wants_probabilities else Content.SCORES
        request = Request(content, is_second_only=operator.outputs[1].type.shape[1] == 1)
    matrix = _by_class(answers, request.content, winners)
    if request.is_second_only and len(labels) == 2:
        matrix = graph.gather(matrix, [-1], 1)
    return answers.labels(labels, winners), matrix


def _by_class(answers: Answers, content: Content, winners: str) -> str:
    """The matrix that a wrapper asks of a classifier."""
    graph = answers.graph
    classes = len(answers.model.labels)
    if content is Content.PROBABILITIES:
        if answers.model.calibration is None:
            raise ValueError(f"The wrapper needs probabilities, and its {answers.model.kind} was fitted without them.")
        return answers.probabilities.node
    if content is Content.PLACE:
        return graph.cast(graph.reshape(winners, -1, 1))
    if content is Content.WINNER:
        return graph.cast(graph.add("Equal", graph.reshape(winners, -1, 1), np.arange(classes, dtype=np.int64)))
    scores = answers.scores.node
    if classes == 2 and answers.scores.columns == 1:
        scores = graph.add("Mul", scores, np.array([-1.0, 1.0]))
    if content is Content.SCORES:
        return scores
    # A logistic function would reach 1 in float32, and so make ties of large scores.
    below_one = graph.add("Div", scores, graph.add("Add", graph.add("Abs", scores), 1.0))
    return graph.add("Mul", graph.add("Add", below_one, 1.0), 0.5)


def _past(answers: Answers, threshold: Threshold) -> str:
    """The winners under a threshold."""
    graph = answers.graph
    column = graph.gather(_by_class(answers, threshold.content, answers.winners), threshold.place, 1)
    is_reached = graph.add("GreaterOrEqual", column, float(threshold.value))
    return graph.add("Where", is_reached, np.int64(threshold.place), np.int64(1 - threshold.place))


def _require_enough_digits(model: Model, inputs: list[Any]) -> None:
    """Refuse float32 inputs if rounding to them would ruin the model's answers."""
    if not any(isinstance(each.type, types.FloatTensorType) for each in inputs):
        return
    if model.preprocessing.scaling is None and len(inputs) == 1:
        preprocessing = model.preprocessing._replace(scaling=_scaling_before(inputs[0]))
        model = model._replace(preprocessing=preprocessing)
    error = float32_error(model)
    if error > RUINOUS:
        raise ValueError(
            f"float32 has too few digits for this {model.kind}'s input: rounding moves its values by about "
            f"{min(error, 1):.1%} of their range. Convert it with float64 rows, or DoubleTensorType."
        )


def _scaling_before(variable: Any) -> Scaling | None:
    """The scaling by any scaler that made the variable. It hides a column's offset, but digits are lost before it."""
    scaler = variable.operators_outputs_[0].raw_operator if variable.operators_outputs_ else None
    if isinstance(scaler, MinMaxScaler):
        return Scaling(scaler.scale_, scaler.min_)
    if isinstance(scaler, StandardScaler) and scaler.with_mean:
        centre = scaler.mean_
    elif isinstance(scaler, RobustScaler) and scaler.with_centering:
        centre = scaler.center_
    else:
        return None
    factors = np.ones(len(centre)) if scaler.scale_ is None else 1 / scaler.scale_
    return Scaling(factors, -centre * factors)


def _hand_over(graph: Graph, scope: Any, container: Any) -> None:
    """Copy our graph into skl2onnx's. Constants go as nodes, since its initializers cannot take a tensor of text."""
    opset = container.target_opset
    for tensor in graph.constants:
        container.add_node("Constant", [], [tensor.name], op_version=opset, value=tensor)
    for node in graph.nodes:
        attributes = {each.name: graph.onnx.helper.get_attribute_value(each) for each in node.attribute}
        name = scope.get_unique_operator_name(node.op_type)
        container.add_node(node.op_type, [*node.input], [*node.output], op_version=opset, name=name, **attributes)
