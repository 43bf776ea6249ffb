"""The outputs that an estimator declares to skl2onnx: those of scikit-learn's own SVMs, under the same options."""

from typing import Any

import numpy as np
from skl2onnx.common import data_types as types

from fastsvm._export.onnx_answers import label_array
from fastsvm._model.model import Model
from fastsvm._model.rules import Regression
from fastsvm._runtime.arrays import Array

OPTIONS: dict[str, list[Any]] = {  # each one's values, with the default first
    "zipmap": [True, False, "columns"],
    "raw_scores": [False, True],
    "output_class_labels": [False, True],
    "nocl": [False, True],
}


def options_of(holder: Any, estimator: Any) -> dict[str, Any]:
    """The options given for the estimator, with the defaults. `holder` is skl2onnx's scope or container."""
    options: dict[str, Any] = holder.get_options(estimator, {name: values[0] for name, values in OPTIONS.items()})
    return options


def gives_probabilities(model: Model, options: dict[str, Any]) -> bool:
    is_classifier = model.classes is not None or model.has_columns
    return is_classifier and model.calibration is not None and not options["raw_scores"]


def labels_of(model: Model, options: dict[str, Any]) -> Array:
    """The model's labels as text or int64, which are all that skl2onnx has."""
    labels = np.arange(len(model.labels)) if options["nocl"] else label_array(model)
    if labels.dtype == object:
        return labels
    if labels.dtype.kind == "f" and np.any(labels % 1):
        raise ValueError("skl2onnx takes labels that are text or whole numbers. Use fastsvm.io.to_onnx.")
    return labels.astype(np.int64)


def label_type(model: Model, labels: Array) -> Any:
    if model.has_columns:
        return types.Int64TensorType([None, len(labels)])
    shape = [None] if model.classes is not None else [None, 1]
    return _tensor_type(labels)(shape)


def real_type(like: Any) -> Any:
    return types.DoubleTensorType if isinstance(like, types.DoubleTensorType) else types.FloatTensorType


def declare_tensors(scope: Any, model: Model, options: dict[str, Any], real: Any) -> list[Any]:
    """The outputs of the estimator's own operator."""
    declare = scope.declare_local_variable
    problems = len(model.function.intercepts)
    if isinstance(model.rule, Regression):
        return [declare("variable", real([None, problems]))]
    label = declare("label", label_type(model, labels_of(model, options)))
    if gives_probabilities(model, options):
        return [label, declare("probabilities", real([None, len(model.labels)]))]
    # Alone, two classes have one score. A part is parsed once the conversion has begun, and its wrapper wants two.
    is_part = any(variable.is_fed for variable in scope.input_variables)
    columns = 1 if problems == 1 and not is_part else None
    return [label, declare("scores", real([None, columns]))]


def declare_by_label(scope: Any, tensors: list[Any], labels: Array, in_columns: bool) -> list[Any]:
    """The label, and then the probabilities as a map for each row or as an output for each class."""
    declare = scope.declare_local_variable
    is_text = labels.dtype == object
    operator = scope.declare_local_operator("SklearnZipMapColumns" if in_columns else "SklearnZipMap")
    setattr(operator, "classlabels_strings" if is_text else "classlabels_int64s", labels.tolist())
    operator.inputs = tensors
    operator.outputs.append(declare("output_label", _tensor_type(labels)([None])))
    if in_columns:
        real = type(tensors[1].type)
        prefix = "s" if is_text else "i"
        operator.outputs.extend([declare(f"{prefix}{label}", real([None])) for label in labels])
    else:
        by_label = types.DictionaryType(_tensor_type(labels)([]), types.FloatTensorType([]))
        operator.outputs.append(declare("output_probability", types.SequenceType(by_label)))
    return list(operator.outputs)


def declare_class_labels(scope: Any, labels: Array) -> Any:
    operator = scope.declare_local_operator("SklearnClassLabels")
    operator.classes = labels
    operator.outputs.append(scope.declare_local_variable("class_labels", _tensor_type(labels)([len(labels)])))
    return operator.outputs[0]


def _tensor_type(labels: Array) -> Any:
    return types.StringTensorType if labels.dtype == object else types.Int64TensorType
