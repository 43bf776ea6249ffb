"""From a caller's X to the rows that a model's function reads."""

from functools import partial
from typing import Any

from fastsvm._kernels.given import Function
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import with_width
from fastsvm._runtime.arrays import Data
from fastsvm._validation.arrays import as_matrix, as_unchecked_matrix

_as_matrix_in_any_order = partial(as_unchecked_matrix, is_canonical=False)


def prepare_rows(model: Model, X: Any, may_skip_checks: bool = False) -> Any:
    """Check and scale X.

    With `may_skip_checks`, the rows must go straight to an evaluator. One that takes products with dense weights finds
    values that are not finite without a pass of its own, and that of Hyperplanes takes sparse entries in any order.
    """
    function = model.function
    if isinstance(function, Hyperplanes):
        return model.preprocessing.apply(X, model.kind, _as_matrix_in_any_order if may_skip_checks else as_matrix)
    if isinstance(function.kernel, Function):
        return _for_kernel_function(model, function, X)
    return _for_named_kernel(model, function, X, may_skip_checks)


def _for_kernel_function(model: Model, function: KernelExpansion, X: Any) -> Any:
    """Prepare rows that may be any objects. If their kernel values depend on the batch, give those values instead."""
    kernel = function.kernel
    rows = model.preprocessing.apply(X, model.kind) if model.preprocessing.scaling else kernel.check_rows(X)
    return kernel.values(rows, function.vectors) if function.is_whole_batch else rows


def _for_named_kernel(model: Model, function: KernelExpansion, X: Any, may_skip_checks: bool) -> Data:
    """Prepare rows of numbers. A model from LIBSVM takes any width, so narrow ones are widened."""
    is_unchecked = may_skip_checks and function.has_dense_normals
    rows = model.preprocessing.apply(X, model.kind, as_unchecked_matrix if is_unchecked else function.kernel.check_rows)
    features = model.preprocessing.features
    if rows.shape[1] == features:
        return rows
    if rows.shape[1] > features:  # they do not meet the dense normals after all
        return as_matrix(rows) if is_unchecked else rows
    if function.vectors is None:
        raise ValueError(f"X has {rows.shape[1]} features, but the model needs {features} kernel values.")
    return with_width(rows, features)
