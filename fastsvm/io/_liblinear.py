"""LIBLINEAR's text format for models: a line for each feature, and on it a weight for each class.

Two classes have one weight, which favours the first label. Crammer and Singer's solver keeps two, which are
opposite, and LIBLINEAR predicts from the first alone.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.text import format_number
from fastsvm._estimators.base import require_own_labels, single_model_of
from fastsvm._estimators.given import hyperplanes
from fastsvm._files import PathLike, replacing
from fastsvm._model.model import Model
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import Novelty, Regression
from fastsvm._model.schema import store_extras
from fastsvm._runtime.arrays import Array, Floats, to_dense
from fastsvm._runtime.errors import warn
from fastsvm.io._model_text import Dialect, Header, why_not_text
from fastsvm.io._streams import reading
from fastsvm.io._svmlight import VALUES_AT_ONCE

LIBLINEAR = Dialect(
    keys=["solver_type", "nr_class", "label", "nr_feature", "bias", "rho"],
    last_word="w",
    body="weights",
    has_fixed_lines=True,
)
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
ONE_CLASS = "ONECLASS_SVM"
CRAMMER_SINGER = "MCSVM_CS"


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
        kind, parameters = SOLVERS[solver]
        model = getattr(fastsvm, kind)(**parameters)
        classes, order = _read_classes(header, solver, model._estimator_type == "classifier")
        has_one_column = len(order) == 2 and solver != CRAMMER_SINGER
        W, bias = _read_weights(header, 1 if has_one_column else len(order))
    with np.errstate(over="ignore"):
        if classes is not None:
            W = _in_our_order(W, order, solver)
        weights = W[:-1].T
        intercepts = bias * W[-1] + 0.0  # adding 0 turns -0 into 0
    if solver == ONE_CLASS:  # its inliers are above rho, and ours are at or above offset_
        intercepts = -np.nextafter(header.numbers("rho", 1) - intercepts, np.inf)
    else:
        model.set_params(fit_intercept=bias > 0)
        if bias > 0 and kind in ("LinearSVC", "LinearSVR"):
            model.set_params(intercept_scaling=bias)
    extras = store_extras(Preprocessing(index_base=1, solver_type=solver), None if classes is None else order)
    model._adopt(hyperplanes(model, weights, intercepts, classes) | extras)
    try:
        model._check_model()
    except ValueError as error:
        raise header.error(f"is inconsistent: {error}") from None
    return model


def _read_classes(header: Header, solver: str, is_classifier: bool) -> tuple[Array | None, Array]:
    """The sorted classes, and where each of the file's labels is among them. Other models count as two classes."""
    if is_classifier:
        return header.classes()
    if header.count("nr_class") != 2:
        raise header.error(f"needs nr_class 2 for {solver}")
    return None, np.arange(2)


def _read_weights(header: Header, columns: int) -> tuple[Floats, float]:
    """The weights, and the size of the constant feature, which is 0 if there is none.

    The weights have a row for each feature, of which there is at least one, and a last row for the constant one.
    """
    features = header.count("nr_feature")
    bias = header.number("bias")
    lines = header.body(columns)
    declared = features + 1 if bias >= 0 else features
    if len(lines.lengths) != declared or len(lines.values):
        raise header.error(f"needs {declared} line(s) of {columns} weight(s) but has {len(lines.lengths)}")
    read = lines.labels.reshape(-1, columns)
    W = np.zeros((max(features, 1) + 1, columns))
    W[:features] = read[:features]
    W[-1] = read[features:].sum(axis=0)
    return W, max(bias, 0.0)


def _in_our_order(W: Floats, order: Array, solver: str) -> Floats:
    """A file's columns of weights as those of the sorted classes, or as one for two classes."""
    if len(order) == 2:
        return W[:, :1] * _binary_factor(order, solver)
    return W[:, np.argsort(order)]


def _in_file_order(W: Floats, order: Array, solver: str) -> Floats:
    """The reverse of `_in_our_order`."""
    if len(order) != 2:
        return W[:, order]
    signs = np.array([1, -1] if solver == CRAMMER_SINGER else [1])
    return np.asarray(W * (signs / _binary_factor(order, solver)))


