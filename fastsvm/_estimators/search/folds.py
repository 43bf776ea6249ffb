"""Cross-validation's parts: the folds, and the scorer. scikit-learn is needed only for its own."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from importlib import import_module
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastsvm._model.metrics import auc, codes_of
from fastsvm._runtime.arrays import Array, Floats, Indices, scatter
from fastsvm._runtime.errors import warn
from fastsvm._solve.folds import stratified_folds
from fastsvm._validation.arrays import as_targets

Scorer: TypeAlias = Callable[[Any, Any, Array, Floats | None], float]  # of a model, X, y and any weights


class Fold(NamedTuple):
    train: Indices
    test: Indices

    def thinned(self, share: float, labels: Indices) -> Fold:
        """With that share of each class's training rows. A smaller share gives a subset of a larger one's."""
        train = self.train[np.lexsort((scatter(len(self.train)), labels[self.train]))]
        sizes = np.bincount(labels[train])
        place = np.arange(len(train)) - (np.cumsum(sizes) - sizes)[labels[train]]
        return self._replace(train=train[place < share * sizes[labels[train]]])


def make_folds(cv: Any, X: Any, y: Array, labels: Indices, groups: Any) -> list[Fold]:
    """`labels` are all zero for a regressor."""
    if groups is not None and not hasattr(cv, "split"):
        raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold().")
    if cv is None or isinstance(cv, Integral):
        places = _deal(labels, count := int(cv or 5))
        return [Fold(np.flatnonzero(places != fold), np.flatnonzero(places == fold)) for fold in range(count)]
    folds = [_as_fold(split, len(y)) for split in (cv.split(X, y, groups) if hasattr(cv, "split") else cv)]
    if not folds:
        raise ValueError("cv gave no folds. If it is a generator, it may have been used up: pass a list.")
    return folds


def _as_fold(split: Any, rows: int) -> Fold:
    try:
        fold = Fold(*(np.arange(rows)[np.asarray(part)] for part in split))
        if all(part.ndim == 1 and len(part) for part in fold):
            return fold
    except (IndexError, TypeError):
        pass
    raise ValueError(
        f"cv must give pairs of non-empty arrays of row numbers below {rows}: to train on, and to test on."
    )


def _deal(labels: Indices, count: int) -> Indices:
    """Each row's fold. scikit-learn takes the classes in order of first appearance."""
    _, firsts, own, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    if count > sizes.max():
        what = "rows in any class" if len(sizes) > 1 else f"rows (n_samples={len(labels)})"
        raise ValueError(f"cv={count} asks for more folds than there are {what}. Lower it.")
    if count > sizes.min():
        warn(f"The smallest class has {sizes.min()} row(s), so some of the {count} folds cannot test it.")
    return stratified_folds(firsts[own], count)


def make_scorer(scoring: Any, is_classifier: bool, is_weighted: bool) -> Scorer:
    if scoring is None or scoring == ("accuracy" if is_classifier else "r2"):
        return lambda model, X, y, weights: float(model.score(X, y, weights))
    if scoring == "neg_mean_squared_error":
        return lambda model, X, y, w: -float(np.average((model.predict(X) - as_targets(y, len(y))) ** 2, weights=w))
    if is_classifier and scoring in ("roc_auc", "balanced_accuracy"):
        return _roc_auc if scoring == "roc_auc" else _balanced_accuracy
    scorer, lock = _named_scorer(scoring) if isinstance(scoring, str) else scoring, threading.Lock()
    takes_weights = is_weighted and _takes_weights(scorer)
    if is_weighted and not takes_weights:
        warn("The scorer takes no sample_weight, so the weights act on the fits and not on their scores.")

    def score(model: Any, X: Any, y: Array, weights: Floats | None) -> float:
        with lock:  # the caller's function need not be thread-safe
            try:
                value = scorer(model, X, y, **({"sample_weight": weights} if takes_weights else {}))
            except AttributeError as error:
                if not isinstance(scoring, str):
                    raise
                advice = "probability=True (-b 1)" if is_classifier else "a classifier"
                raise ValueError(f"scoring={scoring!r} needs {advice}: {error}") from None
        if np.ndim(value) or isinstance(value, dict):
            raise ValueError(f"scoring must return one number, but it returned {value!r}.")
        return float(value)

    return score


def _roc_auc(model: Any, X: Any, y: Array, weights: Floats | None) -> float:
    if y.ndim > 1:
        return float(np.mean([auc(*each, weights) for each in zip(y.T > 0, model.decision_function(X).T, strict=True)]))
    if len(model.classes_) > 2:
        raise ValueError(
            "scoring='roc_auc' is for two classes. For more, use 'roc_auc_ovr' with probability=True (-b 1)."
        )
    return auc(y == model.classes_[1], model.decision_function(X), weights)


def _balanced_accuracy(model: Any, X: Any, y: Array, weights: Floats | None) -> float:
    if y.ndim > 1:
        raise ValueError("scoring='balanced_accuracy' needs one label a row. For several, use 'roc_auc' or 'f1_micro'.")
    labels, weights = codes_of(y, []), np.ones(len(y)) if weights is None else weights
    hits, sizes = np.bincount(labels, weights * (model.predict(X) == y)), np.bincount(labels, weights)
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))


def _named_scorer(name: str) -> Any:
    try:
        return import_module("sklearn.metrics").get_scorer(name)
    except ImportError as error:
        raise ImportError(f"scoring={name!r} needs scikit-learn. Run: pip install scikit-learn") from error


def _takes_weights(scorer: Any) -> bool:
    """Each of scikit-learn's scorers takes them, but the metric inside may not."""
    return "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters


def require_two_classes(folds: list[Fold], labels: Indices) -> None:
    for number, fold in enumerate(folds if labels.any() else []):
        if np.ptp(labels[fold.train]) == 0:
            raise ValueError(f"Fold {number} would train on 1 class. Use a stratified splitter, or add rows.")
