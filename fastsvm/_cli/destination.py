"""Where a trained model goes, and in which format. It is settled before the fit, so that no work is lost."""

import os
from argparse import Namespace
from typing import NamedTuple

from fastsvm._cli.arguments import CLASSIFICATIONS
from fastsvm._cli.models import Outline, choose
from fastsvm._cli.overwriting import MODEL
from fastsvm._cli.paths import require_apart, require_replaceable, takes_liblinear
from fastsvm._kernels import kernel_class
from fastsvm._model.table import Schema
from fastsvm.io._liblinear import why_not_liblinear
from fastsvm.io._libsvm import why_not_libsvm


class Destination(NamedTuple):
    path: str
    is_ours: bool  # the format is .fsvm, and not LIBSVM's or LIBLINEAR's


def destination(options: Namespace, outline: Outline) -> Destination:
    """The file that was named, or else one named after the data. A format that would lose something is refused."""
    table = outline.preprocessing.table
    path = options.model
    is_liblinear = path is not None and takes_liblinear(choose(options).estimator, path)
    lost = _lost_of_model(options, outline, is_liblinear)
    if path is None:
        stem = "stdin" if options.data == "-" else os.path.basename(options.data)
        path = stem + (".fsvm" if lost or table else ".model")
        require_replaceable(path, MODEL, options.data)
    name = path.lower()
    if path == "-" or name.endswith(".onnx"):
        raise ValueError(f"train writes a .fsvm or text file, not {path}. For ONNX, follow it with export.")
    asks_for_text = name.endswith((".model", ".libsvm"))
    is_ours = name.endswith(".fsvm") or (bool(table) and not asks_for_text)
    if table and not lost:
        lost = _lost_of_table(options, table)
    if lost and not is_ours:
        library = "LIBLINEAR" if is_liblinear else "LIBSVM"
        raise ValueError(f"{library}'s model format cannot hold {lost}. Use a name that ends with .fsvm.")
    require_apart("--checkpoint", options.checkpoint, path)
    require_apart("--plot", getattr(options, "plot", None), path)
    return Destination(path, is_ours)


def _lost_of_model(options: Namespace, outline: Outline, is_liblinear: bool) -> str | None:
    """The first thing about the model that LIBLINEAR's format, or else LIBSVM's, cannot hold."""
    kind, kernel = choose(options)
    classes = outline.labels if options.type in CLASSIFICATIONS else None
    why_not = why_not_liblinear if is_liblinear else why_not_libsvm
    lost = why_not(kind, classes, outline.preprocessing)
    if lost:
        return lost
    is_logistic = kind == "SGDClassifier" and options.loss in (None, "log_loss")
    if is_liblinear and options.probability and not is_logistic:
        return "probabilities other than logistic regression's"
    if not kernel_class(kernel).libsvm_name:
        return f"the {kernel!r} kernel"
    if options.threshold is not None:
        return "a threshold"
    if outline.has_sets:
        return "several labels a row"
    return "several targets" if len(outline.targets) > 1 else None


def _lost_of_table(options: Namespace, table: Schema) -> str | None:
    """What the text formats would lose of a table. They take its columns by position, from the first."""
    is_from_first = table.positions == list(range(len(table.columns)))
    if not is_from_first or choose(options).kernel == "precomputed":
        return "the layout of this table"
    if table.has_header:
        return "the columns' names, so it could not tell if a later table had them in another order"
    return None
