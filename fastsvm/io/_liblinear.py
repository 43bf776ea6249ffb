"""LIBLINEAR's text format for models: a line for each feature, and on it a weight for each class.

Two classes have one weight, which favours the first label. Crammer and Singer's solver keeps two, which are
opposite, and LIBLINEAR predicts from the first alone.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.text import format_number
from fastsvm._estimators.base import single_model_of
from fastsvm._estimators.given import hyperplanes
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import Novelty, Regression
from fastsvm._model.schema import store_extras
from fastsvm._runtime.arrays import Array, Floats, to_dense
from fastsvm._runtime.errors import warn
from fastsvm._runtime.files import PathLike, replacing
from fastsvm.io._model_text import Dialect, Header, why_not_text
from fastsvm.io._streams import reading
from fastsvm.io._svmlight import VALUES_AT_ONCE

LIBLINEAR = Dialect(["solver_type", "nr_class", "label", "nr_feature", "bias", "rho"], "w", "weights", True)
# Each solver_type's estimator, which minimises the same objective.
SOLVERS: dict[str, tuple[str, dict[str, Any]]] = {
    "L2R_LR": ("SGDClassifier", {"loss": "log_loss"}),
    "L2R_L2LOSS_SVC_DUAL": ("LinearSVC", {"dual": True}),
    "L2R_L2LOSS_SVC": ("LinearSVC", {"dual": False}),
    "L2R_L1LOSS_SVC_DUAL": ("LinearSVC", {"loss": "hinge"}),
    "MCSVM_CS": ("LinearSVC", {"multi_class": "crammer_singer"}),
    "L1R_L2LOSS_SVC": ("LinearSVC", {"penalty": "l1"}),
    "L1R_LR": ("SGDClassifier", {"loss": "log_loss", "penalty": "l1"}),
    "L2R_LR_DUAL": ("SGDClassifier", {"loss": "log_loss"}),
    "L2R_L2LOSS_SVR": ("LinearSVR", {"loss": "squared_epsilon_insensitive", "dual": False}),
    "L2R_L2LOSS_SVR_DUAL": ("LinearSVR", {"loss": "squared_epsilon_insensitive", "dual": True}),
    "L2R_L1LOSS_SVR_DUAL": ("LinearSVR", {}),
    "ONECLASS_SVM": ("SGDOneClassSVM", {}),
}
LINEAR_KINDS = ("LinearSVC", "LinearSVR", "SGDClassifier", "SGDRegressor", "SGDOneClassSVM")


def read_liblinear_model(f: Any) -> Any:
    """Read a model file of liblinear-train's, as an estimator that predicts as liblinear-predict does.

    Index 1 is column 0, and X may have any width. The file lacks C, epsilon and nu, which are left at their
    defaults.

    Parameters
    ----------
    f : path, file descriptor or open file
        `"-"` is standard input. gzip, bzip2 and xz are recognised by content.

    Returns
    -------
    LinearSVC, LinearSVR, SGDOneClassSVM or SGDClassifier
        Fitted. The last is for logistic regression.

    Examples
    --------
    >>> from fastsvm import LinearSVC
    >>> from fastsvm.io import read_liblinear_model, write_liblinear_model
    >>> write_liblinear_model(LinearSVC().fit([[-1], [1]], [3, 7]), "linear.model")
    >>> read_liblinear_model("linear.model").predict([[0.9]]).tolist()
    [7]
    """
    with reading(f) as stream:
        header = Header(stream, LIBLINEAR)
        solver = header.choice("solver_type", SOLVERS)
        model = getattr(fastsvm, SOLVERS[solver][0])(**SOLVERS[solver][1])
        classes, order = header.classes() if model._estimator_type == "classifier" else (None, np.arange(2))
        if header.count("nr_class") != len(order):
            raise header.error(f"needs nr_class 2 for {solver}")
        W, bias = _read_weights(header, 1 if len(order) == 2 and solver != "MCSVM_CS" else len(order))
    extras = store_extras(Preprocessing(index_base=1, solver_type=solver), None if classes is None else order)
    with np.errstate(over="ignore"):
        if classes is not None:
            W = W[:, :1] * _binary_factor(order, solver) if len(order) == 2 else W[:, np.argsort(order)]
        weights, intercepts = W[:-1].T, bias * W[-1] + 0.0
    if solver == "ONECLASS_SVM":  # its inliers are above rho, and ours are at or above offset_
        intercepts = -np.nextafter(header.numbers("rho", 1) - intercepts, np.inf)
    else:
        model.set_params(fit_intercept=bias > 0, **{"intercept_scaling": bias} if bias > 0 and "SV" in solver else {})
    model._adopt(hyperplanes(model, weights, intercepts, classes) | extras)
    try:
        model._check_model()
    except ValueError as error:
        raise header.error(f"is inconsistent: {error}") from None
    return model


def _read_weights(header: Header, columns: int) -> tuple[Floats, float]:
    """A row for each feature, of which there is at least one, and a last for the bias, which is 0 if absent."""
    features, bias, lines = header.count("nr_feature"), float(header.numbers("bias", 1)[0]), header.body(columns)
    if len(lines.lengths) != (declared := features + (bias >= 0)) or len(lines.values):
        raise header.error(f"needs {declared} line(s) of {columns} weight(s) but has {len(lines.lengths)}")
    read, W = lines.labels.reshape(-1, columns), np.zeros((max(features, 1) + 1, columns))
    W[:features], W[-1] = read[:features], read[features:].sum(axis=0)
    return W, max(bias, 0.0)


def _binary_factor(order: Array, solver: str) -> float:
    """From the first label's weights to coef_, which favours classes_[1] and is the difference, if there are two."""
    return (1.0 if order[0] else -1.0) * (2 if solver == "MCSVM_CS" else 1)


