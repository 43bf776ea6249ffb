"""Models for programs that have no fastsvm."""

from typing import Any

import numpy as np

from fastsvm._estimators.base import model_of
from fastsvm._files import PathLike, replacing
from fastsvm._sklearn.pipelines import as_one_model
from fastsvm._validation.parameters import FLAG, NONE, check_parameter


def to_onnx(model: Any, path: PathLike | None = None, *, dtype: Any = None, columns: bool | None = None) -> Any:
    """Export a model, with any stored scaling and encoding, as an ONNX graph. It needs the `onnx` extra.

    The input is `X`, which is dense, or a table's columns. A classifier or one-class model gives `label`, `scores`
    (its `decision_function`) and, if it has them, `probabilities`. A regressor gives `prediction`. A row that `predict`
    would refuse gets NaN.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, fitted, and without a kernel function.
    path : str or path-like, optional
        A file to write the graph to as well.
    dtype : numpy.float32 or numpy.float64, optional
        The type of the numbers that it takes. By default float32, unless rounding to that would change the model's
        answers, as it does with epoch seconds. The graph computes in float64 either way.
    columns : bool, optional
        For a model that was trained on a table. True gives the graph an input for each column, and False
        only `X`. By default a model with text columns takes either, and any other takes `X`.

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
    from fastsvm._export import onnx

    fitted = model_of(as_one_model(model), "to_onnx")
    if dtype is not None and np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64. Got {dtype!r}.")
    check_parameter("to_onnx", "columns", columns, NONE | FLAG)
    proto = onnx.proto(fitted, dtype, columns)
    if path is not None:
        with replacing(path) as file:
            file.write(proto.SerializeToString())
    return proto


def to_c(model: Any, path: PathLike | None = None, *, name: str = "model") -> str:
    """Export a model, with any stored scaling and encoding, as one C99 header that never allocates and needs only libm.

    Its first comment lists its functions. `model_predict(x)` takes a row of doubles, and gives the label or target.

    Parameters
    ----------
    model : estimator
        One of fastsvm's, fitted, and without a kernel function.
    path : str or path-like, optional
        A file to write the header to as well.
    name : str, default="model"
        What every name in the header begins with, so that one program can hold several models.

    Returns
    -------
    str
        The header.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.io import to_c
    >>> header = to_c(SVC().fit([[0], [1]], ["no", "yes"]), "answer.h", name="answer")
    >>> "const char *answer_predict(const double *x)" in header
    True
    """
    from fastsvm._export import c

    text = c.header(model_of(as_one_model(model), "to_c"), name)
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode("ascii"))
    return text
