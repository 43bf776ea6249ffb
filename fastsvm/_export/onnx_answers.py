"""Each rule's labels and scores, as ONNX nodes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastsvm._export.graph import Graph
from fastsvm._export.onnx_probabilities import log_odds, probabilities
from fastsvm._export.onnx_values import decision_values
from fastsvm._model.calibration import ClassSigmoids
from fastsvm._model.decisions import Cut, Likeliest
from fastsvm._model.model import Model
from fastsvm._model.pairs import columns_in_order
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._runtime.arrays import Array

# The label of a row that has no answer, by the kind of the labels' type. -1 will not do, since it is often a class.
NO_LABEL = {"i": np.iinfo(np.int64).min, "f": np.nan, "O": "", "b": False}


class Matrix(NamedTuple):
    node: str  # float64, with a row for each of X
    columns: int


def label_array(model: Model) -> Array:
    """The model's labels as ONNX can hold them: numbers, or else text."""
    classes = model.labels.tolist()
    labels = np.array(classes)
    if labels.dtype.kind in "bif":
        return labels.astype(np.int64) if labels.dtype.kind == "i" else labels
    return np.array([label if isinstance(label, bytes) else str(label) for label in classes], object)


class Answers:
    """What a model says of the float64 matrix X. Nodes are added only for what is asked.

    A graph cannot raise, so a row that `predict` would refuse has no answer. Its values count as 0 on the way, and
    `or_nan`, `labels` and `flags` mark it at the end.
    """

    def __init__(self, graph: Graph, model: Model, X: str) -> None:
        self.graph = graph
        self.model = model
        values = decision_values(graph, model, X)
        self.has_answer = graph.add("And", self._is_in_domain(X), self._is_finite(values))
        self.values = graph.add("Where", self.has_answer, values, 0.0)

    def or_nan(self, matrix: str) -> str:
        return self.graph.add("Where", self.has_answer, matrix, np.nan)

    def labels(self, labels: Array, winners: str) -> str:
        """Each row's label. `winners` are places in `labels`."""
        graph = self.graph
        with_none = np.array([*labels, NO_LABEL[labels.dtype.kind]], labels.dtype)
        places = graph.add("Where", graph.reshape(self.has_answer, -1), winners, np.int64(len(labels)))
        return graph.gather(with_none, places)

    def flags(self) -> str:
        """A multi-label model's 1 or 0 for each label, or -1."""
        is_set = self.graph.cast(self.graph.add("Greater", self.values, 0.0), np.int64)
        return self.graph.add("Where", self.has_answer, is_set, np.int64(-1))

    @cached_property
    def scores(self) -> Matrix:
        """The decision function, or a regressor's predictions."""
        rule = self.model.rule
        problems = len(self.model.function.intercepts)
        if isinstance(rule, Regression) and rule.ranks is not None:
            return Matrix(self.graph.gather(self._sorted_values(problems), rule.ranks, 1), problems)
        if isinstance(rule, OneVsOne) and len(rule.classes) > 2 and rule.shape == "ovr":
            return Matrix(self._by_class, len(rule.classes))
        return Matrix(self.values, problems)

    @cached_property
    def probabilities(self) -> Matrix:
        values = self._by_class if isinstance(self.model.calibration, ClassSigmoids) else self.values
        return Matrix(probabilities(self.graph, self.model, values), len(self.model.labels))

    @cached_property
    def _by_class(self) -> str:
        """Each class's score against the rest. Two classes have one column."""
        has_votes = isinstance(self.model.rule, OneVsOne) and len(self.model.labels) > 2
        return self._votes_and_confidence() if has_votes else self.values

    @cached_property
    def winners(self) -> str:
        """Each row's place among the model's labels."""
        graph = self.graph
        model = self.model
        rule = model.rule
        classes = len(model.labels)
        if isinstance(model.decision, Cut):
            return self._by_cut(model.decision)
        if isinstance(model.decision, Likeliest):
            return self._best(log_odds(graph, model.decision.sigmoids, self._by_class))
        if classes == 1:
            return self._best(self.values)
        if isinstance(rule, OneVsOne):
            is_decided_by_score = classes > 2 and rule.breaks_ties()
            return self._best(self.scores.node) if is_decided_by_score else self._elected()
        if classes == 2 and self.scores.columns == 1:
            comparison = "GreaterOrEqual" if model.is_zero_positive else "Greater"
            return graph.cast(graph.add(comparison, graph.reshape(self.values, -1), 0.0), np.int64)
        in_order = graph.gather(self.values, model.class_order, 1)  # the first of equal values wins
        return graph.gather(model.class_order, self._best(in_order))

    def _by_cut(self, cut: Cut) -> str:
        graph = self.graph
        scores = graph.add("Mul", graph.reshape(self.values, -1), cut.direction)
        is_positive = graph.add("GreaterOrEqual", scores, cut.level)
        return graph.add("Where", is_positive, np.int64(cut.positive), np.int64(1 - cut.positive))

    def _is_finite(self, matrix: str) -> str:
        """Whether each row is finite. x - x is 0, unless x is NaN or infinite."""
        differences = self.graph.add("Sub", matrix, matrix)
        return self.graph.add("Equal", self.graph.sum(differences), 0.0)

    def _is_in_domain(self, X: str) -> str:
        graph = self.graph
        if getattr(self.model.function.kernel, "takes_negatives", True):
            return self._is_finite(X)
        negatives = graph.sum(graph.cast(graph.add("Less", X, 0.0)))
        return graph.add("And", self._is_finite(X), graph.add("Equal", negatives, 0.0))

    def _sorted_values(self, columns: int) -> str:
        results = [self.graph.new_name(), self.graph.new_name()]  # the values, and where they came from
        return self.graph.add_into(results, "TopK", self.values, np.array([columns], np.int64), largest=0)[0]

    def _best(self, matrix: str) -> str:
        return self.graph.add("ArgMax", matrix, axis=1, keepdims=0)

    @cached_property
    def _sides(self) -> str:
        """For each pair, 1 at its first class and -1 at its second."""
        units = np.eye(len(self.model.labels))
        first, second = np.triu_indices(len(units), 1)
        return self.graph.constant(units[first] - units[second])

    def _votes(self, values: str) -> str:
        """Each class's votes. Class c starts with the c pairs that it is second in, and loses those the first wins."""
        graph = self.graph
        wins = graph.cast(graph.add("Greater", values, 0.0))
        start = np.arange(len(self.model.labels), dtype=np.float64)
        return graph.add("Add", graph.add("MatMul", wins, self._sides), start)

    def _elected(self) -> str:
        """Each row's winner by vote. That is held in the model's order of classes, which settles ties."""
        order = self.model.class_order
        columns, signs = columns_in_order(order)
        if len(order) == 2:  # a single pair's value is positive for its second class
            signs = -signs
        in_order = self.graph.add("Mul", self.graph.gather(self.values, columns, 1), signs)
        return self.graph.gather(order, self._best(self._votes(in_order)))

    def _votes_and_confidence(self) -> str:
        """The "ovr" scores: votes + s / (3 (|s| + 1)), where s is the sum of the values in a class's favour."""
        add = self.graph.add
        sums = add("MatMul", self.values, self._sides)
        divisors = add("Mul", add("Add", add("Abs", sums), 1.0), 3.0)
        squashed = add("Div", sums, divisors)
        return add("Add", self._votes(self.values), squashed)
