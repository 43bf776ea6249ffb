"""The class of interest: the one that --positive names, or else the rarer of two, or a one-class model's outliers."""

from argparse import Namespace

import numpy as np

from fastsvm._cli.arguments import DETECTIONS
from fastsvm._cli.models import Outline, as_integer
from fastsvm._cli.paths import ModelFile
from fastsvm._model.choices import read_positive
from fastsvm._model.decisions import Threshold
from fastsvm._model.rules import Novelty, Regression
from fastsvm._model.schema import EXTRAS
from fastsvm._runtime.arrays import Array
from fastsvm._tables.matching import listed, plain

DETECTED = np.array([-1, 1])  # a one-class model's labels
OUTLIERS = 0
NICKNAMES = {"outlier": "-1", "outliers": "-1", "inlier": "1", "inliers": "1", "normal": "1"}


def place_of(word: str, names: list[str]) -> int:
    """The place of the label that --positive gives: as it is, as the same number, or but for case and spacing."""
    whole = as_integer(word)
    for alike in ([word], [whole, f"{whole}.0"]):
        for place, name in enumerate(names):
            if name in alike:
                return place
    loose = [place for place, name in enumerate(names) if plain(name) == plain(word)]
    if len(loose) != 1:
        raise ValueError(f"--positive {word!r} is not one of the labels, which are {listed(list(map(repr, names)))}.")
    return loose[0]


def _named(word: str, labels: Array, is_detector: bool) -> int:
    return place_of(NICKNAMES.get(plain(word), word) if is_detector else word, list(map(str, labels.tolist())))


def _rarer(counts: Array) -> int:
    """Of two equally common classes it is the second, as for a decision value."""
    return int(counts[1] <= counts[0])


def labels_to_predict(options: Namespace, outline: Outline) -> Array:
    return DETECTED if options.type in DETECTIONS else outline.labels


def positive_in_training(options: Namespace, outline: Outline) -> int | None:
    """Its place among `labels_to_predict`, or None if there is no such class."""
    is_detector = options.type in DETECTIONS
    if options.positive is not None:
        return _named(options.positive, labels_to_predict(options, outline), is_detector)
    if is_detector:
        return OUTLIERS
    return _rarer(outline.counts) if len(outline.labels) == 2 and not outline.has_sets else None


def given_threshold(options: Namespace, outline: Outline) -> Threshold | None:
    """The threshold, if --threshold gives it as a probability."""
    positive = positive_in_training(options, outline)
    if positive is None or not isinstance(options.threshold, float):
        return None
    return Threshold(positive, options.threshold, is_probability=True)


def check_choices(options: Namespace, outline: Outline) -> None:
    """Refuse a --positive or a --threshold that the data's labels do not allow."""
    if outline.has_sets and not (options.positive is None and options.threshold is None):
        raise ValueError("--positive and --threshold are for one label a row, and these rows have several.")
    positive_in_training(options, outline)
    classes = len(labels_to_predict(options, outline))
    if options.threshold is not None and classes != 2:
        raise ValueError(f"--threshold needs two classes, and the data has {classes}.")


def positive_of_model(options: Namespace, file: ModelFile, seen: Array) -> int | None:
    """Its place among a model's labels. For one that stores none, the rarer is found from the labels `seen`."""
    model = file.estimator._model_value()
    is_detector = isinstance(model.rule, Novelty)
    if options.positive is not None:
        if isinstance(model.rule, Regression):
            raise ValueError("--positive is for classes, and a regression has none.")
        if model.has_columns:
            return place_of(options.positive, file.targets)
        return _named(options.positive, model.labels, is_detector)
    stored = read_positive(vars(file.estimator).get(EXTRAS, {}), model.labels)
    if stored is not None:
        return stored
    if is_detector:
        return OUTLIERS
    if len(model.labels) != 2 or model.has_columns:
        return None
    counts = np.array([seen.tolist().count(label) for label in model.labels.tolist()])
    return _rarer(np.where(counts > 0, counts, np.inf))  # a class without rows has no curves
