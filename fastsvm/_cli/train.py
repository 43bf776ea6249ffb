"""fastsvm train."""

import os
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

import fastsvm
from fastsvm._cli import advice
from fastsvm._cli.estimates import cross_validate, density_marks, laplace_scale
from fastsvm._cli.files import read_training_data
from fastsvm._cli.models import (
    Outline,
    as_labels,
    choose,
    make_model,
    require_few_classes,
    require_no_stray_index,
    scalers_of,
)
from fastsvm._cli.multilabel import LabelSets, indicators_of, labels_in, sets_from
from fastsvm._cli.overwriting import MODEL
from fastsvm._cli.paths import require_apart, require_replaceable, require_writable, takes_liblinear, write_text_model
from fastsvm._cli.results import Score, advise, laplace_lines, show
from fastsvm._cli.rows import Rows
from fastsvm._cli.training_lines import (
    MOST_PAIRS,
    column_lines,
    decisions,
    label_lines,
    objective_lines,
    problem_lines,
    readings,
    summed_lines,
)
from fastsvm._cli.training_set import Prepared, TrainingSet
from fastsvm._estimators.given import single_class
from fastsvm._estimators.search.folds import make_scorer
from fastsvm._kernels import kernel_class
from fastsvm._model.calibration import DensityMarks, LaplaceNoise
from fastsvm._model.report import all_converged
from fastsvm._model.schema import store_extras
from fastsvm._model.table import Schema
from fastsvm._runtime.arrays import Array, Data
from fastsvm._runtime.errors import warn
from fastsvm.io._liblinear import why_not_liblinear
from fastsvm.io._libsvm import why_not_libsvm


def train(options: Namespace) -> None:
    if options.checkpoint is not None:
        require_writable(options.checkpoint, options.data)
        if options.folds is not None:
            raise ValueError("--checkpoint is for one fit, and -v makes several.")
    if options.scoring is not None and options.folds is None:
        raise ValueError("--scoring is for cross-validation. Add -v 5, or score a model with `fastsvm evaluate`.")
    if options.stream:
        figures, lines = _train_streaming(options)
    elif options.folds is None:
        data = load(options)
        whole = data.whole()
        figures, lines = fit_and_write(data, whole, *destination(options, whole.outline))
    else:
        _cross_validate(load(options))
        return
    show(options, figures, [] if options.quiet else lines)


def load(options: Namespace) -> TrainingSet:
    kernel = choose(options)[1]
    if options.model and (options.folds is None or options.command == "tune"):
        require_replaceable(options.model, MODEL, options.data)
    dataset = read_training_data(options, kernel == "precomputed", options.type != 2)
    X, y, preprocessing, serials, left_out, gaps = dataset
    if isinstance(y, LabelSets):
        require_few_classes(len(labels := labels_in(y)))
        if len(labels) < 2:
            raise ValueError(
                f"{options.data} is a multi-label file, which needs two labels in all. It has {len(labels)}."
            )
        y = indicators_of(y, labels)
    is_unused = y is None or (options.type == 2 and y.dtype.kind == "O")
    y = np.ones(X.shape[0]) if is_unused else as_labels(options, y)
    labels, counts = (
        (labels, y.sum(axis=0)) if y.ndim > 1 else np.unique(y if options.type < 2 else y[:0], return_counts=True)
    )
    outline = Outline(X.shape[0], X.shape[1], X.size, labels, counts, preprocessing, serials, y.ndim > 1)
    _list_columns(options, preprocessing.table, left_out)
    _accept(options, outline)
    advise(options, advice.on_columns(X, preprocessing.table) if kernel != "precomputed" else ())
    if scalers_of(options):
        kernel_class(kernel).check_rows(X)  # so that an error has the file's value
    return TrainingSet(options, Rows.without_gaps(X, y) if gaps is None else Rows(X, y, gaps), outline)


