"""fastsvm info, export and plot."""

import csv
import math
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from itertools import combinations, islice
from typing import Any

import numpy as np

import fastsvm
import fastsvm.plot as pictures
from fastsvm._cli.files import read_test_data
from fastsvm._cli.overwriting import MODEL, PICTURE
from fastsvm._cli.paths import ModelFile, read_model, require_replaceable, write_text_model
from fastsvm._cli.results import aligned, show, shown
from fastsvm._cli.thresholds import description
from fastsvm._estimators.base import model_of
from fastsvm._model.choices import read_positive, read_threshold
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne
from fastsvm._model.schema import EXTRAS
from fastsvm._plot.files import new_figure, save_figure
from fastsvm._runtime.arrays import is_sparse, stack_rows
from fastsvm.io import to_c, to_onnx, write_liblinear_model, write_libsvm_model
from fastsvm.io._model_text import why_not_text

SUFFIXES = {".fsvm": "fsvm", ".onnx": "onnx", ".h": "c"}
MOST_WEIGHTS = 10  # that `info` lists for a problem
MOST_PROBLEMS = 30
LARGE_EXPORT = 1e6  # bytes
MANY_VECTORS = 500


def info(options: Namespace) -> None:
    file = read_model(options.model)
    model = model_of(file.estimator, "fastsvm")
    figures = _description(file, model)
    lines = [f"{name.replace('_', ' ')}: {shown(value)}" for name, value in figures.items()]
    largest = _largest_weights(model)
    if largest:
        figures["largest_weights"] = largest
    units = ", on the scaled features" if model.preprocessing.scaling else ""
    for title, weights in largest.items():
        lines.append(f"largest weights for {title}{units}:")
        lines += aligned([[f"  {shown(name)}", f"{weight:+.4g}"] for name, weight in weights.items()] or [["  none"]])
    show(options, figures, lines)


def _description(file: ModelFile, model: Model) -> dict[str, Any]:
    """What is known of the model. A text file does not say how it was trained."""
    estimator = file.estimator
    preprocessing = model.preprocessing
    table = preprocessing.table
    kernel = model.function.kernel
    is_ours = not preprocessing.is_imported
    reports = estimator.report_
    extras = vars(estimator).get(EXTRAS, {})
    positive = read_positive(extras, model.labels)
    threshold = read_threshold(extras, model.labels)
    figures = {
        "estimator": model.kind,
        "solver_type": preprocessing.solver_type,
        "kernel": kernel.name,
        **{name: getattr(kernel, name) for name in kernel.parameters},
        **{name: getattr(estimator, name, None) for name in ("C", "nu", "epsilon", "loss") if is_ours},
        "features": preprocessing.features,
        "columns": [column.name for column in table.columns] if table else None,
        "target": ", ".join(table.target_names) if table and table.target else None,
        "quantiles": None if file.quantiles is None else file.quantiles.tolist(),
        "classes": estimator.classes_.tolist() if hasattr(estimator, "classes_") else None,
        "positive": None if positive is None else model.labels.tolist()[positive],
        "threshold": description(model, threshold) if threshold else None,
        "multilabel": getattr(estimator, "multilabel_", None),
        "support_vectors": model.count_vectors(),
        "compressed_from": getattr(estimator, "compression_", {}).get("original_vectors"),
        "scaled": bool(preprocessing.scaling),
        "probability": bool(model.calibration),
        "index_base": preprocessing.index_base,
        "converged": all(report.converged for report in reports) if is_ours else None,
        "violation": max(report.violation for report in reports) if is_ours else None,
    }
    return {name: value for name, value in figures.items() if value is not None and not _is_nan(value)}


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _largest_weights(model: Model) -> dict[str, dict[str, float]]:
    """A linear model's largest weights by feature, for each of its first problems."""
    function = model.function
    if not function.kernel.is_linear or not len(function.intercepts) or len(model.labels) == 1:
        return {}
    normals = function.collapsed if isinstance(function, KernelExpansion) else function.normals
    found = {}
    for problem, title in enumerate(islice(_problem_titles(model), MOST_PROBLEMS)):
        row = normals[problem]
        columns = row.indices if is_sparse(row) else np.arange(len(row))
        weights = row.data if is_sparse(row) else row
        largest = np.argsort(-np.abs(weights), kind="stable")[:MOST_WEIGHTS]
        found[title] = {model.preprocessing.name_of(columns[k]): float(weights[k]) for k in largest if weights[k]}
    return found


