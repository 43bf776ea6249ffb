"""fastsvm evaluate."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fastsvm._cli import advice, multilabel
from fastsvm._cli.files import read_test_data
from fastsvm._cli.models import require_few_classes
from fastsvm._cli.overwriting import PICTURE
from fastsvm._cli.paths import ModelFile, read_predictor, require_replaceable
from fastsvm._cli.positive import positive_of_model
from fastsvm._cli.results import advise, aligned, show, shown
from fastsvm._estimators.base import model_of
from fastsvm._metrics.baseline import Comparison
from fastsvm._metrics.classes import Classified
from fastsvm._metrics.label_sets import Labelled
from fastsvm._metrics.regression import Banded, Regressed, Several
from fastsvm._metrics.running import RunningAccuracy
from fastsvm._model.model import Model
from fastsvm._model.rules import MultiLabel, OneVsOne, Regression
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Array, Data
from fastsvm._validation.labels import warn_of_unknown_labels

MOST_IN_MATRIX = 30  # classes; beyond it only the commonest mistakes are printed
WIDEST_HEADS = 70  # characters; beyond it the columns are numbered
TITLES = {
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "micro_f1": "micro F1",
    "hamming_loss": "Hamming loss",
}

Judged: TypeAlias = Classified | Regressed | Labelled | Banded | Several


def evaluate(options: Namespace) -> None:
    if options.plot:
        from fastsvm._plot import evaluation, files

        require_replaceable(options.plot, PICTURE, options.data, options.model)
        figure = files.new_figure(options.plot)
    file = read_predictor(options)
    estimator = file.estimator
    model = model_of(estimator, "fastsvm").without_names()
    jobs = estimator._checked("n_jobs")
    if isinstance(model.rule, MultiLabel) and (options.plot or options.positive is not None):
        raise ValueError(f"{'--plot' if options.plot else '--positive'} is for a model with one label a row.")
    positive_of_model(options, file, np.zeros(0))  # so that a wrong label is refused before the work
    truth, *answers = _gather(model, jobs, options, read_test_data(options, file))
    judged: Judged
    if isinstance(model.rule, MultiLabel):
        judged = _judge_sets(options, file, model, truth, *answers)
    else:
        judged = _judge(options, file, model, truth, *answers)
    if isinstance(judged, Classified | Regressed):
        advise(options, advice.on_scores(judged.beside_baseline(), advice.Flags.of(estimator)))
    if options.plot and not isinstance(judged, Labelled):
        evaluation.draw(figure, judged)
        files.save_figure(figure, options.plot)
    _report(options, judged)


def _report(options: Namespace, judged: Judged) -> None:
    rows = len(judged.truth)
    ours = judged.figures()
    trivial = judged.baseline()
    details, lines = _details(judged)
    table = [["", "model", "baseline"]]
    for name, value in ours.items():
        table.append([TITLES.get(name, name.replace("_", " ")), f"{value:.4g}", f"{trivial[name]:.4g}"])
    constant = trivial["prediction"]
    words = ", ".join(map(shown, constant)) if isinstance(judged, Banded | Several) else shown(constant)
    lines += [*aligned(table), "", f"On {rows:,} rows. The baseline always predicts {words}."]
    if "positive" in details:
        lines.append(f"Average precision is for the class {shown(details['positive'])}.")
    show(options, {"rows": rows} | ours | {"baseline": trivial} | details, [] if options.quiet else lines)


def _details(judged: Judged) -> tuple[dict[str, Any], list[str]]:
    """The figures and the lines on each class, label, quantile or target."""
    if isinstance(judged, Regressed):
        return {}, []
    if isinstance(judged, Banded):
        table = [
            [f"{quantile:g}", f"{share:.4f}"]
            for quantile, share in zip(judged.quantiles, judged.shares_below, strict=True)
        ]
        lines = aligned([["quantile", "share of rows below"], *table])
        return {"quantiles": judged.quantiles, "shares_below": judged.shares_below}, [*lines, ""]
    if isinstance(judged, Several):
        by_name = {name: target.figures() for name, target in zip(judged.names, judged.each, strict=True)}
        table = [[shown(name), *(f"{value:.4g}" for value in own.values())] for name, own in by_name.items()]
        return {"targets": by_name}, [*aligned([["target", "RMSE", "MAE", "R2"], *table]), ""]
    names = [shown(label) for label in np.asarray(judged.labels, object).tolist()]
    figures: dict[str, Any] = {"classes": judged.labels, "support": judged.sizes}
    areas = {"class_average_precision": judged.average_precisions}
    if isinstance(judged, Labelled):
        return figures | _rates(judged) | areas, _rate_lines("label", names, judged)
    matrix = judged.confusion
    figures |= {"confusion_matrix": matrix} | _rates(judged) | areas
    if judged.positive is not None:
        figures["positive"] = judged.labels[judged.positive]
    return figures, [*_confusions(names, matrix), "", *_rate_lines("class", names, judged)]


def _judge_sets(options: Namespace, file: ModelFile, model: Model, truth: Array, scores: Array) -> Labelled:
    comparison = _compare_sets(multilabel.sets_from(scores, model.labels), truth)
    advise(options, advice.on_scores(comparison, advice.Flags.of(file.estimator)))
    judged = multilabel.labelled(truth, scores, model.labels)
    table = model.preprocessing.table
    is_named = table and table.more_targets and len(judged.labels) == len(file.targets)
    return replace(judged, labels=np.array(file.targets, object)) if is_named else judged


def _compare_sets(predicted: Array, truth: Array) -> Comparison:
    """The comparison with the baseline, with each set of labels taken as one class."""
    score = RunningAccuracy()
    score.add(predicted, truth)
    return score.beside_baseline()


def _gather(model: Model, jobs: int | None, options: Namespace, chunks: Iterable[Any]) -> list[Array]:
    """The whole file's targets, and then each of `_answers`."""
    if isinstance(model.rule, OneVsOne):
        model = model._replace(rule=model.rule._replace(shape="ovr"))
    predictor = Predictor(model)
    parts = []
    for X, y, _ in chunks:
        if y is None:
            raise ValueError(
                f"{options.data} needs a target in every row to evaluate by. Name its column with --target."
            )
        parts.append((y, *_answers(predictor, X, jobs)))
    return list(map(np.concatenate, zip(*parts, strict=True)))


