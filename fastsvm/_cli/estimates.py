"""Cross-validation, and LIBSVM's probability models for regression and for one class."""

from collections.abc import Callable
from typing import Any

import numpy as np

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


def cross_validate(
    model: Any, X: Data, y: Array, folds: int, seed: int, inspect: Callable[[Any, Data, Array], None] | None = None
) -> Array:
    """Each row's prediction from a model that did not see it. `inspect` gets each model, with those rows."""
    is_classifier, is_square = model._estimator_type == "classifier" and y.ndim == 1, model._is_pairwise()
    predicted, params = np.empty_like(y), {name: x for name, x in model.get_params().items() if name != "checkpoint"}
    for kept, held in shuffled_folds(y, folds, seed, is_classifier):
        train, test = (X[np.ix_(rows, kept)] if is_square else X[rows] for rows in (kept, held))
        if is_classifier and len(set(y[kept].tolist())) == 1:
            if inspect:
                raise ValueError(
                    "A fold would train on one class, which --scoring cannot score. Add rows of the others."
                )
            predicted[held] = y[kept[0]]
            continue
        predicted[held] = predict_labels(fitted := type(model)(**params).fit(train, y[kept]), test)
        if inspect:
            inspect(fitted, test, y[held])
    return predicted


def predict_labels(model: Any, X: Data) -> Array:
    """As in LIBSVM, a model with probabilities predicts its likeliest class."""
    return np.asarray(
        model.classes_[model.predict_proba(X).argmax(axis=1)]
        if getattr(model, "probability", False) and not hasattr(model, "multilabel_")
        else model.predict(X)
    )


def laplace_scale(model: Any, X: Data, y: Floats, seed: int) -> float:
    """The mean size of five-fold residuals, without those beyond five standard deviations (Lin and
    Weng 2004, "Simple probabilistic predictions for support vector regression")."""
    sizes = np.abs(y - cross_validate(model, X, y, min(5, len(y)), seed))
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
