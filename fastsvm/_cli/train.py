"""fastsvm train."""

from __future__ import annotations

import inspect
import os
import re
import sys
from argparse import Namespace
from typing import Any

import numpy as np

import fastsvm
from fastsvm._cli.estimates import cross_validate, density_marks, laplace_scale
from fastsvm._cli.files import Dataset, read_training_data, require_writable
from fastsvm._cli.results import Score, laplace_lines, show
from fastsvm._errors import InvalidParameterError, warn
from fastsvm._estimators.intake import Intake, rescale
from fastsvm._solve.pairs import columns_in_order
from fastsvm._types import Array, Data, is_sparse, to_dense
from fastsvm.io._libsvm import KERNELS, TYPES, why_not_libsvm, write_libsvm_model

MOST_CLASSES = 4096
MOST_UNUSED_FEATURES = 1 << 22
OTHER_SOLVERS = {
    ("linear", 0): "LinearSVC",
    ("linear", 3): "LinearSVR",
    ("sgd", 0): "SGDClassifier",
    ("sgd", 3): "SGDRegressor",
}
FLAGS = {
    "C": "-c",
    "nu": "-n",
    "gamma": "-g",
    "degree": "-d",
    "coef0": "-r",
    "epsilon": "-p",
    "tol": "-e",
    "cache_size": "-m",
    "alpha": "-c",
    "n_jobs": "--jobs",
    "random_state": "--seed",
}


def train(options: Namespace) -> None:
    kind, kernel = _choose(options)
    if options.model and options.folds is None:
        require_writable(options.model, options.data)
    X, y, intake = data = read_training_data(options, kernel == "precomputed", kind != "OneClassSVM")
    if intake.get("target") and not (options.quiet or options.json):
        print(f"The target is {intake['target']!r}, and the other columns give {X.shape[1]} features.")
    y = _targets(options, y, X.shape[0])
    _require_no_stray_index(X, options.scale or kernel == "linear")
    intake |= _scaling(X) if options.scale else {}
    X, model = rescale(X, intake), _make(options, kind, kernel, data._replace(y=y))
    if options.folds is not None:
        _cross_validate(options, model, X, y)
        return
    path, is_ours = _destination(options, kind, np.unique(y) if options.type < 2 else None, intake)
    model.fit(X, y)
    lines = _describe(options, model, X, y, intake)
    _attach(model, intake)
    (fastsvm.save if is_ours else write_libsvm_model)(model, path)
    figures = {"model": path, "rows": len(y), "features": X.shape[1], "target": intake.get("target")}
    show(options, figures | _figures(model), [] if options.quiet else lines)


def _choose(options: Namespace) -> tuple[str, str]:
    """The estimator and the kernel."""
    default = 2 if options.solver == "kernel" else 0
    kernel = list(KERNELS.values())[default if options.kernel is None else options.kernel]
    if options.scale and kernel == "precomputed":
        raise ValueError("--scale is for features, not for a precomputed kernel.")
    if options.solver == "kernel":
        if options.loss:
            raise ValueError("--loss needs --solver linear or --solver sgd.")
        return list(TYPES.values())[options.type], kernel
    if (options.solver, options.type) == ("sgd", 0) and kernel not in ("linear", "precomputed"):
        return "KernelSGDClassifier", kernel
    if (options.solver, options.type) not in OTHER_SOLVERS or kernel != "linear":
        raise ValueError(f"--solver {options.solver} needs -s 0 or -s 3, and the linear kernel.")
    return OTHER_SOLVERS[options.solver, options.type], kernel


def _targets(options: Namespace, y: Array | None, rows: int) -> Array:
    if y is None or options.type == 2:
        return np.ones(rows) if y is None or y.dtype.kind == "O" else y
    if options.type > 2 and y.dtype.kind == "O":
        raise ValueError(
            f"Regression needs numbers, but the target has text such as {y[0]!r}. Use -s 0, or another --target."
        )
    if options.type < 2 and y.dtype.kind == "f":
        if (is_odd := (y % 1 != 0) | (np.abs(y) > 2**53)).any():
            raise ValueError(f"The label {y[is_odd.argmax()]:g} is not a whole number. For regression (SVR), use -s 3.")
        y = y.astype(np.int64)
    if options.type < 2 and (count := len(set(y.tolist()))) > MOST_CLASSES:
        raise ValueError(
            f"There are {count:,} classes, and the limit is {MOST_CLASSES:,}. For regression (SVR), use -s 3."
        )
    return y


