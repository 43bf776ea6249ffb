"""Folds: dealt out class by class, or taken from a splitter."""

from __future__ import annotations

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastsvm._runtime.arrays import Array, Indices, scatter
from fastsvm._runtime.errors import warn

USUAL_FOLDS = 5


class Fold(NamedTuple):
    """The row numbers to train on, which may repeat, and those to test on."""

    train: Indices
    test: Indices

    @classmethod
    def of(cls, split: Any, rows: int) -> Fold:
        """The fold for what a splitter gave, which may be a pair of masks."""
        everyone = np.arange(rows)
        try:
            fold = cls(*(everyone[np.asarray(part)] for part in split))
            if all(part.ndim == 1 and len(part) for part in fold):
                return fold
        except (IndexError, TypeError):
            pass
        raise ValueError(
            f"cv must give pairs of non-empty arrays of row numbers below {rows}: to train on, and to test on."
        )

    @classmethod
    def holding_out(cls, is_held_out: Array) -> Fold:
        return cls(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out))

    def thinned(self, share: float, labels: Indices) -> Fold:
        """The fold with that share of each class's training rows. A smaller share gives a subset of a larger one's."""
        by_class = self.train[np.lexsort((scatter(len(self.train)), labels[self.train]))]
        classes = labels[by_class]
        sizes = np.bincount(classes)
        starts = np.cumsum(sizes) - sizes
        place_in_class = np.arange(len(by_class)) - starts[classes]
        return self._replace(train=by_class[place_in_class < share * sizes[classes]])


def make_folds(cv: Any, X: Any, y: Array, labels: Indices, groups: Any) -> list[Fold]:
    """The folds that scikit-learn's `cv` parameter stands for. `labels` are all zero for a regressor."""
    if groups is not None and not hasattr(cv, "split"):
        raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold().")
    if cv is None or isinstance(cv, Integral):
        return _unshuffled_folds(labels, int(cv or USUAL_FOLDS))
    splits = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    folds = [Fold.of(split, len(y)) for split in splits]
    if not folds:
        raise ValueError("cv gave no folds. If it is a generator, it may have been used up: pass a list.")
    return folds


def shuffled_folds(y: Array, count: int, seed: int, is_stratified: bool) -> list[Fold]:
    """The command's folds, which are drawn at random, as LIBSVM's are."""
    if count < 2 or len(y) < 2:
        raise ValueError("n-fold cross validation: n must be at least 2, and so must the rows.")
    if count > len(y):
        warn("There are more folds than rows, so each row is a fold.")
        count = len(y)
    labels = y if is_stratified else np.zeros(len(y))
    return _deal(labels, count, np.random.default_rng(seed))


def require_two_classes(folds: list[Fold], labels: Indices) -> None:
    """Refuse a fold that would train on one class. A regressor's labels, which are all zero, pass."""
    if not labels.any():
        return
    for number, fold in enumerate(folds):
        if np.ptp(labels[fold.train]) == 0:
            raise ValueError(f"Fold {number} would train on 1 class. Use a stratified splitter, or add rows.")


def _unshuffled_folds(labels: Indices, count: int) -> list[Fold]:
    """The folds of scikit-learn's StratifiedKFold, or with one class those of its KFold."""
    _, first_rows, classes, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    if count > sizes.max():
        what = "rows in any class" if len(sizes) > 1 else f"rows (n_samples={len(labels)})"
        raise ValueError(f"cv={count} asks for more folds than there are {what}. Lower it.")
    if count > sizes.min():
        warn(f"The smallest class has {sizes.min()} row(s), so some of the {count} folds cannot test it.")
    return _deal(first_rows[classes], count, None)  # it takes the classes in order of first appearance


def _deal(labels: Array, count: int, rng: np.random.Generator | None) -> list[Fold]:
    """Deal the rows out class by class, shuffled if there is a generator."""
    order = np.arange(len(labels)) if rng is None else rng.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    dealt = np.arange(len(order)) % count
    if rng is None:  # a class's rows fill its quotas in order
        dealt = dealt[np.lexsort((dealt, labels[order]))]
    fold_of_row = np.empty(len(order), np.intp)
    fold_of_row[order] = dealt
    return [Fold.holding_out(fold_of_row == number) for number in range(count)]
