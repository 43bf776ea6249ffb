"""fastsvm predict."""

import json
import sys
from argparse import Namespace
from contextlib import nullcontext
from typing import Any

import numpy as np

from fastsvm._cli.files import read_test_data
from fastsvm._cli.paths import read_model, require_writable
from fastsvm._cli.results import Score, laplace_lines, show
from fastsvm._estimators.base import model_of
from fastsvm._model.calibration import LaplaceNoise
from fastsvm._model.model import Model
from fastsvm._model.rules import Regression
from fastsvm._runtime.arrays import Array, Data
from fastsvm._runtime.files import replacing
from fastsvm._validation.labels import warn_of_unknown_labels


def predict(options: Namespace) -> None:
    is_piped = options.output == "-"
    if not is_piped:
        require_writable(options.output, options.data, options.model)
    estimator = read_model(options.model).set_params(n_jobs=options.jobs)
    model, jobs = model_of(estimator, "fastsvm"), estimator._checked("n_jobs")
    lines, score, rows = _announce(options, model), Score(isinstance(model.rule, Regression)), 0
    with_chances = options.probability and not score.is_regression
    with nullcontext(sys.stdout.buffer) if is_piped else replacing(options.output) as file:
        if with_chances:
            file.write(_heading(model).encode())
        for X, y in read_test_data(options, estimator):
            predicted, chances = (_with_chances if with_chances else _without_chances)(model, X, jobs)
            file.write("".join(map(_line, predicted.tolist(), chances.tolist())).encode())
            rows += len(predicted)
            if y is not None:
                score.add(predicted, y)
    if not isinstance(model.rule, Regression):
        warn_of_unknown_labels(model.rule.classes, score.labels)
    if not is_piped:  # there, the predictions are the whole output
        figures, results = (score.figures(), score.lines(False)) if score.rows == rows else ({}, [])
        show(options, {"output": options.output, "rows": rows} | figures, [] if options.quiet else lines + results)


def _announce(options: Namespace, model: Model) -> list[str]:
    calibration = model.calibration
    if options.probability and not calibration:
        raise ValueError("Model does not support probability estimates. Train it with -b 1.")
    if options.probability:
        return laplace_lines(calibration.scale) if isinstance(calibration, LaplaceNoise) else []
    return ["Model supports probability estimates, but disabled in prediction."] * bool(calibration)


def _heading(model: Model) -> str:
    if model.classes is None:
        return "label normal outlier\n"
    return "labels " + " ".join(_word(label, True) for label in model.classes[model.class_order].tolist()) + "\n"


def _without_chances(model: Model, X: Data, jobs: int | None) -> tuple[Array, Array]:
    return model.predict(X, jobs), np.empty((X.shape[0], 0))


def _with_chances(model: Model, X: Data, jobs: int | None) -> tuple[Array, Array]:
    """LIBSVM's classifiers go by the chances, and all the others by the decision values."""
    chances = model.predict_proba(X, jobs)
    if model.classes is None:
        return model.predict(X, jobs), chances[:, ::-1]
    chances = chances[:, model.class_order]
    if model.preprocessing.solver_type:
        return model.predict(X, jobs), chances
    return model.classes[model.class_order][chances.argmax(axis=1)], chances


def _line(label: Any, chances: list[float]) -> str:
    return _word(label, bool(chances)) + "".join(f" {chance:g}" for chance in chances) + "\n"


def _word(label: Any, has_neighbours: bool) -> str:
    """Text comes back as typed, unless it would run into the next word or line. It is then quoted as in JSON."""
    if not isinstance(label, str):
        return f"{label:.17g}" if isinstance(label, float) else str(label)
    is_safe = label.isprintable() and not (has_neighbours and (" " in label or '"' in label))
    return label if is_safe else json.dumps(label, ensure_ascii=False)
