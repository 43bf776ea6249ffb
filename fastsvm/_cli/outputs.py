"""What `explain` explains of a model. An output is a fixed mixture of the function's values, so it adds up too."""

from argparse import Namespace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastsvm._cli.files import Chunk
from fastsvm._cli.paths import ModelFile
from fastsvm._cli.positive import positive_of_model
from fastsvm._metrics.classes import codes_of
from fastsvm._model.model import Model
from fastsvm._model.pairs import signs_by_pair
from fastsvm._model.rules import Novelty, OneVsOne, Regression
from fastsvm._predict.predictor import Predictor
from fastsvm._runtime.arrays import Floats, Indices


class Outputs(NamedTuple):
    names: list[str]
    mixtures: Floats  # (outputs, problems)
    of_rows: Indices  # (rows, some): the outputs that are explained for each row
    subject: str  # in words


def outputs_of(options: Namespace, file: ModelFile, model: Model, rows: Chunk, usual: Chunk) -> Outputs:
    """The positive class if there is one. Otherwise each row's predicted class, or all of several targets or labels.

    The `usual` rows, which are the background's, tell which class is the rarer.
    """
    if len(model.labels) == 1:
        raise ValueError("The model has one class, so there is nothing to explain.")
    count = rows.X.shape[0]
    predict = partial(Predictor(model).predict, n_jobs=options.jobs)
    positive = positive_of_model(options, file, predict(usual.X) if usual.y is None else usual.y)
    names = _names(file, model)
    mixtures = _mixtures(model)
    if positive is not None:
        return Outputs(names, mixtures, np.full((count, 1), positive), f"the score for {names[positive]}")
    if model.classes is not None:
        places = codes_of(predict(rows.X), model.labels.tolist())
        return Outputs(names, mixtures, places[:, None], "the score for each row's predicted class")
    subject = f"the prediction of {names[0]}" if len(names) == 1 else f"each of the {len(names)} outputs"
    return Outputs(names, mixtures, np.tile(np.arange(len(names)), (count, 1)), subject)


def _names(file: ModelFile, model: Model) -> list[str]:
    if file.quantiles is not None:
        return [f"quantile {quantile:g}" for quantile in file.quantiles]
    if model.has_columns:
        return file.targets
    if isinstance(model.rule, Novelty):
        return ["outlier", "inlier"]
    if isinstance(model.rule, Regression):
        return [model.preprocessing.expected_table().target or "the target"]
    return list(map(str, model.labels.tolist()))


def _mixtures(model: Model) -> Floats:
    """Votes do not add up, so among many classes a one-vs-one score is the mean of the class's pairs' values."""
    problems = len(model.function.intercepts)
    classes = len(model.labels)
    if classes == 2 and problems == 1:
        return np.array([[-1.0], [1.0]])
    if isinstance(model.rule, OneVsOne):
        return np.asarray(signs_by_pair(np.arange(classes), classes) / (classes - 1))
    return np.eye(problems)
