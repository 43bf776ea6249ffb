"""Stratified folds, for searches and the command."""

from __future__ import annotations

import numpy as np

from fastsvm._runtime.arrays import Array, Indices


def stratified_folds(labels: Array, count: int, rng: np.random.Generator | None = None) -> Indices:
    """Each row's fold. The rows are dealt out class by class, shuffled if there is a generator.

    Without one, a class's rows fill its quotas in order, as in scikit-learn's unshuffled (Stratified)KFold.
    """
    order = rng.permutation(len(labels)) if rng else np.arange(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    dealt, folds = np.arange(len(order)) % count, np.empty(len(order), np.intp)
    folds[order] = dealt if rng else dealt[np.lexsort((dealt, labels[order]))]
    return folds
