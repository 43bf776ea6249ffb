"""A linear classifier's y and weights, as the two sides of each column's problem."""

from typing import Any, Protocol

import numpy as np

from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._solve.linear.classes import Sides, positive_classes
from fastsvm._validation.labels import as_indicators, encode_labels
from fastsvm._validation.weights import as_costs, as_signed_weights, as_weights, weigh_classes, weigh_label, weigh_rows


class ClassTargets(Protocol):
    labels: Indices  # the positions in `classes_` that y holds
    costs: Floats  # by row: C times the sample weight
    own_costs: Floats  # the same, times the class weight if a row has only one
    is_absent: Array  # by column: its positive class has no weight, so it must never win
    attributes: dict[str, Any]  # the fitted ones that describe y

    def sides(self, column: int) -> Sides: ...


def read_targets(estimator: Any, y: Any, sample_weight: Any, rows: int) -> ClassTargets:
    is_set = as_indicators(y, rows) if estimator._takes_columns else None
    if is_set is None:
        return SingleLabel(y, sample_weight, rows, estimator.C, estimator.class_weight)
    return MultiLabel(is_set, sample_weight, estimator.C, estimator.class_weight)


class SingleLabel:
    """Each class against the rest. Among more than two, class weights act only on the positive side."""

    def __init__(self, y: Any, sample_weight: Any, rows: int, C: float, class_weight: Any) -> None:
        classes, self.labels = encode_labels(y, rows)
        signed = None if sample_weight is None else as_signed_weights(sample_weight, rows)
        weights = as_weights(signed, rows)
        self.costs = as_costs(C, weights)
        if sample_weight is None and class_weight is None:
            self.own_costs = self.costs
        else:
            factors = weigh_classes(class_weight, classes, self.labels, signed)
            self.own_costs = as_costs(C, weigh_rows(weights, factors, self.labels))
        self.positives = positive_classes(len(classes))
        self.is_absent = np.bincount(self.labels, self.own_costs)[self.positives] == 0
        self.attributes: dict[str, Any] = {"classes_": classes}

    def sides(self, column: int) -> Sides:
        negative_costs = self.costs if len(self.positives) > 1 else self.own_costs
        return Sides(self.labels == self.positives[column], self.own_costs, negative_costs)


class MultiLabel:
    """Each label against its absence. Class weights act on both sides."""

    def __init__(self, is_set: Array, sample_weight: Any, C: float, class_weight: Any) -> None:
        rows, columns = is_set.shape
        self.is_set = is_set
        self.C = C
        self.class_weight = class_weight
        self.weights = as_weights(sample_weight, rows)
        self.labels: Indices = np.arange(columns)
        self.costs = self.own_costs = as_costs(C, self.weights)
        self.is_absent: Array = np.zeros(columns, bool)
        self.attributes: dict[str, Any] = {"classes_": self.labels, "multilabel_": True}

    def sides(self, column: int) -> Sides:
        has_label = self.is_set[:, column]
        costs = as_costs(self.C, weigh_label(self.class_weight, has_label, self.weights, self.weights))
        return Sides(has_label, costs, costs)