def _require_no_stray_index(X: Data, keeps_every_feature: bool) -> None:
    if keeps_every_feature and X.shape[1] > max(MOST_UNUSED_FEATURES, 100 * X.size):
        raise ValueError(
            f"The largest index is about {X.shape[1]:,}, though there are only {X.size:,} values. Linear models and "
            "--scale keep a number for every index, so renumber the features, or correct that index."
        )


def _scaling(X: Data) -> Intake:
    """To [-1, 1], as svm-scale does. Wide sparse rows are only divided, so that they stay sparse."""
    low, high = (to_dense(extreme).ravel() / 2 for extreme in (X.min(axis=0), X.max(axis=0)))
    if is_sparse(X) and X.shape[1] > max(1000, 10 * X.size / X.shape[0]):
        high = np.maximum(high, -low)
        low = -high
    with np.errstate(all="ignore"):
        factors = np.where(high - low > 1e-300, 1 / (high - low), 1.0)
    return Intake(factors=factors, offsets=0.0 - (high + low) * factors)


def _make(options: Namespace, kind: str, kernel: str, data: Dataset) -> Any:
    is_sgd, largest_index = options.solver == "sgd", data.X.shape[1] - (data.intake.get("index_base") == 0)
    loss = options.loss or (
        "epsilon_insensitive" if options.type else "log_loss" if is_sgd and options.probability else "hinge"
    )
    if is_sgd and options.probability and options.type == 0 and loss not in ("log_loss", "modified_huber"):
        raise ValueError("With --solver sgd, -b 1 needs --loss log_loss or modified_huber.")
    offered = {
        "kernel": kernel,
        "degree": options.degree,
        "gamma": options.gamma or 1 / max(largest_index, 1),
        "coef0": options.coef0,
        "C": options.cost,
        "alpha": 1 / (options.cost * len(data.y)) if options.cost else -1,
        "nu": options.nu,
        "epsilon": options.epsilon,
        "cache_size": options.cache_size,
        "tol": options.tolerance,
        "shrinking": bool(options.shrinking),
        "probability": bool(options.probability),
        "class_weight": _class_weight(options, data.y),
        "loss": loss,
        "max_iter": options.max_iter,
        "max_time": options.max_time,
        "random_state": options.seed,
        "n_jobs": options.jobs,
        "verbose": sys.stderr.isatty() and not options.quiet,
    }
    estimator = getattr(fastsvm, kind)
    accepted = inspect.signature(estimator).parameters
    model = estimator(**{name: value for name, value in offered.items() if name in accepted and value is not None})
    for name in accepted:
        try:
            model._checked(name)
        except InvalidParameterError as error:
            raise ValueError(f"{FLAGS.get(name, '--' + name.replace('_', '-'))}: {error}") from None
    return model


def _class_weight(options: Namespace, y: Array) -> dict[Any, float] | None:
    if options.weight and options.type > 1:
        warn("-w weighs classes, so it has no effect on this type.")
    if not options.weight or options.type > 1:
        return None
    labels = {str(label): label for label in set(y.tolist())}
    weights = dict.fromkeys(labels.values(), 1.0)
    for word, factor in options.weight:
        if (label := labels.get(word, labels.get(re.sub(r"^\+|\.0*$", "", word)))) is None:
            warn(f"class label {word} specified in weight is not found")
        else:
            weights[label] *= factor
    return weights


def _cross_validate(options: Namespace, model: Any, X: Data, y: Array) -> None:
    if options.folds < 2 or len(y) < 2:
        raise ValueError("n-fold cross validation: n must be at least 2, and so must the rows.")
    if options.folds > len(y):
        warn("There are more folds than rows, so each row is a fold.")
    score = Score(options.type > 2)
    score.add(cross_validate(model, X, y, min(options.folds, len(y)), options.seed), y)
    show(options, {"rows": len(y), "folds": min(options.folds, len(y))} | score.figures(), score.lines(True))


