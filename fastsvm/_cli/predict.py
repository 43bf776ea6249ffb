"""fastsvm predict."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from contextlib import nullcontext
from typing import Any

import numpy as np

from fastsvm._cli.estimates import chance_of_normal
from fastsvm._cli.files import read_test_data
from fastsvm._cli.paths import read_model, require_writable
from fastsvm._cli.results import Score, laplace_lines, show
from fastsvm._model.preprocessing import has_probabilities, intake_of, vote_order, warn_of_unknown_labels
from fastsvm._runtime.arrays import Array, Data
from fastsvm._runtime.files import replacing


def predict(options: Namespace) -> None:
    is_piped = options.output == "-"
    if not is_piped:
        require_writable(options.output, options.data, options.model)
    model = read_model(options.model).set_params(n_jobs=options.jobs)
    lines, score, rows = _announce(options, model), Score(model._estimator_type == "regressor"), 0
    with_chances = options.probability and not score.is_regression
    with nullcontext(sys.stdout.buffer) if is_piped else replacing(options.output) as file:
        if with_chances:
            file.write(_heading(model).encode())
        for X, y in read_test_data(options, model):
            predicted, chances = _with_chances(model, X) if with_chances else _without_chances(model, X)
            file.write("".join(map(_line, predicted.tolist(), chances.tolist())).encode())
            rows += len(predicted)
            if y is not None:
                score.add(predicted, y)
    warn_of_unknown_labels(model, score.labels)
    if not is_piped:  # there, the predictions are the whole output
        figures, results = (score.figures(), score.lines(False)) if score.rows == rows else ({}, [])
        show(options, {"output": options.output, "rows": rows} | figures, [] if options.quiet else lines + results)


def _announce(options: Namespace, model: Any) -> list[str]:
    intake = intake_of(model)
    is_able = has_probabilities(model)
    if options.probability and not is_able:
        raise ValueError("Model does not support probability estimates. Train it with -b 1.")
    if options.probability:
        return laplace_lines(intake["laplace_scale"]) if "laplace_scale" in intake else []
    return ["Model supports probability estimates, but disabled in prediction."] * is_able


def _heading(model: Any) -> str:
    if not hasattr(model, "classes_"):
        return "label normal outlier\n"
    return "labels " + " ".join(_word(label, True) for label in model.classes_[vote_order(model)].tolist()) + "\n"


def _without_chances(model: Any, X: Data) -> tuple[Array, Array]:
    return model.predict(X), np.empty((X.shape[0], 0))


def _with_chances(model: Any, X: Data) -> tuple[Array, Array]:
    if not hasattr(model, "classes_"):
        normal = chance_of_normal(model.decision_function(X), intake_of(model)["density_marks"])
        return model.predict(X), np.c_[normal, 1 - normal]
    order = vote_order(model)
    chances = model.predict_proba(X)[:, order]
    if "solver_type" in intake_of(model):  # LIBLINEAR goes by the decision values, and LIBSVM by the chances
        return model.predict(X), chances
    return model.classes_[order][chances.argmax(axis=1)], chances


def _line(label: Any, chances: list[float]) -> str:
    return _word(label, bool(chances)) + "".join(f" {chance:g}" for chance in chances) + "\n"


def _word(label: Any, has_neighbours: bool) -> str:
    """Text comes back as typed, unless it would run into the next word or line. It is then quoted as in JSON."""
    if not isinstance(label, str):
        return f"{label:.17g}" if isinstance(label, float) else str(label)
    is_safe = label.isprintable() and not (has_neighbours and (" " in label or '"' in label))
    return label if is_safe else json.dumps(label, ensure_ascii=False)