def _problem_titles(model: Model) -> Iterable[str]:
    labels = list(map(shown, model.labels.tolist()))
    problems = len(model.function.intercepts)
    table = model.preprocessing.table
    if table and table.more_targets:
        return map(shown, table.target_names)
    if not labels:
        return [f"output {k + 1}" for k in range(problems)] if model.has_columns else ["the target"]
    if isinstance(model.rule, OneVsOne) and len(labels) > 2:
        return (f"{first} against {second}" for first, second in combinations(labels, 2))
    return labels[1:] if problems == 1 else labels


def export(options: Namespace) -> None:
    require_replaceable(options.output, MODEL, options.model)
    _, suffix = os.path.splitext(options.output)
    form = options.to or SUFFIXES.get(suffix.lower(), "text")
    for flag, needed in (("name", "c"), ("inputs", "onnx")):
        if getattr(options, flag) is not None and form != needed:
            raise ValueError(f"--{flag} goes only with --to {needed}.")
    writers: dict[str, Any] = {
        "fsvm": fastsvm.save,
        "onnx": partial(to_onnx, columns=None if options.inputs is None else options.inputs == "columns"),
        "c": to_c if options.name is None else partial(to_c, name=options.name),
        "libsvm": write_libsvm_model,
        "liblinear": write_liblinear_model,
        "text": write_text_model,
    }
    estimator = read_model(options.model).estimator
    if form in ("text", "libsvm", "liblinear") and model_of(estimator, "fastsvm").has_columns:
        raise ValueError("LIBSVM's and LIBLINEAR's formats hold one prediction a row. Use .fsvm, .onnx or .h.")
    if form == "text":
        _require_no_names(model_of(estimator, "fastsvm"))
    writers[form](estimator, options.output)
    if os.path.isfile(options.output):
        _mention_compress(estimator, os.path.getsize(options.output))


def _mention_compress(estimator: Any, size: int) -> None:
    function = estimator._model_function()
    has_many_vectors = isinstance(function, KernelExpansion) and len(function.support) >= MANY_VECTORS
    if size >= LARGE_EXPORT and has_many_vectors and not hasattr(estimator, "compression_"):
        print(
            f"fastsvm: note: the file takes {size / 1e6:,.1f} MB, for {len(function.support):,} vectors. "
            "`fastsvm compress` often keeps the answers with a small part of them.",
            file=sys.stderr,
        )


def _require_no_names(model: Model) -> None:
    """Refuse to lose a table's names unasked. Whoever names a text format with --to knows that it goes by position."""
    if why_not_text(model.classes, model.preprocessing) is None and model.preprocessing.expected_table().has_header:
        raise ValueError(
            "LIBSVM's and LIBLINEAR's formats cannot hold the columns' names, so they could not tell if a later table "
            "had them in another order. Use a name that ends with .fsvm, or add --to libsvm or --to liblinear."
        )


def plot(options: Namespace) -> None:
    kind = "convergence" if options.model else "losses"
    if options.data:
        kind = "boundary"
    kind = options.kind or kind
    needs_model = kind != "losses"
    needs_data = kind == "boundary"
    if bool(options.model) != needs_model or bool(options.data) != needs_data:
        raise ValueError("A boundary needs a model and data, convergence only a model, and the losses neither.")
    require_replaceable(options.output, PICTURE, options.model, options.data)
    if options.columns is not None and kind != "boundary":
        raise ValueError("--columns is for a boundary, which needs a model and data.")
    ax = new_figure(options.output).add_subplot()
    if kind == "boundary":
        _draw_boundary(options, ax)
    elif kind == "convergence":
        pictures.convergence(read_model(options.model).estimator, ax=ax)
    else:
        pictures.loss_curves(ax=ax)
    save_figure(ax.figure, options.output)


def _draw_boundary(options: Namespace, ax: Any) -> None:
    file = read_model(options.model)
    model = file.estimator
    if file.targets or (options.columns and model_of(model, "fastsvm").has_columns):
        what = "--columns" if options.columns else "plot"
        raise ValueError(f"{what} draws a model of one prediction a row. `fastsvm evaluate` scores each of several.")
    chunks = list(read_test_data(options, file))
    X = stack_rows(*(chunk.X[:, : model.n_features_in_] for chunk in chunks))
    has_targets = all(chunk.y is not None for chunk in chunks)
    y = np.concatenate([chunk.y for chunk in chunks]) if has_targets else None
    columns = None if options.columns is None else next(csv.reader([options.columns], skipinitialspace=True), [])
    pictures.decision_boundary(model, X, y, ax=ax, columns=columns)