def fit_and_write(data: TrainingSet, whole: Prepared, path: str, is_ours: bool) -> tuple[dict[str, Any], list[str]]:
    """Returns the results, as figures and as lines."""
    options = data.options
    X, y, outline = whole
    if len(outline.labels) == 1:
        return _write_single_class(options, outline, path, is_ours)
    model = make_model(options, outline).fit(X, y)
    if outline.has_sets:
        model.classes_, lines = outline.labels, label_lines(model)
        advise(options, advice.on_ranges(kernel_class(choose(options)[1]), X, outline.preprocessing, _flags(options)))
        judged, rows = Score(False), advice.sample_of(len(y))
        judged.add(*(sets_from(each, outline.labels) for each in (model.predict(X[rows]), y[rows])))
        advise(options, advice.on_scores(judged.beside_baseline(), advice.Flags.of(model)))
        return _write(model, outline, path, is_ours), lines
    order = _vote_order(model, y) if options.solver == "kernel" and options.type < 2 else None
    calibration = _calibrate(data, model, X) if options.probability else None
    lines = laplace_lines(calibration.scale, " ") if isinstance(calibration, LaplaceNoise) else []
    if options.solver != "kernel":
        lines += objective_lines(model)
    elif outline.preprocessing.table and len(model.report_) > MOST_PAIRS:
        lines += summed_lines(model)
    else:
        lines += problem_lines(model, y, order)
    found = _review(options, model, X, y, outline)
    figures = _write(model, outline, path, is_ours, order, calibration)
    advise(options, found)
    return figures, lines


def _review(options: Namespace, model: Any, X: Data, y: Array, outline: Outline) -> list[str]:
    """Before the model takes in the scaling, which X has had."""
    with np.errstate(all="ignore"):
        summary = advice.Summary(X, y, outline.counts, outline.preprocessing)
        is_optimal = all_converged(model.report_) and bool(np.all(getattr(model, "class_weight_", True)))
        return list(advice.on_fit(model._model_value(), summary, _flags(options)._replace(is_optimal=is_optimal)))


def _flags(options: Namespace) -> advice.Flags:
    cost, epsilon = options.cost if options.type in (0, 3, 4) else None, options.epsilon if options.type == 3 else None
    return advice.Flags(cost, epsilon, bool(options.weight), options.solver == "sgd", options.jobs)


def _write_single_class(
    options: Namespace, outline: Outline, path: str, is_ours: bool
) -> tuple[dict[str, Any], list[str]]:
    """svm-train and liblinear-train write a model too."""
    warn(f"The training data is in only one class, so the model always predicts {outline.labels.tolist()[0]!r}.")
    model = make_model(options, outline)
    model._adopt(single_class(model, outline.labels, outline.features))
    return _write(model, outline, path, is_ours), ["Total nSV = 0"] * (options.solver == "kernel")


def _train_streaming(options: Namespace) -> tuple[dict[str, Any], list[str]]:
    from fastsvm._cli.stream import StreamedData, fit_streaming

    if choose(options)[0] not in ("SGDClassifier", "SGDRegressor"):
        raise ValueError("--stream needs --solver sgd, -s 0 or -s 3, and the linear kernel.")
    if options.folds is not None or (options.probability and options.type):
        raise ValueError("--stream cannot cross-validate, which -v and a regressor's -b 1 do.")
    if options.model:
        require_replaceable(options.model, MODEL, options.data)
    data = StreamedData(options)
    outline = data.outline()
    _accept(options, outline)
    if table := outline.preprocessing.table:
        advise(options, advice.on_columns(data.first_rows().X, table))
    model, place = make_model(options, outline), destination(options, outline)
    if len(outline.labels) == 1:
        _list_columns(options, outline.preprocessing.table, data.left_out)
        return _write_single_class(options, outline, *place)
    with data.shuffled() as chunks:
        _list_columns(options, chunks.preprocessing.table, data.left_out)  # only now are its fills known
        fit_streaming(model, chunks, outline.labels)
        sample = chunks.first()
    outline = outline._replace(preprocessing=chunks.preprocessing)
    advise(options, _review(options, model, *sample, outline))
    return _write(model, outline, *place), objective_lines(model)


def _list_columns(options: Namespace, table: Schema | None, left_out: Sequence[str]) -> None:
    """Show how a table was read, before the fit takes any time."""
    if table is None:
        return
    options.notes["columns"] = readings(table, left_out)
    options.notes["schema"] = decisions(table)
    if not (options.quiet or options.json):
        source = f"The target is {table.target!r}, and the other columns" if table.target else "The columns"
        print(f"{source} give {table.features} features.", *column_lines(table, left_out), sep="\n", flush=True)


def _accept(options: Namespace, outline: Outline) -> None:
    require_few_classes(len(outline.labels))
    require_no_stray_index(options, outline)
    advise(options, () if outline.has_sets else advice.on_labels(outline.labels, outline.counts))


