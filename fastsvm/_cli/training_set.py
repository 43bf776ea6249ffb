"""Data that is held in memory for training. Its fills, scaling and class counts come from the rows that train."""

from __future__ import annotations

from argparse import Namespace
from typing import NamedTuple

import numpy as np

from fastsvm._cli.models import Outline, choose, scalers_of
from fastsvm._cli.rows import Rows, refilled, with_fills_from
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.scaling import Summary
from fastsvm._runtime.arrays import Array, Data, Indices


class Prepared(NamedTuple):
    """Every row, as a model sees it."""

    X: Data
    y: Array
    outline: Outline  # of those that it trains on


class TrainingSet(NamedTuple):
    """The rows as they were read, and the flags that say how to prepare them."""

    options: Namespace
    rows: Rows
    outline: Outline
    weights: Array | None = None  # of the rows

    @property
    def is_alike_in_every_fold(self) -> bool:
        return not (scalers_of(self.options) or self.rows.gaps.any())

    def whole(self) -> Prepared:
        return self._scaled(self.rows.X, self.outline, slice(None))

    def for_fold(self, train: Indices) -> Prepared:
        """Every row, filled and scaled by what these rows alone show."""
        X = self.rows.X
        table = self.outline.preprocessing.table
        if table and self.rows.gaps.any():
            X = refilled(self.rows, table, with_fills_from(self.rows.take(train), table))
        outline = self.outline._replace(rows=len(train), counts=self._counts(self.rows.y[train]))
        return self._scaled(X, outline, train)

    def _counts(self, y: Array) -> Array:
        labels = self.outline.labels
        if self.outline.has_sets:
            return np.asarray(y.sum(axis=0))
        if not len(labels):
            return self.outline.counts
        return np.bincount(np.searchsorted(labels, y), minlength=len(labels))

    def _scaled(self, X: Data, outline: Outline, train: Indices | slice) -> Prepared:
        if not scalers_of(self.options):
            return Prepared(X, self.rows.y, outline)
        preprocessing = with_scaling(self.options, self.outline, Summary.of(X[train]))
        assert preprocessing.scaling
        return Prepared(preprocessing.scaling.apply(X), self.rows.y, outline._replace(preprocessing=preprocessing))


def with_scaling(options: Namespace, outline: Outline, summary: Summary) -> Preprocessing:
    """The preprocessing, with the scaling that the summary gives.

    `outline` is of all the rows, so that the folds stay sparse if the final fit does.
    """
    (scaler,) = scalers_of(options)
    table = outline.preprocessing.table
    summary = summary._replace(rows=outline.rows, values=outline.values)
    scaling = scaler.from_summary(summary, table and table.numeric_features, choose(options).kernel)
    return outline.preprocessing._replace(scaling=scaling, scalers=(scaler,))
