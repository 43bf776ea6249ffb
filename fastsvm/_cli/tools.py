"""fastsvm info, export and plot."""

import os
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

import fastsvm
import fastsvm.plot as pictures
from fastsvm._cli.files import read_test_data
from fastsvm._cli.paths import read_model, require_writable, write_text_model
from fastsvm._cli.results import show
from fastsvm._estimators.base import model_of
from fastsvm._runtime.arrays import stack_rows
from fastsvm._runtime.files import replacing
from fastsvm._runtime.optional import optional
from fastsvm.io import to_c, to_onnx, write_liblinear_model, write_libsvm_model

SUFFIXES = {".fsvm": "fsvm", ".onnx": "onnx", ".h": "c"}


def info(options: Namespace) -> None:
    model = model_of(estimator := read_model(options.model), "fastsvm")
    preprocessing, kernel, table = model.preprocessing, model.function.kernel, model.preprocessing.table
    is_ours, reports = not preprocessing.is_imported, estimator.report_
    figures = {
        "estimator": model.kind,
        "solver_type": preprocessing.solver_type,
        "kernel": kernel.name,
        **{name: getattr(kernel, name) for name in kernel.parameters},
        **{name: getattr(estimator, name, None) for name in ("C", "nu", "epsilon", "loss") if is_ours},
        "features": preprocessing.features,
        "columns": table and [column["name"] for column in table.columns],
        "target": (table and table.target) or None,
        "classes": None if model.classes is None else model.classes.tolist(),
        "support_vectors": len(estimator.support_) if hasattr(estimator, "support_") else None,
        "scaled": bool(preprocessing.scaling),
        "probability": bool(model.calibration),
        "index_base": preprocessing.index_base,
        "converged": all(report.converged for report in reports) if is_ours else None,
        "violation": max(report.violation for report in reports) if is_ours else None,
    }
    figures = {name: value for name, value in figures.items() if value is not None and value == value}
    show(options, figures, [f"{name.replace('_', ' ')}: {_shown(value)}" for name, value in figures.items()])


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) and value.isprintable() else repr(value)


def export(options: Namespace) -> None:
    require_writable(options.output, options.model)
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
    writers[form](read_model(options.model), options.output)


def plot(options: Namespace) -> None:
    kind = options.kind or ("boundary" if options.data else "convergence" if options.model else "losses")
    needed = {"boundary": (True, True), "convergence": (True, False), "losses": (False, False)}[kind]
    if (bool(options.model), bool(options.data)) != needed:
        raise ValueError("A boundary needs a model and data, convergence only a model, and the losses neither.")
    require_writable(options.output, options.model, options.data)
    ax, model = new_axes(options.output), options.model and read_model(options.model)
    if kind == "boundary":
        chunks, targets = zip(*read_test_data(options, model), strict=True)
        X = stack_rows(*(chunk[:, : model.n_features_in_] for chunk in chunks))
        pictures.decision_boundary(model, X, None if targets[0] is None else np.concatenate(targets), ax=ax)
    elif kind == "convergence":
        pictures.convergence(model, ax=ax)
    else:
        pictures.loss_curves(ax=ax)
    save_figure(ax, options.output)


def new_axes(path: str) -> Any:
    figure = optional("matplotlib.figure", "plot").Figure(figsize=(7.5, 5), layout="constrained")
    if _picture_format(path) not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"The format of {path} is not supported. Use .png, .svg or .pdf.")
    return figure.add_subplot()


def save_figure(ax: Any, path: str) -> None:
    with replacing(path) as file:
        ax.figure.savefig(file, format=_picture_format(path), dpi=130)


def _picture_format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower() or "png"
