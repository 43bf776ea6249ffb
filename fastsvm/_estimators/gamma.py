"""From an estimator's kernel parameters to a Kernel, with gamma as a number."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastsvm._errors import overflow_error
from fastsvm._estimators.inputs import row_chunks
from fastsvm._estimators.parameters import NOT_NEGATIVE, Rule, check_parameter
from fastsvm._estimators.state import Fields
from fastsvm._solve.kernel import Kernel
from fastsvm._types import Data, is_sparse


def resolve_kernel(name: str, gamma: float | str, degree: int, coef0: float, X: Data) -> Kernel:
    if gamma == "auto":
        gamma = 1 / X.shape[1]
    elif gamma == "scale" and not 0 < (gamma := _inverse_spread(X)) < math.inf:
        if name != "linear":
            raise overflow_error('The variance of X is too large or small for gamma="scale" to fit in a float64.')
        gamma = 1.0
    return Kernel(name, float(gamma), int(degree), float(coef0))


def check_kernel(fields: Fields, names: Rule) -> Any:
    """Check a saved `_kernel`, and return its name."""
    kernel = Fields(fields["_kernel"])
    check_parameter("the model", "gamma", kernel["gamma"], NOT_NEGATIVE)
    for name in ("degree", "coef0"):
        check_parameter("the model", name, kernel[name])
    fields.require(len(kernel.attributes) == len(Kernel._fields), "_kernel is malformed")
    return check_parameter("the model", "kernel", kernel["name"], names)


def _inverse_spread(X: Data) -> float:
    """1 / (features * X.var()), without a copy of X."""
    stored, cells = X.data if is_sparse(X) else X, X.shape[0] * X.shape[1]
    with np.errstate(all="ignore"):
        mean = np.float64(sum(chunk.sum(dtype=np.float64) for _, chunk in row_chunks(stored))) / cells
        squares = (cells - stored.size) * mean**2 if cells > stored.size else np.float64(0)
        squares += sum(np.square(np.subtract(chunk, mean, dtype=np.float64)).sum() for _, chunk in row_chunks(stored))
        is_constant = squares <= 1e-24 * cells * mean**2 and X.min() == X.max()
        return 1.0 if is_constant else float(X.shape[0] / squares)