def why_not_liblinear(kind: str, classes: Array | None, preprocessing: Preprocessing) -> str | None:
    """What LIBLINEAR's format cannot hold of such a model, if anything."""
    if kind not in LINEAR_KINDS:
        return f"a {kind}"
    return "a feature with index 0" if preprocessing.index_base == 0 else why_not_text(classes, preprocessing)


def write_liblinear_model(model: Any, path: PathLike) -> None:
    """Write a model in LIBLINEAR's format, for liblinear-predict. Column 0 is index 1.

    Parameters
    ----------
    model : LinearSVC, LinearSVR, SGDClassifier, SGDRegressor or SGDOneClassSVM
        Fitted. What the format cannot hold, such as text labels, gets a ValueError. Probabilities other than
        logistic regression's are left out, with a warning.
    path : str or path-like
        Where to write. A failure leaves any old file as it was.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fastsvm import LinearSVC
    >>> from fastsvm.io import write_liblinear_model
    >>> write_liblinear_model(LinearSVC().fit([[-1], [1]], [3, 7]), "linear.model")
    >>> Path("linear.model").read_text().splitlines()[0]
    'solver_type L2R_L2LOSS_SVC'
    """
    fitted = single_model_of(model, "write_liblinear_model")
    if lost := why_not_liblinear(fitted.kind, classes := fitted.classes, fitted.preprocessing):
        raise ValueError(f"LIBLINEAR's model format cannot hold {lost}. Use a .fsvm file, or LIBSVM's for a kernel.")
    weights, intercepts = to_dense(fitted.function.normals), fitted.function.intercepts
    solver = _solver_type(fitted, model.get_params(deep=False))
    if len(weights) == 2:  # two classes may be given a row each, by hand
        weights, intercepts = np.diff(weights, axis=0), np.diff(intercepts)
    if fitted.calibration and "_LR" not in solver:
        warn("LIBLINEAR's format has probabilities only for logistic regression, so the file has none.")
    has_bias = solver != "ONECLASS_SVM" and bool(model.fit_intercept or intercepts.any())
    header = {"solver_type": solver, "nr_class": 2, "nr_feature": weights.shape[1], "bias": 1 if has_bias else -1}
    W = np.vstack([weights.T, intercepts]) if has_bias else weights.T
    if solver == "ONECLASS_SVM":
        header["rho"] = np.nextafter(-intercepts, -np.inf)
    if classes is not None:
        order = fitted.class_order[:: -1 if len(classes) == 2 and getattr(fitted.rule, "order", None) is None else 1]
        header |= {"nr_class": len(classes), "label": classes[order]}
        signs = np.array([1, -1] if solver == "MCSVM_CS" else [1])
        W = W * (signs / _binary_factor(order, solver)) if len(classes) == 2 else W[:, order]
    with replacing(path) as file:
        file.write(LIBLINEAR.header_text(header))
        file.writelines(_weight_lines(W))


def _solver_type(model: Model, params: dict[str, Any]) -> str:
    """That of the nearest objective. It changes what LIBLINEAR predicts only by kind, and for logistic regression."""
    loss, read_as = params.get("loss"), model.preprocessing.solver_type
    is_l1, form = params.get("penalty") == "l1", "_DUAL" if params.get("dual") is True else ""
    if isinstance(model.rule, Novelty):
        return "ONECLASS_SVM"
    if isinstance(model.rule, Regression):
        return "L2R_L1LOSS_SVR_DUAL" if loss == "epsilon_insensitive" else f"L2R_L2LOSS_SVR{form}"
    if params.get("multi_class") == "crammer_singer":
        return "MCSVM_CS"
    if loss == "log_loss":
        return "L1R_LR" if is_l1 else "L2R_LR_DUAL" if read_as == "L2R_LR_DUAL" else "L2R_LR"
    return "L1R_L2LOSS_SVC" if is_l1 else "L2R_L1LOSS_SVC_DUAL" if loss == "hinge" else f"L2R_L2LOSS_SVC{form}"


def _weight_lines(W: Floats) -> Iterator[bytes]:
    line, step = "{} " * W.shape[1] + "\n", max(1, VALUES_AT_ONCE // W.shape[1])
    for start in range(0, len(W), step):
        part = W[start : start + step] + 0.0
        yield (line * len(part)).format(*map(format_number, part.ravel().tolist())).encode()