def _binary_factor(order: Array, solver: str) -> float:
    """What turns the first label's weights into coef_, which favours classes_[1]."""
    sign = 1.0 if order[0] else -1.0
    return 2 * sign if solver == CRAMMER_SINGER else sign  # coef_ is then the difference of two opposite columns


def why_not_liblinear(kind: str, classes: Array | None, preprocessing: Preprocessing) -> str | None:
    """What LIBLINEAR's format cannot hold of such a model, if anything."""
    if kind not in LINEAR_KINDS:
        return f"a {kind}"
    if preprocessing.index_base == 0:
        return "a feature with index 0"
    return why_not_text(classes, preprocessing)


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
    require_own_labels(fitted, "LIBLINEAR's model format")
    lost = why_not_liblinear(fitted.kind, fitted.classes, fitted.preprocessing)
    if lost:
        raise ValueError(f"LIBLINEAR's model format cannot hold {lost}. Use a .fsvm file, or LIBSVM's for a kernel.")
    solver = _solver_type(fitted, model.get_params(deep=False))
    if fitted.calibration and "_LR" not in solver:
        warn("LIBLINEAR's format has probabilities only for logistic regression, so the file has none.")
    header, W = _describe(fitted, solver, model.fit_intercept)
    with replacing(path) as file:
        file.write(LIBLINEAR.header_text(header))
        file.writelines(_weight_lines(W))


def _describe(model: Model, solver: str, fits_intercept: bool) -> tuple[dict[str, Any], Floats]:
    """The file's header, and its weights."""
    weights = to_dense(model.function.normals)
    intercepts = model.function.intercepts
    if len(weights) == 2:  # two classes may be given a row each, by hand
        weights = np.diff(weights, axis=0)
        intercepts = np.diff(intercepts)
    header: dict[str, Any] = {"solver_type": solver, "nr_class": 2, "nr_feature": weights.shape[1], "bias": -1}
    W = weights.T
    if solver == ONE_CLASS:
        header["rho"] = np.nextafter(-intercepts, -np.inf)
    elif fits_intercept or intercepts.any():
        header["bias"] = 1
        W = np.vstack([W, intercepts])
    if model.classes is None:
        return header, W
    order = model.class_order
    has_own_order = getattr(model.rule, "order", None) is not None
    if len(order) == 2 and not has_own_order:
        order = order[::-1]  # the positive class goes first
    header |= {"nr_class": len(model.classes), "label": model.classes[order]}
    return header, _in_file_order(W, order, solver)


def _solver_type(model: Model, params: dict[str, Any]) -> str:
    """The solver with the nearest objective. Predictions depend only on its kind, and on whether it is logistic."""
    loss = params.get("loss")
    is_l1 = params.get("penalty") == "l1"
    suffix = "_DUAL" if params.get("dual") is True else ""
    if isinstance(model.rule, Novelty):
        return ONE_CLASS
    if isinstance(model.rule, Regression):
        return "L2R_L1LOSS_SVR_DUAL" if loss == "epsilon_insensitive" else f"L2R_L2LOSS_SVR{suffix}"
    if params.get("multi_class") == "crammer_singer":
        return CRAMMER_SINGER
    if is_l1:
        return "L1R_LR" if loss == "log_loss" else "L1R_L2LOSS_SVC"
    if loss == "log_loss":
        was_read_as_dual = model.preprocessing.solver_type == "L2R_LR_DUAL"
        return "L2R_LR_DUAL" if was_read_as_dual else "L2R_LR"
    return "L2R_L1LOSS_SVC_DUAL" if loss == "hinge" else f"L2R_L2LOSS_SVC{suffix}"


def _weight_lines(W: Floats) -> Iterator[bytes]:
    line = "{} " * W.shape[1] + "\n"
    step = max(1, VALUES_AT_ONCE // W.shape[1])
    for start in range(0, len(W), step):
        part = W[start : start + step] + 0.0  # adding 0 turns -0 into 0
        numbers = map(format_number, part.ravel().tolist())
        yield (line * len(part)).format(*numbers).encode()
