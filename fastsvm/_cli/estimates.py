"""Cross-validation, and LIBSVM's probability models for regression and for one class."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from fastsvm._cli.models import make_model
from fastsvm._cli.training_set import TrainingSet
from fastsvm._estimators.search.folds import Fold
from fastsvm._model.calibration import DENSITY_MARKS, DensityMarks
from fastsvm._runtime.arrays import Array, Data, Floats
from fastsvm._runtime.errors import warn
from fastsvm._solve.folds import stratified_folds


def shuffled_folds(y: Array, count: int, seed: int, is_stratified: bool) -> list[Fold]:
    if count < 2 or len(y) < 2:
        raise ValueError("n-fold cross validation: n must be at least 2, and so must the rows.")
    if count > len(y):
        warn("There are more folds than rows, so each row is a fold.")
    count = min(count, len(y))
    folds = stratified_folds(y if is_stratified else np.zeros(len(y)), count, np.random.default_rng(seed))
    return [Fold(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(count)]


def cross_validate(data: TrainingSet, folds: int, inspect: Callable[[Any, Data, Array], None] | None = None) -> Array:
    """Each row's prediction from a model that did not see it. `inspect` gets each model, with those rows."""
    options, y = data.options, data.rows.y
    is_classifier = options.type < 2 and y.ndim == 1
    predicted = np.empty_like(y)
    for fold in shuffled_folds(y, folds, options.seed, is_classifier):
        if is_classifier and len(set(y[fold.train].tolist())) == 1:
            if inspect:
                raise ValueError(
                    "A fold would train on one class, which --scoring cannot score. Add rows of the others."
                )
            predicted[fold.test] = y[fold.train[0]]
            continue
        X, _, outline = data.for_fold(fold.train)
        model = make_model(Namespace(**vars(options) | {"checkpoint": None}), outline)
        if hasattr(model, "probability") and not inspect:
            model.probability = False  # calibration takes five more fits, and changes no label
        train, test = (X[np.ix_(rows, fold.train)] if model._is_pairwise() else X[rows] for rows in fold)
        predicted[fold.test] = model.fit(train, y[fold.train]).predict(test)
        if inspect:
            inspect(model, test, y[fold.test])
    return predicted


def laplace_scale(data: TrainingSet) -> float:
    """The mean size of five-fold residuals, without those beyond five standard deviations (Lin and
    Weng 2004, "Simple probabilistic predictions for support vector regression")."""
    y = data.rows.y
    sizes = np.abs(y - cross_validate(data, min(5, len(y))))
    return float(sizes[sizes <= 5 * 2**0.5 * sizes.mean()].mean())


def density_marks(values: Floats) -> DensityMarks | None:
    """The negative and the other decision values are each cut into fifths. The marks lie midway between the cuts."""
    values, half = np.sort(values), DENSITY_MARKS // 2
    below = int(np.searchsorted(values, 0))
    if min(below, len(values) - below) < half:
        warn(f"Probabilities need {half} rows on each side of the boundary, so the model has none.")
        return None
    fifths = np.arange(half)
    cuts = np.r_[values[fifths * below // half], 0, values[below - 1 + (fifths + 1) * (len(values) - below) // half]]
    return DensityMarks((cuts[:-1] + cuts[1:]) / 2)
