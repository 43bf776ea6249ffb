"""The fit that `train` and `tune` end with: fitting, reviewing and writing one model."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import fastsvm
from fastsvm._cli import advice
from fastsvm._cli.arguments import CLASSIFICATIONS, DETECTIONS, QUANTILE, REGRESSIONS, Goal
from fastsvm._cli.destination import Destination
from fastsvm._cli.models import Outline, choose, make_model
from fastsvm._cli.multilabel import sets_from
from fastsvm._cli.paths import write_text_model
from fastsvm._cli.positive import given_threshold, labels_to_predict, positive_in_training
from fastsvm._cli.results import advise, laplace_lines
from fastsvm._cli.thresholds import Chosen, final_threshold, threshold_lines
from fastsvm._cli.training_lines import MOST_PAIRS, objective_lines, output_lines, problem_lines, summed_lines
from fastsvm._cli.training_set import Prepared, TrainingSet
from fastsvm._estimators.given import single_class
from fastsvm._kernels import kernel_class
from fastsvm._metrics.running import RunningAccuracy
from fastsvm._model.calibration import DensityMarks, LaplaceNoise
from fastsvm._model.choices import store_positive, store_threshold
from fastsvm._model.decisions import Threshold
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.report import all_converged
from fastsvm._model.schema import EXTRAS, THRESHOLD, store_extras
from fastsvm._runtime.arrays import Array, Data
from fastsvm._runtime.errors import warn
from fastsvm._solve.calibration import density_marks, laplace_noise

NOISE_FOLDS = 5  # whose residuals give a regressor's noise, as in LIBSVM


class Trained(NamedTuple):
    """What there is to say of a model that has been written."""

    figures: dict[str, Any]  # for --json
    lines: list[str]  # on the fit
    threshold_lines: Sequence[str] = ()


def fit_and_write(data: TrainingSet, whole: Prepared, place: Destination, chosen: Chosen | None = None) -> Trained:
    """`chosen` is the threshold for the flags, if that has been found already."""
    options = data.options
    X, y, outline = whole
    if len(outline.labels) == 1:
        return write_single_class(options, outline, place)
    if chosen is None and isinstance(options.threshold, Goal):
        from fastsvm._cli.cross_validation import out_of_fold  # other fits do not load the engine

        chosen = out_of_fold(data).choose_for_all(options.threshold)
    model = make_model(options, outline).fit(X, y, sample_weight=data.weights)
    if y.ndim > 1 or options.type == QUANTILE:
        return _write_columns(options, model, whole, place)
    has_pairs = options.solver == "kernel" and options.type in CLASSIFICATIONS
    order = _vote_order(model, y) if has_pairs else None
    calibration = _calibrate(data, model, X) if options.probability else None
    lines = laplace_lines(calibration.scale, " ") if isinstance(calibration, LaplaceNoise) else []
    if options.solver != "kernel":
        lines += objective_lines(model)
    elif outline.preprocessing.table and len(model.report_) > MOST_PAIRS:
        lines += summed_lines(model)
    else:
        lines += problem_lines(model, y, order, data.weights)
    model._add_extras(store_extras(Preprocessing(), None, calibration)[EXTRAS])
    if chosen:
        threshold = final_threshold(data, chosen, model.decision_function(X))
        choices = add_choices(options, model, outline, threshold, chosen.rates)
    else:
        choices = add_choices(options, model, outline, given_threshold(options, outline), {})
    found = review(options, model, whole, data.weights)
    figures = write(model, outline, place, order)
    advise(options, found)
    return choices._replace(figures=figures | choices.figures, lines=lines)


def add_choices(
    options: Namespace, model: Any, outline: Outline, threshold: Threshold | None, rates: dict[str, float]
) -> Trained:
    """Store the positive class and any threshold in the model, and give what there is to say of them.

    `rates` are those of a threshold that was chosen.
    """
    labels = labels_to_predict(options, outline)
    positive = positive_in_training(options, outline)
    if positive is None:
        return Trained({}, [])
    model._add_extras(store_positive(labels, positive))
    figures = {"positive": labels.tolist()[positive]}
    if threshold is None:
        return Trained(figures, [])
    model._add_extras(store_threshold(labels, threshold))
    figures["threshold"] = vars(model)[EXTRAS][THRESHOLD] | {"out_of_fold": rates}
    return Trained(figures, [], threshold_lines(model._model_value(), threshold, rates))


def write_single_class(options: Namespace, outline: Outline, place: Destination) -> Trained:
    """Write a model that always predicts the one class, as svm-train and liblinear-train do."""
    warn(f"The training data is in only one class, so the model always predicts {outline.labels.tolist()[0]!r}.")
    model = make_model(options, outline)
    model._adopt(single_class(model, outline.labels, outline.features))
    lines = ["Total nSV = 0"] if options.solver == "kernel" else []
    return Trained(write(model, outline, place), lines)


def _write_columns(options: Namespace, model: Any, whole: Prepared, place: Destination) -> Trained:
    """Write a model of quantiles, or of several targets or labels."""
    X, y, outline = whole
    kernel = kernel_class(choose(options).kernel)
    advise(options, advice.on_ranges(kernel, X, outline.preprocessing, advice.Flags.given(options)))
    if outline.has_sets:
        model.classes_ = outline.labels
        rows = advice.sample_of(len(y))
        score = RunningAccuracy()
        score.add(sets_from(model.predict(X[rows]), outline.labels), sets_from(y[rows], outline.labels))
        advise(options, advice.on_scores(score.beside_baseline(), advice.Flags.of(model)))
    return Trained(write(model, outline, place), output_lines(model))


def review(options: Namespace, model: Any, seen: Prepared, weights: Array | None = None) -> list[str]:
    """The advice on a fit. Call it before `write`, after which the model would scale these rows a second time."""
    X, y, outline = seen
    summary = advice.Summary(X, y, outline.counts, outline.preprocessing)
    weighs_every_class = bool(np.all(getattr(model, "class_weight_", True)))
    weighs_every_row = weighs_every_class and (weights is None or bool(weights.all()))
    is_optimal = all_converged(model.report_) and weighs_every_row and options.threshold is None
    flags = advice.Flags.given(options)._replace(is_optimal=is_optimal)
    with np.errstate(all="ignore"):
        return list(advice.on_fit(model._model_value(), summary, flags))


def write(model: Any, outline: Outline, place: Destination, order: Array | None = None) -> dict[str, Any]:
    """Add to the model what only the command knows, write it, and return its figures."""
    extras = vars(model).get(EXTRAS, {}) | store_extras(outline.preprocessing, order)[EXTRAS]
    if outline.serials:
        places, width = outline.serials
        support = places[model.support_].astype(np.int32)
        model._adopt({"support_": support, "n_features_in_": width, "shape_fit_": (width, width)})
    vars(model).update({EXTRAS: extras}, verbose=False, n_jobs=None)
    save = fastsvm.save if place.is_ours else write_text_model
    save(model, place.path)
    table = outline.preprocessing.table
    reports = model.report_
    return {
        "model": place.path,
        "rows": outline.rows,
        "features": outline.features,
        "target": table.target if table else None,
        "estimator": type(model).__name__,
        "classes": getattr(model, "classes_", None),
        "support_vectors": model._model_value().count_vectors(),
        "converged": all(report.converged for report in reports),
        "violation": max(report.violation for report in reports),
        "iterations": sum(report.iterations for report in reports),
        "seconds": sum(report.seconds for report in reports),
    }


def _vote_order(model: Any, y: Array) -> Array:
    """The classes in LIBSVM's order, which is that of first appearance, except that +1 goes before -1."""
    if model.classes_.tolist() == [-1, 1]:
        return np.array([1, 0])
    _, first_rows = np.unique(y, return_index=True)
    return np.argsort(first_rows)


def _calibrate(data: TrainingSet, model: Any, X: Data) -> DensityMarks | LaplaceNoise | None:
    """LIBSVM's probability model for regression or for one class. A classifier has calibrated itself."""
    if data.options.type in REGRESSIONS:
        from fastsvm._cli.cross_validation import held_out_results  # other fits do not load the engine

        y = data.rows.y
        predicted = held_out_results(data, min(NOISE_FOLDS, len(y))).predicted
        return laplace_noise(y - predicted)
    if data.options.type in DETECTIONS:
        return density_marks(model.decision_function(X))
    return None
