"""The command's model files, told apart by their content, and the places that it writes to."""

import os
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli.overwriting import require_own_kind
from fastsvm._estimators.base import Estimator
from fastsvm._files import require_permission, takes_new_files
from fastsvm._model_file import read_archive
from fastsvm._runtime.arrays import Array
from fastsvm.io._liblinear import LINEAR_KINDS, read_liblinear_model, write_liblinear_model
from fastsvm.io._libsvm import read_libsvm_model, write_libsvm_model
from fastsvm.io._streams import reading


class ModelFile(NamedTuple):
    estimator: Any
    is_libsvm: bool  # such a file is used just as svm-predict uses it

    @property
    def quantiles(self) -> Array | None:
        return np.atleast_1d(self.estimator.quantile_) if hasattr(self.estimator, "quantile_") else None

    @property
    def targets(self) -> list[str]:
        """A name for each target or label, if the model has several a row."""
        model = self.estimator._model_value()
        if not model.has_columns or self.quantiles is not None:
            return []
        table = model.preprocessing.table
        if table and table.more_targets:
            return list(table.target_names)
        if len(model.labels):
            return list(map(str, model.labels.tolist()))
        return [f"target {k + 1}" for k in range(len(model.function.intercepts))]


def read_model(path: str) -> ModelFile:
    with reading(path) as stream:
        is_ours = stream.head.startswith(b"PK")
        is_linear = b"solver_type" in stream.head[:4096].replace(b"\0", b"")  # in UTF-16 too
        model: Any
        if is_ours:
            model = read_archive(stream.for_seeking(), stream.name)
        elif is_linear:
            model = read_liblinear_model(stream)
        else:
            model = read_libsvm_model(stream)
    if not isinstance(model, Estimator):
        raise ValueError(f"{stream.name} holds only a TableEncoder. Save the whole pipeline, with its SVM.")
    if hasattr(model, "cv_results_") and not hasattr(model, "best_estimator_"):
        raise ValueError(f"{stream.name} holds a search that was run with refit=False, so it has no model.")
    return ModelFile(model._underlying(), not (is_ours or is_linear))


def read_predictor(options: Namespace) -> ModelFile:
    file = read_model(options.model)
    file.estimator.set_params(n_jobs=options.jobs)
    return file


def takes_liblinear(kind: str, path: str) -> bool:
    """Is LIBLINEAR's the text format for this estimator, under this name? If not, it is LIBSVM's."""
    return kind in LINEAR_KINDS and not path.lower().endswith(".libsvm")


def write_text_model(model: Any, path: str) -> None:
    write = write_liblinear_model if takes_liblinear(type(model).__name__, path) else write_libsvm_model
    write(model, path)


def require_apart(flag: str, path: str | None, other: str, use: str = "the model goes") -> None:
    if path is not None and os.path.realpath(path) == os.path.realpath(other):
        raise ValueError(f"{flag} needs a file of its own, but {other} is where {use}.")


def require_replaceable(output: str, kind: str, *inputs: str | None) -> None:
    require_writable(output, *inputs)
    require_own_kind(output, kind)


def require_writable(output: str, *inputs: str | None) -> None:
    """Refuse an output that is an input too, or that cannot be written. It is checked before the work is done."""
    for path in inputs:
        source = "/dev/stdin" if path == "-" else path
        if source and os.path.isfile(output) and os.path.exists(source) and os.path.samefile(source, output):
            raise ValueError(f"{output} is also an input, and would be overwritten. Choose another name.")
    require_permission(output)
    folder = os.path.dirname(os.path.realpath(output))
    is_folder = os.path.isdir(output) or not os.path.basename(output)
    if is_folder or not (os.path.exists(output) or takes_new_files(folder)):
        raise ValueError(f"{output} cannot be written: it is a folder, or its folder is missing or read-only.")