def _judge(options: Namespace, file: ModelFile, model: Model, truth: Array, predicted: Array, *more: Array) -> Judged:
    if isinstance(model.rule, Regression):
        truth = truth.astype(np.float64)
        predicted = predicted.astype(np.float64)
        if file.quantiles is not None:
            return Banded(truth, predicted.reshape(len(truth), -1), file.quantiles)
        return Several(truth, predicted, file.targets) if truth.ndim > 1 else Regressed(truth, predicted.ravel())
    judged = Classified.of(model.labels, truth, predicted, *more)
    judged = replace(judged, positive=positive_of_model(options, file, truth))
    require_few_classes(len(judged.labels))
    warn_of_unknown_labels(model.labels, [judged.labels[k] for k in np.flatnonzero(judged.sizes)])
    return judged


def _answers(predictor: Predictor, X: Data, jobs: int | None) -> list[Array]:
    """The predictions, the scores that rank rows for each class, and any probabilities."""
    model = predictor.model
    if isinstance(model.rule, MultiLabel):
        return [predictor.decision_function(X, jobs)]
    if isinstance(model.rule, Regression) or len(model.labels) < 2:
        return [predictor.predict(X, jobs)]
    chances = [predictor.predict_proba(X, jobs)] if model.calibration else []
    ranks_by_chances = chances and len(model.labels) > 2  # votes would tie
    scores = chances[0] if ranks_by_chances else predictor.decision_function(X, jobs)
    if scores.ndim == 1:
        scores = np.c_[-scores, scores]
    return [predictor.predict(X, jobs), scores, *chances]


def _rates(judged: Classified | Labelled) -> dict[str, Array]:
    return {"precision": judged.precisions, "recall": judged.recalls, "class_auc": judged.aucs}


def _rate_lines(title: str, names: Sequence[str], judged: Classified | Labelled) -> list[str]:
    """A table with a row for each class or label."""
    table = [[title, "rows", "precision", "recall", "AUC"]]
    for name, size, *rates in zip(names, judged.sizes, *_rates(judged).values(), strict=True):
        table.append([name, f"{size:,}", *(f"{rate:.4f}".replace("nan", "-") for rate in rates)])
    return [*aligned(table), ""]


def _confusions(names: Sequence[str], matrix: Array) -> list[str]:
    """The confusion matrix's lines, or with many classes those of the commonest mistakes."""
    if len(names) > MOST_IN_MATRIX:
        return _commonest_mistakes(names, matrix)
    heads = names
    sides = names
    if sum(map(len, names)) > WIDEST_HEADS:
        heads = [f"({number})" for number in range(1, len(names) + 1)]
        sides = [f"{head} {name}" for head, name in zip(heads, names, strict=True)]
    rows = [[side, *map(str, counts)] for side, counts in zip(sides, matrix, strict=True)]
    return ["Confusion matrix", *aligned([["true \\ predicted", *heads], *rows])]


def _commonest_mistakes(names: Sequence[str], matrix: Array) -> list[str]:
    true, given = np.nonzero(matrix * ~np.eye(len(names), dtype=bool))
    counts = matrix[true, given]
    table = [["true", "predicted", "rows"]]
    for mistake in np.argsort(-counts, kind="stable")[:MOST_IN_MATRIX]:
        table.append([names[true[mistake]], names[given[mistake]], str(counts[mistake])])
    return ["The commonest mistakes (--json has the confusion matrix)", *aligned(table)]
