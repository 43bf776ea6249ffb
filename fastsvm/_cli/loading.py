"""From a training file to a training set, with the checks and the advice that come before any fit."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from fastsvm._cli import advice
from fastsvm._cli.arguments import CLASSIFICATIONS, DETECTIONS
from fastsvm._cli.files import Dataset, read_training_data
from fastsvm._cli.models import Outline, as_labels, choose, require_few_classes, require_no_stray_index, scalers_of
from fastsvm._cli.multilabel import LabelSets, indicators_of, labels_in
from fastsvm._cli.overwriting import MODEL
from fastsvm._cli.paths import require_replaceable
from fastsvm._cli.positive import check_choices
from fastsvm._cli.results import advise
from fastsvm._cli.rows import Rows
from fastsvm._cli.training_lines import column_lines, decisions, readings
from fastsvm._cli.training_set import TrainingSet
from fastsvm._kernels import kernel_class
from fastsvm._model.table import Schema
from fastsvm._runtime.arrays import Array
from fastsvm._tables.matching import listed


def load(options: Namespace) -> TrainingSet:
    """Read the whole training file into memory."""
    kernel = choose(options).kernel
    writes_model = options.folds is None or options.command == "tune"
    if options.model and writes_model:
        require_replaceable(options.model, MODEL, options.data)
    dataset = read_training_data(options, kernel == "precomputed", options.type not in DETECTIONS)
    X = dataset.X
    table = dataset.preprocessing.table
    y, labels, counts = _targets(options, dataset)
    has_sets = y.ndim > 1 and options.type in CLASSIFICATIONS
    outline = Outline(X.shape[0], X.shape[1], X.size, labels, counts, dataset.preprocessing, dataset.serials, has_sets)
    list_columns(options, table, dataset.left_out)
    accept(options, outline)
    advise(options, advice.on_columns(X, table) if kernel != "precomputed" else ())
    if scalers_of(options):
        kernel_class(kernel).check_rows(X)  # so that an error has the file's value
    rows = Rows.without_gaps(X, y) if dataset.gaps is None else Rows(X, y, dataset.gaps)
    if dataset.weights is not None and not dataset.weights.any():
        raise ValueError("--sample-weight gives every row a weight of 0.")
    return TrainingSet(options, rows, outline, dataset.weights)


def _targets(options: Namespace, dataset: Dataset) -> tuple[Array, Array, Array]:
    """y as a model takes it, its distinct labels if it has classes, and how many rows have each."""
    y = dataset.y
    if isinstance(y, LabelSets):
        labels = labels_in(y)
        require_few_classes(len(labels))
        if len(labels) < 2:
            raise ValueError(
                f"{options.data} is a multi-label file, which needs two labels in all. It has {len(labels)}."
            )
        indicators = indicators_of(y, labels)
        return indicators, labels, indicators.sum(axis=0)
    is_unused = y is None or (options.type in DETECTIONS and y.dtype.kind == "O")
    y = np.ones(dataset.X.shape[0]) if is_unused else as_labels(options, y)
    if y.ndim > 1 and options.type in CLASSIFICATIONS:
        return y, np.arange(y.shape[1]), y.sum(axis=0)
    classes = y if options.type in CLASSIFICATIONS else y[:0]
    labels, counts = np.unique(classes, return_counts=True)
    return y, labels, counts


def list_columns(options: Namespace, table: Schema | None, left_out: Sequence[str]) -> None:
    """Show how a table was read, before the fit takes any time."""
    if table is None:
        return
    options.notes["columns"] = readings(table, left_out)
    options.notes["schema"] = decisions(table)
    if not (options.quiet or options.json):
        verb = "targets are" if table.more_targets else "target is"
        names = listed(list(map(repr, table.target_names)))
        source = f"The {verb} {names}, and the other columns" if table.target else "The columns"
        print(f"{source} give {table.features} features.", *column_lines(table, left_out), sep="\n", flush=True)


def accept(options: Namespace, outline: Outline) -> None:
    """Refuse data that does not suit the flags or whose model would be far too large, and advise on its labels."""
    require_few_classes(len(outline.labels))
    require_no_stray_index(options, outline)
    check_choices(options, outline)
    advise(options, () if outline.has_sets else advice.on_labels(outline.labels, outline.counts))