def _cross_validate(data: TrainingSet) -> None:
    """--scoring gives the mean of the folds' scores, as `tune` does."""
    options = data.options
    X, y, _ = data.rows
    outline = data.outline
    score, scores = Score(options.type > 2), list[float]()
    scorer = make_scorer(options.scoring, options.type < 3, False)
    inspect = options.scoring and (lambda fitted, rows, truth: scores.append(scorer(fitted, rows, truth, None)))
    predicted = cross_validate(data, options.folds, inspect)
    score.add(*(sets_from(each, outline.labels) if outline.has_sets else each for each in (predicted, y)))
    figures, lines = {"rows": len(y), "folds": min(options.folds, len(y))} | score.figures(), score.lines(True)
    if scores:
        if np.isnan(mean := float(np.mean(scores))):
            warn(f"{options.scoring} has no value on a fold that is so small, or lacks a class. Use fewer folds.")
        figures |= {"scoring": options.scoring, "score": mean, "fold_scores": scores}
        lines.append(f"Cross Validation {options.scoring} = {mean:g}")
    if not scalers_of(options):
        kernel = kernel_class(choose(options)[1])
        with np.errstate(all="ignore"):
            advise(options, advice.on_ranges(kernel, X, outline.preprocessing, _flags(options)))
    advise(
        options,
        ()
        if options.type == 2
        else advice.on_scores(score.beside_baseline(), _flags(options)._replace(has_sets=outline.has_sets)),
    )
    show(options, figures, lines)


def destination(options: Namespace, outline: Outline) -> tuple[str, bool]:
    """The model's file, and whether its format is ours."""
    preprocessing, classes = outline.preprocessing, outline.labels if options.type < 2 else None
    kind, table, path = choose(options)[0], preprocessing.table, options.model
    library, lost = "LIBSVM", why_not_libsvm(kind, classes, preprocessing)
    if path is not None and takes_liblinear(kind, path):
        library, lost = "LIBLINEAR", why_not_liblinear(kind, classes, preprocessing)
        if options.probability and not (kind == "SGDClassifier" and options.loss in (None, "log_loss")):
            lost = lost or "probabilities other than logistic regression's"
    if not kernel_class(kernel := choose(options)[1]).libsvm_name:
        lost = lost or f"the {kernel!r} kernel"
    lost = lost or ("several labels a row" if outline.has_sets else None)
    if path is None:
        stem = "stdin" if options.data == "-" else os.path.basename(options.data)
        path = stem + (".fsvm" if lost or table else ".model")
        require_replaceable(path, MODEL, options.data)
    is_ours = path.lower().endswith(".fsvm") or (bool(table) and not path.lower().endswith((".model", ".libsvm")))
    if path == "-" or path.lower().endswith(".onnx"):
        raise ValueError(f"train writes a .fsvm or text file, not {path}. For ONNX, follow it with export.")
    if table and (table.positions != list(range(len(table.columns))) or options.kernel == 4):
        lost = lost or "the layout of this table"
    if table and table.has_header:
        lost = lost or "the columns' names, so it could not tell if a later table had them in another order"
    if lost and not is_ours:
        raise ValueError(f"{library}'s model format cannot hold {lost}. Use a name that ends with .fsvm.")
    require_apart("--checkpoint", options.checkpoint, path)
    require_apart("--plot", vars(options).get("plot"), path)
    return path, is_ours


def _vote_order(model: Any, y: Array) -> Array:
    """LIBSVM lists classes as it meets them, except that +1 goes before -1."""
    if model.classes_.tolist() == [-1, 1]:
        return np.array([1, 0])
    return np.argsort(np.unique(y, return_index=True)[1])


def _write(model: Any, outline: Outline, path: str, is_ours: bool, *extras: Any) -> dict[str, Any]:
    if outline.serials:
        places, width = outline.serials
        support = places[model.support_].astype(np.int32)
        model._adopt({"support_": support, "n_features_in_": width, "shape_fit_": (width, width)})
    vars(model).update(store_extras(outline.preprocessing, *extras), verbose=False, n_jobs=None)
    (fastsvm.save if is_ours else write_text_model)(model, path)
    target = outline.preprocessing.table and outline.preprocessing.table.target
    return {"model": path, "rows": outline.rows, "features": outline.features, "target": target} | _figures(model)


def _calibrate(data: TrainingSet, model: Any, X: Data) -> DensityMarks | LaplaceNoise | None:
    """A classifier has calibrated itself."""
    if data.options.type > 2:
        return LaplaceNoise(laplace_scale(data))
    return density_marks(model.decision_function(X)) if data.options.type == 2 else None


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
