"""Fitted attributes for models that no solver made: those read from a file, and those of a single class."""

import math
from typing import Any

import numpy as np

from fastsvm._kernels import make_kernel
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.report import HISTORY, UNKNOWN, Report
from fastsvm._model.schema import store_svm
from fastsvm._runtime.arrays import Array, Floats, to_csr

NOTHING_TO_SOLVE = Report(
    True, "converged", 0.0, 0.0, 0.0, 0.0, 0, 0.0, 0, np.zeros(0, HISTORY), form="none", route="none"
)


def hyperplanes(model: Any, weights: Floats, intercepts: Floats, classes: Array | None) -> dict[str, Any]:
    """A linear estimator's attributes. `weights` has a row for each intercept."""
    fitted = {"n_features_in_": weights.shape[1], "n_iter_": 0, "report_": [UNKNOWN] * len(weights)}
    if classes is None:
        fitted["coef_"] = weights[0]
    else:
        fitted |= {"coef_": weights, "classes_": classes}
    if model._estimator_type == "outlier_detector":
        fitted["offset_"] = -intercepts
    else:
        fitted["intercept_"] = intercepts
    if hasattr(model, "partial_fit"):
        return fitted | {"t_": 1.0, "loss_curve_": [], "_memory": {}}
    if classes is None:
        return fitted
    with np.errstate(all="ignore"):
        margins = 2 / np.sqrt(np.einsum("pf,pf->p", weights, weights))
    return fitted | {"margin_": margins, "probA_": np.zeros(0), "probB_": np.zeros(0)}


def single_class(model: Any, classes: Array, features: int) -> dict[str, Any]:
    """The attributes of a classifier that always says the same. It has one decision value, which is 0."""
    sigmoids = {name: np.zeros(int(vars(model).get("probability", 0))) for name in ("probA_", "probB_")}
    if not hasattr(model, "kernel"):
        fitted = hyperplanes(model, np.zeros((1, features)), np.zeros(1), classes)
        if "probA_" in fitted:
            fitted |= sigmoids
        return fitted | {"report_": [NOTHING_TO_SOLVE]}
    kernel = make_kernel(model.kernel, 1.0 if isinstance(model.gamma, str) else model.gamma, model.degree, model.coef0)
    vectors = to_csr((0, features)) if isinstance(kernel, TiledKernel) else None
    normals = to_csr((1, features)) if kernel.is_linear else None
    nothing = KernelExpansion(kernel, vectors, np.zeros((1, 0)), np.zeros(1), np.zeros(0, np.int32), None, normals)
    return (
        sigmoids
        | store_svm(nothing, [NOTHING_TO_SOLVE])
        | {
            "classes_": classes,
            "class_weight_": np.ones(1),
            "n_features_in_": features,
            "shape_fit_": (features if vectors is None else 0, features),
            "margin_": np.full(1, math.inf),
            "n_iter_": np.zeros(1, np.int32),
        }
    )