def _destination(options: Namespace, kind: str, classes: Array | None, intake: Intake) -> tuple[str, bool]:
    """The model's file, and whether its format is ours."""
    lost, is_table, path = why_not_libsvm(kind, None, classes, intake), "columns" in intake, options.model
    if path is None:
        path = ("stdin" if options.data == "-" else os.path.basename(options.data)) + (
            ".fsvm" if lost or is_table else ".model"
        )
        require_writable(path, options.data)
    is_ours = path.lower().endswith(".fsvm") or (is_table and not path.lower().endswith((".model", ".libsvm")))
    if path == "-" or path.lower().endswith(".onnx"):
        raise ValueError(f"train writes a .fsvm or LIBSVM file, not {path}. For ONNX, follow it with export.")
    if is_table and (intake["positions"] != list(range(len(intake["columns"]))) or options.kernel == 4):
        lost = lost or "the layout of this table"
    if lost and not is_ours:
        raise ValueError(f"LIBSVM's model format cannot hold {lost}. Use a name that ends with .fsvm.")
    return path, is_ours


def _vote_order(model: Any, y: Array) -> Array:
    """LIBSVM lists classes as it meets them, except that +1 goes before -1."""
    if model.classes_.tolist() == [-1, 1]:
        return np.array([1, 0])
    return np.argsort(np.unique(y, return_index=True)[1])


def _attach(model: Any, intake: Intake) -> None:
    if "serials" in intake:  # the file's rows may be in any order, and test rows follow the serial numbers
        model.support_ = intake.pop("serials")[model.support_].astype(np.int32)
        model.n_features_in_ = size = intake.pop("serial_count")
        model.shape_fit_, model._cached = (size, size), {}
    model._intake_, model.verbose, model.n_jobs = intake, False, None


def _describe(options: Namespace, model: Any, X: Data, y: Array, intake: Intake) -> list[str]:
    """Complete the intake, and return svm-train's lines."""
    lines = []
    if hasattr(model, "break_ties"):
        intake["vote_order"] = _vote_order(model, y)
    if options.probability and options.type > 2:
        intake["laplace_scale"] = laplace_scale(model, X, y, options.seed)
        lines = laplace_lines(intake["laplace_scale"], " ")
    if options.probability and options.type == 2 and (marks := density_marks(model.decision_function(X))) is not None:
        intake["density_marks"] = marks
    if options.solver != "kernel":
        objective = sum(report.primal_objective for report in model.report_)
        return [*lines, f"optimization finished, #iter = {model.n_iter_}", f"Objective value = {objective:f}"]
    return lines + _problem_lines(model, y, intake) + [f"Total nSV = {len(model.support_)}"] * (options.type < 2)


def _problem_lines(model: Any, y: Array, intake: Intake) -> list[str]:
    order, by_column = intake.get("vote_order"), model._weights().by_column(len(model.report_))
    columns, signs = ([0], np.ones(1)) if order is None else columns_in_order(order)
    signs = -signs if order is not None and len(order) == 2 else signs
    weights = np.ones(len(y)) if order is None else model.class_weight_[np.searchsorted(model.classes_, y)]
    lines = []
    for column, sign in zip(columns, signs, strict=True):
        (rows, values), report = by_column[column], model.report_[column]
        sizes = np.abs(values) / weights[model.support_[rows]]
        bound = getattr(model, "C", 1.0 if order is None else sizes.max(initial=0))
        lines += [
            f"optimization finished, #iter = {report.iterations}",
            f"obj = {-report.dual_objective:f}, rho = {-sign * model.intercept_[column]:f}",
            f"nSV = {len(rows)}, nBSV = {np.count_nonzero(sizes >= bound * (1 - 1e-12))}",
        ]
    return lines


def _figures(model: Any) -> dict[str, Any]:
    reports = model.report_
    return {
        "estimator": type(model).__name__,
        "classes": getattr(model, "classes_", None),
        "support_vectors": len(model.support_) if hasattr(model, "support_") else None,
        "converged": all(report.converged for report in reports),
        "violation": max(report.violation for report in reports),
        "iterations": sum(report.iterations for report in reports),
        "seconds": sum(report.seconds for report in reports),
    }
