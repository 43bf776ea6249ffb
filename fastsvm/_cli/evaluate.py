"""fastsvm evaluate."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastsvm._cli import advice, multilabel
from fastsvm._cli.files import read_test_data
from fastsvm._cli.models import require_few_classes
from fastsvm._cli.overwriting import PICTURE
from fastsvm._cli.paths import read_predictor, require_replaceable
from fastsvm._cli.results import Score, advise, aligned, rate_lines, show, shown
from fastsvm._estimators.base import model_of
from fastsvm._model.metrics import Classified, Regressed
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne, Regression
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


def evaluate(options: Namespace) -> None:
    if options.plot:
        from fastsvm._plot import evaluation, files

        require_replaceable(options.plot, PICTURE, options.data, options.model)
        figure = files.new_figure(options.plot, (11, 4.8))
    file = read_predictor(options)
    estimator = file.estimator
    model = model_of(estimator, "fastsvm").without_names()
    jobs = estimator._checked("n_jobs")
    if options.plot and model.has_columns:
        raise ValueError("--plot is for a model with one label a row.")
    truth, *answers = _gather(model, jobs, options, read_test_data(options, file))
    if model.has_columns:
        ours, trivial, figures, lines = multilabel.evaluation(truth, answers[0], model.labels)
        (score := Score(False)).add(multilabel.sets_from(answers[0], model.labels), truth)
        advise(options, advice.on_scores(score.beside_baseline(), advice.Flags.of(estimator)))
    else:
        judged = _judge(model, truth, *answers)
        ours, trivial = judged.figures(), judged.baseline()
        figures, lines = _by_class(judged) if isinstance(judged, Classified) else ({}, [])
        advise(options, advice.on_predictions(judged, advice.Flags.of(estimator)))
    if options.plot:
        evaluation.draw(figure, judged)
        files.save_figure(figure, options.plot)
    rows = [[TITLES.get(name, name.replace("_", " ")), f"{x:.4g}", f"{trivial[name]:.4g}"] for name, x in ours.items()]
    lines += [*aligned([["", "model", "baseline"], *rows]), ""]
    lines += [f"On {len(truth):,} rows. The baseline always predicts {shown(trivial['prediction'])}."]
    show(options, {"rows": len(truth)} | ours | {"baseline": trivial} | figures, [] if options.quiet else lines)


def _gather(model: Model, jobs: int | None, options: Namespace, chunks: Iterable[Any]) -> list[Array]:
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


def _judge(model: Model, truth: Array, predicted: Array, *more: Array) -> Classified | Regressed:
    if isinstance(model.rule, Regression):
        return Regressed(truth.astype(np.float64), predicted.astype(np.float64))
    judged = Classified.of(model.labels, truth, predicted, *more)
    require_few_classes(len(judged.labels))
    warn_of_unknown_labels(model.labels, [judged.labels[k] for k in np.flatnonzero(judged.sizes)])
    return judged


def _answers(predictor: Predictor, X: Data, jobs: int | None) -> list[Array]:
    """The predictions, the scores that rank rows for each class, and any probabilities."""
    model = predictor.model
    if model.has_columns:
        return [predictor.decision_function(X, jobs)]
    if isinstance(model.rule, Regression) or len(model.labels) < 2:
        return [predictor.predict(X, jobs)]
    chances = [predictor.predict_proba(X, jobs)] if model.calibration else []
    scores = chances[0] if chances and len(model.labels) > 2 else predictor.decision_function(X, jobs)
    return [predictor.predict(X, jobs), np.c_[-scores, scores] if scores.ndim == 1 else scores, *chances]


def _by_class(judged: Classified) -> tuple[dict[str, Any], list[str]]:
    names, matrix = list(map(shown, judged.labels)), judged.confusion
    columns = {"precision": judged.precisions, "recall": judged.recalls, "class_auc": judged.aucs}
    lines = [*_confusions(names, matrix), "", *rate_lines("class", names, judged.sizes, *columns.values())]
    return {"classes": judged.labels, "support": judged.sizes, "confusion_matrix": matrix} | columns, lines


def _confusions(names: Sequence[str], matrix: Array) -> list[str]:
    if len(names) <= MOST_IN_MATRIX:
        heads = names if sum(map(len, names)) <= WIDEST_HEADS else [f"({k + 1})" for k in range(len(names))]
        sides = names if heads is names else map("{} {}".format, heads, names)
        rows = [[side, *map(str, counts)] for side, counts in zip(sides, matrix, strict=True)]
        return ["Confusion matrix", *aligned([["true \\ predicted", *heads], *rows])]
    pairs = np.argwhere(matrix * ~np.eye(len(names), dtype=bool))
    pairs = pairs[np.argsort(-matrix[tuple(pairs.T)], kind="stable")[:MOST_IN_MATRIX]]
    rows = [[names[true], names[given], str(matrix[true, given])] for true, given in pairs]
    return [
        "The commonest mistakes (--json has the confusion matrix)",
        *aligned([["true", "predicted", "rows"], *rows]),
    ]
