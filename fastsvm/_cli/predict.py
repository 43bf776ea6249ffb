"""fastsvm predict."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli import advice
from fastsvm._cli.files import read_test_data
from fastsvm._cli.multilabel import sets_from
from fastsvm._cli.overwriting import require_predictions
from fastsvm._cli.paths import ModelFile, read_predictor, require_writable
from fastsvm._cli.results import advise, laplace_lines, score_lines, show
from fastsvm._cli.spreadsheet import as_text, quoted
from fastsvm._estimators.base import model_of
from fastsvm._files import replacing
from fastsvm._metrics.running import RunningAccuracy, RunningErrors, running_score
from fastsvm._model.calibration import LaplaceNoise
from fastsvm._model.model import Model
from fastsvm._model.pairs import pair_sides
from fastsvm._model.rules import MultiLabel, Novelty, OneVsOne, Regression
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Array, Data
from fastsvm._validation.labels import warn_of_unknown_labels


class _Answers(NamedTuple):
    predicted: Array  # as it is written
    scored: Array  # as the targets are read: for several labels a row, their sets
    chances: Array  # (rows, classes), or with no columns if they are not asked for
    values: Array  # the decision values, likewise


def predict(options: Namespace) -> None:
    is_piped = options.output == "-"
    if not is_piped:
        require_writable(options.output, options.data, options.model)
    model_file = read_predictor(options)
    estimator = model_file.estimator
    model = model_of(estimator, "fastsvm").without_names()
    jobs = estimator._checked("n_jobs")
    outputs = _output_names(model_file, model)
    if not is_piped:
        require_predictions(options, set(map(_plain, model.labels.tolist())), outputs)
    lines = _announce(options, model)
    score = running_score(isinstance(model.rule, Regression), model_file.quantiles, model_file.targets)
    predictor = Predictor(model)
    writer = _Writer(model, options, outputs)
    rows = 0
    with nullcontext(sys.stdout.buffer) if is_piped else replacing(options.output) as file:
        for X, y, kept in read_test_data(options, model_file):
            answers = _answers(predictor, X, jobs, writer, model_file.is_libsvm)
            if not rows:
                file.write(writer.heading([name for name, _ in kept]).encode())
            file.write("".join(writer.lines([cells for _, cells in kept], answers)).encode())
            rows += len(answers.predicted)
            if y is not None:
                score.add(answers.scored, y)
    if isinstance(score, RunningAccuracy) and not model.has_columns:
        warn_of_unknown_labels(model.labels, score.labels)
    if is_piped:  # the predictions are then the whole output
        return
    figures = {"output": options.output, "rows": rows}
    has_every_target = score.rows == rows
    if has_every_target:
        figures |= score.figures()
        lines += score_lines(score, is_cross_validation=False)
    if has_every_target and isinstance(score, RunningAccuracy | RunningErrors) and not isinstance(model.rule, Novelty):
        found = list(advice.on_scores(score.beside_baseline(), advice.Flags.of(estimator)))
        if found:
            advise(options, found)
    show(options, figures, [] if options.quiet else lines)


def _output_names(file: ModelFile, model: Model) -> list[str]:
    """A name for each of several predictions a row. The labels of an svmlight file are one prediction: their set."""
    if file.quantiles is not None:
        return [f"{quantile:g}" for quantile in file.quantiles] if model.has_columns else []
    table = model.preprocessing.table
    has_sets = isinstance(model.rule, MultiLabel) and not (table and table.more_targets)
    return [] if has_sets else file.targets


def _announce(options: Namespace, model: Model) -> list[str]:
    """svm-predict's lines on probabilities. Flags that ask for what the model lacks are refused."""
    calibration = model.calibration
    if options.decision_values and isinstance(model.rule, Regression):
        raise ValueError(
            "--decision-values is for classifiers and one-class models. A regressor's are its predictions."
        )
    if options.probability and not calibration:
        raise ValueError("Model does not support probability estimates. Train it with -b 1.")
    if options.probability:
        return laplace_lines(calibration.scale) if isinstance(calibration, LaplaceNoise) else []
    return ["Model supports probability estimates, but disabled in prediction."] if calibration else []


