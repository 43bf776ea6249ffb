"""fastsvm info, export and plot."""

import csv
import os
from argparse import Namespace
from functools import partial
from itertools import combinations, islice
from typing import Any

import numpy as np

import fastsvm
import fastsvm.plot as pictures
from fastsvm._cli.files import read_test_data
from fastsvm._cli.overwriting import MODEL, PICTURE
from fastsvm._cli.paths import read_model, require_replaceable, write_text_model
from fastsvm._cli.results import aligned, show, shown
from fastsvm._estimators.base import model_of
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne
from fastsvm._plot.files import new_figure, save_figure
from fastsvm._runtime.arrays import is_sparse, stack_rows
from fastsvm.io import to_c, to_onnx, write_liblinear_model, write_libsvm_model
from fastsvm.io._model_text import why_not_text

SUFFIXES = {".fsvm": "fsvm", ".onnx": "onnx", ".h": "c"}
MOST_WEIGHTS, MOST_PROBLEMS = 10, 30


def info(options: Namespace) -> None:
    estimator = read_model(options.model).estimator
    model = model_of(estimator, "fastsvm")
    preprocessing, kernel, table = model.preprocessing, model.function.kernel, model.preprocessing.table
    is_ours, reports = not preprocessing.is_imported, estimator.report_
    figures = {
        "estimator": model.kind,
        "solver_type": preprocessing.solver_type,
        "kernel": kernel.name,
        **{name: getattr(kernel, name) for name in kernel.parameters},
        **{name: getattr(estimator, name, None) for name in ("C", "nu", "epsilon", "loss") if is_ours},
        "features": preprocessing.features,
        "columns": table and [column.name for column in table.columns],
        "target": (table and table.target) or None,
        "classes": estimator.classes_.tolist() if hasattr(estimator, "classes_") else None,
        "multilabel": getattr(estimator, "multilabel_", None),
        "support_vectors": len(estimator.support_) if hasattr(estimator, "support_") else None,
        "scaled": bool(preprocessing.scaling),
        "probability": bool(model.calibration),
        "index_base": preprocessing.index_base,
        "converged": all(report.converged for report in reports) if is_ours else None,
        "violation": max(report.violation for report in reports) if is_ours else None,
    }
    figures = {name: value for name, value in figures.items() if value is not None and value == value}
    lines = [f"{name.replace('_', ' ')}: {shown(value)}" for name, value in figures.items()]
    for title, weights in (largest := _largest_weights(model)).items():
        lines.append(f"largest weights for {title}{', on the scaled features' * bool(preprocessing.scaling)}:")
        lines += aligned([[f"  {shown(name)}", f"{weight:+.4g}"] for name, weight in weights.items()] or [["  none"]])
    show(options, figures | ({"largest_weights": largest} if largest else {}), lines)


def _largest_weights(model: Model) -> dict[str, dict[str, float]]:
    """Of a linear model, for each of its first problems."""
    function, labels = model.function, list(map(shown, model.labels.tolist()))
    if not function.kernel.is_linear or not len(function.intercepts) > 0 or len(labels) == 1:
        return {}
    outputs = [f"output {k + 1}" for k in range(len(function.intercepts))] if model.has_columns else ["the target"]
    titles = labels[1:] if len(function.intercepts) == 1 and labels else labels or outputs
    if isinstance(model.rule, OneVsOne) and len(labels) > 2:
        titles = [f"{a} against {b}" for a, b in islice(combinations(labels, 2), MOST_PROBLEMS)]
    normals, found = function.collapsed if isinstance(function, KernelExpansion) else function.normals, {}
    for problem, title in enumerate(titles[:MOST_PROBLEMS]):
        row = normals[problem]
        columns, weights = (row.indices, row.data) if is_sparse(row) else (np.arange(len(row)), row)
        largest = np.argsort(-np.abs(weights), kind="stable")[:MOST_WEIGHTS]
        found[title] = {model.preprocessing.name_of(columns[k]): float(weights[k]) for k in largest if weights[k]}
    return found


def export(options: Namespace) -> None:
    require_replaceable(options.output, MODEL, options.model)
    form = options.to or SUFFIXES.get(os.path.splitext(options.output)[1].lower(), "text")
    for flag, needed in (("name", "c"), ("inputs", "onnx")):
        if getattr(options, flag) is not None and form != needed:
            raise ValueError(f"--{flag} goes only with --to {needed}.")
    writers: dict[str, Any] = {
        "fsvm": fastsvm.save,
        "onnx": partial(to_onnx, columns=options.inputs and options.inputs == "columns"),
        "c": to_c if options.name is None else partial(to_c, name=options.name),
        "libsvm": write_libsvm_model,
        "liblinear": write_liblinear_model,
        "text": write_text_model,
    }
    estimator = read_model(options.model).estimator
    if form == "text":
        _require_no_names(model_of(estimator, "fastsvm"))
    writers[form](estimator, options.output)


def _require_no_names(model: Model) -> None:
    """Whoever names such a format outright knows that it goes by position."""
    if why_not_text(model.classes, model.preprocessing) is None and model.preprocessing.expected_table().has_header:
        raise ValueError(
            "LIBSVM's and LIBLINEAR's formats cannot hold the columns' names, so they could not tell if a later table "
            "had them in another order. Use a name that ends with .fsvm, or add --to libsvm or --to liblinear."
        )


def plot(options: Namespace) -> None:
    kind = options.kind or ("boundary" if options.data else "convergence" if options.model else "losses")
    needed = {"boundary": (True, True), "convergence": (True, False), "losses": (False, False)}[kind]
    if (bool(options.model), bool(options.data)) != needed:
        raise ValueError("A boundary needs a model and data, convergence only a model, and the losses neither.")
    require_replaceable(options.output, PICTURE, options.model, options.data)
    if options.columns is not None and kind != "boundary":
        raise ValueError("--columns is for a boundary, which needs a model and data.")
    ax = new_figure(options.output).add_subplot()
    if kind == "boundary":
        file = read_model(options.model)
        model = file.estimator
        chunks, targets, _ = zip(*read_test_data(options, file), strict=True)
        X = stack_rows(*(chunk[:, : model.n_features_in_] for chunk in chunks))
        y = None if any(each is None for each in targets) else np.concatenate(targets)
        columns = None if options.columns is None else next(csv.reader([options.columns], skipinitialspace=True), [])
        pictures.decision_boundary(model, X, y, ax=ax, columns=columns)
    elif kind == "convergence":
        pictures.convergence(read_model(options.model).estimator, ax=ax)
    else:
        pictures.loss_curves(ax=ax)
    save_figure(ax.figure, options.output)
