"""fastsvm predict."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from fastsvm._cli import advice
from fastsvm._cli.files import read_test_data
from fastsvm._cli.multilabel import sets_from
from fastsvm._cli.overwriting import require_predictions
from fastsvm._cli.paths import read_predictor, require_writable
from fastsvm._cli.results import Score, advise, laplace_lines, show
from fastsvm._cli.spreadsheet import as_text, quoted
from fastsvm._estimators.base import model_of
from fastsvm._model.calibration import LaplaceNoise
from fastsvm._model.model import Model
from fastsvm._model.pairs import pair_sides
from fastsvm._model.rules import Novelty, OneVsOne, Regression
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Array, Data
from fastsvm._runtime.files import replacing
from fastsvm._validation.labels import warn_of_unknown_labels


def predict(options: Namespace) -> None:
    is_piped = options.output == "-"
    if not is_piped:
        require_writable(options.output, options.data, options.model)
    model_file = read_predictor(options)
    estimator = model_file.estimator
    model = model_of(estimator, "fastsvm").without_names()
    jobs = estimator._checked("n_jobs")
    if not is_piped:
        require_predictions(options, set(map(_plain, model.labels.tolist())))
    lines, score, rows = _announce(options, model), Score(isinstance(model.rule, Regression)), 0
    predictor = Predictor(model)
    writer = _Writer(model, options)
    with nullcontext(sys.stdout.buffer) if is_piped else replacing(options.output) as file:
        for X, y, kept in read_test_data(options, model_file):
            chances = _chances(predictor, X, jobs) if writer.has_chances else np.empty((X.shape[0], 0))
            if writer.has_chances and model_file.is_libsvm and model.classes is not None:
                predicted = model.classes[model.class_order][chances.argmax(axis=1)]  # as in svm-predict
            else:
                predicted = _predictions(predictor, X, jobs)
            values = (
                predictor.decision_function(X, jobs).reshape(len(predicted), -1)
                if options.decision_values
                else chances[:, :0]
            )
            file.write(b"" if rows else writer.heading([name for name, _ in kept]).encode())
            file.write("".join(writer.lines([cells for _, cells in kept], predicted, chances, values)).encode())
            rows += len(predicted)
            if y is not None:
                score.add(predicted, y)
    if not (isinstance(model.rule, Regression) or model.has_columns):
        warn_of_unknown_labels(model.labels, score.labels)
    if not is_piped:  # there, the predictions are the whole output
        figures, results = (score.figures(), score.lines(False)) if score.rows == rows else ({}, [])
        is_judged = figures and not isinstance(model.rule, Novelty)
        if is_judged and (found := list(advice.on_scores(score.beside_baseline(), advice.Flags.of(estimator)))):
            advise(options, found)
        show(options, {"output": options.output, "rows": rows} | figures, [] if options.quiet else lines + results)


def _announce(options: Namespace, model: Model) -> list[str]:
    calibration = model.calibration
    if options.decision_values and isinstance(model.rule, Regression):
        raise ValueError(
            "--decision-values is for classifiers and one-class models. A regressor's are its predictions."
        )
    if options.probability and not calibration:
        raise ValueError("Model does not support probability estimates. Train it with -b 1.")
    if options.probability:
        return laplace_lines(calibration.scale) if isinstance(calibration, LaplaceNoise) else []
    return ["Model supports probability estimates, but disabled in prediction."] * bool(calibration)


def _predictions(predictor: Predictor, X: Data, jobs: int | None) -> Array:
    model = predictor.model
    predicted = predictor.predict(X, jobs)
    return sets_from(predicted, model.labels) if model.has_columns else predicted


def _chances(predictor: Predictor, X: Data, jobs: int | None) -> Array:
    """In the order of the heading."""
    model = predictor.model
    chances = predictor.predict_proba(X, jobs)
    return chances[:, ::-1] if isinstance(model.rule, Novelty) else chances[:, model.class_order]


class _Writer:
    """A row's kept cells, prediction, probabilities and decision values: as svm-predict's words, or as CSV."""

    def __init__(self, model: Model, options: Namespace) -> None:
        self.model, self.has_values = model, options.decision_values
        self.has_chances = bool(options.probability) and not isinstance(model.rule, Regression)
        self.is_csv = options.output.lower().endswith(".csv")
        self.has_columns = self.is_csv and bool(options.keep or options.decision_values)

    def heading(self, kept: list[str]) -> str:
        model = self.model
        is_novelty = isinstance(model.rule, Novelty)
        classes = ["normal", "outlier"] if is_novelty else model.labels[model.class_order].tolist()
        if not self.has_columns:
            return self._line(["label" if is_novelty else "labels", *classes], []) * self.has_chances
        own = ["prediction", *(f"probability_{_plain(label)}" for label in classes * self.has_chances)]
        own += self._value_names() * self.has_values
        while set(own) & set(kept):
            own = [name + "_" * (name in kept) for name in own]
        return self._line(kept + own, [])

    def _value_names(self) -> list[str]:
        labels, rule = list(map(_plain, self.model.labels.tolist())), self.model.rule
        if len(self.model.function.intercepts) == 1:
            return ["decision_value"]
        if isinstance(rule, OneVsOne) and rule.shape == "ovo":
            return [f"decision_{labels[a]}_vs_{labels[b]}" for a, b in zip(*pair_sides(len(labels)), strict=True)]
        return [f"decision_{label}" for label in labels]

    def lines(self, kept: list[Any], predicted: Array, chances: Array, values: Array) -> Iterator[str]:
        for *words, each_chance, each_value in zip(
            *kept, *(x.tolist() for x in (predicted, chances, values)), strict=True
        ):
            yield self._line(words, [*(f"{chance:g}" for chance in each_chance), *map(repr, each_value)])

    def _line(self, words: list[Any], numbers: list[str]) -> str:
        is_alone = len(words) == 1 and not numbers
        if self.has_columns or (self.is_csv and is_alone):
            return ",".join([*(quoted(as_text(_plain(word))) for word in words), *numbers]) + "\n"
        line = " ".join([*_words(words, is_alone), *numbers])
        if self.is_csv:  # svm-predict's line is one cell
            line = quoted(as_text(line) if isinstance(words[0], str) and as_text(words[0]) != words[0] else line)
        return line + "\n"


def _plain(label: Any) -> str:
    return f"{label:.17g}" if isinstance(label, float) else str(label)


def _words(words: Iterable[Any], is_alone: bool) -> Iterator[str]:
    """Text comes back as typed, unless it would run into the next word or line. It is then quoted as in JSON."""
    for word in map(_plain, words):
        is_safe = word.isprintable() and (is_alone or (bool(word) and " " not in word and '"' not in word))
        yield word if is_safe else json.dumps(word, ensure_ascii=False)