def _answers(predictor: Predictor, X: Data, jobs: int | None, writer: "_Writer", is_libsvm: bool) -> _Answers:
    """What the writer needs for these rows."""
    model = predictor.model
    no_columns = np.empty((X.shape[0], 0))
    chances = _chances(predictor, X, jobs) if writer.has_chances else no_columns
    if writer.has_chances and is_libsvm and model.classes is not None:
        predicted = model.classes[model.class_order][chances.argmax(axis=1)]  # as in svm-predict
    else:
        predicted = predictor.predict(X, jobs)
    scored = sets_from(predicted, model.labels) if isinstance(model.rule, MultiLabel) else predicted
    values = predictor.decision_function(X, jobs).reshape(len(predicted), -1) if writer.has_values else no_columns
    return _Answers(predicted if writer.outputs else scored, scored, chances, values)


def _chances(predictor: Predictor, X: Data, jobs: int | None) -> Array:
    """The probabilities, in the order of the heading."""
    model = predictor.model
    chances = predictor.predict_proba(X, jobs)
    return chances[:, ::-1] if isinstance(model.rule, Novelty) else chances[:, model.class_order]


class _Writer:
    """Writes a row's kept cells, prediction, probabilities and decision values: as svm-predict's words, or as CSV."""

    def __init__(self, model: Model, options: Namespace, outputs: list[str]) -> None:
        self.model = model
        self.outputs = outputs
        self.has_values = options.decision_values
        self.has_chances = bool(options.probability) and not isinstance(model.rule, Regression)
        self.is_csv = options.output.lower().endswith(".csv")
        self.has_columns = self.is_csv and bool(options.keep or options.decision_values or outputs)

    def heading(self, kept: list[str]) -> str:
        """The output's first line, or "" if it has no heading."""
        model = self.model
        is_novelty = isinstance(model.rule, Novelty)
        classes = ["normal", "outlier"] if is_novelty else self.outputs or model.labels[model.class_order].tolist()
        if not self.has_columns:
            first_word = "label" if is_novelty else "labels"
            return self._line([first_word, *classes], []) if self.has_chances else ""
        own = [f"prediction_{name}" for name in self.outputs] or ["prediction"]
        if self.has_chances:
            own += [f"probability_{_plain(label)}" for label in classes]
        if self.has_values:
            own += self._value_names()
        while set(own) & set(kept):
            own = [name + "_" if name in kept else name for name in own]
        return self._line(kept + own, [])

    def _value_names(self) -> list[str]:
        labels = self.outputs or list(map(_plain, self.model.labels.tolist()))
        rule = self.model.rule
        if len(self.model.function.intercepts) == 1:
            return ["decision_value"]
        if isinstance(rule, OneVsOne) and rule.shape == "ovo":
            return [f"decision_{labels[a]}_vs_{labels[b]}" for a, b in zip(*pair_sides(len(labels)), strict=True)]
        return [f"decision_{label}" for label in labels]

    def lines(self, kept: list[Any], answers: _Answers) -> Iterator[str]:
        """A line for each row. `kept` has the cells of each kept column."""
        predictions = answers.predicted.reshape(len(answers.predicted), -1).T.tolist()
        columns = [*kept, *predictions, answers.chances.tolist(), answers.values.tolist()]
        for *words, chances, values in zip(*columns, strict=True):
            yield self._line(words, [*(f"{chance:g}" for chance in chances), *map(repr, values)])

    def _line(self, words: list[Any], numbers: list[str]) -> str:
        is_alone = len(words) == 1 and not numbers
        if self.has_columns or (self.is_csv and is_alone):
            return ",".join([*(quoted(as_text(_plain(word))) for word in words), *numbers]) + "\n"
        line = " ".join([*_words(words, is_alone), *numbers])
        if self.is_csv:  # svm-predict's line is one cell
            starts_as_formula = isinstance(words[0], str) and as_text(words[0]) != words[0]
            line = quoted(as_text(line) if starts_as_formula else line)
        return line + "\n"


def _plain(label: Any) -> str:
    return f"{label:.17g}" if isinstance(label, float) else str(label)


def _words(words: Iterable[Any], is_alone: bool) -> Iterator[str]:
    """Text comes back as typed, unless it would run into the next word or line. It is then quoted as in JSON."""
    for word in map(_plain, words):
        is_safe = word.isprintable() and (is_alone or (bool(word) and " " not in word and '"' not in word))
        yield word if is_safe else json.dumps(word, ensure_ascii=False)
